//! The words that come into a recorded phase's graph from outside.

use super::numbers::Number;
use crate::widen::graph::Word;
use std::mem::offset_of;
use tremula_isa::WORKERS;
use tremula_tile::{Thread, Tile};

pub const CONTEXTS: usize = WORKERS + 1;
/// Offsets in a [`Tile`]. Hosts are little-endian.
pub const WEIGHTS: usize = offset_of!(Tile, shared.weights);
pub const WEIGHT_ADDRESS: usize = offset_of!(Tile, shared.weight_address);

/// That of what lies at `offset` in the context `id`.
pub fn in_context(id: usize, offset: usize) -> usize {
    offset_of!(Tile, threads) + id * size_of::<Thread>() + offset
}

#[derive(Clone, Copy)]
pub enum Input {
    /// The word at this offset in the [`Tile`], as the phase finds it.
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
            Input::State(offset) => Word::Slot(offset),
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
            Word::Slot(offset) => Input::State(offset),
            Word::Loaded(source, index) => {
                let number = Number { step: source as u32 / 3, offset: index as u32 };
                [Input::Memory(number), Input::Number(number), Input::Drawn(source / 3, index)]
                    [source % 3]
            }
        })
    }
}
