//! Which bytes of a tile's memory hold something, and where the others came from.

use super::wide::widely;
use std::ops::Range;
use tremula_isa::memory_map::BASE;
use tremula_jit::{Taint, Words, word_index};

/// The bits of a cell that say which of its word's bytes are defined. The rest is an [`Origin`].
pub const DEFINED: u64 = Taint::CLEAN;
/// The fields of an origin: a word, its tile, [`Taint::MIXED`], this flag, and the first use
/// counted from one. Without one, it has [`Taint::UNUSED`].
const TILE: u64 = 1 << 22;
const FRAME: u64 = 1 << 42;
const USE: u64 = 1 << 43;
/// How many places of first use can be told apart.
pub const MAX_USES: usize = (Taint::UNUSED / USE - 1) as usize;

/// Where undefined bytes came from, and what first computed with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin(pub u64);

impl Origin {
    pub fn memory(tile: u32, address: u32) -> Origin {
        Origin(
            Taint::UNUSED + u64::from(tile) * TILE + word_index(address) as u64 * Taint::NEXT_WORD,
        )
    }

    /// The stack frame that the instruction at `pc` opened.
    pub fn frame(tile: u32, pc: u32) -> Origin {
        Origin(Origin::memory(tile, pc).0 | FRAME)
    }

    /// The tile, the address, and whether that is of an instruction that opened a frame.
    pub fn source(self) -> (u32, u32, bool) {
        let (tile, word) = (self.0 % Taint::MIXED / TILE, self.0 % TILE / Taint::NEXT_WORD);
        (tile as u32, BASE + 4 * word as u32, self.0 & FRAME != 0)
    }

    /// `None` while the bytes have only been moved.
    pub fn first_use(self) -> Option<usize> {
        ((self.0 % Taint::UNUSED / USE) as usize).checked_sub(1)
    }

    /// The same bytes, with another first use or none.
    pub fn with_first_use(self, index: Option<usize>) -> Origin {
        let unused = Origin(self.0 % USE + Taint::UNUSED);
        index.map_or(unused, |index| Origin(unused.0 ^ Origin::use_bits(index)))
    }

    /// The bits of an unused origin that the use of that index flips.
    pub fn use_bits(index: usize) -> u64 {
        Taint::UNUSED + (index as u64 + 1) * USE
    }
}

/// The words that the `bytes` from `address` touch.
#[inline(always)]
pub fn span(address: u32, bytes: u32) -> Range<usize> {
    word_index(address)..word_index(address + bytes + 3)
}

/// Each of those, with a bit for each of its bytes that they touch.
#[inline(always)]
pub fn words(address: u32, bytes: u32) -> impl Iterator<Item = (usize, u8)> {
    let (start, end) = (address - BASE, address - BASE + bytes);
    span(address, bytes).map(move |word| {
        let at = 4 * word as u32;
        (word, (1 << (end - at).min(4)) - (1 << start.saturating_sub(at)))
    })
}

/// All the bits of the bytes that have a bit in `bytes`.
#[inline(always)]
pub fn bits_of(bytes: u8) -> u32 {
    ((u32::from(bytes & 0xf) * 0x20_4081) & 0x0101_0101) * 0xff
}

/// A bit for each byte that a taint touches.
#[inline(always)]
pub fn bytes_of(taint: Taint) -> u8 {
    let bytes = if taint.origin == 0 { [0; 4] } else { taint.bits.to_le_bytes() };
    bytes.iter().rev().fold(0, |all, byte| all << 1 | u8::from(*byte != 0))
}

/// The taint of the word that has this cell, which is not zero.
#[inline(always)]
pub fn taint_of(cell: u64) -> Taint {
    Taint { origin: cell & !DEFINED, bits: bits_of(!cell as u8) }
}

/// The cell of a word of which there is this taint.
#[inline(always)]
pub fn cell_of(taint: Taint) -> u64 {
    taint.origin & !DEFINED | u64::from(!bytes_of(taint)) & DEFINED
}

/// A cell for each word. One with no origin is its own.
#[derive(Clone, Copy)]
pub struct Shadow<'a> {
    pub tile: u32,
    pub cells: &'a Words<u64>,
}

impl Shadow<'_> {
    /// `cell`, which is that of `word`, with its origin unless it is defined.
    #[inline(always)]
    fn completed(self, word: usize, cell: u64) -> u64 {
        let own = Origin::memory(self.tile, BASE).0 + word as u64 * Taint::NEXT_WORD;
        cell | if cell < DEFINED { own } else { 0 }
    }

    /// The cell of `word`, with its origin unless it is defined.
    #[inline(always)]
    pub fn cell(self, word: usize) -> u64 {
        self.completed(word, self.cells[word].get())
    }

    /// Fills `cells` with the same for the words from `first` on.
    #[inline(always)]
    pub fn read(self, first: usize, cells: &mut [u64]) {
        let own = &self.cells[first..][..cells.len()];
        widely(own.len(), || {
            for (index, (cell, own)) in cells.iter_mut().zip(own).enumerate() {
                *cell = self.completed(first + index, own.get());
            }
        });
    }

    /// Whether all of each of `words` is defined.
    #[inline(always)]
    pub fn are_defined(self, words: Range<usize>) -> bool {
        let cells = &self.cells[words];
        widely(cells.len(), || cells.iter().fold(DEFINED, |all, cell| all & cell.get())) == DEFINED
    }

    /// Gives the `bytes` of a word the state that they have in `cell`.
    #[inline(always)]
    pub fn write(self, word: usize, bytes: u8, cell: u64) {
        let (old, bytes) = (self.cells[word].get(), u64::from(bytes));
        let defined = (old & !bytes | cell & bytes) & DEFINED;
        let origin = if !cell & bytes == 0 { old } else { cell } & !DEFINED;
        self.cells[word].set(if defined == DEFINED { DEFINED } else { defined | origin });
    }

    #[inline(always)]
    pub fn fill(self, words: Range<usize>, cell: u64) {
        let cells = &self.cells[words];
        widely(cells.len(), || cells.iter().for_each(|one| one.set(cell)));
    }

    #[inline(always)]
    pub fn define(self, address: u32, bytes: u32) {
        match (address | bytes).is_multiple_of(4) {
            true => self.fill(span(address, bytes), DEFINED),
            false => words(address, bytes).for_each(|(word, mask)| self.write(word, mask, DEFINED)),
        }
    }

    /// Makes whole words undefined. With no `origin`, each is its own.
    pub fn forget(self, range: Range<u32>, origin: Option<Origin>) {
        self.fill(span(range.start, range.len() as u32), origin.map_or(0, |origin| origin.0));
    }

    #[inline(always)]
    pub fn is_defined(self, address: u32) -> bool {
        self.cells[word_index(address)].get() >> (address % 4) & 1 != 0
    }
}
