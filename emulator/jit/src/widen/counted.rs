//! Finds a loop of one block that ends in `brnzdec`, as compiled loops mostly do.

use super::MAX_BUNDLES;
use crate::region::{Edge, Flow, Region, Unit};
use tremula_isa::Op;
use tremula_tile::Thread;

pub struct Counted<'a> {
    /// The register that holds one less than the passes that are left.
    pub counter: usize,
    /// Its last group is without the `brnzdec`.
    pub body: Vec<Unit<'a>>,
    #[cfg_attr(
        not(target_arch = "x86_64"),
        expect(dead_code, reason = "only x64 widens the last pass")
    )]
    pub next: Edge,
}

impl<'a> Counted<'a> {
    /// The one that starts at node `head`.
    pub fn at(region: &Region<'a>, head: usize) -> Option<Self> {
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
        (Thread::keeps(counter) && body.iter().all(is_plain)).then_some(Counted {
            counter,
            body,
            next,
        })
    }
}
