//! How often the interpreter has arrived at each address.
//!
//! Threads update the counts without locking and may lose some. That changes when code is
//! translated, and never what it computes.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SEEN: u32 = 1 << 31;
/// Reached by a call, a backward branch or a jump to a register.
const RESUMABLE: u32 = 1 << 30;
/// Has itself been hot, so every translation must have an entry point here.
const WANTED: u32 = 1 << 29;
/// No translation can start here. Counting on would only make threads fight over the cache line.
const HOPELESS: u32 = 1 << 28;
const COUNT: u32 = HOPELESS - 1;

#[derive(Default)]
pub struct Heat(AtomicU32);

impl Heat {
    /// Counts an arrival, and returns how many there have been since the last [`Heat::cool`].
    #[inline]
    pub fn arrive(&self, resumable: bool) -> Option<u32> {
        let before = Some(self.0.load(Relaxed)).filter(|before| before & HOPELESS == 0)?;
        let count = ((before & COUNT) + 1).min(COUNT);
        self.0
            .store(before & !COUNT | SEEN | if resumable { RESUMABLE } else { 0 } | count, Relaxed);
        Some(count)
    }

    pub fn give_up(&self) {
        self.0.fetch_or(HOPELESS, Relaxed);
    }

    pub fn cool(&self) {
        self.0.store(self.0.load(Relaxed) & !COUNT | WANTED, Relaxed);
    }

    pub fn is_seen(&self) -> bool {
        self.0.load(Relaxed) & SEEN != 0
    }

    pub fn is_resumable(&self) -> bool {
        self.0.load(Relaxed) & RESUMABLE != 0
    }

    pub fn is_wanted(&self) -> bool {
        self.0.load(Relaxed) & WANTED != 0
    }
}
