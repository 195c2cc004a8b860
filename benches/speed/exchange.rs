//! Exchange phases, beside the host moving the same bytes.

use crate::rig::{self, Outcome, Rig, TILES, Target};
use std::hint::black_box;
use tremula::{Direction, ElementType, Program, Result, Session, Tensor, Workload};

const LARGE_WORDS: usize = 16 << 10;

/// Copies `view` of a matrix with a `row` of words on each tile to another such matrix.
pub fn workload(row: usize, view: impl Fn(&Tensor) -> Result<Tensor>) -> Outcome<Workload> {
    let mut workload = rig::whole(1)?;
    let (mut graph, shape) = (workload.graph(), [TILES, row]);
    let from = graph.add_variable(ElementType::UnsignedInt, &shape, "from")?;
    let to = graph.add_variable(ElementType::UnsignedInt, &shape, "to")?;
    for tile in 0..TILES {
        graph.set_tile(&from.at(tile)?, tile as u32)?;
        graph.set_tile(&to.at(tile)?, tile as u32)?;
    }
    graph.add_host_tensor("from", Direction::ToDevice, &from)?;
    graph.add_host_tensor("to", Direction::ToHost, &to)?;
    workload.set_programs([Program::new().copy(&view(&from)?, &to)?.clone()]);
    Ok(workload)
}

fn load(input: &[u32], view: impl Fn(&Tensor) -> Result<Tensor>) -> Outcome<Box<dyn Session>> {
    let mut session = rig::load(&rig::one_thread(), &workload(input.len() / TILES, view)?)?;
    session.write("from", input)?;
    Ok(session)
}

fn compare(
    rig: &mut Rig,
    (work, most): (&str, f64),
    mut session: Box<dyn Session>,
    mut natively: impl FnMut(&mut [u32]),
) -> Outcome {
    rig::run(&mut session);
    let moved: Vec<u32> = session.read("to")?;
    let mut expected = vec![0; moved.len()];
    let peer = rig::cpu_time(|| natively(black_box(&mut expected)));
    let [ours, native] = rig.times(work, [rig::running(&mut session), peer]);
    assert!(moved == expected, "{work} differs");
    rig.row(work, ours / native, Target::AtMost(most));
    Ok(())
}

pub fn measure(rig: &mut Rig) -> Outcome {
    rig.heading("Exchange over the host moving the same bytes");
    let input = rig::random_words(TILES * LARGE_WORDS);
    let session = load(&input, |from| from.reverse(0))?;
    compare(rig, ("64 KiB from each tile", 1.5), session, |to| {
        let messages = to.chunks_mut(LARGE_WORDS).zip(input.chunks(LARGE_WORDS).rev());
        messages.for_each(|(to, from)| to.copy_from_slice(from));
    })?;

    let input = rig::random_words(TILES * TILES);
    let sources: Vec<u32> =
        (0..TILES * TILES).map(|i| (i % TILES * TILES + i / TILES) as u32).collect();
    compare(rig, ("a word from each tile to each", 3.0), load(&input, Tensor::transpose)?, |to| {
        to.iter_mut().zip(&sources).for_each(|(to, from)| *to = input[*from as usize]);
    })
}
