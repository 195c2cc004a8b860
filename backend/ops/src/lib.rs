//! Library operations, expanded into ordinary vertices.
//!
//! Each operation adds variables and compute sets to a graph, and steps to a program. Its
//! codelets are C++ or assembly, compiled like a user's, and cost cycles and memory like them.

mod cast;
mod collective;
mod elementwise;
mod expr;
mod gather;
mod hardware;
mod kernel;
mod loops;
pub mod mapping;
mod matmul;
mod neural;
mod operators;
mod random;
mod reduce;
mod shape;
mod slice;
mod sort;
mod warm;

use tremula_graph::{
    Aliases, ComputeSetId, ElementType, Graph, Number, Program, Result, Step, Tensor, ensure,
};

pub use collective::ReplicaGroups;
pub use expr::Expr;
pub use gather::Gather;
pub use hardware::FloatingPoint;
pub use neural::{Loss, LossTensors, NonLinearity};
pub use operators::Op;
pub use random::{Distribution, Seed};
pub use reduce::Reduction;
pub use shape::Padding;
pub use slice::Window;
pub use sort::{Order, add_public_vertices};
pub use warm::compile_common_codelets;

/// The worker threads of a tile.
const WORKERS: usize = 6;

/// Adds operations to the end of a program.
///
/// What an operation returns is a new variable. Its memory is shared with others once the last
/// step of the same sequence that uses it has run, unless anything else uses it.
pub struct Ops<'a, 'w> {
    graph: &'a mut Graph<'w>,
    program: &'a mut Program,
    name: &'a str,
    /// The caller's compute set for element-wise vertices, and their tile if not their output's.
    into: Option<(ComputeSetId, Option<u32>)>,
}

impl<'a, 'w> Ops<'a, 'w> {
    /// `name` goes in front of the names of the variables and compute sets that are added.
    pub fn new(graph: &'a mut Graph<'w>, program: &'a mut Program, name: &'a str) -> Self {
        Self { graph, program, name, into: None }
    }

    /// Adds the vertices of element-wise operations to `set`, all on `tile` if one is given, and
    /// no step to any program.
    pub fn in_compute_set(
        graph: &mut Graph<'w>,
        set: ComputeSetId,
        tile: Option<u32>,
        build: impl FnOnce(&mut Ops) -> Result<()>,
    ) -> Result<()> {
        let (name, mut program) = (graph.compute_set(set)?.name.clone(), Program::new());
        build(&mut Ops { graph, program: &mut program, name: &name, into: Some((set, tile)) })?;
        ensure!(
            program.steps().iter().all(|step| matches!(step, Step::WriteUndef(_))),
            Library,
            "the operation needs more steps than the compute set '{name}'; do its tensors overlap?"
        );
        Ok(())
    }

    /// Copies `tensor` to a new variable that is mapped like it.
    pub fn duplicate(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let copy = self.result_like(
            tensor.element_type(),
            &tensor.shape(),
            std::slice::from_ref(tensor),
            "copy",
        )?;
        self.program.copy(tensor, &copy)?;
        Ok(copy)
    }

    fn label(&self, what: &str) -> String {
        if self.name.is_empty() { what.into() } else { format!("{}/{what}", self.name) }
    }

    /// An unmapped variable that the steps which follow write in full.
    fn temporary(&mut self, element: ElementType, shape: &[usize], what: &str) -> Result<Tensor> {
        let name = self.label(what);
        let tensor = self.graph.add_variable(element, shape, &name)?;
        self.program.push(Step::WriteUndef(tensor.clone()))?;
        Ok(tensor)
    }

    /// A temporary mapped like the first of `models` that has its shape and no aliases, or else
    /// spread evenly from the tile where the first of them starts.
    fn result_like(
        &mut self,
        element: ElementType,
        shape: &[usize],
        models: &[Tensor],
        what: &str,
    ) -> Result<Tensor> {
        let usable = |model: &&Tensor| model.shape() == shape && !model.contains_aliases();
        if let Some(model) =
            models.iter().filter(usable).min_by_key(|model| model.contains_constant())
        {
            let name = self.label(what);
            let tensor = self.graph.clone_tensor(element, model, &name, Aliases::Separate)?;
            self.program.push(Step::WriteUndef(tensor.clone()))?;
            return Ok(tensor);
        }
        let tensor = self.temporary(element, shape, what)?;
        let offset = models.first().map_or(0, |model| self.home(model));
        mapping::Linear { offset, ..mapping::Linear::for_type(element) }
            .apply(self.graph, &tensor)?;
        Ok(tensor)
    }

    /// A constant on the tile where `near` starts.
    fn constant<T: Into<Number>>(
        &mut self,
        element: ElementType,
        shape: &[usize],
        values: impl IntoIterator<Item = T>,
        near: &Tensor,
    ) -> Result<Tensor> {
        let (name, tile) = (self.label("constant"), self.home(near));
        let tensor = self.graph.add_constant(element, shape, values, &name)?;
        self.graph.set_tile(&tensor, tile)?;
        Ok(tensor)
    }

    /// Where work on `tensor` starts: its first tile, if this graph has that.
    fn home(&self, tensor: &Tensor) -> u32 {
        self.graph.first_tile(tensor).unwrap_or(0)
    }
}

/// Whether the type is `half` or `float`.
fn is_real(element: ElementType) -> bool {
    matches!(element, ElementType::Half | ElementType::Float)
}

/// The type in which sums of `element` are formed.
fn widened(element: ElementType) -> ElementType {
    if is_real(element) { ElementType::Float } else { element }
}

/// `0..len` in pieces of `size`, the last perhaps shorter.
fn pieces(len: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    (0..len).step_by(size.max(1)).map(move |start| start..len.min(start + size.max(1)))
}
