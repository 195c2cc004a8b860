//! The assembler for x86 code.

pub type Assembler = dynasmrt::VecAssembler<dynasmrt::x64::X64Relocation>;

/// dynasm 4 misencodes blends, `vcmpps`, and `vbroadcastss` from memory, so none is given to it.
macro_rules! emit {
    ($code:expr; $($tokens:tt)*) => { dynasmrt::dynasm!($code; .arch x64; $($tokens)*) };
}
pub(crate) use emit;
