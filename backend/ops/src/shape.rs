//! Broadcasting and padding, which only make views.

use tremula_graph::{Result, Tensor, ensure, error};

use crate::Ops;

/// The shape to which NumPy's rules broadcast all of `tensors`.
pub fn common(tensors: &[Tensor]) -> Result<Vec<usize>> {
    let mut shape = vec![1; tensors.iter().map(Tensor::rank).max().unwrap_or(0)];
    for tensor in tensors {
        for (size, own) in shape.iter_mut().rev().zip(tensor.shape().into_iter().rev()) {
            ensure!(
                *size == own || *size == 1 || own == 1,
                Library,
                "cannot broadcast {tensor} to match {}",
                tensors[0]
            );
            *size = if own == 1 { *size } else { own };
        }
    }
    Ok(shape)
}

/// `tensor` broadcast to `shape`. One element of any rank fits every shape.
pub fn broadcast(tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
    let view = if tensor.len() == 1 { tensor.reshape(&[])? } else { tensor.clone() };
    view.broadcast_to(shape).map_err(|e| error!(Library, "{e}"))
}

/// What lies beyond the ends of a padded dimension.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Padding {
    /// The one element of this tensor.
    Value(Tensor),
    /// The entry at the end.
    Edge,
    /// The entries within, mirrored about the one at the end.
    Reflect,
}

impl Padding {
    /// Adds entries below and above each dimension in turn; a negative amount removes them.
    pub fn apply(&self, tensor: &Tensor, amounts: &[(isize, isize)]) -> Result<Tensor> {
        ensure!(
            amounts.len() == tensor.rank(),
            Library,
            "{tensor} cannot be padded in {} dimensions",
            amounts.len()
        );
        let mut padded = tensor.clone();
        for (dim, &(lower, upper)) in amounts.iter().enumerate() {
            let below = self.before(&padded, dim, lower.max(0) as usize)?;
            let above =
                self.before(&padded.reverse(dim)?, dim, upper.max(0) as usize)?.reverse(dim)?;
            padded = Tensor::concat(&[below, padded, above], dim)?;
            let (start, end) =
                (lower.min(0).unsigned_abs(), padded.dim(dim)?.checked_add_signed(upper.min(0)));
            let end = end
                .filter(|&end| end >= start)
                .ok_or_else(|| error!(Library, "padding removes more than all of {tensor}"))?;
            padded = padded.slice(start..end, dim)?;
        }
        Ok(padded)
    }

    fn before(&self, tensor: &Tensor, dim: usize, amount: usize) -> Result<Tensor> {
        let mut shape = tensor.shape();
        let size = std::mem::replace(&mut shape[dim], amount);
        match self {
            _ if amount == 0 => tensor.slice(0..0, dim),
            Padding::Value(value) => broadcast(value, &shape),
            Padding::Edge if size > 0 => tensor.slice(0..1, dim)?.broadcast(amount, dim),
            Padding::Reflect if size > amount => tensor.slice(1..amount + 1, dim)?.reverse(dim),
            _ => {
                Err(error!(Library, "dimension {dim} of {tensor} is too short to pad by {amount}"))
            }
        }
    }
}

impl Ops<'_, '_> {
    /// Views of `tensors` that all have the shape to which NumPy's rules broadcast them.
    pub fn broadcast_together(tensors: &[Tensor]) -> Result<Vec<Tensor>> {
        let shape = common(tensors)?;
        tensors.iter().map(|tensor| broadcast(tensor, &shape)).collect()
    }
}
