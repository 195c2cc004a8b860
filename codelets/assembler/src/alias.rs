//! Other spellings of instructions.

use crate::cursor::Cursor;
use crate::expr::Expr;
use crate::operand::{Argument, Register, Written};
use tremula_isa::Kind;

/// The real mnemonic for `mnemonic`, with `arguments` rewritten to suit it, and the kind of
/// immediate that the spelling insists on.
pub fn resolve<'a>(
    mnemonic: &'a str,
    arguments: &mut Vec<Argument>,
    at: &Cursor,
) -> (&'a str, Option<Kind>) {
    use Kind::{A, APair, M};
    let implied = |written: Written| Argument { at: at.clone(), written };
    let number = |value: i64| implied(Written::Value(Expr::number(value)));
    let register =
        |kind: Kind, number: u32| implied(Written::Register(Register { kind, number }, ""));
    let kinds: Vec<_> = arguments.iter().map(Argument::kind).collect();
    let (real, more) = match (mnemonic, kinds.as_slice()) {
        ("nop", []) => ("setzi", vec![register(M, 14), number(0)]),
        ("fnop", []) => ("setzi", vec![register(A, 13), number(0)]),
        ("strap", []) => ("put", vec![number(255), register(M, 15)]),
        ("zero", [Some(APair)]) => ("or64", vec![register(APair, 14); 2]),
        ("zero", [Some(kind)]) => ("or", vec![register(*kind, 15); 2]),
        ("mov", [Some(APair), _]) => ("or64", vec![register(APair, 14)]),
        ("mov", [Some(M), Some(A)]) => ("atom", vec![]),
        ("mov", [_, _]) => ("or", vec![number(0)]),
        ("movnz", _) => ("movz", vec![]),
        ("swap16", [_, _]) => ("roll16", vec![arguments[1].clone()]),
        ("get", [Some(A), _]) => ("uget", vec![]),
        ("put", [_, Some(A)]) => ("uput", vec![]),
        ("f16v4sisov2amp", _) => ("f16v4sisoamp", vec![]),
        ("f16v4sisov2slic", _) => ("f16v4sisoslic", vec![]),
        ("sub", [Some(M), Some(M), None]) => {
            if let Written::Value(expr) = &mut arguments[2].written {
                *expr = std::mem::take(expr).negated();
            }
            return ("add", Some(Kind::Signed(16)));
        }
        (
            "ld32" | "ld64" | "ld128" | "ldb16" | "ldb8" | "lds16" | "lds8" | "ldz16" | "ldz8"
            | "st32" | "st64",
            [_, _, _],
        ) => {
            arguments.insert(2, register(M, 15));
            (mnemonic, vec![])
        }
        ("adds" | "cmpeqs" | "maxs" | "mins" | "subs", _) => {
            return (&mnemonic[..mnemonic.len() - 1], Some(Kind::Signed(16)));
        }
        ("addz" | "cmpeqz" | "maxz" | "minz" | "subz", _) => {
            return (&mnemonic[..mnemonic.len() - 1], Some(Kind::Unsigned(16)));
        }
        _ => (mnemonic, vec![]),
    };
    arguments.extend(more);
    (real, None)
}
