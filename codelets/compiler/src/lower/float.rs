//! Floating point. `half` and `float` use the float unit if the context has one. `double`, and
//! every float in a supervisor, goes through the runtime's software `double`, which is wide
//! enough to round the narrower types' arithmetic correctly.

use super::value::Piece;
use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::{FloatArithmetic, Relation, Type, Value, ValueKind};
use crate::mir::{Arg, Class, IntOp, Native, Op};

/// The mode of `f32int` that rounds towards zero.
pub const TOWARDS_ZERO: i32 = 3;

/// Of the types that the float unit has, and in every lane.
fn is_infinity(value: &Value) -> bool {
    match (&value.kind, &value.ty) {
        (ValueKind::Aggregate(lanes), _) => lanes.iter().all(is_infinity),
        (_, Type::Half) => value.constant() == Some(0x7c00),
        (_, Type::Float) => value.constant() == Some(f32::INFINITY.to_bits()),
        _ => false,
    }
}

/// A type's letters in the names of the runtime's conversions.
fn mode(ty: &Type) -> &'static str {
    if *ty == Type::Half { "hf" } else { "sf" }
}

impl Lowering<'_> {
    pub fn aux(&mut self, mnemonic: &str, args: &[Arg]) -> Arg {
        self.b.make(Op::native(mnemonic), Class::Aux, args)
    }

    /// The scalar that fills every lane of a piece, and the suffix that broadcasts it. Graphcore's
    /// compiler broadcasts a constant float, but not a constant half.
    fn splat(&self, piece: Piece, value: Arg) -> Option<(Arg, &'static str)> {
        // One that another block made, such as before a loop, stays a vector.
        let is_same = |x, y| {
            x == y
                || self.b.definition(x).is_some_and(|made| {
                    made.0 == Op::Copy
                        && made.1[0].reg().is_none()
                        && Some(made) == self.b.definition(y)
                })
        };
        let word = match self.b.definition(value).filter(|_| self.b.made_here(value))? {
            (Op::Join, words) if is_same(words[0], words[1]) => words[0],
            _ if piece == Piece::Half2 => value,
            _ => return None,
        };
        match self.b.definition(word) {
            _ if piece == Piece::Float2 => Some((word, ":B")),
            Some((Op::Halves(low, high), args)) if low == high && args[0] == args[1] => {
                Some((args[0], if low { ":BU" } else { ":BL" }))
            }
            _ => None,
        }
    }

    /// An instruction of the float unit on each piece of two values.
    pub fn piecewise(&mut self, piece: Piece, name: &str, x: &Val, y: &Val) -> Val {
        let broadcasts = !matches!(name, "min" | "max");
        let commutes = matches!(name, "add" | "mul" | "cmpeq" | "cmpne");
        let apply = |(&x, &y): (&Arg, &Arg)| {
            let (first, broadcast, second) = match (self.splat(piece, x), self.splat(piece, y)) {
                (Some((scalar, suffix)), _) if broadcasts => (scalar, suffix, y),
                (_, Some((scalar, suffix))) if commutes => (scalar, suffix, x),
                _ => (x, "", y),
            };
            let mnemonic = format!("{}{name}", piece.prefix()).into();
            let op = Op::Native(Native { mnemonic, broadcast, pure: true });
            self.b.make(op, piece.class(), &[first, second])
        };
        Val { ty: x.ty.clone(), parts: x.parts.iter().zip(&y.parts).map(apply).collect() }
    }

    /// Computes lane by lane in a wider type, and rounds back.
    pub fn widened(
        &mut self,
        values: &[Val],
        wide: &Type,
        mut operation: impl FnMut(&mut Self, &[Val]) -> Fallible<Val>,
    ) -> Fallible<Val> {
        self.each_lane(values, |this, lanes| {
            let widen = |lane: &Val| match lane.ty {
                Type::Int(_) => Ok(lane.clone()),
                _ => this.convert_float(lane.clone(), wide),
            };
            let operands = lanes.iter().map(widen).collect::<Fallible<Vec<_>>>()?;
            let result = operation(this, &operands)?;
            this.convert_float(result, &lanes[0].ty)
        })
    }

    /// Calls a function of the maths library, given the name of its `double` form.
    pub fn call_libm(&mut self, name: &str, values: &[Val]) -> Fallible<Val> {
        let double = *values[0].ty.lane() == Type::Double;
        let (ty, name) = if double {
            (Type::Double, name.to_owned())
        } else {
            (Type::Float, format!("{name}f"))
        };
        if self.soft {
            return Err(format!(
                "`{name}` runs on workers only, and this is code for the supervisor"
            ));
        }
        self.widened(values, &ty, |this, lanes| this.call_library(&name, lanes, &ty))
    }

    pub fn float_arithmetic(&mut self, op: FloatArithmetic, x: Val, y: Val) -> Fallible<Val> {
        let name = match op {
            FloatArithmetic::Add => "add",
            FloatArithmetic::Sub => "sub",
            FloatArithmetic::Mul => "mul",
            FloatArithmetic::Div => "div",
            FloatArithmetic::Rem => return self.call_libm("fmod", &[x, y]),
        };
        match self.native(&x.ty) {
            Some(_) if op == FloatArithmetic::Div => {
                self.widened(&[x, y], &Type::Float, |this, v| {
                    Ok(this.piecewise(Piece::Float, name, &v[0], &v[1]))
                })
            }
            Some(piece) => Ok(self.piecewise(piece, name, &x, &y)),
            None => self.widened(&[x, y], &Type::Double, |this, v| {
                this.call_library(&format!("__{name}df3"), v, &Type::Double)
            }),
        }
    }

    /// A float of this type with only its sign bits set: minus zero.
    fn sign_bits(&mut self, ty: &Type) -> Fallible<Val> {
        self.each_lane(&[self.zero(ty)], |this, v| {
            let one = this.constant(v[0].bits(), 1);
            let sign = this.shift_left_by(&one, v[0].bits() - 1);
            Ok(this.reinterpret(&sign, &v[0].ty))
        })
    }

    /// The magnitude of one float with the sign of another, or with its opposite.
    pub fn with_sign(&mut self, magnitude: &Val, sign: &Val, opposite: bool) -> Fallible<Val> {
        let mask = self.sign_bits(&magnitude.ty)?;
        let mut result = magnitude.clone();
        for ((part, &sign), &mask) in result.parts.iter_mut().zip(&sign.parts).zip(&mask.parts) {
            *part = if part.class().is_aux() {
                let rest = self.b.bits("andc", *part, mask);
                let sign = if opposite {
                    self.b.bits("andc", mask, sign)
                } else {
                    self.b.bits("and", sign, mask)
                };
                self.b.bits("or", rest, sign)
            } else if opposite {
                self.b.int(IntOp::Xor, *part, mask)
            } else {
                let keep = self.b.int(IntOp::Xor, mask, -1);
                let (rest, sign) =
                    (self.b.int(IntOp::And, *part, keep), self.b.int(IntOp::And, sign, mask));
                self.b.int(IntOp::Or, rest, sign)
            };
        }
        Ok(result)
    }

    pub fn negate_float(&mut self, value: &Val) -> Fallible<Val> {
        match self.native(&value.ty) {
            Some(piece @ (Piece::Float | Piece::Float2)) => {
                let minus_zero = self.sign_bits(&value.ty)?;
                Ok(self.piecewise(piece, "sub", &minus_zero, value))
            }
            // Arithmetic on a half would turn an infinity into a NaN.
            _ => self.with_sign(value, value, true),
        }
    }

    pub fn compare_floats(
        &mut self,
        relation: Relation,
        negated: bool,
        x: Val,
        y: Val,
    ) -> Fallible<Val> {
        let Some(piece) = self.native(&x.ty) else {
            return self.each_lane(&[x, y], |this, v| {
                let holds = this.compare_doubles(relation, &v[0], &v[1])?;
                Ok(Val::truth(if negated { this.b.not(holds) } else { holds }))
            });
        };
        let mut both = |join: &str, [first, second]: [(&str, &Val, &Val); 2]| {
            let mut mask = self.piecewise(piece, first.0, first.1, first.2);
            let other = self.piecewise(piece, second.0, second.1, second.2);
            mask.parts.iter_mut().zip(other.parts).for_each(|(m, o)| *m = self.b.bits(join, *m, o));
            mask
        };
        let mask = match relation {
            Relation::NotEqual => both("or", [("cmplt", &x, &y), ("cmpgt", &x, &y)]),
            Relation::Any if y.parts.iter().any(|&y| y.reg().is_some_and(|y| y.is_virtual())) => {
                both("and", [("cmpeq", &x, &x), ("cmpeq", &y, &y)])
            }
            Relation::Any => self.piecewise(piece, "cmpeq", &x, &x),
            Relation::Equal => self.piecewise(piece, "cmpeq", &x, &y),
            Relation::Less => self.piecewise(piece, "cmplt", &x, &y),
            Relation::LessOrEqual => self.piecewise(piece, "cmple", &x, &y),
            Relation::Greater => self.piecewise(piece, "cmpgt", &x, &y),
            Relation::GreaterOrEqual => self.piecewise(piece, "cmpge", &x, &y),
        };
        let integers = self.reinterpret(&mask, &x.ty.with_lane(Type::Int(x.ty.lane().bits())));
        let truths = self.each_lane(&[integers], |this, v| {
            let holds = this.b.truncate(v[0].word(), 1);
            Ok(Val::truth(if negated { this.b.not(holds) } else { holds }))
        })?;
        self.masks.insert(truths.parts.clone(), (mask, negated));
        Ok(truths)
    }

    /// Clang turns a test of a float's bits for infinity into a comparison of its magnitude, which
    /// would trap on a NaN. This gives the test back, as the mask of `llvm.is.fpclass`.
    pub fn classes_tested(
        &self,
        relation: Relation,
        negated: bool,
        x: &Val,
        y: &Value,
    ) -> Option<Arg> {
        const INFINITE: i32 = 0x204;
        const FINITE: i32 = 0x1f8;
        const ALL: i32 = 0x3ff;
        let classes = match relation {
            Relation::Equal => INFINITE,
            Relation::NotEqual => FINITE,
            _ => return None,
        };
        (is_infinity(y) && self.magnitudes.contains(&x.parts)).then_some(Arg::Imm(if negated {
            classes ^ ALL
        } else {
            classes
        }))
    }

    /// Chooses between the lanes of two vectors with the mask of a comparison of their own type.
    pub fn blend(&mut self, truths: &Val, then: &Val, otherwise: &Val) -> Option<Val> {
        let (mask, negated) = self.masks.get(&truths.parts).filter(|m| m.0.ty == then.ty)?.clone();
        let (mut then, otherwise) =
            if negated { (otherwise.clone(), then) } else { (then.clone(), otherwise) };
        for ((part, &other), &mask) in then.parts.iter_mut().zip(&otherwise.parts).zip(&mask.parts)
        {
            let (taken, kept) = (self.b.bits("and", *part, mask), self.b.bits("andc", other, mask));
            *part = self.b.bits("or", taken, kept);
        }
        Some(then)
    }

    fn compare_doubles(&mut self, relation: Relation, x: &Val, y: &Val) -> Fallible<Arg> {
        let x = self.convert_float(x.clone(), &Type::Double)?;
        let y = self.convert_float(y.clone(), &Type::Double)?;
        // Each routine answers below, at or above zero, and for a NaN whatever fails its test.
        let name = match relation {
            Relation::NotEqual => {
                let less = self.compare_doubles(Relation::Less, &x, &y)?;
                let greater = self.compare_doubles(Relation::Greater, &x, &y)?;
                return Ok(self.b.int(IntOp::Or, less, greater));
            }
            Relation::Any => "__unorddf2",
            Relation::Greater | Relation::GreaterOrEqual => "__gedf2",
            _ => "__ledf2",
        };
        let order = self.call_library(name, &[x, y], &Type::Int(32))?;
        Ok(self.compare(relation, true, &order, &Val::int(0)))
    }

    pub fn convert_float(&mut self, value: Val, to: &Type) -> Fallible<Val> {
        if value.ty == *to {
            return Ok(value);
        }
        let parts = match (self.native(&value.ty), self.native(to)) {
            (Some(Piece::Half), Some(Piece::Float)) => {
                value.parts.iter().map(|&part| self.aux("f16tof32", &[part])).collect()
            }
            (Some(Piece::Float), Some(Piece::Half)) => {
                value.parts.iter().map(|&part| self.aux("f32tof16", &[part])).collect()
            }
            (Some(_), Some(Piece::Float2)) => {
                let words = self.aux_words(&value.parts).into_iter();
                words.map(|w| self.b.make(Op::native("f16v2tof32"), Class::AuxPair, &[w])).collect()
            }
            (Some(Piece::Float2), Some(piece)) => {
                let words =
                    value.parts.iter().map(|&pair| self.aux("f32v2tof16", &[pair])).collect();
                return Ok(self.regrouped(to, piece, words));
            }
            _ => {
                return self
                    .each_lane(&[value], |this, v| this.convert_in_software(&v[0], to.lane()));
            }
        };
        Ok(Val { ty: to.clone(), parts })
    }

    /// The runtime's `__bits_` routines take and give floats as integers.
    fn convert_in_software(&mut self, value: &Val, to: &Type) -> Fallible<Val> {
        let mut bits = self.bits_of(value);
        if value.ty != Type::Double {
            let name = format!("__bits_extend{}df2", mode(&value.ty));
            bits = self.call_library(&name, &[bits], &Type::Int(64))?;
        }
        if *to != Type::Double {
            let name = format!("__bits_truncdf{}2", mode(to));
            bits = self.call_library(&name, &[bits], &Type::Int(to.bits()))?;
        }
        Ok(self.reinterpret(&bits, to))
    }

    pub fn float_to_int(&mut self, value: &Val, bits: u32, signed: bool) -> Fallible<Val> {
        if bits > 64 {
            return Err(format!("conversion to a {bits}-bit integer is not supported"));
        }
        let words = if bits <= 32 && self.native(&value.ty).is_some() {
            let float = self.convert_float(value.clone(), &Type::Float)?.word();
            let whole = self.aux("f32int", &[float, TOWARDS_ZERO.into()]);
            let integer = self.aux(if signed { "f32toi32" } else { "f32toui32" }, &[whole]);
            vec![self.b.in_main(integer)]
        } else {
            let double = self.convert_float(value.clone(), &Type::Double)?;
            self.call_on_words(if signed { "__fixdfdi" } else { "__fixunsdfdi" }, &double.parts, 2)
        };
        Ok(self.trimmed(bits, words))
    }

    pub fn int_to_float(&mut self, value: &Val, to: &Type, signed: bool) -> Fallible<Val> {
        let words = self.full_words(value, signed);
        let sign = if signed { "" } else { "un" };
        let float = match words[..] {
            [word] if self.native(to).is_some() => {
                let word = self.b.in_aux(word);
                Val::new(
                    &Type::Float,
                    &[self.aux(if signed { "f32fromi32" } else { "f32fromui32" }, &[word])],
                )
            }
            [_] => Val::new(
                &Type::Double,
                &self.call_on_words(&format!("__float{sign}sidf"), &words, 2),
            ),
            [_, _] if *to == Type::Double => {
                Val::new(to, &self.call_on_words(&format!("__float{sign}didf"), &words, 2))
            }
            [_, _] => {
                let bits = self.call_on_words(&format!("__bits_float{sign}disf"), &words, 1);
                self.reinterpret(&Val::int(bits[0]), &Type::Float)
            }
            _ => {
                return Err(format!(
                    "conversion from a {}-bit integer is not supported",
                    value.bits()
                ));
            }
        };
        self.convert_float(float, to)
    }
}
