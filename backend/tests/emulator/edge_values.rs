//! Operations on NaNs, infinities, limits and empty tensors. What is expected follows PopLibs'
//! source where that settles the case, and otherwise NumPy.

use tremula::ElementType::{Float, Half, Int, LongLong, SignedChar, UnsignedChar, UnsignedInt};
use tremula::ops::{
    Distribution, Expr, FloatingPoint, Loss, LossTensors, NonLinearity, Op, Order, Reduction,
    Window,
};
use tremula::{Direction, ElementType, Number, Program};

use crate::rig::{Rig, read, scrambled};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// `len` draws from `pool`, the same each time.
fn drawn(pool: &[f64], len: usize) -> Vec<f64> {
    scrambled(len, 0, pool.len() as i64 - 1).iter().map(|&at| pool[at as usize]).collect()
}

type Reference = fn(f64, f64) -> f64;

/// Applies each expression to every pair from `pool`.
fn check_pairs(element: ElementType, pool: &[f64], tolerance: f64, cases: &[(Expr, Reference)]) {
    let mut rig = Rig::new();
    let operands =
        [rig.tensor(element, &[pool.len(), 1], pool), rig.tensor(element, &[pool.len()], pool)];
    for (expr, reference) in cases {
        let result = rig.ops(|ops| ops.map(expr, &operands));
        rig.expect_near(
            &result,
            pool.iter().flat_map(|&a| pool.iter().map(move |&b| reference(a, b))),
            tolerance,
        );
    }
    rig.check();
}

fn unary(op: Op) -> Expr {
    Expr::operand(0).then(op)
}

fn binary(op: Op) -> Expr {
    Expr::operand(0).with(op, Expr::operand(1))
}

#[test]
fn operators_that_choose_keep_infinities() {
    let clamp = Expr::apply(Op::Clamp, [Expr::operand(0), (-INF).into(), Expr::operand(1)]);
    let cases: &[(Expr, Reference)] = &[
        (binary(Op::Min), f64::min),
        (binary(Op::Max), f64::max),
        (unary(Op::Abs), |a, _| a.abs()),
        (unary(Op::Neg), |a, _| -a),
        (unary(Op::Relu), |a, _| a.max(0.0)),
        (binary(Op::Lt).select(Expr::operand(0), -INF), |a, b| if a < b { a } else { -INF }),
        (clamp, |a, b| if a.is_nan() || b.is_nan() { NAN } else { a.min(b) }),
        (Expr::operand(0) * 1.0 + 0.0, |a, _| a),
        (Expr::operand(0).cast(SignedChar), |a, _| f64::from(a as i8)),
        (Expr::operand(0).cast(UnsignedChar), |a, _| f64::from(a as u8)),
    ];
    for element in [Half, Float] {
        check_pairs(
            element,
            &[NAN, INF, -INF, 0.0, -1.5, 127.5, 300.0, -129.0, 65504.0],
            0.0,
            cases,
        );
    }
}

#[test]
fn functions_of_floats_at_their_limits() {
    let cases: &[(Expr, Reference)] = &[
        (unary(Op::Sigmoid), |a, _| 1.0 / (1.0 + (-a).exp())),
        (unary(Op::Tanh), |a, _| a.tanh()),
        (unary(Op::Expm1), |a, _| f64::from((a as f32).exp_m1())),
        (unary(Op::Signum), |a, _| f64::from(i8::from(a > 0.0) - i8::from(a < 0.0))),
        (binary(Op::Pow), |a, b| f64::from(a.powf(b) as f32)),
        (binary(Op::Rem), |a, b| a % b),
        (binary(Op::Atan2), f64::atan2),
        (Expr::operand(0).with(Op::Pow, 0.5), |a, _| a.sqrt()),
    ];
    check_pairs(Float, &[NAN, INF, -INF, 0.0, 1.0, -1.0, 0.5, -3.0, 200.0, -200.0], 1e-6, cases);
}

#[test]
fn integer_operators_at_their_limits() {
    fn shift(by: f64, shifted: impl Fn(u32) -> Option<i32>, beyond: i32) -> f64 {
        shifted(by as i32 as u32).unwrap_or(beyond).into()
    }
    let cases: &[(Expr, Reference)] = &[
        (
            binary(Op::Divide),
            |a, b| if b == 0.0 { 0.0 } else { (a as i32).wrapping_div(b as i32).into() },
        ),
        (binary(Op::Rem), |a, b| (a as i32).checked_rem(b as i32).unwrap_or(0).into()),
        (
            binary(Op::Pow),
            |a, b| if b < 0.0 { 0.0 } else { (a as i32).wrapping_pow(b as u32).into() },
        ),
        (binary(Op::Shl), |a, b| shift(b, |by| (a as i32).checked_shl(by), 0)),
        (binary(Op::Shr), |a, b| {
            shift(b, |by| (a as i32 as u32).checked_shr(by).map(|x| x as i32), 0)
        }),
        (binary(Op::ShrSE), |a, b| shift(b, |by| (a as i32).checked_shr(by), a as i32 >> 31)),
        (unary(Op::Abs), |a, _| (a as i32).wrapping_abs().into()),
    ];
    check_pairs(
        Int,
        &[i32::MIN.into(), i32::MAX.into(), 0.0, 1.0, -1.0, 7.0, -7.0, 32.0, 70.0],
        0.0,
        cases,
    );
}

#[test]
fn host_numbers_are_rounded_once() {
    let encoded = |number: Number, element| {
        let mut bytes = Vec::new();
        number.encode(element, &mut bytes).map(|()| bytes).unwrap()
    };
    // Just beyond and just short of each tie between two halves, by less than a float can hold.
    for code in (0..0x7bffu16).step_by(7) {
        let [low, high] = [code, code + 1].map(|code| f64::from(half::f16::from_bits(code)));
        let tie = low.midpoint(high);
        assert_eq!(encoded(tie.next_up().into(), Half), (code + 1).to_le_bytes());
        assert_eq!(encoded((-tie.next_down()).into(), Half), (code | 0x8000).to_le_bytes());
        assert_eq!(encoded(tie.into(), Half), (code + code % 2).to_le_bytes());
    }
    let beyond_a_tie = (1u64 << 60) + (1 << 36) + 1;
    assert_eq!(encoded(beyond_a_tie.into(), Float), 2f32.powi(60).next_up().to_le_bytes());
}

#[test]
fn reductions_of_special_values_and_of_nothing() {
    let mut rig = Rig::new();
    let log_add: fn(&[f64]) -> f64 = |row| {
        let sum = row.iter().map(|x| x.exp()).sum::<f64>().ln();
        if sum == -INF { -65504.0 } else { sum }
    };
    type Fold = fn(&[f64]) -> f64;
    let cases: [(_, _, Fold); 5] = [
        (Reduction::Min, Half, |row| row.iter().copied().fold(INF, f64::min)),
        (Reduction::Max, Half, |row| row.iter().copied().fold(-INF, f64::max)),
        (Reduction::Min, Float, |row| row.iter().copied().fold(INF, f64::min)),
        (Reduction::Add, Float, |row| row.iter().sum()),
        (Reduction::LogAdd, Float, log_add),
    ];
    for (reduction, element, fold) in cases {
        for (rows, length) in [(200, 2), (3, 600), (2, 0), (0, 2)] {
            let values = drawn(&[NAN, INF, -INF, -INF, 0.0, 2.5, -7.0, 30.0], rows * length);
            let input = rig.tensor(element, &[rows, length], &values);
            let output = rig.workload.add_variable(element, &[rows], "not mapped").unwrap();
            let added = rig.ops_with(&[], |ops| {
                ops.reduce_into(&input, &[1], reduction, (None, false), &output)
            });
            assert_eq!(added.is_err(), reduction == Reduction::LogAdd && length == 0);
            rig.workload
                .graph()
                .set_tile(&output.slice(0..if added.is_ok() { 0 } else { rows }, 0).unwrap(), 0)
                .unwrap();
            if added.is_ok() {
                rig.expect_near(
                    &output,
                    (0..rows).map(|row| fold(&values[row * length..][..length])),
                    1e-5,
                );
            }
        }
    }
    rig.check();
}

#[test]
fn a_nan_sorts_last_and_wins_no_arg_max() {
    let mut rig = Rig::new();
    for element in [Float, Half] {
        let values = drawn(&[NAN, -NAN, INF, -INF, 0.0, -0.0, 1.0, -2.0, 65504.0], 5000);
        let keys = rig.tensor(element, &[values.len()], &values);
        let mut order = Vec::from_iter(0..values.len());
        order.sort_by(|&a, &b| {
            values[a].partial_cmp(&values[b]).unwrap_or(values[a].is_nan().cmp(&values[b].is_nan()))
        });
        let (_, positions) = rig.ops(|ops| ops.top_k(&keys, values.len(), Order::Ascending));
        rig.expect(&positions, order.iter().map(|&at| at as f64));
        let (_, largest) = rig.ops(|ops| ops.extreme(&keys, Order::Descending));
        rig.expect(&largest, values.iter().position(|&x| x == INF).map(|at| at as f64));
    }
    rig.check();
}

#[test]
fn options_that_round_take_effect() {
    let mut rig = Rig::new();
    // Halves above 2,048 are even, so the sum of the first 16 products loses its 1.
    let mut row = [0.0; 64];
    (row[0], row[1], row[63]) = (2048.0, 1.0, -2048.0);
    let (a, b) = (rig.tensor(Half, &[1, 1, 64], &row), rig.tensor(Half, &[1, 64, 1], &[1.0]));
    for (partials, sum) in [("float", 1.0), ("half", 0.0)] {
        let product = rig.ops_with(&[("partialsType", partials)], |ops| ops.matmul(&a, &b, Half));
        rig.expect(&product.unwrap(), [sum]);
    }
    // The first half of these overflows a partial sum of halves, and the second brings it back.
    let swings = Vec::from_iter((0..512).map(|i| if i < 256 { 512.0 } else { -256.0 }));
    let swings = rig.tensor(Half, &[512], &swings);
    for (partials, sum) in [("float", 65504.0), ("half", 0.0)] {
        let total = rig.ops_with(&[("accumType.interTile", partials)], |ops| {
            ops.reduce(&swings, &[0], Reduction::Add, Half)
        });
        rig.expect(&total.unwrap(), [sum]);
    }
    let (offsets, one) = (rig.tensor(UnsignedInt, &[4, 1], &[0.0]), rig.tensor(Float, &[], &[1.0]));
    let (ones, window) =
        (rig.tensor(Half, &[4, 1], &[1.0]), Window { dims: &[0], sizes: &[1], wraps: true });
    for (partials, sum) in [("float", 2052.0), ("half", 2048.0)] {
        let table = rig.tensor(Half, &[1], &[2048.0]);
        rig.ops_with(&[("partialType", partials)], |ops| {
            ops.put_windows(&table, &ones, &offsets, window, Some(&one))
        })
        .unwrap();
        rig.expect(&table, [sum]);
    }
    // 1.0004 is nearest to the half 1.
    let operands = [rig.tensor(Half, &[1], &[2000.0]), rig.tensor(Float, &[], &[1.0004])];
    for (tolerance, product) in [("1e-6", 2001.0), ("1e-3", 2000.0)] {
        let result = rig.ops_with(&[("scaleFloatToHalfTolerance", tolerance)], |ops| {
            ops.apply(Op::Mul, &operands)
        });
        rig.expect(&result.unwrap(), [product]);
    }
    rig.check();
}

#[test]
fn softmax_loss_and_dropout_as_poplibs_has_them() {
    let mut rig = Rig::new();
    let large = rig.tensor(Float, &[2, 2], &[100.0, 100.0, 0.0, -INF]);
    for (function, first) in [(NonLinearity::Softmax, 0.5), (NonLinearity::NaiveSoftmax, NAN)] {
        let chances = rig.ops(|ops| ops.non_linearity(function, &large, 1.0, None));
        rig.expect(&chances, [first, first, 1.0, 0.0]);
    }
    let (outputs, labels) =
        (&rig.tensor(Half, &[2, 2], &[0.0, 1.0, 0.25, 0.75]), &rig.tensor(Int, &[2], &[0.0, 1.0]));
    let [loss, deltas] =
        &[&[2][..], &[2, 2]].map(|shape| rig.workload.add_variable(Half, shape, "").unwrap());
    rig.ops(|ops| {
        ops.loss(Loss::CrossEntropy, LossTensors { outputs, labels, loss, deltas, scales: None })
    });
    rig.expect_near(loss, [24.0 * 2f64.ln(), -0.75f64.ln()], 1e-3);
    let gradient =
        rig.ops(|ops| ops.non_linearity_gradient(NonLinearity::Softmax, outputs, deltas));
    rig.expect(&gradient, [0.0, 0.0, 0.09375, -0.09375]);

    let values = [NAN, 3.0];
    let input = rig.tensor(Float, &[2], &values);
    let [kept, dropped] =
        [1.0, 0.0].map(|keep| rig.ops(|ops| ops.dropout(&input, &input, keep, 2.0, None)));
    let masked = rig.ops(|ops| ops.shaped_dropout(&input, &input.at(0)?, 0.0, 2.0, None));
    rig.expect(&kept, values);
    rig.expect(&dropped, [0.0, 0.0]);
    rig.expect(&masked, [NAN, 0.0]);
    rig.check();
}

#[test]
fn random_numbers_fill_their_range_and_stay_within_it() {
    let (mut rig, most) = (Rig::new(), f64::from(f32::MAX));
    let like = rig.tensor(Float, &[4000], &[0.0]);
    let uniform = |low, high| (Distribution::Uniform { low, high }, low, high);
    let cases = [
        (Int, uniform(i32::MIN.into(), i32::MAX.into())),
        (UnsignedInt, uniform(0.0, u32::MAX.into())),
        (Float, uniform(-most, most)),
        (Half, uniform(1000.2, 1020.3)),
        (Half, uniform(-0.3, -0.1)),
        (Int, (Distribution::LogUniform { low: 1.0, high: 50.0 }, 1.0, 50.0)),
        (Float, (Distribution::Normal { mean: 0.0, deviation: 1.0, bound: 1e-6 }, -1e-6, 1e-6)),
    ];
    for (name, (element, (distribution, ..))) in cases.iter().enumerate() {
        let drawn = rig.ops(|ops| ops.random(*distribution, &like, *element, None));
        rig.workload.add_host_tensor(&name.to_string(), Direction::ToHost, &drawn).unwrap();
    }
    assert!(rig.ops_with(&[], |ops| ops.random(uniform(0.0, 3e9).0, &like, Int, None)).is_err());
    let mut session = rig.check();
    for (name, (element, (_, low, high))) in cases.into_iter().enumerate() {
        let values = read(&mut *session, &name.to_string(), element);
        let places = values.iter().map(|x| (x - low) / (high - low));
        let (least, greatest) = (places.clone().fold(INF, f64::min), places.fold(-INF, f64::max));
        assert!(
            (0.0..0.05).contains(&least) && (0.95..=1.0).contains(&greatest),
            "{name}: {least} {greatest}"
        );
    }
}

#[test]
fn a_counter_that_steps_over_its_limit_goes_on() {
    let mut rig = Rig::new();
    let [turns, counter, limit] = [0.0, 0.0, 1.0].map(|value| rig.tensor(Int, &[], &[value]));
    let outer = std::mem::take(&mut rig.program);
    rig.ops(|ops| ops.map_into(&(Expr::operand(0) + 1), std::slice::from_ref(&turns), &turns));
    let body: Program = std::mem::replace(&mut rig.program, outer);
    rig.ops(|ops| ops.counted_loop_to(&counter, 1 + (1 << 30), &limit, 1 << 30, &body));
    rig.expect(&turns, [3.0]);
    rig.check();
}

#[test]
fn an_expression_may_be_as_deep_as_memory_allows() {
    let mut rig = Rig::new();
    let x = rig.tensor(LongLong, &[2], &[1.0, -2.0]);
    let chain = (1..=30_000).fold(Expr::operand(0), |sum, n: usize| sum + Expr::operand(0) * n);
    let doubled = (0..50).fold(Expr::operand(0), |sum, _| sum.clone() + sum);
    for (expr, factor) in [(chain, 1.0 + 15_000.0 * 30_001.0), (doubled, 2f64.powi(50))] {
        let result = rig.ops(|ops| ops.map(&expr, std::slice::from_ref(&x)));
        rig.expect(&result, [factor, -2.0 * factor]);
    }
    rig.check();
}

/// Every exception is enabled, so the run would stop at the first.
#[test]
fn ordinary_data_raises_no_exception() {
    let mut rig = Rig::new();
    let all = FloatingPoint {
        invalid: true,
        divide_by_zero: true,
        overflow: true,
        stochastic_rounding: true,
        nan_on_overflow: true,
    };
    rig.ops(|ops| ops.modify_floating_point(all, all));
    let values = Vec::from_iter(scrambled(13 * 45, 1, 60).iter().map(|x| x / 64.0));
    for element in [Float, Half] {
        let x = rig.tensor(element, &[13, 45], &values);
        let logits = rig.tensor(element, &[2, 2], &[-500.0, 500.0, -INF, 0.0]);
        let (special, labels) =
            (rig.tensor(element, &[3], &[NAN, -INF, 1.0]), &rig.tensor(UnsignedInt, &[13], &[4.0]));
        rig.ops(|ops| {
            let (a, b) = (Expr::operand(0), Expr::operand(0) + 1.0);
            let functions = [
                Op::Asin,
                Op::Cbrt,
                Op::Cos,
                Op::Erf,
                Op::Expm1,
                Op::GeluErf,
                Op::Log1p,
                Op::Rsqrt,
                Op::Sin,
                Op::Tan,
            ];
            let sum = functions
                .into_iter()
                .fold(a.clone().cast(LongLong).cast(element), |sum, op| sum + a.clone().then(op));
            let sum = [Op::Pow, Op::Rem, Op::Atan2]
                .into_iter()
                .fold(sum, |sum, op| sum + a.clone().with(op, b.clone()));
            ops.map(&sum, std::slice::from_ref(&x))?;
            ops.map(
                &unary(Op::IsNaN).with(Op::Or, unary(Op::IsFinite)),
                std::slice::from_ref(&special),
            )?;
            ops.reduce(&special, &[0], Reduction::Max, element)?;
            ops.top_k(&special, 3, Order::Ascending)?;
            ops.reduce(&logits, &[1], Reduction::LogAdd, element)?;
            ops.non_linearity(NonLinearity::Softmax, &logits, 1.0, None)?;
            ops.non_linearity(NonLinearity::Sigmoid, &logits, 1.0, None)?;
            ops.non_linearity(NonLinearity::Gelu, &logits.at(0)?, 1.0, None)?;
            let (loss, deltas) =
                (&ops.duplicate(&x.slice(0..1, 1)?.flatten())?, &ops.duplicate(&x)?);
            ops.loss(
                Loss::CrossEntropy,
                LossTensors { outputs: &x, labels, loss, deltas, scales: None },
            )?;
            ops.random(
                Distribution::Normal { mean: 0.0, deviation: 1.0, bound: INF },
                &x,
                element,
                None,
            )
        });
        let product =
            rig.ops(|ops| ops.matmul(&x.expand(&[0])?, &x.transpose()?.expand(&[0])?, element));
        let dot =
            |i: usize| (0..45).map(|j| values[i / 13 * 45 + j] * values[i % 13 * 45 + j]).sum();
        rig.expect_near(&product, (0..13 * 13).map(dot), 1e-3);
    }
    rig.check();
}

/// The values are those that PopLibs 3.4's own codelets give on the emulator.
#[test]
fn exponentials_and_logarithms_at_their_limits() {
    let mut rig = Rig::new();
    for (op, element, input, expected) in [
        (Op::Exp, Half, 100.0, 65504.0),
        (Op::Exp2, Half, 60000.0, 65504.0),
        (Op::Log, Half, 0.0, -65504.0),
        (Op::Log, Half, -1.0, NAN),
        (Op::Exp, Half, -INF, NAN),
        (Op::Exp2, Half, INF, NAN),
        (Op::Log, Half, INF, NAN),
        (Op::Tanh, Half, INF, NAN),
        (Op::Sigmoid, Half, -INF, NAN),
        (Op::Exp, Float, 100.0, INF),
        (Op::Log1p, Float, -1.0, NAN),
    ] {
        let input = rig.tensor(element, &[1], &[input]);
        let output = rig.ops(|ops| ops.apply(op, &[input]));
        rig.expect(&output, [expected]);
    }
    rig.check();
}
