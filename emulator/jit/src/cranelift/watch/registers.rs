//! Taints that pass from registers to registers.

use super::Follower;
use crate::watch::{Flow, Probe};
use crate::watch_state::{Taint, WatchState, word_index};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;
use tremula_isa::members;
use tremula_tile::Thread;

/// Where in the notes the two fields of a register's taint are.
fn offsets(register: usize) -> [usize; 2] {
    [offset_of!(Taint, origin), offset_of!(Taint, bits)]
        .map(|field| offset_of!(WatchState, taints) + register % 32 * size_of::<Taint>() + field)
}

impl Follower<'_, '_> {
    /// The `origin` and the bits.
    pub fn taint(&mut self, register: usize) -> (Value, Value) {
        let [origin, bits] = offsets(register);
        (self.load(I64, self.notes, origin), self.load(I32, self.notes, bits))
    }

    /// With no bits if `origin` is zero.
    pub fn set_taint(&mut self, register: usize, origin: Value, bits: Option<Value>) {
        if Thread::keeps(register) {
            let fields = [origin].into_iter().chain(bits).zip(offsets(register));
            self.results.extend(fields.map(|(value, offset)| (value, self.notes, offset)));
        }
    }

    fn origins(&mut self, registers: u32) -> Vec<Value> {
        members(registers).map(|one| self.load(I64, self.notes, offsets(one)[0])).collect()
    }

    pub fn follow_registers(&mut self, probe: &Probe) {
        let origins = self.origins(probe.certain).into_iter();
        if let Some(any) = origins.reduce(|all, origin| self.emitter.builder.ins().bor(all, origin))
        {
            self.unusual_if(any);
        }
        for &(register, flow) in &probe.flows {
            let none = self.emitter.wide_constant(0);
            let (origin, bits) = match flow {
                Flow::Clear => (none, None),
                Flow::Computed { sources, pc } => {
                    let (origins, builder) =
                        (self.origins(sources).into_iter().rev(), &mut self.emitter.builder);
                    let first =
                        origins.reduce(|later, origin| builder.ins().select(origin, origin, later));
                    (self.used(first.unwrap_or(none), pc), Some(self.emitter.constant(u32::MAX)))
                }
                Flow::Moved { from, shift, mask } => {
                    let (origin, bits) = self.taint(from);
                    let bits = self.emitter.shift(bits, shift);
                    let bits = self.emitter.mask(bits, mask);
                    (self.emitter.builder.ins().select(bits, origin, none), Some(bits))
                }
                Flow::Flipped(registers) => self.flipped(registers),
            };
            self.set_taint(register, origin, bits);
        }
    }

    fn flipped(&mut self, registers: [usize; 2]) -> (Value, Option<Value>) {
        let [(one, one_bits), (other, other_bits)] = registers.map(|register| self.taint(register));
        let [none, mixed] = [0, Taint::MIXED].map(|value| self.emitter.wide_constant(value as i64));
        let builder = &mut self.emitter.builder;
        let (difference, was_mixed) =
            (builder.ins().bxor(one, other), builder.ins().band(one, mixed));
        let differ = builder.ins().bor(difference, was_mixed);
        let (either, odd) =
            (builder.ins().bor(one_bits, other_bits), builder.ins().bxor(one_bits, other_bits));
        let (marked, bits) =
            (builder.ins().bor(one, mixed), builder.ins().select(differ, either, odd));
        let origin = builder.ins().select(differ, marked, one);
        let origin = builder.ins().select(bits, origin, none);
        let [origin, bits] =
            [(origin, one, other), (bits, one_bits, other_bits)].map(|(both, first, second)| {
                let with_first = builder.ins().select(other, both, first);
                builder.ins().select(one, with_first, second)
            });
        (origin, Some(bits))
    }

    /// `origin`, once the instruction at `pc` has computed with it.
    fn used(&mut self, origin: Value, pc: u32) -> Value {
        let own = self.load(I64, self.notes, offset_of!(WatchState, uses) + 8 * word_index(pc));
        let (top, none) =
            (self.emitter.constant(Taint::UNUSED.ilog2()), self.emitter.wide_constant(0));
        let builder = &mut self.emitter.builder;
        let if_unused = builder.ins().sshr(origin, top);
        let own = builder.ins().band(own, if_unused);
        let origin = builder.ins().bxor(origin, own);
        let is_new = builder.ins().icmp(IntCC::SignedLessThan, origin, none);
        self.unusual_if(is_new);
        origin
    }
}
