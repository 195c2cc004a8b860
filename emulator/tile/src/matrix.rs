//! How sums move through the matrix unit: two sets of eight units, each with four weight
//! registers and two sums.
//!
//! Sums flow from the higher units towards units 0 and 1, where they leave. The immediate alone
//! chooses the step, as the hardware counts no phases. `docs/fidelity.md` gives its layout.

use tremula_isa::lanes::Flow;

/// The units of one set.
pub const UNITS: usize = 8;

/// Which sums move in a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The odd sums start to gain products, and the even ones start to leave.
    First,
    /// The odd sums move on.
    Shift,
    /// Nothing moves, and the odd sums are read.
    HoldOdd,
    /// Nothing moves, and the even sums are read.
    HoldEven,
    /// The even sums move on.
    Slic,
}

/// What one instruction does to one set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Step {
    /// How many units are enabled.
    pub units: usize,
    /// Which sums move.
    pub mode: Mode,
    /// The index in `$CWEI` of the first unit's weights. Each further unit's are four on.
    pub weights: usize,
    /// Which word of that register an f32 step takes.
    pub word: usize,
}

/// Where a step sends the sums of its set, and the two that it is fed.
pub struct Route<T> {
    /// What each unit adds its product to, to make its even sum.
    pub addends: [T; UNITS],
    /// Each unit's odd sum afterwards.
    pub kept: [T; UNITS],
    /// The instruction's result.
    pub leaving: [T; 2],
}

fn units(immediate: u32) -> usize {
    2 * (immediate as usize >> 4 & 3) + 2
}

impl Step {
    /// For an instruction whose products are dot products with a whole weight register.
    #[inline(always)]
    pub fn of_dot(flow: Flow, immediate: u32, set: usize) -> Step {
        let weights = immediate as usize & 3;
        let mode = match (flow, weights) {
            (Flow::Slic, _) => Mode::Slic,
            (Flow::Amp, 0) => Mode::First,
            (Flow::Amp, _) => Mode::Shift,
        };
        Step { units: units(immediate), mode, weights: 32 * set + weights, word: 0 }
    }

    /// For an f32 instruction. The second set runs one instruction behind the first. With two
    /// sets, the result comes from the one whose `word` is zero.
    #[inline(always)]
    pub fn of_single(flow: Flow, immediate: u32, set: usize) -> Step {
        let bits = immediate as usize;
        let (phase, phases) = if flow == Flow::Amp { (bits & 7, 8) } else { (bits >> 2 & 1, 2) };
        let phase = (phase + phases - set) & (phases - 1);
        let (mode, weights) = match (flow, phase) {
            (Flow::Amp, 0) => (Mode::First, 0),
            (Flow::Amp, _) => ([Mode::Shift, Mode::HoldOdd][phase % 2], phase / 2),
            (Flow::Slic, _) => ([Mode::Slic, Mode::HoldEven][phase], bits & 3),
        };
        Step { units: units(immediate), mode, weights: 32 * set + weights, word: phase % 2 }
    }

    /// `sums` are the accumulators from the set's first on.
    #[inline(always)]
    pub fn route<T: Copy>(&self, sums: &[T], fed: [T; 2]) -> Route<T> {
        let sums = &sums[..2 * UNITS];
        let even: [T; UNITS] = std::array::from_fn(|unit| sums[2 * unit]);
        let odd: [T; UNITS] = std::array::from_fn(|unit| sums[2 * unit + 1]);
        let moving = if matches!(self.mode, Mode::Shift | Mode::HoldOdd) { odd } else { even };
        let arriving = std::array::from_fn(|unit| match unit + 2 < self.units {
            true => moving[(unit + 2) % UNITS],
            false => fed[unit % 2],
        });
        let (addends, kept) = match self.mode {
            Mode::First => (odd, arriving),
            Mode::Shift => (even, arriving),
            Mode::HoldOdd | Mode::HoldEven => (even, odd),
            Mode::Slic => (arriving, odd),
        };
        Route { addends, kept, leaving: [moving[0], moving[1]] }
    }

    /// Gives the enabled units their new sums.
    #[inline(always)]
    pub fn finish<T: Copy>(&self, sums: &mut [T], even: [T; UNITS], odd: [T; UNITS]) {
        let pairs: [[T; 2]; UNITS] = std::array::from_fn(|unit| [even[unit], odd[unit]]);
        match self.units {
            UNITS => sums[..2 * UNITS].copy_from_slice(pairs.as_flattened()),
            units => sums[..2 * units].copy_from_slice(pairs[..units].as_flattened()),
        }
    }
}
