//! Orders each block so that main and aux instructions alternate.
//!
//! This follows the choices of Graphcore's scheduler. It goes from the top, and fills whichever
//! pipeline is free. Among several instructions it takes the one that needs fewest extra
//! registers, and then the one that the longest chain waits for.

use super::order::{conflict, is_fixed, read_first};
use crate::mir::{Arg, Flow, Function, Inst, Op, Reg, Set};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Longer runs are scheduled piece by piece, since finding dependences takes quadratic time.
const WINDOW: usize = 400;

/// A number of `$m` and of `$a` registers.
type Pressure = [i32; 2];
const REGISTERS: Pressure = [11, 8];

pub fn schedule(function: &mut Function) {
    if !function.insts().any(Inst::is_aux) {
        return;
    }
    let ends = live_out(function);
    for (index, (block, mut live)) in function.blocks.iter_mut().zip(ends).enumerate() {
        let carried = block.phis.iter().filter_map(|phi| Some((phi.input(index)?, phi.result)));
        let carried: FxHashMap<Arg, Reg> = carried.collect();
        let runs = block.insts.chunk_by_mut(|x, y| !is_fixed(x) && !is_fixed(y));
        for run in runs.rev().flat_map(|run| run.rchunks_mut(WINDOW)) {
            let after = live.clone();
            run.iter().rev().for_each(|inst| step_back(inst, &mut live));
            if run.len() > 1 && run.iter().any(Inst::is_aux) {
                join_last(run, &after);
                let registers = Registers::new(run, &live, &after);
                let order = order(run, &Graph::new(run, &carried), registers);
                let sorted: Vec<Inst> = order.into_iter().map(|n| run[n].clone()).collect();
                run.clone_from_slice(&sorted);
            }
        }
    }
}

/// Lets a join be the last to read its pieces, so that they can lie in the group without a move.
/// LLVM gets the same by letting a register share its place with part of a pair.
fn join_last(run: &mut [Inst], live_after: &Set) {
    let joins = Vec::from_iter(run.iter().filter(|inst| inst.op == Op::Join).cloned());
    for join in joins {
        for piece in join.uses().filter(|reg| reg.is_virtual() && !live_after.contains(reg.index()))
        {
            let position = run.iter().position(|inst| inst.results == join.results);
            position.and_then(|position| read_first(run, piece, position));
        }
    }
}

fn step_back(inst: &Inst, live: &mut Set) {
    inst.results.iter().for_each(|result| live.remove(result.index()));
    inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| live.insert(reg.index()));
}

/// What each block leaves to others, with what it gives to their phis.
fn live_out(function: &Function) -> Vec<Set> {
    let (mut plain, mut given) = (function.clone(), Vec::new());
    for (index, block) in function.blocks.iter().enumerate() {
        for phi in &block.phis {
            plain.blocks[index].insts.insert(0, Inst::copy(phi.result, 0));
            given
                .extend(phi.inputs.iter().map(|&(from, x)| (from, Inst::new(Op::Copy, &[], &[x]))));
        }
    }
    given.iter().for_each(|(from, input)| plain.blocks[*from].append(input.clone()));
    let (order, limit) = (Flow::new(function).order, function.register_count as usize);
    let (_, mut ends) = Set::liveness(&plain, &order, limit, step_back);
    given.iter().for_each(|(from, input)| step_back(input, &mut ends[*from]));
    ends
}

/// The pipeline that it takes, unless it is a move that allocation will probably remove.
fn pipeline(inst: &Inst) -> Option<usize> {
    match inst.op {
        Op::Join | Op::Part(_) => None,
        Op::Copy if inst.args[0].reg().is_some() => None,
        _ => Some(inst.is_aux().into()),
    }
}

struct Graph {
    /// For each instruction, those that it waits for and by how many slots.
    before: Vec<Vec<(usize, u32)>>,
    /// The longest chains that lead to it, and that wait for it.
    depth: Vec<u32>,
    height: Vec<u32>,
}

impl Graph {
    /// `carried` gives the phi whose register a value takes over.
    fn new(insts: &[Inst], carried: &FxHashMap<Arg, Reg>) -> Graph {
        let edges = |later: usize| {
            let second = &insts[later];
            let tied = second.ties().into_iter().filter_map(|tie| second.args[tie.1].reg());
            let phis = second.results.iter().filter_map(|&reg| carried.get(&reg.into()).copied());
            let joined = second.uses().filter(|reg| second.op == Op::Join && reg.is_virtual());
            let overwritten: Vec<Reg> = tied.chain(phis).chain(joined).collect();
            let distance = |first: &Inst| {
                if second.uses().any(|reg| first.results.contains(&reg)) {
                    return Some(pipeline(first).is_some().into());
                }
                let reads_old = first.uses().any(|reg| overwritten.contains(&reg));
                (reads_old || conflict(first, second)).then_some(0)
            };
            (0..later).filter_map(|n| Some((n, distance(&insts[n])?))).collect()
        };
        let before: Vec<Vec<(usize, u32)>> = (0..insts.len()).map(edges).collect();
        let (mut depth, mut height) = (vec![0; insts.len()], vec![0; insts.len()]);
        for (later, edges) in before.iter().enumerate() {
            depth[later] = edges.iter().map(|&(n, distance)| depth[n] + distance).fold(0, u32::max);
        }
        for (later, edges) in before.iter().enumerate().rev() {
            for &(earlier, distance) in edges {
                height[earlier] = height[earlier].max(height[later] + distance);
            }
        }
        Graph { before, depth, height }
    }
}

/// The registers in use, part of the way through a run.
#[derive(Clone)]
struct Registers {
    pressure: Pressure,
    /// How many reads of each value are to come, counting one for all that follows the run.
    reads: FxHashMap<Reg, usize>,
}

fn add(pressure: &mut Pressure, reg: Reg, sign: i32) {
    pressure[usize::from(reg.class.is_aux())] += sign * reg.class.width() as i32;
}

fn values_read(inst: &Inst) -> Vec<Reg> {
    let mut values: Vec<Reg> = inst.uses().filter(|reg| reg.is_virtual()).collect();
    values.sort();
    values.dedup();
    values
}

impl Registers {
    /// Values that only pass by are left out.
    fn new(insts: &[Inst], before: &Set, after: &Set) -> Registers {
        let (mut pressure, mut reads) = ([0; 2], FxHashMap::default());
        for inst in insts {
            let read = values_read(inst).into_iter().map(|reg| (reg, 1));
            for (reg, count) in read.chain(inst.results.iter().map(|&reg| (reg, 0))) {
                *reads.entry(reg).or_insert(usize::from(after.contains(reg.index()))) += count;
            }
        }
        let inputs = reads.keys().filter(|reg| before.contains(reg.index()));
        inputs.for_each(|&reg| add(&mut pressure, reg, 1));
        Registers { pressure, reads }
    }

    fn pressure_after(&self, inst: &Inst) -> Pressure {
        let mut pressure = self.pressure;
        let ended = values_read(inst).into_iter().filter(|reg| self.reads[reg] == 1);
        ended.for_each(|reg| add(&mut pressure, reg, -1));
        let started = inst.results.iter().filter(|reg| self.reads[reg] > 0);
        started.for_each(|&reg| add(&mut pressure, reg, 1));
        pressure
    }

    fn issue(&mut self, inst: &Inst) -> Pressure {
        self.pressure = self.pressure_after(inst);
        for reg in values_read(inst) {
            self.reads.entry(reg).and_modify(|reads| *reads -= 1);
        }
        self.pressure
    }
}

fn excess(pressure: Pressure, limit: Pressure) -> i32 {
    pressure.iter().zip(limit).map(|(used, limit)| (used - limit).max(0)).sum()
}

fn order(insts: &[Inst], graph: &Graph, mut registers: Registers) -> Vec<usize> {
    let mut unscheduled = registers.clone();
    let most = |x: Pressure, y: Pressure| [x[0].max(y[0]), x[1].max(y[1])];
    let peak = insts.iter().map(|inst| unscheduled.issue(inst)).fold(registers.pressure, most);
    // Where there were too few registers already, any new peak counts against an instruction.
    let mut critical = [0, 1].map(|n| if peak[n] > REGISTERS[n] { 0 } else { i32::MAX / 2 });
    critical = most(critical, registers.pressure);
    let (mut order, mut times) = (Vec::new(), vec![None; insts.len()]);
    let (mut now, mut free_from) = (0, [0; 2]);
    while order.len() < insts.len() {
        let earliest = |n: usize| {
            let mut before = graph.before[n].iter();
            before.try_fold(now, |time, &(m, distance)| Some(time.max(times[m]? + distance)))
        };
        let is_free = |&n: &usize| pipeline(&insts[n]).is_none_or(|pipe| free_from[pipe] <= now);
        let waiting = (0..insts.len()).filter(|&n| times[n].is_none()).filter(is_free);
        let rank = |&(n, _): &(usize, u32)| {
            let pressure = registers.pressure_after(&insts[n]);
            let spilled = [REGISTERS, critical, peak].map(|limit| excess(pressure, limit));
            (spilled, graph.depth[n].max(now), Reverse(graph.height[n]), n)
        };
        let Some((n, time)) = waiting.filter_map(|n| Some((n, earliest(n)?))).min_by_key(rank)
        else {
            now += 1;
            continue;
        };
        if let Some(pipe) = pipeline(&insts[n]) {
            (now, free_from[pipe]) = (time, time + 1);
        }
        times[n] = Some(time);
        critical = most(critical, registers.issue(&insts[n]));
        order.push(n);
    }
    order
}
