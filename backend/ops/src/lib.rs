//! Library operations, expanded into ordinary vertices.
//!
//! Each operation adds variables and compute sets to a graph, and steps to a program. Its
//! codelets are C++ or assembly, compiled like a user's, and cost cycles and memory like them.

mod axis;
mod broadcast;
mod cast;
mod collective;
mod convolution;
mod elementwise;
mod encoding;
mod expr;
mod formula;
mod gather;
mod grid;
mod hardware;
mod kernel;
mod loops;
pub mod mapping;
mod matmul;
mod matmul_plan;
mod neural;
mod operators;
mod part;
mod patches;
mod pooling;
mod random;
mod reduce;
mod row_wise;
mod rows;
mod shape;
mod shift;
mod slice;
mod sort;
mod transposes;
mod warm;

use tremula_graph::options::OptionFlags;
use tremula_graph::{
    Aliases, ComputeSetId, ElementType, Graph, Number, Program, Result, Step, Tensor, ensure,
};

pub use axis::{Axis, Transform};
pub use collective::ReplicaGroups;
pub use expr::Expr;
pub use gather::Gather;
pub use hardware::FloatingPoint;
pub use neural::{Loss, LossTensors, NonLinearity};
pub use operators::Op;
pub use pooling::{Maxima, Pooling};
pub use random::{Distribution, Seed};
pub use reduce::Reduction;
pub use rows::Update;
pub use shape::Padding;
pub use slice::Window;
pub use sort::{Order, Sorted, add_public_vertices};
pub use transposes::add_runtime_vertex;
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
    options: &'a OptionFlags,
    /// The compute sets that stages take in turn, if they are not the program's own.
    shared: Option<SharedSets<'a>>,
}

struct SharedSets<'a> {
    sets: &'a mut Vec<ComputeSetId>,
    taken: usize,
    /// The tile of element-wise vertices, if not that of their output.
    tile: Option<u32>,
}

impl<'a, 'w> Ops<'a, 'w> {
    /// `name` goes in front of the names of the variables and compute sets that are added.
    pub fn new(graph: &'a mut Graph<'w>, program: &'a mut Program, name: &'a str) -> Self {
        static NO_OPTIONS: OptionFlags = OptionFlags::new();
        Self { graph, program, name, options: &NO_OPTIONS, shared: None }
    }

    /// Each operation acts on those of PopLibs' `options` that are its own.
    pub fn with_options(self, options: &'a OptionFlags) -> Self {
        Self { options, ..self }
    }

    /// Adds the vertices of element-wise operations to `set`, all on `tile` if one is given, and
    /// no step to any program.
    pub fn in_compute_set<T>(
        graph: &mut Graph<'w>,
        set: ComputeSetId,
        tile: Option<u32>,
        build: impl FnOnce(&mut Ops) -> Result<T>,
    ) -> Result<T> {
        let (name, mut sets) = (graph.compute_set(set)?.name.clone(), vec![set]);
        let result = Ops::new(graph, &mut Program::new(), &name).share(&mut sets, tile, build)?;
        ensure!(sets.len() == 1, Library, "the operation needs more than the compute set '{name}'");
        Ok(result)
    }

    /// Adds the first stage of an operation to the first of `sets`, and so on, with new sets where
    /// there are too few. The caller executes them in order. Operations that share sets run side
    /// by side, so none may use the result of another.
    pub fn in_compute_sets<T>(
        &mut self,
        sets: &mut Vec<ComputeSetId>,
        build: impl FnOnce(&mut Ops) -> Result<T>,
    ) -> Result<T> {
        self.share(sets, None, build)
    }

    fn share<T>(
        &mut self,
        sets: &mut Vec<ComputeSetId>,
        tile: Option<u32>,
        build: impl FnOnce(&mut Ops) -> Result<T>,
    ) -> Result<T> {
        let mut steps = Program::new();
        let shared = Some(SharedSets { sets, taken: 0, tile });
        let result = build(&mut Ops { shared, ..self.onto(&mut steps) })?;
        ensure!(
            steps.steps().iter().all(|step| matches!(step, Step::WriteUndef(_))),
            Library,
            "the operation needs more than compute sets; do its tensors overlap?"
        );
        self.program.append(&steps);
        Ok(result)
    }

    /// The same builder, for another program.
    fn onto<'b>(&'b mut self, program: &'b mut Program) -> Ops<'b, 'w> {
        Ops { graph: self.graph, program, name: self.name, options: self.options, shared: None }
    }

    /// The steps that `build` adds, as the body of a loop or a branch.
    fn body(&mut self, build: impl FnOnce(&mut Ops) -> Result<()>) -> Result<Program> {
        let mut body = Program::new();
        build(&mut self.onto(&mut body))?;
        Ok(body)
    }

    fn option(&self, name: &str) -> Option<&'a str> {
        self.options.get(name).map(String::as_str)
    }

    fn is_on(&self, option: &str) -> bool {
        self.option(option) == Some("true")
    }

    /// Copies `tensor` to a new variable that is mapped like it.
    pub fn duplicate(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let copy = self.result_like(
            tensor.element_type(),
            &tensor.shape(),
            std::slice::from_ref(tensor),
            "copy",
        )?;
        self.program.copy(&bits(tensor)?, &bits(&copy)?)?;
        self.share_metadata(tensor, &copy)?;
        Ok(copy)
    }

    fn label(&self, what: &str) -> String {
        if self.name.is_empty() { what.into() } else { format!("{}/{what}", self.name) }
    }

    /// An unmapped variable that the steps which follow write in full.
    fn temporary(&mut self, element: ElementType, shape: &[usize], what: &str) -> Result<Tensor> {
        let name = self.label(what);
        let tensor = self.graph.add_variable(element, shape, &name)?;
        self.graph.check_can_fit(&tensor, tensor.byte_len())?;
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
        if let Some(model) = models.first() {
            return self.spread(element, shape, model, what);
        }
        let tensor = self.temporary(element, shape, what)?;
        mapping::Linear::for_type(element).apply(self.graph, &tensor)?;
        Ok(tensor)
    }

    /// A temporary that is spread evenly from the tile where `near` starts.
    fn spread(
        &mut self,
        element: ElementType,
        shape: &[usize],
        near: &Tensor,
        what: &str,
    ) -> Result<Tensor> {
        let tensor = self.temporary(element, shape, what)?;
        self.map_near(&tensor, near)?;
        Ok(tensor)
    }

    fn map_near(&mut self, tensor: &Tensor, near: &Tensor) -> Result<()> {
        let offset = self.home(near);
        mapping::Linear { offset, ..mapping::Linear::for_type(tensor.element_type()) }
            .apply(self.graph, tensor)
    }

    /// Spreads an output that the caller has not mapped in full.
    fn ensure_mapped(&mut self, output: &Tensor, near: &Tensor) -> Result<()> {
        match self.graph.partial_tile_mapping(output)? {
            (_, true) => Ok(()),
            _ => self.map_near(output, near),
        }
    }

    /// Gives a result that holds quarters the format and scale of their `source`.
    fn share_metadata(&mut self, source: &Tensor, result: &Tensor) -> Result<()> {
        match self.graph.metadata(source).cloned() {
            Some(byte) if result.element_type() == ElementType::Quarter => {
                self.graph.set_metadata(result, &byte)
            }
            _ => Ok(()),
        }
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

/// `tensor` as the unsigned type of the same size, in which elements move unchanged.
fn bits(tensor: &Tensor) -> Result<Tensor> {
    tensor.reinterpret(match tensor.element_type().size() {
        1 => ElementType::UnsignedChar,
        2 => ElementType::UnsignedShort,
        4 => ElementType::UnsignedInt,
        _ => ElementType::UnsignedLongLong,
    })
}

/// `0..len` in pieces of `size`, the last perhaps shorter.
fn pieces(len: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> + Clone {
    (0..len).step_by(size.max(1)).map(move |start| start..len.min(start + size.max(1)))
}
