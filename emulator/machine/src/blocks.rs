//! The cycles of the named blocks of the control program.

use crate::Cycles;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Blocks that lie deeper than this count only in those around them.
const DEEPEST: usize = 32;
/// Functions that call each other can reach one block in very many ways. Later ways are not told apart.
const MOST_PLACES: usize = 1 << 17;

/// All the runs of a block at one place in a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockTotal {
    /// The program that it ran in.
    pub program: u32,
    /// The position of the block around it, which comes earlier.
    pub parent: Option<u32>,
    /// Index into the executable's names of blocks.
    pub name: u32,
    /// How often it ran.
    pub runs: u64,
    /// What it added to the runs, with the blocks within it.
    pub cycles: Cycles,
}

/// Follows a run into blocks and out of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blocks {
    totals: Vec<BlockTotal>,
    /// By program, parent and name.
    positions: FxHashMap<(u32, Option<u32>, u32), u32>,
    program: u32,
    /// Those that are running, each with what the run had spent when it began.
    open: Vec<(u32, Cycles)>,
    /// How many are running within the last of those without being counted.
    uncounted: usize,
    /// Runs of blocks on a replica that may turn out not to be the slowest.
    held: Option<Vec<(u32, Cycles)>>,
}

impl Blocks {
    /// Every block that has run.
    pub fn totals(&self) -> &[BlockTotal] {
        &self.totals
    }

    pub(crate) fn start_run(&mut self, program: usize) {
        (self.program, self.uncounted, self.held) = (program as u32, 0, None);
    }

    /// Ends the blocks that a fault has left running.
    pub(crate) fn end_run(&mut self, spent: Cycles) {
        (self.uncounted, self.held) = (0, None);
        while !self.open.is_empty() {
            self.end(spent);
        }
    }

    pub(crate) fn begin(&mut self, name: u32, spent: Cycles) {
        let (program, parent) = (self.program, self.open.last().map(|open| open.0));
        let key = (program, parent, name);
        let has_room = self.totals.len() < MOST_PLACES || self.positions.contains_key(&key);
        if self.uncounted > 0 || self.open.len() == DEEPEST || !has_room {
            self.uncounted += 1;
            return;
        }
        let position = *self.positions.entry(key).or_insert_with(|| {
            self.totals.push(BlockTotal { program, parent, name, ..BlockTotal::default() });
            self.totals.len() as u32 - 1
        });
        self.open.push((position, spent));
    }

    pub(crate) fn end(&mut self, spent: Cycles) {
        if self.uncounted > 0 {
            self.uncounted -= 1;
        } else if let Some((position, before)) = self.open.pop() {
            self.count([(position, spent.since(before))]);
        }
    }

    /// Replaces the runs that are held back, and returns the old ones. With `None`, runs count at once.
    pub(crate) fn hold(&mut self, runs: Option<Vec<(u32, Cycles)>>) -> Option<Vec<(u32, Cycles)>> {
        std::mem::replace(&mut self.held, runs)
    }

    pub(crate) fn count(&mut self, runs: impl IntoIterator<Item = (u32, Cycles)>) {
        if let Some(held) = &mut self.held {
            return held.extend(runs);
        }
        for (position, cycles) in runs {
            let total = &mut self.totals[position as usize];
            total.runs += 1;
            total.cycles += cycles;
        }
    }
}
