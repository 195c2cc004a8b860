//! From elements of variables to bytes in blocks.
//!
//! All the elements that a variable has on one tile form one block, in the variable's order, unless
//! a constraint needs two of its parts in different banks. A box of a grid is therefore contiguous
//! on its tile, though its rows are not in the variable.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;
use tremula_graph::{Contents, Edge, Geometry, Stride, Strided, Tensor, VariableId, Workload};
use tremula_image::span_at;
use tremula_isa::memory_map::SIZE;

use crate::steps::Owner;

/// A tile with so many blocks keeps further constants that are equal only once. PopLibs puts the work lists
/// of all tiles on the first. Reports name each constant by itself until then.
const CROWDED: usize = 1024;

/// Memory on one tile that is given one address.
#[derive(Clone)]
pub struct Block {
    pub owner: Owner,
    pub bytes: u64,
    /// What fields demand. See [`Block::alignment`].
    pub least_alignment: u32,
    /// The addresses at which it may start.
    pub starts: RangeInclusive<u32>,
}

impl Block {
    pub const ANYWHERE: RangeInclusive<u32> = 0..=u32::MAX;

    pub fn new(owner: Owner, bytes: u64) -> Block {
        Block { owner, bytes, least_alignment: 4, starts: Block::ANYWHERE }
    }

    /// Whatever can be copied 64 bits at a time is aligned for that.
    pub fn alignment(&self) -> u32 {
        self.least_alignment.max(if self.bytes >= 8 { 8 } else { 4 })
    }
}

/// A byte of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub tile: u32,
    /// Among those of the tile.
    pub block: u32,
    pub offset: u32,
}

impl Place {
    pub fn at(self, offset: usize) -> Place {
        Place { offset: offset as u32, ..self }
    }

    pub fn advanced(self, bytes: usize) -> Place {
        Place { offset: self.offset.wrapping_add(bytes as u32), ..self }
    }

    pub fn is_in_block_of(self, other: Place) -> bool {
        (self.tile, self.block) == (other.tile, other.block)
    }
}

/// Consecutive bytes of a variable that lie in one block.
pub struct Span {
    /// Counted in the variable. It starts where the one before it ends.
    end: usize,
    place: Place,
}

fn start_of(spans: &[Span], index: usize) -> usize {
    index.checked_sub(1).map_or(0, |before| spans[before].end)
}

pub struct Layout {
    pub geometry: Geometry,
    /// For each variable, the size of its elements and its spans. One that no program reaches has none.
    variables: Vec<(usize, Vec<Span>)>,
    /// Whether some block is larger than a tile. Offsets then mean nothing, and nothing is moved.
    pub is_oversized: bool,
}

impl Layout {
    /// Cuts the `used` variables into the blocks of each tile. A new block begins at each of `cuts`,
    /// which are elements.
    pub fn new(
        workload: &Workload,
        used: &[bool],
        cuts: &BTreeSet<(VariableId, usize)>,
    ) -> (Layout, Vec<Vec<Block>>) {
        let geometry = workload.replica_geometry();
        let mut blocks: Vec<Vec<Block>> = vec![Vec::new(); geometry.tiles() as usize];
        let (mut variables, mut constants) = (Vec::with_capacity(used.len()), FxHashMap::default());
        for (owner, variable) in (0..).zip(workload.variables()) {
            let (size, id) = (variable.tensor.element_type().size() as usize, VariableId(owner));
            let mut cuts = cuts.range((id, 0)..=(id, usize::MAX)).map(|cut| cut.1).peekable();
            let intervals = || variable.tiles.iter().take_while(|_| used[owner as usize]);
            let mut spans = Vec::with_capacity(intervals().count());
            for (Range { mut start, end }, tile) in intervals() {
                let blocks_on_tile = blocks[tile as usize].len();
                if let Contents::Runs(runs) = &variable.contents
                    && blocks_on_tile >= CROWDED
                    && variable.is_constant()
                    && variable.is_initialised()
                    && (start, end, cuts.peek()) == (0, variable.tensor.len(), None)
                {
                    let new = Place { tile, block: blocks_on_tile as u32, offset: 0 };
                    let place = *constants.entry((tile, size, end, runs)).or_insert(new);
                    if place != new {
                        spans.push(Span { end: end * size, place });
                        break;
                    }
                }
                while start < end {
                    let own = &mut blocks[tile as usize];
                    if cuts.next_if_eq(&start).is_some()
                        || own.last().is_none_or(|last| last.owner != owner)
                    {
                        own.push(Block::new(owner, 0));
                    }
                    let (next, block) =
                        (cuts.peek().map_or(end, |cut| end.min(*cut)), own.len() - 1);
                    let place =
                        Place { tile, block: block as u32, offset: own[block].bytes as u32 };
                    own[block].bytes += ((next - start) * size) as u64;
                    spans.push(Span { end: next * size, place });
                    start = next;
                }
            }
            variables.push((size, spans));
        }
        let is_oversized = blocks.iter().flatten().any(|block| block.bytes > SIZE.into());
        (Layout { geometry, variables, is_oversized }, blocks)
    }

    /// Where a byte of `variable` lies, and the end of its span.
    pub fn locate(&self, variable: VariableId, byte: usize) -> (usize, Place) {
        let spans = &self.variables[variable.index()].1;
        let index = span_at(spans, |span| span.end as u64, byte as u64);
        (spans[index].end, spans[index].place.advanced(byte - start_of(spans, index)))
    }

    /// Where the spans that hold the bytes `extent` of `variable` lie, with their own extents.
    pub fn spans(
        &self,
        variable: VariableId,
        extent: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, Place)> {
        let spans = &self.variables[variable.index()].1;
        let first = spans.partition_point(|span| span.end <= extent.start);
        let end = spans.len().min(spans.partition_point(|span| span.end < extent.end) + 1);
        (first..end).map(|index| (start_of(spans, index)..spans[index].end, spans[index].place))
    }

    /// `elements` of `variable`, and their partners, as bytes.
    pub fn in_bytes(&self, variable: VariableId, elements: &Strided) -> Strided {
        let size = self.variables[variable.index()].0;
        let scaled = |one: &Stride| Stride {
            from: one.from * size as isize,
            to: one.to * size as isize,
            ..*one
        };
        let strides =
            elements.strides.iter().map(scaled).chain([Stride { count: size, from: 1, to: 1 }]);
        Strided::new(elements.from * size, elements.to * size, strides)
    }

    /// Cuts `bytes`, whose sources are in `variable`, into pieces whose sources are offsets in a block.
    pub fn cut(&self, variable: VariableId, bytes: Strided, mut visit: impl FnMut(Place, Strided)) {
        let locate = |byte| {
            let (end, place) = self.locate(variable, byte);
            (end, (byte, place))
        };
        bytes.cut_along(locate, |(byte, place), piece| {
            let place = place.advanced(piece.from - byte);
            visit(place, Strided { from: place.offset as usize, ..piece })
        });
    }

    /// Where `edge` starts, if it is one run of bytes on `tile`. It must not be empty.
    pub fn home(&self, edge: Edge, tile: u32) -> Option<Place> {
        let place = |(variable, element): (VariableId, usize)| {
            let size = self.variables[variable.index()].0;
            (self.locate(variable, element * size), size)
        };
        let ((end, first), size) = place(edge.element(0));
        match edge {
            _ if first.tile != tile => return None,
            Edge::Run(region) if region.end * size <= end => return Some(first),
            _ if place(edge.element(edge.len() - 1)).0.1
                != first.advanced((edge.len() - 1) * size) =>
            {
                return None;
            }
            _ => {}
        }
        let mut is_one_run = true;
        edge.for_each_strided(|variable, elements| {
            self.cut(variable, self.in_bytes(variable, &elements), |place, piece| {
                is_one_run &= place == first.advanced(piece.to)
                    && piece.strides.iter().all(|one| one.from == one.to)
            })
        });
        is_one_run.then_some(first)
    }

    /// Visits the bytes of `tensor` in row-major order, in runs that lie in one span.
    pub fn for_each_run(&self, tensor: &Tensor, mut visit: impl FnMut(Place, usize)) {
        let size = tensor.element_type().size() as usize;
        tensor.for_each_region(|region| {
            let (start, end) = (region.start * size, region.end * size);
            for (extent, place) in self.spans(region.variable, start..end) {
                let first = extent.start.max(start);
                visit(place.advanced(first - extent.start), extent.end.min(end) - first);
            }
        });
    }
}
