//! What the vector instructions do to each lane, as data.
//!
//! The interpreter, both translators and the widener each implement the operations, and find the
//! instructions here.

use crate::Op;

/// What a lane holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// An f32.
    Single,
    /// An f16.
    Half,
    /// An 8-bit float.
    Quarter,
}

/// What a comparison asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// A function of one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Function {
    Exp,
    Exp2,
    Ln,
    Log2,
    Tanh,
    Logistic,
    Root,
    Reciprocal,
    ReciprocalRoot,
}

/// What an accumulator gains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// A lane.
    Value,
    /// Its magnitude.
    Magnitude,
    /// Its square.
    Square,
    /// Its product with that of the second operand.
    Product,
    /// The product of any lane of each operand.
    OuterProduct,
    /// The sum of two neighbouring products.
    PairOfProducts,
}

/// What is done to a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    AddMagnitudes,
    Min,
    Max,
    MaxMagnitude,
    Compare(Relation),
    Clamp,
    Classify,
    Function(Function),
    /// Rounds to a whole number, in the way that the immediate says.
    Integral,
    FromSigned,
    FromUnsigned,
    ToSigned,
    ToUnsigned,
    /// Maps an unsigned integer onto (-0.5, 0.5).
    Fraction,
    Convert(Element),
    /// Of each two neighbouring lanes.
    PairMax,
    PairSum,
    /// Gives a roughly normal random number.
    Normal,
    /// Clears the lane at random.
    RandomMask,
    Accumulate(Term),
}

/// A vector instruction. The kinds of its operands say which are broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// What it does.
    pub operation: Operation,
    /// The floats that it takes or, if it takes none, gives.
    pub element: Element,
    /// How many.
    pub count: usize,
}

impl Lanes {
    /// Those of `op`, if it works lane by lane on floats.
    #[rustfmt::skip]
    pub const fn of(op: Op) -> Option<Lanes> {
        use {self::Function as F, Element::*, Operation::*, Relation::*, Term::*};
        macro_rules! table {
            ($($operation:expr => $($op:ident $element:ident $count:literal),+;)+) => {
                match op {
                    $($(Op::$op => Some(Lanes { operation: $operation, element: $element, count: $count }),)+)+
                    _ => None,
                }
            };
        }
        table! {
            Add => F32add Single 1, F32v2add Single 2, F16v2add Half 2, F16v4add Half 4;
            Subtract => F32sub Single 1, F32v2sub Single 2, F16v2sub Half 2, F16v4sub Half 4;
            Multiply => F32mul Single 1, F32v2mul Single 2, F16v2mul Half 2, F16v4mul Half 4;
            Divide => F32div Single 1;
            AddMagnitudes => F32absadd Single 1, F32v2absadd Single 2, F16v2absadd Half 2, F16v4absadd Half 4;
            Min => F32min Single 1, F32v2min Single 2, F16v2min Half 2, F16v4min Half 4;
            Max => F32max Single 1, F32v2max Single 2, F16v2max Half 2, F16v4max Half 4;
            MaxMagnitude => F32absmax Single 1, F32v2absmax Single 2, F16v2absmax Half 2, F16v4absmax Half 4;
            Compare(Equal) => F32cmpeq Single 1, F32v2cmpeq Single 2, F16v2cmpeq Half 2, F16v4cmpeq Half 4;
            Compare(NotEqual) => F32cmpne Single 1, F32v2cmpne Single 2, F16v2cmpne Half 2, F16v4cmpne Half 4;
            Compare(Less) => F32cmplt Single 1, F32v2cmplt Single 2, F16v2cmplt Half 2, F16v4cmplt Half 4;
            Compare(AtMost) => F32cmple Single 1, F32v2cmple Single 2, F16v2cmple Half 2, F16v4cmple Half 4;
            Compare(Greater) => F32cmpgt Single 1, F32v2cmpgt Single 2, F16v2cmpgt Half 2, F16v4cmpgt Half 4;
            Compare(AtLeast) => F32cmpge Single 1, F32v2cmpge Single 2, F16v2cmpge Half 2, F16v4cmpge Half 4;
            Clamp => F32clamp Single 1, F32v2clamp Single 2, F16v2clamp Half 2, F16v4clamp Half 4;
            Classify => F32class Single 1, F32v2class Single 2, F16v2class Half 2, F16v4class Half 4, F8v4class Quarter 4;
            Function(F::Exp) => F32exp Single 1, F16v2exp Half 2;
            Function(F::Exp2) => F32exp2 Single 1, F16v2exp2 Half 2;
            Function(F::Ln) => F32ln Single 1, F16v2ln Half 2;
            Function(F::Log2) => F32log2 Single 1, F16v2log2 Half 2;
            Function(F::Tanh) => F32tanh Single 1, F16v2tanh Half 2;
            Function(F::Logistic) => F32sigm Single 1, F16v2sigm Half 2;
            Function(F::Root) => F32sqrt Single 1;
            Function(F::Reciprocal) => F32oox Single 1;
            Function(F::ReciprocalRoot) => F32oorx Single 1;
            Integral => F32int Single 1;
            FromSigned => F32fromi32 Single 1;
            FromUnsigned => F32fromui32 Single 1;
            ToSigned => F32toi32 Single 1;
            ToUnsigned => F32toui32 Single 1;
            Fraction => F32sufromui Single 1, F32v2sufromui Single 2, F16v2sufromui Half 2, F16v4sufromui Half 4;
            Convert(Single) => F16tof32 Half 1, F16v2tof32 Half 2;
            Convert(Half) => F32tof16 Single 1, F32v2tof16 Single 2, F32v4tof16 Single 4, F8v2tof16 Quarter 2, F8v4tof16 Quarter 4;
            Convert(Quarter) => F16v2tof8 Half 2, F16v8tof8 Half 8;
            PairMax => F16v2maxc Half 2, F16v4maxc Half 4;
            PairSum => F16v2sum Half 2, F16v4sum Half 4;
            Normal => F32v2grand Single 2, F16v2grand Half 2;
            RandomMask => F32v2rmask Single 2, F16v4rmask Half 4;
            Accumulate(Value) => F32v4acc Single 4, F16v4acc Half 4, F16v8acc Half 8;
            Accumulate(Magnitude) => F32v4absacc Single 4, F16v4absacc Half 4, F16v8absacc Half 8;
            Accumulate(Square) => F32v4sqacc Single 4, F16v8sqacc Half 8;
            Accumulate(Product) => F32mac Single 1, F32v2mac Single 2;
            Accumulate(OuterProduct) => F32v2aop Single 2;
            Accumulate(PairOfProducts) => F16v2cmac Half 2, F16v4cmac Half 4;
        }
    }
}

/// The two ways to use the matrix unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Matrix product: each sum stays in its unit for a round of phases.
    Amp,
    /// Convolution: each sum moves on with every product.
    Slic,
}

/// An instruction of the matrix unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// How its sums move.
    pub flow: Flow,
    /// What it multiplies.
    pub factors: Element,
    /// The sums that it is fed.
    pub fed: Element,
    /// Those that it gives.
    pub given: Element,
    /// How many of the unit's two sets it uses.
    pub sets: usize,
}

impl Shape {
    /// That of `op`, if it is one.
    pub const fn of(op: Op) -> Option<Shape> {
        use {Element::*, Op::*};
        macro_rules! table {
            ($($amp:ident, $slic:ident => $factors:ident $fed:ident $given:ident $sets:literal;)+) => {
                match op {
                    $($amp | $slic => Some(Shape {
                        flow: if matches!(op, $amp) { Flow::Amp } else { Flow::Slic },
                        factors: $factors,
                        fed: $fed,
                        given: $given,
                        sets: $sets,
                    }),)+
                    _ => None,
                }
            };
        }
        table! {
            F32sisoamp, F32sisoslic => Single Single Single 1;
            F32sisov2amp, F32sisov2slic => Single Single Single 2;
            F16v4sisoamp, F16v4sisoslic => Half Single Single 1;
            F16v4sihoamp, F16v4sihoslic => Half Single Half 1;
            F16v4hihoamp, F16v4hihoslic => Half Half Half 1;
            F16v4hihov4amp, F16v4hihov4slic => Half Half Half 2;
            F8v8hihov4amp, F8v8hihov4slic => Quarter Half Half 2;
        }
    }
}

/// If `op` only rearranges its operands: the bits of a lane, and the lanes of the result, numbered
/// through both operands.
#[inline(always)]
pub const fn permutation(op: Op) -> Option<(usize, &'static [usize])> {
    use Op::*;
    Some(match op {
        Roll8r => (8, &[1, 2, 3, 4]),
        Roll8l => (8, &[3, 4, 5, 6]),
        Shuf8x8lo => (8, &[0, 4, 1, 5]),
        Shuf8x8hi => (8, &[2, 6, 3, 7]),
        Sort8x8lo => (8, &[0, 2, 4, 6]),
        Sort8x8hi => (8, &[1, 3, 5, 7]),
        Sort8 => (8, &[0, 2, 1, 3]),
        Swap8 => (8, &[1, 0, 3, 2]),
        Roll16 => (16, &[1, 2]),
        Sort4x16lo => (16, &[0, 2]),
        Sort4x16hi => (16, &[1, 3]),
        Roll32 => (32, &[1, 2]),
        Sort4x32lo => (32, &[0, 2]),
        Sort4x32hi => (32, &[1, 3]),
        _ => return None,
    })
}
