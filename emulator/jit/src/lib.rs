//! Translation of tile code to host code.
//!
//! Code is interpreted until it is hot. Then its whole function is translated, with guest registers
//! in host registers, and shared by all tiles that have the code. Translated code handles only the
//! common case of each instruction: before a fault or a system instruction it stores its registers
//! and lets the interpreter take that step.
//!
//! x86 hosts have a translator of their own. Cranelift serves all others, and the checks.
//!
//! Modules use only those of earlier layers:
//!
//! 1. `watch`, `watch_state`, `abi`, `float_mode`, `translation`, `assembler`, `commons`: what host code
//!    is given, and where it is kept.
//! 2. `heat`, `region`, `bounds`, `dataflow`: analysis, which knows no translator.
//! 3. `vector`, `widen`, `replay`, `callbacks`: many lanes at once.
//! 4. `x64` and `cranelift`, which do not know each other.
//! 5. `entries`, `engine`, `watched`, `lockstep`.

mod abi;
#[cfg(target_arch = "x86_64")]
mod assembler;
mod bounds;
mod callbacks;
mod commons;
mod cranelift;
mod dataflow;
mod engine;
mod entries;
mod float_mode;
mod heat;
#[cfg(target_arch = "aarch64")]
mod instruction_cache;
mod lockstep;
mod region;
mod replay;
mod translation;
mod vector;
mod watch;
mod watch_state;
mod watched;
mod widen;
#[cfg(target_arch = "x86_64")]
mod x64;

pub use engine::Jit;
pub use float_mode::DefaultFloatMode;
pub use lockstep::Lockstep;
pub use replay::Tapes;
pub use watch::{Flow, MemoryEffect, Passes, Probe, Sweep, Watcher, Watching};
pub use watch_state::{Marking, Taint, WatchState, Words, word_index};
pub use watched::Watched;
