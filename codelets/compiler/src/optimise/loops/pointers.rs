//! Gives each stream of addresses a pointer that its own loads and stores advance.

use super::recurrence::{Analysis, Linear, Recurrence};
use crate::mir::{Arg, Builder, Class, Inst, IntOp, Op, Phi};

/// A pointer that is spilled costs more than the arithmetic that it saves.
const MAX_POINTERS: usize = 9;
/// With up to this many, loads and stores get pointers of their own, so that loads can run ahead.
const MAX_SEPARATE_POINTERS: usize = 6;

struct Member {
    block: usize,
    index: usize,
    stores: bool,
    address: Recurrence,
}

fn streams(members: &[Member], separate: bool) -> Vec<Vec<&Member>> {
    let mut streams: Vec<Vec<&Member>> = Vec::new();
    for member in members {
        let belongs = |first: &Member| {
            first.address.distance_to(&member.address).is_some()
                && (!separate || first.stores == member.stores)
        };
        match streams.iter_mut().find(|stream| belongs(stream[0])) {
            Some(stream) => stream.push(member),
            None => streams.push(vec![member]),
        }
    }
    streams
}

pub fn step(b: &mut Builder, analysis: &Analysis, may_overlap: bool) {
    let mut members = Vec::new();
    for &block in analysis.shape.blocks.iter().filter(|&&block| analysis.always_runs(block)) {
        for (index, inst) in b.function.blocks[block].insts.iter().enumerate() {
            let address = analysis.address(b, inst).filter(|address| !address.is_invariant());
            members.extend(address.map(|address| Member {
                block,
                index,
                stores: inst.results.is_empty(),
                address,
            }));
        }
    }
    let has_floats = b.function.blocks[analysis.latch].insts.iter().any(Inst::is_aux);
    let separate =
        may_overlap && has_floats && streams(&members, true).len() <= MAX_SEPARATE_POINTERS;
    let mut additions = Vec::new();
    for stream in streams(&members, separate).into_iter().take(MAX_POINTERS) {
        let first = &stream[0].address;
        let (start, result) = (first.start.compute(b), b.function.register(Class::Main));
        let mut pointer = result.into();
        for (position, member) in stream.iter().enumerate() {
            let next = stream.get(position + 1).map_or_else(
                || first.start.clone().plus(&first.step, 1),
                |next| next.address.start.clone(),
            );
            pointer =
                advance(b, member, pointer, &next.plus(&member.address.start, -1), &mut additions);
        }
        let inputs = vec![(analysis.entry, start), (analysis.latch, pointer)];
        b.function.blocks[analysis.shape.header].phis.push(Phi { result, inputs });
    }
    additions.sort_by_key(|addition| std::cmp::Reverse(addition.1));
    for (block, index, addition) in additions {
        b.function.blocks[block].insts.insert(index + 1, addition);
    }
}

/// Makes an access go through a pointer and move it on, and gives the moved pointer.
fn advance(
    b: &mut Builder,
    member: &Member,
    pointer: Arg,
    bytes: &Linear,
    additions: &mut Vec<(usize, usize, Inst)>,
) -> Arg {
    let mut inst = b.function.blocks[member.block].insts[member.index].clone();
    let (Op::Load(access) | Op::Store(access)) = &mut inst.op else { return pointer };
    let moved = b.function.register(Class::Main);
    inst.args[0] = pointer;
    let after = match bytes.divided(access.size as i32).map(|elements| elements.compute(b)) {
        Some(Arg::ZERO) => pointer,
        Some(elements) => {
            let elements = if matches!(elements, Arg::Imm(-128..128)) {
                elements
            } else {
                b.in_register(elements)
            };
            access.step = true;
            inst.args[..3].copy_from_slice(&[Arg::ZERO, pointer, elements]);
            inst.results.push(moved);
            moved.into()
        }
        None => {
            let addition = Inst::new(Op::Int(IntOp::Add), &[moved], &[pointer, bytes.compute(b)]);
            additions.push((member.block, member.index, addition.located(inst.at)));
            moved.into()
        }
    };
    b.function.blocks[member.block].insts[member.index] = inst;
    after
}
