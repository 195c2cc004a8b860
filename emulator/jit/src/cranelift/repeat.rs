//! Counted loops: that of a `rpt`, and the widening of either kind.

use super::control::Walker;
use super::emitter::Emitter;
use crate::bounds::reach;
use crate::region::{Edge, Unit};
use crate::watch::Watching;
use crate::widen::{Counted, Loop};
use crate::{callbacks, dataflow};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, Value};
use std::mem::offset_of;
use std::sync::Arc;
use tremula_tile::Thread;

impl Walker<'_> {
    fn widened(&self, body: &[Unit]) -> Option<Arc<Loop>> {
        match (self.stepwise, self.source.watching.is_some_and(Watching::has_taints)) {
            (true, _) => None,
            (_, true) => Loop::new(body, self.source.code).map(Arc::new),
            (_, false) => Loop::unwatched(body, self.source.code),
        }
    }

    /// Emits a try at widening a loop that starts at `node` and ends in `brnzdec`, if one does. That
    /// takes only passes which go round again without a yield. Returns the block for the others.
    pub fn widen_counted(&mut self, node: usize) -> Option<Block> {
        let Counted { counter, body, .. } = Counted::at(self.region, node)?;
        let wide = self.widened(&body)?;
        let (each, emitter) =
            (wide.cycles as i64 + self.source.landing(body[0].pc), &mut self.emitter);
        let (head, long) = (emitter.builder.create_block(), emitter.cold_block());
        let count = emitter.read(counter, I32);
        let is_long = emitter.compare(IntCC::UnsignedGreaterThanOrEqual, count, wide.worth_from);
        emitter.builder.ins().brif(is_long, long, &[], head, &[]);

        emitter.builder.switch_to_block(long);
        let [one, divisor, most] =
            [1, each, u16::MAX.into()].map(|value| emitter.wide_constant(value));
        let builder = &mut emitter.builder;
        let budget = builder.use_var(emitter.budget);
        let spare = builder.ins().smax(budget, one);
        let spare = builder.ins().isub(spare, one);
        let (affordable, passes) =
            (builder.ins().udiv(spare, divisor), builder.ins().uextend(I64, count));
        let passes = [affordable, most].into_iter().fold(passes, |x, y| builder.ins().umin(x, y));
        let few = emitter.wide_constant(wide.worth_from.into());
        let is_short = emitter.builder.ins().icmp(IntCC::UnsignedLessThan, passes, few);
        emitter.divert(is_short, head);
        emitter.dirty = self.registers.dirty[node];
        let done = emitter.run_widened(wide, passes, each, self.registers.live[node]);
        let left = emitter.builder.ins().isub(count, done);
        emitter.builder.def_var(emitter.registers[counter], left);
        // With taints, registers are stored as soon as they are written.
        emitter.store_registers(1 << counter);
        emitter.builder.ins().jump(head, &[]);
        emitter.builder.switch_to_block(head);
        Some(head)
    }

    pub fn repeat(
        &mut self,
        node: usize,
        count: Value,
        body: &[Unit],
        next: Edge,
    ) -> Option<usize> {
        let written = dataflow::writes(&self.region.nodes[node]);
        let (wide, emitter) = (self.widened(body), &mut self.emitter);
        let (head, done) = (emitter.builder.create_block(), emitter.builder.create_block());
        let passes = emitter.builder.append_block_param(head, I32);
        emitter.pay(0);
        let is_empty = emitter.compare(IntCC::Equal, count, 0);
        emitter.divert(is_empty, done);
        for (address, field) in [
            (body[0].pc, offset_of!(Thread, repeat.first)),
            (next.pc, offset_of!(Thread, repeat.end)),
        ] {
            let address = emitter.constant(address);
            emitter.store_field(address, field);
        }
        match wide {
            Some(wide) => {
                let live = self.registers.live[node] | written;
                emitter.widen(wide, count, live, [head, done]);
            }
            None => _ = emitter.builder.ins().jump(head, &[count.into()]),
        }

        emitter.builder.switch_to_block(head);
        (emitter.dirty, emitter.passes, emitter.windows) =
            (emitter.dirty | written, Some(passes), [None; 16]);
        for (index, unit) in body.iter().enumerate() {
            self.emitter.begin_group(unit.pc);
            self.emit_unit(unit, reach(body[index..].iter()), body.get(index + 1));
        }
        let emitter = &mut self.emitter;
        emitter.pay(0);
        let one = emitter.constant(1);
        let left = emitter.builder.ins().isub(passes, one);
        emitter.builder.ins().brif(left, head, &[left.into()], done, &[]);

        emitter.builder.switch_to_block(done);
        (emitter.passes, emitter.windows) = (None, [None; 16]);
        self.go(next)
    }
}

impl Emitter<'_> {
    /// Lets `wide` run what it can of a long loop, and goes to `head` with the passes that are left.
    fn widen(&mut self, wide: Arc<Loop>, count: Value, live: u32, [head, done]: [Block; 2]) {
        let is_long = self.compare(IntCC::UnsignedGreaterThanOrEqual, count, wide.worth_from);
        let long = self.cold_block();
        self.builder.ins().brif(is_long, long, &[], head, &[count.into()]);
        self.builder.switch_to_block(long);
        let (passes, each) = (self.builder.ins().uextend(I64, count), wide.cycles as i64);
        let widened = self.run_widened(wide, passes, each, live);
        let left = self.builder.ins().isub(count, widened);
        self.builder.ins().brif(left, head, &[left.into()], done, &[]);
    }

    /// Returns how many of `passes` it has run and paid for, at so many cycles `each`.
    fn run_widened(&mut self, wide: Arc<Loop>, passes: Value, each: i64, live: u32) -> Value {
        self.store_registers(self.dirty);
        let wide = self.kept.share(wide);
        let wide = self.address_of(wide);
        let widened = self.call(callbacks::widen as _, &[self.cpu, wide, passes]);
        self.load_registers(live);
        let (budget, each) = (self.builder.use_var(self.budget), self.wide_constant(each));
        let spent = self.builder.ins().imul(widened, each);
        let budget = self.builder.ins().isub(budget, spent);
        self.builder.def_var(self.budget, budget);
        self.builder.ins().ireduce(I32, widened)
    }
}
