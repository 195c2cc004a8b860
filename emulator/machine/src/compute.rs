//! Compute phases: the tiles that have work, spread over the host's threads.

use crate::clock::{Clock, Finishers};
use crate::memory;
use crate::network::{Findings, Station, Stations, Wires};
use crate::{Engine, Options, prefetch};
use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tremula_image::{Executable, Geometry, Image, Seat, Segment, TileWork};
use tremula_jit::{DefaultFloatMode, Jit, Lockstep, Tapes};
use tremula_observe::{Fault, Observers, Task};
use tremula_tile::{Bytes, Code, Interpreter, Order, Outcome, Phase, STRIDE, Tile, prefetch_line};

/// About how many guest cycles make a task that is worth handing to another thread.
const TASK_CYCLES: u64 = 100_000;
/// The state of so many paused tiles is prefetched together.
const BATCH: usize = 4;

/// An image, ready to run.
pub struct Loaded {
    pub code: Arc<Code>,
    engine: Box<dyn tremula_tile::Engine + Send + Sync>,
    order: Order,
}

impl Loaded {
    pub fn new(image: &Image, executable: &Executable, options: &Options, tapes: &Tapes) -> Loaded {
        let code = Arc::new(Code::new(image, executable.geometry.chip.arch()));
        let engine: Box<dyn tremula_tile::Engine + Send + Sync> = match options.engine {
            Engine::Interpreter => Box::new(Interpreter),
            Engine::Jit => Box::new(Jit::new(code.clone(), image).sharing(tapes)),
            Engine::EagerJit => Box::new(Jit::eager(code.clone(), image).sharing(tapes)),
            Engine::Lockstep => Box::new(Lockstep::new(code.clone(), image).sharing(tapes)),
        };
        let order = if options.interleave { Order::Cycle } else { Order::Speculative };
        Loaded { code, engine, order }
    }

    /// For a tile that has this image.
    #[inline]
    pub fn phase<'a>(&'a self, work: &'a TileWork, start: u64, setting: &Setting<'a>) -> Phase<'a> {
        let (Loaded { code, engine, order }, &Setting { limit, interrupt, .. }) = (self, setting);
        let (launches, engine) = (&work.launches, &**engine);
        Phase { launches, code, engine, start, limit, interrupt, order: *order }
    }
}

/// What the machine keeps for each tile. One that never runs code has no registers.
pub struct Slot {
    pub tile: Option<Box<Tile>>,
    pub clock: u64,
    /// When it last ended the work of vertices.
    finished: u64,
    /// What a barrier takes longer to hear from it than from the nearest tile.
    pub round_trip: u32,
}

impl Slot {
    pub fn new(geometry: Geometry, tile: u32) -> Slot {
        let seat = Seat::of_tile(geometry.chip, tile % geometry.tiles_per_ipu);
        Slot { tile: None, clock: 0, finished: 0, round_trip: seat.round_trip(geometry.chip) }
    }

    /// The registers of a tile that has run exchange code.
    #[inline]
    pub fn paused(&mut self) -> &mut Tile {
        self.tile.as_mut().expect("only a tile that has run uses its port")
    }
}

/// The tiles from `first` on.
pub struct Tiles<'a> {
    pub first: u32,
    pub slots: &'a mut [Slot],
    pub memory: &'a mut [u8],
    /// There are none unless [`Setting::wires`] is given.
    pub stations: Stations<'a>,
}

/// What is the same for all tiles of a phase.
pub struct Setting<'a> {
    pub executable: &'a Executable,
    pub images: &'a [Loaded],
    pub clock: Clock,
    pub limit: u64,
    /// Given if the tiles go on after a pause, and their own threads may serve them at the next.
    pub wires: Option<&'a Wires>,
    pub interrupt: &'a AtomicBool,
    /// Whether the vertices are the compiler's.
    pub rearranges: bool,
    /// With the index of the compute set, if any of them watches.
    pub observers: Option<(&'a Observers, usize)>,
}

#[derive(Default)]
pub struct Summary {
    /// When the last tile is done.
    pub end: u64,
    /// When a barrier would have heard from all of them.
    pub heard: u64,
    /// Whether any has paused, or has anything else for the fabric.
    pub uses_ports: bool,
    /// The cycles of the slowest tile.
    pub longest: u64,
    /// Those of all tiles together.
    pub total: u64,
    /// What they add to those of the superstep.
    pub finishers: Finishers,
    /// In the order of their tiles.
    pub remarks: Vec<Remark>,
    pub findings: Option<Box<Findings>>,
}

/// A tile that printed, failed or faulted, with what a check found.
pub type Remark = (u32, Outcome, Option<Box<Fault>>);

/// How many tiles to run as one task, given the cycles that `tiles` took together last time.
pub fn grain(tiles: usize, total_cycles: u64) -> usize {
    match total_cycles {
        0 => 4,
        _ => (TASK_CYCLES.saturating_mul(tiles as u64) / total_cycles).max(1) as usize,
    }
}

pub fn run<W: Borrow<TileWork> + Sync>(
    setting: &Setting,
    work: &[W],
    tiles: Tiles,
    grain: usize,
) -> Summary {
    if work.len() <= grain {
        return match setting.wires {
            None => run_here(setting, work, tiles),
            Some(wires) => resume_here(setting, wires, work, tiles),
        };
    }
    let (low_work, high_work) = work.split_at(work.len() / 2);
    let (first, middle) = (tiles.first, high_work[0].borrow().tile);
    let (low_slots, high_slots) = tiles.slots.split_at_mut((middle - first) as usize);
    let (low_memory, high_memory) = tiles.memory.split_at_mut((middle - first) as usize * STRIDE);
    let (low_stations, high_stations) = tiles.stations.split_at((middle - first) as usize);
    let low = Tiles { first, slots: low_slots, memory: low_memory, stations: low_stations };
    let high =
        Tiles { first: middle, slots: high_slots, memory: high_memory, stations: high_stations };
    let (mut low, high) =
        rayon::join(|| run(setting, low_work, low, grain), || run(setting, high_work, high, grain));
    low.remarks.extend(high.remarks);
    low.findings.iter_mut().zip(high.findings).for_each(|(low, high)| low.append(*high));
    low.finishers += high.finishers;
    Summary {
        end: low.end.max(high.end),
        heard: low.heard.max(high.heard),
        uses_ports: low.uses_ports || high.uses_ports,
        longest: low.longest.max(high.longest),
        total: low.total + high.total,
        ..low
    }
}

/// A tile that has an image, as it is before it first runs.
#[cold]
pub fn new_tile(executable: &Executable, tile: u32) -> Box<Tile> {
    let image =
        &executable.images[executable.tiles[tile as usize].image.expect("validated") as usize];
    let id = executable.geometry.chip.physical_id(tile % executable.geometry.tiles_per_ipu);
    let new = Tile::new(executable.geometry.chip.arch(), id, image);
    let mut new = Box::new(new.seeded(executable.startup.random_stream(tile)));
    for Segment { address, bytes } in &executable.tiles[tile as usize].data {
        new.shared.patches.add(*address..image.code_end().min(address + bytes.len() as u32));
    }
    new.shared.initial_control = executable.startup.float_control();
    new
}

impl Summary {
    /// Adds a tile that started at `start`, and returns when it was done.
    #[inline(always)]
    fn add(&mut self, tile: u32, start: u64, outcome: Outcome, finding: Option<Box<Fault>>) -> u64 {
        let end = outcome.end;
        (self.end, self.longest) = (self.end.max(end), self.longest.max(end - start));
        self.total += end - start;
        self.uses_ports |= outcome.uses_port;
        if !outcome.printed.is_empty() || outcome.failed.is_some() || outcome.fault.is_some() {
            self.remarks.push((tile, outcome, finding));
        }
        end
    }
}

/// A tile that is about to run.
struct Visit<'a> {
    work: &'a TileWork,
    slot: &'a mut Slot,
    memory: &'a mut Bytes,
    image: &'a Loaded,
    /// The memory of the tiles from `first` up to it, and of those after it.
    others: (u32, [&'a [u8]; 2]),
}

impl<'a> Visit<'a> {
    #[inline(always)]
    fn new(
        setting: &Setting<'a>,
        work: &'a TileWork,
        first: u32,
        slots: &'a mut [Slot],
        memory: &'a mut [u8],
    ) -> Self {
        let (position, executable) = ((work.tile - first) as usize, setting.executable);
        let (below, rest) = memory.split_at_mut(position * STRIDE);
        let (own, above) = rest.split_at_mut(STRIDE);
        let image = executable.tiles[work.tile as usize].image.expect("validated") as usize;
        let memory = own.first_chunk_mut().expect("the stride covers a tile");
        let (slot, image) = (&mut slots[position], &setting.images[image]);
        Visit { work, slot, memory, image, others: (first, [below, above]) }
    }

    /// Runs it to its end or its next pause, and returns that cycle.
    #[inline(always)]
    fn run(&mut self, setting: &Setting, summary: &mut Summary) -> u64 {
        let Visit { work, image, others: (first, [below, above]), .. } = *self;
        let (slot, memory, clock) = (&mut *self.slot, &mut *self.memory, &setting.clock);
        let tile = slot.tile.get_or_insert_with(|| new_tile(setting.executable, work.tile));
        let start = clock.ready(slot.clock);
        let phase = image.phase(work, start, setting);
        let end = match setting.observers {
            None => summary.add(work.tile, start, tile.compute(memory, &phase), None),
            Some((observers, set)) => {
                let others = &|other: u32| match other < work.tile {
                    true => memory::of_tile(below, other - first),
                    false => memory::of_tile(above, other - work.tile - 1),
                };
                let (outcome, finding) =
                    observers.compute(Task { set, work, tile, memory, others }, &phase);
                summary.add(work.tile, start, outcome, finding)
            }
        };
        slot.clock = end - clock.control;
        if !setting.rearranges {
            let earlier = Some(std::mem::replace(&mut slot.finished, end))
                .filter(|earlier| *earlier > clock.superstep.start);
            let later = end.saturating_sub(earlier.unwrap_or(0));
            summary.finishers += Finishers { count: earlier.is_none().into(), sum: later.into() };
        }
        summary.heard = summary.heard.max(end + u64::from(slot.round_trip));
        end
    }

    /// Lets a paused tile go on for as long as its `station` can serve it alone.
    #[inline(always)]
    fn serve(
        &mut self,
        (setting, wires): (&Setting, &Wires),
        mut station: Station,
        (summary, findings): (&mut Summary, &mut Findings),
    ) {
        let (id, code_end) = (self.work.tile, self.image.code.end());
        let tile = self.slot.paused();
        // Observers must see every instruction.
        let start = station.release(wires, (id, tile)).filter(|_| setting.observers.is_none());
        let mut start = start.filter(|start| {
            let own = (id, &mut *tile, &mut *self.memory, code_end);
            station.repeat((wires, setting.limit), own, start, findings).is_none()
        });
        self.slot.clock = station.clock() - setting.clock.control;
        loop {
            let remarks = summary.remarks.len();
            let end = self.run(setting, summary);
            let own = (self.slot.paused(), &mut *self.memory, code_end);
            if summary.remarks.len() > remarks
                || !station.serve_alone(wires, own, (start.take(), end), findings)
            {
                return;
            }
        }
    }
}

fn run_here(setting: &Setting, work: &[impl Borrow<TileWork>], tiles: Tiles) -> Summary {
    let Tiles { first, slots, memory, .. } = tiles;
    let (_mode, mut summary) = (DefaultFloatMode::enter(), Summary::default());
    for (index, own) in work.iter().enumerate() {
        // The launches say what else to ask for.
        if let Some(later) = work.get(index + 4).map(Borrow::borrow) {
            prefetch_line(later.launches.as_ptr());
        }
        if let Some(later) = work.get(index + 2).map(Borrow::borrow) {
            let position = (later.tile - first) as usize;
            prefetch::start(later, &slots[position], memory, position);
        }
        Visit::new(setting, own.borrow(), first, slots, memory).run(setting, &mut summary);
    }
    summary
}

/// The same for tiles that have paused.
fn resume_here(
    setting: &Setting,
    wires: &Wires,
    work: &[impl Borrow<TileWork>],
    tiles: Tiles,
) -> Summary {
    let Tiles { first, slots, memory, mut stations } = tiles;
    let (_mode, mut summary) = (DefaultFloatMode::enter(), Summary::default());
    let mut findings = Box::<Findings>::default();
    // The host waits for the page tables of a whole batch at once.
    let batch = |index: usize| {
        let all = work.iter().skip(index * BATCH).take(BATCH).map(Borrow::borrow);
        all.map(|work: &TileWork| (work, (work.tile - first) as usize))
    };
    for index in 0..work.len().div_ceil(BATCH) + 2 {
        for (work, position) in batch(index) {
            prefetch::state(work, &slots[position]);
            stations.prefetch(position);
        }
        for (_, position) in index.checked_sub(1).into_iter().flat_map(batch) {
            let tile = slots[position].paused();
            prefetch::resumption(tile, memory, position);
            stations.prefetch_for(position, tile);
        }
        for (work, position) in index.checked_sub(2).into_iter().flat_map(batch) {
            let (station, found) = (stations.get(position), (&mut summary, &mut *findings));
            Visit::new(setting, work, first, slots, memory).serve((setting, wires), station, found);
        }
    }
    Summary { findings: Some(findings), ..summary }
}
