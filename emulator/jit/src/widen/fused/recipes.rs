//! What each kernel does, in the host's instructions and for any operands.
//!
//! The host takes denormal operands for zeros, as a tile does, and raises the same flags. Its results
//! are *settled* only where their bits are seen: denormals are flushed, and NaNs become the tile's.

use super::encoding::*;
use super::expression::{Vector, muted};
use super::formula::{THREAD, Value};
use crate::vector::lanewise::Recipe;
use crate::vector::repair::Bits;
use crate::vector::{Short, Word};
use std::mem::offset_of;
use tremula_isa::Op;
use tremula_isa::access::Fill;
use tremula_isa::lanes::{Element, Function, Operation, Relation};
use tremula_tile::{FloatUnit, QuarterFormat, Thread};

const SIGN: u32 = 1 << 31;
// Predicates that let a quiet NaN pass.
const EQUAL: u8 = 0;
const UNORDERED: u8 = 3;
const LESS: u8 = 17;

/// The result of `recipe`, which has lanes of `width` bytes.
pub fn result<'a>(recipe: Recipe, [x, y]: [Vector<'a>; 2], width: usize) -> Option<Vector<'a>> {
    Some(match recipe {
        Recipe::Lanes(operation) => lanes(operation, [x, y], width)?,
        Recipe::Integer(op) => integer(op, [x, y])?,
        Recipe::Accumulated(operation) => {
            x.formula().is_fussy = true;
            lanes(operation, [x, y], width)?
        }
        Recipe::Number => x.number().settled(),
        Recipe::DotSum => x.number().float(VADDPS, y.number()).float(VADDPS, 0.0).settled(),
        Recipe::DotPairs => {
            let products = x.number().float(VMULPS, y.number());
            let others = products.rearranged(products.words(), |index| index ^ 1);
            let sums = products.float(VADDPS, others).float(VADDPS, 0.0).settled();
            sums.rearranged(sums.words() / 2, |index| 2 * index)
        }
        Recipe::Stochastic => {
            let x = x.number().refusing_infinity();
            let cut = x.cut(y, x.like(10), x.like(-14i32 as u32));
            x.is_nan().then(x, cut).rounded()
        }
        Recipe::Integral(mode) => {
            let direction = [Some(0), Some(2), Some(1), Some(3), None].get(mode as usize & 7);
            let direction = direction.copied().unwrap_or(Some(0))?;
            x.number().function(VROUNDPS.with(8 | direction)).raising().settled()
        }
        Recipe::InOrder => {
            let [low, high] = [x, y].map(Vector::value);
            let differ = low.compare(UNORDERED, high).then(1, low ^ high);
            let fault = low.compare(LESS, high).then(0, differ);
            let condition = (fault.value, fault.bytes());
            x.formula().conditions.push(condition);
            x
        }
        Recipe::AtMost => {
            let [value, high] = [x, y].map(Vector::value);
            high.compare(LESS, value).then(high, value).raising().exactly(width)
        }
        Recipe::AtLeast => x.value().extreme(Operation::Max, y.value()).exactly(width),
        Recipe::Chances(of_halves) => {
            let below = |bits: Vector<'a>, mask: u32| (y & 0x1_ffff).exceeds(bits).then(mask, 0);
            match of_halves {
                true => below(x & 0xffff, 0xffff) | below(x >> 16, !0xffff),
                false => below(x & 0xffff, u32::MAX),
            }
        }
        Recipe::Centre => (x - 186).times(1.0 / 32.0),
        Recipe::NotZero => x.equals(0).then(0, u32::MAX),
        Recipe::Part(bytes, fill) => {
            let (spare, low) = (32 - 8 * bytes, (1 << (8 * bytes)) - 1);
            match fill {
                Fill::Zeros => x & low,
                Fill::Sign => (x << spare).with(VPSRAVD, spare),
                Fill::Repeat => (x & low).with(VPMULLD, u32::MAX / low),
            }
        }
        Recipe::FromQuarter => Quarter::of(y).widen(x.of_width(4).apply(VPMOVZXBD, &[])),
        Recipe::ToQuarter(is_stochastic) => {
            let codes = Quarter::of(y).narrow(x, is_stochastic.then(|| y >> 16));
            let bytes = match width {
                1 => codes.with(VPSHUFB, 0x0c08_0400),
                _ => (codes | codes.rearranged(codes.words(), |index| index ^ 1) << 8)
                    .with(VPMULLD, 0x1_0001),
            };
            bytes.rearranged(codes.words() * width / 4, |index| 4 / width * index)
        }
    })
}

pub fn integer<'a>(op: Op, [x, y]: [Vector<'a>; 2]) -> Option<Vector<'a>> {
    use Op::*;
    Some(match op {
        Cmpeq => x.equals(y).then(1, 0),
        Cmpne => x.equals(y).then(0, 1),
        Cmpslt => y.exceeds(x).then(1, 0),
        Cmpult => (y ^ SIGN).exceeds(x ^ SIGN).then(1, 0),
        Add => x + y,
        Sub => x - y,
        Mul => x.with(VPMULLD, y),
        Min => x.with(VPMINSD, y),
        Max => x.with(VPMAXSD, y),
        Shl => x << (y & 31),
        Shr => x >> (y & 31),
        Shrs => x.with(VPSRAVD, y & 31),
        And | And64 => x & y,
        Andc | Andc64 => y.with(VPANDN, x),
        Or | Or64 => x | y,
        Xor => x ^ y,
        Not | Not64 => x ^ u32::MAX,
        Sort4x16lo => x & 0xffff | y << 16,
        Sort4x16hi => x >> 16 | y & !0xffff,
        Roll16 => x >> 16 | y << 16,
        _ => return None,
    })
}

fn lanes<'a>(operation: Operation, [x, y]: [Vector<'a>; 2], width: usize) -> Option<Vector<'a>> {
    use Operation::{Add, AddMagnitudes, Compare, Convert, Divide, Max, Min, Multiply, Subtract};
    let arithmetic = |opcode: Opcode| x.number().float(opcode, y.number());
    let exact = match operation {
        Add => arithmetic(VADDPS),
        Subtract => arithmetic(VSUBPS),
        Multiply if x.width == 4 => x.number().product(y.number()),
        Multiply => arithmetic(VMULPS),
        Divide | Operation::Function(Function::Reciprocal) if x.formula().flushes => return None,
        Divide => arithmetic(VDIVPS),
        AddMagnitudes => (x.number() & !SIGN).float(VADDPS, y.number() & !SIGN),
        Operation::Function(Function::Root) => x.number().function(VSQRTPS),
        Operation::Function(Function::Reciprocal) => x.like(1.0).float(VDIVPS, x.number()),
        Operation::Function(Function::ReciprocalRoot) => x.number().reciprocal_root(),
        Convert(Element::Half) => x.number().refusing_infinity(),
        Convert(Element::Single) => return Some(x.value().settled()),
        Min | Max => {
            let [one, other] = [x, y].map(Vector::value);
            let picked = one.compare(UNORDERED, one).then(other, one.extreme(operation, other));
            return Some(picked.exactly(width).unless_signalling(x).unless_signalling(y));
        }
        Compare(relation) => {
            // These raise the flag for any NaN.
            let predicate = match relation {
                Relation::Less => 1,
                Relation::AtMost => 2,
                Relation::AtLeast => 13,
                Relation::Greater => 14,
                Relation::Equal => 16,
                Relation::NotEqual => 20,
            };
            let [x, y] = [x, y].map(|one| one.value().blanked(false));
            let mask = x.compare(predicate, y).mask().raising();
            // A mask is a quiet NaN or a zero, and stays one.
            return Some(if width == 2 { mask.apply(VCVTPS2PH, &[]) } else { mask });
        }
        Operation::FromSigned => return Some(x.apply(VCVTDQ2PS, &[])),
        // Both parts are exact, so their sum is rounded once.
        Operation::FromUnsigned => {
            return Some((x >> 16).times(65536.0).with(VADDPS, (x & 0xffff).apply(VCVTDQ2PS, &[])));
        }
        Operation::Fraction if width == 4 => {
            let low = ((x & 0xffff) << 1 | 1).times(2f32.powi(-33));
            return Some(((x >> 16) - 0x8000).times(2f32.powi(-16)).with(VADDPS, low));
        }
        Operation::Fraction => {
            let shorts = x.of_width(4).apply(VPMOVZXWD, &[]);
            return Some(((shorts << 1) - 0xffff).times(2f32.powi(-17)).apply(VCVTPS2PH, &[]));
        }
        Operation::ToSigned => {
            return Some(x.number().blanked(false).function(VCVTPS2DQ).raising());
        }
        _ => return None,
    };
    Some(if width == 2 { exact.raising().rounded() } else { exact.raising().settled() })
}

impl Vector<'_> {
    fn unsettled(self) -> Option<Self> {
        let value = *self.formula().unsettled.get(&(self.value, self.width))?;
        Some(Vector { value, ..self.of_width(4) })
    }

    fn made_from(self, unsettled: Self) -> Self {
        self.formula().unsettled.insert((self.value, self.width), unsettled.value);
        self
    }

    /// Floats of either width, as f32s.
    pub fn value(self) -> Self {
        self.unsettled().unwrap_or_else(|| match self.width {
            2 => self.function(VCVTPH2PS).raising(),
            _ => self,
        })
    }

    /// The same for arithmetic, which takes an infinite half for a signalling NaN.
    fn number(self) -> Self {
        match (self.width, self.unsettled()) {
            (2, None) => self.value().refusing_infinity(),
            _ => self.value(),
        }
    }

    /// A host that flushes does so to some products that a tile rounds up to its smallest normal number.
    /// Adding that number shows which.
    fn product(self, other: Self) -> Self {
        let (product, least) = (self.float(VMULPS, other).raising(), self.like(f32::MIN_POSITIVE));
        self.formula().may_underflow = true;
        if !self.formula().flushes {
            return product;
        }
        let sum =
            least.apply(VFMADD231PS, &muted([self, other], false).map(|one| (one & !SIGN).value));
        sum.equals(2.0 * f32::MIN_POSITIVE).then(product | least, product)
    }

    /// Adds zero times each f32 to it.
    fn refusing_infinity(self) -> Self {
        let ([x], zero) = (muted([self], false), self.like(0));
        x.apply(VFMADD231PS, &[x.value, zero.value]).raising()
    }

    /// Adding a negative zero flushes a denormal and changes nothing else.
    pub fn settled(self) -> Self {
        let flushed = self.float(VADDPS, -0.0);
        flushed.is_nan().then(Word::NAN, flushed).made_from(self)
    }

    /// Halves with the tile's NaN for any.
    fn canonical(self) -> Self {
        (self & Short::MAGNITUDE).exceeds(Short::INFINITY).then(Short::NAN, self)
    }

    /// F32s as floats of a `width` that holds them.
    pub fn exactly(self, width: usize) -> Self {
        if width == 2 { self.function(VCVTPS2PH).of_width(2).canonical() } else { self.settled() }
    }

    /// The nearest halves. Before an infinity comes the largest number, and after it a signalling NaN,
    /// which raises its flag when it is widened.
    fn rounded(self) -> Self {
        let control = self.make(Value::Word((THREAD, offset_of!(Thread, unit.control) as i32)));
        let step = (control & FloatUnit::NAN_ON_OVERFLOW).equals(0).then(u32::MAX, 0x1_0001);
        let halves = self.function(VCVTPS2PH).of_width(2);
        let overflows = (halves & Short::MAGNITUDE).equals(Short::INFINITY);
        let limited = overflows.then(halves + step, halves);
        limited.canonical().made_from(limited.value())
    }

    /// The larger or the smaller of each two, or this one if either is a NaN.
    fn extreme(self, which: Operation, other: Self) -> Self {
        let (loses, merged) = match which {
            Operation::Max => (self.compare(LESS, other), self & other),
            _ => (other.compare(LESS, self), self | other),
        };
        self.compare(EQUAL, other).then(merged, loses.then(other, self)).raising()
    }

    /// A NaN wherever `operand` has a signalling one.
    fn unless_signalling(self, operand: Self) -> Self {
        let [magnitude, infinity, quiet, nan] = match operand.width {
            2 => [Short::MAGNITUDE, Short::INFINITY, Short::QUIET, Short::NAN],
            _ => [Word::MAGNITUDE, Word::INFINITY, Word::QUIET, Word::NAN],
        };
        // With this bit flipped, they are the largest of all.
        let signals = || (operand & magnitude ^ quiet).exceeds(infinity | quiet);
        if operand.unsettled().is_some() { self } else { signals().then(nan, self) }
    }

    /// In f64s, as the interpreter has it, and so in two halves.
    fn reciprocal_root(self) -> Self {
        let ([x], half) = (muted([self], true), self.words() / 2);
        let one = x.make(Value::Constant(bytemuck::cast([1f64; 8])));
        let parts = [0, half].map(|first| {
            let doubles = x.rearranged(half, |index| first + index).apply(VCVTPS2PD, &[]);
            let roots = doubles.apply(VSQRTPS.of_doubles(), &[]);
            one.with(VDIVPS.of_doubles(), roots).apply(VCVTPD2PS, &[]).value
        });
        let lanes = Vec::from_iter((0..2 * half).map(|index| (parts[index / half], index % half)));
        Vector { value: self.formula().gather_words(&lanes, lanes.len()), ..self }
    }

    /// Small integers as f32s, times a power of two.
    fn times(self, factor: f32) -> Self {
        self.apply(VCVTDQ2PS, &[]).with(VMULPS, factor)
    }

    fn power_of_two(self) -> Self {
        (self + 127) << 23
    }

    /// F32s with 24 bits of `noise` added below the last place of a format, and that part then cut off.
    fn cut(self, noise: Self, mantissa_bits: Self, lowest_exponent: Self) -> Self {
        // What is larger overflows every such format as surely, and might be rounded up to an infinity.
        let (magnitude, fewest) =
            ((self & !SIGN).with(VPMINSD, 1e6), self.like(23) - mantissa_bits);
        let dropped = (fewest + lowest_exponent + 127 - (magnitude >> 23)).with(VPMAXSD, fewest);
        let below = (self.like(1) << dropped) - 1;
        // A carry goes on into the exponent.
        let sum = magnitude + (noise & below);
        let least = (lowest_exponent - mantissa_bits).power_of_two();
        let tiny =
            (least - (1 << 23)).exceeds(magnitude).then(0, least.exceeds(sum).then(0, least));
        least.exceeds(magnitude).then(tiny, below.with(VPANDN, sum)) | self & SIGN
    }
}

/// A format of quarters, with the power of two that its values are multiplied by.
struct Quarter<'a> {
    mantissa_bits: Vector<'a>,
    lowest_exponent: Vector<'a>,
    scale: Vector<'a>,
}

impl<'a> Quarter<'a> {
    /// That of the thread's registers, for lanes like those of `shape`.
    fn of(shape: Vector<'a>) -> Self {
        let [formats, scale] = [offset_of!(Thread, unit.formats), offset_of!(Thread, unit.scale)]
            .map(|offset| shape.of_width(4).make(Value::Word((THREAD, offset as i32))));
        let field = |of: fn(QuarterFormat) -> i32| {
            let [clear, set] = [false, true].map(|bit| of(QuarterFormat::selected(bit)) as u32);
            (formats & 2).equals(0).then(clear, set)
        };
        Quarter {
            mantissa_bits: field(|format| format.mantissa_bits),
            lowest_exponent: field(|format| format.lowest_exponent),
            scale: (scale << 26).with(VPSRAVD, 26),
        }
    }

    fn widen(self, codes: Vector<'a>) -> Vector<'a> {
        let least_normal = (self.lowest_exponent + self.scale).power_of_two();
        let placed = (codes & 0x7f) << (codes.like(23) - self.mantissa_bits);
        let as_normal = placed + (least_normal - (1 << 23));
        let as_denormal = as_normal.with(VADDPS, as_normal).with(VSUBPS, least_normal);
        let value = as_normal.with(VPMINSD, as_denormal) | codes >> 7 << 31;
        codes.equals(QuarterFormat::ERROR).then(Word::INFINITY + 1, value).rounded()
    }

    fn narrow(self, x: Vector<'a>, noise: Option<Vector<'a>>) -> Vector<'a> {
        let Quarter { mantissa_bits, lowest_exponent, scale } = self;
        let x = x.number().refusing_infinity();
        let scaled = x.float(VMULPS, scale.power_of_two()) & !SIGN;
        let scaled =
            noise.map_or(scaled, |noise| scaled.cut(noise << 13, mantissa_bits, lowest_exponent));
        let exponent = ((scaled >> 23) - 127).with(VPMAXSD, lowest_exponent).with(VPMINSD, 64);
        // Adding a number whose last place is the format's makes the host do the rounding.
        let shifter = (exponent + (x.like(23) - mantissa_bits)).power_of_two();
        let significand = x.is_nan().then(0, scaled).with(VADDPS, shifter) - shifter;
        let magnitude = significand + ((exponent - lowest_exponent) << mantissa_bits);
        // A half overflows with the same flags, and to a NaN in the same mode.
        let witness = x.is_nan().then(x, magnitude.exceeds(0x7f).then(1e6, 0)).rounded().value();
        let code = magnitude.equals(0).then(0, magnitude.with(VPMINSD, 0x7f) | x >> 31 << 7);
        witness.is_nan().then(QuarterFormat::ERROR, code)
    }
}
