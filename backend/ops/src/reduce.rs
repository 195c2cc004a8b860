//! Reductions: a tree of compute sets, each worker reducing one block of a matrix.

use tremula_graph::{ElementType, Result, Tensor, ensure};

use crate::{Expr, Op, Ops, is_real, kernel, pieces, widened};

/// Below this many elements, a job saves less than its vertex and its exchange cost.
const SMALLEST_JOB: usize = 256;

/// How elements are combined. Its name parses from that of the variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Add,
    /// The product.
    Mul,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Whether all are true.
    And,
    /// Whether any is true.
    Or,
    /// The sum of squares.
    SquareAdd,
    /// The logarithm of the sum of exponentials.
    LogAdd,
}

impl Ops<'_, '_> {
    /// Reduces the dimensions `dims` of `input`, which the result lacks. Halves are accumulated
    /// as floats.
    pub fn reduce(
        &mut self,
        input: &Tensor,
        dims: &[usize],
        reduction: Reduction,
        element: ElementType,
    ) -> Result<Tensor> {
        ensure!(
            dims.iter().all(|&dim| dim < input.rank()),
            Library,
            "cannot reduce dimensions {dims:?} of {input}"
        );
        let suits = match reduction {
            Reduction::And | Reduction::Or => input.element_type() == ElementType::Bool,
            Reduction::LogAdd => is_real(input.element_type()),
            _ => input.element_type() != ElementType::Quarter,
        };
        ensure!(suits, Library, "the reduction {reduction} does not take {input}");
        let shape = input.shape();
        let (reduced, mut kept): (Vec<usize>, Vec<usize>) =
            input.memory_order().into_iter().partition(|dim| dims.contains(dim));
        kept.sort_unstable();
        let size = |dims: &[usize]| dims.iter().map(|&dim| shape[dim]).product();
        let matrix = input
            .dim_shuffle(&[&kept[..], &reduced].concat())?
            .reshape(&[size(&kept), size(&reduced)])?;
        // Blocks are sent in the order in which they lie in memory.
        let innermost = input.memory_order().into_iter().rfind(|&dim| shape[dim] > 1);
        let by_column = innermost.is_some_and(|dim| !dims.contains(&dim));

        let mut partials = self.reduce_stage(&matrix, by_column, reduction, element)?;
        let combine = if reduction == Reduction::SquareAdd { Reduction::Add } else { reduction };
        while partials.dim(1)? > 1 {
            partials = self.reduce_stage(&partials, true, combine, element)?;
        }
        partials.reshape(&kept.iter().map(|&dim| shape[dim]).collect::<Vec<_>>())
    }

    /// Stores a reduction in `output`, after multiplying it by any `scale`. With `update`, it is
    /// combined with what `output` holds.
    pub fn reduce_into(
        &mut self,
        input: &Tensor,
        dims: &[usize],
        reduction: Reduction,
        (scale, update): (Option<&Tensor>, bool),
        output: &Tensor,
    ) -> Result<()> {
        let wide = widened(output.element_type());
        let reduced = self.reduce(input, dims, reduction, wide)?;
        ensure!(
            reduced.len() == output.len(),
            Library,
            "reducing {input} gives {} elements, unlike {output}",
            reduced.len()
        );
        let mut operands = vec![reduced.reshape(&output.shape())?];
        let mut operand = |tensor: Tensor| {
            operands.push(tensor);
            Expr::operand(operands.len() - 1).cast(wide)
        };
        let mut value = Expr::operand(0);
        if let Some(scale) = scale {
            value = value.with(
                if reduction == Reduction::LogAdd { Op::Add } else { Op::Mul },
                operand(scale.reshape(&[])?),
            );
        }
        if update {
            let old = operand(output.clone());
            value = match reduction {
                Reduction::Add | Reduction::SquareAdd => value + old,
                Reduction::Mul => value * old,
                Reduction::Min | Reduction::And => value.with(Op::Min, old),
                Reduction::Max | Reduction::Or => value.with(Op::Max, old),
                Reduction::LogAdd => {
                    let gap = (value.clone() - old.clone()).then(Op::Abs).then(Op::Neg);
                    value.with(Op::Max, old) + gap.then(Op::Exp).then(Op::Log1p)
                }
            };
        }
        self.evaluate(&value, &operands, output)
    }

    /// Shortens each row of `matrix`. Rows that come down to one element have the type `last`.
    fn reduce_stage(
        &mut self,
        matrix: &Tensor,
        by_column: bool,
        reduction: Reduction,
        last: ElementType,
    ) -> Result<Tensor> {
        let (rows, length) = (matrix.dim(0)?, matrix.dim(1)?);
        let job = matrix.len().div_ceil(self.workers()).max(SMALLEST_JOB);
        let width =
            if by_column { job / rows.clamp(1, job.isqrt()) } else { job }.clamp(1, length.max(1));
        let blocks = length.div_ceil(width).max(1);
        let input = matrix.element_type();
        let sum = if is_real(input) || input.size() > last.size() {
            widened(input)
        } else {
            widened(last)
        };
        let output = if blocks == 1 { last } else { sum };
        let operation = format!("tremula::{reduction}");
        let class = kernel::instantiate(
            self.graph,
            include_str!("../codelets/reduce.cpp"),
            "Reduce",
            &[&operation, &input, &sum, &output],
        )?;

        let partials = self.temporary(output, &[blocks, rows], "partials")?;
        let mut stage = self.stage("reduce", &class, self.home(matrix));
        let jobs = |row_block: std::ops::Range<usize>| {
            (0..blocks).map(move |block| (row_block.clone(), block))
        };
        for (row_block, block) in pieces(rows, job / width).flat_map(jobs) {
            let part = matrix
                .block(&[row_block.clone(), block * width..length.min((block + 1) * width)])?;
            let (count, length) = (row_block.len(), part.dim(1)?);
            let (part, row_stride, step) =
                if by_column { (part.transpose()?, 1, count) } else { (part, length, 1) };
            let (out, tile) =
                (partials.at(block)?.slice(row_block, 0)?, stage.next_worker(self.graph));
            self.graph.set_tile(&out, tile)?;
            let sizes = [("length", length), ("rowStride", row_stride), ("step", step)];
            self.vertex(&stage, tile, &[("in", &part), ("out", &out)], &sizes)?;
        }
        partials.transpose()
    }
}
