//! How taint of some bits passes from an instruction's operands to its results.

use tremula_isa::lanes::{Lanes, Shape, permutation};
use tremula_isa::{Instruction, Kind, Op, Role, Traits, members};
use tremula_jit::Flow;
use tremula_tile::{Action, Thread};

/// The bits of one register that belong to one lane.
#[derive(Clone, Copy)]
pub struct Part {
    pub register: usize,
    pub mask: u32,
    lane: usize,
}

pub enum Rule {
    /// Each result has a flow of its own.
    Flows(Vec<(usize, Flow)>),
    /// A lane of the result is tainted if any bit of that lane of an operand is.
    /// These are all the pairs of a source and a result that share a lane.
    Lanes(Vec<(Part, Part)>),
    /// It only moves or masks bits, as copying a struct with its padding may. A bit is tainted if
    /// it differs between the tainted bits being all clear and all set.
    Trial(Action),
    /// It branches.
    Decides,
    /// It loads or stores, at an address that it forms from these registers.
    Reaches(u32),
}

/// The registers of operand `index` that can hold a taint.
fn registers(instruction: &Instruction, index: usize) -> u32 {
    match instruction.form.operands[index].kind.registers() {
        0 => 0,
        words => ((1 << words) - 1) << instruction.register(index) & Thread::WRITABLE,
    }
}

impl Rule {
    /// For `instruction`, which is at `pc`.
    pub fn of(instruction: &Instruction, pc: u32) -> Rule {
        use Op::*;
        let (op, traits) = (instruction.op(), instruction.form.traits);
        let written = members(instruction.writes() & Thread::WRITABLE);
        let drops = Rule::Flows(written.clone().map(|register| (register, Flow::Clear)).collect());
        match op {
            _ if traits.intersects(Traits::LOAD | Traits::STORE) => {
                let first = usize::from(traits.contains(Traits::STORE));
                let operands = instruction.form.operands.iter().enumerate().skip(first);
                let read =
                    operands.filter(|(_, one)| one.role != Role::Output && !one.kind.is_aux());
                Rule::Reaches(read.fold(0, |all, (index, _)| all | registers(instruction, index)))
            }
            // The accumulators and the supervisor are not followed.
            F16v4gacc | F16v4stacc | F16v4istacc | F16v2gina | F32v2gina | F16v4mix | F32v2axpy => {
                drops
            }
            _ if Shape::of(op).is_some() || op.is_exit() => drops,
            _ if traits.contains(Traits::CONTROL) => Rule::Decides,
            _ if written.count() == 0 || instruction.reads() & Thread::WRITABLE == 0 => drops,
            Xor | Xnor | Sub if registers(instruction, 1) == registers(instruction, 2) => drops,
            // Compilers replace part of a word, and swap registers, by flipping bits twice.
            Xor | Xnor => {
                let flow = Flow::Flipped([1, 2].map(|index| instruction.register(index)));
                Rule::Flows(vec![(instruction.register(0), flow)])
            }
            And | Andc | Or | And64 | Andc64 | Or64 | Shl | Shr | Shrs | Atom | Movz => {
                moves(instruction).map_or_else(|| Rule::Trial(instruction.into()), Rule::Flows)
            }
            _ if permutation(op).is_some() => Rule::Trial(instruction.into()),
            _ => by_lane(instruction, pc, Lanes::of(op).map_or(1, |lanes| lanes.count)),
        }
    }
}

/// For a copy, and a mask or a logical shift by a constant.
fn moves(instruction: &Instruction) -> Option<Vec<(usize, Flow)>> {
    let operands = instruction.form.operands;
    let is_zero = |index: usize| instruction.register(index) % Thread::AUX >= 14;
    let constant = match operands.get(2) {
        Some(last) if last.kind.registers() == 0 => instruction.values[2],
        Some(_) => is_zero(2).then_some(0)?,
        None => 0,
    };
    let (shift, mask) = match instruction.op() {
        Op::And | Op::And64 => (0, constant),
        Op::Andc | Op::Andc64 | Op::Or | Op::Or64 | Op::Atom => (0, !constant),
        Op::Shl => ((constant % 32) as i32, u32::MAX),
        Op::Shr => (-((constant % 32) as i32), u32::MAX),
        _ => return None,
    };
    let flow = |word: usize| {
        let from = instruction.register(1) + word;
        (instruction.register(0) + word, Flow::Moved { from, shift, mask })
    };
    Some((0..operands[0].kind.registers() as usize).map(flow).collect())
}

/// The parts of each lane of the operands that have another role than `except`.
fn parts(instruction: &Instruction, lanes: usize, except: Role) -> Vec<Part> {
    let mut parts = Vec::new();
    for (index, operand) in instruction.form.operands.iter().enumerate() {
        let width = 32 * operand.kind.registers() as usize / lanes;
        for register in members(registers(instruction, index)).filter(|_| operand.role != except) {
            let word = register - instruction.register(index);
            let part = |lane: usize| {
                let mask = match operand.kind {
                    Kind::AWord => u32::MAX,
                    Kind::ALow => 0xffff,
                    Kind::AHigh => 0xffff_0000,
                    _ if (instruction.op(), operand.role) == (Op::F16tof32, Role::Input) => 0xffff,
                    _ => (u128::MAX >> (128 - width) << (width * lane) >> (32 * word)) as u32,
                };
                Part { register, mask, lane }
            };
            parts.extend((0..lanes).map(part).filter(|part| part.mask != 0));
        }
    }
    parts
}

fn by_lane(instruction: &Instruction, pc: u32, lanes: usize) -> Rule {
    let [sources, results] =
        [Role::Output, Role::Input].map(|role| parts(instruction, lanes, role));
    let sources_of = |result: Part| sources.iter().filter(move |source| source.lane == result.lane);
    if sources.iter().chain(&results).any(|part| part.mask != u32::MAX) {
        let pairs = |&result: &Part| sources_of(result).map(move |source| (*source, result));
        return Rule::Lanes(results.iter().flat_map(pairs).collect());
    }
    let flow = |result: &Part| {
        let sources = sources_of(*result).fold(0, |all, source| all | 1 << source.register);
        (result.register, Flow::Computed { sources, pc })
    };
    Rule::Flows(results.iter().map(flow).collect())
}
