//! Instructions, to and from their words.

use crate::{BUNDLE_BIT, Form, MAX_OPERANDS, Op, Operand, Role, Traits};
use std::sync::LazyLock;

/// The bytes of `nop`, which pads code.
pub const NOP: [u8; 4] = 0x19e0_0000_u32.to_le_bytes();

/// A form with values for its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// The row of the table.
    pub form: &'static Form,
    /// Register numbers, extended immediates and byte addresses, in assembly order.
    pub values: [u32; MAX_OPERANDS],
    /// Whether it is half of a bundle.
    pub bundled: bool,
}

/// Forms by the top byte of their words.
static BY_OPCODE: LazyLock<Vec<Vec<&'static Form>>> = LazyLock::new(|| {
    let matching = |top: u32| Form::all().filter(|f| top & f.mask >> 24 == f.bits >> 24).collect();
    (0..256).map(matching).collect()
});

impl Op {
    /// Whether it ends a worker's vertex.
    pub fn is_exit(self) -> bool {
        matches!(self, Op::Exitz | Op::Exitnz | Op::Exitneg | Op::Exitpos)
    }
}

impl Instruction {
    /// The instruction that `word` encodes in any architecture and context.
    pub fn decode(word: u32) -> Option<Instruction> {
        let form = *BY_OPCODE[(word >> 24) as usize].iter().find(|f| word & f.mask == f.bits)?;
        Instruction::decode_as(form, word)
    }

    /// The same, if `word` has that `form`. For a constant form this is a few masks and shifts.
    #[inline(always)]
    pub fn decode_as(form: &'static Form, word: u32) -> Option<Instruction> {
        (word & form.mask == form.bits).then_some(())?;
        let mut values = [0; MAX_OPERANDS];
        for (value, operand) in values.iter_mut().zip(form.operands) {
            *value = operand.value_in(word)?;
        }
        let bundled = word & BUNDLE_BIT != 0 && !form.traits.contains(Traits::SOLO);
        Some(Instruction { form, values, bundled })
    }

    /// Its word, unless a value does not fit its operand or the form cannot be bundled.
    pub fn encode(&self) -> Option<u32> {
        if self.bundled && self.form.traits.contains(Traits::SOLO) {
            return None;
        }
        let start = self.form.bits | if self.bundled { BUNDLE_BIT } else { 0 };
        self.operands().try_fold(start, |word, (operand, value)| {
            Some(word | operand.scatter(operand.kind.field_of(value)?))
        })
    }

    /// What it does.
    pub fn op(&self) -> Op {
        self.form.op
    }

    /// Each operand with its value.
    pub fn operands(&self) -> impl Iterator<Item = (&'static Operand, u32)> + use<> {
        self.form.operands.iter().zip(self.values)
    }

    /// The register of operand `index`, or the first of them: 0 to 15 for `$m`, 16 to 31 for `$a`.
    pub fn register(&self, index: usize) -> usize {
        self.values[index] as usize + if self.form.operands[index].kind.is_aux() { 16 } else { 0 }
    }

    /// The address to which it branches, if that is in the instruction.
    pub fn target(&self) -> Option<u32> {
        let is_target = |operand: &Operand| matches!(operand.kind, crate::Kind::Target(_));
        // `call` has a bit more than addresses do, and ignores it.
        self.operands().find(|(operand, _)| is_target(operand)).map(|(_, value)| value & 0x1f_ffff)
    }

    /// The registers that it reads: `$m` in bits 0 to 15 and `$a` in bits 16 to 31.
    pub fn reads(&self) -> u32 {
        self.registers(Role::Output).fold(0, |all, set| all | set)
    }

    /// The registers that it writes, as for [`Instruction::reads`].
    pub fn writes(&self) -> u32 {
        self.written_sets().fold(0, |all, set| all | set)
    }

    /// The registers that each of its results goes to.
    pub fn written_sets(&self) -> impl Iterator<Item = u32> + use<> {
        // `ld64a32` names a quad and leaves its first register alone.
        let spared = if self.op() == Op::Ld64a32 { 1 << (16 + self.values[0]) } else { 0 };
        self.registers(Role::Input).map(move |set| set & !spared)
    }

    fn registers(&self, except: Role) -> impl Iterator<Item = u32> + use<> {
        self.operands().filter(move |(o, _)| o.role != except && o.kind.registers() > 0).map(
            |(operand, number)| {
                let file = if operand.kind.is_aux() { 16 } else { 0 };
                ((1 << operand.kind.registers()) - 1) << (file + number)
            },
        )
    }
}

/// The registers in a set such as [`Instruction::reads`] gives, ascending.
#[inline]
pub fn members(set: u32) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
}
