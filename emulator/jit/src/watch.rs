//! Translated code that follows taints through registers and memory, for a watcher.
//!
//! What a taint means is the [`Watcher`]'s business. It gives a [`Probe`] for each group, which
//! is the usual case of [`Watcher::follow`] in a form that can be translated.

use std::ops::Range;
use tremula_tile::{Bytes, Cpu, Stop};

/// The taint that a group leaves in one register.
#[derive(Clone, Copy, Debug)]
pub enum Flow {
    /// None.
    Clear,
    /// One about all its bits, if it is computed from any.
    Computed {
        /// The registers. The first that has a taint gives it.
        sources: u32,
        /// The address of the instruction that uses them.
        pc: u32,
    },
    /// That of a register, about bits that have moved.
    Moved {
        /// The register.
        from: usize,
        /// To the left, or if negative to the right.
        shift: i32,
        /// The bits that are kept after that.
        mask: u32,
    },
    /// That of the exclusive or of two registers. Where both have the same `origin`, their bits cancel.
    /// Where they have different ones, the first is kept with [`Taint::MIXED`](crate::Taint::MIXED).
    Flipped([usize; 2]),
}

/// What a group does to memory.
#[derive(Clone, Copy, Debug)]
pub enum MemoryEffect {
    /// The accesses of its main instruction, with the index of the window for a store.
    Accesses(usize),
    /// It starts a routine that stores so many bytes at `$m0`, with that window.
    Routine(u32, usize),
    /// It opens a stack frame: the register that holds the top, and the size.
    Frame(usize, u32),
}

/// How to follow one group. If anything is unusual, [`Watcher::follow`] does so instead.
#[derive(Debug, Default)]
pub struct Probe {
    /// The registers in which a taint is unusual.
    pub certain: u32,
    /// What it does to memory.
    pub effect: Option<MemoryEffect>,
    /// Each with its register. All take the taints from before the group.
    pub flows: Vec<(usize, Flow)>,
}

/// What translated code does for its watcher. With neither cells nor marks there are no taints:
/// only stores and frames are looked at, and the interpreter takes those that are not agreed to.
pub struct Watching {
    /// Whether words have cells.
    pub cells: bool,
    /// Whether accesses keep [`marks`](crate::WatchState::marks) and [`stores`](crate::WatchState::stores).
    pub marks: bool,
    /// For the group at an address.
    pub probe: Box<dyn Fn(u32) -> Probe + Send + Sync>,
}

impl Watching {
    pub(crate) fn has_taints(&self) -> bool {
        self.cells || self.marks
    }
}

/// Where one access of a loop reaches. It starts in tile memory on every pass.
#[derive(Clone, Copy, Debug)]
pub struct Sweep {
    /// The address of its bundle.
    pub pc: u32,
    /// Where it reaches on the first pass.
    pub start: u32,
    /// How much further on each next.
    pub stride: i32,
    /// Its size, which is whole words.
    pub bytes: u32,
    /// Whether it stores.
    pub is_store: bool,
}

/// The first passes of a `rpt`, or of a loop that ends in `brnzdec`, run as one.
/// If there are taints, none loads what one has stored.
pub struct Passes<'a> {
    /// The addresses of its groups.
    pub body: Range<u32>,
    /// How many passes.
    pub count: u32,
    /// The accesses, in the order of the body. Without taints, only the stores.
    pub sweeps: &'a [Sweep],
}

/// Answers for one tile.
pub trait Watcher {
    /// Comes before each group that translated code has not followed itself.
    fn follow(&mut self, cpu: &mut Cpu) -> Result<(), Stop>;

    /// Whether a store that missed its window, at any address, is usual. It may move that window.
    fn may_store(&mut self, memory: &Bytes, address: u32, bytes: u32, window: usize) -> bool;

    /// Follows the opening of a stack frame of `bytes` below `top`, unless that is unusual.
    fn open_frame(&mut self, memory: &Bytes, pc: u32, top: u32, bytes: u32) -> bool;

    /// How many of `passes` may run as one. Those are not followed again, unless they then run one by one.
    fn permit(&mut self, memory: &Bytes, passes: &Passes) -> u32;
}
