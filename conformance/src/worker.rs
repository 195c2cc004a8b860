//! A backend in a process of its own, so that a case which hangs or crashes costs only itself.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tremula::case::{Bytes, Case, Failure};
use tremula::graph::error;
use tremula::{Backend, Description, Error, Result};

use crate::runner::run_case;
use crate::{Ending, Outcome, Runner};

/// Starts each answer, since an SDK may write to standard output too.
const MARK: &str = "\u{1e}tremula ";

/// Finding the devices is no part of any case, and has this long at least.
const START_UP: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Answer {
    Ready(Description),
    Compiled(Vec<Bytes>),
    Ended(Ending),
    Fatal(Failure),
}

/// The whole life of a worker's process: runs the cases on standard input until that ends.
pub fn serve(backend: Result<impl Backend>) -> ! {
    let answer = |answer: Answer| {
        let json = serde_json::to_string(&answer).expect("plain data always serialises");
        // If nobody listens, standard input ends too.
        let _ = writeln!(std::io::stdout(), "{MARK}{json}");
    };
    let (sender, cases) = mpsc::channel();
    // The process must end with its parent even while a case hangs.
    let listen = move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|line| drop(sender.send(line)));
        drop(sender);
        std::thread::sleep(Duration::from_secs(5));
        std::process::exit(1)
    };
    let served = backend.and_then(|backend| {
        let description = backend.describe();
        answer(Answer::Ready(description.clone()));
        std::thread::spawn(listen);
        cases.into_iter().try_for_each(|line: String| {
            let ending = match serde_json::from_str(&line) {
                Ok(case) => run_case(&backend, &description, &case, &mut |archives| {
                    answer(Answer::Compiled(archives))
                })?,
                Err(e) => {
                    Ending::Broken(format!("the backend's process cannot read the case: {e}"))
                }
            };
            answer(Answer::Ended(ending));
            Ok(())
        })
    });
    let failure = served.err().map(|error| answer(Answer::Fatal(error.into())));
    std::process::exit(failure.is_some().into())
}

/// Runs cases in a program that calls [`serve`], and starts it again after a hang or a crash.
pub struct Worker {
    command: Vec<OsString>,
    timeout: Duration,
    description: Description,
    process: Option<Process>,
}

struct Process {
    child: Child,
    answers: Receiver<Answer>,
}

impl Process {
    fn start(command: &[OsString], timeout: Duration) -> Result<(Process, Description)> {
        let [program, arguments @ ..] = command else {
            return Err(error!(Runtime, "a worker needs a program"));
        };
        let name = program.display();
        let child = Command::new(program)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut child = child.map_err(|e| error!(Runtime, "cannot run {name}: {e}"))?;
        let (output, (sender, answers)) =
            (child.stdout.take().expect("it is piped"), mpsc::channel());
        std::thread::spawn(move || {
            for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                match line.split_once(MARK).and_then(|(_, json)| serde_json::from_str(json).ok()) {
                    Some(answer) => drop(sender.send(answer)),
                    None => eprintln!("{line}"),
                }
            }
        });
        let mut process = Process { child, answers };
        match process.answers.recv_timeout(timeout.max(START_UP)) {
            Ok(Answer::Ready(description)) => Ok((process, description)),
            Ok(Answer::Fatal(failure)) => Err(Error::new(failure.kind, failure.message)),
            _ => Err(error!(Runtime, "{name} did not start ({})", process.stop())),
        }
    }

    fn stop(&mut self) -> String {
        // One that has ended already keeps its own status.
        let _ = self.child.kill();
        self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Process {
    /// With its input closed it detaches from its device, or else ends itself.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

impl Worker {
    /// Starts the program and arguments of `command`. Each case may take `timeout`.
    pub fn start(command: Vec<OsString>, timeout: Duration) -> Result<Worker> {
        let (process, description) = Process::start(&command, timeout)?;
        Ok(Worker { command, timeout, description, process: Some(process) })
    }
}

impl Runner for Worker {
    fn description(&self) -> Description {
        self.description.clone()
    }

    fn run(&mut self, case: &Case) -> Result<Outcome> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => Process::start(&self.command, self.timeout)?.0,
        };
        let line = serde_json::to_string(case).expect("plain data always serialises") + "\n";
        // A process that has gone shows below, as the end of its answers.
        let _ = process.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes());
        let (started, mut archives) = (Instant::now(), None);
        let reason = loop {
            match process.answers.recv_timeout(self.timeout.saturating_sub(started.elapsed())) {
                Ok(Answer::Ready(_)) => {}
                Ok(Answer::Compiled(compiled)) => archives = Some(compiled),
                Ok(Answer::Fatal(failure)) => {
                    return Err(Error::new(failure.kind, failure.message));
                }
                Ok(Answer::Ended(ending)) => {
                    self.process = Some(process);
                    return Ok(Outcome { archives, ending });
                }
                Err(RecvTimeoutError::Timeout) => {
                    process.stop();
                    break format!("it had not ended after {:?}", self.timeout);
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break format!("the backend's process ended ({})", process.stop());
                }
            }
        };
        Ok(Outcome { archives, ending: Ending::Broken(reason) })
    }
}
