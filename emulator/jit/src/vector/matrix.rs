//! Kernels for the matrix unit: rows times weights, and one instruction on its own.

use super::column::{SAFE_TO_SUM, are_clean, finite, is_below, mask};
use super::element::{Input, Word};
use super::lanewise::{self, NOT_ORDINARY};
use super::quarters::Quarter;
use super::unit::{Unit, vectorised};
use super::weights::{Spread, Weights, tiny};
use tremula_isa::lanes::{Element, Shape};
use tremula_isa::{Arch, Instruction};
use tremula_tile::matrix::{Route, Step, UNITS};
use tremula_tile::{Cpu, FloatUnit, Thread};

/// The instructions of a round, for f32 and for the narrower formats.
const SINGLE_TERMS: usize = 8;
const DOT_TERMS: usize = 4;
/// The sources of so many rows are converted together.
const AT_ONCE: usize = 8;
/// The bytes of a row of sums, and of the operands of a round.
pub const ROW: usize = 4 * UNITS;

/// Only ipu2 rounds sums stochastically.
pub fn follows_rounding_mode(shape: Shape, arch: Arch) -> bool {
    shape.given == Element::Half && arch == Arch::Ipu2
}

pub fn step_of(shape: Shape, instruction: &Instruction, set: usize) -> Step {
    let step = if shape.factors == Element::Single { Step::of_single } else { Step::of_dot };
    step(shape.flow, instruction.values[3], set)
}

/// How many instructions on `factors` one call of [`multiply`] can stand for.
pub fn most_terms(factors: Element) -> usize {
    if factors == Element::Single { SINGLE_TERMS } else { DOT_TERMS }
}

/// For each row of `sums`, which receives the result: that row of `addends` plus, one after
/// another, the products of that row of `sources` with the weights of `steps`. `mode` is the
/// [`FloatUnit::quarter_mode`].
pub fn multiply(
    sums: &mut [u8],
    [addends, sources]: [&[u8]; 2],
    (steps, factors): (&[Step], Element),
    (registers, mode): (&[u64; 64], u32),
) -> bool {
    let rows = Rows { sums, addends, sources };
    Weights::with(registers, |weights| {
        vectorised(
            #[inline(always)]
            move |unit| match (factors, steps.len()) {
                // Constant lengths unroll whole rounds.
                (Element::Single, SINGLE_TERMS) => {
                    singles(unit, rows, &steps[..SINGLE_TERMS], weights)
                }
                (Element::Single, _) => singles(unit, rows, steps, weights),
                (Element::Half, DOT_TERMS) => halves(unit, rows, &steps[..DOT_TERMS], weights),
                (Element::Half, _) => halves(unit, rows, steps, weights),
                (Element::Quarter, _) => quarters(unit, rows, steps, (weights, mode)),
            },
        )
    })
}

struct Rows<'a> {
    sums: &'a mut [u8],
    addends: &'a [u8],
    sources: &'a [u8],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn each(
        self,
        bytes: usize,
    ) -> impl Iterator<Item = (&'a mut [u8; ROW], [f32; UNITS], &'a [u8])> {
        let rows = self.sums.as_chunks_mut().0.iter_mut().zip(self.addends.as_chunks::<ROW>().0);
        rows.zip(self.sources.chunks_exact(bytes))
            .map(|((sums, addends), sources)| (sums, bytemuck::cast(*addends), sources))
    }
}

#[inline(always)]
fn check_addends(row: [f32; UNITS], odd: &mut [u32; UNITS]) {
    (0..UNITS).for_each(|unit| odd[unit] |= is_below(row[unit].to_bits(), SAFE_TO_SUM));
}

#[inline(always)]
fn store(row: [f32; UNITS], sums: &mut [u8; ROW], odd: &mut [u32; UNITS]) {
    (0..UNITS).for_each(|unit| odd[unit] |= finite(row[unit]).1);
    *sums = bytemuck::cast(row);
}

#[inline(always)]
fn singles(unit: Unit, rows: Rows, steps: &[Step], weights: &mut Weights) -> bool {
    let (mut matrix, mut odd) = ([[0.0; UNITS]; SINGLE_TERMS], [0; UNITS]);
    for (factors, step) in matrix.iter_mut().zip(steps) {
        let (of_units, is_tiny) = weights.singles(step);
        if is_tiny {
            return false;
        }
        *factors = of_units;
    }
    for (sums, mut row, sources) in rows.each(4 * steps.len()) {
        check_addends(row, &mut odd);
        if steps.len() == SINGLE_TERMS {
            let sources = Word::load::<SINGLE_TERMS>(unit, sources);
            (0..UNITS).for_each(|index| odd[index] |= tiny(sources[index]));
        }
        for (factors, source) in matrix[..steps.len()].iter().zip(sources.as_chunks().0) {
            let source = f32::from_le_bytes(*source);
            if steps.len() != SINGLE_TERMS {
                odd[0] |= tiny(source.to_bits());
            }
            (0..UNITS).for_each(|index| row[index] += source * factors[index]);
        }
        store(row, sums, &mut odd);
    }
    odd == [0; UNITS]
}

#[inline(always)]
fn halves(unit: Unit, rows: Rows, steps: &[Step], weights: &mut Weights) -> bool {
    let bits = weights.prepare(unit, steps, None) + Spread::of(rows.sources).bits() + 2;
    dots(
        unit,
        rows,
        (steps, weights, bits),
        #[inline(always)]
        |source| unit.widen::<4>(source),
    )
}

/// Scaling a source instead of its dot product changes nothing, as no f32 comes near underflow.
#[inline(always)]
fn quarters(unit: Unit, rows: Rows, steps: &[Step], (weights, mode): (&mut Weights, u32)) -> bool {
    let format = Quarter::of_registers(mode);
    let bits = weights.prepare(unit, steps, Some(Quarter::of_weights(mode))) + format.bits() + 3;
    dots(
        unit,
        rows,
        (steps, weights, bits),
        #[inline(always)]
        |source| {
            let mut values = [0.0; 8];
            (0..8).for_each(|lane| values[lane] = format.value(source[lane].into()));
            values
        },
    )
}

/// A dot product is exact in f64 unless its terms are far apart. If the `bits` that any might need
/// are too many, each is tested.
#[inline(always)]
fn dots<const LANES: usize>(
    unit: Unit,
    rows: Rows,
    (steps, weights, bits): (&[Step], &Weights, i32),
    widen: impl Fn(&[u8; 8]) -> [f32; LANES] + Copy,
) -> bool {
    match bits <= f64::MANTISSA_DIGITS as i32 {
        true => tested_dots::<LANES, false>(unit, rows, steps, weights, widen),
        false => tested_dots::<LANES, true>(unit, rows, steps, weights, widen),
    }
}

#[inline(always)]
fn tested_dots<const LANES: usize, const IS_TESTED: bool>(
    unit: Unit,
    rows: Rows,
    steps: &[Step],
    weights: &Weights,
    widen: impl Fn(&[u8; 8]) -> [f32; LANES],
) -> bool {
    let (mut odd, mut wide) = ([0; UNITS], [[0.0; LANES]; AT_ONCE * DOT_TERMS]);
    let matrix: [_; DOT_TERMS] =
        std::array::from_fn(|term| weights.lanes(&steps[term % steps.len()]));
    let (all_sources, terms) = (rows.sources.as_chunks().0, steps.len());
    for (index, (sums, mut row, _)) in rows.each(8 * terms).enumerate() {
        // A source that waits in memory reaches all units in one load.
        if index % AT_ONCE == 0 {
            for (wide, source) in
                wide[..AT_ONCE * terms].iter_mut().zip(&all_sources[index * terms..])
            {
                let source = widen(source);
                (0..LANES).for_each(|lane| wide[lane] = f64::from(source[lane]));
            }
        }
        check_addends(row, &mut odd);
        for (lanes, source) in matrix.iter().zip(&wide[index % AT_ONCE * terms..][..terms]) {
            let mut dots = [0.0; UNITS];
            for (factors, &source) in lanes.iter().zip(source) {
                for index in 0..UNITS {
                    let before = dots[index];
                    dots[index] = unit.add_exact_product(before, source, factors[index]);
                    if IS_TESTED {
                        let (sum, product) = (dots[index], source * factors[index]);
                        odd[index] |= mask((sum - before != product) | (sum - product != before));
                    }
                }
            }
            (0..UNITS).for_each(|index| row[index] += dots[index] as f32);
        }
        store(row, sums, &mut odd);
    }
    odd == [0; UNITS]
}

/// One instruction of the matrix unit, decoded.
pub struct Lone {
    shape: Shape,
    steps: [Step; 2],
}

impl Lone {
    pub fn new(instruction: &Instruction) -> Option<Lone> {
        let shape = Shape::of(instruction.op())?;
        Some(Lone { shape, steps: [0, 1].map(|set| step_of(shape, instruction, set)) })
    }

    /// Returns the result, or [`NOT_ORDINARY`] having changed nothing.
    pub fn run(&self, cpu: &mut Cpu, source: u64, fed: u64) -> u64 {
        let thread = &mut *cpu.thread;
        if follows_rounding_mode(self.shape, cpu.code.arch)
            && thread.unit.control & FloatUnit::STOCHASTIC != 0
        {
            return NOT_ORDINARY;
        }
        Weights::with(&cpu.shared.weights, |weights| {
            vectorised(
                #[inline(always)]
                move |unit| self.attempt(unit, thread, weights, [source, fed]),
            )
        })
        .unwrap_or(NOT_ORDINARY)
    }

    #[inline(always)]
    fn attempt(
        &self,
        unit: Unit,
        thread: &mut Thread,
        weights: &mut Weights,
        [source, fed]: [u64; 2],
    ) -> Option<u64> {
        let Shape { factors, given, sets, .. } = self.shape;
        let are_dots = factors != Element::Single;
        let fed: [u32; 4] = match self.shape.fed {
            Element::Half => bytemuck::cast(unit.widen::<4>(&fed.to_le_bytes())),
            _ => bytemuck::cast([fed; 2]),
        };
        let (mut updates, mut results) = ([([0; UNITS], [0; UNITS]); 2], [0; 4]);
        for set in 0..sets.min(2) {
            let (step, mut sums) = (self.steps[set], [0; ROW]);
            let Route { addends, kept, leaving } =
                step.route(&thread.unit.accumulators[16 * set..], [fed[2 * set], fed[2 * set + 1]]);
            let source = if are_dots || set == 0 { source } else { thread.unit.tas.into() };
            let (addends, sources) = (bytemuck::cast_slice(&addends), &source.to_le_bytes());
            let (rows, mode) =
                (Rows { sums: &mut sums, addends, sources }, thread.unit.quarter_mode());
            let is_ordinary = match factors {
                Element::Single => singles(unit, rows, &[step], weights),
                Element::Half => halves(unit, rows, &[step], weights),
                Element::Quarter => quarters(unit, rows, &[step], (weights, mode)),
            };
            is_ordinary.then_some(())?;
            updates[set] = (bytemuck::cast(sums), kept);
            if are_dots || sets == 1 || step.word == 0 {
                let first = if are_dots { 2 * set } else { 0 };
                [results[first], results[first + 1]] = leaving;
            }
        }
        are_clean(bytemuck::cast::<_, [u32; 8]>([fed, results])).then_some(())?;
        let [mut result, upper]: [u64; 2] = bytemuck::cast(results);
        if given == Element::Half {
            result = Some(lanewise::NARROW.single?(result, upper))
                .filter(|result| *result != NOT_ORDINARY)?;
        }
        for (set, (even, odd)) in updates.into_iter().enumerate().take(sets) {
            self.steps[set].finish(&mut thread.unit.accumulators[16 * set..], even, odd);
        }
        if !are_dots && sets == 2 {
            thread.unit.tas = source as u32;
        }
        Some(result)
    }
}
