//! `tremula profile`: profiles a program, or compares two profiles.

use crate::launch;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use tremula::profile::{Comparison, JSON_FILE, PAGE_FILE, Profile, TRACE_FILE, Verbosity};

const ENGINE_OPTIONS: &str = "POPLAR_ENGINE_OPTIONS";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the profile, its trace and its page
    #[arg(short, long, value_name = "FOLDER", default_value = "profile", conflicts_with = "diff")]
    output: PathBuf,
    /// Compare two profiles, each given as its folder or its JSON file
    #[arg(long, num_args = 2, value_names = ["BEFORE", "AFTER"], action = clap::ArgAction::Set)]
    diff: Vec<PathBuf>,
    /// With --diff, fail if total cycles or the fullest tile grew by more than this
    #[arg(long, value_name = "PERCENT", conflicts_with = "program", value_parser = percentage)]
    fail_above: Option<f64>,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, required_unless_present = "diff", conflicts_with = "diff")]
    program: Vec<OsString>,
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("expected a number from 0 up")
}

pub fn run(arguments: &Arguments) -> Result<()> {
    match &arguments.diff[..] {
        [before, after] => compare(before, after, arguments.fail_above),
        _ => record(&arguments.program, &arguments.output),
    }
}

fn compare(before: &Path, after: &Path, limit: Option<f64>) -> Result<()> {
    let (before, after) = (Profile::open(before)?, Profile::open(after)?);
    let comparison = Comparison::new(&before, &after);
    crate::print(&comparison.to_string())?;
    let Some(limit) = limit else { return Ok(()) };
    ensure!(
        before.execution.is_some() == after.execution.is_some(),
        "only one of the profiles has a run"
    );
    let regressions = comparison.regressions(limit);
    ensure!(regressions.is_empty(), "{}", regressions.join("; "));
    Ok(())
}

fn record(program: &[OsString], folder: &Path) -> Result<()> {
    let absolute =
        std::path::absolute(folder).with_context(|| format!("cannot use the folder {folder:?}"))?;
    let given = std::env::var(ENGINE_OPTIONS).ok().filter(|json| !json.is_empty());
    let mut options =
        tremula::options_from_json(given.as_deref().unwrap_or("{}")).context(ENGINE_OPTIONS)?;
    options.insert("autoReport.outputExecutionProfile".into(), "true".into());
    options.insert(
        "autoReport.directory".into(),
        absolute.to_str().context("the folder's name is not UTF-8")?.into(),
    );

    // Every save makes a new file, so an old profile cannot pass for this run's.
    let identity = || {
        folder
            .join(JSON_FILE)
            .metadata()
            .ok()
            .map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
    };
    let (name, old) = (program[0].display(), identity());
    let mut command = launch::with_source_lines(program);
    command.env(ENGINE_OPTIONS, serde_json::to_string(&options)?);
    let status = command.status().map_err(|error| launch::failure(&program[0], error))?;
    let written = identity() != old;
    if written {
        let (profile, brief) = (Profile::open(folder)?, Verbosity::default());
        eprint!("\n{}{}", profile.graph_summary(brief), profile.execution_summary(brief));
        eprintln!(
            "\nOpen {}. {TRACE_FILE} beside it is for Perfetto.",
            folder.join(PAGE_FILE).display()
        );
    }
    ensure!(status.success(), "{name} ended with {status}");
    ensure!(written, "{name} wrote no profile: it made no engine with Tremula's libraries");
    Ok(())
}
