//! Runs many passes of a `rpt` loop at once.
//!
//! The body becomes a graph of operations on columns, a column being the values that something
//! has in successive passes. A register that carries a value into the next pass is that value's
//! column, delayed, which undoes software pipelining. The loop then runs in strips: each operation
//! is one kernel over a strip, and nothing is stored until all of the strip has proved ordinary.
//! Whatever passes are left go to the ordinary translation.

mod addresses;
mod arithmetic;
#[cfg(target_arch = "x86_64")]
mod fused;
mod graph;
mod plan;
mod scratch;
mod strip;
mod sweep;
#[cfg(test)]
mod tests;
mod watched;

use crate::region::Unit;
use addresses::Addresses;
#[cfg(target_arch = "x86_64")]
use fused::Fused;
use plan::Plan;
use scratch::Scratch;
use std::cell::RefCell;
use std::ops::Range;
use strip::Strip;
use sweep::Sweep;
use tremula_tile::{Cpu, FloatUnit};

/// Bodies of more bundles gain little for the time that planning takes.
const MAX_BUNDLES: usize = 96;

thread_local! {
    static WORKSPACE: RefCell<(Scratch, Vec<Sweep>)> = RefCell::default();
}

/// A loop that can be widened.
pub struct Loop {
    addresses: Addresses,
    body: Range<u32>,
    plan: Plan,
    #[cfg(target_arch = "x86_64")]
    fused: Option<Fused>,
    /// With fewer passes, the ordinary translation is faster.
    pub worth_from: u32,
}

impl Loop {
    pub fn new(body: &[Unit]) -> Option<Loop> {
        let graph = graph::trace(Some(body).filter(|body| body.len() <= MAX_BUNDLES)?)?;
        let plan = Plan::new(&graph)?;
        // A call for each instruction is so dear that widening pays almost at once.
        let calls =
            body.iter().filter_map(|unit| unit.aux).any(|aux| crate::translate::calls(&aux));
        let worth_from = plan.fewest_passes.max(if calls { 4 } else { 40 }) as u32;
        Some(Loop {
            #[cfg(target_arch = "x86_64")]
            fused: Fused::new(&plan, &graph.addresses),
            addresses: graph.addresses,
            body: body[0].pc..body[body.len() - 1].next(),
            plan,
            worth_from,
        })
    }

    /// Runs as many of `passes` as it can, but for their cycles, and returns how many that was.
    pub fn run(&self, cpu: &mut Cpu, passes: u32) -> u32 {
        if self.plan.rounds && cpu.thread.unit.control & FloatUnit::STOCHASTIC != 0 {
            return 0;
        }
        WORKSPACE.with_borrow_mut(|(scratch, sweeps)| {
            let (registers, floor) = (&cpu.thread.registers, cpu.code.data_floor());
            if !self.addresses.sweeps(registers, passes, floor, sweeps) {
                return 0;
            }
            let may_trap = cpu.thread.unit.control & FloatUnit::TRAPS != 0;
            let mut strip = Strip::new(&self.plan, cpu, scratch, sweeps);
            let done = match self.fuse(&mut strip, passes as usize, may_trap) {
                0 => self.in_strips(&mut strip, passes as usize),
                done => done,
            } as u32;
            if done > 0 {
                #[cfg(test)]
                tests::WIDENED.set(true);
                strip.finish();
                self.addresses.advance(&mut cpu.thread.registers, done);
            }
            done
        })
    }

    /// A fused loop leaves some registers for the next pass to set, so that must not trap.
    #[inline]
    #[allow(unused_variables, reason = "only x86 hosts fuse")]
    fn fuse(&self, strip: &mut Strip, passes: usize, may_trap: bool) -> usize {
        #[cfg(target_arch = "x86_64")]
        if let Some(fused) = self.fused.as_ref().filter(|_| !may_trap) {
            let done = strip.fuse(fused, &self.addresses, passes);
            #[cfg(test)]
            tests::FUSED.set(tests::FUSED.get() || done > 0);
            return done;
        }
        0
    }

    #[inline]
    fn in_strips(&self, strip: &mut Strip, passes: usize) -> usize {
        let Plan { fewest_passes, strip_passes: mut most, .. } = self.plan;
        let mut left = passes;
        while left.min(most) >= fewest_passes {
            // Even strips leave no short one at the end.
            let length = if left <= most { left } else { most.min(left / 2) };
            if length >= fewest_passes && strip.run(length) {
                left -= length;
            } else {
                most = length / 2;
            }
        }
        passes - left
    }
}
