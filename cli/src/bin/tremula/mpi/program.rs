//! The user's program, as a child of rank 0 that never outlives it.

use crate::launch;
use anyhow::{Result, ensure};
use std::ffi::{OsString, c_int};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tremula_machine::ranks::JOB_VARIABLE;

/// With these a program that uses MPI itself would pass for this rank.
const LAUNCHER_VARIABLES: [&str; 5] =
    ["PMI_", "PMIX_", "OMPI_COMM_", "OMPI_MCA_ess", "OMPI_MCA_orte"];
const POLL: Duration = Duration::from_millis(5);
/// For so long after Ctrl-C the program may report, and save its files.
const GRACE: Duration = Duration::from_secs(5);
const TERMINATED: &[u8] = b"tremula: the job was stopped, by Ctrl-C or because a rank has died\n";

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

extern "C" fn on_interrupt(_: c_int) {
    INTERRUPTED.store(true, Relaxed);
}

/// The other ranks have had the same signal, and the launcher will not wait.
extern "C" fn on_termination(signal: c_int) {
    // SAFETY: a signal handler may call both, and the pointer and length are those of a slice.
    unsafe {
        libc::write(libc::STDERR_FILENO, TERMINATED.as_ptr().cast(), TERMINATED.len());
        libc::_exit(128 + signal);
    }
}

fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: both of our handlers do only what a handler may.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

/// Some launchers pass Ctrl-C to every rank. It is for the program to act on, which needs the ranks
/// to say where their tiles are.
pub fn survive_interrupts() {
    handle(libc::SIGINT, on_interrupt);
}

pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// A launcher may bind each rank to one core. The program compiles its graph while the ranks are
/// idle, so it is given all the cores that they came from.
fn cores_of_launcher() -> Option<libc::cpu_set_t> {
    // SAFETY: all zeros are an empty set, which the call is given with its size.
    unsafe {
        let mut cores = std::mem::zeroed();
        let failure = libc::sched_getaffinity(libc::getppid(), size_of_val(&cores), &mut cores);
        (failure == 0).then_some(cores)
    }
}

/// Runs `program` with its devices on the job at `address`, if any. Returns its status as a shell would.
pub fn run(program: &[OsString], address: Option<&str>) -> Result<u8> {
    ensure!(!was_interrupted(), "stopped by Ctrl-C");
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).env(JOB_VARIABLE, address.unwrap_or_default());
    for (name, _) in std::env::vars_os() {
        if LAUNCHER_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    let cores = cores_of_launcher();
    // SAFETY: between fork and exec this only makes two system calls, and gives one a set with its size.
    unsafe {
        command.pre_exec(move || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            cores.map(|cores| libc::sched_setaffinity(0, size_of_val(&cores), &cores));
            Ok(())
        });
    }
    handle(libc::SIGTERM, on_termination);
    let mut child = command.spawn().map_err(|error| launch::failure(&program[0], error))?;

    let (name, mut interrupted) = (program[0].display(), None);
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if was_interrupted() && interrupted.get_or_insert_with(Instant::now).elapsed() > GRACE {
            child.kill().and_then(|()| child.wait())?;
            eprintln!("tremula: {name} was still running {GRACE:?} after Ctrl-C, and was killed");
            return Ok(128 + libc::SIGINT as u8);
        }
        std::thread::sleep(POLL);
    };
    let Some(signal) = status.signal() else { return Ok(status.code().unwrap_or(1) as u8) };
    // After these a program has said why, or the user knows.
    if ![libc::SIGABRT, libc::SIGINT, libc::SIGPIPE].contains(&signal) {
        eprintln!("tremula: {name} was ended by {status}");
    }
    Ok(128 + signal as u8)
}
