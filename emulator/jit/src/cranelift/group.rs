//! The effects of one issue group.

use super::auxiliary::is_pure;
use super::control::Walker;
use super::emitter::Emitter;
use crate::bounds::Reach;
use crate::region::Unit;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData as MemFlags, Value};
use std::mem::offset_of;
use tremula_isa::memory_map::{BASE, INTERLEAVED_BASE};
use tremula_isa::{Instruction, Op};
use tremula_tile::Thread;

impl Walker<'_> {
    /// Emits the effects of one group, which `following` may run straight on from. Returns the
    /// register that a control instruction reads.
    pub fn emit_unit(
        &mut self,
        unit: &Unit,
        reach: Option<Reach>,
        following: Option<&Unit>,
    ) -> Option<Value> {
        let emitter = &mut self.emitter;
        if self.stepwise {
            let (budget, unpaid) =
                (emitter.builder.use_var(emitter.budget), emitter.wide_constant(emitter.unpaid));
            let is_due = emitter.builder.ins().icmp(IntCC::SignedLessThanOrEqual, budget, unpaid);
            emitter.interpret_if(is_due);
        }
        self.source.watching.inspect(|watching| emitter.begin_watching(watching, unit));
        let operand = unit.main.and_then(|main| match main.op() {
            Op::Bri => None,
            Op::Call => {
                let link = emitter.constant(unit.next());
                emitter.write(&main, 0, 0, link);
                None
            }
            Op::Get => {
                let (thread, offset) = (emitter.thread, offset_of!(Thread, id) as i32);
                let worker = emitter.builder.ins().load(I32, MemFlags::trusted(), thread, offset);
                emitter.write(&main, 0, 0, worker);
                None
            }
            _ if !main.form.is_repeatable() => Some(emitter.control_operand(&main)),
            _ => {
                _ = emitter.access(&main, reach) || emitter.integer(&main);
                None
            }
        });
        if unit.group.is_matrix {
            emitter.mark_weights();
        }
        if let Some(aux) = &unit.aux {
            emitter.aux(aux, unit.group);
        }
        let is_undoable =
            emitter.stores.is_empty() && unit.main.is_none_or(|main| main.form.is_repeatable());
        if self.stepwise
            || self.source.watching.is_some()
            || !is_undoable
            || !following.is_some_and(|next| next.aux.as_ref().is_none_or(is_pure))
        {
            emitter.settle();
        }
        emitter.commit();
        self.source.watching.inspect(|watching| emitter.end_watching(watching, unit));
        emitter.unpaid += i64::from(unit.group.cycles);
        operand
    }
}

impl Emitter<'_> {
    /// What a branch tests, where `br` goes or how often `rpt` repeats.
    fn control_operand(&mut self, main: &Instruction) -> Value {
        let value = self.word(main, 0);
        match main.op() {
            Op::Br => {
                let word = self.scaled_distance(value, BASE, 4);
                let is_invalid = self.compare(
                    IntCC::UnsignedGreaterThanOrEqual,
                    word,
                    (INTERLEAVED_BASE - BASE) / 4,
                );
                self.interpret_if(is_invalid);
            }
            Op::Brnzdec => {
                let less = self.add(value, u32::MAX);
                self.write(main, 0, 0, less);
            }
            Op::Rpt => return self.mask(value, 0xffff),
            _ => {}
        }
        value
    }
}
