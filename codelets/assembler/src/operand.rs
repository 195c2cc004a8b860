//! The operands of instructions, as written.

use crate::assembler::Assembler;
use crate::cursor::Cursor;
use crate::error::Error;
use crate::expr::Expr;
use tremula_isa::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub kind: Kind,
    pub number: u32,
}

impl Register {
    /// Whether it can be an operand of `kind`. Graphcore's assembler also takes the spellings
    /// that give the same bits: either zero register, and `:B` and `:BL` for each other.
    pub fn fits(self, kind: Kind, exactly: bool) -> bool {
        let same_bits = matches!(
            (self.kind, kind, self.number),
            (Kind::A, Kind::M, 15) | (Kind::AWord, Kind::ALow, _) | (Kind::ALow, Kind::AWord, _)
        );
        self.kind == kind || (same_bits && !exactly)
    }
}

#[derive(Clone, Debug)]
pub enum Written {
    /// With its suffix, such as `+=`.
    Register(Register, &'static str),
    Value(Expr),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub at: Cursor,
    pub written: Written,
}

impl Argument {
    /// The kind of register that it is, if it is one.
    pub fn kind(&self) -> Option<Kind> {
        match self.written {
            Written::Register(register, _) => Some(register.kind),
            Written::Value(_) => None,
        }
    }
}

impl Assembler {
    pub fn argument(&mut self, cursor: &mut Cursor) -> Result<Argument, Error> {
        let at = cursor.clone();
        let written = match self.register(cursor)? {
            Some(register) => {
                let suffix = ["+=", "++", ">>", "@"].into_iter().find(|suffix| cursor.eat(suffix));
                Written::Register(register, suffix.unwrap_or(""))
            }
            None => Written::Value(self.expression(cursor)?),
        };
        Ok(Argument { at, written })
    }

    /// The register at `cursor`, if there is one. A CSR's name is a number, and not a register.
    pub fn register(&self, cursor: &mut Cursor) -> Result<Option<Register>, Error> {
        let mut after = cursor.clone();
        let marked = after.eat("$");
        let name = after.word();
        let alias = self.register_aliases.get(&name).copied();
        let Some(mut register) = named(&name).filter(|_| marked).or(alias) else { return Ok(None) };
        if after.eat(":") {
            let part = after.word();
            let count = part.parse::<u32>().ok().and_then(|last| last.checked_sub(register.number));
            register.kind = match (register.kind, part.as_str(), count) {
                (Kind::A, "B", _) => Kind::AWord,
                (Kind::A, "BL", _) => Kind::ALow,
                (Kind::A, "BU", _) => Kind::AHigh,
                (Kind::A, _, Some(1)) => Kind::APair,
                (Kind::A, _, Some(3)) => Kind::AQuad,
                (Kind::M, _, Some(1)) => Kind::MPair,
                _ => return Err(cursor.error("this is not a pair, a quad or a broadcast")),
            };
            let size = register.kind.registers();
            if self.checks.operands && !register.number.is_multiple_of(size) {
                return Err(cursor.error(format!("this must start at a multiple of {size}")));
            }
        }
        *cursor = after;
        Ok(Some(register))
    }
}

fn named(name: &str) -> Option<Register> {
    let numbered =
        |prefix: &str| name.strip_prefix(prefix)?.parse::<u32>().ok().filter(|n| *n < 16);
    let (kind, number) = match name {
        "bp" => (Kind::M, 8),
        "fp" => (Kind::M, 9),
        "lr" => (Kind::M, 10),
        "sp" => (Kind::M, 11),
        "mworker_base" => (Kind::M, 12),
        "mvertex_base" => (Kind::M, 13),
        "mzero" => (Kind::M, 15),
        "azero" => (Kind::A, 15),
        "azeros" => (Kind::APair, 14),
        _ => numbered("m")
            .map(|n| (Kind::M, n))
            .or_else(|| numbered("a").map(|n| (Kind::A, n)))
            .or_else(|| numbered("ap").map(|n| (Kind::APair, (2 * n).min(14))))
            .or_else(|| numbered("aq").map(|n| (Kind::AQuad, (4 * n).min(12))))?,
    };
    Some(Register { kind, number })
}
