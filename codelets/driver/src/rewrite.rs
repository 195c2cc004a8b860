//! Changes to preprocessed text that a stock clang would refuse or drop.
//!
//! Colossus registers in clobber lists and `register ... asm` get names that the stand-in target
//! has. A `poplar::constraint` attribute becomes a marker member of its class.

use regex::bytes::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// The name of the member that stands for the attribute with the number that follows.
pub const CONSTRAINT_MARKER: &str = "__constraint_";

/// Line markers, raw strings up to their parenthesis, strings, characters, words and numbers.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(?m-u)^#.*|(?:u8|[uUL])?R"[^(]*\(|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\d[\w']*|\w+|\S"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Rewritten {
    pub text: Vec<u8>,
    pub changed: bool,
    /// The strings of each `poplar::constraint`.
    pub constraints: Vec<Vec<String>>,
}

fn tokens(text: &[u8]) -> Vec<Range<usize>> {
    let (mut tokens, mut position) = (Vec::new(), 0);
    while let Some(found) = TOKEN.find_at(text, position) {
        position = found.end();
        if let [_, _, .., b'('] = found.as_bytes()
            && let Some(delimiter) =
                found.as_bytes()[..found.len() - 1].splitn(2, |&b| b == b'"').nth(1)
        {
            let close = [b")", delimiter, b"\""].concat();
            let length = text[position..].windows(close.len()).position(|window| window == close);
            position += length.map_or(0, |length| length + close.len());
        }
        if !found.as_bytes().starts_with(b"#") {
            tokens.push(found.start()..position);
        }
    }
    tokens
}

/// The stand-in names for a quoted register or group of registers.
fn stand_ins(quoted: &str, clobber: bool) -> Option<String> {
    let name = match quoted.strip_prefix("\"$")?.strip_suffix('"')? {
        "bp" => "m8",
        "fp" => "m9",
        "lr" => "m10",
        "sp" => "m11",
        "mworker_base" => "m12",
        "mvertex_base" => "m13",
        "mzero" => "m15",
        "azero" => "a15",
        "azeros" => "a14:15",
        other => other,
    };
    let file = if name.starts_with('m') { 'r' } else { name.starts_with('a').then_some('f')? };
    let (first, last) = name[1..].split_once(':').unwrap_or((&name[1..], &name[1..]));
    let (first, last): (u32, u32) =
        (first.parse().ok()?, last.parse().ok().filter(|&last| last < 16)?);
    let names: Vec<String> = match file {
        _ if clobber => (first..=last).map(|number| format!("\"{file}{number}\"")).collect(),
        'f' if last > first => vec![format!("\"f{}\"", 32 + first)],
        _ => vec![format!("\"{file}{first}\"")],
    };
    Some(names.join(","))
}

pub fn rewrite(text: &[u8]) -> Rewritten {
    let ranges = tokens(text);
    let words: Vec<&str> =
        ranges.iter().map(|range| str::from_utf8(&text[range.clone()]).unwrap_or("")).collect();
    let mut edits: Vec<(usize, String)> = Vec::new();
    let mut result = Rewritten::default();
    for (index, &word) in words.iter().enumerate() {
        if matches!(word, "asm" | "__asm" | "__asm__") {
            rename_registers(&words, index, &mut edits);
        } else if words[index..].starts_with(&["poplar", ":", ":", "constraint", "("]) {
            let length = words[index..].iter().position(|&word| word == ")").unwrap_or(0);
            let strings = words[index..=index + length].split(|&word| word == ",");
            let join = |parts: &[&str]| {
                parts.iter().filter(|p| p.starts_with('"')).map(|p| p.trim_matches('"')).collect()
            };
            edits.extend((index..=index + length).map(|n| (n, " ".repeat(words[n].len()))));
            if let Some(body) = words[index..]
                .iter()
                .position(|&word| matches!(word, "{" | ";"))
                .filter(|&n| words[index + n] == "{")
            {
                edits.push((
                    index + body,
                    format!(
                        "{{ static const int {CONSTRAINT_MARKER}{} = 0;",
                        result.constraints.len()
                    ),
                ));
                result.constraints.push(strings.map(join).collect());
            }
        }
    }
    edits.sort_by_key(|edit| edit.0);
    edits.dedup_by(|next, first| {
        let same_brace = next.0 == first.0;
        first.1 += if same_brace { &next.1[1..] } else { "" };
        same_brace
    });
    let mut copied = 0;
    for (index, replacement) in &edits {
        result.text.extend([&text[copied..ranges[*index].start], replacement.as_bytes()].concat());
        copied = ranges[*index].end;
    }
    result.text.extend(&text[copied..]);
    Rewritten { changed: !edits.is_empty(), ..result }
}

fn rename_registers(words: &[&str], keyword: usize, edits: &mut Vec<(usize, String)>) {
    let (mut depth, mut colons) = (0, 0);
    for (index, &word) in words.iter().enumerate().skip(keyword + 1) {
        match word {
            "(" => depth += 1,
            ")" if depth <= 1 => return,
            ")" => depth -= 1,
            ":" if depth == 1 => colons += 1,
            _ if depth == 1 && (colons == 3 || words[index - 1] == "(") => {
                edits.extend(stand_ins(word, colons == 3).map(|names| (index, names)));
            }
            _ => {}
        }
    }
}
