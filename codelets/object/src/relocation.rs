//! The `R_COLOSSUS_*` relocations.

use serde::{Deserialize, Serialize};
use tremula_isa::memory_map;

/// The shape of a relocated field. The discriminant is ELF's type number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocationKind {
    /// Keeps the symbol alive and writes nothing.
    None = 0,
    /// A byte, or the body size of `rpt`.
    Bits8 = 1,
    /// Two bytes, or a 16-bit immediate.
    Bits16 = 2,
    /// The immediate of `setzi`.
    Bits20 = 3,
    /// A word.
    Bits32 = 4,
    /// Two words.
    Bits64 = 5,
    /// Words from the base of memory, in 16 bits.
    RelativeWords16 = 6,
    /// A word address in 18 bits.
    Words18 = 7,
    /// A word address in 19 bits: branches and `call`.
    Words19 = 8,
    /// Words from the base of memory, in the split immediate of `run`.
    Run = 9,
    /// An address over 8, in 16 bits.
    Scaled8 = 14,
    /// An address over 16, in 16 bits.
    Scaled16 = 15,
    /// An address over 32, in 16 bits.
    Scaled32 = 16,
    /// A whole tile address.
    Bits21 = 17,
}

/// Why a value cannot go into a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RelocationError {
    /// The value is too large or misaligned.
    #[error("the value {0:#x} does not fit a {1:?} relocation")]
    DoesNotFit(u32, RelocationKind),
    /// The field is not inside its section.
    #[error("a relocation lies outside its section")]
    Outside,
}

impl RelocationKind {
    /// The kind with this ELF type number.
    pub fn from_elf(number: u32) -> Option<Self> {
        use RelocationKind::*;
        let plain = [None, Bits8, Bits16, Bits20, Bits21, Bits32, Bits64];
        let scaled = [RelativeWords16, Words18, Words19, Run, Scaled8, Scaled16, Scaled32];
        plain.into_iter().chain(scaled).find(|kind| *kind as u32 == number)
    }

    /// Writes `value` into the field at `offset` of `data`.
    pub fn apply(self, data: &mut [u8], offset: u32, value: u32) -> Result<(), RelocationError> {
        use RelocationKind::*;
        let (base, shift, bits): (u32, u32, u32) = match self {
            None => return Ok(()),
            Bits8 => (0, 0, 8),
            Bits16 => (0, 0, 16),
            Bits20 => (0, 0, 20),
            Bits21 => (0, 0, 21),
            Bits32 => (0, 0, 32),
            Bits64 => (0, 0, 64),
            RelativeWords16 | Run => (memory_map::BASE, 2, 16),
            Words18 => (0, 2, 18),
            Words19 => (0, 2, 19),
            Scaled8 => (0, 3, 16),
            Scaled16 => (0, 4, 16),
            Scaled32 => (0, 5, 16),
        };
        let scaled = u64::from(value.wrapping_sub(base) >> shift);
        let mask = u64::MAX >> (64 - bits);
        if scaled > mask || value.trailing_zeros() < shift {
            return Err(RelocationError::DoesNotFit(value, self));
        }
        let (field, mask) = match self {
            Run => (scaled >> 12 << 16 | scaled & 0xfff, 0xf_0fff),
            _ => (scaled, mask),
        };
        let length = (64 - mask.leading_zeros()).div_ceil(8) as usize;
        let bytes = data.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..length));
        for (index, byte) in bytes.ok_or(RelocationError::Outside)?.iter_mut().enumerate() {
            *byte = *byte & !(mask >> (8 * index)) as u8 | (field >> (8 * index)) as u8;
        }
        Ok(())
    }
}
