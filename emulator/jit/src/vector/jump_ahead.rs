//! Draws one stream of random numbers in several lanes at once.
//!
//! A step of the generator is linear over GF(2), so its state so many draws on is the exclusive or of
//! what each four of its bits would give alone. Each lane jumps ahead in that way, and draws a run.

use bytemuck::cast;
use std::arch::x86_64::*;
use std::array::from_fn;
use std::sync::LazyLock;
use tremula_tile::draw;

const LANES: usize = 8;
const RUN: usize = 16;
/// To fill the lanes takes as long as to draw about so many one by one.
pub const WORTH_FROM: usize = 64;

/// For each four lanes, both words of their generators.
type States = [[__m256i; 2]; LANES / 4];

/// For each four bits of a generator and each of their values, where the runs start.
static JUMPS: LazyLock<Vec<[States; 16]>> = LazyLock::new(|| {
    let starts = |state: u128| {
        let mut state: [u64; 2] = cast(state);
        let lanes = [(); LANES].map(|()| {
            let next = (0..RUN).fold(state, |state, _| draw(state).1);
            std::mem::replace(&mut state, next)
        });
        from_fn(|four| {
            from_fn(|word| cast(from_fn::<_, 4, _>(|lane| lanes[4 * four + lane][word])))
        })
    };
    (0..128).step_by(4).map(|shift| from_fn(|bits| starts((bits as u128) << shift))).collect()
});

/// Fills `drawn` in the order of `places`, and returns the generator as it is after the first `count` of those.
///
/// # Safety
/// The host must have AVX2.
#[inline(always)]
pub unsafe fn draw_all(
    drawn: &mut [[u64; 2]; LANES * RUN],
    places: &[u8; LANES * RUN],
    count: usize,
    generator: [u64; 2],
) -> [u64; 2] {
    // SAFETY: these need only AVX2.
    unsafe {
        macro_rules! turn {
            ($x:expr, $by:literal) => {
                _mm256_or_si256(_mm256_slli_epi64::<$by>($x), _mm256_srli_epi64::<{ 64 - $by }>($x))
            };
        }
        let mut states: States = bytemuck::Zeroable::zeroed();
        for (mut word, tables) in generator.into_iter().zip(JUMPS.as_chunks::<16>().0) {
            for table in tables {
                let parts = table[word as usize % 16].as_flattened();
                for (state, part) in states.as_flattened_mut().iter_mut().zip(parts) {
                    *state = _mm256_xor_si256(*state, *part);
                }
                word >>= 4;
            }
        }
        let mut last = states;
        for step in 0..RUN {
            for (four, [first, second]) in states.iter_mut().enumerate() {
                let mut bits = [*first; 2];
                for bits in &mut bits {
                    let both = _mm256_and_si256(*first, *second);
                    let either = _mm256_xor_si256(*first, *second);
                    let mixed = _mm256_xor_si256(turn!(*first, 55), either);
                    *first = _mm256_xor_si256(mixed, _mm256_slli_epi64::<14>(either));
                    *second = turn!(either, 36);
                    *bits =
                        _mm256_xor_si256(either, _mm256_or_si256(turn!(both, 1), turn!(both, 2)));
                }
                let even: [[u64; 2]; 2] = cast(_mm256_unpacklo_epi64(bits[0], bits[1]));
                let odd: [[u64; 2]; 2] = cast(_mm256_unpackhi_epi64(bits[0], bits[1]));
                for (lane, bits) in [even[0], odd[0], even[1], odd[1]].into_iter().enumerate() {
                    let place = places[(4 * four + lane) * RUN + step];
                    drawn[usize::from(place) % (LANES * RUN)] = bits;
                }
            }
            if step == (count - 1) % RUN {
                last = states;
            }
        }
        let lane = (count - 1) / RUN;
        last[lane / 4].map(|words| cast::<_, [u64; 4]>(words)[lane % 4])
    }
}
