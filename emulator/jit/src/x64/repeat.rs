//! `rpt`. The cycles of all its passes are paid before it, and the budget's register counts them.

use super::emit;
use super::emitter::{Emitter, Facts};
use super::frame::{ARGUMENTS, LAST_BUDGET, RAX, THREAD, Word};
use crate::bounds::reach;
use crate::callbacks;
use crate::region::Unit;
use crate::widen::Loop;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use std::sync::Arc;
use tremula_tile::Thread;

impl<'a> Emitter<'a> {
    /// Emits the `rpt` in `unit`, with `body`.
    pub fn repeat(&mut self, unit: &Unit<'a>, body: &[Unit<'a>]) {
        let count = self.word(&unit.main.expect("it is a `rpt`"), 0, 0);
        self.unit(unit, None);

        let each: i32 = body.iter().map(|unit| i32::from(unit.group.cycles)).sum();
        let [head, last, done] = [(); 3].map(|()| self.label());
        self.charge(self.known.unpaid);
        let from = self.held(count, RAX);
        if !matches!(count, Word::Constant(_)) {
            emit!(self.code; movzx eax, Rw(from));
        }
        if !matches!(count, Word::Constant(1..)) {
            emit!(self.code; test eax, eax; jz =>done);
        }
        emit!(self.code
            ; mov rcx, [BYTE rsp + THREAD]
            ; mov DWORD [rcx + offset_of!(Thread, repeat.first) as i32], body[0].pc as i32
            ; mov DWORD [rcx + offset_of!(Thread, repeat.end) as i32], body[body.len() - 1].next() as i32
            ; imul rcx, rax, each; sub r14, rcx; mov [BYTE rsp + LAST_BUDGET], r14
            ; mov r14d, eax
        );
        if let Some(wide) = Loop::unwatched(body, self.source.code).filter(|_| !self.stepwise) {
            self.widen(wide, head);
            emit!(self.code; sub r14d, ecx; jz =>last);
        }

        // This takes the status in `ecx`, and the cycles spent in this pass in `eax`.
        let way_out = self.cold(move |emitter| {
            emit!(emitter.code
                ; sub [BYTE rsp + LAST_BUDGET], rax
                ; mov rax, [BYTE rsp + THREAD]
                ; mov [rax + offset_of!(Thread, repeat.count) as i32], r14d
                ; imul r14, r14, each; add r14, [BYTE rsp + LAST_BUDGET]
                ; jmp ->leave
            )
        });
        self.forget(body.iter().fold(0, |all, unit| all | unit.writes()) & Thread::WRITABLE);
        let throughout = Facts { unpaid: 0, flags: None, ..self.known };
        (self.known, self.repeating) = (throughout, Some((way_out, each)));
        emit!(self.code; =>head);
        for (index, unit) in body.iter().enumerate() {
            self.begin_group(unit.pc);
            self.unit(unit, reach(body[index..].iter()));
        }
        emit!(self.code; dec r14d; jnz =>head; =>last; mov r14, [BYTE rsp + LAST_BUDGET]; =>done);
        (self.known, self.repeating) = (throughout, None);
    }

    /// Lets `wide` run what it can of `rax` passes, and puts how many that was in `ecx`. Goes to
    /// `head` instead if they are too few.
    pub fn widen(&mut self, wide: Arc<Loop>, head: DynamicLabel) {
        let ran = self.label();
        emit!(self.code; cmp eax, wide.worth_from as i32; jb =>head);
        if let Some((routine, others_from)) = wide.shortcut().filter(|_| !self.source.tracks) {
            emit!(self.code
                ; mov rcx, [BYTE rsp + THREAD]; mov [BYTE rsp + ARGUMENTS[0]], rcx
                ; mov [BYTE rsp + ARGUMENTS[1]], r15; mov [BYTE rsp + ARGUMENTS[2]], rax
                ; mov rcx, QWORD routine.expose_provenance() as i64; call QWORD [->suspend_flushing]
                ; test ecx, ecx; jnz =>ran
                ; cmp eax, others_from as i32; jb =>ran
            );
        }
        emit!(self.code; mov [BYTE rsp + ARGUMENTS[1]], rax);
        let wide = self.kept.share(wide);
        self.suspend_with(callbacks::widen as _, wide);
        emit!(self.code; =>ran);
    }
}
