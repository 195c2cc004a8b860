//! Widens a loop of one block that ends in `brnzdec`, as compiled loops mostly do.
//!
//! Only passes that come before any yield are widened. The ordinary code runs the rest.

use super::emit;
use super::emitter::{Emitter, target};
use super::frame::{RAX, home};
use crate::region::{Edge, Flow, Region, Unit};
use crate::widen::{Loop, MAX_BUNDLES};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tremula_isa::Op;
use tremula_tile::Thread;

/// The counter of the loop that starts at node `head`, its body without the `brnzdec`, and the way out.
fn body_at<'a>(region: &Region<'a>, head: usize) -> Option<(usize, Vec<Unit<'a>>, Edge)> {
    let (mut body, mut node) = (Vec::new(), &region.nodes[head]);
    while let (Flow::Next(next), ..MAX_BUNDLES) = (&node.flow, body.len()) {
        body.push(node.unit?);
        node = &region.nodes[next.node?];
    }
    let Flow::Branch { taken, next } = node.flow else { return None };
    let branch = node.unit?.main.filter(|main| main.op() == Op::Brnzdec)?;
    (taken.node == Some(head) && !body.is_empty()).then_some(())?;
    body.push(Unit { main: None, ..node.unit? });
    let counter = branch.register(0);
    let is_plain = |unit: &Unit| {
        unit.main.iter().chain(&unit.aux).all(|half| half.form.is_repeatable())
            && (unit.reads() | unit.writes()) >> counter & 1 == 0
    };
    (Thread::keeps(counter) && body.iter().all(is_plain)).then_some((counter, body, next))
}

impl<'a> Emitter<'a> {
    /// Emits a try at widening the loop that starts at `node`, if one does. Returns the label of the
    /// ordinary loop, which is still to be placed, and the edge to take if that has no pass left.
    pub fn widen_counted(
        &mut self,
        region: &Region<'a>,
        node: usize,
    ) -> Option<(DynamicLabel, Edge)> {
        let (counter, body, next) = body_at(region, node).filter(|_| !self.stepwise)?;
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
