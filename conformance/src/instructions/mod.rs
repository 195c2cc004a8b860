//! Cases of one instruction each, a line each. The head of `cases/instructions.txt` gives the syntax.

mod harness;

use half::f16;
use tremula::Result;
use tremula::graph::error;

pub(crate) use harness::cases;

/// The lines with expected values.
pub const CASES: &str = include_str!("../../cases/instructions.txt");
/// The lines whose results are open.
pub const PROBES: &str = include_str!("../../cases/probes.txt");

/// Some state of a tile, and the bytes that it holds from there on, in whole words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// `m`, `a`, `acc`, `w`, `@`, or the short name of a control register.
    pub place: &'static str,
    /// The number of the first register, or the address.
    pub index: usize,
    /// The values.
    pub bytes: Vec<u8>,
}

/// One line.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Line {
    /// All of it.
    pub text: &'static str,
    /// The last comment above it.
    pub heading: &'static str,
    /// The words in front of its assembly, such as `ipu21`.
    pub marks: Vec<&'static str>,
    /// Its code.
    pub assembly: &'static str,
    /// The state before.
    pub before: Vec<Assignment>,
    /// What changes.
    pub after: Vec<Assignment>,
    /// What ends it, if not its last instruction.
    pub stop: Option<&'static str>,
    /// How far silicon's floats may be off.
    pub ulps: u32,
    /// Whether what changes is open.
    pub is_probe: bool,
}

/// The lines of [`CASES`] or [`PROBES`].
pub fn lines(text: &'static str) -> Result<Vec<Line>> {
    let (mut heading, mut lines) = ("", Vec::new());
    for text in text.lines().filter(|text| !text.is_empty()) {
        match text.strip_prefix('#') {
            Some(comment) => heading = comment.trim(),
            None => lines.push(
                parse(text, heading)
                    .ok_or_else(|| error!(Parse, "cannot read the case `{text}`"))?,
            ),
        }
    }
    Ok(lines)
}

fn parse(text: &'static str, heading: &'static str) -> Option<Line> {
    let [assembly, before, after] = text.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut line = Line { text, heading, assembly, is_probe: after == "?", ..Line::default() };
    while let Some((mark @ ("ipu2" | "ipu21" | "supervisor" | "fixed"), rest)) =
        line.assembly.split_once(' ')
    {
        line.marks.push(mark);
        line.assembly = rest;
    }
    line.before = before.split_whitespace().map(assignment).collect::<Option<_>>()?;
    for change in after.split_whitespace().filter(|_| after != "?") {
        match change.split_once('=')? {
            ("stop", cause) => line.stop = Some(cause),
            ("ulps", bound) => line.ulps = bound.parse().ok()?,
            _ => line.after.push(assignment(change)?),
        }
    }
    Some(line)
}

fn assignment(text: &'static str) -> Option<Assignment> {
    let (place, values) = text.split_once('=')?;
    let (place, index) =
        place.split_at(place.find(|c: char| c.is_ascii_digit()).unwrap_or(place.len()));
    let mut bytes = values.split(',').map(value).collect::<Option<Vec<_>>>()?.concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    Some(Assignment {
        place,
        index: if index.is_empty() { 0 } else { integer(index)? as usize },
        bytes,
    })
}

fn integer(text: &str) -> Option<i64> {
    text.strip_prefix("0x").map_or(text.parse(), |hex| i64::from_str_radix(hex, 16)).ok()
}

fn value(text: &str) -> Option<Vec<u8>> {
    let (number, suffix) = text.split_at_checked(text.len().checked_sub(1)?)?;
    // A byte's suffix is also a hexadecimal digit, and no word of the data is that short.
    Some(match (integer(text), suffix) {
        (_, "b") if text.len() <= 5 => vec![integer(number)? as u8],
        (Some(word), _) => (word as u32).to_le_bytes().into(),
        _ if text == "nanf" => 0x7fd9_c07e_u32.to_le_bytes().into(),
        _ if text == "nanh" => 0x7ece_u16.to_le_bytes().into(),
        (_, "f") => number.parse::<f32>().ok()?.to_le_bytes().into(),
        (_, "h") => f16::from_f32(number.parse().ok()?).to_le_bytes().into(),
        (_, "s") => (integer(number)? as u16).to_le_bytes().into(),
        _ => return None,
    })
}
