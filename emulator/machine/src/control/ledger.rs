//! Lets the ranks of a job agree on the time with one reduction in a superstep.
//!
//! Between two barriers, when a tile starts its next work depends on no other tile. Only the
//! accounts do, since each phase is charged for its slowest tile. So a rank runs the phases of a
//! superstep on its own tiles, and enters in a ledger what they came to. At the barrier one reduction
//! combines the ledgers, and every rank then does the accounts as a single process would have.
//!
//! Meanwhile a rank cannot know whether a vertex has faulted on another. It runs no more vertices
//! until it does, and it can undo the copies that it has made since.

use super::remarks::Note;
use super::{Exchanged, Mark, Run};
use crate::clock::{Clock, Finishers};
use crate::compute::{self, Slot, Summary};
use crate::ranks::{Peers, Tally};
use crate::{Error, memory};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tremula_image::{CopyJob, Exchange, Region, TileWork};
use tremula_isa::memory_map::{BASE, END};

/// These bound the memory that a ledger takes, and how long Ctrl-C can go unheard.
const MOST_UNDOS: usize = 6;
const MOST_ENTRIES: usize = 128;
const MOST_STEPS: usize = 1 << 16;
/// A sum of clocks is tallied in two parts, of which the lower has so many bits.
const LOW_BITS: u32 = 40;

#[derive(Default)]
pub struct Ledger {
    open: Open,
    /// The memory that each phase of copies may change.
    footprints: FxHashMap<Copies, Arc<[Range<usize>]>>,
}

/// What has happened since the last reduction.
#[derive(Default)]
struct Open {
    /// As it was before the first entry.
    clock: Clock,
    entries: Vec<(Entry, Option<Undo>)>,
    steps: usize,
    /// Whether the user's vertices have run.
    has_vertices: bool,
    /// Whether this rank knows that the run is over.
    is_halted: bool,
}

/// A phase that only copies within tiles, by its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Copies {
    ComputeSet(usize),
    Exchange(usize),
}

enum Entry {
    /// With whether a vertex returned false, for each of the set's status words.
    Compute(usize, Summary, Vec<Note>, Vec<bool>),
    Exchange(Exchanged),
    Mark(Mark),
}

/// Some memory and the clocks of some tiles, as they were.
pub(super) struct Undo {
    ranges: Arc<[Range<usize>]>,
    bytes: Vec<u8>,
    clocks: Vec<(u32, u64)>,
}

impl Undo {
    fn apply(self, memory: &mut [u8], slots: &mut [Slot]) {
        let mut bytes = &self.bytes[..];
        for range in self.ranges.iter().cloned() {
            let old = bytes.split_off(..range.len()).expect("each range was saved");
            memory[range].copy_from_slice(old);
        }
        self.clocks.into_iter().for_each(|(tile, clock)| slots[tile as usize].clock = clock);
    }
}

impl Entry {
    /// [`Run::account`] reads these in the same order.
    fn tally(&self, tallies: &mut Vec<Tally>) {
        match self {
            Entry::Compute(_, summary, notes, failed) => {
                let Finishers { count, sum } = summary.finishers;
                let faulted = notes.iter().any(|note| note.fault.is_some());
                let warnings = notes.iter().filter(|note| note.failed.is_some()).count();
                tallies.extend([
                    [summary.end, count],
                    [summary.heard, (sum % (1 << LOW_BITS)) as u64],
                    [summary.longest, (sum >> LOW_BITS) as u64],
                    [faulted.into(), notes.len() as u64],
                    [summary.uses_ports.into(), warnings as u64],
                ]);
                tallies.extend(failed.iter().map(|failed| [u64::from(*failed), 0]));
            }
            Entry::Exchange(done) => tallies.extend([[done.end, 0], [done.heard, 0]]),
            Entry::Mark(_) => {}
        }
    }
}

impl Run<'_> {
    /// Brings the accounts up to date. It must come before anything that reads the latest clock.
    #[inline]
    pub(super) fn settle(&mut self) -> Result<(), Error> {
        if self.state.ledger.open.entries.is_empty() { Ok(()) } else { self.reduce(0).map(drop) }
    }

    /// The same, if vertices may have faulted.
    pub(super) fn settle_vertices(&mut self) -> Result<(), Error> {
        if self.state.ledger.open.has_vertices { self.settle() } else { Ok(()) }
    }

    /// The same in any case. It also finds the greatest `value` of any rank.
    pub(super) fn reduce(&mut self, value: u64) -> Result<u64, Error> {
        let peers = self.peers.expect("only ranks keep a ledger");
        let Open { clock, entries, .. } = std::mem::take(&mut self.state.ledger.open);
        let mut tallies = vec![[value, self.interrupt.load(Relaxed).into()]];
        entries.iter().for_each(|(entry, _)| entry.tally(&mut tallies));
        peers.wire.reduce(&mut tallies);

        let (mut tallies, mut entries) = (tallies.into_iter(), entries.into_iter());
        let mut next = || tallies.next().expect("all ranks have the same entries");
        let [value, interrupted] = next();
        if entries.len() > 0 {
            self.state.clock = clock;
        }
        let outcome = entries.try_for_each(|(entry, _)| self.account(peers, entry, &mut next));
        for undo in entries.rev().filter_map(|(_, undo)| undo) {
            undo.apply(&mut self.state.memory, &mut self.state.slots);
        }
        outcome?;
        if interrupted > 0 { Err(self.stopped()) } else { Ok(value) }
    }

    /// Ends the run on every rank if `outcome` is an error on any.
    pub(super) fn agree(&mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        let failures = self.reduce(outcome.is_err().into());
        outcome?;
        if failures? > 0 { Err(Error::elsewhere()) } else { Ok(()) }
    }

    /// Must be called after each step, since Ctrl-C is heard only in a reduction.
    pub(super) fn count_step(&mut self) -> Result<(), Error> {
        let open = &mut self.state.ledger.open;
        open.steps += 1;
        let is_due = open.steps >= MOST_STEPS || open.entries.len() >= MOST_ENTRIES;
        if is_due { self.reduce(0).map(drop) } else { Ok(()) }
    }

    fn account(
        &mut self,
        peers: &Peers,
        entry: Entry,
        next: &mut dyn FnMut() -> Tally,
    ) -> Result<(), Error> {
        let (index, notes, failed) = match entry {
            Entry::Compute(index, _, notes, failed) => (index, notes, failed),
            Entry::Exchange(done) => {
                self.account_exchange(Exchanged { end: next()[0], heard: next()[0], ..done });
                return Ok(());
            }
            Entry::Mark(mark) => {
                self.account_mark(mark);
                return Ok(());
            }
        };
        let [[end, count], [heard, low], [longest, high], [faulted, noted], [ports, warnings]] =
            std::array::from_fn(|_| next());
        let finishers = Finishers { count, sum: (u128::from(high) << LOW_BITS) + u128::from(low) };
        let summary = Summary { end, heard, longest, finishers, ..Summary::default() };
        self.account_compute(index, &summary, self.state.clock.spent.compute);
        self.set_status(index, &Vec::from_iter(failed.iter().map(|_| next()[0] > 0)));
        if ports > 0 {
            self.forget_pauses();
        }
        let notes = if noted > 0 { peers.wire.gather(notes) } else { Vec::new() };
        let fault = self.tell(index, notes.into_iter().flatten());
        self.state.compute_sets[index].warned |= warnings > 0;
        if faulted > 0 {
            Err(fault.map_or_else(Error::elsewhere, Error::Fault))
        } else if ports > 0 {
            let name = &self.executable.compute_sets[index].name;
            Err(Error::NotAcrossRanks(format!("the exchange code in compute set {name:?}")))
        } else {
            Ok(())
        }
    }

    fn enter(&mut self, entry: Entry, undo: Option<Undo>) {
        let open = &mut self.state.ledger.open;
        if open.entries.is_empty() {
            open.clock = self.state.clock;
        }
        open.entries.push((entry, undo));
    }

    /// Enters a phase. Limits, the record and the check for undefined bytes each need the accounts
    /// after every one.
    fn enter_phase(
        &mut self,
        peers: &Peers,
        entry: Entry,
        undo: Option<Undo>,
    ) -> Result<(), Error> {
        self.enter(entry, undo);
        let undos = self.state.ledger.open.entries.iter().filter(|entry| entry.1.is_some());
        let is_urgent = self.limit < u64::MAX
            || peers.records && self.state.profiling
            || self.observers.follow_definedness();
        if is_urgent || undos.count() >= MOST_UNDOS { self.settle() } else { Ok(()) }
    }

    /// Accounts for `mark`, as soon as all before it has been.
    #[inline]
    pub(super) fn mark(&mut self, mark: Mark) {
        let is_waiting = !self.state.ledger.open.entries.is_empty();
        if is_waiting {
            self.enter(Entry::Mark(mark), None);
        }
        // Tiles need the cycles of a jump at once. The accounts start again from the older clock.
        if !is_waiting || matches!(mark, Mark::Jump) {
            self.account_mark(mark);
        }
    }

    pub(super) fn enter_exchange(
        &mut self,
        peers: &Peers,
        done: Exchanged,
        undo: Option<Undo>,
    ) -> Result<(), Error> {
        self.enter_phase(peers, Entry::Exchange(done), undo)
    }

    /// Runs this rank's tiles of the compute set `index`.
    pub(super) fn compute_own(&mut self, peers: &Peers, index: usize) -> Result<(), Error> {
        let set = &self.executable.compute_sets[index];
        let own = peers.own_work(&set.tiles);
        let tiles = own.iter().map(|work| work.tile);
        let undo = self.undo(Copies::ComputeSet(index), tiles, |memory| written_by(own, memory));
        let grain = compute::grain(own.len(), self.state.compute_sets[index].total_cycles);
        let mut summary = Summary::default();
        if !self.state.ledger.open.is_halted {
            summary = self.run_tiles(index, &set.tiles, grain, None);
            self.state.compute_sets[index].total_cycles = summary.total;
        }
        if peers.records && self.state.profiling {
            let slots = &mut self.state.slots;
            let clocks = Vec::from_iter(own.iter().map(|work| slots[work.tile as usize].clock));
            for (work, clock) in set.tiles.iter().zip(peers.wire.gather(clocks).concat()) {
                slots[work.tile as usize].clock = clock;
            }
        }
        let failed = self.failed_replicas(index, &summary.remarks);
        let notes = self.notes(index, std::mem::take(&mut summary.remarks));
        let open = &mut self.state.ledger.open;
        open.has_vertices |= !set.rearranges;
        open.is_halted |= summary.uses_ports || notes.iter().any(|note| note.fault.is_some());
        self.enter_phase(peers, Entry::Compute(index, summary, notes, failed), undo)?;
        if set.status.is_empty() { Ok(()) } else { self.settle() }
    }

    /// For the exchange `index`, which is about to run.
    #[inline]
    pub(super) fn undo_of_exchange(&mut self, index: usize) -> Option<Undo> {
        let busy = self.peers?.crossings[index].cost.busy.iter().map(|busy| busy.0);
        let exchange = &self.executable.exchanges[index];
        self.undo(Copies::Exchange(index), busy, |_| destinations(exchange))
    }

    /// Saves what `copies` will change, if vertices before them may turn out to have faulted.
    fn undo(
        &mut self,
        copies: Copies,
        tiles: impl Iterator<Item = u32>,
        footprint: impl FnOnce(&[u8]) -> Vec<Range<usize>>,
    ) -> Option<Undo> {
        let state = &mut *self.state;
        if !state.ledger.open.has_vertices {
            return None;
        }
        let known = state.ledger.footprints.entry(copies);
        let ranges = known.or_insert_with(|| joined(footprint(&state.memory)).into()).clone();
        let mut bytes = Vec::with_capacity(ranges.iter().map(Range::len).sum());
        ranges.iter().for_each(|range| bytes.extend_from_slice(&state.memory[range.clone()]));
        let clocks = tiles.map(|tile| (tile, state.slots[tile as usize].clock)).collect();
        Some(Undo { ranges, bytes, clocks })
    }
}

/// What the copy vertices of `work` may write, by their tables.
fn written_by(work: &[TileWork], memory: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for (tile, launch) in work.iter().flat_map(|one| one.launches.iter().map(|it| (one.tile, it))) {
        let table = memory::of_tile(memory, tile).get(launch.state.wrapping_sub(BASE) as usize..);
        let words = table.unwrap_or_default().as_chunks().0.iter();
        let table = CopyJob::read_table(&mut words.map(|word| u32::from_le_bytes(*word)));
        let Some((kernel, jobs)) = table else { continue };
        for extent in jobs.iter().map(|job| job.extent(kernel, 1)) {
            let [start, end] = [extent.start, extent.end].map(|address| address.clamp(BASE, END));
            ranges.push(memory::offset(tile, start)..memory::offset(tile, end.max(start)));
        }
    }
    ranges
}

fn destinations(exchange: &Exchange) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    exchange.for_each_copy(|Region { bytes, .. }, all| {
        ranges.extend(
            all.map(|to| memory::range(&Region { tile: to.tile, address: to.address, bytes })),
        )
    });
    ranges
}

fn joined(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let touches = next.start <= last.end;
        last.end = if touches { last.end.max(next.end) } else { last.end };
        touches
    });
    ranges
}
