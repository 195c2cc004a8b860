//! The cells of all that a loop loads, and tokens that stand for them.

use super::shadow::{SOURCE, Shadow, cell_of, doubt_of};
use super::sweeps::{column, ranges};
use std::ops::Range;
use tremula_jit::{Doubt, Passes, Sweep};

/// Marks a `why` whose source is a position among the cells.
const TOKEN: u64 = 2;

#[derive(Default)]
pub struct Loaded {
    /// By merged sweep, and then by pass.
    cells: Vec<u64>,
    /// Where the cells of each merged sweep begin, and how many there are to a pass.
    columns: Vec<(usize, usize)>,
    /// The same for each load of the body.
    pub loads: Vec<(usize, usize)>,
}

impl Loaded {
    pub fn gather(&mut self, shadow: Shadow, passes: &Passes, merged: &[Sweep]) {
        let is_load = |sweep: &&Sweep| !sweep.is_store;
        self.cells.clear();
        self.columns.clear();
        for sweep in merged.iter().filter(is_load) {
            self.columns.push((self.cells.len(), sweep.bytes as usize / 4));
            ranges(sweep, passes.count).for_each(|words| self.cells.extend(shadow.read(words)));
        }
        let place = |load: &Sweep| {
            let mut wholes = merged.iter().filter(is_load).zip(&self.columns);
            wholes.find_map(|(whole, &(start, words))| {
                let offset = load.start.checked_sub(whole.start)?;
                let is_within = whole.stride == load.stride && offset + load.bytes <= whole.bytes;
                is_within.then_some((start + offset as usize / 4, words))
            })
        };
        self.loads.clear();
        self.loads.extend(passes.sweeps.iter().filter(is_load).filter_map(place));
    }

    /// The end of those `passes` whose cells differ from the first's only in their sources.
    pub fn alike(&self, passes: Range<u32>) -> u32 {
        const CHUNK: usize = 64;
        self.columns.iter().fold(passes.end, |end, &(start, words)| {
            let cells = &self.cells[start..][passes.start as usize * words..end as usize * words];
            let change = |(one, next): (&u64, &u64)| (one ^ next) & !SOURCE;
            let pairs = |from: usize| cells[from..].iter().zip(&cells[from + words..]);
            let mut chunks = (0..cells.len() - words).step_by(CHUNK);
            let first = chunks.find(|from| {
                pairs(*from).take(CHUNK).map(change).fold(0, |all, one| all | one) != 0
            });
            let first =
                first.and_then(|from| Some(from + pairs(from).position(|pair| change(pair) != 0)?));
            first.map_or(end, |first| passes.start + 1 + (first / words) as u32)
        })
    }

    pub fn token(&self, position: usize) -> Doubt {
        match doubt_of(self.cells[position]) {
            Doubt { bits: 0, .. } => Doubt::default(),
            Doubt { why, bits } => {
                Doubt { why: why & !SOURCE | (position as u64 * Doubt::NEXT_WORD) | TOKEN, bits }
            }
        }
    }

    /// `why`, with the source that it stands for if it is a token.
    #[inline(always)]
    pub fn resolve(&self, why: u64) -> u64 {
        match why & TOKEN {
            0 => why,
            _ => {
                why & !(SOURCE | TOKEN)
                    | self.cells[((why & SOURCE) / Doubt::NEXT_WORD) as usize] & SOURCE
            }
        }
    }

    /// Gives the stores of `passes` their cells. `doubts` has that of each word that is stored on the
    /// first of them, and how far its token moves on each next.
    pub fn scatter(
        &self,
        shadow: Shadow,
        sweeps: &[Sweep],
        passes: Range<u32>,
        mut doubts: impl Iterator<Item = (Doubt, u64)>,
    ) {
        for sweep in sweeps.iter().filter(|sweep| sweep.is_store) {
            for (word, (doubt, step)) in (0..sweep.bytes as usize / 4).zip(&mut doubts) {
                let places = column(sweep, word, passes.clone()).map(|word| &shadow.cells[word]);
                let cell = cell_of(Doubt { why: self.resolve(doubt.why), ..doubt });
                if step == 0 {
                    places.for_each(|place| place.set(cell));
                    continue;
                }
                let [position, step] =
                    [doubt.why & SOURCE, step].map(|why| (why / Doubt::NEXT_WORD) as usize);
                for (pass, place) in places.enumerate() {
                    place.set(cell & !SOURCE | self.cells[position + pass * step] & SOURCE);
                }
            }
        }
    }
}
