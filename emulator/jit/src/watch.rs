//! Translated code that asks before it reaches memory.

use std::ops::Range;
use tremula_tile::{Bytes, Cpu, Stop, Transfer};

/// What translated code asks about. It always asks about stores.
#[derive(Clone, Debug)]
pub struct Watching {
    /// Whether it asks about loads.
    pub loads: bool,
    /// Whether it asks about each stack frame that it opens.
    pub frames: bool,
    /// Routines that store so many bytes at `$m0`. It asks about that on entry, and not inside.
    pub routines: Vec<(Range<u32>, u32)>,
}

/// Answers for one tile. It may be asked twice about one access, or about several as one.
pub trait Watcher {
    /// Whether translated code may run the present context.
    fn is_calm(&self) -> bool;

    /// Takes the place of [`Cpu::step`].
    fn step(&mut self, cpu: &mut Cpu) -> Result<Transfer, Stop>;

    /// Whether translated code may load these bytes of tile memory. If not, [`Watcher::step`] will.
    fn load(&mut self, address: u32, bytes: u32) -> bool;

    /// The same for a store by the instruction at `pc`. A routine's address may be anything.
    fn store(&mut self, memory: &Bytes, pc: u32, address: u32, bytes: u32) -> bool;

    /// The same for the opening of a stack frame of `bytes` below `top`.
    fn open_frame(&mut self, pc: u32, top: u32, bytes: u32) -> bool;
}
