//! Turns a recording into a tape.
//!
//! A node's *level* is the length of the longest chain that leads to it. Nodes of one level that do the
//! same make a batch, whichever worker and pass they come from. Those that nothing uses are dropped.

use super::areas::Layout;
use super::flow::{Batch, Flow, Operand};
use super::input::{CONTEXTS, Input, WEIGHT_ADDRESS, WEIGHTS, in_context};
use super::moves::{Moves, Place, SCRATCH, TILE};
use super::numbers::{Guard, Number};
use super::recorder::{Context, Recording, Setting};
use super::simplify::simplify;
use crate::vector::column::BLOCK;
use crate::vector::lanewise::Recipe;
use crate::widen::graph::{Node, Operation, QUARTER_MODE, Word, offset_of_slot};
use crate::widen::scratch::Allocator;
use rustc_hash::FxHashMap;
use std::mem::offset_of;
use tremula_isa::WORKERS;
use tremula_tile::{Bytes, Thread, Tile};

/// Batches are formed among so many nodes at a time, so that their results stay in the host's caches.
const WINDOW: usize = 1 << 14;
const FINAL_DEPTH: usize = 12;
/// So many copies of a number are quicker to make as a run.
const FEWEST_FILLED: usize = 8;

struct Scheduler<'a> {
    recording: &'a Recording,
    layout: &'a Layout,
    flow: Flow,
    allocator: Allocator,
    /// Columns that are no longer needed, by their size.
    free: FxHashMap<usize, Vec<Place>>,
    /// Where the result of each node lies, and each number that is put in the scratch.
    results: Vec<Place>,
    inputs: FxHashMap<Number, Place>,
    /// What was last gathered for each side of a batch, and where.
    gathered: [Option<(Vec<Word>, Operand)>; 3],
}

/// Where each context that has run ends up, and in which modes, by the offsets of those in the `tile`.
fn endings(recording: &mut Recording, tile: &Tile) -> Vec<(usize, Word)> {
    let mut all = Vec::new();
    for (id, Thread { pc, repeat, unit, .. }) in tile.threads.iter().enumerate() {
        let Context { launch: Some(launch), repeated_for, .. } = recording.contexts[id] else {
            continue;
        };
        let mut add = |offset: usize, value: u32, launch: Option<usize>| {
            let number = launch.map_or(Number::constant(value), |of| recording.in_code(of, value));
            all.push((in_context(id, offset), Input::Number(number).into()));
        };
        add(offset_of!(Thread, pc), *pc, (id < WORKERS).then_some(launch));
        add(offset_of!(Thread, repeat.count), 0, None);
        add(offset_of!(Thread, unit.control), unit.control, None);
        add(offset_of!(Thread, unit.formats), unit.formats, None);
        add(offset_of!(Thread, unit.scale), unit.scale, None);
        if repeated_for.is_some() {
            add(offset_of!(Thread, repeat.first), repeat.first, repeated_for);
            add(offset_of!(Thread, repeat.end), repeat.end, repeated_for);
        }
    }
    all
}

/// The words of the tile and of its memory that have changed, ascending.
fn changes(
    recording: &mut Recording,
    layout: &Layout,
    memory: &Bytes,
    mut state: Vec<(usize, Word)>,
) -> Vec<(Place, Word)> {
    (0..CONTEXTS).for_each(|id| recording.as_context(id, |own| own.work_out(u32::MAX)));
    recording.note_nodes(&Default::default());
    let simplest = simplify(recording);
    for (id, slot) in (0..CONTEXTS).flat_map(|id| (0..QUARTER_MODE).map(move |slot| (id, slot))) {
        let word = simplest.of(recording.contexts[id].slots[slot]);
        // What is left in main registers is cheaper as a few steps than as a batch for each operation.
        let is_count = slot < Thread::AUX && matches!(word, Word::Result(..));
        let number = is_count.then(|| recording.demand(memory, word, FINAL_DEPTH)).flatten();
        state.push((
            in_context(id, offset_of_slot(slot)),
            number.map_or(word, |one| Input::Number(one).into()),
        ));
    }
    state.extend((WEIGHTS..).step_by(4).zip(recording.weights));
    state.push((WEIGHT_ADDRESS, recording.weight_address));
    let state = state.into_iter().map(|(offset, word)| (Place::new(TILE, offset), word));
    let stores = recording.stores.iter().map(|(address, word)| (layout.place(*address), word.last));
    let mut all =
        Vec::from_iter(state.chain(stores).map(|(place, word)| (place, simplest.of(word))));
    all.retain(|&(place, word)| at_first(recording, layout, word) != Some(place));
    all.sort_unstable_by_key(|change| change.0);
    all
}

/// Where `word` lies when the phase starts, if it is in the tile or its memory.
fn at_first(recording: &Recording, layout: &Layout, word: Word) -> Option<Place> {
    match Input::of(word).ok()? {
        Input::Memory(address) => Some(layout.place(recording.numbers.value(address))),
        Input::State(offset) => Some(Place::new(TILE, offset)),
        _ => None,
    }
}

/// The weights that `node` multiplies by: those of its sets of units, if it is of the matrix unit.
fn weights(recording: &Recording, node: usize) -> &[Word] {
    let Node { operation: Operation::Matrix(steps, _), words, .. } = &recording.graph.nodes[node]
    else {
        return &[];
    };
    &recording.weight_sets[recording.settings[node].weights][steps[0].weights / 32 * 64..]
        [..8 * words]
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
    let mut all = FxHashMap::<(usize, usize, Setting, usize), Vec<usize>>::default();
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
        all.entry((levels[node], kind, recording.settings[node], weights(recording, node).len()))
            .or_default()
            .push(node);
    }
    let mut all = Vec::from_iter(all.into_values());
    all.sort_unstable_by_key(|members| (levels[members[0]], members[0]));
    all
}

/// `memory` is as the phase finds it, and `tile` as it leaves it.
pub fn schedule(mut recording: Recording, memory: &Bytes, tile: &Tile) -> (Guard, Layout, Flow) {
    let endings = endings(&mut recording, tile);
    recording.numbers.close(recording.areas.bases());
    let lines = std::mem::take(&mut recording.areas.lines);
    let layout = std::mem::take(&mut recording.areas).into_layout(&recording.numbers);
    let changes = changes(&mut recording, &layout, memory, endings);
    let kept = Vec::from_iter(changes.iter().map(|change| change.1));

    let mut flow = Flow::default();
    flow.lines.extend(lines.into_values().map(|address| layout.place(address)));
    flow.lines.sort_unstable();
    flow.drawn.counts = std::array::from_fn(|worker| recording.contexts[worker].draws);
    let mut scheduler = Scheduler {
        recording: &recording,
        layout: &layout,
        allocator: Allocator { end: flow.drawn.bytes() },
        flow,
        free: FxHashMap::default(),
        results: vec![Place::new(SCRATCH, 0); recording.graph.nodes.len()],
        inputs: FxHashMap::default(),
        gathered: Default::default(),
    };
    scheduler.place_batches(batches(&recording, &kept), &kept);
    scheduler.place_changes(&changes);
    let flow = Flow { scratch_bytes: scheduler.allocator.end, ..scheduler.flow };
    let numbers = flow.inputs.iter().chain(&flow.outputs).map(|one| one.1);
    (recording.numbers.guard(layout.shifts().chain(numbers)), layout, flow)
}

impl Scheduler<'_> {
    fn new_word(&mut self) -> Place {
        self.allocator.end += 4;
        Place::new(SCRATCH, self.allocator.end - 4)
    }

    fn new_column(&mut self, bytes: usize) -> Operand {
        let old = self.free.get_mut(&bytes).and_then(Vec::pop);
        let place = old.unwrap_or_else(|| Place::new(SCRATCH, self.allocator.take(0, bytes)));
        Operand { place, bytes, repeats: false }
    }

    fn release(&mut self, column: Operand) {
        self.free.entry(column.bytes).or_default().push(column.place);
    }

    fn place(&mut self, word: Word) -> Place {
        match Input::of(word) {
            Err((node, index)) => self.results[node].plus(4 * index),
            Ok(Input::Drawn(worker, index)) => {
                Place::new(SCRATCH, self.flow.drawn.offset(worker, index))
            }
            Ok(Input::Number(number)) => {
                let number = self.recording.numbers.simplest(number);
                self.inputs.get(&number).copied().unwrap_or_else(|| {
                    let place = self.new_word();
                    self.flow.inputs.push((place, number));
                    *self.inputs.entry(number).or_insert(place)
                })
            }
            Ok(_) => at_first(self.recording, self.layout, word).expect("all others lie there"),
        }
    }

    fn place_batches(&mut self, batches: Vec<Vec<usize>>, kept: &[Word]) {
        let (mut batch_of, mut last_uses) =
            (vec![0; self.results.len()], Vec::from_iter(0..batches.len()));
        for (index, members) in batches.iter().enumerate() {
            for &node in members {
                batch_of[node] = index;
                nodes_among(needs(self.recording, node))
                    .for_each(|used| last_uses[batch_of[used]] = index);
            }
        }
        nodes_among(kept.iter().copied())
            .for_each(|node| last_uses[batch_of[node]] = batches.len());
        let mut ending = vec![Vec::new(); batches.len() + 1];
        for (index, members) in batches.into_iter().enumerate() {
            let batch = self.batch(members);
            ending[last_uses[index]].push(batch.result);
            ending[index].iter().for_each(|column| self.release(*column));
            self.flow.batches.push(batch);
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
        let (block, mut moves) = (kernel.map(|one| BLOCK * one.input / 4), Vec::new());
        let mut operands = [self.operand(0, &x, block, &mut moves); 3];
        if x != y {
            operands[1] = self.operand(1, &y, block, &mut moves);
        }
        if let weights @ [_, ..] = weights(self.recording, first) {
            operands[2] = self.operand(2, weights, None, &mut moves);
        }
        let result = self.new_column(bytes);
        all[..members.len()]
            .iter()
            .for_each(|&(node, at)| self.results[node] = result.place.plus(at));
        let (operation, setting) = (operation.clone(), self.recording.settings[first]);
        Batch { moves: Moves::new(&moves), operation, setting, operands, result }
    }

    /// One `side` of a batch. A kernel that takes `words` by the `block` needs only one if they repeat.
    fn operand(
        &mut self,
        side: usize,
        words: &[Word],
        block: Option<usize>,
        moves: &mut Vec<[Place; 2]>,
    ) -> Operand {
        let sources = Vec::from_iter(words.iter().map(|word| self.place(*word)));
        if sources.is_sorted_by(|one, next| one.plus(4) == *next) {
            return Operand { place: sources[0], bytes: 4 * words.len(), repeats: false };
        }
        let has_period = |period: usize| {
            sources.len().is_multiple_of(period)
                && sources[period..] == sources[..sources.len() - period]
        };
        let block = block.filter(|_| [1, 2, 4].into_iter().any(has_period));
        let words = &words[..block.unwrap_or(words.len())];
        let column = match self.gathered[side].take() {
            Some((same, column)) if same == words => column,
            old => {
                old.inspect(|old| self.release(old.1));
                let column = self.new_column(4 * words.len());
                moves.extend((0..words.len()).map(|at| [sources[at], column.place.plus(4 * at)]));
                column
            }
        };
        self.gathered[side] = Some((words.into(), column));
        Operand { repeats: block.is_some(), ..column }
    }

    fn place_changes(&mut self, changes: &[(Place, Word)]) {
        let [mut set_aside, mut stores] = [Vec::new(), Vec::new()];
        for alike in changes.chunk_by(|one, next| one.1 == next.1) {
            if let (Ok(Input::Number(number)), ..FEWEST_FILLED) =
                (Input::of(alike[0].1), alike.len())
            {
                let number = self.recording.numbers.simplest(number);
                self.flow.outputs.extend(alike.iter().map(|change| (change.0, number)));
                continue;
            }
            let mut from = self.place(alike[0].1);
            if from.base != SCRATCH && changes.binary_search_by_key(&from, |one| one.0).is_ok() {
                let aside = self.new_word();
                set_aside.push([std::mem::replace(&mut from, aside), aside]);
            }
            stores.extend(alike.iter().map(|change| [from, change.0]));
        }
        self.flow.stores = [set_aside, stores].map(|words| Moves::new(&words));
    }
}
