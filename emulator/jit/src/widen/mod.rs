//! Runs many passes of a counted loop at once.
//!
//! The body becomes a graph of operations on columns, a column being the values that something
//! has in successive passes. A register that carries a value into the next pass is that value's
//! column, delayed, which undoes software pipelining. The loop then runs in strips: each operation
//! is one kernel over a strip, and nothing is stored until all of the strip has its results and is known not to trap.
//! Whatever passes are left go to the ordinary translation.

mod addresses;
mod arithmetic;
mod cells;
#[cfg(target_arch = "x86_64")]
mod fused;
mod graph;
mod pairs;
mod plan;
mod scratch;
mod strip;
mod sweep;
#[cfg(test)]
mod tests;
mod tracked;
mod unrolled;
mod watched;

pub use unrolled::Stretch;

use crate::region::{Unit, inline_arithmetic, is_bitwise};
use addresses::Addresses;
#[cfg(target_arch = "x86_64")]
use fused::Fused;
use graph::Mode;
use plan::Plan;
use scratch::Scratch;
use std::cell::RefCell;
use std::ops::Range;
use strip::Strip;
use sweep::Span;
use tremula_tile::{Code, Cpu, FloatUnit};

/// Bodies of more bundles gain little for the time that planning takes.
pub const MAX_BUNDLES: usize = 96;
const _: () = assert!(MAX_BUNDLES <= crate::vector::random::MOST_DRAWS);

thread_local! {
    /// A bundle has at most three streams.
    static WORKSPACE: RefCell<(Scratch, Vec<Span>)> =
        RefCell::new((Scratch::default(), vec![Span::default(); 3 * MAX_BUNDLES]));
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
    /// The same for strips.
    pub strips_from: u32,
    /// Whether the ordinary translation of the body has calls.
    calls: bool,
    /// Those of one pass.
    pub cycles: u64,
    uses_weights: bool,
    /// The same loop under stochastic rounding, if that makes a difference.
    stochastic: Option<Box<Loop>>,
}

impl Loop {
    /// For a `body` that is part of `code`.
    pub fn new(body: &[Unit], code: &Code) -> Option<Loop> {
        Loop::of(
            body,
            code.data_floor(),
            Mode { arch: code.arch, is_watched: true, is_stochastic: false },
        )
    }

    /// The same, where no watcher will ask about its accesses one by one, nor where its body lies.
    /// So all images share it.
    #[cfg(target_arch = "x86_64")]
    pub fn unwatched(body: &[Unit], code: &Code) -> Option<std::sync::Arc<Loop>> {
        use crate::commons::Commons;
        static LOOPS: Commons<(tremula_isa::Arch, u32, Vec<Option<u32>>), Loop> = Commons::new();
        let words = body.iter().flat_map(|unit| [unit.main, unit.aux]).map(|half| half?.encode());
        let key = (code.arch, code.data_floor(), words.collect());
        let mode = Mode { arch: code.arch, is_watched: false, is_stochastic: false };
        LOOPS.get(&key).or_else(|| {
            Loop::of(body, code.data_floor(), mode).map(|new| LOOPS.get_or_make(key, || new))
        })
    }

    fn of(body: &[Unit], floor: u32, mode: Mode) -> Option<Loop> {
        let graph = graph::trace(Some(body).filter(|body| body.len() <= MAX_BUNDLES)?, mode)?;
        let plan = Plan::new(&graph)?;
        // A call for each instruction is so dear that widening pays almost at once.
        let calls = body
            .iter()
            .filter_map(|unit| unit.aux)
            .any(|aux| !is_bitwise(&aux) && inline_arithmetic(&aux).is_none());
        let strips_from = plan.fewest_passes.max(if calls { 4 } else { 40 }) as u32;
        #[cfg(target_arch = "x86_64")]
        let fused = Fused::new(&plan, &graph.addresses, floor);
        #[cfg(target_arch = "x86_64")]
        let worth_from =
            fused.as_ref().map_or(strips_from, |fused| fused.fewest_passes.max(8) as u32);
        #[cfg(not(target_arch = "x86_64"))]
        let worth_from = strips_from;
        Some(Loop {
            #[cfg(target_arch = "x86_64")]
            fused,
            stochastic: (plan.rounds && !mode.is_stochastic)
                .then(|| Loop::of(body, floor, Mode { is_stochastic: true, ..mode }).map(Box::new))
                .flatten(),
            strips_from,
            calls,
            cycles: body.iter().map(|unit| u64::from(unit.group.cycles)).sum(),
            uses_weights: body.iter().any(|unit| unit.group.is_matrix),
            addresses: graph.addresses,
            body: body[0].pc..body[body.len() - 1].next(),
            plan,
            worth_from,
        })
    }

    /// The routine that does what [`Loop::run`] tries first, if it needs no scratch and no cells.
    #[cfg(target_arch = "x86_64")]
    pub fn shortcut(&self) -> Option<*const ()> {
        self.fused
            .as_ref()
            .filter(|fused| fused.scratch_bytes == 0 && self.addresses.cells.is_empty())
            .map(Fused::routine)
    }

    /// Runs as many of `passes` as it can, but for their cycles, and returns how many that was.
    pub fn run(&self, cpu: &mut Cpu, passes: u32) -> u32 {
        let both = |cpu: &mut Cpu| {
            #[cfg(target_arch = "x86_64")]
            let fused = self.run_fused(cpu, passes);
            #[cfg(not(target_arch = "x86_64"))]
            let fused = 0;
            #[cfg(test)]
            tests::FUSED.set(tests::FUSED.get() || fused > 0);
            fused + self.run_unfused(cpu, passes - fused)
        };
        if self.addresses.cells.is_empty() { both(cpu) } else { self.with_cells(cpu, passes, both) }
    }

    #[cfg(target_arch = "x86_64")]
    fn run_fused(&self, cpu: &mut Cpu, passes: u32) -> u32 {
        let Some(fused) = &self.fused else { return 0 };
        WORKSPACE.with_borrow_mut(|(scratch, spans)| {
            let is_ready =
                fused.scratch_bytes == 0 || Strip::new(&self.plan, cpu, scratch, spans).fix();
            if is_ready { fused.run(cpu, scratch.take(fused.scratch_bytes), passes) } else { 0 }
        })
    }

    /// What [`Loop::run`] does with the passes that a fused loop has left.
    pub fn run_unfused(&self, cpu: &mut Cpu, passes: u32) -> u32 {
        if passes < self.strips_from {
            return 0;
        } else if self.plan.rounds && cpu.thread.unit.control & FloatUnit::STOCHASTIC != 0 {
            return self.stochastic.as_ref().map_or(0, |other| other.run_unfused(cpu, passes));
        }
        WORKSPACE.with_borrow_mut(|(scratch, spans)| {
            let (spans, floor) =
                (&mut spans[..self.addresses.streams.len()], cpu.code.data_floor());
            if !self.addresses.locate(&cpu.thread.registers, passes, floor, spans) {
                return 0;
            }
            let strip = Strip::new(&self.plan, cpu, scratch, spans);
            let done = self.in_strips(strip, passes as usize) as u32;
            if done > 0 {
                #[cfg(test)]
                tests::WIDENED.set(true);
                self.addresses.advance(&mut cpu.thread.registers, done);
            }
            done
        })
    }

    #[inline(never)]
    fn in_strips(&self, mut strip: Strip, passes: usize) -> usize {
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
        strip.finish();
        passes - left
    }
}
