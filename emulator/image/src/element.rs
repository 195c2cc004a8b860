//! The types of tensor elements.

use serde::{Deserialize, Serialize};
use std::fmt;

/// A scalar type as a tile holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the C++ type of that name")]
pub enum ElementType {
    Bool,
    Char,
    UnsignedChar,
    SignedChar,
    UnsignedShort,
    Short,
    UnsignedInt,
    Int,
    UnsignedLong,
    Long,
    UnsignedLongLong,
    LongLong,
    Quarter,
    Half,
    Float,
}

impl ElementType {
    /// Every type, in the order of their declaration.
    pub const ALL: [ElementType; 15] = {
        use ElementType::*;
        [
            Bool,
            Char,
            UnsignedChar,
            SignedChar,
            UnsignedShort,
            Short,
            UnsignedInt,
            Int,
            UnsignedLong,
            Long,
            UnsignedLongLong,
            LongLong,
            Quarter,
            Half,
            Float,
        ]
    };

    /// Size in bytes, which is also the alignment.
    pub fn size(self) -> u32 {
        use ElementType::*;
        match self {
            Bool | Char | UnsignedChar | SignedChar | Quarter => 1,
            UnsignedShort | Short | Half => 2,
            UnsignedInt | Int | UnsignedLong | Long | Float => 4,
            UnsignedLongLong | LongLong => 8,
        }
    }

    /// Whether it is a signed integer. A tile's `char` is.
    pub fn is_signed_integer(self) -> bool {
        use ElementType::*;
        matches!(self, Char | SignedChar | Short | Int | Long | LongLong)
    }

    /// The bits of each element of this type in `bytes`.
    pub fn bits(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let value =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte));
        bytes.chunks(self.size() as usize).map(value)
    }

    /// Its spelling in C++.
    pub fn name(self) -> &'static str {
        use ElementType::*;
        match self {
            Bool => "bool",
            Char => "char",
            UnsignedChar => "unsigned char",
            SignedChar => "signed char",
            UnsignedShort => "unsigned short",
            Short => "short",
            UnsignedInt => "unsigned int",
            Int => "int",
            UnsignedLong => "unsigned long",
            Long => "long",
            UnsignedLongLong => "unsigned long long",
            LongLong => "long long",
            Quarter => "quarter",
            Half => "half",
            Float => "float",
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
