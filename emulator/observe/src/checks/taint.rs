//! How doubt about some bits passes from an instruction's operands to its results.

use super::shadow::Origin;
use std::sync::LazyLock;
use tremula_isa::{Instruction, Kind, Op, Role, Traits, members};
use tremula_tile::Cpu;

/// Why bits are in doubt.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    Undefined(Origin),
    /// They came from the contested read of this index.
    Raced(usize),
}

/// The doubtful bits of a word, if it has any.
pub type Taint = Option<(u32, Doubt)>;
pub type Registers = [Taint; 32];

pub fn bits(taint: Taint) -> u32 {
    taint.map_or(0, |taint| taint.0)
}

/// The first doubt among the registers in `set`.
pub fn among(taints: &Registers, set: u32) -> Option<Doubt> {
    members(set).find_map(|register| Some(taints[register]?.1))
}

/// How an operation passes doubt on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// It only moves or masks bits, as copying a struct with its padding may.
    Moves,
    /// It computes so many lanes.
    Lanes(usize),
    /// Its operands go to the accumulators, or to the supervisor, which are not followed.
    Drops,
    /// It branches.
    Decides,
}

impl Rule {
    pub fn of(op: Op) -> Rule {
        static RULES: LazyLock<Vec<Rule>> =
            LazyLock::new(|| Op::ALL.iter().map(Rule::find).collect());
        RULES[op as usize]
    }

    fn find(op: &Op) -> Rule {
        use Op::*;
        let mnemonic = op.mnemonic();
        let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
        match op {
            And | Andc | Or | And64 | Andc64 | Or64 | Shl | Shr | Shrs | Atom | Movz => Rule::Moves,
            _ if has(&["roll", "shuf", "sort", "swap"]) => Rule::Moves,
            _ if has(&["amp", "slic", "acc", "gina", "mix", "axpy", "exit"]) => Rule::Drops,
            _ if op.forms()[0].traits.contains(Traits::CONTROL) => Rule::Decides,
            _ => Rule::Lanes(
                [2, 4, 8].into_iter().find(|lanes| has(&[&format!("v{lanes}")])).unwrap_or(1),
            ),
        }
    }
}

/// A bit is in doubt if it differs between the doubtful bits being all clear and all set.
pub fn by_trial(instruction: &Instruction, taints: &Registers, cpu: &mut Cpu) -> [u32; 32] {
    let real = cpu.thread.registers;
    let [clear, set] = [0, u32::MAX].map(|filling| {
        for ((register, value), taint) in cpu.thread.registers.iter_mut().zip(real).zip(taints) {
            *register = value & !bits(*taint) | filling & bits(*taint);
        }
        cpu.execute_alone(instruction).expect("moving bits raises nothing");
        cpu.thread.registers
    });
    cpu.thread.registers = real;
    std::array::from_fn(|register| clear[register] ^ set[register])
}

/// A lane of the result is in doubt if any bit of that lane of an operand is.
pub fn by_lane(instruction: &Instruction, taints: &Registers, lanes: usize) -> [u32; 32] {
    let (mut results, mut doubtful) = ([0; 32], 0u32);
    let lane_mask = |words: usize, lane: usize| {
        (u128::MAX >> (128 - 32 * words / lanes)) << (32 * words / lanes * lane)
    };
    let registers =
        instruction.form.operands.iter().enumerate().filter(|(_, one)| one.kind.registers() > 0);
    for (index, operand) in registers.clone().filter(|(_, operand)| operand.role != Role::Output) {
        let (first, words) = (instruction.register(index), operand.kind.registers() as usize);
        let all = taints[first..][..words]
            .iter()
            .rev()
            .fold(0, |all, taint| all << 32 | u128::from(bits(*taint)));
        let in_doubt = |lane: &usize| match operand.kind {
            Kind::AWord => all != 0,
            Kind::ALow => all as u16 != 0,
            Kind::AHigh => all >> 16 != 0,
            _ if instruction.op() == Op::F16tof32 => all as u16 != 0,
            _ => all & lane_mask(words, *lane) != 0,
        };
        doubtful |= (0..lanes).filter(in_doubt).fold(0, |all, lane| all | 1 << lane);
    }
    for (index, operand) in registers.filter(|(_, operand)| operand.role != Role::Input) {
        let (first, words) = (instruction.register(index), operand.kind.registers() as usize);
        let lanes = (0..lanes).filter(|lane| doubtful >> lane & 1 != 0);
        let all = lanes.fold(0, |all, lane| all | lane_mask(words, lane));
        (0..words).for_each(|word| results[first + word] = (all >> (32 * word)) as u32);
    }
    results
}
