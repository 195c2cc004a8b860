//! The addresses of a loop, each of which must move by the same amount on every pass.

use super::sweep::Sweep;
use std::collections::BTreeMap;
use tremula_isa::memory_map::{self, BASE, END, INTERLEAVED_BASE};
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
    #[inline]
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
    constant: u32,
    /// Ascending.
    terms: Vec<(Term, u32)>,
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

    #[inline]
    fn value(&self, registers: &Registers) -> u32 {
        let add = |sum: u32, &(term, factor): &(Term, u32)| {
            sum.wrapping_add(term.value(registers).wrapping_mul(factor))
        };
        self.terms.iter().fold(self.constant, add)
    }
}

/// One load or store of the body.
pub struct Stream {
    pub start: Linear,
    pub stride: Linear,
    pub bytes: u32,
    pub is_store: bool,
    pub interleaved: bool,
    /// The position of its bundle.
    pub bundle: usize,
}

#[derive(Default)]
pub struct Addresses {
    pub streams: Vec<Stream>,
    /// How far each term has moved since the pass began. In the end, that is its stride.
    drift: BTreeMap<Term, Linear>,
    /// Streams of one instruction, which must not meet in a memory element.
    together: Vec<[usize; 2]>,
    /// A store, another stream, and the first later pass in which that must not reach its bytes.
    hazards: Vec<(usize, usize, i64)>,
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
    pub fn close(&mut self) {
        for stream in &mut self.streams {
            let moving = stream.start.terms.iter();
            let moves = moving.filter_map(|(term, factor)| Some((self.drift.get(term)?, *factor)));
            stream.stride = moves.fold(Linear::default(), |sum, (by, times)| sum.plus(by, times));
        }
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

    /// Fills `sweeps` with where each stream lies in the tile's bytes. Returns false if an access
    /// would fault, or if the order of accesses matters.
    pub fn sweeps(
        &self,
        registers: &Registers,
        passes: u32,
        floor: u32,
        sweeps: &mut Vec<Sweep>,
    ) -> bool {
        let passes = i64::from(passes);
        sweeps.clear();
        for stream in &self.streams {
            let (start, stride) = (stream.start.value(registers), stream.stride.value(registers));
            let sweep =
                Sweep { start: start as isize - BASE as isize, stride: stride as i32 as isize };
            let (low, high) = extent(sweep, passes);
            let floor = if stream.interleaved { INTERLEAVED_BASE } else { floor };
            if (start | stride) & (stream.bytes - 1) != 0
                || low < floor.into()
                || high >= END.into()
            {
                return false;
            }
            sweeps.push(sweep);
        }
        let sized = |index: usize| (sweeps[index], i64::from(self.streams[index].bytes));
        self.together.iter().all(|pair| stay_apart(pair.map(|index| sweeps[index]), passes))
            && !self.hazards.iter().any(|&(store, other, from)| {
                reaches_stored(sized(store), sized(other), from..passes)
            })
    }

    /// Whether a stream may be loaded `lag` passes late, from as many before the first.
    #[cfg(target_arch = "x86_64")]
    pub fn may_lag(&self, sweeps: &[Sweep], stream: usize, lag: usize, passes: usize) -> bool {
        let late = (sweeps[stream].from(-(lag as isize)), self.streams[stream].bytes.into());
        let mut stores = self.streams.iter().zip(sweeps).filter(|store| store.0.is_store);
        late.0.start >= 0
            && !stores.any(|(store, sweep)| {
                reaches_stored((*sweep, store.bytes.into()), late, 1..passes as i64)
            })
    }

    /// Moves the registers on by `passes`.
    pub fn advance(&self, registers: &mut Registers, passes: u32) {
        for (&term, stride) in &self.drift {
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
    }
}

/// The lowest and the highest address at which an access starts.
#[inline]
fn extent(Sweep { start, stride }: Sweep, passes: i64) -> (i64, i64) {
    let first = start as i64 + i64::from(BASE);
    let last = first + stride as i64 * (passes - 1);
    (first.min(last), first.max(last))
}

/// Whether two valid streams are sure never to be in the same memory element.
fn stay_apart([one, other]: [Sweep; 2], passes: i64) -> bool {
    let [(one_low, one_high), (other_low, other_high)] = [one, other].map(|s| extent(s, passes));
    let is_below = |low: i64, high: i64| {
        memory_map::element(low as u32 | 8) < memory_map::element(high as u32 & !8)
    };
    let in_other_banks = one_low.min(other_low) >= INTERLEAVED_BASE.into()
        && (one.start - other.start) & 15 == 8
        && (one.stride - other.stride) & 15 == 0;
    is_below(one_high, other_low) || is_below(other_high, one_low) || in_other_banks
}

/// Whether `other` may reach bytes that `store` reached a number of passes in `later` before.
#[inline]
fn reaches_stored(
    (store, stored): (Sweep, i64),
    (other, reached): (Sweep, i64),
    later: std::ops::Range<i64>,
) -> bool {
    let [one, two] = [store, other].map(|sweep| extent(sweep, later.end));
    if one.1 + stored <= two.0 || two.1 + reached <= one.0 {
        return false;
    } else if store.stride != other.stride || store.stride == 0 {
        return true;
    }
    // They overlap when the passes between them, times the stride, lie strictly between these.
    let (distance, stride) = ((store.start - other.start) as i64, store.stride.abs() as i64);
    let (low, high) = match store.stride > 0 {
        true => (distance - reached, distance + stored),
        false => (-distance - stored, reached - distance),
    };
    if high <= later.start * stride {
        return false;
    }
    let passes = later.start.max(low.div_euclid(stride) + 1);
    passes * stride < high && passes < later.end
}
