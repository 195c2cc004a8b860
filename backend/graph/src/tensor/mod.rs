//! Tensors: strided views over a variable, or over a concatenation of other views.
//!
//! A view costs memory in proportion to its rank and its number of concatenated parts, never to
//! its number of elements.

mod regions;
mod views;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{ElementType, Result, VariableId, ensure};

pub use regions::Region;

/// What a view knows of the variable under it.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub id: VariableId,
    pub name: String,
    pub constant: bool,
    /// Tells the variables of one workload from those of another.
    #[serde(skip)]
    pub workload: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Axis {
    size: usize,
    stride: isize,
}

type Axes = SmallVec<[Axis; 2]>;

/// The flat sequence of elements that a view's strides index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Source {
    Variable(Arc<Identity>),
    Chain(Arc<Chain>),
}

/// A concatenation. Each part is cut into `rounds` equal runs, and the parts take turns.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Chain {
    rounds: usize,
    parts: Vec<Tensor>,
    /// Where each part's run ends within a round.
    ends: Vec<usize>,
    depth: usize,
}

/// A view of the elements of one or more variables. Cloning it copies no data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tensor {
    element_type: ElementType,
    source: Source,
    offset: usize,
    axes: Axes,
}

/// The number of elements in `shape`, if every offset into it can be computed.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize> {
    const LIMIT: usize = 1 << 48;
    let bound = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size.max(1)));
    ensure!(bound <= LIMIT, TensorCreation, "shape {shape:?} has too many elements");
    Ok(shape.iter().product())
}

fn row_major(shape: &[usize], mut stride: isize) -> Axes {
    let mut axes: Axes = shape.iter().map(|&size| Axis { size, stride: 0 }).collect();
    for axis in axes.iter_mut().rev() {
        axis.stride = stride;
        stride *= axis.size as isize;
    }
    axes
}

impl Tensor {
    pub(crate) fn whole(
        variable: Arc<Identity>,
        element_type: ElementType,
        shape: &[usize],
    ) -> Self {
        Self {
            element_type,
            source: Source::Variable(variable),
            offset: 0,
            axes: row_major(shape, 1),
        }
    }

    /// The type of each element.
    pub fn element_type(&self) -> ElementType {
        self.element_type
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    /// The size of each dimension, outermost first.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    /// The size of one dimension.
    pub fn dim(&self, dim: usize) -> Result<usize> {
        ensure!(dim < self.rank(), Index, "{self} has no dimension {dim}");
        Ok(self.axes[dim].size)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// Whether some dimension has size zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of bytes that the elements take on the device.
    pub fn byte_len(&self) -> usize {
        self.len() * self.element_type.size() as usize
    }

    /// The name of the first variable that the view was made from.
    pub fn name(&self) -> &str {
        &self.identity().name
    }

    pub(crate) fn identity(&self) -> &Identity {
        match &self.source {
            Source::Variable(identity) => identity,
            Source::Chain(chain) => chain.parts[0].identity(),
        }
    }

    /// The dimensions from the largest stride to the smallest. Shuffled into this order, a
    /// transposed view has long contiguous regions again.
    pub fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rank()).collect();
        order.sort_by_key(|&dim| std::cmp::Reverse(self.axes[dim].stride.unsigned_abs()));
        order
    }

    /// The view with every broadcast dimension cut to size one.
    pub fn unbroadcast(&self) -> Tensor {
        let mut view = self.clone();
        for axis in view.axes.iter_mut().filter(|axis| axis.stride == 0) {
            axis.size = axis.size.min(1);
        }
        view
    }

    /// The axes with those of size one dropped and evenly spaced neighbours joined.
    fn merged_axes(&self) -> Axes {
        let mut merged = Axes::new();
        for &axis in self.axes.iter().filter(|axis| axis.size != 1) {
            match merged.last_mut() {
                Some(outer) if outer.stride == axis.stride * axis.size as isize => {
                    *outer = Axis { size: outer.size * axis.size, stride: axis.stride };
                }
                _ => merged.push(axis),
            }
        }
        merged
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tensor '{}' ({} {:?})", self.name(), self.element_type, self.shape())
    }
}
