//! How to run, as opposed to what.

use crate::Error;
use serde::{Deserialize, Serialize};
use tremula_observe::{self as observe, variable, whole_number};

/// What executes tile code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Engine {
    /// Translates hot code to host code.
    #[default]
    Jit,
    /// The reference.
    Interpreter,
    /// Both, stopping at the first instruction on which they differ.
    Lockstep,
    /// Translates all code when it is first reached, which puts the translator to the test.
    EagerJit,
}

/// Choices that change neither results nor cycles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What executes tile code.
    pub engine: Engine,
    /// Host threads. The default is one for each core.
    pub threads: Option<usize>,
    /// A run that takes more cycles ends in an error.
    pub max_cycles: Option<u64>,
    /// The bytes of host memory that a workload may need. The default is what the host has free.
    pub max_memory: Option<u64>,
    /// Whether contexts alternate after every instruction even where that changes nothing. This
    /// interprets, and is the reference for the order of contexts.
    pub interleave: bool,
    /// Checks, the trace and the debugger.
    pub observe: observe::Options,
}

const MAX_THREADS: usize = 1024;

impl Options {
    /// The defaults, but for what the `TREMULA_*` variables of the environment say.
    pub fn from_env() -> Result<Options, Error> {
        let engine =
            variable("TREMULA_ENGINE", "jit, interpreter or lockstep", |text| match text {
                "jit" => Some(Engine::Jit),
                "interpreter" => Some(Engine::Interpreter),
                "lockstep" => Some(Engine::Lockstep),
                _ => None,
            })?;
        let interleave = variable("TREMULA_INTERLEAVE", "cycle or quantum", |text| {
            matches!(text, "cycle" | "quantum").then_some(text == "cycle")
        })?;
        Ok(Options {
            engine: engine.unwrap_or_default(),
            threads: variable("TREMULA_THREADS", "a number from 1 to 1024", |text| {
                text.parse().ok().filter(|threads| (1..=MAX_THREADS).contains(threads))
            })?,
            max_cycles: variable(
                "TREMULA_MAX_CYCLES",
                "a whole number, such as 5000 or 1e9",
                whole_number,
            )?,
            max_memory: variable("TREMULA_MAX_MEMORY", "a number of MiB", |text| {
                text.parse::<u64>().ok()?.checked_mul(1 << 20)
            })?,
            interleave: interleave.unwrap_or_default(),
            observe: observe::Options::from_env()?,
        })
    }

    /// The same, with `engine`.
    pub fn with_engine(self, engine: Engine) -> Options {
        Options { engine, ..self }
    }

    /// The same, on so many host threads.
    pub fn with_threads(self, threads: usize) -> Options {
        Options { threads: Some(threads), ..self }
    }

    /// The same, with a limit on the cycles of each run.
    pub fn with_max_cycles(self, max_cycles: u64) -> Options {
        Options { max_cycles: Some(max_cycles), ..self }
    }
}
