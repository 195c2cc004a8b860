//! Arithmetic on words, folded where an operand or some of its bits are known.

use super::{Builder, low_mask};
use crate::mir::{Arg, Class, IntOp, Op};

impl Builder<'_> {
    pub fn int(&mut self, op: IntOp, x: impl Into<Arg>, y: impl Into<Arg>) -> Arg {
        let (mut x, mut y) = (x.into(), y.into());
        if op.commutes() && matches!(x, Arg::Imm(_)) {
            (x, y) = (y, x);
        }
        let simpler = match (op, x, y) {
            (_, Arg::Imm(x), Arg::Imm(y)) => Some(op.evaluate(x, y).into()),
            (_, _, Arg::Imm(constant)) => self.with_constant(op, x, constant),
            (IntOp::Shl | IntOp::Shr | IntOp::ShrSigned, Arg::ZERO, _) => Some(Arg::ZERO),
            (IntOp::Below, Arg::ZERO, _) => Some(self.int(IntOp::NotEqual, y, 0)),
            (IntOp::Sub | IntOp::Xor, ..) if x == y => Some(Arg::ZERO),
            (IntOp::And | IntOp::Or, ..) => {
                self.bitwise(op, x, y).or_else(|| self.bitwise(op, y, x))
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.make(Op::Int(op), Class::Main, &[x, y]))
    }

    fn bitwise(&mut self, op: IntOp, x: Arg, y: Arg) -> Option<Arg> {
        match (op, self.operands(y)?) {
            (IntOp::And, (IntOp::Xnor, inverted, Arg::ZERO)) => {
                Some(self.int(IntOp::AndNot, x, inverted))
            }
            (IntOp::Or, (IntOp::Shl, upper, Arg::Imm(16))) if self.possible_bits(x) <= 0xffff => {
                let halves = [self.low_bits(x, 16), self.low_bits(upper, 16)];
                Some(self.make(Op::Halves(false, false), Class::Main, &halves))
            }
            _ => None,
        }
    }

    fn with_constant(&mut self, op: IntOp, x: Arg, constant: i32) -> Option<Arg> {
        use IntOp::*;
        /// Any address plus this much still fits the 20 bits of `setzi`.
        const SYMBOL_REACH: i32 = 0x18000;
        let possible = self.possible_bits(x);
        Some(match (op, x, constant, self.operands(x)) {
            (Add | Or | Xor | Shl | Shr | ShrSigned, _, 0, _) | (NotEqual, _, 0, _)
                if op != NotEqual || possible <= 1 =>
            {
                x
            }
            (Sub, ..) => self.int(Add, x, constant.wrapping_neg()),
            (Add, Arg::Slot(slot, offset), ..) => Arg::Slot(slot, offset.wrapping_add(constant)),
            (Add, Arg::Symbol(symbol, offset), ..)
                if (0..SYMBOL_REACH).contains(&offset.wrapping_add(constant)) =>
            {
                Arg::Symbol(symbol, offset + constant)
            }
            (Add | And | Or | Xor, _, _, Some((inner, y, Arg::Imm(first)))) if inner == op => {
                self.int(op, y, op.evaluate(first, constant))
            }
            (Mul | Below, _, 0, _) => Arg::ZERO,
            (Mul, ..) if constant.count_ones() == 1 => {
                self.int(Shl, x, constant.trailing_zeros() as i32)
            }
            (And, ..) if possible & constant as u32 == 0 => Arg::ZERO,
            (And, ..) if possible & !constant as u32 == 0 => x,
            (Shl | Shr, ..) if op.evaluate(possible as i32, constant) == 0 => Arg::ZERO,
            (Shl | Shr | ShrSigned, ..) if constant & !31 != 0 => self.int(op, x, constant & 31),
            (Shl, _, _, Some((Shl, y, Arg::Imm(first)))) if first + constant < 32 => {
                self.int(Shl, y, first + constant)
            }
            (Shl, _, _, Some((And, y, Arg::Imm(mask)))) if !mask << constant == 0 => {
                self.int(Shl, y, constant)
            }
            (Xor, _, -1, _) => self.int(Xnor, x, 0),
            (Xor, _, 1, _) if possible <= 1 => self.not(x),
            (Equal, _, 0, Some((Equal, y, z))) => self.int(NotEqual, y, z),
            (Equal, _, 0, Some((NotEqual, y, z))) => self.int(Equal, y, z),
            (Below, _, 1, _) => self.int(Equal, x, 0),
            _ => return None,
        })
    }

    /// The opposite of a truth value.
    pub fn not(&mut self, truth: Arg) -> Arg {
        self.int(IntOp::Equal, truth, 0)
    }

    /// Clears all but so many low bits.
    pub fn truncate(&mut self, value: Arg, bits: u32) -> Arg {
        self.int(IntOp::And, value, low_mask(bits) as i32)
    }

    /// The cheapest value with the same low bits.
    pub fn low_bits(&self, value: Arg, bits: u32) -> Arg {
        match self.operands(value) {
            Some((IntOp::And, x, Arg::Imm(mask))) if !mask as u32 & low_mask(bits) == 0 => x,
            _ => value,
        }
    }

    pub fn sign_extend(&mut self, value: Arg, bits: u32) -> Arg {
        match value {
            _ if bits == 32 || self.possible_bits(value) <= low_mask(bits - 1) => value,
            Arg::Imm(constant) => Arg::Imm(constant << (32 - bits) >> (32 - bits)),
            _ if bits == 1 && self.possible_bits(value) == 1 => self.int(IntOp::Sub, 0, value),
            _ => self.make(Op::SignExtend(bits), Class::Main, &[self.low_bits(value, bits)]),
        }
    }

    /// The upper word of the product of two unsigned words.
    pub fn multiply_high(&mut self, x: Arg, y: Arg) -> Arg {
        use IntOp::{Add, Mul, Shr};
        let [(x0, x1), (y0, y1)] = [x, y].map(|v| (self.truncate(v, 16), self.int(Shr, v, 16)));
        let [low, left, right, high] =
            [(x0, y0), (x1, y0), (x0, y1), (x1, y1)].map(|(a, b)| self.int(Mul, a, b));
        let carried = self.int(Shr, low, 16);
        let left = self.int(Add, left, carried);
        let carried = self.truncate(left, 16);
        let right = self.int(Add, right, carried);
        [left, right].into_iter().fold(high, |sum, middle| {
            let carried = self.int(Shr, middle, 16);
            self.int(Add, sum, carried)
        })
    }

    /// Unsigned division by a constant above 0, as Granlund and Montgomery give it.
    pub fn divide(&mut self, x: Arg, divisor: u32) -> Arg {
        use IntOp::{Add, Mul, Shr, Sub};
        let log = 32 - (divisor - 1).leading_zeros();
        if divisor.is_power_of_two() {
            return self.int(Shr, x, log as i32);
        }
        let most = u128::from(self.possible_bits(x));
        let magic = |shift: u32| (1u128 << shift).div_ceil(divisor.into());
        let exact =
            |&shift: &u32| (magic(shift) * u128::from(divisor) - (1 << shift)) * most < 1 << shift;
        let (product, shift) = match (0..32 + log).find(exact) {
            Some(shift) if shift < 32 && magic(shift) * most < 1 << 32 => {
                (self.int(Mul, x, magic(shift) as i32), shift)
            }
            Some(shift) => {
                let shift = shift.max(32);
                (self.multiply_high(x, Arg::Imm(magic(shift) as i32)), shift - 32)
            }
            None => {
                let high = self.multiply_high(x, Arg::Imm(magic(32 + log) as i32));
                let rest = self.int(Sub, x, high);
                let rest = self.int(Shr, rest, 1);
                (self.int(Add, rest, high), log - 1)
            }
        };
        self.int(Shr, product, shift as i32)
    }
}
