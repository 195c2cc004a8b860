//! The diff, on outcomes that are made up so that they differ in known ways.

use serde_json::{Value, json};
use tremula::case::{Bytes, Case, Failure, Observation, Reading};
use tremula::{Backend, ElementType, Emulator, ErrorKind};
use tremula_conformance::{Band, Ending, Judgement, Outcome, Reference, Report, Verdict, judge};

fn case(mut members: Value) -> Case {
    members["name"] = "made/up".into();
    serde_json::from_value(members).unwrap()
}

fn ran(cycles: u64) -> Observation {
    let mut observation = Observation::default();
    (observation.cycles, observation.printed) = (Some(cycles), Some(String::new()));
    observation
}

fn failed(kind: ErrorKind, message: &str) -> Observation {
    let mut observation = Observation::default();
    observation.failure = Some(Failure { kind, message: message.into() });
    observation
}

fn read(element: ElementType, values: &[u64]) -> Observation {
    let bytes = values
        .iter()
        .flat_map(|value| value.to_le_bytes().into_iter().take(element.size() as usize));
    let mut observation = Observation::default();
    observation.readings.push(Reading {
        name: "x".into(),
        replica: 0,
        element,
        bytes: Bytes(bytes.collect()),
    });
    observation
}

fn ended(case: &Case, ending: Ending, reference: Option<(Ending, Band)>) -> Judgement {
    let reference = reference.as_ref().map(|(ending, band)| Reference {
        name: "the other",
        ending,
        band: *band,
    });
    judge(case, &Outcome { archives: None, ending }, reference)
}

/// The differences as text. The verdict must follow from them.
fn diff(
    case: &Case,
    found: &[Observation],
    reference: Option<(&[Observation], Band)>,
) -> Vec<String> {
    let reference = reference.map(|(wanted, band)| (Ending::Observed(wanted.into()), band));
    let judgement = ended(case, Ending::Observed(found.into()), reference);
    assert_eq!(
        judgement.verdict,
        if judgement.differences.is_empty() { Verdict::Passed } else { Verdict::Failed }
    );
    judgement.differences.iter().map(ToString::to_string).collect()
}

const NONE: [&str; 0] = [];

#[test]
fn a_mismatch_names_tensor_index_tile_and_both_values() {
    let case = case(json!({"ipus": 2, "replicas": 2, "variables": [
        {"name": "x", "type": "Short", "tiles": [[1, 1], [3, 1]], "expect": [1, 2, 3, 300]}]}));
    let found = |values: &[u64]| diff(&case, &[ran(9), read(ElementType::Short, values)], None);
    assert_eq!(found(&[1, 2, 3, 300]), NONE);
    assert_eq!(
        found(&[1, 0xfffe, 4, 5]),
        ["call 1: x[1] on tile 3 is -2 (0xfffe), and the case has 2 (0x2); 2 more differ"]
    );
    assert_eq!(
        found(&[1, 2, 3, 301]),
        ["call 1: x[3] on tile 7 is 301 (0x12d), and the case has 300 (0x12c)"]
    );
    assert_eq!(found(&[1, 2, 3]), ["call 1: x is 3 elements long, and the case has 4 elements"]);
    assert_eq!(
        diff(&case, &[ran(9), ran(9)], None),
        ["call 1: x is missing, and the case has 4 elements"]
    );
    assert_eq!(
        diff(&case, &[ran(9)], None),
        ["call 1: ending is after 1 calls, and the case has after 2 calls"]
    );
}

#[test]
fn a_stream_is_matched_by_its_name_and_replica() {
    let case = case(
        json!({"ipus": 2, "replicas": 2, "variables": [{"name": "a", "tiles": [[1, 1], [2, 1]]}],
        "streams": [{"name": "x", "to_host": true, "size": 2}], "programs": [[{"transfer": ["x", "a"]}]],
        "calls": [{"run": {"outputs": [{"name": "x", "replica": 1, "data": [5, 6, 7, 8]}]}}]}),
    );
    let mut run = read(ElementType::UnsignedInt, &[5, 6, 7, 8]);
    run.readings.extend(read(ElementType::UnsignedInt, &[5, 6, 7, 0xffff_ffff]).readings);
    run.readings[1].replica = 1;
    let message =
        "call 0: replica 1's x[3] on tile 6 is 4294967295 (0xffffffff), and the case has 8 (0x8)";
    assert_eq!(diff(&case, &[run], None), [message]);
}

#[test]
fn floats_are_exact_unless_the_case_gives_a_bound() {
    let agree = |element: ElementType, ulps: Option<u32>, a: u64, b: u64| {
        let tolerance = ulps.map(|ulps| json!({"ulps": ulps, "reason": "a test"}));
        let case = case(
            json!({"tolerance": tolerance, "variables": [{"name": "x", "type": element, "observe": true}]}),
        );
        let [a, b] = [a, b].map(|bits| [ran(9), read(element, &[bits])]);
        diff(&case, &a, Some((&b, Band::Exact)))
    };
    for (element, one, sign, infinity) in [
        (ElementType::Float, 0x3f80_0000, 0x8000_0000, 0x7f80_0000),
        (ElementType::Half, 0x3c00, 0x8000, 0x7c00),
    ] {
        let agrees = |ulps, a, b| agree(element, ulps, a, b).is_empty();
        assert!(agrees(None, one, one) && !agrees(None, one, one + 1) && !agrees(None, 0, sign));
        assert!(agrees(Some(2), one - 1, one + 1) && !agrees(Some(2), one + 2, one - 1));
        assert!(agrees(Some(2), sign + one, sign + one + 2) && !agrees(Some(2), sign + one, one));
        assert!(
            agrees(Some(2), 1, sign) && !agrees(Some(2), 2, sign) && !agrees(Some(2), 1, sign + 1)
        );
        assert!(
            agrees(Some(2), infinity - 1, infinity - 2) && !agrees(Some(2), infinity - 1, infinity)
        );
        assert!(
            agrees(Some(2), infinity + 1, infinity + 1)
                && !agrees(Some(2), infinity + 1, infinity + 2)
        );
    }
    assert_eq!(agree(ElementType::Int, Some(2), 1, 2).len(), 1);
    assert_eq!(
        agree(ElementType::Float, None, 0x3fc0_0000, 0),
        ["call 1: x[0] on tile 0 is 1.5 (0x3fc00000), and the other has 0.0 (0x0)"]
    );
    assert_eq!(
        agree(ElementType::Half, None, 0x3e00, 0x8000),
        ["call 1: x[0] on tile 0 is 1.5 (0x3e00), and the other has -0.0 (0x8000)"]
    );
}

#[test]
fn the_cycles_of_a_run_are_held_to_bands() {
    let bounded = case(json!({"calls": [{"run": {"cycles": [100, 200]}}]}));
    assert_eq!(
        [99, 100, 200, 201].map(|cycles| diff(&bounded, &[ran(cycles)], None).len()),
        [1, 0, 0, 1]
    );
    assert_eq!(
        diff(&bounded, &[ran(7)], None),
        ["call 0: cycles is 7, and the case has 100 to 200"]
    );
    assert_eq!(diff(&bounded, &[Observation::default()], None), NONE, "a model counts none");

    let apart =
        |case: &Case, cycles, band| diff(case, &[ran(cycles)], Some((&[ran(100_000)], band))).len();
    let free = case(json!({}));
    assert_eq!(
        [99_999, 100_000, 100_001].map(|cycles| apart(&free, cycles, Band::Exact)),
        [1, 0, 1]
    );
    assert_eq!(
        [92_999, 93_000, 107_000, 107_001].map(|cycles| apart(&free, cycles, Band::Percent(5))),
        [1, 0, 0, 1]
    );
    let waiting = case(json!({"streams": [{"name": "in", "size": 1}]}));
    assert_eq!([Band::Percent(5), Band::Exact].map(|band| apart(&waiting, 1, band)), [0, 1]);
}

#[test]
fn counts_in_a_tensor_are_held_to_bands() {
    let case = case(json!({"variables": [{"name": "x", "tile": 2, "cycles": [100, 200]}]}));
    let counted = |count| [ran(9), read(ElementType::UnsignedInt, &[count])];
    assert_eq!(
        [99, 100, 200, 201].map(|count| diff(&case, &counted(count), None).len()),
        [1, 0, 0, 1]
    );
    assert_eq!(
        diff(&case, &counted(7), None),
        ["call 1: x[0] on tile 2 is 7 (0x7), and the case has 100 to 200"]
    );
    let apart =
        |count| diff(&case, &counted(count), Some((&counted(150), Band::Percent(10)))).len();
    assert_eq!([134, 135, 165, 166].map(apart), [1, 0, 0, 1]);
}

#[test]
fn endings_and_printed_text_are_compared() {
    let faulting =
        case(json!({"calls": [{"run": {"error": "Application", "printed": "lost"}}, {"run": {}}]}));
    assert_eq!(diff(&faulting, &[failed(ErrorKind::Application, "any words")], None), NONE);
    assert_eq!(
        diff(&faulting, &[ran(9), ran(9)], None),
        ["call 0: ending is success, and the case has an error of kind Application"]
    );
    assert_eq!(diff(&faulting, &[failed(ErrorKind::Runtime, "link down")], None).len(), 1);
    let printing = case(json!({"calls": [{"run": {"printed": "hello\n"}}]}));
    assert_eq!(
        diff(&printing, &[ran(9)], None),
        [r#"call 0: printed text is "", and the case has "hello\n""#]
    );
    let message = "call 0: ending is an error of kind Application (trap), and the case has success";
    assert_eq!(diff(&printing, &[failed(ErrorKind::Application, "trap")], None), [message]);
    let mut said = ran(9);
    said.printed = Some("hello\n".into());
    assert_eq!(
        [&printing, &case(json!({}))].map(|case| diff(case, std::slice::from_ref(&said), None)),
        [NONE, NONE]
    );
}

#[test]
fn verdicts() {
    let (plain, probe) = (case(json!({})), case(json!({"probe": "a point"})));
    let (fine, fault) = (
        || Ending::Observed(vec![ran(9)]),
        || Ending::Observed(vec![failed(ErrorKind::Application, "")]),
    );
    let (skipped, broken) = (|| Ending::Skipped("no IPU".into()), || Ending::Broken("hung".into()));
    let verdict = |case, ending, other: Option<Ending>| {
        let Judgement { verdict, reason, .. } =
            ended(case, ending, other.map(|other| (other, Band::Exact)));
        (verdict, reason.unwrap_or_default())
    };
    assert_eq!(verdict(&plain, skipped(), Some(fine())), (Verdict::Skipped, "no IPU".into()));
    assert_eq!(verdict(&plain, broken(), None), (Verdict::Failed, "hung".into()));
    assert_eq!(
        verdict(&plain, fine(), Some(skipped())),
        (Verdict::Skipped, "on the other: no IPU".into())
    );
    assert_eq!(
        verdict(&plain, fine(), Some(broken())),
        (Verdict::Failed, "on the other: hung".into())
    );
    assert_eq!(verdict(&plain, fault(), Some(skipped())).0, Verdict::Failed);
    assert_eq!(verdict(&probe, fault(), None).0, Verdict::Probed);
    assert_eq!(verdict(&probe, fault(), Some(fault())).0, Verdict::Passed);
    assert_eq!(verdict(&probe, fault(), Some(fine())).0, Verdict::Failed);
}

#[test]
fn names_stay_text_in_reports() {
    let mut report = Report::new(Emulator::default().describe(), None);
    let mut named = case(json!({}));
    named.name = "<b>\"&\u{1b}[31m".into();
    report.cases.push(ended(&named, Ending::Broken("]]></failure>\0".into()), None));
    assert!(
        report
            .text()
            .contains("FAILED <b>\"&\\u{1b}[31m\n  ]]></failure>\\u{0}\n0 passed, 1 failed")
    );
    assert!(report.junit().contains(r#"name="&lt;b&gt;&quot;&amp;\u{1b}[31m""#));
    assert_eq!(report.junit().matches("</failure>").count(), 1);
    assert_eq!(
        serde_json::from_str::<Value>(&report.json()).unwrap()["cases"][0]["case"],
        *named.name
    );
}
