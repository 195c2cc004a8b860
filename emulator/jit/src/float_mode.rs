//! The host's treatment of denormals.
//!
//! Translated code needs the host to flush them, as a tile does. Rust's own code may only run in
//! the default mode. So machine code alone changes the mode, and changes it back before any Rust
//! runs: on leaving, and around each call.

use crate::abi::{Call, Function, Left};
use std::arch::{asm, naked_asm};
use std::marker::PhantomData;
use tremula_tile::Thread;

#[cfg(target_arch = "x86_64")]
pub use host::{DEFAULT, FLUSHING, FLUSHING_OPERANDS};
pub use host::{call_flushing, call_unflushed};

/// While one lives, this thread is in the default mode, even if the program that called us is not,
/// as after `fesetround` or with `-ffast-math`. Hold one around a batch of tiles.
pub struct DefaultFloatMode {
    callers: Option<u32>,
    this_thread: PhantomData<*const ()>,
}

impl DefaultFloatMode {
    /// Sets the mode, unless it is set.
    #[inline]
    pub fn enter() -> DefaultFloatMode {
        let callers =
            Some(host::read()).filter(|mode| (mode ^ host::DEFAULT) & host::MODE_BITS != 0);
        callers.inspect(|_| host::write(host::DEFAULT));
        DefaultFloatMode { callers, this_thread: PhantomData }
    }
}

impl Drop for DefaultFloatMode {
    #[inline]
    fn drop(&mut self) {
        self.callers.inspect(|mode| host::write(*mode));
    }
}

/// The arguments of a [`Function`].
pub type Arguments<'a, 'b> = (*mut Call<'a, 'b>, *mut Thread, *mut u8, u64, i64, u64);

#[cfg(target_arch = "x86_64")]
mod host {
    use super::{Arguments, Function, Left, asm, naked_asm};

    /// All of MXCSR but its sticky flags.
    pub const MODE_BITS: u32 = 0xffc0;
    /// Intel's processors stall on reading the flags if they have lately changed, even by a load of
    /// the mode. Nearly all arithmetic raises this one, and nothing asks for it, so every mode has it.
    const INEXACT: u32 = 0x20;
    /// Round to nearest, and trap on nothing.
    pub const DEFAULT: u32 = 0x1f80 | INEXACT;
    /// The same, and flush results and operands.
    pub const FLUSHING: u32 = 0x9fc0 | INEXACT;
    /// Flush only operands, so that results are rounded as IEEE 754 says.
    pub const FLUSHING_OPERANDS: u32 = 0x1fc0 | INEXACT;
    static MODES: [u32; 2] = [DEFAULT, FLUSHING];

    pub fn read() -> u32 {
        let mut value = 0;
        // SAFETY: this writes the four bytes of `value` and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u32) {
        // SAFETY: the value is the default, or what the calling program had and now gets back.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &value, options(nostack, readonly)) };
    }

    /// Calls translated code.
    ///
    /// # Safety
    /// It must be safe to call with `arguments`, and reach Rust only in the default mode.
    #[inline(always)]
    pub unsafe fn call_flushing(function: Function, arguments: Arguments) -> Left {
        let (status, budget);
        // SAFETY: this is a C call, after which the mode is the default again.
        unsafe {
            asm!(
                "ldmxcsr [rip + {modes} + 4]", "call rax", "ldmxcsr [rip + {modes}]",
                modes = sym MODES,
                inout("rax") function as usize => status,
                in("rdi") arguments.0, in("rsi") arguments.1, inout("rdx") arguments.2 => budget,
                in("rcx") arguments.3, in("r8") arguments.4, in("r9") arguments.5,
                clobber_abi("C"),
            );
        }
        let budget: *mut u8 = budget;
        Left { status, budget: budget.addr() as i64 }
    }

    /// What translated code calls in place of a Rust `function` of up to four arguments.
    ///
    /// # Safety
    /// Only translated code may call it, since it returns in the flushing mode.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call_unflushed(_: u64, _: u64, _: u64, _: u64, function: u64) -> u64 {
        naked_asm!(
            "push rax", "ldmxcsr [rip + {modes}]", "call r8", "ldmxcsr [rip + {modes} + 4]", "pop rcx",
            "ret",
            modes = sym MODES,
        )
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    use super::{Arguments, Function, Left, asm, naked_asm};

    /// All of FPCR. Besides rounding and flushing, it can change NaNs and the format of halves.
    pub const MODE_BITS: u32 = u32::MAX;
    pub const DEFAULT: u32 = 0;
    /// Flush results and operands.
    const FLUSHING: u32 = 1 << 24;

    pub fn read() -> u32 {
        let value: u64;
        // SAFETY: reading FPCR has no effect.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack, preserves_flags)) };
        value as u32
    }

    pub fn write(value: u32) {
        // SAFETY: the value is the default, or what the calling program had and now gets back.
        unsafe { asm!("msr fpcr, {}", in(reg) u64::from(value), options(nostack)) };
    }

    /// Calls translated code.
    ///
    /// # Safety
    /// It must be safe to call with `arguments`, and reach Rust only in the default mode.
    #[inline(always)]
    pub unsafe fn call_flushing(function: Function, arguments: Arguments) -> Left {
        let (status, budget): (*mut u8, *mut u8);
        // SAFETY: this is a C call, after which the mode is the default again.
        unsafe {
            asm!(
                "msr fpcr, x7", "blr x6", "msr fpcr, xzr",
                inout("x0") arguments.0 => status, inout("x1") arguments.1 => budget,
                in("x2") arguments.2, in("x3") arguments.3, in("x4") arguments.4,
                in("x5") arguments.5, in("x6") function, in("x7") u64::from(FLUSHING),
                clobber_abi("C"),
            );
        }
        Left { status: status.addr() as u64, budget: budget.addr() as i64 }
    }

    /// What translated code calls in place of a Rust `function` of up to four arguments.
    ///
    /// # Safety
    /// Only translated code may call it, since it returns in the flushing mode.
    #[unsafe(naked)]
    pub unsafe extern "C" fn call_unflushed(_: u64, _: u64, _: u64, _: u64, function: u64) -> u64 {
        naked_asm!(
            "stp x29, x30, [sp, -16]!", "msr fpcr, xzr", "blr x4", "mov x1, {flushing}",
            "msr fpcr, x1", "ldp x29, x30, [sp], 16", "ret",
            flushing = const FLUSHING,
        )
    }
}

#[test]
fn a_callers_mode_is_set_aside_and_given_back() {
    // Rounding towards zero, and flushing. Then ARM's default NaN and its other format of halves.
    let modes: &[u32] = match cfg!(target_arch = "aarch64") {
        true => &[3 << 22, 1 << 24, 1 << 25, 1 << 26],
        false => &[0x7f80, 0x9fc0],
    };
    for &mode in modes {
        host::write(mode);
        let guard = DefaultFloatMode::enter();
        let within = host::read();
        drop(guard);
        let after = host::read();
        host::write(host::DEFAULT);
        assert_eq!((within, after), (host::DEFAULT, mode));
    }
}
