//! Reductions: a tree of compute sets, each worker reducing one block of a matrix.

use tremula_graph::ElementType::{self, Float, Half};
use tremula_graph::{Result, Tensor, ensure};

use crate::{Expr, Ops, is_real, kernel, pieces, widened};

/// Below this many elements, a job saves less than its vertex and its exchange cost.
pub const SMALLEST_JOB: usize = 256;
/// A shorter row is reduced one element at a time.
const LEAST_PAIRED: usize = 16;

/// How elements are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[non_exhaustive]
#[repr(u32)]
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
    /// The sum divided by the count, formed so that it overflows only if the result does.
    Mean,
}

/// `input` with a row for each result of reducing `dims`, the shape of those results, and whether it
/// lies in memory column by column.
pub fn as_matrix(input: &Tensor, dims: &[usize]) -> Result<(Tensor, Vec<usize>, bool)> {
    ensure!(
        dims.iter().all(|&dim| dim < input.rank()),
        Library,
        "cannot reduce dimensions {dims:?} of {input}"
    );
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
    Ok((matrix, kept.iter().map(|&dim| shape[dim]).collect(), by_column))
}

impl Ops<'_, '_> {
    /// Reduces the dimensions `dims` of `input`, which the result lacks. Halves are accumulated
    /// as floats. The least and the greatest pass over a NaN, as the tiles' instructions do.
    pub fn reduce(
        &mut self,
        input: &Tensor,
        dims: &[usize],
        reduction: Reduction,
        element: ElementType,
    ) -> Result<Tensor> {
        self.reduce_in_stages(input, dims, reduction, element, element)
    }

    /// The result has the type `element`, and is on its way to one of the type `stored`.
    fn reduce_in_stages(
        &mut self,
        input: &Tensor,
        dims: &[usize],
        reduction: Reduction,
        element: ElementType,
        stored: ElementType,
    ) -> Result<Tensor> {
        let (matrix, shape, by_column) = as_matrix(input, dims)?;
        let suits = match reduction {
            Reduction::And | Reduction::Or => input.element_type() == ElementType::Bool,
            Reduction::LogAdd => is_real(input.element_type()),
            _ => input.element_type() != ElementType::Quarter,
        };
        ensure!(suits, Library, "the reduction {reduction} does not take {input}");
        if reduction == Reduction::Mean {
            return self.mean(input, dims, element);
        }
        ensure!(
            reduction != Reduction::LogAdd || matrix.dim(1)? > 0 || matrix.dim(0)? == 0,
            Library,
            "the reduction {reduction} needs elements to reduce, which {input} lacks"
        );
        // As in PopLibs, partial results are never narrower than the last.
        let in_halves = stored == Half
            && ["accumType.inVertex", "accumType.interTile"]
                .iter()
                .any(|name| self.option(name) == Some("half"));

        let mut partials = self.reduce_stage(&matrix, by_column, reduction, element, in_halves)?;
        let combine = if reduction == Reduction::SquareAdd { Reduction::Add } else { reduction };
        while partials.dim(1)? > 1 {
            partials = self.reduce_stage(&partials, true, combine, element, in_halves)?;
        }
        partials.reshape(&shape)
    }

    /// Stores a reduction in `output`, which is spread over the tiles if it is not mapped. Sums may
    /// be multiplied by a `scale` and, with `update`, added to what `output` holds; for
    /// [`Reduction::LogAdd`] both act on logarithms.
    pub fn reduce_into(
        &mut self,
        input: &Tensor,
        dims: &[usize],
        reduction: Reduction,
        (scale, update): (Option<&Tensor>, bool),
        output: &Tensor,
    ) -> Result<()> {
        let (logarithms, stored) = (reduction == Reduction::LogAdd, output.element_type());
        let plain = scale.is_none() && !update;
        ensure!(
            plain || logarithms || matches!(reduction, Reduction::Add | Reduction::SquareAdd),
            Library,
            "only sums can be scaled or update their output, unlike the reduction {reduction}"
        );
        if let Some(scale) = scale {
            ensure!(
                scale.element_type() == Float && scale.len() == 1,
                Library,
                "the scale of a reduction is one float, unlike {scale}"
            );
        }
        let wide = if plain { stored } else { widened(stored) };
        let reduced = self.reduce_in_stages(input, dims, reduction, wide, stored)?;
        ensure!(
            reduced.len() == output.len(),
            Library,
            "reducing {input} gives {} elements, unlike {output}",
            reduced.len()
        );
        self.ensure_mapped(output, &reduced)?;
        let mut operands = vec![reduced.reshape(&output.shape())?];
        let mut operand = |tensor: Tensor| {
            operands.push(tensor);
            Expr::operand(operands.len() - 1).cast(wide)
        };
        let mut value = Expr::operand(0);
        if let Some(scale) = scale {
            let scale = operand(scale.reshape(&[])?);
            value = if logarithms { value + scale } else { value * scale };
        }
        if update {
            let old = operand(output.clone());
            value = if logarithms {
                Expr::call("logAdd($0, $1)", wide, [value, old])
            } else {
                value + old
            };
        }
        self.evaluate(&value, &operands, output)
    }

    fn mean(&mut self, input: &Tensor, dims: &[usize], element: ElementType) -> Result<Tensor> {
        let sizes = input.shape().into_iter().enumerate().filter(|(dim, _)| dims.contains(dim));
        let count: usize = sizes.map(|(_, size)| size).product();
        let (sum, divisor) = match input.element_type() {
            // Dividing by a power of two first is exact, and keeps the sum finite.
            Float => {
                let part = (count.next_power_of_two() as f64).recip();
                let parts = self.map(&(Expr::operand(0) * part), std::slice::from_ref(input))?;
                (self.reduce(&parts, dims, Reduction::Add, Float)?, count as f64 * part)
            }
            Half => (self.reduce(input, dims, Reduction::Add, Float)?, count as f64),
            _ => (self.reduce(input, dims, Reduction::Add, ElementType::LongLong)?, count as f64),
        };
        self.map(&(Expr::operand(0) / divisor).cast(element), &[sum])
    }

    /// How many elements of `matrix` a worker reduces.
    pub(crate) fn reduction_job(&self, matrix: &Tensor) -> usize {
        matrix.len().div_ceil(self.workers()).max(SMALLEST_JOB).next_multiple_of(2)
    }

    /// Shortens each row of `matrix`. Rows that come down to one element have the type `last`.
    fn reduce_stage(
        &mut self,
        matrix: &Tensor,
        by_column: bool,
        reduction: Reduction,
        last: ElementType,
        in_halves: bool,
    ) -> Result<Tensor> {
        use Reduction::{Add, Max, Min, SquareAdd};
        let (rows, length) = (matrix.dim(0)?, matrix.dim(1)?);
        let job = self.reduction_job(matrix);
        let width =
            if by_column { job / rows.clamp(1, job.isqrt()) } else { job }.clamp(1, length.max(1));
        let blocks = length.div_ceil(width).max(1);
        let input = matrix.element_type();
        let sum = if matches!(reduction, Min | Max) {
            input
        } else if is_real(input) || input.size() > last.size() {
            widened(input)
        } else {
            widened(last)
        };
        let output = match blocks {
            1 => last,
            _ if in_halves => Half,
            _ => sum,
        };
        let in_pairs = matches!(reduction, Add | SquareAdd | Min | Max)
            && is_real(input)
            && !by_column
            && length >= LEAST_PAIRED
            && (length | width).is_multiple_of(2);
        let operation = format!("tremula::{reduction}");
        let class = kernel::instantiate(
            self.graph,
            concat!(include_str!("../codelets/math.hpp"), include_str!("../codelets/reduce.cpp")),
            if in_pairs { "ReducePairs" } else { "Reduce" },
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
            self.vertex(
                &stage,
                tile,
                &[("in", &part), ("out", &out)],
                if in_pairs { &sizes[..1] } else { &sizes },
            )?;
        }
        partials.transpose()
    }
}
