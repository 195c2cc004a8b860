//! Architectures and execution contexts.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Worker threads on a tile.
pub const WORKERS: usize = 6;

/// A version of the instruction set.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Arch {
    /// GC200 and Bow.
    #[default]
    Ipu2,
    /// C600, which adds FP8.
    Ipu21,
}

impl Arch {
    /// Every architecture that Tremula runs.
    pub const ALL: [Arch; 2] = [Arch::Ipu2, Arch::Ipu21];

    /// The name that `popc --target` takes.
    pub fn name(self) -> &'static str {
        match self {
            Arch::Ipu2 => "ipu2",
            Arch::Ipu21 => "ipu21",
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A name that is not that of an [`Arch`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown architecture `{0}`: expected ipu2 or ipu21")]
pub struct UnknownArch(pub String);

impl FromStr for Arch {
    type Err = UnknownArch;

    fn from_str(name: &str) -> Result<Self, UnknownArch> {
        Arch::ALL
            .into_iter()
            .find(|arch| arch.name() == name)
            .ok_or_else(|| UnknownArch(name.into()))
    }
}

/// The kind of thread that executes an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Context {
    /// One of the six threads that compute.
    Worker,
    /// The thread that starts workers. It has no `$a` registers and no bundles.
    Supervisor,
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Context::Worker => "worker",
            Context::Supervisor => "supervisor",
        })
    }
}
