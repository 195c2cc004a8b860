//! What shares memory, and what never does.

use tremula::ElementType::{Float, Int};
use tremula::ops::mapping::Linear;
use tremula::profile::Profile;
use tremula::{Backend, Emulator, ErrorKind, OptionFlags, Program, Step, Streams, Tensor};

use crate::rig::Rig;

/// A variable of 400,000 bytes on tile 0, where two do not fit.
fn large(rig: &mut Rig, name: &str) -> Tensor {
    let tensor = rig.workload.add_variable(Int, &[100_000], name).unwrap();
    rig.workload.graph().set_tile(&tensor, 0).unwrap();
    tensor
}

/// Passes `value` through the last element of `scratch`, and expects it to arrive.
fn through(rig: &mut Rig, scratch: &Tensor, value: f64) -> [Program; 2] {
    let (from, to, last) =
        (rig.local(Int, &[value], 1), rig.local(Int, &[0.0], 2), scratch.at(99_999).unwrap());
    rig.expect(&to, [value]);
    let mut write = Program::new();
    write.push(Step::WriteUndef(scratch.clone())).unwrap().copy(&from, &last).unwrap();
    [write, Program::new().copy(&last, &to).unwrap().clone()]
}

fn two_large() -> (Rig, [Program; 2], [Program; 2]) {
    let mut rig = Rig::new();
    let (first, second) = (large(&mut rig, "first"), large(&mut rig, "second"));
    let (a, b) = (through(&mut rig, &first, 1.0), through(&mut rig, &second, 2.0));
    (rig, a, b)
}

fn assert_too_full(mut rig: Rig) {
    let error = rig.compile().err().expect("both variables are live at once");
    let message = error.to_string();
    assert!(
        error.kind() == ErrorKind::Memory
            && message.contains("tile 0")
            && message.contains("400000 bytes  'second'"),
        "{message}"
    );
}

#[test]
fn variables_share_after_write_undef_and_others_still_read_zero() {
    let (mut rig, [write_a, read_a], [write_b, read_b]) = two_large();
    rig.program.append(&write_a).repeat(2, &read_a).append(&write_b).append(&read_b);
    let untouched = rig.workload.add_variable(Int, &[40_000], "untouched").unwrap();
    rig.workload.graph().set_tile(&untouched, 0).unwrap();
    rig.expect(&untouched, [0.0; 40_000]);
    rig.check();
}

#[test]
fn a_variable_that_a_loop_reads_is_live_to_the_end_of_the_loop() {
    let (mut rig, [write_a, mut body], [write_b, read_b]) = two_large();
    rig.program.append(&write_a).repeat(2, body.append(&write_b).append(&read_b));
    assert_too_full(rig);
}

#[test]
fn a_variable_that_only_one_arm_undefines_keeps_its_memory() {
    let (mut rig, [write_a, read_a], [write_b, read_b]) = two_large();
    let predicate = rig.local(Int, &[1.0], 0);
    rig.program.push(Step::If { predicate, then: write_a, otherwise: Program::new() }).unwrap();
    rig.program.append(&read_a).append(&write_b).append(&read_b);
    assert_too_full(rig);
}

#[test]
fn the_error_names_the_fullest_tile_and_what_is_live_at_its_peak_and_a_profile_is_written() {
    let (mut rig, [write_a, read_a], [write_b, read_b]) = two_large();
    let (dead, other) =
        (large(&mut rig, "dead"), rig.workload.add_variable(Int, &[170_000], "other").unwrap());
    let [write, read] = through(&mut rig, &dead, 3.0);
    rig.program
        .append(&write)
        .append(&read)
        .append(&write_a)
        .append(&write_b)
        .append(&read_a)
        .append(&read_b);
    rig.workload.graph().set_tile(&other, 3).unwrap();
    rig.expect(&other, []);
    let message = rig.compile().err().unwrap().to_string();
    assert!(
        message.starts_with("tile 0 is out of memory") && message.contains("fullest of 2"),
        "{message}"
    );
    assert!(
        message.contains("'first'") && message.contains("'second'") && !message.contains("'dead'"),
        "{message}"
    );

    let folder = tempfile::tempdir().unwrap();
    let options =
        [("autoReport.all", "true"), ("autoReport.directory", folder.path().to_str().unwrap())];
    let options = OptionFlags::from(options.map(|(name, value)| (name.into(), value.into())));
    assert_eq!(
        Emulator::default().compile(&rig.workload, &options).err().unwrap().kind(),
        ErrorKind::Memory
    );
    let tiles = Profile::open(folder.path()).unwrap().graph.tiles;
    assert_eq!([0, 3].map(|tile| tiles[tile].data / 1000), [800, 680]);

    let allowed = Emulator::default()
        .compile(&rig.workload, &[("debug.allowOutOfMemory".into(), "true".into())].into());
    assert_eq!(allowed.unwrap().load().err().unwrap().to_string(), message);
}

#[test]
fn a_graph_far_too_large_is_refused_without_spelling_it_out() {
    let mut rig = Rig::new();
    let [from, to] = ["from", "to"]
        .map(|name| rig.workload.add_variable(Int, &[1 << 20, 1 << 20], name).unwrap());
    for tensor in [&from, &to] {
        Linear::for_type(Int).apply(&mut rig.workload.graph(), tensor).unwrap();
    }
    assert_eq!(rig.workload.set_initial_value(&from, [1]).unwrap_err().kind(), ErrorKind::Memory);
    rig.program.copy(&from.transpose().unwrap(), &to).unwrap();
    assert_eq!(rig.compile().err().unwrap().kind(), ErrorKind::Memory);
}

#[test]
fn the_results_of_a_long_chain_of_operations_fit() {
    let mut rig = Rig::new();
    let mut value = rig.local(Int, &[1.0; 30_000], 0);
    for _ in 0..20 {
        value = rig.ops(|ops| ops.apply(tremula::ops::Op::Add, &[value.clone(), value.clone()]));
    }
    rig.expect(&value, [f64::from(1 << 20); 30_000]);
    rig.check();
}

#[test]
fn rust_streams_are_rings_and_state_lasts_between_runs() {
    let mut rig = Rig::new();
    let (latest, previous) = (rig.tensor(Int, &[2], &[-1.0]), rig.tensor(Int, &[2], &[-1.0]));
    let input = rig.workload.add_stream("in", tremula::Direction::ToDevice, Int, 2).unwrap();
    let output = rig.workload.add_stream("out", tremula::Direction::ToHost, Int, 2).unwrap();
    rig.program
        .copy(&latest, &previous)
        .unwrap()
        .transfer(&input, &latest)
        .unwrap()
        .transfer(&output, &previous)
        .unwrap();
    let mut session = rig.compile().unwrap().load().unwrap();
    let mut received = [0; 8];
    let mut streams = Streams::new();
    assert_eq!(
        session.run(0, &mut streams).unwrap_err().to_string(),
        "stream 'in' is not connected"
    );
    streams.input("in", &[1, 2, 3, 4]).output("out", &mut received);
    (0..4).for_each(|_| assert!(session.run(0, &mut streams).unwrap().host > 0));
    drop(streams);
    assert_eq!(received, [-1, -1, 1, 2, 3, 4, 1, 2]);
}

#[test]
fn a_product_that_can_never_fit_is_refused_before_it_has_vertices() {
    let mut rig = Rig::new();
    let matrix = rig.workload.add_variable(Float, &[1, 1 << 15, 1 << 15], "huge").unwrap();
    let error = rig.ops_with(&[], |ops| ops.matmul(&matrix, &matrix, Float)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Memory);
    assert!(error.to_string().contains("takes 12884901888 bytes"), "{error}");
    assert!(rig.workload.vertices().is_empty());
}

/// PopLibs puts the work lists of every tile's convolutions on the first. Apart, these would take 960 KB.
#[test]
fn equal_constants_on_a_crowded_tile_share_their_memory() {
    let (mut rig, rows) = (Rig::new(), 40_000);
    let values = |row: usize| [row % 7, 1, 2, row % 3].map(|value| value as f64);
    let constants = Vec::from_iter((0..rows).map(|row| {
        let constant = rig
            .workload
            .add_constant(Int, &[4], values(row).map(|value| value as i32), "list")
            .unwrap();
        rig.workload.graph().set_tile(&constant, 0).unwrap();
        constant
    }));
    let copy = rig.workload.add_variable(Int, &[4 * rows], "copy").unwrap();
    Linear::for_type(Int).apply(&mut rig.workload.graph(), &copy).unwrap();
    rig.program.copy(&Tensor::concat(&constants, 0).unwrap(), &copy).unwrap();
    rig.expect(&copy, (0..rows).flat_map(values));
    rig.check();
}
