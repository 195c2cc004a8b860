//! Second passes over a column that has met infinities or NaNs.
//!
//! The kernel has left what IEEE 754 gives. From that and the operands, a repair makes what a tile
//! gives, and returns the flags. Repairing a lane twice changes nothing.

use super::column::{BLOCK, Column, blocks, mask};
use super::element::{Input, Output, Short, Word, flush};
use super::unit::vectorised;
use tremula_tile::FloatUnit;

/// Its last argument says whether halves overflow to NaNs.
pub type Repair = fn(&mut [u8], Column, Column, bool) -> u32;

const INVALID: u32 = FloatUnit::INVALID;

/// The bits of a floating-point format. Each test gives a mask.
pub trait Bits: Input + Output {
    const MAGNITUDE: u32;
    const INFINITY: u32;
    const QUIET: u32;
    const NAN: u32;

    #[inline(always)]
    fn is_nan(bits: u32) -> u32 {
        mask(bits & Self::MAGNITUDE > Self::INFINITY)
    }

    #[inline(always)]
    fn is_infinite(bits: u32) -> u32 {
        mask(bits & Self::MAGNITUDE == Self::INFINITY)
    }

    #[inline(always)]
    fn is_finite(bits: u32) -> u32 {
        mask(bits & Self::INFINITY != Self::INFINITY)
    }

    #[inline(always)]
    fn is_signalling(bits: u32) -> u32 {
        Self::is_nan(bits) & mask(bits & Self::QUIET == 0)
    }
}

impl Bits for Word {
    const MAGNITUDE: u32 = i32::MAX as u32;
    const INFINITY: u32 = 0xff << 23;
    const QUIET: u32 = 1 << 22;
    const NAN: u32 = FloatUnit::SINGLE_NAN;
}

impl Bits for Short {
    const MAGNITUDE: u32 = 0x7fff;
    const INFINITY: u32 = 0x7c00;
    const QUIET: u32 = 1 << 9;
    const NAN: u32 = FloatUnit::HALF_NAN;
}

#[inline(always)]
fn select(mask: u32, chosen: u32, otherwise: u32) -> u32 {
    chosen & mask | otherwise & !mask
}

/// `lane` takes both operands and the result so far, and gives the result and its flags.
#[inline(always)]
fn each<I: Bits, O: Bits>(
    out: &mut [u8],
    [x, y]: [Column; 2],
    lane: impl Fn(u32, u32, u32) -> (u32, u32),
) -> u32 {
    vectorised(
        #[inline(always)]
        move |unit| {
            let mut flags = [0; BLOCK];
            for first in blocks(out.len() / O::BYTES) {
                let x = I::load::<BLOCK>(unit, x.from(first * I::BYTES));
                let y = I::load::<BLOCK>(unit, y.from(first * I::BYTES));
                let out = &mut out[first * O::BYTES..];
                let mut results = O::load::<BLOCK>(unit, out);
                for index in 0..BLOCK {
                    let (result, raised) = lane(x[index], y[index], results[index]);
                    (results[index], flags[index]) = (result, flags[index] | raised);
                }
                O::store(unit, results, out);
            }
            flags.into_iter().fold(0, |all, one| all | one)
        },
    )
}

/// An infinity that came from numbers is a pole if one of them is zero.
#[inline(always)]
fn single_lane(x: u32, y: u32, result: u32) -> (u32, u32) {
    let (is_nan, from_nan) = (Word::is_nan(result), Word::is_nan(x) | Word::is_nan(y));
    let invalid = Word::is_signalling(x) | Word::is_signalling(y) | is_nan & !from_nan;
    let is_new = Word::is_infinite(result) & Word::is_finite(x) & Word::is_finite(y);
    let is_pole = mask(x & Word::INFINITY == 0) | mask(y & Word::INFINITY == 0);
    let infinite = select(is_pole, FloatUnit::DIVIDE_BY_ZERO, FloatUnit::OVERFLOW);
    (select(is_nan, Word::NAN, result), invalid & INVALID | is_new & infinite)
}

/// For arithmetic and functions of f32s.
pub fn single(out: &mut [u8], x: Column, y: Column, _: bool) -> u32 {
    each::<Word, Word>(out, [x, y], single_lane)
}

/// The sum of two f32s, whatever they are, and its flags.
#[inline]
pub fn sum(x: u32, y: u32) -> (u32, u32) {
    let [first, second] = flush([x, y]).map(f32::from_bits);
    single_lane(x, y, flush([(first + second).to_bits()])[0])
}

/// For what rounds to halves, which takes an infinite operand for a signalling NaN.
pub fn rounded<I: Bits, const IS_BINARY: bool>(
    out: &mut [u8],
    x: Column,
    y: Column,
    to_nan: bool,
) -> u32 {
    let to_nan = mask(to_nan);
    each::<I, Short>(out, [x, if IS_BINARY { y } else { x }], move |x, y, result| {
        let is_refused = |bits| I::is_infinite(bits) | I::is_signalling(bits);
        let from_numbers = I::is_finite(x) & I::is_finite(y);
        let overflows = from_numbers & Short::is_infinite(result);
        let invalid = is_refused(x) | is_refused(y) | overflows & to_nan;
        // The largest number comes just before the infinity.
        let result =
            select(!from_numbers | overflows & to_nan, Short::NAN, result.wrapping_add(overflows));
        (result, invalid & INVALID | overflows & FloatUnit::OVERFLOW)
    })
}

/// For f32s that are made of halves, and so are finite unless those are taken for NaNs. It finds no flags.
pub fn widened(out: &mut [u8], _: Column, _: Column, _: bool) -> u32 {
    for word in out.as_chunks_mut().0 {
        let bits = u32::from_le_bytes(*word);
        *word = select(Word::is_finite(bits), bits, Word::NAN).to_le_bytes();
    }
    0
}

/// For what makes a NaN of any NaN, and keeps infinities.
pub fn propagated<I: Bits, O: Bits>(out: &mut [u8], x: Column, y: Column, _: bool) -> u32 {
    each::<I, O>(out, [x, y], |x, y, result| {
        let signals = I::is_signalling(x) | I::is_signalling(y);
        (select(I::is_nan(x) | I::is_nan(y), O::NAN, result), signals & INVALID)
    })
}

/// For a choice of one operand, in which a quiet NaN gives way to a number.
pub fn picked<B: Bits>(out: &mut [u8], x: Column, y: Column, _: bool) -> u32 {
    each::<B, B>(out, [x, y], |x, y, result| {
        let signals = B::is_signalling(x) | B::is_signalling(y);
        let other = select(B::is_nan(x), y, x);
        let other = if B::BYTES == 4 { flush([other])[0] } else { other };
        let result = select(B::is_nan(x) | B::is_nan(y), other, result);
        (select(signals | B::is_nan(x) & B::is_nan(y), B::NAN, result), signals & INVALID)
    })
}

/// A comparison with a NaN is right as it is, and invalid.
pub fn compared(_: &mut [u8], _: Column, _: Column, _: bool) -> u32 {
    INVALID
}
