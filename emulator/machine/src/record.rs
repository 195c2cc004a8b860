//! The detailed part of a profile: when each tile worked. It is kept only on request.

use crate::clock::Clock;
use crate::compute::Slot;
use crate::fabric::Cost;
use crate::sample::{Kin, Replayer};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;
use tremula_image::{ComputeSet, Executable};

/// Later phases count in the totals only.
const MAX_EVENTS: usize = 50_000;
/// Once the shapes hold so many spans, new ones have only so many, each for a band of tiles.
const RESOLUTIONS: [(usize, u32); 2] = [(550_000, 1), (200_000, 16)];

/// What a phase did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Activity {
    /// The compute set of that index.
    Compute(u32),
    /// The exchange of that index, with its barrier.
    Exchange(u32),
    /// What the vertices of the compute set of that index exchange between two barriers.
    OwnExchange(u32),
    /// A transfer on the stream of that index.
    Transfer(u32),
    /// The print of that index.
    Print(u32),
    /// A barrier alone, or one that spreads a predicate.
    Barrier,
}

/// One run of a phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// What ran.
    pub activity: Activity,
    /// The cycle at which it began.
    pub start: u64,
    /// Until its last tile was done.
    pub cycles: u64,
    /// How many of the first of those went on a barrier.
    pub sync: u64,
    /// Index into [`Record::shapes`].
    pub shape: u32,
}

/// Consecutive tiles that worked at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The first.
    pub tile: u32,
    /// How many.
    pub tiles: u32,
    /// From the start of the event.
    pub start: u64,
    /// For how long.
    pub cycles: u64,
}

/// What one compute set cost, over all its runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetRecord {
    /// For each of its tiles, in order.
    pub tile_cycles: Vec<u64>,
    /// Its tiles, grouped by the code that they run.
    pub kin: Vec<Kin>,
}

/// When each tile worked, and on what.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// In the order of the program.
    pub events: Vec<Event>,
    /// How many phases came after the last of those.
    pub omitted_events: u64,
    /// How many of the events have shapes that join tiles into bands.
    pub banded_events: u64,
    /// Each distinct pattern of work, once.
    pub shapes: Vec<Arc<[Span]>>,
    /// In the order of the executable's compute sets.
    pub compute_sets: Vec<SetRecord>,
    /// The bytes that exchange instructions have moved, by sender and receiver.
    pub own_traffic: FxHashMap<(u32, u32), u64>,
    #[serde(skip)]
    known_shapes: FxHashMap<Arc<[Span]>, u32>,
    stored_spans: usize,
    tiles: u32,
    /// When each tile of the running phase could begin.
    #[serde(skip)]
    starts: Vec<u64>,
}

impl Record {
    pub(crate) fn new(executable: &Executable) -> Record {
        let compute_sets = vec![SetRecord::default(); executable.compute_sets.len()];
        Record { compute_sets, tiles: executable.geometry.tiles(), ..Record::default() }
    }

    pub(crate) fn before_compute(
        &mut self,
        index: usize,
        executable: &Executable,
        slots: &[Slot],
        clock: &Clock,
    ) {
        let (set, record) = (&executable.compute_sets[index], &mut self.compute_sets[index]);
        if record.kin.is_empty() {
            record.tile_cycles = vec![0; set.tiles.len()];
            record.kin = Kin::group(set, executable);
        }
        self.starts.clear();
        self.starts
            .extend(set.tiles.iter().map(|work| clock.ready(slots[work.tile as usize].clock)));
    }

    /// Must be called whenever tiles are about to work on a compute set. `runs` says which.
    pub(crate) fn sample(
        &mut self,
        (index, set): (usize, &ComputeSet),
        replay: Replayer,
        runs: &dyn Fn(u32) -> bool,
    ) {
        let record = &mut self.compute_sets[index];
        for kin in &mut record.kin {
            kin.consider(set, &record.tile_cycles, replay, runs);
        }
    }

    /// Notes that each tile of the running `set` has spent on `activity` all until its `end`.
    pub(crate) fn worked(
        &mut self,
        activity: Activity,
        set: &ComputeSet,
        end: impl Fn(u32) -> Option<u64>,
    ) {
        let mut work = Vec::new();
        for (position, (share, start)) in set.tiles.iter().zip(&mut self.starts).enumerate() {
            let Some(cycles) = end(share.tile).and_then(|end| end.checked_sub(*start)) else {
                continue;
            };
            if let Activity::Compute(index) = activity {
                self.compute_sets[index as usize].tile_cycles[position] += cycles;
            }
            work.extend((cycles > 0).then_some((share.tile, *start, cycles)));
            *start += cycles;
        }
        if let Some(start) = work.iter().map(|work| work.1).min() {
            self.push(activity, start..start, 0, work.into_iter());
        }
    }

    /// Notes that a tile of the running `set` has waited for `cycles`.
    pub(crate) fn waited(&mut self, set: &ComputeSet, tile: u32, cycles: u64) {
        self.starts[set.tiles.partition_point(|work| work.tile < tile)] += cycles;
    }

    /// An exchange that has just ended, and whose barrier, if it has one, began at `arrival` and took `sync`.
    pub(crate) fn exchange(
        &mut self,
        index: usize,
        cost: &Cost,
        (arrival, sync): (u64, u64),
        slots: &[Slot],
        clock: &Clock,
    ) {
        let work = cost.busy.iter().map(|&(tile, cycles)| {
            (tile, clock.ready(slots[tile as usize].clock) - cycles, cycles)
        });
        let (start, end) = match cost.meeting {
            Some(_) => (arrival, clock.released),
            None => work.clone().map(|work| (work.1, work.1)).min().unwrap_or((arrival, arrival)),
        };
        self.push(Activity::Exchange(index as u32), start..end, sync, work);
    }

    /// A phase that held every tile, for the first `sync` of its `cycles` at a barrier.
    pub(crate) fn whole(&mut self, activity: Activity, cycles: Range<u64>, sync: u64) {
        self.push(activity, cycles, sync, std::iter::empty());
    }

    /// `work` gives tiles in ascending order, each with its start and its cycles.
    fn push(
        &mut self,
        activity: Activity,
        Range { start, end }: Range<u64>,
        sync: u64,
        work: impl Iterator<Item = (u32, u64, u64)>,
    ) {
        if self.events.len() == MAX_EVENTS {
            self.omitted_events += 1;
            return;
        }
        let mut spans: Vec<Span> = Vec::new();
        for (tile, begun, cycles) in work {
            let span = Span { tile, tiles: 1, start: begun - start, cycles };
            match spans.last_mut() {
                Some(last) if Span { tile: last.tile + last.tiles, tiles: 1, ..*last } == span => {
                    last.tiles += 1
                }
                _ => spans.push(span),
            }
        }
        let cycles =
            spans.iter().fold(end - start, |cycles, span| cycles.max(span.start + span.cycles));
        let shape = self.shape(spans);
        self.events.push(Event { activity, start, cycles, sync, shape });
    }

    fn shape(&mut self, mut spans: Vec<Span>) -> u32 {
        if let Some(&known) = self.known_shapes.get(&spans[..]) {
            return known;
        }
        let resolution =
            RESOLUTIONS.iter().find(|(stored, _)| self.stored_spans + spans.len() > *stored);
        if let Some(&(_, bands)) = resolution.filter(|(_, bands)| spans.len() > *bands as usize) {
            self.banded_events += 1;
            spans = banded(&spans, self.tiles.div_ceil(bands));
        }
        *self.known_shapes.entry(spans.into()).or_insert_with_key(|spans| {
            self.stored_spans += spans.len();
            self.shapes.push(spans.clone());
            self.shapes.len() as u32 - 1
        })
    }
}

/// One span for each band of `width` tiles, from its first start to its last end.
fn banded(spans: &[Span], width: u32) -> Vec<Span> {
    let cover = |band: &[Span]| {
        let (first, last) = (band[0], band[band.len() - 1]);
        let start = band.iter().fold(u64::MAX, |start, span| start.min(span.start));
        let end = band.iter().fold(0, |end, span| end.max(span.start + span.cycles));
        Span {
            tile: first.tile,
            tiles: last.tile + last.tiles - first.tile,
            start,
            cycles: end - start,
        }
    };
    spans.chunk_by(|a, b| a.tile / width == b.tile / width).map(cover).collect()
}
