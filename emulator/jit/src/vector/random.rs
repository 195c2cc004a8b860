//! Columns of a worker's random numbers.

use super::unit::vectorised;
use tremula_tile::draw;

/// So many are drawn at a time. No pass of a loop draws more.
pub const MOST_DRAWS: usize = 96;

/// What an instruction makes of its 128 random bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Draw {
    /// The first so many words.
    Bits(usize),
    /// For so many lanes, the 24 bits that stochastic rounding adds.
    Noise(usize),
    /// Two sums of twelve numbers of 5 bits.
    Sums,
}

impl Draw {
    pub fn words(self) -> usize {
        match self {
            Draw::Bits(words) | Draw::Noise(words) => words,
            Draw::Sums => 2,
        }
    }

    /// Fills `column` from every so many of `drawn`.
    #[inline(always)]
    fn extract(self, drawn: &[[u64; 2]], period: usize, column: &mut [u32]) {
        #[inline(always)]
        fn each<const N: usize>(
            (drawn, period, column): (&[[u64; 2]], usize, &mut [u32]),
            words: impl Fn([u64; 2]) -> [u32; N],
        ) {
            let column = column.as_chunks_mut().0.iter_mut();
            match period {
                1 => column.zip(drawn).for_each(|(to, bits)| *to = words(*bits)),
                _ => column.zip(drawn.chunks(period)).for_each(|(to, bits)| *to = words(bits[0])),
            }
        }
        #[inline(always)]
        fn noise<const N: usize>([low, high]: [u64; 2]) -> [u32; N] {
            let (shorts, bytes): ([u16; 4], _) = (bytemuck::cast(low), high.to_le_bytes());
            let mut lanes = [0; N];
            (0..N).for_each(|at| lanes[at] = u32::from(shorts[at]) | u32::from(bytes[at]) << 16);
            lanes
        }
        let sum = |bits: u64| (0..12).map(|field| (bits >> (5 * field)) as u32 & 31).sum();
        let work = (drawn, period, column);
        match self {
            Draw::Bits(1) => each(work, |[low, _]| [low as u32]),
            Draw::Bits(_) => each(work, |[low, _]| [low as u32, (low >> 32) as u32]),
            Draw::Noise(1) => each(work, noise::<1>),
            Draw::Noise(2) => each(work, noise::<2>),
            Draw::Noise(_) => each(work, noise::<4>),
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
    for first in (0..passes).step_by(at_once) {
        let drawn = &mut drawn[..draws.len() * at_once.min(passes - first)];
        drawn.iter_mut().for_each(|bits| (*bits, generator) = draw(generator));
        vectorised(
            #[inline(always)]
            |_| {
                for (index, &(kind, offset)) in draws.iter().enumerate() {
                    let column = &mut scratch[offset / 4 + first * kind.words()..];
                    kind.extract(&drawn[index..], draws.len(), column);
                }
            },
        );
    }
    generator
}
