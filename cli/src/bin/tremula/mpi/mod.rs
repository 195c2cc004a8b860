//! `tremula mpi`: one rank of a job. Rank 0 also runs the user's program.

pub mod adapter;
mod program;

use adapter::Mpi;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::time::Duration;
use tremula_machine::ranks::{JOB_VARIABLE, Job, Usage};

/// Where launchers give the position of a rank among those on its machine.
const LOCAL_RANK: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"];

#[derive(clap::Args)]
pub struct Arguments {
    /// At the end, show each rank's memory and traffic
    #[arg(long)]
    usage: bool,
    /// The program to run, and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    program: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    ensure!(std::env::var_os(JOB_VARIABLE).is_none(), "`tremula mpi` cannot run within another");
    // The other ranks would wait for ever for a thread that had panicked.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    program::survive_interrupts();
    let mpi = Mpi::start().inspect_err(|_| leave_report_to_first_rank())?;
    let cores = cores(mpi.world.ranks_here);
    if mpi.world.rank > 0 {
        Job::follow(mpi.link(), cores);
        mpi.finish();
        return Ok(());
    }
    let job = Job::open(mpi.link(), cores).context("cannot open a socket for the program")?;
    // A lone rank would only slow the program's own machine, which can also be debugged.
    let status =
        program::run(&arguments.program, Some(job.address()).filter(|_| mpi.world.ranks > 1));
    let usage = job.close();
    if arguments.usage {
        eprint!("{}", table(&usage));
    }
    // After Ctrl-C, MPICH's launcher ignores the status of a rank that has ended in good order.
    if let Ok(failure @ 1..) = status
        && program::was_interrupted()
    {
        exit_abruptly(failure);
    }
    mpi.finish();
    std::process::exit(status?.into())
}

/// Ends without MPI's complaints at exit. After Ctrl-C, MPICH's launcher sees the status only if the
/// process is gone by the time that its files close, so a child holds them open until then.
fn exit_abruptly(status: u8) -> ! {
    // SAFETY: the child of a process with threads may make these calls, and none takes a pointer.
    unsafe {
        let parent = libc::getpid();
        if libc::fork() == 0 {
            while libc::getppid() == parent {
                libc::usleep(1000);
            }
        }
        libc::_exit(status.into())
    }
}

/// All ranks on a machine fail to start for the same reason, which is worth hearing once.
fn leave_report_to_first_rank() {
    if LOCAL_RANK.iter().find_map(std::env::var_os).is_some_and(|rank| rank != "0") {
        // The launcher may end the job as soon as any rank has failed.
        std::thread::sleep(Duration::from_secs(1));
        std::process::exit(1);
    }
}

/// Those to which the launcher has bound this rank, or its share of the machine's if that is fewer.
fn cores(ranks_here: u32) -> usize {
    // SAFETY: it only asks for a number.
    let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    allowed.min(online / ranks_here as usize).max(1)
}

fn table(ranks: &[Usage]) -> String {
    let row = |cells: [String; 6]| {
        cells.map(|cell| format!("{cell:>14}")).concat()[10..].to_string() + "\n"
    };
    let headings = ["rank", "peak memory", "bytes loaded", "messages", "bytes sent", "reductions"];
    let rows = (0..).zip(ranks).map(|(rank, usage)| {
        let &Usage { peak_memory, bytes_loaded, messages, bytes_sent, reductions, .. } = usage;
        [rank, peak_memory, bytes_loaded, messages, bytes_sent, reductions].map(|n| n.to_string())
    });
    std::iter::once(headings.map(String::from)).chain(rows).map(row).collect()
}
