//! What barriers and the movement of data cost. `docs/timing.md` describes the model.
//!
//! Each price is worked out once, in time linear in the messages, and is the same for every run.

mod copies;
mod floor;
mod host;
mod links;
mod ports;

pub use host::{Batch, Transfer};

use crate::Cycles;
use floor::Place;
use serde::{Deserialize, Serialize};
use tremula_image::{Exchange, Geometry, Region};

/// What a tile sends, and what it receives, in a cycle.
const WORD: u32 = 4;

/// The price of an exchange phase.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cost {
    /// The barrier and the transfer, unless no data leaves its tile.
    pub meeting: Option<Meeting>,
    /// The tiles that are still sending, receiving or copying once the barrier has opened, and for
    /// how long. Ascending.
    pub busy: Vec<(u32, u64)>,
    pub bytes: u64,
}

/// A barrier and what follows it, counted from when the last tile's arrival is heard.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Meeting {
    /// Until the last word has arrived.
    pub cycles: Cycles,
    /// Until tiles that take no part go on.
    pub release: u64,
}

impl From<Cycles> for Meeting {
    /// One that holds every tile to its end.
    fn from(cycles: Cycles) -> Meeting {
        Meeting { cycles, release: cycles.total() }
    }
}

/// A barrier within each IPU or, if `external`, across the device.
pub fn sync(geometry: Geometry, external: bool) -> Cycles {
    let across = if external { links::barrier(geometry.chip, span(geometry)) } else { 0 };
    Cycles { sync: geometry.chip.costs().barrier + across, ..Cycles::default() }
}

/// Telling every tile a predicate that lies on `tile`.
pub fn broadcast(geometry: Geometry, tile: u32) -> Cycles {
    let latency = floor::broadcast(geometry.chip, Place::of(geometry, tile).seat);
    let sync = sync(geometry, true).sync + geometry.chip.costs().exchange_call;
    Cycles { sync, exchange: latency + span(geometry) + 1, ..Cycles::default() }
}

/// The hops between the IPUs that are furthest apart.
fn span(geometry: Geometry) -> u64 {
    links::hops(geometry.chip, 0, (geometry.ipus - 1) | u32::from(geometry.ipus > 1))
}

pub fn exchange(exchange: &Exchange, geometry: Geometry) -> Cost {
    let (meeting, mut busy) = ports::traffic(exchange, geometry);
    copies::add(&exchange.messages, geometry.chip.costs(), &mut busy);
    let mut busy: Vec<_> = busy.into_iter().collect();
    busy.sort_unstable();
    let messages =
        exchange.messages.iter().map(|one| (one.source.bytes, one.runs(), one.destinations.len()));
    let gathers =
        exchange.gathers.iter().map(|one| (one.bytes, one.runs(), one.destinations.len()));
    let bytes = messages
        .chain(gathers)
        .map(|(bytes, runs, receivers)| u64::from(bytes) * runs * receivers as u64);
    Cost { meeting, busy, bytes: bytes.sum() }
}

/// The whole words that cover `region`.
fn words(region: &Region) -> u64 {
    (region.address % WORD + region.bytes).div_ceil(WORD).into()
}

/// The cycles that `bytes` take at a rate in MB/s.
pub fn at_rate(geometry: Geometry, bytes: u64, mb_s: u64) -> u64 {
    geometry.chip.cycles_in(bytes.saturating_mul(1000) / mb_s)
}
