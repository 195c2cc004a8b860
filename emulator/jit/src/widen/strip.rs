//! Carries out a plan, one strip of passes at a time.

use super::graph::{ACCUMULATORS, SLOTS, TAS, lay_out};
use super::plan::{Operand, Origin, Piece, Plan, Sums, Task, Work};
use super::scratch::Scratch;
use super::sweep::{self, Floats, SUMS, Span, Sweep};
use crate::vector::column::{self, BLOCK, Column};
use crate::vector::lanewise::Kernel;
use crate::vector::{matrix, random};
use smallvec::SmallVec;
use tremula_tile::{Cpu, FloatUnit, Thread};

/// A column, in the tile's memory or else in the scratch.
#[derive(Clone, Copy, PartialEq, Eq)]
struct View {
    in_memory: bool,
    sweep: Sweep,
}

/// What a view must be like.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Anything,
    /// With nothing between one pass and the next.
    Dense,
    /// Safe from the strip's stores.
    Apart,
}

pub struct Strip<'a> {
    plan: &'a Plan,
    thread: &'a mut Thread,
    weights: &'a [u64; 64],
    memory: &'a mut [u8],
    scratch: &'a mut [u8],
    /// The sweep of each is from the strip's first pass.
    spans: &'a mut [Span],
    /// Whether what is the same on every pass has been worked out.
    has_fixed: bool,
    /// Those that repairs have raised in this strip.
    flags: u32,
}

#[inline]
fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(*bytes[offset..].first_chunk().expect("it is within a column"))
}

impl<'a> Strip<'a> {
    #[inline]
    pub fn new(
        plan: &'a Plan,
        cpu: &'a mut Cpu,
        scratch: &'a mut Scratch,
        spans: &'a mut [Span],
    ) -> Self {
        let (scratch, thread) = (scratch.take(plan.scratch_bytes), &mut *cpu.thread);
        lay_out(thread, &plan.constants, bytemuck::cast_slice_mut(scratch));
        let (weights, memory) = (&cpu.shared.weights, &mut cpu.memory.bytes[..]);
        Strip { plan, thread, weights, memory, scratch, spans, has_fixed: false, flags: 0 }
    }

    /// Runs as many of `passes` as it can, gives the thread the state after those, and returns how many.
    #[inline(never)]
    pub fn run_all(mut self, passes: usize) -> usize {
        let Plan { fewest_passes, strip_passes: mut most, .. } = *self.plan;
        let mut left = passes;
        while left.min(most) >= fewest_passes {
            // Even strips leave no short one at the end.
            let length = if left <= most { left } else { most.min(left / 2) };
            if length >= fewest_passes && self.run(length) {
                left -= length;
            } else {
                most = length / 2;
            }
        }
        let words: &[u32] = bytemuck::cast_slice(self.scratch);
        self.thread.registers.copy_from_slice(&words[..ACCUMULATORS]);
        self.thread.unit.accumulators.copy_from_slice(&words[ACCUMULATORS..TAS]);
        self.thread.unit.tas = words[TAS];
        passes - left
    }

    /// Runs `passes`, or changes nothing and returns false.
    fn run(&mut self, passes: usize) -> bool {
        let plan = self.plan;
        for &(offset, slot) in &plan.prefixes {
            self.copy_slot(slot, offset);
        }
        for (stream, _) in &plan.stores {
            sweep::prefetch(self.memory, self.spans[*stream].sweep, passes);
        }
        let mut generator = self.thread.unit.random;
        if !plan.draws.is_empty() {
            generator = random::fill(self.scratch, &plan.draws, passes, generator);
        }
        self.flags = 0;
        if !plan.tasks.iter().all(|task| self.compute(task, passes)) || !self.is_clean(passes) {
            return false;
        }
        let mut slots = [0; SLOTS];
        slots.copy_from_slice(bytemuck::cast_slice(&self.scratch[..4 * SLOTS]));
        if !plan.sums.iter().all(|sums| self.sum(sums, passes, &mut slots))
            || self.flags & self.thread.unit.control != 0
        {
            return false;
        }
        plan.copies_of_sums.iter().for_each(|&(copy, sum)| slots[copy] = slots[sum]);
        self.thread.unit.status |= self.flags;
        (self.has_fixed, self.thread.unit.random) = (true, generator);
        for (slot, piece) in &plan.finals {
            let view = self.view_of(piece);
            slots[*slot] = word(self.bytes(view), view.sweep.at(passes as isize - 1) as usize);
        }
        self.store(passes);
        self.scratch[..4 * SLOTS].copy_from_slice(bytemuck::cast_slice(&slots));
        self.spans.iter_mut().for_each(|span| span.sweep = span.sweep.from(passes as isize));
        true
    }

    #[inline]
    fn slot(&self, slot: usize) -> u32 {
        word(self.scratch, 4 * slot)
    }

    #[inline]
    fn copy_slot(&mut self, slot: usize, offset: usize) {
        self.scratch.copy_within(4 * slot..4 * slot + 4, offset);
    }

    #[inline]
    fn bytes(&self, view: View) -> &[u8] {
        if view.in_memory { self.memory } else { self.scratch }
    }

    /// Its first `delay` passes lie before the column, and may hold anything or be nowhere.
    #[inline]
    fn view_of(&self, piece: &Piece) -> View {
        let (in_memory, Sweep { start, stride }) = match piece.origin {
            Origin::Scratch(stride) => (false, Sweep { start: 0, stride: stride as isize }),
            Origin::Stream(stream) => (true, self.spans[stream].sweep),
        };
        let sweep = Sweep { start: start + piece.offset as isize, stride };
        View { in_memory, sweep: sweep.from(-(piece.delay as isize)) }
    }

    /// The operand where it lies if that will do, and otherwise gathered.
    #[inline]
    fn view(&mut self, operand: &Operand, passes: usize, need: Need) -> View {
        let (view, mut next) = (self.view_of(&operand.pieces[0]), operand.pieces[0].bytes);
        let bytes = self.bytes(view);
        let will_do = match need {
            Need::Anything => true,
            Need::Dense => view.sweep.stride == operand.bytes as isize,
            Need::Apart => !view.in_memory,
        } && operand.pieces[1..].iter().all(|piece| {
            let start = view.sweep.start + next as isize;
            next += piece.bytes;
            self.view_of(piece) == View { sweep: Sweep { start, ..view.sweep }, ..view }
        }) && view.sweep.fits(1, operand.bytes, bytes.len())
            && operand.history.iter().all(|&(pass, offset, slot)| {
                word(bytes, view.sweep.at(pass as isize) as usize + offset) == self.slot(slot)
            });
        if will_do { view } else { self.gather(operand, passes) }
    }

    fn gather(&mut self, operand: &Operand, passes: usize) -> View {
        let (stride, mut start) = (operand.bytes as isize, 0);
        for piece in &operand.pieces {
            let (view, delay) = (self.view_of(piece), piece.delay as isize);
            let (below, buffer) = self.scratch.split_at_mut(operand.buffer);
            let from = if view.in_memory { &*self.memory } else { &*below };
            let into = Sweep { start, stride }.from(delay);
            sweep::copy(
                (buffer, into),
                (from, view.sweep.from(delay)),
                piece.bytes,
                passes - piece.delay,
            );
            start += piece.bytes as isize;
        }
        for &(pass, offset, slot) in &operand.history {
            self.copy_slot(slot, operand.buffer + pass * operand.bytes + offset);
        }
        View { in_memory: false, sweep: Sweep { start: operand.buffer as isize, stride } }
    }

    /// Where an operand of a lanewise kernel starts. One that is fixed is only one block long.
    #[inline]
    fn lanes(&mut self, operand: &Operand, passes: usize, kernel: &Kernel) -> View {
        match (operand.is_fixed, self.has_fixed) {
            (false, _) => self.view(operand, passes, Need::Dense),
            (true, false) => self.gather(operand, (BLOCK * kernel.input).div_ceil(operand.bytes)),
            (true, true) => View {
                in_memory: false,
                sweep: Sweep { start: operand.buffer as isize, stride: 0 },
            },
        }
    }

    #[inline]
    fn compute(&mut self, task: &Task, passes: usize) -> bool {
        let Task { work, operands: (first, second), result, bytes, is_fixed } = task;
        if *is_fixed && self.has_fixed {
            return true;
        }
        let mut view = |operand: &Operand| match work {
            Work::Lanewise(kernel) => self.lanes(operand, passes, kernel),
            Work::Matrix(..) => self.view(operand, passes, Need::Dense),
        };
        let x = (view(first), first);
        let y = second.as_ref().map_or(x, |second| (view(second), second));
        let (below, out) = self.scratch.split_at_mut(*result);
        let [x, y] = [x, y].map(|(view, operand)| Column {
            bytes: &(if view.in_memory { &*self.memory } else { &*below })
                [view.sweep.start as usize..],
            repeats: operand.is_fixed,
        });
        match work {
            Work::Lanewise(kernel) => {
                let out =
                    &mut out[..if *is_fixed { BLOCK * kernel.output } else { bytes * passes }];
                let to_nan = self.thread.unit.control & FloatUnit::NAN_ON_OVERFLOW != 0;
                let repair = kernel.repair.filter(|_| self.plan.repairs);
                (kernel.column)(out, x, y)
                    || repair.map(|repair| self.flags |= repair(out, x, y, to_nan)).is_some()
            }
            Work::Matrix(steps, factors) => {
                let sources = &y.bytes[..second.as_ref().unwrap_or(first).bytes * passes];
                matrix::multiply(
                    &mut out[..bytes * passes],
                    [x.bytes, sources],
                    (steps, *factors),
                    (matrix::weights_for(&steps[0], self.weights), self.thread.unit.quarter_mode()),
                )
            }
        }
    }

    fn is_clean(&mut self, passes: usize) -> bool {
        let Plan { clean_slots, clean_words, .. } = self.plan;
        column::are_clean(clean_slots.iter().map(|slot| self.slot(*slot)))
            && (clean_words.bytes == 0 || {
                let view = self.view(clean_words, passes, Need::Dense);
                let column = &self.bytes(view)[view.sweep.start as usize..];
                column::is_clean(&column[..clean_words.bytes * passes])
            })
    }

    /// An infinity or a NaN survives a sum, so only the totals are tested.
    fn sum(&mut self, sums: &Sums, passes: usize, slots: &mut [u32; SLOTS]) -> bool {
        let mut views = |term: &[Operand; SUMS]| {
            term.each_ref().map(|one| self.view(one, passes, Need::Anything))
        };
        let totals = sums.slots.map(|slot| f32::from_bits(slots[slot]));
        let views: SmallVec<[_; 4]> = sums.terms.iter().map(&mut views).collect();
        let floats = |view: View| Floats(self.bytes(view), view.sweep);
        let terms: SmallVec<[_; 4]> = views.iter().map(|term| term.map(floats)).collect();
        let quick = sweep::sum(totals, &terms, passes)
            .filter(|all| all.iter().all(|total| total.is_finite()));
        let (totals, flags) = match quick {
            Some(totals) => (totals.map(f32::to_bits), 0),
            None if self.plan.repairs => sweep::sum_any(totals.map(f32::to_bits), &terms, passes),
            None => return false,
        };
        drop(terms);
        sums.slots.iter().zip(totals).for_each(|(slot, total)| slots[*slot] = total);
        self.flags |= flags;
        true
    }

    fn store(&mut self, passes: usize) {
        let stores = &self.plan.stores;
        let views: SmallVec<[View; 8]> =
            stores.iter().map(|store| self.view(&store.1, passes, Need::Apart)).collect();
        for ((stream, operand), view) in stores.iter().zip(views) {
            let to = (&mut *self.memory, self.spans[*stream].sweep);
            sweep::copy(to, (self.scratch, view.sweep), operand.bytes, passes);
        }
    }
}
