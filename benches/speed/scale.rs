//! A halo exchange on many IPUs, each size in a process of its own.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use std::process::Command;
use std::time::Instant;
use tremula::{Direction, ElementType, Emulator, Graph, Program, Result, Tensor};

/// The argument that makes this program run one size.
pub const CHILD: &str = "--halo-on";
/// A tile's two blocks are 4.2 KB together.
const SIDE: usize = 23;
const ACROSS: usize = 46;
const STEPS: u64 = 100;

/// `from` is a torus of blocks, in the order of their tiles.
fn diffuse(graph: &mut Graph, program: &mut Program, from: &Tensor, to: &Tensor) -> Result<()> {
    let (step, tiles) = (graph.add_compute_set("diffuse"), from.dim(0)?);
    for tile in 0..tiles {
        let (row, vertex) = (tile - tile % ACROSS, graph.add_vertex(step, "Diffuse")?);
        let above = |down: usize| from.at((tile + down * ACROSS) % tiles);
        let beside = |right: usize| from.at(row + (tile + right) % ACROSS)?.transpose();
        graph.connect(vertex.field("block"), &from.at(tile)?.flatten())?;
        graph.connect(vertex.field("north"), &above(tiles / ACROSS - 1)?.at(SIDE - 1)?)?;
        graph.connect(vertex.field("south"), &above(1)?.at(0)?)?;
        graph.connect(vertex.field("west"), &beside(ACROSS - 1)?.at(SIDE - 1)?)?;
        graph.connect(vertex.field("east"), &beside(1)?.at(0)?)?;
        graph.connect(vertex.field("next"), &to.at(tile)?.flatten())?;
        graph.set_vertex_tile(vertex, tile as u32)?;
        graph.set_tile(&to.at(tile)?, tile as u32)?;
    }
    program.execute(step);
    Ok(())
}

/// Prints the seconds to build and load, those to run, and the bytes of memory. Zero `threads` are
/// one for each core.
pub fn run_alone(ipus: u32, steps: u64, threads: usize) -> Outcome {
    let (start, tiles) = (Instant::now(), ipus as usize * TILES);
    let mut workload = rig::whole(ipus)?;
    let mut graph = workload.graph();
    graph.add_codelet_source(include_str!("../../examples/codelets/diffuse.cpp"), "-O2")?;
    let even = graph.add_variable(ElementType::Float, &[tiles, SIDE, SIDE], "even")?;
    let odd = graph.add_variable(ElementType::Float, &[tiles, SIDE, SIDE], "odd")?;
    graph.add_host_tensor("grid", Direction::ToDevice, &even)?;
    graph.add_host_tensor("last", Direction::ToHost, &even.at(tiles - 1)?)?;
    let mut two_steps = Program::new();
    diffuse(&mut graph, &mut two_steps, &even, &odd)?;
    diffuse(&mut graph, &mut two_steps, &odd, &even)?;
    workload.set_programs([Program::new().repeat(steps / 2, &two_steps).clone()]);
    let mut session = rig::load(&Emulator::default().with_threads(threads), &workload)?;
    let mut block: Vec<f32> = (0..SIDE * SIDE).map(|i| (i * i % 1009) as f32).collect();
    session.write("grid", &block.repeat(tiles))?;
    let loaded = start.elapsed();
    rig::run(&mut session);
    let ran = start.elapsed() - loaded;

    // With all blocks alike, each is a torus of its own.
    for _ in 0..steps {
        let at = |y: usize, x: usize| block[y % SIDE * SIDE + x % SIDE];
        let around = |y, x| at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1);
        let cell = |y, x| 0.5 * at(y, x) + 0.125 * around(y, x);
        block = (0..SIDE * SIDE).map(|i| cell(SIDE + i / SIDE, SIDE + i % SIDE)).collect();
    }
    assert!(session.read::<f32>("last")? == block, "the grid differs from the host's");
    let memory = std::fs::read_to_string("/proc/self/smaps_rollup")?;
    let kibibytes = memory.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB"));
    let bytes = 1024.0 * kibibytes.ok_or("the kernel gives no PSS")?.trim().parse::<f64>()?;
    let mappings = std::fs::read_to_string("/proc/self/maps")?.lines().count();
    println!("{} {} {bytes} {mappings}", loaded.as_secs_f64(), ran.as_secs_f64());
    Ok(())
}

pub fn measure(rig: &mut Rig) -> Outcome {
    for ipus in [4, 16, 64] {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.args([CHILD, &ipus.to_string(), &STEPS.to_string(), "0"]).output()?;
        let figures = String::from_utf8(output.stdout)?;
        let figures =
            figures.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let [loaded, ran, bytes, mappings] = figures[..] else {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        };
        let target = |most: f64| if ipus == 64 { Target::AtMost(most) } else { Target::None };
        rig.heading(&format!("{STEPS} steps of halo exchange on {ipus} IPUs"));
        rig.row("s to build and load", loaded, Target::None);
        rig.row("s in all", loaded + ran, target(60.0));
        rig.row("GB (PSS)", bytes / 1e9, target(3.0));
        rig.row("mappings", mappings, target(65_530.0));
    }
    Ok(())
}
