//! Watches tiles run, and says what went wrong in the user's names.
//!
//! [`Observers`] holds whatever was asked for: checks, a trace and the debugger. With none of them
//! it only explains faults, and costs nothing until there is one.

mod arrival;
mod checks;
mod debugger;
mod fault;
mod observed_engine;
mod observers;
mod options;
pub mod print;
mod symboliser;
mod task_info;
mod trace;
mod unwind;

pub use arrival::Arrival;
pub use checks::{Checks, Definedness, Shadows};
pub use fault::{Excerpt, Fault, FaultKind, Frame, Hazard, Party, Related, Site};
pub use observers::{Faulted, Observers, Task};
pub use options::{BadOption, Options, variable, whole_number};
pub use symboliser::demangled;
pub use trace::TraceOptions;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if a thread has panicked with it, as a host's callback may.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
