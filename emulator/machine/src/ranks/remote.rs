//! A device on the ranks of a job, as the user's program sees it.

use super::partition::Partition;
use super::protocol::{
    Answer, Event, Failure, GREETING, Hello, JOB_VARIABLE, Line, Request, Ticket, Verdict,
};
use super::share::{self, Settings};
use crate::interrupt::{Catcher, INTERRUPTED};
use crate::{Cycles, Error, Host, Options, Profile, Record, memory};
use serde_bytes::ByteBuf;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use tremula_image::Executable;

/// How often a run looks whether it has been interrupted.
const POLL: Duration = Duration::from_millis(20);

/// Does what a [`Machine`](crate::Machine) does, with the same results and cycles.
pub struct Remote {
    executable: Arc<Executable>,
    line: Line,
    alarm: Line,
    runs: u64,
    fault_file: Option<PathBuf>,
    process: u32,
}

/// Why the host has ended a run: its error, or its panic.
type Refusal = std::thread::Result<Error>;

fn lost(_: io::Error) -> Error {
    Error::Job("the MPI job has ended, and the device with it".into())
}

fn address() -> Option<String> {
    std::env::var(JOB_VARIABLE).ok().filter(|address| !address.is_empty())
}

fn call(hello: Hello) -> Result<Line, Error> {
    let socket = SocketAddr::from_abstract_name(address().unwrap_or_default())
        .and_then(|address| UnixStream::connect_addr(&address));
    let unreachable =
        || Error::Job(format!("{JOB_VARIABLE} names no MPI job that is running here"));
    let mut line = socket.map(Line::new).ok().filter(Line::is_trusted).ok_or_else(unreachable)?;
    let greeting: String = line.receive().map_err(lost)?;
    if greeting != GREETING {
        let reason = format!("`tremula mpi` is {greeting}, and the program has {GREETING}");
        return Err(Error::Job(reason));
    }
    line.send(&hello).map_err(lost)?;
    Ok(line)
}

impl Remote {
    /// Whether this process is part of a job, and `executable` has several IPUs for it to share out.
    pub fn suits(executable: &Executable) -> bool {
        executable.geometry.ipus > 1 && address().is_some()
    }

    /// Loads `executable` onto the job. It `records` as after [`start_record`](crate::Machine::start_record).
    pub fn load(
        executable: Arc<Executable>,
        options: &Options,
        records: bool,
    ) -> Result<Remote, Error> {
        executable.validate()?;
        let settings = Settings::new(options, records)?;
        let mut line = call(Hello::Device)?;
        let ticket: Ticket = line.receive().map_err(lost)?;
        let alarm = call(Hello::Alarm(ticket))?;
        let partition = Partition { geometry: executable.geometry, ranks: ticket.ranks };
        for share in share::cut(&executable, partition, &settings) {
            line.send(&ByteBuf::from(share)).map_err(lost)?;
        }
        line.receive::<Verdict>().map_err(lost)??;
        let (fault_file, process) = (options.observe.fault_file.clone(), std::process::id());
        Ok(Remote { executable, line, alarm, runs: 0, fault_file, process })
    }

    /// What was loaded.
    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    fn ask(&mut self, request: Request) -> Result<(), Error> {
        if self.process != std::process::id() {
            return Err(Error::NotAcrossRanks("an engine that a forked process inherits".into()));
        }
        self.line.send(&request).map_err(lost)
    }

    /// Sources and the file for faults are where the program is, which rank 0 need not be.
    fn localise(&self, mut failure: Failure) -> Error {
        if let Failure::Fault(fault) | Failure::HostTimeout(fault) = &mut failure {
            fault.quote_source();
            fault.save(self.fault_file.as_deref());
        }
        failure.into()
    }

    /// Runs the program of that index to its end, and returns what that took.
    pub fn run(&mut self, program: usize, host: &mut dyn Host) -> Result<Cycles, Error> {
        let own = host.interrupt();
        let _catcher = own.is_none().then(Catcher::new);
        let mut interrupt = Some(own.as_deref().unwrap_or(&INTERRUPTED));
        self.runs += 1;
        self.ask(Request::Run { program, name: host.run_name(), number: self.runs })?;
        let mut refusal: Option<Refusal> = None;
        let outcome = loop {
            if interrupt.take_if(|flag| flag.load(Relaxed)).is_some() {
                self.alarm.send(&self.runs).map_err(lost)?;
            }
            if !self.line.wait(POLL) {
                continue;
            }
            let event = match self.line.receive().map_err(lost)? {
                Event::Ended(outcome) => break outcome,
                event => event,
            };
            if let Some(reason) = self.serve(event, host).map_err(lost)? {
                self.alarm.send(&self.runs).map_err(lost)?;
                refusal.get_or_insert(reason);
            }
        };
        match refusal {
            Some(reason) => Err(reason.unwrap_or_else(|panic| resume_unwind(panic))),
            None => outcome.map_err(|failure| self.localise(failure)),
        }
    }

    /// Whatever `host` does, the line is left in step.
    fn serve(&mut self, event: Event, host: &mut dyn Host) -> io::Result<Option<Refusal>> {
        let (index, is_input) = match event {
            Event::Input(index) => (index, true),
            Event::Output(index) => (index, false),
            Event::Print(text) => return Ok(guarded(|| host.print(&text)).err().map(Err)),
            Event::Warning(text) => return Ok(guarded(|| host.warn(&text)).err().map(Err)),
            Event::Ended(_) => return Ok(None),
        };
        let (stream, line) = (&self.executable.streams[index as usize], &mut self.line);
        let (expected, mut found, mut moved) = (stream.bytes(), 0, None);
        let mut fits = |buffer: &[u8]| {
            found = buffer.len() as u64;
            found == expected
        };
        let served = guarded(|| match is_input {
            true => host.input(index, &mut |buffer| {
                moved = fits(buffer)
                    .then(|| line.send(&Answer::Bytes).and_then(|()| line.send_bytes(buffer)));
            }),
            false => host.output(index, &mut |buffer| {
                moved = fits(buffer).then(|| line.0.read_exact(buffer));
            }),
        });
        if moved.transpose()?.is_none() && !is_input {
            skip(line, expected)?;
        }
        let refusal = match served {
            Ok(Ok(())) => Error::check_stream(stream, found).err().map(Ok),
            Ok(Err(error)) => Some(Ok(Error::Host(error))),
            Err(panic) => Some(Err(panic)),
        };
        line.send(&Answer::Served(refusal.is_none()))?;
        Ok(refusal)
    }

    /// Copies the host tensor of that index into `buffer`.
    pub fn read(&mut self, tensor: usize, buffer: &mut [u8]) -> Result<(), Error> {
        self.check(tensor, buffer)?;
        self.ask(Request::Read(tensor))?;
        if let Err(failure) = self.line.receive::<Verdict>().map_err(lost)? {
            skip(&mut self.line, buffer.len() as u64).map_err(lost)?;
            return Err(self.localise(failure));
        }
        self.line.0.read_exact(buffer).map_err(lost)
    }

    /// Copies `buffer` into the host tensor of that index.
    pub fn write(&mut self, tensor: usize, buffer: &[u8]) -> Result<(), Error> {
        self.check(tensor, buffer)?;
        self.ask(Request::Write(tensor))?;
        self.line.send_bytes(buffer).map_err(lost)?;
        Ok(self.line.receive::<Verdict>().map_err(lost)??)
    }

    fn check(&self, tensor: usize, buffer: &[u8]) -> Result<(), Error> {
        let expected = memory::bytes(&self.executable.host_tensors[tensor].regions);
        Error::check_buffer(|| "the tensor".into(), expected as u64, buffer.len() as u64)
    }

    /// What has run while profiling was on, and the record of that if one is kept.
    pub fn profile(&mut self) -> Result<(Profile, Option<Record>), Error> {
        self.ask(Request::Profile)?;
        self.line.receive().map_err(lost)
    }

    /// Forgets what has run so far. A failure shows in the next call that can report one.
    pub fn reset_profile(&mut self) {
        _ = self.ask(Request::ResetProfile);
    }

    /// Whether later runs count in the profile. At first they do.
    pub fn set_profiling(&mut self, on: bool) {
        _ = self.ask(Request::SetProfiling(on));
    }
}

fn guarded<T>(callback: impl FnOnce() -> T) -> std::thread::Result<T> {
    catch_unwind(AssertUnwindSafe(callback))
}

fn skip(line: &mut Line, bytes: u64) -> io::Result<()> {
    io::copy(&mut line.0.by_ref().take(bytes), &mut io::sink()).map(drop)
}

impl Drop for Remote {
    /// Closing would not free the ranks while a forked process had the sockets too.
    fn drop(&mut self) {
        if self.process == std::process::id() {
            _ = [&self.line, &self.alarm].map(|line| line.0.get_ref().shutdown(Shutdown::Both));
        }
    }
}
