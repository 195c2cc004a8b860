//! When contested words were last reached, in a run in which no context waits at them.
//!
//! The run has the results of the round robin if, wherever one context stores a word and another
//! reaches it, they happen to do so in the order of their cycles.

use rustc_hash::FxHashMap;
use tremula_isa::WORKERS;

/// A cycle, and the context that issued in it.
type Stamp = Option<(u64, usize)>;

/// The cycles at which code that runs as a whole will reach contested words.
#[derive(Clone, Copy)]
pub struct Intent {
    /// Its first store to one.
    pub first_store: u64,
    /// Its last load of one.
    pub last_load: u64,
}

#[derive(Default)]
pub struct Stamps {
    /// That of each context which has stopped before such code.
    pub intents: [Option<Intent>; WORKERS + 1],
    /// For each word, the latest load and the latest store.
    latest: FxHashMap<usize, [Stamp; 2]>,
    /// Whether an access has come after a later one.
    pub are_out_of_order: bool,
}

impl Stamps {
    /// Which of `workers`, each with its clock and ascending, had best run next. What a worker reads
    /// past its own data is mostly the next one's, so that one goes first if it stores sooner.
    pub fn choose(&self, workers: impl Iterator<Item = (usize, u64)>) -> Option<usize> {
        let mut all = workers.map(|(worker, clock)| {
            let at_once = Intent { first_store: clock, last_load: clock + WORKERS as u64 };
            (worker, self.intents[worker].unwrap_or(at_once))
        });
        let mut chosen = all.next()?;
        for next in all {
            if next.1.first_store >= chosen.1.last_load {
                break;
            }
            chosen = next;
        }
        Some(chosen.0)
    }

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
