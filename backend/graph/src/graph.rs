//! The builder of a workload, seen through all of its tiles or some of them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use crate::{Geometry, Result, Workload, ensure, error};

/// The tiles that a graph can use, numbered from zero.
#[derive(Clone, Debug)]
pub struct TileSet {
    geometry: Geometry,
    /// The replica's number for each tile, ascending or not; `None` when they are the same.
    members: Option<Arc<[u32]>>,
}

impl TileSet {
    pub(crate) fn all(geometry: Geometry) -> Self {
        Self { geometry, members: None }
    }

    /// The shape of the device that these tiles appear to be.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The set made of the given members of this one, in that order.
    pub fn subset(&self, tiles: impl IntoIterator<Item = u32>) -> Result<TileSet> {
        let mut members = Vec::new();
        let mut taken = vec![false; self.geometry.tiles() as usize];
        let mut per_ipu = vec![0; self.geometry.ipus as usize];
        for tile in tiles {
            members.push(self.to_replica(tile)?);
            let repeated = std::mem::replace(&mut taken[tile as usize], true);
            ensure!(!repeated, ObjectCreation, "a virtual graph lists tile {tile} twice");
            per_ipu[(tile / self.geometry.tiles_per_ipu) as usize] += 1;
        }
        per_ipu.retain(|&count| count > 0);
        ensure!(!members.is_empty(), ObjectCreation, "a virtual graph needs at least one tile");
        ensure!(
            per_ipu.iter().all(|&count| count == per_ipu[0]),
            ObjectCreation,
            "a virtual graph needs equally many tiles on each IPU that it spans, not {per_ipu:?}"
        );
        let geometry =
            Geometry { ipus: per_ipu.len() as u32, tiles_per_ipu: per_ipu[0], ..self.geometry };
        Ok(TileSet { geometry, members: Some(members.into()) })
    }

    /// The replica's number for one of these tiles.
    pub fn to_replica(&self, tile: u32) -> Result<u32> {
        let count = self.geometry.tiles();
        ensure!(tile < count, TileMapping, "there is no tile {tile}: the graph has {count} tiles");
        Ok(self.members.as_ref().map_or(tile, |members| members[tile as usize]))
    }

    /// This set's number for a tile of the replica.
    pub fn from_replica(&self, tile: u32) -> Result<u32> {
        let found = match &self.members {
            None => (tile < self.geometry.tiles()).then_some(tile as usize),
            Some(members) => members
                .binary_search(&tile)
                .ok()
                .or_else(|| members.iter().position(|&t| t == tile)),
        };
        let outside = || {
            error!(TileMapping, "tile {tile} of the top-level graph is outside this virtual graph")
        };
        found.map(|index| index as u32).ok_or_else(outside)
    }
}

/// Adds to a [`Workload`], with tile numbers that count within a [`TileSet`].
#[derive(Debug)]
pub struct Graph<'w> {
    pub(crate) workload: &'w mut Workload,
    pub(crate) tiles: TileSet,
}

impl<'w> Graph<'w> {
    /// A builder for `tiles`, which come from [`Graph::tile_set`] of the same workload.
    pub fn new(workload: &'w mut Workload, tiles: TileSet) -> Self {
        Self { workload, tiles }
    }

    /// The tiles that this graph can use.
    pub fn tile_set(&self) -> &TileSet {
        &self.tiles
    }

    /// How many tiles this graph can use.
    pub fn tiles(&self) -> u32 {
        self.tiles.geometry.tiles()
    }

    /// A builder for some of this graph's tiles, which it numbers from zero.
    pub fn virtual_graph(&mut self, tiles: impl IntoIterator<Item = u32>) -> Result<Graph<'_>> {
        Ok(Graph::new(self.workload, self.tiles.subset(tiles)?))
    }
}

impl Deref for Graph<'_> {
    type Target = Workload;

    fn deref(&self) -> &Workload {
        self.workload
    }
}

impl DerefMut for Graph<'_> {
    fn deref_mut(&mut self) -> &mut Workload {
        self.workload
    }
}
