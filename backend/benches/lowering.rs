//! Builds and lowers a graph of a hundred thousand vertices, then one of a million, each vertex
//! over a hundred elements and reading one more from another tile. Times are CPU time.

use cpu_time::ProcessTime;
use tremula::ops::mapping::Linear;
use tremula::{
    Backend, Chip, ElementType, Emulator, Geometry, OptionFlags, Program, Result, Workload,
};

const ROW: usize = 100;

const CODELET: &str = "
#include <poplar/Vertex.hpp>
struct Shift : poplar::Vertex {
  poplar::InOut<poplar::Vector<float>> row;
  poplar::Input<float> offset;
  void compute() { for (float &x : row) x += *offset; }
};";

fn build_and_lower(vertices: usize) -> Result<()> {
    let mut workload = Workload::new(Geometry::whole(Chip::Gc200, 1))?;
    let mut graph = workload.graph();
    graph.add_codelet_source(CODELET, "-O2")?;
    let started = ProcessTime::now();
    let rows = graph.add_variable(ElementType::Float, &[vertices, ROW], "rows")?;
    let offsets = graph.add_variable(ElementType::Float, &[vertices], "offsets")?;
    Linear::for_type(ElementType::Float).apply(&mut graph, &offsets)?;
    let set = graph.add_compute_set("shift");
    for index in 0..vertices {
        let (vertex, tile) = (graph.add_vertex(set, "Shift")?, index as u32 % graph.tiles());
        graph.connect(vertex.field("row"), &rows.at(index)?)?;
        graph.connect(vertex.field("offset"), &offsets.at(index)?)?;
        graph.set_vertex_tile(vertex, tile)?;
        graph.set_tile(&rows.at(index)?, tile)?;
    }
    workload.set_programs([Program::new().execute(set).clone()]);
    let built = started.elapsed();
    Emulator::default().compile(&workload, &OptionFlags::new())?;
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!(
        "{vertices:>8} vertices: built in {built:.2?}, lowered in {:.2?}, peak memory {peak}",
        started.elapsed() - built
    );
    Ok(())
}

fn main() -> Result<()> {
    [100_000, 1_000_000].into_iter().try_for_each(build_and_lower)
}
