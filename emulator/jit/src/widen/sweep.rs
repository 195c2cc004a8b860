//! Places at equal distances in a run of bytes, and the loops over them.

use crate::vector::column::{SAFE_TO_SUM, is_below};
use crate::vector::repair;
use tremula_tile::prefetch_line;

/// The offset of each pass's value.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Sweep {
    pub start: isize,
    pub stride: isize,
}

impl Sweep {
    #[inline]
    pub fn at(self, pass: isize) -> isize {
        self.start + pass * self.stride
    }

    /// The same from `pass` on.
    #[inline]
    pub fn from(self, pass: isize) -> Sweep {
        Sweep { start: self.at(pass), ..self }
    }

    /// Whether `bytes` at each of its first `passes` lie within `length`.
    #[inline]
    pub fn fits(self, passes: usize, bytes: usize, length: usize) -> bool {
        let (first, last) = (self.start, self.at(passes as isize - 1));
        first.min(last) >= 0 && first.max(last) as usize + bytes <= length
    }
}

/// A sweep of accesses in a tile's memory, for a number of passes.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub sweep: Sweep,
    /// The size of each.
    pub bytes: isize,
    /// The offset of the first byte that any reaches.
    pub low: isize,
    /// That after the last.
    pub high: isize,
}

impl Span {
    #[inline]
    pub fn new(sweep: Sweep, bytes: isize, passes: usize) -> Span {
        let (first, last) = (sweep.start, sweep.at(passes as isize - 1));
        Span { sweep, bytes, low: first.min(last), high: first.max(last) + bytes }
    }

    /// Whether `other` may reach bytes that this reached at least `later` of `passes` before.
    #[inline]
    pub fn is_reached_by(&self, other: &Span, later: isize, passes: usize) -> bool {
        let stride = self.sweep.stride;
        if self.high <= other.low || other.high <= self.low {
            return false;
        } else if stride != other.sweep.stride || stride == 0 {
            return true;
        }
        // They overlap when the passes between them, times the stride, lie strictly between these.
        let distance = self.sweep.start - other.sweep.start;
        let (low, high) = match stride > 0 {
            true => (distance - other.bytes, distance + self.bytes),
            false => (-distance - self.bytes, other.bytes - distance),
        };
        let stride = stride.abs();
        high > later * stride && {
            let between = later.max(low.div_euclid(stride) + 1);
            between * stride < high && between < passes as isize
        }
    }
}

/// Copies `bytes` for each of `passes`, in order.
#[inline(always)]
pub fn copy(to: (&mut [u8], Sweep), from: (&[u8], Sweep), bytes: usize, passes: usize) {
    let ((to, into), (from, out_of)) = (to, from);
    assert!(into.fits(passes, bytes, to.len()) && out_of.fits(passes, bytes, from.len()));
    let (to, from) =
        (to.as_mut_ptr().wrapping_offset(into.start), from.as_ptr().wrapping_offset(out_of.start));
    // SAFETY: both sweeps fit, as just checked, and a shared slice is apart from a unique one.
    unsafe { copy_pieces((to, into.stride), (from, out_of.stride), bytes, passes) }
}

/// The same, given a first address and a stride for each side.
///
/// # Safety
/// All pieces must be valid, and none that is read may overlap one that is written.
#[inline(always)]
pub unsafe fn copy_pieces(
    to: (*mut u8, isize),
    from: (*const u8, isize),
    bytes: usize,
    count: usize,
) {
    let each = |bytes: usize, count: usize, strides: [isize; 2]| {
        for piece in 0..count as isize {
            // SAFETY: as the caller promises.
            unsafe {
                from.0
                    .offset(piece * strides[0])
                    .copy_to_nonoverlapping(to.0.offset(piece * strides[1]), bytes)
            }
        }
    };
    match (bytes, [from.1, to.1]) {
        (4, [0, 4]) => each(4, count, [0, 4]),
        (_, strides) if strides == [bytes as isize; 2] => each(bytes * count, 1, strides),
        (4, strides) => each(4, count, strides),
        (8, strides) => each(8, count, strides),
        (16, strides) => each(16, count, strides),
        (32, strides) => each(32, count, strides),
        (64, strides) => each(64, count, strides),
        (_, strides) => each(bytes, count, strides),
    }
}

/// Asks the host to fetch what a strip will store to, while it works out the results.
#[inline]
pub fn prefetch(bytes: &[u8], sweep: Sweep, passes: usize) {
    let last = sweep.at(passes as isize - 1);
    let lines =
        (sweep.start.min(last)..sweep.start.max(last)).step_by(sweep.stride.unsigned_abs().max(64));
    lines.for_each(|offset| prefetch_line(&bytes[offset as usize]));
}

/// The f32s of a sweep.
#[derive(Clone, Copy)]
pub struct Floats<'a>(pub &'a [u8], pub Sweep);

/// How many sums are formed at once, so that the host need not wait for each.
pub const SUMS: usize = 4;

/// Adds to each total, pass by pass, its float of each of `terms`, unless a sum might be denormal.
pub fn sum(
    mut totals: [f32; SUMS],
    terms: &[[Floats; SUMS]],
    passes: usize,
) -> Option<[f32; SUMS]> {
    assert!(terms.as_flattened().iter().all(|floats| floats.1.fits(passes, 4, floats.0.len())));
    let mut tiny = totals.map(|total| is_below(total.to_bits(), SAFE_TO_SUM));
    let mut add = |term: &[Floats; SUMS], pass: isize| {
        for ((total, tiny), Floats(bytes, sweep)) in totals.iter_mut().zip(&mut tiny).zip(term) {
            // SAFETY: every sweep fits, as just checked.
            let term =
                unsafe { bytes.as_ptr().offset(sweep.at(pass)).cast::<f32>().read_unaligned() };
            *total += term;
            *tiny |= is_below(term.to_bits(), SAFE_TO_SUM);
        }
    };
    match terms {
        [only] => (0..passes as isize).for_each(|pass| add(only, pass)),
        _ => (0..passes as isize).for_each(|pass| terms.iter().for_each(|term| add(term, pass))),
    }
    (tiny == [0; SUMS]).then_some(totals)
}

/// The same for any floats, as bits and with the flags.
#[cold]
pub fn sum_any(
    mut totals: [u32; SUMS],
    terms: &[[Floats; SUMS]],
    passes: usize,
) -> ([u32; SUMS], u32) {
    let mut flags = 0;
    for (pass, term) in
        (0..passes as isize).flat_map(|pass| terms.iter().map(move |term| (pass, term)))
    {
        for (total, Floats(bytes, sweep)) in totals.iter_mut().zip(term) {
            let (sum, raised) = repair::sum(
                *total,
                bytemuck::pod_read_unaligned(&bytes[sweep.at(pass) as usize..][..4]),
            );
            (*total, flags) = (sum, flags | raised);
        }
    }
    (totals, flags)
}
