//! Why codelets could not be compiled.

use std::io;
use std::path::{Path, PathBuf};

/// A failure of the driver.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The flags or the kinds of input make no sense.
    #[error("{0}")]
    Usage(String),
    /// An input cannot be read.
    #[error("cannot read {}: {source}", .path.display())]
    Read {
        /// The input.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The cache cannot be written. This says where and why.
    #[error("{0}; TREMULA_CACHE can name another folder for the cache")]
    Cache(String),
    /// Another file cannot be written.
    #[error("cannot write {}: {source}", .path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// The pinned clang cannot be had or run.
    #[error("{0}")]
    Toolchain(String),
    /// A source does not compile. This is the whole message, with its file and line.
    #[error("{}", .0.trim_end())]
    Compile(String),
    /// An input is not an archive of codelets.
    #[error(transparent)]
    Archive(#[from] tremula_object::ReadError),
    /// The inputs do not fit together.
    #[error(transparent)]
    Link(#[from] tremula_object::LinkError),
}

impl Error {
    pub(crate) fn in_cache(self) -> Error {
        if matches!(self, Error::Write { .. }) { Error::Cache(self.to_string()) } else { self }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Error {
        move |source| Error::Write { path: path.to_owned(), source }
    }
}
