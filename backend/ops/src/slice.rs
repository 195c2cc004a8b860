//! Slices and updates at offsets that are known only when the program runs.
//!
//! All of them come down to taking or putting rows of a matrix by index. The matrix is cut into
//! blocks, and the worker that holds a block serves the indices that fall within it.

use std::ops::Range;

use tremula_graph::{ElementType, Result, Tensor, ensure, error};

use crate::{Expr, Op, Ops, Reduction, kernel, pieces};

const SOURCE: &str = include_str!("../codelets/rows.cpp");

/// A job holds about this many elements, unless there are too few workers for that.
const JOB: usize = 2048;

/// The part of a tensor that one offset selects.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    /// The dimensions in which it moves.
    pub dims: &'a [usize],
    /// Its size in each of them.
    pub sizes: &'a [usize],
    /// Whether it wraps around the ends. If not, what lies outside reads as zero and is not written.
    pub wraps: bool,
}

impl Window<'_> {
    /// The shape of the windows of `shape` at `count` offsets.
    pub fn shape(&self, shape: &[usize], count: usize) -> Result<Vec<usize>> {
        let fits =
            |(&dim, &size): (&usize, &usize)| shape.get(dim).is_some_and(|&whole| size <= whole);
        ensure!(
            self.dims.len() == self.sizes.len() && self.dims.iter().zip(self.sizes).all(fits),
            Library,
            "slices of sizes {:?} in dimensions {:?} do not fit the shape {shape:?}",
            self.sizes,
            self.dims
        );
        let mut result = [&[count], shape].concat();
        self.dims.iter().zip(self.sizes).for_each(|(&dim, &size)| result[dim + 1] = size);
        Ok(result)
    }

    /// `tensor` as a matrix with a row for each position in its first `outer` dimensions and in
    /// the window's, which follow them.
    fn rows(&self, tensor: &Tensor, outer: usize) -> Result<Tensor> {
        let moved = tensor
            .move_dims(&self.shifted(outer), &self.places(outer))
            .map_err(|e| error!(Library, "{e}"))?;
        let split = outer + self.dims.len();
        moved.flatten_dims(split..moved.rank())?.flatten_dims(0..split)
    }

    fn shifted(&self, outer: usize) -> Vec<usize> {
        self.dims.iter().map(|dim| dim + outer).collect()
    }

    fn places(&self, outer: usize) -> Vec<usize> {
        (outer..outer + self.dims.len()).collect()
    }
}

/// The unsigned type of the same size, in which elements move unchanged.
fn bits(tensor: &Tensor) -> Result<Tensor> {
    tensor.reinterpret(match tensor.element_type().size() {
        1 => ElementType::UnsignedChar,
        2 => ElementType::UnsignedShort,
        4 => ElementType::UnsignedInt,
        _ => ElementType::UnsignedLongLong,
    })
}

impl Ops<'_, '_> {
    /// The windows of `tensor` at each row of `offsets`, along a new outermost dimension.
    pub fn take_windows(
        &mut self,
        tensor: &Tensor,
        offsets: &Tensor,
        window: Window,
    ) -> Result<Tensor> {
        let indices = self.row_indices(tensor, offsets, window)?;
        let rows = self.take_rows(&bits(&window.rows(tensor, 0)?)?, &indices)?;
        let others =
            tensor.shape().into_iter().enumerate().filter(|(dim, _)| !window.dims.contains(dim));
        let shape: Vec<usize> = [offsets.dim(0)?]
            .into_iter()
            .chain(window.sizes.iter().copied())
            .chain(others.map(|(_, size)| size))
            .collect();
        rows.reinterpret(tensor.element_type())?
            .reshape(&shape)?
            .move_dims(&window.places(1), &window.shifted(1))
    }

    /// Stores each of `windows` in `tensor` at its row of `offsets`; where they overlap, the later
    /// wins. With a `scale`, they are multiplied by it and added instead.
    pub fn put_windows(
        &mut self,
        tensor: &Tensor,
        windows: &Tensor,
        offsets: &Tensor,
        window: Window,
        scale: Option<&Tensor>,
    ) -> Result<()> {
        let indices = self.row_indices(tensor, offsets, window)?;
        ensure!(
            windows.shape() == window.shape(&tensor.shape(), offsets.dim(0)?)?
                && windows.element_type() == tensor.element_type(),
            Library,
            "{windows} does not hold slices of {tensor} with sizes {:?}",
            window.sizes
        );
        let (mut table, mut rows) = (window.rows(tensor, 0)?, window.rows(windows, 1)?);
        match scale {
            Some(scale) => {
                let product = Expr::operand(0) * Expr::operand(1).cast(rows.element_type());
                rows = self.map(&product, &[rows, scale.reshape(&[])?])?;
            }
            None => (table, rows) = (bits(&table)?, bits(&rows)?),
        }
        let class = kernel::instantiate(
            self.graph,
            SOURCE,
            "PutRows",
            &[&table.element_type(), &scale.is_some()],
        )?;
        let (height, width) = self.block_size(&table)?;
        for batch in pieces(indices.len(), (4 * JOB / width).max(1)) {
            let mut stage = self.stage("update", &class, self.home(&table));
            let chosen = indices.slice(batch.clone(), 0)?;
            for (band, columns) in blocks(&table, height, width)? {
                let block = table.block(&[band.clone(), columns.clone()])?;
                let part = rows.block(&[batch.clone(), columns.clone()])?;
                let sizes =
                    [("first", band.start), ("height", band.len()), ("width", columns.len())];
                let tile = stage.next_worker(self.graph);
                self.vertex(
                    &stage,
                    tile,
                    &[("table", &block), ("indices", &chosen), ("rows", &part)],
                    &sizes,
                )?;
            }
        }
        Ok(())
    }

    /// Sets row `i` of `output` to `off`, but for `on` in column `indices[i]`.
    pub fn one_hot(
        &mut self,
        indices: &Tensor,
        output: &Tensor,
        on_and_off: Option<(&Tensor, &Tensor)>,
    ) -> Result<()> {
        ensure!(
            output.rank() == 2 && indices.shape() == output.shape()[..1],
            Library,
            "{output} is not a matrix with a row for each element of {indices}"
        );
        let columns = self.result_like(
            ElementType::UnsignedInt,
            &output.shape(),
            std::slice::from_ref(output),
            "columns",
        )?;
        self.iota(&columns, 0)?;
        let hot = (Expr::operand(0) % output.dim(1)?)
            .with(Op::Equal, Expr::operand(1).cast(ElementType::UnsignedInt));
        let mut operands = vec![columns, indices.expand(&[1])?];
        let Some((on, off)) = on_and_off else { return self.evaluate(&hot, &operands, output) };
        operands.extend([on.reshape(&[])?, off.reshape(&[])?]);
        self.evaluate(&hot.select(Expr::operand(2), Expr::operand(3)), &operands, output)
    }

    /// For each offset and each position in its window, the row of [`Window::rows`] there, or a
    /// number beyond all rows.
    fn row_indices(&mut self, tensor: &Tensor, offsets: &Tensor, window: Window) -> Result<Tensor> {
        window.shape(&tensor.shape(), 0)?;
        ensure!(
            offsets.rank() == 2 && offsets.dim(1)? == window.dims.len() && !window.dims.is_empty(),
            Library,
            "the offsets {offsets} do not have a column for each of the dimensions {:?}",
            window.dims
        );
        let word = matches!(offsets.element_type(), ElementType::UnsignedInt | ElementType::Int);
        ensure!(word, Library, "the offsets {offsets} are not 32-bit integers");
        let offsets = offsets.reinterpret(ElementType::UnsignedInt)?;
        if !window.wraps && window.sizes == [1] {
            return Ok(offsets.flatten());
        }
        let (mut operands, mut row) = (Vec::new(), Expr::from(0));
        let mut inside = Expr::constant(true, ElementType::Bool);
        for (n, (&dim, &size)) in window.dims.iter().zip(window.sizes).enumerate() {
            let along = |axis: usize, len| {
                (0..=window.dims.len()).map(|a| if a == axis { len } else { 1 }).collect::<Vec<_>>()
            };
            operands.push(offsets.slice(n..n + 1, 1)?.reshape(&along(0, offsets.dim(0)?))?);
            operands.push(self.constant(
                ElementType::UnsignedInt,
                &along(n + 1, size),
                0..size,
                &offsets,
            )?);
            let (offset, step, whole) =
                (Expr::operand(2 * n), Expr::operand(2 * n + 1), tensor.dim(dim)?.max(1));
            if window.wraps {
                row = row * whole + (offset % whole + step) % whole;
            } else {
                inside = inside
                    .with(Op::And, offset.clone().with(Op::Lt, Expr::from(whole) - step.clone()));
                row = row * whole + offset + step;
            }
        }
        Ok(self.map(&inside.select(row, u32::MAX as usize), &operands)?.flatten())
    }

    fn take_rows(&mut self, table: &Tensor, indices: &Tensor) -> Result<Tensor> {
        let element = table.element_type();
        let class = kernel::instantiate(self.graph, SOURCE, "TakeRows", &[&element])?;
        let (height, width) = self.block_size(table)?;
        let bands = table.dim(0)?.div_ceil(height);
        // Each band of the table yields zeros for rows that it lacks, so the largest is the row.
        let found = self.temporary(element, &[bands, indices.len(), table.dim(1)?], "rows")?;
        let mut stage = self.stage("slice", &class, self.home(table));
        for (band, columns) in blocks(table, height, width)? {
            let block = table.block(&[band.clone(), columns.clone()])?;
            for batch in pieces(indices.len(), (JOB / width).max(height)) {
                let out =
                    found.at(band.start / height)?.block(&[batch.clone(), columns.clone()])?;
                let tile = stage.next_worker(self.graph);
                self.graph.set_tile(&out, tile)?;
                let sizes =
                    [("first", band.start), ("height", band.len()), ("width", columns.len())];
                self.vertex(
                    &stage,
                    tile,
                    &[("table", &block), ("indices", &indices.slice(batch, 0)?), ("rows", &out)],
                    &sizes,
                )?;
            }
        }
        if bands == 1 { found.at(0) } else { self.reduce(&found, &[0], Reduction::Max, element) }
    }

    /// The rows and columns of a job's block: tall, as each further band multiplies the rows that
    /// move, yet wide enough for its rows to be worth a message.
    fn block_size(&self, table: &Tensor) -> Result<(usize, usize)> {
        let job = table.len().div_ceil(self.workers()).max(JOB);
        let width = (job / table.dim(0)?.max(1)).max(4).min(table.dim(1)?).max(1);
        Ok((job / width, width))
    }
}

fn blocks(
    table: &Tensor,
    height: usize,
    width: usize,
) -> Result<impl Iterator<Item = (Range<usize>, Range<usize>)> + use<>> {
    let columns = pieces(table.dim(1)?, width);
    Ok(pieces(table.dim(0)?, height)
        .flat_map(move |band| columns.clone().map(move |columns| (band.clone(), columns))))
}
