//! Columns of workers' random numbers.

use super::unit::vectorised;
use std::array::from_fn;
use tremula_isa::WORKERS;
use tremula_tile::draw;

/// So many are drawn at a time for a loop. None of its passes draws more.
pub const MOST_DRAWS: usize = 128;
/// The workers' generators take a vector of so many lanes.
const LANES: usize = WORKERS.next_power_of_two();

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

    /// Fills the start of `column` from the lower and the upper 64 bits of some draws.
    #[inline(never)]
    pub fn extract(self, drawn: [&[u8]; 2], column: &mut [u8]) {
        /// `pair` gives the two words with an index.
        #[inline(always)]
        fn each<const BYTES: usize>(
            ([low, high], column): ([&[u8]; 2], &mut [u8]),
            pair: impl Fn(u64, u64, usize) -> u64,
        ) {
            let all = low.as_chunks().0.iter().zip(high.as_chunks().0);
            for (to, (low, high)) in column.as_chunks_mut::<BYTES>().0.iter_mut().zip(all) {
                for (index, to) in to.chunks_mut(8).enumerate() {
                    let both = pair(u64::from_le_bytes(*low), u64::from_le_bytes(*high), index);
                    to.copy_from_slice(&both.to_le_bytes()[..BYTES.min(8)]);
                }
            }
        }
        // Two fields of so many bits, each in a word of its own.
        let fields = |all: u64, bits: usize, index: usize| {
            let (both, field) = (all >> (2 * bits * index), (1 << bits) - 1);
            both & field | (both >> bits & field) << 32
        };
        let noise = |low, high, index| fields(low, 16, index) | fields(high, 8, index) << 16;
        let quarter_noise = |low, high, index| {
            fields(low, 8, index) << 16 | (fields(high, 8, index) & 0x7_0000_0007) << 24
        };
        let sum = |bits: u64| (0..12).map(|field| bits >> (5 * field) & 31).sum::<u64>();
        let work = (drawn, column);
        vectorised(
            #[inline(always)]
            |_| match self {
                Draw::Bits(1) => each::<4>(work, |low, _, _| low),
                Draw::Bits(_) => each::<8>(work, |low, _, _| low),
                Draw::Noise(1) => each::<4>(work, noise),
                Draw::Noise(2) => each::<8>(work, noise),
                Draw::Noise(_) => each::<16>(work, noise),
                Draw::QuarterNoise(2) => each::<8>(work, quarter_noise),
                Draw::QuarterNoise(_) => each::<32>(work, quarter_noise),
                Draw::Sums => each::<8>(work, |low, high, _| sum(low) | sum(high) << 32),
            },
        )
    }
}

/// Fills a column for each of a pass's `draws`, from its offset in `scratch` on. Returns the generator afterwards.
#[inline(never)]
pub fn fill(
    scratch: &mut [u8],
    draws: &[(Draw, usize)],
    passes: usize,
    mut generator: [u64; 2],
) -> [u64; 2] {
    let ([mut low, mut high], at_once) = ([[0; MOST_DRAWS]; 2], MOST_DRAWS / draws.len());
    for first in (0..passes).step_by(at_once) {
        let passes = at_once.min(passes - first);
        // Those of one instruction lie side by side, since the compiler vectorises only what is dense.
        for pass in 0..passes {
            for place in (0..draws.len()).map(|index| (index * at_once + pass) % MOST_DRAWS) {
                ([low[place], high[place]], generator) = draw(generator);
            }
        }
        for (index, &(kind, offset)) in draws.iter().enumerate() {
            let drawn =
                [&low, &high].map(|all| bytemuck::cast_slice(&all[index * at_once..][..passes]));
            kind.extract(drawn, &mut scratch[offset + 4 * first * kind.words()..]);
        }
    }
    generator
}

/// So many draws of each worker, which are made side by side. The lower bits of all lie at the start of the scratch, and
/// the upper bits after those.
#[derive(Clone, Copy, Default)]
pub struct Drawn {
    pub counts: [usize; WORKERS],
}

impl Drawn {
    pub fn bytes(self) -> usize {
        16 * (WORKERS * self.counts.into_iter().fold(0, usize::max) + LANES)
    }

    /// That of the word `index` among all that `worker` draws.
    pub fn offset(self, worker: usize, index: usize) -> usize {
        index / 2 % 2 * self.bytes() / 2 + 8 * (WORKERS * (index / 4) + worker) + 4 * (index % 2)
    }

    /// Returns the generators afterwards.
    #[inline(never)]
    pub fn fill(
        self,
        scratch: &mut [u8],
        mut generators: [[u64; 2]; WORKERS],
    ) -> [[u64; 2]; WORKERS] {
        let (lows, highs) = scratch[..self.bytes()].split_at_mut(self.bytes() / 2);
        let mut words: [[u64; LANES]; 2] =
            from_fn(|word| from_fn(|lane| generators[lane % WORKERS][word]));
        let (mut order, mut done): ([usize; WORKERS], _) = (from_fn(|worker| worker), 0);
        order.sort_unstable_by_key(|worker| self.counts[*worker]);
        for worker in order {
            words = vectorised(
                #[inline(always)]
                |_| {
                    let [mut first, mut second] = words;
                    for index in done..self.counts[worker] {
                        let [mut low, mut high] = [[0; LANES]; 2];
                        for lane in 0..LANES {
                            ([low[lane], high[lane]], [first[lane], second[lane]]) =
                                draw([first[lane], second[lane]]);
                        }
                        for (all, bits) in [(&mut *lows, low), (&mut *highs, high)] {
                            all[8 * WORKERS * index..][..8 * LANES]
                                .copy_from_slice(bytemuck::bytes_of(&bits));
                        }
                    }
                    [first, second]
                },
            );
            (done, generators[worker]) = (self.counts[worker], words.map(|lanes| lanes[worker]));
        }
        generators
    }
}

/// Expected values come from drawing one by one, as the interpreter does.
#[test]
fn any_number_of_draws_continues_the_stream() {
    let mut expected = [0x9e37_79b9_7f4a_7c15, 1];
    for passes in 1..300 {
        let mut column = vec![0; 8 * passes];
        let generator = fill(&mut column, &[(Draw::Sums, 0)], passes, expected);
        for sums in column.chunks(8) {
            let (([low, high], next), mut one) = (draw(expected), [0; 8]);
            Draw::Sums.extract([&low.to_le_bytes(), &high.to_le_bytes()], &mut one);
            assert_eq!(sums, one);
            expected = next;
        }
        assert_eq!(generator, expected, "after {passes}");
    }
}
