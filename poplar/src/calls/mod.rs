//! The calls that the headers make. A call's name starts with that of the module which serves it.

/// Matches `$name`, reads the arguments of its row, and answers with the value of the row.
macro_rules! calls {
    ($name:ident, $arguments:ident, $reply:ident; $($call:literal($($parameter:ident: $ty:ty),*) => $value:expr;)*) => {
        match $name {
            $($call => {
                $(let $parameter: $ty = $arguments.take()?;)*
                $arguments.finish()?;
                $crate::convert::Put::put($value, $reply);
                Ok(())
            })*
            _ => Err($crate::calls::unknown($name)),
        }
    };
}

mod engine;
mod graph;
mod host;
mod ops;
mod profile;
mod program;
mod tensor;

use tremula::{Error, Result};

use crate::boundary::{Arguments, Reply};

pub fn dispatch(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let serve = match name.split('.').next() {
        Some("tensor") => tensor::serve,
        Some("graph") => graph::serve,
        Some("program") => program::serve,
        Some("ops") => ops::serve,
        Some("executable") => engine::serve_executable,
        Some("engine") => engine::serve,
        _ => host::serve,
    };
    serve(name, arguments, reply)
}

fn unknown(name: &str) -> Error {
    tremula::graph::error!(
        Unsupported,
        "the headers do not match this libpoplar, which has no call '{name}'"
    )
}
