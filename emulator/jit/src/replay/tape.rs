//! All the effects of a phase, in a form that runs without its contexts.

use super::areas::Layout;
use super::input::{self, Input};
use super::listing::Listing;
use super::moves::{Moves, Place, Sources};
use super::numbers::{Guard, Number};
use super::recorder::{Context, Recorder, Recording, Setting};
use crate::vector::column::Column;
use crate::vector::random::Drawn;
use crate::vector::{matrix, vectorised};
use crate::widen::graph::Operation;
use crate::widen::scratch::Scratch;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;
use tremula_isa::WORKERS;
use tremula_tile::{Bytes, Memory, Order, Outcome, Phase, Port, Shared, Thread, Tile};

/// The start of the scratch holds the small operands of several batches, which are quicker to gather together.
pub const AHEAD_BYTES: usize = 8192;

pub struct Operand {
    /// Where it lies, unless `moves` put it in its buffer or it is there already.
    pub place: Option<Place>,
    pub moves: Moves,
    pub bytes: usize,
    pub repeats: bool,
}

/// Nodes that do the same, side by side.
pub struct Batch {
    /// Gathers operands for this batch and later ones into the start of the scratch, from the rest of it and from memory.
    pub ahead: Option<Moves>,
    pub operation: Operation,
    pub setting: Setting,
    /// The second is absent if it is the same as the first.
    pub operands: (Operand, Option<Operand>),
    pub weights: Option<Box<Operand>>,
    pub result: Range<usize>,
}

/// What a phase does to data.
#[derive(Default)]
pub struct Flow {
    /// The words of the scratch after [`AHEAD_BYTES`].
    pub inputs: Vec<Input>,
    /// The registers that end up with numbers, each with its context.
    pub registers: Vec<([u8; 2], Number)>,
    pub drawn: Drawn,
    pub batches: Vec<Batch>,
    /// Fills a buffer with the other new words of the tile's state, and then those that go from memory to memory.
    pub held: Moves,
    /// The first slot and the length of each run of the former.
    pub changed: Vec<(u16, u16)>,
    /// To memory, from the scratch and from that buffer.
    pub stores: [Moves; 2],
    pub scratch_bytes: usize,
    pub buffer_bytes: usize,
}

/// The part of what contexts share that is no data.
struct Controls {
    initial: [u32; 3],
    port: Port,
}

fn initial(shared: &Shared) -> [u32; 3] {
    [shared.initial_control, shared.initial_formats, shared.initial_scale]
}

impl Controls {
    fn of(shared: &Shared) -> Controls {
        Controls { initial: initial(shared), port: shared.port.clone() }
    }
}

/// The same for a context that has run. Its clock counts from the start of the phase.
struct Ending {
    id: usize,
    pc: Number,
    clock: u64,
    /// The start and the end of its last `rpt`, if it had one.
    repeat: Option<[Number; 2]>,
    modes: [u32; 3],
}

impl Ending {
    fn of(thread: &Thread, start: u64, recording: &mut Recording) -> Option<Ending> {
        let (id, Thread { pc, repeat, unit, .. }) = (thread.id as usize, thread);
        let Context { launch, repeated_for, .. } = recording.contexts[id];
        let launch = launch?;
        Some(Ending {
            id,
            pc: if id == WORKERS { Number::constant(*pc) } else { recording.in_code(launch, *pc) },
            clock: thread.clock - start,
            repeat: repeated_for
                .map(|launch| [repeat.first, repeat.end].map(|at| recording.in_code(launch, at))),
            modes: [unit.control, unit.formats, unit.scale],
        })
    }
}

pub struct Tape {
    pub listing: Listing,
    /// Before and after.
    controls: [Controls; 2],
    guard: Guard,
    layout: Layout,
    flow: Flow,
    endings: Vec<Ending>,
    active: u32,
    consensus: bool,
    failed: Option<usize>,
    pub cycles: u64,
}

/// What a thread keeps from one replay to the next.
#[derive(Default)]
pub struct Workspace {
    results: Vec<u32>,
    shifts: Vec<isize>,
    scratch: Scratch,
    buffers: [Scratch; 3],
}

impl Tape {
    /// Runs `phase` on the interpreter and takes that back. Returns its tape, if it can have one.
    pub fn record(before: &Tile, memory: &mut Bytes, phase: &Phase) -> Option<Tape> {
        let (mut tile, launches) = (before.clone(), phase.launches);
        let recorder =
            Recorder { recording: Recording::new(phase.code.arch, launches).into(), launches };
        let outcome =
            tile.compute(memory, &Phase { engine: &recorder, order: Order::Cycle, ..*phase });
        let (mut recording, mut restored) = (recorder.recording.into_inner(), Memory::new(memory));
        recording.stores.iter().for_each(|(address, word)| restored.set_word(*address, word.first));
        (outcome.fault.is_none() && !outcome.uses_port).then_some(())?;
        let endings = Vec::from_iter(
            tile.threads.iter().filter_map(|one| Ending::of(one, phase.start, &mut recording)),
        );
        let listing =
            Listing::new(std::mem::take(&mut recording.positions), phase.code, phase.launches);
        let used = endings.iter().flat_map(|one| one.repeat.into_iter().flatten().chain([one.pc]));
        let (guard, layout, flow) = super::schedule::schedule(recording, memory, used);
        Some(Tape {
            listing,
            controls: [before, &tile].map(|tile| Controls::of(&tile.shared)),
            guard,
            layout,
            flow,
            endings,
            active: tile.shared.active,
            consensus: tile.shared.consensus,
            failed: outcome.failed,
            cycles: outcome.end - phase.start,
        })
    }

    /// About how much of the host's memory it takes.
    pub fn bytes_held(&self) -> usize {
        let Flow { batches, held, stores, .. } = &self.flow;
        let operands = batches
            .iter()
            .flat_map(|batch| [&batch.operands.0].into_iter().chain(&batch.operands.1));
        let moves = operands
            .map(|operand| &operand.moves)
            .chain(batches.iter().flat_map(|batch| &batch.ahead))
            .chain(stores)
            .chain([held]);
        moves.map(Moves::bytes_held).sum::<usize>()
            + 2 * size_of_val(&batches[..])
            + self.guard.bytes_held()
            + self.listing.bytes_held()
    }

    /// Makes `workspace` ready for a replay. If the phase, which has the code of this tape, is steered another way, the error is a
    /// hash of the first thing that differs.
    #[inline]
    pub fn fit(
        &self,
        tile: &Tile,
        memory: &Bytes,
        phase: &Phase,
        workspace: &mut Workspace,
    ) -> Result<(), u64> {
        let (Workspace { results, shifts, .. }, shared) = (workspace, &tile.shared);
        if (initial(shared), &shared.port) != (self.controls[0].initial, &self.controls[0].port) {
            return Err(FxBuildHasher.hash_one(initial(shared)));
        }
        self.guard
            .evaluate((tile, memory), phase.launches, results)
            .map_err(|step| FxBuildHasher.hash_one(step))?;
        match self.layout.locate(results, phase.code.data_floor(), shifts) {
            true => Ok(()),
            false => Err(FxBuildHasher
                .hash_one(Vec::from_iter(self.layout.shifts().map(|shift| shift.value(results))))),
        }
    }

    /// Gives the tile all the effects of the phase, or none if some kernel cannot take its numbers.
    pub fn replay(
        &self,
        tile: &mut Tile,
        memory: &mut Bytes,
        start: u64,
        workspace: &mut Workspace,
    ) -> Option<Outcome> {
        vectorised(
            #[inline(always)]
            |_| self.flow.run(tile, memory, workspace),
        )?;
        for &Ending { id, pc, clock, repeat, modes } in &self.endings {
            let (thread, value) =
                (&mut tile.threads[id], |number: Number| number.value(&workspace.results));
            (thread.pc, thread.clock, thread.repeat.count) = (value(pc), start + clock, 0);
            repeat.inspect(|body| [thread.repeat.first, thread.repeat.end] = body.map(value));
            [thread.unit.control, thread.unit.formats, thread.unit.scale] = modes;
        }
        tile.threads[WORKERS].clock = start + self.cycles;
        let (shared, Controls { initial, port, .. }) = (&mut tile.shared, &self.controls[1]);
        [shared.initial_control, shared.initial_formats, shared.initial_scale] = *initial;
        (shared.active, shared.consensus) = (self.active, self.consensus);
        shared.port.clone_from(port);
        Some(Outcome { end: start + self.cycles, failed: self.failed, ..Outcome::default() })
    }
}

impl Flow {
    #[inline(always)]
    fn run(&self, tile: &mut Tile, memory: &mut Bytes, workspace: &mut Workspace) -> Option<()> {
        let Workspace { results, shifts, scratch, buffers } = workspace;
        let scratch = scratch.take(self.scratch_bytes);
        let mut buffers = buffers.each_mut().map(|buffer| buffer.take(self.buffer_bytes));
        for (word, input) in scratch[AHEAD_BYTES..].as_chunks_mut().0.iter_mut().zip(&self.inputs) {
            *word = u32::to_le_bytes(match *input {
                Input::Number(number) => number.value(results),
                Input::State(slot) => input::state(tile, slot)[0],
                _ => unreachable!("the others lie elsewhere"),
            });
        }
        let generators = (self.drawn.counts != [0; WORKERS]).then(|| {
            self.drawn.fill(scratch, std::array::from_fn(|worker| tile.threads[worker].unit.random))
        });
        for batch in &self.batches {
            if let Some(moves) = &batch.ahead {
                let (ahead, rest) = scratch.split_at_mut(AHEAD_BYTES);
                moves.make(Sources { scratch: rest, memory, shifts }, ahead);
            }
            batch.run(scratch, (memory, shifts), &mut buffers).then_some(())?;
        }

        let held = &mut *buffers[0];
        self.held.make(Sources { scratch, memory, shifts }, held);
        self.stores[0].make(Sources { scratch, memory: &[], shifts }, memory);
        self.stores[1].make(Sources { scratch: held, memory: &[], shifts }, memory);
        for &([id, register], number) in &self.registers {
            tile.threads[usize::from(id)].registers[usize::from(register) % 32] =
                number.value(results);
        }
        let mut words = held.as_chunks().0.iter();
        for &(slot, count) in &self.changed {
            let slots = &mut input::state(tile, slot.into())[..count.into()];
            slots
                .iter_mut()
                .zip(&mut words)
                .for_each(|(slot, word)| *slot = u32::from_le_bytes(*word));
        }
        for (thread, generator) in tile.threads.iter_mut().zip(generators.into_iter().flatten()) {
            thread.unit.random = generator;
        }
        Some(())
    }
}

impl Batch {
    #[inline(always)]
    fn run(
        &self,
        scratch: &mut [u8],
        (memory, shifts): (&Bytes, &[isize]),
        buffers: &mut [&mut [u8]; 3],
    ) -> bool {
        let operands = [Some(&self.operands.0), self.operands.1.as_ref(), self.weights.as_deref()];
        for (operand, buffer) in operands.into_iter().zip(&mut *buffers) {
            if let Some(operand) = operand {
                operand.moves.make(Sources { scratch, memory, shifts }, buffer);
            }
        }
        let (below, rest) = scratch.split_at_mut(self.result.start);
        let (out, above) = rest.split_at_mut(self.result.len());
        let column = |side: usize| {
            let &Operand { place, bytes, repeats, .. } = operands[side]?;
            let from = match place.map(|place| (place.cluster, place.shifted(shifts) as usize)) {
                None => &*buffers[side],
                Some((Some(_), offset)) => &memory[offset..],
                Some((None, offset)) if offset < below.len() => &below[offset..],
                Some((None, offset)) => &above[offset - self.result.end..],
            };
            Some(Column { bytes: &from[..bytes], repeats })
        };
        let x = column(0).expect("there is a first");
        let y = column(1).unwrap_or(x);
        let Setting { quarter_mode, nan_on_overflow, traps, .. } = self.setting;
        match &self.operation {
            Operation::Lanewise(kernel, _) => {
                (kernel.column)(out, x, y)
                    || !traps
                        && kernel
                            .repair_of_results()
                            .map(|repair| repair(out, x, y, nan_on_overflow))
                            .is_some()
            }
            Operation::Matrix(steps, factors) => {
                let mut registers = [0; 64];
                let own = &mut registers[steps[0].weights & 32..][..32];
                bytemuck::cast_slice_mut(own)
                    .copy_from_slice(column(2).expect("it has weights").bytes);
                let (operands, product, weights) =
                    ([x.bytes, y.bytes], (&steps[..], *factors), (&registers, quarter_mode));
                if traps {
                    return matrix::multiply(out, operands, product, weights);
                }
                matrix::multiply_any(out, operands, product, weights);
                true
            }
            Operation::Draw(draw) => {
                draw.extract([x.bytes, y.bytes], out);
                true
            }
        }
    }
}
