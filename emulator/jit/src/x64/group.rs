//! One issue group: the checks of its main half, its aux half, and only then any effect.

use super::emit;
use super::emitter::Emitter;
use super::frame::{LAST_BUDGET, RAX, Word};
use crate::bounds::Reach;
use crate::region::Unit;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tremula_isa::access::plain;
use tremula_isa::memory_map::BASE;
use tremula_isa::{Context, Instruction, Op, packed};

impl<'a> Emitter<'a> {
    /// Emits all of `unit` but a transfer of control. `br` leaves its target's index in `rax`.
    pub fn unit(&mut self, unit: &Unit<'a>, reach: Option<Reach>) {
        if self.stepwise {
            self.stop_if_due();
        }
        let place = unit.main.and_then(|main| {
            match (main.op(), packed::accesses(main.op())) {
                (_, Some(accesses)) => self.check_packed(&main, accesses),
                (Op::Br, _) => self.check_target(self.word(&main, 0, 0)),
                _ => {}
            }
            plain(&main).map(|plain| (plain, self.check_access(&main, plain, reach)))
        });
        if self.source.tracks && unit.group.is_matrix {
            self.mark_weights(false);
        }
        unit.aux.inspect(|aux| self.aux(*aux, unit));
        match (&unit.main, place) {
            (Some(main), Some((plain, place))) => self.access(main, plain, place),
            (Some(main), None) => self.main(main, unit),
            (None, _) => {}
        }
        unit.aux.inspect(|aux| self.commit(aux));
        self.known.unpaid += i32::from(unit.group.cycles);
    }

    fn main(&mut self, main: &Instruction, unit: &Unit) {
        match (main.op(), packed::accesses(main.op())) {
            (_, Some(accesses)) => self.packed(main, accesses),
            (Op::Tapack, _) => self.tapack(main),
            (Op::Call, _) => self.copy(main.register(0), Word::Constant(unit.next())),
            (Op::Get | Op::Put, _) if self.source.context == Context::Supervisor => {
                self.plain_csr(main)
            }
            (Op::Ld64putcs, _) => self.load_weights(main.values[0], 8),
            (Op::Ld128putcs, _) => self.load_weights(main.values[0], 16),
            _ if main.form.is_repeatable() || main.op() == Op::Get => self.integer(main),
            _ => {}
        }
    }

    /// Goes on only if `target` is a word of the code.
    fn check_target(&mut self, target: Word) {
        let (from, fallback) = (self.held(target, RAX), self.fallback());
        self.add(RAX, from, -(BASE as i32));
        let words = (self.source.code.end() - BASE) / 4;
        emit!(self.code; ror eax, 2; cmp eax, words as i32; jae =>fallback);
        self.known.flags = None;
    }

    fn stop_if_due(&mut self) {
        match self.repeating {
            Some((_, each)) => {
                emit!(self.code; imul rcx, r14, each; add rcx, [BYTE rsp + LAST_BUDGET])
            }
            None => emit!(self.code; mov rcx, r14),
        }
        let fallback = self.fallback();
        emit!(self.code; cmp rcx, self.known.unpaid; jle =>fallback);
        self.known.flags = None;
    }
}
