//! Types, and their layout in memory as the front end's stand-in target has it.

use std::rc::Rc;

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// Also labels, metadata and opaque structs: whatever has no bits.
    Void,
    /// An integer of so many bits.
    Int(u32),
    /// IEEE binary16.
    Half,
    /// IEEE binary32.
    Float,
    /// IEEE binary64.
    Double,
    /// A 32-bit address.
    Pointer,
    /// So many lanes of a scalar.
    Vector(u32, Rc<Type>),
    /// So many elements.
    Array(u32, Rc<Type>),
    /// A struct.
    Record(Rc<Record>),
}

/// A struct with its layout.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    /// Each member's offset and type.
    pub members: Vec<(u32, Type)>,
    size: u32,
    alignment: u32,
}

impl Record {
    /// Lays out the members, or gives nothing if they pass 2 GiB.
    pub fn new(types: Vec<Type>, packed: bool) -> Option<Record> {
        let mut record = Record { members: Vec::new(), size: 0, alignment: 1 };
        for ty in types {
            let alignment = if packed { 1 } else { ty.alignment() };
            let offset = record.size.checked_next_multiple_of(alignment)?;
            record.size = offset.checked_add(ty.size()).filter(|&size| size < 1 << 31)?;
            record.alignment = record.alignment.max(alignment);
            record.members.push((offset, ty));
        }
        record.size = record.size.next_multiple_of(record.alignment);
        Some(record)
    }
}

impl Type {
    /// The bits of a scalar or vector, without padding.
    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) => *bits,
            Type::Half => 16,
            Type::Float | Type::Pointer => 32,
            Type::Double => 64,
            Type::Vector(count, lane) => count * lane.bits(),
            Type::Void | Type::Array(..) | Type::Record(_) => 0,
        }
    }

    /// The distance between elements of an array of this type.
    pub fn size(&self) -> u32 {
        match self {
            Type::Array(count, element) => count * element.size(),
            Type::Record(record) => record.size,
            _ => self.bits().div_ceil(8).next_multiple_of(self.alignment()),
        }
    }

    /// The alignment in bytes.
    pub fn alignment(&self) -> u32 {
        match self {
            Type::Array(_, element) => element.alignment(),
            Type::Record(record) => record.alignment,
            Type::Vector(..) => self.bits().div_ceil(8).next_power_of_two(),
            _ => self.bits().div_ceil(8).next_power_of_two().min(8),
        }
    }

    /// The type of a vector's lanes, or a scalar's own.
    pub fn lane(&self) -> &Type {
        if let Type::Vector(_, lane) = self { lane } else { self }
    }

    /// A vector's number of lanes, or 1.
    pub fn lanes(&self) -> u32 {
        if let Type::Vector(count, _) = self { *count } else { 1 }
    }

    /// A type of the same shape with other lanes.
    pub fn with_lane(&self, lane: Type) -> Type {
        if let Type::Vector(count, _) = self { Type::Vector(*count, Rc::new(lane)) } else { lane }
    }

    /// The offset and type of an aggregate's member.
    pub fn member(&self, index: u32) -> Option<(u32, &Type)> {
        match self {
            Type::Record(record) => record.members.get(index as usize).map(|m| (m.0, &m.1)),
            Type::Array(count, element) | Type::Vector(count, element) => {
                (index < *count).then(|| (index * element.size(), &**element))
            }
            _ => None,
        }
    }

    /// The offset and type that the index at some level of a `getelementptr` leads to.
    pub(crate) fn step(&self, level: usize, index: u32) -> Option<(u32, &Type)> {
        match self {
            _ if level == 0 => Some((index.wrapping_mul(self.size()), self)),
            Type::Array(_, element) | Type::Vector(_, element) => element.step(0, index),
            _ => self.member(index),
        }
    }

    /// An aggregate's members with their offsets.
    pub fn members(&self) -> impl Iterator<Item = (u32, &Type)> {
        (0..).map_while(|index| self.member(index))
    }
}
