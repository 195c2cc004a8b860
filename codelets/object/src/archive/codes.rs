//! The numbers by which an archive names things.

use crate::{Access, ElementType, LaunchKind, ListLayout, VectorLayout};

/// An index or alignment that does not apply.
pub const NONE: u32 = u32::MAX;

pub const SCALAR: u16 = 0;
pub const VECTOR: u16 = 2;
pub const VECTOR_LIST: u16 = 5;
pub const EDGES: &[(u16, Access)] = &[(1, Access::Input), (3, Access::Output), (4, Access::InOut)];

pub const VERTEX_KINDS: &[(u16, LaunchKind)] =
    &[(0, LaunchKind::Worker), (1, LaunchKind::Supervisor), (3, LaunchKind::AllWorkers)];

/// The first code of a type is the one written. Newer SDKs seem to move `half` and `float` up by
/// two to make room for `quarter`, whose code here is our own.
pub const SCALARS: &[(u16, ElementType)] = &[
    (1, ElementType::Bool),
    (2, ElementType::Char),
    (3, ElementType::UnsignedChar),
    (4, ElementType::SignedChar),
    (5, ElementType::UnsignedShort),
    (6, ElementType::Short),
    (7, ElementType::UnsignedInt),
    (8, ElementType::Int),
    (9, ElementType::UnsignedLong),
    (10, ElementType::Long),
    (11, ElementType::UnsignedLongLong),
    (12, ElementType::LongLong),
    (13, ElementType::Half),
    (14, ElementType::Float),
    (15, ElementType::Half),
    (16, ElementType::Float),
    (64, ElementType::Quarter),
];

pub const VECTOR_LAYOUTS: &[(u16, VectorLayout)] = &[
    (1, VectorLayout::Span),
    (2, VectorLayout::ShortSpan),
    (3, VectorLayout::OnePtr),
    (4, VectorLayout::ScaledPtr32),
    (5, VectorLayout::ScaledPtr64),
    (6, VectorLayout::ScaledPtr128),
];

pub const LIST_LAYOUTS: &[(u16, ListLayout)] =
    &[(5, ListLayout::DeltaN), (6, ListLayout::DeltaNElements)];
