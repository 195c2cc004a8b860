//! When each tile is done with an exchange. The fabric has no contention of its own: only senders,
//! receivers and the links between IPUs serialise.

use super::floor::Place;
use super::links::{self, Routes};
use super::{Meeting, WORD, words};
use crate::Cycles;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tremula_image::{Chip, Costs, Exchange, Gather, Geometry, Location, Message, Region, Spread};

/// One direction of the two buses of tiles 2k and 2k + 1, which a 64-bit message takes together.
#[derive(Default)]
struct Lanes {
    /// Each tile's cycles at 32 bits.
    narrow: [u64; 2],
    /// Those of them that could go at 64.
    widenable: [u64; 2],
    /// What these would then take of both buses.
    wide: u64,
    /// The message last counted in `wide`, and for which tile.
    counted: Option<(usize, usize)>,
}

impl Lanes {
    fn add(&mut self, tile: u32, cycles: u64, wide_message: Option<usize>) {
        let lane = tile as usize % 2;
        self.narrow[lane] += cycles;
        if let Some(message) = wide_message {
            self.widenable[lane] += cycles;
            if self.counted.take() != Some((message, 1 - lane)) {
                (self.wide, self.counted) = (self.wide + cycles / 2, Some((message, lane)));
            }
        }
    }

    /// The cycles of `tile`, in whichever mode lets the pair finish sooner.
    fn cycles(&self, tile: u32) -> u64 {
        let widened = [0, 1].map(|lane| self.narrow[lane] - self.widenable[lane] + self.wide);
        let best =
            if widened.iter().max() < self.narrow.iter().max() { widened } else { self.narrow };
        if self.narrow[tile as usize % 2] == 0 { 0 } else { best[tile as usize % 2] }
    }
}

/// Tiles 2k and 2k + 1.
#[derive(Default)]
struct Pair {
    seats: [Place; 2],
    sent: Lanes,
    messages_sent: [u64; 2],
    /// The longest that each holds a message back.
    delays: [u64; 2],
    received: Lanes,
    /// When the first word can reach each, and when the last that its senders hold up does.
    arrivals: [Option<(u64, u64)>; 2],
}

impl Pair {
    fn sending(&self, tile: u32, chip: Chip) -> u64 {
        let are_several = self.messages_sent[tile as usize % 2] > 1;
        self.sent.cycles(tile) + if are_several { chip.costs().slow_sends } else { 0 }
    }
}

struct Ports {
    geometry: Geometry,
    pairs: FxHashMap<u32, Pair>,
    routes: Routes,
}

/// Those who take `message` from the fabric. A sender can listen to its own multicast.
pub fn listeners(message: &Message) -> &[Location] {
    let leaves = message.destinations.iter().any(|to| to.tile != message.source.tile);
    if leaves && message.source.bytes > 0 { &message.destinations } else { &[] }
}

/// The barrier and the transfer, and for how long after the release each tile is still busy.
pub fn traffic(exchange: &Exchange, geometry: Geometry) -> (Option<Meeting>, FxHashMap<u32, u64>) {
    let mut ports = Ports { geometry, pairs: FxHashMap::default(), routes: Routes::default() };
    let leaving = || exchange.messages.iter().filter(|message| !listeners(message).is_empty());
    let mut ipus = Vec::new();
    leaving().enumerate().for_each(|(index, message)| ports.load(index, message, &mut ipus));
    let spreads = exchange.spreads();
    ports.load_gathers(exchange, &spreads);
    let bottleneck = ports.routes.bottleneck(geometry);
    for message in leaving() {
        let sending = ports.pair(message.source.tile).sending(message.source.tile, geometry.chip);
        ports.deliver((message.source.tile, sending), &message.destinations, bottleneck);
    }
    ports.deliver_gathers(exchange, &spreads, bottleneck);
    ports.finish()
}

impl Ports {
    fn pair(&mut self, tile: u32) -> &mut Pair {
        let geometry = self.geometry;
        self.pairs.entry(tile / 2).or_insert_with(|| Pair {
            seats: [tile & !1, tile | 1].map(|tile| Place::of(geometry, tile)),
            ..Pair::default()
        })
    }

    fn seat(&mut self, tile: u32) -> Place {
        self.pair(tile).seats[tile as usize % 2]
    }

    /// A multicast is sent once within its IPU, and once to each other IPU.
    fn load(&mut self, index: usize, message: &Message, ipus: &mut Vec<u32>) {
        let (source, runs, chip) = (message.source, message.runs(), self.geometry.chip);
        let words = runs * words(&source);
        let packets = links::packets(words, runs);
        let home = self.seat(source.tile).ipu;
        let addresses =
            message.destinations.iter().fold(source.address, |all, to| all | to.address);
        let addresses = message
            .strides()
            .iter()
            .fold(addresses, |all, one| all | one.from as u32 | one.to as u32);
        let wide = message.destinations.len() >= chip.costs().wide_receivers
            && (addresses | source.bytes).is_multiple_of(8);
        let load = |ipu: u32| match ipu == home {
            true => (words, wide.then_some(index)),
            false => (links::at_tile(chip, words, packets), None),
        };
        ipus.clear();
        for to in &message.destinations {
            let pair = self.pair(to.tile);
            let ipu = pair.seats[to.tile as usize % 2].ipu;
            let (cycles, wide) = load(ipu);
            pair.received.add(to.tile, cycles, wide);
            ipus.push(ipu);
        }
        ipus.sort_unstable();
        ipus.dedup();
        self.pair(source.tile).messages_sent[source.tile as usize % 2] += runs;
        for &ipu in &*ipus {
            let (cycles, wide) = load(ipu);
            self.pair(source.tile).sent.add(source.tile, cycles, wide);
            if ipu != home {
                self.routes.add(home, ipu, words, packets);
            }
        }
    }

    /// A gather's words are taken to come evenly from all the tiles in its extent, and what one tile
    /// sends to another to be one message.
    fn load_gathers(&mut self, exchange: &Exchange, spreads: &[Spread]) {
        let (chip, tiles_per_ipu) = (self.geometry.chip, self.geometry.tiles_per_ipu);
        let words = |one: &Gather| one.runs() * u64::from(one.bytes.div_ceil(WORD));
        let messages = |one: &Gather| {
            one.runs().min(spreads[one.source as usize].covering(one.extent()).len() as u64)
        };
        let ipus = |one: &Gather| {
            BTreeSet::from_iter(one.destinations.iter().map(|to| to.tile / tiles_per_ipu))
        };
        let sent = exchange.shares(spreads, |one| words(one) * ipus(one).len() as u64);
        for ((tile, words), (_, messages)) in sent.zip(exchange.shares(spreads, messages)) {
            self.pair(tile).sent.add(tile, words, None);
            self.pair(tile).messages_sent[tile as usize % 2] += messages;
        }
        // For each source, the stretches of it that lie on one IPU.
        let stretches = Vec::from_iter(spreads.iter().map(|spread| {
            let by_ipu =
                spread.regions.chunk_by(|a, b| a.tile / tiles_per_ipu == b.tile / tiles_per_ipu);
            let ends = by_ipu.scan(0, |end, all| {
                let first = std::mem::replace(end, *end + all.len());
                Some((all[0].tile / tiles_per_ipu, spread.start(first)..spread.start(*end)))
            });
            Vec::from_iter(ends)
        }));
        for gather in &exchange.gathers {
            let (extent, mut foreign) = (gather.extent(), FxHashMap::<u32, u64>::default());
            let receiving = ipus(gather);
            for (ipu, stretch) in &stretches[gather.source as usize] {
                let bytes =
                    stretch.end.min(extent.end).saturating_sub(stretch.start.max(extent.start));
                let [words, messages] = [words(gather), messages(gather)]
                    .map(|all| (all * bytes).div_ceil(extent.end - extent.start));
                for &to in receiving.iter().filter(|to| *to != ipu && bytes > 0) {
                    self.routes.add(*ipu, to, words, links::packets(words, messages));
                    *foreign.entry(to).or_default() += links::packets(words, messages);
                }
            }
            for to in &gather.destinations {
                let packets = foreign.get(&(to.tile / tiles_per_ipu)).copied().unwrap_or(0);
                self.pair(to.tile).received.add(
                    to.tile,
                    links::at_tile(chip, words(gather), packets),
                    None,
                );
            }
        }
    }

    /// A few of a gather's senders stand for all, and each is as slow as the slowest of its source.
    fn deliver_gathers(&mut self, exchange: &Exchange, spreads: &[Spread], bottleneck: u64) {
        let chip = self.geometry.chip;
        let slowest = |regions: &Vec<Region>| {
            regions.iter().map(|one| self.pair(one.tile).sending(one.tile, chip)).max()
        };
        let slowest = Vec::from_iter(exchange.sources.iter().map(slowest));
        for gather in &exchange.gathers {
            let (spread, sending) =
                (&spreads[gather.source as usize], slowest[gather.source as usize].unwrap_or(0));
            let senders = &spread.regions[spread.covering(gather.extent())];
            for sender in senders.iter().step_by(senders.len().div_ceil(8)).chain(senders.last()) {
                self.deliver((sender.tile, sending), &gather.destinations, bottleneck);
            }
        }
    }

    /// From a `tile` that spends so long `sending`. The order of its messages is not known, so each
    /// may be its last.
    fn deliver(&mut self, (tile, sending): (u32, u64), destinations: &[Location], bottleneck: u64) {
        let (from, chip) = (self.seat(tile), self.geometry.chip);
        let delays = destinations.iter().map(|to| from.delay(self.seat(to.tile)));
        let delay = delays.max().unwrap_or(0);
        let held = &mut self.pair(tile).delays[tile as usize % 2];
        *held = delay.max(*held);
        for to in destinations {
            let (pair, lane) = (self.pair(to.tile), to.tile as usize % 2);
            let seat = pair.seats[lane];
            let (mut first, mut length) = (from.latency(seat, delay), sending);
            if seat.ipu != from.ipu {
                first += links::hops(chip, from.ipu, seat.ipu);
                length = length.max(bottleneck);
            }
            let (earliest, latest) = pair.arrivals[lane].unwrap_or((u64::MAX, 0));
            pair.arrivals[lane] = Some((earliest.min(first), latest.max(first + length)));
        }
    }

    fn finish(self) -> (Option<Meeting>, FxHashMap<u32, u64>) {
        let (chip, mut busy, mut exchange) = (self.geometry.chip, FxHashMap::default(), 0);
        let Costs { barrier, exchange_call, .. } = *chip.costs();
        for (&number, pair) in &self.pairs {
            for (lane, tile) in [2 * number, 2 * number + 1].into_iter().enumerate() {
                let received = pair.arrivals[lane]
                    .map_or(0, |(first, last)| last.max(first + pair.received.cycles(tile)));
                let own = received.max(pair.delays[lane] + pair.sending(tile, chip));
                exchange = exchange.max(own);
                busy.extend((own > 0).then_some((tile, exchange_call + own)));
            }
        }
        let release = barrier + links::barrier(chip, self.routes.longest(chip));
        let cycles = Cycles { sync: release + exchange_call, exchange, ..Cycles::default() };
        ((!self.pairs.is_empty()).then_some(Meeting { cycles, release }), busy)
    }
}
