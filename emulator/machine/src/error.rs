//! Why a program cannot be loaded or does not finish.

use crate::HostError;
use tremula_image::{InvalidExecutable, Stream};
use tremula_observe::{BadOption, Fault};

/// What the machine reports.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("{0}")]
    Fault(Box<Fault>),
    #[error(
        "host sync timed out: the device was silent for longer than target.hostSyncTimeout\n{0}"
    )]
    HostTimeout(Box<Fault>),
    #[error("the program aborted: {0}")]
    Abort(String),
    #[error("{0}")]
    Host(HostError),
    #[error(transparent)]
    Invalid(#[from] InvalidExecutable),
    #[error("there is no program {index}: the executable has {programs}")]
    NoSuchProgram { index: usize, programs: usize },
    #[error("{what} has {expected} bytes, and the host's buffer has {found}")]
    BufferSize { what: String, expected: u64, found: u64 },
    #[error(transparent)]
    BadOption(#[from] BadOption),
    #[error("the host cannot provide {what}: {reason}")]
    Resources { what: &'static str, reason: String },
    #[error("{0} cannot work across MPI ranks: use one rank, or a device of one IPU")]
    NotAcrossRanks(String),
    #[error("{0}")]
    Job(String),
}

impl Error {
    /// What the other ranks end a run with, when rank 0 has the reason. Nobody is shown it.
    pub(crate) fn elsewhere() -> Error {
        Error::Job("another rank has ended the run".into())
    }

    /// Whether the host's buffer for `what` has as many bytes as are `expected`.
    pub(crate) fn check_buffer(
        what: impl FnOnce() -> String,
        expected: u64,
        found: u64,
    ) -> Result<(), Error> {
        if expected == found {
            Ok(())
        } else {
            Err(Error::BufferSize { what: what(), expected, found })
        }
    }

    /// The same for one transfer of `stream`.
    pub(crate) fn check_stream(stream: &Stream, found: u64) -> Result<(), Error> {
        Error::check_buffer(|| format!("stream `{}`", stream.name), stream.bytes(), found)
    }
}
