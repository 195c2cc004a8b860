//! Puts the like nodes of a stretch's graph in batches, and runs them.

use super::moves::{Copies, Gather, Offset};
use super::runs::{self, Run};
use super::walk::{Access, Area, Bases, MOST_AREAS, Place, Walk};
use crate::vector::column::{self, BLOCK, Column};
use crate::vector::{matrix, random, vectorised};
use crate::widen::addresses::{Linear, stay_apart};
use crate::widen::graph::{ACCUMULATORS, Node, Operation, SLOTS, TAS, Word, lay_out};
use crate::widen::scratch::{Allocator, Scratch};
use crate::widen::sweep::{Span, Sweep};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use tremula_isa::memory_map::{BASE, END, INTERLEAVED_BASE};
use tremula_isa::packed;
use tremula_tile::{Accesses, Cpu, Footprints, Intent, Memory, Repeat, Thread};

/// The slots that a stretch can change, after the `$a` registers: the accumulators and `$TAS`.
const OF_UNIT: RangeInclusive<usize> = ACCUMULATORS..=TAS;
const AUX_REGISTERS: usize = 8;
/// A chain of more nodes, each of which needs the one before, gains nothing.
const MOST_LEVELS: usize = 24;

/// Nodes that do the same, side by side.
struct Batch {
    operation: Operation,
    /// The second is absent if it is the same as the first.
    operands: (Gather, Option<Gather>),
    result: usize,
    nodes: usize,
    bytes: usize,
}

pub struct Schedule {
    areas: Vec<Area>,
    /// Two areas that one instruction reaches, and what the distance between its offsets leaves over 16.
    together: Vec<([usize; 2], i32)>,
    constants: Vec<u32>,
    batches: Vec<Batch>,
    /// Words that must be f32 zeros or normal numbers.
    clean: Gather,
    /// The `$a` registers and the slots [`OF_UNIT`] at the end.
    finals: Gather,
    /// From the scratch to each area.
    stores: Vec<(usize, Copies)>,
    /// What is loaded, and what is stored.
    footprints: [Vec<Run>; 2],
    accesses: Vec<Access>,
    registers: Vec<(usize, Linear)>,
    packed: Vec<(usize, [Linear; 3])>,
    scratch_bytes: usize,
    cycles: u64,
    may_yield: bool,
    repeated: Option<[i32; 2]>,
    end: i32,
}

/// For each node, how long a chain of others it needs.
fn levels(nodes: &[Node]) -> Option<Vec<usize>> {
    let (mut levels, mut has_changed) = (vec![0; nodes.len()], true);
    while std::mem::take(&mut has_changed) {
        for (index, node) in nodes.iter().enumerate() {
            let needed = node.operands.iter().flatten().map(|word| match word {
                Word::Result(other, _) => levels[*other] + 1,
                _ => 0,
            });
            let level = Some(needed.max().unwrap_or(0)).filter(|level| *level < MOST_LEVELS)?;
            has_changed |= std::mem::replace(&mut levels[index], level) != level;
        }
    }
    Some(levels)
}

/// The nodes of each batch, in an order in which they can run.
fn batches(nodes: &[Node]) -> Option<Vec<Vec<usize>>> {
    let (levels, mut all) = (levels(nodes)?, Vec::<Vec<usize>>::new());
    let shape = |index: usize| {
        let Node { operands: [x, y], words, .. } = &nodes[index];
        (levels[index], x.len(), y.len(), *words)
    };
    for (index, node) in nodes.iter().enumerate() {
        let is_like = |batch: &&mut Vec<usize>| {
            shape(batch[0]) == shape(index) && nodes[batch[0]].operation.is_same_as(&node.operation)
        };
        match all.iter_mut().find(is_like) {
            Some(batch) => batch.push(index),
            None => all.push(vec![index]),
        }
    }
    all.sort_by_key(|batch| levels[batch[0]]);
    // Random numbers must be drawn in their order.
    let draws = all.iter().filter(|batch| matches!(nodes[batch[0]].operation, Operation::Draw(_)));
    (draws.count() <= 1).then_some(all)
}

struct Layout<'a> {
    walk: &'a Walk,
    constants: Vec<u32>,
    allocator: Allocator,
    /// Where the result of each node lies.
    results: Vec<usize>,
}

impl Layout<'_> {
    fn in_area(&self, Place { area, offset }: Place) -> (usize, u32) {
        (area, offset.abs_diff(self.walk.areas[area].extent[0]))
    }

    fn source(&self, word: Word) -> Offset {
        let in_scratch = match word {
            Word::Loaded(index, _) => {
                let (area, offset) = self.in_area(self.walk.loads[index]);
                return (Some(area), offset);
            }
            Word::Constant(bits) => 4 * (SLOTS + self.constants.partition_point(|one| *one < bits)),
            Word::Slot(slot) => 4 * slot,
            Word::Result(node, index) => self.results[node] + 4 * index,
        };
        (None, in_scratch as u32)
    }

    fn gather(&mut self, words: &[Word]) -> Gather {
        let sources = Vec::from_iter(words.iter().map(|word| self.source(*word)));
        Gather::new(self.allocator.take(0, 4 * words.len()), &sources)
    }

    fn batch(&mut self, members: &[usize]) -> Batch {
        let nodes = &self.walk.graph.nodes;
        let Node { operation, words, .. } = &nodes[members[0]];
        let count = match operation {
            Operation::Lanewise(kernel, _) => {
                (BLOCK * kernel.output).div_ceil(4 * words).max(members.len())
            }
            _ => members.len(),
        };
        let [x, y] = [0, 1].map(|side| {
            let padded = members.iter().cycle().take(count);
            Vec::from_iter(padded.flat_map(|node| nodes[*node].operands[side].iter().copied()))
        });
        let operands = (self.gather(&x), (x != y).then(|| self.gather(&y)));
        let result = self.allocator.take(0, 4 * words * count);
        for (position, node) in members.iter().enumerate() {
            self.results[*node] = result + 4 * words * position;
        }
        Batch {
            operation: operation.clone(),
            operands,
            result,
            nodes: count,
            bytes: 4 * words * count,
        }
    }

    /// The words that must be clean, and that no kernel makes or tests.
    fn unchecked(&self) -> Vec<Word> {
        let graph = &self.walk.graph;
        let products =
            graph.nodes.iter().filter(|node| matches!(node.operation, Operation::Matrix(..)));
        let mut known = FxHashSet::from_iter(products.flat_map(|node| &node.operands[0]));
        let is_made = |word: &Word| match *word {
            Word::Result(node, _) => graph.nodes[node].operation.is_clean(),
            other => other == Word::Constant(0),
        };
        graph
            .must_be_clean
            .iter()
            .filter(|word| !is_made(word) && known.insert(word))
            .copied()
            .collect()
    }
}

impl Schedule {
    pub fn new(walk: &Walk) -> Option<Schedule> {
        let graph = &walk.graph;
        (walk.is_aligned && !graph.nodes.is_empty()).then_some(())?;
        let operands = graph.nodes.iter().flat_map(|node| node.operands.iter().flatten());
        let stored = walk.stores.values().map(|store| &store.1);
        let words = operands.chain(stored).chain(&graph.slots).chain(&graph.must_be_clean);
        let constant =
            |word: &Word| if let Word::Constant(bits) = word { Some(*bits) } else { None };
        let constants = Vec::from_iter(BTreeSet::from_iter(words.filter_map(constant)));
        let allocator = Allocator { end: 4 * (SLOTS + constants.len()) };
        let mut layout = Layout { walk, constants, allocator, results: vec![0; graph.nodes.len()] };

        let batches = batches(&graph.nodes)?.iter().map(|members| layout.batch(members)).collect();
        let clean = layout.gather(&layout.unchecked());
        let finals = (Thread::AUX..Thread::AUX + AUX_REGISTERS).chain(OF_UNIT);
        let finals = layout.gather(&Vec::from_iter(finals.map(|slot| graph.slots[slot])));
        let in_scratch = |&(place, word): &(Place, Word)| {
            let (area, offset) = layout.source(word);
            area.is_none().then_some((layout.in_area(place), offset))
        };
        let mut stores: Vec<_> = walk.stores.values().map(in_scratch).collect::<Option<_>>()?;
        stores.sort_unstable();
        let to_areas = stores.chunk_by(|one, next| one.0.0 == next.0.0).map(|all| {
            let words = Vec::from_iter(all.iter().map(|&((_, to), from)| [from, to]));
            (all[0].0.0, Copies::new(&words))
        });
        let loaded = BTreeSet::from_iter(walk.loads.iter().map(|place| layout.in_area(*place)));
        let reached = [Vec::from_iter(loaded), stores.iter().map(|store| store.0).collect()];
        let apart = |[one, other]: &[Place; 2]| {
            ([one.area, other.area], one.offset.wrapping_sub(other.offset) & 15)
        };
        Some(Schedule {
            areas: walk.areas.clone(),
            together: Vec::from_iter(BTreeSet::from_iter(walk.together.iter().map(apart))),
            batches,
            clean,
            finals,
            stores: to_areas.collect(),
            accesses: walk.accesses.clone(),
            footprints: reached.map(|words| runs::covering(&words)),
            registers: walk.written.clone().into_iter().collect(),
            packed: walk.packed.clone().into_iter().collect(),
            scratch_bytes: layout.allocator.end.next_multiple_of(4),
            constants: layout.constants,
            cycles: walk.cycles,
            may_yield: walk.may_yield,
            repeated: walk.repeated,
            end: walk.offset,
        })
    }

    /// Where in the tile's bytes the lowest of each area is, unless an access might fault.
    #[inline(always)]
    fn locate(&self, bases: &Bases, floor: u32) -> Option<[usize; MOST_AREAS]> {
        let mut lows = [0; MOST_AREAS];
        for ((lowest, area), &base) in lows.iter_mut().zip(&self.areas).zip(bases) {
            let ([low, high], (low_bits, wanted)) = (area.bounds(base), area.alignment);
            let floor = if area.is_interleaved { INTERLEAVED_BASE } else { floor };
            (low >= floor.into() && high <= END.into() && base & low_bits == wanted)
                .then_some(())?;
            *lowest = low as usize - BASE as usize;
        }
        let span = |area: usize, ahead: i32| {
            let start = bases[area] as isize - BASE as isize;
            let [low, high] = self.areas[area].extent.map(|offset| start + offset as isize);
            Span { sweep: Sweep { start: start + ahead as isize, stride: 0 }, bytes: 8, low, high }
        };
        let is_safe = |&([one, other], ahead): &([usize; 2], i32)| {
            stay_apart([&span(one, ahead), &span(other, 0)])
        };
        self.together.iter().all(is_safe).then_some(lows)
    }

    /// When it would reach contested words, if it does and starts in `cycle`.
    pub fn intent(&self, footprints: &Footprints, bases: &Bases, cycle: u64) -> Option<Intent> {
        let address = |Place { area, offset }| bases[area].wrapping_add_signed(offset);
        let (mut first_store, mut last_load) = (None, None);
        for access in self.accesses.iter().filter(|one| footprints.is_contested(address(one.place)))
        {
            match access.is_store {
                true => _ = first_store.get_or_insert(access.cycle),
                false => last_load = Some(access.cycle),
            }
        }
        first_store.or(last_load).map(|_| Intent {
            first_store: cycle + first_store.unwrap_or(self.cycles),
            last_load: cycle + last_load.unwrap_or(0),
        })
    }

    /// Gives the context all the stretch's effects, or none.
    pub fn run(
        &self,
        cpu: &mut Cpu,
        bases: &Bases,
        scratch: &mut Scratch,
        deadline: u64,
    ) -> Option<()> {
        vectorised(
            #[inline(always)]
            |_| self.attempt(cpu, bases, scratch, deadline),
        )
    }

    #[inline(always)]
    fn attempt(
        &self,
        cpu: &mut Cpu,
        bases: &Bases,
        scratch: &mut Scratch,
        deadline: u64,
    ) -> Option<()> {
        let Cpu { thread, shared, memory: Memory { bytes: memory, footprints, .. }, code, .. } =
            cpu;
        (!self.may_yield || thread.clock + self.cycles < deadline).then_some(())?;
        let lows = self.locate(bases, code.data_floor())?;
        let address = |Place { area, offset }| bases[area].wrapping_add_signed(offset);
        if let Some(all) =
            footprints.as_ref().filter(|all| all.has_contested() && !all.takes_stamps())
        {
            self.intent(all, bases, 0).is_none().then_some(())?;
        }
        let (scratch, mut generator) = (scratch.take(self.scratch_bytes), thread.unit.random);
        lay_out(thread, &self.constants, bytemuck::cast_slice_mut(scratch));
        for batch in &self.batches {
            let (x, y) = &batch.operands;
            x.fill(scratch, *memory, &lows);
            if let Some(y) = y {
                y.fill(scratch, *memory, &lows);
            }
            let weights = (&shared.weights, thread.unit.quarter_mode());
            batch.compute(scratch, weights, &mut generator).then_some(())?;
        }
        self.clean.fill(scratch, *memory, &lows);
        let words = bytemuck::cast_slice(&scratch[self.clean.start..][..self.clean.bytes]);
        column::are_clean(words.iter().copied()).then_some(())?;
        self.finals.fill(scratch, *memory, &lows);

        if let Some(footprints) = footprints {
            footprints.use_weights();
            if footprints.takes_stamps() {
                for &Access { place, bytes, is_store, cycle } in &self.accesses {
                    if footprints.is_contested(address(place)) {
                        footprints.stamp(address(place), bytes, is_store, thread.clock + cycle);
                    }
                }
            }
            for (runs, is_store) in self.footprints.iter().zip([false, true]) {
                for &Run { area, start, stride, bytes, count } in runs {
                    let start = BASE + lows[area] as u32 + start;
                    footprints.sweep(
                        memory,
                        Accesses { start, stride: stride as i32, bytes, is_store },
                        count,
                    );
                }
            }
        }
        for (area, copies) in &self.stores {
            copies.make(scratch, &mut memory[lows[*area]..]);
        }

        let before = thread.registers;
        let finals: &[u32] = bytemuck::cast_slice(&scratch[self.finals.start..]);
        let (registers, of_unit) = finals.split_at(AUX_REGISTERS);
        thread.registers[Thread::AUX..][..AUX_REGISTERS].copy_from_slice(registers);
        thread.unit.accumulators.copy_from_slice(&of_unit[..TAS - ACCUMULATORS]);
        thread.unit.tas = of_unit[TAS - ACCUMULATORS];
        for (register, value) in &self.registers {
            thread.registers[*register] = value.value(&before);
        }
        for (pair, addresses) in &self.packed {
            let both = packed::pack(addresses.each_ref().map(|address| address.value(&before)));
            thread.registers[*pair..][..2].copy_from_slice(&both);
        }
        if let Some([first, end]) =
            self.repeated.map(|body| body.map(|at| thread.pc.wrapping_add_signed(at)))
        {
            thread.repeat = Repeat { count: 0, first, end };
        }
        thread.pc = thread.pc.wrapping_add_signed(self.end);
        (thread.clock, thread.unit.random) = (thread.clock + self.cycles, generator);
        Some(())
    }
}

impl Batch {
    /// Returns whether all was ordinary.
    #[inline]
    fn compute(
        &self,
        scratch: &mut [u8],
        weights: (&[u64; 64], u32),
        generator: &mut [u64; 2],
    ) -> bool {
        let (below, out) = scratch.split_at_mut(self.result);
        let (out, (x, y)) = (&mut out[..self.bytes], &self.operands);
        let [x, y] = [x, y.as_ref().unwrap_or(x)].map(|one| &below[one.start..][..one.bytes]);
        match &self.operation {
            Operation::Lanewise(kernel, _) => {
                let [x, y] = [x, y].map(|bytes| Column { bytes, repeats: false });
                (kernel.column)(out, x, y)
            }
            Operation::Matrix(steps, factors) => {
                matrix::multiply(out, [x, y], (steps, *factors), weights)
            }
            Operation::Draw(draw) => {
                *generator = random::fill(
                    bytemuck::cast_slice_mut(out),
                    &[(*draw, 0)],
                    self.nodes,
                    *generator,
                );
                true
            }
        }
    }
}
