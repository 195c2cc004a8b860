//! The Colossus instruction table, with its decoder, encoder and disassembler.

mod arch;
pub mod memory_map;

pub use arch::{Arch, Context, UnknownArch, WORKERS};
