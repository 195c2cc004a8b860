//! Translation of tile code to host code.
//!
//! Code is interpreted until it is hot. Then its whole function is translated, with guest registers
//! in host registers, and shared by all tiles that have the code. Translated code handles only the
//! common case of each instruction: before a fault or a system instruction it stores its registers
//! and lets the interpreter take that step.
//!
//! x86 hosts have a translator of their own. Cranelift serves all others, and the checks.

mod abi;
mod cranelift;
mod dataflow;
mod engine;
mod entries;
mod float_mode;
mod foresight;
mod heat;
mod lockstep;
mod notes;
mod permutation;
mod region;
mod translation;
mod vector;
mod watch;
mod widen;
#[cfg(target_arch = "x86_64")]
mod x64;

pub use engine::Jit;
pub use float_mode::FloatMode;
pub use lockstep::Lockstep;
pub use notes::{Doubt, Marking, Notes, Words, word_index};
pub use watch::{Ask, Flow, Passes, Question, Sweep, Watched, Watcher, Watching};
