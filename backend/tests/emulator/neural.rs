//! Non-linearities, losses and random numbers.

use tremula::Direction;
use tremula::ElementType::{Float, Half, Int, UnsignedInt};
use tremula::ops::{Distribution, Loss, LossTensors, NonLinearity};

use crate::elementwise::erf;
use crate::rig::{Rig, read, scrambled};

fn softmax(values: &[f64], width: usize) -> Vec<f64> {
    let total = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>();
    values.chunks(width).flat_map(|row| row.iter().map(move |x| x.exp() / total(row))).collect()
}

/// Gradients are checked against central differences, and GELU's against the formula that PopLibs
/// states for its assembly.
#[test]
fn non_linearities_and_their_gradients() {
    type Function = fn(f64) -> f64;
    let cases: [(_, Function, bool); 7] = [
        (NonLinearity::Sigmoid, |x| 1.0 / (1.0 + (-x).exp()), true),
        (NonLinearity::Tanh, f64::tanh, true),
        (NonLinearity::Relu, |x| x.max(0.0), true),
        (NonLinearity::HardSigmoid, |x| (0.2 * x + 0.5).clamp(0.0, 1.0), false),
        (
            NonLinearity::Gelu,
            |x| 0.5 * x * (1.0 + (0.7978845608 * (x + 0.044715 * x.powi(3))).tanh()),
            false,
        ),
        (NonLinearity::GeluErf, |x| 0.5 * x * (1.0 + erf(x / 2f64.sqrt())), false),
        (NonLinearity::Swish, |x| x / (1.0 + (-x).exp()), false),
    ];
    let mut rig = Rig::new();
    let values: Vec<f64> = (-16..16).map(|i| f64::from(i) / 4.0 + 0.125).collect();
    let (input, twos) = (rig.tensor(Float, &[32], &values), rig.tensor(Float, &[32], &[2.0]));
    for (function, reference, from_output) in cases {
        let output = rig.ops(|ops| ops.non_linearity(function, &input, 1.0, None));
        rig.expect_near(&output, values.iter().map(|&x| reference(x)), 1e-5);
        let gradient = rig.ops(|ops| {
            ops.non_linearity_gradient(function, if from_output { &output } else { &input }, &twos)
        });
        let twice_the_slope = |&x: &f64| match function {
            NonLinearity::Gelu => 2.0 * reference(x) / x + 0.7978845608 * x * (-x * x / 2.0).exp(),
            _ => (reference(x + 1e-4) - reference(x - 1e-4)) / 1e-4,
        };
        rig.expect_near(&gradient, values.iter().map(twice_the_slope), 1e-4);
    }
    rig.check();
}

/// Short rows of an even length have a vertex of their own, and the others are composed.
#[test]
fn softmax_and_moments_of_rows_of_any_length() {
    for ((element, tolerance), [rows, length]) in
        [(Float, 1e-5), (Half, 4e-3)].into_iter().flat_map(|one| {
            [[1, 2], [7, 10], [53, 130], [5, 33], [1, 300], [13, 700]].map(|shape| (one, shape))
        })
    {
        let mut rig = Rig::new();
        let values = Vec::from_iter(scrambled(rows * length, -9, 9).into_iter().map(|x| x / 4.0));
        let (chances, input) =
            (softmax(&values, length), rig.tensor(element, &[rows, length], &values));
        let doubled = rig.ops(|ops| ops.non_linearity(NonLinearity::Softmax, &input, 2.0, None));
        rig.expect_near(&doubled, chances.iter().map(|p| 2.0 * p), tolerance);
        for (power, moment) in (1..).zip(rig.ops(|ops| ops.moments(&input, &[1]))) {
            let mean = |row: &[f64]| row.iter().map(|x| x.powi(power)).sum::<f64>() / length as f64;
            rig.expect_near(&moment, values.chunks(length).map(mean), tolerance);
        }
        rig.ops(|ops| ops.non_linearity(NonLinearity::LogSoftmax, &input, 1.0, Some(&input)));
        rig.expect_near(&input, chances.iter().map(|p| p.ln()), tolerance);
        rig.check();
    }
}

#[test]
fn softmax_loss_and_accuracy() {
    let mut rig = Rig::new();
    let mut logits = scrambled(3 * 10, 95, 100);
    (logits[4], logits[12], logits[29]) = (101.0, 101.0, 101.0);
    let (chances, classes) = (softmax(&logits, 10), [4, 7, u32::MAX as usize]);
    let (input, halves) =
        (rig.tensor(Float, &[3, 10], &logits), rig.tensor(Half, &[3, 10], &logits));
    rig.ops(|ops| ops.non_linearity(NonLinearity::LogSoftmax, &halves, 1.0, Some(&halves)));
    rig.expect_near(&halves, chances.iter().map(|p| p.ln()), 1e-3);
    let outputs = &rig.ops(|ops| ops.non_linearity(NonLinearity::Softmax, &input, 1.0, None));
    rig.expect_near(outputs, chances.clone(), 1e-6);

    let (labels, count) = (
        &rig.tensor(UnsignedInt, &[3], &classes.map(|c| c as f64)),
        rig.tensor(UnsignedInt, &[1], &[10.0]),
    );
    let differences =
        Vec::from_iter((0..30).map(|i| chances[i] - f64::from(i % 10 == classes[i / 10])));
    let squares = differences.chunks(10).map(|row| row.iter().map(|d| d * d / 2.0).sum()).collect();
    // PopLibs masks the last label for the cross-entropy alone.
    for (kind, expected, differences) in [
        (Loss::SumSquared, squares, differences.clone()),
        (
            Loss::CrossEntropy,
            vec![-chances[4].ln(), -chances[17].ln(), 0.0],
            [&differences[..20], &[0.0; 10]].concat(),
        ),
    ] {
        let (loss, deltas) =
            (&rig.tensor(Float, &[3], &[9.0]), &rig.tensor(Float, &[3, 10], &[9.0]));
        rig.ops(|ops| ops.loss(kind, LossTensors { outputs, labels, loss, deltas, scales: None }));
        rig.expect_near(loss, expected, 1e-5);
        rig.expect_near(deltas, differences, 1e-6);
    }
    rig.ops(|ops| ops.count_correct(outputs, labels, &count));
    rig.expect(&count, [11.0]);
    rig.check();
}

/// A backward pass draws the mask of the forward pass again, often for another type.
#[test]
fn dropout_keeps_independent_elements_and_the_same_ones_of_either_type() {
    const COUNT: usize = 10_001;
    let mut rig = Rig::new();
    let (like, seed) =
        (rig.tensor(Float, &[COUNT], &[1.0]), rig.tensor(UnsignedInt, &[2], &[1.0, 2.0]));
    for element in [Float, Half] {
        let ones = rig.ops(|ops| ops.cast(&like, element));
        let kept = rig.ops(|ops| ops.dropout(&ones, &like, 0.5, 1.0, Some((&seed, 3))));
        rig.workload.add_host_tensor(&element.to_string(), Direction::ToHost, &kept).unwrap();
    }
    let mut session = rig.check();
    let [floats, halves] = [Float, Half].map(|one| read(&mut *session, &one.to_string(), one));
    assert!(floats == halves);
    let alike = floats.windows(2).filter(|two| two[0] == two[1]).count();
    assert!(alike.abs_diff(COUNT / 2) < 250, "{alike} neighbours are alike");
}

/// Each mean and deviation is that of the distribution; the margin is about five standard errors.
#[test]
fn random_numbers_have_their_moments_and_follow_their_seeds() {
    let mut rig = Rig::new();
    let (ones, seed) =
        (rig.tensor(Float, &[10_000], &[1.0]), rig.tensor(UnsignedInt, &[2], &[1.0, 2.0]));
    let unit = Distribution::Uniform { low: 0.0, high: 1.0 };
    let cases = [
        (Distribution::Uniform { low: -1.0, high: 5.0 }, Float, 2.0, 3f64.sqrt()),
        (Distribution::Uniform { low: -1.0, high: 1.0 }, Int, 0.0, (2f64 / 3.0).sqrt()),
        (Distribution::Bernoulli(0.2), Half, 0.2, 0.4),
        (Distribution::Normal { mean: 3.0, deviation: 2.0, bound: f64::INFINITY }, Float, 3.0, 2.0),
    ];
    let mut tensors = cases
        .map(|(distribution, element, ..)| {
            rig.ops(|ops| ops.random(distribution, &ones, element, None))
        })
        .to_vec();
    tensors.push(rig.ops(|ops| ops.dropout(&ones, &ones, 0.8, 1.25, None)));
    tensors.push(rig.ops(|ops| ops.generator_states()));
    tensors
        .extend([7, 7, 8].map(|modifier| {
            rig.ops(|ops| ops.random(unit, &ones, Float, Some((&seed, modifier))))
        }));
    tensors.push(rig.ops(|ops| ops.generator_states()));
    for (index, tensor) in tensors.iter().enumerate() {
        rig.workload.add_host_tensor(&index.to_string(), Direction::ToHost, tensor).unwrap();
    }
    let mut session = rig.check();
    let found: Vec<_> = tensors
        .iter()
        .enumerate()
        .map(|(index, t)| read(&mut *session, &index.to_string(), t.element_type()))
        .collect();
    for (values, (mean, deviation)) in
        found.iter().zip(cases.map(|case| (case.2, case.3)).into_iter().chain([(1.0, 0.5)]))
    {
        let average = values.iter().sum::<f64>() / 1e4;
        let spread = (values.iter().map(|x| (x - average).powi(2)).sum::<f64>() / 1e4).sqrt();
        assert!(
            (average - mean).abs() < 0.05 * deviation && (spread / deviation - 1.0).abs() < 0.05,
            "{average} {spread}"
        );
    }
    assert!(
        found[6] == found[7] && found[6] != found[8],
        "the seed and the modifier choose the sequence"
    );
    assert!(found[5] == found[9], "a seeded draw leaves the generators as they were");
}
