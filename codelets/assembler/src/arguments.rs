//! The arguments of macros: reading them, and putting them in their places.

use crate::cursor::{Cursor, is_name_char};
use crate::error::Error;
use crate::source::literal_length;

pub struct Parameter {
    pub name: String,
    pub default: String,
    pub required: bool,
    pub takes_rest: bool,
}

/// The value of each parameter in an invocation.
pub fn bind<'a>(
    parameters: &'a [Parameter],
    cursor: &mut Cursor,
) -> Result<Vec<(&'a str, String)>, Error> {
    let mut values = vec![String::new(); parameters.len()];
    let mut index = 0;
    while !cursor.is_done() {
        let mut after = cursor.clone();
        let word = after.word();
        if let Some(named) = parameters.iter().position(|parameter| parameter.name == word)
            && !after.rest().starts_with("==")
            && after.eat("=")
        {
            (index, *cursor) = (named, after);
        }
        let parameter = parameters.get(index).ok_or_else(|| cursor.error("too many arguments"))?;
        values[index] =
            if parameter.takes_rest { cursor.take_while(|_| true) } else { argument(cursor) };
        index += 1;
    }
    let bound = parameters.iter().zip(values).map(|(parameter, value)| match value.is_empty() {
        true if parameter.required => {
            Err(cursor.error(format!("`{}` needs a value", parameter.name)))
        }
        true => Ok((parameter.name.as_str(), parameter.default.clone())),
        false => Ok((parameter.name.as_str(), value)),
    });
    bound.collect()
}

/// One argument without its quotes. It ends at a comma, or at a space that no operator touches,
/// outside parentheses.
pub fn argument(cursor: &mut Cursor) -> String {
    const OPERATORS: &[char] = &['+', '-', '*', '/', '~', '|', '&', '^', '!', '<', '>', '='];
    let (mut rest, mut value, mut depth) = (cursor.rest(), String::new(), 0usize);
    while let Some(first) = rest.chars().next() {
        if depth == 0 && first.is_whitespace() {
            rest = rest.trim_start();
            if rest.starts_with(OPERATORS) || value.ends_with(OPERATORS) {
                continue;
            }
            break;
        }
        match first {
            ',' if depth == 0 => break,
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let (token, after) = rest.split_at(literal_length(rest));
        value += token.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(token);
        rest = after;
    }
    cursor.skip(cursor.rest().len() - rest.len());
    cursor.eat(",");
    value
}

/// `text` with `\name`, `\@` and `\()` replaced, unless that takes more than `room` bytes.
pub fn substitute(
    text: &str,
    bindings: &[(&str, String)],
    serial: usize,
    room: usize,
) -> Option<String> {
    let mut pieces = text.split('\\');
    let mut result = pieces.next()?.to_string();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(|c| !is_name_char(c)).unwrap_or(piece.len()));
        if let Some((_, value)) = bindings.iter().find(|binding| binding.0 == name) {
            result.extend([value, rest]);
        } else if let Some(rest) = piece.strip_prefix('@') {
            result.extend([&serial.to_string(), rest]);
        } else if let Some(rest) = piece.strip_prefix("()") {
            result += rest;
        } else {
            result.extend(["\\", piece]);
        }
        if result.len() > room {
            return None;
        }
    }
    Some(result)
}
