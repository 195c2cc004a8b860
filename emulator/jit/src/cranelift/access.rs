//! Loads and stores. Every address is checked here, before any host address is made from it.

use super::emitter::Emitter;
use crate::bounds::{Reach, Window, relative};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData as MemFlags, Value};
use tremula_isa::access::{Fill, Plain, plain};
use tremula_isa::memory_map::{END, INTERLEAVED_BASE};
use tremula_isa::packed::{self, ADDRESS_MASK};
use tremula_isa::{Instruction, Op, Traits};
use tremula_tile::Thread;

/// A checked place in tile memory, as a host address and an offset.
pub type Place = (Value, i32);

impl Emitter<'_> {
    /// `(address - start) / size` if that is whole, and otherwise something huge.
    pub fn scaled_distance(&mut self, address: Value, start: u32, size: u32) -> Value {
        let (distance, bits) =
            (self.add(address, start.wrapping_neg()), self.constant(size.ilog2()));
        self.builder.ins().rotr(distance, bits)
    }

    /// Goes on only if `address` is a multiple of `size` from `floor` on, with `span` bytes above it.
    fn check_span(&mut self, address: Value, floor: u32, size: u32, span: u32) -> Value {
        let index = self.scaled_distance(address, floor, size);
        let is_outside =
            self.compare(IntCC::UnsignedGreaterThan, index, (END - floor - span) / size);
        self.interpret_if(is_outside);
        index
    }

    fn checked(&mut self, address: Value, floor: u32, size: u32) -> Place {
        let index = self.check_span(address, floor, size, size);
        let (index, bits) =
            (self.builder.ins().uextend(I64, index), self.wide_constant(size.ilog2().into()));
        let distance = self.builder.ins().ishl(index, bits);
        (self.builder.ins().iadd(self.memory, distance), floor as i32)
    }

    /// Checks all of `reach` at once, unless an earlier check of the register covers this access.
    fn checked_relative(
        &mut self,
        (register, offset, size): (usize, u32, u32),
        (low, high): Reach,
    ) -> Place {
        let base = self.read(register, I32);
        if !self.windows[register].is_some_and(|window| window.covers(offset, size)) {
            let lowest = self.add(base, low);
            self.check_span(lowest, self.data_floor, size, high - low);
            self.windows[register] = Some(Window::around(offset, size, low, high));
        }
        // Offsets are smaller than the data floor, so `base` has not wrapped round.
        let base = self.builder.ins().uextend(I64, base);
        (self.builder.ins().iadd(self.memory, base), offset as i32)
    }

    /// Loads into operand `index`, from its word `lane` on.
    fn load(
        &mut self,
        access: &Instruction,
        (index, lane): (usize, usize),
        (host, offset): Place,
        (size, fill): (u32, Fill),
    ) {
        let flags = MemFlags::new().with_notrap();
        for word in 0..size.div_ceil(4) {
            let ins = self.builder.ins();
            let mut value = match (size, fill) {
                (1, Fill::Sign) => ins.sload8(I32, flags, host, offset),
                (2, Fill::Sign) => ins.sload16(I32, flags, host, offset),
                (1, _) => ins.uload8(I32, flags, host, offset),
                (2, _) => ins.uload16(I32, flags, host, offset),
                _ => ins.load(
                    if access.form.operands[index].kind.is_aux() { F32 } else { I32 },
                    flags,
                    host,
                    offset + 4 * word as i32,
                ),
            };
            if fill == Fill::Repeat {
                let copies = self.constant(if size == 1 { 0x0101_0101 } else { 0x1_0001 });
                value = self.builder.ins().imul(value, copies);
            }
            self.write(access, index, lane + word as usize, value);
        }
    }

    fn store(&mut self, access: &Instruction, index: usize, (host, offset): Place) {
        let kind = access.form.operands[index].kind;
        for lane in 0..kind.registers() {
            let value =
                self.operand(access, index, lane as usize, if kind.is_aux() { F32 } else { I32 });
            self.stores.push((value, host, offset + 4 * lane as i32));
        }
    }

    /// Emits `access` if it is a load, a store or `tapack`.
    pub fn access(&mut self, access: &Instruction, reach: Option<Reach>) -> bool {
        let Some(plain) = plain(access) else {
            if access.op() != Op::Tapack {
                return self.packed(access);
            }
            let addresses = [1, 2, 3].map(|index| self.word(access, index));
            self.pack(access, 0, addresses);
            return true;
        };
        let place = match (reach, relative(access)) {
            (Some(reach), Some(relative)) => self.checked_relative(relative, reach),
            _ => {
                let address = self.address(access, plain);
                let floor = if plain.bytes == 16 { INTERLEAVED_BASE } else { self.data_floor };
                self.checked(address, floor, plain.bytes)
            }
        };
        let is_store = access.form.traits.contains(Traits::STORE);
        if is_store || Thread::keeps(access.register(0)) {
            self.mark(place, plain.bytes, is_store);
        }
        match is_store {
            true => self.store(access, 0, place),
            false => self.load(access, (0, 0), place, (plain.bytes, plain.fill)),
        }
        true
    }

    /// The address of `access`, whose register then steps if it does.
    fn address(&mut self, access: &Instruction, plain: Plain) -> Value {
        if plain.steps {
            let moved = self.total(access, [(plain.moving, 1), (plain.moving + 1, plain.bytes)]);
            self.write(access, plain.moving, 0, moved);
        }
        self.total(access, plain.terms())
    }

    /// The sum of operands of `access`, each with its factor.
    pub fn total(
        &mut self,
        access: &Instruction,
        terms: impl IntoIterator<Item = (usize, u32)>,
    ) -> Value {
        terms.into_iter().fold(self.constant(0), |sum, (index, factor)| {
            let word = self.word(access, index);
            let scaled = self.shift(word, factor.ilog2() as i32);
            self.builder.ins().iadd(sum, scaled)
        })
    }

    fn pack(&mut self, access: &Instruction, index: usize, addresses: [Value; 3]) {
        let addresses = addresses.map(|address| self.mask(address, ADDRESS_MASK));
        for lane in 0..2 {
            let part = self.shift(addresses[2], -11 * lane as i32);
            let part = self.shift(part, 21);
            let word = self.builder.ins().bor(addresses[lane], part);
            self.write(access, index, lane, word);
        }
    }

    pub fn unpack(&mut self, access: &Instruction, index: usize) -> [Value; 3] {
        let [low, high] = [0, 1].map(|lane| self.operand(access, index, lane, I32));
        let (bottom, top) = (self.shift(low, -21), self.shift(high, -21));
        let top = self.shift(top, 11);
        [low, high, self.builder.ins().bor(bottom, top)].map(|word| self.mask(word, ADDRESS_MASK))
    }

    /// A number for the memory element of a valid address.
    fn element(&mut self, address: Value) -> Value {
        let (plain, pair, bank) =
            (self.shift(address, -14), self.shift(address, -15), self.shift(address, -3));
        let (pair, bank) = (self.shift(pair, 1), self.mask(bank, 1));
        let interleaved = self.builder.ins().bor(pair, bank);
        let is_plain = self.compare(IntCC::UnsignedLessThan, address, INTERLEAVED_BASE);
        self.builder.ins().select(is_plain, plain, interleaved)
    }

    /// Accesses through packed addresses.
    fn packed(&mut self, access: &Instruction) -> bool {
        let Some(uses) = packed::accesses(access.op()) else { return false };
        let index = access.form.operands.len() - 3;
        let (mut addresses, strides, mut elements) =
            (self.unpack(access, index), self.word(access, index + 1), Vec::new());
        for (position, one) in uses.iter().enumerate() {
            let (which, size, operand) = (one.address, one.bytes, (one.operand, one.word));
            let floor = if one.interleaved { INTERLEAVED_BASE } else { self.data_floor };
            let (place, element) =
                (self.checked(addresses[which], floor, size), self.element(addresses[which]));
            for &earlier in &elements {
                let conflicts = self.builder.ins().icmp(IntCC::Equal, earlier, element);
                self.interpret_if(conflicts);
            }
            elements.push(element);
            if which == packed::STORE || Thread::keeps(access.register(operand.0)) {
                self.mark(place, size, which == packed::STORE);
            }
            match which {
                packed::STORE => self.store(access, operand.0, place),
                _ => self.load(
                    access,
                    operand,
                    place,
                    (size, if size == 2 { Fill::Repeat } else { Fill::Zeros }),
                ),
            }
            let stride = match access.values[index + 2] >> (2 * position) & 3 {
                0 => self.constant(1),
                choice => {
                    let (field, bits) =
                        (self.shift(strides, 32 - 10 * choice as i32), self.constant(22));
                    self.builder.ins().sshr(field, bits)
                }
            };
            let bytes = self.shift(stride, size.ilog2() as i32);
            addresses[which] = self.builder.ins().iadd(addresses[which], bytes);
        }
        self.pack(access, index, addresses);
        true
    }
}
