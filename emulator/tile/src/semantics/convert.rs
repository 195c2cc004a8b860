//! Conversions. `N` is the number of lanes.

use super::elementwise::class_of;
use super::format::{Env, F16, F32, Format, INVALID, Quarter, lanes, power_of_two};
use super::format::{round_stochastically, round_to_nearest};
use super::{Cpu, Operands, Outcome};
use std::array::from_fn;
use std::ops::RangeInclusive;

pub fn widen<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let mut env = Env::nearest(cpu);
    let results = lanes::<F16, N>(cpu, o, 1).map(|bits| F32::exact(env.operand::<F16>(bits)));
    env.finish::<F32>(cpu, o, &results)
}

pub fn narrow<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let mut env = Env::rounding::<F16>(cpu);
    let x = env.numbers::<F32, N>(cpu, o, 1);
    env.raise_if(x.iter().any(|value| value.is_infinite()), INVALID);
    let results: [u32; N] =
        from_fn(|i| if x[i].is_finite() { F16::round(x[i], i, &mut env) } else { F16::NAN });
    let twice = [results[0]; 2];
    env.finish::<F16>(cpu, o, if N == 1 { &twice } else { &results })
}

pub fn to_integer(
    cpu: &mut Cpu,
    o: &Operands,
    range: RangeInclusive<i64>,
    otherwise: u32,
) -> Outcome {
    let mut env = Env::nearest(cpu);
    let rounded = F32::value(cpu.word(o, 1)).round_ties_even();
    let fits = !rounded.is_nan() && range.contains(&(rounded as i64));
    env.raise_if(!fits, INVALID);
    env.finish::<F32>(cpu, o, &[if fits { rounded as i64 as u32 } else { otherwise }])
}

/// Maps unsigned integers evenly onto (-0.5, 0.5).
pub fn centred_fraction<F: Format, const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let mut env = Env::nearest(cpu);
    let fraction = |bits: u32| (f64::from(bits) + 0.5) * power_of_two(-(F::BITS as i32)) - 0.5;
    let results = lanes::<F, N>(cpu, o, 1).map(|bits| F::round(fraction(bits), 0, &mut env));
    env.finish::<F>(cpu, o, &results)
}

pub fn from_quarter<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (mut env, format, scale) =
        (Env::nearest(cpu), Quarter::of_registers(cpu), Quarter::scale(cpu));
    let bytes = cpu.word(o, 1).to_le_bytes();
    let results: [u32; N] =
        from_fn(|i| F16::round(format.number(bytes[i].into(), &mut env) * scale, i, &mut env));
    env.finish::<F16>(cpu, o, &results)
}

pub fn to_quarter<const N: usize>(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let (mut env, format, scale) =
        (Env::rounding::<F16>(cpu), Quarter::of_registers(cpu), Quarter::scale(cpu));
    let Quarter { mantissa_bits, lowest_exponent } = format;
    let (x, largest) = (env.numbers::<F16, N>(cpu, o, 1), format.value(0x7f));
    let codes: [u32; N] = from_fn(|lane| {
        let rounded = match env.noise().map(|draw| draw.map(|bits| (bits >> (8 * lane)) as u32)) {
            Some([low, high]) => {
                let noise = low & 0xff | (high & 7) << 8;
                round_stochastically(x[lane] * scale, mantissa_bits, lowest_exponent, noise, 13)
            }
            None => round_to_nearest(x[lane] * scale, mantissa_bits, lowest_exponent),
        };
        let is_error = rounded.is_nan() || (rounded.abs() > largest && env.overflow());
        if is_error { Quarter::ERROR } else { format.exact(rounded.clamp(-largest, largest)) }
    });
    let half = |index: usize| codes[2 * index % N] | codes[(2 * index + 1) % N] << 8;
    env.finish::<F16>(cpu, o, &from_fn::<_, 4, _>(half)[..(N / 2).max(2)])
}

pub fn classify_quarters(cpu: &mut Cpu, o: &Operands) -> Outcome {
    let format = Quarter::of_registers(cpu);
    let codes = cpu.word(o, 1).to_le_bytes().map(|byte| match byte.into() {
        Quarter::ERROR => 1,
        bits => class_of(format.value(bits), power_of_two(format.lowest_exponent)) as u8,
    });
    cpu.set_word(o, 0, u32::from_le_bytes(codes));
    Ok(())
}
