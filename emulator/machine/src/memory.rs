//! The memory of all tiles, in one range that the host commits as it is touched.

use tremula_image::Region;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Bytes, STRIDE};

/// Where `address` of `tile` lies in the range.
pub fn offset(tile: u32, address: u32) -> usize {
    tile as usize * STRIDE + (address - BASE) as usize
}

pub fn range(region: &Region) -> std::ops::Range<usize> {
    let start = offset(region.tile, region.address);
    start..start + region.bytes as usize
}

/// The memory of the tile that is so many after the first of `memory`.
pub fn of_tile(memory: &[u8], tile: u32) -> &Bytes {
    memory[tile as usize * STRIDE..].first_chunk().expect("the stride covers a tile")
}

/// Copies `regions`, one after another, into `buffer`, which is as long as they are together.
pub fn gather(memory: &[u8], regions: &[Region], mut buffer: &mut [u8]) {
    for region in regions {
        let piece;
        (piece, buffer) = buffer.split_at_mut(region.bytes as usize);
        piece.copy_from_slice(&memory[range(region)]);
    }
}

/// The same, onto the end of `buffer`.
pub fn append(memory: &[u8], regions: &[Region], buffer: &mut Vec<u8>) {
    regions.iter().for_each(|region| buffer.extend_from_slice(&memory[range(region)]));
}

/// How long `regions` are together.
pub fn bytes(regions: &[Region]) -> usize {
    regions.iter().map(|region| region.bytes as usize).sum()
}

/// The reverse of [`gather`].
pub fn scatter(memory: &mut [u8], regions: &[Region], mut buffer: &[u8]) {
    for region in regions {
        let piece;
        (piece, buffer) = buffer.split_at(region.bytes as usize);
        memory[range(region)].copy_from_slice(piece);
    }
}
