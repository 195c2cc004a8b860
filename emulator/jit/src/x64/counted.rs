//! Widens a loop of one block that ends in `brnzdec`, as compiled loops mostly do.
//!
//! Only passes that go round again without a yield are widened. The ordinary code runs the rest.

use super::emit;
use super::emitter::{Emitter, target};
use super::frame::{RAX, home};
use crate::region::{Flow, Region, Unit};
use crate::widen::{Loop, MAX_BUNDLES};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tremula_isa::Op;
use tremula_tile::Thread;

/// The counter of the loop that starts at node `head`, and its body without the `brnzdec`.
fn body_at<'a>(region: &Region<'a>, head: usize) -> Option<(usize, Vec<Unit<'a>>)> {
    let (mut body, mut node) = (Vec::new(), &region.nodes[head]);
    while let (Flow::Next(next), ..MAX_BUNDLES) = (&node.flow, body.len()) {
        body.push(node.unit?);
        node = &region.nodes[next.node?];
    }
    let Flow::Branch { taken, .. } = node.flow else { return None };
    let branch = node.unit?.main.filter(|main| main.op() == Op::Brnzdec)?;
    (taken.node == Some(head) && !body.is_empty()).then_some(())?;
    body.push(Unit { main: None, ..node.unit? });
    let counter = branch.register(0);
    let is_plain = |unit: &Unit| {
        unit.main.iter().chain(&unit.aux).all(|half| half.form.is_repeatable())
            && (unit.reads() | unit.writes()) >> counter & 1 == 0
    };
    (Thread::keeps(counter) && body.iter().all(is_plain)).then_some((counter, body))
}

impl<'a> Emitter<'a> {
    /// Emits a try at widening the loop that starts at `node`, if one does. Returns what follows it.
    pub fn widen_counted(&mut self, region: &Region<'a>, node: usize) -> Option<DynamicLabel> {
        let (counter, body) = body_at(region, node).filter(|_| !self.stepwise)?;
        let wide = Loop::unwatched(&body, self.source.code)?;
        let each = wide.cycles as i32 + self.source.landing(body[0].pc) as i32;
        let head = self.label();
        self.load(RAX, home(counter));
        // A reciprocal that is rounded down never finds more passes in the budget than there are.
        emit!(self.code
            ; cmp eax, wide.worth_from as i32; jb =>head
            ; mov ecx, u16::MAX.into(); cmp eax, ecx; cmova eax, ecx
            ; imul rcx, rax, each; cmp rcx, r14; jl >affordable
            ; test r14, r14; jle =>head
            ; lea rax, [r14 - 1]; imul rax, rax, i32::MAX / each; shr rax, 31
            ; affordable:
        );
        self.widen(wide, head);
        self.load(target(counter), home(counter));
        emit!(self.code; sub Rd(target(counter)), ecx; imul ecx, ecx, each; sub r14, rcx);
        self.write(counter, target(counter));
        emit!(self.code; =>head);
        Some(head)
    }
}
