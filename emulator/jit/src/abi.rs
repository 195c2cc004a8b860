//! How translated code is entered, how it leaves, and what it calls.

use crate::vector::matrix::Lone;
use crate::widen::Loop;
use crate::{Notes, Watcher};
use std::sync::atomic::{AtomicU64, Ordering};
use tremula_isa::memory_map;
use tremula_tile::{Cpu, Group, Stop, Thread, Transfer};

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

/// What the functions that translated code calls can reach.
pub struct Call<'a, 'b> {
    pub cpu: &'a mut Cpu<'b>,
    /// Both are there for every watched translation.
    pub watcher: Option<&'a mut dyn Watcher>,
    pub notes: Option<&'a Notes>,
}

impl Call<'_, '_> {
    /// Issues one group without translated code.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Transfer, Stop> {
        self.follow()?;
        self.cpu.step()
    }
}

/// The budget is the cycles until the deadline. `memory` is where address zero would be.
type Function = unsafe extern "C" fn(
    call: *mut Call,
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
    pub fn enter(&self, call: &mut Call, deadline: u64) -> Option<(u32, Exit)> {
        let entry = Some(self.0.load(Ordering::Acquire)).filter(|entry| *entry != 0)?;
        let address =
            std::ptr::with_exposed_provenance::<u8>((entry % (1 << ADDRESS_BITS)) as usize);
        let budget = deadline.wrapping_sub(call.cpu.thread.clock) as i64;
        let pointer = &raw mut *call;
        // SAFETY: `publish` vouches that this is a live translation, and all have this signature.
        // One touches only the thread, and the tile's bytes at addresses that it has checked to
        // lie between the data floor and the end of memory, whatever the registers hold.
        let left = unsafe {
            let thread = &raw mut *(*pointer).cpu.thread;
            let memory = (&raw mut *(*pointer).cpu.memory.bytes)
                .cast::<u8>()
                .wrapping_sub(memory_map::BASE as usize);
            let function = std::mem::transmute::<*const u8, Function>(address);
            function(pointer, thread, memory, entry >> ADDRESS_BITS, budget, MAX_DEPTH)
        };
        call.cpu.thread.clock = deadline.wrapping_sub(left.budget as u64);
        let exit =
            [Exit::Jumped, Exit::Continue, Exit::Yield, Exit::Interpret][left.status as usize % 4];
        Some((left.status as u32 & !3, exit))
    }
}

/// Executes the aux instruction of `group` for translated code. Returns zero unless it raises, in
/// which case it has changed nothing that issuing it again would not.
///
/// # Safety
/// `call` must be the one given to [`Entry::enter`], and `group` must be one of its code.
pub unsafe extern "C" fn execute_aux(call: *mut Call, group: *const Group) -> u64 {
    // SAFETY: both are live as the caller promises, and translated code is suspended in this call.
    unsafe { (*call).cpu.execute_aux(&*group) }.is_err().into()
}

/// [`Lone::run`] for translated code.
///
/// # Safety
/// `call` must be the one given to [`Entry::enter`], and the translation must keep `step`.
pub unsafe extern "C" fn matrix_step(
    call: *mut Call,
    step: *const Lone,
    source: u64,
    fed: u64,
) -> u64 {
    // SAFETY: as in `execute_aux`.
    unsafe { (*step).run((*call).cpu, source, fed) }
}

/// [`Loop::run`] for translated code.
///
/// # Safety
/// `call` must be the one given to [`Entry::enter`], and the translation must keep `wide`.
pub unsafe extern "C" fn widen(call: *mut Call, wide: *const Loop, passes: u64) -> u64 {
    // SAFETY: as in `execute_aux`.
    unsafe { (*wide).run_watched(&mut *call, passes as u32) }.into()
}

/// Returns zero if the watcher agrees.
///
/// # Safety
/// `call` must be the one given to [`Entry::enter`].
#[inline(always)]
unsafe fn ask(call: *mut Call, question: impl FnOnce(&mut dyn Watcher, &Cpu) -> bool) -> u64 {
    // SAFETY: as in `execute_aux`.
    let Call { cpu, watcher, .. } = unsafe { &mut *call };
    watcher.as_deref_mut().is_some_and(|watcher| !question(watcher, cpu)).into()
}

/// [`Watcher::follow`] for translated code. Returns zero unless the watcher stops the context.
///
/// # Safety
/// As for [`ask`].
pub unsafe extern "C" fn watch_group(call: *mut Call) -> u64 {
    // SAFETY: as in `execute_aux`.
    let Call { cpu, watcher: Some(watcher), notes: Some(notes) } = (unsafe { &mut *call }) else {
        return 0;
    };
    (cpu.thread.pc, cpu.thread.clock) = notes.last_followed();
    watcher.follow(cpu).inspect_err(|_| notes.pc.set(0)).is_err().into()
}

/// [`Watcher::may_store`] for translated code.
///
/// # Safety
/// As for [`ask`].
pub unsafe extern "C" fn watch_store(
    call: *mut Call,
    address: u32,
    bytes: u32,
    window: usize,
) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { ask(call, |watcher, cpu| watcher.may_store(cpu.memory.bytes, address, bytes, window)) }
}

/// [`Watcher::open_frame`] for translated code.
///
/// # Safety
/// As for [`ask`].
pub unsafe extern "C" fn watch_frame(call: *mut Call, pc: u32, top: u32, bytes: u32) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { ask(call, |watcher, cpu| watcher.open_frame(cpu.memory.bytes, pc, top, bytes)) }
}
