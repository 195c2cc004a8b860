//! What the user's program and rank 0 say to each other, over a local socket.
//!
//! For each device the program opens two lines. On the first it sends [`Hello::Device`], reads a
//! [`Ticket`], sends each rank's share from the last to the first, and reads a [`Verdict`]. Then it
//! sends [`Request`]s. On the second it sends the number of any run that is to stop. The bytes of
//! streams and tensors go as they are, after the value that announces them.

use crate::{Cycles, Error, Fault};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;
use tremula_observe::BadOption;

/// The variable of the environment that names the socket of the job that a program is part of.
pub const JOB_VARIABLE: &str = "TREMULA_JOB";

/// Rank 0 sends this first on each line. Its number rises with any change to what is sent.
pub const GREETING: &str = concat!("Tremula ", env!("CARGO_PKG_VERSION"), ", protocol 1");

#[derive(Serialize, Deserialize)]
pub enum Hello {
    Device,
    Alarm(Ticket),
}

/// A device that is being loaded.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ticket {
    pub ranks: u32,
    /// The link that it has to itself.
    pub channel: usize,
    /// Counts the devices of the job, from one.
    pub device: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered by [`Event`]s.
    Run {
        program: usize,
        name: String,
        number: u64,
    },
    /// The host tensor of that index. Answered by a [`Verdict`] and then, even if that is bad, its bytes.
    Read(usize),
    /// Followed by its bytes, and answered by a [`Verdict`].
    Write(usize),
    SetProfiling(bool),
    ResetProfile,
    /// Answered by the totals and the record.
    Profile,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The program answers with [`Answer::Bytes`], if it has them, and [`Answer::Served`].
    Input(u32),
    /// Followed by the stream's bytes, and answered by [`Answer::Served`].
    Output(u32),
    Print(ByteBuf),
    Warning(String),
    Ended(Result<Cycles, Failure>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// Followed by the stream's bytes.
    Bytes,
    /// If not, the run ends, and the program knows why.
    Served(bool),
}

pub type Verdict = Result<(), Failure>;

/// An [`Error`], with as much of its structure as callers act on.
#[derive(Serialize, Deserialize)]
pub enum Failure {
    Fault(Box<Fault>),
    HostTimeout(Box<Fault>),
    Abort(String),
    BadOption(String),
    NotAcrossRanks(String),
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error {
            Error::Fault(fault) => Failure::Fault(fault),
            Error::HostTimeout(fault) => Failure::HostTimeout(fault),
            Error::Abort(message) => Failure::Abort(message),
            Error::BadOption(BadOption(message)) => Failure::BadOption(message),
            Error::NotAcrossRanks(what) => Failure::NotAcrossRanks(what),
            other => Failure::Other(other.to_string()),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Fault(fault) => Error::Fault(fault),
            Failure::HostTimeout(fault) => Error::HostTimeout(fault),
            Failure::Abort(message) => Error::Abort(message),
            Failure::BadOption(message) => BadOption(message).into(),
            Failure::NotAcrossRanks(what) => Error::NotAcrossRanks(what),
            Failure::Other(message) => Error::Job(message),
        }
    }
}

/// One end of a connection.
pub struct Line(pub BufReader<UnixStream>);

impl Line {
    pub fn new(socket: UnixStream) -> Line {
        Line(BufReader::new(socket))
    }

    pub fn send(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.send_bytes(&super::link::encode(value))
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        rmp_serde::from_read(&mut self.0).map_err(io::Error::other)
    }

    /// Whether there is something to read, or the other end has gone, within `time`.
    pub fn wait(&self, time: Duration) -> bool {
        let mut one =
            libc::pollfd { fd: self.0.get_ref().as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one entry, as the count says.
        !self.0.buffer().is_empty() || unsafe { libc::poll(&mut one, 1, time.as_millis() as _) } > 0
    }

    /// Whether the other end is a process of this user, or of root. The socket has no file whose
    /// permissions could see to that.
    pub fn is_trusted(&self) -> bool {
        let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: 0 };
        let (socket, mut size) = (self.0.get_ref().as_raw_fd(), size_of_val(&peer) as _);
        // SAFETY: the option is a `ucred`, for which there is room, and `geteuid` needs nothing.
        unsafe {
            let place = (&raw mut peer).cast();
            libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, place, &mut size);
            [0, libc::geteuid()].contains(&peer.uid)
        }
    }
}
