//! The devices that can be emulated.

use serde::{Deserialize, Serialize};
use tremula_isa::Arch;

/// A model of IPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Chip {
    /// The first generation's geometry, clock and fabric. Its tiles run ipu2 code here.
    Mk1,
    /// The second generation.
    #[default]
    Gc200,
    /// A GC200 with a faster clock.
    Bow,
    /// The PCIe card with FP8.
    C600,
}

impl Chip {
    /// The instruction set that its tiles run.
    pub fn arch(self) -> Arch {
        if self == Chip::C600 { Arch::Ipu21 } else { Arch::Ipu2 }
    }

    /// What people call it.
    pub fn name(self) -> &'static str {
        match self {
            Chip::Mk1 => "Mk1",
            Chip::Gc200 => "GC200",
            Chip::Bow => "Bow",
            Chip::C600 => "C600",
        }
    }

    /// Tiles on a whole chip.
    pub fn tiles(self) -> u32 {
        if self == Chip::Mk1 { 1216 } else { 1472 }
    }

    /// The tile clock, in cycles per second.
    pub fn clock_hz(self) -> u64 {
        match self {
            Chip::Mk1 => 1_600_000_000,
            Chip::Gc200 => 1_330_000_000,
            Chip::Bow => 1_850_000_000,
            Chip::C600 => 1_500_000_000,
        }
    }
}

/// The shape of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Geometry {
    /// The model of each IPU.
    pub chip: Chip,
    /// How many IPUs.
    pub ipus: u32,
    /// How many tiles of each are used.
    pub tiles_per_ipu: u32,
}

impl Geometry {
    /// The most tiles that a device may have.
    pub const MAX_TILES: u32 = 1 << 19;

    /// `ipus` whole chips.
    pub fn whole(chip: Chip, ipus: u32) -> Self {
        Geometry { chip, ipus, tiles_per_ipu: chip.tiles() }
    }

    /// Tiles on all IPUs together.
    pub fn tiles(self) -> u32 {
        self.ipus.saturating_mul(self.tiles_per_ipu)
    }
}
