//! Which workers have reached each word since the last barrier.
//!
//! Two writers are a race at once. A reader and a writer are one only if what was read is used,
//! since kernels read past their share on purpose. Such words are noted, and the tile's phase is
//! undone and run again, to follow what is read from them.

use super::shadow::{Shadow, words};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use tremula_isa::WORKERS;
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_tile::Bytes;

const ALL_WORKERS: u8 = (1 << WORKERS) - 1;

/// What has happened to a word in one epoch.
#[derive(Clone, Copy, Default)]
pub struct History {
    epoch: u16,
    /// The last store, in words from the start of memory.
    store: u16,
    /// A bit for each context.
    readers: u8,
    writers: u8,
    /// A bit for each byte.
    pub written: u8,
    pub last_writer: u8,
}

impl History {
    pub fn pc(self) -> u32 {
        BASE + 4 * u32::from(self.store)
    }

    #[inline(always)]
    pub fn has_other_writer(self, context: usize) -> bool {
        context != WORKERS && self.writers & ALL_WORKERS & !(1 << context) != 0
    }

    #[inline(always)]
    fn is_contested(self) -> bool {
        let (readers, writers) = (self.readers & ALL_WORKERS, self.writers & ALL_WORKERS);
        writers != 0 && readers != 0 && !(readers | writers).is_power_of_two()
    }
}

/// What outlives a phase, so that none has to clear it.
struct Words {
    histories: Box<[History]>,
    epoch: u16,
}

thread_local! {
    static SPARE: Cell<Option<Words>> = const { Cell::new(None) };
}

pub struct Races {
    words: Words,
    barriers: u32,
    /// By the barriers before them and the word.
    pub contested: FxHashMap<(u32, usize), History>,
    /// Whether this is the second run.
    pub is_replay: bool,
    /// Each word that was written, with what it and its shadow held.
    undo: Vec<(usize, [u8; 4], u64)>,
}

impl Drop for Races {
    fn drop(&mut self) {
        let histories = std::mem::take(&mut self.words.histories);
        SPARE.set(Some(Words { histories, ..self.words }));
    }
}

impl Races {
    pub fn new() -> Races {
        let fresh =
            || Words { histories: vec![History::default(); SIZE as usize / 4].into(), epoch: 0 };
        let words = SPARE.take().unwrap_or_else(fresh);
        Races {
            words,
            barriers: u32::MAX,
            contested: FxHashMap::default(),
            is_replay: false,
            undo: Vec::new(),
        }
    }

    /// Notes how many barriers the tile has passed in this phase.
    pub fn pass(&mut self, barriers: u32) {
        if std::mem::replace(&mut self.barriers, barriers) != barriers {
            if self.words.epoch == u16::MAX {
                self.words.histories.fill(History::default());
                self.words.epoch = 0;
            }
            self.words.epoch += 1;
        }
    }

    #[inline(always)]
    pub fn history(&self, word: usize) -> History {
        let (history, epoch) = (self.words.histories[word], self.words.epoch);
        if history.epoch == epoch { history } else { History { epoch, ..History::default() } }
    }

    #[inline(always)]
    fn set(&mut self, word: usize, history: History) {
        self.words.histories[word] = history;
        if history.is_contested() && !self.is_replay {
            self.contest(word, history);
        }
    }

    #[cold]
    fn contest(&mut self, word: usize, history: History) {
        self.contested.insert((self.barriers, word), history);
    }

    /// In the second run, another worker's writes to `word`, be they earlier or later.
    pub fn rival(&self, context: usize, word: usize) -> Option<History> {
        let contest = self.contested.get(&(self.barriers, word)).filter(|_| self.is_replay);
        contest.copied().filter(|history| history.has_other_writer(context))
    }

    #[inline(always)]
    pub fn read(&mut self, context: usize, address: u32, bytes: u32) {
        let first = (address - BASE) as usize / 4;
        for word in first..(address - BASE + bytes).div_ceil(4) as usize {
            let history = self.history(word);
            if history.readers >> context & 1 == 0 {
                self.set(word, History { readers: history.readers | 1 << context, ..history });
            }
        }
    }

    #[inline(always)]
    pub fn write(
        &mut self,
        (context, pc): (usize, u32),
        (address, bytes): (u32, u32),
        memory: &Bytes,
        shadow: Option<&Shadow>,
    ) {
        for (word, mask) in words(address, bytes) {
            let history = self.history(word);
            if history.writers == 0 && !self.is_replay {
                let cell = shadow.map_or(0, |shadow| shadow.cells[word]);
                self.undo.push((word, memory.as_chunks().0[word], cell));
            }
            let (writers, written) = (history.writers | 1 << context, history.written | mask);
            let store = (pc.wrapping_sub(BASE) / 4) as u16;
            self.set(
                word,
                History { writers, written, store, last_writer: context as u8, ..history },
            );
        }
    }

    /// Takes back the phase's stores, ready for the second run.
    pub fn rewind(&mut self, memory: &mut Bytes, mut shadow: Option<&mut Shadow>) {
        for (word, bytes, cell) in self.undo.drain(..).rev() {
            memory.as_chunks_mut().0[word] = bytes;
            shadow.iter_mut().for_each(|shadow| shadow.cells[word] = cell);
        }
        (self.is_replay, self.barriers) = (true, u32::MAX);
    }
}
