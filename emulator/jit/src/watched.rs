//! The engine for code that a watcher follows.

use crate::abi::Call;
use crate::engine::Jit;
use crate::watch::{Watcher, Watching};
use crate::watch_state::{WatchState, Words};
use tremula_tile::{Cpu, Stop};

/// An engine that runs only as a watcher allows.
pub struct Watched {
    jit: Jit,
    needs_cells: bool,
}

impl Watched {
    /// Does what [`Engine::run`](tremula_tile::Engine::run) does. The notes and the cells must be
    /// those that the watcher uses.
    pub fn run(
        &self,
        cpu: &mut Cpu,
        deadline: u64,
        watcher: &mut dyn Watcher,
        (notes, cells): (&WatchState, Option<&Words<u64>>),
    ) -> Result<Stop, String> {
        assert!(cells.is_some() || !self.needs_cells, "translated code would use them");
        notes.cells.set(cells.map_or(std::ptr::null(), std::ptr::from_ref));
        notes.pc.set(0);
        notes.deadline.set(deadline);
        self.jit.run_call(
            &mut Call { watcher: Some(watcher), notes: Some(notes), ..Call::new(cpu) },
            deadline,
        )
    }
}

impl Jit {
    /// A new engine, made to work for a watcher.
    pub fn watched(self, watching: Watching) -> Watched {
        Watched { needs_cells: watching.cells, jit: self.watching(watching) }
    }
}
