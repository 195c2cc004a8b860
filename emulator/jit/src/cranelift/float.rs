//! Single precision on the host's unit, which flushes denormals while translated code runs.
//!
//! An ordinary result is the same on both and raises nothing. All else goes to the interpreter.
//! An infinity or a NaN survives sums and products, so only the ends of such chains are tested.

use super::emitter::Emitter;
use crate::abi::offset_of_accumulator;
use crate::region::{accumulated, inline_arithmetic};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, F64, I32};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData as MemFlags, Value};
use tremula_isa::Instruction;
use tremula_isa::lanes::{self, Lanes, Operation, Relation, Term};

const SIGN: u32 = 1 << 31;
/// The highest exponent, once the sign is shifted out.
const NOT_FINITE: u32 = 0xff << 24;

type Lane = fn(&mut Emitter, Value, Value) -> Value;

/// What an inline `operation` does to each lane.
fn lane_of(operation: Operation, instruction: &Instruction) -> Lane {
    use {Operation::*, Relation::*, lanes::Function as F};
    match operation {
        Add => |e, x, y| e.sum(x, y),
        Subtract => |e, x, y| {
            let difference = e.builder.ins().fsub(x, y);
            e.carrying(difference, &[x, y])
        },
        AddMagnitudes => |e, x, y| {
            let (x, y) = (e.builder.ins().fabs(x), e.builder.ins().fabs(y));
            e.sum(x, y)
        },
        Multiply => |e, x, y| e.product(x, y),
        Divide => |e, x, y| e.quotient(x, y),
        Function(F::Reciprocal) => |e, x, _| {
            let one = e.float_constant(1f32.to_bits());
            e.quotient(one, x)
        },
        Function(F::Root) => |e, x, _| {
            let root = e.builder.ins().sqrt(x);
            e.carrying(root, &[x])
        },
        Function(F::ReciprocalRoot) => |e, x, _| {
            let (one, x) = (e.builder.ins().f64const(1.0), e.builder.ins().fpromote(F64, x));
            let root = e.builder.ins().sqrt(x);
            let inverse = e.builder.ins().fdiv(one, root);
            let inverse = e.builder.ins().fdemote(F32, inverse);
            e.finite(inverse)
        },
        Min => |e, x, y| e.extreme(x, y, false),
        Max => |e, x, y| e.extreme(x, y, true),
        MaxMagnitude => |e, x, y| {
            let (x, y) = (e.builder.ins().fabs(x), e.builder.ins().fabs(y));
            e.extreme(x, y, true)
        },
        Compare(Equal) => |e, x, y| e.relation(FloatCC::Equal, x, y),
        Compare(NotEqual) => |e, x, y| e.relation(FloatCC::NotEqual, x, y),
        Compare(Less) => |e, x, y| e.relation(FloatCC::LessThan, x, y),
        Compare(AtMost) => |e, x, y| e.relation(FloatCC::LessThanOrEqual, x, y),
        Compare(Greater) => |e, x, y| e.relation(FloatCC::GreaterThan, x, y),
        Compare(AtLeast) => |e, x, y| e.relation(FloatCC::GreaterThanOrEqual, x, y),
        FromSigned => |e, x, _| {
            let integer = e.cast(I32, x);
            e.builder.ins().fcvt_from_sint(F32, integer)
        },
        FromUnsigned => |e, x, _| {
            let integer = e.cast(I32, x);
            e.builder.ins().fcvt_from_uint(F32, integer)
        },
        ToSigned => |e, x, _| e.nearest_integer(x, !SIGN),
        ToUnsigned => |e, x, _| e.nearest_integer(x, u32::MAX),
        Integral => match instruction.values[2] & 7 {
            1 => |e, x, _| {
                let x = e.finite(x);
                e.builder.ins().ceil(x)
            },
            2 => |e, x, _| {
                let x = e.finite(x);
                e.builder.ins().floor(x)
            },
            3 => |e, x, _| {
                let x = e.finite(x);
                e.builder.ins().trunc(x)
            },
            _ => |e, x, _| {
                let x = e.finite(x);
                e.builder.ins().nearest(x)
            },
        },
        _ => unreachable!("it is not inline"),
    }
}

impl Emitter<'_> {
    /// Emits `instruction` if it is one that has a common case here.
    pub fn float(&mut self, instruction: &Instruction) -> bool {
        let Some(Lanes { operation, count, .. }) = inline_arithmetic(instruction) else {
            return false;
        };
        if let Operation::Accumulate(term) = operation {
            self.accumulate(instruction, term, count);
            return true;
        }
        for index in 0..count {
            let x = self.operand(instruction, 1, index, F32);
            let y = self.operand(instruction, instruction.form.operands.len() - 1, index, F32);
            let result = lane_of(operation, instruction)(self, x, y);
            self.write(instruction, 0, index, result);
        }
        true
    }

    fn accumulate(&mut self, instruction: &Instruction, term: Term, count: usize) {
        for (lane, (first, second)) in accumulated(term, count).into_iter().enumerate() {
            let mut addend = self.operand(instruction, 0, first, F32);
            if let Some((index, lane)) = second {
                let factor = self.operand(instruction, index, lane, F32);
                addend = self.product(addend, factor);
            }
            let offset = offset_of_accumulator(2 * lane);
            let old = self.builder.ins().load(F32, MemFlags::trusted(), self.thread, offset);
            let new = self.sum(old, addend);
            self.stores.push((new, self.thread, offset));
        }
    }

    /// The bits of `value` above its sign.
    fn magnitude(&mut self, value: Value) -> Value {
        let bits = self.cast(I32, value);
        self.shift(bits, 1)
    }

    fn finite(&mut self, value: Value) -> Value {
        let magnitude = self.magnitude(value);
        let is_odd = self.compare(IntCC::UnsignedGreaterThanOrEqual, magnitude, NOT_FINITE);
        self.interpret_if(is_odd);
        value
    }

    fn sum(&mut self, x: Value, y: Value) -> Value {
        let sum = self.builder.ins().fadd(x, y);
        self.carrying(sum, &[x, y])
    }

    /// `result`, which is finite only if `sources` are.
    fn carrying(&mut self, result: Value, sources: &[Value]) -> Value {
        self.defer_check(result);
        self.unchecked.retain(|value| !sources.contains(value));
        result
    }

    /// Goes on only if every result so far was finite.
    pub fn settle(&mut self) {
        let unchecked = std::mem::take(&mut self.unchecked).into_iter();
        if let Some(sum) = unchecked.reduce(|x, y| self.builder.ins().fadd(x, y)) {
            self.finite(sum);
        }
    }

    fn product(&mut self, x: Value, y: Value) -> Value {
        let product = self.builder.ins().fmul(x, y);
        self.check_zero(product, x, y);
        self.carrying(product, &[x, y])
    }

    fn quotient(&mut self, x: Value, y: Value) -> Value {
        let quotient = self.builder.ins().fdiv(x, y);
        self.check_zero(quotient, x, x);
        self.carrying(quotient, &[x])
    }

    /// The host flushes some results that a tile rounds up to its smallest normal number, so a
    /// zero is trusted only if `x` or `y` is zero too.
    fn check_zero(&mut self, result: Value, x: Value, y: Value) {
        let zero = self.builder.ins().f32const(0.0);
        let is_odd = self.builder.ins().fcmp(FloatCC::UnorderedOrEqual, result, zero);
        let (odd, next, fallback) =
            (self.cold_block(), self.builder.create_block(), self.fallback());
        self.builder.ins().brif(is_odd, odd, &[], next, &[]);
        self.builder.seal_block(odd);
        self.builder.switch_to_block(odd);
        let [magnitude, x, y] = [result, x, y].map(|value| self.magnitude(value));
        let smaller = self.builder.ins().umin(x, y);
        let exponent = self.shift(smaller, -24);
        let is_suspect = self.builder.ins().bor(exponent, magnitude);
        self.builder.ins().brif(is_suspect, fallback, &[], next, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    fn ordered(&mut self, x: Value, y: Value) {
        let has_nan = self.builder.ins().fcmp(FloatCC::Unordered, x, y);
        self.interpret_if(has_nan);
    }

    fn relation(&mut self, condition: FloatCC, x: Value, y: Value) -> Value {
        self.ordered(x, y);
        let holds = self.builder.ins().fcmp(condition, x, y);
        let one = self.builder.ins().uextend(I32, holds);
        self.builder.ins().ineg(one)
    }

    fn extreme(&mut self, x: Value, y: Value, larger: bool) -> Value {
        self.ordered(x, y);
        let chosen =
            if larger { self.builder.ins().fmax(x, y) } else { self.builder.ins().fmin(x, y) };
        // Adding a negative zero flushes a denormal and changes nothing else.
        let zero = self.float_constant(SIGN);
        self.builder.ins().fadd(chosen, zero)
    }

    /// For values that are below 2^31 once only `bits` of them are kept.
    fn nearest_integer(&mut self, x: Value, bits: u32) -> Value {
        let all = self.cast(I32, x);
        let kept = self.mask(all, bits);
        let is_large =
            self.compare(IntCC::UnsignedGreaterThanOrEqual, kept, 2_147_483_648f32.to_bits());
        self.interpret_if(is_large);
        let rounded = self.builder.ins().nearest(x);
        self.builder.ins().fcvt_to_sint_sat(I32, rounded)
    }
}
