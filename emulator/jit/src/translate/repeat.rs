//! `rpt` loops. One counter stands for the budget and for every register that moves evenly, so
//! that those are worked out only where the loop is left.

use super::access::{Foresight, foresee};
use super::control::Walker;
use super::emitter::Emitter;
use super::hoist::{self, Sweep};
use crate::region::{Edge, Unit};
use crate::widen::Loop;
use crate::{abi, dataflow};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use std::mem::offset_of;
use tremula_isa::members;
use tremula_tile::Thread;

impl Walker<'_> {
    /// `sweeps` has, for each group of `body`, its access if that has been checked.
    pub fn repeat(
        &mut self,
        node: usize,
        count: Value,
        body: &[Unit],
        sweeps: &[Option<Sweep>],
        next: Edge,
    ) -> Option<usize> {
        let (written, emitter) = (dataflow::writes(&self.region.nodes[node]), &mut self.emitter);
        let (head, done) = (emitter.builder.create_block(), emitter.builder.create_block());
        let pass = emitter.builder.append_block_param(head, I64);
        let (budget, is_empty) = (emitter.pay(0), emitter.compare(IntCC::Equal, count, 0));
        emitter.divert(is_empty, done);
        for (address, field) in [
            (body[0].pc, offset_of!(Thread, repeat.first)),
            (next.pc, offset_of!(Thread, repeat.end)),
        ] {
            let address = emitter.constant(address);
            emitter.store_field(address, field);
        }
        let drift = hoist::per_pass(body);
        let moving =
            members(written).filter_map(|register| Some((register, (*drift.get(register)?)?)));
        let moving: Vec<_> =
            moving.map(|(register, step)| (register, emitter.read(register, I32), step)).collect();
        let (passes, first) = (emitter.builder.ins().uextend(I64, count), emitter.wide_constant(0));
        let cycles: i64 = body.iter().map(|unit| i64::from(unit.group.cycles)).sum();
        match Loop::new(body).filter(|_| !self.stepwise) {
            Some(wide) => {
                let widened =
                    emitter.widen(wide, passes, self.registers.live[node] | written, head);
                emitter.set_budget(budget, passes, cycles);
                emitter.continue_from(widened, passes, [head, done]);
            }
            None => _ = emitter.builder.ins().jump(head, &[first.into()]),
        }

        emitter.builder.switch_to_block(head);
        let narrow = emitter.builder.ins().ireduce(I32, pass);
        emitter.passes = Some(emitter.builder.ins().isub(count, narrow));
        (emitter.dirty, emitter.windows) = (emitter.dirty | written, [None; 16]);
        emitter.set_budget(budget, pass, cycles);
        for (register, start, step) in moving {
            let moved = emitter.times(pass, step);
            let moved = emitter.builder.ins().ireduce(I32, moved);
            let value = emitter.builder.ins().iadd(start, moved);
            emitter.define(register, value);
        }
        for (index, unit) in body.iter().enumerate() {
            self.emitter.begin_group(unit.pc);
            let foresight = sweeps[index].map_or_else(
                || foresee(body[index..].iter()),
                |Sweep { first, stride }| {
                    let moved = self.emitter.times(pass, stride);
                    Foresight::At(self.emitter.builder.ins().iadd(first, moved))
                },
            );
            self.emit_unit(unit, foresight, body.get(index + 1));
        }
        let emitter = &mut self.emitter;
        emitter.unpaid = 0;
        emitter.set_budget(budget, passes, cycles);
        let one = emitter.wide_constant(1);
        let following = emitter.builder.ins().iadd(pass, one);
        emitter.continue_from(following, passes, [head, done]);

        emitter.builder.switch_to_block(done);
        (emitter.passes, emitter.windows) = (None, [None; 16]);
        self.go(next)
    }
}

impl Emitter<'_> {
    fn times(&mut self, value: Value, factor: i64) -> Value {
        let factor = self.wide_constant(factor);
        self.builder.ins().imul(value, factor)
    }

    /// Makes the budget what `passes` of so many `cycles` leave of `before`.
    fn set_budget(&mut self, before: Value, passes: Value, cycles: i64) {
        let spent = self.times(passes, cycles);
        let left = self.builder.ins().isub(before, spent);
        self.builder.def_var(self.budget, left);
    }

    fn continue_from(&mut self, pass: Value, passes: Value, [head, done]: [Block; 2]) {
        let has_more = self.builder.ins().icmp(IntCC::UnsignedLessThan, pass, passes);
        self.builder.ins().brif(has_more, head, &[pass.into()], done, &[]);
    }

    /// Sends a short loop to `head`. Of a long one `wide` runs what it can, which is returned.
    fn widen(&mut self, wide: Loop, passes: Value, live: u32, head: Block) -> Value {
        let (fewest, first) = (self.wide_constant(wide.worth_from.into()), self.wide_constant(0));
        let is_long = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, passes, fewest);
        let long = self.cold_block();
        self.builder.ins().brif(is_long, long, &[], head, &[first.into()]);
        self.builder.switch_to_block(long);
        self.store_registers(self.dirty);
        let wide = self.keep(wide);
        let widened = self.call(abi::widen as _, &[self.cpu, wide, passes]);
        self.load_registers(live);
        widened
    }
}
