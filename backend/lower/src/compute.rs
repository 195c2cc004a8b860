//! Plans a compute set: its launches, their state, and the copies around it.

use tremula_graph::{ComputeSet, Result, Workload};
use tremula_image::{Connection, Launch, Message, TileWork};

use crate::edges::TileEdges;
use crate::exchange::Copies;
use crate::images::Images;
use crate::layout::Layout;
use crate::memory::TileSpace;
use crate::names::Fields;
use crate::tile_of;

/// The three phases of a compute set, on the first replica.
#[derive(Default)]
pub struct Plan {
    pub gather: Vec<Message>,
    pub work: Vec<TileWork>,
    pub scatter: Vec<Message>,
    pub connections: Vec<Connection>,
    /// What the copies of fields take, on all tiles together.
    pub buffer_bytes: u64,
}

pub struct Planner<'a> {
    pub workload: &'a Workload,
    pub fields: &'a Fields,
    pub layout: &'a Layout,
    pub images: &'a Images,
    pub spaces: &'a mut [TileSpace],
}

impl Planner<'_> {
    pub fn plan(&mut self, set: &ComputeSet) -> Result<Plan> {
        let workload = self.workload;
        let mut vertices: Vec<_> =
            set.vertices.iter().map(|&id| (tile_of(workload, id), id)).collect();
        vertices.sort_unstable();
        let (mut gather, mut scatter, mut work) =
            (Copies::default(), Copies::default(), Vec::new());
        let (mut buffer_bytes, mut connections) = (0, Vec::new());
        for on_tile in vertices.chunk_by(|a, b| a.0 == b.0) {
            let tile = on_tile[0].0;
            let space = &mut self.spaces[tile as usize];
            let mut placer = TileEdges::new(workload, self.layout, tile, space.free);
            let placed = on_tile
                .iter()
                .map(|&(_, id)| placer.place(id, space))
                .collect::<Result<Vec<_>>>()?;
            space.account_for_buffers(workload, &set.name, placer.free)?;
            buffer_bytes += placer.free.taken_since(space.free);
            let mut launches = Vec::with_capacity(on_tile.len());
            for (&(_, id), edges) in on_tile.iter().zip(placed) {
                edges.iter().for_each(|edge| placer.copy(edge, &mut gather, &mut scatter));
                let class = workload.vertices()[id.index()].class;
                let mut addresses = edges.iter().map(|edge| edge.address);
                let state = space.state.write(workload, id, &mut addresses)?;
                let places = (&edges[..], state..space.state.written_end());
                self.fields.connect(workload, (id, launches.len()), places, &mut connections);
                launches.push(Launch {
                    kind: workload.classes()[class as usize].metadata.kind,
                    entry: self.images.entry(tile, class),
                    state,
                    vertex_type: class,
                });
            }
            work.push(TileWork { tile, launches });
        }
        Ok(Plan {
            gather: gather.into_messages(),
            work,
            scatter: scatter.into_messages(),
            connections,
            buffer_bytes,
        })
    }
}
