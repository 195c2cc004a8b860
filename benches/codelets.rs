//! Compute-bound codelets on the JIT and the interpreter, beside the same source built natively.

use cpu_time::ProcessTime;
use criterion::{Criterion, SamplingMode};
use std::process::Command;
use std::time::Duration;
use tremula::{
    Backend, Chip, Direction, ElementType, Emulator, Engine, Geometry, OptionFlags, Program,
};
use tremula::{Result, Session, Streams, Workload};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/kernels.cpp");
const KERNELS: &[&str] =
    &["sorting", "editDistance", "hashing", "bytecode", "stencil", "nBody", "escapeTime"];
const WORDS: usize = 2048;
const TILES: usize = 1472;
/// The interpreter's time is scaled up from so many.
const INTERPRETED_TILES: usize = 46;
const TARGET: f64 = 4.0;

fn load(kernel: &str, engine: Engine, input: &[u32]) -> Result<Box<dyn Session>> {
    let tiles = input.len() / WORDS;
    let mut workload = Workload::new(Geometry::whole(Chip::Gc200, 1))?;
    let mut graph = workload.graph();
    graph.add_codelet_source(include_str!("programs/kernels.cpp"), "-O2")?;
    let step = graph.add_compute_set(kernel);
    let from = graph.add_variable(ElementType::UnsignedInt, &[tiles, WORDS], "in")?;
    let to = graph.add_variable(ElementType::UnsignedInt, &[tiles, WORDS], "out")?;
    for tile in 0..tiles {
        let vertex = graph.add_vertex(step, &format!("{kernel}Vertex"))?;
        graph.set_vertex_tile(vertex, tile as u32)?;
        for (field, tensor) in [("in", from.at(tile)?), ("out", to.at(tile)?)] {
            graph.connect(vertex.field(field), &tensor)?;
            graph.set_tile(&tensor, tile as u32)?;
        }
    }
    graph.add_host_tensor("in", Direction::ToDevice, &from)?;
    graph.add_host_tensor("out", Direction::ToHost, &to)?;
    workload.set_programs([Program::new().execute(step).clone()]);
    let mut session = Emulator::from_env()?
        .with_engine(engine)
        .compile(&workload, &OptionFlags::new())?
        .load()?;
    session.write("in", input)?;
    Ok(session)
}

/// The least CPU time that `run` took, unless the command line filters it out.
fn best(criterion: &mut Criterion, kernel: &str, name: &str, mut run: impl FnMut()) -> Option<f64> {
    let mut times = Vec::new();
    let mut group = criterion.benchmark_group(kernel);
    group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
        bencher.iter_custom(|runs| {
            let timed = (0..runs).map(|_| {
                let start = ProcessTime::now();
                run();
                start.elapsed()
            });
            timed.inspect(|time| times.push(*time)).sum()
        });
    });
    times.iter().min().map(Duration::as_secs_f64)
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("kernels.so");
    let flags = [
        "-O2",
        "-fno-tree-vectorize",
        "-fno-math-errno",
        "-ffp-contract=off",
        "-shared",
        "-fPIC",
        SOURCE,
        "-o",
    ];
    assert!(Command::new("g++").args(flags).arg(&library).status()?.success());
    // SAFETY: the library was just built from our own source, which has no initialisers.
    let library = unsafe { libloading::Library::new(library) }?;

    let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300));
    let mut criterion = brief.measurement_time(Duration::from_secs(2)).configure_from_args();
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    let input: Vec<u32> = std::iter::successors(Some(1), next)
        .map(|state| (state >> 32) as u32)
        .take(TILES * WORDS)
        .collect();
    let mut rows = Vec::new();
    for kernel in KERNELS {
        // SAFETY: the source defines each kernel with this signature.
        let function = unsafe {
            library.get::<extern "C" fn(*const u32, *mut u32)>(format!("{kernel}Native").as_bytes())
        }?;
        let mut expected = vec![0; input.len()];
        let native = best(&mut criterion, kernel, "native", || {
            input
                .chunks(WORDS)
                .zip(expected.chunks_mut(WORDS))
                .for_each(|(from, to)| function(from.as_ptr(), to.as_mut_ptr()));
        });
        let Some(native) = native else { continue };
        let mut ratios = Vec::new();
        for (name, engine, tiles) in
            [("jit", Engine::Jit, TILES), ("interpreter", Engine::Interpreter, INTERPRETED_TILES)]
        {
            let mut session = load(kernel, engine, &input[..tiles * WORDS])?;
            let time = best(&mut criterion, kernel, name, || {
                _ = session.run(0, &mut Streams::new()).expect("it runs")
            });
            assert!(
                time.is_none() || session.read::<u32>("out")? == expected[..tiles * WORDS],
                "{kernel} differs on the {name}"
            );
            ratios.push(time.map_or(f64::NAN, |time| time * (TILES / tiles) as f64 / native));
        }
        rows.push((kernel, native, ratios));
    }

    println!(
        "\nCPU time on {TILES} tiles, over that of g++ -O2 without vectorisation (target for the JIT: {TARGET})"
    );
    println!("{:<16}{:>12}{:>8}{:>14}", "kernel", "native, ms", "JIT", "interpreter");
    for (kernel, native, ratios) in &rows {
        let verdict = if ratios[0] > TARGET { "  MISSED" } else { "" };
        println!(
            "{kernel:<16}{:>12.1}{:>8.2}{:>14.1}{verdict}",
            native * 1e3,
            ratios[0],
            ratios[1]
        );
    }
    let mean = |column: usize| {
        (rows.iter().map(|row| row.2[column].ln()).sum::<f64>() / rows.len() as f64).exp()
    };
    println!("{:<28}{:>8.2}{:>14.1}", "geometric mean", mean(0), mean(1));
    Ok(())
}
