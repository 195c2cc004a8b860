//! The experiments that compute. Tiles do not affect each other, so one stands for the whole chip.

use crate::Ours;
use crate::bench::Bench;
use tremula::ElementType::{Float, Half, UnsignedInt};
use tremula::ops::Ops;
use tremula::{Chip, Program, Result, Tensor};

const SCANNED_BYTES: usize = 200 * 1024;
const LONG_SLICE: usize = 2_917_776;

pub fn measure(id: &str, chip: Chip) -> Option<Result<Ours>> {
    let bench = || Bench::with_codelets(chip);
    let (family, size) = id.rsplit_once('-')?;
    let (count, tiles) = (size.parse().unwrap_or(0), f64::from(chip.tiles()));
    let scan = |cycles| Ours::Whole { cycles, work: SCANNED_BYTES as f64 * tiles };
    Some(match (family, size) {
        ("load", "chase") => bench().and_then(chase).map(Ours::cycles),
        ("load128", "stream") => {
            bench().and_then(|bench| stream(bench, "Stream", SCANNED_BYTES / 16 / 6)).map(scan)
        }
        ("scan", "float2") => {
            bench().and_then(|bench| stream(bench, "Scan", SCANNED_BYTES / 8 / 6)).map(|cycles| {
                // The loop is unrolled 256 times, and reads whole passes.
                let read = (SCANNED_BYTES / 8 / 6).next_multiple_of(256) * 8 * 6;
                Ours::Whole { cycles, work: read as f64 * tiles }
            })
        }
        ("amp-1x1", _) => bench()
            .and_then(|bench| multiply(bench, count))
            .map(|cycles| Ours::Slope { cycles, work: count as f64 * 512.0 * tiles }),
        ("scaled-add", _) => bench()
            .and_then(|bench| scaled_add(bench, count))
            .map(|cycles| Ours::Slope { cycles, work: 0.0 }),
        ("copy-paced", "8k") => bench().and_then(paced_copy).map(Ours::cycles),
        ("stamp", "pair") => {
            bench().and_then(|bench| bench.between("Stamp", |_| Ok(()))).map(Ours::cycles)
        }
        ("pi", "1000") => bench().and_then(|bench| pi(bench, "Pi<0>", 1000)),
        ("pi", "long") => bench().and_then(|bench| pi(bench, "Pi<0>", LONG_SLICE)),
        ("pi-julia", "unroll1") => bench().and_then(|bench| pi(bench, "Pi<2917776>", LONG_SLICE)),
        ("supervisor", "loop") => bench().and_then(|bench| idle(bench, 1)),
        ("supervisor-loop", "twice") => bench().and_then(|bench| idle(bench, 2)),
        ("supervisor-nested", _) => bench().and_then(|bench| nested(bench, count)),
        ("transform", "scalar") => bench().and_then(transform),
        ("householder", _) => bench().and_then(|bench| householder(bench, count)).map(Ours::cycles),
        ("blur", _) => bench().and_then(|bench| {
            blur(bench, &format!("Blur<{}>", if size == "float" { 1 } else { 2 }))
        }),
        _ => return None,
    })
}

fn chase(mut bench: Bench) -> Result<f64> {
    let list = bench.variable(UnsignedInt, 1000, 0)?;
    bench
        .workload
        .set_initial_value(&list, (0..1000).map(|index| f64::from((index + 7) % 1000)))?;
    bench.vertices(1, "Chase", &[("list", &list)], &[])?;
    Ok(bench.total()? / 1000.0)
}

fn stream(mut bench: Bench, class: &str, loads: usize) -> Result<f64> {
    let block = bench.variable(Float, SCANNED_BYTES / 4, 0)?;
    bench.vertices(6, class, &[("block", &block)], &[("loads", loads)])?;
    bench.total()
}

/// Where each of six workers starts, and where the last ends. The first ones take the remainder.
fn shares(bench: &mut Bench, count: usize) -> Result<Tensor> {
    let bounds = bench.variable(UnsignedInt, 7, 0)?;
    let starts = (0..7).map(|worker| (worker * (count / 6) + worker.min(count % 6)) as f64);
    bench.workload.set_initial_value(&bounds, starts)?;
    Ok(bounds)
}

fn multiply(bench: Bench, rows: usize) -> Result<f64> {
    bench.between("Stamp", |bench| {
        let (input, output) =
            (bench.variable(Half, rows * 16, 0)?, bench.variable(Half, rows * 16, 0)?);
        let (weights, bounds) = (bench.variable(Half, 256, 0)?, shares(bench, rows)?);
        let edges =
            [("input", &input), ("output", &output), ("weights", &weights), ("bounds", &bounds)];
        bench.vertices(1, "Multiply", &edges, &[])
    })
}

fn scaled_add(bench: Bench, len: usize) -> Result<f64> {
    bench.between("Stamp", |bench| {
        let (sums, terms) = (bench.variable(Float, len, 0)?, bench.variable(Float, len, 0)?);
        let (scale, bounds) = (bench.variable(Float, 1, 0)?, shares(bench, len / 2)?);
        let edges = [("sums", &sums), ("terms", &terms), ("scale", &scale), ("bounds", &bounds)];
        bench.vertices(1, "ScaledAdd", &edges, &[])
    })
}

fn paced_copy(bench: Bench) -> Result<f64> {
    bench.between("WorkerStamp", |bench| {
        let (from, to) = (bench.variable(Float, 2048, 0)?, bench.variable(Float, 2048, 0)?);
        bench.vertices(
            1,
            "PacedCopy",
            &[("from", &from), ("to", &to)],
            &[("each", 1024 / 6), ("spare", 1024 % 6)],
        )
    })
}

fn pi(mut bench: Bench, class: &str, slice: usize) -> Result<Ours> {
    let (sum, cycles) = (bench.variable(Float, 1, 0)?, bench.variable(UnsignedInt, 1, 0)?);
    let edges = [("sum", &sum.at(0)?), ("cycles", &cycles.at(0)?)];
    bench.vertices(1, class, &edges, &[("tile", 1471), ("slice", slice)])?;
    Ok(Ours::cycles(bench.result(&cycles)?[0].into()))
}

fn idle(mut bench: Bench, sets: usize) -> Result<Ours> {
    (0..sets).try_for_each(|_| bench.vertices(1, "Idle", &[], &[]))?;
    bench.total().map(Ours::cycles)
}

fn nested(mut bench: Bench, rounds: usize) -> Result<Ours> {
    let bound = bench.variable(UnsignedInt, 1, 0)?;
    bench.workload.set_initial_value(&bound, [rounds as f64])?;
    bench.vertices(1, "IdleRounds", &[("rounds", &bound.at(0)?)], &[])?;
    bench.total().map(Ours::cycles)
}

fn transform(mut bench: Bench) -> Result<Ours> {
    let (matrix, points) = (bench.variable(Float, 16, 0)?, bench.variable(Float, 8016, 0)?);
    bench.vertices(1, "Transform", &[("matrix", &matrix), ("points", &points)], &[])?;
    let timed = std::mem::replace(&mut bench.program, Program::new());
    let count = Ops::new(&mut bench.workload.graph(), &mut bench.program, "")
        .cycle_count(&timed, 0, false)?;
    Ok(Ours::Whole { cycles: bench.result(&count)?[0].into(), work: 56_112.0 })
}

fn householder(bench: Bench, len: usize) -> Result<f64> {
    bench.between("Stamp", |bench| {
        let (row, reflector) = (bench.variable(Float, len, 0)?, bench.variable(Float, len, 0)?);
        let (scales, bounds) = (bench.variable(Float, 2, 0)?, shares(bench, len / 2)?);
        let edges =
            [("row", &row), ("reflector", &reflector), ("scales", &scales), ("bounds", &bounds)];
        bench.vertices(1, "Reflect", &edges, &[])
    })
}

/// One of the 200 sweeps over an image of four channels. Each worker has a band of its tile's block,
/// and gets a copy of it with a border.
fn blur(mut bench: Bench, class: &str) -> Result<Ours> {
    const HEIGHT: usize = 1122;
    const WIDTH: usize = 2200;
    const DOWN: usize = 32;
    const ACROSS: usize = 38;
    let before = bench.workload.add_variable(Float, &[HEIGHT + 2, WIDTH + 2, 4], "before")?;
    let after = bench.workload.add_variable(Float, &[HEIGHT, WIDTH, 4], "after")?;
    let part =
        |len: usize, parts: usize, index: usize| len * index / parts..len * (index + 1) / parts;
    let set = bench.workload.add_compute_set("blur");
    for (tile, (i, j)) in (0..).zip((0..DOWN).flat_map(|i| (0..ACROSS).map(move |j| (i, j)))) {
        let (rows, columns) = (part(HEIGHT, DOWN, i), part(WIDTH, ACROSS, j));
        // The tiles at the edges also hold the image's border.
        let owned = |range: &std::ops::Range<usize>, len: usize| {
            range.start + usize::from(range.start > 0)
                ..range.end + 1 + usize::from(range.end == len)
        };
        let mut graph = bench.workload.graph();
        graph.set_tile(
            &before.block(&[owned(&rows, HEIGHT), owned(&columns, WIDTH), 0..4])?,
            tile,
        )?;
        graph.set_tile(&after.block(&[rows.clone(), columns.clone(), 0..4])?, tile)?;
        for band in (0..6).map(|worker| part(rows.len(), 6, worker)) {
            let (top, bottom) = (rows.start + band.start, rows.start + band.end);
            let input =
                before.block(&[top..bottom + 2, columns.start..columns.end + 2, 0..4])?.flatten();
            let output = after.block(&[top..bottom, columns.clone(), 0..4])?.flatten();
            let vertex = bench.workload.add_vertex(set, class)?;
            let numbers = [("height", band.len()), ("width", columns.len())];
            bench.fill(vertex, tile, &[("input", &input), ("output", &output)], &numbers)?;
        }
    }
    bench.program.execute(set);
    Ok(Ours::cycles(200.0 * bench.total()?))
}
