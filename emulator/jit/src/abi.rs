//! How translated code is entered, and how it leaves.

use crate::watch::Watcher;
use crate::watch_state::WatchState;
use std::mem::offset_of;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Cpu, Stop, Thread, Transfer, marks};

/// How many guest calls may be host calls at once. Deeper ones go through the engine.
pub const MAX_DEPTH: u64 = 256;
/// An entry of Cranelift's is a function's address, with the number of one of its entry points above it.
pub const ADDRESS_BITS: u32 = 48;

/// Why translated code has left. It is kept in the two low bits of the address at which it left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By a jump to a register. Whoever continues there charges the landing, and may yield.
    Jumped,
    /// For code that is not in this translation.
    Continue,
    /// At a yield point, with the quantum spent.
    Yield,
    /// Before a group that the interpreter must issue.
    Interpret,
}

/// A status with this bit is that of a worker which has exited. The next says whether with success.
pub const EXITED: u64 = 1 << 30;

#[repr(C)]
pub struct Left {
    /// An address and an [`Exit`].
    pub status: u64,
    pub budget: i64,
}

/// Where in a [`Thread`] translated code finds a register.
pub fn offset_of_register(register: usize) -> i32 {
    (offset_of!(Thread, registers) + 4 * register) as i32
}

/// The same for an accumulator.
pub fn offset_of_accumulator(index: usize) -> i32 {
    (offset_of!(Thread, unit.accumulators) + 4 * index) as i32
}

/// What the functions that translated code calls can reach.
pub struct Call<'a, 'b> {
    pub cpu: &'a mut Cpu<'b>,
    /// Both are there for every watched translation.
    pub watcher: Option<&'a mut dyn Watcher>,
    pub notes: Option<&'a WatchState>,
    /// If the context leaves footprints, where its [`marks`] would be if memory started at zero.
    pub marks: *mut u8,
}

/// Where the mark of a load or a store at address zero is, from [`Call::marks`].
pub fn offset_of_marks(is_store: bool) -> i32 {
    (if is_store { marks::STORES } else { marks::LOADS }) as i32
}

/// Where that of the weights is.
pub const OFFSET_OF_WEIGHTS_MARK: i32 = (marks::WEIGHTS + BASE as usize / 4) as i32;

impl<'a, 'b> Call<'a, 'b> {
    #[inline(always)]
    pub fn new(cpu: &'a mut Cpu<'b>) -> Self {
        let marks = cpu.memory.footprints.as_mut().map_or(std::ptr::null_mut(), |footprints| {
            footprints.marks().wrapping_sub(BASE as usize / 4)
        });
        Call { cpu, watcher: None, notes: None, marks }
    }

    /// Issues one group without translated code.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Transfer, Stop> {
        if self.watcher.is_some() && !self.cpu.is_about_to_pause() {
            self.follow()?;
        }
        self.cpu.step()
    }

    /// Must come before each group that the interpreter issues.
    #[inline(always)]
    fn follow(&mut self) -> Result<(), Stop> {
        let Call { cpu, watcher: Some(watcher), notes: Some(notes), .. } = self else {
            return Ok(());
        };
        let is_followed = notes.last_followed() == (cpu.thread.pc, cpu.thread.clock);
        if is_followed && cpu.thread.pc != 0 { Ok(()) } else { watcher.follow(cpu) }
    }
}

/// The budget is the cycles until the deadline. `memory` is where address zero would be.
pub type Function = unsafe extern "C" fn(
    call: *mut Call,
    thread: *mut Thread,
    memory: *mut u8,
    entry_point: u64,
    budget: i64,
    depth: u64,
) -> Left;
