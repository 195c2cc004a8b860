//! How translated code is entered, how it leaves, and what it calls.

use crate::vector::matrix::Lone;
use crate::widen::Loop;
use std::sync::atomic::{AtomicU64, Ordering};
use tremula_isa::memory_map;
use tremula_tile::{Cpu, Group, Thread};

/// How many guest calls may be host calls at once. Deeper ones go through the engine.
const MAX_DEPTH: u64 = 256;
/// An entry is a function's address, with the number of one of its ways in above it.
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

#[repr(C)]
struct Left {
    /// An address and an [`Exit`].
    status: u64,
    budget: i64,
}

/// The budget is the cycles until the deadline. `memory` is where address zero would be.
type Function = unsafe extern "C" fn(
    cpu: *mut Cpu,
    thread: *mut Thread,
    memory: *mut u8,
    way_in: u64,
    budget: i64,
    depth: u64,
) -> Left;

/// A place where translated code can be entered, or none yet.
#[derive(Default)]
#[repr(transparent)]
pub struct Entry(AtomicU64);

impl Entry {
    /// # Safety
    /// `function` must be a translation, of the code and context whose table this entry is in,
    /// that has this way in for this entry's address and stays mapped as long as that table lives.
    pub unsafe fn publish(&self, function: *const u8, way_in: usize) {
        self.0.store(
            function.expose_provenance() as u64 | (way_in as u64) << ADDRESS_BITS,
            Ordering::Release,
        );
    }

    #[inline]
    pub fn is_published(&self) -> bool {
        self.0.load(Ordering::Relaxed) != 0
    }

    /// Runs translated code, if there is some. Returns where and why it left.
    #[inline]
    pub fn enter(&self, cpu: &mut Cpu, deadline: u64) -> Option<(u32, Exit)> {
        let entry = Some(self.0.load(Ordering::Acquire)).filter(|entry| *entry != 0)?;
        let address =
            std::ptr::with_exposed_provenance::<u8>((entry % (1 << ADDRESS_BITS)) as usize);
        let budget = deadline.wrapping_sub(cpu.thread.clock) as i64;
        let cpu_pointer = &raw mut *cpu;
        // SAFETY: `publish` vouches that this is a live translation, and all have this signature.
        // One touches only the thread, and the tile's bytes at addresses that it has checked to
        // lie between the data floor and the end of memory, whatever the registers hold.
        let left = unsafe {
            let thread = &raw mut *(*cpu_pointer).thread;
            let memory = (&raw mut *(*cpu_pointer).memory.bytes)
                .cast::<u8>()
                .wrapping_sub(memory_map::BASE as usize);
            let function = std::mem::transmute::<*const u8, Function>(address);
            function(cpu_pointer, thread, memory, entry >> ADDRESS_BITS, budget, MAX_DEPTH)
        };
        cpu.thread.clock = deadline.wrapping_sub(left.budget as u64);
        let exit =
            [Exit::Jumped, Exit::Continue, Exit::Yield, Exit::Interpret][left.status as usize % 4];
        Some((left.status as u32 & !3, exit))
    }
}

/// Executes the aux instruction of `group` for translated code. Returns zero unless it raises, in
/// which case it has changed nothing that issuing it again would not.
///
/// # Safety
/// `cpu` must be the one given to [`Entry::enter`], and `group` must be one of its code.
pub unsafe extern "C" fn execute_aux(cpu: *mut Cpu, group: *const Group) -> u64 {
    // SAFETY: both are live as the caller promises, and translated code is suspended in this call.
    unsafe { (*cpu).execute_aux(&*group) }.is_err().into()
}

/// [`Lone::run`] for translated code.
///
/// # Safety
/// `cpu` must be the one given to [`Entry::enter`], and the translation must keep `step`.
pub unsafe extern "C" fn matrix_step(
    cpu: *mut Cpu,
    step: *const Lone,
    source: u64,
    fed: u64,
) -> u64 {
    // SAFETY: as in `execute_aux`.
    unsafe { (*step).run(&mut *cpu, source, fed) }
}

/// [`Loop::run`] for translated code.
///
/// # Safety
/// `cpu` must be the one given to [`Entry::enter`], and the translation must keep `wide`.
pub unsafe extern "C" fn widen(cpu: *mut Cpu, wide: *const Loop, passes: u64) -> u64 {
    // SAFETY: as in `execute_aux`.
    unsafe { (*wide).run(&mut *cpu, passes as u32) }.into()
}
