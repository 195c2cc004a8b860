//! Stops a run on a rank. The word to stop travels apart from the run's own messages, so it may come
//! before the run has begun or after it has ended.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tremula_observe::lock;

/// The number of a device, and that of one of its runs. Later runs of a channel compare greater.
pub type RunId = (u64, u64);

#[derive(Default)]
pub struct Alarm {
    flag: Arc<AtomicBool>,
    /// The latest run to begin, and the latest that is to stop.
    runs: Mutex<(RunId, RunId)>,
}

impl Alarm {
    /// The flag of `run`, which is about to begin.
    pub fn begin(&self, run: RunId) -> Arc<AtomicBool> {
        self.update(|runs| runs.0 = run);
        self.flag.clone()
    }

    /// Stops `run`, and any before it.
    pub fn raise(&self, run: RunId) {
        self.update(|runs| runs.1 = runs.1.max(run));
    }

    fn update(&self, change: impl FnOnce(&mut (RunId, RunId))) {
        let runs = &mut *lock(&self.runs);
        change(runs);
        self.flag.store(runs.0 <= runs.1, Relaxed);
    }
}
