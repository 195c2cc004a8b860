//! LLVM's intrinsic functions.

use super::float::TOWARDS_ZERO;
use super::memory::Place;
use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::{Arithmetic, Call, FloatArithmetic, Relation, Type};
use crate::mir::IntOp::{self, *};
use crate::mir::{Arg, Class, Op, Reg};

/// The instruction for a function of one `float`, with its rounding mode if it takes one.
fn float_instruction(name: &str) -> Option<(&'static str, Option<i32>)> {
    Some(match name {
        "sqrt" => ("f32sqrt", None),
        "exp" => ("f32exp", None),
        "exp2" => ("f32exp2", None),
        "log" => ("f32ln", None),
        "log2" => ("f32log2", None),
        "tanh" => ("f32tanh", None),
        "rint" | "nearbyint" | "roundeven" => ("f32int", Some(0)),
        "ceil" => ("f32int", Some(1)),
        "floor" => ("f32int", Some(2)),
        "trunc" => ("f32int", Some(TOWARDS_ZERO)),
        "round" => ("f32int", Some(4)),
        _ => return None,
    })
}

impl Lowering<'_> {
    /// `name` is what follows `llvm.`, with the suffixes that give its types.
    pub fn intrinsic(&mut self, name: &str, call: &Call) -> Fallible<Val> {
        let v = call.arguments.iter().map(|a| self.value(&a.0)).collect::<Fallible<Vec<_>>>()?;
        let place = |n: usize| {
            let mut place = Place::new(v[n].word(), call.arguments[n].1.alignment.unwrap_or(1));
            place.access.volatile = v.get(3).is_some_and(|volatile| volatile.word() != Arg::ZERO);
            place
        };
        let words: Vec<&str> = name.split('.').collect();
        match (&words[..], &v[..]) {
            (["assume"], [truth]) => self.b.push(Op::Assume, &[], &[truth.word()]),
            (["experimental", "noalias", ..], _) => {}
            (["lifetime" | "dbg" | "va_end" | "prefetch" | "donothing", ..], _)
            | (["sideeffect" | "invariant" | "var", ..], _) => {}
            (["expect" | "launder" | "strip" | "annotation" | "ptr", ..], [value, ..]) => {
                return Ok(value.clone());
            }
            (["is", "constant", ..], _) => {}
            (["objectsize", ..], [_, least, ..]) => {
                return Ok(self.constant(call.result.bits(), -i32::from(least.word() == Arg::ZERO)));
            }
            (["memcpy" | "memmove", ..], [_, _, size, _]) => {
                self.copy_memory(place(0), place(1), size.word(), words[0] == "memmove")?;
            }
            (["memset", ..], [_, byte, size, _]) => {
                self.fill_memory(place(0), byte.word(), size.word())?
            }
            (["va_start", ..], [list]) => {
                self.store(&Val::pointer(self.variable_arguments), Place::new(list.word(), 4))?;
            }
            (["va_copy", ..], [to, from]) => {
                self.copy_memory(
                    Place::new(to.word(), 4),
                    Place::new(from.word(), 4),
                    4.into(),
                    false,
                )?;
            }
            (["stacksave" | "frameaddress", ..], _)
                if v.iter().all(|level| level.word() == Arg::ZERO) =>
            {
                return Ok(Val::pointer(self.b.make(Op::Copy, Class::Main, &[Reg::STACK.into()])));
            }
            (["stackrestore", ..], [saved]) => {
                self.b.push(Op::Copy, &[Reg::STACK], &[saved.word()])
            }
            (["trap" | "debugtrap" | "ubsantrap"], _) => {
                self.b.push(Op::effect("trap"), &[], &[Arg::ZERO])
            }
            (["ptrmask", ..], [pointer, mask]) => return Ok(self.bitwise(And, pointer, mask)),
            ([op, "with", "overflow", ..], [x @ Val { ty: Type::Int(_), .. }, y]) => {
                let (result, overflow, _) = self.checked(op, x, y)?;
                return Ok(self.gather(&call.result, &[result, Val::truth(overflow)]));
            }
            (["vector", "reduce", operation, ..], _) => return self.reduce(operation, &v),
            (["masked", "load", ..], [a, b, c, d]) => return self.masked_load([a, b, c, d]),
            (["masked", "store", ..], [a, b, c, d]) => self.masked_store([a, b, c, d])?,
            ([op @ ("fptosi" | "fptoui"), "sat", ..], [_]) => {
                let (bits, signed) = (call.result.lane().bits(), *op == "fptosi");
                return self.each_lane(&v, |this, v| this.saturated_int(&v[0], bits, signed));
            }
            ([op @ ("minimum" | "maximum"), ..], [_, _]) => {
                let least = *op == "minimum";
                return self.each_lane(&v, |this, v| this.strict_extreme(least, &v[0], &v[1]));
            }
            ([op, "sat", ..], [x, _]) if matches!(x.ty.lane(), Type::Int(_)) => {
                return self.each_lane(&v, |this, v| this.saturating(op, &v[0], &v[1]));
            }
            (["is", "fpclass", ..], [_, _]) => {
                return self.each_lane(&v, |this, v| Ok(this.is_in_class(&v[0], v[1].word())));
            }
            (_, [first, ..]) if matches!(first.ty.lane(), Type::Int(_)) => {
                let bits = call.result.lane().bits();
                return self.each_lane(&v, |this, v| this.integer_intrinsic(words[0], v, bits));
            }
            _ => return self.float_intrinsic(words[0], &v, &call.result),
        }
        Ok(self.zero(&call.result))
    }

    /// `sadd`, `umul` and so on: the result, whether it wrapped, and whether the true one is negative.
    fn checked(&mut self, name: &str, x: &Val, y: &Val) -> Fallible<(Val, Arg, Arg)> {
        let (signed, bits) = (name.starts_with('s'), x.bits());
        let (op, wide) = match name.get(1..) {
            Some("add") => (Arithmetic::Add, (bits + 1).next_multiple_of(32)),
            Some("sub") => (Arithmetic::Sub, (bits + 1).next_multiple_of(32)),
            Some("mul") => (Arithmetic::Mul, (2 * bits).next_multiple_of(32)),
            _ => return Err(format!("the intrinsic `llvm.{name}` is not supported")),
        };
        let (x, y) = (self.resize(x, wide, signed), self.resize(y, wide, signed));
        let exact = self.arithmetic(op, &x, &y, false)?;
        let result = self.resize(&exact, bits, false);
        let back = self.resize(&result, wide, signed);
        let negative = self.compare(Relation::Less, true, &exact, &self.zero(&exact.ty));
        Ok((result, self.compare(Relation::NotEqual, false, &exact, &back), negative))
    }

    fn saturating(&mut self, name: &str, x: &Val, y: &Val) -> Fallible<Val> {
        if name == "usub" {
            let (below, difference) =
                (self.compare(Relation::Less, false, x, y), self.subtract(x, y));
            return Ok(self.select(below, &self.zero(&x.ty), &difference));
        }
        let (result, overflow, negative) = self.checked(name, x, y)?;
        let ones = self.constant(x.bits(), -1);
        let most = self.shift_right_by(&ones, name.starts_with('s').into(), false);
        let least = self.bitwise(Xor, &most, &ones);
        let limit = self.select(negative, &least, &most);
        Ok(self.select(overflow, &limit, &result))
    }

    pub fn integer_intrinsic(&mut self, name: &str, v: &[Val], result_bits: u32) -> Fallible<Val> {
        let (x, bits, signed) = (&v[0], v[0].bits(), name.starts_with('s'));
        Ok(match (name, v) {
            ("smin" | "smax" | "umin" | "umax", [_, y]) => {
                self.extreme(name.ends_with("min"), signed, x, y)
            }
            ("abs", _) => {
                let negated = self.subtract(&self.zero(&x.ty), x);
                self.extreme(false, true, x, &negated)
            }
            ("scmp" | "ucmp", [_, y]) => {
                let above = self.compare(Relation::Greater, signed, x, y);
                let below = self.compare(Relation::Less, signed, x, y);
                let order = self.b.int(Sub, above, below);
                self.resize(&Val::int(order), result_bits, true)
            }
            ("ctpop", _) => self.count_ones(x),
            ("cttz", _) => {
                let ones = self.constant(bits, -1);
                let lower = self.add(x, &ones);
                let trailing = self.bitwise(AndNot, &lower, x);
                self.count_ones(&trailing)
            }
            ("ctlz", _) => {
                let mut count = Arg::ZERO;
                for &word in &x.parts {
                    let here = self.b.main_native("clz", &[word]);
                    let lower = self.b.select(word, 0, count);
                    count = self.b.int(Add, here, lower);
                }
                let count = self.b.int(Sub, count, (bits.wrapping_neg() % 32) as i32);
                self.trimmed(bits, vec![count])
            }
            ("bswap" | "bitreverse", _) => {
                let reverse = |&word: &Arg| {
                    let word =
                        if name == "bswap" { word } else { self.b.main_native("bitrev8", &[word]) };
                    let word = self.b.main_native("swap8", &[word]);
                    self.b.make(Op::Halves(true, false), Class::Main, &[word, word])
                };
                let parts = x.parts.iter().rev().map(reverse).collect();
                let all = Val { ty: Type::Int(bits.next_multiple_of(32)), parts };
                let lowered = self.shift_right_by(&all, bits.wrapping_neg() % 32, false);
                self.resize(&lowered, bits, false)
            }
            ("fshl", [_, y, distance]) => self.funnel(Shl, x, y, distance)?,
            ("fshr", [_, y, distance]) => self.funnel(Shr, y, x, distance)?,
            _ => return Err(format!("the intrinsic `llvm.{name}` is not supported")),
        })
    }

    fn extreme(&mut self, least: bool, signed: bool, x: &Val, y: &Val) -> Val {
        let small = |value: &Val| self.b.possible_bits(value.word()) < 1 << 31;
        if x.parts.len() == 1 && (signed || (small(x) && small(y))) {
            let (left, right) = (self.full_words(x, signed)[0], self.full_words(y, signed)[0]);
            let chosen = self.b.int(if least { Min } else { Max }, left, right);
            return self.trimmed(x.bits(), vec![chosen]);
        }
        let less = self.compare(Relation::Less, signed, x, y);
        if least { self.select(less, x, y) } else { self.select(less, y, x) }
    }

    fn count_ones(&mut self, value: &Val) -> Val {
        let count = value.parts.iter().fold(Arg::ZERO, |sum, &word| {
            let count = self.b.main_native("popc", &[word]);
            self.b.int(Add, sum, count)
        });
        self.trimmed(value.bits(), vec![count])
    }

    /// Shifts one integer, and fills the gap from another.
    fn funnel(&mut self, op: IntOp, main: &Val, other: &Val, distance: &Val) -> Fallible<Val> {
        let (bits, back) = (main.bits(), if op == Shl { Shr } else { Shl });
        let distance = if bits.is_power_of_two() {
            self.b.int(And, distance.word(), bits as i32 - 1)
        } else {
            let width = self.constant(bits, bits as i32);
            self.arithmetic(Arithmetic::URem, distance, &width, false)?.word()
        };
        let shifted = self.shift(op, main, distance);
        let entering = match distance {
            Arg::Imm(distance @ 1..) => self.shift(back, other, Arg::Imm(bits as i32 - distance)),
            _ => {
                let (once, rest) =
                    (self.shift(back, other, 1.into()), self.b.int(Sub, bits as i32 - 1, distance));
                self.shift(back, &once, rest)
            }
        };
        Ok(self.bitwise(Or, &shifted, &entering))
    }

    /// `llvm.is.fpclass`, whose classes are ranges of the bits that follow the sign.
    pub fn is_in_class(&mut self, value: &Val, classes: Arg) -> Val {
        let (width, Arg::Imm(classes)) = (value.bits(), classes) else {
            return Val::truth(Arg::ZERO);
        };
        let normal: u64 = 1
            << if width == 16 {
                10
            } else if width == 32 {
                23
            } else {
                52
            };
        let sign: u64 = 1 << (width - 1);
        let infinity = sign - normal;
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + normal / 2, sign];
        let (positive, negative) = ([6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]);
        let bits = self.bits_of(value);
        let constant = |this: &mut Self, c: u64| {
            this.trimmed(width, vec![Arg::Imm(c as i32), Arg::Imm((c >> 32) as i32)])
        };
        let mask = constant(self, sign - 1);
        let magnitude = self.bitwise(And, &bits, &mask);
        let [positive, negative] =
            [positive, negative].map(|order: [u32; 6]| order.map(|bit| classes >> bit & 1 != 0));
        let mut test = |wanted: [bool; 6]| {
            let mut inside = Arg::Imm(wanted[5].into());
            for edge in (1..6).filter(|&edge| wanted[edge] != wanted[edge - 1]) {
                let start = constant(self, starts[edge]);
                let below = self.compare(Relation::Less, false, &magnitude, &start);
                inside = self.b.int(Xor, inside, below);
            }
            inside
        };
        let if_positive = test(positive);
        let if_negative = if negative == positive { if_positive } else { test(negative) };
        let is_negative = self.shift_right_by(&bits, width - 1, false).word();
        Val::truth(self.b.select(is_negative, if_negative, if_positive))
    }

    pub fn float_intrinsic(&mut self, name: &str, v: &[Val], result: &Type) -> Fallible<Val> {
        let native = v.first().and_then(|first| self.native(&first.ty));
        // A program's own definition wins over the instruction.
        let instruction = float_instruction(name).filter(|_| {
            !self.unit.defines(&format!("{name}f"))
                || self.source.name.strip_suffix('f') == Some(name)
        });
        match (name, v, native, instruction) {
            ("fabs", [x], ..) => {
                let magnitude = self.with_sign(x, &self.zero(&x.ty), false)?;
                self.magnitudes.insert(magnitude.parts.clone());
                Ok(magnitude)
            }
            ("copysign", [x, y], ..) => self.with_sign(x, y, false),
            ("canonicalize", [x], ..) => Ok(x.clone()),
            ("fmuladd", [x, y, z], ..) => {
                let product = self.float_arithmetic(FloatArithmetic::Mul, x.clone(), y.clone())?;
                self.float_arithmetic(FloatArithmetic::Add, product, z.clone())
            }
            ("minnum" | "maxnum", [x, y], Some(piece), _) => {
                Ok(self.piecewise(piece, &name[..3], x, y))
            }
            ("minnum" | "maxnum", [_, _], ..) => self.call_libm(&format!("f{}", &name[..3]), v),
            (_, [_], Some(_), Some((mnemonic, mode))) => {
                self.widened(v, &Type::Float, |this, v| {
                    let args: Vec<Arg> =
                        std::iter::once(v[0].word()).chain(mode.map(Arg::Imm)).collect();
                    Ok(Val::new(&Type::Float, &[this.aux(mnemonic, &args)]))
                })
            }
            ("lround" | "llround" | "lrint" | "llrint", [x], ..) => {
                let whole = self.float_intrinsic(name.trim_start_matches('l'), v, &x.ty)?;
                self.each_lane(&[whole], |this, v| {
                    this.float_to_int(&v[0], result.lane().bits(), true)
                })
            }
            ("powi", [x, exponent], ..) => {
                let exponent = self.int_to_float(exponent, x.ty.lane(), true)?;
                self.call_libm("pow", &[x.clone(), exponent])
            }
            ("frexp", [x @ Val { ty: Type::Float | Type::Double, .. }], ..) if !self.soft => {
                let exponent = self.stack_space(4, 4);
                let name = if x.ty == Type::Float { "frexpf" } else { "frexp" };
                let fraction =
                    self.call_library(name, &[x.clone(), Val::pointer(exponent)], &x.ty)?;
                let exponent = self.load(&Type::Int(32), Place::new(exponent, 4))?;
                Ok(self.gather(result, &[fraction, exponent]))
            }
            ("roundeven", [_], ..) => self.call_libm("rint", v),
            (
                "sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "exp10"
                | "log10",
                [_],
                ..,
            )
            | ("pow" | "ldexp" | "fma", [_, _, ..], ..) => self.call_libm(name, v),
            (_, [_], ..) if float_instruction(name).is_some() => self.call_libm(name, v),
            _ => Err(format!("the intrinsic `llvm.{name}` is not supported")),
        }
    }
}
