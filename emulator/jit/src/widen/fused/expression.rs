//! The values of a formula as operands of Rust's operators, so that recipes read as arithmetic.

use super::encoding::*;
use super::formula::{FEWEST_BYTES, Formula, Value};
use std::cell::{RefCell, RefMut};
use std::ops::{Add, BitAnd, BitOr, BitXor, Shl, Shr, Sub};

/// A value, with so many `lanes` for each pass, of `width` bytes each. Operators take them for integers.
#[derive(Clone, Copy)]
pub struct Vector<'a> {
    pub formula: &'a RefCell<Formula>,
    pub value: usize,
    pub lanes: usize,
    pub width: usize,
}

/// A vector, or a number for each lane of one.
pub trait Term: Copy {
    fn beside(self, other: Vector) -> usize;
}

impl Term for Vector<'_> {
    fn beside(self, _: Vector) -> usize {
        self.value
    }
}

impl Term for u32 {
    fn beside(self, other: Vector) -> usize {
        other.formula().constant(if other.width == 2 { (self & 0xffff) * 0x1_0001 } else { self })
    }
}

impl Term for f32 {
    fn beside(self, other: Vector) -> usize {
        other.formula().constant(self.to_bits())
    }
}

/// An instruction that compares, and its operands.
#[derive(Clone, Copy)]
pub struct Test<'a>(Opcode, Vector<'a>, usize);

impl<'a> Test<'a> {
    pub fn then(self, chosen: impl Term, otherwise: impl Term) -> Vector<'a> {
        let Test(test, x, y) = self;
        let operands = [x.value, y, chosen.beside(x), otherwise.beside(x)];
        x.make(Value::Choose { test, bytes: x.bytes(), operands })
    }

    pub fn mask(self) -> Vector<'a> {
        self.then(u32::MAX, 0)
    }
}

impl<'a> Vector<'a> {
    pub fn formula(self) -> RefMut<'a, Formula> {
        self.formula.borrow_mut()
    }

    /// Another of the same shape.
    pub fn like(self, term: impl Term) -> Self {
        Vector { value: term.beside(self), ..self }
    }

    pub fn make(self, value: Value) -> Self {
        Vector { value: self.formula().add(value), ..self }
    }

    pub fn of_width(self, width: usize) -> Self {
        Vector { width, ..self }
    }

    /// How many words it fills. Its passes repeat if as words they would not fill a vector.
    pub fn words(self) -> usize {
        (self.lanes * self.formula().passes).max(FEWEST_BYTES / 4) * self.width / 4
    }

    pub fn bytes(self) -> usize {
        (4 * self.words()).max(FEWEST_BYTES)
    }

    /// So many `words`, each of which is the one of this that `from` names.
    pub fn rearranged(self, words: usize, from: impl Fn(usize) -> usize) -> Self {
        let lanes = Vec::from_iter((0..words).map(|to| (self.value, from(to))));
        Vector { value: self.formula().gather_words(&lanes, words), ..self }
    }

    /// An instruction on this and `others`, as they are.
    pub fn apply(self, opcode: Opcode, others: &[usize]) -> Self {
        let operands = [self.value].iter().chain(others).copied().collect();
        self.make(Value::Apply { opcode, bytes: self.bytes(), operands })
    }

    pub fn with(self, opcode: Opcode, other: impl Term) -> Self {
        self.apply(opcode, &[other.beside(self)])
    }

    pub fn equals(self, other: impl Term) -> Test<'a> {
        Test(if self.width == 2 { VPCMPEQW } else { VPCMPEQD }, self, other.beside(self))
    }

    /// As signed integers.
    pub fn exceeds(self, other: impl Term) -> Test<'a> {
        Test(if self.width == 2 { VPCMPGTW } else { VPCMPGTD }, self, other.beside(self))
    }

    /// An instruction on floats, which raises no flag for the passes that the last vector lacks.
    pub fn float(self, opcode: Opcode, other: impl Term) -> Self {
        let [x, y] = muted([self, self.like(other)], opcode == VDIVPS);
        x.with(opcode, y)
    }

    /// The same with one operand.
    pub fn function(self, opcode: Opcode) -> Self {
        let [x] = muted([self], false);
        x.of_width(4).apply(opcode, &[])
    }

    /// The same for a comparison with a `predicate` that lets a quiet NaN pass.
    pub fn compare(self, predicate: u8, other: impl Term) -> Test<'a> {
        let [x, y] = muted([self, self.like(other)], false);
        Test(VCMPPS.with(predicate), x, y.value)
    }

    /// For f32s among which no NaN is signalling.
    pub fn is_nan(self) -> Test<'a> {
        Test(VCMPPS.with(3), self, self.value)
    }

    /// Has it computed for its flags, whether or not anything uses it.
    pub fn raising(self) -> Self {
        self.formula().effects.push(self.value);
        self
    }

    /// The same, but in the passes that the last vector lacks, zeros or else quiet NaNs.
    pub fn blanked(self, with_nans: bool) -> Self {
        if self.is_zero() && !with_nans {
            return self;
        }
        let passes = self.formula().passes_of((self.lanes * self.width / 4).max(1));
        let mask = self.formula().presence(passes, with_nans);
        let blanked = self.apply(if with_nans { VPOR } else { VPAND }, &[mask]);
        self.make(Value::Either([self.value, blanked.value]))
    }

    fn is_zero(self) -> bool {
        matches!(self.formula().values[self.value], Value::Constant([0 | 0x8000_0000, ..]))
    }

    /// Whether it is arithmetic on blanked operands, and so has only zeros and quiet NaNs there.
    fn is_blank(self) -> bool {
        let formula = self.formula();
        let arithmetic = [VADDPS, VSUBPS, VMULPS, VDIVPS, VSQRTPS, VFMADD231PS, VCVTPH2PS];
        matches!(&formula.values[self.value], Value::Apply { opcode, .. } if arithmetic.contains(opcode))
            && formula.varies[self.value]
            && formula.effects.contains(&self.value)
            && self.width == 4
    }
}

/// The operands of an instruction, harmless in the passes that the last vector lacks.
pub fn muted<const N: usize>(all: [Vector; N], with_nans: bool) -> [Vector; N] {
    if all.iter().all(|one| !one.formula().varies[one.value]) {
        return all;
    }
    all.map(|one| if one.is_blank() && !with_nans { one } else { one.blanked(with_nans) })
}

macro_rules! operators {
    ($($name:ident $method:ident: $of_words:ident $(, $of_shorts:ident)?;)+) => {$(
        impl<T: Term> $name<T> for Vector<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with($(if self.width == 2 { $of_shorts } else)? { $of_words }, other)
            }
        }
    )+};
}

operators! {
    BitAnd bitand: VPAND;
    BitOr bitor: VPOR;
    BitXor bitxor: VPXOR;
    Add add: VPADDD, VPADDW;
    Sub sub: VPSUBD;
    Shl shl: VPSLLVD;
    Shr shr: VPSRLVD;
}
