//! Runs a loop of lanewise operations as one AVX2 or AVX-512 loop, with nothing stored between them.
//!
//! A vector holds several passes. What one pass leaves for a later one is shuffled in from the vector
//! before, and the last vector is masked. The results and flags are the tile's whatever the numbers
//! are, so once a loop has stored anything it runs to its end.

#![allow(clippy::useless_conversion, reason = "dynasm converts every register number")]

mod builder;
mod encoding;
mod expression;
mod formula;
mod recipes;
mod registers;
mod routine;
mod streams;

use super::graph::{Graph, Operation};
use super::order::Order;
use super::scratch::{Allocator, Scratch};
use crate::abi::Function;
use crate::float_mode::call_flushing;
use crate::translation::{Executable, Kept};
use crate::vector::random::{self, Draw};
use formula::Formula;
use routine::Choice;
use std::sync::atomic::AtomicBool;
use streams::Tracks;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Cpu, FloatUnit};

/// For so many passes at a time, random numbers are drawn beforehand.
const DRAWN_PASSES: usize = 256;

pub struct Fused {
    address: u64,
    _kept: Kept,
    /// The bits of `$FP_CTL` under which it does not run.
    modes: u32,
    /// What each pass draws, and where the columns lie in the scratch.
    draws: Vec<(Draw, usize)>,
    scratch_bytes: usize,
}

impl Fused {
    /// For code whose data starts at `floor`.
    pub fn new(graph: &Graph, order: &Order, floor: u32) -> Option<Fused> {
        let bytes = crate::vector::avx_bytes()?;
        let mut tracks = Tracks::new(&graph.addresses, builder::passes(graph, bytes))?;
        let (mut draws, mut allocator) = (Vec::new(), Allocator { end: 0 });
        for (index, node) in graph.nodes.iter().enumerate() {
            if let Operation::Draw(draw) = node.operation {
                let offset = allocator.take(0, 4 * node.words * DRAWN_PASSES + bytes);
                tracks.add_draw(index, offset, 4 * node.words)?;
                draws.push((draw, offset));
            }
        }
        let modes = FloatUnit::TRAPS | if graph.rounds() { FloatUnit::STOCHASTIC } else { 0 };
        let mut kept = Kept::default();
        let hint = kept.keep(AtomicBool::new(false));
        let formula = |flushes: bool| builder::formula(graph, order, &tracks, bytes, flushes);
        let mut routine = |formula: Formula, flushing: Option<u64>| {
            let choice = Choice { hint, flushing };
            let (code, start) =
                routine::routine(&formula, (&graph.addresses, &tracks), floor, modes, choice)?;
            let code = Executable::new(&code).ok()?;
            let address = code.address(start);
            kept.keep(code);
            Some(address)
        };
        let usual = formula(false)?;
        let flushing = usual.may_underflow.then(|| routine(formula(true)?, None)).flatten();
        let address = routine(usual, flushing)?;
        Some(Fused { address, _kept: kept, modes, draws, scratch_bytes: allocator.end })
    }

    /// The address of a C function that runs all the passes or none, and returns how many. It takes the
    /// scratch, the thread, where address zero would be, and at least one pass. It leaves the host flushing.
    fn routine(&self) -> *const () {
        std::ptr::with_exposed_provenance(self.address as usize)
    }

    /// The routine, if it needs no scratch.
    pub fn shortcut(&self) -> Option<*const ()> {
        self.draws.is_empty().then(|| self.routine())
    }

    /// Runs some of `passes`, and returns how many.
    #[inline]
    pub fn run(&self, cpu: &mut Cpu, scratch: &mut Scratch, passes: u32) -> u32 {
        let (scratch, mut done) = (scratch.take(self.scratch_bytes), 0);
        while done < passes && cpu.thread.unit.control & self.modes == 0 {
            let (mut count, mut generator) = (passes - done, cpu.thread.unit.random);
            if !self.draws.is_empty() {
                count = count.min(DRAWN_PASSES as u32);
                generator = random::fill(scratch, &self.draws, count as usize, generator);
            }
            let memory = cpu.memory.bytes.as_mut_ptr().wrapping_sub(BASE as usize);
            // SAFETY: `new` made such a function. It reaches memory only once `Tracks::locate` has found all
            // that its vectors cover to be the tile's, and each column of the scratch has a vector to spare.
            let left = unsafe {
                let routine = std::mem::transmute::<*const (), Function>(self.routine());
                let scratch = scratch.as_mut_ptr().cast();
                call_flushing(routine, (scratch, cpu.thread, memory, count.into(), 0, 0))
            };
            if left.status as u32 == 0 {
                break;
            }
            (cpu.thread.unit.random, done) = (generator, done + count);
        }
        done
    }
}
