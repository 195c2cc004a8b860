//! Doubts that pass from registers to registers.

use super::Follower;
use crate::{Doubt, Flow, Notes, Question, word_index};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;
use tremula_isa::members;
use tremula_tile::Thread;

/// Where in the notes the two fields of a register's doubt are.
fn offsets(register: usize) -> [usize; 2] {
    [offset_of!(Doubt, why), offset_of!(Doubt, bits)]
        .map(|field| offset_of!(Notes, doubts) + register % 32 * size_of::<Doubt>() + field)
}

impl Follower<'_, '_> {
    /// The `why` and the bits.
    pub fn doubt(&mut self, register: usize) -> (Value, Value) {
        let [why, bits] = offsets(register);
        (self.load(I64, self.notes, why), self.load(I32, self.notes, bits))
    }

    /// With no bits if `why` is zero.
    pub fn set_doubt(&mut self, register: usize, why: Value, bits: Option<Value>) {
        if Thread::WRITABLE >> register & 1 != 0 {
            let fields = [why].into_iter().chain(bits).zip(offsets(register));
            self.results.extend(fields.map(|(value, offset)| (value, self.notes, offset)));
        }
    }

    fn whys(&mut self, registers: u32) -> Vec<Value> {
        members(registers).map(|one| self.load(I64, self.notes, offsets(one)[0])).collect()
    }

    pub fn follow_registers(&mut self, question: &Question) {
        let whys = self.whys(question.certain).into_iter();
        if let Some(any) = whys.reduce(|all, why| self.emitter.builder.ins().bor(all, why)) {
            self.unusual_if(any);
        }
        for &(register, flow) in &question.flows {
            let none = self.emitter.wide_constant(0);
            let (why, bits) = match flow {
                Flow::Clear => (none, None),
                Flow::Computed { sources, pc } => {
                    let (whys, builder) =
                        (self.whys(sources).into_iter().rev(), &mut self.emitter.builder);
                    let first = whys.reduce(|later, why| builder.ins().select(why, why, later));
                    (self.used(first.unwrap_or(none), pc), Some(self.emitter.constant(u32::MAX)))
                }
                Flow::Moved { from, shift, mask } => {
                    let (why, bits) = self.doubt(from);
                    let bits = self.emitter.shift(bits, shift);
                    let bits = self.emitter.mask(bits, mask);
                    (self.emitter.builder.ins().select(bits, why, none), Some(bits))
                }
                Flow::Flipped(registers) => self.flipped(registers),
            };
            self.set_doubt(register, why, bits);
        }
    }

    fn flipped(&mut self, registers: [usize; 2]) -> (Value, Option<Value>) {
        let [(one, one_bits), (other, other_bits)] = registers.map(|register| self.doubt(register));
        let [none, mixed] = [0, Doubt::MIXED].map(|value| self.emitter.wide_constant(value as i64));
        let builder = &mut self.emitter.builder;
        let (difference, was_mixed) =
            (builder.ins().bxor(one, other), builder.ins().band(one, mixed));
        let differ = builder.ins().bor(difference, was_mixed);
        let (either, odd) =
            (builder.ins().bor(one_bits, other_bits), builder.ins().bxor(one_bits, other_bits));
        let (marked, bits) =
            (builder.ins().bor(one, mixed), builder.ins().select(differ, either, odd));
        let why = builder.ins().select(differ, marked, one);
        let why = builder.ins().select(bits, why, none);
        let [why, bits] =
            [(why, one, other), (bits, one_bits, other_bits)].map(|(both, first, second)| {
                let with_first = builder.ins().select(other, both, first);
                builder.ins().select(one, with_first, second)
            });
        (why, Some(bits))
    }

    /// `why`, once the instruction at `pc` has computed with it.
    fn used(&mut self, why: Value, pc: u32) -> Value {
        let own = self.load(I64, self.notes, offset_of!(Notes, uses) + 8 * word_index(pc));
        let (top, none) =
            (self.emitter.constant(Doubt::UNUSED.ilog2()), self.emitter.wide_constant(0));
        let builder = &mut self.emitter.builder;
        let if_unused = builder.ins().sshr(why, top);
        let own = builder.ins().band(own, if_unused);
        let why = builder.ins().bxor(why, own);
        let is_new = builder.ins().icmp(IntCC::SignedLessThan, why, none);
        self.unusual_if(is_new);
        why
    }
}
