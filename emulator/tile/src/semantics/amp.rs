//! The arithmetic of the matrix unit. [`crate::matrix`] says how its sums move.

use super::accumulate::{added, dot, product, read_out};
use super::format::{Env, F16, F32, Format, Quarter, power_of_two};
use super::{Cpu, Operands, Outcome};
use crate::FloatUnit;
use crate::footprints::Resource;
use crate::matrix::{Route, Step, UNITS};
use std::array::from_fn;
use tremula_isa::Arch;
use tremula_isa::lanes::{Element, Flow};

/// One step of one set, on a copy of its sums. Returns the two that leave.
#[inline(always)]
fn advance(
    sums: &mut [u32],
    step: Step,
    partials: [f64; 2],
    mut product: impl FnMut(usize) -> f64,
) -> [u32; 2] {
    let Route { mut addends, kept, leaving } = step.route(sums, partials.map(F32::exact));
    for (unit, sum) in addends[..step.units].iter_mut().enumerate() {
        *sum = added(*sum, product(step.weights + 4 * unit));
    }
    step.finish(sums, addends, kept);
    leaving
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
    cpu.reach(Resource::Weights, false);
    let (mut sums, mut results) = (cpu.thread.unit.accumulators, [0; 4]);
    let incoming = cpu.vector(o, 2, SETS * In::BITS / 16);
    for set in 0..SETS {
        let partials = from_fn(|i| {
            env.number::<In>((incoming >> ((2 * set + i) * In::BITS)) as u32 & In::MASK)
        });
        let weighted = |register: usize| product(cpu.shared.weights[register], &mut env);
        let step = Step::of_dot(flow, o.immediate, set);
        for (lane, sum) in (2 * set..).zip(advance(&mut sums[16 * set..], step, partials, weighted))
        {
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

/// The second set works on the source before this one, which is kept in `$TAS`.
pub fn singles<const SETS: usize>(cpu: &mut Cpu, o: &Operands, flow: Flow) -> Outcome {
    cpu.reach(Resource::Weights, false);
    let (mut env, mut sums, mut leaving) =
        (Env::nearest(cpu), cpu.thread.unit.accumulators, [0; 2]);
    let (sources, partials) =
        ([cpu.word(o, 1), cpu.thread.unit.tas], env.numbers::<F32, 2>(cpu, o, 2));
    for set in 0..SETS {
        let (step, x) = (Step::of_single(flow, o.immediate, set), env.number::<F32>(sources[set]));
        let left = advance(&mut sums[16 * set..], step, partials, |register| {
            let weight = (cpu.shared.weights[register] >> (32 * step.word)) as u32;
            product(x, env.number::<F32>(weight), &mut env)
        });
        if SETS == 1 || step.word == 0 {
            leaving = left;
        }
    }
    let results = leaving.map(|sum| read_out::<F32>(sum, 0, &mut env));
    env.finish::<F32>(cpu, o, &results)?;
    cpu.thread.unit.accumulators = sums;
    if SETS == 2 {
        cpu.thread.unit.tas = sources[0];
    }
    Ok(())
}

/// Each of `sums` plus its unit's product in a `step` on `factors`, without the flags. `mode` is the
/// [`quarter_mode`](FloatUnit::quarter_mode).
pub fn add_products(
    sums: [u32; UNITS],
    (step, factors): (&Step, Element),
    source: u64,
    (weights, mode): (&[u64; 64], u32),
) -> [u32; UNITS] {
    let halves = |bits: u64| {
        from_fn::<_, 4, _>(|i| {
            Env::of_mode(false).number::<F16>((bits >> (16 * i)) as u32 & 0xffff)
        })
    };
    let quarters = |bits: u64, format: u32| {
        bits.to_le_bytes().map(|byte| Quarter::selected(mode & format != 0).value(byte.into()))
    };
    from_fn(|unit| {
        let weight = weights[step.weights + 4 * unit];
        let addend = match factors {
            Element::Single => {
                let [x, y] =
                    [source, weight >> (32 * step.word)].map(|bits| F32::value(bits as u32));
                product(x, y, &mut Env::of_mode(false))
            }
            Element::Half => dot(halves(source), halves(weight)),
            Element::Quarter => {
                dot(quarters(source, 2), quarters(weight, 1))
                    * power_of_two(FloatUnit::quarter_scale(mode))
            }
        };
        added(sums[unit], addend)
    })
}
