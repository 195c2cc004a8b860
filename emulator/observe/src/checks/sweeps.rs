//! The words that the accesses of a loop reach.

use std::ops::Range;
use tremula_jit::{Sweep, word_index};

/// The same bytes as fewer sweeps: those of one kind that lie side by side become one.
pub fn merge(sweeps: &[Sweep], merged: &mut Vec<Sweep>) {
    merged.clear();
    for sweep in sweeps {
        let precedes = |known: &&mut Sweep| {
            (known.start + known.bytes, known.stride, known.is_store)
                == (sweep.start, sweep.stride, sweep.is_store)
        };
        match merged.iter_mut().find(precedes) {
            Some(known) => known.bytes += sweep.bytes,
            None => merged.push(*sweep),
        }
    }
}

/// The index of one `word` of what `sweep` reaches, on each of `passes`.
#[inline(always)]
pub fn column(
    sweep: &Sweep,
    word: usize,
    passes: Range<u32>,
) -> impl Iterator<Item = usize> + use<> {
    let (first, step) =
        (word_index(address(sweep, passes.start)) + word, sweep.stride as isize / 4);
    (0..passes.len() as isize).map(move |pass| first.wrapping_add_signed(pass * step))
}

/// The address that `sweep` reaches on `pass`.
#[inline(always)]
pub fn address(sweep: &Sweep, pass: u32) -> u32 {
    sweep.start.wrapping_add_signed(sweep.stride.wrapping_mul(pass as i32))
}

/// The words that it reaches on `count` passes, in order, as few ranges.
#[inline(always)]
pub fn ranges(sweep: &Sweep, count: u32) -> impl Iterator<Item = Range<usize>> {
    let words = sweep.bytes as usize / 4;
    let (count, words) = if sweep.stride == sweep.bytes as i32 {
        (1, count as usize * words)
    } else {
        (count, words)
    };
    column(sweep, 0, 0..count).map(move |start| start..start + words)
}

/// The first address and the length of the least range that holds all of `count` passes.
pub fn hull(sweep: &Sweep, count: u32) -> (u32, u32) {
    let last = address(sweep, count.saturating_sub(1));
    (sweep.start.min(last), sweep.start.abs_diff(last) + sweep.bytes)
}

/// How many of `count` passes come before the first at whose address and size `holds` fails.
#[inline(always)]
pub fn while_holds(sweep: &Sweep, count: u32, mut holds: impl FnMut(u32, u32) -> bool) -> u32 {
    let (start, length) = hull(sweep, count);
    if length <= 8 * sweep.bytes * count && holds(start, length) {
        return count;
    }
    (0..count).find(|pass| !holds(address(sweep, *pass), sweep.bytes)).unwrap_or(count)
}
