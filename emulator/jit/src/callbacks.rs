//! What translated code calls.

use crate::abi::{Call, offset_of_marks};
use crate::vector::matrix::Lone;
use crate::watch::Watcher;
use crate::widen::Loop;
use tremula_tile::{Cpu, Group, Memory};

/// Executes the aux instruction of `group` for translated code. Returns zero unless it raises, in
/// which case it has changed nothing but its result that issuing it again would not.
///
/// # Safety
/// `call` must be the one that the code was entered with, and `group` must be one of its code.
pub unsafe extern "C" fn execute_aux(call: *mut Call, group: *const Group) -> u64 {
    // SAFETY: both are live as the caller promises, and translated code is suspended in this call.
    unsafe { (*call).cpu.execute_aux(&*group) }.is_err().into()
}

/// Opens the closed `mark` of a valid access. Returns zero unless its word is contested.
///
/// # Safety
/// `call` must be the one that the code was entered with.
pub unsafe extern "C" fn open_mark(call: *mut Call, mark: *const u8, is_store: u64) -> u64 {
    // SAFETY: as in `execute_aux`.
    let Call { cpu, marks, .. } = unsafe { &mut *call };
    let word = mark.addr().wrapping_sub(marks.addr()) - offset_of_marks(is_store != 0) as usize;
    let Memory { bytes, footprints, .. } = &mut cpu.memory;
    footprints.as_mut().is_none_or(|all| !all.open(bytes, 4 * word as u32, is_store != 0)).into()
}

/// [`Lone::run`] for translated code.
///
/// # Safety
/// `call` must be the one that the code was entered with, and the translation must keep `step`.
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
/// `call` must be the one that the code was entered with, and the translation must keep `wide`.
pub unsafe extern "C" fn widen(call: *mut Call, wide: *const Loop, passes: u64) -> u64 {
    // SAFETY: as in `execute_aux`.
    unsafe { (*wide).run_watched(&mut *call, passes as u32) }.into()
}

/// Returns zero if the watcher agrees.
///
/// # Safety
/// `call` must be the one that the code was entered with.
#[inline(always)]
unsafe fn ask(call: *mut Call, probe: impl FnOnce(&mut dyn Watcher, &Cpu) -> bool) -> u64 {
    // SAFETY: as in `execute_aux`.
    let Call { cpu, watcher, .. } = unsafe { &mut *call };
    watcher.as_deref_mut().is_some_and(|watcher| !probe(watcher, cpu)).into()
}

/// [`Watcher::follow`] for translated code. Returns zero unless the watcher stops the context.
///
/// # Safety
/// As for [`ask`].
pub unsafe extern "C" fn watch_group(call: *mut Call) -> u64 {
    // SAFETY: as in `execute_aux`.
    let Call { cpu, watcher: Some(watcher), notes: Some(notes), .. } = (unsafe { &mut *call })
    else {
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
