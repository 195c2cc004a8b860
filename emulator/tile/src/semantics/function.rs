//! The functions of one argument, correctly rounded. Silicon's last bits are not public.

use super::elementwise::result_of;
use super::format::{DIVIDE_BY_ZERO, Env, F16, F32, Format, lanes};
use super::{Cpu, Operands, Outcome};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tremula_isa::lanes::Function;

/// For each function, each treatment of overflow and each half: zero, or the result with its flags
/// above it, plus one.
static HALVES: [[[AtomicU32; 1 << 16]; 2]; Function::ReciprocalRoot as usize + 1] =
    [const { [const { [const { AtomicU32::new(0) }; _] }; _] }; _];

#[inline(always)]
fn value(function: Function, x: f64) -> f64 {
    match function {
        Function::Exp => libm::exp(x),
        Function::Exp2 => libm::exp2(x),
        Function::Ln => libm::log(x),
        Function::Log2 => libm::log2(x),
        Function::Tanh => libm::tanh(x),
        Function::Logistic => (1.0 + libm::exp(-x)).recip(),
        Function::Root => x.sqrt(),
        Function::Reciprocal => x.recip(),
        Function::ReciprocalRoot => x.sqrt().recip(),
    }
}

#[inline(always)]
fn lane<F: Format>(function: Function, bits: u32, env: &mut Env) -> u32 {
    let x = env.number::<F>(bits);
    match value(function, x) {
        pole if pole.is_infinite() && x == 0.0 => {
            env.flags |= DIVIDE_BY_ZERO;
            match F::BITS {
                16 if env.nan_on_overflow() => F::NAN,
                16 => F::exact(F16::LARGEST.copysign(pole)),
                _ => F::exact(pole),
            }
        }
        // Too large even for the host is still an overflow, and not an exact infinity.
        huge if huge.is_infinite() && x.is_finite() => F::round(f64::from(f32::MAX) * 2.0, 0, env),
        result => result_of::<F>(result, !x.is_nan(), 0, env),
    }
}

/// The result of `function` for the bits of an f32.
pub fn function_of_single(function: Function, bits: u32) -> u32 {
    lane::<F32>(function, bits, &mut Env::of_mode(false))
}

/// Its result for those of a half, with the flags that it raises from bit 16 on.
#[inline]
pub fn function_of_half(function: Function, bits: u16, nan_on_overflow: bool) -> u32 {
    let known = &HALVES[function as usize][usize::from(nan_on_overflow)][usize::from(bits)];
    known
        .load(Relaxed)
        .checked_sub(1)
        .unwrap_or_else(|| learn(function, bits, nan_on_overflow, known))
}

#[cold]
fn learn(function: Function, bits: u16, nan_on_overflow: bool, known: &AtomicU32) -> u32 {
    let mut env = Env::of_mode(nan_on_overflow);
    let result = lane::<F16>(function, bits.into(), &mut env) | env.flags << 16;
    known.store(result + 1, Relaxed);
    result
}

#[inline(always)]
pub fn single(cpu: &mut Cpu, o: &Operands, function: Function) -> Outcome {
    let mut env = Env::nearest(cpu);
    let result = lane::<F32>(function, cpu.word(o, 1), &mut env);
    env.finish::<F32>(cpu, o, &[result])
}

#[inline(always)]
pub fn halves(cpu: &mut Cpu, o: &Operands, function: Function) -> Outcome {
    let mut env = Env::nearest(cpu);
    let both = lanes::<F16, 2>(cpu, o, 1)
        .map(|bits| function_of_half(function, bits as u16, env.nan_on_overflow()));
    env.flags = (both[0] | both[1]) >> 16;
    env.finish::<F16>(cpu, o, &both.map(|result| result & F16::MASK))
}
