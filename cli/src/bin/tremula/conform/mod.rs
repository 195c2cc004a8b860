//! `tremula conform`

mod cases;
mod sides;

use cases::{choose, recorded};
use sides::{Against, Subject};
pub use sides::{Choice, work};
use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use tremula::PendingFile;
use tremula_conformance::{
    Band, Recorder, Recording, Reference, Report, Runner, Verdict, judge, suite,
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
