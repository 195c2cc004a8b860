//! Captures, recordings and files of cases.

use std::path::{Path, PathBuf};

use tremula::case::{Case, Content};
use tremula::{
    Backend, Capture, Chip, CodeletSource, Direction, ElementType, Emulator, ErrorKind, Geometry,
    OptionFlags, Program, Streams, Workload,
};
use tremula_conformance::{
    Band, Recorder, Recording, Reference, Runner, Verdict, judge, read_cases, select, suite,
};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

fn chosen(patterns: &[&str]) -> Vec<Case> {
    suite()
        .unwrap()
        .into_iter()
        .filter(|case| patterns.iter().any(|pattern| select(pattern, case)))
        .collect()
}

fn assert_passes(case: &Case) {
    let judgement = judge(case, &Emulator::default().run(case).unwrap(), None);
    assert_eq!(judgement.verdict, Verdict::Passed, "{judgement:#?}");
}

#[test]
fn a_capture_of_each_kind_of_case_replays_and_can_fail() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my run.json");
    let mut capture = Capture::create(Emulator::default(), &path).unwrap();
    let cases = chosen(&["exchange", "control", "stream", "vertex", "fault"]);
    cases.iter().for_each(|case| drop(capture.run(case).unwrap()));
    let captured = read_cases(&path).unwrap();
    assert_eq!((captured.len(), &*captured[1].name), (cases.len(), "my run/2"));
    captured.iter().for_each(assert_passes);

    let mut emptied =
        captured[cases.iter().position(|case| case.name == "stream/halves").unwrap()].clone();
    emptied.programs[0].clear();
    assert_eq!(
        judge(&emptied, &Emulator::default().run(&emptied).unwrap(), None).verdict,
        Verdict::Failed
    );
}

#[test]
fn a_capture_keeps_the_headers_of_its_codelets() {
    let (project, kept) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: &str| {
        let path = project.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    };
    write("my include/a.h", "#define A 40\n");
    write("b.h", "#define B 2\n");
    let body = "struct Sum : poplar::Vertex { poplar::Output<int> x; bool compute() { *x = A + B + C; return true; } };";
    write(
        "src/sum.cpp",
        &format!("#include <poplar/Vertex.hpp>\n#include <a.h>\n#include \"../b.h\"\n{body}"),
    );
    let mut workload =
        Workload::new(Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 2 }).unwrap();
    let (mut graph, flags) =
        (workload.graph(), format!("-DC=100 '-I{}/my include'", project.path().display()));
    graph.add_codelets(&[CodeletSource::File(project.path().join("src/sum.cpp"))], &flags).unwrap();
    let (x, set) =
        (graph.add_variable(ElementType::Int, &[], "x").unwrap(), graph.add_compute_set("sum"));
    let vertex = graph.add_vertex(set, "Sum").unwrap();
    graph
        .set_tile(&x, 0)
        .and(graph.set_vertex_tile(vertex, 1))
        .and(graph.connect(vertex.field("x"), &x))
        .unwrap();
    graph.add_host_tensor("x", Direction::ToHost, &x).unwrap();
    workload.set_programs([Program::new().execute(set).clone()]);
    drop(project);

    let path = kept.path().join("sum.json");
    let compiled = Capture::create(Emulator::default(), &path)
        .unwrap()
        .compile(&workload, &OptionFlags::new());
    let mut session = compiled.unwrap().load().unwrap();
    session.run(0, &mut Streams::new()).unwrap();
    assert_eq!(session.read::<i32>("x").unwrap(), [142]);
    let mut case = read_cases(&path).unwrap().remove(0);
    assert_eq!(
        Vec::from_iter(case.codelets[0].files.keys()),
        ["b.h", "my include/a.h", "src/sum.cpp"]
    );
    assert_passes(&case);

    case.codelets[0].files.insert("../outside.h".into(), Content::Text(String::new()));
    assert!(case.workload(Chip::Gc200).unwrap_err().to_string().contains("lies outside"));
}

#[test]
fn a_recording_resumes_after_a_line_that_was_cut_short() {
    let folder = tempfile::tempdir().unwrap();
    let (path, partial) = (folder.path().join("run.json"), folder.path().join("run.json.partial"));
    let (cases, mut emulator) =
        (chosen(&["control/repeat", "control/while-true"]), Emulator::default());
    let outcomes: Vec<_> = cases.iter().map(|case| emulator.run(case).unwrap()).collect();
    let mut recorder = Recorder::open(&path, &emulator.describe()).unwrap();
    cases.iter().zip(&outcomes).for_each(|(case, outcome)| recorder.add(case, outcome).unwrap());
    assert!(
        Recorder::open(&path, &emulator.describe())
            .is_err_and(|e| e.to_string().contains("another run"))
    );
    drop(recorder);
    let bytes = std::fs::read(&partial).unwrap();
    std::fs::write(&partial, &bytes[..bytes.len() - 20]).unwrap();
    assert!(!path.exists() && !Recording::read(&partial).unwrap().finished);

    let mut other = emulator.describe();
    other.sdk = "another".into();
    assert!(
        Recorder::open(&path, &other).is_err_and(|e| e.to_string().contains("another backend"))
    );
    let mut recorder = Recorder::open(&path, &emulator.describe()).unwrap();
    assert_eq!(
        [recorder.earlier(&cases[0]), recorder.earlier(&cases[1])],
        [Some(&outcomes[0]), None]
    );
    recorder.add(&cases[1], &outcomes[1]).and(recorder.finish()).unwrap();
    let recording = Recording::read(&path).unwrap();
    assert!(recording.finished && !partial.exists());
    assert_eq!(Vec::from_iter(recording.entries.into_iter().map(|entry| entry.outcome)), outcomes);
    assert_eq!(std::fs::read_to_string(&path).unwrap().matches("{\"archive\"").count(), 1);
}

#[test]
fn files_of_the_first_version_still_run() {
    ["version-1.toml", "version-1.capture.json"]
        .iter()
        .flat_map(|name| read_cases(&data(name)).unwrap())
        .for_each(|case| assert_passes(&case));
    let recording = Recording::read(&data("version-1.recording.json")).unwrap();
    assert!(recording.finished && recording.description.platform == tremula::Platform::Emulator);
    for entry in &recording.entries {
        let case = entry.outcome.as_run(&entry.case, recording.description.chip).unwrap();
        assert!(case.codelets[0].inputs[0].ends_with(".gp"));
        let reference = Reference {
            name: "version 1",
            ending: &entry.outcome.ending,
            band: Band::Percent(100),
        };
        assert_eq!(
            judge(&case, &Emulator::default().run(&case).unwrap(), Some(reference)).verdict,
            Verdict::Passed
        );
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same_and_a_wrong_one_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        read_cases(&folder.path().join(name))
    };
    for name in ["version-1.toml", "version-1.capture.json"] {
        let text = std::fs::read_to_string(data(name)).unwrap();
        read(name, &format!("\u{feff}{}", text.replace('\n', "\r\n")))
            .unwrap()
            .iter()
            .for_each(assert_passes);
    }
    let head = "format = 'tremula-cases'\nversion = 1\n[[case]]\nname = 'a'\n";
    for (text, words) in [
        (head.replace("= 1", "= 2"), "version 2"),
        (format!("{head}varaibles = []"), "unknown field `varaibles`"),
        (format!("{head}tolerance.ulps = 1"), "no reason"),
        (String::new(), "format"),
    ] {
        let error = read("wrong.toml", &text).unwrap_err();
        assert!(error.kind() == ErrorKind::Parse && error.to_string().contains(words), "{error}");
    }
}

/// Whatever becomes of a file, nothing panics or hangs.
#[test]
fn damaged_cases_and_recordings_end_in_errors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.json");
    let mut cases = chosen(&["stream"]);
    cases.extend(chosen(&["exchange/ring", "exchange/replicas-in-place", "control/switch"]));
    cases.retain(|case| case.name != "stream/long");
    let recording = std::fs::read_to_string(data("version-1.recording.json")).unwrap();
    let pieces =
        ["0", "1", "7", "4294967295", "99999999999", "-1", "[", "]", ":", "*", " ", "\"", "é", ""];
    let (mut random, mut ran) = (fastrand::Rng::with_seed(1), 0);
    let rounds = std::env::var("TREMULA_FUZZ_SEEDS").map_or(1500, |text| text.parse().unwrap());
    for round in 0..rounds {
        let mut text = if round % 8 == 0 {
            recording.clone()
        } else {
            tremula::case::to_journal(&[random.choice(&cases).unwrap().clone()])
        };
        let places: Vec<_> = text
            .match_indices(|c: char| c.is_ascii_digit() || "[]:".contains(c))
            .map(|found| found.0)
            .collect();
        let place = random.choice(places).unwrap();
        text.replace_range(place..=place, random.choice(pieces).unwrap());
        std::fs::write(&path, text).unwrap();
        let _ = Recording::read(&path);
        for case in read_cases(&path).unwrap_or_default() {
            judge(&case, &Emulator::default().with_max_cycles(200_000).run(&case).unwrap(), None);
            ran += 1;
        }
    }
    assert!(ran > rounds / 10, "only {ran} damaged files were read");
}
