//! The properties of exchange, on a few hundred seeded patterns.

use proptest::prelude::*;
use proptest::test_runner::TestError;
use tremula::case::{Call, Case, Data, Step, Variable, read_journal, to_journal};
use tremula::{Backend, Chip, Description, Emulator, Engine, OptionFlags, Result};
use tremula_conformance::exchange::{
    Arrangement, Limits, Pattern, Phase, View, check, check_arranged, mappings, patterns, search,
};
use tremula_conformance::{Outcome, Runner, Verdict, judge};

fn holds(limits: Limits, count: u32) {
    search(patterns(limits), count, 1, |pattern| check(pattern, &mut Emulator::default())).unwrap();
}

#[test]
fn copies_move_the_old_values_and_touch_nothing_else() {
    holds(Limits::default(), 400);
}

#[test]
fn long_copies_respect_the_bandwidth() {
    holds(Limits::default().with_runs(3000).on_one_ipu(), 30);
}

#[test]
fn no_tile_sees_another_s_writes_before_an_exchange() {
    holds(Limits::default().with_vertices(), 100);
}

#[test]
fn results_depend_on_no_mapping_order_engine_or_thread_count() {
    let limits = Limits::default().with_vertices();
    let arrangements = (mappings(limits), 0..16u32, any::<bool>())
        .prop_map(|(mapping, shift, reversed)| Arrangement { mapping, shift, reversed });
    let emulators = (prop::sample::select(vec![Engine::Interpreter, Engine::EagerJit]), 1..5usize);
    search(
        (patterns(limits), arrangements, emulators),
        40,
        2,
        |(pattern, arrangement, (engine, threads))| {
            check_arranged(
                pattern,
                arrangement,
                &mut Emulator::default().with_engine(*engine).with_threads(*threads),
            )
        },
    )
    .unwrap();
}

/// Long fills are lowered by doubling, which random views seldom reach.
#[test]
fn one_element_fills_long_runs() {
    let slice = |start, len| View::Slice(Box::new(View::Variable(0)), start, len);
    let fills = (
        prop::sample::select(vec![1, 2, 4, 8]),
        0..9000usize,
        0..100usize,
        4097..8900usize,
        0..4usize,
    );
    search(fills, 12, 3, |&(element_size, from, to, len, last)| {
        let variables = vec![vec![(0, 2049), (1, 1), (2, 2), (1, 3000), (3, 4096 + last)]];
        let phases = vec![Phase::Copy(slice(from, 1), slice(to, len))];
        check(
            &Pattern { ipus: 1, tiles: 4, replicas: 1, element_size, variables, phases },
            &mut Emulator::default(),
        )
    })
    .unwrap();
}

fn cycles(steps: Vec<Step>) -> u64 {
    let mut case = Case::new("cost");
    let words = |count| Data::Ramp { from: 0, count };
    case.variables =
        (0..4).map(|tile| Variable::on_tile(&format!("t{tile}"), tile, words(20_000))).collect();
    case.programs = vec![steps];
    let compiled =
        Emulator::default().compile(&case.workload(Chip::Gc200).unwrap(), &OptionFlags::new());
    case.replay(&mut *compiled.unwrap().load().unwrap()).unwrap()[0].cycles.unwrap_or(0)
}

/// What planning saves shows only in cycles.
#[test]
fn planning_sends_nothing_twice_and_nothing_needlessly() {
    let copy = |from: &str, to: &str| Step::Copy(from.into(), to.into());
    let one = cycles(vec![copy("t0", "t2")]);
    assert!((10_000..22_000).contains(&one));
    assert_eq!(cycles(vec![copy("t0", "t0")]), 0);
    // Independent copies share an exchange, and those of one source share its message.
    assert!(cycles(vec![copy("t0", "t2"), copy("t1", "t3")]) < one + 500);
    assert!(cycles(vec![copy("t0", "t2"), copy("t0", "t3")]) < one + 500);
    assert!(cycles(vec![copy("t0", "t2"), copy("t2", "t3")]) > 2 * one - 500);
    // A long fill sends one element and doubles it on the tile.
    assert!(cycles(vec![copy("t0[0]*20000", "t2")]) < 15_000);
}

/// Loses the last copy of each program, as a faulty backend might.
struct Forgetful;

impl Runner for Forgetful {
    fn description(&self) -> Description {
        Emulator::default().describe()
    }

    fn run(&mut self, case: &Case) -> Result<Outcome> {
        let mut case = case.clone();
        case.programs[0].pop();
        Emulator::default().run(&case)
    }
}

#[test]
fn a_failure_shrinks_to_a_case_that_can_be_saved_and_run() {
    let found =
        search(patterns(Limits::default()), 100, 4, |pattern| check(pattern, &mut Forgetful));
    let Err(TestError::Fail(reason, pattern)) = found else { panic!("the fault was not found") };
    assert!(pattern.phases.len() == 1 && pattern.variables.len() <= 2, "{pattern:?}: {reason}");
    let case =
        &read_journal(&to_journal(&[pattern.case(&Arrangement::default()).unwrap()])).unwrap()[0];
    assert!(matches!(case.calls[0], Call::Write(_)));
    assert_eq!(judge(case, &Forgetful.run(case).unwrap(), None).verdict, Verdict::Failed);
    assert_eq!(judge(case, &Emulator::default().run(case).unwrap(), None).verdict, Verdict::Passed);
}
