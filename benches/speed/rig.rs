//! Timing, native builds, and the table of ratios.

use cpu_time::ProcessTime;
use criterion::{Criterion, SamplingMode};
use libloading::Library;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tremula::{Backend, Chip, Direction, ElementType, Emulator, Geometry, OptionFlags, Program};
use tremula::{Session, Streams, Workload};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub const TILES: usize = 1472;
/// Native builds round as tiles do.
pub const EXACT: [&str; 2] = ["-fno-math-errno", "-ffp-contract=off"];

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// Runs some work once, and says how long that took.
pub type Side<'a> = Box<dyn FnMut() -> Duration + 'a>;

pub struct Rig {
    criterion: Criterion,
    folder: tempfile::TempDir,
    lines: Vec<String>,
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

impl Rig {
    pub fn new() -> Outcome<Rig> {
        let brief = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(100));
        let criterion = brief.measurement_time(Duration::from_millis(1500)).nresamples(1001);
        Ok(Rig { criterion, folder: tempfile::tempdir()?, lines: Vec::new() })
    }

    /// The lower quartile of the times that each of `sides` reports, in seconds. They take turns, so
    /// that a slow spell of the host falls on all. Criterion sees the first. The least would not do,
    /// since a virtual machine now and then reports no CPU time at all for a run.
    pub fn times<const N: usize>(&mut self, work: &str, mut sides: [Side; N]) -> [f64; N] {
        let mut all = [const { Vec::new() }; N];
        let mut turn = |runs: u64| {
            let totals = sides.iter_mut().zip(&mut all).map(|(side, times)| {
                (0..runs).map(|_| side()).inspect(|time| times.push(*time)).sum()
            });
            totals.collect::<Vec<Duration>>()[0]
        };
        let mut group = self.criterion.benchmark_group(work);
        group.sampling_mode(SamplingMode::Flat).bench_function("run", |b| b.iter_custom(&mut turn));
        all.map(|mut times| {
            times.sort_unstable();
            times[times.len() / 4].as_secs_f64()
        })
    }

    /// Builds a source of `programs/`, and returns where the result is.
    pub fn build(&self, compiler: &str, name: &str, flags: &[&str]) -> Outcome<PathBuf> {
        // The loader would take a second build at one path for the first.
        let output = tempfile::tempdir_in(&self.folder)?.keep().join(name).with_extension(compiler);
        let mut command = Command::new(compiler);
        let status = command.arg(source(name)).args(flags).arg("-o").arg(&output).status();
        match status {
            Ok(status) if status.success() => Ok(output),
            _ => Err(format!("{compiler} cannot build {name}: use `./x bench`").into()),
        }
    }

    pub fn library(&self, name: &str, flags: &[&str]) -> Outcome<Library> {
        let library = self.build("g++", name, &[flags, &EXACT, &["-shared", "-fPIC"]].concat())?;
        // SAFETY: the library was just built from our own source, which has no initialisers.
        Ok(unsafe { Library::new(library) }?)
    }

    pub fn heading(&mut self, text: &str) {
        self.lines.push(format!("\n{text}"));
    }

    pub fn row(&mut self, what: &str, value: f64, target: Target) {
        let verdict = |met: bool| if met { "" } else { "  MISSED" };
        let remark = match target {
            Target::AtMost(most) => format!("at most {most}{}", verdict(value <= most)),
            Target::AtLeast(least) => format!("at least {least}{}", verdict(value >= least)),
            Target::None => String::new(),
        };
        self.lines.push(format!("  {what:<52}{value:>9.2}  {remark}").trim_end().into());
    }

    pub fn print(&self) {
        self.lines.iter().for_each(|line| println!("{line}"));
    }
}

pub fn cpu_time<'a>(mut run: impl FnMut() + 'a) -> Side<'a> {
    Box::new(move || {
        let start = ProcessTime::now();
        run();
        start.elapsed()
    })
}

pub fn wall_time<'a>(mut run: impl FnMut() + 'a) -> Side<'a> {
    Box::new(move || {
        let start = Instant::now();
        run();
        start.elapsed()
    })
}

/// The CPU time of a run of `session`.
pub fn running(session: &mut Box<dyn Session>) -> Side<'_> {
    cpu_time(|| run(session))
}

/// Words of random bits, the same on every run.
pub fn random_words(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..count).map(|_| rng.u32(..)).collect()
}

pub fn whole(ipus: u32) -> Outcome<Workload> {
    Ok(Workload::new(Geometry::whole(Chip::Gc200, ipus))?)
}

pub fn one_thread() -> Emulator {
    Emulator::default().with_threads(1)
}

pub fn load(emulator: &Emulator, workload: &Workload) -> Outcome<Box<dyn Session>> {
    Ok(emulator.compile(workload, &OptionFlags::new())?.load()?)
}

pub fn run(session: &mut Box<dyn Session>) {
    session.run(0, &mut Streams::new()).expect("the workload runs");
}

/// `steps` of one vertex of `class` on each of the first `tiles`. Each of `fields` gets so many
/// words there, which the host reads and writes under the field's name.
pub fn on_each_tile(
    mut workload: Workload,
    (class, steps): (&str, u64),
    tiles: usize,
    fields: &[(&str, ElementType, usize)],
) -> Outcome<Workload> {
    let mut graph = workload.graph();
    let set = graph.add_compute_set(class);
    let vertices =
        (0..tiles).map(|_| graph.add_vertex(set, class)).collect::<Result<Vec<_>, _>>()?;
    for &(name, element, words) in fields {
        let tensor =
            graph.add_variable(element, &[tiles, 4 * words / element.size() as usize], name)?;
        for (tile, &vertex) in vertices.iter().enumerate() {
            graph.set_vertex_tile(vertex, tile as u32)?;
            graph.set_tile(&tensor.at(tile)?, tile as u32)?;
            graph.connect(vertex.field(name), &tensor.at(tile)?)?;
        }
        graph.add_host_tensor(name, Direction::ToDevice, &tensor)?;
        graph.add_host_tensor(name, Direction::ToHost, &tensor)?;
    }
    workload.set_programs([Program::new().repeat(steps, Program::new().execute(set)).clone()]);
    Ok(workload)
}
