//! Runs many passes of a counted loop at once.
//!
//! The body becomes a graph of operations on columns, a column being the values that something
//! has in successive passes. A register that carries a value into the next pass is that value's
//! column, delayed, which undoes software pipelining. On x86 most graphs then become one fused loop.
//! The others run in strips: each operation is one kernel over a strip, and nothing is stored until all
//! of the strip has its results and is known not to trap.
//! Whatever passes are left go to the ordinary translation.

pub mod addresses;
mod arithmetic;
mod cells;
mod counted;
#[cfg(target_arch = "x86_64")]
mod fused;
pub mod graph;
mod order;
mod pairs;
mod plan;
pub mod scratch;
mod strip;
pub mod sweep;
#[cfg(test)]
pub mod tests;
mod tracked;
mod watched;

pub use counted::Counted;

use crate::commons::Commons;
use crate::region::{Unit, inline_arithmetic, is_bitwise};
use addresses::Addresses;
#[cfg(target_arch = "x86_64")]
use fused::Fused;
use graph::Mode;
use plan::Plan;
use scratch::Scratch;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use strip::Strip;
use sweep::Span;
use tremula_tile::{Code, Cpu, FloatUnit};

/// Bodies of more bundles gain little for the time that planning takes.
const MAX_BUNDLES: usize = 96;
const _: () = assert!(MAX_BUNDLES <= crate::vector::random::MOST_DRAWS);
/// To enter a fused loop takes about as long as so many bundles.
#[cfg(target_arch = "x86_64")]
const FUSED_FROM: u32 = 80;

thread_local! {
    /// A bundle has at most three streams.
    static WORKSPACE: RefCell<(Scratch, Vec<Span>)> =
        RefCell::new((Scratch::default(), vec![Span::default(); 3 * MAX_BUNDLES]));
}

/// A loop that can be widened.
pub struct Loop {
    addresses: Addresses,
    body: Range<u32>,
    /// The address of each group.
    groups: Vec<u32>,
    plan: Option<Plan>,
    #[cfg(target_arch = "x86_64")]
    fused: Option<Fused>,
    /// With fewer passes, the ordinary translation is faster.
    pub worth_from: u32,
    /// The same for strips.
    strips_from: u32,
    /// Whether its watcher is told of its loads too.
    has_taints: bool,
    /// Those of one pass.
    pub cycles: u64,
    uses_weights: bool,
    /// Whether stochastic rounding makes a difference, and then the same loop under that.
    rounds: bool,
    stochastic: Option<Box<Loop>>,
}

impl Loop {
    /// For a `body` that is part of `code`.
    pub fn new(body: &[Unit], code: &Code) -> Option<Loop> {
        Loop::of(body, code.data_floor(), Mode { is_watched: true, ..Mode::of(code.arch) })
    }

    /// The same, where no watcher will ask about its accesses one by one, nor where its body lies.
    /// So all images share it.
    pub fn unwatched(body: &[Unit], code: &Code) -> Option<Arc<Loop>> {
        static LOOPS: Commons<(tremula_isa::Arch, u32, Vec<Option<u32>>), Loop> = Commons::new();
        let words = body.iter().flat_map(|unit| [unit.main, unit.aux]).map(|half| half?.encode());
        let key = (code.arch, code.data_floor(), words.collect());
        let mode = Mode::of(code.arch);
        LOOPS.get(&key).or_else(|| {
            Loop::of(body, code.data_floor(), mode).map(|new| LOOPS.get_or_make(key, || new))
        })
    }

    fn of(body: &[Unit], floor: u32, mode: Mode) -> Option<Loop> {
        let graph = graph::trace(Some(body).filter(|body| body.len() <= MAX_BUNDLES)?, mode)?;
        let order = graph.order()?;
        let plan = Plan::new(&graph, &order);
        // A call for each instruction is so dear that widening pays almost at once.
        let calls = body
            .iter()
            .filter_map(|unit| unit.aux)
            .any(|aux| !is_bitwise(&aux) && inline_arithmetic(&aux).is_none());
        let strips_from =
            plan.as_ref().map(|plan| plan.fewest_passes.max(if calls { 4 } else { 40 }) as u32);
        #[cfg(target_arch = "x86_64")]
        let fused = Fused::new(&graph, &order, floor);
        #[cfg(target_arch = "x86_64")]
        let worth_from = fused
            .as_ref()
            .map(|_| (FUSED_FROM / body.len() as u32).clamp(4, 16))
            .or(strips_from)?;
        #[cfg(not(target_arch = "x86_64"))]
        let worth_from = strips_from?;
        Some(Loop {
            #[cfg(target_arch = "x86_64")]
            fused,
            rounds: graph.rounds(),
            stochastic: (graph.rounds() && !mode.is_stochastic)
                .then(|| Loop::of(body, floor, Mode { is_stochastic: true, ..mode }).map(Box::new))
                .flatten(),
            strips_from: strips_from.unwrap_or(u32::MAX),
            has_taints: mode.is_watched,
            cycles: body.iter().map(|unit| u64::from(unit.group.cycles)).sum(),
            uses_weights: body.iter().any(|unit| unit.group.is_matrix),
            addresses: graph.addresses,
            body: body[0].pc..body[body.len() - 1].next(),
            groups: body.iter().map(|unit| unit.pc).collect(),
            plan,
            worth_from,
        })
    }

    /// A routine that runs all the passes or none, and from how many [`Loop::run`] is then worth a try.
    #[cfg(target_arch = "x86_64")]
    pub fn shortcut(&self) -> Option<(*const (), u32)> {
        let others_from = if self.rounds { self.worth_from } else { self.strips_from };
        Some((self.fused.as_ref()?.shortcut()?, others_from))
    }

    /// Runs as many of `passes` as it can, but for their cycles, and returns how many that was.
    pub fn run(&self, cpu: &mut Cpu, passes: u32) -> u32 {
        if self.rounds && cpu.thread.unit.control & FloatUnit::STOCHASTIC != 0 {
            return self.stochastic.as_ref().map_or(0, |other| other.run(cpu, passes));
        }
        #[cfg(target_arch = "x86_64")]
        let fused = self.fused.as_ref().map_or(0, |fused| {
            WORKSPACE.with_borrow_mut(|(scratch, _)| fused.run(cpu, scratch, passes))
        });
        #[cfg(not(target_arch = "x86_64"))]
        let fused = 0;
        let left = passes - fused;
        fused
            + match self.plan.as_ref().filter(|_| left >= self.strips_from) {
                None => 0,
                Some(plan) if self.addresses.cells.is_empty() => self.in_strips(plan, cpu, left),
                Some(plan) => self.with_cells(cpu, left, |cpu| self.in_strips(plan, cpu, left)),
            }
    }

    fn in_strips(&self, plan: &Plan, cpu: &mut Cpu, passes: u32) -> u32 {
        WORKSPACE.with_borrow_mut(|(scratch, spans)| {
            let (spans, floor) =
                (&mut spans[..self.addresses.streams.len()], cpu.code.data_floor());
            if !self.addresses.locate(&cpu.thread.registers, passes, floor, spans) {
                return 0;
            }
            let done = Strip::new(plan, cpu, scratch, spans).run_all(passes as usize) as u32;
            if done > 0 {
                #[cfg(test)]
                tests::WIDENED.set(true);
                self.addresses.advance(&mut cpu.thread.registers, done);
            }
            done
        })
    }
}
