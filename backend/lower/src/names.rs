//! Tells the executable where the user's tensors and fields lie.

use std::ops::Range;

use tremula_graph::{ElementType, VertexId, Workload};
use tremula_image::{Connection, ScalarField, Variable};
use tremula_object::FieldType;

use crate::edges::Edge;
use crate::layout::Layout;

/// The names of what is no field of a class, which come first.
const OWN_FIELDS: [&str; 2] = ["(state)", "(metadata)"];
const STATE: u32 = 0;
const METADATA: u32 = 1;

pub fn variables(workload: &Workload, layout: &Layout, used: &[bool]) -> Vec<Variable> {
    let variables = workload.variables().iter().zip(used).filter(|(_, used)| **used);
    let described = variables.map(|(variable, _)| Variable {
        name: variable.tensor.name().into(),
        element: variable.tensor.element_type(),
        shape: variable.tensor.shape().into_iter().map(|size| size as u64).collect(),
        regions: layout.regions(&variable.tensor).into_vec(),
    });
    described.collect()
}

pub fn scalars(workload: &Workload) -> Vec<ScalarField> {
    let mut scalars = Vec::new();
    for (vertex_type, class) in (0..).zip(workload.classes()) {
        for field in &class.metadata.fields {
            if let FieldType::Scalar(element) = field.ty {
                scalars.push(ScalarField {
                    vertex_type,
                    name: field.name.clone(),
                    element,
                    offset: field.offset,
                });
            }
        }
    }
    scalars
}

/// The names of all classes' fields.
pub struct Fields {
    pub names: Vec<String>,
    /// Where those of each class start.
    starts: Vec<u32>,
}

impl Fields {
    pub fn of(workload: &Workload) -> Fields {
        let (mut names, mut starts) = (Vec::from(OWN_FIELDS.map(String::from)), Vec::new());
        for class in workload.classes() {
            starts.push(names.len() as u32);
            names.extend(class.metadata.fields.iter().map(|field| field.name.clone()));
        }
        Fields { names, starts }
    }

    /// Appends those of the vertex that is launch number `launch` of its tile.
    pub fn connect(
        &self,
        workload: &Workload,
        (id, launch): (VertexId, usize),
        (edges, state): (&[Edge], Range<u32>),
        connections: &mut Vec<Connection>,
    ) {
        let state = Connection {
            tile: crate::tile_of(workload, id),
            launch: launch as u32,
            field: STATE,
            row: None,
            access: None,
            element: ElementType::UnsignedChar,
            address: state.start,
            bytes: state.end - state.start,
            is_stale: false,
        };
        let class = workload.vertices()[id.index()].class as usize;
        for rows in edges.chunk_by(|one, next| one.field == next.field) {
            let spec = workload.classes()[class].fields.get(rows[0].field);
            connections.extend((0..).zip(rows).map(|(row, edge)| Connection {
                field: spec.map_or(METADATA, |_| self.starts[class] + edge.field as u32),
                row: spec.filter(|spec| spec.has_rows()).map(|_| row),
                access: spec.map_or(Some(edge.access), |spec| spec.access),
                element: spec.map_or(state.element, |spec| spec.element),
                address: edge.address,
                bytes: edge.bytes as u32,
                is_stale: edge.is_stale(state.tile),
                ..state
            }));
        }
        connections.push(state);
    }
}
