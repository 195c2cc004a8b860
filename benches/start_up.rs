//! The time and memory of a one-vertex program on a whole IPU, from start to exit.
//!
//! It builds against the SDK in the environment, which `./x bench` provides.

use std::process::Command;
use std::time::Instant;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/programs/one_vertex.cpp");
const RUNS: usize = 11;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let program = folder.path().join("one_vertex");
    let built =
        Command::new("g++").args(["-O2", SOURCE, "-lpoplar", "-o"]).arg(&program).status()?;
    assert!(built.success(), "run this benchmark through `./x bench`");

    // The median leaves out the first run, which fills the codelet cache.
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let (start, output) = (Instant::now(), Command::new(&program).output()?);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        runs.push((start.elapsed(), String::from_utf8(output.stdout)?.parse::<f64>()?));
    }
    runs.sort_by_key(|run| run.0);
    let (time, kibibytes) = runs[RUNS / 2];
    println!("\nOne vertex on a device of 1,472 tiles, with a warm codelet cache:");
    println!(
        "{time:.1?} from start to exit (target: 500 ms), {:.1} MB resident at most (target: 100 MB)",
        kibibytes * 1.024e-3
    );
    Ok(())
}
