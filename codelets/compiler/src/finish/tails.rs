//! Shares the instructions with which several blocks end, when size is the goal.

use crate::mir::{Function, Goal, Inst, Op};
use std::collections::BTreeMap;

/// How many instructions two blocks end with in common.
fn common_length(left: &[Inst], right: &[Inst]) -> usize {
    let same = |(x, y): &(&Inst, &Inst)| {
        x.op == y.op
            && x.args == y.args
            && x.results == y.results
            && !matches!(x.op, Op::Assembly(_))
    };
    left.iter().rev().zip(right.iter().rev()).take_while(same).count()
}

pub fn merge(function: &mut Function) {
    while function.goal == Goal::Size && merge_once(function) {
        super::layout::thread_jumps(function);
    }
}

fn merge_once(function: &mut Function) -> bool {
    let mut groups: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (index, block) in
        function.blocks.iter().enumerate().skip(1).filter(|(_, b)| b.insts.len() > 1)
    {
        groups.entry(block.successors.clone()).or_default().push(index);
    }
    let mut merged = false;
    for mut group in groups.into_values() {
        while let Some(block) = group.pop() {
            let insts = |block: usize| &function.blocks[block].insts[..];
            let lengths =
                group.iter().map(|&other| (common_length(insts(block), insts(other)), other));
            let Some((length, other)) = lengths.max() else { continue };
            // Each of the two may need a jump to the shared part.
            let whole = length == insts(block).len() || length == insts(other).len();
            if length < if whole { 2 } else { 3 } {
                continue;
            }
            let shared = function.add_block();
            for each in [block, other] {
                let ending = &mut function.blocks[each];
                let insts = ending.insts.split_off(ending.insts.len() - length);
                ending.insts.push(Inst::new(Op::Jump, &[], &[]));
                let successors = std::mem::replace(&mut ending.successors, vec![shared]);
                (function.blocks[shared].insts, function.blocks[shared].successors) =
                    (insts, successors);
            }
            group.retain(|&member| member != other);
            group.insert(0, shared);
            merged = true;
        }
    }
    merged
}
