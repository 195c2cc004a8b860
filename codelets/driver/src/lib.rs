//! `popc` as a library: the toolchain, vertex discovery and the cache.
//!
//! A pinned clang preprocesses, checks and optimises each source for a stand-in target. Our back
//! end and assembler then make its object, and clang's debug metadata describes its vertices.

mod bundle;
mod cache;
mod clang;
mod error;
mod eviction;
mod library;
mod options;
mod popc;
mod rewrite;
mod sdk;
mod sealed;
mod shadows;
mod store;
mod translate;
mod vertices;
mod wheel;

pub use bundle::Bundle;
pub use error::Error;
pub use library::runtime;
pub use options::{Action, Command, DependencyFile, Options};
pub use popc::Popc;
use rayon::prelude::*;
pub use sdk::{Places, install};
pub use sealed::cached;
use std::path::{Path, PathBuf};
use translate::Source;
pub use translate::Stage;
pub use tremula_object::{Arch, Archive};

/// Identifies this build of the compiler and its runtime.
pub const BUILD: &str = env!("TREMULA_COMPILER_BUILD");

/// Something to compile. Its name's extension gives its language.
#[derive(Clone, Debug)]
pub enum Input {
    /// A source, or a `.gp` archive.
    File(PathBuf),
    /// A source in memory.
    Source {
        /// What messages call it.
        name: String,
        /// Its content.
        text: String,
    },
}

/// What a compilation gives, with what it has to say.
#[derive(Clone, Debug, Default)]
pub struct Report<T> {
    /// The result.
    pub product: T,
    /// Warnings, as they should be shown.
    pub warnings: String,
    /// The files that were read, apart from our own headers.
    pub dependencies: Vec<PathBuf>,
}

/// Compiles sources and merges them with archives.
pub fn compile(inputs: &[Input], options: &Options) -> Result<Archive, Error> {
    compile_with_report(inputs, options).map(|report| report.product)
}

/// [`compile`], keeping the warnings and the list of files read.
pub fn compile_with_report(inputs: &[Input], options: &Options) -> Result<Report<Archive>, Error> {
    let reports: Vec<_> = inputs.par_iter().map(|input| compile_one(input, options)).collect();
    let mut all = Report::<Vec<Archive>>::default();
    for report in reports {
        let report = report?;
        all.product.push(report.product);
        all.warnings += &report.warnings;
        all.dependencies.extend(report.dependencies);
    }
    Ok(Report {
        product: Archive::merge(all.product)?,
        warnings: all.warnings,
        dependencies: all.dependencies,
    })
}

fn compile_one(input: &Input, options: &Options) -> Result<Report<Archive>, Error> {
    match input {
        Input::File(path) if path.extension().is_some_and(|extension| extension == "gp") => {
            let mut archive = Archive::read(&read(path)?, &path.to_string_lossy())?;
            archive.targets.retain(|target| options.architectures().contains(&target.object.arch));
            Ok(Report {
                product: archive,
                warnings: String::new(),
                dependencies: vec![path.clone()],
            })
        }
        _ => cache::compile(&Source::new(input)?, options),
    }
}

/// The text of one source after some stage, for the first of the targets.
pub fn translate(input: &Input, options: &Options, stage: Stage) -> Result<Report<String>, Error> {
    Source::new(input)?.text_after(stage, options, options.architectures()[0])
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|source| Error::Read { path: path.to_owned(), source })
}
