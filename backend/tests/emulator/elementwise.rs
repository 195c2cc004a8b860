//! Element-wise operations.

use tremula::ElementType::{
    self, Bool, Float, Half, Int, LongLong, Short, UnsignedChar, UnsignedInt,
};
use tremula::ops::{Expr, Op, Ops, Padding};
use tremula::{ErrorKind, Program};

use crate::rig::{Rig, TILES, scrambled};

type Reference = fn(f64, f64) -> f64;

/// Applies each operator to `a` and, if it takes two operands, to `b`.
fn check(
    element: ElementType,
    a: &[f64],
    b: &[f64],
    tolerance: f64,
    cases: &[(Op, usize, Reference)],
) {
    let mut rig = Rig::new();
    let operands = [rig.tensor(element, &[a.len()], a), rig.tensor(element, &[1, b.len()], b)];
    for &(op, arity, reference) in cases {
        let result = rig.ops(|ops| ops.apply(op, &operands[..arity]));
        rig.expect_near(&result, a.iter().zip(b).map(|(&a, &b)| reference(a, b)), tolerance);
    }
    rig.check();
}

fn sixteenths(len: usize, low: i64, high: i64) -> Vec<f64> {
    scrambled(len, low, high).iter().map(|x| x / 16.0).collect()
}

/// Simpson's rule over the integral that defines it.
pub fn erf(x: f64) -> f64 {
    let weight = |i: u32| if i.is_multiple_of(400) { 1.0 } else { f64::from(2 + 2 * (i % 2)) };
    let sum: f64 = (0..=400).map(|i| weight(i) * (-(x * f64::from(i) / 400.0).powi(2)).exp()).sum();
    sum * x / 1200.0 * std::f64::consts::FRAC_2_SQRT_PI
}

const ARITHMETIC: &[(Op, usize, Reference)] = &[
    (Op::Add, 2, |a, b| a + b),
    (Op::Sub, 2, |a, b| a - b),
    (Op::Mul, 2, |a, b| a * b),
    (Op::Max, 2, f64::max),
    (Op::Rem, 2, |a, b| a % b),
    (Op::Abs, 1, |a, _| a.abs()),
    (Op::Lt, 2, |a, b| f64::from(a < b)),
];

#[test]
fn arithmetic_is_exact_in_each_type() {
    for element in [Float, Half, Int, Short, LongLong] {
        check(element, &scrambled(101, -40, 40), &scrambled(101, 1, 9), 0.0, ARITHMETIC);
    }
}

#[test]
fn real_functions_of_any_sign() {
    let cases: &[(Op, usize, Reference)] = &[
        (Op::Asin, 1, |a, _| (a).asin()),
        (Op::Cbrt, 1, |a, _| a.cbrt()),
        (Op::Cos, 1, |a, _| a.cos()),
        (Op::Erf, 1, |a, _| erf(a)),
        (Op::Exp, 1, |a, _| a.exp()),
        (Op::Exp2, 1, |a, _| a.exp2()),
        (Op::Expm1, 1, |a, _| a.exp_m1()),
        (Op::Log1p, 1, |a, _| a.ln_1p()),
        (Op::Neg, 1, |a, _| -a),
        (Op::Signum, 1, |a, _| if a == 0.0 { 0.0 } else { a.signum() }),
        (Op::Sin, 1, |a, _| a.sin()),
        (Op::Tan, 1, |a, _| a.tan()),
        (Op::Atan2, 2, f64::atan2),
        (Op::Divide, 2, |a, b| a / b),
        (Op::Min, 2, f64::min),
    ];
    check(Float, &sixteenths(50, -15, 15), &sixteenths(50, 1, 60), 1e-6, cases);
}

#[test]
fn real_functions_of_positive_numbers() {
    let cases: &[(Op, usize, Reference)] = &[
        (Op::Ceil, 1, |a, _| a.ceil()),
        (Op::Floor, 1, |a, _| a.floor()),
        (Op::Round, 1, |a, _| a.round()),
        (Op::NearbyInt, 1, |a, _| a.round_ties_even()),
        (Op::Trunc, 1, |a, _| a.trunc()),
        (Op::Inv, 1, |a, _| a.recip()),
        (Op::Log, 1, |a, _| a.ln()),
        (Op::Rsqrt, 1, |a, _| a.sqrt().recip()),
        (Op::Sqrt, 1, |a, _| a.sqrt()),
        (Op::Pow, 2, f64::powf),
        (Op::VarianceToInvStdDev, 2, |a, b| (a + b).sqrt().recip()),
        (Op::InvStdDevToVariance, 2, |a, b| (a * a).recip() - b),
    ];
    check(Float, &sixteenths(90, 1, 80), &sixteenths(90, 1, 40), 2e-6, cases);
}

#[test]
fn sines_of_all_finite_halves() {
    let all = (0..=u16::MAX).map(|bits| half::f16::from_bits(bits).to_f64());
    let finite = Vec::from_iter(all.filter(|x| x.is_finite()));
    let cases: &[(Op, usize, Reference)] =
        &[(Op::Sin, 1, |a, _| a.sin()), (Op::Cos, 1, |a, _| a.cos())];
    check(Half, &finite, &finite, 3e-4, cases);
}

#[test]
fn the_error_function_from_its_root_to_its_limits() {
    let values = Vec::from_iter((-400..=400).map(|i| f64::from(i * i32::abs(i)) / 32768.0));
    check(Float, &values, &values, 3e-7, &[(Op::Erf, 1, |a, _| erf(a))]);
}

#[test]
fn tests_of_special_values() {
    let values = [0.0, f64::INFINITY, f64::NAN, -1.0, f64::NEG_INFINITY];
    let cases: &[(Op, usize, Reference)] = &[
        (Op::IsFinite, 1, |a, _| f64::from(a.is_finite())),
        (Op::IsInf, 1, |a, _| f64::from(a.is_infinite())),
        (Op::IsNaN, 1, |a, _| f64::from(a.is_nan())),
        (Op::Equal, 2, |a, b| f64::from(a == b)),
        (Op::NotEqual, 2, |a, b| f64::from(a != b)),
        (Op::Gte, 2, |a, b| f64::from(a >= b)),
    ];
    check(Float, &values, &values, 0.0, cases);
}

#[test]
fn integer_and_logical_operators() {
    let cases: &[(Op, usize, Reference)] = &[
        (Op::BitwiseNot, 1, |a, _| f64::from(!(a as i32))),
        (Op::BitwiseAnd, 2, |a, b| f64::from(a as i32 & b as i32)),
        (Op::BitwiseOr, 2, |a, b| f64::from(a as i32 | b as i32)),
        (Op::BitwiseXor, 2, |a, b| f64::from(a as i32 ^ b as i32)),
        (Op::BitwiseXnor, 2, |a, b| f64::from(!(a as i32 ^ b as i32))),
        (Op::CountLeadingZeros, 1, |a, _| f64::from((a as i32).leading_zeros())),
        (Op::Popcount, 1, |a, _| f64::from((a as i32).count_ones())),
        (Op::Shl, 2, |a, b| f64::from((a as i32) << b as i32)),
        (Op::Shr, 2, |a, b| f64::from((a as i32 as u32 >> b as u32) as i32)),
        (Op::ShrSE, 2, |a, b| f64::from(a as i32 >> b as i32)),
        (Op::Divide, 2, |a, b| (a / b).trunc()),
        (Op::Pow, 2, f64::powf),
    ];
    check(Int, &scrambled(77, -60, 60), &scrambled(77, 1, 5), 0.0, cases);
    check(
        UnsignedInt,
        &scrambled(77, 0, 9_000_000),
        &[0.0; 77],
        0.0,
        &[(Op::Sqrt, 1, |a, _| a.sqrt().floor())],
    );
    let cases: &[(Op, usize, Reference)] =
        &[(Op::Not, 1, |a, _| 1.0 - a), (Op::And, 2, f64::min), (Op::Or, 2, f64::max)];
    check(
        Bool,
        &scrambled(67, 0, 1),
        &scrambled(67, -1, 0).iter().map(|x| x * x).collect::<Vec<_>>(),
        0.0,
        cases,
    );
}

#[test]
fn a_fused_expression_broadcasts_and_is_one_compute_set() {
    let mut rig = Rig::new();
    let (matrix, row) = (scrambled(35, -9, 9), scrambled(5, -3, 3));
    let operands = [
        rig.tensor(Half, &[5, 7], &matrix).transpose().unwrap(),
        rig.tensor(Half, &[5], &row),
        rig.tensor(Int, &[], &[2.0]),
    ];
    let clamped = Expr::apply(
        Op::Clamp,
        [Expr::operand(0) * 0.5, (-3.0).into(), Expr::operand(2).cast(Half)],
    );
    let expr = Expr::operand(1).with(Op::Gt, 0.0).select(clamped, Expr::operand(1)).cast(Float);
    let result = rig.ops(|ops| ops.map(&expr, &operands));
    assert_eq!((result.shape(), rig.workload.compute_sets().len()), (vec![7, 5], 1));
    rig.expect(
        &result,
        (0..35).map(|i| {
            if row[i % 5] > 0.0 {
                (matrix[i % 5 * 7 + i / 5] * 0.5).clamp(-3.0, 2.0)
            } else {
                row[i % 5]
            }
        }),
    );
    rig.check();
}

#[test]
fn a_repeated_row_or_column_is_read_where_it_lies() {
    for (element, width) in [(Float, 37), (Half, 38), (Half, 37), (UnsignedChar, 19)] {
        let (mut rig, shape) = (Rig::new(), [5, 9, width]);
        let (len, plane) = (45 * width, 9 * width);
        let [all, row, column] = [len, width, 9].map(|len| scrambled(len, 0, 9));
        let operands = [
            rig.tensor(element, &shape, &all),
            rig.tensor(element, &[width], &row),
            rig.tensor(element, &[9, 1], &column),
        ];
        let expr = Expr::operand(0) * Expr::operand(1) + Expr::operand(2);
        // Tiles start within rows, then hold several whole stretches of them, and then ragged ones.
        for run in [len.div_ceil(14) * 2, 2 * width, 50] {
            let output = rig.tensor(element, &shape, &[0.0]);
            for (tile, start) in (0..TILES).cycle().zip((0..len).step_by(run)) {
                let part = output.flatten().slice(start..len.min(start + run), 0).unwrap();
                rig.workload.graph().set_tile(&part, tile).unwrap();
            }
            rig.ops(|ops| ops.map_into(&expr, &operands, &output));
            let value = |i: usize| all[i] * row[i % width] + column[i % plane / width];
            rig.expect(&output, (0..len).map(value));
        }
        rig.check();
    }
}

#[test]
fn a_repeated_column_takes_no_memory_at_full_size() {
    let mut rig = Rig::new();
    // A tile has no room for a second matrix.
    let matrix = rig.local(Float, &[1.0; 100_000], 0).reshape(&[100, 1000]).unwrap();
    let column = scrambled(100, -9, 9);
    let operands = [matrix.clone(), rig.tensor(Float, &[100, 1], &column)];
    rig.ops(|ops| ops.map_into(&(Expr::operand(0) + Expr::operand(1)), &operands, &matrix));
    rig.expect(&matrix, (0..100_000).map(|i| 1.0 + column[i / 1000]));
    rig.check();
}

#[test]
fn an_operand_that_overlaps_the_output_is_read_before_it_is_written() {
    let mut rig = Rig::new();
    let values = scrambled(40, -9, 9);
    let whole = rig.local(Int, &values, 2);
    let operands = [whole.slice(1..40, 0).unwrap(), whole.slice(0..39, 0).unwrap()];
    rig.ops(|ops| ops.map_into(&(Expr::operand(0) + Expr::operand(1)), &operands, &operands[0]));
    rig.expect(&operands[0], values.windows(2).map(|pair| pair[0] + pair[1]));
    rig.check();
}

#[test]
fn fill_iota_cast_scaled_add_and_pad() {
    let mut rig = Rig::new();
    let bytes = rig.tensor(UnsignedChar, &[30], &[1.0]);
    rig.ops(|ops| ops.fill(&bytes.slices(&[3..9, 5..14, 6..7, 20..21], 0)?, 200));
    rig.expect(&bytes, (0..30).map(|i| if (3..14).contains(&i) || i == 20 { 200.0 } else { 1.0 }));
    let counted = rig.tensor(Int, &[6, 9], &[0.0]).transpose().unwrap();
    rig.ops(|ops| ops.iota(&counted, -4));
    rig.expect(&counted, (-4..50).map(f64::from));
    let halves = rig.ops(|ops| ops.cast(&counted, Half));
    let (sums, scale) = (rig.tensor(Float, &[9, 6], &[3.0]), rig.tensor(Float, &[1], &[0.25]));
    rig.ops(|ops| ops.scaled_add(&sums, 2.0.into(), &halves, Expr::operand(2), &[scale]));
    rig.expect(&sums, (-4..50).map(|i| 6.0 + f64::from(i) / 4.0));

    let (row, nine) = (rig.tensor(Int, &[4], &[1.0, 2.0, 3.0, 4.0]), rig.tensor(Int, &[], &[9.0]));
    for (padding, amounts, expected) in [
        (Padding::Value(nine), (1, -1), &[9, 1, 2, 3][..]),
        (Padding::Edge, (-1, 2), &[2, 3, 4, 4, 4]),
        (Padding::Reflect, (2, 2), &[3, 2, 1, 2, 3, 4, 3, 2]),
    ] {
        rig.expect(
            &padding.apply(&row, &[amounts]).unwrap(),
            expected.iter().map(|&x| f64::from(x)),
        );
    }
    rig.check();
}

#[test]
fn counted_loops_show_their_counters() {
    let mut rig = Rig::new();
    let [total, counter, limit] = [0.0, 0.0, -4.0].map(|value| rig.tensor(Int, &[], &[value]));
    let mut body = Program::new();
    let sum = Expr::operand(0) + Expr::operand(1);
    Ops::new(&mut rig.workload.graph(), &mut body, "")
        .map_into(&sum, &[total.clone(), counter.clone()], &total)
        .unwrap();
    rig.ops(|ops| ops.counted_loop(&counter, 100..350, 100, &body));
    rig.ops(|ops| ops.counted_loop_to(&counter, 5, &limit, -3, &body));
    rig.expect(&total, [f64::from(100 + 200 + 300 + 5 + 2 - 1)]);
    rig.check();
}

#[test]
fn operands_that_do_not_suit_are_named() {
    let mut rig = Rig::new();
    let [three, four, whole] = [(Float, 3), (Float, 4), (Int, 3)]
        .map(|(element, len)| rig.tensor(element, &[len], &[0.0]));
    for (op, operands, message) in [
        (Op::Add, vec![three.clone(), four], "cannot broadcast"),
        (Op::Add, vec![three, whole.clone()], "operand 2 of Add is int, where float is needed"),
        (Op::Exp, vec![whole], "Exp does not take operands of type int"),
    ] {
        let error = Ops::new(&mut rig.workload.graph(), &mut rig.program, "")
            .apply(op, &operands)
            .unwrap_err();
        assert!(
            error.kind() == ErrorKind::Library && error.to_string().contains(message),
            "{error}"
        );
    }
}
