//! The suite itself.

use std::collections::BTreeSet;

use tremula::case::{Call, Case};
use tremula::{Chip, Emulator, Engine};
use tremula_conformance::{Band, Reference, Runner, Verdict, judge, suite};

/// On ipu2 unless a case needs ipu21, and the cases without codelets on both.
#[test]
fn it_passes_on_both_engines_with_the_same_cycles() {
    let mut cases = suite().unwrap();
    let others = cases.iter().filter(|case| case.chip.is_none() && case.codelets.is_empty());
    cases.extend(Vec::from_iter(others.cloned().map(|mut case| {
        case.chip = Some(Chip::C600);
        case
    })));
    let check = |case: &Case| {
        let [reference, outcome] = [Engine::Interpreter, Engine::EagerJit]
            .map(|engine| Emulator::default().with_engine(engine).run(case).unwrap());
        judge(
            case,
            &outcome,
            Some(Reference {
                name: "the interpreter",
                ending: &reference.ending,
                band: Band::Exact,
            }),
        )
    };
    let failures: Vec<_> =
        cases.iter().map(check).filter(|one| one.verdict != Verdict::Passed).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn its_cases_are_distinct_and_each_expects_something() {
    let cases = suite().unwrap();
    assert_eq!(BTreeSet::from_iter(cases.iter().map(|case| &case.name)).len(), cases.len());
    let mut bodies = BTreeSet::new();
    for case in cases.iter().filter(|case| case.probe.is_none()) {
        let expects = case.all_calls().iter().any(|call| match call {
            Call::Run(run) => {
                !run.outputs.is_empty()
                    || run.printed.is_some()
                    || run.error.is_some()
                    || run.cycles.is_some()
            }
            Call::Read(access) => access.data.is_some() || access.cycles.is_some(),
            _ => false,
        });
        assert!(expects && !case.about.is_empty(), "{}", case.name);
        let vertices = Vec::from_iter(case.compute_sets.iter().map(|set| &set.vertices));
        let body = serde_json::to_string(&(
            &case.codelets,
            &case.variables,
            vertices,
            &case.programs,
            &case.calls,
            case.chip,
        ));
        assert!(
            bodies.insert(blake3::hash(body.unwrap().as_bytes()).to_string()),
            "{} repeats another",
            case.name
        );
    }
    assert!(bodies.len() >= 300);
}

#[test]
fn each_open_point_of_the_manual_has_a_probe() {
    let page = include_str!("../../../docs/fidelity.md");
    let table = page.lines().skip_while(|line| !line.starts_with("| Open point")).skip(2);
    let points: BTreeSet<_> = table
        .map_while(|row| Some(row.strip_prefix("| ")?.split(" | ").next()?.to_owned()))
        .collect();
    let probed: BTreeSet<_> = suite().unwrap().into_iter().filter_map(|case| case.probe).collect();
    assert!(points.len() > 10);
    assert_eq!(
        Vec::from_iter(points.difference(&probed)),
        Vec::<&String>::new(),
        "add a probe to conformance/cases"
    );
}
