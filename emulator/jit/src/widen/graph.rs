//! Follows one pass of a loop with symbols for values.

use super::addresses::{Addresses, Linear, Stream, Term};
use crate::abi::{offset_of_accumulator, offset_of_register};
use crate::region::{READABLE, Unit};
use crate::vector::lanewise::{self, Kernel};
use crate::vector::random::Draw;
use std::mem::offset_of;
use tremula_isa::access::{Plain, plain};
use tremula_isa::lanes::Element;
use tremula_isa::{Arch, Instruction, Kind, Op, Traits, packed};
use tremula_tile::Thread;
use tremula_tile::matrix::Step;

/// The slots are the state that a loop carries: the registers, the accumulators, `$TAS`, and
/// the mode of quarters, which it only reads.
pub const ACCUMULATORS: usize = 32;
pub const TAS: usize = 64;
pub const QUARTER_MODE: usize = 65;
pub const SLOTS: usize = 66;
/// Words of memory that the loop keeps a variable in take the places of `$a8` to `$a15`, which read as zero.
pub const CELLS: std::ops::Range<usize> = 24..32;

/// Where `slot` lies in a [`Thread`]. The mode of quarters only starts there.
pub fn offset_of_slot(slot: usize) -> usize {
    match slot {
        ..ACCUMULATORS => offset_of_register(slot) as usize,
        ACCUMULATORS..TAS => offset_of_accumulator(slot - ACCUMULATORS) as usize,
        TAS => offset_of!(Thread, unit.tas),
        _ => offset_of!(Thread, unit.formats),
    }
}

/// What a loop is traced for.
#[derive(Clone, Copy)]
pub struct Mode {
    pub arch: Arch,
    /// A watcher needs a stream for each access.
    pub is_watched: bool,
    pub is_stochastic: bool,
    /// Whether it is no loop but a whole phase, in which any numbers may occur and flags do not matter.
    pub is_recorded: bool,
}

impl Mode {
    pub fn of(arch: Arch) -> Mode {
        Mode { arch, is_watched: false, is_stochastic: false, is_recorded: false }
    }
}

/// Thirty-two bits that have a value on each pass.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Word {
    Constant(u32),
    /// What this slot holds when the pass begins.
    Slot(usize),
    /// A word of what this stream loads.
    Loaded(usize, usize),
    /// A word of this node's result.
    Result(usize, usize),
}

#[derive(Clone)]
pub enum Operation {
    /// A kernel, and whether it is the addition of f32s.
    Lanewise(Kernel, bool),
    /// Steps of the matrix unit, and what they multiply. The operands are the sums that they add to,
    /// and their sources.
    Matrix(Vec<Step>, Element),
    /// The next random numbers. It has no operands.
    Draw(Draw),
}

impl Operation {
    /// It may miss two that are the same, and never takes one for another.
    pub fn is_same_as(&self, other: &Operation) -> bool {
        match (self, other) {
            (Operation::Lanewise(one, _), Operation::Lanewise(other, _)) => {
                one.identity() == other.identity()
            }
            (Operation::Matrix(steps, factors), Operation::Matrix(others, other)) => {
                (steps, factors) == (others, other)
            }
            (Operation::Draw(one), Operation::Draw(other)) => one == other,
            _ => false,
        }
    }

    /// Whether its ordinary results are f32 zeros and normal numbers.
    pub fn is_clean(&self) -> bool {
        matches!(
            self,
            Operation::Lanewise(Kernel { is_clean: true, .. }, _) | Operation::Matrix(..)
        )
    }
}

#[derive(Clone)]
pub struct Node {
    pub operation: Operation,
    pub operands: [Vec<Word>; 2],
    /// The words of its result.
    pub words: usize,
}

#[derive(Clone)]
pub struct Graph {
    pub mode: Mode,
    pub addresses: Addresses,
    pub nodes: Vec<Node>,
    /// What each slot holds now, and so in the end when the pass is over.
    pub slots: Box<[Word; SLOTS]>,
    /// Each stream that stores, with what.
    pub stores: Vec<(usize, Vec<Word>)>,
    /// Values that pass unchanged only if they are f32 zeros or normal numbers.
    pub must_be_clean: Vec<Word>,
    /// For each set of the matrix unit, the node that further steps may join.
    pub open: [Option<usize>; 2],
    /// The registers that the body writes. Those of `$m` have one of the next three uses, or are
    /// among [`Addresses::derived`].
    written: u32,
    data: u32,
    counters: u32,
    packed: u32,
    /// The registers that may be derived.
    derivable: u32,
    /// The writes of the current bundle.
    pending: Vec<(usize, Word)>,
}

/// The registers that make the address of `main`, if it is a plain access.
fn address_registers(main: Instruction) -> u32 {
    let terms = plain(&main).into_iter().flat_map(|plain| plain.terms());
    let registers = terms.filter(|term| main.form.operands[term.0].kind.registers() > 0);
    registers.fold(0, |all, term| all | 1 << main.values[term.0]) & Thread::WRITABLE
}

/// The graph of `body`, if it has only what can be widened.
pub fn trace(body: &[Unit], mode: Mode) -> Option<Graph> {
    let mains = body.iter().filter_map(|unit| unit.main).filter(|_| !mode.is_watched);
    let mut graph = Graph {
        written: body.iter().fold(0, |all, unit| all | unit.writes()) & Thread::WRITABLE,
        derivable: mains.clone().fold(0, |all, main| all | address_registers(main)),
        ..Graph::new(mode)
    };
    mains.for_each(|main| graph.find_cells(&main));
    for (bundle, unit) in body.iter().enumerate() {
        unit.main.map_or(Some(()), |main| graph.main(&main, bundle))?;
        unit.aux.map_or(Some(()), |aux| graph.arithmetic(&aux))?;
        graph.end_bundle();
    }
    graph.addresses.find_strides();
    if !mode.is_watched {
        graph.pair_words();
    }
    graph.addresses.find_hazards();
    let derived = graph.addresses.derived.keys().fold(0, |all, register| all | 1 << register);
    let uses = [graph.data, graph.counters, graph.packed, derived];
    let used = uses.iter().try_fold(0, |all, one| (all & one == 0).then_some(all | one));
    used.map(|_| graph)
}

/// Puts the slots of `thread` at the start of `words`, and then `constants`.
#[inline]
pub fn lay_out(thread: &Thread, constants: &[u32], words: &mut [u32]) {
    words[..ACCUMULATORS].copy_from_slice(&thread.registers);
    words[ACCUMULATORS..TAS].copy_from_slice(&thread.unit.accumulators);
    (words[TAS], words[QUARTER_MODE]) = (thread.unit.tas, thread.unit.quarter_mode());
    words[SLOTS..].iter_mut().zip(constants).for_each(|(word, bits)| *word = *bits);
}

impl Graph {
    pub fn new(mode: Mode) -> Graph {
        Graph {
            mode,
            addresses: Addresses::default(),
            nodes: Vec::new(),
            slots: Box::new(std::array::from_fn(Word::Slot)),
            stores: Vec::new(),
            must_be_clean: Vec::new(),
            open: [None; 2],
            written: 0,
            data: 0,
            counters: 0,
            packed: 0,
            derivable: 0,
            pending: Vec::new(),
        }
    }

    /// Whether stochastic rounding would change it.
    pub fn rounds(&self) -> bool {
        let rounds =
            |node: &Node| matches!(node.operation, Operation::Lanewise(kernel, _) if kernel.rounds);
        self.nodes.iter().any(rounds)
    }

    /// The first stream of each run of neighbouring stores, and what they store.
    pub fn runs_of_stores(&self) -> Vec<(usize, Vec<Word>)> {
        let mut runs: Vec<(usize, Vec<Word>)> = Vec::new();
        for (stream, words) in &self.stores {
            match runs.last_mut() {
                Some((first, all))
                    if self.addresses.follows(*first, 4 * all.len() as u32, *stream) =>
                {
                    all.extend(words)
                }
                _ => runs.push((*stream, words.clone())),
            }
        }
        runs
    }

    pub fn end_bundle(&mut self) {
        self.pending.drain(..).for_each(|(register, word)| self.slots[register] = word);
    }

    pub fn register(&self, register: usize) -> Word {
        if READABLE >> register & 1 == 0 { Word::Constant(0) } else { self.slots[register] }
    }

    /// The words of operand `index`, with a broadcast or an immediate making `words` of them.
    pub fn read(&mut self, instruction: &Instruction, index: usize, words: usize) -> Vec<Word> {
        let kind = instruction.form.operands[index].kind;
        if kind.registers() == 0 {
            return vec![Word::Constant(instruction.values[index]); words];
        }
        let registers = (instruction.register(index)..).take(kind.registers() as usize);
        let read = |register: usize| {
            self.data |= self.written & 1 << register;
            self.register(register)
        };
        let all: Vec<Word> = registers.map(read).collect();
        match kind {
            Kind::AWord => vec![all[0]; words],
            Kind::ALow | Kind::AHigh => vec![self.repeat_half(all[0], kind == Kind::AHigh); words],
            _ => all,
        }
    }

    /// Gives `words` to the registers from `first` on, once the bundle is over.
    pub fn write(&mut self, first: usize, words: impl IntoIterator<Item = Word>) {
        for (register, word) in (first..).zip(words) {
            if Thread::keeps(register) {
                self.data |= 1 << register;
                self.pending.push((register, word));
            }
        }
    }

    /// Operand `index` as part of an address.
    fn linear(&mut self, instruction: &Instruction, index: usize) -> Linear {
        let value = instruction.values[index];
        match instruction.form.operands[index].kind.registers() {
            0 => Linear::of(Term::One, value),
            _ if READABLE >> value & 1 == 0 => Linear::default(),
            _ if let Some(derived) = self.addresses.derived.get(&(value as u8)) => derived.clone(),
            _ => {
                self.counters |= self.written & 1 << value;
                self.addresses.now(Term::Register(value as u8))
            }
        }
    }

    fn is_invariant(&self, instruction: &Instruction, index: usize) -> bool {
        instruction.form.operands[index].kind.registers() == 0
            || self.written >> instruction.values[index] & 1 == 0
    }

    /// Adds `factor` times operand `amount` to the register of operand `index`.
    fn count(
        &mut self,
        main: &Instruction,
        [index, amount]: [usize; 2],
        factor: u32,
    ) -> Option<()> {
        self.is_invariant(main, amount).then_some(())?;
        let (register, amount) = (main.values[index], self.linear(main, amount));
        if let Some(derived) = self.addresses.derived.get_mut(&(register as u8)) {
            *derived = std::mem::take(derived).plus(&amount, factor);
        } else if Thread::keeps(register as usize) {
            self.counters |= 1 << register;
            self.addresses.move_by(Term::Register(register as u8), &amount, factor);
        }
        Some(())
    }

    /// The address of each word of `main`, if it is an access that does not move.
    fn fixed_words(&mut self, main: &Instruction) -> Vec<Linear> {
        let is_fixed = |plain: &Plain| !plain.steps && address_registers(*main) & self.written == 0;
        let Some(plain) = plain(main).filter(is_fixed) else { return Vec::new() };
        let add = |sum: Linear, (index, factor)| sum.plus(&self.linear(main, index), factor);
        let start = plain.terms().fold(Linear::default(), add);
        (0..plain.bytes / 4)
            .map(|word| start.clone().plus(&Linear::of(Term::One, 4), word))
            .collect()
    }

    /// Gives a cell to each word that `main` stores to on every pass, as a spill does.
    fn find_cells(&mut self, main: &Instruction) {
        let words =
            self.fixed_words(main).into_iter().filter(|_| main.form.traits.contains(Traits::STORE));
        for start in words {
            let cells = &mut self.addresses.cells;
            if cells.len() < CELLS.len() && cells.iter().all(|cell| cell.start != start) {
                let stride = Linear::default();
                cells.push(Stream {
                    start,
                    stride,
                    bytes: 4,
                    alignment: 4,
                    is_store: true,
                    interleaved: false,
                    bundle: 0,
                });
            }
        }
    }

    /// Loads or stores cells, if those are all that `main` reaches.
    fn use_cells(&mut self, main: &Instruction) -> Option<()> {
        let words = self.fixed_words(main);
        let cell =
            |start: &Linear| self.addresses.cells.iter().position(|cell| cell.start == *start);
        let cells = words
            .iter()
            .map(cell)
            .collect::<Option<Vec<_>>>()
            .filter(|all| matches!(all.len(), 1 | 2))?;
        let alignment = &mut self.addresses.cells[cells[0]].alignment;
        *alignment = (*alignment).max(4 * cells.len() as u32);
        let slots = cells.iter().map(|cell| CELLS.start + cell);
        if main.form.traits.contains(Traits::STORE) {
            let stored = self.read(main, 0, cells.len());
            self.pending.extend(slots.zip(stored));
        } else {
            self.write(main.register(0), Vec::from_iter(slots.map(|slot| self.slots[slot])));
        }
        Some(())
    }

    fn main(&mut self, main: &Instruction, bundle: usize) -> Option<()> {
        let op = main.op();
        if let Some(accesses) = packed::accesses(op) {
            return self.packed(main, accesses, bundle);
        } else if self.use_cells(main).is_some() {
            return Some(());
        }
        let Some(plain) = plain(main) else {
            let counts = op == Op::Add
                && main.values[0] == main.values[1]
                && self.data >> main.values[0] & 1 == 0
                && self.is_invariant(main, 2);
            if counts {
                return self.count(main, [0, 2], 1);
            } else if op != Op::Add || self.derivable >> main.values[0] & 1 == 0 {
                return self.arithmetic(main);
            }
            let sum = self.linear(main, 1).plus(&self.linear(main, 2), 1);
            self.addresses.derived.insert(main.values[0] as u8, sum);
            return Some(());
        };
        let add = |sum: Linear, (index, factor)| sum.plus(&self.linear(main, index), factor);
        let (start, bytes) = (plain.terms().fold(Linear::default(), add), plain.bytes);
        if plain.steps {
            self.count(main, [plain.moving, plain.moving + 1], bytes)?;
        }
        let (is_store, stride) = (main.form.traits.contains(Traits::STORE), Linear::default());
        let (alignment, interleaved) = (bytes, bytes == 16);
        let stream = Stream { start, stride, bytes, alignment, is_store, interleaved, bundle };
        if bytes >= 4 {
            return self.access(main, (0, 0), stream);
        }
        // A whole word is loaded from that address, and a kernel takes its first part.
        let word = [Word::Loaded(self.addresses.streams.len(), 0)];
        let part = self.apply(lanewise::part(bytes, plain.fill), &word, &word);
        self.write(main.register(0), part);
        self.addresses.streams.push(stream);
        (!self.mode.is_watched).then_some(())
    }

    fn packed(
        &mut self,
        main: &Instruction,
        accesses: &[packed::Access],
        bundle: usize,
    ) -> Option<()> {
        let index = main.form.operands.len() - 3;
        let (pair, strides, choices) =
            (main.values[index], main.values[index + 1], main.values[index + 2]);
        Thread::keeps(pair as usize).then_some(())?;
        self.packed |= 3 << pair;
        for (position, access) in accesses.iter().enumerate() {
            let term = Term::Packed(pair as u8, access.address as u8);
            let stream = Stream {
                start: self.addresses.now(term),
                stride: Linear::default(),
                bytes: access.bytes,
                alignment: access.bytes,
                is_store: access.address == packed::STORE,
                interleaved: access.interleaved,
                bundle,
            };
            self.access(main, (access.operand, access.word), stream)?;
            let stride = match choices >> (2 * position) & 3 {
                0 => Term::One,
                _ if !self.is_invariant(main, index + 1) => return None,
                choice => Term::Stride(strides as u8, choice as u8),
            };
            self.addresses.move_by(term, &Linear::of(stride, 1), access.bytes);
        }
        Some(())
    }

    /// Loads into or stores an operand of `main`, from one of its words on.
    fn access(
        &mut self,
        main: &Instruction,
        (operand, word): (usize, usize),
        stream: Stream,
    ) -> Option<()> {
        let index = self.addresses.streams.len();
        let words = Some(stream.bytes as usize / 4).filter(|words| *words > 0)?;
        if stream.is_store {
            let stored = self.read(main, operand, words);
            self.stores.push((index, stored));
        } else {
            let loaded = (0..words).map(|word| Word::Loaded(index, word));
            self.write(main.register(operand) + word, loaded);
        }
        self.addresses.streams.push(stream);
        Some(())
    }
}
