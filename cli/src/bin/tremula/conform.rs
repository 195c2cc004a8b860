//! `tremula conform`

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use tremula::case::Case;
use tremula::{Emulator, Engine, PendingFile};
use tremula_conformance::{
    Band, Ending, Outcome, Recorder, Recording, Reference, Report, Runner, Verdict, Worker, judge,
    read_cases, select, serve, suite,
};

/// The band between counts of cycles that do not both come from this emulator.
const USUAL_PERCENT: u32 = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files of cases, or parts of names such as `exchange` or `f32add` [default: the whole suite,
    /// or the whole recording]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// What runs the cases
    #[arg(long, value_enum, default_value = "jit")]
    backend: Choice,
    /// Another backend or a recording to compare with, besides what the cases expect
    #[arg(long, value_name = "BACKEND|FILE")]
    against: Option<PathBuf>,
    /// Save what the backend gave. An interrupted run goes on from FILE.partial
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Write the report as JSON too
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as JUnit's XML too
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// How far cycles may be from those of --against [default: 0 between engines, or else 10]
    #[arg(long, value_name = "PERCENT")]
    cycle_band: Option<u32>,
    /// How long a case may take, with its compiling
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Print the names of the cases, and run nothing
    #[arg(long)]
    list: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Choice {
    /// The emulator, translating all code at once
    Jit,
    /// The emulator's reference engine
    Interpreter,
    /// The IPUs of the Poplar SDK in the environment
    Poplar,
    /// That SDK's IPUModel, of the chip that TREMULA_TARGET names
    PoplarModel,
}

impl Choice {
    fn is_emulator(self) -> bool {
        matches!(self, Choice::Jit | Choice::Interpreter)
    }

    fn start(self, timeout: u32) -> Result<Worker> {
        let name =
            self.to_possible_value().context("every backend has a name")?.get_name().to_owned();
        let own = std::env::current_exe().context("cannot find this program")?;
        let helper = own.with_file_name("tremula-poplar");
        ensure!(
            self.is_emulator() || helper.exists(),
            "the Poplar backend has not been built. With a Poplar SDK in the environment, \
             `./x conform` in Tremula's checkout builds it and takes these same arguments"
        );
        let command = match self.is_emulator() {
            true => vec![own.into(), "conform-worker".into(), name.clone().into()],
            false => vec![helper.into(), name.clone().into()],
        };
        Worker::start(command, Duration::from_secs(timeout.into()))
            .with_context(|| format!("backend {name}"))
    }
}

/// `tremula conform-worker`, which `tremula conform` starts.
pub fn work(choice: Choice) -> ! {
    let engine = if choice == Choice::Interpreter { Engine::Interpreter } else { Engine::EagerJit };
    serve(
        Emulator::chip_from_env()
            .and(Emulator::from_env())
            .map(|emulator| emulator.with_engine(engine)),
    )
}

/// The cases that `patterns` choose from `known`, and those of the files among them.
fn choose(patterns: &[String], known: Vec<Case>) -> Result<Vec<Case>> {
    let (files, names): (Vec<_>, Vec<_>) =
        patterns.iter().partition(|pattern| Path::new(pattern).is_file());
    if let Some(unknown) = names.iter().find(|name| !known.iter().any(|case| select(name, case))) {
        bail!("{unknown:?} is not a file, and no case is called that; --list shows the names");
    }
    let is_chosen =
        |case: &Case| patterns.is_empty() || names.iter().any(|name| select(name, case));
    let mut cases: Vec<Case> = known.into_iter().filter(is_chosen).collect();
    for file in files {
        cases.extend(read_cases(file.as_ref())?);
    }
    let mut seen = BTreeSet::new();
    if let Some(again) = cases.iter().find(|case| !seen.insert(&case.name)) {
        bail!("two cases are called {:?}", again.name);
    }
    Ok(cases)
}

/// The backend under test, and its recording.
struct Subject {
    worker: Worker,
    recorder: Option<Recorder>,
    resumed: usize,
}

impl Subject {
    fn run(&mut self, case: &Case) -> Result<Outcome> {
        if let Some(outcome) = self.recorder.as_ref().and_then(|recorder| recorder.earlier(case)) {
            self.resumed += 1;
            return Ok(outcome.clone());
        }
        let outcome = self.worker.run(case)?;
        self.recorder.iter_mut().try_for_each(|recorder| recorder.add(case, &outcome))?;
        Ok(outcome)
    }
}

enum Against {
    Nothing,
    Backend(Choice, Worker),
    Recording(Recording),
}

impl Against {
    /// The outcome of the subject, and then that of the other side. Where the SDK compiles a case,
    /// the emulator runs the same machine code.
    fn run(&mut self, case: &Case, subject: &mut Subject) -> Result<(Outcome, Option<Ending>)> {
        let same_code = |outcome: &Outcome, runner: &Worker| {
            outcome.as_run(case, runner.description().chip).unwrap_or(case.clone())
        };
        Ok(match self {
            Against::Nothing => (subject.run(case)?, None),
            Against::Backend(choice, other) if choice.is_emulator() => {
                let outcome = subject.run(case)?;
                let ending = other.run(&same_code(&outcome, &subject.worker))?.ending;
                (outcome, Some(ending))
            }
            Against::Backend(_, other) => {
                let reference = other.run(case)?;
                (subject.run(&same_code(&reference, other))?, Some(reference.ending))
            }
            Against::Recording(recording) => {
                let entry = recording.entries.iter().rfind(|entry| entry.case.name == case.name);
                let entry =
                    entry.with_context(|| format!("the recording has no case {:?}", case.name))?;
                let ending = entry.outcome.ending.clone();
                match entry.outcome.as_run(&entry.case, recording.description.chip) {
                    Some(as_run) => (subject.run(&as_run)?, Some(ending)),
                    None => (Outcome { archives: None, ending }, None),
                }
            }
        })
    }
}

/// The chosen cases as the recording has them, each once.
fn recorded(patterns: &[String], recording: &Recording) -> Result<Vec<Case>> {
    let mut seen = BTreeSet::new();
    let mut latest: Vec<Case> = recording
        .entries
        .iter()
        .rev()
        .map(|entry| entry.case.clone())
        .filter(|case| seen.insert(case.name.clone()))
        .collect();
    latest.reverse();
    let chosen = choose(patterns, latest.clone())?.into_iter().map(|case| {
        let found = latest.iter().find(|known| known.name == case.name).cloned();
        found.with_context(|| format!("the recording has no case {:?}", case.name))
    });
    chosen.collect()
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let other =
        arguments.against.as_ref().and_then(|name| Choice::from_str(name.to_str()?, false).ok());
    let path = arguments.against.as_ref().filter(|_| other.is_none());
    let recording = path
        .map(|path| Recording::read(path))
        .transpose()
        .context("--against takes a backend or a recording")?;
    let cases = match &recording {
        Some(recording) => recorded(&arguments.cases, recording)?,
        None => choose(&arguments.cases, suite()?)?,
    };
    ensure!(!cases.is_empty(), "there are no cases to run");
    if arguments.list {
        return crate::print(
            &cases.iter().map(|case| format!("{}\n", case.name.escape_debug())).collect::<String>(),
        );
    }
    if recording.as_ref().is_some_and(|recording| !recording.finished) {
        eprintln!(
            "tremula: warning: the recording was cut short, and only the cases that it has are run"
        );
    }
    let json = arguments.json.as_ref().map(PendingFile::create).transpose()?;
    let junit = arguments.junit.as_ref().map(PendingFile::create).transpose()?;

    let worker = arguments.backend.start(arguments.timeout)?;
    let (mut against, description) = match (other, recording) {
        (Some(choice), _) => {
            let worker = choice.start(arguments.timeout)?;
            let description = worker.description();
            (Against::Backend(choice, worker), Some(description))
        }
        (None, Some(recording)) => {
            let description = recording.description.clone();
            (Against::Recording(recording), Some(description))
        }
        (None, None) => (Against::Nothing, None),
    };
    let name = path
        .map_or(description.as_ref().map_or(String::new(), |other| other.backend.clone()), |_| {
            "the recording".into()
        });
    let both_engines = arguments.backend.is_emulator() && other.is_some_and(Choice::is_emulator);
    let usual = if both_engines { Band::Exact } else { Band::Percent(USUAL_PERCENT) };
    let band = arguments.cycle_band.map_or(usual, Band::Percent);
    let mut report = Report::new(worker.description(), description);
    let recorder =
        arguments.record.as_ref().map(|path| Recorder::open(path, &report.backend)).transpose()?;
    let mut subject = Subject { worker, recorder, resumed: 0 };

    let style = ProgressStyle::with_template(
        "{bar:30} {pos}/{len}, {prefix} failed, {eta} left: {wide_msg}",
    )?;
    let progress = ProgressBar::new(cases.len() as u64).with_style(style);
    for (done, case) in cases.iter().enumerate() {
        progress.set_prefix(report.count(Verdict::Failed).to_string());
        progress.set_message(case.name.escape_debug().to_string());
        let (outcome, ending) =
            against.run(case, &mut subject).inspect_err(|_| progress.abandon())?;
        let reference = ending.as_ref().map(|ending| Reference { name: &name, ending, band });
        report.cases.push(judge(case, &outcome, reference));
        progress.inc(1);
        if (done + 1) % 100 == 0 && !std::io::stderr().is_terminal() {
            eprintln!("{} of {} cases done", done + 1, cases.len());
        }
    }
    progress.finish_and_clear();

    if subject.resumed > 0 {
        eprintln!("{} cases were taken from the unfinished recording", subject.resumed);
    }
    subject.recorder.map(Recorder::finish).transpose()?;
    json.map(|file| file.finish(report.json().as_bytes())).transpose()?;
    junit.map(|file| file.finish(report.junit().as_bytes())).transpose()?;
    crate::print(&report.text())?;
    let failed = report.count(Verdict::Failed);
    ensure!(failed == 0, "{failed} of {} cases failed", cases.len());
    Ok(())
}
