//! Kernels for the matrix unit: rows times weights, and one instruction on its own.

use super::column::{SAFE_TO_SUM, are_clean, finite, is_below, mask};
use super::lanewise::{self, NOT_ORDINARY};
use super::quarters::Quarter;
use super::unit::{Unit, vectorised};
use std::array::from_fn;
use tremula_isa::lanes::{Element, Shape};
use tremula_isa::{Arch, Instruction};
use tremula_tile::matrix::{Route, Step, UNITS};
use tremula_tile::{Cpu, FloatUnit, Thread};

/// The instructions of a round, for f32 and for the narrower formats.
pub const SINGLE_TERMS: usize = 8;
const DOT_TERMS: usize = 4;
/// The sources of so many rows are converted together.
const AT_ONCE: usize = 8;
/// The bytes of a row of sums, and of the operands of a round.
const ROW: usize = 4 * UNITS;

/// The bytes of the weight registers of one set of units. Each unit has four.
const SET: usize = 32 * UNITS;

/// Those of `all` that `step` multiplies by.
pub fn weights_for<'a>(step: &Step, all: &'a [u64; 64]) -> &'a [u8] {
    &bytemuck::cast_slice(all)[step.weights / 32 * SET..][..SET]
}

/// The register of each unit that `step` multiplies by.
#[inline(always)]
fn registers(weights: &[u8], step: &Step) -> [u64; UNITS] {
    let (mut all, weights) = ([0; UNITS], weights[..SET].as_chunks().0);
    (0..UNITS)
        .for_each(|unit| all[unit] = u64::from_le_bytes(weights[4 * unit + step.weights % 4]));
    all
}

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
/// [`FloatUnit::quarter_mode`]. A whole round of f32s may have the weights and sums of both sets.
pub fn multiply(
    sums: &mut [u8],
    [addends, sources]: [&[u8]; 2],
    (steps, factors): (&[Step], Element),
    (weights, mode): (&[u8], u32),
) -> bool {
    let rows = Rows { sums, addends, sources };
    vectorised(
        #[inline(always)]
        move |unit| match (factors, steps.len()) {
            // Constant lengths unroll whole rounds.
            (Element::Single, _) if weights.len() > SET => {
                singles::<{ 2 * UNITS }>(rows, &steps[..SINGLE_TERMS], weights)
            }
            (Element::Single, SINGLE_TERMS) => {
                singles::<UNITS>(rows, &steps[..SINGLE_TERMS], weights)
            }
            (Element::Single, _) => singles::<UNITS>(rows, steps, weights),
            (Element::Half, DOT_TERMS) => halves(unit, rows, &steps[..DOT_TERMS], weights),
            (Element::Half, _) => halves(unit, rows, steps, weights),
            (Element::Quarter, _) => quarters(unit, rows, steps, (weights, mode)),
        },
    )
}

/// The same for any numbers, so that it never fails. It finds the rows that are not ordinary by halving, and works those out as the
/// interpreter does.
pub fn multiply_any(
    sums: &mut [u8],
    [addends, sources]: [&[u8]; 2],
    product: (&[Step], Element),
    weights: (&[u8], u32),
) -> bool {
    if multiply(sums, [addends, sources], product, weights) {
        return true;
    }
    let (rows, (steps, factors)) = (sums.len() / ROW / (weights.0.len() / SET), product);
    if rows > 1 {
        let (upper, lower) = sums.split_at_mut(sums.len() / rows * (rows / 2));
        let [addends, sources] =
            [addends, sources].map(|all| all.split_at(all.len() / rows * (rows / 2)));
        multiply_any(upper, [addends.0, sources.0], product, weights);
        return multiply_any(lower, [addends.1, sources.1], product, weights);
    }
    let sets = addends.chunks(ROW).zip(weights.0.as_chunks::<SET>().0);
    for (sums, (addends, set)) in sums.chunks_mut(ROW).zip(sets) {
        let (mut row, both) = (bytemuck::pod_read_unaligned(addends), bytemuck::cast([*set; 2]));
        for (step, bytes) in steps.iter().zip(sources.chunks(sources.len() / steps.len())) {
            let source = bytes.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte));
            row = tremula_tile::add_products(row, (step, factors), source, (&both, weights.1));
        }
        sums.copy_from_slice(bytemuck::bytes_of(&row));
    }
    true
}

struct Rows<'a> {
    sums: &'a mut [u8],
    addends: &'a [u8],
    sources: &'a [u8],
}

impl<'a> Rows<'a> {
    /// With `N` sums and so many `bytes` of sources to each.
    #[inline(always)]
    fn each<const N: usize>(
        self,
        bytes: usize,
    ) -> impl Iterator<Item = (&'a mut [u8], [f32; N], &'a [u8])> {
        let rows = self.sums.chunks_exact_mut(4 * N).zip(self.addends.chunks_exact(4 * N));
        rows.zip(self.sources.chunks_exact(bytes)).map(|((sums, addends), sources)| {
            (sums, bytemuck::pod_read_unaligned(addends), sources)
        })
    }
}

#[inline(always)]
fn check_addends<const N: usize>(row: [f32; N], odd: &mut [u32; N]) {
    (0..N).for_each(|unit| odd[unit] |= is_below(row[unit].to_bits(), SAFE_TO_SUM));
}

#[inline(always)]
fn store<const N: usize>(row: [f32; N], sums: &mut [u8], odd: &mut [u32; N]) {
    (0..N).for_each(|unit| odd[unit] |= finite(row[unit]).1);
    sums[..4 * N].copy_from_slice(bytemuck::bytes_of(&row));
}

/// Whether any of some f32s is so small that a product of two such might not be [`SAFE_TO_SUM`].
#[inline(always)]
fn has_tiny(singles: &[u8]) -> bool {
    let mut least = u32::MAX;
    for single in singles.as_chunks().0 {
        least = least.min((u32::from_le_bytes(*single) << 1).wrapping_sub(1));
    }
    is_below(least.wrapping_add(1) >> 1, SAFE_TO_SUM / 2) != 0
}

/// Puts the even f32s of `from` before the odd ones.
#[inline(always)]
fn unzip(from: &[u8], to: &mut [f32]) {
    let (evens, odds) = to.split_at_mut(to.len() / 2);
    for ((even, odd), pair) in evens.iter_mut().zip(odds).zip(from.as_chunks().0.as_chunks::<2>().0)
    {
        (*even, *odd) = (f32::from_le_bytes(pair[0]), f32::from_le_bytes(pair[1]));
    }
}

#[inline(always)]
fn singles<const N: usize>(rows: Rows, steps: &[Step], weights: &[u8]) -> bool {
    let (words, index) =
        (weights[..32 * N].as_chunks().0, |step: &Step| (2 * step.weights + step.word) % 8);
    let of_units = |index: usize| from_fn(|unit| f32::from_le_bytes(words[8 * unit + index]));
    let (mut matrix, mut odd): ([[f32; N]; SINGLE_TERMS], _) = ([[0.0; N]; _], [0; N]);
    // In their usual order they are a transpose.
    if steps.len() == SINGLE_TERMS && steps.iter().map(index).eq(0..SINGLE_TERMS) {
        let (first, second) =
            (matrix.as_flattened_mut(), &mut [0.0; 2 * UNITS * SINGLE_TERMS][..8 * N]);
        unzip(words.as_flattened(), first);
        unzip(bytemuck::cast_slice(first), second);
        unzip(bytemuck::cast_slice(second), first);
    } else {
        matrix.iter_mut().zip(steps).for_each(|(factors, step)| *factors = of_units(index(step)));
    }
    if has_tiny(bytemuck::cast_slice(matrix[..steps.len()].as_flattened()))
        || has_tiny(rows.sources)
    {
        return false;
    }
    for (sums, mut row, sources) in rows.each(4 * steps.len()) {
        check_addends(row, &mut odd);
        for (factors, source) in matrix[..steps.len()].iter().zip(sources.as_chunks().0) {
            let source = f32::from_le_bytes(*source);
            (0..N).for_each(|index| row[index] += source * factors[index]);
        }
        store(row, sums, &mut odd);
    }
    odd == [0; N]
}

/// How many bits hold all of some halves as whole numbers.
#[inline(always)]
fn bits_for(halves: &[u8]) -> i32 {
    let (mut low, mut high) = (u16::MAX, 0);
    for half in halves.as_chunks().0 {
        let magnitude = u16::from_le_bytes(*half) << 1;
        (low, high) = (low.min(magnitude.wrapping_sub(1)), high.max(magnitude));
    }
    let [low, high] = [low, high].map(|magnitude| i32::from(magnitude >> 11).max(1));
    high - low + 11
}

#[inline(always)]
fn halves(unit: Unit, rows: Rows, steps: &[Step], weights: &[u8]) -> bool {
    let mut matrix = [[[0.0; UNITS]; 4]; DOT_TERMS];
    for (lanes, step) in matrix.iter_mut().zip(steps) {
        let registers = registers(weights, step);
        for (lane, factors) in lanes.iter_mut().enumerate() {
            let mut halves = [0; UNITS];
            (0..UNITS).for_each(|one| halves[one] = (registers[one] >> (16 * lane)) as u16);
            let floats = unit.widen::<UNITS>(bytemuck::bytes_of(&halves));
            (0..UNITS).for_each(|one| factors[one] = floats[one].into());
        }
    }
    let bits = bits_for(&weights[..SET]) + bits_for(rows.sources) + 2;
    dots(unit, rows, (&matrix[..steps.len()], bits), None)
}

/// Scaling a source instead of its dot product changes nothing, as no f32 comes near underflow.
#[inline(always)]
fn quarters(unit: Unit, rows: Rows, steps: &[Step], (weights, mode): (&[u8], u32)) -> bool {
    let (format, of_weights) = (Quarter::of_registers(mode), Quarter::of_weights(mode));
    let mut matrix = [[[0.0; UNITS]; 8]; DOT_TERMS];
    for (lanes, step) in matrix.iter_mut().zip(steps) {
        let registers = registers(weights, step);
        for (lane, factors) in lanes.iter_mut().enumerate() {
            for one in 0..UNITS {
                factors[one] =
                    of_weights.value((registers[one] >> (8 * lane)) as u32 & 0xff).into();
            }
        }
    }
    let bits = of_weights.bits_for(&weights[..SET]) + format.bits_for(rows.sources) + 3;
    dots(unit, rows, (&matrix[..steps.len()], bits), Some(format))
}

/// A dot product is exact in f64 unless its terms are far apart. If the `bits` that any might need
/// are too many, each is tested. The sources are halves unless they have a `format`.
#[inline(always)]
fn dots<const LANES: usize>(
    unit: Unit,
    rows: Rows,
    (matrix, bits): (&[[[f64; UNITS]; LANES]], i32),
    format: Option<Quarter>,
) -> bool {
    let (mut odd, mut wide) = ([0; UNITS], Widened([0.0; _]));
    let bytes = 8 * matrix.len();
    let parts = rows.sums.chunks_mut(AT_ONCE * ROW).zip(rows.addends.chunks(AT_ONCE * ROW));
    for ((sums, addends), sources) in parts.zip(rows.sources.chunks(AT_ONCE * bytes)) {
        // A source that waits in memory reaches all units in one load.
        wide.fill(unit, sources, format);
        let rows = Rows { sums, addends, sources }
            .each(bytes)
            .zip(wide.0.as_chunks().0.chunks_exact(matrix.len()));
        for ((sums, row, _), sources) in rows {
            check_addends(row, &mut odd);
            let row = match bits <= f64::MANTISSA_DIGITS as i32 {
                true => add_dots::<LANES, false>(unit, row, (matrix, sources), &mut odd),
                false => add_dots::<LANES, true>(unit, row, (matrix, sources), &mut odd),
            };
            store(row, sums, &mut odd);
        }
    }
    odd == [0; UNITS]
}

#[repr(align(64))]
struct Widened([f64; AT_ONCE * DOT_TERMS * 8]);

impl Widened {
    #[inline(always)]
    fn fill(&mut self, unit: Unit, sources: &[u8], format: Option<Quarter>) {
        if let Some(format) = format {
            return self
                .0
                .iter_mut()
                .zip(sources)
                .for_each(|(wide, code)| *wide = format.value((*code).into()).into());
        }
        let (blocks, rest) = sources.as_chunks::<32>();
        for (wide, block) in self.0.as_chunks_mut::<16>().0.iter_mut().zip(blocks) {
            let floats = unit.widen::<16>(block);
            (0..16).for_each(|lane| wide[lane] = floats[lane].into());
        }
        for (wide, source) in
            self.0[16 * blocks.len()..].as_chunks_mut().0.iter_mut().zip(rest.as_chunks::<8>().0)
        {
            *wide = unit.widen::<4>(source).map(f64::from);
        }
    }
}

#[inline(always)]
fn add_dots<const LANES: usize, const IS_TESTED: bool>(
    unit: Unit,
    mut row: [f32; UNITS],
    (matrix, sources): (&[[[f64; UNITS]; LANES]], &[[f64; LANES]]),
    odd: &mut [u32; UNITS],
) -> [f32; UNITS] {
    for (lanes, source) in matrix.iter().zip(sources) {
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
    row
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
        let weights = &cpu.shared.weights;
        vectorised(
            #[inline(always)]
            move |unit| self.attempt(unit, thread, weights, [source, fed]),
        )
        .unwrap_or(NOT_ORDINARY)
    }

    #[inline(always)]
    fn attempt(
        &self,
        unit: Unit,
        thread: &mut Thread,
        weights: &[u64; 64],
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
            let sources = &source.to_le_bytes()[..if are_dots { 8 } else { 4 }];
            let (addends, weights) = (bytemuck::cast_slice(&addends), weights_for(&step, weights));
            let (rows, mode) =
                (Rows { sums: &mut sums, addends, sources }, thread.unit.quarter_mode());
            let is_ordinary = match factors {
                Element::Single => singles::<UNITS>(rows, &[step], weights),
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
