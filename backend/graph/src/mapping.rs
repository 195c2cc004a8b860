//! Which tile holds which elements.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Graph, Result, Tensor, VertexId, ensure, error};

/// For each tile that holds part of a tensor, its intervals of the flattened tensor, ascending.
pub type TileMapping = BTreeMap<u32, Vec<Range<usize>>>;

/// Gives disjoint intervals a number each. Neighbours with the same number are kept joined.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IntervalMap {
    ends_and_values: BTreeMap<usize, (usize, u32)>,
}

impl IntervalMap {
    /// Gives `range` the number `value`, whatever it had before.
    pub fn set(&mut self, range: Range<usize>, value: u32) {
        if range.is_empty() {
            return;
        }
        let (mut start, mut end) = (range.start, range.end);
        let map = &mut self.ends_and_values;
        let mut limit = range.end + 1;
        while let Some((&old_start, &(old_end, old))) = map.range(..limit).next_back()
            && old_end >= range.start
        {
            map.remove(&old_start);
            if old == value {
                (start, end) = (start.min(old_start), end.max(old_end));
            } else {
                if old_end > range.end {
                    map.insert(range.end, (old_end, old));
                }
                if old_start < range.start {
                    map.insert(old_start, (range.start, old));
                }
            }
            limit = old_start;
        }
        map.insert(start, (end, value));
    }

    /// All intervals, ascending.
    pub fn iter(&self) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.ends_and_values.iter().map(|(&start, &(end, value))| (start..end, value))
    }

    /// The parts of `range` that have a number, ascending.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, u32)> {
        let first =
            self.ends_and_values.range(..=range.start).next_back().map_or(0, |(&start, _)| start);
        let candidates = self.ends_and_values.range(first..range.end);
        let clipped = candidates.map(move |(&start, &(end, value))| {
            (start.max(range.start)..end.min(range.end), value)
        });
        clipped.filter(|(part, _)| !part.is_empty())
    }
}

impl Graph<'_> {
    /// Puts all of `tensor` on `tile`.
    pub fn set_tile(&mut self, tensor: &Tensor, tile: u32) -> Result<()> {
        self.check_owns(tensor)?;
        let tile = self
            .tiles
            .to_replica(tile)
            .map_err(|e| e.within(format_args!("cannot map {tensor}")))?;
        let variables = &mut self.workload.variables;
        tensor.unordered().for_each_region(|region| {
            variables[region.variable.index()].tiles.set(region.range(), tile)
        });
        Ok(())
    }

    /// Puts each interval of the flattened `tensor` on its tile.
    pub fn set_tile_mapping(&mut self, tensor: &Tensor, mapping: &TileMapping) -> Result<()> {
        let flat = tensor.flatten();
        for (&tile, intervals) in mapping {
            for interval in intervals {
                self.set_tile(&flat.slice(interval.clone(), 0)?, tile)?;
            }
        }
        Ok(())
    }

    /// Makes `vertex` run on `tile`.
    pub fn set_vertex_tile(&mut self, vertex: VertexId, tile: u32) -> Result<()> {
        self.vertex(vertex)?;
        let name =
            |e: crate::Error| e.within(format_args!("cannot map {}", self.describe_vertex(vertex)));
        self.workload.vertices[vertex.index()].tile =
            Some(self.tiles.to_replica(tile).map_err(name)?);
        Ok(())
    }

    /// Where the elements of `tensor` are. All of them must be mapped.
    pub fn tile_mapping(&self, tensor: &Tensor) -> Result<TileMapping> {
        let (mapping, complete) = self.partial_tile_mapping(tensor)?;
        ensure!(complete, TileMapping, "{tensor} has elements that are not mapped to a tile");
        Ok(mapping)
    }

    /// Where the mapped elements of `tensor` are, and whether that is all of them.
    pub fn partial_tile_mapping(&self, tensor: &Tensor) -> Result<(TileMapping, bool)> {
        self.check_owns(tensor)?;
        let mut mapping = TileMapping::new();
        let (mut position, mut mapped) = (0, 0);
        tensor.for_each_region(|region| {
            for (part, tile) in self.variables[region.variable.index()].tiles.within(region.range())
            {
                let start = position + part.start - region.start;
                let intervals = mapping.entry(tile).or_default();
                match intervals.last_mut() {
                    Some(last) if last.end == start => last.end += part.len(),
                    _ => intervals.push(start..start + part.len()),
                }
                mapped += part.len();
            }
            position += region.range().len();
        });
        let own = |(tile, intervals)| Ok((self.tiles.from_replica(tile)?, intervals));
        let mapping: Result<TileMapping> = mapping.into_iter().map(own).collect();
        Ok((mapping.map_err(|e| e.within(tensor))?, mapped == position))
    }

    /// The tile of the first element of `tensor`.
    pub fn first_tile(&self, tensor: &Tensor) -> Result<u32> {
        let mapping = self.tile_mapping(&tensor.flatten().slice(0..1, 0)?)?;
        mapping.into_keys().next().ok_or_else(|| error!(TileMapping, "{tensor} is on no tile"))
    }
}
