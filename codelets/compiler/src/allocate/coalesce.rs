//! Leaves SSA form with a copy wherever one may be needed, and then removes all that it can.

use super::leaders::Leaders;
use super::ranges::{Ranges, Segment};
use crate::mir::{Arg, Flow, Function, Inst, Op, Reg};
use rustc_hash::FxHashMap;

/// For each register that carries a phi's inputs, the phi's result.
pub type Carriers = FxHashMap<Reg, Reg>;

/// The constant that an instruction loads into a virtual register.
pub fn loaded_constant(inst: &Inst) -> Option<(Reg, Arg)> {
    let loads = inst.op == Op::Copy && inst.args[0].reg().is_none() && inst.results[0].is_virtual();
    loads.then(|| (inst.results[0], inst.args[0]))
}

pub fn leave_ssa(function: &mut Function) -> Carriers {
    // The inputs for all the cases of a switch should not be live at once.
    for from in 0..function.blocks.len() {
        if matches!(function.blocks[from].insts.last(), Some(Inst { op: Op::Table(..), .. })) {
            for to in function.blocks[from].successors.clone() {
                if !function.blocks[to].phis.is_empty() {
                    function.split_edge(from, to);
                }
            }
        }
    }
    let constants: FxHashMap<Reg, Arg> = function.insts().filter_map(loaded_constant).collect();
    let source = |arg: Arg| arg.reg().and_then(|reg| constants.get(&reg).copied()).unwrap_or(arg);
    let mut carriers = Carriers::default();
    for block in 0..function.blocks.len() {
        for phi in std::mem::take(&mut function.blocks[block].phis) {
            let carrier = function.register(phi.result.class);
            carriers.insert(carrier, phi.result);
            function.blocks[block].insts.insert(0, Inst::copy(phi.result, carrier));
            for (from, input) in phi.inputs {
                function.blocks[from].append(Inst::copy(carrier, source(input)));
            }
        }
    }
    for block in &mut function.blocks {
        for mut inst in std::mem::take(&mut block.insts) {
            for (result, arg) in inst.ties() {
                let result = inst.results[result];
                let input = std::mem::replace(&mut inst.args[arg], result.into());
                block.insts.push(Inst::copy(result, source(input)).located(inst.at));
            }
            if inst.op == Op::Copy {
                inst.args[0] = source(inst.args[0]);
            }
            block.insts.push(inst);
        }
    }
    let counts = function.use_counts();
    for block in &mut function.blocks {
        block.insts.retain(|inst| loaded_constant(inst).is_none_or(|c| counts[c.0.index()] > 0));
    }
    carriers
}

/// A segment, and the SSA value that lives in it. Ranges may overlap where their values agree.
type Valued = (Segment, u32);

fn interfere(left: &[Valued], right: &[Valued]) -> bool {
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    short.iter().any(|(segment, value)| {
        let first = long.partition_point(|other| other.0.end <= segment.start);
        long[first..]
            .iter()
            .take_while(|other| other.0.start < segment.end)
            .any(|other| other.1 != *value)
    })
}

fn union(mut segments: Vec<Valued>, more: Vec<Valued>) -> Vec<Valued> {
    segments.extend(more);
    segments.sort();
    segments.dedup_by(|next, last| {
        let overlaps = next.0.start < last.0.end;
        last.0.end = if overlaps { last.0.end.max(next.0.end) } else { last.0.end };
        overlaps
    });
    segments
}

pub fn coalesce(function: &mut Function, flow: &Flow, carriers: &Carriers) {
    let ranges = Ranges::new(function, flow);
    let mut valued: Vec<Vec<Valued>> = (0..)
        .zip(&ranges.segments)
        .map(|(id, all)| all.iter().map(|&s| (s, id)).collect())
        .collect();
    for (carrier, result) in carriers {
        // Only the segment that no instruction starts holds what the phi is about to give.
        let arriving =
            valued[carrier.index()].iter_mut().filter(|segment| segment.0.start % 2 == 0);
        arriving.for_each(|segment| segment.1 = result.id);
    }
    // Assembly may write a tied register before it reads its other inputs.
    let assembly = function.insts().filter(|inst| matches!(inst.op, Op::Assembly(_)));
    let opaque: Vec<Reg> = assembly.flat_map(|inst| inst.results.iter().copied()).collect();
    let (mut copies, mut setjmp_calls) = (Vec::new(), Vec::new());
    for (block, read, inst) in ranges.positions(function, flow) {
        match (&inst.op, &inst.results[..], &inst.args[..]) {
            (Op::Call { returns_twice: true, .. }, ..) => setjmp_calls.push(read),
            (Op::Copy, &[to], &[Arg::Reg(from)]) if to.is_virtual() && from.is_virtual() => {
                if !carriers.contains_key(&from) && !opaque.contains(&to) {
                    valued[to.index()][ranges.segment_at(to.index(), read + 1)].1 = from.id;
                }
                copies.push((std::cmp::Reverse(flow.depth(block)), to.index(), from.index()));
            }
            _ => {}
        }
    }
    // What `longjmp` will come back for must not share its slot with a later value.
    let kept_for_setjmp = |reg: usize| {
        ranges.segments[reg]
            .iter()
            .any(|s| setjmp_calls.iter().any(|&call| s.start <= call && call + 1 < s.end))
    };
    copies.retain(|copy| !kept_for_setjmp(copy.1) && !kept_for_setjmp(copy.2));
    copies.sort_by_key(|copy| copy.0);
    let mut leaders = Leaders::new(valued.len());
    for (_, to, from) in copies {
        let (to, from) = (leaders.find(to), leaders.find(from));
        if to != from && !interfere(&valued[to], &valued[from]) {
            valued[to] = union(std::mem::take(&mut valued[to]), std::mem::take(&mut valued[from]));
            leaders.join(to, from);
        }
    }
    for block in &mut function.blocks {
        block.insts.retain_mut(|inst| {
            inst.registers_mut().for_each(|reg| reg.id = leaders.find(reg.index()) as u32);
            !(inst.op == Op::Copy && inst.args[0] == inst.results[0].into())
        });
    }
}
