//! What each instruction computes, after the Tile Vertex ISA manual.
//!
//! [`of`] is the index, with [`Lanes::of`] for vector instructions. A function reads all its
//! operands and makes all its checks before it writes anything.

mod access;
mod accumulate;
mod amp;
mod bits;
mod control;
mod convert;
mod csr;
mod elementwise;
mod exchange;
mod format;
mod function;
mod random;

use crate::cpu::Operands;
use crate::{Cpu, Stop};
use format::{F16, F32};
use tremula_isa::Op;
use tremula_isa::lanes::{self, Element, Flow, Lanes, Operation, Relation, Shape, Term};

pub use amp::add_products;
pub use format::Quarter as QuarterFormat;
pub use function::{function_of_half, function_of_single};
pub use random::{draw, warm_generator};

pub type Outcome = Result<(), Stop>;
pub type Semantics = fn(&mut Cpu, &Operands) -> Outcome;

macro_rules! with {
    ($function:expr $(, $argument:expr)*) => { |cpu, operands| $function(cpu, operands $(, $argument)*) };
}

/// The meaning of `op`, in all its forms.
#[rustfmt::skip]
pub fn of(op: Op) -> Semantics {
    use Op::*;
    use {access::*, accumulate as acc, bits::*, control::*};
    macro_rules! permuting {
        ($op:ident) => { with!(permute, const { lanes::permutation($op).unwrap() }) };
    }
    match op {
        Add => with!(binary, u32::wrapping_add),
        Sub => with!(binary, u32::wrapping_sub),
        Mul => with!(binary, u32::wrapping_mul),
        Min => with!(binary, |x, y| (x as i32).min(y as i32) as u32),
        Max => with!(binary, |x, y| (x as i32).max(y as i32) as u32),
        Cmpeq => with!(binary, |x, y| (x == y).into()),
        Cmpne => with!(binary, |x, y| (x != y).into()),
        Cmpslt => with!(binary, |x, y| ((x as i32) < y as i32).into()),
        Cmpult => with!(binary, |x, y| (x < y).into()),
        Shl => with!(binary, u32::wrapping_shl),
        Shr => with!(binary, u32::wrapping_shr),
        Shrs => with!(binary, |x, y| (x as i32).wrapping_shr(y) as u32),
        And => with!(binary, |x, y| x & y),
        Andc => with!(binary, |x, y| x & !y),
        Or => with!(binary, |x, y| x | y),
        Xor => with!(binary, |x, y| x ^ y),
        Xnor => with!(binary, |x, y| !(x ^ y)),
        Setzi | Atom => with!(unary, |x| x),
        Not => with!(unary, |x| !x),
        Abs => with!(unary, |x| (x as i32).checked_abs().unwrap_or(0) as u32),
        Clz => with!(unary, u32::leading_zeros),
        Popc => with!(unary, u32::count_ones),
        Cms => with!(unary, |x| (x ^ (x as i32 >> 31) as u32).leading_zeros() - 1),
        Bitrev8 => with!(unary, |x| x.reverse_bits().swap_bytes()),
        Movz => move_if_not_zero,
        And64 => with!(pairs, |x, y| x & y),
        Andc64 => with!(pairs, |x, y| x & !y),
        Or64 => with!(pairs, |x, y| x | y),
        Not64 => with!(pairs, |x, _| !x),
        Roll8r => permuting!(Roll8r),
        Roll8l => permuting!(Roll8l),
        Shuf8x8lo => permuting!(Shuf8x8lo),
        Shuf8x8hi => permuting!(Shuf8x8hi),
        Sort8x8lo => permuting!(Sort8x8lo),
        Sort8x8hi => permuting!(Sort8x8hi),
        Sort8 => permuting!(Sort8),
        Swap8 => permuting!(Swap8),
        Roll16 => permuting!(Roll16),
        Sort4x16lo => permuting!(Sort4x16lo),
        Sort4x16hi => permuting!(Sort4x16hi),
        Roll32 => permuting!(Roll32),
        Sort4x32lo => permuting!(Sort4x32lo),
        Sort4x32hi => permuting!(Sort4x32hi),

        Br | Bri => jump,
        Brz => with!(branch, |x| x == 0),
        Brnz => with!(branch, |x| x != 0),
        Brneg => with!(branch, |x| x < 0),
        Brpos => with!(branch, |x| x >= 0),
        Exitz => with!(exit, |x| x == 0),
        Exitnz => with!(exit, |x| x != 0),
        Exitneg => with!(exit, |x| x < 0),
        Exitpos => with!(exit, |x| x >= 0),
        Brnzdec => count_down,
        Call => call,
        Rpt => repeat,
        Run => run,
        Runall => run_all,
        Trap => trap,
        Get => csr::get,
        Put => csr::put,
        Uget => csr::uget,
        Uput => csr::uput,

        Sync => exchange::sync,
        Sans => exchange::promise,
        Delay => exchange::delay,
        Delayxpic => with!(exchange::delay_and_set, Delayxpic),
        Delaypic => with!(exchange::delay_and_set, Delaypic),
        Send => exchange::send,
        Sendoff => exchange::send_on,
        Sendpic => exchange::send_and_set,
        Sendpicp => exchange::send_and_set_both,

        Ldz8 => with!(load::<1>, whole),
        Ldz8step => with!(load_step::<1>, whole),
        Lds8 => with!(load::<1>, signed_byte),
        Lds8step => with!(load_step::<1>, signed_byte),
        Ldb8 => with!(load::<1>, repeated_byte),
        Ldb8step => with!(load_step::<1>, repeated_byte),
        Ldz16 => with!(load::<2>, whole),
        Ldz16step => with!(load_step::<2>, whole),
        Lds16 => with!(load::<2>, signed_half),
        Lds16step => with!(load_step::<2>, signed_half),
        Ldb16 => with!(load::<2>, repeated_half),
        Ldb16step => with!(load_step::<2>, repeated_half),
        Ld32 => with!(load::<4>, whole),
        Ld32step => with!(load_step::<4>, whole),
        Ld64 => with!(load::<8>, whole),
        Ld64step => with!(load_step::<8>, whole),
        Ld128 => with!(load::<16>, whole),
        Ld128step => with!(load_step::<16>, whole),
        St32 => store::<4>,
        St64 => store::<8>,
        St32step => store_step::<4>,
        St64step => store_step::<8>,
        Stm32 => store_indexed,
        Stm32step => store_indexed_step,
        Ld64putcs => load_weights::<8>,
        Ld128putcs => load_weights::<16>,
        Tapack => pack_addresses,
        Ldst64pace => load_store_packed,
        Ld2xst64pace => load_two_store_packed,
        St64pace => store_packed,
        Ldd16v2a32 => load_two_deltas,
        Ld64a32 => load_dense_and_sparse,
        Ldb16b16 => load_two_halves,
        Ld2x64pace => with!(load_two_packed::<8>, whole),
        Ld64a32pace => with!(load_two_packed::<4>, whole),
        Ld64b16pace => with!(load_two_packed::<2>, repeated_half),
        Ldd16b16 => with!(load_delta::<2>, repeated_half),
        Ldd16a32 => with!(load_delta::<4>, whole),
        Ldd16a64 => with!(load_delta::<8>, whole),

        Urand32 => random::uniform::<1>,
        Urand64 => random::uniform::<2>,
        F16v4gacc => acc::read_halves,
        F32v2axpy => acc::scale_and_add,
        F16v4mix => acc::mix,
        F32v2gina => acc::shift_in::<F32>,
        F16v2gina => acc::shift_in::<F16>,
        F16v4stacc => acc::transpose_out,
        F16v4istacc => acc::transpose_in,
        _ => match Shape::of(op) {
            Some(shape) => of_matrix(shape),
            None => of_lanes(Lanes::of(op).expect("all other instructions work lane by lane")),
        },
    }
}

#[rustfmt::skip]
fn of_lanes(Lanes { operation, element, count }: Lanes) -> Semantics {
    use {Element::*, Operation::*, Relation::*, accumulate as acc, elementwise as each, lanes::Function as F};
    // Each format and width gets code of its own.
    macro_rules! among {
        ([$($element:ident $format:ident $count:literal),+] $module:ident::$function:ident $arguments:tt) => {
            match (element, count) {
                $(($element, $count) => among!(@ $module::$function::<$format, $count>, $arguments),)+
                _ => unreachable!("the table has no such instruction"),
            }
        };
        (@ $function:expr, ($($argument:expr),*)) => { with!($function $(, $argument)*) };
    }
    macro_rules! any {
        ($($call:tt)+) => { among!([Single F32 1, Single F32 2, Half F16 2, Half F16 4] $($call)+) };
    }
    macro_rules! function {
        ($name:ident) => {
            if element == Single { with!(function::single, F::$name) } else { with!(function::halves, F::$name) }
        };
    }
    match (operation, element, count) {
        (Add, ..) => any!(each::arithmetic(|x, y| x + y)),
        (Subtract, ..) => any!(each::arithmetic(|x, y| x - y)),
        (Multiply, ..) => any!(each::arithmetic(|x, y| x * y)),
        (AddMagnitudes, ..) => any!(each::arithmetic(|x, y| x.abs() + y.abs())),
        (Divide, ..) => each::divide,
        (Min, ..) => any!(each::pick(each::minimum)),
        (Max, ..) => any!(each::pick(each::maximum)),
        (MaxMagnitude, ..) => any!(each::pick(|x, y| x.abs().max(y.abs()))),
        (Compare(Equal), ..) => any!(each::compare(f64::eq)),
        (Compare(NotEqual), ..) => any!(each::compare(f64::ne)),
        (Compare(Less), ..) => any!(each::compare(f64::lt)),
        (Compare(AtMost), ..) => any!(each::compare(f64::le)),
        (Compare(Greater), ..) => any!(each::compare(f64::gt)),
        (Compare(AtLeast), ..) => any!(each::compare(f64::ge)),
        (Clamp, ..) => any!(each::clamp()),
        (Classify, Quarter, _) => convert::classify_quarters,
        (Classify, ..) => any!(each::classify()),
        (Function(F::Exp), ..) => function!(Exp),
        (Function(F::Exp2), ..) => function!(Exp2),
        (Function(F::Ln), ..) => function!(Ln),
        (Function(F::Log2), ..) => function!(Log2),
        (Function(F::Tanh), ..) => function!(Tanh),
        (Function(F::Logistic), ..) => function!(Logistic),
        (Function(F::Root), ..) => function!(Root),
        (Function(F::Reciprocal), ..) => function!(Reciprocal),
        (Function(F::ReciprocalRoot), ..) => function!(ReciprocalRoot),
        (Integral, ..) => each::round_to_integral,
        (FromSigned, ..) => with!(bits::unary, |x| (x as i32 as f32).to_bits()),
        (FromUnsigned, ..) => with!(bits::unary, |x| (x as f32).to_bits()),
        (ToSigned, ..) => with!(convert::to_integer, i32::MIN.into()..=i32::MAX.into(), 0x8000_0000),
        (ToUnsigned, ..) => with!(convert::to_integer, 0..=u32::MAX.into(), 0),
        (Fraction, ..) => any!(convert::centred_fraction()),
        (Convert(Single), _, 1) => convert::widen::<1>,
        (Convert(Single), ..) => convert::widen::<2>,
        (Convert(Half), Single, 1) => convert::narrow::<1>,
        (Convert(Half), Single, 2) => convert::narrow::<2>,
        (Convert(Half), Single, _) => convert::narrow::<4>,
        (Convert(Half), _, 2) => convert::from_quarter::<2>,
        (Convert(Half), ..) => convert::from_quarter::<4>,
        (Convert(Quarter), _, 2) => convert::to_quarter::<2>,
        (Convert(Quarter), ..) => convert::to_quarter::<8>,
        (PairMax, _, 2) => each::neighbours_maximum::<1>,
        (PairMax, ..) => each::neighbours_maximum::<2>,
        (PairSum, _, 2) => each::neighbours_sum::<1>,
        (PairSum, ..) => each::neighbours_sum::<2>,
        (Normal, Single, _) => random::normal::<F32>,
        (Normal, ..) => random::normal::<F16>,
        (RandomMask, Single, _) => random::mask::<F32>,
        (RandomMask, ..) => random::mask::<F16>,
        (Accumulate(Term::Value), ..) => among!([Single F32 4, Half F16 4, Half F16 8] acc::sum()),
        (Accumulate(Term::Magnitude), ..) => among!([Single F32 4, Half F16 4, Half F16 8] acc::sum_magnitudes()),
        (Accumulate(Term::Square), ..) => among!([Single F32 4, Half F16 8] acc::sum_squares()),
        (Accumulate(Term::Product), _, 1) => acc::multiply::<1>,
        (Accumulate(Term::Product), ..) => acc::multiply::<2>,
        (Accumulate(Term::OuterProduct), ..) => acc::outer_product,
        (Accumulate(Term::PairOfProducts), _, 2) => acc::dot_pairs::<1>,
        (Accumulate(Term::PairOfProducts), ..) => acc::dot_pairs::<2>,
    }
}

fn of_matrix(Shape { flow, factors, fed, given, sets }: Shape) -> Semantics {
    use Element::*;
    macro_rules! flowing {
        ($function:expr) => {
            match flow {
                Flow::Amp => with!($function, Flow::Amp),
                Flow::Slic => with!($function, Flow::Slic),
            }
        };
    }
    match (factors, fed, given, sets) {
        (Single, _, _, 1) => flowing!(amp::singles::<1>),
        (Single, ..) => flowing!(amp::singles::<2>),
        (Half, _, Single, _) => flowing!(amp::halves::<F32, F32, 1>),
        (Half, Single, ..) => flowing!(amp::halves::<F32, F16, 1>),
        (Half, _, _, 1) => flowing!(amp::halves::<F16, F16, 1>),
        (Half, ..) => flowing!(amp::halves::<F16, F16, 2>),
        (Quarter, ..) => flowing!(amp::quarters),
    }
}
