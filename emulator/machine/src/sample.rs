//! Finds where vertices spend their cycles, by running copies of a few tiles on the interpreter.
//! The tiles themselves run as always, so profiling changes neither results nor cycles.

use crate::compute::{self, Setting, Slot};
use crate::memory;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::BTreeMap;
use tremula_image::{ComputeSet, Executable, Launch, TileWork};
use tremula_isa::memory_map;
use tremula_jit::DefaultFloatMode;
use tremula_tile::{Cpu, Engine, Phase, Stop, Transfer};

/// The most tiles of one kin that are copied in one run, and how many tiles there are to each.
const MOST_TILES: usize = 4;
const TILES_TO_A_SAMPLE: usize = 16;
/// A copy is stopped after so many cycles.
const LONGEST_REPLAY: u64 = 100_000_000;
/// About what copying a tile's memory is worth, in interpreted cycles.
const COPY_CYCLES: u64 = 50_000;
/// Runs 1, 2, 4 and so on are sampled, and others once the kin has done so many times the work of
/// the last sample.
const WORK_TO_A_SAMPLE: u64 = 400;

/// The tiles of a compute set that have the same image and the same types of vertex.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kin {
    /// Index into the executable's images.
    pub image: u32,
    /// Positions among the compute set's tiles.
    pub members: Vec<usize>,
    /// For each type of vertex and address, a number in proportion to the cycles spent there.
    pub weights: BTreeMap<(u32, u32), f64>,
    runs: u64,
    sampled_run: u64,
    /// The cycles of all members at which the next sample is due.
    due: u64,
}

impl Kin {
    pub(crate) fn group(set: &ComputeSet, executable: &Executable) -> Vec<Kin> {
        let mut groups: BTreeMap<(u32, Vec<u32>), Vec<usize>> = BTreeMap::new();
        for (position, work) in set.tiles.iter().enumerate() {
            let mut types: Vec<u32> =
                work.launches.iter().map(|launch| launch.vertex_type).collect();
            types.sort_unstable();
            types.dedup();
            let image = executable.tiles[work.tile as usize].image.expect("validated");
            groups.entry((image, types)).or_default().push(position);
        }
        groups
            .into_iter()
            .map(|((image, _), members)| Kin { image, members, ..Kin::default() })
            .collect()
    }

    /// Samples the run that is about to begin, if that is due. A tile's chance is in proportion to
    /// its `tile_cycles` so far.
    pub(crate) fn consider(
        &mut self,
        set: &ComputeSet,
        tile_cycles: &[u64],
        replay: Replayer,
        runs: &dyn Fn(u32) -> bool,
    ) {
        if !self.members.iter().any(|&member| runs(set.tiles[member].tile)) {
            return;
        }
        let size = |member: usize| tile_cycles[member] + 1;
        let total: u64 = self.members.iter().map(|&member| size(member)).sum();
        self.runs += 1;
        if !self.runs.is_power_of_two() && total < self.due {
            return;
        }
        let picks = self.members.len().div_ceil(TILES_TO_A_SAMPLE).min(MOST_TILES);
        let (stride, mut replayed) = (total as f64 / picks as f64, 0);
        // Multiples of the golden ratio spread evenly, and the same in every process.
        let mut next = stride * (self.runs as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        for &member in &self.members {
            next -= size(member) as f64;
            if next < 0.0 {
                let hits = (-next / stride).ceil();
                next += hits * stride;
                if !runs(set.tiles[member].tile) {
                    continue;
                }
                let weight =
                    (self.runs - self.sampled_run) as f64 * hits * stride / size(member) as f64;
                let (counts, cycles) = replay(&set.tiles[member]);
                replayed += cycles + COPY_CYCLES;
                for (place, cycles) in counts {
                    *self.weights.entry(place).or_default() += weight * cycles as f64;
                }
            }
        }
        (self.sampled_run, self.due) = (self.runs, total + WORK_TO_A_SAMPLE * replayed);
    }
}

/// Cycles by type of vertex and address.
type Counts = FxHashMap<(u32, u32), u64>;
/// Those of a copy of a tile, and how long it ran.
pub type Replay = (Counts, u64);
/// Does what [`replay`] does, wherever the tile is.
pub type Replayer<'a> = &'a dyn Fn(&TileWork) -> Replay;

pub fn replay(work: &TileWork, setting: &Setting, slots: &[Slot], memory: &[u8]) -> Replay {
    let slot = &slots[work.tile as usize];
    let mut tile =
        slot.tile.clone().unwrap_or_else(|| compute::new_tile(setting.executable, work.tile));
    let mut memory =
        memory[memory::offset(work.tile, memory_map::BASE)..][..memory_map::SIZE as usize].to_vec();
    let image = setting.executable.tiles[work.tile as usize].image.expect("validated");
    let engine = Counter { launches: &work.launches, counts: RefCell::default() };
    let start = setting.clock.ready(slot.clock);
    let limit = setting.limit.min(start + LONGEST_REPLAY);
    let phase = Phase { limit, ..setting.images[image as usize].phase(work, start, setting) };
    let (memory, _mode) =
        (memory.first_chunk_mut().expect("a whole tile"), DefaultFloatMode::enter());
    let order = tile.rehearse(memory, &phase);
    let outcome = tile.compute(memory, &Phase { engine: &engine, order, ..phase });
    (engine.counts.into_inner(), outcome.end - start)
}

/// The interpreter, counting.
struct Counter<'a> {
    launches: &'a [Launch],
    counts: RefCell<Counts>,
}

impl Counter<'_> {
    fn issue(&self, cpu: &mut Cpu) -> Result<Transfer, Stop> {
        let (place, before) =
            ((self.launches[cpu.launch].vertex_type, cpu.thread.pc), cpu.thread.clock);
        let outcome = cpu.step();
        if cpu.thread.clock > before {
            *self.counts.borrow_mut().entry(place).or_default() += cpu.thread.clock - before;
        }
        outcome
    }
}

impl Engine for Counter<'_> {
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        Ok(cpu.interpret(deadline, |cpu| self.issue(cpu)))
    }

    fn step(&self, cpu: &mut Cpu) -> Result<Stop, String> {
        Ok(self.issue(cpu).err().unwrap_or(Stop::Yield))
    }
}
