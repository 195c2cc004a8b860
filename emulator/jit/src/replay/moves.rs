//! Copies of many words, as a few strided runs.

use crate::widen::sweep::{self, Sweep};

/// So many different runs may take turns before the first comes again.
const LONGEST_PERIOD: usize = 16;

/// Where a word lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The cluster of the tile's memory that it moves with, unless it is in the scratch.
    pub cluster: Option<u16>,
    pub offset: u32,
}

impl Place {
    pub fn in_scratch(offset: usize) -> Place {
        Place { cluster: None, offset: offset as u32 }
    }

    pub fn plus(self, bytes: u32) -> Place {
        Place { offset: self.offset + bytes, ..self }
    }

    /// Its offset in this run.
    #[inline(always)]
    pub fn shifted(self, shifts: &[isize]) -> isize {
        self.offset as isize + self.cluster.map_or(0, |cluster| shifts[usize::from(cluster)])
    }
}

/// So many pieces of so many bytes, from the first of each pair to the second.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Run {
    starts: [Place; 2],
    strides: [i32; 2],
    bytes: u32,
    count: u32,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Moves(Box<[Run]>);

/// All that words are copied from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub scratch: &'a [u8],
    pub memory: &'a [u8],
    pub shifts: &'a [isize],
}

impl Moves {
    /// Each of `words` is a source and a destination, and the destinations ascend.
    pub fn new(words: &[[Place; 2]]) -> Moves {
        let dense = words.chunk_by(|one, next| one.map(|place| place.plus(4)) == *next);
        let piece = |all: &[_]| Run {
            starts: all[0],
            strides: [0; 2],
            bytes: 4 * all.len() as u32,
            count: 1,
        };
        let kind = |run: &Run| (run.starts.map(|place| place.cluster), run.bytes);
        let (mut pieces, mut runs) = (Vec::from_iter(dense.map(piece)), Vec::new());
        pieces.sort_by_key(kind);
        for alike in pieces.chunk_by(|one, other| kind(one) == kind(other)) {
            let mut is_taken = vec![false; alike.len()];
            for first in 0..alike.len() {
                if !is_taken[first] {
                    let (run, period) = longest_run(&alike[first..], &is_taken[first..]);
                    (0..run.count as usize).for_each(|turn| is_taken[first + turn * period] = true);
                    runs.push(run);
                }
            }
        }
        Moves(runs.into())
    }

    /// Those that put `sources` side by side.
    pub fn gathering(sources: &[Place]) -> Moves {
        let words = (0..).step_by(4).zip(sources).map(|(to, from)| [*from, Place::in_scratch(to)]);
        Moves::new(&Vec::from_iter(words))
    }

    pub fn bytes_held(&self) -> usize {
        size_of_val(&*self.0)
    }

    #[inline(always)]
    pub fn make(&self, Sources { scratch, memory, shifts }: Sources, to: &mut [u8]) {
        for Run { starts, strides, bytes, count } in &self.0 {
            let sweep = |side: usize| Sweep {
                start: starts[side].shifted(shifts),
                stride: strides[side] as isize,
            };
            let from = if starts[0].cluster.is_some() { memory } else { scratch };
            sweep::copy((to, sweep(1)), (from, sweep(0)), *bytes as usize, *count as usize);
        }
    }
}

/// The longest run that starts with the first of `pieces` and takes every so manyth, and how many that is.
fn longest_run(pieces: &[Run], is_taken: &[bool]) -> (Run, usize) {
    let distances = |from: usize, to: usize| {
        [0, 1].map(|side| {
            pieces[to].starts[side].offset.wrapping_sub(pieces[from].starts[side].offset) as i32
        })
    };
    let mut best = (pieces[0], 1);
    for period in 1..=LONGEST_PERIOD {
        if period * best.0.count as usize >= pieces.len() {
            break;
        }
        let strides = distances(0, period);
        let fits =
            |index: &usize| !is_taken[*index] && distances(index - period, *index) == strides;
        let count = 1 + (period..pieces.len()).step_by(period).take_while(fits).count() as u32;
        if count > best.0.count {
            best = (Run { strides, count, ..pieces[0] }, period);
        }
    }
    best
}
