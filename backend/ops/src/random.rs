//! Random numbers from each worker's hardware generator.

use std::slice::from_ref;

use tremula_graph::ElementType::{self, Float, UnsignedInt};
use tremula_graph::{Result, Tensor, ensure};

use crate::{Expr, Op, Ops, is_real};

/// Two unsigned words and a modifier, which together choose a sequence.
pub type Seed<'a> = (&'a Tensor, u32);

/// What random numbers are drawn from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Distribution {
    /// Reals from `low` to `high`, or integers with both ends included.
    Uniform { low: f64, high: f64 },
    /// 1 with this probability, and otherwise 0.
    Bernoulli(f64),
    /// The hardware's approximation, within `bound` deviations of the mean.
    Normal { mean: f64, deviation: f64, bound: f64 },
}

fn uniform() -> Expr {
    Expr::call("uniform()", Float, [])
}

fn chance(probability: f64) -> Result<Expr> {
    ensure!((0.0..=1.0).contains(&probability), Library, "{probability} is not a probability");
    Ok(uniform().with(Op::Lt, probability))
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
                    low <= high,
                    Library,
                    "a uniform distribution cannot run from {low} down to {high}"
                );
                if is_real(element) {
                    uniform() * (high - low) + low
                } else {
                    ensure!(
                        element.size() <= 4,
                        Unsupported,
                        "uniform integers have at most 32 bits"
                    );
                    let range = Expr::constant(high as i64 - low as i64 + 1, UnsignedInt);
                    Expr::call("below($0)", UnsignedInt, [range])
                        + Expr::constant(low as i64, UnsignedInt)
                }
            }
            Distribution::Bernoulli(probability) => chance(probability)?,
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
                Expr::call("normal($0)", Float, [bound.into()]) * deviation + mean
            }
        };
        self.draw(&value, &[], reference, element, seed)
    }

    /// Keeps each element of `input` with probability `keep`, times `scale`, and zeroes the others.
    /// One choice is made for each element of `reference`, which is broadcast to `input`.
    pub fn dropout(
        &mut self,
        input: &Tensor,
        reference: &Tensor,
        keep: f64,
        scale: f64,
        seed: Option<Seed>,
    ) -> Result<Tensor> {
        let scaled = Expr::operand(0).cast(Float) * scale;
        if reference.shape() == input.shape() {
            return self.draw(
                &chance(keep)?.select(scaled, 0.0),
                from_ref(input),
                reference,
                input.element_type(),
                seed,
            );
        }
        let kept = self.draw(&chance(keep)?, &[], reference, ElementType::Bool, seed)?;
        self.map(
            &Expr::operand(1).select(scaled, 0.0).cast(input.element_type()),
            &[input.clone(), kept],
        )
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
        let value = value.clone().cast(element);
        let Some(seed) = seed else {
            return self.evaluate(&value, operands, &output).map(|()| output);
        };
        let tiles: Vec<u32> = self.graph.tile_mapping(&output)?.into_keys().collect();
        let saved = self.generator_states_on(&tiles)?;
        self.seed_generators_on(&tiles, seed)?;
        self.evaluate(&value, operands, &output)?;
        self.set_generator_states_on(&tiles, &saved)?;
        Ok(output)
    }
}
