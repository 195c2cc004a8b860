//! What a program pays for starting, when few of its tiles have the same code.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use tremula::ElementType::Float;
use tremula::ops::{Op, Ops};
use tremula::{Backend, Direction, OptionFlags, Program};

/// A tile runs those that the bits of its number choose, which makes 511 different images.
const OPERATIONS: [Op; 9] =
    [Op::Exp, Op::Tanh, Op::Sigmoid, Op::Sqrt, Op::Square, Op::Neg, Op::Abs, Op::Floor, Op::Ceil];
const ELEMENTS: usize = 1536;
const STEPS: u64 = 10;

pub fn measure(rig: &mut Rig) -> Outcome {
    let (mut workload, mut step) = (rig::whole(1)?, Program::new());
    let mut graph = workload.graph();
    for (bit, operation) in OPERATIONS.into_iter().enumerate() {
        let tiles = Vec::from_iter((0..TILES as u32).filter(|tile| tile >> bit & 1 != 0));
        let x = graph.add_variable(Float, &[tiles.len(), ELEMENTS], "x")?;
        for (row, tile) in tiles.into_iter().enumerate() {
            graph.set_tile(&x.at(row)?, tile)?;
        }
        let y = Ops::new(&mut graph, &mut step, "y").apply(operation, &[x])?;
        graph.add_host_tensor(&format!("y{bit}"), Direction::ToHost, &y)?;
    }
    workload.set_programs([Program::new().repeat(STEPS, &step).clone()]);
    let compiled = rig::one_thread().compile(&workload, &OptionFlags::new())?;
    // Engines share what they have translated, so no other may be loaded while a first run is timed.
    let first = rig::cpu_time(|| rig::run(&mut compiled.load().expect("it loads")));
    let [first] = rig.times("511 images, loaded and run", [first]);
    let mut session = compiled.load()?;
    (0..7).for_each(|_| rig::run(&mut session));
    let [steady] = rig.times("511 images, run again", [rig::running(&mut session)]);
    rig.heading("Ten steps on 511 different images");
    rig.row("loading and a first run over a later run", first / steady, Target::AtMost(1.2));
    rig.row("ms that starting takes for each image", (first - steady) * 1e3 / 511.0, Target::None);
    Ok(())
}
