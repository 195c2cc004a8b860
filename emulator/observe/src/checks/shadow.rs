//! Which bytes of a tile's memory hold something, and where the others came from.

use std::ops::Range;
use tremula_isa::memory_map::{BASE, SIZE};

/// The bits of a cell that say which of its word's bytes are defined.
const DEFINED: u64 = 0xf;
const TILE_SHIFT: u32 = 4;
const ADDRESS_SHIFT: u32 = 24;
const FRAME: u64 = 1 << 42;
const USE_SHIFT: u32 = 43;
/// How many places of first use can be told apart.
pub const MAX_USES: usize = (1 << (64 - USE_SHIFT)) - 1;

/// Where undefined bytes came from, and what first computed with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(u64);

impl Origin {
    pub fn memory(tile: u32, address: u32) -> Origin {
        Origin(u64::from(tile) << TILE_SHIFT | u64::from(address / 4) << ADDRESS_SHIFT)
    }

    /// The stack frame that the instruction at `pc` opened.
    pub fn frame(tile: u32, pc: u32) -> Origin {
        Origin(Origin::memory(tile, pc).0 | FRAME)
    }

    /// The tile, the address, and whether that is of an instruction that opened a frame.
    pub fn source(self) -> (u32, u32, bool) {
        let field = |from: u32, to: u32| (self.0 >> from) as u32 % (1 << (to - from));
        (
            field(TILE_SHIFT, ADDRESS_SHIFT),
            4 * field(ADDRESS_SHIFT, FRAME.ilog2()),
            self.0 & FRAME != 0,
        )
    }

    /// `None` while the bytes have only been moved.
    pub fn first_use(self) -> Option<usize> {
        ((self.0 >> USE_SHIFT) as usize).checked_sub(1)
    }

    pub fn used_at(self, index: usize) -> Origin {
        Origin(self.0 | (index as u64 + 1) << USE_SHIFT)
    }
}

/// Each word of memory that the `bytes` from `address` touch, with a bit for each of its bytes.
#[inline(always)]
pub fn words(address: u32, bytes: u32) -> impl Iterator<Item = (usize, u8)> {
    let (start, end) = (address - BASE, address - BASE + bytes);
    (start / 4..end.div_ceil(4)).map(move |word| {
        let (low, high) = (start.saturating_sub(4 * word), (end - 4 * word).min(4));
        (word as usize, (1 << high) - (1 << low))
    })
}

/// A cell for each word. A zero one is undefined, and its own origin.
pub struct Shadow {
    pub tile: u32,
    pub cells: Box<[u64]>,
}

impl Shadow {
    pub fn new(tile: u32) -> Shadow {
        Shadow { tile, cells: vec![0; SIZE as usize / 4].into() }
    }

    /// The cells of a range that is whole words.
    #[inline(always)]
    fn whole(address: u32, bytes: u32) -> Option<Range<usize>> {
        let first = (address - BASE) as usize / 4;
        (address | bytes).is_multiple_of(4).then_some(first..first + bytes as usize / 4)
    }

    #[inline(always)]
    pub fn is_defined(&self, address: u32, bytes: u32) -> bool {
        match Shadow::whole(address, bytes) {
            Some(cells) if bytes == 4 => self.cells[cells.start] & DEFINED == DEFINED,
            Some(cells) => {
                self.cells[cells].iter().fold(DEFINED, |all, cell| all & cell) == DEFINED
            }
            None => words(address, bytes).all(|(word, mask)| !self.cells[word] as u8 & mask == 0),
        }
    }

    #[inline(always)]
    pub fn define(&mut self, address: u32, bytes: u32) {
        match Shadow::whole(address, bytes) {
            Some(cells) if bytes == 4 => self.cells[cells.start] = DEFINED,
            Some(cells) => self.cells[cells].fill(DEFINED),
            None => {
                words(address, bytes).for_each(|(word, mask)| self.cells[word] |= u64::from(mask))
            }
        }
    }

    /// Makes whole words undefined. With no `origin`, each is its own.
    pub fn forget(&mut self, range: Range<u32>, origin: Option<Origin>) {
        let cells = (range.start - BASE) as usize / 4..(range.end - BASE).div_ceil(4) as usize;
        self.cells[cells].fill(origin.map_or(0, |origin| origin.0));
    }

    /// `None` if the byte at `address` is defined.
    pub fn byte(&self, address: u32) -> Option<Origin> {
        let cell = self.cells[(address - BASE) as usize / 4];
        (cell >> (address % 4) & 1 == 0).then(|| match cell & !DEFINED {
            0 => Origin::memory(self.tile, address),
            origin => Origin(origin),
        })
    }

    pub fn set_byte(&mut self, address: u32, origin: Option<Origin>) {
        let (cell, bit) = (&mut self.cells[(address - BASE) as usize / 4], 1 << (address % 4));
        *cell = origin.map_or(*cell | bit, |origin| *cell & DEFINED & !bit | origin.0);
    }
}
