//! Sliding windows, where one iteration loads what the next needs too.
//!
//! Keeping such a value saves a load, but if it is still needed once its successor has arrived it
//! costs a move on the aux pipeline. LLVM does not know that, so its choices are made again.

use super::recurrence::{Analysis, Recurrence};
use crate::mir::{Access, Arg, Builder, Class, Inst, IntOp, Op, Phi, Reg};

/// A load into `$a` registers of memory that a loop of one block only reads.
struct Stream {
    load: Inst,
    access: Access,
    address: Recurrence,
    stride: i32,
}

fn leaves_alone(inst: &Inst, access: Access) -> bool {
    match &inst.op {
        Op::Store(other) => other.is_apart(access),
        op => op.is_removable() || matches!(op, Op::Jump | Op::Branch(_)),
    }
}

fn streams(b: &Builder, analysis: &Analysis) -> Vec<Stream> {
    let body = &b.function.blocks[analysis.latch].insts;
    let stream = |load: &Inst| {
        let (&Op::Load(access), address) = (&load.op, analysis.address(b, load)?) else {
            return None;
        };
        let stride = address
            .step
            .as_constant()
            .filter(|&stride| stride != 0 && load.results[0].class.is_aux())?;
        body.iter().all(|inst| leaves_alone(inst, access)).then(|| Stream {
            load: load.clone(),
            access,
            address,
            stride,
        })
    };
    body.iter().filter_map(stream).collect()
}

/// Whether one value is read together with another, or with something computed from that other.
fn outlives(body: &[Inst], old: Reg, new: Reg) -> bool {
    let mut derived = vec![new];
    body.iter().any(|inst| {
        let follows = inst.uses().any(|reg| derived.contains(&reg));
        derived.extend(inst.results.iter().filter(|_| follows));
        follows && inst.uses().any(|reg| reg == old)
    })
}

/// Whether a phi holds the element before a stream's, even in the first iteration.
fn trails(b: &Builder, analysis: &Analysis, phi: &Phi, stream: &Stream) -> Option<()> {
    let entry = &b.function.blocks[analysis.entry].insts;
    let gives = |inst: &Inst, from: usize| {
        inst.results.first().map(|&result| Arg::Reg(result)) == phi.input(from)
    };
    let first = entry
        .iter()
        .position(|inst| gives(inst, analysis.entry))
        .filter(|_| gives(&stream.load, analysis.latch))?;
    let start =
        Recurrence { step: stream.address.step.clone(), ..analysis.address(b, &entry[first])? };
    let unchanged = entry[first..].iter().all(|inst| leaves_alone(inst, stream.access));
    let same_size = entry[first].op.access()?.size == stream.access.size;
    (unchanged && same_size && start.distance_to(&stream.address) == Some(stream.stride))
        .then_some(())
}

/// Turns one phi that would need a move back into a load, and says whether there was one.
pub fn reload(b: &mut Builder, analysis: &Analysis) -> bool {
    let (body, streams) = (&b.function.blocks[analysis.latch], streams(b, analysis));
    let costly = |phi: &Phi, stream: &Stream| {
        let feeds_phi =
            body.phis.iter().any(|other| other.input(analysis.latch) == Some(phi.result.into()));
        feeds_phi || outlives(&body.insts, phi.result, stream.load.results[0])
    };
    let found = body.phis.iter().enumerate().find_map(|(index, phi)| {
        Some((
            index,
            streams
                .iter()
                .find(|stream| trails(b, analysis, phi, stream).is_some() && costly(phi, stream))?,
        ))
    });
    let Some((index, stream)) = found else { return false };
    // Its address comes from a pointer of its own, which is there before any reader.
    let (start, pointer) = (stream.address.start.compute(b), b.function.register(Class::Main));
    let start = b.int(IntOp::Sub, start, stream.stride);
    b.block = analysis.latch;
    let next = b.int(IntOp::Add, pointer, stream.stride);
    b.block = analysis.entry;
    let body = &mut b.function.blocks[analysis.latch];
    let inputs = vec![(analysis.entry, start), (analysis.latch, next)];
    let phi = std::mem::replace(&mut body.phis[index], Phi { result: pointer, inputs });
    let load =
        Inst::new(Op::Load(stream.access), &[phi.result], &[pointer.into(), Arg::ZERO, Arg::ZERO]);
    body.insts.insert(0, load.located(stream.load.at));
    true
}

/// Turns loads into phis where that needs no move, as long as the main pipeline is the busier.
pub fn keep(b: &mut Builder, analysis: &Analysis) {
    let (streams, mut paired) = (streams(b, analysis), Vec::new());
    for (trailing, leading) in
        streams.iter().flat_map(|first| streams.iter().map(move |second| (first, second)))
    {
        let (old, new) = (trailing.load.results[0], leading.load.results[0]);
        let body = &b.function.blocks[analysis.latch].insts;
        let busier = body.iter().filter_map(|inst| inst.op.access()).count()
            > body.iter().filter(|inst| inst.is_aux()).count();
        let adjacent = trailing.access.size == leading.access.size
            && trailing.address.distance_to(&leading.address) == Some(leading.stride);
        if busier
            && adjacent
            && !paired.contains(&old)
            && !paired.contains(&new)
            && !outlives(body, old, new)
        {
            paired.extend([old, new]);
            let address = trailing.address.start.compute(b);
            let inputs = vec![
                (analysis.entry, b.load(old.class, trailing.access, address)),
                (analysis.latch, new.into()),
            ];
            let body = &mut b.function.blocks[analysis.latch];
            body.insts.retain(|inst| *inst != trailing.load);
            body.phis.push(Phi { result: old, inputs });
        }
    }
}
