//! Workloads: tensors, vertices, programs and their validation.
//!
//! A [`Workload`] is plain data that says what to run, in the terms of Poplar's graph API, and
//! nothing about where bytes lie. It is built through a [`Graph`], which checks each call as it
//! is made; what only the whole can show, such as an unmapped tensor, is found by
//! [`Workload::validate`].

mod clone;
mod codelets;
mod error;
mod field;
mod graph;
mod host;
mod mapping;
mod number;
pub mod options;
mod program;
mod tensor;
mod validate;
mod variable;
mod vertex;
mod workload;

pub use clone::Aliases;
pub use codelets::{CodeletSource, CodeletUnit};
pub use error::{Error, ErrorKind, Result};
pub use field::{FieldForm, FieldSpec, Nesting, Placing, VertexClass};
pub use graph::{Graph, TileSet};
pub use host::{HostFunction, HostTensor, RemoteBuffer, Stream};
pub use mapping::{IntervalMap, TileMapping};
pub use number::{Number, Quarter, QuarterFormat};
pub use program::{Program, Step};
pub use tensor::{Region, Tensor};
pub use tremula_driver::{Archive, Bundle};
pub use tremula_image::{Chip, Direction, ElementType, Geometry};
pub use validate::Reached;
pub use variable::{Contents, Variable};
pub use vertex::{ComputeSet, FieldRef, FieldValue, Vertex};
pub use workload::{ComputeSetId, FunctionId, VariableId, VertexId, Workload};
