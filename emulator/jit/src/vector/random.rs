//! Columns of a worker's random numbers.

use super::unit::{Unit, vectorised};
use std::array::from_fn;
use std::sync::LazyLock;
use tremula_tile::draw;

/// So many are drawn at a time. No pass of a loop draws more.
pub const MOST_DRAWS: usize = 128;

/// For each number of draws in a pass, where each draw goes so that those of one instruction lie side
/// by side. The compiler vectorises only what is dense.
static PLACES: LazyLock<[[u8; MOST_DRAWS]; MOST_DRAWS]> = LazyLock::new(|| {
    from_fn(|less_one| {
        let (draws, passes) = (less_one + 1, MOST_DRAWS / (less_one + 1));
        from_fn(|at| {
            (if at < draws * passes { at % draws * passes + at / draws } else { at }) as u8
        })
    })
});

/// What an instruction makes of its 128 random bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Draw {
    /// The first so many words.
    Bits(usize),
    /// For so many lanes, the 24 bits that stochastic rounding adds.
    Noise(usize),
    /// The same for quarters, which take 11 bits. They lie from bit 16 on.
    QuarterNoise(usize),
    /// Two sums of twelve numbers of 5 bits.
    Sums,
}

impl Draw {
    pub fn words(self) -> usize {
        match self {
            Draw::Bits(words) | Draw::Noise(words) | Draw::QuarterNoise(words) => words,
            Draw::Sums => 2,
        }
    }

    /// Fills the start of `column` from `drawn`.
    #[inline(always)]
    fn extract(self, drawn: &[[u64; 2]], column: &mut [u32]) {
        #[inline(always)]
        fn each<const N: usize>(
            (drawn, column): (&[[u64; 2]], &mut [u32]),
            words: impl Fn([u64; 2]) -> [u32; N],
        ) {
            column
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(drawn)
                .for_each(|(to, bits)| *to = words(*bits));
        }
        #[inline(always)]
        fn noise<const N: usize>([low, high]: [u64; 2]) -> [u32; N] {
            let (shorts, bytes): ([u16; 4], _) = (bytemuck::cast(low), high.to_le_bytes());
            let mut lanes = [0; N];
            (0..N).for_each(|at| lanes[at] = u32::from(shorts[at]) | u32::from(bytes[at]) << 16);
            lanes
        }
        #[inline(always)]
        fn quarter_noise<const N: usize>(bits: [u64; 2]) -> [u32; N] {
            let [low, high] = bits.map(u64::to_le_bytes);
            from_fn(|at| u32::from(low[at]) << 16 | u32::from(high[at] & 7) << 24)
        }
        let sum = |bits: u64| (0..12).map(|field| (bits >> (5 * field)) as u32 & 31).sum();
        let work = (drawn, column);
        match self {
            Draw::Bits(1) => each(work, |[low, _]| [low as u32]),
            Draw::Bits(_) => each(work, |[low, _]| [low as u32, (low >> 32) as u32]),
            Draw::Noise(1) => each(work, noise::<1>),
            Draw::Noise(2) => each(work, noise::<2>),
            Draw::Noise(_) => each(work, noise::<4>),
            Draw::QuarterNoise(2) => each(work, quarter_noise::<2>),
            Draw::QuarterNoise(_) => each(work, quarter_noise::<8>),
            Draw::Sums => each(work, |[low, high]| [sum(low), sum(high)]),
        }
    }
}

/// Fills a column for each of a pass's `draws`, from its offset in `scratch` on. Returns the generator afterwards.
#[inline(never)]
pub fn fill(
    scratch: &mut [u32],
    draws: &[(Draw, usize)],
    passes: usize,
    mut generator: [u64; 2],
) -> [u64; 2] {
    let (mut drawn, at_once) = ([[0; 2]; MOST_DRAWS], MOST_DRAWS / draws.len());
    let places = &PLACES[draws.len() - 1];
    for first in (0..passes).step_by(at_once) {
        let passes = at_once.min(passes - first);
        let count = draws.len() * passes;
        vectorised(
            #[inline(always)]
            |unit| {
                generator = draw_many(unit, (&mut drawn, places), count, generator);
                for (index, &(kind, offset)) in draws.iter().enumerate() {
                    let column = &mut scratch[offset / 4 + first * kind.words()..];
                    kind.extract(&drawn[index * at_once..][..passes], column);
                }
            },
        );
    }
    generator
}

/// Fills `drawn` at the first `count` of `places` at least, and returns the generator after those.
#[inline(always)]
fn draw_many(
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))] unit: Unit,
    (drawn, places): (&mut [[u64; 2]; MOST_DRAWS], &[u8; MOST_DRAWS]),
    count: usize,
    mut generator: [u64; 2],
) -> [u64; 2] {
    #[cfg(target_arch = "x86_64")]
    if unit.has_avx2() && count >= super::jump_ahead::WORTH_FROM {
        // SAFETY: as just checked.
        return unsafe { super::jump_ahead::draw_all(drawn, places, count, generator) };
    }
    for &place in &places[..count] {
        (drawn[usize::from(place) % MOST_DRAWS], generator) = draw(generator);
    }
    generator
}

/// Expected values come from drawing one by one, as the interpreter does.
#[test]
fn any_number_of_draws_continues_the_stream() {
    let mut expected = [0x9e37_79b9_7f4a_7c15, 1];
    let several = (1..300).zip([2, 3, 7, MOST_DRAWS].into_iter().cycle());
    for (passes, draws) in (1..300).map(|passes| (passes, 1)).chain(several) {
        let all = Vec::from_iter((0..draws).map(|index| (Draw::Sums, 8 * passes * index)));
        let mut columns = vec![0; 2 * passes * draws];
        let generator = fill(&mut columns, &all, passes, expected);
        for at in 0..passes * draws {
            let (bits, mut one) = (draw(expected), [0; 2]);
            Draw::Sums.extract(&[bits.0], &mut one);
            assert_eq!(columns[2 * (at % draws * passes + at / draws)..][..2], one);
            expected = bits.1;
        }
        assert_eq!(generator, expected, "after {passes}");
    }
}
