//! What is wrong, and where.

use crate::source::Line;
use std::fmt;

/// Assembly that cannot be assembled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The file, as the preprocessor named it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// What is wrong.
    pub message: String,
    text: String,
    invocations: Vec<String>,
}

impl Error {
    pub(crate) fn at(line: &Line, offset: usize, message: String) -> Error {
        let callers =
            std::iter::successors(line.invoked_at.as_ref(), |line| line.invoked_at.as_ref());
        Error {
            file: line.file.to_string(),
            line: line.number,
            column: line.text[..offset].chars().count() as u32 + 1,
            message,
            text: line.text.replace('\t', " "),
            invocations: callers
                .take(8)
                .map(|line| format!("{}:{}", line.file, line.number))
                .collect(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Error { file, line, column, message, text, invocations } = self;
        let indent = " ".repeat(*column as usize - 1);
        write!(f, "{file}:{line}:{column}: error: {message}\n{}\n{indent}^", text.trim_end())?;
        invocations.iter().try_for_each(|place| write!(f, "\n{place}: note: expanded from here"))
    }
}

impl std::error::Error for Error {}
