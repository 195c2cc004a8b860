//! Takes one case through a backend.

use serde::{Deserialize, Serialize};
use tremula::case::{Bytes, Case, Observation};
use tremula::{Backend, Bundle, Chip, Description, ErrorKind, Platform, Result};

/// How a case ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// It was loaded, and its calls gave this. A fault is among the things that they can give.
    Observed(Vec<Observation>),
    /// The backend lacks what it needs.
    Skipped(String),
    /// It did not compile or load, or it hung, or the backend crashed.
    Broken(String),
}

/// What a backend made of a case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The machine code of each of its codelets, if they were compiled.
    pub archives: Option<Vec<Bytes>>,
    /// How it ended.
    pub ending: Ending,
}

impl Outcome {
    /// `case` as it ran on `chip`, with the archives in place of its sources. `None` if it did not
    /// get so far.
    pub fn as_run(&self, case: &Case, chip: Chip) -> Option<Case> {
        let archives = self.archives.as_ref()?.iter();
        let mut case = case.clone();
        case.codelets =
            archives.map(|archive| Bundle::of_archive(archive.0.clone()).into()).collect();
        case.chip.get_or_insert(chip);
        Some(case)
    }
}

/// Something that runs cases: any [`Backend`], or a [`Worker`](crate::Worker) that guards one.
pub trait Runner {
    /// What runs them.
    fn description(&self) -> Description;

    /// An error means that no other case can run either, as when no device is free.
    fn run(&mut self, case: &Case) -> Result<Outcome>;
}

impl<B: Backend> Runner for B {
    fn description(&self) -> Description {
        self.describe()
    }

    fn run(&mut self, case: &Case) -> Result<Outcome> {
        let mut archives = None;
        let ending =
            run_case(self, &self.describe(), case, &mut |compiled| archives = Some(compiled))?;
        Ok(Outcome { archives, ending })
    }
}

/// `compiled` gets the archives before anything runs, so that they outlive a hang.
pub(crate) fn run_case(
    backend: &dyn Backend,
    description: &Description,
    case: &Case,
    compiled: &mut dyn FnMut(Vec<Bytes>),
) -> Result<Ending> {
    let mut names = case.codelets.iter().flat_map(|sources| sources.files.keys());
    if description.platform == Platform::Model
        && names.any(|name| name.to_lowercase().ends_with(".s"))
    {
        return Ok(Ending::Skipped("IPUModel runs no assembly".into()));
    }
    let observed = case.workload(description.chip).and_then(|workload| {
        let executable = backend.compile(&workload, &case.engine_options())?;
        compiled(executable.archives().into_iter().map(Bytes).collect());
        case.replay(&mut *executable.load()?)
    });
    match observed {
        Ok(observations) => Ok(Ending::Observed(observations)),
        Err(error) if error.kind() == ErrorKind::DeviceBusy => Err(error),
        Err(error) if error.kind() == ErrorKind::NoDevice => Ok(Ending::Skipped(error.to_string())),
        Err(error) => Ok(Ending::Broken(error.to_string())),
    }
}
