//! Building a graph. The graph comes first.

use std::sync::{Arc, Mutex, PoisonError};

use tremula::graph::{TileSet, ensure, error};
use tremula::ops::Ops;
use tremula::ops::mapping::{self, Linear};
use tremula::{
    Aliases, CodeletSource, Compiled, ComputeSetId, Direction, ElementType, FieldRef, Graph,
    Number, OptionFlags, Program, Result, Tensor, TileMapping, VertexId, Workload,
};

use crate::boundary::{Arguments, Callback, Reply};
use crate::convert::{Blob, Held, Put, Values};
use crate::export;

type Shape = Vec<usize>;
type Signature = Vec<(ElementType, usize)>;

/// A `poplar::Graph`. Virtual graphs share the workload of their parent.
pub struct GraphHandle {
    workload: Arc<Mutex<Workload>>,
    tiles: TileSet,
}

impl GraphHandle {
    pub fn new(mut workload: Workload) -> Self {
        Self {
            tiles: workload.graph().tile_set().clone(),
            workload: Arc::new(Mutex::new(workload)),
        }
    }

    pub fn with<T>(&self, build: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
        build(&mut Graph::new(
            &mut self.workload.lock().unwrap_or_else(PoisonError::into_inner),
            self.tiles.clone(),
        ))
    }

    fn compile(
        &self,
        programs: Vec<Program>,
        options: &OptionFlags,
        progress: Option<Callback>,
    ) -> Result<Arc<dyn Compiled>> {
        let backend = crate::backend::from_env()?;
        self.with(|g| {
            ensure!(
                g.tile_set().geometry() == g.replica_geometry(),
                ObjectCreation,
                "only a top-level graph can be compiled"
            );
            g.set_programs(programs);
            Ok(())
        })?;
        let Some(progress) = progress else {
            return self.with(|g| backend.compile(g, options)).map(Arc::from);
        };
        // The callback may use the graph, so that cannot stay locked.
        let workload = self.with(|g| Ok(Workload::clone(g)))?;
        let mut last = None;
        let mut report = |percent: u32| match last.replace(percent) {
            Some(same) if same == percent => Ok(()),
            _ => progress.call(&[&[percent as u8]], &mut []),
        };
        backend.compile_with_progress(&workload, options, &mut report).map(Arc::from)
    }

    fn view(&self, tiles: TileSet) -> Held<Self> {
        Held(Self { workload: self.workload.clone(), tiles })
    }
}

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let handle: &GraphHandle = arguments.object()?;
    if name == "graph.compile" {
        let compiled = handle.compile(arguments.take()?, &arguments.take()?, arguments.take()?)?;
        Held(compiled).put(reply);
        return arguments.finish();
    }
    handle.with(|g| calls! { name, arguments, reply;
        "graph.geometry"() => g.tile_set().geometry();
        "graph.replicas"() => g.replicas();
        "graph.virtual"(tiles: Vec<u32>) => handle.view(g.tile_set().subset(tiles)?);
        "graph.top_level"() => handle.view(g.graph().tile_set().clone());
        "graph.tile_to_top_level"(tile: u32) => g.tile_set().to_replica(tile)?;
        "graph.tile_from_top_level"(tile: u32) => g.tile_set().from_replica(tile)?;

        "graph.add_files"(paths: Vec<&str>, flags: &str) => {
            g.add_codelets(&paths.iter().map(|path| CodeletSource::File(path.into())).collect::<Vec<_>>(), flags)?
        };
        "graph.add_text"(name: String, text: String, flags: &str) => g.add_codelets(&[CodeletSource::Text { name, text }], flags)?;
        "graph.add_popnn"() => tremula::ops::add_public_vertices(g)?;
        "graph.has_class"(class: &str) => g.has_class(class);

        "graph.add_variable"(element: ElementType, shape: Shape, name: &str) => g.add_variable(element, &shape, name)?;
        "graph.add_constant"(element: ElementType, shape: Shape, values: Values, name: &str) => {
            g.add_constant(element, &shape, values.iter(), name)?
        };
        "graph.add_replica_index"(name: &str) => g.add_replica_index(name)?;
        "graph.set_metadata"(t: &Tensor, metadata: &Tensor) => g.set_metadata(t, metadata)?;
        "graph.clone"(element: ElementType, t: &Tensor, name: &str, preserve: bool) => {
            g.clone_tensor(element, t, name, if preserve { Aliases::Preserve } else { Aliases::Separate })?
        };
        "graph.variable"(id: usize) => {
            g.variables().get(id).ok_or_else(|| error!(Index, "the variable does not belong to this graph"))?.tensor.clone()
        };
        "graph.set_initial_value"(t: &Tensor, values: Values) => g.set_initial_value(t, values.iter())?;

        "graph.set_tile"(t: &Tensor, tile: u32) => g.set_tile(t, tile)?;
        "graph.set_mapping"(t: &Tensor, mapping: TileMapping) => g.set_tile_mapping(t, &mapping)?;
        "graph.mapping"(t: &Tensor) => g.tile_mapping(t)?;
        "graph.partial_mapping"(t: &Tensor) => g.partial_tile_mapping(t)?;
        "graph.map_linearly"(t: &Tensor, sizes: Option<(usize, usize)>, offset: u32, ascending: bool) => {
            linear(t.element_type(), sizes, offset, ascending).apply(g, t)?
        };
        "graph.innermost_grouping"(t: &Tensor) => mapping::innermost_grouping(g, t)?;

        "graph.add_compute_set"(name: &str) => g.add_compute_set(name);
        "graph.add_vertex"(set: ComputeSetId, class: &str) => g.add_vertex(set, class)?;
        "graph.fill_in_set"(set: ComputeSetId, tile: u32, t: &Tensor, value: Number) => Ops::in_compute_set(g, set, Some(tile), |ops| ops.fill(t, value))?;
        "graph.cast_in_set"(set: ComputeSetId, from: &Tensor, to: &Tensor) => Ops::in_compute_set(g, set, None, |ops| ops.cast_into(from, to))?;
        "graph.vertex_count"() => g.vertices().len();
        "graph.set_vertex_tile"(vertex: VertexId, tile: u32) => g.set_vertex_tile(vertex, tile)?;
        "graph.connect"(field: FieldRef, t: &Tensor) => g.connect(field, t)?;
        "graph.connect_rows"(field: FieldRef, rows: Vec<Tensor>) => g.connect_rows(field, &rows)?;
        "graph.set_field"(field: FieldRef, values: Values) => g.set_field(field, values.iter())?;
        "graph.set_field_size"(field: FieldRef, size: usize) => g.set_field_size(field, size)?;
        "graph.field_size"(field: FieldRef) => g.field_size(field)?;

        "graph.add_stream"(name: &str, direction: Direction, element: ElementType, len: usize, broadcast: bool) => {
            if broadcast { g.add_broadcast_stream(name, element, len)? } else { g.add_stream(name, direction, element, len)? }
        };
        "graph.add_remote_buffer"(name: &str, element: ElementType, len: usize, rows: usize) => {
            g.add_remote_buffer(name, element, len, rows)?
        };
        "graph.add_host_function"(name: &str, inputs: Signature, outputs: Signature) => g.add_host_function(name, &inputs, &outputs)?;
        "graph.add_host_tensor"(name: &str, direction: Direction, t: &Tensor) => g.add_host_tensor(name, direction, t)?;
        "graph.add_function"(body: Program) => g.add_function(body);

        "graph.serialize"(programs: Vec<Program>, binary: bool) => {
            g.set_programs(programs);
            Blob(export::serialize(g, binary)?)
        };
        "graph.dot"(by_vertex: bool) => export::dot(g, by_vertex);
    })
}

/// `sizes` are the least number of elements on a tile and the grain, if not those of the type.
pub fn linear(
    element: ElementType,
    sizes: Option<(usize, usize)>,
    offset: u32,
    ascending: bool,
) -> Linear {
    let usual = Linear::for_type(element);
    let (min_per_tile, grain) = sizes.unwrap_or((usual.min_per_tile, usual.grain));
    Linear { min_per_tile, grain, offset, ascending }
}
