//! Copies of many words, as a few strided runs.

use crate::widen::sweep::{self, Sweep};

/// So many different runs may take turns before the first comes again.
const LONGEST_PERIOD: usize = 8;
/// Fewer bytes are copied a word at a time.
const WORTH_A_RUN: usize = 32;

/// One word to copy. Offsets are from the start of the scratch or of an area.
#[derive(Clone, Copy)]
pub struct WordMove {
    /// `None` for the scratch.
    pub area: Option<u8>,
    pub from: i32,
    pub to: i32,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub area: Option<u8>,
    pub from: Sweep,
    pub to: Sweep,
    pub bytes: usize,
    pub count: usize,
}

/// Runs that copy the same as `words`, whose destinations ascend.
pub fn runs(words: impl IntoIterator<Item = WordMove>) -> Vec<Run> {
    let mut dense: Vec<Run> = Vec::new();
    for WordMove { area, from, to } in words {
        let [from, to] = [from, to].map(|start| Sweep { start: start as isize, stride: 0 });
        match dense.last_mut() {
            Some(last)
                if (last.area, [from.start - last.from.start, to.start - last.to.start])
                    == (area, [last.bytes as isize; 2]) =>
            {
                last.bytes += 4
            }
            _ => dense.push(Run { area, from, to, bytes: 4, count: 1 }),
        }
    }
    let (mut is_taken, mut all) = (vec![false; dense.len()], Vec::new());
    for (first, start) in dense.iter().enumerate() {
        if is_taken[first] {
            continue;
        }
        let with_period = |period: usize| {
            let next = dense.get(first + period).unwrap_or(start);
            let from = Sweep { stride: next.from.start - start.from.start, ..start.from };
            let to = Sweep { stride: next.to.start - start.to.start, ..start.to };
            let fits = |(turn, index): &(isize, usize)| {
                let Run { area, bytes, .. } = dense[*index];
                !is_taken[*index]
                    && (area, bytes) == (start.area, start.bytes)
                    && (dense[*index].from.start, dense[*index].to.start)
                        == (from.at(*turn), to.at(*turn))
            };
            let count = (0..).zip((first..dense.len()).step_by(period)).take_while(fits).count();
            (Run { from, to, count, ..*start }, period)
        };
        let longest = (1..=LONGEST_PERIOD).rev().map(with_period).max_by_key(|one| one.0.count);
        let (run, period) = longest.expect("there are periods");
        (0..run.count).for_each(|turn| is_taken[first + turn * period] = true);
        all.push(run);
    }
    all
}

/// Fills a column in the scratch, from the areas and from lower parts of the scratch.
#[derive(Default)]
pub struct Gather {
    pub start: usize,
    pub bytes: usize,
    runs: Vec<Run>,
    words: Vec<WordMove>,
}

impl Gather {
    /// For the column at `start`, whose words come from `sources`.
    pub fn new(start: usize, sources: &[(Option<u8>, i32)]) -> Gather {
        let moves =
            (0..).step_by(4).zip(sources).map(|(to, &(area, from))| WordMove { area, from, to });
        let (runs, short): (Vec<_>, Vec<_>) =
            runs(moves).into_iter().partition(|run| run.bytes * run.count >= WORTH_A_RUN);
        let words = short.into_iter().flat_map(|run| {
            let turns =
                (0..run.count as isize).map(move |turn| (run.from.at(turn), run.to.at(turn)));
            turns.flat_map(move |(from, to)| {
                (0..run.bytes as isize).step_by(4).map(move |part| WordMove {
                    area: run.area,
                    from: (from + part) as i32,
                    to: (to + part) as i32,
                })
            })
        });
        Gather { start, bytes: 4 * sources.len(), runs, words: words.collect() }
    }

    /// `starts` says where each area starts in `memory`.
    #[inline]
    pub fn fill(&self, scratch: &mut [u8], memory: &[u8], starts: &[isize]) {
        let (below, column) = scratch.split_at_mut(self.start);
        let source = |area: Option<u8>| {
            area.map_or((&*below, 0), |area| (memory, starts[usize::from(area)]))
        };
        for run in &self.runs {
            let (bytes, start) = source(run.area);
            let from = Sweep { start: start + run.from.start, ..run.from };
            sweep::copy((column, run.to), (bytes, from), run.bytes, run.count);
        }
        for word in &self.words {
            let (bytes, start) = source(word.area);
            let from = &bytes[(start + word.from as isize) as usize..][..4];
            column[word.to as usize..][..4].copy_from_slice(from);
        }
    }
}
