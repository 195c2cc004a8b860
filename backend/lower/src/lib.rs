//! Lowers a workload to an executable: layout, rearrangement and exchange plans.
//!
//! One replica is laid out, and the others are copies of it on later tiles. Each tile's memory is,
//! from the bottom: its image, vertex state, variables, temporaries that share space, the buffers
//! of the running compute set, and room for exchange code. What must be in interleaved memory grows
//! down from the top.

mod compute;
mod control;
mod edges;
mod exchange;
mod exchange_code;
mod host;
mod images;
mod layout;
mod liveness;
mod memory;
mod names;
mod provenance;
mod state;

use tremula_graph::{Contents, Result, Workload};
use tremula_image::{Executable, Segment};

use compute::Planner;
use control::Control;
use images::Images;
use layout::Layout;
use memory::TileSpace;

pub use tremula_object::StackSizes;

/// Choices that the workload leaves open.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The sizes of the stacks, where the call graph is not to decide them.
    pub stacks: StackSizes,
    /// Whether data memory starts as all ones and not as zeros, so that reading what was never
    /// written gives a NaN or an extreme integer.
    pub poison: bool,
}

/// Validates `workload` and compiles it for its device. `progress` is told a percentage after each
/// stage and each compute set.
pub fn lower(
    workload: &Workload,
    options: Options,
    progress: &mut dyn FnMut(u32) -> Result<()>,
) -> Result<Executable> {
    let reached = workload.validate()?;
    progress(10)?;
    let sets = workload.compute_sets().iter().zip(&reached.compute_sets);
    let vertices: Vec<_> =
        sets.filter(|(_, used)| **used).flat_map(|(set, _)| set.vertices.iter().copied()).collect();

    let images = Images::link(workload, &vertices, options.stacks)?;
    progress(20)?;
    let mut layout = Layout::new(workload, &reached.variables);
    let mut spaces: Vec<_> = (0..workload.replica_geometry().tiles())
        .map(|tile| TileSpace::new(tile, &images))
        .collect();
    for &id in &vertices {
        let space = &mut spaces[tile_of(workload, id) as usize];
        space.state.measure(workload, id)?;
        edges::demand_places(workload, id, &mut layout);
    }
    let (lifetimes, executions) = liveness::lifetimes(workload);
    memory::place_variables(workload, &mut layout, &lifetimes, &mut spaces)?;
    progress(40)?;

    let fields = names::Fields::of(workload);
    let mut planner = Planner {
        workload,
        fields: &fields,
        layout: &layout,
        images: &images,
        spaces: &mut spaces,
    };
    let plans = workload.compute_sets().iter().zip(&reached.compute_sets);
    let mut planned = 0;
    let plans = plans.map(|(set, &used)| {
        if !used {
            return Ok(Default::default());
        }
        let plan = planner.plan(set)?;
        planned += set.vertices.len();
        progress(40 + (40 * planned / vertices.len().max(1)) as u32).map(|()| plan)
    });
    let plans = plans.collect::<Result<Vec<_>>>()?;

    let mut executable = Executable::new(workload.device());
    executable.replicas = workload.replicas();
    executable.vertex_types =
        workload.classes().iter().map(|class| class.metadata.name.clone()).collect();
    executable.variable_names = memory::placement_names(workload);
    executable.names.fields = fields.names;
    executable.names.scalars = names::scalars(workload);
    executable.names.variables = names::variables(workload, &layout, &reached.variables);
    executable.compilers = provenance::compilers(workload);
    executable.liveness = liveness::report(workload, &lifetimes, &executions, &plans);
    progress(90)?;
    Control::new(workload, &layout, &plans, &mut executable).lower_programs()?;
    let (code, tiles) = (exchange_code::sizes(&executable), spaces.len());
    for (tile, space) in spaces.iter_mut().enumerate() {
        let most = code[tile..].iter().step_by(tiles).max();
        space.reserve_exchange_code(workload, most.copied().unwrap_or(0))?;
    }
    let memories: Vec<_> = spaces.into_iter().map(|space| space.finish(options.poison)).collect();
    executable.tiles = memories.iter().cycle().take(executable.tiles.len()).cloned().collect();
    executable.images = images.into_images();
    write_initial_values(workload, &layout, &reached.variables, &mut executable)?;
    Ok(executable)
}

/// The tile of a vertex that has passed validation.
fn tile_of(workload: &Workload, vertex: tremula_graph::VertexId) -> u32 {
    workload.vertices()[vertex.index()].tile.expect("validation refuses unmapped vertices")
}

fn write_initial_values(
    workload: &Workload,
    layout: &Layout,
    used: &[bool],
    executable: &mut Executable,
) -> Result<()> {
    let tiles = workload.replica_geometry().tiles();
    for (variable, _) in
        workload.variables().iter().zip(used).filter(|(v, used)| **used && v.is_initialised())
    {
        let (flat, size) =
            (variable.tensor.flatten(), variable.tensor.element_type().size() as usize);
        for replica in 0..workload.replicas() {
            let index = [(0, replica.to_le_bytes().to_vec())];
            let runs = match &variable.contents {
                Contents::Runs(runs) => &runs[..],
                Contents::ReplicaIndex => &index,
            };
            for (start, bytes) in runs {
                let mut rest = &bytes[..];
                for region in layout.regions(&flat.slice(*start..start + bytes.len() / size, 0)?) {
                    let part;
                    (part, rest) = rest.split_at(region.bytes as usize);
                    let memory = &mut executable.tiles[(replica * tiles + region.tile) as usize];
                    memory.data.push(Segment { address: region.address, bytes: part.to_vec() });
                }
            }
        }
    }
    Ok(())
}
