//! Reductions, slices, sorts and matrix products.

use tremula::ElementType::{Bool, Float, Half, Int, UnsignedChar, UnsignedInt};
use tremula::ops::{Order, Reduction, Window};
use tremula::{Chip, Geometry, Workload};

use crate::rig::{Rig, scrambled};

#[test]
fn sums_over_every_choice_of_dimensions() {
    let mut rig = Rig::new();
    for shape in [[3, 5, 7], [1, 2000, 3], [40, 1, 90], [4, 0, 2]] {
        let values = scrambled(shape.iter().product(), -5, 5);
        let tensor = rig.tensor(Half, &shape, &values);
        for mask in 0..8 {
            let dims: Vec<usize> = (0..3).filter(|dim| mask >> dim & 1 == 1).collect();
            let kept = [0, 1, 2].map(|dim| if dims.contains(&dim) { 1 } else { shape[dim] });
            let mut sums = vec![0.0; kept.iter().product()];
            for (i, value) in values.iter().enumerate() {
                let index = [i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]];
                sums[(index[0] % kept[0] * kept[1] + index[1] % kept[1]) * kept[2]
                    + index[2] % kept[2]] += value;
            }
            let result = rig.ops(|ops| ops.reduce(&tensor, &dims, Reduction::Add, Float));
            rig.expect(&result, sums);
        }
    }
    rig.check();
}

#[test]
fn every_reduction_with_and_without_scale_and_update() {
    let mut rig = Rig::new();
    let signs: Vec<f64> = scrambled(700, 0, 1).iter().map(|x| 2.0 * x - 1.0).collect();
    let (numbers, mut flags) = (scrambled(700, -30, 9), vec![1.0; 700]);
    flags[613] = 0.0;
    type Fold = fn(&[f64]) -> f64;
    let cases: [(_, _, &[f64], Fold); 7] = [
        (Reduction::Mul, Int, &signs, |v| v.iter().product()),
        (Reduction::Min, Int, &numbers, |v| v.iter().copied().fold(f64::MAX, f64::min)),
        (Reduction::Max, Half, &numbers, |v| v.iter().copied().fold(f64::MIN, f64::max)),
        (Reduction::SquareAdd, Float, &numbers, |v| v.iter().map(|x| x * x).sum()),
        (Reduction::LogAdd, Float, &numbers, |v| v.iter().map(|x| x.exp()).sum::<f64>().ln()),
        (Reduction::And, Bool, &flags, |v| v.iter().product()),
        (Reduction::Or, Bool, &flags[613..614], |v| f64::from(v.contains(&1.0))),
    ];
    for (reduction, element, values, fold) in cases {
        let (tensor, output) =
            (rig.tensor(element, &[values.len()], values), rig.tensor(element, &[1], &[1.0]));
        let result = rig.ops(|ops| ops.reduce(&tensor, &[0], reduction, element));
        rig.expect_near(&result, [fold(values)], 1e-5);
        let updated = rig
            .ops_with(&[], |ops| ops.reduce_into(&tensor, &[0], reduction, (None, true), &output));
        assert_eq!(updated.is_ok(), matches!(reduction, Reduction::SquareAdd | Reduction::LogAdd));
        if updated.is_ok() {
            rig.expect_near(&output, [fold(&[values, &[1.0]].concat())], 1e-5);
        }
    }
    let [tensor, scale, output] =
        [&numbers[..], &[0.5], &[7.0]].map(|values| rig.tensor(Float, &[values.len()], values));
    rig.ops(|ops| ops.reduce_into(&tensor, &[0], Reduction::Add, (Some(&scale), true), &output));
    rig.expect(&output, [7.0 + numbers.iter().sum::<f64>() / 2.0]);
    rig.check();
}

#[test]
fn rows_are_taken_put_and_added_by_index() {
    let mut rig = Rig::new();
    for (element, rows, width) in
        [(Float, 9, 5), (Half, 1500, 7), (UnsignedChar, 5000, 1), (Float, 3, 2500)]
    {
        let mut model = scrambled(rows * width, 0, 50);
        let indices = [2, rows - 1, 0, rows + 3, 2];
        let (table, offsets) = (
            rig.tensor(element, &[rows, width], &model),
            rig.tensor(UnsignedInt, &[5, 1], &indices.map(|i| i as f64)),
        );
        let window = Window { dims: &[0], sizes: &[1], wraps: false };
        let taken = rig.ops(|ops| ops.take_windows(&table, &offsets, window));
        rig.expect(
            &taken,
            indices.iter().flat_map(|row| {
                (0..width)
                    .map(|column| model.get(row * width + column).copied().unwrap_or(0.0))
                    .collect::<Vec<_>>()
            }),
        );

        let fresh = scrambled(5 * width, 0, 20);
        let (slices, scale) =
            (rig.tensor(element, &[5, 1, width], &fresh), rig.tensor(Float, &[], &[2.0]));
        for scale in [None, Some(&scale)] {
            rig.ops(|ops| ops.put_windows(&table, &slices, &offsets, window, scale));
            for (i, value) in fresh.iter().enumerate().filter(|(i, _)| indices[i / width] < rows) {
                let place = &mut model[indices[i / width] * width + i % width];
                *place = if scale.is_some() { *place + 2.0 * value } else { *value };
            }
        }
        rig.expect(&table, model);
    }
    rig.check();
}

#[test]
fn windows_in_two_dimensions_wrap_or_stop_at_the_edge() {
    let mut rig = Rig::new();
    for wraps in [true, false] {
        let mut model = scrambled(4 * 3 * 5, 1, 99);
        let (tensor, offsets) =
            (rig.tensor(Int, &[4, 3, 5], &model), rig.tensor(UnsignedInt, &[1, 2], &[4.0, 2.0]));
        let window = Window { dims: &[2, 0], sizes: &[2, 3], wraps };
        let places = (0..18).map(|i| (2 + i / 6, i / 2 % 3, 4 + i % 2));
        let places: Vec<_> = places
            .map(|(x, y, z)| (wraps || (x < 4 && z < 5)).then_some(x % 4 * 15 + y * 5 + z % 5))
            .collect();
        let taken = rig.ops(|ops| ops.take_windows(&tensor, &offsets, window));
        assert_eq!(taken.shape(), [1, 3, 3, 2]);
        rig.expect(&taken, places.iter().map(|place| place.map_or(0.0, |at| model[at])));
        let fresh = scrambled(18, -99, -1);
        let update = rig.tensor(Int, &[1, 3, 3, 2], &fresh);
        rig.ops(|ops| ops.put_windows(&tensor, &update, &offsets, window, None));
        places
            .iter()
            .zip(fresh)
            .filter_map(|(place, value)| place.map(|at| (at, value)))
            .for_each(|(at, value)| model[at] = value);
        rig.expect(&tensor, model);
    }
    rig.check();
}

#[test]
fn top_k_is_a_stable_sort_cut_short() {
    let mut rig = Rig::new();
    for (element, order) in
        [(Float, Order::Descending), (Half, Order::Ascending), (Int, Order::Ascending)]
    {
        for (rows, length, k) in
            [(3, 10, 10), (2, 700, 1), (1, 5000, 7), (1, 4500, 4500), (4, 1, 1)]
        {
            let values = scrambled(rows * length, -300, 300);
            let keys = rig.tensor(element, &[rows, length], &values);
            let (best, positions) = rig.ops(|ops| ops.top_k(&keys, k, order));
            let sign = if order == Order::Ascending { 1.0 } else { -1.0 };
            let sorted = values.chunks(length).flat_map(|row| {
                let mut numbered: Vec<(usize, f64)> = row.iter().copied().enumerate().collect();
                numbered.sort_by_key(|(_, value)| (sign * value) as i64);
                numbered.into_iter().take(k)
            });
            rig.expect(&best, sorted.clone().map(|entry| entry.1));
            rig.expect(&positions, sorted.clone().map(|entry| entry.0 as f64));
            let permuted = rig.ops(|ops| ops.permute(&keys, &positions));
            rig.expect(&permuted, sorted.map(|entry| entry.1));
        }
    }
    rig.check();
}

#[test]
fn matrix_products_of_small_whole_numbers_are_exact() {
    for (input, output) in [(Float, Float), (Half, Half), (Half, Float)] {
        let mut rig = Rig::new();
        for [groups, m, k, n] in [
            [1, 1, 1, 1],
            [1, 13, 17, 9],
            [1, 10, 784, 1],
            [9, 5, 33, 7],
            [2, 50, 3, 40],
            [1, 64, 64, 64],
            [1, 2, 0, 3],
        ] {
            let (a, b) = (scrambled(groups * m * k, -2, 2), scrambled(groups * n * k, -1, 2));
            let left = rig.tensor(input, &[groups, m, k], &a);
            let right = rig.tensor(input, &[groups, n, k], &b).dim_shuffle(&[0, 2, 1]).unwrap();
            let product = rig.ops(|ops| ops.matmul(&left, &right, output));
            assert_eq!(product.shape(), [groups, m, n]);
            rig.expect(
                &product,
                (0..groups * m * n).map(|i| {
                    (0..k).map(|j| a[i / n * k + j] * b[(i / n / m * n + i % n) * k + j]).sum()
                }),
            );
        }
        rig.check();
    }
}

/// The depths end within a round, and the second has too few rounds for every tile to pack one.
#[test]
fn tiles_that_need_the_same_columns_pack_them_for_each_other() {
    for element in [Float, Half] {
        let geometry = Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 24 };
        let mut rig = Rig::on(Workload::new(geometry).unwrap());
        for [groups, m, k, n] in [[2, 150, 333, 21], [1, 700, 70, 18], [1, 400, 1100, 39]] {
            let (a, b) = (scrambled(groups * m * k, -2, 2), scrambled(groups * k * n, -1, 2));
            let left = rig.tensor(element, &[groups, m, k], &a);
            let right = rig.tensor(element, &[groups, k, n], &b);
            let product = rig.ops(|ops| ops.matmul(&left, &right, Float));
            let term = |i: usize, j: usize| a[i / n * k + j] * b[(i / n / m * k + j) * n + i % n];
            rig.expect(&product, (0..groups * m * n).map(|i| (0..k).map(|j| term(i, j)).sum()));
        }
        rig.check();
    }
}

/// The unit is filled and drained differently for one row, for two and for more.
#[test]
fn a_worker_multiplies_any_number_of_rows() {
    for (element, partials) in [(Float, "float"), (Half, "float"), (Half, "half")] {
        let geometry = Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 1 };
        let mut rig = Rig::on(Workload::new(geometry).unwrap());
        for [m, k, n] in [[8, 32, 17], [15, 16, 16], [29, 48, 20], [40, 21, 33]] {
            let (a, b) = (scrambled(m * k, -2, 2), scrambled(k * n, -1, 2));
            let [left, right] = [(&a, [1, m, k]), (&b, [1, k, n])].map(|(values, shape)| {
                let mut graph = rig.workload.graph();
                let tensor =
                    graph.add_constant(element, &shape, values.iter().copied(), "").unwrap();
                graph.set_tile(&tensor, 0).map(|()| tensor).unwrap()
            });
            let product = rig
                .ops_with(&[("partialsType", partials)], |ops| ops.matmul(&left, &right, element));
            let element = |i: usize| (0..k).map(|j| a[i / n * k + j] * b[j * n + i % n]).sum();
            rig.expect(&product.unwrap(), (0..m * n).map(element));
        }
        rig.check();
    }
}

#[test]
fn long_rows_of_reals_are_reduced_in_pairs() {
    for (element, length) in [(Float, 18), (Float, 600), (Half, 64), (Half, 262)] {
        let (mut rig, values) = (Rig::new(), scrambled(5 * length, -300, 300));
        let matrix = rig.tensor(element, &[5, length], &values);
        type OnHost = fn(&[f64]) -> f64;
        let cases: [(Reduction, OnHost); 4] = [
            (Reduction::Add, |row| row.iter().sum()),
            (Reduction::SquareAdd, |row| row.iter().map(|x| x * x).sum()),
            (Reduction::Max, |row| row.iter().copied().fold(f64::MIN, f64::max)),
            (Reduction::Min, |row| row.iter().copied().fold(f64::MAX, f64::min)),
        ];
        for (reduction, of_row) in cases {
            let result = rig.ops(|ops| ops.reduce(&matrix, &[1], reduction, Float));
            rig.expect_near(&result, values.chunks(length).map(of_row), 1e-6);
        }
        rig.check();
    }
}

#[test]
fn a_product_whose_blocks_fit_no_tile_is_formed_in_parts() {
    let (mut rig, side) = (Rig::new(), 360);
    let (a, b) = (scrambled(side * side, -2, 2), scrambled(side * side, -1, 2));
    let [left, right] = [&a, &b].map(|values| rig.tensor(Float, &[1, side, side], values));
    let product = rig.ops(|ops| ops.matmul(&left, &right.dim_shuffle(&[0, 2, 1])?, Float));
    let element =
        |i: usize| (0..side).map(|j| a[i / side * side + j] * b[i % side * side + j]).sum();
    rig.expect(&product, (0..side * side).map(element));
    rig.check();
}
