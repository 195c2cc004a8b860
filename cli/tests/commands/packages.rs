//! A package of our own making, under `tremula run`, the trace, the profile and the debugger.
//!
//! Tile 0 reads two words from the host, and adds one to the first. It writes both back, and sends
//! them to tile 2. Expected cycles follow the rules in `docs/exchange.md`.

use std::path::Path;
use std::process::Stdio;
use tempfile::TempDir;
use tremula_object::{Arch, LaunchKind, Linker, StackSizes};

const TREMULA: &str = env!("CARGO_BIN_EXE_tremula");
const HEADERS: u32 = 0x54000;
const DATA: u32 = 0x58000;
const CODE: &str = "
.supervisor
.globl first, second, other
first:
  sync 7
  setzi $m1, 0x600; put $INCOMING_MUX, $m1
  sync 15
  setzi $m1, 2; put $INCOMING_DCOUNT, $m1
  send 3, HEADERS / 4, 3
  sync 0; sync 7
  setzi $m2, DATA; ld32 $m1, $m2, 0; add $m1, $m1, 1; st32 $m1, $m2, 0
  sync 15
  setzi $m1, 1; put $INCOMING_DCOUNT, $m1
  send 3, HEADERS / 4 + 4, 3; send 1, DATA / 4, 3; send 1, HEADERS / 4 + 8, 3
  sync 0; sync 7
  setzi $m1, 0x640; put $INCOMING_MUX, $m1
  sync 3; delay 99; send 1, DATA / 4, 1
  br $m15
second:
  sans 4; sync 1
  sync 3; delayxpic 69 + LATE, 0, 0; delayxpic 1, 0, 0x640; delaypic 51, 0, DATA / 4; delay 6
  br $m15
other:
  sans 4; sync 1; sync 3
  br $m15";

/// What a Cap'n Proto pointer leads to. The members are those of ipu-stack's schema, in its order.
enum Value {
    Struct(Vec<u32>, Vec<Value>),
    List(Vec<Value>),
    Numbers(Vec<u32>),
    Data(Vec<u8>),
    Text(&'static str),
}
use Value::{Data, List, Numbers, Struct, Text};

impl Value {
    /// The shape of a struct, as its pointers give it.
    fn shape(&self) -> u32 {
        let Struct(data, pointers) = self else { panic!("only structs are listed") };
        (data.len() as u32 / 2) | (pointers.len() as u32) << 16
    }

    /// Appends it to `message`, and points the word at `pointer` to it.
    fn write(&self, message: &mut Vec<u8>, pointer: usize) {
        let start = message.len();
        let list = |code: u32, count: usize| (1, code | (count as u32) << 3);
        let ((kind, size), content, rows) = match self {
            Struct(..) => ((0, self.shape()), vec![], std::slice::from_ref(self)),
            List(rows) if rows.is_empty() => return,
            List(rows) => {
                let shape = rows[0].shape();
                let words = rows.len() * (shape % 65536 + shape / 65536) as usize;
                (list(7, words), bytes(&[4 * rows.len() as u32, shape]), &rows[..])
            }
            Numbers(numbers) => (list(4, numbers.len()), bytes(numbers), &[][..]),
            Data(data) => (list(2, data.len()), data.clone(), &[][..]),
            Text(text) => (list(2, text.len() + 1), format!("{text}\0").into(), &[][..]),
        };
        message[pointer..][..8]
            .copy_from_slice(&bytes(&[((start - pointer - 8) as u32 / 2) | kind, size]));
        message.extend(content);
        message.resize(message.len().next_multiple_of(8), 0);
        let mut members = Vec::new();
        for row in rows {
            let Struct(data, pointers) = row else { panic!("only structs are listed") };
            message.extend(bytes(data));
            members.extend(pointers.iter().zip((message.len()..).step_by(8)));
            message.resize(message.len() + 8 * pointers.len(), 0);
        }
        members.into_iter().for_each(|(member, pointer)| member.write(message, pointer));
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// With so many `tiles`, of which tile 2 listens `late` by so many cycles.
pub fn sample(tiles: u32, late: u32) -> Vec<u8> {
    let source = format!(".set HEADERS, {HEADERS}; .set DATA, {DATA}; .set LATE, {late}{CODE}");
    let object = tremula_assembler::assemble(&source, "package", Arch::Ipu21).unwrap();
    let image = Linker::new(&[&object], &[])
        .unwrap()
        .link(&[("first", LaunchKind::Supervisor)], StackSizes::default())
        .unwrap();
    // The request names tile 0. Packets are short, and their data lies 64 bytes into the page.
    let (request, read, write, place) =
        ([1, 0], 6 << 29 | 3 << 26 | ((DATA - 0x4c000) / 32), 4 << 29, 16 << 4);
    let headers = [request, [read, place | 2], request, [write, place | 2], [read, 0]].concat();
    let segment = |address, flags, data: Vec<u8>| {
        Struct(vec![address, data.len() as u32, flags, 0], vec![Data(data)])
    };
    let tile = |id| {
        let entry = image
            .address_of(match id {
                0 => "first",
                64 => "second",
                _ => "other",
            })
            .unwrap();
        let segments =
            vec![segment(0x4c000, 5, image.code.clone()), segment(HEADERS, 3, bytes(&headers))];
        Struct(vec![id, entry], vec![List(segments)])
    };
    let tensor = |name, id| {
        Struct(
            vec![],
            vec![
                Text(name),
                Text("u32"),
                Numbers(vec![2]),
                List(vec![Struct(vec![id, DATA, 0, 0, 8, 0], vec![])]),
            ],
        )
    };
    let slices = || List(vec![Struct(vec![0, 0, 64, 0, 0, 0, 8, 0], vec![])]);
    let call = Struct(vec![0, 4], vec![Text("run"), slices(), slices()]);
    let host = Struct(
        vec![],
        vec![List(vec![Struct(vec![0, 0, 4096, 0], vec![])]), Numbers(vec![0]), List(vec![call])],
    );
    let (inputs, outputs) =
        (List(vec![tensor("x", 0)]), List(vec![tensor("y", 0), tensor("kept", 64)]));
    let members = vec![
        Text("test"),
        Text("ipu21"),
        List((0..tiles).map(tile).collect()),
        inputs,
        outputs,
        List(vec![]),
        host,
    ];
    let mut message = vec![0; 8];
    Struct(vec![5, 0x4c000, 624 << 10, 0], members).write(&mut message, 0);
    [bytes(&[0, message.len() as u32 / 8]), message].concat()
}

fn folder(package: &[u8]) -> TempDir {
    let folder = TempDir::with_prefix("with space").unwrap();
    std::fs::write(folder.path().join("app.ipuexe"), package).unwrap();
    std::fs::write(folder.path().join("x"), bytes(&[41, 7])).unwrap();
    folder
}

/// What `tremula run` prints, within another command if `outer` names one. `Err` if that fails.
fn run(
    folder: &Path,
    outer: &[&str],
    arguments: &str,
    variables: &[(&str, &str)],
) -> Result<String, String> {
    let mut command = crate::support::bare_tremula();
    if !outer.is_empty() {
        command.args(outer).args(["--", TREMULA]);
    }
    command.args(["run", "app.ipuexe"]).args(arguments.split_whitespace());
    let output = command
        .current_dir(folder)
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    if output.status.success() { Ok(text) } else { Err(text) }
}

fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

#[test]
fn a_package_takes_and_gives_its_tensors_and_a_mistimed_one_is_reported() {
    for (late, kept) in [(0, [42, 7]), (1, [7, 0])] {
        let folder = folder(&sample(1472, late));
        let text = run(folder.path(), &[], "-i x=x -o y=y -o kept=kept", &[]).unwrap();
        let read = |name| std::fs::read(folder.path().join(name)).unwrap();
        assert_eq!([read("y"), read("kept")], [bytes(&[42, 7]), bytes(&kept)]);
        assert_eq!(text.contains("1 cycle too late"), late == 1, "{text}");
    }
}

#[test]
fn bad_packages_and_arguments_are_refused_by_name() {
    let whole = sample(1472, 0);
    for (package, arguments, part) in [
        (&whole[..], "-o y=y", "needs the input \"x\", of 8 bytes"),
        (&whole, "-i x=app.ipuexe -o y=y", "takes 8 bytes"),
        (&whole, "-i x=x -i run=x -o y=y", "given twice"),
        (&whole, "-i z=x -o y=y", "has no input \"z\""),
        (&whole, "-i x=x -p 1 -o y=y", "is a package"),
        (&whole[..4000], "-i x=x -o y=y", "ipu-stack package"),
        (&sample(100, 0), "-i x=x -o y=y", "has 100 tile images"),
    ] {
        let folder = folder(package);
        assert_says(&run(folder.path(), &[], arguments, &[]).unwrap_err(), &[part]);
        assert!(!folder.path().join("y").exists());
    }
}

#[test]
fn the_trace_the_profile_and_the_debugger_show_the_exchange() {
    let folder = folder(&sample(1472, 0));
    let (path, arrival) = (folder.path(), "receive 8 bytes from 0x58000 of tile 0");
    run(path, &[], "-i x=x", &[("TREMULA_TRACE", "trace"), ("TREMULA_TRACE_TILES", "2")]).unwrap();
    let trace = std::fs::read_to_string(path.join("trace")).unwrap();
    let (_, last) = trace.rsplit_once("zone 3 releases tiles 0-1471 in cycle ").unwrap();
    let released: u64 = last.lines().next().unwrap().parse().unwrap();
    assert_says(
        last,
        &["delayxpic", &format!("2\tx\t{}\t", released + 69 + 54), arrival, "store@0x58000"],
    );

    assert_says(
        &run(path, &["profile", "-o", "profile"], "-i x=x", &[]).unwrap(),
        &["within 'package'"],
    );

    let script = [
        "tile 2",
        "break sync",
        "run",
        "stepi",
        "stepi",
        "exchange",
        "stepi",
        "stepi",
        "stepi",
        "stepi",
        "exchange",
    ];
    let debug = Vec::from_iter(
        ["debug", "--batch"].into_iter().chain(script.into_iter().flat_map(|line| ["-e", line])),
    );
    let text = run(path, &debug, "-i x=x", &[]).unwrap();
    assert_says(
        &text,
        &[
            "sync 3",
            "the barrier of zone 3 opens",
            "$INCOMING_MUX     0x00000000  tile 0",
            "70 cycles since the barrier",
            arrival,
        ],
    );
}
