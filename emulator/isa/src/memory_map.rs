//! A tile's address space, which is the same on ipu2 and ipu21.

/// The lowest address, and the start of region 0, the only executable region.
pub const BASE: u32 = 0x4c000;
/// The start of region 1, whose elements are interleaved in pairs.
pub const INTERLEAVED_BASE: u32 = 0x80000;
/// One past the highest address.
pub const END: u32 = 0xe8000;
/// Bytes of memory on a tile.
pub const SIZE: u32 = END - BASE;
/// Bytes in a memory element, the unit in which accesses conflict.
pub const ELEMENT_SIZE: u32 = 0x4000;
/// How far past an instruction the supervisor fetches.
pub const SUPERVISOR_FETCH_AHEAD: u32 = 64;
/// How far past an instruction a worker fetches.
pub const WORKER_FETCH_AHEAD: u32 = 16;

/// The memory element that holds `address`, which must be in `BASE..END`.
pub const fn element(address: u32) -> u32 {
    if address < INTERLEAVED_BASE {
        (address - BASE) / ELEMENT_SIZE
    } else {
        let pair = (address - INTERLEAVED_BASE) / (2 * ELEMENT_SIZE);
        (INTERLEAVED_BASE - BASE) / ELEMENT_SIZE + 2 * pair + (address >> 3 & 1)
    }
}

/// Whether an instruction can be fetched from `address`.
pub const fn is_executable(address: u32) -> bool {
    address.is_multiple_of(4) && address >= BASE && address < INTERLEAVED_BASE
}

/// The lowest address at which data never conflicts with fetches of code that ends at `code_end`.
pub const fn first_data_address(code_end: u32) -> u32 {
    let clear = (code_end + SUPERVISOR_FETCH_AHEAD).next_multiple_of(ELEMENT_SIZE);
    if clear < INTERLEAVED_BASE { clear } else { INTERLEAVED_BASE }
}
