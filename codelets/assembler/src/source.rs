//! Cuts text into statements.

use crate::cursor::Cursor;
use std::rc::Rc;

/// A line of text without its comments, and where it came from.
#[derive(Debug)]
pub struct Line {
    pub file: Rc<str>,
    pub number: u32,
    pub text: String,
    /// The line that invoked the macro whose body this is.
    pub invoked_at: Option<Rc<Line>>,
}

/// The statements of a file, in order.
pub fn statements(source: &str, file_name: &str) -> Vec<Cursor> {
    let (mut file, mut number): (Rc<str>, u32) = (file_name.into(), 1);
    let mut in_comment = false;
    let mut statements = Vec::new();
    for raw in source.trim_start_matches('\u{feff}').lines() {
        if let Some((marked, name)) = line_marker(raw).filter(|_| !in_comment) {
            (number, file) = (marked, name.into());
            continue;
        }
        let text = without_comments(raw, &mut in_comment);
        split(Line { file: file.clone(), number, text, invoked_at: None }, &mut statements);
        number = number.saturating_add(1);
    }
    statements
}

/// Reads `# 12 "file" ...`.
fn line_marker(line: &str) -> Option<(u32, String)> {
    let (number, rest) = line.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0.replace("\\\\", "\\")))
}

/// The length of the string or character literal at the start of `text`, or of its first
/// character if there is none.
pub fn literal_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'\'', b'\\', 0..0x80, b'\'', ..] => 4,
        [b'\'', 0..0x80, b'\'', ..] => 3,
        [b'"', rest @ ..] => {
            let mut escaped = false;
            let closes = |byte: &u8| {
                !std::mem::replace(&mut escaped, false) && {
                    escaped = *byte == b'\\';
                    *byte == b'"'
                }
            };
            rest.iter().position(closes).map_or(text.len(), |end| end + 2)
        }
        _ => text.chars().next().map_or(0, char::len_utf8),
    }
}

fn without_comments(mut rest: &str, in_comment: &mut bool) -> String {
    let mut text = String::with_capacity(rest.len());
    while !rest.is_empty() {
        let length = if *in_comment {
            let end = rest.find("*/");
            *in_comment = end.is_none();
            let length = end.map_or(rest.len(), |end| end + 2);
            text.extend(rest[..length].chars().map(|_| ' '));
            length
        } else if rest.starts_with("/*") {
            *in_comment = true;
            text.push_str("  ");
            2
        } else if rest.starts_with('#') || rest.starts_with("//") {
            break;
        } else {
            text.push_str(&rest[..literal_length(rest)]);
            literal_length(rest)
        };
        rest = &rest[length..];
    }
    text
}

/// Appends the statements of `line`. Each brace of a bundle is a statement of its own.
pub fn split(line: Line, statements: &mut Vec<Cursor>) {
    let line = Rc::new(line);
    let mut push = |start: usize, end: usize| {
        if !line.text[start..end].trim().is_empty() {
            statements.push(Cursor::new(line.clone(), start, end));
        }
    };
    let (mut start, mut at) = (0, 0);
    while let Some(&byte) = line.text.as_bytes().get(at) {
        if matches!(byte, b';' | b'{' | b'}') {
            push(start, at);
            if byte != b';' {
                push(at, at + 1);
            }
            start = at + 1;
        }
        at += literal_length(&line.text[at..]);
    }
    push(start, at);
}
