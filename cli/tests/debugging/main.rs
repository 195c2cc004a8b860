//! The debugger, the trace, suppressions, Ctrl-C and progress, on a saved executable.
//!
//! Expected values follow from the codelet's source.

#[path = "../support/mod.rs"]
mod support;
mod variables;

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use tempfile::TempDir;
use tremula::{Backend, Chip, CodeletSource, ElementType, Emulator, Geometry};
use tremula::{OptionFlags, Program, Workload};

const TREMULA: &str = env!("CARGO_BIN_EXE_tremula");
/// A shell's background jobs ignore Ctrl-C, and so would their children.
const CATCHABLE: &str = "--default-signal=INT";
/// Cycles that take far longer than a test waits, and still end one that has gone wrong.
const PATIENCE: &str = "6e11";
const CODELET: &str = "\u{feff}#include <poplar/Vertex.hpp>\r
#include <stdio.h>\r
__attribute__((noinline)) int square(int x) {\r
  return x * x;\r
}\r
struct Squares : poplar::Vertex {\r
  poplar::InOut<poplar::Vector<int>> row;\r
  unsigned count;\r
  void compute() {\r
    for (unsigned i = 0; i < count; ++i) {\r
      const int value = square(row[i]);\r
      row[i] = value;\r
    }\r
  }\r
};\r
struct Endless : poplar::Vertex {\r
  void compute() { for (;;) asm volatile(\"nop\"); }\r
};\r
struct Greets : poplar::Vertex {\r
  void compute() { printf(\"started\\n\"); }\r
};\r
";

/// Program 0 squares the rows of a grid on three tiles, and 1 does so one element too far.
/// Program 2 prints, and then never ends.
fn saved() -> tremula::Result<TempDir> {
    let folder = TempDir::with_prefix("with space").unwrap();
    let source = folder.path().join("squares.cpp");
    std::fs::write(&source, CODELET).unwrap();
    let mut workload = Workload::new(Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 3 })?;
    let mut graph = workload.graph();
    graph.add_codelets(&[CodeletSource::File(source)], "-O0 -g")?;
    let grid = graph.add_variable(ElementType::Int, &[3, 2], "the grid")?;
    graph.set_initial_value(&grid, 1..7)?;
    let sets = ["right", "wrong", "greet", "spin"].map(|name| graph.add_compute_set(name));
    for tile in 0..3 {
        graph.set_tile(&grid.at(tile)?, tile as u32)?;
        for (index, class) in ["Squares", "Squares", "Greets", "Endless"].into_iter().enumerate() {
            let vertex = graph.add_vertex(sets[index], class)?;
            graph.set_vertex_tile(vertex, tile as u32)?;
            if class == "Squares" {
                graph.connect(vertex.field("row"), &grid.at(tile)?)?;
                graph.set_field(vertex.field("count"), [2 + index as u32])?;
            }
        }
    }
    let program =
        |sets: &[_]| sets.iter().fold(Program::new(), |mut all, set| all.execute(*set).clone());
    workload.set_programs([program(&sets[..1]), program(&sets[1..2]), program(&sets[2..])]);
    let compiled = Emulator::default().compile(&workload, &OptionFlags::new())?;
    std::fs::write(folder.path().join("squares.exe"), compiled.serialize()).unwrap();
    Ok(folder)
}

fn run(folder: &Path, program: u32) -> Command {
    let mut command = support::bare_tremula();
    command.args(["run", "squares.exe", "-p", &program.to_string()]).current_dir(folder);
    command
}

/// Whether it succeeded, and its standard error.
fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.stdin(Stdio::null()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in\n{text}")).1
    });
}

fn debug(folder: &Path, program: &str, script: &str) -> (bool, String) {
    std::fs::write(folder.join("my script"), format!("\u{feff}{}", script.replace("; ", "\r\n")))
        .unwrap();
    let mut command = support::bare_tremula();
    command.args([
        "debug",
        "--batch",
        "-x",
        "my script",
        "--",
        TREMULA,
        "run",
        "squares.exe",
        "-p",
        program,
    ]);
    outcome(command.current_dir(folder).env("TREMULA_CHECK", "bounds"))
}

#[test]
fn the_debugger_stops_steps_and_prints() {
    let folder = saved().unwrap();
    let script = "break nothing; break squares.cpp:99; tile 7; registers; tile 1; break Squares::compute; run; print the grid; \
        break squares.cpp:11 # The call; delete 3; delete 1; step 2; continue; step; backtrace; print $m0; registers; finish; next; next; print row; print count; \
        print the grid[1][0]; print the grid[3]; stepi; memory $m13 1; delete; continue";
    let (passed, text) = debug(folder.path(), "0", script);
    assert!(passed, "{text}");
    let expected = [
        "error: there is no vertex or function `nothing`",
        "error: no code comes from squares.cpp:99",
        "error: expected `any`, or a tile from 0 to 2",
        "error: no tile is stopped",
        "vertex Squares on tile 1, worker 0, compute set \"right\"",
        " [1 4]\n [3 4]\n [5 6]",
        "breakpoint 2",
        "error: there is no breakpoint 3",
        "error: there is no command `step 2`",
        "    11 |       const int value = square(row[i]);",
        "(tremula) step",
        "in square(int)",
        "#0",
        "square(int)",
        "#1",
        "squares.cpp:11",
        "$m0     0x00000003  3",
        "(tremula) registers\n$m0     0x00000003  3",
        "(tremula) next",
        "12 |",
        "row: [9 4]",
        "count: 2",
        "the grid[1][0]: 9",
        "error: a value of type int[3][2] has no entry 3",
        "the state of vertex 0",
        "program 0:",
    ];
    assert_in_order(&text, &expected);
}

#[test]
fn the_debugger_stops_at_a_fault() {
    let (passed, text) = debug(saved().unwrap().path(), "1", "run; print row; where");
    assert!(!passed);
    assert_in_order(
        &text,
        &[
            "error[out-of-bounds-store]",
            "the same on 3 tiles: 0-2",
            "row: [1 4]",
            "12 |       row[i] = value;",
        ],
    );
}

#[test]
fn a_trace_keeps_to_its_tiles_and_cycles() {
    let folder = saved().unwrap();
    let trace = |name: &str, tiles: &str, cycles: &str| {
        let settings = [
            ("TREMULA_TRACE", name),
            ("TREMULA_TRACE_TILES", tiles),
            ("TREMULA_TRACE_CYCLES", cycles),
        ];
        let (passed, error) = outcome(run(folder.path(), 0).envs(settings));
        if passed {
            Ok(std::fs::read_to_string(folder.path().join(name)).unwrap())
        } else {
            Err(error)
        }
    };
    let whole = trace("whole", "", "").unwrap();
    assert_in_order(
        &whole,
        &["# vertex \"Squares\" in compute set \"right\"\n0\tw0\t", "mul", "=0x24"],
    );
    let is_wanted = |line: &&str| {
        let fields: Vec<&str> = line.split('\t').collect();
        fields[0] == "2" && (100..=200).contains(&fields[2].parse().unwrap())
    };
    let expected: Vec<&str> = whole.lines().filter(is_wanted).collect();
    assert!(expected.len() > 10);
    assert_eq!(
        trace("part", " 2 ", "1e2-2_00").unwrap().lines().skip(1).collect::<Vec<_>>(),
        expected
    );
    assert!(trace("far", "3-9", "").unwrap_err().contains("none of the device's 3 tiles"));
    assert!(trace("bad", "3-1", "").unwrap_err().contains("TREMULA_TRACE_TILES is `3-1`"));
    assert!(trace("no/folder", "", "").unwrap_err().contains("cannot write the trace no/folder"));
    assert!(trace("/dev/full", "", "").unwrap_err().contains("cannot write the trace /dev/full"));
}

#[test]
fn suppressions_silence_only_what_they_name() {
    let folder = saved().unwrap();
    let with = |rules: &str| {
        std::fs::write(folder.path().join("rules"), format!("\u{feff}# Known.\r\n\r\n{rules}\r\n"))
            .unwrap();
        let settings = [
            ("TREMULA_CHECK", "Bounds"),
            ("TREMULA_SUPPRESS", "rules"),
            ("TREMULA_FAULT_FILE", "fault.json"),
        ];
        outcome(run(folder.path(), 1).envs(settings))
    };
    for rule in [
        "out-of-bounds-store vertex:Squares",
        "*  source: squares.cpp:12",
        "* function:*compute  # Only padding.",
        "# Old line ends.\r* Vertex:Squares",
        "* variable:*the grid*",
    ] {
        assert!(with(rule).0, "{rule}");
    }
    for rule in ["race vertex:Squares", "* source:squares.cpp:11", "* vertex:Square"] {
        assert!(with(rule).1.contains("just past the end of its field `row`"), "{rule}");
    }
    let saved: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("fault.json")).unwrap()).unwrap();
    assert_eq!(
        (&saved["version"], &saved["fault"]["kind"]),
        (&1.into(), &"out-of-bounds-store".into())
    );
    assert!(with("trap vertex:Squares").1.contains("line 3: `trap` is not one of"));

    // Whatever the file holds, the run ends with a message of ours.
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..20 {
        let mut rule: Vec<char> = "race source:é*.cpp:12".chars().collect();
        (0..3).for_each(|_| rule.swap(rng.usize(..21), rng.usize(..21)));
        assert!(with(&String::from_iter(rule)).1.starts_with("tremula: "));
    }
}

#[test]
fn ctrl_c_says_where_each_tile_was_and_a_pipe_sees_no_progress() {
    let folder = saved().unwrap();
    let mut command = Command::new("env");
    command
        .args([CATCHABLE, TREMULA, "run", "squares.exe", "-p", "2"])
        .current_dir(folder.path())
        .env("TREMULA_MAX_CYCLES", PATIENCE);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    output.read_exact(&mut [0; "started\n".len()]).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill -INT {}", child.id()))
            .status()
            .unwrap()
            .success()
    );
    let error = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        error.starts_with(
            "tremula: error[interrupted]: vertex Endless on tile 0: still running at Ctrl-C"
        ),
        "{error}"
    );
    assert_in_order(&error, &["squares.cpp:17", "the same on 3 tiles: 0-2"]);
}

#[test]
fn a_terminal_sees_progress() {
    let folder = saved().unwrap();
    // `script` gives the command a terminal, which passes on Ctrl-C.
    let mut command = Command::new("script");
    command
        .args([
            "-qc",
            &format!("exec env {CATCHABLE} \"$TREMULA\" run squares.exe -p 2"),
            "/dev/null",
        ])
        .current_dir(folder.path());
    command.env("TREMULA", TREMULA).env("TERM", "xterm").env("TREMULA_MAX_CYCLES", PATIENCE);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut screen, mut seen) = (child.stdout.take().unwrap(), Vec::new());
    while !String::from_utf8_lossy(&seen).contains("compute set \"spin\" (") {
        let mut byte = [0];
        screen.read_exact(&mut byte).expect("a line of progress comes before the end");
        seen.extend(byte);
    }
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"\x03").unwrap();
    screen.read_to_end(&mut seen).unwrap();
    child.wait().unwrap();
    assert!(String::from_utf8_lossy(&seen).contains("error[interrupted]"));
}
