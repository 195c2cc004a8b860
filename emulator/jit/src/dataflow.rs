//! Which registers each node must have in the host's, and which it must store when it leaves.

use crate::region::{Flow, Node, READABLE, Region, Unit};
use tremula_tile::Thread;

/// Sets of registers, before each node.
pub struct Registers {
    /// Those whose copy in the thread may be out of date.
    pub dirty: Vec<u32>,
    /// Those whose value may be read, or stored on leaving.
    pub live: Vec<u32>,
}

fn units<'a>(node: &'a Node) -> impl Iterator<Item = &'a Unit<'a>> {
    let body = if let Flow::Repeat { body, .. } = &node.flow { &body[..] } else { &[] };
    node.unit.iter().chain(body)
}

/// All that `node` may write.
pub fn writes(node: &Node) -> u32 {
    units(node).fold(0, |all, unit| all | unit.writes()) & Thread::WRITABLE
}

pub fn analyse(region: &Region) -> Registers {
    let nodes = &region.nodes;
    let written: Vec<u32> = nodes.iter().map(writes).collect();
    let mut dirty = vec![0; nodes.len()];
    let mut pending: Vec<usize> = (0..nodes.len()).rev().collect();
    while let Some(node) = pending.pop() {
        let after = dirty[node] | written[node];
        for successor in region.successors(node) {
            if after & !dirty[successor] != 0 {
                dirty[successor] |= after;
                pending.push(successor);
            }
        }
    }

    // A body may run no times, so what it writes is needed before it too.
    let needs = |index: usize, node: &Node| {
        let skippable = if matches!(node.flow, Flow::Repeat { .. }) { written[index] } else { 0 };
        units(node).fold(dirty[index] | skippable, |all, unit| all | unit.reads()) & READABLE
    };
    let mut live: Vec<u32> =
        nodes.iter().enumerate().map(|(index, node)| needs(index, node)).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for node in (0..nodes.len()).rev() {
            let later = region.successors(node).fold(0, |all, successor| all | live[successor])
                & !written[node];
            changed |= later & !live[node] != 0;
            live[node] |= later;
        }
    }
    Registers { dirty, live }
}
