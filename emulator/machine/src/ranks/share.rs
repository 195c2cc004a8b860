//! Cuts an executable into what each rank needs of it.
//!
//! A share keeps every index and tile number, and leaves out what concerns other ranks' tiles.

use super::crossing::{self, Crossing};
use super::link::encode;
use super::partition::{Partition, within};
use crate::{Engine, Error, Options};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::io::{BufReader, Write};
use std::ops::Range;
use tremula_image::{
    Claim, ComputeSet, Exchange, Executable, HostTensor, Image, Liveness, Names, Print, Region,
    Step, TileMemory, Variable,
};
use tremula_observe::Checks;

/// All that a rank is sent when a device is loaded.
pub struct Share {
    pub settings: Settings,
    pub executable: Executable,
    /// One for each exchange.
    pub crossings: Vec<Crossing>,
}

impl Share {
    /// Most tiles are busy for as long as others, so with their numbers as differences the crossings
    /// deflate to little.
    fn into_bytes(mut self) -> Vec<u8> {
        for crossing in &mut self.crossings {
            let tiles = crossing.cost.busy.iter_mut().map(|busy| &mut busy.0);
            tiles.fold(0, |last, tile| std::mem::replace(tile, *tile - last));
        }
        let mut deflater = DeflateEncoder::new(Vec::new(), Compression::new(3));
        let crossings =
            deflater.write_all(&encode(&self.crossings)).and_then(|()| deflater.finish());
        let parts = [self.executable.to_bytes(), crossings.expect("it is in memory")];
        encode(&(self.settings, parts.map(ByteBuf::from)))
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Share, Box<dyn std::error::Error>> {
        let (settings, [executable, crossings]): (_, [ByteBuf; 2]) = rmp_serde::from_slice(&bytes)?;
        drop(bytes);
        let mut crossings: Vec<Crossing> =
            rmp_serde::from_read(BufReader::new(DeflateDecoder::new(&crossings[..])))?;
        for crossing in &mut crossings {
            crossing.cost.busy.iter_mut().fold(0, |last, (tile, _)| {
                *tile += last;
                *tile
            });
        }
        Ok(Share { settings, executable: Executable::part_from_bytes(&executable)?, crossings })
    }
}

/// The program's [`Options`], without anything that names its files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    engine: Engine,
    threads: Option<usize>,
    max_cycles: Option<u64>,
    max_memory: Option<u64>,
    interleave: bool,
    checks: Checks,
    suppression_rules: String,
    /// Whether rank 0 keeps a [`Record`](crate::Record).
    pub records: bool,
}

impl Settings {
    pub fn new(options: &Options, records: bool) -> Result<Settings, Error> {
        let &Options { engine, threads, max_cycles, max_memory, interleave, ref observe } = options;
        if observe.trace.is_some() {
            return Err(Error::NotAcrossRanks("the trace (TREMULA_TRACE)".into()));
        } else if observe.debug_script.is_some() || observe.debug_socket.is_some() {
            return Err(Error::NotAcrossRanks("the debugger".into()));
        }
        Ok(Settings {
            engine,
            threads,
            max_cycles,
            max_memory,
            interleave,
            checks: observe.checks,
            suppression_rules: observe.read_suppressions()?,
            records,
        })
    }

    /// For a rank that has so many `cores` to itself.
    pub fn options(self, cores: usize) -> Options {
        let Settings { engine, max_cycles, max_memory, interleave, .. } = self;
        let mut observe = tremula_observe::Options::default();
        (observe.checks, observe.suppression_rules) = (self.checks, self.suppression_rules);
        let threads = self.threads.or(Some(cores));
        Options { engine, threads, max_cycles, max_memory, interleave, observe }
    }
}

/// The encoded [`Share`] of each rank, from the last to the first. Rank 0 passes on those of the
/// others before it turns to its own.
pub fn cut<'a>(
    whole: &'a Executable,
    partition: Partition,
    settings: &'a Settings,
) -> impl Iterator<Item = Vec<u8>> + 'a {
    let cut = |exchange| crossing::cut(exchange, partition, settings.records);
    let mut exchanges: Vec<_> = whole.exchanges.iter().map(cut).collect();
    (0..partition.ranks).rev().map(move |rank| {
        let (exchanges, crossings) = exchanges.iter_mut().filter_map(Vec::pop).unzip();
        let knife = Knife {
            whole,
            own: partition.tiles_of(rank),
            serves_host: rank == 0,
            records: rank == 0 && settings.records,
            names_all: settings.checks.uninit,
        };
        let executable = knife.executable(exchanges);
        Share { settings: settings.clone(), executable, crossings }.into_bytes()
    })
}

struct Knife<'a> {
    whole: &'a Executable,
    own: Range<u32>,
    /// The rank through which the host's data passes must know where all of it lies.
    serves_host: bool,
    /// The rank that keeps the record must know what every tile runs.
    records: bool,
    /// Undefined bytes may come from any tile, and a report says what lay there.
    names_all: bool,
}

impl Knife<'_> {
    fn executable(&self, exchanges: Vec<Exchange>) -> Executable {
        let whole = self.whole;
        let steps = |all: &[Step]| {
            let mut all = all.to_vec();
            all.iter_mut().for_each(|step| self.trim(step));
            all
        };
        let claim = |one: &Claim| {
            let own = one.tenants.iter().filter(|tenant| self.own.contains(&tenant.region.tile));
            Claim { tenants: own.copied().collect(), ..*one }
        };
        let print = |one: &Print| Print { regions: self.for_host(&one.regions), ..one.clone() };
        let tensor =
            |one: &HostTensor| HostTensor { regions: self.for_host(&one.regions), ..one.clone() };
        Executable {
            geometry: whole.geometry,
            images: self.images(),
            tiles: (0..).zip(&whole.tiles).map(|(tile, all)| self.tile(tile, all)).collect(),
            variable_names: whole.variable_names.clone(),
            vertex_types: whole.vertex_types.clone(),
            without_status: whole.without_status.clone(),
            compute_sets: whole.compute_sets.iter().map(|set| self.compute_set(set)).collect(),
            exchanges,
            claims: whole.claims.iter().map(claim).collect(),
            blocks: whole.blocks.clone(),
            streams: whole.streams.clone(),
            replicas: whole.replicas,
            remote_buffers: Vec::new(),
            prints: whole.prints.iter().map(print).collect(),
            host_tensors: whole.host_tensors.iter().map(tensor).collect(),
            functions: steps(&whole.functions),
            programs: steps(&whole.programs),
            compilers: Vec::new(),
            liveness: Liveness::default(),
            names: if self.names_all { whole.names.clone() } else { self.names() },
            startup: whole.startup,
            overflow: None,
        }
    }

    fn images(&self) -> Vec<Image> {
        let mut used = vec![self.names_all; self.whole.images.len()];
        let tiles = &self.whole.tiles[self.own.start as usize..self.own.end as usize];
        tiles.iter().filter_map(|tile| tile.image).for_each(|image| used[image as usize] = true);
        let keep =
            |(image, used): (&Image, bool)| if used { image.clone() } else { Image::default() };
        self.whole.images.iter().zip(used).map(keep).collect()
    }

    fn tile(&self, tile: u32, all: &TileMemory) -> TileMemory {
        if self.own.contains(&tile) {
            return all.clone();
        }
        TileMemory {
            image: all.image.filter(|_| self.records || self.names_all),
            data: Vec::new(),
            placements: if self.names_all { all.placements.clone() } else { Vec::new() },
        }
    }

    fn compute_set(&self, set: &ComputeSet) -> ComputeSet {
        let tiles = if self.records { &set.tiles } else { within(&set.tiles, &self.own) };
        let (name, status) = (set.name.clone(), set.status.clone());
        ComputeSet { name, tiles: tiles.to_vec(), status, rearranges: set.rearranges }
    }

    fn for_host(&self, regions: &[Region]) -> Vec<Region> {
        let is_kept = |region: &&Region| self.serves_host || self.own.contains(&region.tile);
        regions.iter().filter(is_kept).copied().collect()
    }

    fn trim(&self, step: &mut Step) {
        if let Step::Transfer { regions, .. } = step {
            *regions = self.for_host(regions);
        }
        step.children_mut().into_iter().for_each(|child| self.trim(child));
    }

    fn names(&self) -> Names {
        let Names { variables, fields, connections, scalars } = &self.whole.names;
        // Names describe the first replica, and serve all.
        let replica = self.whole.geometry.tiles() / self.whole.replicas;
        let is_own = |tile: u32| {
            (tile + replica - self.own.start % replica) % replica < self.own.len() as u32
        };
        // What lies elsewhere only has to keep its length, from which elements are numbered.
        let variable = |one: &Variable| {
            let mut regions = one.regions.clone();
            regions.dedup_by(|next, last| {
                let joined = last.bytes.checked_add(next.bytes);
                let joined = joined.filter(|_| !is_own(last.tile) && !is_own(next.tile));
                joined.inspect(|bytes| last.bytes = *bytes).is_some()
            });
            Variable { name: one.name.clone(), shape: one.shape.clone(), regions, ..*one }
        };
        let connections = connections.iter();
        Names {
            variables: variables.iter().map(variable).collect(),
            fields: fields.clone(),
            connections: connections
                .map(|all| all.iter().filter(|one| is_own(one.tile)).copied().collect())
                .collect(),
            scalars: scalars.clone(),
        }
    }
}
