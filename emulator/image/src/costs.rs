//! What the fabric, the links and the host cost on each chip, in its tile cycles unless a name
//! gives another unit. `docs/timing.md` says how the figures are used, and describes the sources.
//!
//! The tile's own pipeline is the same on all chips, and is in `tremula_tile::timing`. So are the
//! routes between tiles, which are in [`Seat`](crate::Seat).

use crate::Chip;

/// The constants of one chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Costs {
    /// What a barrier takes once the last arrival has been heard.
    pub barrier: u64,
    /// What each row adds to a tile's round trip to the barrier.
    pub barrier_row: u32,
    /// What each column adds.
    pub barrier_column: u32,
    /// What the control program spends around a tile's part in an exchange.
    pub exchange_call: u64,
    /// The fewest receivers for which a multicast moves 64 bits a cycle.
    pub wide_receivers: usize,
    /// What a tile takes more if it sends several messages. Scatters show this cost, and no source
    /// explains it.
    pub slow_sends: u64,
    /// The control program's cost of closing a loop or calling a function.
    pub control: u64,
    /// What the supervisor takes to copy a word, or less, within its tile.
    pub copy_word: u64,
    /// What it takes to have the workers copy instead.
    pub copy_start: u64,
    /// What they take for each piece, besides its bytes.
    pub copy_piece: u64,
    /// The most words within a tile that are copied without a copy vertex.
    pub inline_words: usize,
    /// What a barrier takes more if it leaves the IPU, besides its hops there and back.
    pub external_barrier: u64,
    /// A hop between the two IPUs of a pair.
    pub rung_ns: u64,
    /// A hop between neighbouring pairs.
    pub rail_ns: u64,
    /// Links that join the IPUs of a pair, for their own traffic.
    pub rung_links: u64,
    /// Links that carry traffic on to the next pair.
    pub rail_links: u64,
    /// One link's rate each way, in MB/s.
    pub link_mb_s: u64,
    /// The least time between two packets leaving or entering an IPU.
    pub packet_ps: u64,
    /// What a tile spends on each packet that leaves or enters the IPU, besides its words.
    pub packet_gap: u64,
    /// The least that a packet to the host occupies its tile.
    pub host_packet: u64,
    /// The smallest transfer with the host, once the host is ready.
    pub host_latency: u64,
    /// Waiting for the host before and after it. This is the server's, and not the chip's.
    pub host_wait_ns: u64,
    /// The rate of a link to the host, in MB/s.
    pub host_mb_s: u64,
    /// The rate to remote buffers, in MB/s.
    pub remote_mb_s: u64,
    /// How many IPUs share those two rates.
    pub ipus_per_host_link: u32,
}

/// "Fitted" names a row of the accuracy table.
const MK1: Costs = Costs {
    barrier: 16,           // fitted: step-one-word
    barrier_row: 4,        // fitted: broadcast-word-76
    barrier_column: 8,     // twice the skew in the route rule
    exchange_call: 26,     // fitted: gather-word-76
    wide_receivers: 4,     // fitted: broadcast-100k-2, broadcast-100k-4
    slow_sends: 54,        // fitted: all-to-all-76
    control: 6,            // a taken branch, by PopLibs' estimators
    copy_word: 12,         // fitted: step-local
    copy_start: 416,       // fitted: gather-160-1
    inline_words: 64,      // our estimate: the copy that was measured has 40
    copy_piece: 6,         // our estimate: six instructions of one worker among six
    external_barrier: 465, // fitted: link-word-rail
    rung_ns: 90,           // fitted: link-word-card
    rail_ns: 54,           // fitted: link-word-0-to-14
    rung_links: 2,         // Citadel 2.1
    rail_links: 1,         // Citadel 2.1
    link_mb_s: 27_750,     // fitted: link-full-rail
    packet_ps: 1_500,      // fitted: link-words-card
    packet_gap: 8,         // fitted: link-stream-card
    host_packet: 18,       // ipu-stack
    host_latency: 1_330,   // the GC200's
    host_wait_ns: 7_880,   // fitted: host-word-1
    host_mb_s: 5_865,      // fitted: host-40k-1216
    remote_mb_s: 5_865,    // remote buffers lie in the host's memory
    ipus_per_host_link: 1, // Citadel, figure 2.1
};

/// In an IPU-M2000. What is not listed has no published measurement, and is the first generation's.
const GC200: Costs = Costs {
    copy_start: 288,       // ipu-stack, measured on a C600
    inline_words: 24,      // the supervisor copies these sooner than it starts the workers
    slow_sends: 0,         // code from the SDK for these chips sends without a gap
    external_barrier: 200, // so that a pair's barrier is the 600 of Poplar's Target
    rung_links: 4,         // PopLibs' test model
    rail_links: 2,         // PopLibs' test model
    link_mb_s: 14_600,     // PopLibs' test model: 128 Gibit/s at 85%
    host_latency: 1_330,   // fitted: host-word-transfer
    host_wait_ns: 120_000, // Graphcore's tutorials: two waits of about 80,000 cycles
    host_mb_s: 9_300, // 100 Gbit/s by the datasheet, at the first generation's 74% of its rating
    remote_mb_s: 20_000, // an analyst's figure for the machine's own DRAM
    ipus_per_host_link: 4, // the datasheet
    ..MK1
};

/// In a Bow-2000, whose datasheet rates the links and the host as the IPU-M2000's does.
const BOW: Costs = Costs {
    external_barrier: 108, // as for the GC200, at this clock
    ..GC200
};

/// A PCIe card with one IPU.
const C600: Costs = Costs {
    external_barrier: 174, // as for the GC200, at this clock
    rung_links: 2,         // four links, rated 1 Tbit/s together, shared out as on the ladder
    rail_links: 1,
    host_wait_ns: MK1.host_wait_ns, // also a card in the host
    host_mb_s: 2 * MK1.host_mb_s,   // our estimate: 8 lanes of PCIe 4 for 8 of PCIe 3
    remote_mb_s: 2 * MK1.remote_mb_s,
    ipus_per_host_link: 1,
    ..GC200
};

impl Costs {
    /// The most words that a tile which sends anyway sends to itself, since a copy vertex would be slower.
    pub fn loopback_words(&self) -> usize {
        self.copy_start as usize
    }
}

impl Chip {
    /// Its table of timing constants.
    pub fn costs(self) -> &'static Costs {
        match self {
            Chip::Mk1 => &MK1,
            Chip::Gc200 => &GC200,
            Chip::Bow => &BOW,
            Chip::C600 => &C600,
        }
    }

    /// Its cycles in so many nanoseconds, to the nearest.
    pub fn cycles_in(self, nanoseconds: u64) -> u64 {
        ((u128::from(nanoseconds) * u128::from(self.clock_hz()) + 500_000_000) / 1_000_000_000)
            as u64
    }
}
