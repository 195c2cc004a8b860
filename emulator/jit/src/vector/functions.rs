//! Columns of the transcendental functions.
//!
//! An f32 result is first approximated in f64. That is the correctly rounded one unless it lies
//! very near a boundary between two f32s, and those few lanes are worked out as the interpreter does.

use super::column::{self, BLOCK, Column, blocks, finite};
use super::element::{Input, Output, Single};
use super::unit::{Unit, vectorised};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use tremula_isa::lanes::Function;
use tremula_tile::{function_of_half, function_of_single};

/// No approximation here is relatively further off than an eighth of this.
const ERROR: f64 = 1.0 / (1u64 << 36) as f64;
/// A NaN that stands for a result in doubt.
const DOUBT: u32 = 0x7fc0_d0b7;

#[inline(always)]
fn polynomial<const N: usize>(unit: Unit, x: f64, coefficient: impl Fn(usize) -> f64) -> f64 {
    let mut sum = coefficient(N - 1);
    for power in (0..N - 1).rev() {
        sum = unit.add_product(coefficient(power), sum, x);
    }
    sum
}

/// Two to the power of `x` is the first times one more than the second. No f32 is out of reach of the limits.
#[inline(always)]
fn power(unit: Unit, x: f64) -> (f64, f64) {
    const ROUNDER: f64 = (3u64 << 51) as f64;
    const FACTORIALS: [f64; 10] = [1., 2., 6., 24., 120., 720., 5040., 40320., 362880., 3628800.];
    let x = x.clamp(-160.0, 160.0);
    let whole = x + ROUNDER;
    let rest = (x - (whole - ROUNDER)) * LN_2;
    let scale = f64::from_bits(whole.to_bits().wrapping_add(1023) << 52);
    (scale, rest * polynomial::<10>(unit, rest, |power| 1.0 / FACTORIALS[power]))
}

#[inline(always)]
fn exp2(unit: Unit, x: f64) -> f64 {
    let (scale, excess) = power(unit, x);
    scale + scale * excess
}

/// The logarithm of `x` is the first times that of two, plus the second.
#[inline(always)]
fn logarithm(unit: Unit, x: f32) -> (f64, f64) {
    let lowest = (FRAC_1_SQRT_2 as f32).to_bits();
    let exponent = x.to_bits().wrapping_sub(lowest) as i32 >> 23;
    let rest = f64::from(f32::from_bits(x.to_bits().wrapping_sub((exponent << 23) as u32)));
    let ratio = (rest - 1.0) / (rest + 1.0);
    let series = ratio * polynomial::<8>(unit, ratio * ratio, |power| 2.0 / (2 * power + 1) as f64);
    let special = if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    (
        if (x > 0.0) & (x < f32::INFINITY) { exponent as f32 } else { special }.into(),
        if x.is_finite() & (x > 0.0) { series } else { 0.0 },
    )
}

#[inline(always)]
fn approximation(unit: Unit, function: Function, single: f32) -> f64 {
    let x = f64::from(single);
    match function {
        Function::Exp => exp2(unit, x * LOG2_E),
        Function::Exp2 => exp2(unit, x),
        Function::Logistic => (1.0 + exp2(unit, x * -LOG2_E)).recip(),
        Function::Tanh => {
            let (scale, excess) = power(unit, x.abs() * (2.0 * LOG2_E));
            let less_one = scale * excess + (scale - 1.0);
            (less_one / (less_one + 2.0)).copysign(x)
        }
        Function::Ln => {
            let (exponent, rest) = logarithm(unit, single);
            exponent * LN_2 + rest
        }
        Function::Log2 => {
            let (exponent, rest) = logarithm(unit, single);
            exponent + rest * LOG2_E
        }
        Function::Root => x.sqrt(),
        Function::Reciprocal => x.recip(),
        Function::ReciprocalRoot => x.sqrt().recip(),
    }
}

/// `function` must give a constant, so that each has a loop of its own.
#[inline(always)]
pub fn singles(out: &mut [u8], x: Column, function: impl Fn() -> Function + Copy) -> bool {
    let is_sure = vectorised(
        #[inline(always)]
        |unit| {
            let mut odd = [0; BLOCK];
            for first in blocks(out.len() / 4) {
                let mut lanes = Single::load::<BLOCK>(unit, x.from(4 * first));
                for (lane, odd) in lanes.iter_mut().zip(&mut odd) {
                    let near = approximation(unit, function(), f32::from_bits(*lane));
                    let [low, high] =
                        [(near * (1.0 - ERROR)) as f32, (near * (1.0 + ERROR)) as f32];
                    let (result, flags) = finite(if low.to_bits() == high.to_bits() {
                        low
                    } else {
                        f32::from_bits(DOUBT)
                    });
                    (*lane, *odd) = (result, *odd | flags);
                }
                Single::store(unit, lanes, &mut out[4 * first..]);
            }
            odd == [0; BLOCK]
        },
    );
    is_sure || settle(out, x, function())
}

/// Replaces each [`DOUBT`], and says whether all is then ordinary.
#[inline(never)]
fn settle(out: &mut [u8], x: Column, function: Function) -> bool {
    for (first, block) in (0..).step_by(4 * BLOCK).zip(out.chunks_mut(4 * BLOCK)) {
        let results = block.as_chunks_mut::<4>().0;
        if results.iter().fold(false, |any, result| any | (*result == DOUBT.to_le_bytes())) {
            let lanes = results.iter_mut().zip(x.from(first).as_chunks().0);
            for (result, x) in lanes.filter(|lane| *lane.0 == DOUBT.to_le_bytes()) {
                *result = function_of_single(function, u32::from_le_bytes(*x)).to_le_bytes();
            }
        }
    }
    column::is_clean(out)
}

/// Looks each half up, and returns the flags.
#[inline(never)]
pub fn halves(out: &mut [u8], x: Column, function: Function, nan_on_overflow: bool) -> u32 {
    let (mut all, stretch) = (0, if x.repeats { 2 * BLOCK } else { out.len() });
    for results in out.chunks_mut(stretch) {
        for (result, x) in results.as_chunks_mut().0.iter_mut().zip(x.bytes.as_chunks().0) {
            let found = function_of_half(function, u16::from_le_bytes(*x), nan_on_overflow);
            (*result, all) = ((found as u16).to_le_bytes(), all | found);
        }
    }
    all >> 16
}

/// `TREMULA_FUZZ_STEP=1` tries every f32.
#[test]
fn columns_have_the_results_of_the_interpreter() {
    use Function::*;
    let step = std::env::var("TREMULA_FUZZ_STEP").map_or(9973, |step| step.parse().unwrap());
    for function in [Exp, Exp2, Ln, Log2, Tanh, Logistic] {
        for first in (0..=u32::MAX).step_by(step << 10) {
            let x: [u32; 1024] =
                std::array::from_fn(|index| first.wrapping_add((step * index) as u32));
            let (mut results, x_column) =
                ([0u32; 1024], Column { bytes: bytemuck::cast_slice(&x), repeats: false });
            singles(bytemuck::cast_slice_mut(&mut results), x_column, || function);
            super::repair::single(
                bytemuck::cast_slice_mut(&mut results),
                x_column,
                x_column,
                false,
            );
            assert_eq!(
                results,
                x.map(|x| function_of_single(function, x)),
                "{function:?} from {first:#x}"
            );
        }
    }
}
