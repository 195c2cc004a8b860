//! Turns a loop's graph into a formula.

use super::encoding::{Place, VMAXPS, VMINPS, VMOVUPS, VPMOVZXBD, VPMOVZXWD};
use super::expression::Vector;
use super::formula::{ByWord, Column, FEWEST_BYTES, Formula, Lane, Store, THREAD, Value};
use super::recipes;
use super::streams::Tracks;
use crate::vector::lanewise::Recipe;
use crate::widen::graph::{ACCUMULATORS, CELLS, Graph, Node, Operation, TAS, Word, offset_of_slot};
use crate::widen::order::{Order, Reduction};
use rustc_hash::FxHashMap;
use std::array::from_fn;
use std::cell::RefCell;
use std::collections::BTreeMap;
use tremula_isa::{Op, lanes};

/// What the vector before had for a value.
struct Previous {
    of: usize,
    /// Its index among those that are carried.
    index: usize,
    /// The slots that stand for its words when the loop starts.
    slots: ByWord<usize>,
}

struct Builder<'a> {
    graph: &'a Graph,
    tracks: &'a Tracks,
    formula: &'a RefCell<Formula>,
    passes: usize,
    /// The value of each node that has one.
    results: Vec<Option<usize>>,
    previous: Vec<Previous>,
    /// Where each slot that is read finds its word for the first pass of a vector.
    carried: FxHashMap<usize, Lane>,
}

/// The lanes that `node` has on each pass.
fn lanes_of(node: &Node) -> usize {
    match node.operation {
        Operation::Lanewise(kernel, _) => 4 * node.words / kernel.output,
        _ => node.words,
    }
}

/// How many passes of a loop fit in vectors of so many `bytes`.
pub fn passes(graph: &Graph, bytes: usize) -> usize {
    let words = || graph.addresses.streams.iter().map(|stream| stream.bytes as usize / 4).max();
    bytes / 4 / graph.nodes.iter().map(lanes_of).max().or_else(words).unwrap_or(1).max(1)
}

/// The formula for vectors of so many `bytes`, unless the loop has something that none can say.
pub fn formula(
    graph: &Graph,
    order: &Order,
    tracks: &Tracks,
    bytes: usize,
    flushes: bool,
) -> Option<Formula> {
    let passes = passes(graph, bytes);
    (passes > 0 && graph.must_be_clean.is_empty()).then_some(())?;
    let (formula, (previous, carried)) = (
        RefCell::new(Formula { bytes, passes, flushes, ..Formula::default() }),
        Default::default(),
    );
    let results = vec![None; graph.nodes.len()];
    let mut builder =
        Builder { graph, tracks, formula: &formula, passes, results, previous, carried };
    order.nodes.iter().try_for_each(|node| builder.node(*node))?;
    graph.runs_of_stores().iter().try_for_each(|(stream, words)| builder.store(*stream, words))?;
    let totals = builder.reduce(&order.reductions)?;
    for (slot, &word) in graph.slots.iter().enumerate().filter(|one| *one.1 != Word::Slot(one.0)) {
        let column = match order.reductions.iter().position(|one| graph.slots[one.slot] == word) {
            Some(reduction) => Column { value: totals[reduction], first: 0, stride: 0 },
            None => builder.column(word)?,
        };
        formula.borrow_mut().finals.push((builder.place(slot), column));
    }
    builder.close_previous();
    let formula = formula.into_inner();
    let are_fixed = formula.conditions.iter().all(|condition| !formula.varies[condition.0]);
    (are_fixed && (formula.stores.is_empty() || !formula.is_fussy)).then_some(formula)
}

impl<'a> Builder<'a> {
    fn vector(&self, value: usize, lanes: usize, width: usize) -> Vector<'a> {
        Vector { formula: self.formula, value, lanes, width }
    }

    fn add(&self, value: Value) -> usize {
        self.formula.borrow_mut().add(value)
    }

    /// Where `slot` lies before and after the loop. Recipes look up the mode of quarters themselves.
    fn place(&self, slot: usize) -> Place {
        match CELLS.contains(&slot) {
            true => self.tracks.cells[slot - CELLS.start].place,
            false => (THREAD, offset_of_slot(slot) as i32),
        }
    }

    /// Where `word` is to be had for each pass of a vector.
    fn lanes(&mut self, word: Word) -> Option<Vec<Lane>> {
        self.graph.resolve(word)?;
        Some(match word {
            Word::Constant(bits) => {
                vec![(self.formula.borrow_mut().constant(bits), 0); self.passes]
            }
            Word::Slot(slot) if self.graph.slots[slot] == word => {
                vec![(self.add(Value::Word(self.place(slot))), 0); self.passes]
            }
            Word::Slot(slot) => {
                let mut lanes = self.lanes(self.graph.slots[slot])?;
                lanes.rotate_right(1);
                lanes[0] = self.carry(slot, lanes[0]);
                lanes
            }
            Word::Loaded(stream, index) => self.loaded(stream, index)?,
            Word::Result(node, index) => {
                let (value, words) = (self.results[node]?, self.graph.nodes[node].words);
                (0..self.passes).map(|pass| (value, pass * words + index)).collect()
            }
        })
    }

    fn column(&mut self, word: Word) -> Option<Column> {
        self.lanes(word).map(|lanes| self.formula.borrow_mut().column(&lanes))
    }

    /// The lane that holds what `of` had in the vector before, which `slot` gets in its last pass.
    fn carry(&mut self, slot: usize, (of, word): Lane) -> Lane {
        let mut formula = self.formula.borrow_mut();
        *self.carried.entry(slot).or_insert_with(|| {
            let has_room = |one: &Previous| one.of == of && one.slots[word].is_none();
            let found = self.previous.iter().position(has_room).unwrap_or_else(|| {
                self.previous.push(Previous { of, index: formula.carry(of).0, slots: [None; _] });
                self.previous.len() - 1
            });
            self.previous[found].slots[word] = Some(slot);
            (formula.carried[self.previous[found].index].value, word)
        })
    }

    fn close_previous(&mut self) {
        for Previous { of, index, slots } in std::mem::take(&mut self.previous) {
            let lanes = slots.map(|slot| Some((self.add(Value::Word(self.place(slot?))), 0)));
            let first = self.formula.borrow_mut().gather(lanes);
            let whole = |value: usize| self.vector(value, self.vector_words() / self.passes, 4);
            // All are replaced at once, so one that takes another's value needs a copy.
            let is_carried = matches!(self.formula.borrow().values[of], Value::Carried(_));
            let next = if is_carried { (whole(of) | whole(of)).value } else { of };
            // To read out an accumulator that is not finite raises other flags than the host's.
            if slots.iter().flatten().any(|slot| (ACCUMULATORS..TAS).contains(slot)) {
                let fault = (whole(first) & 0xff << 23).equals(0xff << 23).mask();
                let condition = (fault.value, fault.bytes());
                self.formula.borrow_mut().conditions.push(condition);
            }
            let carried = &mut self.formula.borrow_mut().carried[index];
            (carried.first, carried.next) = (first, next);
        }
    }

    fn vector_words(&self) -> usize {
        self.formula.borrow().bytes / 4
    }

    /// The index of each pass's word at `offset`, from the lowest that any pass of `stride` has.
    fn indices(&self, offset: i32, stride: i32) -> (i32, impl Iterator<Item = usize> + use<>) {
        let lowest = (stride * (self.passes as i32 - 1)).min(0);
        let index = move |pass: i32| (offset + pass * stride - lowest) as usize / 4;
        (lowest, (0..self.passes as i32).map(index))
    }

    /// The bytes of each of the vectors that cover the words up to the index `last`.
    fn piece_bytes(&self, last: usize) -> usize {
        (4 * last + 4).next_power_of_two().clamp(FEWEST_BYTES, 4 * self.vector_words())
    }

    fn loaded(&mut self, stream: usize, word: usize) -> Option<Vec<Lane>> {
        let track = self.tracks.streams[stream];
        let ((register, offset), stride, own) = (track.place, track.stride, 4 * word as i32);
        if stride == 0 {
            return Some(vec![(self.add(Value::Word((register, offset + own))), 0); self.passes]);
        } else if stride % 4 != 0 {
            // A kernel takes only the first part of each word.
            let opcode = if stride == 1 { VPMOVZXBD } else { VPMOVZXWD };
            let bytes = self.piece_bytes(self.passes - 1);
            let value = self.add(Value::Load { opcode, bytes, place: track.place });
            return matches!(stride, 1 | 2)
                .then(|| (0..self.passes).map(|at| (value, at)).collect());
        }
        // Streams that interleave share their loads.
        let skipped =
            if track.bytes < stride.abs() { offset.rem_euclid(stride) / 4 * 4 } else { 0 };
        let bytes = self.piece_bytes(self.indices(skipped + track.bytes - 1, stride).1.max()?);
        let (lowest, indices) = self.indices(skipped + own, stride);
        let lane = |index: usize| {
            let place = (register, offset - skipped + lowest + (4 * index / bytes * bytes) as i32);
            (self.add(Value::Load { opcode: VMOVUPS, bytes, place }), index % (bytes / 4))
        };
        Some(indices.map(lane).collect())
    }

    fn store(&mut self, stream: usize, words: &[Word]) -> Option<()> {
        let track = self.tracks.streams[stream];
        (4 * words.len() as i32 <= track.stride.abs()).then_some(())?;
        let mut all = BTreeMap::new();
        for (offset, &word) in (0..).step_by(4).zip(words) {
            all.extend(self.indices(offset, track.stride).1.zip((0..).zip(self.lanes(word)?)));
        }
        let bytes = self.piece_bytes(*all.keys().max()?);
        let ((register, offset), lowest) = (track.place, self.indices(0, track.stride).0);
        let mut formula = self.formula.borrow_mut();
        while let Some(first) = all.keys().next().copied() {
            let piece: ByWord<(usize, Lane)> =
                from_fn(|index| (index < bytes / 4).then(|| all.remove(&(first + index)))?);
            let gaps = piece.map(|word| word.map_or(0, |_| u32::MAX));
            let store = Store {
                value: formula.gather(piece.map(|word| Some(word?.1))),
                place: (register, offset + lowest + 4 * first as i32),
                bytes,
                mask: gaps[..bytes / 4].contains(&0).then(|| formula.add(Value::Constant(gaps))),
                last_mask: formula.presence(piece.map(|word| Some(word?.0)), false),
            };
            formula.stores.push(store);
        }
        Some(())
    }

    /// The `words` of each pass side by side, as lanes of `width` bytes.
    fn operand(&mut self, words: &[Word], lanes: usize, width: usize) -> Option<Vector<'a>> {
        let columns = words.iter().map(|word| self.lanes(*word)).collect::<Option<Vec<_>>>()?;
        let pass = |pass: usize| columns.iter().map(move |column| column[pass]);
        let (all, shape) =
            (Vec::from_iter((0..self.passes).flat_map(pass)), self.vector(0, lanes, width));
        let words = shape.words();
        Some(Vector { value: self.formula.borrow_mut().gather_words(&all, words), ..shape })
    }

    fn node(&mut self, index: usize) -> Option<()> {
        let node = &self.graph.nodes[index];
        self.results[index] = Some(match node.operation {
            Operation::Lanewise(kernel, _) => {
                let [x, y] = node.operands.each_ref();
                let [x, y] = [x, y].map(|words| self.operand(words, lanes_of(node), kernel.input));
                recipes::result(kernel.recipe?, [x?, y?], kernel.output)?.value
            }
            Operation::Draw(_) => {
                let bytes = self.piece_bytes(node.words * self.passes - 1);
                self.add(Value::Load { opcode: VMOVUPS, bytes, place: self.tracks.draws[&index] })
            }
            Operation::Matrix(..) => return None,
        });
        Some(())
    }

    /// `term`, with `neutral` for the passes that the last vector lacks. Each has so many `words` of it.
    fn padded(&self, term: usize, words: usize, neutral: usize) -> usize {
        let mut formula = self.formula.borrow_mut();
        let passes = formula.passes_of(words);
        let last = formula.if_present(passes, term, neutral);
        formula.add(Value::Either([term, last]))
    }

    /// Returns the values whose first words are the totals.
    fn reduce(&mut self, all: &[Reduction]) -> Option<Vec<usize>> {
        let (mut totals, mut sums) = (Vec::new(), Vec::new());
        for (index, reduction) in all.iter().enumerate() {
            let first = self.add(Value::Word(self.place(reduction.slot)));
            if !reduction.is_sum() {
                totals.push(self.fold(reduction, first)?);
                continue;
            }
            let terms = reduction.terms.iter().map(|term| self.addends(*term));
            let (terms, mut formula) =
                (terms.collect::<Option<Vec<_>>>()?, self.formula.borrow_mut());
            formula.is_fussy |= reduction.kernel.repair.is_none();
            let (carried, total) = formula.carry(first);
            totals.push(total);
            sums.push((index, carried, terms));
        }
        // Each is added in the order of the passes, and they take turns so that the host need not wait.
        for pass in 0..self.passes {
            for (index, _, terms) in &sums {
                for term in terms {
                    let word = term.first + pass * term.stride as usize;
                    totals[*index] = self.add(Value::AddWord([totals[*index], term.value], word));
                }
            }
        }
        for (index, carried, _) in sums {
            self.formula.borrow_mut().carried[carried].next = totals[index];
            totals[index] = self.vector(totals[index], 1, 4).settled().value;
        }
        Some(totals)
    }

    fn addends(&mut self, term: Word) -> Option<Column> {
        let column = match self.column(term)? {
            column if (column.first as isize) < column.stride => column,
            _ => Column { value: self.operand(&[term], 1, 4)?.value, first: 0, stride: 1 },
        };
        let numbers = self.vector(column.value, column.stride as usize, 4).value();
        let value = self.padded(numbers.value, column.stride as usize, numbers.like(-0.0).value);
        Some(Column { value, ..column })
    }

    /// The order of these does not matter, so each lane has a total of its own until the end.
    fn fold(&mut self, Reduction { kernel, terms, .. }: &Reduction, first: usize) -> Option<usize> {
        let (recipe, width, lanes) = (kernel.recipe?, kernel.input, 4 / kernel.input);
        let is_integer = matches!(recipe, Recipe::Integer(_));
        // The host's instructions raise a flag for any NaN, and of two zeros pick the second.
        self.formula.borrow_mut().is_fussy |= !is_integer;
        let combine = |x: Vector<'a>, y: Vector<'a>| match recipe {
            Recipe::Integer(op) => recipes::integer(op, [x, y]),
            Recipe::Lanes(lanes::Operation::Max) => Some(x.with(VMAXPS, y) & y.with(VMAXPS, x)),
            _ => Some(x.with(VMINPS, y) | y.with(VMINPS, x)),
        };
        let first = self.vector(first, lanes, width).value();
        let counts = matches!(recipe, Recipe::Integer(Op::Add | Op::Xor));
        let neutral = if counts { first.like(0) } else { first };
        let (carried, value) = self.formula.borrow_mut().carry(neutral.value);
        let mut total = Vector { value, ..first };
        for &term in terms {
            let term = self.operand(&[term], lanes, width)?;
            let term = if is_integer { term } else { term.value() };
            total = combine(
                total,
                Vector { value: self.padded(term.value, lanes, neutral.value), ..term },
            )?;
        }
        self.formula.borrow_mut().carried[carried].next = total.value;
        for level in 0..self.passes.ilog2() {
            total =
                combine(total, total.rearranged(total.words(), |index| index ^ lanes << level))?;
        }
        let total = combine(total, first)?;
        Some(if is_integer { total.value } else { total.exactly(width).value })
    }
}
