//! Random numbers from each worker's hardware generator.

use std::slice::from_ref;

use half::f16;
use tremula_graph::ElementType::{self, Bool, Float, Half, UnsignedInt};
use tremula_graph::{Result, Tensor, ensure};

use crate::{Expr, Op, Ops, is_real};

/// The hardware's normal numbers reach no further than twelve times 15.5 over 32.
const LARGEST_NORMAL: f64 = 5.8125;

/// Two unsigned words and a modifier, which together choose a sequence.
pub type Seed<'a> = (&'a Tensor, u32);

/// What random numbers are drawn from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Distribution {
    /// Reals from `low` to `high`, or integers with both ends included.
    Uniform { low: f64, high: f64 },
    /// Numbers from `low`, which is at least 1, to `high`, whose logarithms are uniform.
    LogUniform { low: f64, high: f64 },
    /// 1 with this probability, and otherwise 0.
    Bernoulli(f64),
    /// The hardware's approximation, within `bound` deviations of the mean.
    Normal { mean: f64, deviation: f64, bound: f64 },
}

/// Uniform floats from `low` to `high`, even if the difference of those is no float.
fn between(low: f64, high: f64) -> Expr {
    Expr::draw(["uniform()", "twoUniform()"], []) * ((high - low) / 2.0) + low.midpoint(high)
}

/// `value`, kept so that it lies from `low` to `high` however it is rounded to `element`.
fn kept_within(value: Expr, low: f64, high: f64, element: ElementType) -> Expr {
    let at_least = |bound: f64| match element {
        Half => {
            let near = f16::from_f32(bound.clamp(-65504.0, 65504.0) as f32);
            let above = if near.is_sign_negative() { -1 } else { 1 };
            let short = f64::from(near) < bound.min(65504.0);
            f16::from_bits(near.to_bits().wrapping_add_signed(if short { above } else { 0 })).into()
        }
        _ => {
            let near = (if element == Float { bound } else { bound.ceil() }) as f32;
            f64::from(if f64::from(near) < bound { near.next_up() } else { near })
        }
    };
    Expr::apply(Op::Clamp, [value, at_least(low).into(), (-at_least(-high)).into()])
}

/// `value` with that probability, and otherwise zero. The tiles hold it in 16 bits, rounded down.
fn kept(value: Expr, probability: f64) -> Result<Expr> {
    ensure!((0.0..=1.0).contains(&probability), Library, "{probability} is not a probability");
    let cases = Expr::constant((probability * 65536.0) as i64, UnsignedInt);
    Ok(Expr::draw(["kept($0, $1)", "twoKept(#0, #1[0])"], [value.cast(Float), cases]))
}

fn uniform_integer(low: f64, high: f64, element: ElementType) -> Result<Expr> {
    ensure!(element.size() <= 4, Unsupported, "uniform integers have at most 32 bits");
    let count = if element == Bool { 2.0 } else { 256f64.powi(element.size() as i32) };
    let least = if element.is_signed_integer() { -count / 2.0 } else { 0.0 };
    ensure!(
        least <= low && high < least + count,
        Library,
        "the type {element} cannot hold a uniform distribution from {low} to {high}"
    );
    let range = Expr::constant((high - low + 1.0) as i64, UnsignedInt);
    Ok(Expr::call("below($0)", UnsignedInt, [range]) + Expr::constant(low as i64, UnsignedInt))
}

impl Ops<'_, '_> {
    /// Random numbers, shaped and mapped like `reference`. With a `seed` they depend on it and on
    /// that mapping alone, and the generators are left as they were.
    pub fn random(
        &mut self,
        distribution: Distribution,
        reference: &Tensor,
        element: ElementType,
        seed: Option<Seed>,
    ) -> Result<Tensor> {
        let value = match distribution {
            Distribution::Uniform { low, high } => {
                ensure!(
                    low <= high && low.abs().max(high.abs()) <= f32::MAX.into(),
                    Library,
                    "a uniform distribution cannot run from {low} to {high}"
                );
                if is_real(element) {
                    kept_within(between(low, high), low, high, element)
                } else {
                    uniform_integer(low, high, element)?
                }
            }
            Distribution::LogUniform { low, high } => {
                let whole = is_real(element) || (low.fract() == 0.0 && high.fract() == 0.0);
                ensure!(
                    1.0 <= low && low < high && whole,
                    Library,
                    "a log-uniform distribution of {element} cannot run from {low} to {high}"
                );
                // The last bit of the C library's logarithm depends on the host.
                let exponent = between(libm::log(low), libm::log(high));
                kept_within(exponent.then(Op::Exp), low, high, element)
            }
            Distribution::Bernoulli(probability) => kept(1.0.into(), probability)?,
            Distribution::Normal { mean, deviation, bound } => {
                ensure!(
                    is_real(element),
                    Library,
                    "a normal distribution gives halves or floats, not {element}"
                );
                ensure!(
                    bound > 0.0,
                    Library,
                    "a normal distribution cannot be truncated at {bound}"
                );
                let standard = match bound < LARGEST_NORMAL {
                    true => Expr::call("normal($0)", Float, [bound.into()]),
                    false => Expr::draw(["twoNormal()[0]", "twoNormal()"], []),
                };
                standard * deviation + mean
            }
        };
        self.draw(&value, &[], reference, element, seed)
    }

    /// Keeps each element of `input` with probability `keep`, times `scale`, and zeroes the others.
    /// The result is mapped like `reference`. As in PopLibs, if all are kept then none is scaled.
    pub fn dropout(
        &mut self,
        input: &Tensor,
        reference: &Tensor,
        keep: f64,
        scale: f64,
        seed: Option<Seed>,
    ) -> Result<Tensor> {
        ensure!(
            input.shape() == reference.shape(),
            Library,
            "the shape of {input} is not that of its reference {reference}"
        );
        if keep == 1.0 {
            return self.duplicate(input);
        }
        let kept = kept(Expr::operand(0), keep)?.cast(input.element_type());
        self.draw(&(kept * scale), from_ref(input), reference, input.element_type(), seed)
    }

    /// The same with one choice for each element of `reference`, which is broadcast to `input`.
    /// It multiplies by zero, so a NaN is not dropped.
    pub fn shaped_dropout(
        &mut self,
        input: &Tensor,
        reference: &Tensor,
        keep: f64,
        scale: f64,
        seed: Option<Seed>,
    ) -> Result<Tensor> {
        if keep == 1.0 {
            return self.duplicate(input);
        }
        let factor = kept(scale.into(), keep)?;
        let mask = self.draw(&factor, &[], reference, input.element_type(), seed)?;
        self.apply(Op::Mul, &[input.clone(), mask])
    }

    fn draw(
        &mut self,
        value: &Expr,
        operands: &[Tensor],
        reference: &Tensor,
        element: ElementType,
        seed: Option<Seed>,
    ) -> Result<Tensor> {
        let output =
            self.result_like(element, &reference.shape(), from_ref(reference), "random")?;
        let Some(seed) = seed else {
            return self.evaluate(value, operands, &output).map(|()| output);
        };
        let tiles: Vec<u32> = self.graph.tile_mapping(&output)?.into_keys().collect();
        let saved = self.generator_states_on(&tiles)?;
        self.seed_generators_on(&tiles, seed)?;
        self.evaluate(value, operands, &output)?;
        self.set_generator_states_on(&tiles, &saved)?;
        Ok(output)
    }
}
