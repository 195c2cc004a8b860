//! Gives the results of silicon's round robin at the speed of long quanta.
//!
//! Contexts run far ahead of each other while their [`Footprints`] are kept. If they turn out to have
//! met, the phase is taken back and run again, and a context now waits at each of those words until
//! all others have caught up. If that keeps finding new words, they alternate after every group.
//! A phase that has often run without a meeting may get a [proof](crate::proofs) instead.

use crate::proofs::{History, Proofs};
use crate::scheduler::Tracking;
use crate::slice::Slicer;
use crate::{Bytes, Cause, Footprints, Order, Outcome, Phase, Tile, timing};
use std::cell::RefCell;
use tremula_image::LaunchKind;

const ATTEMPTS: usize = 7;
/// A rehearsal gives up after so many cycles, since it may be of a program that an observer would stop.
const LONGEST_REHEARSAL: u64 = 1 << 28;

thread_local! {
    static WORKSPACE: RefCell<Box<(Footprints, Proofs)>> = RefCell::default();
}

impl Phase<'_> {
    /// Whether two contexts can run at once.
    #[inline]
    fn is_concurrent(&self) -> bool {
        match self.launches {
            [] => false,
            [only] if only.kind == LaunchKind::Worker => false,
            all => {
                all.iter().any(|launch| launch.kind != LaunchKind::Supervisor)
                    || self.code.starts_workers()
            }
        }
    }
}

impl Tile {
    /// Runs the vertices of `phase` to their end, to a pause or to the first fault. A tile that has
    /// paused goes on from there.
    #[inline]
    pub fn compute(&mut self, memory: &mut Bytes, phase: &Phase) -> Outcome {
        match (phase.order, self.pause) {
            (Order::Speculative, Some(pause)) if pause.launch + 1 == phase.launches.len() => {
                self.resume(memory, phase)
            }
            (Order::Speculative, _) if phase.is_concurrent() => {
                phase.engine.compute(self, memory, phase)
            }
            _ => self.run(memory, phase, None),
        }
    }

    /// Between two pauses a supervisor seldom starts a worker, so speculation waits until it does.
    #[inline(never)]
    fn resume(&mut self, memory: &mut Bytes, phase: &Phase) -> Outcome {
        self.shared.is_alone = true;
        let alone = self.run(memory, phase, None);
        if std::mem::take(&mut self.shared.is_alone) || alone.fault.is_some() {
            return alone;
        }
        let rest = self.speculate(memory, &Phase { start: alone.end, ..*phase });
        Outcome { printed: [alone.printed, rest.printed].concat(), ..rest }
    }

    /// An order that gives the results of `phase` without taking anything back, for an engine that
    /// must see each group once. It leaves the tile as it was.
    pub fn rehearse(&mut self, memory: &mut Bytes, phase: &Phase) -> Order {
        if phase.order != Order::Speculative {
            return phase.order;
        } else if !phase.is_concurrent() {
            return Order::Quantum;
        }
        let limit = phase.limit.min(phase.start + LONGEST_REHEARSAL);
        WORKSPACE.with_borrow_mut(|workspace| {
            let (footprints, history) = (&mut workspace.0, workspace.1.of(phase));
            if history.has_proof(self, memory) {
                return Order::Quantum;
            }
            let before = self.clone();
            let outcome =
                self.first_attempt(memory, &Phase { limit, ..*phase }, footprints, history);
            let gave_up = limit < phase.limit
                && outcome.fault.is_some_and(|fault| fault.cause == Cause::CycleLimit);
            let order =
                if gave_up || footprints.have_met() { Order::Cycle } else { Order::Quantum };
            footprints.roll_back(memory);
            *self = before;
            order
        })
    }

    /// Runs a phase in which contexts may meet, each far ahead of the others for as long as that is right.
    #[inline(never)]
    pub fn speculate(&mut self, memory: &mut Bytes, phase: &Phase) -> Outcome {
        WORKSPACE.with_borrow_mut(|workspace| {
            let (footprints, history) = (&mut workspace.0, workspace.1.of(phase));
            if history.has_proof(self, memory) {
                return self.run(memory, phase, None);
            }
            let mut before = self.clone();
            let mut outcome = self.first_attempt(memory, phase, footprints, history);
            let (mut patience, mut attempts) = (timing::QUANTUM, 1);
            while footprints.have_met() && !outcome.is_cut_short() {
                footprints.roll_back(memory);
                // Fetches leave footprints only where there is a patch, so it must be there first.
                if self.shared.patches != before.shared.patches {
                    before.shared.patches.include(&self.shared.patches);
                    footprints.reset();
                }
                self.clone_from(&before);
                if attempts == ATTEMPTS || footprints.must_interleave() {
                    return self.run(memory, &Phase { order: Order::Cycle, ..*phase }, None);
                }
                (patience, attempts) =
                    (patience.max(8 * (outcome.end - phase.start)), attempts + 1);
                outcome = self.attempt(memory, phase, footprints, patience);
            }
            outcome
        })
    }

    fn first_attempt(
        &mut self,
        memory: &mut Bytes,
        phase: &Phase,
        footprints: &mut Footprints,
        history: &mut History,
    ) -> Outcome {
        footprints.reset();
        if !history.is_due(self) {
            let outcome = self.attempt(memory, phase, footprints, timing::QUANTUM);
            history.count(outcome.end - phase.start, footprints.have_met());
            return outcome;
        }
        let (slicer, worker_bases) = (Slicer::new(phase.engine), self.shared.worker_bases);
        let outcome =
            self.attempt(memory, &Phase { engine: &slicer, ..*phase }, footprints, timing::QUANTUM);
        let is_sound = outcome.fault.is_none() && !outcome.uses_port && !footprints.have_met();
        history.add(worker_bases, slicer.finish(memory).filter(|_| is_sound));
        outcome
    }

    /// Runs until the end, or for at least `patience` cycles if contexts have met.
    fn attempt(
        &mut self,
        memory: &mut Bytes,
        phase: &Phase,
        footprints: &mut Footprints,
        patience: u64,
    ) -> Outcome {
        let tracking = Tracking { footprints, next_comparison: phase.start + patience };
        let outcome = self.run(memory, phase, Some(tracking));
        footprints.barrier();
        outcome
    }
}
