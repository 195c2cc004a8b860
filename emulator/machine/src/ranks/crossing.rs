//! Exchanges whose data leaves its rank. All that one rank has for another goes as one message.

use super::link::encode;
use super::partition::Partition;
use super::peers::Peers;
use crate::fabric::{self, Cost};
use crate::memory;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;
use tremula_image::{Exchange, Gather, Location, Message, Region, Spread, Stride};
use tremula_observe::Observers;

/// Of a gather's source, a rank is sent the blocks of so many bytes that it reads from.
const BLOCK: u64 = 16;

/// Regions by the rank at the other end, in the order in which they travel.
type Manifest = BTreeMap<u32, Vec<Region>>;

/// What a rank needs to know of an exchange besides the copies that end on its tiles.
#[derive(Default, Serialize, Deserialize)]
pub struct Crossing {
    /// The price of the whole exchange.
    pub cost: Cost,
    exports: Manifest,
    parcels: Vec<Parcel>,
}

/// A part of a gather's source that comes from another rank.
#[derive(Serialize, Deserialize)]
struct Parcel {
    source: u32,
    offset: u64,
    region: Region,
}

/// Each rank's part in `exchange`. With `records`, rank 0 also learns how long all tiles are busy.
pub fn cut(exchange: &Exchange, partition: Partition, records: bool) -> Vec<(Exchange, Crossing)> {
    let empty = Exchange {
        name: exchange.name.clone(),
        sources: vec![Vec::new(); exchange.sources.len()],
        ..Exchange::default()
    };
    let mut parts = vec![empty; partition.ranks as usize];
    for message in &exchange.messages {
        for_each_rank(&message.destinations, partition, |rank, own| {
            let (source, strides) = (message.source, message.strides.clone());
            parts[rank].messages.push(Message { source, destinations: own.into(), strides });
        });
    }
    for gather in &exchange.gathers {
        for_each_rank(&gather.destinations, partition, |rank, own| {
            let (destinations, strides) = (own.into(), gather.strides.clone());
            parts[rank].gathers.push(Gather { destinations, strides, ..*gather });
            let source = &mut parts[rank].sources[gather.source as usize];
            if source.is_empty() {
                source.clone_from(&exchange.sources[gather.source as usize]);
            }
        });
    }

    let whole = fabric::exchange(exchange, partition.geometry);
    let mut crossings = Vec::from_iter(parts.iter().map(|_| Crossing::default()));
    for (rank, part) in (0..).zip(&parts) {
        let own = partition.tiles_of(rank);
        let parcels = parcels(part, &own);
        for (sender, regions) in imports(part, &parcels, partition, rank) {
            crossings[sender as usize].exports.insert(rank, regions);
        }
        let busy = whole.busy.iter().filter(|one| own.contains(&one.0) || records && rank == 0);
        crossings[rank as usize].cost = Cost { busy: busy.copied().collect(), ..whole };
        crossings[rank as usize].parcels = parcels;
    }
    parts.into_iter().zip(crossings).collect()
}

/// Visits each rank that has some of `destinations`, with those in their order.
fn for_each_rank(
    destinations: &[Location],
    partition: Partition,
    mut visit: impl FnMut(usize, &[Location]),
) {
    let rank = |to: &Location| partition.rank_of(to.tile) as usize;
    let mut sorted = std::borrow::Cow::Borrowed(destinations);
    if !sorted.is_sorted_by_key(rank) {
        sorted.to_mut().sort_by_key(rank);
    }
    sorted.chunk_by(|a, b| rank(a) == rank(b)).for_each(|own| visit(rank(&own[0]), own));
}

/// What the gathers of `part` read from tiles that are not its `own`.
fn parcels(part: &Exchange, own: &Range<u32>) -> Vec<Parcel> {
    let (spreads, is_foreign) = (part.spreads(), |region: &Region| !own.contains(&region.tile));
    let size = |spread: &Spread| spread.start(spread.regions.len());
    let mut needs = Vec::from_iter(spreads.iter().map(|spread| {
        let blocks = size(spread).div_ceil(BLOCK) as usize;
        vec![false; if spread.regions.iter().any(is_foreign) { blocks } else { 0 }]
    }));
    for gather in &part.gathers {
        let blocks = &mut needs[gather.source as usize];
        if !blocks.is_empty() {
            Stride::for_each_run(&gather.strides, &mut |from, _| {
                let run = gather.run(from);
                blocks[(run.start / BLOCK) as usize..run.end.div_ceil(BLOCK) as usize].fill(true);
            });
        }
    }
    let mut parcels = Vec::new();
    for ((source, blocks), spread) in (0..).zip(needs).zip(&spreads) {
        let mut end = 0;
        for stretch in blocks.chunk_by(bool::eq) {
            let start = end;
            end = size(spread).min(start + stretch.len() as u64 * BLOCK);
            if stretch[0] {
                spread.for_each_part(start..end, |index, region, _| {
                    let offset = start.max(spread.start(index));
                    parcels.extend(is_foreign(&region).then_some(Parcel {
                        source,
                        offset,
                        region,
                    }));
                });
            }
        }
    }
    parcels
}

/// What `rank` is sent for its `part`: the runs of messages in order, and then the parcels.
fn imports(part: &Exchange, parcels: &[Parcel], partition: Partition, rank: u32) -> Manifest {
    let mut imports = Manifest::new();
    let mut add = |run: Region| {
        let list: &mut Vec<Region> = imports.entry(partition.rank_of(run.tile)).or_default();
        match list.last_mut() {
            Some(last) if (last.tile, last.address + last.bytes) == (run.tile, run.address) => {
                last.bytes += run.bytes
            }
            _ => list.push(run),
        }
    };
    let own = partition.tiles_of(rank);
    for message in part.messages.iter().filter(|one| !own.contains(&one.source.tile)) {
        message.for_each_run(|run, _| add(run));
    }
    parcels.iter().for_each(|parcel| add(parcel.region));
    imports.retain(|_, regions| memory::bytes(regions) > 0);
    imports
}

/// Where the data of other ranks lies once it has come in. Its default has no other ranks.
#[derive(Default)]
pub struct Border {
    /// With the tiles of this rank.
    partition: Option<(Partition, Range<u32>)>,
    imports: Manifest,
    /// For each sender, where in the inbox its next run is.
    next: BTreeMap<u32, usize>,
    /// The length of the inbox.
    pub bytes: usize,
}

impl Border {
    /// For `part`, which is the exchange of that `index`.
    pub fn new(part: &Exchange, index: usize, peers: &Peers) -> Border {
        let parcels = &peers.crossings[index].parcels;
        let imports = imports(part, parcels, peers.partition, peers.wire.rank);
        let (mut next, mut bytes) = (BTreeMap::new(), 0);
        for (&sender, regions) in &imports {
            next.insert(sender, bytes);
            bytes += memory::bytes(regions);
        }
        Border { partition: Some((peers.partition, peers.own.clone())), imports, next, bytes }
    }

    pub fn is_foreign(&self, region: &Region) -> bool {
        self.partition.as_ref().is_some_and(|(_, own)| !own.contains(&region.tile))
    }

    /// Where `run` is in the inbox, if it comes from another rank. Must be asked of each run of each
    /// message in order, and then of the parcels.
    pub fn place(&mut self, run: &Region) -> Option<usize> {
        let (partition, _) = self.partition.as_ref().filter(|_| self.is_foreign(run))?;
        let next = self.next.entry(partition.rank_of(run.tile)).or_default();
        Some(std::mem::replace(next, *next + run.bytes as usize))
    }

    /// For each parcel of `crossing`: where it is in the inbox, its source, and its offset there.
    pub fn place_parcels(&mut self, crossing: &Crossing) -> Vec<(Range<usize>, u32, u64)> {
        let place = |&Parcel { source, offset, region }: &Parcel| {
            let start = self.place(&region).expect("a parcel is foreign");
            (start..start + region.bytes as usize, source, offset)
        };
        crossing.parcels.iter().map(place).collect()
    }

    /// Sends what other ranks need for the exchange `index`, and appends to `inbox` what they send.
    pub fn cross(
        &self,
        (peers, index): (&Peers, usize),
        memory: &[u8],
        observers: &Observers,
        [outbox, inbox]: [&mut Vec<u8>; 2],
    ) {
        let exports = &peers.crossings[index].exports;
        let mut swap = |pack: &dyn Fn(&[Region], &mut Vec<u8>), inbox: &mut Vec<u8>| {
            outbox.clear();
            let packed = Vec::from_iter(exports.iter().map(|(&rank, regions)| {
                let start = outbox.len();
                pack(regions, outbox);
                (rank, start..outbox.len())
            }));
            let outgoing = Vec::from_iter(packed.into_iter().map(|(to, all)| (to, &outbox[all])));
            peers.wire.swap(&outgoing, &Vec::from_iter(self.imports.keys().copied()), inbox);
        };
        swap(&|regions, outbox| memory::append(memory, regions, outbox), inbox);
        if observers.follow_definedness() {
            let mut all = Vec::new();
            swap(&|regions, outbox| outbox.extend(encode(&observers.export(regions))), &mut all);
            let mut rest = &all[..];
            for regions in self.imports.values() {
                let shadows = rmp_serde::from_read(&mut rest);
                observers.import(regions, shadows.expect("all ranks run the same release"));
            }
        }
    }
}
