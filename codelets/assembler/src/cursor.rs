//! Reads the tokens of one statement.

use crate::error::Error;
use crate::source::{Line, literal_length};
use std::rc::Rc;

/// A position in a statement, always past any white space.
#[derive(Clone, Debug)]
pub struct Cursor {
    pub line: Rc<Line>,
    at: usize,
    end: usize,
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

impl Cursor {
    pub fn new(line: Rc<Line>, at: usize, end: usize) -> Cursor {
        let end = at + line.text[at..end].trim_end().len();
        let mut cursor = Cursor { line, at, end };
        cursor.skip(0);
        cursor
    }

    pub fn rest(&self) -> &str {
        &self.line.text[self.at..self.end]
    }

    pub fn is_done(&self) -> bool {
        self.at == self.end
    }

    pub fn skip(&mut self, bytes: usize) {
        self.at = self.end - self.rest()[bytes..].trim_start().len();
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(&self.line, self.at, message.into())
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.skip(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    pub fn expect_end(&self) -> Result<(), Error> {
        if self.is_done() { Ok(()) } else { Err(self.error("unexpected text")) }
    }

    /// The longest run of characters that are `wanted`, which may be empty.
    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let length = self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len());
        let taken = self.rest()[..length].to_string();
        self.skip(length);
        taken
    }

    /// The name or number that comes next, which may be empty.
    pub fn peek_word(&self) -> &str {
        self.rest().split(|c| !is_name_char(c)).next().unwrap_or_default()
    }

    pub fn word(&mut self) -> String {
        self.take_while(is_name_char)
    }

    /// The name of a symbol, bare or in quotes.
    pub fn name(&mut self) -> Result<String, Error> {
        let name = if self.rest().starts_with('"') { self.text()? } else { self.word() };
        if name.is_empty() { Err(self.error("expected a name")) } else { Ok(name) }
    }

    pub fn text(&mut self) -> Result<String, Error> {
        let (at, text) = (self.clone(), String::from_utf8_lossy(&self.string()?).into_owned());
        if text.contains('\0') { Err(at.error("a name cannot hold a zero byte")) } else { Ok(text) }
    }

    /// A string literal.
    pub fn string(&mut self) -> Result<Vec<u8>, Error> {
        self.quoted('"').ok_or_else(|| self.error("expected a string in double quotes"))
    }

    /// The bytes of a literal between two `quote`s.
    pub fn quoted(&mut self, quote: char) -> Option<Vec<u8>> {
        let length = literal_length(self.rest());
        let bytes =
            unescape(self.rest()[..length].strip_prefix(quote)?.strip_suffix(quote)?.as_bytes())?;
        self.skip(length);
        Some(bytes)
    }

    /// Calls `item` for each item of a comma-separated list that ends the statement.
    pub fn list(
        &mut self,
        mut item: impl FnMut(&mut Cursor) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while !self.is_done() {
            item(self)?;
            if !self.is_done() {
                self.expect(",")?;
            }
        }
        Ok(())
    }
}

fn unescape(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.iter().copied().peekable();
    while let Some(byte) = rest.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let escape = rest.next()?;
        let mut digits = |first: u8, radix: u8, most: usize| {
            let digit = |byte: &u8| char::from(*byte).to_digit(radix.into());
            let more = std::iter::from_fn(|| digit(&rest.next_if(|byte| digit(byte).is_some())?));
            more.take(most)
                .fold(first, |value, digit| value.wrapping_mul(radix).wrapping_add(digit as u8))
        };
        bytes.push(match escape {
            b'0'..=b'7' => digits(escape - b'0', 8, 2),
            b'x' => digits(0, 16, usize::MAX),
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'f' => 12,
            b'r' => b'\r',
            other => other,
        });
    }
    Some(bytes)
}
