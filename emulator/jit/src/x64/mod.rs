//! A region to x86-64 code, with each guest register in a host register of its own.
//!
//! Since all translations keep the registers in the same places, they jump to each other through
//! the table of entries, and a guest call or return costs little more than the host's.

#![allow(clippy::useless_conversion, reason = "dynasm converts every register number")]

mod access;
mod auxiliary;
mod control;
mod counted;
mod emitter;
mod float;
mod footprints;
mod frame;
mod group;
mod half;
mod integer;
mod packed;
mod repeat;
mod shared;

pub use frame::{LANDING_BYTES, Runtime};

use crate::assembler::{Assembler, emit};
use crate::region::{Region, Source};
use crate::translation::{Executable, Translation};
use std::error::Error;

/// The translation refers by address to the groups of the source.
pub fn compile(
    region: &Region,
    source: &Source,
    runtime: &Runtime,
    stepwise: bool,
) -> Result<Translation, Box<dyn Error>> {
    let mut emitter = emitter::Emitter::new(source, stepwise);
    let offsets = control::walk(&mut emitter, region);
    let (code, kept) = emitter.finish(runtime);
    let code = Executable::new(&code.finalize()?)?;
    let entries = offsets.into_iter().map(|offset| code.address(offset)).collect();
    Ok(Translation { entries, _code: code, _kept: kept })
}
