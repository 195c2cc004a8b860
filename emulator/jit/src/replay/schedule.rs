//! Turns a recording into a tape.
//!
//! A node's *level* is the length of the longest chain that leads to it. Nodes of one level that do the
//! same make a batch, whichever worker and pass they come from. Those that nothing uses are dropped.

use super::areas::Layout;
use super::input::{CONTEXTS, Input, WEIGHT_ADDRESS, WEIGHTS};
use super::moves::{Moves, Place};
use super::numbers::{Guard, Number};
use super::recorder::{Recording, Setting};
use super::tape::{AHEAD_BYTES, Batch, Flow, Operand};
use crate::vector::column::BLOCK;
use crate::vector::lanewise::Recipe;
use crate::vector::random::Drawn;
use crate::widen::graph::{ACCUMULATORS, Node, Operation, QUARTER_MODE, SLOTS, TAS, Word};
use crate::widen::scratch::Allocator;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Bytes, Thread};

/// Batches are formed among so many nodes at a time, so that their results stay in the host's caches.
const WINDOW: usize = 1 << 14;
const FINAL_DEPTH: usize = 12;

struct Scheduler<'a> {
    recording: &'a Recording,
    layout: &'a Layout,
    allocator: Allocator,
    /// Columns that are no longer needed, by their size.
    free: FxHashMap<usize, Vec<usize>>,
    /// Where the result of each node lies in the scratch, and each input that is put there.
    results: Vec<usize>,
    inputs: FxHashMap<Word, usize>,
    drawn: Drawn,
    /// The batch of each node.
    batch_of: Vec<usize>,
    /// The sources of what each of the buffers for operands holds.
    buffered: [Vec<Place>; 3],
    /// Each batch that gathers operands ahead, with their sources.
    ahead: Vec<(usize, Vec<Place>)>,
    /// The last batch that has an operand among those.
    last_ahead: Option<usize>,
}

/// The words of the tile's state that have changed, each with its slot, but for the registers that `flow` is given.
fn finals(recording: &mut Recording, memory: &Bytes, flow: &mut Flow) -> Vec<(usize, Word)> {
    let mut all = Vec::new();
    for id in 0..CONTEXTS {
        recording.as_context(id, |own| own.work_out(u32::MAX));
        for slot in 0..QUARTER_MODE {
            // What is left of counts and pointers is cheaper as a few steps than as a batch for each operation.
            let word = recording.contexts[id].slots[slot];
            let is_count =
                slot < Thread::AUX || slot < ACCUMULATORS && matches!(word, Word::Constant(_));
            match is_count.then(|| recording.demand(memory, word, FINAL_DEPTH)).flatten() {
                Some(number) => flow
                    .registers
                    .push(([id as u8, slot as u8], recording.numbers.simplest(number))),
                None => all.push((id * SLOTS + slot, word)),
            }
        }
    }
    recording.note_nodes(&Default::default());
    all.extend(
        (WEIGHTS..).zip(recording.weights).chain([(WEIGHT_ADDRESS, recording.weight_address)]),
    );
    all.retain(|&(slot, word)| word != Input::State(slot).into());
    all
}

/// The weights that `node` multiplies by: those of one set of units, if it is of the matrix unit.
fn weights(recording: &Recording, node: usize) -> &[Word] {
    let Operation::Matrix(steps, _) = &recording.graph.nodes[node].operation else { return &[] };
    &recording.weight_sets[recording.settings[node].weights][steps[0].weights / 32 * 64..][..64]
}

fn needs(recording: &Recording, node: usize) -> impl Iterator<Item = Word> {
    recording.graph.nodes[node].operands.iter().flatten().chain(weights(recording, node)).copied()
}

fn nodes_among(words: impl Iterator<Item = Word>) -> impl Iterator<Item = usize> {
    words.filter_map(|word| Some(Input::of(word).err()?.0))
}

/// The nodes of each batch that `kept` needs, in an order in which they can run.
fn batches(recording: &Recording, kept: &[Word]) -> Vec<Vec<usize>> {
    let nodes = &recording.graph.nodes;
    let (mut is_live, mut levels) = (vec![false; nodes.len()], vec![0; nodes.len()]);
    nodes_among(kept.iter().copied()).for_each(|node| is_live[node] = true);
    for node in (0..nodes.len()).rev() {
        // These may fail a replay even if nothing uses their results.
        let is_check = matches!(nodes[node].operation, Operation::Lanewise(kernel, _) if kernel.recipe == Some(Recipe::InOrder));
        is_live[node] |= is_check || recording.settings[node].traps;
        if is_live[node] {
            nodes_among(needs(recording, node)).for_each(|needed| is_live[needed] = true);
        }
    }
    let mut operations: Vec<&Operation> = Vec::new();
    let mut all = FxHashMap::<(usize, usize, Setting), Vec<usize>>::default();
    let (mut floor, mut highest) = (0, 0);
    for (count, node) in (0..nodes.len()).filter(|node| is_live[*node]).enumerate() {
        floor = if count % WINDOW == 0 { highest } else { floor };
        levels[node] = 1 + nodes_among(needs(recording, node))
            .fold(floor, |level, one| level.max(levels[one]));
        highest = highest.max(levels[node]);
        let operation = &nodes[node].operation;
        let kind =
            operations.iter().position(|known| known.is_same_as(operation)).unwrap_or_else(|| {
                operations.push(operation);
                operations.len() - 1
            });
        all.entry((levels[node], kind, recording.settings[node])).or_default().push(node);
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_unstable_by_key(|members| (levels[members[0]], members[0]));
    all
}

/// `memory` is as the phase finds it. The guard also gives the numbers that are `wanted`.
pub fn schedule(
    mut recording: Recording,
    memory: &Bytes,
    wanted: impl Iterator<Item = Number>,
) -> (Guard, Layout, Flow) {
    recording.numbers.close(recording.areas.bases());
    let layout = std::mem::take(&mut recording.areas).into_layout(&recording.numbers);
    let mut flow = Flow::default();
    flow.drawn.counts = std::array::from_fn(|worker| recording.contexts[worker].draws);
    let (slots, finals): (Vec<usize>, Vec<Word>) =
        finals(&mut recording, memory, &mut flow).into_iter().unzip();
    let changes = |&(address, word): &(u32, Word)| !matches!(Input::of(word), Ok(Input::Memory(from)) if recording.numbers.value(from) == address);
    let mut stores =
        Vec::from_iter(recording.stores.iter().map(|(at, word)| (*at, word.last)).filter(changes));
    stores.sort_unstable_by_key(|store| store.0);
    let kept = Vec::from_iter(finals.iter().copied().chain(stores.iter().map(|store| store.1)));
    let batches = batches(&recording, &kept);

    let mut scheduler = Scheduler {
        recording: &recording,
        layout: &layout,
        allocator: Allocator { end: 0 },
        free: FxHashMap::default(),
        results: vec![0; recording.graph.nodes.len()],
        inputs: FxHashMap::default(),
        drawn: flow.drawn,
        batch_of: vec![0; recording.graph.nodes.len()],
        buffered: Default::default(),
        ahead: Vec::new(),
        last_ahead: None,
    };
    let used = batches.iter().flatten().flat_map(|node| needs(&recording, *node));
    scheduler.place_inputs(kept.iter().copied().chain(used), &mut flow);
    scheduler.place_batches(&batches, &kept, &mut flow);
    scheduler.place_results(&finals, &stores, &mut flow);
    let are_neighbours = |one: &usize, next: &usize| {
        one + 1 == *next
            && *next != WEIGHT_ADDRESS
            && (*next > WEIGHTS || ![0, ACCUMULATORS, TAS].contains(&(next % SLOTS)))
    };
    flow.changed =
        slots.chunk_by(are_neighbours).map(|all| (all[0] as u16, all.len() as u16)).collect();
    flow.scratch_bytes = scheduler.allocator.end;
    let inputs = flow
        .inputs
        .iter()
        .filter_map(|input| if let Input::Number(one) = input { Some(*one) } else { None });
    let used = layout
        .shifts()
        .chain(flow.registers.iter().map(|register| register.1))
        .chain(inputs)
        .chain(wanted);
    (recording.numbers.guard(used), layout, flow)
}

impl Scheduler<'_> {
    /// Places the numbers and the words of the tile's state that are among `words`.
    fn place_inputs(&mut self, words: impl Iterator<Item = Word>, flow: &mut Flow) {
        for word in words {
            let Ok(input @ (Input::Number(_) | Input::State(_))) = Input::of(word) else {
                continue;
            };
            self.inputs.entry(word).or_insert_with(|| {
                flow.inputs.push(match input {
                    Input::Number(number) => Input::Number(self.recording.numbers.simplest(number)),
                    state => state,
                });
                AHEAD_BYTES + 4 * flow.inputs.len() - 4
            });
        }
        self.allocator.end = AHEAD_BYTES + 4 * flow.inputs.len();
        flow.drawn.start = self.allocator.take(0, flow.drawn.bytes());
        self.drawn = flow.drawn;
    }

    fn in_memory(&self, address: u32) -> Place {
        Place { cluster: Some(self.layout.cluster_of(address) as u16), offset: address - BASE }
    }

    fn place(&self, word: Word) -> Place {
        let value = |number: Number| self.recording.numbers.value(number);
        Place::in_scratch(match Input::of(word) {
            Ok(Input::Memory(address)) => return self.in_memory(value(address)),
            Ok(Input::Number(_) | Input::State(_)) => self.inputs[&word],
            Ok(Input::Drawn(worker, index)) => self.drawn.offset(worker, index),
            Err((node, index)) => self.results[node] + 4 * index,
        })
    }

    fn place_batches(&mut self, batches: &[Vec<usize>], kept: &[Word], flow: &mut Flow) {
        let mut last_uses = vec![0; batches.len()];
        for (index, members) in batches.iter().enumerate() {
            for &node in members {
                self.batch_of[node] = index;
                nodes_among(needs(self.recording, node))
                    .for_each(|used| last_uses[self.batch_of[used]] = index);
            }
        }
        nodes_among(kept.iter().copied())
            .for_each(|node| last_uses[self.batch_of[node]] = batches.len());
        let mut ending = vec![Vec::<Range<usize>>::new(); batches.len() + 1];
        for (index, members) in batches.iter().enumerate() {
            let batch = self.batch(members.clone());
            flow.buffer_bytes =
                self.buffered.iter().fold(flow.buffer_bytes, |most, one| most.max(4 * one.len()));
            ending[last_uses[index]].push(batch.result.clone());
            for column in &ending[index] {
                self.free.entry(column.len()).or_default().push(column.start);
                // Another result may come to lie there.
                let is_in = |place: &Place| {
                    place.cluster.is_none() && column.contains(&(place.offset as usize))
                };
                self.buffered.iter_mut().filter(|all| all.iter().any(is_in)).for_each(Vec::clear);
            }
            flow.batches.push(batch);
        }
        for (index, sources) in &mut self.ahead {
            sources
                .iter_mut()
                .filter(|place| place.cluster.is_none())
                .for_each(|place| place.offset -= AHEAD_BYTES as u32);
            flow.batches[*index].ahead = Some(Moves::gathering(sources));
        }
    }

    fn batch(&mut self, mut members: Vec<usize>) -> Batch {
        let nodes = &self.recording.graph.nodes;
        let (first, Node { operation, .. }) = (members[0], &nodes[members[0]]);
        // In the order of their operands, so that those are mostly dense.
        let sides = if matches!(operation, Operation::Matrix(..)) { [1, 0] } else { [0, 1] };
        members.sort_by_cached_key(|node| {
            sides.map(|side| self.place(nodes[*node].operands[side][0]))
        });
        let (mut bytes, mut all) = (0, Vec::new());
        let kernel =
            if let Operation::Lanewise(kernel, _) = operation { Some(kernel) } else { None };
        while all.len() < members.len() || bytes < kernel.map_or(0, |kernel| BLOCK * kernel.output)
        {
            let node = members[all.len() % members.len()];
            all.push((node, bytes));
            bytes += 4 * nodes[node].words;
        }
        let [x, y] = [0, 1].map(|side| {
            Vec::from_iter(all.iter().flat_map(|one| nodes[one.0].operands[side].iter().copied()))
        });
        let (index, block, weights) = (
            self.batch_of[first],
            kernel.map(|one| BLOCK * one.input / 4),
            weights(self.recording, first),
        );
        let operands = (
            self.operand((index, 0), &x, block),
            (x != y).then(|| self.operand((index, 1), &y, block)),
        );
        let weights =
            (!weights.is_empty()).then(|| Box::new(self.operand((index, 2), weights, None)));
        let start = self
            .free
            .get_mut(&bytes)
            .and_then(Vec::pop)
            .unwrap_or_else(|| self.allocator.take(0, bytes));
        all[..members.len()].iter().for_each(|&(node, offset)| self.results[node] = start + offset);
        let (operation, setting) = (operation.clone(), self.recording.settings[first]);
        Batch { ahead: None, operation, setting, operands, weights, result: start..start + bytes }
    }

    /// One `side` of the batch `index`. A kernel that takes `words` by the `block` needs only one if they repeat.
    fn operand(
        &mut self,
        (index, side): (usize, usize),
        words: &[Word],
        block: Option<usize>,
    ) -> Operand {
        let mut sources = Vec::from_iter(words.iter().map(|word| self.place(*word)));
        if sources.is_sorted_by(|one, next| one.plus(4) == *next) {
            return Operand {
                place: Some(sources[0]),
                moves: Moves::default(),
                bytes: 4 * words.len(),
                repeats: false,
            };
        }
        let has_period = |period: usize| {
            sources.len().is_multiple_of(period)
                && sources[period..] == sources[..sources.len() - period]
        };
        let block = block.filter(|_| [1, 2, 4].into_iter().any(has_period));
        sources.truncate(block.unwrap_or(usize::MAX));
        let mut operand = Operand {
            place: None,
            moves: Moves::default(),
            bytes: 4 * sources.len(),
            repeats: block.is_some(),
        };
        if sources == self.buffered[side] {
            return operand;
        }
        let ready = nodes_among(words.iter().copied())
            .fold(0, |ready, node| ready.max(self.batch_of[node] + 1));
        if operand.bytes <= AHEAD_BYTES / 8 {
            operand.place = self.gather_ahead(ready..index, &sources);
        }
        if operand.place.is_none() {
            operand.moves = Moves::gathering(&sources);
            self.buffered[side] = sources;
        }
        operand
    }

    /// Has `sources` gathered before some batch from `times.start` to `times.end`, if that may save time.
    fn gather_ahead(&mut self, times: Range<usize>, sources: &[Place]) -> Option<Place> {
        let has_room = |all: &[Place]| 4 * (all.len() + sources.len()) <= AHEAD_BYTES;
        if !self.ahead.last().is_some_and(|(time, all)| times.start <= *time && has_room(all)) {
            // The other operand of this batch may lie in the last.
            let is_in_use = self.last_ahead == Some(times.end);
            (!times.is_empty() && !is_in_use).then(|| self.ahead.push((times.end, Vec::new())))?;
        }
        self.last_ahead = Some(times.end);
        let all = &mut self.ahead.last_mut()?.1;
        all.extend(sources);
        Some(Place::in_scratch(4 * (all.len() - sources.len())))
    }

    /// What is copied from one place in memory to another waits in a buffer after the `finals`.
    fn place_results(&self, finals: &[Word], stores: &[(u32, Word)], flow: &mut Flow) {
        let mut held = Vec::from_iter(finals.iter().map(|word| self.place(*word)));
        let mut all = [Vec::new(), Vec::new()];
        for &(address, word) in stores {
            let (from, to) = (self.place(word), self.in_memory(address));
            match from.cluster {
                None => all[0].push([from, to]),
                Some(_) => {
                    all[1].push([Place::in_scratch(4 * held.len()), to]);
                    held.push(from);
                }
            }
        }
        flow.buffer_bytes = flow.buffer_bytes.max(4 * held.len());
        (flow.held, flow.stores) = (Moves::gathering(&held), all.map(|words| Moves::new(&words)));
    }
}
