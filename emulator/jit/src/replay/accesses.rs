//! How a recording follows loads and stores.

use super::input::Input;
use super::numbers::{Number, Step};
use super::recorder::{MOST_DEPTH, Recording, Stored};
use crate::vector::lanewise;
use crate::widen::graph::Word;
use smallvec::SmallVec;
use tremula_isa::access::{Fill, Plain};
use tremula_isa::memory_map::END;
use tremula_isa::packed::{self, ADDRESS_MASK};
use tremula_isa::{Instruction, Op, Traits};
use tremula_tile::{Cpu, Thread};

impl Recording {
    /// Notes an access, unless it is invalid or a fetch might meet it. Returns its address in this run.
    fn reach(
        &mut self,
        cpu: &Cpu,
        address: Number,
        bytes: u32,
        is_interleaved: bool,
    ) -> Option<u32> {
        let at = self.numbers.value(address);
        ((cpu.code.data_floor()..END).contains(&at) && at.is_multiple_of(bytes)).then_some(())?;
        self.areas.reach(address.step, at, bytes, is_interleaved || bytes == 16);
        Some(at)
    }

    fn word_at(&self, address: Number) -> Word {
        let stored = self.stores.get(&self.numbers.value(address)).map(|word| word.last);
        stored.unwrap_or(Input::Memory(address).into())
    }

    /// Loads the registers from `first` on.
    fn load(&mut self, first: usize, address: Number, (bytes, fill): (u32, Fill)) {
        let skipped = self.numbers.value(address) % 4;
        for (register, offset) in
            (first..).zip((0..bytes).step_by(4)).filter(|one| Thread::keeps(one.0))
        {
            let mut word = self.word_at(address.plus(offset.wrapping_sub(skipped)));
            // What one context has demanded, the next will too.
            if let (Ok(Input::Memory(address)), ..Thread::AUX) = (Input::of(word), register) {
                word = self
                    .numbers
                    .find(Step::Load(address))
                    .map_or(word, |one| Input::Number(one).into());
            }
            if skipped > 0 {
                word = self.with(Op::Shr, word, 8 * skipped);
            }
            if bytes < 4 {
                word = self.integer(lanewise::part(bytes, fill), [word; 2]);
            }
            self.graph.write(register, [word]);
        }
    }

    /// Stores them.
    fn store(&mut self, cpu: &Cpu, first: usize, address: u32, bytes: u32) -> Option<()> {
        for (register, address) in (first..).zip((address..address + bytes).step_by(4)) {
            let (first, last) = (cpu.memory.word(address)?, self.graph.register(register));
            self.stores.entry(address).or_insert(Stored { first, last }).last = last;
        }
        Some(())
    }

    pub fn plain(&mut self, cpu: &Cpu, main: &Instruction, plain: Plain) -> Option<()> {
        let mut address = Number::constant(0);
        for (index, factor) in plain.terms() {
            let mut term = self.number(cpu, main, index)?;
            if factor > 1 {
                term = self.numbers.integer(Op::Mul, [term, Number::constant(factor)]);
            }
            address = self.numbers.integer(Op::Add, [address, term]);
        }
        if plain.steps {
            // A last access may step by whatever a register holds.
            let stride = self.pinned(cpu, main, plain.moving + 1);
            let stride = stride.map_or(self.operand(main, plain.moving + 1), Word::Constant);
            let step = self.with(Op::Mul, stride, plain.bytes);
            let moved = self.both(Op::Add, [self.operand(main, plain.moving), step]);
            self.graph.write(main.register(plain.moving), [moved]);
        }
        let at = self.reach(cpu, address, plain.bytes, false)?;
        if main.form.traits.contains(Traits::STORE) {
            return self.store(cpu, main.register(0), at, plain.bytes);
        }
        self.load(main.register(0), address, (plain.bytes, plain.fill));
        Some(())
    }

    pub fn load_weights(&mut self, cpu: &Cpu, first: u32, bytes: u32) -> Option<()> {
        let address = self.demand(cpu.memory.bytes, self.weight_address, MOST_DEPTH)?;
        self.reach(cpu, address, bytes, false)?;
        for (index, offset) in (2 * first as usize..).zip((0..bytes).step_by(4)) {
            *self.weights.get_mut(index)? = self.word_at(address.plus(offset));
        }
        self.weight_address = Input::Number(address.plus(bytes)).into();
        self.change_weights();
        Some(())
    }

    pub fn with(&mut self, op: Op, word: Word, constant: u32) -> Word {
        self.both(op, [word, Word::Constant(constant)])
    }

    fn both(&mut self, op: Op, operands: [Word; 2]) -> Word {
        self.integer(lanewise::of(op).expect("integers have kernels"), operands)
    }

    /// What `register` holds of the addresses that its pair was last given.
    pub fn packed_word(&mut self, register: usize) -> Word {
        let addresses = self.contexts[self.id].packed[register / 2];
        let [own, third] =
            [register % 2, 2].map(|which| self.with(Op::And, addresses[which], ADDRESS_MASK));
        let part = if register.is_multiple_of(2) { third } else { self.with(Op::Shr, third, 11) };
        let part = self.with(Op::Shl, part, 21);
        self.both(Op::Or, [own, part])
    }

    fn unpack(&mut self, pair: usize) -> [Word; 3] {
        if self.contexts[self.id].implied >> pair & 3 == 3 {
            return self.contexts[self.id].packed[pair / 2];
        }
        self.work_out(3 << pair);
        let [low, high] = [pair, pair + 1].map(|register| self.graph.register(register));
        let [bottom, top] = [low, high].map(|word| self.with(Op::Shr, word, 21));
        let top = self.with(Op::Shl, top, 11);
        [low, high, self.both(Op::Or, [bottom, top])]
            .map(|word| self.with(Op::And, word, ADDRESS_MASK))
    }

    pub fn pack(&mut self, pair: usize, addresses: [Word; 3]) {
        let context = &mut self.contexts[self.id];
        context.packed[pair / 2] = addresses;
        context.implied |= 3 << pair & Thread::WRITABLE;
    }

    pub fn paced(
        &mut self,
        cpu: &Cpu,
        main: &Instruction,
        accesses: &[packed::Access],
    ) -> Option<()> {
        let index = main.form.operands.len() - 3;
        let (mut addresses, mut reached) =
            (self.unpack(main.register(index)), SmallVec::<[_; 3]>::new());
        for (position, access) in accesses.iter().enumerate() {
            let address = self.demand(cpu.memory.bytes, addresses[access.address], MOST_DEPTH)?;
            // If it has no other bits, then nor has any that a replay finds valid.
            let address = match self.numbers.value(address) & !ADDRESS_MASK {
                0 => address,
                _ => self.numbers.integer(Op::And, [address, Number::constant(ADDRESS_MASK)]),
            };
            let at = self.reach(cpu, address, access.bytes, access.interleaved)?;
            reached
                .iter()
                .for_each(|earlier| self.areas.keep_apart([*earlier, address], &self.numbers));
            reached.push(address);
            let first = main.register(access.operand) + access.word;
            match (access.address, access.bytes) {
                (packed::STORE, bytes) => self.store(cpu, first, at, bytes)?,
                (_, 2) => self.load(first, address, (2, Fill::Repeat)),
                (_, bytes) => self.load(first, address, (bytes, Fill::Zeros)),
            }
            let choice = main.values[index + 2] >> (2 * position) & 3;
            let strides = if choice == 0 { 0 } else { self.pinned(cpu, main, index + 1)? };
            let step = (packed::stride(strides, choice) as u32).wrapping_mul(access.bytes);
            addresses[access.address] = Input::Number(address.plus(step)).into();
        }
        self.pack(main.register(index), addresses);
        Some(())
    }
}
