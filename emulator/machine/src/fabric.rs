//! What barriers and the movement of data cost. `docs/fidelity.md` gives each figure's source.

use crate::Cycles;
use rustc_hash::FxHashMap;
use tremula_image::{Exchange, Geometry, Region};

/// From the arrival of the last tile of an IPU to the release.
const INTERNAL_SYNC: u64 = 90;
/// The same across IPUs, or with the host.
const EXTERNAL_SYNC: u64 = 600;
/// The mean over all pairs of tiles, paid once in a phase.
const LATENCY: u64 = 88;
/// What a tile sends, and what it receives, in a cycle.
const WORD: u32 = 4;
const LINK_LATENCY_NS: u64 = 150;
const LINK_BYTES_PER_NS: u64 = 55;
const HOST_LATENCY: u64 = 900;
const HOST_BYTES_PER_NS: u64 = 6;
/// Setting up a tile's first on-tile copy, and each further one.
const FIRST_COPY: u64 = 12;
const EACH_COPY: u64 = 6;
/// The control program's cost of closing a loop or calling a function.
pub const CONTROL: u64 = 6;

/// The price of an exchange phase.
#[derive(Default)]
pub struct Cost {
    /// The barrier and the transfer, unless no data leaves its tile.
    pub together: Option<Cycles>,
    /// Each tile that then copies within its own memory, and for how long.
    pub copies: Vec<(u32, u64)>,
    pub bytes: u64,
}

/// A barrier.
pub fn sync(external: bool) -> Cycles {
    Cycles { sync: if external { EXTERNAL_SYNC } else { INTERNAL_SYNC }, ..Cycles::default() }
}

/// Telling every tile a predicate.
pub fn broadcast(geometry: Geometry) -> Cycles {
    let links = if geometry.ipus > 1 { cycles_in(LINK_LATENCY_NS, geometry) } else { 0 };
    Cycles { exchange: LATENCY + 1 + links, ..sync(geometry.ipus > 1) }
}

fn cycles_in(nanoseconds: u64, geometry: Geometry) -> u64 {
    (u128::from(nanoseconds) * u128::from(geometry.chip.clock_hz())).div_ceil(1_000_000_000) as u64
}

fn words(region: &Region) -> u64 {
    (region.address % WORD + region.bytes).div_ceil(WORD).into()
}

/// The most that any key has gathered.
fn busiest<K>(loads: &FxHashMap<K, u64>) -> u64 {
    loads.values().copied().max().unwrap_or(0)
}

/// Moving `regions` to or from the host. Each IPU has its own link.
pub fn host_transfer(regions: &[Region], geometry: Geometry) -> Cycles {
    let (mut tiles, mut ipus) = (FxHashMap::default(), FxHashMap::default());
    for region in regions {
        *tiles.entry(region.tile).or_default() += words(region);
        *ipus.entry(region.tile / geometry.tiles_per_ipu).or_default() += u64::from(region.bytes);
    }
    let link = cycles_in(busiest(&ipus) / HOST_BYTES_PER_NS, geometry);
    Cycles { host: HOST_LATENCY + link.max(busiest(&tiles)), ..sync(true) }
}

/// The fabric itself has no contention: only senders, receivers and links serialise.
pub fn exchange(exchange: &Exchange, geometry: Geometry) -> Cost {
    const SENT: bool = false;
    const RECEIVED: bool = true;
    let (mut ports, mut links, mut copies) =
        (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    let (mut bytes, mut hops, mut crossed) = (0, 0, Vec::new());
    for message in exchange.messages.iter().filter(|message| message.source.bytes > 0) {
        let (source, words) = (message.source, words(&message.source));
        let home = source.tile / geometry.tiles_per_ipu;
        crossed.clear();
        for to in &message.destinations {
            bytes += u64::from(source.bytes);
            let alignment = 1 << (source.address | to.address | source.bytes | 8).trailing_zeros();
            if to.tile == source.tile || alignment < WORD {
                let per_cycle = if alignment < WORD { 1 } else { alignment };
                *copies.entry(to.tile).or_insert(FIRST_COPY) +=
                    EACH_COPY + u64::from(source.bytes / per_cycle);
            }
            if to.tile != source.tile {
                *ports.entry((to.tile, RECEIVED)).or_default() += words;
                crossed.push(to.tile / geometry.tiles_per_ipu);
            }
        }
        // A multicast is sent once, and crosses to each IPU once.
        crossed.sort_unstable();
        crossed.dedup();
        if !crossed.is_empty() {
            *ports.entry((source.tile, SENT)).or_default() += words;
        }
        for &ipu in crossed.iter().filter(|ipu| **ipu != home) {
            hops = hops.max((ipu / 2).abs_diff(home / 2) + (ipu ^ home) % 2);
            for end in [(home, SENT), (ipu, RECEIVED)] {
                *links.entry(end).or_default() += words * u64::from(WORD);
            }
        }
    }
    let linked = cycles_in(busiest(&links) / LINK_BYTES_PER_NS, geometry);
    let exchange = LATENCY
        + cycles_in(u64::from(hops) * LINK_LATENCY_NS, geometry)
        + busiest(&ports).max(linked);
    let together = (!ports.is_empty()).then(|| Cycles { exchange, ..sync(hops > 0) });
    Cost { together, copies: copies.into_iter().collect(), bytes }
}
