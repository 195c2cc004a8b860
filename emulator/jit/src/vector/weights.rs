//! The weights of the matrix unit, laid out for the host's vectors.
//!
//! A tile keeps its weights for many steps of all its workers, so each thread keeps what it last made.

use super::column::{SAFE_TO_SUM, is_below};
use super::quarters::Quarter;
use super::unit::Unit;
use std::array::from_fn;
use std::cell::RefCell;
use tremula_tile::matrix::{Step, UNITS};

/// The weight registers of a unit, in both sets.
const REGISTERS: usize = 8;

thread_local! {
    static PREPARED: RefCell<Box<Weights>> = RefCell::new(Box::new(Weights {
        registers: [0; 64],
        ready: [0; 2],
        format: None,
        singles: [[0.0; UNITS]; _],
        tiny: 0,
        lanes: [[[0.0; UNITS]; 8]; _],
        spreads: [Spread::EMPTY; _],
    }));
}

#[repr(C, align(64))]
pub struct Weights {
    registers: [u64; 64],
    /// For each word of each register, that of every unit.
    singles: [[f32; UNITS]; 2 * REGISTERS],
    /// The same for each lane of halves or quarters.
    lanes: [[[f64; UNITS]; 8]; REGISTERS],
    /// A bit for each entry of those two that is up to date.
    ready: [u16; 2],
    /// What the lanes were read as, unless as halves.
    format: Option<Quarter>,
    /// A bit for each of the singles that has a [`tiny`] number.
    tiny: u16,
    /// That of each register's lanes, as halves.
    spreads: [Spread; REGISTERS],
}

/// Set for a number so small that a product of two such might not be [`SAFE_TO_SUM`].
#[inline(always)]
pub fn tiny(bits: u32) -> u32 {
    is_below(bits, SAFE_TO_SUM / 2)
}

/// The range of the magnitudes, other than zero, of some halves.
#[derive(Clone, Copy)]
pub struct Spread {
    low: u16,
    high: u16,
}

impl Spread {
    const EMPTY: Spread = Spread { low: u16::MAX, high: 0 };

    #[inline(always)]
    pub fn of(halves: &[u8]) -> Spread {
        let (mut low, mut high) = (u16::MAX, 0);
        for half in halves.as_chunks().0 {
            let magnitude = u16::from_le_bytes(*half) << 1;
            (low, high) = (low.min(magnitude.wrapping_sub(1)), high.max(magnitude));
        }
        Spread { low, high }
    }

    #[inline(always)]
    fn with(self, other: Spread) -> Spread {
        Spread { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// How many bits hold them all as whole numbers.
    #[inline(always)]
    pub fn bits(self) -> i32 {
        let [low, high] = [self.low, self.high].map(|magnitude| i32::from(magnitude >> 11).max(1));
        high - low + 11
    }
}

fn register_of(step: &Step) -> usize {
    (step.weights & 3) + 4 * (step.weights >> 5 & 1)
}

impl Weights {
    /// Gives `work` this thread's weights, once they are those of `registers`.
    #[inline(always)]
    pub fn with<T>(registers: &[u64; 64], work: impl FnOnce(&mut Weights) -> T) -> T {
        PREPARED.with_borrow_mut(|weights| {
            if weights.registers != *registers {
                (weights.registers, weights.ready) = (*registers, [0; 2]);
            }
            work(weights)
        })
    }

    #[inline(always)]
    fn of_units(&self, step: &Step) -> [u64; UNITS] {
        from_fn(|unit| self.registers[(step.weights & 35) + 4 * unit])
    }

    /// Each unit's f32 factor in `step`, and whether any is [`tiny`].
    #[inline(always)]
    pub fn singles(&mut self, step: &Step) -> ([f32; UNITS], bool) {
        let index = 2 * register_of(step) + step.word % 2;
        if self.ready[0] >> index & 1 == 0 {
            let words = self.of_units(step).map(|both| (both >> (32 * (index % 2))) as u32);
            let is_tiny = words.iter().fold(0, |any, word| any | tiny(*word)) != 0;
            self.tiny = self.tiny & !(1 << index) | u16::from(is_tiny) << index;
            self.singles[index] = words.map(f32::from_bits);
            self.ready[0] |= 1 << index;
        }
        (self.singles[index], self.tiny >> index & 1 != 0)
    }

    /// Makes the [`Weights::lanes`] of `steps` those of halves, or of quarters of a `format`. Returns
    /// how many bits hold them as whole numbers.
    #[inline(always)]
    pub fn prepare(&mut self, unit: Unit, steps: &[Step], format: Option<Quarter>) -> i32 {
        if self.format != format {
            (self.format, self.ready[1]) = (format, 0);
        }
        let mut spread = Spread::EMPTY;
        for step in steps {
            let index = register_of(step);
            if self.ready[1] >> index & 1 == 0 {
                let registers = self.of_units(step);
                for (lane, factors) in self.lanes[index].iter_mut().enumerate() {
                    let floats = match format {
                        Some(format) => {
                            registers.map(|all| format.value((all >> (8 * lane)) as u8 as u32))
                        }
                        None if lane < 4 => {
                            let halves = registers.map(|all| (all >> (16 * lane)) as u16);
                            unit.widen(bytemuck::cast_slice(&halves))
                        }
                        None => break,
                    };
                    *factors = floats.map(f64::from);
                }
                self.spreads[index] = Spread::of(bytemuck::cast_slice(&registers));
                self.ready[1] |= 1 << index;
            }
            spread = spread.with(self.spreads[index]);
        }
        format.map_or(spread.bits(), Quarter::bits)
    }

    /// For each lane of `step`, which has been prepared, each unit's factor.
    #[inline(always)]
    pub fn lanes(&self, step: &Step) -> &[[f64; UNITS]; 8] {
        &self.lanes[register_of(step)]
    }
}
