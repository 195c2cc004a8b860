//! What a tile's memory and its shadow held before a phase, kept a block at a time.

use super::shadow::Shadow;
use std::cell::Cell;
use std::ops::Range;
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_tile::Bytes;

const BLOCK_WORDS: usize = 64;
const BLOCK_BYTES: usize = 4 * BLOCK_WORDS;

pub struct Undo {
    /// A bit for each block.
    is_kept: [u64; (SIZE as usize / BLOCK_BYTES).div_ceil(64)],
    /// The index of each block that is kept, and then in that order their bytes and their cells.
    blocks: Vec<usize>,
    bytes: Vec<[u8; BLOCK_BYTES]>,
    cells: Vec<u64>,
}

impl Undo {
    pub fn new() -> Undo {
        Undo { is_kept: [0; _], blocks: Vec::new(), bytes: Vec::new(), cells: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.blocks.drain(..).for_each(|block| self.is_kept[block / 64] = 0);
        self.bytes.clear();
        self.cells.clear();
    }

    /// Must come before `words` first change.
    #[inline]
    pub fn keep(&mut self, words: Range<usize>, memory: &Bytes, shadow: Option<Shadow>) {
        for block in words.start / BLOCK_WORDS..words.end.div_ceil(BLOCK_WORDS) {
            if self.is_kept[block / 64] >> (block % 64) & 1 == 0 {
                self.is_kept[block / 64] |= 1 << (block % 64);
                self.blocks.push(block);
                self.bytes.push(memory.as_chunks().0[block]);
                if let Some(shadow) = shadow {
                    let cells = &shadow.cells.as_chunks::<BLOCK_WORDS>().0[block];
                    self.cells.extend(cells.iter().map(Cell::get));
                }
            }
        }
    }

    /// Addresses that are kept, around one that is.
    pub fn kept_around(&self, address: u32) -> Range<u32> {
        let block = (address - BASE) / BLOCK_BYTES as u32;
        let (bits, bit) = (self.is_kept[block as usize / 64], block % 64);
        let (below, above) = ((bits << (63 - bit)).leading_ones(), (bits >> bit).trailing_ones());
        let [start, end] = [block + 1 - below, block + above];
        BASE + start * BLOCK_BYTES as u32..BASE + end * BLOCK_BYTES as u32
    }

    pub fn restore(&self, memory: &mut Bytes, shadow: Option<Shadow>) {
        for (&block, bytes) in self.blocks.iter().zip(&self.bytes) {
            memory.as_chunks_mut().0[block] = *bytes;
        }
        let Some(shadow) = shadow else { return };
        for (block, cells) in self.blocks.iter().zip(self.cells.chunks(BLOCK_WORDS)) {
            let places = shadow.cells[block * BLOCK_WORDS..].iter();
            places.zip(cells).for_each(|(place, cell)| place.set(*cell));
        }
    }
}
