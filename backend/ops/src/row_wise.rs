//! Operations that go over each row of a matrix several times. If the rows are short enough for one
//! worker each, they take one compute set.

use std::fmt::Display;
use std::ops::Range;
use std::slice::from_ref;

use tremula_graph::ElementType::Float;
use tremula_graph::{Result, Tensor, VertexId, ensure};

use crate::neural::innermost;
use crate::reduce::as_matrix;
use crate::{Expr, Ops, Reduction, WORKERS, is_real, kernel, pieces};

const SOURCE: &str = concat!(
    include_str!("../codelets/math.hpp"),
    include_str!("../codelets/reduce.cpp"),
    include_str!("../codelets/row_wise.cpp")
);

/// If rows are fewer than workers, some tiles get more than their share. This bounds the memory for that.
const LONGEST_SPARSE_ROW: usize = 2048;

impl Ops<'_, '_> {
    /// The mean of `input` over the dimensions `dims`, and that of its squares as floats.
    pub fn moments(&mut self, input: &Tensor, dims: &[usize]) -> Result<[Tensor; 2]> {
        let element = input.element_type();
        ensure!(is_real(element), Library, "moments are of halves or floats, not {input}");
        let (matrix, shape, by_column) = as_matrix(input, dims)?;
        let scale = 1.0 / matrix.dim(1)?.max(1) as f32;
        if by_column || !self.has_short_rows(&matrix)? {
            let mut mean = |reduction, element| {
                let sums = self.reduce(input, dims, reduction, Float)?;
                self.map(&(Expr::operand(0) * f64::from(scale)).cast(element), from_ref(&sums))
            };
            return Ok([mean(Reduction::Add, element)?, mean(Reduction::SquareAdd, Float)?]);
        }
        let means = self.temporary(element, &shape, "means")?;
        let squares = self.temporary(Float, &shape, "mean squares")?;
        let grain = 4 / element.size() as usize;
        for (vertex, tile, rows) in
            self.row_vertices(("moments", "MomentsOfRows", &[]), &matrix, grain, scale)?
        {
            for (field, all) in [("sums", &means), ("squares", &squares)] {
                let own = all.flatten().slice(rows.clone(), 0)?;
                self.graph.set_tile(&own, tile)?;
                self.graph.connect(vertex.field(field), &own)?;
            }
        }
        Ok([means, squares])
    }

    /// The softmax of the innermost dimension, or its logarithm, times `scale`. It is `None`, and adds
    /// nothing, unless the rows are short.
    pub(crate) fn softmax_of_rows(
        &mut self,
        input: &Tensor,
        is_logarithm: bool,
        scale: f64,
        output: Option<&Tensor>,
    ) -> Result<Option<Tensor>> {
        let (matrix, _, by_column) = as_matrix(input, &[innermost(input)?])?;
        let rounds_twice = output.is_some_and(|one| one.element_type() != input.element_type());
        if by_column || rounds_twice || !self.has_short_rows(&matrix)? {
            return Ok(None);
        }
        let result =
            self.result_like(input.element_type(), &input.shape(), from_ref(input), "result")?;
        let (out, length) = (result.reshape(&matrix.shape())?, matrix.dim(1)?);
        let vertices = self.row_vertices(
            ("softmax", "SoftmaxRows", &[&is_logarithm]),
            &matrix,
            1,
            scale as f32,
        )?;
        let room = self.temporary(Float, &[vertices.len(), WORKERS * length], "powers")?;
        for (index, (vertex, tile, rows)) in vertices.into_iter().enumerate() {
            self.graph.set_tile(&room.at(index)?, tile)?;
            self.graph.connect(vertex.field("room"), &room.at(index)?)?;
            self.graph.connect(vertex.field("out"), &out.slice(rows, 0)?.flatten())?;
        }
        match output {
            Some(output) => {
                self.evaluate(&Expr::operand(0), &[result], output).map(|()| Some(output.clone()))
            }
            None => Ok(Some(result)),
        }
    }

    fn has_short_rows(&self, matrix: &Tensor) -> Result<bool> {
        let (rows, length) = (matrix.dim(0)?, matrix.dim(1)?);
        // While a third of the workers have a row, the idle ones cost about what splitting the rows would.
        let keeps_enough_busy = 3 * rows >= self.workers() && length <= LONGEST_SPARSE_ROW;
        Ok(!matrix.is_empty()
            && length.is_multiple_of(2)
            && (length <= self.reduction_job(matrix) || keeps_enough_busy))
    }

    /// Adds a stage of a class template, and returns each vertex with its tile and its rows. A worker takes those
    /// by the `grain`.
    fn row_vertices(
        &mut self,
        (what, template, arguments): (&str, &str, &[&dyn Display]),
        matrix: &Tensor,
        grain: usize,
        scale: f32,
    ) -> Result<Vec<(VertexId, u32, Range<usize>)>> {
        let (rows, element, home) = (matrix.dim(0)?, matrix.element_type(), self.home(matrix));
        let class = kernel::instantiate(
            self.graph,
            SOURCE,
            template,
            &[&[&element as _], arguments].concat(),
        )?;
        let (stage, share) =
            (self.stage(what, &class, home), rows.div_ceil(self.workers()).next_multiple_of(grain));
        let vertex = |(index, own): (u32, Range<usize>)| {
            let sizes = [("rows", own.len()), ("length", matrix.dim(1)?), ("share", share)];
            let tile = (home + index) % self.graph.tiles();
            let vertex =
                self.vertex(&stage, tile, &[("in", &matrix.slice(own.clone(), 0)?)], &sizes)?;
            self.graph.set_field(vertex.field("scale"), [scale])?;
            Ok((vertex, tile, own))
        };
        (0..).zip(pieces(rows, WORKERS * share)).map(vertex).collect()
    }
}
