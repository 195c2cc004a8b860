//! When contested words were last reached, in a run in which no context waits at them.
//!
//! The run has the results of the round robin if, wherever one context stores a word and another
//! reaches it, they happen to do so in the order of their cycles.

use rustc_hash::FxHashMap;

/// A cycle, and the context that issued in it.
type Stamp = Option<(u64, usize)>;

#[derive(Default)]
pub struct Stamps {
    /// For each word, the latest load and the latest store.
    latest: FxHashMap<usize, [Stamp; 2]>,
    /// Whether an access has come after a later one.
    pub are_out_of_order: bool,
}

impl Stamps {
    pub fn add(&mut self, word: usize, is_store: bool, (cycle, context): (u64, usize)) {
        let latest = self.latest.entry(word).or_default();
        let is_later =
            |stamp: Stamp| stamp.is_some_and(|other| other.0 >= cycle && other.1 != context);
        self.are_out_of_order |= is_later(latest[1]) || is_store && is_later(latest[0]);
        let own = &mut latest[usize::from(is_store)];
        if own.is_none_or(|other| other.0 < cycle) {
            *own = Some((cycle, context));
        }
    }
}
