//! Integer and bit operations, on either register file.

use super::emitter::Emitter;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{InstBuilder, Value};
use tremula_isa::{Instruction, Op};

impl Emitter<'_> {
    pub fn add(&mut self, value: Value, constant: u32) -> Value {
        let constant = self.constant(constant);
        self.builder.ins().iadd(value, constant)
    }

    pub fn mask(&mut self, value: Value, constant: u32) -> Value {
        let constant = self.constant(constant);
        self.builder.ins().band(value, constant)
    }

    /// Left by `bits`, or logically right if that is negative.
    pub fn shift(&mut self, value: Value, bits: i32) -> Value {
        let amount = self.constant(bits.unsigned_abs());
        if bits >= 0 {
            self.builder.ins().ishl(value, amount)
        } else {
            self.builder.ins().ushr(value, amount)
        }
    }

    /// A word made of `lanes` of `bits` each, numbered through all of `words`.
    pub fn permute(&mut self, words: &[Value], bits: usize, lanes: &[usize]) -> Value {
        let mut result = self.constant(0);
        for (position, lane) in lanes.iter().enumerate() {
            let moved = self.shift(
                words[lane * bits / 32],
                (position * bits) as i32 - (lane * bits % 32) as i32,
            );
            let placed = self.mask(moved, ((1 << bits) - 1) << (position * bits));
            result = self.builder.ins().bor(result, placed);
        }
        result
    }

    /// Emits `instruction` if it is one of these operations.
    pub fn integer(&mut self, instruction: &Instruction) -> bool {
        use Op::*;
        let op = instruction.op();
        if matches!(op, And | Andc | Or | Not | And64 | Andc64 | Or64 | Not64)
            && instruction.form.is_aux()
        {
            (0..instruction.form.operands[0].kind.registers())
                .for_each(|lane| self.aux_logic(instruction, lane as usize));
            return true;
        }
        let Some((bits, lanes)) = tremula_isa::lanes::permutation(op) else {
            let result = self.arithmetic(instruction);
            return result.map(|result| self.write(instruction, 0, 0, result)).is_some();
        };
        if bits == 32 {
            for (position, lane) in lanes.iter().enumerate() {
                let word = self.operand(instruction, 1 + lane / 2, lane % 2, F32);
                self.write(instruction, 0, position, word);
            }
        } else {
            let words: Vec<_> = (1..instruction.form.operands.len())
                .map(|index| self.word(instruction, index))
                .collect();
            let result = self.permute(&words, bits, lanes);
            self.write(instruction, 0, 0, result);
        }
        true
    }

    /// On the integers, so that Cranelift sees through moves and the building of constants.
    fn aux_logic(&mut self, instruction: &Instruction, lane: usize) {
        let x = self.operand(instruction, 1, lane, I32);
        let y = self.operand(instruction, instruction.form.operands.len() - 1, lane, I32);
        let result = match instruction.op() {
            Op::And | Op::And64 => self.builder.ins().band(x, y),
            Op::Or | Op::Or64 => self.builder.ins().bor(x, y),
            Op::Not | Op::Not64 => self.builder.ins().bnot(x),
            _ => {
                let inverse = self.builder.ins().bnot(y);
                self.builder.ins().band(x, inverse)
            }
        };
        let is_immediate =
            instruction.form.operands.last().is_some_and(|last| last.kind.registers() == 0);
        let adds_nothing =
            if is_immediate { instruction.values[2] == 0 } else { instruction.values[2] >= 8 };
        let is_move = matches!(instruction.op(), Op::Or | Op::Or64) && adds_nothing;
        let result = if is_move { self.operand(instruction, 1, lane, F32) } else { result };
        self.write(instruction, 0, lane, result);
    }

    fn arithmetic(&mut self, instruction: &Instruction) -> Option<Value> {
        use Op::*;
        let last = instruction.form.operands.len().checked_sub(1).filter(|last| *last > 0)?;
        let (x, y) = (self.word(instruction, 1), self.word(instruction, last));
        let mut truth = |condition: IntCC| {
            let holds = self.builder.ins().icmp(condition, x, y);
            self.builder.ins().uextend(I32, holds)
        };
        Some(match instruction.op() {
            Cmpeq => truth(IntCC::Equal),
            Cmpne => truth(IntCC::NotEqual),
            Cmpslt => truth(IntCC::SignedLessThan),
            Cmpult => truth(IntCC::UnsignedLessThan),
            Setzi | Atom => x,
            Add => self.builder.ins().iadd(x, y),
            Sub => self.builder.ins().isub(x, y),
            Mul => self.builder.ins().imul(x, y),
            Min => self.builder.ins().smin(x, y),
            Max => self.builder.ins().smax(x, y),
            Shl => self.builder.ins().ishl(x, y),
            Shr => self.builder.ins().ushr(x, y),
            Shrs => self.builder.ins().sshr(x, y),
            And => self.builder.ins().band(x, y),
            Or => self.builder.ins().bor(x, y),
            Xor => self.builder.ins().bxor(x, y),
            Clz => self.builder.ins().clz(x),
            Popc => self.builder.ins().popcnt(x),
            Andc | Xnor => {
                let inverse = self.builder.ins().bnot(y);
                if instruction.op() == Andc {
                    self.builder.ins().band(x, inverse)
                } else {
                    self.builder.ins().bxor(x, inverse)
                }
            }
            Abs => {
                let magnitude = self.builder.ins().iabs(x);
                self.mask(magnitude, i32::MAX as u32)
            }
            Cms => {
                let top = self.constant(31);
                let sign = self.builder.ins().sshr(x, top);
                let differing = self.builder.ins().bxor(x, sign);
                let zeros = self.builder.ins().clz(differing);
                self.add(zeros, u32::MAX)
            }
            Bitrev8 => {
                let reversed = self.builder.ins().bitrev(x);
                self.builder.ins().bswap(reversed)
            }
            Movz => {
                let old = self.word(instruction, 0);
                self.builder.ins().select(x, y, old)
            }
            _ => return None,
        })
    }
}
