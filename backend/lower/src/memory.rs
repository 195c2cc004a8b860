//! Shares out each tile's memory.

use std::ops::Range;

use tremula_graph::{Error, Placing, Result, VariableId, Workload, error};
use tremula_image::{Placement, Segment, TileMemory};
use tremula_isa::memory_map::{BASE, END, INTERLEAVED_BASE, SIZE};

use crate::images::Images;
use crate::layout::{Chunk, Layout};
use crate::liveness::Lifetimes;
use crate::state::StateArea;

/// Hand-written kernels read a little past the end of their data, so the top is left free.
pub const TOP: u32 = END - 64;

/// Unused bytes after each variable, so that a load which runs just past its end, as vector loops and
/// careless codelets do, does not depend on which variable comes next.
const GAP: u64 = 8;

/// The names of what is not a variable, which come first in an executable's list.
const OWN_NAMES: [&str; 3] = ["vertex state", "rearrangement buffers", "exchange code"];
const STATE_NAME: u32 = 0;
pub const BUFFERS_NAME: u32 = 1;
pub const EXCHANGE_CODE_NAME: u32 = 2;

pub fn placement_name(variable: VariableId) -> u32 {
    OWN_NAMES.len() as u32 + variable.0
}

pub fn placement_names(workload: &Workload) -> Vec<String> {
    let variables = workload.variables().iter().map(|variable| variable.tensor.name());
    OWN_NAMES.into_iter().chain(variables).map(str::to_owned).collect()
}

/// Free memory, taken from the bottom, or from the top where it must be interleaved. It can be
/// overdrawn, so that an error can say by how much.
#[derive(Clone, Copy)]
pub struct Free {
    pub low: i64,
    pub high: i64,
}

impl Free {
    pub fn take(&mut self, bytes: u64, placing: Placing) -> u32 {
        let (bytes, mask) =
            (bytes.next_multiple_of(4) as i64, i64::from(placing.alignment.max(4)) - 1);
        if placing.interleaved {
            self.high = (self.high - bytes) & !mask;
            self.high as u32
        } else {
            self.low = ((self.low + mask) & !mask) + bytes;
            (self.low - bytes) as u32
        }
    }

    pub fn taken_since(self, earlier: Free) -> u64 {
        (self.low - earlier.low + earlier.high - self.high) as u64
    }

    /// How many more bytes the tile would need.
    pub fn shortfall(self) -> u64 {
        (self.low.max(INTERLEAVED_BASE.into()) - self.high).max(0) as u64
    }
}

/// The memory of one tile while it is being filled.
pub struct TileSpace {
    tile: u32,
    image: Option<u32>,
    /// The globals and the stacks.
    pub stacks: Range<u32>,
    pub state: StateArea,
    /// What the variables leave for the buffers of a compute set.
    pub free: Free,
    /// What the largest buffers leave of that.
    least_free: Free,
    placements: Vec<Placement>,
}

impl TileSpace {
    pub fn new(tile: u32, images: &Images) -> Self {
        let image = images.on_tile(tile);
        let stacks = image.map_or(BASE..BASE, |(_, image)| image.data_address..image.end);
        let free = Free { low: stacks.end.into(), high: TOP.into() };
        let state = StateArea::new(stacks.end);
        Self {
            tile,
            image: image.map(|(index, _)| index),
            stacks,
            state,
            free,
            least_free: free,
            placements: Vec::new(),
        }
    }

    /// Notes what the buffers of the compute set `name` have `left`, and refuses an overdraft.
    pub fn account_for_buffers(
        &mut self,
        workload: &Workload,
        name: &str,
        left: Free,
    ) -> Result<()> {
        self.least_free = Free {
            low: self.least_free.low.max(left.low),
            high: self.least_free.high.min(left.high),
        };
        if left.shortfall() == 0 {
            return Ok(());
        }
        let mut items = self.placed(workload);
        items.push((
            left.taken_since(self.free),
            format!("copies of the fields of compute set '{name}'"),
        ));
        Err(self.too_full(left, items))
    }

    /// Keeps room for exchange code, above the buffers.
    pub fn reserve_exchange_code(&mut self, workload: &Workload, bytes: u64) -> Result<()> {
        let left = Free { low: self.least_free.low + bytes as i64, ..self.least_free };
        if left.shortfall() > 0 {
            let mut items = self.placed(workload);
            items.push((
                self.least_free.taken_since(self.free),
                OWN_NAMES[BUFFERS_NAME as usize].into(),
            ));
            items.push((bytes, OWN_NAMES[EXCHANGE_CODE_NAME as usize].into()));
            return Err(self.too_full(left, items));
        }
        let (name, address) = (EXCHANGE_CODE_NAME, self.least_free.low as u32);
        self.placements.extend((bytes > 0).then_some(Placement {
            name,
            address,
            bytes: bytes as u32,
        }));
        Ok(())
    }

    fn placed(&self, workload: &Workload) -> Vec<(u64, String)> {
        let names = placement_names(workload);
        self.placements
            .iter()
            .map(|p| (p.bytes.into(), format!("'{}'", names[p.name as usize])))
            .collect()
    }

    fn too_full(&self, free: Free, mut items: Vec<(u64, String)>) -> Error {
        items.push(((self.stacks.end - BASE).into(), "code, globals and stacks".into()));
        items.push((self.state.bytes(), OWN_NAMES[STATE_NAME as usize].into()));
        items.sort_by_key(|(bytes, _)| std::cmp::Reverse(*bytes));
        let largest = items.iter().take(8).filter(|(bytes, _)| *bytes > 0);
        let lines: String =
            largest.map(|(bytes, name)| format!("\n  {bytes:>10} bytes  {name}")).collect();
        let needed = u64::from(SIZE) + free.shortfall();
        error!(
            Memory,
            "tile {} is out of memory: it needs {needed} bytes and has {SIZE}. The largest items are:{lines}",
            self.tile
        )
    }

    pub fn finish(mut self, poison: bool) -> TileMemory {
        let state = self.state.range();
        let low_buffers = self.free.low as u32..self.least_free.low as u32;
        let high_buffers = self.least_free.high as u32..self.free.high as u32;
        for (name, range) in
            [(STATE_NAME, state.clone()), (BUFFERS_NAME, low_buffers), (BUFFERS_NAME, high_buffers)]
        {
            if !range.is_empty() {
                self.placements.push(Placement {
                    name,
                    address: range.start,
                    bytes: range.end - range.start,
                });
            }
        }
        self.placements.sort_by_key(|placement| placement.address);
        let mut data = vec![Segment { address: state.start, bytes: self.state.into_bytes() }];
        if poison {
            let used = [state.end..self.least_free.low as u32, self.least_free.high as u32..TOP];
            data.extend(
                used.map(|range| Segment { address: range.start, bytes: vec![0xff; range.len()] }),
            );
        }
        data.retain(|segment| !segment.bytes.is_empty());
        TileMemory { image: self.image, data, placements: self.placements }
    }
}

/// Gives every chunk its address, above the vertex state that has been measured.
pub fn place_variables(
    workload: &Workload,
    layout: &mut Layout,
    lifetimes: &Lifetimes,
    spaces: &mut [TileSpace],
) -> Result<()> {
    let mut by_tile: Vec<Vec<&mut Chunk>> = spaces.iter().map(|_| Vec::new()).collect();
    for chunk in &mut layout.chunks {
        by_tile[chunk.tile as usize].push(chunk);
    }
    for (space, mut chunks) in spaces.iter_mut().zip(by_tile) {
        space.free.low += space.state.bytes() as i64;
        let birth = |chunk: &Chunk| {
            lifetimes
                .get(&chunk.variable)
                .filter(|_| !chunk.placing.interleaved)
                .map(|live| *live.start())
        };
        chunks.sort_by_key(|chunk| birth(chunk));
        let persistent = chunks.partition_point(|chunk| birth(chunk).is_none());
        for chunk in &mut chunks[..persistent] {
            chunk.address = space.free.take(chunk.bytes + GAP, chunk.placing);
        }
        share(&mut chunks[persistent..], lifetimes, &mut space.free);
        if space.free.shortfall() > 0 {
            let name = |chunk: &Chunk| {
                format!("'{}'", workload.variables()[chunk.variable.index()].tensor.name())
            };
            return Err(space.too_full(
                space.free,
                chunks.iter().map(|chunk| (chunk.bytes, name(chunk))).collect(),
            ));
        }
        space.least_free = space.free;
        space.placements.extend(chunks.iter().map(|chunk| Placement {
            name: placement_name(chunk.variable),
            address: chunk.address,
            bytes: chunk.bytes as u32,
        }));
    }
    Ok(())
}

/// Puts each chunk, in order of birth, in the lowest gap between those that are still live.
fn share(chunks: &mut [&mut Chunk], lifetimes: &Lifetimes, free: &mut Free) {
    let base = *free;
    let mut live: Vec<(Range<i64>, usize)> = Vec::new();
    for chunk in chunks {
        let lifetime = &lifetimes[&chunk.variable];
        live.retain(|(_, death)| death >= lifetime.start());
        let mut gap = base;
        let mut place = 0;
        loop {
            let start = gap.low;
            chunk.address = gap.take(chunk.bytes, chunk.placing);
            match live.get(place) {
                Some((taken, _)) if gap.low > taken.start => {
                    (gap.low, place) = (taken.end, place + 1)
                }
                _ => break live.insert(place, (start..gap.low, *lifetime.end())),
            }
        }
        free.low = free.low.max(gap.low);
    }
}
