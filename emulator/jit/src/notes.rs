//! What a watcher and its translations both read and write.

use std::cell::Cell;
use tremula_isa::memory_map::{BASE, SIZE};

/// Something for each word of a tile's memory.
pub type Words<T> = [Cell<T>; SIZE as usize / 4];

/// The index among [`Words`] of the word that holds `address`.
#[inline(always)]
pub fn word_index(address: u32) -> usize {
    (address.wrapping_sub(BASE) / 4) as usize
}

/// What is known against the value of a register.
///
/// A word of memory has a cell. That is [`Doubt::CLEAN`], or the `why` of a doubt about all of it,
/// or zero for [`Notes::blank`]. Any other cell, and any `why` that has a bit of `CLEAN`, is for
/// the watcher alone.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Doubt {
    /// Zero if there is none.
    pub why: u64,
    /// The bits that it is about, if there is one.
    pub bits: u32,
}

impl Doubt {
    /// The cell of a word that is free of doubt.
    pub const CLEAN: u64 = 0xf;
    /// Computing flips the bits of one of [`Notes::uses`] in a `why` that has this bit.
    pub const UNUSED: u64 = 1 << 63;
    /// A `why` with this bit stands for several, so that it does not cancel itself.
    pub const MIXED: u64 = 1 << 41;
    /// How much the `why` of a zero cell grows from one word to the next.
    pub const NEXT_WORD: u64 = 1 << 4;
}

/// What an access does to the mark of each word that it reaches.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Marking {
    /// Lesser marks are out of date, and count as this.
    pub floor: u32,
    /// The bits that it sets.
    pub own: u32,
    /// The bits that make it unusual.
    pub rivals: u32,
}

impl Marking {
    /// What becomes of `mark`.
    #[inline(always)]
    pub fn after(self, mark: u32) -> u32 {
        mark.max(self.floor) | self.own
    }
}

/// The state of the running context and its tile. All but the cells lasts from tile to tile.
#[repr(C)]
pub struct Notes {
    /// By register.
    pub doubts: [Cell<Doubt>; 32],
    /// Each is the start and length of bytes that the stores which use it may reach.
    pub windows: [Cell<[u32; 2]>; Notes::WINDOWS],
    /// For loads, and for stores.
    pub markings: [Cell<Marking>; 2],
    /// The `why` that a zero cell of the first word stands for.
    pub blank: Cell<u64>,
    /// The group at which translated code last stopped or began a loop, having followed it, and the
    /// cycles from it to the deadline.
    pub(crate) pc: Cell<u32>,
    pub(crate) left: Cell<u64>,
    pub(crate) deadline: Cell<u64>,
    /// Valid while translated code runs, if it was made to use cells.
    pub(crate) cells: Cell<*const Words<u64>>,
    /// See [`Marking`].
    pub marks: Words<u32>,
    /// The address of the last store to each word.
    pub stores: Words<u32>,
    /// By the address of an instruction. Unless it has [`Doubt::UNUSED`], its use is unusual.
    pub uses: Words<u64>,
}

impl Notes {
    /// How many windows there are.
    pub const WINDOWS: usize = 32;

    /// All zeros. The host commits only the pages that are touched.
    pub fn new() -> Box<Notes> {
        // SAFETY: it holds only numbers and a raw pointer, for which zeros are valid.
        unsafe { Box::new_zeroed().assume_init() }
    }

    /// The address of that group, and the cycle of its issue.
    pub(crate) fn last_followed(&self) -> (u32, u64) {
        (self.pc.get(), self.deadline.get().wrapping_sub(self.left.get()))
    }
}
