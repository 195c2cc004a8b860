//! Splits IR text into tokens.

use crate::Error;

/// Quoted text keeps its escapes; see [`unescape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword, a number or the name in a label.
    Word(&'a str),
    Text(&'a str),
    Local(&'a str),
    Global(&'a str),
    Metadata(&'a str),
    /// `#0`, or a debug record such as `#dbg_value`.
    Hash(&'a str),
    Mark(u8),
    End,
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-' | b'+')
}

/// The tokens with their line numbers, ending in [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, u32)>, Error> {
    let mut tokens = Vec::new();
    let mut number = 0;
    for line in text.trim_start_matches('\u{feff}').lines() {
        number += 1;
        let failure = |message: &str| Error::Syntax { line: number, message: message.to_owned() };
        let mut rest = line.trim_start();
        while let Some(&first) = rest.as_bytes().first().filter(|&&first| first != b';') {
            let sigil = matches!(first, b'%' | b'@' | b'!' | b'#');
            let body = if sigil { &rest[1..] } else { rest };
            let quoted = body.strip_prefix('"').filter(|_| first != b'!');
            let (name, after) = match quoted {
                Some(inside) => inside.split_once('"').ok_or_else(|| failure("unclosed quote"))?,
                None => body.split_at(body.bytes().take_while(|&byte| in_word(byte)).count()),
            };
            let (token, after) = match first {
                b'"' => (Token::Text(name), after),
                _ if !first.is_ascii() => return Err(failure("a character that is not ASCII")),
                _ if name.is_empty() => (Token::Mark(first), &rest[1..]),
                b'%' => (Token::Local(name), after),
                b'@' => (Token::Global(name), after),
                b'!' => (Token::Metadata(name), after),
                b'#' => (Token::Hash(name), after),
                _ => (Token::Word(name), after),
            };
            tokens.push((token, number));
            rest = after.trim_start();
        }
    }
    tokens.push((Token::End, number + 1));
    Ok(tokens)
}

/// The bytes that quoted text stands for.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        bytes.extend_from_slice(before.as_bytes());
        let code = after.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = if code.is_some() { &after[2..] } else { after.strip_prefix('\\').unwrap_or(after) };
    }
    bytes.extend_from_slice(rest.as_bytes());
    bytes
}
