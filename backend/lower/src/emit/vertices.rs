//! The state and the launches of all vertices, and where their fields lie.

use rayon::prelude::*;
use tremula_graph::{ComputeSetId, ElementType, Result, VertexId, Workload};
use tremula_image::{
    ComputeSet, Connection, CopyJob, CopyKernel, FieldAccess, Launch, LaunchKind, TileWork,
};
use tremula_isa::memory_map::{self, BASE, INTERLEAVED_BASE};

use super::Compiled;
use super::names::{self, METADATA, STATE};
use crate::link::{self, Images};
use crate::rearrange::{CopyVertex, Movement, Place, Plan, Row, TILES_IN_TASK};
use crate::state::StateArea;

/// All of it is for the first replica.
pub struct Work {
    /// For each compute set.
    pub sets: Vec<Vec<TileWork>>,
    pub connections: Vec<Vec<Connection>>,
    /// For each round of each movement, the copy vertices before its exchange and after it.
    pub copies: Vec<Vec<[Vec<TileWork>; 2]>>,
    /// For each tile.
    pub states: Vec<StateArea>,
}

impl Work {
    /// For the report on a workload that does not fit.
    pub fn into_compute_sets(self, workload: &Workload) -> Vec<ComputeSet> {
        let sets =
            workload.compute_sets().iter().zip(self.sets).filter(|(_, tiles)| !tiles.is_empty());
        sets.map(|(set, tiles)| ComputeSet {
            name: set.name.clone(),
            tiles,
            ..ComputeSet::default()
        })
        .collect()
    }
}

const UNCONNECTED: Connection = Connection {
    tile: 0,
    launch: 0,
    field: STATE,
    row: None,
    access: None,
    element: ElementType::UnsignedChar,
    address: 0,
    bytes: 0,
    is_stale: false,
};

impl Compiled<'_> {
    /// Takes the vertices and the rows out of `plan`.
    pub(super) fn work(self, plan: &mut Plan, images: &Images) -> Result<Work> {
        let workload = self.steps.workload;
        let mut counts = vec![0; workload.compute_sets().len()];
        for &(set, vertices, rows) in plan.tiles.iter().flat_map(|tile| &tile.sets) {
            counts[set.index()] += vertices + rows;
        }
        // Each tile fills its own stretch of each list, so that these, the largest, exist only once.
        let blank =
            |count| rayon::iter::repeat_n(UNCONNECTED, count).with_min_len(1 << 12).collect();
        let mut connections: Vec<Vec<Connection>> = counts.into_par_iter().map(blank).collect();
        let mut rest = Vec::from_iter(connections.iter_mut().map(Vec::as_mut_slice));
        let mut stretch = |&(set, vertices, rows): &(ComputeSetId, usize, usize)| {
            rest[set.index()].split_off_mut(..vertices + rows).expect("they were counted")
        };
        let stretches = Vec::from_iter(
            plan.tiles.iter().map(|tile| Vec::from_iter(tile.sets.iter().map(&mut stretch))),
        );

        let first_fields = names::first_fields(workload);
        let on_tiles =
            plan.tiles.par_iter_mut().zip(stretches).with_max_len(TILES_IN_TASK).enumerate().map(
                |(tile, (own, stretches))| {
                    let state = StateArea::new(self.allocation.state(tile as u32).start as u32);
                    let mut writer = Writer {
                        compiled: self,
                        images,
                        first_fields: &first_fields,
                        tile: tile as u32,
                        state,
                    };
                    let taken = (std::mem::take(&mut own.vertices), std::mem::take(&mut own.rows));
                    let (mut vertices, mut rows) = (&taken.0[..], &taken.1[..]);
                    let mut all = Vec::with_capacity(stretches.len());
                    for (&(set, count, _), mut stretch) in own.sets.iter().zip(stretches) {
                        let own = vertices.split_off(..count).expect("they were counted");
                        let mut launches = Vec::with_capacity(count);
                        for (launch, &id) in (0..).zip(own) {
                            launches.push(writer.vertex((id, launch), &mut rows, &mut stretch)?);
                        }
                        all.push((set, TileWork { tile: tile as u32, launches }));
                    }
                    Ok((writer.state, all))
                },
            );
        let (mut states, mut sets) = (Vec::new(), vec![Vec::new(); workload.compute_sets().len()]);
        for on_tile in on_tiles.collect::<Vec<Result<_>>>() {
            let (state, all) = on_tile?;
            states.push(state);
            all.into_iter().for_each(|(set, work)| sets[set.index()].push(work));
        }
        let mut of_movement = |movement: &Movement| {
            let phases = movement
                .rounds
                .iter()
                .filter(|_| self.allocation.fits())
                .map(|round| [&round.before, &round.after]);
            let mut on_tile = |(tile, vertices): &(u32, Vec<CopyVertex>)| {
                let launch = |vertex| {
                    self.copy_vertex((movement, *tile), vertex, images, &mut states[*tile as usize])
                };
                TileWork { tile: *tile, launches: vertices.iter().map(launch).collect() }
            };
            phases
                .map(|phases| phases.map(|phase| phase.iter().map(&mut on_tile).collect()))
                .collect()
        };
        let copies = plan.movements.iter().map(&mut of_movement).collect();
        Ok(Work { sets, connections, copies, states })
    }

    fn copy_vertex(
        self,
        (movement, tile): (&Movement, u32),
        vertex: &CopyVertex,
        images: &Images,
        state: &mut StateArea,
    ) -> Launch {
        let addressed = |(blocks, job): &([u32; 2], CopyJob)| {
            let place = |side: usize| {
                movement.resolved(Place { tile, block: blocks[side], offset: job.start[side] })
            };
            CopyJob { start: [0, 1].map(|side| self.allocation.address(place(side))), ..*job }
        };
        let jobs = Vec::from_iter(vertex.jobs.iter().map(addressed));
        let is_paced = vertex.kernel == CopyKernel::Copy8 && jobs.iter().all(can_be_paced);
        let kernel = if is_paced { CopyKernel::PacedCopy8 } else { vertex.kernel };
        let (vertex_type, state) = (
            link::vertex_type(self.steps.workload, kernel),
            state.append_words(&CopyJob::table(kernel, &jobs)),
        );
        Launch {
            kind: LaunchKind::Worker,
            entry: images.entry(tile, vertex_type),
            state,
            vertex_type,
        }
    }
}

/// Whether [`CopyKernel::PacedCopy8`] can do `job`, in which each load goes with the store of the pass before.
fn can_be_paced(job: &CopyJob) -> bool {
    // Name an interleaved pair by its first element.
    let element = |address: u32| memory_map::element(address & !8);
    let is_apart = |job: CopyJob| {
        let [from, to] = [0, 1]
            .map(|side| job.extent(CopyKernel::Copy8, side))
            .map(|all| element(all.start)..=element(all.end - 1));
        from.end() < to.start() || to.end() < from.start()
    };
    job.step.iter().all(|step| (-512..512).contains(&(step / 8)))
        && (is_apart(*job)
            || (0..job.rows).all(|row| is_apart(job.part(row..row + 1, 0..job.passes))))
}

/// Writes the vertices of one tile.
struct Writer<'a> {
    compiled: Compiled<'a>,
    images: &'a Images,
    first_fields: &'a [u32],
    tile: u32,
    state: StateArea,
}

impl Writer<'_> {
    /// Takes the vertex's own from the start of `rows`, and fills the start of `connections`.
    fn vertex(
        &mut self,
        (id, launch): (VertexId, u32),
        rows: &mut &[Row],
        connections: &mut &mut [Connection],
    ) -> Result<Launch> {
        let (workload, allocation, tile) =
            (self.compiled.steps.workload, self.compiled.allocation, self.tile);
        let (vertex_type, class) = (workload.vertices()[id.index()].class, workload.class_of(id));
        let (own, mut count) = (Connection { tile, launch, ..UNCONNECTED }, 0);
        let mut connect = |connection: Connection, empty: u32| {
            let row = rows.split_off_first().expect("each connected row has been placed");
            let address = row.block.map_or(empty, |block| {
                allocation.address(Place { tile, block, offset: row.offset })
            });
            connections[count] = Connection { address, is_stale: row.is_stale, ..connection };
            count += 1;
        };
        let fields = (self.first_fields[vertex_type as usize]..)
            .zip(class.fields.iter().zip(workload.fields(id)));
        for (field, (spec, value)) in fields {
            let (placing, access, element) = (spec.row.placing, spec.access, spec.element);
            let empty = if placing.interleaved {
                INTERLEAVED_BASE
            } else {
                BASE.next_multiple_of(placing.alignment)
            };
            for (row, edge) in (0..).zip(value.edges()) {
                let (row, bytes) = (
                    spec.has_rows().then_some(row),
                    (edge.len() as u32).wrapping_mul(element.size()),
                );
                connect(Connection { field, row, access, element, bytes, ..own }, empty);
            }
            if spec.carries_metadata() {
                connect(
                    Connection {
                        field: METADATA,
                        access: Some(FieldAccess::Input),
                        bytes: 1,
                        ..own
                    },
                    BASE,
                );
            }
        }
        let filled = connections.split_off_mut(..count + 1).expect("they were counted");
        let mut addresses = filled.iter().map(|connection| connection.address);
        let state = if allocation.fits() {
            self.state.write(workload, id, &mut addresses)?
        } else {
            self.state.written_end()
        };
        filled[count] =
            Connection { address: state, bytes: self.state.written_end() - state, ..own };
        Ok(Launch {
            kind: class.metadata.kind,
            entry: self.images.entry(tile, vertex_type),
            state,
            vertex_type,
        })
    }
}
