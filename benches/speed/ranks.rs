//! The halo exchange of `scale`, and an empty superstep, over MPI ranks on this machine.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use crate::scale;
use std::process::Command;
use std::time::Instant;
use tremula::{ElementType, Program};

/// The argument that makes this program time empty supersteps.
pub const CHILD: &str = "--swap-words";
const SUPERSTEPS: u64 = 20_000;
const TURNS: usize = 3;

/// Prints the seconds for a superstep in which each of two IPUs sends the other a word.
pub fn swap_words() -> Outcome {
    let mut workload = rig::whole(2)?;
    let mut graph = workload.graph();
    let words = graph.add_variable(ElementType::Float, &[2], "words")?;
    graph.set_tile(&words.at(0)?, 0)?;
    graph.set_tile(&words.at(1)?, TILES as u32)?;
    let mut swap = Program::new();
    swap.copy(&words.reverse(0)?, &words)?;
    workload.set_programs([Program::new().repeat(SUPERSTEPS, &swap).clone()]);
    let mut session = rig::load(&rig::one_thread(), &workload)?;
    let start = Instant::now();
    rig::run(&mut session);
    println!("{}", start.elapsed().as_secs_f64() / SUPERSTEPS as f64);
    Ok(())
}

/// What this program printed, and the columns of `tremula mpi --usage`, each with an entry for each rank.
struct Figures {
    own: Vec<f64>,
    memory: Vec<f64>,
    loaded: Vec<f64>,
    messages: Vec<f64>,
    sent: Vec<f64>,
    reductions: Vec<f64>,
}

/// Runs this program with `arguments`. With one rank, its device stays in its own process.
fn on(ranks: u32, arguments: &[&str]) -> Outcome<Figures> {
    let mut job = Command::new("mpirun");
    job.args(["-n", &ranks.to_string(), "tremula", "mpi", "--usage"]);
    let output = job.arg(std::env::current_exe()?).args(arguments).output()?;
    let (printed, table) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    if !output.status.success() {
        return Err(table.into());
    }
    let numbers =
        |line: &str| line.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>();
    let rows = Vec::from_iter(
        table.lines().filter_map(|line| numbers(line).ok()).filter(|row| !row.is_empty()),
    );
    let [memory, loaded, messages, sent, reductions] =
        [1, 2, 3, 4, 5].map(|column| rows.iter().map(|row| row[column]).collect());
    Ok(Figures { own: numbers(&printed)?, memory, loaded, messages, sent, reductions })
}

fn halo(ranks: u32, ipus: u32, steps: u32, threads: u32) -> Outcome<Figures> {
    let numbers = [ipus, steps, threads].map(|number| number.to_string());
    on(ranks, &[scale::CHILD, &numbers[0], &numbers[1], &numbers[2]])
}

fn most(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}

pub fn measure(rig: &mut Rig) -> Outcome {
    let (mut alone, mut shared, mut latency) = ([f64::MAX; 2], [f64::MAX; 2], f64::MAX);
    let mut loaded_for_eight = 0.0;
    for _ in 0..TURNS {
        for (least, ranks) in [(&mut alone, 1), (&mut shared, 2)] {
            let Figures { own, loaded, .. } = halo(ranks, 16, 50, 2 / ranks)?;
            *least = [least[0].min(own[1]), least[1].min(own[0] + own[1])];
            loaded_for_eight = most(&loaded);
        }
        latency = latency.min(on(2, &[CHILD])?.own[0]);
    }
    rig.heading("50 steps of halo exchange on 16 IPUs: two ranks of one thread, over two threads");
    rig.row("running", shared[0] / alone[0], Target::AtMost(1.15));
    rig.row("with building and loading", shared[1] / alone[1], Target::AtMost(1.15));
    rig.row("us for a superstep that swaps one word", 1e6 * latency, Target::None);

    let Figures { own, memory, loaded, messages, sent, reductions } = halo(4, 256, 10, 1)?;
    rig.heading("10 steps of halo exchange on 256 IPUs, over 4 ranks");
    rig.row("s to build and load", own[0], Target::None);
    rig.row("s in all", own[0] + own[1], Target::None);
    rig.row("GB for the program and its graph (PSS)", own[2] / 1e9, Target::None);
    rig.row("GB at the peak of the largest rank", most(&memory) / 1e9, Target::None);
    let even = memory.iter().sum::<f64>() / 4.0;
    rig.row("that over an even share", most(&memory) / even, Target::AtMost(1.3));
    // The torus is cut into four bands, so each rank has two neighbours.
    rig.row("messages to a neighbour in a superstep", most(&messages) / 20.0, Target::AtMost(1.0));
    rig.row("reductions in a superstep", most(&reductions) / 10.0, Target::AtMost(1.0));
    rig.row("KB that a rank sends in a superstep", most(&sent) / 1e4, Target::None);
    rig.row("KB that a rank receives when loading", most(&loaded) / 1e3, Target::None);
    let ratio = most(&loaded) / 64.0 / (loaded_for_eight / 8.0);
    rig.row("that for each of its IPUs, over the same on 16", ratio, Target::AtMost(1.0));
    Ok(())
}
