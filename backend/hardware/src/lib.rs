//! The backend that runs workloads through whichever Poplar SDK is in the environment.
//!
//! It exists only with the feature `sdk`, which compiles a C++ shim against that SDK. Choosing it
//! is one line:
//!
//! ```text
//! let backend = tremula_hardware::Poplar::hardware()?;
//! ```
//!
//! It has only ever been built against Tremula's own `libpoplar`, which it calls a loopback.

#![cfg_attr(not(feature = "sdk"), allow(dead_code))]

mod backend;
mod bridge;
mod replay;
mod session;

#[cfg(feature = "sdk")]
pub use backend::Poplar;

use bridge::ffi;
use tremula::{Error, ErrorKind, OptionFlags, Result};

/// The error that a C++ exception stands for. The shim puts its kind in front of its message.
fn typed<T>(result: Result<T, cxx::Exception>) -> Result<T> {
    result.map_err(|exception| {
        let (kind, message) = exception.what().split_once(':').unwrap_or(("", exception.what()));
        Error::new(kind.parse().unwrap_or(ErrorKind::Runtime), message)
    })
}

fn flags(options: &OptionFlags) -> Vec<ffi::Flag> {
    options.clone().into_iter().map(|(name, value)| ffi::Flag { name, value }).collect()
}
