//! Decides where each connected row of a vertex lies while the vertex runs: in place, or in a
//! buffer that is filled before the compute set and emptied after it.

use std::ops::{Range, RangeInclusive};

use rustc_hash::{FxHashMap, FxHashSet};
use tremula_graph::{
    FieldValue, Placing, Result, Tensor, VertexClass, VertexId, Workload, ensure, error,
};
use tremula_image::Region;
use tremula_isa::memory_map::{self, ELEMENT_SIZE, END, INTERLEAVED_BASE};
use tremula_object::{Access, FieldData};

use crate::exchange::Copies;
use crate::layout::{Layout, Regions};
use crate::memory::{Free, TOP, TileSpace};
use crate::state::carries_metadata;

/// Asks that variables be placed as the fields of `vertex` need them.
pub fn demand_places(workload: &Workload, id: VertexId, layout: &mut Layout) {
    let vertex = &workload.vertices()[id.index()];
    for (spec, value) in workload.classes()[vertex.class as usize].fields.iter().zip(&vertex.fields)
    {
        let placing = spec.row.placing;
        if placing.alignment > 4 || placing.interleaved {
            tensors(value)
                .for_each(|tensor| layout.demand(tensor, crate::tile_of(workload, id), placing));
        }
    }
}

fn tensors(value: &FieldValue) -> impl Iterator<Item = &Tensor> {
    value
        .rows()
        .iter()
        .filter_map(|row| if let FieldValue::Tensor(tensor) = row { Some(tensor) } else { None })
}

/// One connected row.
pub struct Edge {
    pub field: usize,
    pub access: Access,
    placing: Placing,
    home: Regions,
    pub bytes: u64,
    /// Where the vertex finds it.
    pub address: u32,
}

impl Edge {
    fn extent(&self) -> Range<u32> {
        self.address..self.address.saturating_add(self.bytes as u32)
    }

    /// Whether it lies in a buffer that nothing fills.
    pub fn is_stale(&self, tile: u32) -> bool {
        self.access == Access::Output && !self.is_in_place(tile)
    }

    fn is_in_place(&self, tile: u32) -> bool {
        matches!(self.home[..], [home] if home.tile == tile && home.address == self.address)
    }
}

/// Places the edges of the vertices that one tile runs in one compute set.
pub struct TileEdges<'a> {
    workload: &'a Workload,
    layout: &'a Layout,
    tile: u32,
    pub free: Free,
    /// The buffers of inputs, which vertices share.
    inputs: FxHashMap<(Regions, u32, bool), u32>,
    /// The buffers whose filling has been planned.
    filled: FxHashSet<u32>,
    /// Who writes part of each word. A store of less than a word rewrites all of it, so two
    /// workers must not share one.
    partial_words: FxHashMap<u32, VertexId>,
}

impl<'a> TileEdges<'a> {
    pub fn new(workload: &'a Workload, layout: &'a Layout, tile: u32, free: Free) -> Self {
        Self {
            workload,
            layout,
            tile,
            free,
            inputs: FxHashMap::default(),
            filled: FxHashSet::default(),
            partial_words: FxHashMap::default(),
        }
    }

    /// The edges of `id`, in the order in which its state names them.
    pub fn place(&mut self, id: VertexId, space: &TileSpace) -> Result<Vec<Edge>> {
        let vertex = &self.workload.vertices()[id.index()];
        let class = &self.workload.classes()[vertex.class as usize];
        let mut edges = Vec::new();
        for (field, (spec, value)) in class.fields.iter().zip(&vertex.fields).enumerate() {
            let Some(access) = spec.access else { continue };
            edges.extend(
                tensors(value).map(|tensor| self.edge(id, field, access, spec.row.placing, tensor)),
            );
            if carries_metadata(spec) {
                let metadata =
                    tensors(value).next().and_then(|tensor| self.workload.metadata(tensor));
                let missing = || {
                    error!(
                        Type,
                        "{} needs a tensor with metadata",
                        self.workload.describe_field_at(id, field)
                    )
                };
                let placing = Placing { alignment: 1, interleaved: false };
                edges.push(self.edge(
                    id,
                    usize::MAX,
                    Access::Input,
                    placing,
                    metadata.ok_or_else(missing)?,
                ));
            }
        }
        if !class.metadata.constraints.is_empty() && self.free.shortfall() == 0 {
            self.meet_constraints(class, &mut edges, space)
                .map_err(|e| e.within(self.workload.describe_vertex(id)))?;
        }
        Ok(edges)
    }

    fn edge(
        &mut self,
        id: VertexId,
        field: usize,
        access: Access,
        placing: Placing,
        tensor: &Tensor,
    ) -> Edge {
        let bytes = tensor.byte_len() as u64;
        // What fits no tile is refused once it has overdrawn the buffers; do not walk it first.
        let home = if bytes > memory_map::SIZE.into() {
            Regions::new()
        } else {
            self.layout.regions(tensor)
        };
        let mut edge = Edge { field, access, placing, home, bytes, address: 0 };
        edge.address = match edge.home[..] {
            _ if bytes == 0 => {
                (if placing.interleaved { TOP } else { memory_map::BASE })
                    & !(placing.alignment - 1)
            }
            [home] if self.suits(home, placing) => {
                if access == Access::Input || self.claim_words(id, home) {
                    home.address
                } else {
                    edge.access = Access::InOut;
                    self.free.take(bytes, placing)
                }
            }
            _ if access == Access::Input => {
                let key = (edge.home.clone(), placing.alignment, placing.interleaved);
                *self.inputs.entry(key).or_insert_with(|| self.free.take(bytes, placing))
            }
            _ => self.free.take(bytes, placing),
        };
        edge
    }

    fn suits(&self, home: Region, placing: Placing) -> bool {
        home.tile == self.tile
            && home.address.is_multiple_of(placing.alignment)
            && (!placing.interleaved || home.address >= INTERLEAVED_BASE)
    }

    /// Whether no other vertex writes the words that `home` covers only in part.
    fn claim_words(&mut self, id: VertexId, home: Region) -> bool {
        let mut ragged = [home.address, home.address + home.bytes]
            .into_iter()
            .filter(|end| !end.is_multiple_of(4));
        ragged.all(|end| *self.partial_words.entry(end / 4).or_insert(id) == id)
    }

    /// Moves rows that break a constraint to buffers clear of everything that they must avoid.
    /// No move can break a constraint that held, so one pass is enough.
    fn meet_constraints(
        &mut self,
        class: &VertexClass,
        edges: &mut [Edge],
        space: &TileSpace,
    ) -> Result<()> {
        let side = |data: Option<&FieldData>| {
            let Some(data) = data else { return Side::Fixed(space.stacks.clone()) };
            let field = class.field_index(&data.field).ok();
            let rows = field.filter(|&f| {
                class.fields[f].access.is_some()
                    && data.depth > u32::from(class.fields[f].has_rows())
            });
            rows.map_or(Side::Fixed(space.state.range()), Side::Rows)
        };
        let mut pairs = Vec::new();
        for constraint in &class.metadata.constraints {
            let (left, right) = (side(Some(&constraint.left)), side(constraint.right.as_ref()));
            pairs.push((left.clone(), right.clone(), constraint.by_region));
            pairs.push((right, left, constraint.by_region));
        }
        for (own, other, by_region) in &pairs {
            if let (Side::Fixed(own), Side::Fixed(other)) = (own, other) {
                ensure!(
                    !clash(own, other, *by_region),
                    Constraint,
                    "a constraint separates data that cannot be moved"
                );
            }
        }
        for index in 0..edges.len() {
            let own = Side::Rows(edges[index].field);
            let partners = pairs.iter().filter(|(side, other, _)| *side == own && *other != own);
            let avoid: Vec<_> = partners
                .flat_map(|(_, other, by_region)| {
                    other.extents(edges).into_iter().map(|e| (e, *by_region))
                })
                .collect();
            let name =
                class.metadata.fields.get(edges[index].field).map_or("", |field| &field.name);
            self.move_clear(&mut edges[index], &avoid)
                .map_err(|e| e.within(format_args!("field '{name}'")))?;
        }
        Ok(())
    }

    fn move_clear(&mut self, edge: &mut Edge, avoid: &[(Range<u32>, bool)]) -> Result<()> {
        let clashes = |edge: &Edge| {
            avoid.iter().any(|(other, by_region)| clash(&edge.extent(), other, *by_region))
        };
        if !clashes(edge) {
            return Ok(());
        }
        if edge.access == Access::Output && edge.is_in_place(self.tile) {
            edge.access = Access::InOut;
        }
        loop {
            let mut trial = self.free;
            edge.address = trial.take(edge.bytes, edge.placing);
            ensure!(
                trial.shortfall() == 0,
                Constraint,
                "no free memory on tile {} meets its constraints",
                self.tile
            );
            if !clashes(edge) {
                self.free = trial;
                return Ok(());
            }
            let element = i64::from(ELEMENT_SIZE);
            if edge.placing.interleaved {
                self.free.high = (self.free.high - 1) / element * element;
            } else {
                self.free.low = (self.free.low / element + 1) * element;
            }
        }
    }

    /// Plans the copies that an edge needs before its compute set and after it.
    pub fn copy(&mut self, edge: &Edge, gather: &mut Copies, scatter: &mut Copies) {
        if edge.bytes == 0 || edge.is_in_place(self.tile) {
            return;
        }
        let buffer = [Region { tile: self.tile, address: edge.address, bytes: edge.bytes as u32 }];
        if edge.access != Access::Output && self.filled.insert(edge.address) {
            gather.add(&edge.home, &buffer);
        }
        if edge.access != Access::Input {
            scatter.add(&buffer, &edge.home);
        }
    }
}

/// One side of a constraint.
#[derive(Clone, PartialEq, Eq)]
enum Side {
    /// The rows of the field at this position.
    Rows(usize),
    /// Vertex state or the stacks.
    Fixed(Range<u32>),
}

impl Side {
    fn extents(&self, edges: &[Edge]) -> Vec<Range<u32>> {
        match self {
            Side::Rows(field) => {
                edges.iter().filter(|edge| edge.field == *field).map(Edge::extent).collect()
            }
            Side::Fixed(extent) => vec![extent.clone()],
        }
    }
}

/// Whether two extents share a memory element or, if `by_region`, a region.
fn clash(a: &Range<u32>, b: &Range<u32>, by_region: bool) -> bool {
    // Data in an interleaved pair covers both of its elements, so name the pair by its first.
    let zone = |address: u32| match by_region {
        true => u32::from(address >= INTERLEAVED_BASE),
        false => memory_map::element(address.min(END - 1) & !8),
    };
    let zones =
        |extent: &Range<u32>| -> RangeInclusive<u32> { zone(extent.start)..=zone(extent.end - 1) };
    !a.is_empty()
        && !b.is_empty()
        && zones(a).start() <= zones(b).end()
        && zones(b).start() <= zones(a).end()
}
