//! The backend under test, and what it is compared with.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::time::Duration;
use tremula::case::Case;
use tremula::{Emulator, Engine};
use tremula_conformance::{Ending, Outcome, Recorder, Recording, Runner, Worker, serve};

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
    pub fn is_emulator(self) -> bool {
        matches!(self, Choice::Jit | Choice::Interpreter)
    }

    pub fn start(self, timeout: u32) -> Result<Worker> {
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

/// The backend under test, and its recording.
pub struct Subject {
    pub worker: Worker,
    pub recorder: Option<Recorder>,
    pub resumed: usize,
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

pub enum Against {
    Nothing,
    Backend(Choice, Worker),
    Recording(Recording),
}

impl Against {
    /// The outcome of the subject, and then that of the other side. Where the SDK compiles a case,
    /// the emulator runs the same machine code.
    pub fn run(&mut self, case: &Case, subject: &mut Subject) -> Result<(Outcome, Option<Ending>)> {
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
