//! When a class of phases is recorded, and whether its tape is used. Both depend on the host's clock, and
//! neither changes a result or a cycle.

use super::tape::Tape;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;
use tremula_tile::{Bytes, Outcome, Phase, Tile};

/// About how many nanoseconds and bytes of the host's it takes to record a cycle.
const NANOSECONDS_TO_RECORD: u64 = 200;
const BYTES_TO_RECORD: usize = 300;
/// A recording is given up once it is so many cycles longer than the longest run of its class.
const SPARE_CYCLES: u64 = 30_000;
/// What all tapes may take together, with those that are being made.
const MOST_BYTES: usize = 512 << 20;
/// How many classes may follow from one tape that does not fit.
const MOST_SUCCESSORS: u64 = 2048;
/// The first so many replays are timed. After that a thread times so many phases with their tapes and so many
/// without: often for a young class, whose translations are still being made, and then seldom.
const TRIAL: u64 = 32;
const TRIALS_APART: [u64; 2] = [5, 251];
const YOUTH: u64 = 1024;

static BYTES_HELD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static PHASES: Cell<u64> = const { Cell::new(0) };
}

/// Counts a phase of this thread's. So many in a row get the same number.
#[inline]
pub fn next_turn() -> u64 {
    PHASES.replace(PHASES.get() + 1) / TRIAL
}

/// A share of [`MOST_BYTES`].
struct Room(usize);

impl Room {
    fn take(bytes: usize) -> Option<Room> {
        let (held, room) = (BYTES_HELD.fetch_add(bytes, Relaxed), Room(bytes));
        (held + bytes <= MOST_BYTES).then_some(room)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        BYTES_HELD.fetch_sub(self.0, Relaxed);
    }
}

/// How to run a phase.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Tape,
    TimedTape,
    Contexts,
    TimedContexts,
}

/// Threads update the counts without locking, and may lose some.
#[derive(Default)]
pub struct Class {
    /// Empty until it is recorded, and then `None` if that failed.
    tape: OnceLock<Option<Box<(Tape, Room)>>>,
    is_being_recorded: AtomicBool,
    /// The nanoseconds of all its runs that were timed, and the cycles of the longest.
    spent: AtomicU64,
    cycles: AtomicU64,
    /// The most cycles that a millisecond has run, without the tape and with it.
    speeds: [AtomicU64; 2],
    timed_replays: AtomicU64,
    successors: AtomicU64,
}

fn update(count: &AtomicU64, new: impl FnOnce(u64) -> u64) {
    count.store(new(count.load(Relaxed)), Relaxed);
}

impl Class {
    /// `None` if it can have no tape, and `Some(None)` if it has none yet.
    #[inline]
    pub fn tape(&self) -> Option<Option<&Tape>> {
        self.tape.get().map_or(Some(None), |recorded| Some(Some(&recorded.as_ref()?.0)))
    }

    pub fn has_successors(&self) -> bool {
        self.successors.load(Relaxed) > 0
    }

    pub fn add_successor(&self) -> bool {
        self.successors
            .fetch_update(Relaxed, Relaxed, |count| (count < MOST_SUCCESSORS).then_some(count + 1))
            .is_ok()
    }

    #[inline]
    pub fn way(&self, turn: u64) -> Way {
        let ([without, with], timed) = (
            self.speeds.each_ref().map(|speed| speed.load(Relaxed)),
            self.timed_replays.load(Relaxed),
        );
        // The slower way is tried less often, the more that costs.
        let ratio = (with.max(without) / with.min(without).max(1)).clamp(1, 100);
        match turn % (TRIALS_APART[usize::from(timed >= YOUTH)] * ratio * ratio) {
            _ if timed < TRIAL => Way::TimedTape,
            0 => Way::TimedTape,
            1 => Way::TimedContexts,
            // The search for a tape is not timed.
            _ if with > without + without / 8 => Way::Tape,
            _ => Way::Contexts,
        }
    }

    /// Runs the phase, and notes how fast that was.
    pub fn time(
        &self,
        is_replay: bool,
        phase: &Phase,
        run: impl FnOnce() -> Option<Outcome>,
    ) -> Option<Outcome> {
        update(&self.timed_replays, |count| count + u64::from(is_replay));
        let (began, outcome) = (Instant::now(), run()?);
        let (spent, cycles) = (began.elapsed().as_nanos() as u64, outcome.end - phase.start);
        update(&self.speeds[usize::from(is_replay)], |best| {
            best.max(cycles.saturating_mul(1_000_000) / spent.max(1))
        });
        update(&self.spent, |before| before + spent);
        update(&self.cycles, |longest| longest.max(cycles));
        Some(outcome)
    }

    /// Whether its runs have taken as long as it will to record one, or if `is_eager` any time.
    pub fn is_due(&self, is_eager: bool) -> bool {
        let price = self.cycles.load(Relaxed).saturating_mul(NANOSECONDS_TO_RECORD);
        self.spent.load(Relaxed) > if is_eager { 0 } else { price }
    }

    /// Returns false if there is no room for that now, or another thread is at it.
    pub fn record(&self, tile: &Tile, memory: &mut Bytes, phase: &Phase) -> bool {
        let most = self.cycles.load(Relaxed) + SPARE_CYCLES;
        let working =
            Room::take((most as usize).saturating_mul(BYTES_TO_RECORD).min(2 * MOST_BYTES));
        if working.is_none() || self.is_being_recorded.swap(true, Relaxed) {
            return false;
        }
        let tape = Tape::record(
            tile,
            memory,
            &Phase { limit: phase.limit.min(phase.start + most), ..*phase },
        );
        drop(working);
        self.tape.get_or_init(|| {
            let room = Room::take(tape.as_ref()?.bytes_held())?;
            Some(Box::new((tape?, room)))
        });
        true
    }
}
