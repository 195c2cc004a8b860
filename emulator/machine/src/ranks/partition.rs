//! Which rank holds which tiles.

use std::ops::Range;
use tremula_image::{Geometry, TileWork};

/// Each rank has consecutive IPUs, as many as any other to within one. Rank 0, beside which the
/// user's program runs, has the fewest.
#[derive(Clone, Copy)]
pub struct Partition {
    pub geometry: Geometry,
    pub ranks: u32,
}

impl Partition {
    pub fn tiles_of(self, rank: u32) -> Range<u32> {
        let first = |rank: u32| {
            let ipu = u64::from(rank) * u64::from(self.geometry.ipus) / u64::from(self.ranks);
            ipu as u32 * self.geometry.tiles_per_ipu
        };
        first(rank)..first(rank + 1)
    }

    pub fn rank_of(self, tile: u32) -> u32 {
        let later = u64::from(tile / self.geometry.tiles_per_ipu + 1);
        ((later * u64::from(self.ranks) - 1) / u64::from(self.geometry.ipus)) as u32
    }
}

/// The part of `all`, which ascends, that is on `tiles`.
pub fn within<'a, W: std::borrow::Borrow<TileWork>>(all: &'a [W], tiles: &Range<u32>) -> &'a [W] {
    let before = |tile: u32| all.partition_point(|work| work.borrow().tile < tile);
    &all[before(tiles.start)..before(tiles.end)]
}
