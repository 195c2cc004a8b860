//! Runs an executable: supersteps, exchange and host streams.
//!
//! The machine walks the control program. Tiles compute in parallel, each on its own clock, and
//! meet at a barrier wherever data leaves a tile. Results and cycles depend neither on the engine
//! nor on the number of host threads, nor on that of the [`ranks`] that share the device.

mod blocks;
mod clock;
mod compute;
mod control;
mod error;
mod exchange;
mod fabric;
mod gather;
mod host;
mod interrupt;
mod load;
mod machine;
mod memory;
mod network;
mod options;
mod pool;
mod prefetch;
mod progress;
pub mod ranks;
mod record;
mod sample;
mod tenancy;
mod totals;

pub use blocks::{BlockTotal, Blocks};
pub use clock::{ComputeParts, Cycles};
pub use error::Error;
pub use host::{Host, HostError, HostWindow};
pub use machine::Machine;
pub use options::{Engine, Options};
pub use progress::Progress;
pub use record::{Activity, Event, Record, SetRecord, Span};
pub use sample::Kin;
pub use totals::{PhaseTotal, Profile, ProgramTotal, RunTotal};
pub use tremula_observe::{self as observe, Checks, Fault, FaultKind};
