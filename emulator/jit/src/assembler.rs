//! The assembler for x86 code.

pub type Assembler = dynasmrt::VecAssembler<dynasmrt::x64::X64Relocation>;

/// dynasm 4 misencodes blends, `vcmpps`, and `vbroadcastss` from memory, so none is given to it.
macro_rules! emit {
    ($code:expr; $($tokens:tt)*) => { dynasmrt::dynasm!($code; .arch x64; $($tokens)*) };
}
pub(crate) use emit;

/// `vpblendd to, to, from, lanes`, on whole vectors.
pub fn blend(code: &mut Assembler, to: u8, from: u8, lanes: u8) {
    let (extensions, registers) = ((!to & 8) << 4 | (!from & 8) << 2, (to & 7) << 3 | from & 7);
    code.extend([0xc4, 0x43 | extensions, (!to & 15) << 3 | 0b101, 0x02, 0xc0 | registers, lanes]);
}
