//! Whole programs that sweep a mesh. Each tile has a block of it, and each worker a band of that.

use crate::Ours;
use crate::bench::Bench;
use std::ops::Range;
use tremula::ElementType::{self, Float, Half};
use tremula::{Chip, Result, Tensor};

/// Nine of the chip's blocks are run, so that one has all its neighbours.
const BLOCKS: usize = 3;

struct Stencil {
    class: &'static str,
    element: ElementType,
    /// The rows and columns of a tile's block.
    block: [usize; 2],
    /// The elements of a cell. Cells of one go to the workers in bands of rows, with their border.
    /// Others go in bands of columns, and each side and corner of the border is a field.
    channels: usize,
    /// The field for a second mesh, which is updated in place.
    state: Option<&'static str>,
    sweeps: u32,
}

pub fn measure(id: &str, chip: Chip) -> Option<Result<Ours>> {
    // The original cuts its 1,122 rows and 2,200 columns into 24 by 49 blocks.
    let blur = |class, element| Stencil {
        class,
        element,
        block: [47, 45],
        channels: 4,
        state: None,
        sweeps: 200,
    };
    let mesh = |class, side: usize, state| {
        let block = [32, 46].map(|tiles| side.div_ceil(tiles));
        Stencil { class, element: Float, block, channels: 1, state, sweeps: 1000 }
    };
    let stencil = match id {
        "blur-float" => blur("Blur<float,1>", Float),
        "blur-float2" => blur("Blur<float,2>", Float),
        "blur-half4" => blur("Blur<half,4>", Half),
        "heat-2d" => mesh("Heat", 7998, None),
        "aliev-panfilov" => mesh("Heart", 7000, Some("recovery")),
        _ => return None,
    };
    Some(Bench::with_codelets(chip).and_then(|bench| stencil.run(bench)))
}

fn part(all: Range<usize>, parts: usize, index: usize) -> Range<usize> {
    all.start + all.len() * index / parts..all.start + all.len() * (index + 1) / parts
}

/// What lies before some cells, they themselves, and what lies after, counted from the border.
fn thirds(cells: &Range<usize>) -> [Range<usize>; 3] {
    [cells.start..cells.start + 1, cells.start + 1..cells.end + 1, cells.end + 1..cells.end + 2]
}

impl Stencil {
    /// Runs one sweep, since all take the same.
    fn run(&self, mut bench: Bench) -> Result<Ours> {
        let ([height, width], channels) = (self.block.map(|side| BLOCKS * side), self.channels);
        let mut mesh = |name, border| {
            let shape = [height + border, width + border, channels];
            bench.workload.add_variable(self.element, &shape, name)
        };
        let mut written = vec![("after", mesh("after", 0)?)];
        if let Some(name) = self.state {
            written.push((name, mesh(name, 0)?));
        }
        let before = mesh("before", 2)?;
        let set = bench.workload.add_compute_set("sweep");
        for (tile, at) in (0..).zip(0..BLOCKS * BLOCKS) {
            let (rows, columns) =
                (part(0..height, BLOCKS, at / BLOCKS), part(0..width, BLOCKS, at % BLOCKS));
            // The tiles at the edges also hold the border.
            let owned = |range: &Range<usize>, len: usize| {
                range.start + usize::from(range.start > 0)
                    ..range.end + 1 + usize::from(range.end == len)
            };
            let mut graph = bench.workload.graph();
            let own = [owned(&rows, height), owned(&columns, width), 0..channels];
            graph.set_tile(&before.block(&own)?, tile)?;
            for (_, mesh) in &written {
                graph
                    .set_tile(&mesh.block(&[rows.clone(), columns.clone(), 0..channels])?, tile)?;
            }
            for worker in 0..6 {
                let (rows, columns) = match channels {
                    1 => (part(rows.clone(), 6, worker), columns.clone()),
                    _ => (rows.clone(), part(columns.clone(), 6, worker)),
                };
                let vertex = bench.workload.add_vertex(set, self.class)?;
                bench.fill(
                    vertex,
                    tile,
                    &[],
                    &[("height", rows.len()), ("width", columns.len())],
                )?;
                let read = self.read(&rows, &columns).into_iter().map(|edge| (edge, &before));
                let written = written
                    .iter()
                    .map(|(name, mesh)| ((*name, rows.clone(), columns.clone()), mesh));
                for ((name, rows, columns), mesh) in read.chain(written) {
                    bench.fill(vertex, tile, &[(name, &self.edge(mesh, rows, columns)?)], &[])?;
                }
            }
        }
        bench.program.execute(set);
        Ok(Ours::cycles(f64::from(self.sweeps) * bench.total()?))
    }

    /// The fields that read the mesh for a worker's cells, each with its rows and columns there.
    fn read(
        &self,
        rows: &Range<usize>,
        columns: &Range<usize>,
    ) -> Vec<(&'static str, Range<usize>, Range<usize>)> {
        if self.channels == 1 {
            return vec![("before", rows.start..rows.end + 2, columns.start..columns.end + 2)];
        }
        let names = [
            ["aboveLeft", "above", "aboveRight"],
            ["left", "before", "right"],
            ["belowLeft", "below", "belowRight"],
        ];
        let across = |(names, rows): ([&'static str; 3], Range<usize>)| {
            names.into_iter().zip(thirds(columns)).map(move |(name, at)| (name, rows.clone(), at))
        };
        names.into_iter().zip(thirds(rows)).flat_map(across).collect()
    }

    fn edge(&self, mesh: &Tensor, rows: Range<usize>, columns: Range<usize>) -> Result<Tensor> {
        let shape = [rows.len(), columns.len()];
        let block = mesh.block(&[rows, columns, 0..self.channels])?;
        if self.channels == 1 { block.reshape(&shape) } else { Ok(block.flatten()) }
    }
}
