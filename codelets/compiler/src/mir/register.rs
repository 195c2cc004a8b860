//! Registers, real and virtual.

use std::fmt;

/// A register file and a number of adjacent, aligned registers in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    Main,
    MainPair,
    Aux,
    AuxPair,
    AuxQuad,
}

impl Class {
    pub fn width(self) -> u32 {
        match self {
            Class::Main | Class::Aux => 1,
            Class::MainPair | Class::AuxPair => 2,
            Class::AuxQuad => 4,
        }
    }

    pub fn is_aux(self) -> bool {
        self >= Class::Aux
    }

    /// One register of the same file.
    pub fn single(self) -> Class {
        if self.is_aux() { Class::Aux } else { Class::Main }
    }
}

/// Numbers below [`UNITS`] are real: `$m0` to `$m15`, then `$a0` to `$a15`. A group goes by the
/// number of its first register.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg {
    pub id: u32,
    pub class: Class,
}

/// A set of real registers, one bit for each.
pub type Units = u32;

pub const UNITS: u32 = 32;
pub const FIRST_AUX: u32 = 16;
/// `$m0` to `$m6` and `$a0` to `$a5`.
pub const CALLER_SAVED: Units = 0x003f_007f;
/// `$m7` to `$m10`, `$a6` and `$a7`.
pub const CALLEE_SAVED: Units = 0x00c0_0780;

impl Reg {
    pub const FRAME: Reg = Reg::main(9);
    pub const LINK: Reg = Reg::main(10);
    pub const STACK: Reg = Reg::main(11);
    pub const WORKER_BASE: Reg = Reg::main(12);
    pub const VERTEX_BASE: Reg = Reg::main(13);
    pub const ZERO: Reg = Reg::main(15);
    pub const AUX_ZERO: Reg = Reg::aux(15);
    pub const AUX_ZEROS: Reg = Reg { id: FIRST_AUX + 14, class: Class::AuxPair };

    pub const fn main(number: u32) -> Reg {
        Reg { id: number, class: Class::Main }
    }

    pub const fn aux(number: u32) -> Reg {
        Reg { id: FIRST_AUX + number, class: Class::Aux }
    }

    /// The single register with this number in a set of units.
    pub fn unit(id: u32) -> Reg {
        Reg { id, class: if id < FIRST_AUX { Class::Main } else { Class::Aux } }
    }

    pub fn index(self) -> usize {
        self.id as usize
    }

    pub fn is_virtual(self) -> bool {
        self.id >= UNITS
    }

    /// Whether it is a real register that no instruction can change.
    pub fn is_constant(self) -> bool {
        !self.is_virtual() && self.id % FIRST_AUX >= 12
    }

    /// The real registers that it covers: none if it is virtual.
    pub fn units(self) -> Units {
        if self.is_virtual() { 0 } else { ((1 << self.class.width()) - 1) << self.id }
    }

    /// The piece of a real group that starts so many registers in.
    pub fn part(self, offset: u32, class: Class) -> Reg {
        Reg { id: self.id + offset, class }
    }
}

/// The numbers in a set.
pub fn each_unit(units: Units) -> impl DoubleEndedIterator<Item = u32> {
    (0..UNITS).filter(move |unit| units >> unit & 1 != 0)
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = if self.class.is_aux() { 'a' } else { 'm' };
        let (number, width) = (self.id % FIRST_AUX, self.class.width());
        match width {
            _ if self.is_virtual() => write!(f, "%{file}{width}.{}", self.id),
            1 => write!(f, "${file}{number}"),
            _ => write!(f, "${file}{number}:{}", number + width - 1),
        }
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
