//! From elements of variables to bytes on tiles.
//!
//! All the elements that a variable has on one tile form one chunk, in the variable's order. A
//! block of a grid is therefore contiguous on its tile, though its rows are not in the variable.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tremula_graph::{Placing, Tensor, VariableId, Workload};
use tremula_image::Region;

/// Runs of bytes, of which a tensor usually has one.
pub type Regions = SmallVec<[Region; 1]>;

/// What one tile holds of one variable.
pub struct Chunk {
    pub variable: VariableId,
    pub tile: u32,
    pub bytes: u64,
    pub placing: Placing,
    pub address: u32,
}

/// Consecutive elements of a variable that lie in one chunk.
struct Span {
    start: usize,
    end: usize,
    chunk: u32,
    offset: u32,
}

pub struct Layout {
    pub chunks: Vec<Chunk>,
    /// For each variable, ascending. Variables that no program reaches have none.
    spans: Vec<Vec<Span>>,
}

impl Layout {
    /// Cuts the `used` variables into chunks, which have no addresses yet.
    pub fn new(workload: &Workload, used: &[bool]) -> Self {
        let mut chunks: Vec<Chunk> = Vec::new();
        let mut spans = Vec::with_capacity(used.len());
        for (index, variable) in workload.variables().iter().enumerate() {
            let size = u64::from(variable.tensor.element_type().size());
            let mut chunk_of_tile = FxHashMap::default();
            let intervals =
                variable.tiles.iter().filter(|_| used[index]).map(|(interval, tile)| {
                    let number = *chunk_of_tile.entry(tile).or_insert_with(|| {
                        let placing = Placing { alignment: 4, interleaved: false };
                        chunks.push(Chunk {
                            variable: VariableId(index as u32),
                            tile,
                            bytes: 0,
                            placing,
                            address: 0,
                        });
                        chunks.len() - 1
                    });
                    let chunk = &mut chunks[number];
                    // An offset that does not fit is never used: its tile is refused as too full.
                    let offset = chunk.bytes as u32;
                    chunk.bytes += interval.len() as u64 * size;
                    if chunk.bytes >= 8 {
                        chunk.placing.alignment = 8;
                    }
                    Span { start: interval.start, end: interval.end, chunk: number as u32, offset }
                });
            spans.push(intervals.collect());
        }
        Self { chunks, spans }
    }

    /// Places the chunk under `tensor` as a field on `tile` demands, if that lets the field be
    /// connected in place.
    pub fn demand(&mut self, tensor: &Tensor, tile: u32, placing: Placing) {
        let mut pieces: SmallVec<[(u32, u32, u32); 2]> = SmallVec::new();
        self.for_each_piece(tensor, |chunk, offset, bytes| match pieces.last_mut() {
            Some(last) if (last.0, last.1.wrapping_add(last.2)) == (chunk, offset) => {
                last.2 = last.2.wrapping_add(bytes)
            }
            _ => pieces.push((chunk, offset, bytes)),
        });
        if let [(chunk, offset, _)] = pieces[..]
            && let chunk = &mut self.chunks[chunk as usize]
            && chunk.tile == tile
            && offset.is_multiple_of(placing.alignment)
        {
            chunk.placing.alignment = chunk.placing.alignment.max(placing.alignment);
            chunk.placing.interleaved |= placing.interleaved;
        }
    }

    /// The bytes of `tensor` in row-major order, in the longest runs.
    pub fn regions(&self, tensor: &Tensor) -> Regions {
        let mut regions = Regions::new();
        let mut last_chunk = None;
        self.for_each_piece(tensor, |number, offset, bytes| {
            let chunk = &self.chunks[number as usize];
            let address = chunk.address + offset;
            // Runs never join across chunks, so that nothing depends on which are neighbours.
            match regions.last_mut() {
                Some(last)
                    if last_chunk == Some(number) && last.address + last.bytes == address =>
                {
                    last.bytes += bytes
                }
                _ => regions.push(Region { tile: chunk.tile, address, bytes }),
            }
            last_chunk = Some(number);
        });
        regions
    }

    /// Visits a chunk, an offset into it and a length in bytes.
    fn for_each_piece(&self, tensor: &Tensor, mut visit: impl FnMut(u32, u32, u32)) {
        let size = tensor.element_type().size() as usize;
        tensor.for_each_region(|region| {
            let spans = &self.spans[region.variable.index()];
            let first = spans.partition_point(|span| span.end <= region.start);
            for span in spans[first..].iter().take_while(|span| span.start < region.end) {
                let (start, end) = (span.start.max(region.start), span.end.min(region.end));
                let offset = span.offset.wrapping_add(((start - span.start) * size) as u32);
                visit(span.chunk, offset, ((end - start) * size) as u32);
            }
        });
    }
}
