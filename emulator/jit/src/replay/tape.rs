//! All the effects of a phase, in a form that runs without its contexts.

use super::areas::Layout;
use super::flow::Flow;
use super::listing::Listing;
use super::numbers::Guard;
use super::recorder::{Recorder, Recording};
use crate::vector::vectorised;
use crate::widen::scratch::Scratch;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use tremula_isa::WORKERS;
use tremula_tile::{Bytes, Memory, Order, Outcome, Phase, Port, Shared, Tile};

/// The part of what contexts share that is no data.
struct Controls {
    initial: [u32; 3],
    port: Port,
}

fn initial(shared: &Shared) -> [u32; 3] {
    [shared.initial_control, shared.initial_formats, shared.initial_scale]
}

pub struct Tape {
    pub listing: Listing,
    /// Before and after.
    controls: [Controls; 2],
    guard: Guard,
    layout: Layout,
    flow: Flow,
    /// When each worker that has run ended, from the start of the phase.
    clocks: [Option<u64>; WORKERS],
    active: u32,
    consensus: bool,
    failed: Option<usize>,
    pub cycles: u64,
}

/// What a thread keeps from one replay to the next.
#[derive(Default)]
pub struct Workspace {
    results: Vec<u32>,
    shifts: Vec<isize>,
    /// The address of the tape that those are of, if it fits.
    fitted: usize,
    bases: Vec<*mut u8>,
    scratch: Scratch,
    /// The address of the last tile's memory.
    last: usize,
}

impl Tape {
    /// Runs `phase` on the interpreter and takes that back. Returns its tape, if it can have one.
    pub fn record(before: &Tile, memory: &mut Bytes, phase: &Phase) -> Option<Tape> {
        let (mut tile, launches) = (before.clone(), phase.launches);
        let recorder =
            Recorder { recording: Recording::new(phase.code.arch, launches).into(), launches };
        let outcome =
            tile.compute(memory, &Phase { engine: &recorder, order: Order::Cycle, ..*phase });
        let (mut recording, mut restored) = (recorder.recording.into_inner(), Memory::new(memory));
        recording.stores.iter().for_each(|(address, word)| restored.set_word(*address, word.first));
        (outcome.fault.is_none() && !outcome.uses_port).then_some(())?;
        let clocks = std::array::from_fn(|worker| {
            recording.contexts[worker].launch.map(|_| tile.threads[worker].clock - phase.start)
        });
        let listing =
            Listing::new(std::mem::take(&mut recording.positions), phase.code, phase.launches);
        let (guard, layout, flow) = super::schedule::schedule(recording, memory, &tile);
        let controls = [before, &tile].map(|Tile { shared, .. }| Controls {
            initial: initial(shared),
            port: shared.port.clone(),
        });
        let (Shared { active, consensus, .. }, failed) = (tile.shared, outcome.failed);
        let cycles = outcome.end - phase.start;
        Some(Tape {
            listing,
            controls,
            guard,
            layout,
            flow,
            clocks,
            active,
            consensus,
            failed,
            cycles,
        })
    }

    /// About how much of the host's memory it takes.
    pub fn bytes_held(&self) -> usize {
        self.flow.bytes_held() + self.guard.bytes_held() + self.listing.bytes_held()
    }

    /// Makes `workspace` ready for a replay. If the phase, which has the code of this tape, is steered another way, the error is a
    /// hash of the first thing that differs.
    #[inline]
    pub fn fit(
        &self,
        tile: &Tile,
        memory: &Bytes,
        phase: &Phase,
        workspace: &mut Workspace,
    ) -> Result<(), u64> {
        let (Workspace { results, shifts, fitted, .. }, shared) = (workspace, &tile.shared);
        *fitted = 0;
        if (initial(shared), &shared.port) != (self.controls[0].initial, &self.controls[0].port) {
            return Err(FxBuildHasher.hash_one(initial(shared)));
        }
        self.guard
            .evaluate((tile, memory), phase.launches, results)
            .map_err(|step| FxBuildHasher.hash_one(step))?;
        if !self.layout.locate(results, phase.code.data_floor(), shifts) {
            let shifts = self.layout.shifts().map(|shift| shift.value(results));
            return Err(FxBuildHasher.hash_one(Vec::from_iter(shifts)));
        }
        *fitted = std::ptr::from_ref(self).addr();
        Ok(())
    }

    /// Gives the tile all the effects of the phase, or none if some kernel cannot take its numbers.
    pub fn replay(
        &self,
        tile: &mut Tile,
        memory: &mut Bytes,
        start: u64,
        workspace: &mut Workspace,
    ) -> Option<Outcome> {
        let Workspace { results, shifts, fitted, bases, scratch, last } = workspace;
        assert_eq!(std::mem::take(fitted), std::ptr::from_ref(self).addr(), "it must fit");
        let memory = memory.as_mut_ptr();
        bases.clear();
        bases.extend([scratch.take(self.flow.scratch_bytes).as_mut_ptr(), (&raw mut *tile).cast()]);
        bases.extend(shifts.iter().map(|shift| memory.wrapping_offset(*shift)));
        // Tiles mostly take their turns in order, and lie at equal distances.
        let to_next = memory.addr().wrapping_sub(std::mem::replace(last, memory.addr()));
        vectorised(
            // SAFETY: these are the scratch, the tile and its memory, which we hold exclusively. `fit` has
            // just found that the clusters lie within a tile's memory, and apart, with these shifts.
            #[inline(always)]
            |_| unsafe { self.flow.run(bases, results, to_next) },
        )?;
        for (worker, clock) in tile.threads.iter_mut().zip(self.clocks) {
            worker.clock = clock.map_or(worker.clock, |clock| start + clock);
        }
        tile.threads[WORKERS].clock = start + self.cycles;
        let (shared, Controls { initial, port }) = (&mut tile.shared, &self.controls[1]);
        [shared.initial_control, shared.initial_formats, shared.initial_scale] = *initial;
        (shared.active, shared.consensus) = (self.active, self.consensus);
        shared.port.clone_from(port);
        Some(Outcome { end: start + self.cycles, failed: self.failed, ..Outcome::default() })
    }
}
