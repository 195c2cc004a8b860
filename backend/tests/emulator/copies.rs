//! Copies, against arrays on the host.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tremula::ElementType::{Half, Int, LongLong, UnsignedChar};

use tremula::ops::mapping::Linear;
use tremula::{Backend, Chip, Direction, ElementType, Emulator, ErrorKind, Geometry, OptionFlags};
use tremula::{Program, Step, Streams, Tensor, Workload};

use crate::rig::{Rig, scrambled};

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Neighbouring copies share an exchange where they can, which must never show.
    #[test]
    fn a_sequence_of_copies_acts_as_one_after_another(
        element in prop::sample::select(vec![UnsignedChar, Half, Int, LongLong]),
        copies in prop::collection::vec((0..40usize, 0..40usize, 0..20usize, any::<bool>()), 1..8),
    ) {
        let mut rig = Rig::new();
        let mut model = scrambled(60, 0, 255);
        let tensor = rig.tensor(element, &[60], &model);
        for (from, to, len, reversed) in copies {
            let (mut source, mut values) = (tensor.slice(from..from + len, 0)?, model[from..from + len].to_vec());
            if reversed {
                source = source.reverse(0)?;
                values.reverse();
            }
            rig.program.copy(&source, &tensor.slice(to..to + len, 0)?)?;
            model[to..to + len].copy_from_slice(&values);
        }
        rig.expect(&tensor, model);
        rig.check();
    }
}

#[test]
fn one_element_fills_a_large_tensor_and_no_more() {
    for element in [UnsignedChar, Half, Int] {
        let mut rig = Rig::new();
        let values = rig.tensor(element, &[9, 1], &[2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]);
        let tensor = rig.tensor(element, &[9, 5001], &[1.0]);
        let inner = tensor.slice(1..4999, 1).unwrap();
        rig.program.copy(&values.broadcast_to(&[9, 4998]).unwrap(), &inner).unwrap();
        let value = |i: i32| if (1..4999).contains(&(i % 5001)) { 2 + i / 5001 } else { 1 };
        rig.expect(&tensor, (0..9 * 5001).map(|i| value(i).into()));
        rig.check();
    }
}

#[test]
fn rows_of_words_are_copied_within_a_tile_at_any_alignment() {
    // The gap puts the destination in the same memory element as the source, or far from it.
    for gap in [0, 20_000] {
        let mut rig = Rig::new();
        for (shift, width) in (0..4).flat_map(|shift| [15, 16, 17, 40].map(|width| (shift, width)))
        {
            let (from, to, values) = (shift % 2, shift / 2, scrambled(7 * 50, -99, 99));
            let both =
                rig.local(Int, &[&values[..], &vec![0.0; 7 * 46 + gap / 4]].concat(), shift as u32);
            let source = both.slice(0..350, 0).unwrap().reshape(&[7, 50]).unwrap();
            let target =
                both.slice(both.len() - 322..both.len(), 0).unwrap().reshape(&[7, 46]).unwrap();
            let (source, within) = (source.slice(from..from + width, 1), to..to + width);
            rig.program.copy(&source.unwrap(), &target.slice(within.clone(), 1).unwrap()).unwrap();
            let value = |i: usize| match within.contains(&(i % 46)) {
                true => values[i / 46 * 50 + i % 46 - to + from],
                false => 0.0,
            };
            rig.expect(&target, (0..322).map(value));
        }
        rig.check();
    }
}

/// The variable and the offset of each element. The tests of views check that against their model.
fn elements(tensor: &Tensor) -> Vec<(usize, usize)> {
    tensor
        .regions()
        .iter()
        .flat_map(|one| one.range().map(|offset| (one.variable.index(), offset)))
        .collect()
}

/// A view of `variable` with that many `rows` and `columns`. Only a source may repeat elements.
fn random_view(
    random: &mut Rng,
    variable: &Tensor,
    [rows, columns]: [usize; 2],
    is_source: bool,
) -> Tensor {
    let transposes = random.bool();
    let mut view = variable.clone();
    for (dim, size) in
        if transposes { [columns, rows] } else { [rows, columns] }.into_iter().enumerate()
    {
        let whole = variable.dim(dim).unwrap();
        let (stride, repeats) =
            (random.usize(1..=(whole / size).min(3)), is_source && random.u8(..8) == 0);
        let span = if repeats { 1 } else { (size - 1) * stride + 1 };
        let start = random.usize(..=whole - span) / [1, 8][random.usize(..2)]
            * [1, 1, 8][random.usize(..3)]
            % (whole - span + 1);
        view = view.slice(start..start + span, dim).unwrap();
        view =
            if repeats { view.broadcast(size, dim) } else { view.sub_sample(stride, dim) }.unwrap();
        let cut = random.usize(..size);
        view = match random.u8(..8) {
            0 => view.reverse(dim).unwrap(),
            1 => view.slices(&[cut..size, 0..cut], dim).unwrap(),
            _ => view,
        };
    }
    if transposes { view.transpose().unwrap() } else { view }
}

fn map_at_random(random: &mut Rng, workload: &mut Workload, variable: &Tensor, only_spread: bool) {
    let (mut graph, side) = (workload.graph(), variable.dim(0).unwrap());
    let tiles = graph.tiles();
    match if only_spread { 0 } else { random.u8(..4) } {
        0 => Linear {
            min_per_tile: 1,
            grain: [1, 8][random.usize(..2)],
            offset: 0,
            ascending: random.bool(),
        }
        .apply(&mut graph, variable)
        .unwrap(),
        1 => graph.set_tile(variable, random.u32(..2)).unwrap(),
        kind => {
            let size = [
                side.div_ceil(random.usize(1..4)),
                if kind == 2 { side } else { side.div_ceil(3) },
            ];
            for (row, column) in (0..side)
                .step_by(size[0])
                .flat_map(|row| (0..side).step_by(size[1]).map(move |column| (row, column)))
            {
                let block = variable
                    .block(&[row..side.min(row + size[0]), column..side.min(column + size[1])]);
                graph.set_tile(&block.unwrap(), random.u32(..tiles)).unwrap();
            }
        }
    }
}

/// Copies random views of two square variables to each other, and compares every byte with a model.
fn copies_match_the_model(seed: u64, side: usize, tiles_per_ipu: u32, are_large: bool) {
    let mut random = Rng::with_seed(seed);
    let element = [UnsignedChar, Half, Int, LongLong][seed as usize % 4];
    let (size, replicas) = (element.size() as usize, [1, 1, 2][random.usize(..3)]);
    let geometry = Geometry { chip: Chip::Gc200, ipus: 2 * replicas, tiles_per_ipu };
    let (mut workload, mut program) =
        (Workload::replicated(geometry, replicas).unwrap(), Program::new());
    let variables = ["a", "b"].map(|name| {
        let variable = workload.add_variable(element, &[side, side], name).unwrap();
        map_at_random(&mut random, &mut workload, &variable, are_large);
        for way in [Direction::ToDevice, Direction::ToHost] {
            workload.add_host_tensor(name, way, &variable).unwrap();
        }
        variable
    });
    let each = side * side * size;
    let initial =
        [(); 2].map(|()| Vec::from_iter((0..each * replicas as usize).map(|_| random.u8(..))));
    let mut model = initial.clone();
    for _ in 0..random.u8(1..4) {
        let shape = [(); 2].map(|()| {
            if are_large || random.bool() {
                side - random.usize(..9)
            } else {
                random.usize(1..=side)
            }
        });
        let [from, to] = [true, false].map(|is_source| {
            let variable = &variables[random.usize(..2)];
            random_view(&mut random, variable, shape, is_source)
        });
        let (before, turn) = (model.clone(), random.u32(..replicas));
        let pairs =
            Vec::from_iter((0..replicas).map(|sender| (sender, (sender + turn) % replicas)));
        for (&(source, at), &(destination, its)) in elements(&from).iter().zip(&elements(&to)) {
            for &(sender, receiver) in &pairs {
                let value = &before[source][sender as usize * each + at * size..][..size];
                model[destination][receiver as usize * each + its * size..][..size]
                    .copy_from_slice(value);
            }
        }
        program
            .push(if turn == 0 {
                Step::Copy { from, to }
            } else {
                Step::CrossReplicaCopy { from, to, pairs }
            })
            .unwrap();
    }
    workload.set_programs([program]);
    let backend = Emulator::from_env().unwrap().with_checks(if seed.is_multiple_of(3) {
        "all".parse().unwrap()
    } else {
        Default::default()
    });
    let saved = backend
        .compile(&workload, &OptionFlags::new())
        .unwrap_or_else(|e| panic!("seed {seed}: {e}"))
        .serialize();
    let mut session = backend.deserialize(&saved).unwrap().load().unwrap();
    ["a", "b"]
        .iter()
        .zip(&initial)
        .for_each(|(name, bytes)| session.write_bytes(name, bytes).unwrap());
    session.run(0, &mut Streams::new()).unwrap_or_else(|e| panic!("seed {seed}: {e}"));
    assert!(["a", "b"].map(|name| session.read::<u8>(name).unwrap()) == model, "seed {seed}");
}

#[test]
fn random_views_are_copied_element_by_element() {
    let seeds = std::env::var("TREMULA_FUZZ_SEEDS").map_or(400, |count| count.parse().unwrap());
    (0..seeds).for_each(|seed| {
        copies_match_the_model(seed, [12, 33, 96, 130][seed as usize / 4 % 4], 3, false)
    });
}

#[test]
fn transposes_across_hundreds_of_tiles_are_too() {
    (0..16).for_each(|seed| copies_match_the_model(seed, 404 + seed as usize / 8, 160, true));
}

#[test]
fn a_transpose_within_a_tile_runs_as_vertices_that_the_profile_shows() {
    let mut rig = Rig::new();
    let values = scrambled(100 * 60, -99, 99);
    let (from, to) = (rig.local(Half, &values, 2), rig.local(Half, &[0.0; 6000], 2));
    rig.program.copy(&from.reshape(&[100, 60]).unwrap().transpose().unwrap(), &to).unwrap();
    rig.expect(&to, (0..6000).map(|at| values[at % 100 * 60 + at / 100]));
    let profile = rig.check().profile().unwrap();
    assert_eq!(profile.graph.vertices[0].name, "tremula::Transpose<2>");
    assert!(profile.graph.tiles[2].code > 0 && profile.graph.tiles[1].code == 0);
    let run = profile.execution.unwrap();
    assert_eq!((run.rearrangements.len(), run.compute_sets.len(), run.exchanges.len()), (1, 0, 0));
    // Four instructions for each pair of halves, which six workers issue at one a cycle.
    assert!(
        run.cycles.rearrange == run.cycles.total && (12_000..13_500).contains(&run.cycles.total)
    );
}

#[test]
fn bytes_from_many_tiles_are_packed_in_one_loop() {
    const TILES: u32 = 600;
    let geometry = Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: TILES };
    let mut rig = Rig::on(Workload::new(geometry).unwrap());
    let values = scrambled(TILES as usize, 0, 255);
    let [from, to] =
        [&values[..], &[0.0; TILES as usize]].map(|all| rig.local(UnsignedChar, all, 0));
    for tile in 0..TILES {
        rig.workload.graph().set_tile(&from.at(tile as usize).unwrap(), tile).unwrap();
    }
    rig.program.copy(&from, &to).unwrap();
    rig.expect(&to, values);
    // Two instructions for each byte, and as many again to start and to end the rows.
    assert!(rig.check().profile().unwrap().execution.unwrap().cycles.rearrange < 2400);
}

#[test]
fn neighbouring_words_cross_to_another_ipu_as_one_transfer() {
    let cycles = |piece: usize| {
        let mut rig = Rig::on(
            Workload::new(Geometry { chip: Chip::Gc200, ipus: 2, tiles_per_ipu: 7 }).unwrap(),
        );
        let (from, to) =
            (rig.local(Int, &scrambled(512, 0, 99), 0), rig.local(Int, &[0.0; 512], 7));
        for start in (0..512).step_by(piece) {
            let [from, to] = [&from, &to].map(|all| all.slice(start..start + piece, 0).unwrap());
            rig.program.copy(&from, &to).unwrap();
        }
        rig.expect(&to, scrambled(512, 0, 99));
        rig.check().profile().unwrap().execution.unwrap().cycles.total
    };
    assert_eq!(cycles(1), cycles(512));
}

#[test]
fn words_in_no_order_cross_to_another_ipu_together() {
    let mut rig =
        Rig::on(Workload::new(Geometry { chip: Chip::Gc200, ipus: 2, tiles_per_ipu: 7 }).unwrap());
    let (values, mut order) = (scrambled(700, 0, 999), Vec::from_iter(0..700));
    Rng::with_seed(1).shuffle(&mut order);
    let (from, to) = (rig.local(Int, &values, 0), rig.local(Int, &[0.0; 700], 7));
    rig.program
        .copy(&from.slices(&Vec::from_iter(order.iter().map(|&at| at..at + 1)), 0).unwrap(), &to)
        .unwrap();
    rig.expect(&to, order.iter().map(|&at| values[at]));
    // As packets of their own they would take nine cycles each.
    assert!(rig.check().profile().unwrap().execution.unwrap().cycles.exchange < 2 * 700);
}

#[test]
fn a_copy_between_replicas_must_be_a_permutation() {
    for pairs in [vec![(0, 1)], vec![(0, 0), (0, 1)], vec![(0, 1), (1, 1)]] {
        let mut rig = Rig::on(
            Workload::replicated(Geometry { chip: Chip::Gc200, ipus: 2, tiles_per_ipu: 7 }, 2)
                .unwrap(),
        );
        let (from, to) = (rig.local(Int, &[1.0], 0), rig.local(Int, &[0.0], 0));
        rig.program.push(Step::CrossReplicaCopy { from, to, pairs }).unwrap();
        assert_eq!(rig.compile().err().unwrap().kind(), ErrorKind::Replication);
    }
}

#[test]
fn quarters_take_their_metadata_along() {
    let with_metadata = |rig: &mut Rig, byte: &Tensor| {
        let quarters = rig.workload.add_variable(ElementType::Quarter, &[4], "quarters").unwrap();
        rig.workload.graph().set_tile(&quarters, 1).unwrap();
        rig.workload.set_metadata(&quarters, byte).map(|()| quarters).unwrap()
    };
    let mut rig = Rig::new();
    let bytes = [0x82, 0x05].map(|value| rig.local(UnsignedChar, &[value.into()], 0));
    let [from, other] = bytes.each_ref().map(|byte| with_metadata(&mut rig, byte));
    let clone = rig
        .workload
        .clone_tensor(ElementType::Quarter, &other, "clone", tremula::Aliases::Separate)
        .unwrap();
    rig.program.copy(&from, &clone).unwrap();
    rig.expect(&rig.workload.metadata(&clone).unwrap().clone(), [130.0]);
    rig.expect(&bytes[1], [5.0]);
    rig.check();

    // A constant cannot take it, so it must be the same.
    for (value, is_same) in [(0x82, true), (0x05, false)] {
        let mut rig = Rig::new();
        let bytes = [
            rig.local(UnsignedChar, &[130.0], 0),
            rig.workload.add_constant(UnsignedChar, &[], [value], "").unwrap(),
        ];
        rig.workload.graph().set_tile(&bytes[1], 0).unwrap();
        let [from, to] = bytes.each_ref().map(|byte| with_metadata(&mut rig, byte));
        rig.program.copy(&from, &to).unwrap();
        assert_eq!(
            rig.compile().unwrap().load().unwrap().run(0, &mut Streams::new()).is_ok(),
            is_same
        );
    }
}
