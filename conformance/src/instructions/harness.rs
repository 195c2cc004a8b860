//! Makes a line into a case for any backend: a vertex loads the state, runs the line's code and
//! stores the state again. The lines under one heading share an archive.

use std::collections::BTreeMap;
use std::ops::Range;

use tremula::case::{
    Access, Call, Case, ComputeSet, Data, Field, Handle, Run, Sources, Tolerance, Variable, Vertex,
    View,
};
use tremula::graph::{ensure, error};
use tremula::{Bundle, Chip, ElementType, ErrorKind, Result};

use super::{Assignment, Line, lines};

/// The places of the state, as harness.S lays them out: the name, the words, what each holds at
/// first, and whether the harness handles it only where some line needs it.
const PLACES: [(&str, usize, u8, bool); 11] = [
    ("m", 12, 0x5a, false),
    ("a", 8, 0x5a, false),
    ("rng", 4, 0, false),
    ("tas", 1, 0, false),
    ("sts", 1, 0, false),
    ("ctl", 1, 0, false),
    ("nfmt", 1, 0, true),
    ("scl", 1, 0, true),
    ("dbg", 1, 0, true),
    ("finished", 1, 0, false),
    ("acc", 32, 0, true),
];

/// A variable of this many words covers [`OWNED`] wherever on its tile a compiler puts it.
const RESERVED_WORDS: usize = 128 * 1024;
const OWNED: Range<usize> = 0x68000..0xcc000;

/// The lines of `text` that can run anywhere.
pub(crate) fn cases(text: &'static str) -> Result<Vec<Case>> {
    let mut all = lines(text)?;
    all.retain(|line| !line.marks.contains(&"fixed") && !line.marks.contains(&"supervisor"));
    // Code that another assembler may refuse must not take its neighbours with it.
    let group = |line: &Line| {
        let alone =
            line.is_probe || line.assembly.starts_with('.') || line.assembly.contains("TSLIC");
        (line.heading, line.marks.clone(), if alone { line.text } else { "" })
    };
    let mut groups = BTreeMap::<_, Vec<&Line>>::new();
    all.iter().for_each(|line| groups.entry(group(line)).or_default().push(line));
    let sources: BTreeMap<_, _> = groups.iter().map(|(key, lines)| (key, sources(lines))).collect();

    let mut seen = BTreeMap::<_, usize>::new();
    let cases = all.iter().map(|line| {
        let (key, mnemonic) = (group(line), mnemonic(line.assembly));
        let position =
            groups[&key].iter().position(|other| other.text == line.text).unwrap_or_default();
        let number = seen.entry(mnemonic).and_modify(|count| *count += 1).or_insert(1);
        let name =
            format!("{}/{mnemonic}/{number}", if line.is_probe { "probe" } else { "instruction" });
        case(&name, line, position, sources[&key].clone()).map_err(|e| e.within(line.text))
    });
    cases.collect()
}

/// The first instruction that does something.
fn mnemonic(assembly: &str) -> &str {
    let statements = assembly.split([';', '{', '}']);
    let mut names =
        statements.filter_map(|text| text.split_whitespace().find(|word| !word.ends_with(':')));
    names.find(|name| !name.starts_with('.') && *name != "nop").unwrap_or("word")
}

fn sources(lines: &[&Line]) -> Sources {
    let uses = |place: &str, beyond: usize| {
        let assignments = lines.iter().flat_map(|line| line.before.iter().chain(&line.after));
        assignments
            .into_iter()
            .any(|one| one.place == place && one.index + one.bytes.len() / 4 > beyond)
    };
    let optional = PLACES.iter().filter(|place| place.3).map(|place| (place.0, place.0, 0));
    let switches = optional.chain([("w", "w", 0), ("acc16", "acc", 16)]);
    let mut text: String = switches
        .map(|(name, place, beyond)| {
            format!("#define USES_{} {}\n", name.to_uppercase(), u8::from(uses(place, beyond)))
        })
        .collect();
    text += ".macro DISPATCH\n";
    text.extend(
        (0..lines.len())
            .map(|n| format!("  setzi $m11, .Lcase{n}; brz $m0, .Lgo; add $m0, $m0, -1\n")),
    );
    text += concat!(".endm\n", include_str!("harness.S"));
    text.extend(
        lines
            .iter()
            .enumerate()
            .map(|(n, line)| format!("CASE .Lcase{n}\n  {}\n  bri .Lsave\n", line.assembly)),
    );
    let files =
        [("harness.cpp", include_str!("harness.cpp").into()), ("harness.S", text.into_bytes())];
    let files: BTreeMap<String, Vec<u8>> = files.map(|(name, bytes)| (name.into(), bytes)).into();
    Bundle { inputs: files.keys().cloned().collect(), flags: vec!["-O2".into()], files }.into()
}

/// `bytes` with the assignments to `place`, whose registers have `size` bytes.
fn assigned(
    mut bytes: Vec<u8>,
    place: &str,
    size: usize,
    assignments: &[Assignment],
) -> Result<Vec<u8>> {
    for Assignment { index, bytes: given, .. } in
        assignments.iter().filter(|one| one.place == place)
    {
        let target = bytes.get_mut(index * size..index * size + given.len());
        target
            .ok_or_else(|| error!(Index, "{place}{index} lies outside the state"))?
            .copy_from_slice(given);
    }
    Ok(bytes)
}

fn memory_words(assignments: &[Assignment]) -> impl Iterator<Item = (usize, &[u8])> {
    let memory = assignments.iter().filter(|one| one.place == "@");
    memory.flat_map(|one| (one.index..).step_by(4).zip(one.bytes.chunks(4)))
}

fn case(name: &str, line: &Line, position: usize, sources: Sources) -> Result<Case> {
    let mut case = Case::new(name);
    case.about =
        format!("{}: {}", if line.is_probe { "Open" } else { "From the ISA manual" }, line.text);
    case.probe = line.is_probe.then(|| line.heading.into());
    case.chip = [("ipu2", Chip::Gc200), ("ipu21", Chip::C600)]
        .iter()
        .find(|(mark, _)| line.marks.contains(mark))
        .map(|found| found.1);
    case.codelets = vec![sources];
    let faults = line.stop.is_some_and(|cause| !cause.starts_with("Exit"));
    if faults {
        let mut run = Run::default();
        run.error = Some(ErrorKind::Application);
        // A run without the line's code comes first, so that a fault of the harness cannot pass.
        let mut which = Handle::default();
        (which.name, which.tensor) = ("which".into(), "script[0]".into());
        case.handles = vec![which];
        let choose = Call::Write(Access::new("which", Some([position as i64].into())));
        case.calls = vec![Call::Run(Run::default()), choose, Call::Run(run)];
    }
    if line.ulps > 0 {
        let mut bound = Tolerance::default();
        (bound.ulps, bound.reason) = (
            line.ulps,
            "The manual bounds the error of this function, and does not give its bits.".into(),
        );
        case.tolerance = Some(bound);
    }

    let mut add = |name: &str, before: Vec<u8>, after: Option<Vec<u8>>| {
        let mut variable = Variable::on_tile(name, 0, Data::bits(before));
        let after = after.filter(|bytes| !bytes.is_empty() && !faults);
        variable.observe = line.is_probe && after.is_some();
        variable.expect = after.filter(|_| !line.is_probe).map(Data::bits);
        variable.element = (name == "a" && line.ulps > 0).then_some(ElementType::Float);
        case.variables.push(variable);
    };
    for (place, words, blank, _) in PLACES {
        let before = assigned(vec![blank; 4 * words], place, 4, &line.before)?;
        let mut after = assigned(before.clone(), place, 4, &line.after)?;
        after[0] += u8::from(place == "finished" && line.stop.is_none());
        add(place, before, Some(after));
    }
    let mut memory: BTreeMap<usize, &[u8]> =
        memory_words(&line.after).map(|(address, _)| (address, &[0; 4][..])).collect();
    memory.extend(memory_words(&line.before));
    ensure!(
        memory.keys().all(|address| OWNED.contains(address)),
        Index,
        "it must be marked `fixed`, or stay within {OWNED:#x?}"
    );
    let values =
        |memory: &BTreeMap<usize, &[u8]>| memory.values().copied().collect::<Vec<_>>().concat();
    let (before, count) = (values(&memory), memory.len());
    let header = [if faults { usize::MAX } else { position }, count]
        .into_iter()
        .chain(memory.keys().copied());
    add("script", header.flat_map(|word| (word as u32).to_le_bytes()).collect(), None);
    memory.extend(memory_words(&line.after));
    if count > 0 {
        add("memory", before, Some(values(&memory)));
    }
    add("w", assigned(vec![0; 512], "w", 8, &line.before)?, None);
    let mut reserved = Variable::default();
    (reserved.name, reserved.size) = ("reserved".into(), Some(RESERVED_WORDS));
    case.variables.push(reserved);

    let of = PLACES.map(|place| place.0).join(" ")
        + if count > 0 { " script memory" } else { " script" };
    let state = View::Shaped { of, element: Some(ElementType::UnsignedInt), shape: None };
    let mut vertex = Vertex::default();
    vertex.class = "Instruction".into();
    let fields = [("state", state), ("weights", "w".into()), ("reserved", "reserved".into())];
    vertex.fields = fields.map(|(name, view)| (name.into(), Field::Tensor(view))).into();
    let mut set = ComputeSet::default();
    (set.name, set.vertices) = (name.into(), vec![vertex]);
    case.compute_sets = vec![set];
    Ok(case)
}
