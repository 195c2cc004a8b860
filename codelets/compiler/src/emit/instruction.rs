//! The text of single instructions.

use super::address;
use crate::mir::{Access, Arg, Class, Function, Inst, IntOp, Op, Reg};

pub fn operand(function: &Function, arg: Arg) -> String {
    match arg {
        Arg::Reg(reg) => reg.to_string(),
        Arg::Imm(value @ -0x8000..0x10000) => value.to_string(),
        Arg::Imm(value) => format!("{value:#x}"),
        Arg::Symbol(symbol, offset) => address(&function.symbols[symbol as usize], offset),
        Arg::Slot(slot, offset) => format!("slot{slot}+{offset}"),
    }
}

fn mnemonic(op: IntOp) -> &'static str {
    match op {
        IntOp::Add => "add",
        IntOp::Sub => "sub",
        IntOp::Mul => "mul",
        IntOp::And => "and",
        IntOp::AndNot => "andc",
        IntOp::Or => "or",
        IntOp::Xor => "xor",
        IntOp::Xnor => "xnor",
        IntOp::Shl => "shl",
        IntOp::Shr => "shr",
        IntOp::ShrSigned => "shrs",
        IntOp::Min => "min",
        IntOp::Max => "max",
        IntOp::Equal => "cmpeq",
        IntOp::NotEqual => "cmpne",
        IntOp::Less => "cmpslt",
        IntOp::Below => "cmpult",
    }
}

fn memory(inst: &Inst, access: Access, args: &[String]) -> String {
    let (step, mark) = if access.step { ("step", "+=") } else { ("", "") };
    let bits = 8 * access.size;
    let (mnemonic, value) = match (&inst.op, inst.results.first().map(|result| result.class)) {
        (Op::Store(_), _)
            if inst.args[3].class() == Class::Main && inst.args[2].reg().is_some() =>
        {
            let base = if inst.args[0] == Reg::ZERO.into() { &args[1] } else { &args[0] };
            return format!("stm32{step} {}, {base}{mark}, {}", args[3], args[2]);
        }
        (Op::Store(_), _) => ("st", args[3].clone()),
        (_, class) => {
            let mnemonic = match class {
                _ if bits >= 32 => "ld",
                Some(Class::Aux) => "ldb",
                _ if access.signed => "lds",
                _ => "ldz",
            };
            (mnemonic, inst.results[0].to_string())
        }
    };
    format!("{mnemonic}{bits}{step} {value}, {}, {}{mark}, {}", args[0], args[1], args[2])
}

/// The text of an instruction that is not a barrier to scheduling, or of a native one.
pub fn text(function: &Function, inst: &Inst) -> String {
    let mut args: Vec<String> = inst.args.iter().map(|&arg| operand(function, arg)).collect();
    let mnemonic = match &inst.op {
        Op::Load(access) | Op::Store(access) => return memory(inst, *access, &args),
        Op::Copy if inst.args[0].reg().is_some() => "mov",
        Op::Int(op) => mnemonic(*op),
        Op::ToMain => "atom",
        Op::Select => {
            args.pop();
            "movz"
        }
        Op::Halves(false, false) => "sort4x16lo",
        Op::Halves(true, false) => "roll16",
        Op::Halves(first_upper, true) => {
            args[0] += if *first_upper { "" } else { ":BL" };
            "sort4x16hi"
        }
        Op::Native(native) => {
            if let Some(first) = args.first_mut() {
                *first += native.broadcast;
            }
            &native.mnemonic
        }
        _ => "setzi",
    };
    let operands: Vec<String> = inst.results.iter().map(Reg::to_string).chain(args).collect();
    format!("{mnemonic} {}", operands.join(", "))
}
