//! Finds each column of a loop's graph a place, for running it in strips.

use super::graph::{Graph, Node, Operation, SLOTS, Word};
use super::order::{MAX_DELAY, Order, Reduction};
use super::scratch::Allocator;
use super::sweep::SUMS;
use crate::vector::column::BLOCK;
use crate::vector::lanewise::Kernel;
use crate::vector::random::Draw;
use tremula_isa::lanes::Element;
use tremula_tile::matrix::Step;

/// What the columns of a strip may take together, to stay in the host's nearest cache.
const STRIP_BYTES: usize = 12 << 10;

/// Where a column lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// In the scratch, with this stride. It begins with the slots, and then the constants.
    Scratch(usize),
    /// In the tile's memory, along this stream.
    Stream(usize),
}

/// Neighbouring words of a column.
#[derive(Clone, PartialEq, Eq)]
pub struct Piece {
    pub origin: Origin,
    pub offset: usize,
    pub bytes: usize,
    /// How many passes ago it had the value that is wanted.
    pub delay: usize,
}

/// Pieces side by side.
#[derive(Clone, Default)]
pub struct Operand {
    pub pieces: Vec<Piece>,
    /// The values of a strip's first passes that are in slots: the pass, the offset, the slot.
    pub history: Vec<(usize, usize, usize)>,
    pub bytes: usize,
    /// Whether it is the same on every pass.
    pub is_fixed: bool,
    /// Where it is gathered if its pieces do not lie as one column.
    pub buffer: usize,
}

pub enum Work {
    Lanewise(Kernel),
    Matrix(Vec<Step>, Element),
}

pub struct Task {
    pub work: Work,
    /// The second is absent if it is the same as the first.
    pub operands: (Operand, Option<Operand>),
    pub result: usize,
    pub bytes: usize,
    /// Whether its result is the same on every pass.
    pub is_fixed: bool,
}

/// Running sums, each of which gains its word of each term on every pass.
pub struct Sums {
    pub slots: [usize; SUMS],
    pub terms: Vec<[Operand; SUMS]>,
}

#[derive(Default)]
pub struct Plan {
    pub constants: Vec<u32>,
    /// Offsets before a column, and the slots that hold its values for those earlier passes.
    pub prefixes: Vec<(usize, usize)>,
    /// What each pass draws, in order, and the offsets of the columns.
    pub draws: Vec<(Draw, usize)>,
    pub tasks: Vec<Task>,
    pub sums: Vec<Sums>,
    /// Slots that end each pass with the value of a sum, as when that is spilled, and its slot.
    pub copies_of_sums: Vec<(usize, usize)>,
    pub clean_slots: Vec<usize>,
    pub clean_words: Operand,
    /// The first stream of each run of neighbouring stores, and what they store.
    pub stores: Vec<(usize, Operand)>,
    /// The slots that change, but for sums.
    pub finals: Vec<(usize, Piece)>,
    pub scratch_bytes: usize,
    pub strip_passes: usize,
    pub fewest_passes: usize,
    /// Whether kernels may repair their results, as nothing relies on those being ordinary.
    pub repairs: bool,
}

struct Planner<'a> {
    graph: &'a Graph,
    plan: Plan,
    allocator: Allocator,
    /// The column of each node that has been placed: its offset and stride.
    columns: Vec<Option<(usize, usize)>>,
}

impl Plan {
    pub fn new(graph: &Graph, order: &Order) -> Option<Plan> {
        order.reductions.iter().all(Reduction::is_sum).then_some(())?;
        let bytes: usize = graph.nodes.iter().map(|node| 4 * node.words).sum();
        let strip_passes = (STRIP_BYTES / bytes.max(1)).clamp(4 * BLOCK, 1024) / BLOCK * BLOCK;
        let words = graph.nodes.iter().flat_map(|node| node.operands.iter().flatten());
        let stored = graph.stores.iter().flat_map(|store| &store.1);
        let mut constants = Vec::new();
        for word in words.chain(stored).chain(&*graph.slots).chain(&graph.must_be_clean) {
            if let Word::Constant(bits) = word
                && !constants.contains(bits)
            {
                constants.push(*bits);
            }
        }
        let mut planner = Planner {
            graph,
            allocator: Allocator { end: 4 * (SLOTS + constants.len()) },
            plan: Plan { constants, strip_passes, fewest_passes: MAX_DELAY + 1, ..Plan::default() },
            columns: vec![None; graph.nodes.len()],
        };
        order.nodes.iter().try_for_each(|node| planner.place(*node))?;
        planner.plan_sums(&order.reductions)?;
        planner.plan_cleanliness()?;
        for (stream, words) in graph.runs_of_stores() {
            let operand = planner.operand(&words)?;
            planner.plan.stores.push((stream, operand));
        }
        let summed = Vec::from_iter(order.reductions.iter().map(|sum| sum.slot));
        for (slot, &word) in graph.slots.iter().enumerate() {
            if word == Word::Slot(slot) || summed.contains(&slot) {
                continue;
            } else if let Some(&sum) = summed.iter().find(|sum| graph.slots[**sum] == word) {
                planner.plan.copies_of_sums.push((slot, sum));
            } else {
                planner.plan.finals.push((slot, planner.piece(word)?.0));
            }
        }
        let is_fussy = |node: &Node| match node.operation {
            Operation::Lanewise(kernel, is_addition) => is_addition && kernel.repair.is_none(),
            Operation::Matrix(..) => true,
            Operation::Draw(_) => false,
        };
        let repairs = graph.must_be_clean.is_empty() && !graph.nodes.iter().any(is_fussy);
        Some(Plan { scratch_bytes: planner.allocator.end, repairs, ..planner.plan })
    }
}

impl Planner<'_> {
    /// `None` if `word` is made in a cycle.
    fn piece(&self, word: Word) -> Option<(Piece, Vec<usize>)> {
        let (source, history) = self.graph.resolve(word)?;
        let (origin, offset) = match source {
            Word::Constant(bits) => {
                let index = self.plan.constants.iter().position(|known| *known == bits)?;
                (Origin::Scratch(0), 4 * (SLOTS + index))
            }
            Word::Slot(slot) => (Origin::Scratch(0), 4 * slot),
            Word::Loaded(stream, index) => (Origin::Stream(stream), 4 * index),
            Word::Result(node, index) => {
                let (offset, stride) = self.columns[node]?;
                (Origin::Scratch(stride), offset + 4 * index)
            }
        };
        Some((Piece { origin, offset, bytes: 4, delay: history.len() }, history))
    }

    fn operand(&mut self, words: &[Word]) -> Option<Operand> {
        let mut operand = Operand { bytes: 4 * words.len(), ..Operand::default() };
        for (index, &word) in words.iter().enumerate() {
            let (piece, history) = self.piece(word)?;
            for (pass, slot) in history.into_iter().enumerate() {
                operand.history.push((pass, 4 * index, slot));
                if let Origin::Scratch(stride @ 1..) = piece.origin
                    && let offset = piece.offset - (piece.delay - pass) * stride
                    && self.plan.prefixes.iter().all(|prefix| prefix.0 != offset)
                {
                    self.plan.prefixes.push((offset, slot));
                }
            }
            match operand.pieces.last_mut() {
                Some(last)
                    if piece == (Piece { offset: last.offset + last.bytes, bytes: 4, ..*last }) =>
                {
                    last.bytes += 4
                }
                _ => operand.pieces.push(piece),
            }
        }
        operand.is_fixed = operand.history.is_empty()
            && operand.pieces.iter().all(|piece| piece.origin == Origin::Scratch(0));
        operand.buffer = self.allocator.take(0, operand.bytes * self.plan.strip_passes);
        Some(operand)
    }

    fn place(&mut self, index: usize) -> Option<()> {
        let node = &self.graph.nodes[index];
        let [x, y] = &node.operands;
        let (first, bytes) = (self.operand(x)?, 4 * node.words);
        let second = if x == y { None } else { Some(self.operand(y)?) };
        let (work, is_fixed) = match &node.operation {
            Operation::Lanewise(kernel, _) => {
                let fewest = (BLOCK * kernel.output).div_ceil(bytes);
                self.plan.fewest_passes = self.plan.fewest_passes.max(fewest);
                (Work::Lanewise(*kernel), second.iter().chain([&first]).all(|one| one.is_fixed))
            }
            Operation::Matrix(steps, factors) => (Work::Matrix(steps.clone(), *factors), false),
            Operation::Draw(draw) => {
                let result = self.column(index, bytes, false);
                self.plan.draws.push((*draw, result));
                return Some(());
            }
        };
        let result = self.column(index, bytes, is_fixed);
        self.plan.tasks.push(Task { work, operands: (first, second), result, bytes, is_fixed });
        Some(())
    }

    fn column(&mut self, node: usize, bytes: usize, is_fixed: bool) -> usize {
        let offset = self.allocator.take(MAX_DELAY * bytes, bytes * self.plan.strip_passes);
        self.columns[node] = Some((offset, if is_fixed { 0 } else { bytes }));
        offset
    }

    fn plan_sums(&mut self, sums: &[Reduction]) -> Option<()> {
        let mut sums = Vec::from_iter(sums);
        sums.sort_by_key(|sum| sum.terms.len());
        let alike = sums.chunk_by(|one, other| one.terms.len() == other.terms.len());
        for batch in alike.flat_map(|all| all.chunks(SUMS)) {
            let batch: [_; SUMS] = std::array::from_fn(|lane| batch[lane % batch.len()]);
            let term = |index: usize| {
                let operands = batch.iter().map(|sum| self.operand(&[sum.terms[index]]));
                operands.collect::<Option<Vec<_>>>()?.try_into().ok()
            };
            let terms = (0..batch[0].terms.len()).map(term).collect::<Option<_>>()?;
            self.plan.sums.push(Sums { slots: batch.map(|sum| sum.slot), terms });
        }
        Some(())
    }

    /// What a kernel has made is clean. Of any other word, the least delayed use covers the rest.
    fn plan_cleanliness(&mut self) -> Option<()> {
        let mut unchecked: Vec<(Word, usize, Word)> = Vec::new();
        for &word in &self.graph.must_be_clean {
            let (source, history) = self.graph.resolve(word)?;
            let is_clean = matches!(source, Word::Result(node, _) if self.graph.nodes[node].operation.is_clean());
            match unchecked.iter_mut().find(|known| known.0 == source) {
                Some(known) if history.len() < known.1 => *known = (source, history.len(), word),
                None if !is_clean => unchecked.push((source, history.len(), word)),
                _ => {}
            }
            self.plan.clean_slots.extend(history);
        }
        self.plan.clean_slots.sort_unstable();
        self.plan.clean_slots.dedup();
        self.plan.clean_words = self.operand(&Vec::from_iter(unchecked.iter().map(|one| one.2)))?;
        Some(())
    }
}
