//! The host's treatment of denormals, which translated code needs to match the tile's.

use std::arch::asm;
use std::cell::Cell;
use std::marker::PhantomData;

/// While one lives, this thread flushes denormal operands and results to zero.
///
/// Changing the mode costs as much as a small vertex, so hold one around a batch of tiles. Run
/// nothing but tiles meanwhile: their semantics are written to be the same in either mode.
pub struct FloatMode {
    /// The host's mode before, unless another of these has already changed it.
    before: Option<u64>,
    this_thread: PhantomData<*const ()>,
}

thread_local! {
    /// Even reading the mode is slow.
    static IS_SET: Cell<bool> = const { Cell::new(false) };
}

impl FloatMode {
    /// Sets the mode, unless it is set.
    #[inline]
    pub fn enter() -> FloatMode {
        let before = (!IS_SET.replace(true)).then(host::read);
        before.inspect(|before| host::write(before & !host::MODE_BITS | host::FLUSHING));
        FloatMode { before, this_thread: PhantomData }
    }
}

impl Drop for FloatMode {
    #[inline]
    fn drop(&mut self) {
        if let Some(before) = self.before {
            host::write(before);
            IS_SET.set(false);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod host {
    use super::asm;

    /// All of MXCSR but its sticky flags.
    pub const MODE_BITS: u64 = 0xffc0;
    /// Flush results and operands, round to nearest, trap on nothing.
    pub const FLUSHING: u64 = 0x9fc0;

    pub fn read() -> u64 {
        let mut value = 0u32;
        // SAFETY: this writes the four bytes of `value` and nothing else.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut value, options(nostack, preserves_flags)) };
        value.into()
    }

    pub fn write(value: u64) {
        // SAFETY: the value is one that was read, with at most the defined mode bits changed.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(value as u32), options(nostack, readonly)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod host {
    use super::asm;

    /// FPCR's flush bit and rounding mode.
    pub const MODE_BITS: u64 = 0b111 << 22;
    pub const FLUSHING: u64 = 1 << 24;

    pub fn read() -> u64 {
        let value;
        // SAFETY: reading FPCR has no effect.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack, preserves_flags)) };
        value
    }

    pub fn write(value: u64) {
        // SAFETY: the value is one that was read, with at most the defined mode bits changed.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}
