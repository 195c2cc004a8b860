//! Kernels that work lane by lane, over a column of many passes or for one instruction.

use super::column::{BLOCK, Column, Lane, ROUNDS_TO_INFINITY, blocks, cut, finite, mask};
use super::element::{Element, Half, Input, Output, PairSum, Short, Single, Word};
use super::repair::{self, Repair};
use super::unit::{Unit, vectorised};
use super::{functions, quarters};
use tremula_isa::Op;
use tremula_isa::access::Fill;
use tremula_isa::lanes::{self, Function, Lanes, Operation, Relation};

/// What a single instruction's kernel gives instead of a result: a NaN in either format.
pub const NOT_ORDINARY: u64 = 0x7fc1_7c01;

/// What a kernel does, for those who do it in another way. The formats are the kernel's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recipe {
    Lanes(Operation),
    Integer(Op),
    /// As the accumulators do it, with fewer flags.
    Accumulated(Operation),
    /// Halves as the operands of arithmetic.
    Number,
    DotPairs,
    DotSum,
    Stochastic,
    Integral(u32),
    /// The three steps of a [`clamp`].
    InOrder,
    AtMost,
    AtLeast,
    /// Whether they are for halves.
    Chances(bool),
    Centre,
    NotZero,
    Part(u32, Fill),
    FromQuarter,
    /// Whether it rounds stochastically.
    ToQuarter(bool),
}

#[derive(Clone, Copy)]
pub struct Kernel {
    /// Fills its first argument, and says whether all was ordinary.
    pub column: fn(&mut [u8], Column, Column) -> bool,
    /// What to do if not, for a kernel that is all of an instruction.
    pub repair: Option<Repair>,
    /// For the kernels of halves, four lanes at once. Four words of input lie in both arguments.
    pub single: Option<extern "C" fn(u64, u64) -> u64>,
    /// For those of integers, one lane.
    pub word: Option<fn(u32, u32) -> u32>,
    /// The bytes of a lane of each operand.
    pub input: usize,
    /// Those of a lane of the result.
    pub output: usize,
    /// Whether stochastic rounding would change it.
    pub rounds: bool,
    /// Whether its ordinary results are f32 zeros and normal numbers.
    pub is_clean: bool,
    pub recipe: Option<Recipe>,
}

impl Kernel {
    const fn is(self, recipe: Recipe) -> Kernel {
        Kernel { recipe: Some(recipe), ..self }
    }

    /// Two kernels that have the same do the same.
    pub fn identity(&self) -> (usize, [Option<usize>; 2], bool) {
        let repairs = [self.repair, self.repair_of_results()].map(|one| Some(one? as usize));
        (self.column as usize, repairs, self.rounds)
    }

    /// A repair that gives the results of a tile, but perhaps not its flags.
    pub fn repair_of_results(&self) -> Option<Repair> {
        use Recipe::*;
        self.repair.or_else(|| {
            Some(match (self.recipe?, self.input, self.output) {
                (Accumulated(_) | DotSum, ..) => repair::single,
                (Number | DotPairs, ..) | (Lanes(_), 2, 4) => repair::widened,
                (Stochastic | Lanes(Operation::Convert(_)), ..) => repair::rounded::<Word, false>,
                _ => return None,
            })
        })
    }

    const fn then(self, repair: Repair) -> Kernel {
        Kernel { repair: Some(repair), ..self }
    }
}

/// Makes a closure on floats one on their bits.
macro_rules! floats {
    (|$x:pat_param, $y:pat_param| $body:expr) => {
        |x: u32, y: u32| {
            let ($x, $y) = (f32::from_bits(x), f32::from_bits(y));
            $body
        }
    };
}

macro_rules! kernel {
    ($input:ty => $output:ty, $lane:expr) => {
        Kernel {
            column: |out, x, y| column::<$input, $output>(out, x, y, $lane),
            repair: None,
            single: None,
            word: None,
            input: <$input>::BYTES,
            output: <$output>::BYTES,
            rounds: false,
            is_clean: false,
            recipe: None,
        }
    };
}

macro_rules! f32_kernel {
    ($lane:expr) => { Kernel { is_clean: true, ..kernel!(Single => Single, $lane) } };
}

macro_rules! half_kernel {
    ($input:ty => $output:ty, $lane:expr) => {{
        extern "C" fn one(x: u64, y: u64) -> u64 {
            single::<$input, $output>(x, y, $lane)
        }
        Kernel { single: Some(one), ..kernel!($input => $output, $lane) }
    }};
}

macro_rules! rounding {
    ($input:ty, |$x:pat_param, $y:pat_param| $body:expr) => {
        Kernel { rounds: true, ..half_kernel!($input => Half, floats!(|$x, $y| half($body))) }
    };
}

macro_rules! integer {
    (|$x:pat_param, $y:pat_param| $body:expr) => {
        Kernel { word: Some(|$x, $y| $body), ..kernel!(Word => Word, |$x: u32, $y: u32| ($body, 0)) }
    };
}

/// An instruction that rearranges bytes.
macro_rules! bytes {
    ($op:ident) => {
        integer!(|x, y| {
            let byte = |lane: &usize| [x, y][lane / 4] >> (8 * (lane % 4)) & 0xff;
            const { lanes::permutation($op).unwrap().1 }
                .iter()
                .rev()
                .fold(0, |all, lane| all << 8 | byte(lane))
        })
    };
}

macro_rules! comparison {
    (Single, $holds:tt) => {
        kernel!(Single => Word, floats!(|x, y| (mask(x $holds y), unordered(x, y)))).then(repair::compared)
    };
    (Half, $holds:tt) => {
        half_kernel!(Half => Short, floats!(|x, y| (mask(x $holds y), unordered(x, y)))).then(repair::compared)
    };
}

/// An instruction of f32 arithmetic.
macro_rules! single {
    (|$x:pat_param, $y:pat_param| $body:expr) => {
        f32_kernel!(floats!(|$x, $y| finite($body))).then(repair::single)
    };
}

/// One of f16 arithmetic.
macro_rules! half {
    (|$x:pat_param, $y:pat_param| $body:expr) => {
        rounding!(Half, |$x, $y| $body).then(repair::rounded::<Short, true>)
    };
}

macro_rules! function {
    (Single, $name:ident) => {
        Kernel {
            column: |out, x, _| functions::singles(out, x, || Function::$name),
            ..ADD.then(repair::single)
        }
    };
    (Half, $name:ident) => {
        Kernel {
            column: |out, x, _| functions::halves(out, x, Function::$name, false) == 0,
            repair: Some(|out, x, _, to_nan| functions::halves(out, x, Function::$name, to_nan)),
            ..HALF_FRACTION
        }
    };
}

macro_rules! transcendental {
    ($element:ident, $function:expr) => {
        match $function {
            Function::Exp => function!($element, Exp),
            Function::Exp2 => function!($element, Exp2),
            Function::Ln => function!($element, Ln),
            Function::Log2 => function!($element, Log2),
            Function::Tanh => function!($element, Tanh),
            Function::Logistic => function!($element, Logistic),
            _ => return None,
        }
    };
}

macro_rules! comparisons {
    ($element:ident, $relation:expr) => {
        match $relation {
            Relation::Equal => comparison!($element, ==),
            Relation::NotEqual => comparison!($element, !=),
            Relation::Less => comparison!($element, <),
            Relation::AtMost => comparison!($element, <=),
            Relation::Greater => comparison!($element, >),
            Relation::AtLeast => comparison!($element, >=),
        }
    };
}

/// The product of halves, which is exact.
pub const EXACT_PRODUCT: Kernel =
    kernel!(Half => Word, floats!(|x, y| finite(x * y))).is(Recipe::Lanes(Operation::Multiply));
/// The sums of neighbouring products of halves.
pub const DOT_PAIRS: Kernel =
    kernel!(Half => PairSum, floats!(|x, y| finite(x * y))).is(Recipe::DotPairs);
/// The sum of two products of halves.
pub const DOT_SUM: Kernel = f32_kernel!(floats!(|x, y| finite(x + y + 0.0))).is(Recipe::DotSum);
pub const SETTLE: Kernel = single!(|x, _| x);
pub const ADD: Kernel =
    f32_kernel!(floats!(|x, y| finite(x + y))).is(Recipe::Accumulated(Operation::Add));
pub const MULTIPLY: Kernel =
    f32_kernel!(floats!(|x, y| finite(x * y))).is(Recipe::Accumulated(Operation::Multiply));
pub const WIDEN: Kernel =
    Kernel { is_clean: true, ..half_kernel!(Half => Word, floats!(|x, _| finite(x))) }
        .is(Recipe::Number);
pub const NARROW: Kernel =
    rounding!(Word, |x, _| x).is(Recipe::Lanes(Operation::Convert(lanes::Element::Half)));
/// Rounds f32s to halves, with the noise in the second operand.
pub const STOCHASTIC: Kernel = kernel!(Word => Half, |x, noise| half(cut(x, noise, 10, -14)))
    .then(repair::rounded::<Word, false>)
    .is(Recipe::Stochastic);
/// Masks of the words, and of the halves, whose 16 random bits are below a probability.
pub const CHANCES: [Kernel; 2] = [
    integer!(|bits, chance| mask(bits & 0xffff < chance & 0x1_ffff)).is(Recipe::Chances(false)),
    integer!(|bits, chance| (mask(bits & 0xffff < chance & 0x1_ffff) >> 16)
        | (mask(bits >> 16 < chance & 0x1_ffff) << 16))
    .is(Recipe::Chances(true)),
];
/// A normal number from its sum of twelve.
pub const CENTRE: Kernel =
    integer!(|sum, _| ((sum as i32 - 186) as f32 / 32.0).to_bits()).is(Recipe::Centre);
pub const NOT_ZERO: Kernel = integer!(|x, _| mask(x != 0)).is(Recipe::NotZero);
/// The second operand is the [mode](tremula_tile::FloatUnit::quarter_mode).
pub const FROM_QUARTER: Kernel = Kernel {
    column: |out, x, mode| quarters::widen(out, x, mode, false) == 0,
    repair: Some(quarters::widen),
    input: 1,
    ..HALF_FRACTION.is(Recipe::FromQuarter)
};
const HALF_FRACTION: Kernel =
    kernel!(Short => Half, |x, _| (((x as i32 as f32 + 0.5) / 65536.0 - 0.5).to_bits(), 0));

/// Rounds halves that have been widened. The second operand is the mode, with any noise from bit 16 on.
/// With two `copies`, each two results fill a word.
pub fn to_quarter(is_stochastic: bool, copies: usize) -> Kernel {
    fn of<const IS_STOCHASTIC: bool, const COPIES: usize>() -> Kernel {
        Kernel {
            column: |out, x, mode| {
                quarters::narrow::<IS_STOCHASTIC, COPIES>(out, x, mode, false) == 0
            },
            repair: Some(quarters::narrow::<IS_STOCHASTIC, COPIES>),
            output: COPIES,
            word: None,
            rounds: !IS_STOCHASTIC,
            ..NOT_ZERO.is(Recipe::ToQuarter(IS_STOCHASTIC))
        }
    }
    [[of::<false, 1>, of::<false, 2>], [of::<true, 1>, of::<true, 2>]][usize::from(is_stochastic)]
        [copies - 1]()
}

/// A clamp is a test that its bounds are in order, the upper bound, and then the lower.
pub fn clamp(halves: bool) -> [Kernel; 3] {
    macro_rules! steps {
        ($format:ty, $bits:ty) => {[
            kernel!($format => $format, floats!(|low, high| (0, !mask((low < high) | (low.to_bits() == high.to_bits())))))
                .is(Recipe::InOrder),
            kernel!($format => $format, floats!(|x, high| (if x > high { high } else { x }.to_bits(), unordered(x, high))))
                .then(repair::propagated::<$bits, $bits>).is(Recipe::AtMost),
            kernel!($format => $format, floats!(|x, low| larger(x, low)))
                .then(repair::propagated::<$bits, $bits>).is(Recipe::AtLeast),
        ]};
    }
    if halves { steps!(Half, Short) } else { steps!(Single, Word) }
}

/// What a load of one or two `bytes` makes of the word that starts with them.
pub fn part(bytes: u32, fill: Fill) -> Kernel {
    match (bytes, fill) {
        (1, Fill::Zeros) => integer!(|x, _| x & 0xff),
        (1, Fill::Sign) => integer!(|x, _| x as i8 as u32),
        (1, Fill::Repeat) => integer!(|x, _| (x & 0xff) * 0x101_0101),
        (_, Fill::Zeros) => integer!(|x, _| x & 0xffff),
        (_, Fill::Sign) => integer!(|x, _| x as i16 as u32),
        (_, Fill::Repeat) => integer!(|x, _| x & 0xffff | x << 16),
    }
    .is(Recipe::Part(bytes, fill))
}

/// That of `f32int` with a rounding `mode`.
pub fn integral(mode: u32) -> Kernel {
    match mode & 7 {
        1 => single!(|x, _| x.ceil()),
        2 => single!(|x, _| x.floor()),
        3 => single!(|x, _| x.trunc()),
        4 => single!(|x, _| x.round()),
        _ => single!(|x, _| x.round_ties_even()),
    }
    .is(Recipe::Integral(mode))
}

/// What f16 arithmetic gives in f32, before it is rounded.
pub fn unrounded(operation: Operation) -> Option<Kernel> {
    let kernel = match operation {
        Operation::Add => kernel!(Half => Word, floats!(|x, y| finite(x + y))),
        Operation::Subtract => kernel!(Half => Word, floats!(|x, y| finite(x - y))),
        Operation::Multiply => EXACT_PRODUCT,
        Operation::AddMagnitudes => {
            kernel!(Half => Word, floats!(|x, y| finite(x.abs() + y.abs())))
        }
        _ => return None,
    };
    Some(kernel.is(Recipe::Lanes(operation)))
}

fn of_singles(operation: Operation) -> Option<Kernel> {
    use Operation::{Add, AddMagnitudes, Compare, Convert, Divide, Max, Min, Multiply, Subtract};
    Some(match operation {
        Add => ADD.then(repair::single),
        Subtract => single!(|x, y| x - y),
        AddMagnitudes => single!(|x, y| x.abs() + y.abs()),
        Multiply => MULTIPLY.then(repair::single),
        Divide => single!(|x, y| x / y),
        Operation::Function(Function::Reciprocal) => single!(|x, _| x.recip()),
        Operation::Function(Function::Root) => single!(|x, _| x.sqrt()),
        Operation::Function(Function::ReciprocalRoot) => {
            single!(|x, _| f64::from(x).sqrt().recip() as f32)
        }
        Operation::Function(function) => transcendental!(Single, function),
        Min => kernel!(Single => Word, floats!(|x, y| smaller(x, y))).then(repair::picked::<Word>),
        Max => kernel!(Single => Word, floats!(|x, y| larger(x, y))).then(repair::picked::<Word>),
        Compare(relation) => comparisons!(Single, relation),
        Operation::FromSigned => integer!(|x, _| (x as i32 as f32).to_bits()),
        Operation::FromUnsigned => integer!(|x, _| (x as f32).to_bits()),
        Operation::ToSigned => {
            kernel!(Single => Word, floats!(|x, _| (x.round_ties_even() as i32 as u32, !mask(x.abs() < 2e9))))
        }
        Operation::ToUnsigned => {
            kernel!(Single => Word, floats!(|x, _| (x.round_ties_even() as u32, !mask((0.0..4e9).contains(&x)))))
        }
        Operation::Fraction => {
            integer!(|x, _| (((f64::from(x) + 0.5) / (1u64 << 32) as f64 - 0.5) as f32).to_bits())
        }
        Convert(_) => NARROW.then(repair::rounded::<Word, false>),
        _ => return None,
    })
}

fn of_halves(operation: Operation) -> Option<Kernel> {
    use Operation::{Add, AddMagnitudes, Compare, Convert, Max, Min, Multiply, Subtract};
    Some(match operation {
        Add => half!(|x, y| x + y),
        Subtract => half!(|x, y| x - y),
        Multiply => half!(|x, y| x * y),
        AddMagnitudes => half!(|x, y| x.abs() + y.abs()),
        Operation::Function(function) => transcendental!(Half, function),
        Min => {
            half_kernel!(Half => Half, floats!(|x, y| smaller(x, y))).then(repair::picked::<Short>)
        }
        Max => {
            half_kernel!(Half => Half, floats!(|x, y| larger(x, y))).then(repair::picked::<Short>)
        }
        Compare(relation) => comparisons!(Half, relation),
        Operation::Fraction => HALF_FRACTION,
        Convert(lanes::Element::Single) => WIDEN.then(repair::propagated::<Short, Word>),
        _ => return None,
    })
}

/// The kernel for the operands that follow the destination of `op`.
pub fn of(op: Op) -> Option<Kernel> {
    use Op::*;
    if let Some(Lanes { operation, element, .. }) = Lanes::of(op) {
        let kernel = match element {
            lanes::Element::Single => of_singles(operation),
            lanes::Element::Half => of_halves(operation),
            lanes::Element::Quarter => None,
        };
        return Some(kernel?.is(Recipe::Lanes(operation)));
    }
    let kernel = match op {
        Cmpeq => integer!(|x, y| (x == y).into()),
        Cmpne => integer!(|x, y| (x != y).into()),
        Cmpslt => integer!(|x, y| ((x as i32) < y as i32).into()),
        Cmpult => integer!(|x, y| (x < y).into()),
        Add => integer!(|x, y| x.wrapping_add(y)),
        Sub => integer!(|x, y| x.wrapping_sub(y)),
        Mul => integer!(|x, y| x.wrapping_mul(y)),
        Min => integer!(|x, y| (x as i32).min(y as i32) as u32),
        Max => integer!(|x, y| (x as i32).max(y as i32) as u32),
        Shl => integer!(|x, y| x.wrapping_shl(y)),
        Shr => integer!(|x, y| x.wrapping_shr(y)),
        Shrs => integer!(|x, y| (x as i32).wrapping_shr(y) as u32),
        And | And64 => integer!(|x, y| x & y),
        Andc | Andc64 => integer!(|x, y| x & !y),
        Or | Or64 => integer!(|x, y| x | y),
        Xor => integer!(|x, y| x ^ y),
        Not | Not64 => integer!(|x, _| !x),
        Xnor => integer!(|x, y| !(x ^ y)),
        Abs => integer!(|x, _| (x as i32).checked_abs().unwrap_or(0) as u32),
        Clz => integer!(|x, _| x.leading_zeros()),
        Popc => integer!(|x, _| x.count_ones()),
        Roll8r => bytes!(Roll8r),
        Roll8l => bytes!(Roll8l),
        Shuf8x8lo => bytes!(Shuf8x8lo),
        Shuf8x8hi => bytes!(Shuf8x8hi),
        Sort8x8lo => bytes!(Sort8x8lo),
        Sort8x8hi => bytes!(Sort8x8hi),
        Sort8 => bytes!(Sort8),
        Swap8 => bytes!(Swap8),
        Sort4x16lo => integer!(|x, y| x & 0xffff | y << 16),
        Sort4x16hi => integer!(|x, y| x >> 16 | y & !0xffff),
        Roll16 => integer!(|x, y| x >> 16 | y << 16),
        _ => return None,
    };
    Some(kernel.is(Recipe::Integer(op)))
}

#[inline(always)]
fn unordered(x: f32, y: f32) -> u32 {
    mask(x.is_nan() | y.is_nan())
}

/// An f32 holds a sum or product of halves closely enough for a second rounding to be right.
#[inline(always)]
fn half(result: f32) -> Lane {
    (result.to_bits(), !mask(result.abs() < ROUNDS_TO_INFINITY))
}

#[inline(always)]
fn smaller(x: f32, y: f32) -> Lane {
    let pick = |x: f32, y: f32| if x < y { x } else { y }.to_bits();
    (pick(x, y) | pick(y, x), unordered(x, y))
}

#[inline(always)]
fn larger(x: f32, y: f32) -> Lane {
    let pick = |x: f32, y: f32| if x > y { x } else { y }.to_bits();
    (pick(x, y) & pick(y, x), unordered(x, y))
}

#[inline(always)]
fn block<I: Input, O: Output, const N: usize>(
    unit: Unit,
    out: &mut [u8],
    [x, y]: [&[u8]; 2],
    odd: &mut [u32; N],
    lane: impl Fn(u32, u32) -> Lane,
) {
    let (x, y, mut results) = (I::load::<N>(unit, x), I::load::<N>(unit, y), [0; N]);
    for index in 0..N {
        let (result, flags) = lane(x[index], y[index]);
        results[index] = result;
        odd[index] |= flags;
    }
    O::store(unit, results, out);
}

#[inline(always)]
fn column<I: Input, O: Output>(
    out: &mut [u8],
    x: Column,
    y: Column,
    lane: impl Fn(u32, u32) -> Lane + Copy,
) -> bool {
    let last = (out.len() / O::BYTES).checked_sub(BLOCK).expect("a column has a block");
    let [x, y] = [x, y].map(|Column { bytes, repeats }| {
        let reach = if repeats { 0 } else { usize::MAX };
        (&bytes[..((last & reach) + BLOCK) * I::BYTES], reach)
    });
    vectorised(
        #[inline(always)]
        move |unit| {
            let mut odd = [0; BLOCK];
            for first in blocks(last + BLOCK) {
                // SAFETY: `first` is at most `last`, from which each of the three has a block.
                let (out, operands) = unsafe {
                    let from = |reach: usize| (first & reach) * I::BYTES;
                    let (x_at, y_at, at) = (from(x.1), from(y.1), first * O::BYTES);
                    (
                        out.get_unchecked_mut(at..at + BLOCK * O::BYTES),
                        [
                            x.0.get_unchecked(x_at..x_at + BLOCK * I::BYTES),
                            y.0.get_unchecked(y_at..y_at + BLOCK * I::BYTES),
                        ],
                    )
                };
                block::<I, O, BLOCK>(unit, out, operands, &mut odd, lane);
            }
            odd == [0; BLOCK]
        },
    )
}

#[inline(always)]
fn single<I: Input, O: Output>(x: u64, y: u64, lane: impl Fn(u32, u32) -> Lane) -> u64 {
    vectorised(
        #[inline(always)]
        move |unit| {
            let [x, y]: [[u8; 16]; 2] = bytemuck::cast([[x, y], [y, 0]]);
            let (mut out, mut odd) = ([0; 16], [0; 4]);
            block::<I, O, 4>(unit, &mut out, [&x, &y], &mut odd, lane);
            if odd == [0; 4] { u128::from_le_bytes(out) as u64 } else { NOT_ORDINARY }
        },
    )
}
