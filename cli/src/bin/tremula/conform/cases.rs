//! Which cases the arguments choose.

use anyhow::{Context, Result, bail};
use std::collections::BTreeSet;
use std::path::Path;
use tremula::case::Case;
use tremula_conformance::{Recording, read_cases, select};

/// The cases that `patterns` choose from `known`, and those of the files among them.
pub fn choose(patterns: &[String], known: Vec<Case>) -> Result<Vec<Case>> {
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

/// The chosen cases as the recording has them, each once.
pub fn recorded(patterns: &[String], recording: &Recording) -> Result<Vec<Case>> {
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
