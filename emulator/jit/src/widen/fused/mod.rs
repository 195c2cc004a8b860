//! Runs a loop of simple lanewise operations as one AVX2 loop, with nothing stored between them.
//!
//! A delayed operand is computed again from what memory held so many passes before. That is right
//! if it gives what the registers hold when the loop starts, which the first vector tests. The last
//! vector may overlap the one before it, so it is computed first and stored last.

mod emit;
mod expression;

use super::addresses::Addresses;
use super::plan::Plan;
use super::sweep::Span;
use emit::{Routine, STEP};
use expression::Formula;
use tremula_tile::Bytes;

/// The bytes of the host's vectors.
const VECTOR: usize = 32;
const MAX_STREAMS: usize = 10;

pub struct Fused {
    routine: Routine,
    /// How many passes a vector holds, which is a power of two.
    passes: usize,
    /// A stream that is loaded late, by how many passes, and a stream that stores.
    lags: Vec<(usize, usize, usize)>,
    /// How much of the scratch it reads, once the fixed tasks have run there.
    pub scratch_bytes: usize,
}

impl Fused {
    pub fn new(plan: &Plan, addresses: &Addresses) -> Option<Fused> {
        let streams = &addresses.streams;
        (crate::vector::has_avx2() && streams.len() <= MAX_STREAMS).then_some(())?;
        streams.iter().all(|stream| stream.may_be_dense()).then_some(())?;
        let formula = Formula::new(plan, addresses)?;
        let stores = || (0..streams.len()).filter(|store| streams[*store].is_store);
        let lags =
            formula.loads.iter().flat_map(|&(load, lag)| stores().map(move |s| (load, lag, s)));
        Some(Fused {
            routine: Routine::new(&formula)?,
            passes: formula.passes,
            lags: lags.collect(),
            scratch_bytes: formula.scratch_bytes,
        })
    }

    pub fn fewest_passes(&self) -> usize {
        2 * self.passes
    }

    /// Runs some of the `passes` that `spans` were found valid for, and returns how many. Unless
    /// that is all, it sets only the registers that the next pass reads.
    #[inline]
    pub fn run(
        &self,
        (memory, spans): (&mut Bytes, &[Span]),
        registers: &mut [u32; 32],
        scratch: &[u8],
        passes: usize,
    ) -> usize {
        let is_overwritten = |&(load, lag, store): &(usize, usize, usize)| {
            spans[store].is_reached_by(&spans[load].earlier(lag), 1, passes)
        };
        if passes < self.fewest_passes() || self.lags.iter().any(is_overwritten) {
            return 0;
        }
        let mut starts = [memory.as_mut_ptr(); MAX_STREAMS];
        for (start, span) in starts.iter_mut().zip(spans) {
            if span.sweep.stride != span.bytes {
                return 0;
            }
            let end = span.low + span.bytes * passes as isize;
            assert!(span.low >= VECTOR as isize && end <= memory.len() as isize);
            *start = start.wrapping_offset(span.low);
        }
        assert!(scratch.len() >= self.scratch_bytes);
        let shift = STEP.ilog2() - self.passes.ilog2();
        // SAFETY: each stream is dense and lies in `memory` for `passes`, as does the vector before
        // it, which is as far back as a late load goes.
        unsafe {
            self.routine.run(&starts, registers, scratch, (passes - self.passes) << shift) >> shift
        }
    }
}
