//! The words that come into a recorded phase's graph from outside.

use super::numbers::Number;
use crate::widen::graph::{ACCUMULATORS, SLOTS, TAS, Word};
use tremula_isa::WORKERS;
use tremula_tile::Tile;

pub const CONTEXTS: usize = WORKERS + 1;
/// The words of a tile's state are the slots of each context, then those of the weights, and their address.
pub const WEIGHTS: usize = CONTEXTS * SLOTS;
pub const WEIGHT_ADDRESS: usize = WEIGHTS + 128;

#[derive(Clone, Copy)]
pub enum Input {
    /// A word of the tile's state, as the phase finds it.
    State(usize),
    /// The same for the word of memory at an address.
    Memory(Number),
    Number(Number),
    /// A worker, and the index of a word among all the random bits that it draws.
    Drawn(usize, usize),
}

impl From<Input> for Word {
    fn from(input: Input) -> Word {
        match input {
            Input::State(slot) => Word::Slot(slot),
            Input::Number(Number { step: 0, offset }) => Word::Constant(offset),
            Input::Memory(Number { step, offset }) => {
                Word::Loaded(3 * step as usize, offset as usize)
            }
            Input::Number(Number { step, offset }) => {
                Word::Loaded(3 * step as usize + 1, offset as usize)
            }
            Input::Drawn(worker, index) => Word::Loaded(3 * worker + 2, index),
        }
    }
}

impl Input {
    /// What `word` is, or else the node and the word of its result.
    pub fn of(word: Word) -> Result<Input, (usize, usize)> {
        Ok(match word {
            Word::Result(node, index) => return Err((node, index)),
            Word::Constant(bits) => Input::Number(Number::constant(bits)),
            Word::Slot(slot) => Input::State(slot),
            Word::Loaded(source, index) => {
                let number = Number { step: source as u32 / 3, offset: index as u32 };
                [Input::Memory(number), Input::Number(number), Input::Drawn(source / 3, index)]
                    [source % 3]
            }
        })
    }
}

/// The words of `tile` from `slot` on, as far as they lie side by side. Hosts are little-endian.
#[inline]
pub fn state(tile: &mut Tile, slot: usize) -> &mut [u32] {
    let Some(thread) = tile.threads.get_mut(slot / SLOTS) else {
        return match slot {
            WEIGHT_ADDRESS => std::slice::from_mut(&mut tile.shared.weight_address),
            _ => &mut bytemuck::cast_slice_mut(&mut tile.shared.weights)[slot - WEIGHTS..],
        };
    };
    match slot % SLOTS {
        register @ ..ACCUMULATORS => &mut thread.registers[register..],
        own @ ..TAS => &mut thread.unit.accumulators[own - ACCUMULATORS..],
        _ => std::slice::from_mut(&mut thread.unit.tas),
    }
}
