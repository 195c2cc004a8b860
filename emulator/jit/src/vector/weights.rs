//! The weights of the matrix unit, laid out for the host's vectors.
//!
//! A tile keeps its weights for many steps of all its workers, so each thread keeps what it last made.

use super::column::{SAFE_TO_SUM, is_below};
use super::quarters::Quarter;
use super::unit::Unit;
use std::cell::RefCell;
use tremula_tile::matrix::{Step, UNITS};

/// The units come in so many sets, and each unit has so many weight registers.
const SETS: usize = 2;
const REGISTERS: usize = 4;

thread_local! {
    static PREPARED: RefCell<Box<Weights>> = RefCell::new(Box::new(Weights {
        registers: [0; 64],
        singles: [[[0.0; UNITS]; _]; SETS],
        are_tiny: [None; SETS],
        lanes: [[[0.0; UNITS]; _]; SETS],
        read_as: [None; SETS],
    }));
}

#[repr(C, align(64))]
pub struct Weights {
    registers: [u64; 64],
    /// For each set and each word of a unit's registers, that of every unit.
    singles: [[[f32; UNITS]; 2 * REGISTERS]; SETS],
    /// The same for each lane of halves or quarters.
    lanes: [[[f64; UNITS]; 8 * REGISTERS]; SETS],
    /// If a set's singles are up to date, whether any is [`tiny`].
    are_tiny: [Option<bool>; SETS],
    /// If its lanes are, their format unless they are halves, and how many bits hold them as whole numbers.
    read_as: [Option<(Option<Quarter>, i32)>; SETS],
}

/// Set for a number so small that a product of two such might not be [`SAFE_TO_SUM`].
#[inline(always)]
pub fn tiny(bits: u32) -> u32 {
    is_below(bits, SAFE_TO_SUM / 2)
}

/// How many bits hold all of some halves as whole numbers.
#[inline(always)]
pub fn bits_for(halves: &[u8]) -> i32 {
    let (mut low, mut high) = (u16::MAX, 0);
    for half in halves.as_chunks().0 {
        let magnitude = u16::from_le_bytes(*half) << 1;
        (low, high) = (low.min(magnitude.wrapping_sub(1)), high.max(magnitude));
    }
    let [low, high] = [low, high].map(|magnitude| i32::from(magnitude >> 11).max(1));
    high - low + 11
}

fn set_of(step: &Step) -> usize {
    step.weights >> 5 & 1
}

/// For each place in a unit's registers, what every unit has there.
#[inline(always)]
fn transposed<T: Copy + Default, const PLACES: usize>(set: &[T]) -> [[T; UNITS]; PLACES] {
    let (set, mut all) = (&set[..UNITS * PLACES], [[T::default(); UNITS]; PLACES]);
    for place in 0..PLACES {
        for unit in 0..UNITS {
            all[place][unit] = set[PLACES * unit + place];
        }
    }
    all
}

impl Weights {
    /// Gives `work` this thread's weights, once they are those of `registers`.
    #[inline(always)]
    pub fn with<T>(registers: &[u64; 64], work: impl FnOnce(&mut Weights) -> T) -> T {
        PREPARED.with_borrow_mut(|weights| {
            if weights.registers != *registers {
                (weights.registers, weights.are_tiny, weights.read_as) =
                    (*registers, [None; _], [None; _]);
            }
            work(weights)
        })
    }

    /// Makes the [`Weights::singles`] of the set that `step` uses, and returns whether any is [`tiny`].
    #[inline(always)]
    pub fn prepare_singles(&mut self, step: &Step) -> bool {
        let set = set_of(step);
        if self.are_tiny[set].is_none() {
            let words: &[u32] = bytemuck::cast_slice(&self.registers[32 * set..][..32]);
            self.singles[set] = transposed(bytemuck::cast_slice(words));
            self.are_tiny[set] = Some(words.iter().fold(0, |any, word| any | tiny(*word)) != 0);
        }
        self.are_tiny[set] == Some(true)
    }

    /// Each unit's f32 factor in `step`.
    #[inline(always)]
    pub fn singles(&self, step: &Step) -> [f32; UNITS] {
        self.singles[set_of(step)][2 * (step.weights % REGISTERS) + step.word % 2]
    }

    /// Makes the [`Weights::lanes`] of the set that `step` uses those of halves, or of quarters of a `format`.
    /// Returns how many bits hold them as whole numbers.
    #[inline(always)]
    pub fn prepare(&mut self, unit: Unit, step: &Step, format: Option<Quarter>) -> i32 {
        let set = set_of(step);
        if let Some((_, bits)) = self.read_as[set].filter(|known| known.0 == format) {
            return bits;
        }
        let (bytes, lanes): (&[u8], _) =
            (bytemuck::cast_slice(&self.registers[32 * set..][..32]), &mut self.lanes[set]);
        let bits = if let Some(format) = format {
            for (lane, codes) in lanes.iter_mut().zip(transposed::<u8, 32>(bytes)) {
                for one in 0..UNITS {
                    lane[one] = format.value(codes[one].into()).into();
                }
            }
            format.bits()
        } else {
            let pairs = transposed::<u32, 8>(bytemuck::cast_slice(bytes));
            for (both, pairs) in lanes.as_chunks_mut::<2>().0.iter_mut().zip(&pairs) {
                let floats = unit.widen::<16>(bytemuck::cast_slice(pairs));
                for one in 0..UNITS {
                    (both[0][one], both[1][one]) =
                        (floats[2 * one].into(), floats[2 * one + 1].into());
                }
            }
            bits_for(bytes)
        };
        self.read_as[set] = Some((format, bits));
        bits
    }

    /// For each lane of `step`, each unit's factor.
    #[inline(always)]
    pub fn lanes<const LANES: usize>(&self, step: &Step) -> &[[f64; UNITS]; LANES] {
        &self.lanes[set_of(step)].as_chunks().0[step.weights % REGISTERS]
    }
}
