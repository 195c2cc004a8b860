//! Checks for what silicon lets pass.
//!
//! [`Checker::follow`] sees each group before it issues, and follows tainted values through
//! registers and memory. Translated code does the usual case of that itself.

mod access;
mod bounds;
mod checker;
mod findings;
mod follow;
mod group_info;
mod loops;
mod races;
mod routines;
mod rule;
mod shadow;
mod suppress;
mod sweeps;
mod undo;
mod uninitialised;
mod wide;

use crate::BadOption;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

pub use checker::{Checker, Setting, Workspace};
pub use group_info::GroupTable;
pub use shadow::Shadow;
pub use suppress::Suppressions;
pub use uninitialised::{Definedness, Shadows, Uninitialised};

/// Which checks are on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checks {
    /// Stores outside a vertex's writable fields, state, stack and globals, and stores to an `Input`.
    pub bounds: bool,
    /// Use of memory that nothing wrote.
    pub uninit: bool,
    /// Races between workers.
    pub races: bool,
    /// Frames and stores below a stack.
    pub stack: bool,
    /// Mistimed exchange code, which is otherwise a warning.
    pub exchange: bool,
}

impl Checks {
    /// Every check.
    pub const ALL: Checks =
        Checks { bounds: true, uninit: true, races: true, stack: true, exchange: true };

    /// Whether any of them looks at instructions.
    pub(crate) fn follow_tiles(self) -> bool {
        self.bounds || self.stack || self.have_taints()
    }

    /// Whether values can be tainted.
    fn have_taints(self) -> bool {
        self.uninit || self.races
    }
}

impl FromStr for Checks {
    type Err = BadOption;

    /// Parses `all`, `none` or a list such as `bounds,stack`.
    fn from_str(text: &str) -> Result<Checks, BadOption> {
        let mut checks = Checks::default();
        for name in text.split([',', ' ']).filter(|name| !name.is_empty()) {
            match &*name.to_lowercase() {
                "all" => checks = Checks::ALL,
                "none" => {}
                "bounds" => checks.bounds = true,
                "uninit" => checks.uninit = true,
                "races" => checks.races = true,
                "stack" => checks.stack = true,
                "exchange" => checks.exchange = true,
                _ => return Err(BadOption(format!("there is no check `{name}`"))),
            }
        }
        Ok(checks)
    }
}
