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
/// A word of memory has a cell. That is [`Taint::CLEAN`], or the `origin` of a taint of all of it,
/// or zero for [`WatchState::blank`]. Any other cell, and any `origin` that has a bit of `CLEAN`, is for
/// the watcher alone.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Taint {
    /// Zero if there is none.
    pub origin: u64,
    /// The bits that it is about, if there is one.
    pub bits: u32,
}

impl Taint {
    /// The cell of a word that is untainted.
    pub const CLEAN: u64 = 0xf;
    /// Computing flips the bits of one of [`WatchState::uses`] in an `origin` that has this bit.
    pub const UNUSED: u64 = 1 << 63;
    /// An `origin` with this bit stands for several, so that it does not cancel itself.
    pub const MIXED: u64 = 1 << 41;
    /// How much the `origin` of a zero cell grows from one word to the next.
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
pub struct WatchState {
    /// By register.
    pub taints: [Cell<Taint>; 32],
    /// Each is the start and length of bytes that the stores which use it may reach.
    pub windows: [Cell<[u32; 2]>; WatchState::WINDOWS],
    /// For loads, and for stores.
    pub markings: [Cell<Marking>; 2],
    /// The `origin` that a zero cell of the first word stands for.
    pub blank: Cell<u64>,
    /// The group at which translated code last stopped, having followed it, and the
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
    /// By the address of an instruction. Unless it has [`Taint::UNUSED`], its use is unusual.
    pub uses: Words<u64>,
}

impl WatchState {
    /// How many windows there are.
    pub const WINDOWS: usize = 32;

    /// All zeros. The host commits only the pages that are touched.
    pub fn new() -> Box<WatchState> {
        // SAFETY: it holds only numbers and a raw pointer, for which zeros are valid.
        unsafe { Box::new_zeroed().assume_init() }
    }

    /// The address of that group, and the cycle of its issue.
    pub(crate) fn last_followed(&self) -> (u32, u64) {
        (self.pc.get(), self.deadline.get().wrapping_sub(self.left.get()))
    }
}
