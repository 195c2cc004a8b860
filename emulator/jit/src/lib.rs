//! Translation of tile code to host code, with Cranelift.
//!
//! Code is interpreted until it is hot. Then its whole function becomes one host function, with
//! guest registers in host registers and small callees inlined, shared by all tiles that have the
//! code. Translated code handles only the common case of each instruction: before a fault, an odd
//! float or a rare instruction it stores its registers and lets the interpreter take that step.

mod abi;
mod dataflow;
mod engine;
mod float_mode;
mod heat;
mod lockstep;
mod notes;
mod region;
mod translate;
mod vector;
mod watch;
mod widen;

pub use engine::Jit;
pub use float_mode::FloatMode;
pub use lockstep::Lockstep;
pub use notes::{Doubt, Marking, Notes, Words, word_index};
pub use watch::{Ask, Flow, Passes, Question, Sweep, Watched, Watcher, Watching};
