//! The little that Tremula asks of MPI, as a library that is loaded when it is needed.
//!
//! Open MPI and MPICH have different binary interfaces, and most machines have neither. So `./x`
//! builds this crate once for each that it finds, as an *adapter*, and `tremula mpi` loads the one
//! that suits its launcher. Nothing else links to MPI.

#[cfg(feature = "adapter")]
mod adapter;
#[cfg(feature = "adapter")]
mod waiting;

use std::ffi::c_void;

/// The name under which an adapter exports its [`Interface`]. It changes whenever that does.
pub const SYMBOL: &str = "TREMULA_MPI_1";

/// A communicator. It lasts until [`Interface::finish`], and any thread may use it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *const c_void);

// SAFETY: it points to a value that never changes, and MPI is started for use by any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// The job, as one of its processes finds it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct World {
    /// Null if this MPI cannot be called by several threads at once.
    pub all: Handle,
    /// That of this process.
    pub rank: u32,
    /// How many there are.
    pub ranks: u32,
    /// How many of them are on this machine.
    pub ranks_here: u32,
}

/// Bytes to send.
#[repr(C)]
pub struct Parcel {
    /// The rank that gets them.
    pub to: u32,
    /// The first.
    pub bytes: *const u8,
    /// How many.
    pub len: usize,
}

/// Messages to send, and others to wait for.
#[repr(C)]
pub struct Swap {
    /// What to send.
    pub parcels: *const Parcel,
    /// How many of those there are.
    pub parcel_count: usize,
    /// The ranks from which to take one message each, in order.
    pub senders: *const u32,
    /// How many of those there are.
    pub sender_count: usize,
    /// What `extend` is called with.
    pub inbox: *mut c_void,
    /// Adds so many initialised bytes to the inbox, and returns where they are.
    pub extend: unsafe extern "C" fn(*mut c_void, usize) -> *mut u8,
}

/// What an adapter offers. A failure of MPI ends the job.
#[repr(C)]
pub struct Interface {
    /// Must be called first, and only once.
    pub start: unsafe extern "C" fn() -> World,
    /// Makes another communicator of the same ranks, which must all call this.
    pub duplicate: unsafe extern "C" fn(Handle) -> Handle,
    /// Returns when all has been sent and received.
    pub swap: unsafe extern "C" fn(Handle, &Swap),
    /// Replaces so many pairs with, over all ranks, the greatest first and the sum of the seconds.
    pub reduce: unsafe extern "C" fn(Handle, *mut [u64; 2], usize),
    /// Must be called last, by the thread that called `start`.
    pub finish: unsafe extern "C" fn(),
}
