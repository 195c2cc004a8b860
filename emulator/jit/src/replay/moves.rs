//! Copies of many words, as a few strided runs.

use crate::widen::sweep::copy_pieces;

/// So many different runs may take turns before the first comes again.
const LONGEST_PERIOD: usize = 16;

/// What offsets count from. The clusters of the tile's memory follow these.
pub const SCRATCH: u16 = 0;
pub const TILE: u16 = 1;
pub const CLUSTERS: u16 = 2;

/// Where a word lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub base: u16,
    pub offset: u32,
}

impl Place {
    pub fn new(base: u16, offset: usize) -> Place {
        Place { base, offset: offset as u32 }
    }

    pub fn plus(self, bytes: usize) -> Place {
        Place::new(self.base, self.offset as usize + bytes)
    }

    #[inline(always)]
    pub fn address(self, bases: &[*mut u8]) -> *mut u8 {
        bases[usize::from(self.base)].wrapping_add(self.offset as usize)
    }
}

/// So many pieces of so many bytes, from the first of each pair to the second.
#[derive(Clone, Copy)]
struct Run {
    starts: [Place; 2],
    strides: [i32; 2],
    bytes: u32,
    count: u32,
}

#[derive(Default)]
pub struct Moves(Box<[Run]>);

impl Moves {
    /// Each of `words` is a source and a destination. No word is both.
    pub fn new(words: &[[Place; 2]]) -> Moves {
        let dense = words.chunk_by(|one, next| one.map(|place| place.plus(4)) == *next);
        let piece = |all: &[_]| Run {
            starts: all[0],
            strides: [0; 2],
            bytes: 4 * all.len() as u32,
            count: 1,
        };
        let kind = |run: &Run| (run.starts.map(|place| place.base), run.bytes);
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

    pub fn bytes_held(&self) -> usize {
        size_of_val(&*self.0)
    }

    /// # Safety
    /// Each of its words must be valid with these `bases`, and different places must not overlap.
    #[inline(always)]
    pub unsafe fn make(&self, bases: &[*mut u8]) {
        for &Run { starts, strides, bytes, count } in &self.0 {
            let (from, to) = (starts[0].address(bases), starts[1].address(bases));
            let (from, to) = ((from.cast_const(), strides[0] as isize), (to, strides[1] as isize));
            // SAFETY: a run has just the words that it was made from.
            unsafe { copy_pieces(to, from, bytes as usize, count as usize) };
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
