//! From a view to the contiguous regions of variables that it stands for.

use std::ops::Range;

use super::{Axis, Chain, Identity, Source, Tensor};
use crate::VariableId;

/// Consecutive elements of one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    /// The variable.
    pub variable: VariableId,
    /// The first element, counted in the variable's row-major order.
    pub start: usize,
    /// One past the last element.
    pub end: usize,
}

impl Region {
    /// The elements, as a range.
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Whether the two regions share an element.
    pub fn overlaps(&self, other: &Region) -> bool {
        self.variable == other.variable && self.start < other.end && other.start < self.end
    }

    /// What [`Tensor::regions_in_memory_order`] found, with each element only where it first is.
    pub fn without_repeats(mut regions: Vec<(Region, usize)>) -> Vec<(Region, usize)> {
        regions.dedup_by(|(next, position), (kept, _)| {
            let repeated = if kept.variable == next.variable {
                kept.end.clamp(next.start, next.end) - next.start
            } else {
                0
            };
            (next.start, *position) = (next.start + repeated, *position + repeated);
            next.start == next.end
        });
        regions
    }
}

type Visitor<'a> = dyn FnMut(&Identity, Range<usize>) + 'a;

impl Tensor {
    /// Calls `visit` with each longest contiguous region, in the view's row-major order.
    pub fn for_each_region(&self, mut visit: impl FnMut(Region)) {
        let mut pending: Option<Region> = None;
        self.walk(0..self.len(), &mut |variable, range| match &mut pending {
            Some(last) if last.variable == variable.id && last.end == range.start => {
                last.end = range.end
            }
            _ => {
                let region = Region { variable: variable.id, start: range.start, end: range.end };
                pending.replace(region).map(&mut visit);
            }
        });
        pending.map(visit);
    }

    /// The longest contiguous regions, in the view's row-major order.
    pub fn regions(&self) -> Vec<Region> {
        let mut regions = Vec::new();
        self.for_each_region(|region| regions.push(region));
        regions
    }

    /// The same as [`Tensor::regions`], with a region that follows itself given once, and how often.
    pub fn repeated_regions(&self) -> Vec<(Region, usize)> {
        let mut regions: Vec<(Region, usize)> = Vec::new();
        self.for_each_region(|region| match regions.last_mut() {
            Some((last, times)) if *last == region => *times += 1,
            _ => regions.push((region, 1)),
        });
        regions
    }

    /// A view of the same set of elements with as few regions as its strides allow, for callers
    /// to whom order and repetition mean nothing.
    pub fn unordered(&self) -> Tensor {
        let mut view = self.unbroadcast();
        for axis in view.axes.iter_mut().filter(|axis| axis.stride < 0 && axis.size > 0) {
            view.offset = view.offset.wrapping_add_signed(axis.stride * (axis.size as isize - 1));
            axis.stride = -axis.stride;
        }
        view.axes.sort_by_key(|axis| std::cmp::Reverse(axis.stride));
        view
    }

    /// Whether the elements are one region of one variable, in order.
    pub fn is_contiguous(&self) -> bool {
        let mut count = 0;
        self.for_each_region(|_| count += 1);
        count <= 1
    }

    /// Whether some element appears twice.
    pub fn contains_aliases(&self) -> bool {
        let view = self.unordered();
        view.len() < self.len()
            || view.sorted_regions().windows(2).any(|pair| pair[0].overlaps(&pair[1]))
    }

    /// Whether some element belongs to a constant.
    pub fn contains_constant(&self) -> bool {
        let view = self.unordered();
        let mut found = false;
        view.walk(0..view.len(), &mut |variable, _| found |= variable.constant);
        found
    }

    /// Whether every element can be written at once: no constants and no aliases.
    pub fn is_parallel_writeable(&self) -> bool {
        !self.contains_constant() && !self.contains_aliases()
    }

    /// Whether the two views share an element.
    pub fn intersects(&self, other: &Tensor) -> bool {
        let (ours, theirs) =
            (self.unordered().sorted_regions(), other.unordered().sorted_regions());
        let (mut i, mut j) = (0, 0);
        while let (Some(a), Some(b)) = (ours.get(i), theirs.get(j)) {
            if a.overlaps(b) {
                return true;
            }
            if a < b { i += 1 } else { j += 1 }
        }
        false
    }

    /// The regions within `ranges` of the flattened view, each with the position of its first
    /// element in that view, sorted by where they lie in their variables.
    pub fn regions_in_memory_order(
        &self,
        ranges: &[Range<usize>],
    ) -> crate::Result<Vec<(Region, usize)>> {
        let flat = self.flatten();
        let mut found = Vec::new();
        for range in ranges {
            let mut position = range.start;
            flat.slice(range.clone(), 0)?.for_each_region(|region| {
                found.push((region, position));
                position += region.range().len();
            });
        }
        found.sort_unstable();
        Ok(found)
    }

    fn sorted_regions(&self) -> Vec<Region> {
        let mut regions = self.regions();
        regions.sort_unstable();
        regions
    }

    /// Visits the elements `range` of the flattened view.
    fn walk(&self, range: Range<usize>, visit: &mut Visitor) {
        if !range.is_empty() {
            self.source.walk_axes(self.offset, &self.merged_axes(), range, visit);
        }
    }
}

impl Source {
    fn walk_axes(&self, offset: usize, axes: &[Axis], range: Range<usize>, visit: &mut Visitor) {
        match axes {
            [] | [Axis { stride: 1, .. }] => {
                let run = offset + range.start..offset + range.end;
                match self {
                    Source::Variable(identity) => visit(identity, run),
                    Source::Chain(chain) => chain.walk(run, visit),
                }
            }
            [outer, inner @ ..] => {
                let row: usize = inner.iter().map(|axis| axis.size).product();
                for index in range.start / row..range.end.div_ceil(row) {
                    let base = index * row;
                    let within = range.start.max(base) - base..range.end.min(base + row) - base;
                    let offset = offset.wrapping_add_signed(outer.stride * index as isize);
                    self.walk_axes(offset, inner, within, visit);
                }
            }
        }
    }
}

impl Chain {
    fn walk(&self, range: Range<usize>, visit: &mut Visitor) {
        let round_len = self.ends[self.ends.len() - 1];
        let mut position = range.start;
        while position < range.end {
            let (round, within) = (position / round_len, position % round_len);
            let part = self.ends.partition_point(|&end| end <= within);
            let start = if part == 0 { 0 } else { self.ends[part - 1] };
            let first = round * (self.ends[part] - start) + within - start;
            let count = (self.ends[part] - within).min(range.end - position);
            self.parts[part].walk(first..first + count, visit);
            position += count;
        }
    }
}
