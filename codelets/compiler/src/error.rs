//! Why a module could not be compiled.

use std::fmt;

/// A place in the program that the IR was made from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The path as the front end knew it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A failure to read or compile a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The text is not LLVM IR that this reader knows.
    #[error("line {line} of the LLVM IR: {message}")]
    Syntax {
        /// Counted from 1.
        line: u32,
        /// What was expected.
        message: String,
    },
    /// The IR asks for something that a tile cannot do.
    #[error("{}error: in `{symbol}`: {message}", .at.as_ref().map_or(String::new(), |at| format!("{at}: ")))]
    Unsupported {
        /// The function or variable.
        symbol: String,
        /// Known if the module has line tables.
        at: Option<SourceLine>,
        /// What cannot be done.
        message: String,
    },
}

/// The result of a step that does not know which symbol it works on.
pub(crate) type Fallible<T> = Result<T, String>;
