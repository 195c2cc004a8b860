//! What a machine that holds a part of a device knows of the rest.

use super::crossing::Crossing;
use super::link::Wire;
use super::partition::{self, Partition};
use crate::sample::{Replay, Replayer};
use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;
use tremula_image::{ComputeSet, Region, TileWork};
use tremula_observe::{Fault, Observers};

/// All ranks must call the same methods in the same order. Of a list of regions, rank 0 gives all,
/// and each of the others its own.
pub struct Peers {
    pub wire: Arc<Wire>,
    pub partition: Partition,
    /// The tiles of this rank.
    pub own: Range<u32>,
    /// One for each exchange.
    pub crossings: Vec<Crossing>,
    /// Whether rank 0 keeps a [`Record`](crate::Record).
    pub records: bool,
}

impl Peers {
    /// This rank's part of `work`, which ascends.
    pub fn own_work<'a, W: Borrow<TileWork>>(&self, work: &'a [W]) -> &'a [W] {
        partition::within(work, &self.own)
    }

    /// Whether `region` belongs in the lists that this rank gives.
    pub fn lists(&self, region: &Region) -> bool {
        self.wire.rank == 0 || self.own.contains(&region.tile)
    }

    /// Lets rank 0 `check` whether `regions` are defined, wherever they lie.
    pub fn examine(
        &self,
        observers: &Observers,
        regions: &[Region],
        check: impl FnOnce() -> Result<(), Box<Fault>>,
    ) -> Result<(), Box<Fault>> {
        if self.wire.rank > 0 {
            self.wire.send(0, &observers.export(regions));
            return Ok(());
        }
        for rank in 1..self.wire.ranks {
            let tiles = self.partition.tiles_of(rank);
            let theirs = regions.iter().filter(|one| tiles.contains(&one.tile));
            observers.import(&Vec::from_iter(theirs.copied()), self.wire.receive(rank));
        }
        check()
    }

    /// Lets rank 0 `choose` tiles of `set` to replay, each on the rank that holds it.
    pub fn sample(&self, set: &ComputeSet, here: Replayer, choose: impl FnOnce(Replayer)) {
        let wire = &self.wire;
        if wire.rank > 0 {
            while let Some(tile) = wire.receive::<Option<u32>>(0) {
                wire.send(0, &here(&partition::within(&set.tiles, &(tile..tile + 1))[0]));
            }
            return;
        }
        choose(&|work| match self.partition.rank_of(work.tile) {
            0 => here(work),
            rank => {
                wire.send(rank, &Some(work.tile));
                wire.receive::<Replay>(rank)
            }
        });
        wire.announce(&None::<u32>);
    }
}
