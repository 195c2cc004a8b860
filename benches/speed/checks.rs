//! What `TREMULA_CHECK` costs, beside the same run without it.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use crate::{exchange, scalar, supersteps, vector};
use tremula::ElementType::{self, Float, Half, UnsignedInt};
use tremula::{CodeletSource, Direction, Program, Tensor, Workload};

pub const WORDS: usize = 2048;
pub const VERTICES: usize = 96;
/// The scalar kernels that neither branch on their data nor index with it.
const OBLIVIOUS: [&str; 3] = ["editDistance", "stencil", "nBody"];

/// A workload, and the words that the host first writes to some of its tensors.
struct Case {
    name: String,
    workload: Workload,
    inputs: Vec<(&'static str, Vec<u32>)>,
}

/// `workers` vertices of `class` on each tile, each with rows of its own of both `fields`.
pub fn spread(
    file: &str,
    class: &str,
    workers: usize,
    fields: [&str; 2],
    element: ElementType,
) -> Outcome<Workload> {
    let mut workload = rig::whole(1)?;
    workload.add_codelets(&[CodeletSource::File(rig::source(file))], "-O2")?;
    let mut graph = workload.graph();
    let (set, shape) =
        (graph.add_compute_set(class), [VERTICES, 4 * WORDS / element.size() as usize]);
    let vertices =
        (0..VERTICES).map(|_| graph.add_vertex(set, class)).collect::<Result<Vec<_>, _>>()?;
    for name in fields {
        let tensor = graph.add_variable(element, &shape, name)?;
        for (index, &vertex) in vertices.iter().enumerate() {
            graph.set_vertex_tile(vertex, (index / workers) as u32)?;
            graph.set_tile(&tensor.at(index)?, (index / workers) as u32)?;
            graph.connect(vertex.field(name), &tensor.at(index)?)?;
        }
        graph.add_host_tensor(name, Direction::ToDevice, &tensor)?;
    }
    workload.set_programs([Program::new().execute(set).clone()]);
    Ok(workload)
}

/// One worker to a tile has no races to look for, so each kernel also runs on six.
fn list(is_written: bool) -> Outcome<Vec<Case>> {
    let mut cases = Vec::new();
    for (workers, label) in [(1, "one worker"), (6, "six workers")] {
        for kernel in scalar::KERNELS.iter().filter(|name| is_written || OBLIVIOUS.contains(name)) {
            let workload = spread(
                "kernels.cpp",
                &format!("{kernel}Vertex"),
                workers,
                ["in", "out"],
                UnsignedInt,
            )?;
            let inputs = vec![("in", rig::random_words(VERTICES * WORDS))];
            cases.push(Case { name: format!("{kernel}, {label}"), workload, inputs });
        }
        for (kernel, element) in vector::KERNELS {
            let workload = spread("vectors.cpp", kernel, workers, ["x", "y"], element)?;
            let inputs =
                ["x", "y"].map(|name| (name, vector::numbers(element, VERTICES * WORDS))).into();
            cases.push(Case { name: format!("{kernel}, {label}"), workload, inputs });
        }
    }
    for (element, rows) in vector::ROWS.into_iter().flat_map(|rows| [(Float, rows), (Half, rows)]) {
        let words = vector::matrix_words(rows);
        let numbers = words.map(|words| vector::numbers(element, vector::MATRIX_TILES * words));
        cases.push(Case {
            name: format!("AMP, {element}, {rows} rows on a tile"),
            workload: vector::matrix_workload(element, rows, words)?,
            inputs: ["left", "right", "sums"].into_iter().zip(numbers).collect(),
        });
    }
    let exchanges = [
        (
            "exchange of 8 KiB from each tile",
            WORDS,
            exchange::workload(WORDS, |from| from.reverse(0))?,
        ),
        (
            "exchange of a word from each tile to each",
            TILES,
            exchange::workload(TILES, Tensor::transpose)?,
        ),
    ];
    for (name, row, workload) in exchanges {
        cases.push(Case {
            name: name.into(),
            workload,
            inputs: vec![("from", vec![0; TILES * row])],
        });
    }
    Ok(cases)
}

/// A row for each case, of its time with each of `checks` over its time with none.
fn compare(rig: &mut Rig, heading: &str, cases: &[Case], checks: &[(&str, f64)]) -> Outcome {
    let load = |case: &Case, checks: &str| -> Outcome<_> {
        let emulator = rig::one_thread().with_checks(checks.parse()?);
        let mut session = rig::load(&emulator, &case.workload)?;
        case.inputs.iter().try_for_each(|(name, words)| session.write(name, words))?;
        Ok(session)
    };
    let mut columns = vec![Vec::new(); checks.len()];
    for case in cases {
        for (column, (checks, _)) in columns.iter_mut().zip(checks) {
            let mut sessions = [load(case, checks)?, load(case, "none")?];
            let work = format!("{checks}: {}{heading}", case.name);
            let [checked, alone] = rig.times(&work, sessions.each_mut().map(rig::running));
            column.push(checked / alone);
        }
    }
    for (column, (checks, most)) in columns.iter().zip(checks) {
        rig.heading(&format!("TREMULA_CHECK={checks} over the JIT alone{heading}"));
        for (case, ratio) in cases.iter().zip(column) {
            rig.row(&case.name, *ratio, Target::AtMost(*most));
        }
    }
    Ok(())
}

pub fn measure(rig: &mut Rig) -> Outcome {
    let mut cases = list(true)?;
    let (name, inputs) = ("a tiny vertex on each tile".into(), vec![("count", vec![0; TILES])]);
    cases.push(Case { name, workload: supersteps::workload(1, TILES, 10)?, inputs });
    compare(rig, "", &cases, &[("bounds", 5.0), ("all", 30.0)])?;
    let mut cases = list(false)?;
    cases.iter_mut().for_each(|case| case.inputs.clear());
    compare(rig, ", on unwritten data", &cases, &[("all", 30.0)])
}
