//! The three addresses that `tapack` packs into a pair of registers, and their strides.

use crate::Op;

/// The bits of one address.
pub const ADDRESS_MASK: u32 = 0x1f_ffff;
/// Which of the three addresses stores use.
pub const STORE: usize = 2;

/// The pair of registers that holds `addresses`.
pub fn pack(addresses: [u32; 3]) -> [u32; 2] {
    let [first, second, third] = addresses.map(|address| address & ADDRESS_MASK);
    [first | third << 21, second | third >> 11 << 21]
}

/// The reverse of [`pack`].
pub fn unpack([low, high]: [u32; 2]) -> [u32; 3] {
    [low, high, low >> 21 | high >> 21 << 11].map(|address| address & ADDRESS_MASK)
}

/// The stride, in accesses, that two bits of an immediate choose: one, or a field of `strides`.
pub fn stride(strides: u32, choice: u32) -> i32 {
    if choice == 0 { 1 } else { (strides << (32 - 10 * choice)) as i32 >> 22 }
}

/// One access through packed addresses.
#[derive(Clone, Copy)]
pub struct Access {
    /// Which of the three addresses it takes.
    pub address: usize,
    /// Its size.
    pub bytes: u32,
    /// The operand that it loads or stores.
    pub operand: usize,
    /// Its first word there.
    pub word: usize,
    /// Whether it must be in interleaved memory.
    pub interleaved: bool,
}

const fn access(address: usize, bytes: u32, operand: usize) -> Access {
    Access { address, bytes, operand, word: 0, interleaved: false }
}

/// The accesses of `op`, in the order of their bits in its immediate. Its last three operands are
/// the addresses, the strides and that immediate.
pub fn accesses(op: Op) -> Option<&'static [Access]> {
    const FIRST: Access = access(0, 8, 0);
    const SECOND: Access = Access { word: 2, interleaved: true, ..access(1, 8, 0) };
    Some(match op {
        Op::Ld2x64pace => const { &[FIRST, access(1, 8, 1)] },
        Op::Ld64a32pace => const { &[FIRST, access(1, 4, 1)] },
        Op::Ld64b16pace => const { &[FIRST, access(1, 2, 1)] },
        Op::Ldst64pace => const { &[FIRST, access(STORE, 8, 1)] },
        Op::Ld2xst64pace => const { &[FIRST, SECOND, access(STORE, 8, 1)] },
        Op::St64pace => const { &[access(STORE, 8, 0)] },
        _ => return None,
    })
}
