//! The time and memory of a one-vertex program on a whole IPU, from start to exit.

use crate::rig::{self, Outcome, Rig, Target};
use std::process::Command;

pub fn measure(rig: &mut Rig) -> Outcome {
    let program = rig.build("g++", "one_vertex.cpp", &["-O2", "-lpoplar"])?;
    let mut kibibytes = String::new();
    let run = rig::wall_time(|| {
        let output = Command::new(&program).output().expect("it was just built");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        kibibytes = String::from_utf8_lossy(&output.stdout).into();
    });
    let [seconds] = rig.times("one vertex, start to exit", [run]);
    rig.heading("One vertex on a device of 1,472 tiles, with a warm codelet cache");
    rig.row("ms from start to exit", seconds * 1e3, Target::AtMost(500.0));
    rig.row("MB resident at most", kibibytes.parse::<f64>()? * 1.024e-3, Target::AtMost(100.0));
    Ok(())
}
