//! One IPU tile: registers, memory, semantics, timing and the reference interpreter.
//!
//! A [`Tile`] schedules vertices onto its supervisor and six workers. An [`Engine`] runs one of
//! those contexts for a while; [`Interpreter`] is the one that defines what is right.

mod code;
mod cpu;
mod exception;
mod fetch;
mod footprints;
mod host_call;
mod interpreter;
pub mod matrix;
mod memory;
mod patches;
mod phase;
mod port;
mod proofs;
mod scheduler;
mod semantics;
mod slice;
mod speculation;
mod state;
pub mod timing;

pub use code::{Action, Code, Group};
pub use cpu::{Cpu, Stop};
pub use exception::{Exception, Unmodelled};
pub use footprints::{Accesses, Footprints, marks};
pub use interpreter::{Engine, Interpreter, Transfer};
pub use memory::{Bytes, Memory, Overwritten, STRIDE, prefetch_line, word_at};
pub use patches::Patches;
pub use phase::{Cause, Fault, Order, Outcome, Phase};
pub use port::{Burst, Event, Origin, Port, PortRegisters, Setting, Wait};
pub use scheduler::{Pause, Tile};
pub use semantics::{QuarterFormat, add_products, draw, function_of_half, function_of_single};
pub use state::{FloatUnit, PlainCsr, Repeat, Shared, Thread};
