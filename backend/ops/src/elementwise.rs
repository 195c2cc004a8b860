//! Element-wise operations. Any expression becomes one vertex on each tile of its output.

use tremula_graph::{ElementType, Number, Region, Result, Tensor, ensure};

use crate::expr::{Codelet, Operand, Passing};
use crate::{Expr, Op, Ops, kernel, shape, widened};

impl Ops<'_, '_> {
    /// `op` applied to `operands`, which are broadcast to one shape.
    pub fn apply(&mut self, op: Op, operands: &[Tensor]) -> Result<Tensor> {
        self.map(&Expr::apply(op, (0..operands.len()).map(Expr::operand)), operands)
    }

    /// `expr` evaluated over `operands`, which are broadcast to one shape.
    pub fn map(&mut self, expr: &Expr, operands: &[Tensor]) -> Result<Tensor> {
        ensure!(!operands.is_empty(), Library, "an element-wise operation needs a tensor");
        let output = self.result_like(
            result_type(expr, operands, None)?,
            &shape::common(operands)?,
            operands,
            "result",
        )?;
        self.evaluate(expr, operands, &output)?;
        Ok(output)
    }

    /// Stores `expr` in `output`, which may be one of `operands` and must have the result's type.
    pub fn map_into(&mut self, expr: &Expr, operands: &[Tensor], output: &Tensor) -> Result<()> {
        let result = result_type(expr, operands, Some(output.element_type()))?;
        ensure!(
            result == output.element_type(),
            Library,
            "a result of type {result} cannot be stored in {output}"
        );
        self.evaluate(expr, operands, output)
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

    /// Numbers the elements of `tensor` in row-major order, from `first`.
    pub fn iota(&mut self, tensor: &Tensor, first: i64) -> Result<()> {
        let element = tensor.element_type();
        let class = kernel::instantiate(
            self.graph,
            include_str!("../codelets/iota.cpp"),
            "Iota",
            &[&element],
        )?;
        let (stage, flat) = (self.stage("iota", &class, 0), tensor.flatten());
        for (tile, intervals) in self.graph.tile_mapping(tensor)? {
            let vertex =
                self.vertex(&stage, tile, &[("out", &flat.slices(&intervals, 0)?)], &[])?;
            self.graph.set_field(
                vertex.field("firsts"),
                intervals.iter().map(|run| first + run.start as i64),
            )?;
            self.graph.set_field(vertex.field("lengths"), intervals.iter().map(|run| run.len()))?;
        }
        Ok(())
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
        let term = |position, scale: Expr| Expr::operand(position).cast(wide) * scale.cast(wide);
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
        ensure!(
            output.is_parallel_writeable(),
            Library,
            "{output} cannot be written: it has constants or aliases"
        );
        let order = output.memory_order();
        let flatten = |tensor: &Tensor| {
            Ok(shape::broadcast(tensor, &output.shape())?.dim_shuffle(&order)?.flatten())
        };
        let out: Tensor = flatten(output)?;
        let mut inputs = Vec::new();
        for operand in operands {
            let flat: Tensor = flatten(operand)?;
            let overlaps = flat.intersects(&out);
            inputs.push(match overlaps {
                true if flat.element_type() == out.element_type()
                    && flat.regions() == out.regions() =>
                {
                    (Passing::InPlace, flat)
                }
                true if operand.len() == 1 => (Passing::Scalar, self.duplicate(operand)?.flatten()),
                true => (Passing::Vector, flatten(&self.duplicate(operand)?)?),
                false if operand.unbroadcast().len() == 1 => {
                    (Passing::Scalar, operand.unbroadcast().flatten())
                }
                false => (Passing::Vector, flat),
            });
        }
        let forms: Vec<_> = inputs
            .iter()
            .map(|(passing, t)| Operand { element: t.element_type(), passing: *passing })
            .collect();
        let codelet = Codelet::new(expr, &forms, Some(out.element_type()))?;
        let (class, source) = codelet.class(out.element_type());
        kernel::load(self.graph, &class, &source, None)?;

        let stage = match self.into {
            Some((set, _)) => kernel::Stage::of(set, &class, 0),
            None => self.stage(&codelet.summary.to_lowercase(), &class, 0),
        };
        let shares = match self.into {
            Some((_, Some(tile))) => [(tile, Vec::from_iter(std::iter::once(0..out.len())))].into(),
            _ => self.graph.tile_mapping(&out)?,
        };
        for (tile, intervals) in shares {
            let part = out.slices(&intervals, 0)?;
            let sizes = [
                ("size", part.len()),
                ("share", kernel::share(part.len(), out.element_type().size())),
            ];
            let vertex = self.vertex(&stage, tile, &[("out", &part)], &sizes)?;
            for (n, (passing, input)) in inputs.iter().enumerate() {
                let part = match passing {
                    Passing::Vector => input.slices(&intervals, 0)?,
                    Passing::Scalar => input.clone(),
                    Passing::InPlace => continue,
                };
                self.graph.connect(vertex.field(&format!("in{n}")), &part)?;
            }
            for (n, (value, _)) in codelet.constants.iter().enumerate() {
                self.graph.set_field(vertex.field(&format!("c{n}")), [*value])?;
            }
        }
        Ok(())
    }
}

fn result_type(expr: &Expr, operands: &[Tensor], hint: Option<ElementType>) -> Result<ElementType> {
    let forms: Vec<_> = operands
        .iter()
        .map(|t| Operand { element: t.element_type(), passing: Passing::Vector })
        .collect();
    Ok(Codelet::new(expr, &forms, hint)?.result)
}
