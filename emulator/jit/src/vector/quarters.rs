//! Columns of 8-bit floats.

use super::column::{BLOCK, Column, ROUNDS_TO_INFINITY, blocks, cut, mask};
use super::element::{Input, Output, Short, Word};
use super::repair::Bits;
use super::unit::vectorised;
use tremula_tile::{FloatUnit, QuarterFormat};

/// A format, with the power of two that its values are multiplied by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Quarter {
    mantissa_bits: i32,
    /// That of the smallest normal number.
    lowest_exponent: i32,
    scale: i32,
}

#[inline(always)]
pub fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

impl Quarter {
    /// That of registers under a [mode](FloatUnit::quarter_mode), with its scale.
    pub fn of_registers(mode: u32) -> Quarter {
        Quarter { scale: FloatUnit::quarter_scale(mode), ..Quarter::of_weights(mode >> 1) }
    }

    /// That of the weights, unscaled.
    pub fn of_weights(mode: u32) -> Quarter {
        let QuarterFormat { mantissa_bits, lowest_exponent } =
            QuarterFormat::selected(mode & 1 != 0);
        Quarter { mantissa_bits, lowest_exponent, scale: 0 }
    }

    /// How many bits hold all of some `codes` as whole numbers.
    #[inline(always)]
    pub fn bits_for(self, codes: &[u8]) -> i32 {
        let (mut low, mut high) = (u8::MAX, 0);
        for code in codes {
            (low, high) = (low.min((code << 1).wrapping_sub(1)), high.max(code << 1));
        }
        let [low, high] =
            [low, high].map(|code| (i32::from(code) >> (self.mantissa_bits + 1)).max(1));
        high - low + self.mantissa_bits + 1
    }

    #[inline(always)]
    pub fn value(self, code: u32) -> f32 {
        let Quarter { mantissa_bits, lowest_exponent, scale } = self;
        // A denormal is twice what it would be with a leading one, less the least normal number.
        let least_normal = power_of_two(lowest_exponent + scale);
        let as_normal = f32::from_bits(
            ((code & 0x7f) << (23 - mantissa_bits)) + least_normal.to_bits() - (1 << 23),
        );
        let magnitude = as_normal.to_bits().min((as_normal + as_normal - least_normal).to_bits());
        f32::from_bits(magnitude | (code & 0x80) << 24 | mask(code == QuarterFormat::ERROR))
    }

    /// The code of the magnitude of an f32, as if the format had no largest. It is the nearest unless
    /// there is `noise`.
    #[inline(always)]
    fn magnitude(self, bits: u32, noise: Option<u32>) -> u32 {
        let mut scaled = f32::from_bits(bits).abs() * power_of_two(self.scale);
        if let Some(noise) = noise {
            scaled = cut(scaled.to_bits(), noise << 13, self.mantissa_bits, self.lowest_exponent);
        }
        let exponent = ((scaled.to_bits() >> 23) as i32 - 127).max(self.lowest_exponent).min(64);
        // Adding a number whose last place is the format's makes the host do the rounding.
        let shifter = power_of_two(exponent - self.mantissa_bits + 23);
        let significand = (scaled + shifter).to_bits().wrapping_sub(shifter.to_bits());
        significand.wrapping_add(((exponent - self.lowest_exponent) as u32) << self.mantissa_bits)
    }
}

fn format_in(mode: Column) -> Quarter {
    Quarter::of_registers(bytemuck::pod_read_unaligned(&mode.bytes[..4]))
}

/// The flags of a lane that `overflows`, and whether that makes it a NaN. All are masks but the flags.
#[inline(always)]
fn overflow(overflows: u32, to_nan: bool) -> (u32, u32) {
    let is_nan = overflows & mask(to_nan);
    (overflows & FloatUnit::OVERFLOW | is_nan & FloatUnit::INVALID, is_nan)
}

/// Makes halves of quarters, and returns the flags.
pub fn widen(out: &mut [u8], x: Column, mode: Column, to_nan: bool) -> u32 {
    let format = format_in(mode);
    vectorised(
        #[inline(always)]
        move |unit| {
            let mut flags = [0; BLOCK];
            for first in blocks(out.len() / 2) {
                let (codes, out) = (&x.from(first)[..BLOCK], &mut out[2 * first..]);
                let mut values = [0.0; BLOCK];
                (0..BLOCK).for_each(|lane| values[lane] = format.value(codes[lane].into()));
                unit.narrow(values, out);
                let mut halves = Short::load::<BLOCK>(unit, out);
                for lane in 0..BLOCK {
                    let is_error = mask(values[lane].is_nan());
                    let overflows = mask(values[lane].abs() >= ROUNDS_TO_INFINITY);
                    let (raised, is_nan) = overflow(overflows, to_nan);
                    flags[lane] |= raised | is_error & FloatUnit::INVALID;
                    // The largest number comes just before the infinity.
                    let (number, is_nan) =
                        (halves[lane].wrapping_add(overflows), is_nan | is_error);
                    halves[lane] = number & !is_nan | Short::NAN & is_nan;
                }
                Short::store(unit, halves, out);
            }
            flags.into_iter().fold(0, |all, one| all | one)
        },
    )
}

/// Rounds halves that are held as f32s to quarters, and returns the flags.
pub fn narrow<const IS_STOCHASTIC: bool, const COPIES: usize>(
    out: &mut [u8],
    x: Column,
    mode: Column,
    to_nan: bool,
) -> u32 {
    let format = format_in(mode);
    vectorised(
        #[inline(always)]
        move |unit| {
            let mut flags = [0; BLOCK];
            for first in blocks(out.len() / COPIES) {
                let [values, modes] =
                    [x, mode].map(|one| Word::load::<BLOCK>(unit, one.from(4 * first)));
                let mut codes = [0; BLOCK];
                for lane in 0..BLOCK {
                    let (bits, noise) = (values[lane], IS_STOCHASTIC.then_some(modes[lane] >> 16));
                    let (magnitude, is_finite) =
                        (format.magnitude(bits, noise), Word::is_finite(bits));
                    let (raised, is_nan) = overflow(is_finite & mask(magnitude > 0x7f), to_nan);
                    flags[lane] |= raised | Word::is_infinite(bits) & FloatUnit::INVALID;
                    let code = magnitude.min(0x7f) | bits >> 24 & 0x80 & mask(magnitude != 0);
                    let is_nan = is_nan | !is_finite;
                    codes[lane] = (code & !is_nan | QuarterFormat::ERROR & is_nan) as u8;
                }
                let out = &mut out[COPIES * first..][..COPIES * BLOCK];
                (0..COPIES * BLOCK).for_each(|at| out[at] = codes[at / (2 * COPIES) * 2 + at % 2]);
            }
            flags.into_iter().fold(0, |all, one| all | one)
        },
    )
}
