//! The experiments that move data. Where a source does not name the tiles, they count from 0, and
//! the root of a group is its first member.

use crate::Ours;
use crate::bench::Bench;
use tremula::ElementType::UnsignedInt;
use tremula::{Chip, Cycles, Direction, Result, Streams, Tensor};

const TILES: u32 = 1216;
const LARGE: usize = 100 * 1024;
const RANDOM_PAIRS: u64 = 400;

/// A source tile and its receivers.
type Message = (u32, Vec<u32>);

pub fn measure(id: &str, chip: Chip) -> Option<Result<Ours>> {
    let (family, size) = id.rsplit_once('-')?;
    let count = size.parse().unwrap_or(0);
    let group = |count: u32| Vec::from_iter(0..count);
    let to = |tile: u32| vec![(0, vec![tile])];
    let ipu = |number: u32| number * TILES;
    let gather = || Vec::from_iter((0..count).map(|from| (from, vec![0])));
    let scatter = |from: u32| Vec::from_iter((0..count).map(|to| (from, vec![to])));
    let pass = |messages: Vec<Message>, bytes: usize| {
        let work = (messages.len() * bytes) as f64;
        copy(chip, &messages, bytes)
            .map(|cycles| Ours::Whole { cycles: cycles.total() as f64, work })
    };
    let unsynchronised = |from: u32, to: u32| {
        copy(chip, &[(from, vec![to])], 4).map(|cycles| Ours::cycles(cycles.exchange as f64))
    };
    Some(match (family, size) {
        ("word", "nearest") => unsynchronised(2, 0),
        ("word-column", "end") => unsynchronised(0, 38),
        ("word", "farthest") => unsynchronised(646, 0),
        ("stream-one", "pair") => pass(to(1), LARGE),
        ("stream-all", "pairs") => pass(permutation(0), LARGE),
        ("broadcast-100k", _) => pass(vec![(0, group(count))], LARGE),
        ("broadcast-word", _) => pass(vec![(0, group(count))], 4),
        ("gather-word", _) => pass(gather(), 4),
        ("gather-160", _) => pass(gather(), 160),
        ("scatter-word", _) => pass(scatter(0), 4),
        ("scatter-160", _) => pass(scatter(0), 160),
        ("all-to-all", _) => pass((0..count).flat_map(scatter).collect(), 4),
        ("step", "local") => pass(to(0), 4),
        ("step-one", "word") => pass(to(1), 4),
        ("step-random", "pair") => random_pairs(chip),
        ("step-1216", "pairs") => pass(permutation(0), 4),
        ("link-word", "card") => pass(to(ipu(1)), 4),
        ("link-word", "rail") => pass(to(ipu(2)), 4),
        ("link-word-0-to", _) => pass(to(ipu(count)), 4),
        ("link-words", "card") => pass(permutation(ipu(1)), 4),
        ("link-stream", "card") => pass(to(ipu(1)), LARGE),
        ("link-full", "card") => pass(permutation(ipu(1)), LARGE),
        ("link-full", "rail") => pass(permutation(ipu(2)), LARGE),
        ("link-broadcast", _) => pass(vec![(0, group(ipu(count)))], 4),
        ("host-word", "transfer") => stream(chip, 100..101, 4)
            .map(|cycles| Ours::cycles(cycles - chip.cycles_in(chip.costs().host_wait_ns) as f64)),
        ("host-word", _) => stream(chip, 0..count, 4).map(Ours::cycles),
        ("host-40k", _) => stream(chip, 0..count, 40_000)
            .map(|cycles| Ours::Whole { cycles, work: f64::from(count) * 40_000.0 }),
        _ => return None,
    })
}

/// From each tile of the first IPU to a random tile of its own, counted from `first`.
fn permutation(first: u32) -> Vec<Message> {
    let mut tiles = Vec::from_iter(first..first + TILES);
    let mut random = fastrand::Rng::with_seed(1);
    // Sattolo's shuffle, which leaves no tile sending to itself.
    (1..tiles.len()).rev().for_each(|at| tiles.swap(at, random.usize(..at)));
    (0..).zip(tiles).map(|(from, to)| (from, vec![to])).collect()
}

fn random_pairs(chip: Chip) -> Result<Ours> {
    let (mut bench, mut random) = (Bench::new(chip, 1)?, fastrand::Rng::with_seed(1));
    for _ in 0..RANDOM_PAIRS {
        let from = random.u32(..TILES);
        let to = (from + random.u32(1..TILES)) % TILES;
        let earlier = std::mem::take(&mut bench.program);
        add_copy(&mut bench, &[(from, vec![to])], 4)?;
        bench.program = earlier.clone().repeat(1, &bench.program).clone();
    }
    Ok(Ours::cycles(bench.total()? / RANDOM_PAIRS as f64))
}

fn copy(chip: Chip, messages: &[Message], bytes: usize) -> Result<Cycles> {
    let last = messages.iter().flat_map(|message| &message.1).max().unwrap_or(&0);
    let mut bench = Bench::new(chip, (last / TILES + 1).next_power_of_two())?;
    add_copy(&mut bench, messages, bytes)?;
    bench.pass(&mut Streams::new())
}

fn add_copy(bench: &mut Bench, messages: &[Message], bytes: usize) -> Result<()> {
    let (mut sources, mut destinations) = (Vec::new(), Vec::new());
    for (from, receivers) in messages {
        let source = bench.variable(UnsignedInt, bytes / 4, *from)?;
        for &tile in receivers {
            sources.push(source.clone());
            destinations.push(bench.variable(UnsignedInt, bytes / 4, tile)?);
        }
    }
    bench.program.copy(&Tensor::concat(&sources, 0)?, &Tensor::concat(&destinations, 0)?).map(drop)
}

fn stream(chip: Chip, tiles: std::ops::Range<u32>, bytes: usize) -> Result<f64> {
    let mut bench = Bench::new(chip, 1)?;
    let parts = tiles.map(|tile| bench.variable(UnsignedInt, bytes / 4, tile));
    let tensor = Tensor::concat(&parts.collect::<Result<Vec<_>>>()?, 0)?;
    let stream = bench.workload.add_stream("in", Direction::ToDevice, UnsignedInt, tensor.len())?;
    bench.program.transfer(&stream, &tensor)?;
    Ok(bench.pass(Streams::new().input_with("in", 0, |_| Ok(())))?.total() as f64)
}
