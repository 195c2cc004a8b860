//! Modulo scheduling: a time for each instruction of a loop, such that an iteration can start
//! every so many bundles. No value may live longer than that, since registers do not rotate.

use crate::mir::{Inst, Reg};
use crate::optimise::order::may_conflict;
use std::collections::{BTreeMap, BTreeSet};

const MAX_STAGES: i32 = 4;
/// LLVM leaves longer loops alone.
const MAX_INTERVAL: usize = 27;
/// How many placements one search may try.
const BUDGET: u32 = 3000;
const MAIN_REGISTERS: u32 = 10;
const AUX_REGISTERS: u32 = 8;
const UNRELATED: i32 = i32::MIN / 4;

/// A loop's body, in which each phi goes by the name of the value that comes round to it. So a
/// register that is read before it is written has the previous iteration's value.
pub struct Body<'a> {
    pub insts: &'a [Inst],
}

pub struct Schedule {
    pub interval: i32,
    /// The earliest is 0.
    pub times: Vec<i32>,
}

/// `to` issues at least `gap` bundles after the `from` of so many iterations before.
struct Edge {
    from: usize,
    to: usize,
    gap: i32,
    iterations: i32,
}

impl Body<'_> {
    /// The instruction that writes a register, and how many iterations before a reader's it runs.
    fn writer(&self, reg: Reg, reader: usize) -> Option<(usize, i32)> {
        let writer = self.insts.iter().position(|inst| inst.results.contains(&reg))?;
        Some((writer, i32::from(writer >= reader)))
    }

    fn edges(&self) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (reader, inst) in self.insts.iter().enumerate() {
            for (writer, iterations) in inst.uses().filter_map(|reg| self.writer(reg, reader)) {
                edges.push(Edge { from: writer, to: reader, gap: 1, iterations });
                edges.push(Edge { from: reader, to: writer, gap: 0, iterations: 1 - iterations });
            }
            for other in (0..self.insts.len()).filter(|&other| other != reader) {
                let first =
                    may_conflict(&self.insts[other], inst).then_some((other > reader).into());
                edges.extend(first.map(|iterations| Edge {
                    from: other,
                    to: reader,
                    gap: 1,
                    iterations,
                }));
                // An instruction that overwrites its operand should be the last to read it.
                let overwritten =
                    |tie: &(usize, usize)| self.insts[other].args.contains(&inst.args[tie.1]);
                if other < reader
                    && inst
                        .ties()
                        .iter()
                        .filter(|tie| inst.args[tie.1].reg().is_some())
                        .any(overwritten)
                {
                    edges.push(Edge { from: other, to: reader, gap: 0, iterations: 0 });
                }
            }
        }
        edges
    }

    /// Whether the values that are live together fit the registers.
    fn fits(&self, schedule: &Schedule) -> bool {
        let (mut last_reads, mut invariants) = (BTreeMap::new(), BTreeSet::new());
        for (reader, inst) in self.insts.iter().enumerate() {
            for reg in inst.uses().filter(|reg| reg.is_virtual()) {
                let Some((writer, iterations)) = self.writer(reg, reader) else {
                    invariants.insert(reg);
                    continue;
                };
                let last = last_reads.entry((reg, schedule.times[writer])).or_insert(0);
                *last = (*last).max(schedule.times[reader] + iterations * schedule.interval);
            }
        }
        (0..schedule.interval).all(|slot| {
            let live = last_reads.iter().filter(|&(&(_, written), &read)| {
                (slot - written).rem_euclid(schedule.interval) < read - written
            });
            let all = live.map(|entry| entry.0.0).chain(invariants.iter().copied());
            let (aux, main): (Vec<Reg>, Vec<Reg>) = all.partition(|reg| reg.class.is_aux());
            let size = |regs: Vec<Reg>| regs.iter().map(|reg| reg.class.width()).sum::<u32>();
            size(aux) <= AUX_REGISTERS && size(main) <= MAIN_REGISTERS
        })
    }

    /// The best schedule that the search finds. As in LLVM, the shortest interval wins, whatever
    /// copies of the body its stages add.
    pub fn schedule(&self) -> Option<Schedule> {
        let (edges, count) = (self.edges(), self.insts.len());
        let aux = self.insts.iter().filter(|inst| inst.is_aux()).count();
        let least = Some(aux.max(count - aux)).filter(|&least| least <= MAX_INTERVAL)?;
        let intervals = least as i32..=count as i32;
        let feasible: Vec<_> = intervals
            .filter_map(|interval| Some((interval, least_gaps(&edges, count, interval)?)))
            .collect();
        // A counter's step has no place in the chain of a pass, so it takes a slot that is left over.
        let mut order = Vec::from_iter(0..count);
        order.sort_by_key(|&n| {
            edges.iter().any(|edge| {
                edge.iterations == 0 && edge.gap > 0 && (edge.from == n || edge.to == n)
            })
        });
        let mut best: Option<Schedule> = None;
        for stages in 1..=MAX_STAGES {
            let longest = best.as_ref().map_or(i32::MAX, |best| best.interval - 1);
            let found = feasible.iter().take_while(|entry| entry.0 <= longest).find_map(
                |(interval, gaps)| {
                    let schedule = Schedule { interval: *interval, times: vec![0; count] };
                    let mut search = Search {
                        body: self,
                        order: &order,
                        gaps,
                        length: stages * interval,
                        budget: BUDGET,
                        schedule,
                    };
                    search.place(count).then_some(search.schedule)
                },
            );
            best = found.or(best);
        }
        best
    }
}

/// For each two instructions, the least time from one to the other; nothing if a cycle is too long.
fn least_gaps(edges: &[Edge], count: usize, interval: i32) -> Option<Vec<Vec<i32>>> {
    let mut gaps = vec![vec![UNRELATED; count]; count];
    for edge in edges {
        gaps[edge.from][edge.to] =
            gaps[edge.from][edge.to].max(edge.gap - edge.iterations * interval);
    }
    for middle in 0..count {
        let onward = gaps[middle].clone();
        for (from, row) in gaps.iter_mut().enumerate().filter(|(_, row)| row[middle] > UNRELATED) {
            let first = row[middle];
            for (gap, &second) in
                row.iter_mut().zip(&onward).filter(|(_, second)| **second > UNRELATED)
            {
                *gap = (*gap).max(first + second);
            }
            if row[from] > 0 {
                return None;
            }
        }
    }
    Some(gaps)
}

struct Search<'a> {
    body: &'a Body<'a>,
    /// The instructions, of which the last is placed first.
    order: &'a [usize],
    gaps: &'a [Vec<i32>],
    /// All times are below this.
    length: i32,
    budget: u32,
    schedule: Schedule,
}

impl Search<'_> {
    /// Places the first of the order, each as late as it can be, which keeps values short.
    fn place(&mut self, remaining: usize) -> bool {
        let (insts, interval) = (self.body.insts, self.schedule.interval);
        let Some(&next) = self.order[..remaining].last() else {
            self.budget = self.budget.saturating_sub(insts.len() as u32);
            let fits = self.body.fits(&self.schedule);
            let first = self.schedule.times.iter().copied().min().filter(|_| fits).unwrap_or(0);
            self.schedule.times.iter_mut().for_each(|time| *time -= first);
            return fits;
        };
        let placed = self.order[remaining..].iter().copied();
        let longest_lead = self.gaps.iter().map(|row| row[next]).fold(0, i32::max);
        let earliest = placed
            .clone()
            .map(|n| self.schedule.times[n] + self.gaps[n][next])
            .fold(longest_lead, i32::max);
        let latest = placed
            .clone()
            .map(|n| self.schedule.times[n] - self.gaps[next][n])
            .fold(self.length - 1, i32::min);
        for time in (earliest..=latest).rev().take(interval as usize + 1) {
            let clashes = |n: usize| {
                insts[n].is_aux() == insts[next].is_aux()
                    && (self.schedule.times[n] - time) % interval == 0
            };
            if self.budget > 0 && !placed.clone().any(clashes) {
                self.budget -= 1;
                self.schedule.times[next] = time;
                if self.place(remaining - 1) {
                    return true;
                }
            }
        }
        false
    }
}
