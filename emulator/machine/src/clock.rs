//! The device's time, and where it went.

use crate::fabric::Meeting;
use serde::{Deserialize, Serialize};
use tremula_image::{Chip, Seat};

/// Cycles of the critical path, by what they were spent on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cycles {
    /// Vertices, on-tile copies and the control program.
    pub compute: u64,
    /// Barriers, from the arrival of the last tile.
    pub sync: u64,
    /// Data moving between tiles.
    pub exchange: u64,
    /// Data moving to and from the host.
    pub host: u64,
}

impl Cycles {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.compute + self.sync + self.exchange + self.host
    }

    /// What has been added to `before`.
    pub(crate) fn since(self, before: Cycles) -> Cycles {
        Cycles {
            compute: self.compute.saturating_sub(before.compute),
            sync: self.sync.saturating_sub(before.sync),
            exchange: self.exchange.saturating_sub(before.exchange),
            host: self.host.saturating_sub(before.host),
        }
    }
}

impl std::ops::AddAssign for Cycles {
    fn add_assign(&mut self, other: Cycles) {
        self.compute += other.compute;
        self.sync += other.sync;
        self.exchange += other.exchange;
        self.host += other.host;
    }
}

/// The parts of [`Cycles::compute`] that are not the work of the user's vertices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComputeParts {
    /// For how long the average tile that computed waited for the slowest, before each barrier.
    pub waiting: u64,
    /// Copies within tiles.
    pub rearranging: u64,
    /// Loops and calls of the control program.
    pub control: u64,
}

/// The tiles that have run vertices since the last barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Finishers {
    pub count: u64,
    /// Of the cycles at which each was last done.
    pub sum: u128,
}

impl std::ops::AddAssign for Finishers {
    fn add_assign(&mut self, other: Finishers) {
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
    }
}

/// What vertices have done since the last barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Superstep {
    /// The latest clock when it began.
    pub start: u64,
    finishers: Finishers,
    last_finish: u64,
    /// What they added to the run.
    cycles: u64,
}

/// Tiles keep their own clocks between barriers, so idle ones cost nothing to track. Every clock
/// reads the same at a tile's own release from a barrier, although distant tiles are released later.
#[derive(Clone, Copy, Default)]
pub(crate) struct Clock {
    /// The end of the last barrier, before which no tile starts anything.
    pub released: u64,
    /// The clock of the tile that is furthest on.
    pub latest: u64,
    /// When a barrier would have heard from all the tiles that have worked since the last.
    pub heard: u64,
    /// What every tile has spent in the control program. A tile's own clock leaves it out, so that
    /// a loop need not visit the tiles.
    pub control: u64,
    /// Since the run began.
    pub spent: Cycles,
    pub parts: ComputeParts,
    pub superstep: Superstep,
}

impl Clock {
    /// Notes that tiles have computed until `end`, which a barrier would have `heard` by then.
    pub fn computed_until(&mut self, end: u64, heard: u64) {
        self.spent.compute += self.advance(end);
        self.heard = self.heard.max(heard);
    }

    /// Notes that vertices have added `cycles` to the run, and that the last ended at `end`.
    pub fn ran_vertices(&mut self, cycles: u64, end: u64, finishers: Finishers) {
        let superstep = &mut self.superstep;
        superstep.finishers += finishers;
        superstep.cycles += cycles;
        superstep.last_finish = superstep.last_finish.max(end);
    }

    /// Works out how long tiles have waited for the slowest, now that they all must.
    pub fn end_superstep(&mut self) {
        let Superstep { finishers, last_finish, cycles, .. } = self.superstep;
        if let Some(mean) = finishers.sum.checked_div(finishers.count.into()) {
            self.parts.waiting += last_finish.saturating_sub(mean as u64).min(cycles);
        }
        self.superstep = Superstep { start: self.latest, ..Superstep::default() };
    }

    /// Makes the latest clock at least `end`, and returns what that adds.
    pub fn advance(&mut self, end: u64) -> u64 {
        let added = end.saturating_sub(self.latest);
        self.latest += added;
        self.heard = self.heard.max(self.latest);
        added
    }

    /// Lets a barrier hear from every tile of `chip`, since even unused ones answer it.
    pub fn gather(&mut self, chip: Chip) {
        self.end_superstep();
        let idle = self.released + u64::from(Seat::furthest(chip).round_trip(chip));
        self.spent.sync += self.advance(self.heard.max(idle));
    }

    /// When a tile can next start, given its own clock.
    pub fn ready(&self, own: u64) -> u64 {
        self.released.max(own + self.control)
    }

    /// Makes every tile go through `meeting`, from the latest clock.
    pub fn meet(&mut self, meeting: impl Into<Meeting>) {
        let Meeting { cycles, release } = meeting.into();
        self.spent += cycles;
        self.released = self.latest + release;
        self.advance(self.latest + cycles.total());
    }

    /// Makes every tile spend `cycles` in the control program, without waiting for any other.
    pub fn delay_all(&mut self, cycles: u64) {
        for clock in [
            &mut self.released,
            &mut self.latest,
            &mut self.heard,
            &mut self.control,
            &mut self.spent.compute,
            &mut self.parts.control,
        ] {
            *clock += cycles;
        }
    }
}
