//! Columns of lanes, and what all kernels do with a lane.

use super::unit::vectorised;

/// The lanes that a column's kernel takes at a time, and so the fewest that it can take.
pub const BLOCK: usize = 16;

/// The least magnitude that no finite half is nearest to.
pub const ROUNDS_TO_INFINITY: f32 = 65520.0;

const EXPONENT: u32 = 0xff << 23;

/// The operand of a kernel.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub bytes: &'a [u8],
    /// Whether its first block stands for all.
    pub repeats: bool,
}

impl<'a> Column<'a> {
    /// Its bytes from `offset` on, of which there is at least a block.
    #[inline(always)]
    pub fn from(self, offset: usize) -> &'a [u8] {
        &self.bytes[if self.repeats { 0 } else { offset }..]
    }
}

/// A lane's result, and bits that are set if it is not ordinary.
pub type Lane = (u32, u32);

#[inline(always)]
pub fn mask(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

#[inline(always)]
#[allow(clippy::eq_op, reason = "the difference is zero only for a finite number")]
pub fn finite(result: f32) -> Lane {
    (result.to_bits(), (result - result).to_bits())
}

/// Set for an f32 other than zero that is below two to the power of `exponent`.
#[inline(always)]
pub fn is_below(bits: u32, exponent: i32) -> u32 {
    mask((bits << 1).wrapping_sub(1) < (((127 + exponent) as u32) << 24) - 1)
}

/// From this exponent on, numbers are multiples of the least normal one, so no sum of them is denormal.
pub const SAFE_TO_SUM: i32 = -103;

/// The f32 `bits`, with `noise` added below the last place of a format and that part then cut off.
#[inline(always)]
pub fn cut(bits: u32, noise: u32, mantissa_bits: i32, lowest_exponent: i32) -> f32 {
    let exponent = (bits >> 23 & 0xff) as i32;
    let dropped = (23 - mantissa_bits + (lowest_exponent + 127 - exponent).max(0)).min(25);
    let kept = ((bits & 0x7f_ffff | 1 << 23) + (noise & ((1 << dropped) - 1))) >> dropped;
    let last_place = f32::from_bits(((exponent + dropped - 23) << 23) as u32);
    let magnitude = if dropped > 24 { 0.0 } else { kept as i32 as f32 * last_place };
    magnitude.copysign(f32::from_bits(bits))
}

/// Whether all of `words` are f32 zeros or normal numbers.
#[inline(always)]
pub fn are_clean(words: impl IntoIterator<Item = u32>) -> bool {
    let (low, high) = words.into_iter().fold((u32::MAX, 0), |(low, high), word| {
        (low.min((word << 1).wrapping_sub(1)), high.max(word << 1))
    });
    low >= (1 << 24) - 1 && high < EXPONENT << 1
}

/// The same for a column.
pub fn is_clean(column: &[u8]) -> bool {
    vectorised(
        #[inline(always)]
        |_| are_clean(column.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word))),
    )
}

/// The first lane of each block of `lanes`. The last may overlap the one before it.
#[inline(always)]
pub fn blocks(lanes: usize) -> impl Iterator<Item = usize> {
    (0..lanes).step_by(BLOCK).map(move |first| first.min(lanes - BLOCK))
}
