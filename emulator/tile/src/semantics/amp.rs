//! The matrix unit: two sets of eight units, each with four weight registers and two sums.
//!
//! Sums flow from the higher units towards units 0 and 1, where they leave. The immediate alone
//! chooses the step, as the hardware counts no phases.

use super::accumulate::{added, dot, product, read_out};
use super::format::{Env, F16, F32, Format, Quarter};
use super::{Cpu, Operands, Outcome};
use std::array::from_fn;
use tremula_isa::Arch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Matrix product: each sum stays in its unit for a round of phases.
    Amp,
    /// Convolution: each sum moves on with every product.
    Slic,
}

/// The fields of the immediate. `docs/fidelity.md` gives their layout.
struct Flags {
    units: usize,
    phase: usize,
    weights: usize,
}

impl Flags {
    fn of(o: &Operands) -> Flags {
        let bits = o.immediate as usize;
        Flags { units: 2 * (bits >> 4 & 3) + 2, phase: bits & 7, weights: bits & 3 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    First,
    Shift,
    HoldOdd,
    HoldEven,
    Slic,
}

const UNITS: usize = 8;

/// Whether all are zero or between 2^-60 and 2^60. The host's sums and products of such numbers
/// are the tile's, and raise nothing.
#[inline(always)]
fn are_ordinary(values: &[u32]) -> bool {
    let is_ordinary =
        |bits: &u32| (bits << 1 == 0) | ((bits << 1).wrapping_sub(67 << 24) < 120 << 24);
    values.iter().fold(true, |all, bits| all & is_ordinary(bits))
}

/// One step of one set, on a copy of its sums. Returns the two that leave.
#[inline(always)]
fn step(
    sums: &mut [u32],
    units: usize,
    mode: Mode,
    partials: [f64; 2],
    products: [u32; UNITS],
) -> [u32; 2] {
    let (mut even, mut odd) = ([0; UNITS], [0; UNITS]);
    for (unit, pair) in sums[..2 * UNITS].as_chunks().0.iter().enumerate() {
        [even[unit], odd[unit]] = *pair;
    }
    let mut chain = [0; UNITS + 2];
    chain[..UNITS].copy_from_slice(if matches!(mode, Mode::Shift | Mode::HoldOdd) {
        &odd
    } else {
        &even
    });
    [chain[units], chain[units + 1]] = [F32::exact(partials[0]), F32::exact(partials[1])];
    let [first, second, arriving @ ..] = chain;
    let (mut totals, kept) = match mode {
        Mode::First => (odd, arriving),
        Mode::Shift => (even, arriving),
        Mode::HoldOdd | Mode::HoldEven => (even, odd),
        Mode::Slic => (arriving, odd),
    };
    if are_ordinary(&totals) && are_ordinary(&products) {
        totals.iter_mut().zip(products).for_each(|(sum, product)| {
            *sum = (f32::from_bits(*sum) + f32::from_bits(product)).to_bits()
        });
    } else {
        totals
            .iter_mut()
            .zip(products)
            .for_each(|(sum, product)| *sum = added(*sum, F32::value(product)));
    }
    for (unit, pair) in sums[..2 * units].as_chunks_mut().0.iter_mut().enumerate() {
        *pair = [totals[unit], kept[unit]];
    }
    [first, second]
}

/// The product of each enabled unit.
#[inline(always)]
fn each_unit(units: usize, mut product: impl FnMut(usize) -> f64) -> [u32; UNITS] {
    let mut products = [0; UNITS];
    (0..units).for_each(|unit| products[unit] = F32::exact(product(unit)));
    products
}

/// A step whose products are dot products of the source with one 64-bit weight register.
#[inline(always)]
fn dot_step<In: Format, Out: Format, const SETS: usize>(
    cpu: &mut Cpu,
    o: &Operands,
    flow: Flow,
    mut env: Env,
    product: impl Fn(u64, &mut Env) -> f64,
) -> Outcome {
    let Flags { units, weights, .. } = Flags::of(o);
    let mode = match (flow, weights) {
        (Flow::Slic, _) => Mode::Slic,
        (Flow::Amp, 0) => Mode::First,
        (Flow::Amp, _) => Mode::Shift,
    };
    let (mut sums, mut results) = (cpu.thread.unit.accumulators, [0; 4]);
    let incoming = cpu.vector(o, 2, SETS * In::BITS / 16);
    for set in 0..SETS {
        let partials = from_fn(|i| {
            env.number::<In>((incoming >> ((2 * set + i) * In::BITS)) as u32 & In::MASK)
        });
        let weighted =
            |unit: usize| product(cpu.shared.weights[32 * set + 4 * unit + weights], &mut env);
        let leaving =
            step(&mut sums[16 * set..], units, mode, partials, each_unit(units, weighted));
        for (lane, sum) in (2 * set..).zip(leaving) {
            results[lane] = read_out::<Out>(sum, lane, &mut env);
        }
    }
    env.finish::<Out>(cpu, o, &results[..2 * SETS])?;
    cpu.thread.unit.accumulators = sums;
    Ok(())
}

pub fn halves<In: Format, Out: Format, const SETS: usize>(
    cpu: &mut Cpu,
    o: &Operands,
    flow: Flow,
) -> Outcome {
    // Only ipu2 rounds these results stochastically.
    let mut env =
        if cpu.shared.arch == Arch::Ipu2 { Env::rounding::<Out>(cpu) } else { Env::nearest(cpu) };
    let x = env.numbers::<F16, 4>(cpu, o, 1);
    dot_step::<In, Out, SETS>(cpu, o, flow, env, |weights, env| {
        dot(x, from_fn(|i| env.number::<F16>((weights >> (16 * i)) as u32 & 0xffff)))
    })
}

pub fn quarters(cpu: &mut Cpu, o: &Operands, flow: Flow) -> Outcome {
    let (mut env, scale) = (Env::nearest(cpu), Quarter::scale(cpu));
    let numbers = |format: Quarter, bits: u64, env: &mut Env| {
        bits.to_le_bytes().map(|byte| format.number(byte.into(), env))
    };
    let (x, format) = (
        numbers(Quarter::of_registers(cpu), cpu.vector(o, 1, 2) as u64, &mut env),
        Quarter::of_weights(cpu),
    );
    dot_step::<F16, F16, 2>(cpu, o, flow, env, |weights, env| {
        dot(x, numbers(format, weights, env)) * scale
    })
}

/// With two sets, the second runs one instruction behind the first, on the source kept in `$TAS`.
pub fn singles<const SETS: usize>(cpu: &mut Cpu, o: &Operands, flow: Flow) -> Outcome {
    let (mut env, mut sums, flags) =
        (Env::nearest(cpu), cpu.thread.unit.accumulators, Flags::of(o));
    let (sources, partials) =
        ([cpu.word(o, 1), cpu.thread.unit.tas], env.numbers::<F32, 2>(cpu, o, 2));
    let (phase, phases) = if flow == Flow::Amp { (flags.phase, 8) } else { (flags.phase >> 2, 2) };
    let mut leaving = [[0; 2]; SETS];
    for set in 0..SETS {
        let phase = (phase + phases - set) & (phases - 1);
        let (mode, weights) = match (flow, phase) {
            (Flow::Amp, 0) => (Mode::First, 0),
            (Flow::Amp, _) => ([Mode::Shift, Mode::HoldOdd][phase % 2], phase / 2),
            (Flow::Slic, _) => ([Mode::Slic, Mode::HoldEven][phase], flags.weights),
        };
        let (x, mut factors) = (sources[set], [0; UNITS]);
        for (factor, registers) in
            factors.iter_mut().zip(cpu.shared.weights[32 * set..].as_chunks::<4>().0)
        {
            *factor = (registers[weights] >> (32 * (phase % 2))) as u32;
        }
        let products = if are_ordinary(&[x]) && are_ordinary(&factors) {
            factors.iter_mut().for_each(|factor| {
                *factor = (f32::from_bits(x) * f32::from_bits(*factor)).to_bits()
            });
            factors
        } else {
            let x = env.number::<F32>(x);
            each_unit(flags.units, |unit| product(x, env.number::<F32>(factors[unit]), &mut env))
        };
        leaving[set] = step(&mut sums[16 * set..], flags.units, mode, partials, products);
    }
    let results = leaving[phase % SETS].map(|sum| read_out::<F32>(sum, 0, &mut env));
    env.finish::<F32>(cpu, o, &results)?;
    cpu.thread.unit.accumulators = sums;
    if SETS == 2 {
        cpu.thread.unit.tas = sources[0];
    }
    Ok(())
}
