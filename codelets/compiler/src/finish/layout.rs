//! Orders blocks. A taken branch costs a worker nothing, so the aim is to need few jumps.

use crate::mir::{Flow, Function, Goal, Op};
use std::cmp::Reverse;

/// A jump to an ending of up to so many instructions is replaced by a copy of it.
fn copied_ending(goal: Goal) -> usize {
    if goal == Goal::Speed { 4 } else { 1 }
}

/// Skips blocks that only jump.
pub fn thread_jumps(function: &mut Function) {
    let blocks = &mut function.blocks;
    for block in 0..blocks.len() {
        for position in 0..blocks[block].successors.len() {
            let hops = std::iter::successors(Some(blocks[block].successors[position]), |&next| {
                let only_jumps = matches!(&blocks[next].insts[..], [only] if only.op == Op::Jump);
                (only_jumps && blocks[next].label.is_none()).then(|| blocks[next].successors[0])
            });
            blocks[block].successors[position] = hops.take(16).last().unwrap_or(block);
        }
        if let ([first, second], Some(last)) =
            (&blocks[block].successors.clone()[..], blocks[block].insts.last_mut())
            && first == second
            && matches!(last.op, Op::Branch(_))
        {
            (last.op, last.args) = (Op::Jump, Default::default());
            blocks[block].successors.pop();
        }
    }
    function.remove_unreachable_blocks();
}

pub fn order(function: &mut Function) -> Vec<usize> {
    let flow = Flow::new(function);
    let mut order = chain(function, &flow);
    rotate_loops(function, &flow, &mut order);
    // Copy short endings in place of the jumps that are left.
    for (position, &block) in order.iter().enumerate() {
        let (Op::Jump, &[target]) =
            (&function.blocks[block].terminator().op, &function.blocks[block].successors[..])
        else {
            continue;
        };
        let ending = function.blocks[target].clone();
        let last = &ending.terminator().op;
        let plain = ending.insts.iter().all(|inst| !matches!(inst.op, Op::Assembly(_)));
        if order.get(position + 1) != Some(&target)
            && (last.leaves() || *last == Op::IndirectJump)
            && plain
            && ending.insts.len() <= copied_ending(function.goal)
        {
            let block = &mut function.blocks[block];
            block.insts.pop();
            block.insts.extend(ending.insts);
            block.successors = ending.successors;
        }
    }
    function.remove_unreachable_blocks();
    order.retain(|&block| !function.blocks[block].insts.is_empty());
    // A label must exist even if its block can never run.
    let blocks = function.blocks.iter().enumerate();
    order.extend(
        blocks.filter(|(_, block)| block.insts.is_empty() && block.label.is_some()).map(|b| b.0),
    );
    order
}

/// Places each block after all that lead to it, finishing a loop before leaving it.
fn chain(function: &Function, flow: &Flow) -> Vec<usize> {
    let forward = |block: usize| {
        flow.predecessors[block].iter().filter(|&&from| flow.is_before(from, block)).count()
    };
    let mut waiting: Vec<usize> = (0..function.blocks.len()).map(forward).collect();
    let (mut order, mut ready) = (Vec::new(), vec![0]);
    while !ready.is_empty() {
        let follows = |block: &usize| {
            order
                .last()
                .is_some_and(|&last: &usize| function.blocks[last].successors.contains(block))
        };
        let rank = |&n: &usize| {
            let block = ready[n];
            let doomed = function.blocks[block].terminator().op == Op::Unreachable;
            let depth = flow.depth(block).min(order.last().map_or(0, |&last| flow.depth(last)));
            (depth, follows(&block), !doomed, n, Reverse(block))
        };
        let block = ready.remove((0..ready.len()).max_by_key(rank).unwrap_or(0));
        order.push(block);
        let mut successors = function.blocks[block].successors.clone();
        successors.sort_by_key(|&successor| Reverse(successor));
        successors.dedup();
        for successor in
            successors.into_iter().filter(|&successor| flow.is_before(block, successor))
        {
            waiting[successor] -= 1;
            ready.extend((waiting[successor] == 0).then_some(successor));
        }
    }
    order
}

/// Moves a loop's test from its top to its bottom, where it takes the place of a jump.
fn rotate_loops(function: &Function, flow: &Flow, order: &mut [usize]) {
    for each in &flow.loops {
        let Some(start) = order.iter().position(|&block| block == each.header) else { continue };
        let length = order[start..].iter().take_while(|&&block| flow.contains(each, block)).count();
        let (header, last) =
            (&function.blocks[each.header], &function.blocks[order[start + length - 1]]);
        let leaves =
            order.get(start + length).is_some_and(|after| header.successors.contains(after));
        if leaves
            && matches!(header.terminator().op, Op::Branch(_))
            && last.successors == [each.header]
        {
            order[start..start + length].rotate_left(1);
        }
    }
}
