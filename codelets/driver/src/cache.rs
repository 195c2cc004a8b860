//! Keeps what each source compiled to. The key covers the compiler, the flags and the source;
//! the entry lists the headers that were read, with their hashes, and the places where a new file
//! would be read instead.

use crate::sealed::{self, digest};
use crate::translate::Source;
use crate::{Archive, BUILD, Error, Options, Report, store};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Serialize, Deserialize)]
struct Entry {
    archive: Archive,
    warnings: String,
    dependencies: Vec<(PathBuf, Option<[u8; 32]>)>,
    /// With whether each held a file.
    places: Vec<(PathBuf, bool)>,
}

fn hash(path: &Path) -> Option<[u8; 32]> {
    std::fs::read(path).ok().map(|bytes| blake3::hash(&bytes).into())
}

pub fn compile(source: &Source, options: &Options) -> Result<Report<Archive>, Error> {
    let key = digest(&(
        &source.name,
        &source.bytes,
        options.architectures(),
        &options.optimisation,
        &options.clang,
    ))?;
    let name = format!("codelets-{BUILD}/{key}");
    let current = |entry: &Entry| {
        entry.dependencies.iter().all(|(path, known)| hash(path) == *known)
            && entry.places.iter().all(|(path, held)| path.is_file() == *held)
    };
    if let Some(entry) = sealed::find(&name, current) {
        let dependencies = entry.dependencies.into_iter().map(|dependency| dependency.0).collect();
        return Ok(Report { product: entry.archive, warnings: entry.warnings, dependencies });
    }
    let started = std::time::SystemTime::now();
    let (mut report, places) = source.compile(options)?;
    let dependencies = report.dependencies.iter().map(|path| (path.clone(), hash(path))).collect();
    // A file that changed meanwhile may not be what clang read.
    let changed = |path: &PathBuf| {
        path.metadata().and_then(|file| file.modified()).is_ok_and(|time| time > started)
    };
    if !report.dependencies.iter().chain(&places).any(changed) {
        let entry = Entry {
            archive: report.product.clone(),
            warnings: report.warnings.clone(),
            dependencies,
            places: places.iter().map(|path| (path.clone(), path.is_file())).collect(),
        };
        // With an SDK tree, compiling needs no writable folder.
        if let Err(error) = store::put(&name, &sealed::seal(&entry)?) {
            report.warnings += &format!("warning: the result is not cached: {error}\n");
        }
    }
    Ok(report)
}
