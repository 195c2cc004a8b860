//! The part of a profile that is always kept.

use crate::clock::Clock;
use crate::{Blocks, ComputeParts, Cycles};
use serde::{Deserialize, Serialize};
use tremula_image::Executable;

/// Later runs count only in the totals of their programs.
const MOST_RUNS: usize = 10_000;

/// All the runs of one compute set, exchange or stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PhaseTotal {
    /// How often it ran.
    pub runs: u64,
    /// What it added to the cycles of its own kind. Where it overlaps another phase, that is not all.
    pub added: u64,
    /// For a compute set, those of its slowest tile, summed over the runs. Otherwise `added`.
    pub cycles: u64,
    /// What an exchange or a stream delivered.
    pub bytes: u64,
}

/// One run of a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunTotal {
    /// Its index.
    pub program: u32,
    /// What the host called this run, if anything.
    pub name: String,
    /// What it took.
    pub cycles: Cycles,
}

/// All the runs of a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramTotal {
    /// How many.
    pub runs: u64,
    /// What they took together.
    pub cycles: Cycles,
    /// The cycles of the shortest.
    pub shortest: u64,
    /// Those of the longest.
    pub longest: u64,
}

/// What ran while profiling was on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// The whole.
    pub cycles: Cycles,
    /// What its compute cycles hold besides the work of vertices.
    pub parts: ComputeParts,
    /// The first runs, in order.
    pub runs: Vec<RunTotal>,
    /// In the order of the executable's programs.
    pub programs: Vec<ProgramTotal>,
    /// The named parts of those.
    pub blocks: Blocks,
    /// In the order of its compute sets.
    pub compute_sets: Vec<PhaseTotal>,
    /// For each compute set, the exchange phases that its own vertices ran.
    pub own_exchanges: Vec<PhaseTotal>,
    /// In the order of its exchanges.
    pub exchanges: Vec<PhaseTotal>,
    /// For each exchange, its copies within tiles.
    pub local_copies: Vec<PhaseTotal>,
    /// In the order of its streams.
    pub streams: Vec<PhaseTotal>,
    /// In the order of its prints.
    pub prints: Vec<PhaseTotal>,
}

impl Profile {
    pub(crate) fn empty(executable: &Executable) -> Profile {
        let phases = |count: usize| vec![PhaseTotal::default(); count];
        Profile {
            programs: vec![ProgramTotal::default(); executable.programs.len()],
            compute_sets: phases(executable.compute_sets.len()),
            own_exchanges: phases(executable.compute_sets.len()),
            exchanges: phases(executable.exchanges.len()),
            local_copies: phases(executable.exchanges.len()),
            streams: phases(executable.streams.len()),
            prints: phases(executable.prints.len()),
            ..Profile::default()
        }
    }

    /// Counts a run that has ended with this `clock`.
    pub(crate) fn add_run(&mut self, program: usize, name: String, clock: &Clock) {
        let (cycles, total) = (clock.spent, &mut self.programs[program]);
        self.blocks.end_run(cycles);
        self.cycles += cycles;
        self.parts.waiting += clock.parts.waiting;
        self.parts.rearranging += clock.parts.rearranging;
        self.parts.control += clock.parts.control;
        total.runs += 1;
        total.cycles += cycles;
        total.longest = total.longest.max(cycles.total());
        total.shortest =
            if total.runs == 1 { total.longest } else { total.shortest.min(cycles.total()) };
        if self.runs.len() < MOST_RUNS {
            self.runs.push(RunTotal { program: program as u32, name, cycles });
        }
    }
}

impl PhaseTotal {
    pub(crate) fn record(&mut self, added: u64, cycles: u64, bytes: u64) {
        self.runs += 1;
        self.added += added;
        self.cycles += cycles;
        self.bytes += bytes;
    }
}
