//! Sees the output of an element-wise operation as a matrix, so that an operand which only repeats a
//! row or a column need not be copied out to full size.

use std::ops::Range;

use tremula_graph::{Result, Tensor, TileMapping};

use crate::part::Passing;

/// A shorter row is not worth starting a loop for.
const LEAST_WIDTH: usize = 16;

pub struct Matrix {
    /// The dimensions from this one on make a row.
    first_inner: usize,
    pub width: usize,
    /// Whether tiles hold so many rows that it pays to give each a whole one.
    shares_rows: bool,
}

/// The dimensions along which `operand` repeats itself.
fn repeats(operand: &Tensor) -> Vec<bool> {
    let distinct = operand.unbroadcast().shape();
    operand.shape().into_iter().zip(distinct).map(|(all, distinct)| distinct < all).collect()
}

impl Matrix {
    /// For `operands` that have the output's `shape`, if the `shares` of the tiles allow it. Those must
    /// break at the ends of rows, but at their own two ends. Rows and shares start at multiples of `grain`.
    pub fn of<'a>(
        shape: &[usize],
        operands: impl Iterator<Item = &'a Tensor>,
        shares: &TileMapping,
        grain: usize,
    ) -> Option<Matrix> {
        let (all, last) =
            (Vec::from_iter(operands.map(repeats)), shape.iter().rposition(|&size| size > 1)?);
        let differs = |&dim: &usize| shape[dim] > 1 && all.iter().any(|one| one[dim] != one[last]);
        let first_inner = (0..last).rfind(differs)? + 1;
        let width: usize = shape[first_inner..].iter().product();
        let fits = |intervals: &Vec<Range<usize>>| {
            intervals.first().is_none_or(|first| first.start % grain == 0)
                && intervals
                    .windows(2)
                    .all(|two| two[0].end % width == 0 && two[1].start % width == 0)
        };
        let rows: usize = shape[..first_inner].iter().product();
        (width >= LEAST_WIDTH && width.is_multiple_of(grain) && shares.values().all(fits))
            .then_some(Matrix { first_inner, width, shares_rows: rows >= 2 * shares.len() })
    }

    /// How to pass `operand`, and what of it.
    pub fn cut(&self, operand: &Tensor) -> Result<(Passing, Tensor)> {
        let (repeats, shape) = (repeats(operand), operand.shape());
        let is_repeated = |mut dims: Range<usize>| dims.all(|dim| repeats[dim] || shape[dim] == 1);
        let (passing, dropped) = match (0..self.first_inner, self.first_inner..shape.len()) {
            (_, inner) if is_repeated(inner.clone()) => (Passing::Column, inner),
            (outer, _) if self.shares_rows && is_repeated(outer.clone()) => (Passing::Row, outer),
            _ => (Passing::Vector, 0..0),
        };
        Ok((
            passing,
            dropped.into_iter().try_fold(operand.clone(), |view, dim| view.slice(0..1, dim))?,
        ))
    }

    /// The rows that `intervals` reach into.
    pub fn rows(&self, intervals: &[Range<usize>]) -> Vec<Range<usize>> {
        intervals.iter().map(|one| one.start / self.width..one.end.div_ceil(self.width)).collect()
    }
}
