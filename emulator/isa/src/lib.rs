//! The Colossus instruction table, with its decoder, encoder and disassembler.

pub mod access;
mod arch;
pub mod csr;
mod form;
mod instruction;
pub mod lanes;
pub mod memory_map;
pub mod packed;
mod print;
mod table;

pub use arch::{Arch, Context, UnknownArch, WORKERS};
pub use form::{BUNDLE_BIT, Form, Kind, MAX_OPERANDS, Operand, Role, Traits};
pub use instruction::{Instruction, NOP, members};
pub use print::Issue;
pub use table::Op;
