//! `tremula conform`, as a user runs it.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

/// A case that holds, one that does not, one that never ends, one that does not build, and one more.
const CASES: &str = r#"
format = "tremula-cases"
version = 1
case = [
  { name = "right", variables = [{ name = "x", values = 1, expect = 1 }] },
  { name = "wrong", variables = [{ name = "x", tiles = [[0, 1], [3, 1]], values = [1, 2], expect = [1, 5] }] },
  { name = "endless", variables = [{ name = "p", values = 1 }], programs = [[{ while = { condition = [], predicate = "p", expected = true, body = [] } }]] },
  { name = "unbuilt", programs = [[{ copy = ["x", "y"] }]] },
  { name = "last", variables = [{ name = "x", values = 2, expect = 2 }] },
]
"#;

fn command(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tremula"));
    command.current_dir(folder).arg("conform").args(arguments);
    command
}

/// Whether it succeeded, and all that it said.
fn conform(folder: &Path, arguments: &[&str]) -> (bool, String) {
    let output = command(folder, arguments).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn it_survives_a_hang_and_an_interruption_and_reports_each_failure() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, read) =
        (folder.path(), |name: &str| std::fs::read_to_string(folder.path().join(name)));
    std::fs::write(folder.join("my cases.toml"), CASES).unwrap();
    let arguments =
        ["my cases.toml", "--record", "run.json", "--json", "report.json", "--junit", "report.xml"];
    let mut first = command(folder, &arguments[..3]).stderr(Stdio::null()).spawn().unwrap();
    while !read("run.json.partial").is_ok_and(|text| text.contains("wrong") && text.ends_with('\n'))
    {
        assert!(first.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    first.kill().and_then(|()| first.wait()).unwrap();

    let (succeeded, text) = conform(folder, &[&arguments[..], &["--timeout", "3"]].concat());
    assert!(!succeeded);
    for words in [
        "2 cases were taken from the unfinished recording",
        "FAILED wrong\n  call 1: x[1] on tile 3 is 2 (0x2), and the case has 5 (0x5)",
        "FAILED endless\n  it had not ended after 3s",
        "there is no variable `x`",
        "2 passed, 3 failed",
    ] {
        assert!(text.contains(words), "{text}");
    }
    let report: Value = serde_json::from_str(&read("report.json").unwrap()).unwrap();
    assert_eq!(report["backend"]["platform"], "emulator");
    assert_eq!(report["cases"][1]["differences"][0]["tile"], 3);
    assert!(read("report.xml").unwrap().contains(r#"tests="5" failures="3""#));
    assert!(conform(folder, &["right", "last", "--against", "run.json"]).0);
}

#[test]
fn a_probe_is_compared_with_another_engine_or_a_recording() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, probe) = (folder.path(), "probe/f32v2class/1");
    assert!(
        conform(folder, &[probe, "--record", "run.json"])
            .1
            .contains("0 passed, 0 failed, 0 skipped, 1 probed")
    );
    assert!(conform(folder, &[probe, "--against", "interpreter"]).1.contains("1 passed"));
    assert!(conform(folder, &["--against", "run.json"]).1.contains("1 passed"));

    // The word that says that the case finished, as if the device had left it at 2.
    let text = std::fs::read_to_string(folder.join("run.json")).unwrap();
    std::fs::write(
        folder.join("other.json"),
        text.replace(r#""bytes":"AQAAAA==""#, r#""bytes":"AgAAAA==""#),
    )
    .unwrap();
    let (succeeded, text) = conform(folder, &["--against", "other.json"]);
    assert!(
        !succeeded
            && text.contains("open point: Class codes")
            && text.contains("the recording has 2"),
        "{text}"
    );
}

#[test]
fn wrong_arguments_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (arguments, words) in [
        (&["nothing/such"][..], "no case is called that"),
        (&["swap", "--against", "jti"], "cannot read jti"),
        (&["swap", "--json", "missing/report.json"], "cannot write missing/report.json"),
    ] {
        let (succeeded, text) = conform(folder.path(), arguments);
        assert!(!succeeded && text.contains(words), "{text}");
    }
    assert_eq!(conform(folder.path(), &["swap", "--list"]), (true, "exchange/swap\n".into()));
}
