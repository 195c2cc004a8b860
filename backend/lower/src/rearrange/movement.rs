//! Decides how data gets from one block to another.
//!
//! The fabric moves aligned words, and each run of them costs code on two tiles. So what is not
//! whole words, or is many short runs, travels in the order that suits its sender, and copy
//! vertices rearrange it. What never leaves its tile is left to them too.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tremula_graph::{IntervalMap, Stride, Strided};

use super::copy_vertices::{self, CopyVertex, LocalCopy};
use super::routes::{self, Route, Scattered, Traffic};
use super::{Block, Layout, Place, TilePlan};
use crate::steps::{Batch, Owner};

const WORD: usize = 4;
/// Runs of so many bytes are worth a message each.
const LONG_RUN: usize = 32;
/// So many shorter ones are too, on a chip and between chips, where each is a packet.
const FEW_RUNS: [usize; 2] = [64, 4];
/// A movement that would stage more on a tile goes in rounds.
const ROUND_BYTES: usize = 32 << 10;
/// What stands for a movement's staging block, which tiles are given last.
const STAGING: u32 = u32::MAX;

/// The copy vertices of each tile that has any, ascending.
pub type Phase = Vec<(u32, Vec<CopyVertex>)>;

/// Copies that all read before any writes.
pub struct Movement {
    pub name: String,
    pub rounds: Vec<Round>,
    pub staging_owner: Owner,
    /// For each tile that stages anything, the bytes, and later the block.
    staging: BTreeMap<u32, u32>,
}

#[derive(Default)]
pub struct Round {
    pub before: Phase,
    pub routes: Vec<Vec<Route>>,
    pub gathers: Vec<Scattered>,
    pub after: Phase,
}

impl Round {
    pub fn exchanges(&self) -> bool {
        !self.routes.is_empty() || !self.gathers.is_empty()
    }
}

impl Movement {
    pub fn add_staging_blocks(&mut self, tiles: &mut [TilePlan]) {
        for (&tile, entry) in &mut self.staging {
            let blocks = &mut tiles[tile as usize].blocks;
            blocks.push(Block::new(self.staging_owner, u64::from(*entry)));
            *entry = blocks.len() as u32 - 1;
        }
    }

    pub fn stages(&self) -> bool {
        !self.staging.is_empty()
    }

    /// `place`, with the tile's own number for a staging block.
    pub fn resolved(&self, place: Place) -> Place {
        if place.block == STAGING {
            Place { block: self.staging[&place.tile], ..place }
        } else {
            place
        }
    }
}

/// `batch` is what the traffic came from, unless it is that of a compute set.
pub fn plan(
    name: String,
    staging_owner: Owner,
    traffic: Vec<Traffic>,
    layout: &Layout,
    batch: Option<&Batch>,
) -> Movement {
    let (mut by_sender, scattered) = routes::combine(traffic, layout);
    let overlaps = batch.is_some_and(|batch| batch.overlaps);
    let sorter =
        Sorter { joins_replicas: batch.is_some_and(|batch| batch.replicas.is_some()), layout };
    let indirect: Vec<Indirect> = by_sender
        .par_iter_mut()
        .with_min_len(8)
        .map(|routes| sorter.take_indirect(routes))
        .collect();
    let written = overlaps.then(|| written_extents(&by_sender, &indirect, &scattered));

    let first = Draft { routes: by_sender, ..Draft::default() };
    let mut stager =
        Stager { rounds: vec![first], room: if overlaps { usize::MAX } else { ROUND_BYTES } };
    for Indirect { local, remote, bundles } in indirect {
        for copy in local {
            let block = written.as_ref().and_then(|all| all.get(&(copy.tile, copy.from)));
            match block.is_some_and(|block| block.within(copy.bytes.extent()).next().is_some()) {
                true => stager.set_aside(copy),
                false => stager.rounds[0].after.push(copy),
            }
        }
        remote.into_iter().for_each(|route| stager.send(&route, sorter.few_runs(&route)));
        bundles.into_iter().for_each(|bundle| stager.bundle(&bundle));
    }
    scattered.into_iter().for_each(|one| stager.gather(one));

    let mut staging = BTreeMap::new();
    for (&tile, &bytes) in stager.rounds.iter().flat_map(|round| &round.staged) {
        staging
            .entry(tile)
            .and_modify(|most: &mut u32| *most = (*most).max(bytes as u32))
            .or_insert(bytes as u32);
    }
    let rounds = stager.rounds.into_iter().map(
        |Draft { before, mut routes, staged_routes, gathers, after, .. }| {
            routes.push(staged_routes);
            routes.retain(|routes| !routes.is_empty());
            Round {
                before: copy_vertices::phase(before),
                routes,
                gathers,
                after: copy_vertices::phase(after),
            }
        },
    );
    Movement { name, rounds: rounds.collect(), staging_owner, staging }
}

/// What one sender cannot simply hand to the fabric.
#[derive(Default)]
struct Indirect {
    local: Vec<LocalCopy>,
    remote: Vec<Route>,
    /// Short runs for one tile of another IPU, which travel together.
    bundles: Vec<Vec<Route>>,
}

struct Sorter<'a> {
    joins_replicas: bool,
    layout: &'a Layout,
}

impl Sorter<'_> {
    fn leaves_ipu(&self, route: &Route) -> bool {
        let ipu = |place: &Place| place.tile / self.layout.geometry.tiles_per_ipu;
        self.joins_replicas || route.to.iter().any(|to| ipu(to) != ipu(&route.from))
    }

    fn few_runs(&self, route: &Route) -> usize {
        FEW_RUNS[usize::from(self.leaves_ipu(route))]
    }

    /// Leaves in `routes`, which are sorted by receiver, only those that are messages as they are.
    fn take_indirect(&self, routes: &mut Vec<Route>) -> Indirect {
        let stays = |from: Place, to: &Place| !self.joins_replicas && to.tile == from.tile;
        let is_local = |route: &Route| route.to.iter().all(|to| stays(route.from, to));
        let runs =
            |route: &Route| route.strides().iter().map(|stride| stride.count).product::<usize>();
        let is_aligned = |route: &Route| {
            let starts =
                route.to.iter().fold(route.from.offset | route.bytes, |all, to| all | to.offset);
            route.strides().iter().fold(starts as isize, |all, one| all | one.from | one.to)
                % WORD as isize
                == 0
        };
        routes.retain_mut(|route| {
            let (from, is_in_step) =
                (route.from, route.strides().iter().all(|one| one.from == one.to));
            route.to.retain(|to| !(stays(from, to) && *to == from && is_in_step));
            !route.to.is_empty()
        });
        let is_message = |route: &Route| {
            is_aligned(route)
                && (route.bytes as usize >= LONG_RUN || runs(route) <= self.few_runs(route))
        };
        let costs = self.layout.geometry.chip.costs();
        let most = match routes.iter().any(|route| !is_local(route) && is_message(route)) {
            true => costs.loopback_words(),
            false => costs.inline_words,
        };
        let words = |route: &Route| match is_aligned(route) {
            true => runs(route) * route.to.len() * route.bytes as usize / WORD,
            false => most + 1,
        };
        let local = || routes.iter().filter(|route| is_local(route));
        let is_inline = local().map(words).sum::<usize>() <= most
            && local().map(runs).sum::<usize>() <= FEW_RUNS[0];
        let is_direct = |route: &Route| if is_local(route) { is_inline } else { is_message(route) };
        let is_packet = |route: &Route| {
            route.to.len() == 1
                && runs(route) * (route.bytes as usize) < LONG_RUN
                && self.leaves_ipu(route)
        };
        let mut packets: FxHashMap<u32, usize> = FxHashMap::default();
        routes
            .iter()
            .filter(|route| is_packet(route))
            .for_each(|route| *packets.entry(route.to[0].tile).or_default() += 1);
        // Starting the workers at both ends pays only for many.
        let is_bundled =
            |route: &Route| is_packet(route) && packets[&route.to[0].tile] > FEW_RUNS[0];

        let (mut indirect, mut bundled) = (Indirect::default(), Vec::new());
        for mut route in routes.extract_if(.., |route| is_bundled(route) || !is_direct(route)) {
            if is_bundled(&route) {
                bundled.push(route);
                continue;
            }
            let from = route.from;
            let own = route.to.iter().filter(|to| stays(from, to));
            indirect.local.extend(own.map(|&to| LocalCopy::new(from, to, route.strided(to))));
            route.to.retain(|to| !stays(from, to));
            indirect.remote.extend(Some(route).filter(|route| !route.to.is_empty()));
        }
        let by_receiver = bundled.chunk_by(|a, b| a.to[0].tile == b.to[0].tile);
        indirect.bundles.extend(
            by_receiver.flat_map(|all| all.chunks(ROUND_BYTES / 2 / LONG_RUN)).map(<[_]>::to_vec),
        );
        indirect
    }
}

/// What is written of each block of each tile, from its first byte to its last.
fn written_extents(
    direct: &[Vec<Route>],
    indirect: &[Indirect],
    scattered: &[Scattered],
) -> FxHashMap<(u32, u32), IntervalMap> {
    let mut written: FxHashMap<_, IntervalMap> = FxHashMap::default();
    let mut add = |tile, block, bytes: Strided| {
        written.entry((tile, block)).or_default().set(bytes.swapped().extent(), 0)
    };
    let staged = indirect.iter().flat_map(|one| one.bundles.iter().flatten().chain(&one.remote));
    for route in direct.iter().flatten().chain(staged) {
        route.to.iter().for_each(|&to| add(to.tile, to.block, route.strided(to)));
    }
    indirect
        .iter()
        .flat_map(|one| &one.local)
        .for_each(|copy| add(copy.tile, copy.to, copy.bytes.clone()));
    for Scattered { bytes, to, .. } in scattered {
        to.iter().for_each(|to| {
            add(to.tile, to.block, Strided { to: bytes.to + to.offset as usize, ..bytes.clone() })
        });
    }
    written
}

/// A round while it is being filled.
#[derive(Default)]
struct Draft {
    before: Vec<LocalCopy>,
    routes: Vec<Vec<Route>>,
    staged_routes: Vec<Route>,
    gathers: Vec<Scattered>,
    after: Vec<LocalCopy>,
    /// The bytes of each tile's staging that are taken.
    staged: FxHashMap<u32, usize>,
}

impl Draft {
    fn take(&mut self, tile: u32, bytes: usize) -> Place {
        let taken = self.staged.entry(tile).or_default();
        let offset = taken.next_multiple_of(if bytes >= 8 { 8 } else { WORD });
        *taken = offset + bytes.next_multiple_of(WORD);
        Place { tile, block: STAGING, offset: offset as u32 }
    }
}

/// A copy as two, which meet in a stretch of staging.
struct Halves {
    /// From the source to offsets in that stretch.
    first: Strided,
    /// From there to the destination.
    second: Strided,
    bytes: usize,
    /// As `first`, but filling the whole of each slot.
    slots: Strided,
}

impl Halves {
    /// The stretch has the sources once each, in their order. Each run of them starts `lead` bytes
    /// into a slot, which is a multiple of `grain` bytes.
    fn in_source_order(bytes: &Strided, lead: usize, grain: usize) -> Halves {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        let mut moving = Vec::from_iter(bytes.strides.iter().rev().filter(|one| one.from != 0));
        let mut run = 1;
        while let Some(inner) = moving.first().filter(|inner| inner.from == run as isize) {
            run *= inner.count;
            second.push(*moving.remove(0));
        }
        let slot = (lead + run).next_multiple_of(grain);
        let mut size = slot;
        for outer in moving {
            first.push(Stride { to: size as isize, ..*outer });
            second.push(Stride { from: size as isize, ..*outer });
            size *= outer.count;
        }
        let with_run = |count| first.iter().copied().chain([Stride { count, from: 1, to: 1 }]);
        second.extend(bytes.strides.iter().filter(|one| one.from == 0));
        Halves {
            first: Strided::new(bytes.from, lead, with_run(run)),
            second: Strided::new(lead, bytes.to, second),
            bytes: size,
            slots: Strided::new(bytes.from - lead, 0, with_run(slot)),
        }
    }

    /// The stretch has what the destination gets, in its order.
    fn in_destination_order(bytes: &Strided) -> Halves {
        let Halves { first, second, bytes, .. } = Halves::in_source_order(&bytes.swapped(), 0, 1);
        Halves { first: second.swapped(), second: first.swapped(), bytes, slots: second.swapped() }
    }
}

fn shifted(bytes: &Strided, from: u32, to: u32) -> Strided {
    Strided {
        from: bytes.from + from as usize,
        to: bytes.to + to as usize,
        strides: bytes.strides.clone(),
    }
}

/// Whether the sources of `bytes` are long runs or few, a whole number of words apart.
fn has_plain_sources(bytes: &Strided, few: usize) -> bool {
    let sources = bytes.sources();
    let (run, outer) = sources.runs();
    (run >= LONG_RUN || sources.count() / run <= few)
        && outer.iter().all(|one| one.from % WORD as isize == 0)
}

/// Whether the same holds of its destinations, and they are whole words.
fn has_plain_destinations(bytes: &Strided, few: usize) -> bool {
    let by_destination = bytes.swapped();
    has_plain_sources(&by_destination, few)
        && (by_destination.from | by_destination.sources().runs().0).is_multiple_of(WORD)
}

struct Stager {
    rounds: Vec<Draft>,
    /// In each tile's staging.
    room: usize,
}

impl Stager {
    /// The first round in which each of `tiles` has room for `bytes`.
    fn round(&mut self, tiles: impl Iterator<Item = u32> + Clone, bytes: usize) -> &mut Draft {
        let has_room = |round: &Draft| {
            tiles
                .clone()
                .all(|tile| round.staged.get(&tile).is_none_or(|taken| taken + bytes <= self.room))
        };
        let index = self.rounds.iter().position(has_room).unwrap_or(self.rounds.len());
        self.rounds.resize_with(self.rounds.len().max(index + 1), Draft::default);
        &mut self.rounds[index]
    }

    /// Cuts `bytes` into parts that each stage at most half a round, by `size`.
    fn parts(&self, bytes: Strided, size: impl Fn(&Strided) -> usize) -> Vec<Strided> {
        let (mut pending, mut parts) = (vec![bytes], Vec::new());
        while let Some(part) = pending.pop() {
            if size(&part) <= self.room / 2 {
                parts.push(part);
                continue;
            }
            // A cut after a multiple of eight entries keeps the alignment.
            let count = part.strides[0].count;
            let half = if count > 16 { (count / 2).next_multiple_of(8) } else { count / 2 };
            pending.extend([part.entries(0, half..count), part.entries(0, 0..half)]);
        }
        parts
    }

    /// For a copy within a tile whose source is overwritten.
    fn set_aside(&mut self, copy: LocalCopy) {
        let Halves { first, second, bytes, .. } = Halves::in_source_order(&copy.bytes, 0, 1);
        let round = &mut self.rounds[0];
        let staging = round.take(copy.tile, bytes);
        round.before.push(LocalCopy {
            to: STAGING,
            bytes: shifted(&first, 0, staging.offset),
            ..copy
        });
        round.after.push(LocalCopy {
            from: STAGING,
            bytes: shifted(&second, staging.offset, 0),
            ..copy
        });
    }

    fn send(&mut self, route: &Route, few: usize) {
        // Its destinations count from the first byte that is written.
        let mut whole = route.strided(route.to[0]);
        let lead = route.to[0].offset as usize - whole.swapped().from;
        whole.to = lead;
        let starts: SmallVec<[Place; 1]> =
            route.to.iter().map(|to| to.at(to.offset as usize - lead)).collect();
        let (sender, receivers) = (route.from, starts.iter().map(|to| to.tile));
        let is_plain = has_plain_sources(&whole, few);
        let halves = |part: &Strided| match is_plain {
            true => Halves::in_source_order(part, part.from % WORD, WORD),
            false => Halves::in_destination_order(part),
        };
        for part in self.parts(whole, |part| halves(part).bytes) {
            let Halves { first, second, bytes, slots } = halves(&part);
            let round =
                self.round(receivers.clone().chain((!is_plain).then_some(sender.tile)), bytes);
            let (from, words) = if is_plain {
                (sender, slots)
            } else {
                let packed = round.take(sender.tile, bytes);
                round.before.push(LocalCopy::new(
                    sender,
                    packed,
                    shifted(&first, 0, packed.offset),
                ));
                if starts
                    .iter()
                    .all(|to| has_plain_destinations(&shifted(&second, 0, to.offset), few))
                {
                    let to = starts.iter().map(|to| to.advanced(second.to)).collect();
                    let route = Route::new(packed, starts[0], &shifted(&second, packed.offset, 0));
                    round.staged_routes.push(Route { to, ..route });
                    continue;
                }
                (packed, Strided::run(packed.offset as usize, 0, bytes.next_multiple_of(WORD)))
            };
            let to = round.unpack(&starts, &second, bytes);
            round.staged_routes.push(Route { to, ..Route::new(from, from, &words) });
        }
    }

    /// Packs routes to one tile into one message.
    fn bundle(&mut self, routes: &[Route]) {
        let (sender, receiver) = (routes[0].from, routes[0].to[0]);
        let halves = Vec::from_iter(
            routes.iter().map(|one| Halves::in_destination_order(&one.strided(one.to[0]))),
        );
        let bytes = halves.iter().map(|one| one.bytes.next_multiple_of(WORD)).sum();
        let round = self.round([sender.tile, receiver.tile].into_iter(), bytes);
        let (mut packed, mut arrived) =
            (round.take(sender.tile, bytes), round.take(receiver.tile, bytes));
        round.staged_routes.push(Route {
            from: packed,
            bytes: bytes as u32,
            strides: None,
            to: smallvec![arrived],
        });
        for (route, Halves { first, second, bytes, .. }) in routes.iter().zip(halves) {
            round.before.push(LocalCopy::new(
                route.from,
                packed,
                shifted(&first, 0, packed.offset),
            ));
            round.after.push(LocalCopy::new(
                arrived,
                route.to[0],
                shifted(&second, arrived.offset, 0),
            ));
            let slot = bytes.next_multiple_of(WORD);
            (packed, arrived) = (packed.advanced(slot), arrived.advanced(slot));
        }
    }

    fn gather(&mut self, one: Scattered) {
        let Scattered { variable, bytes, to: starts } = one;
        let (run, outer) = bytes.runs();
        let is_whole_words = outer
            .iter()
            .fold(bytes.from | run, |all, one| all | one.from as usize)
            .is_multiple_of(WORD);
        let is_plain =
            |to: &Place| has_plain_destinations(&shifted(&bytes, 0, to.offset), FEW_RUNS[0]);
        if is_whole_words
            && (run >= LONG_RUN || run == bytes.sources().runs().0)
            && starts.iter().all(is_plain)
        {
            return self.rounds[0].gathers.push(Scattered { variable, bytes, to: starts });
        }
        let halves = |part: &Strided| Halves::in_source_order(part, 0, WORD);
        for part in self.parts(bytes, |part| halves(part).bytes) {
            let Halves { first, second, bytes, .. } = halves(&part);
            let round = self.round(starts.iter().map(|to| to.tile), bytes);
            let to = round.unpack(&starts, &second, bytes);
            round.gathers.push(Scattered { variable, bytes: first, to });
        }
    }
}

impl Draft {
    /// Takes staging on the tile of each of `starts`, from which `second` is copied there.
    fn unpack(&mut self, starts: &[Place], second: &Strided, bytes: usize) -> SmallVec<[Place; 1]> {
        let mut arrivals = SmallVec::new();
        for on_tile in starts.chunk_by(|a, b| a.tile == b.tile) {
            let arrived = self.take(on_tile[0].tile, bytes);
            let copies = on_tile
                .iter()
                .map(|&to| LocalCopy::new(arrived, to, shifted(second, arrived.offset, to.offset)));
            self.after.extend(copies);
            arrivals.push(arrived);
        }
        arrivals
    }
}
