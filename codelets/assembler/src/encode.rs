//! Picks the form that an instruction's numbers fit, and makes its word.

use crate::error::Error;
use crate::instruction::Parsed;
use crate::operand::Written;
use crate::symbols::{Symbols, Value};
use tremula_isa::{Form, Instruction, Kind, Op};
use tremula_object::RelocationKind;

/// A word, and the relocation that completes it.
type Encoded = (u32, Option<(RelocationKind, Value)>);

/// The relocation for an address in operand `index`, if it can take one.
pub fn natural_relocation(form: &Form, index: usize) -> Option<RelocationKind> {
    match (form.op, form.operands[index].kind) {
        (Op::Run, Kind::Unsigned(_)) => Some(RelocationKind::Run),
        (Op::Runall, _) => None,
        (Op::Rpt, Kind::Unsigned(8)) => Some(RelocationKind::Bits8),
        (_, Kind::Target(_)) => Some(RelocationKind::Words19),
        (_, Kind::Unsigned(20)) => Some(RelocationKind::Bits20),
        (_, Kind::Unsigned(16)) => Some(RelocationKind::Bits16),
        _ => None,
    }
}

impl Parsed {
    pub fn encode(&self, symbols: &Symbols) -> Result<Encoded, Error> {
        let first = self.encode_as(self.forms[0], symbols);
        self.forms[1..]
            .iter()
            .fold(first, |result, form| result.or_else(|_| self.encode_as(form, symbols)))
    }

    fn encode_as(&self, form: &'static Form, symbols: &Symbols) -> Result<Encoded, Error> {
        let mut instruction = Instruction { form, values: [0; _], bundled: self.bundled };
        let (mut relocation, mut misaligned) = (None, 0);
        for (index, (operand, argument)) in form.operands.iter().zip(&self.arguments).enumerate() {
            let fail = |message: String| argument.at.error(message);
            let value = match &argument.written {
                Written::Value(expr) => symbols.evaluate(expr).map_err(fail)?,
                Written::Register(register, _) => {
                    let excess = register.number % register.kind.registers();
                    instruction.values[index] = register.number - excess;
                    misaligned |= operand.scatter(excess);
                    continue;
                }
            };
            let Some(number) = value.constant() else {
                let natural = natural_relocation(form, index).filter(|_| relocation.is_none());
                let natural = natural.ok_or_else(|| fail(symbols.why_not_constant(&value)))?;
                relocation = Some((value.relocation.unwrap_or(natural), value));
                continue;
            };
            // As in Graphcore's assembler, a number given as a target counts words.
            let scaled =
                number.saturating_mul(if matches!(operand.kind, Kind::Target(_)) { 4 } else { 1 });
            let word = u32::try_from(scaled)
                .ok()
                .or(i32::try_from(scaled).ok().map(|signed| signed as u32));
            instruction.values[index] =
                word.filter(|word| operand.kind.field_of(*word).is_some()).ok_or_else(|| {
                    let kinds: Vec<_> =
                        self.forms.iter().map(|f| f.operands[index].kind.to_string()).collect();
                    fail(format!("{number} does not fit {}", kinds.join(" or ")))
                })?;
        }
        let word = instruction.encode().ok_or_else(|| self.at.error("this cannot be encoded"))?;
        Ok((word | misaligned, relocation))
    }
}
