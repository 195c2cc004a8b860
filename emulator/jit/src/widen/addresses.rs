//! The addresses of a loop, each of which must move by the same amount on every pass.

use super::sweep::{Span, Sweep};
use std::collections::BTreeMap;
use tremula_isa::memory_map::{self, BASE, INTERLEAVED_BASE, SIZE};
use tremula_isa::packed;

type Registers = [u32; 32];

/// A number that is known when the loop starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Term {
    One,
    Register(u8),
    /// One of the three addresses in this pair of registers.
    Packed(u8, u8),
    /// The stride that two bits choose from this register.
    Stride(u8, u8),
}

impl Term {
    #[inline(always)]
    fn value(self, registers: &Registers) -> u32 {
        let register = |index: u8| registers[index as usize % 32];
        match self {
            Term::One => 1,
            Term::Register(index) => register(index),
            Term::Packed(pair, which) => {
                packed::unpack([register(pair), register(pair + 1)])[which as usize]
            }
            Term::Stride(index, choice) => packed::stride(register(index), choice.into()) as u32,
        }
    }
}

/// A sum of multiples of terms, which wraps.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Linear {
    pub constant: u32,
    /// Ascending.
    pub terms: Vec<(Term, u32)>,
}

impl Linear {
    pub fn of(term: Term, factor: u32) -> Linear {
        match term {
            Term::One => Linear { constant: factor, terms: Vec::new() },
            _ => Linear { constant: 0, terms: vec![(term, factor)] },
        }
    }

    /// This plus `factor` times `other`.
    pub fn plus(mut self, other: &Linear, factor: u32) -> Linear {
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        for &(term, own) in &other.terms {
            let added = own.wrapping_mul(factor);
            match self.terms.binary_search_by_key(&term, |known| known.0) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(added),
                Err(index) => self.terms.insert(index, (term, added)),
            }
        }
        self
    }

    #[inline(always)]
    pub fn value(&self, registers: &Registers) -> u32 {
        let add = |sum: u32, &(term, factor): &(Term, u32)| {
            sum.wrapping_add(term.value(registers).wrapping_mul(factor))
        };
        self.terms.iter().fold(self.constant, add)
    }
}

/// One load or store of the body.
#[derive(Clone)]
pub struct Stream {
    pub start: Linear,
    pub stride: Linear,
    pub bytes: u32,
    /// Less than `bytes` if it stands for two accesses.
    pub alignment: u32,
    pub is_store: bool,
    pub interleaved: bool,
    /// The position of its bundle.
    pub bundle: usize,
}

#[derive(Clone, Default)]
pub struct Addresses {
    pub streams: Vec<Stream>,
    /// The words that are held in [`CELLS`](super::graph::CELLS) while the loop runs.
    pub cells: Vec<Stream>,
    /// How far each term has moved since the pass began.
    drift: BTreeMap<Term, Linear>,
    /// The same once it is over.
    pub strides: Vec<(Term, Linear)>,
    /// Registers that each pass works out anew for its addresses. Once it is over, their values are
    /// in terms of the others as they then stand.
    pub derived: BTreeMap<u8, Linear>,
    /// Streams of one instruction, which must not meet in a memory element.
    pub together: Vec<[usize; 2]>,
    /// A store, another stream, and the first later pass in which that must not reach its bytes.
    pub hazards: Vec<(usize, usize, isize)>,
}

impl Addresses {
    /// The value of `term` at this point of the first pass.
    pub fn now(&self, term: Term) -> Linear {
        Linear::of(term, 1).plus(self.drift.get(&term).unwrap_or(&Linear::default()), 1)
    }

    pub fn move_by(&mut self, term: Term, amount: &Linear, factor: u32) {
        let drift = self.drift.entry(term).or_default();
        *drift = std::mem::take(drift).plus(amount, factor);
    }

    /// Completes the streams, once the whole body has been seen.
    pub fn find_strides(&mut self) {
        let stride = |sum: &Linear| {
            let moving = sum.terms.iter();
            let moves = moving.filter_map(|(term, factor)| Some((self.drift.get(term)?, *factor)));
            moves.fold(Linear::default(), |sum, (by, times)| sum.plus(by, times))
        };
        self.streams.iter_mut().for_each(|stream| stream.stride = stride(&stream.start));
        for sum in self.derived.values_mut() {
            *sum = sum.clone().plus(&stride(sum), u32::MAX);
        }
        self.strides = std::mem::take(&mut self.drift).into_iter().collect();
    }

    pub fn find_hazards(&mut self) {
        for (first, one) in self.streams.iter().enumerate() {
            for (second, other) in self.streams.iter().enumerate() {
                if first < second && one.bundle == other.bundle {
                    self.together.push([first, second]);
                }
                // A strip makes all its loads, and then its stores in the order of the body.
                if one.is_store && first != second && (!other.is_store || second < first) {
                    self.hazards.push((first, second, (one.bundle >= other.bundle).into()));
                }
            }
        }
    }

    /// Whether stream `next` is always just after the `bytes` from stream `first` on.
    pub fn follows(&self, first: usize, bytes: u32, next: usize) -> bool {
        let (first, next) = (&self.streams[first], &self.streams[next]);
        first.start.clone().plus(&Linear::of(Term::One, bytes), 1) == next.start
    }

    /// Fills `spans` with where each stream lies in the tile's bytes. Returns false if an access
    /// would fault, or if the order of accesses matters.
    #[inline]
    pub fn locate(
        &self,
        registers: &Registers,
        passes: u32,
        floor: u32,
        spans: &mut [Span],
    ) -> bool {
        for (stream, span) in self.streams.iter().zip(&mut *spans) {
            let (start, stride) = (stream.start.value(registers), stream.stride.value(registers));
            let sweep =
                Sweep { start: start as isize - BASE as isize, stride: stride as i32 as isize };
            *span = Span::new(sweep, stream.bytes as isize, passes as usize);
            let floor = if stream.interleaved { INTERLEAVED_BASE } else { floor };
            if (start | stride) & (stream.alignment - 1) != 0
                || span.low < (floor - BASE) as isize
                || span.high + (4 - span.bytes).max(0) > SIZE as isize
            {
                return false;
            }
        }
        self.together.iter().all(|pair| stay_apart(pair.map(|index| &spans[index])))
            && !self.hazards.iter().any(|&(store, other, later)| {
                spans[store].is_reached_by(&spans[other], later, passes as usize)
            })
    }

    /// Moves the registers on by `passes`.
    #[inline]
    pub fn advance(&self, registers: &mut Registers, passes: u32) {
        for &(term, ref stride) in &self.strides {
            let moved = stride.value(registers).wrapping_mul(passes);
            let value = term.value(registers).wrapping_add(moved);
            match term {
                Term::Register(index) => registers[index as usize] = value,
                Term::Packed(pair, which) => {
                    let pair = registers[pair as usize..].first_chunk_mut().expect("it is a pair");
                    let mut addresses = packed::unpack(*pair);
                    addresses[which as usize] = value;
                    *pair = packed::pack(addresses);
                }
                Term::One | Term::Stride(..) => unreachable!("these do not move"),
            }
        }
        for (&register, sum) in &self.derived {
            registers[register as usize] = sum.value(registers);
        }
    }
}

/// Whether two valid streams are sure never to be in the same memory element.
pub fn stay_apart([one, other]: [&Span; 2]) -> bool {
    let element = |offset: isize| memory_map::element(BASE + offset as u32);
    let is_below = |low: &Span, high: &Span| element((low.high - 1) | 8) < element(high.low & !8);
    let in_other_banks = one.low.min(other.low) >= (INTERLEAVED_BASE - BASE) as isize
        && (one.sweep.start - other.sweep.start) & 15 == 8
        && (one.sweep.stride - other.sweep.stride) & 15 == 0;
    is_below(one, other) || is_below(other, one) || in_other_banks
}
