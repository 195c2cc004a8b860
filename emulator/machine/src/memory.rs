//! The memory of all tiles, in one range that the host commits as it is touched.

use crate::Error;
use memmap2::{MmapMut, MmapOptions};
use tremula_image::{Executable, Region};
use tremula_isa::memory_map::{BASE, SIZE};

/// Skewed, so that one address on many tiles does not fall into one set of the host's caches.
pub const STRIDE: usize = SIZE as usize + 4096 + 64;

/// Where `address` of `tile` lies in the range.
pub fn offset(tile: u32, address: u32) -> usize {
    tile as usize * STRIDE + (address - BASE) as usize
}

pub fn range(region: &Region) -> std::ops::Range<usize> {
    let start = offset(region.tile, region.address);
    start..start + region.bytes as usize
}

/// The memory of a device that has just loaded `executable`.
pub fn load(executable: &Executable) -> Result<MmapMut, Error> {
    let refused = |error: std::io::Error| Error::Resources {
        what: "address space for the tiles",
        reason: error.to_string(),
    };
    let mut memory = MmapOptions::new()
        .len(executable.tiles.len() * STRIDE)
        .no_reserve_swap()
        .map_anon()
        .map_err(refused)?;
    // With huge pages, touching a byte on each tile would commit them all. A kernel that has none
    // refuses the advice, which is as good.
    #[cfg(target_os = "linux")]
    memory.advise(memmap2::Advice::NoHugePage).ok();
    for (tile, content) in (0..).zip(&executable.tiles) {
        let image = content.image.map(|index| &executable.images[index as usize]);
        let shared = image
            .into_iter()
            .flat_map(|image| [(BASE, &image.code), (image.data_address, &image.data)]);
        for (address, bytes) in
            shared.chain(content.data.iter().map(|segment| (segment.address, &segment.bytes)))
        {
            memory[offset(tile, address)..][..bytes.len()].copy_from_slice(bytes);
        }
    }
    Ok(memory)
}

/// Copies `regions`, one after another, into `buffer`, which is as long as they are together.
pub fn gather(memory: &[u8], regions: &[Region], mut buffer: &mut [u8]) {
    for region in regions {
        let piece;
        (piece, buffer) = buffer.split_at_mut(region.bytes as usize);
        piece.copy_from_slice(&memory[range(region)]);
    }
}

/// The reverse of [`gather`].
pub fn scatter(memory: &mut [u8], regions: &[Region], mut buffer: &[u8]) {
    for region in regions {
        let piece;
        (piece, buffer) = buffer.split_at(region.bytes as usize);
        memory[range(region)].copy_from_slice(piece);
    }
}
