//! What a phase does to data.

use super::moves::{Moves, Place, SCRATCH, TILE};
use super::numbers::Number;
use super::recorder::Setting;
use crate::vector::column::Column;
use crate::vector::matrix;
use crate::vector::random::Drawn;
use crate::widen::graph::Operation;
use std::slice::{from_raw_parts, from_raw_parts_mut};
use tremula_isa::WORKERS;
use tremula_tile::{Tile, prefetch_line};

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    pub bytes: usize,
    pub repeats: bool,
}

/// Nodes that do the same, side by side.
pub struct Batch {
    /// They gather the operands that do not lie side by side already.
    pub moves: Moves,
    pub operation: Operation,
    pub setting: Setting,
    /// The third has any weights.
    pub operands: [Operand; 3],
    /// It lies in the scratch, apart from the operands.
    pub result: Operand,
}

/// Each place lies within the scratch, within its cluster, or in a field of the tile that is a number.
#[derive(Default)]
pub struct Flow {
    /// The numbers that are put in the scratch.
    pub inputs: Vec<(Place, Number)>,
    pub drawn: Drawn,
    pub batches: Vec<Batch>,
    /// The first set aside what the second both read and overwrite. Those then change the tile and its memory.
    pub stores: [Moves; 2],
    /// The numbers that go there.
    pub outputs: Vec<(Place, Number)>,
    /// A place in each cache line of memory that the phase reaches.
    pub lines: Vec<Place>,
    pub scratch_bytes: usize,
}

impl Flow {
    pub fn bytes_held(&self) -> usize {
        let moves = self.batches.iter().map(|batch| &batch.moves).chain(&self.stores);
        moves.map(Moves::bytes_held).sum::<usize>()
            + 2 * size_of_val(&self.batches[..])
            + size_of_val(&self.outputs[..])
            + size_of_val(&self.lines[..])
    }

    /// Changes only the scratch if it fails. Meanwhile the host fetches the memory that lies `to_next` further on.
    ///
    /// # Safety
    /// `bases` must be those of the scratch, the tile and each cluster. None of those may overlap another,
    /// or be in use.
    #[inline(always)]
    pub unsafe fn run(&self, bases: &[*mut u8], results: &[u32], to_next: usize) -> Option<()> {
        let write = |numbers: &[(Place, Number)]| {
            for &(place, number) in numbers {
                // SAFETY: every place is valid, as the caller promises.
                unsafe { place.address(bases).cast::<u32>().write_unaligned(number.value(results)) }
            }
        };
        let mut shares =
            self.lines.chunks(self.lines.len().div_ceil(self.batches.len().max(1)).max(1));
        let mut fetch = || {
            let share = shares.next().unwrap_or_default();
            share.iter().for_each(|line| prefetch_line(line.address(bases).wrapping_add(to_next)));
        };
        write(&self.inputs);
        let tile = bases[usize::from(TILE)].cast::<Tile>();
        let generators = (self.drawn.counts != [0; WORKERS]).then(|| {
            // SAFETY: likewise.
            let (scratch, tile) = unsafe {
                (from_raw_parts_mut(bases[usize::from(SCRATCH)], self.scratch_bytes), &*tile)
            };
            self.drawn.fill(scratch, std::array::from_fn(|worker| tile.threads[worker].unit.random))
        });
        for batch in &self.batches {
            fetch();
            // SAFETY: likewise.
            unsafe { batch.run(bases) }.then_some(())?;
        }
        fetch();
        for moves in &self.stores {
            // SAFETY: likewise.
            unsafe { moves.make(bases) };
        }
        write(&self.outputs);
        for (worker, generator) in generators.into_iter().flatten().enumerate() {
            // SAFETY: likewise.
            unsafe { (*tile).threads[worker].unit.random = generator };
        }
        Some(())
    }
}

impl Batch {
    /// # Safety
    /// As for [`Flow::run`].
    #[inline(always)]
    unsafe fn run(&self, bases: &[*mut u8]) -> bool {
        // SAFETY: every place is valid, and the result lies apart from the operands.
        let (out, [x, y, weights]) = unsafe {
            self.moves.make(bases);
            let column = |Operand { place, bytes, repeats }| Column {
                bytes: from_raw_parts(place.address(bases), bytes),
                repeats,
            };
            let [x, y, weights] = self.operands;
            let out = from_raw_parts_mut(self.result.place.address(bases), self.result.bytes);
            (out, [column(x), column(y), column(weights)])
        };
        let Setting { quarter_mode, nan_on_overflow, traps, .. } = self.setting;
        match &self.operation {
            Operation::Lanewise(kernel, _) => {
                (kernel.column)(out, x, y) || {
                    let repair = kernel.repair_of_results().filter(|_| !traps);
                    repair.map(|repair| repair(out, x, y, nan_on_overflow)).is_some()
                }
            }
            Operation::Matrix(steps, factors) => {
                let multiply = if traps { matrix::multiply } else { matrix::multiply_any };
                multiply(out, [x.bytes, y.bytes], (steps, *factors), (weights.bytes, quarter_mode))
            }
            Operation::Draw(draw) => {
                draw.extract([x.bytes, y.bytes], out);
                true
            }
        }
    }
}
