//! Runs a loop of simple lanewise operations as one AVX2 loop, with nothing stored between them.
//!
//! A delayed operand is computed again from what memory held so many passes before. That is right
//! if it gives what the registers hold when the loop starts, which a probe tests. A second probe
//! gives the registers for the passes that are left.

mod emit;
mod expression;

use super::addresses::Addresses;
use super::plan::Plan;
use super::sweep::Sweep;
use emit::Routines;
use expression::Formula;

/// The bytes of the host's vectors.
const VECTOR: usize = 32;
const MAX_STREAMS: usize = 10;

pub struct Fused {
    formula: Formula,
    routines: Routines,
}

/// Where each probed vector goes.
type Probed = [[u8; VECTOR]; expression::MAX_PROBED];

impl Fused {
    pub fn new(plan: &Plan, addresses: &Addresses) -> Option<Fused> {
        (crate::vector::has_avx2() && addresses.streams.len() <= MAX_STREAMS).then_some(())?;
        let formula = Formula::new(plan, addresses)?;
        Some(Fused { routines: Routines::new(&formula)?, formula })
    }

    /// Runs some of `passes`, but never the last, and returns how many. Of the slots in `scratch`,
    /// it updates only those that the next pass reads.
    pub fn run(
        &self,
        addresses: &Addresses,
        (memory, sweeps): (&mut [u8], &[Sweep]),
        scratch: &mut [u8],
        passes: usize,
    ) -> usize {
        let Formula { passes: step, carried, loads, scratch_bytes, .. } = &self.formula;
        let widths = addresses.streams.iter().map(|stream| stream.bytes as isize);
        let is_dense = widths.zip(sweeps).all(|(bytes, sweep)| sweep.stride == bytes);
        let vectors = passes / step;
        if !is_dense
            || vectors < 2
            || !loads.iter().all(|&(stream, lag)| addresses.may_lag(sweeps, stream, lag, passes))
        {
            return 0;
        }
        let (mut starts, length) = ([memory.as_mut_ptr(); MAX_STREAMS], memory.len());
        assert!(sweeps.len() == addresses.streams.len() && scratch.len() >= *scratch_bytes);
        for (start, sweep) in starts.iter_mut().zip(sweeps) {
            assert!(sweep.fits(passes, sweep.stride as usize, length));
            *start = start.wrapping_offset(sweep.start);
        }
        let mut probed: Probed = [[0; VECTOR]; _];
        let place = |vector: usize, offset: usize| vector * VECTOR + offset;
        // SAFETY: each stream is dense and lies in `memory` for `passes`, which are at least
        // `vectors` vectors, and `may_lag` has checked the bytes before it that are read too.
        let done = unsafe {
            let holds = |probed: &Probed, &(vector, offset, slot): &(usize, usize, usize)| {
                probed.as_flattened()[place(vector, offset)..][..4] == scratch[4 * slot..][..4]
            };
            if !self.routines.probe(&starts, scratch, 0, &mut probed)
                || !carried.iter().all(|word| holds(&probed, word))
            {
                return 0;
            }
            let done = self.routines.run(&starts, scratch, vectors);
            self.routines.probe(&starts, scratch, done, &mut probed);
            done
        };
        for &(vector, offset, slot) in carried {
            let word = &probed.as_flattened()[place(vector, offset)..][..4];
            scratch[4 * slot..][..4].copy_from_slice(word);
        }
        done * step
    }
}
