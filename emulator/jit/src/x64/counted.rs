//! Widens a loop that ends in `brnzdec`.
//!
//! Only passes that come before any yield are widened. The ordinary code runs the rest.

use super::emit;
use super::emitter::{Emitter, target};
use super::frame::{RAX, home};
use crate::region::{Edge, Region};
use crate::widen::{Counted, Loop};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};

impl<'a> Emitter<'a> {
    /// Emits a try at widening the loop that starts at `node`, if one does. Returns the label of the
    /// ordinary loop, which is still to be placed, and the edge to take if that has no pass left.
    pub fn widen_counted(
        &mut self,
        region: &Region<'a>,
        node: usize,
    ) -> Option<(DynamicLabel, Edge)> {
        let Counted { counter, body, next } =
            Counted::at(region, node).filter(|_| !self.stepwise)?;
        let wide = Loop::unwatched(&body, self.source.code)?;
        let landing = self.source.landing(body[0].pc) as i32;
        let (each, head) = (wide.cycles as i32 + landing, self.label());
        // The counter is one less than the passes. A reciprocal that is rounded down never finds more of
        // them in the budget than there are.
        self.load(RAX, home(counter));
        emit!(self.code
            ; inc rax; cmp rax, wide.worth_from as i32; jb =>head
            ; mov ecx, u16::MAX.into(); cmp rax, rcx; cmova eax, ecx
            ; imul rcx, rax, each; cmp rcx, r14; jl >affordable
            ; test r14, r14; jle =>head
            ; lea rax, [r14 - 1]; imul rax, rax, i32::MAX / each; shr rax, 31
            ; affordable:
        );
        self.widen(wide, head);
        emit!(self.code; imul eax, ecx, each; sub r14, rax);
        self.load(target(counter), home(counter));
        emit!(self.code; sub Rd(target(counter)), ecx);
        self.write(counter, target(counter));
        emit!(self.code; jae =>head);
        self.charge(-landing);
        Some((head, next))
    }
}
