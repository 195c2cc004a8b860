//! The element-wise operators: one row each, with its types and its C++.

use tremula_graph::ElementType;

use crate::is_real;

/// The element types that an operator takes.
#[derive(Clone, Copy)]
pub(crate) enum Domain {
    Any,
    Numbers,
    Reals,
    Integers,
    Booleans,
}

impl Domain {
    pub fn holds(self, element: ElementType) -> bool {
        let (real, boolean) = (is_real(element), element == ElementType::Bool);
        match self {
            Domain::Any => true,
            Domain::Numbers => !boolean,
            Domain::Reals => real,
            Domain::Integers => !real && !boolean,
            Domain::Booleans => boolean,
        }
    }
}

pub(crate) struct Definition {
    pub arity: usize,
    pub domain: Domain,
    /// Whether the result is a `bool`, and not of the operands' type.
    pub tests: bool,
    /// C++ in which `$0` is the first operand with a half widened to a float, and `#0` is the same
    /// as it stands. Operators that choose an operand take it so: narrowing an infinity gives NaN.
    pub code: &'static str,
}

macro_rules! operators {
    (@tests) => { false };
    (@tests bool) => { true };
    ($($name:ident($arity:literal $domain:ident) $(-> $bool:ident)? = $code:literal;)*) => {
        /// An element-wise operator. Its name parses from that of the variant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantArray)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("`", $code, "`")] $name,)*
        }

        impl Op {
            pub(crate) fn definition(self) -> Definition {
                match self {
                    $(Op::$name => {
                        Definition { arity: $arity, domain: Domain::$domain, tests: operators!(@tests $($bool)?), code: $code }
                    })*
                }
            }
        }
    };
}

operators! {
    Abs(1 Numbers) = "magnitude(#0)";
    Asin(1 Reals) = "asinf($0)";
    BitwiseNot(1 Integers) = "~$0";
    Cbrt(1 Reals) = "cbrtf($0)";
    Ceil(1 Reals) = "ceilf($0)";
    Cos(1 Reals) = "cosine(#0)";
    CountLeadingZeros(1 Integers) = "8 * sizeof($0) - ($0 ? 64 - __builtin_clzll(bits($0)) : 0)";
    Erf(1 Reals) = "errorFunction($0)";
    Exp(1 Reals) = "exponential(#0)";
    Exp2(1 Reals) = "powerOfTwo(#0)";
    Expm1(1 Reals) = "expm1f($0)";
    Floor(1 Reals) = "floorf($0)";
    GeluErf(1 Reals) = "0.5f * $0 * (1.0f + errorFunction($0 * 0.70710678f))";
    Inv(1 Reals) = "1.0f / $0";
    IsFinite(1 Reals) -> bool = "magnitudeBits($0) < infinityBits";
    IsInf(1 Reals) -> bool = "magnitudeBits($0) == infinityBits";
    IsNaN(1 Reals) -> bool = "magnitudeBits($0) > infinityBits";
    Log(1 Reals) = "logarithm(#0)";
    Log1p(1 Reals) = "logOfOnePlus($0)";
    Not(1 Booleans) = "!$0";
    Neg(1 Numbers) = "-#0";
    NearbyInt(1 Reals) = "nearbyintf($0)";
    Popcount(1 Integers) = "__builtin_popcountll(bits($0))";
    Relu(1 Reals) = "larger(#0, decltype(#0)(0))";
    Round(1 Reals) = "roundf($0)";
    Rsqrt(1 Reals) = "1.0f / sqrtf($0)";
    Sigmoid(1 Reals) = "sigmoid(#0)";
    Signum(1 Numbers) = "int($0 > 0) - int($0 < 0)";
    Sin(1 Reals) = "sine(#0)";
    Sqrt(1 Numbers) = "root($0)";
    Square(1 Numbers) = "$0 * $0";
    Tan(1 Reals) = "tanf($0)";
    Tanh(1 Reals) = "hyperbolicTangent(#0)";
    Trunc(1 Reals) = "truncf($0)";
    Add(2 Any) = "$0 + $1";
    And(2 Booleans) = "$0 && $1";
    Atan2(2 Reals) = "atan2f($0, $1)";
    BitwiseAnd(2 Integers) = "$0 & $1";
    BitwiseOr(2 Integers) = "$0 | $1";
    BitwiseXnor(2 Integers) = "~($0 ^ $1)";
    BitwiseXor(2 Integers) = "$0 ^ $1";
    Divide(2 Numbers) = "quotient($0, $1)";
    Equal(2 Any) -> bool = "$0 == $1";
    Gt(2 Any) -> bool = "$0 > $1";
    Gte(2 Any) -> bool = "$0 >= $1";
    InvStdDevToVariance(2 Reals) = "1.0f / ($0 * $0) - $1";
    Lt(2 Any) -> bool = "$0 < $1";
    Lte(2 Any) -> bool = "$0 <= $1";
    Max(2 Any) = "larger(#0, #1)";
    Min(2 Any) = "smaller(#0, #1)";
    Mul(2 Any) = "$0 * $1";
    NotEqual(2 Any) -> bool = "$0 != $1";
    Or(2 Booleans) = "$0 || $1";
    Pow(2 Numbers) = "power($0, $1)";
    Rem(2 Numbers) = "remainder($0, $1)";
    Shl(2 Integers) = "bits($1) < 64 ? bits($0) << $1 : 0";
    Shr(2 Integers) = "bits($1) < 64 ? bits($0) >> $1 : 0";
    ShrSE(2 Integers) = "bits($1) < 8 * sizeof($0) ? $0 >> $1 : $0 < 0 ? -1 : 0";
    Sub(2 Numbers) = "$0 - $1";
    VarianceToInvStdDev(2 Reals) = "1.0f / sqrtf($0 + $1)";
    Clamp(3 Numbers) = "clamped(#0, #1, #2)";
    Select(3 Any) = "$2 ? #0 : #1";
}

impl Op {
    /// Whether its code also serves a `half2`, with one instruction.
    pub(crate) fn takes_two_halves(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Mul | Exp | Exp2 | Log | Sigmoid | Tanh)
    }
}
