//! Element-wise operations. An expression becomes one vertex on each tile of its output, or a
//! chain of them if it is long.

use std::ops::Range;

use tremula_graph::ElementType::{self, Float, Half};
use tremula_graph::{Number, Region, Result, Tensor, ensure};

use crate::broadcast::Matrix;
use crate::formula::Formula;
use crate::part::{Part, Passing, Source};
use crate::{Expr, Op, Ops, kernel, shape, widened};

impl Ops<'_, '_> {
    /// `op` applied to `operands`, which are broadcast to one shape.
    pub fn apply(&mut self, op: Op, operands: &[Tensor]) -> Result<Tensor> {
        self.map(&Expr::apply(op, (0..operands.len()).map(Expr::operand)), operands)
    }

    /// `expr` evaluated over `operands`, which are broadcast to one shape.
    pub fn map(&mut self, expr: &Expr, operands: &[Tensor]) -> Result<Tensor> {
        ensure!(!operands.is_empty(), Library, "an element-wise operation needs a tensor");
        let formula = self.formula(expr, operands, None)?;
        let output =
            self.result_like(formula.result(), &shape::common(operands)?, operands, "result")?;
        self.store(&formula, operands, &output)?;
        Ok(output)
    }

    /// Stores `expr` in `output`, which may be one of `operands` and must have the result's type.
    pub fn map_into(&mut self, expr: &Expr, operands: &[Tensor], output: &Tensor) -> Result<()> {
        let formula = self.formula(expr, operands, Some(output.element_type()))?;
        ensure!(
            formula.result() == output.element_type(),
            Library,
            "a result of type {} cannot be stored in {output}",
            formula.result()
        );
        self.store(&formula, operands, output)
    }

    /// Sets every element of `tensor`, which may name some of them twice.
    pub fn fill(&mut self, tensor: &Tensor, value: impl Into<Number>) -> Result<()> {
        let mut distinct = tensor.unordered();
        if distinct.contains_aliases() {
            let regions = Region::without_repeats(
                distinct.regions_in_memory_order(std::slice::from_ref(&(0..distinct.len())))?,
            );
            let ranges: Vec<_> =
                regions.iter().map(|(region, at)| *at..at + region.range().len()).collect();
            distinct = distinct.flatten().slices(&ranges, 0)?;
        }
        self.evaluate(&Expr::constant(value, tensor.element_type()), &[], &distinct)
    }

    /// Sets `a` to `scale_a * a + scale_b * b`, with halves widened until the end. The scales are
    /// expressions over `a`, `b` and then `scales`.
    pub fn scaled_add(
        &mut self,
        a: &Tensor,
        scale_a: Expr,
        b: &Tensor,
        scale_b: Expr,
        scales: &[Tensor],
    ) -> Result<()> {
        let wide = widened(a.element_type());
        let [scale_a, scale_b] = [scale_a, scale_b].map(|scale| match a.element_type() {
            Half => self.scale_of_halves(scale.cast(wide)),
            _ => scale.cast(wide),
        });
        let term = |position, scale: Expr| Expr::operand(position).cast(wide) * scale;
        let b = if a.len() == b.len() { b.reshape(&a.shape())? } else { b.clone() };
        let scalars = scales.iter().map(|scale| scale.reshape(&[]));
        let operands =
            [Ok(a.clone()), Ok(b)].into_iter().chain(scalars).collect::<Result<Vec<_>>>()?;
        self.evaluate(&(term(0, scale_a) + term(1, scale_b)), &operands, a)
    }

    /// Stores `expr` in `output`, converting it if their types differ.
    pub(crate) fn evaluate(
        &mut self,
        expr: &Expr,
        operands: &[Tensor],
        output: &Tensor,
    ) -> Result<()> {
        let converted = expr.clone().cast(output.element_type());
        let formula = Formula::new(&converted, &types(operands), None, false)?;
        self.store(&formula, operands, output)
    }

    /// A user's expression, with the rules that PopLibs' `map` has for it.
    fn formula(
        &self,
        expr: &Expr,
        operands: &[Tensor],
        hint: Option<ElementType>,
    ) -> Result<Formula> {
        let types = types(operands);
        // Halves may be multiplied by one float, and that is the only mixture of types.
        let scale = match types[..] {
            [Half, Float] => Some(1),
            [Float, Half] => Some(0),
            _ => None,
        };
        if let Some(scale) = scale.filter(|&n| operands[n].len() == 1 && expr.is_plain_product()) {
            let product =
                Expr::operand(1 - scale).cast(Float) * self.scale_of_halves(Expr::operand(scale));
            return Formula::new(&product.cast(Half), &types, None, false);
        }
        let simplifies = self.option("enableExpressionOptimizations") != Some("false");
        Formula::new(expr, &types, hint, simplifies)
    }

    /// A float factor of halves, rounded to a half if the options tolerate that error.
    fn scale_of_halves(&self, scale: Expr) -> Expr {
        match self.option("scaleFloatToHalfTolerance").and_then(|text| text.parse::<f64>().ok()) {
            Some(tolerance) => Expr::call("halfIfNear($0, $1)", Float, [scale, tolerance.into()]),
            None => scale,
        }
    }

    fn store(&mut self, formula: &Formula, operands: &[Tensor], output: &Tensor) -> Result<()> {
        ensure!(
            output.is_parallel_writeable(),
            Library,
            "{output} cannot be written: it has constants or aliases"
        );
        let shape = output.shape();
        for operand in operands {
            shape::broadcast(operand, &shape)?;
        }
        let parts = formula.parts();
        let mut results: Vec<Tensor> = Vec::new();
        for part in &parts {
            let inputs = Vec::from_iter(part.sources.iter().map(|source| match *source {
                Source::Operand(position) => operands[position].clone(),
                Source::Part(position) => results[position].clone(),
            }));
            let result = if results.len() + 1 == parts.len() {
                output.clone()
            } else {
                self.result_like(part.result(), &shape, std::slice::from_ref(output), "terms")?
            };
            self.store_part(part, &inputs, &result)?;
            results.push(result);
        }
        Ok(())
    }

    /// How `operand` is passed if no rows are made out, and its view `in_order`, unless it is a scalar.
    fn pass(
        &mut self,
        operand: &Tensor,
        out: &Tensor,
        in_order: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<(Passing, Tensor)> {
        let view = in_order(operand)?;
        let flat = view.flatten();
        Ok(match flat.intersects(out) {
            true if flat.element_type() == out.element_type()
                && flat.regions() == out.regions() =>
            {
                (Passing::InPlace, view)
            }
            true if operand.len() == 1 => (Passing::Scalar, self.duplicate(operand)?),
            true => (Passing::Vector, in_order(&self.duplicate(operand)?)?),
            false if operand.unbroadcast().len() == 1 => (Passing::Scalar, operand.unbroadcast()),
            false => (Passing::Vector, view),
        })
    }

    fn store_part(&mut self, part: &Part, operands: &[Tensor], output: &Tensor) -> Result<()> {
        let order = output.memory_order();
        let in_order =
            |tensor: &Tensor| shape::broadcast(tensor, &output.shape())?.dim_shuffle(&order);
        let (shape, out) = in_order(output).map(|view| (view.shape(), view.flatten()))?;
        let inputs = operands.iter().map(|operand| self.pass(operand, &out, in_order));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        let shares = match self.shared.as_ref().and_then(|shared| shared.tile) {
            Some(tile) => [(tile, vec![Range { start: 0, end: out.len() }])].into(),
            None => self.graph.tile_mapping(&out)?,
        };
        let vectors = inputs.iter().filter(|input| input.0 == Passing::Vector);
        // Halves and random numbers may go in pairs, which no row must split.
        let is_half = |one: &Tensor| one.element_type() == Half;
        let has_halves = is_half(&out) || inputs.iter().any(|input| is_half(&input.1));
        let grain = if has_halves || part.draws() { 2 } else { 1 };
        let matrix = Matrix::of(&shape, vectors.map(|input| &input.1), &shares, grain);
        for input in &mut inputs {
            if let (Some(matrix), Passing::Vector) = (&matrix, input.0) {
                *input = matrix.cut(&input.1)?;
            }
            input.1 = input.1.flatten();
        }
        let matrix = matrix.filter(|_| inputs.iter().any(|input| input.0.needs_rows()));
        let forms = Vec::from_iter(inputs.iter().map(|(passing, t)| (*passing, t.element_type())));
        let (class, source) = part.class(&forms);
        kernel::load(self.graph, &class, &source, None)?;

        let stage = self.stage(&part.summary().to_lowercase(), &class, 0);
        let bytes = if part.is_paired(&forms) { 2 } else { out.element_type().size() };
        for (tile, intervals) in shares {
            let own = out.slices(&intervals, 0)?;
            let share = kernel::share(own.len(), bytes as usize);
            let (mut sizes, mut rows) = (vec![("size", own.len()), ("share", share)], Vec::new());
            if let Some(matrix @ &Matrix { width, .. }) = matrix.as_ref() {
                sizes.extend([("width", width), ("skipped", intervals[0].start % width)]);
                sizes.extend([("shareRows", share / width), ("shareRest", share % width)]);
                rows = matrix.rows(&intervals);
            }
            let vertex = self.vertex(&stage, tile, &[("out", &own)], &sizes)?;
            for (n, (passing, input)) in inputs.iter().enumerate() {
                let own = match passing {
                    Passing::Vector => input.slices(&intervals, 0)?,
                    Passing::Column => input.slices(&rows, 0)?,
                    Passing::Scalar | Passing::Row => input.clone(),
                    Passing::InPlace => continue,
                };
                self.graph.connect(vertex.field(&format!("in{n}")), &own)?;
            }
            for (n, (value, _)) in part.constants().enumerate() {
                self.graph.set_field(vertex.field(&format!("c{n}")), [value])?;
            }
        }
        Ok(())
    }
}

fn types(tensors: &[Tensor]) -> Vec<ElementType> {
    tensors.iter().map(Tensor::element_type).collect()
}
