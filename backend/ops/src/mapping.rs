//! Ways to share elements out between tiles and workers.

use std::ops::Range;

use tremula_graph::{ElementType, Graph, Result, Tensor, TileMapping, ensure};

/// The limits within which [`Split::apply`] shares out intervals, all in elements.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// Parts start at multiples of this.
    pub grain: usize,
    /// How many parts there may be, unless `max_per_part` needs more.
    pub parts: usize,
    /// How small a part may be, unless it is the only one.
    pub min_per_part: usize,
    /// How large a part may be.
    pub max_per_part: usize,
    /// How long one interval of a part may be.
    pub max_per_interval: usize,
}

/// The position of an interval, and a part of it.
pub type Piece = (usize, Range<usize>);

impl Split {
    /// Cuts `intervals`, taken in order, into as few near-equal parts as keep the largest small.
    pub fn apply(&self, intervals: &[Range<usize>]) -> Result<Vec<Vec<Piece>>> {
        let Self { grain, parts, min_per_part, max_per_part, max_per_interval } = *self;
        ensure!(
            grain > 0 && parts > 0 && max_per_part.min(max_per_interval) >= grain,
            Library,
            "cannot split regions within the limits {self:?}"
        );
        let total: usize = intervals.iter().map(Range::len).sum();
        let grains = total.div_ceil(grain);
        let mut largest = grains.div_ceil(parts).min(max_per_part / grain).max(1);
        if min_per_part > 0 {
            largest = largest.max(grains.div_ceil((grains / min_per_part.div_ceil(grain)).max(1)));
        }
        let count = grains.div_ceil(largest);
        let mut result = vec![Vec::new(); count];
        let (mut part, mut position) = (0, 0);
        for (index, mut rest) in intervals.iter().cloned().enumerate() {
            while !rest.is_empty() {
                let boundary = (part + 1) * grains / count * grain;
                let len = rest.len().min(boundary - position).min(max_per_interval / grain * grain);
                result[part].push((index, rest.start..rest.start + len));
                (rest.start, position) = (rest.start + len, position + len);
                part += usize::from(position == boundary);
            }
        }
        Ok(result)
    }
}

/// An even spread of consecutive elements over consecutive tiles.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    /// A tile gets at least this many elements, or none.
    pub min_per_tile: usize,
    /// A tile's share starts at a multiple of this.
    pub grain: usize,
    /// The first tile, counted from the last if not `ascending`.
    pub offset: u32,
    /// Whether later elements go to higher tiles.
    pub ascending: bool,
}

impl Linear {
    /// From tile 0 upwards, in whole 64-bit words, with at least 128 bytes on a tile.
    pub fn for_type(element: ElementType) -> Self {
        let size = element.size() as usize;
        Self { min_per_tile: 128 / size, grain: 8 / size, offset: 0, ascending: true }
    }

    /// The mapping of `len` elements onto `tiles` tiles.
    pub fn mapping(&self, len: usize, tiles: u32) -> Result<TileMapping> {
        let (max_per_part, max_per_interval) = (usize::MAX, usize::MAX);
        let split = Split {
            grain: self.grain,
            parts: tiles as usize,
            min_per_part: self.min_per_tile,
            max_per_part,
            max_per_interval,
        };
        let parts = (0..).zip(split.apply(std::slice::from_ref(&(0..len)))?).map(
            |(index, part): (u32, _)| {
                let tile = (index + self.offset % tiles) % tiles;
                (
                    if self.ascending { tile } else { tiles - 1 - tile },
                    part.into_iter().map(|(_, range)| range).collect(),
                )
            },
        );
        Ok(parts.collect())
    }

    /// Maps `tensor` over the tiles of `graph`.
    pub fn apply(&self, graph: &mut Graph, tensor: &Tensor) -> Result<()> {
        graph.set_tile_mapping(tensor, &self.mapping(tensor.len(), graph.tiles())?)
    }
}

/// The largest group size that divides the innermost dimension and every contiguous run of
/// `tensor` on a tile.
pub fn innermost_grouping(graph: &Graph, tensor: &Tensor) -> Result<usize> {
    let Some(&innermost) = tensor.shape().last().filter(|_| !tensor.is_empty()) else {
        return Ok(1);
    };
    let flat = tensor.flatten();
    let mut grouping = innermost;
    for interval in graph.tile_mapping(tensor)?.into_values().flatten() {
        flat.slice(interval, 0)?.for_each_region(|region| {
            let mut other = region.range().len();
            while other > 0 {
                (grouping, other) = (other, grouping % other);
            }
        });
    }
    Ok(grouping)
}
