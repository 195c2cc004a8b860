//! Copies of many words, as few and large ones.

use std::collections::BTreeMap;

/// The sizes in which words are copied, descending.
const SIZES: [usize; 4] = [32, 16, 8, 4];

/// Copies from one run of bytes to another: for each of [`SIZES`], where from and where to.
#[derive(Default)]
pub struct Copies([Vec<[u32; 2]>; SIZES.len()]);

impl Copies {
    /// Each of `words` is a source and a destination, and the destinations ascend.
    pub fn new(words: &[[u32; 2]]) -> Copies {
        let mut copies = Copies::default();
        for dense in words.chunk_by(|one, next| one.map(|offset| offset + 4) == *next) {
            let bytes = 4 * dense.len();
            let class = SIZES.iter().position(|size| *size <= bytes).expect("there is a word");
            // The last may overlap the one before.
            let starts = (0..bytes).step_by(SIZES[class]).map(|at| at.min(bytes - SIZES[class]));
            copies.0[class].extend(starts.map(|at| dense[at / 4]));
        }
        copies
    }

    #[inline(always)]
    pub fn make(&self, from: &[u8], to: &mut [u8]) {
        self.make_of::<0, { SIZES[0] }>(from, to);
        self.make_of::<1, { SIZES[1] }>(from, to);
        self.make_of::<2, { SIZES[2] }>(from, to);
        self.make_of::<3, { SIZES[3] }>(from, to);
    }

    #[inline(always)]
    fn make_of<const CLASS: usize, const SIZE: usize>(&self, from: &[u8], to: &mut [u8]) {
        for &[source, destination] in &self.0[CLASS] {
            let (source, destination) = (source as usize, destination as usize);
            to[destination..destination + SIZE].copy_from_slice(&from[source..source + SIZE]);
        }
    }
}

/// Where a word lies: in the scratch, or else in an area, counted from its lowest byte.
pub type Offset = (Option<usize>, u32);

/// Fills a column in the scratch, from the areas and from lower parts of the scratch.
pub struct Gather {
    pub start: usize,
    pub bytes: usize,
    parts: Vec<(Option<usize>, Copies)>,
}

impl Gather {
    /// For the column at `start`, whose words come from `sources`.
    pub fn new(start: usize, sources: &[Offset]) -> Gather {
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for (to, &(area, from)) in (0..).step_by(4).zip(sources) {
            parts.entry(area).or_default().push([from, to]);
        }
        let parts = parts.into_iter().map(|(area, words)| (area, Copies::new(&words)));
        Gather { start, bytes: 4 * sources.len(), parts: parts.collect() }
    }

    /// `lows` says where in `memory` the lowest byte of each area is.
    #[inline(always)]
    pub fn fill(&self, scratch: &mut [u8], memory: &[u8], lows: &[usize]) {
        let (below, column) = scratch.split_at_mut(self.start);
        for (area, copies) in &self.parts {
            copies.make(area.map_or(&*below, |area| &memory[lows[area]..]), column);
        }
    }
}
