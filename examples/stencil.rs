//! The workload of `stencil.cpp`, through the Rust API:
//! `cargo run --release --example stencil`.

use std::time::Instant;

use tremula::{
    Backend, Chip, Direction, ElementType, Emulator, Geometry, Graph, OptionFlags, Program, Result,
    Streams, Tensor, Workload,
};

const SIDE: usize = 16;
const DOWN: usize = 32;
const ACROSS: usize = 46;
const HEIGHT: usize = DOWN * SIDE;
const WIDTH: usize = ACROSS * SIDE;
const STEPS: u64 = 100;

fn block(grid: &Tensor, i: usize, j: usize) -> Result<Tensor> {
    grid.reshape(&[DOWN, SIDE, ACROSS, SIDE])?
        .dim_shuffle(&[0, 2, 1, 3])?
        .at(i % DOWN)?
        .at(j % ACROSS)
}

fn diffuse(graph: &mut Graph, program: &mut Program, from: &Tensor, to: &Tensor) -> Result<()> {
    let step = graph.add_compute_set(&format!("diffuse {}", from.name()));
    for tile in 0..DOWN * ACROSS {
        let (i, j) = (DOWN + tile / ACROSS, ACROSS + tile % ACROSS);
        let vertex = graph.add_vertex(step, "Diffuse")?;
        graph.connect(vertex.field("block"), &block(from, i, j)?.flatten())?;
        graph.connect(vertex.field("north"), &block(from, i - 1, j)?.at(SIDE - 1)?)?;
        graph.connect(vertex.field("south"), &block(from, i + 1, j)?.at(0)?)?;
        graph.connect(vertex.field("west"), &block(from, i, j - 1)?.transpose()?.at(SIDE - 1)?)?;
        graph.connect(vertex.field("east"), &block(from, i, j + 1)?.transpose()?.at(0)?)?;
        graph.connect(vertex.field("next"), &block(to, i, j)?.flatten())?;
        graph.set_vertex_tile(vertex, tile as u32)?;
        graph.set_tile(&block(to, i, j)?, tile as u32)?;
    }
    program.execute(step);
    Ok(())
}

fn step_on_host(grid: Vec<f32>) -> Vec<f32> {
    let at = |y: usize, x: usize| grid[y % HEIGHT * WIDTH + x % WIDTH];
    let cell =
        |y, x| 0.5 * at(y, x) + 0.125 * (at(y - 1, x) + at(y + 1, x) + at(y, x - 1) + at(y, x + 1));
    (0..grid.len()).map(|i| cell(HEIGHT + i / WIDTH, WIDTH + i % WIDTH)).collect()
}

fn main() -> Result<()> {
    let mut workload = Workload::new(Geometry::whole(Chip::Gc200, 1))?;
    let mut graph = workload.graph();
    graph.add_codelet_source(include_str!("codelets/diffuse.cpp"), "-O2")?;
    let even = graph.add_variable(ElementType::Float, &[HEIGHT, WIDTH], "even")?;
    let odd = graph.add_variable(ElementType::Float, &[HEIGHT, WIDTH], "odd")?;
    graph.add_host_tensor("grid", Direction::ToDevice, &even)?;
    graph.add_host_tensor("grid", Direction::ToHost, &even)?;
    let mut two_steps = Program::new();
    diffuse(&mut graph, &mut two_steps, &even, &odd)?;
    diffuse(&mut graph, &mut two_steps, &odd, &even)?;
    workload.set_programs([Program::new().repeat(STEPS / 2, &two_steps).clone()]);

    let mut session = Emulator::from_env()?.compile(&workload, &OptionFlags::new())?.load()?;
    let initial: Vec<f32> = (0..HEIGHT * WIDTH).map(|i| (i * i % 1009) as f32).collect();
    session.write("grid", &initial)?;
    let started = Instant::now();
    let cycles = session.run(0, &mut Streams::new())?;
    println!("{STEPS} steps took {:.2?}: {cycles:?}", started.elapsed());

    let expected = (0..STEPS).fold(initial, |grid, _| step_on_host(grid));
    assert!(session.read::<f32>("grid")? == expected, "the grid differs from the host's");
    println!("The grid matches the host bit for bit.");
    Ok(())
}
