//! Transfers with the host and with remote buffers.

use super::{at_rate, sync, words};
use crate::Cycles;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tremula_image::{Direction, Geometry, Region, StreamRole};

/// The most bytes that a packet carries to a tile, and from one.
const PACKET_TO_TILE: u32 = 1024;
const PACKET_FROM_TILE: u32 = 256;

/// What transfers must have in common to share one wait.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Kind {
    direction: Direction,
    /// Remote buffers are served without the host's program.
    remote: bool,
}

/// The price of one transfer.
#[derive(Serialize, Deserialize)]
pub struct Transfer {
    kind: Kind,
    /// How long it occupies each link that it uses.
    links: Vec<(u32, u64)>,
}

impl Transfer {
    pub fn new(
        regions: &[Region],
        direction: Direction,
        role: StreamRole,
        geometry: Geometry,
    ) -> Transfer {
        let costs = geometry.chip.costs();
        let remote = matches!(role, StreamRole::RemoteIndices | StreamRole::RemoteRows);
        let mut tiles: FxHashMap<u32, (u64, u64)> = FxHashMap::default();
        for region in regions {
            let (packet, least) = match direction {
                Direction::ToDevice => (PACKET_TO_TILE, 0),
                Direction::ToHost => (PACKET_FROM_TILE, costs.host_packet),
            };
            let packets = u64::from(region.bytes.div_ceil(packet));
            let (bytes, cycles) = tiles.entry(region.tile).or_default();
            *bytes += u64::from(region.bytes);
            *cycles += (words(region) + packets * costs.packet_gap).max(packets * least);
        }
        let mut links: FxHashMap<u32, (u64, u64)> = FxHashMap::default();
        for (tile, (bytes, cycles)) in tiles {
            let link =
                links.entry(tile / geometry.tiles_per_ipu / costs.ipus_per_host_link).or_default();
            *link = (link.0 + bytes, link.1.max(cycles));
        }
        let rate = if remote { costs.remote_mb_s } else { costs.host_mb_s };
        let occupied = |(link, (bytes, slowest_tile))| {
            (link, at_rate(geometry, bytes, rate).max(slowest_tile))
        };
        Transfer {
            kind: Kind { direction, remote },
            links: links.into_iter().map(occupied).collect(),
        }
    }
}

/// Transfers of one kind that follow each other at once. As in Poplar they share one meeting with
/// the host, and those on different links overlap.
#[derive(Default)]
pub struct Batch {
    /// What they are, and the cycle at which the last ended.
    last: Option<(Kind, u64)>,
    links: FxHashMap<u32, u64>,
    longest: u64,
}

impl Batch {
    /// Whether `transfer` joins it, if it begins at the cycle `now`.
    pub fn takes(&self, transfer: &Transfer, now: u64) -> bool {
        self.last == Some((transfer.kind, now))
    }

    /// What `transfer` adds, if it begins at the cycle `now`.
    pub fn add(&mut self, transfer: &Transfer, now: u64, geometry: Geometry) -> Cycles {
        let mut cycles = Cycles::default();
        if !self.takes(transfer, now) {
            let costs = geometry.chip.costs();
            let wait =
                if transfer.kind.remote { 0 } else { geometry.chip.cycles_in(costs.host_wait_ns) };
            cycles = Cycles { host: wait + costs.host_latency, ..sync(geometry, false) };
            self.links.clear();
            self.longest = 0;
        }
        let before = self.longest;
        for &(link, occupied) in &transfer.links {
            let total = self.links.entry(link).or_default();
            *total += occupied;
            self.longest = self.longest.max(*total);
        }
        cycles.host += self.longest - before;
        self.last = Some((transfer.kind, now + cycles.total()));
        cycles
    }
}
