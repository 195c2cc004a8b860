//! Instructions as assembly text.

use crate::{Form, Instruction, Kind, Traits};
use std::fmt;

impl Instruction {
    /// Its text, with `name` asked first for each operand by index, so that symbols can appear.
    pub fn text_with(&self, mut name: impl FnMut(usize) -> Option<String>) -> String {
        let operands = self.operands().enumerate().map(|(index, (operand, value))| {
            name(index).unwrap_or_else(|| operand_text(operand.kind, value)) + operand.suffix
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        format!("{}{} {operands}", self.op().mnemonic(), self.form_suffix())
    }

    /// Assemblers prefer a signed immediate, so the unsigned form is named where both would fit.
    fn form_suffix(&self) -> &'static str {
        let small =
            self.operands().any(|(o, value)| o.kind == Kind::Unsigned(16) && value < 0x8000);
        let mut operands = self.op().forms().iter().flat_map(|form| form.operands);
        if small && operands.any(|operand| operand.kind == Kind::Signed(16)) { "z" } else { "" }
    }
}

impl Form {
    /// How it is written, such as `ld32step $a, $m, $m+=, simm8`.
    pub fn syntax(&self) -> String {
        let operands: Vec<_> =
            self.operands.iter().map(|o| format!("{}{}", o.kind, o.suffix)).collect();
        format!("{} {}", self.op.mnemonic(), operands.join(", "))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Kind::M => "$m",
            Kind::MPair => "$mPair",
            Kind::A => "$a",
            Kind::APair => "$aPair",
            Kind::AQuad => "$aQuad",
            Kind::AWord => "$a:B",
            Kind::ALow => "$a:BL",
            Kind::AHigh => "$a:BU",
            Kind::High12 => "himm12",
            Kind::Target(_) => "label",
            Kind::Unsigned(bits) => return write!(f, "zimm{bits}"),
            Kind::Signed(bits) => return write!(f, "simm{bits}"),
        })
    }
}

fn operand_text(kind: Kind, value: u32) -> String {
    match kind {
        Kind::M => format!("$m{value}"),
        Kind::MPair => format!("$m{value}:{}", value + 1),
        Kind::A => format!("$a{value}"),
        Kind::APair => format!("$a{value}:{}", value + 1),
        Kind::AQuad => format!("$a{value}:{}", value + 3),
        Kind::AWord => format!("$a{value}:B"),
        Kind::ALow => format!("$a{value}:BL"),
        Kind::AHigh => format!("$a{value}:BU"),
        Kind::Unsigned(_) => value.to_string(),
        Kind::Signed(_) => (value as i32).to_string(),
        Kind::High12 | Kind::Target(_) => format!("{value:#x}"),
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_with(|_| None))
    }
}

/// What issues at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Issue {
    /// One instruction.
    Solo(Instruction),
    /// Two, which on silicon must be a main and an aux instruction in that order.
    Bundle(Instruction, Instruction),
    /// An instruction and its word of data.
    WithPayload(Instruction, u32),
}

impl Issue {
    /// What starts at `word`, given the word after it.
    pub fn decode(word: u32, next: Option<u32>) -> Option<Issue> {
        let first = Instruction::decode(word)?;
        if first.bundled {
            let second = Instruction::decode(next?).filter(|second| second.bundled)?;
            Some(Issue::Bundle(first, second))
        } else if first.form.traits.contains(Traits::PAYLOAD) {
            Some(Issue::WithPayload(first, next?))
        } else {
            Some(Issue::Solo(first))
        }
    }

    /// Its main and its aux instruction.
    pub fn halves(self) -> [Option<Instruction>; 2] {
        match self {
            Issue::Bundle(main, aux) => [Some(main), Some(aux)],
            Issue::Solo(only) if only.form.is_aux() => [None, Some(only)],
            Issue::Solo(only) | Issue::WithPayload(only, _) => [Some(only), None],
        }
    }

    /// Its length in bytes.
    pub fn size(&self) -> u32 {
        if matches!(self, Issue::Solo(_)) { 4 } else { 8 }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Issue::Solo(only) | Issue::WithPayload(only, _) => only.fmt(f),
            Issue::Bundle(main, aux) => write!(f, "{{ {main} ; {aux} }}"),
        }
    }
}
