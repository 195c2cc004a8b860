//! The values of a formula, in the host's vector registers and on its stack.

use super::encoding::{Encoder, Operand, Place, VADDSS, VCVTPS2PH, VMOVUPS, VPBROADCASTD};
use super::formula::{Formula, Store, Value};
use crate::assembler::Assembler;
use dynasmrt::DynasmApi;

/// `rdi` points at the values that are set aside.
const ASIDE: u8 = 7;
/// A use after all that are listed.
const LATER: usize = usize::MAX;

pub struct Emitter<'a> {
    pub encoder: Encoder,
    pub formula: &'a Formula,
    /// Whether this is the code for the last vector.
    pub is_last: bool,
    /// The value in each register.
    held: Vec<Option<usize>>,
    /// A bit for each register that keeps its value throughout the loop, and each that the
    /// present instruction needs.
    pinned: u32,
    busy: u32,
    /// Where each value lies in memory, if it does.
    homes: Vec<Option<Operand>>,
    /// The bytes of those that have been set aside, now and at most.
    aside: usize,
    pub most_aside: usize,
    /// When each value is still to be used, with the soonest last.
    uses: Vec<Vec<usize>>,
}

impl<'a> Emitter<'a> {
    /// It starts the code with the constants.
    pub fn new(formula: &'a Formula) -> Self {
        let (mut code, count) = (Assembler::new(0), formula.values.len());
        let home = |value: &Value| {
            let Value::Constant(words) = value else { return None };
            code.extend(&bytemuck::bytes_of(words)[..formula.bytes]);
            Some(Operand::Constant(code.offset().0 - formula.bytes))
        };
        let (homes, has_avx512) = (formula.values.iter().map(home).collect(), formula.bytes == 64);
        Emitter {
            encoder: Encoder { code, has_avx512 },
            formula,
            is_last: false,
            held: vec![None; if has_avx512 { 32 } else { 16 }],
            pinned: 0,
            busy: 0,
            homes,
            aside: 0,
            most_aside: 0,
            uses: vec![Vec::new(); count],
        }
    }

    /// What `value` stands for in this vector.
    fn meant(&self, value: usize) -> usize {
        match self.formula.values[value] {
            Value::Either(both) => self.meant(both[usize::from(self.is_last)]),
            _ => value,
        }
    }

    fn operands(&self, value: usize) -> impl Iterator<Item = usize> {
        self.formula.values[value].operands().iter().map(|operand| self.meant(*operand))
    }

    fn holder(&self, value: usize) -> Option<u8> {
        self.held.iter().position(|held| *held == Some(value)).map(|register| register as u8)
    }

    /// Those of `roots` and of all that they need which are `wanted`, ascending.
    fn needed(&self, roots: &[usize], wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut is_needed = vec![false; self.formula.values.len()];
        roots.iter().for_each(|root| is_needed[self.meant(*root)] = true);
        for value in (0..is_needed.len()).rev() {
            is_needed[value] = is_needed[value] && wanted(value);
            if is_needed[value] {
                self.operands(value).for_each(|operand| is_needed[operand] = true);
            }
        }
        (0..is_needed.len()).filter(|value| is_needed[*value]).collect()
    }

    /// What `roots` need that is the same for every vector.
    pub fn invariants(&self, roots: &[usize]) -> Vec<usize> {
        let varies = &self.formula.varies;
        let varying = self.needed(roots, |value| varies[value]);
        let used = varying.iter().flat_map(|value| self.operands(*value));
        let mut all = Vec::from_iter(used.chain(roots.iter().map(|root| self.meant(*root))));
        all.retain(|value| !varies[*value]);
        // Constants come last, since they are in memory already.
        all.sort_unstable_by_key(|value| (self.homes[*value].is_some(), *value));
        all.dedup();
        all
    }

    /// Emits `effects` and `kept`. The second can be had until the next call.
    pub fn compute(&mut self, effects: &[usize], kept: &[usize]) {
        let is_missing = |value: usize| self.homes[value].is_none() && self.holder(value).is_none();
        let order = self.needed(&[effects, kept].concat(), is_missing);
        let mut uses = vec![Vec::new(); self.uses.len()];
        kept.iter().for_each(|value| uses[self.meant(*value)].push(LATER));
        for &value in order.iter().rev() {
            self.operands(value).for_each(|operand| uses[operand].push(value));
        }
        self.uses = uses;
        for value in order {
            self.busy = 0;
            let operands = Vec::from_iter(self.operands(value));
            self.value(value, &operands);
            operands.iter().for_each(|operand| _ = self.uses[*operand].pop());
        }
        self.busy = 0;
    }

    /// A register for `value`: one that is free, or else the one whose value is needed last.
    fn take(&mut self, value: usize) -> u8 {
        let next_use = |register: &usize| {
            let uses = self.held[*register].map(|value| &self.uses[value]);
            uses.and_then(|uses| uses.last()).map_or((true, 0), |next| (false, *next))
        };
        let free = (0..self.held.len()).filter(|one| (self.pinned | self.busy) >> one & 1 == 0);
        let register = free.max_by_key(next_use).expect("enough are never pinned");
        if let Some(old) = self.held[register].filter(|old| !self.uses[*old].is_empty()) {
            self.set_aside(old, register as u8, false);
        }
        (self.held[register], self.busy) = (Some(value), self.busy | 1 << register);
        register as u8
    }

    /// Gives `value` a home unless it has one, which may have to be `on_stack`.
    fn set_aside(&mut self, value: usize, from: u8, on_stack: bool) {
        if self.homes[value].is_none_or(|home| on_stack && !matches!(home, Operand::Memory(_))) {
            let place = (ASIDE, self.aside as i32);
            match on_stack {
                true => self.encoder.store_words(place, from),
                false => self.encoder.store(place, self.formula.bytes, from, None),
            }
            self.aside += self.formula.bytes;
            (self.homes[value], self.most_aside) =
                (Some(Operand::Memory(place)), self.most_aside.max(self.aside));
        }
    }

    fn operand(&mut self, value: usize) -> Operand {
        let register = self.holder(value).inspect(|register| self.busy |= 1 << register);
        register.map(Operand::Register).or(self.homes[value]).expect("it has been computed")
    }

    fn register(&mut self, value: usize) -> u8 {
        match self.operand(value) {
            Operand::Register(register) => register,
            home => {
                let to = self.take(value);
                self.copy(to, home);
                to
            }
        }
    }

    fn copy(&mut self, to: u8, from: Operand) {
        self.encoder.emit(VMOVUPS, self.formula.bytes, [to, 0], from);
    }

    /// Where the words of `value` lie on the stack.
    pub fn on_stack(&mut self, value: usize) -> Place {
        let value = self.meant(value);
        loop {
            if let Some(Operand::Memory(place)) = self.homes[value] {
                return place;
            }
            let (busy, from) = (self.busy, self.register(value));
            self.set_aside(value, from, true);
            self.busy = busy;
        }
    }

    fn value(&mut self, value: usize, operands: &[usize]) {
        match (&self.formula.values[value], operands) {
            (&Value::Word(place), _) => {
                let to = self.take(value);
                self.encoder.emit(
                    VPBROADCASTD,
                    self.formula.bytes,
                    [to, 0],
                    Operand::Memory(place),
                );
            }
            (&Value::Load { opcode, bytes, place }, _) => {
                let to = self.take(value);
                self.encoder.emit(opcode, bytes, [to, 0], Operand::Memory(place));
            }
            (&Value::Apply { opcode: VCVTPS2PH, bytes, .. }, &[x]) => {
                let (from, to) = (self.register(x), self.take(value));
                self.encoder.emit(VCVTPS2PH, bytes, [from, 0], Operand::Register(to));
            }
            (&Value::Apply { opcode, bytes, .. }, &[ref others @ .., last]) => {
                let second = others.last().map_or(0, |second| self.register(*second));
                let replaced = (others.len() == 2).then(|| self.operand(others[0]));
                let (last, to) = (self.operand(last), self.take(value));
                replaced.inspect(|from| self.copy(to, *from));
                self.encoder.emit(opcode, bytes, [to, second], last);
            }
            (&Value::Choose { test, bytes, .. }, &[x, y, chosen, otherwise]) => {
                let (x, otherwise) = (self.register(x), self.register(otherwise));
                let (y, chosen, to) = (self.operand(y), self.operand(chosen), self.take(value));
                self.encoder.choose((test, x, y), bytes, to, (chosen, otherwise));
            }
            (&Value::AddWord(_, word), &[total, term]) => {
                let (base, offset) = self.on_stack(term);
                let (total, to) = (self.register(total), self.take(value));
                let term = Operand::Memory((base, offset + 4 * word as i32));
                self.encoder.emit(VADDSS, 16, [to, total], term);
            }
            _ => unreachable!("the others are never missing"),
        }
    }

    /// Gives the carried values, and then what it can of `invariants`, registers for the whole loop.
    /// The others are set aside.
    pub fn pin(&mut self, invariants: &[usize]) -> Option<()> {
        let count = self.held.len();
        // An instruction needs at most five.
        (self.formula.carried.len() + 5 <= count).then_some(())?;
        for carried in &self.formula.carried {
            self.busy = 0;
            let (first, to) = (self.operand(carried.first), self.take(carried.value));
            self.copy(to, first);
            self.pinned |= 1 << to;
        }
        for &value in invariants {
            self.busy = 0;
            if (self.pinned.count_ones() as usize) < count * 3 / 4 - 4 {
                self.pinned |= 1 << self.register(value);
            } else if let Some(from) = self.holder(value) {
                self.set_aside(value, from, false);
            }
        }
        self.forget_unpinned();
        Some(())
    }

    fn forget_unpinned(&mut self) {
        for (register, held) in self.held.iter_mut().enumerate() {
            *held = held.filter(|_| self.pinned >> register & 1 != 0);
        }
    }

    /// Lets `emit` emit code that may not run, and so leaves nothing for what follows.
    pub fn optionally(&mut self, emit: impl FnOnce(&mut Self)) {
        let before = (self.homes.clone(), self.aside);
        emit(self);
        (self.homes, self.aside) = before;
        self.forget_unpinned();
    }

    /// Gives each carried value its next.
    pub fn carry(&mut self) {
        for carried in &self.formula.carried {
            let from = self.operand(self.meant(carried.next));
            self.copy(self.holder(carried.value).expect("it is pinned"), from);
        }
    }

    pub fn store(&mut self, store: &Store) {
        let mask = if self.is_last { Some(store.last_mask) } else { store.mask };
        let (from, mask) = (self.register(store.value), mask.map(|mask| self.register(mask)));
        self.encoder.store(store.place, store.bytes, from, mask);
        self.busy = 0;
    }

    /// Sets the zero flag if so many `bytes` of `value` are clear.
    pub fn test(&mut self, value: usize, bytes: usize) {
        self.busy = 0;
        let register = self.register(value);
        self.encoder.test(register, bytes);
    }
}
