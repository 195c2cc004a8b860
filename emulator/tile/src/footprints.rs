//! Which words each context has loaded and stored since the last barrier, and what the stores replaced.
//!
//! Contexts *meet* at a word that one stores and another reaches. Only there does their order matter.
//! Memory is kept in lines of 64 words, so that a set of a line's words is one `u64`.

use crate::Bytes;
use std::ops::Range;
use tremula_isa::WORKERS;
use tremula_isa::memory_map::{BASE, SIZE};

const CONTEXTS: usize = WORKERS + 1;
const WORDS: usize = SIZE as usize / 4;
const LINE_WORDS: usize = 64;
const LINE_BYTES: usize = 4 * LINE_WORDS;
const LINES: usize = WORDS / LINE_WORDS;

/// A dense sweep of so many words is kept as a range, while there are few such.
const LONG_SWEEP: usize = 4 * LINE_WORDS;
const MOST_RANGES: usize = 48;
/// How many lines are opened at once for a context that walks through memory.
const MOST_AHEAD: usize = 16;
/// An open line is closed once it has gone unused for so many barriers.
const MOST_IDLE: u8 = 3;

/// The bytes in which translated code notes a context's accesses: one for each word that it may
/// load, and one for each that it may store.
pub mod marks {
    /// The access needs [`Footprints::open`](super::Footprints::open) first.
    pub const CLOSED: u8 = 0;
    pub(super) const OPEN: u8 = 1;
    /// The access has been made.
    pub const MARKED: u8 = 0xff;

    /// Where the bytes for loads start.
    pub const LOADS: usize = 0;
    /// The byte that is marked when the matrix unit's weights are used. The next is when they are loaded.
    pub const WEIGHTS: usize = super::WORDS;
    /// Where the bytes for stores start. The gap keeps both kinds out of the same cache sets.
    pub const STORES: usize = super::WORDS + 2048;
    pub(super) const BYTES: usize = STORES + super::WORDS;
}

/// What contexts share besides memory.
#[derive(Clone, Copy)]
pub(crate) enum Resource {
    Weights,
    DebugData,
}

/// Up to 64 things, and who has reached them.
#[derive(Clone, Copy, Default)]
struct Line {
    by_context: [u64; CONTEXTS],
    by_any: u64,
    by_several: u64,
    stored: u64,
}

impl Line {
    #[inline]
    fn add(&mut self, context: usize, things: u64, is_store: bool) {
        self.by_several |= things & self.by_any & !self.by_context[context];
        self.by_context[context] |= things;
        self.by_any |= things;
        self.stored |= if is_store { things } else { 0 };
    }

    fn meetings(&self) -> u64 {
        self.by_several & self.stored
    }
}

#[derive(Clone, Copy)]
struct LineSet([u64; LINES.div_ceil(64)]);

impl LineSet {
    const EMPTY: LineSet = LineSet([0; _]);

    #[inline]
    fn contains(&self, line: usize) -> bool {
        self.0[line / 64] >> (line % 64) & 1 != 0
    }

    /// Returns whether it is new.
    #[inline]
    fn insert(&mut self, line: usize) -> bool {
        let is_new = !self.contains(line);
        self.0[line / 64] |= 1 << (line % 64);
        is_new
    }

    /// Those of `lines` that are in the set, or else those that are not.
    fn among(self, lines: Range<usize>, are_in: bool) -> impl Iterator<Item = usize> {
        pieces(lines).flat_map(move |(at, wanted)| {
            let first = wanted & if are_in { self.0[at] } else { !self.0[at] };
            let rest = |bits: &u64| Some(bits & (bits - 1)).filter(|bits| *bits != 0);
            std::iter::successors((first != 0).then_some(first), rest)
                .map(move |bits| 64 * at + bits.trailing_zeros() as usize)
        })
    }
}

/// The members of `range` as sets of 64, each with its index.
#[inline]
fn pieces(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (range.start / 64..range.end.div_ceil(64)).map(move |at| (at, piece(&range, at)))
}

#[inline]
fn piece(range: &Range<usize>, at: usize) -> u64 {
    u64::MAX << range.start.saturating_sub(64 * at)
        & u64::MAX >> (64 * at + 64).saturating_sub(range.end)
}

fn lines_of(words: &Range<usize>) -> Range<usize> {
    words.start / LINE_WORDS..words.end.div_ceil(LINE_WORDS)
}

#[inline]
fn word_of(address: u32) -> usize {
    (address - BASE) as usize / 4
}

/// Whether `word` is in the set of its line.
#[inline]
fn holds(lines: &[u64], word: usize) -> bool {
    lines.get(word / LINE_WORDS).is_some_and(|set| set >> (word % LINE_WORDS) & 1 != 0)
}

/// The accesses that one instruction of a loop makes. All are whole words in memory.
#[derive(Clone, Copy, Debug)]
pub struct Accesses {
    /// The address of the first.
    pub start: u32,
    /// How much further on each next is.
    pub stride: i32,
    /// The size of each.
    pub bytes: u32,
    /// Whether they store.
    pub is_store: bool,
}

struct LongSweep {
    words: Range<usize>,
    context: usize,
    is_store: bool,
}

#[derive(Clone, Copy)]
struct OpenLine {
    line: u16,
    is_store: bool,
    idle: u8,
}

impl OpenLine {
    fn marks(self) -> usize {
        usize::from(self.line) * LINE_WORDS
            + if self.is_store { marks::STORES } else { marks::LOADS }
    }
}

/// Lines stay open from one tile to the next, since tiles are mostly alike.
struct Marks {
    bytes: Box<[u8]>,
    open: Vec<OpenLine>,
}

/// The footprints of one tile's contexts. One is used for tile after tile.
pub struct Footprints {
    marks: [Marks; CONTEXTS],
    /// The context that runs.
    context: usize,
    /// A bit for each that has run since the barrier, and since the start.
    have_run: [u8; 2],
    lines: Box<[Line]>,
    touched: (LineSet, Vec<u16>),
    sweeps: Vec<LongSweep>,
    resources: Line,
    saved: (LineSet, Vec<(u16, [u8; LINE_BYTES])>),
    /// For each line, the words at which earlier attempts met. Empty if there are none.
    contested: Vec<u64>,
    /// Those at which this attempt has.
    meetings: Vec<(u16, u64)>,
    /// Whether it has met in a way that waiting at words cannot put right.
    must_interleave: bool,
    /// Before this cycle, the context is ahead of no other.
    pub(crate) horizon: u64,
}

impl Default for Footprints {
    fn default() -> Footprints {
        let marks = || Marks { bytes: vec![marks::CLOSED; marks::BYTES].into(), open: Vec::new() };
        Footprints {
            marks: std::array::from_fn(|_| marks()),
            context: 0,
            have_run: [0; 2],
            lines: vec![Line::default(); LINES].into(),
            touched: (LineSet::EMPTY, Vec::new()),
            sweeps: Vec::new(),
            resources: Line::default(),
            saved: (LineSet::EMPTY, Vec::new()),
            contested: Vec::new(),
            meetings: Vec::new(),
            must_interleave: false,
            horizon: u64::MAX,
        }
    }
}

/// What an engine tells.
impl Footprints {
    /// The [`marks`] of the context that runs.
    #[inline]
    pub fn marks(&mut self) -> *mut u8 {
        self.marks[self.context].bytes.as_mut_ptr()
    }

    /// Opens the mark of a valid access, unless its word is contested.
    pub fn open(&mut self, memory: &Bytes, address: u32, is_store: bool) -> bool {
        if self.is_contested(address) {
            return false;
        }
        let at = |line: usize| OpenLine { line: line as u16, is_store, idle: 0 };
        let is_open = |marks: &Marks, line: usize| marks.bytes[at(line).marks()] != marks::CLOSED;
        let (first, own) = (word_of(address) / LINE_WORDS, &self.marks[self.context]);
        let behind = (0..first).rev().take(MOST_AHEAD).take_while(|line| is_open(own, *line));
        for line in first..LINES.min(first + behind.count().max(1)) {
            let own = &mut self.marks[self.context];
            let bytes = own.bytes[at(line).marks()..].first_chunk_mut().expect("it is a line");
            if *bytes == [marks::CLOSED; LINE_WORDS] {
                reopen(bytes, self.contested.get(line));
                own.open.push(at(line));
                if is_store {
                    self.save(memory, line);
                }
            }
        }
        true
    }

    /// Whether some words are contested, so that an access may have to wait.
    #[inline]
    pub fn has_contested(&self) -> bool {
        !self.contested.is_empty()
    }

    /// How many of `passes` come before the first contested word.
    pub fn uncontested(&self, accesses: Accesses, passes: u32) -> u32 {
        let address = |pass: u32| accesses.start.wrapping_add_signed(accesses.stride * pass as i32);
        (0..passes).find(|pass| self.is_contested(address(*pass))).unwrap_or(passes)
    }

    /// Must come before `passes` of `accesses`, of which there is at least one.
    #[inline]
    pub fn sweep(&mut self, memory: &Bytes, accesses: Accesses, passes: u32) {
        let Accesses { start, stride, bytes, is_store } = accesses;
        let last = start.wrapping_add_signed(stride * (passes - 1) as i32);
        let (size, step) = (bytes as usize / 4, stride.unsigned_abs() as usize / 4);
        let words = word_of(start.min(last))..word_of(start.max(last)) + size;
        if step <= size && words.len() >= LONG_SWEEP && self.sweeps.len() < MOST_RANGES {
            if is_store {
                self.saved
                    .0
                    .among(lines_of(&words), false)
                    .for_each(|line| self.save(memory, line));
            }
            return self.sweeps.push(LongSweep { words, context: self.context, is_store });
        }
        if step <= size {
            return pieces(words).for_each(|(line, set)| self.note(memory, line, set, is_store));
        }
        if step > LINE_WORDS {
            let each = words.step_by(step).flat_map(|first| pieces(first..first + size));
            return each.for_each(|(line, set)| self.note(memory, line, set, is_store));
        }
        let (mut pattern, mut span) = ((1u128 << size) - 1, step);
        while span < 2 * LINE_WORDS {
            (pattern, span) = (pattern | pattern << span, 2 * span);
        }
        // How far into the pattern each line starts.
        let (mut phase, drift) =
            ((step - words.start % LINE_WORDS % step) % step, LINE_WORDS % step);
        for (line, set) in pieces(words) {
            self.note(memory, line, (pattern >> phase) as u64 & set, is_store);
            phase += drift;
            phase -= if phase >= step { step } else { 0 };
        }
    }

    /// Must be told when the matrix unit runs.
    pub fn use_weights(&mut self) {
        self.reach(Resource::Weights, false);
    }

    /// Must come before a valid access.
    #[inline]
    pub(crate) fn access(&mut self, memory: &Bytes, address: u32, bytes: u32, is_store: bool) {
        let words = word_of(address)..word_of(address + bytes - 1) + 1;
        pieces(words).for_each(|(line, set)| self.note(memory, line, set, is_store));
    }

    #[inline]
    pub(crate) fn reach(&mut self, resource: Resource, is_store: bool) {
        self.resources.add(self.context, 1 << resource as u32, is_store);
    }

    /// Whether contexts have met at the word of `address`.
    #[inline]
    pub fn is_contested(&self, address: u32) -> bool {
        holds(&self.contested, address.wrapping_sub(BASE) as usize / 4)
    }

    #[inline]
    fn note(&mut self, memory: &Bytes, line: usize, words: u64, is_store: bool) {
        if is_store {
            self.save(memory, line);
        }
        self.add(self.context, line, words, is_store);
    }

    #[inline]
    fn add(&mut self, context: usize, line: usize, words: u64, is_store: bool) {
        if self.touched.0.insert(line) {
            self.touched.1.push(line as u16);
        }
        self.lines[line].add(context, words, is_store);
    }

    #[inline]
    fn save(&mut self, memory: &Bytes, line: usize) {
        if self.saved.0.insert(line) {
            self.saved.1.push((line as u16, memory.as_chunks().0[line]));
        }
    }
}

/// What the scheduler asks.
impl Footprints {
    /// Must come before `context` runs.
    #[inline]
    pub(crate) fn switch_to(&mut self, context: usize, memory: &Bytes) {
        if self.have_run[1] >> context & 1 == 0 {
            for index in 0..self.marks[context].open.len() {
                if let OpenLine { line, is_store: true, .. } = self.marks[context].open[index] {
                    self.save(memory, line.into());
                }
            }
        }
        (self.context, self.have_run) = (context, self.have_run.map(|set| set | 1 << context));
    }

    pub(crate) fn demand_interleaving(&mut self) {
        self.must_interleave = true;
    }

    pub(crate) fn must_interleave(&self) -> bool {
        self.must_interleave
    }

    /// Whether contexts were found to have met at something that is not contested.
    pub(crate) fn have_met(&self) -> bool {
        self.must_interleave || !self.meetings.is_empty()
    }

    /// Looks for meetings since the barrier.
    pub(crate) fn compare(&mut self) {
        let are_several = self.have_run[0].count_ones() > 1;
        for context in tremula_isa::members(self.have_run[0].into()) {
            self.collect_marks(context);
        }
        if !are_several {
            return;
        }
        self.expand_sweeps();
        for &line in &self.touched.1 {
            let known = self.contested.get(usize::from(line)).unwrap_or(&0);
            match self.lines[usize::from(line)].meetings() & !known {
                0 => {}
                words => self.meetings.push((line, words)),
            }
        }
        self.must_interleave |= self.resources.meetings() != 0;
    }

    /// All that has run comes before all that will.
    pub(crate) fn barrier(&mut self) {
        if self.have_run[0] == 0 {
            return;
        }
        self.compare();
        self.touched.1.drain(..).for_each(|line| self.lines[usize::from(line)] = Line::default());
        self.sweeps.clear();
        (self.touched.0, self.resources, self.have_run[0]) = (LineSet::EMPTY, Line::default(), 0);
    }

    /// Takes back all stores, and makes the words at which contexts met contested.
    pub(crate) fn roll_back(&mut self, memory: &mut Bytes) {
        for (line, bytes) in &self.saved.1 {
            memory.as_chunks_mut().0[usize::from(*line)] = *bytes;
        }
        self.forget_attempt();
        if !self.meetings.is_empty() {
            self.close_all();
            self.contested.resize(LINES, 0);
        }
        // In fours, so that the first word of an access speaks for all of it.
        for (line, words) in self.meetings.drain(..) {
            let pairs = words | words >> 1;
            self.contested[usize::from(line)] |= ((pairs | pairs >> 2) & (u64::MAX / 15)) * 15;
        }
    }

    /// Makes ready for another tile.
    pub(crate) fn reset(&mut self) {
        self.forget_attempt();
        if self.has_contested() {
            self.close_all();
            self.contested.clear();
        }
        self.meetings.clear();
        (self.must_interleave, self.horizon) = (false, u64::MAX);
    }

    fn forget_attempt(&mut self) {
        self.saved.1.clear();
        (self.saved.0, self.have_run[1]) = (LineSet::EMPTY, 0);
    }

    fn close_all(&mut self) {
        for Marks { bytes, open } in &mut self.marks {
            open.drain(..).for_each(|line| bytes[line.marks()..][..LINE_WORDS].fill(marks::CLOSED));
        }
    }

    fn collect_marks(&mut self, context: usize) {
        let mut open = std::mem::take(&mut self.marks[context].open);
        open.retain_mut(|one| {
            let bytes = self.marks[context].bytes[one.marks()..].first_chunk_mut();
            let (bytes, line) = (bytes.expect("it is a line"), usize::from(one.line));
            match marked(bytes) {
                0 if one.idle == MOST_IDLE => {
                    bytes.fill(marks::CLOSED);
                    return false;
                }
                0 => one.idle += 1,
                words => {
                    reopen(bytes, self.contested.get(line));
                    one.idle = 0;
                    self.add(context, line, words, one.is_store);
                }
            }
            true
        });
        self.marks[context].open = open;
        for (mark, is_store) in [(marks::WEIGHTS, false), (marks::WEIGHTS + 1, true)] {
            if std::mem::take(&mut self.marks[context].bytes[mark]) != 0 {
                self.resources.add(context, 1 << Resource::Weights as u32, is_store);
            }
        }
    }

    /// Enters the long sweeps in those lines where they may meet something.
    fn expand_sweeps(&mut self) {
        let sweeps = std::mem::take(&mut self.sweeps);
        for (index, one) in sweeps.iter().enumerate() {
            for other in &sweeps[..index] {
                let both =
                    one.words.start.max(other.words.start)..one.words.end.min(other.words.end);
                if one.context != other.context
                    && (one.is_store || other.is_store)
                    && !both.is_empty()
                {
                    lines_of(&both).for_each(|line| self.add(one.context, line, 0, false));
                }
            }
        }
        for LongSweep { words, context, is_store } in &sweeps {
            for line in self.touched.0.among(lines_of(words), true) {
                self.lines[line].add(*context, piece(words, line), *is_store);
            }
        }
        self.sweeps = sweeps;
    }
}

/// The set of a line's marks that are [`marks::MARKED`].
#[inline]
fn marked(bytes: &[u8; LINE_WORDS]) -> u64 {
    // The product gathers the top bit of each byte in the top byte.
    let eight = |bytes: &[u8; 8]| {
        (u64::from_le_bytes(*bytes) & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081)
            >> 56
    };
    bytes.as_chunks().0.iter().rev().fold(0, |set, bytes| set << 8 | eight(bytes))
}

#[inline]
fn reopen(bytes: &mut [u8; LINE_WORDS], contested: Option<&u64>) {
    *bytes = match contested {
        None | Some(0) => [marks::OPEN; _],
        Some(set) => {
            std::array::from_fn(|word| [marks::OPEN, marks::CLOSED][(set >> word & 1) as usize])
        }
    };
}
