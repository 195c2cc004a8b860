//! Checks before a `rpt` the accesses whose addresses move by a constant on every pass.

use super::emitter::Emitter;
use crate::foresight::{Travel, travels};
use crate::region::Unit;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use tremula_isa::memory_map::{END, INTERLEAVED_BASE};

impl Emitter<'_> {
    /// Leaves the `rpt` to the interpreter unless the first and last address of each such access
    /// are valid, which makes all between valid. Returns which groups of `body` that covers.
    pub fn check_ahead(&mut self, body: &[Unit], count: Value) -> Vec<bool> {
        let travels = travels(body);
        travels.iter().flatten().for_each(|travel| self.check_travel(travel, count));
        travels.iter().map(Option::is_some).collect()
    }

    fn check_travel(&mut self, travel: &Travel, count: Value) {
        let (mut first, size) = (self.constant(travel.offset), travel.size);
        for &(register, factor) in &travel.terms {
            let register = self.read(register, I32);
            let scaled = self.shift(register, factor.ilog2() as i32);
            first = self.builder.ins().iadd(first, scaled);
        }
        let floor = if size == 16 { INTERLEAVED_BASE } else { self.data_floor };
        let first = self.check_span(first, floor, size, size);
        // In 64 bits nothing wraps round, and what falls below the floor is huge.
        let (first, passes) =
            (self.builder.ins().uextend(I64, first), self.builder.ins().uextend(I64, count));
        let [step, limit] = [(travel.stride / size as i32).into(), ((END - floor) / size).into()]
            .map(|value| self.wide_constant(value));
        let (travel, before_first) =
            (self.builder.ins().imul(passes, step), self.builder.ins().isub(first, step));
        let last = self.builder.ins().iadd(before_first, travel);
        let is_outside = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, last, limit);
        self.interpret_if(is_outside);
    }
}
