//! Makes the memory of a device, holding each image as few times as it can.

use crate::Error;
use crate::memory::offset;
use memmap2::{Advice, MmapMut, MmapOptions};
use rustc_hash::FxHashMap;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::mm::{MapFlags, ProtFlags, mmap};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use tremula_image::{Executable, Image, TileMemory};
use tremula_isa::memory_map::BASE;
use tremula_tile::{STRIDE, Tile};

/// A workload that needs less is not worth the time of asking the host.
const TRIFLE: u64 = 32 << 20;

/// The bytes of one of the host's pages, which on ARM may be 4, 16 or 64 KiB.
fn page() -> u64 {
    rustix::param::page_size() as u64
}

/// Tiles that are mapped from one template. A mapping for each tile would pass the kernel's limit,
/// and so many strides are a whole number of pages.
fn group_tiles() -> usize {
    page() as usize >> STRIDE.trailing_zeros()
}

fn group_bytes() -> usize {
    group_tiles() * STRIDE
}

/// The memory of a device that has just loaded `executable` onto the tiles that this process has
/// for its `own`, unless running those could need more than `limit` bytes, or than the host has free.
pub fn memory(
    executable: &Executable,
    own: Range<u32>,
    limit: Option<u64>,
) -> Result<MmapMut, Error> {
    let own = own.start as usize..own.end as usize;
    let groups = Groups::of(executable, &own);
    let needed = groups.template_bytes() + executable.tiles[own].iter().map(own_bytes).sum::<u64>();
    let limit = limit.unwrap_or_else(|| if needed < TRIFLE { TRIFLE } else { free_bytes() });
    if needed > limit {
        let (needed, limit) = (needed.div_ceil(1 << 20), limit >> 20);
        return Err(Error::Resources {
            what: "memory for the tiles",
            reason: format!(
                "they need {needed} MiB and {limit} MiB are available; TREMULA_MAX_MEMORY sets \
                 another limit, in MiB"
            ),
        });
    }
    let mut memory = groups.map().map_err(|error| Error::Resources {
        what: "address space for the tiles",
        reason: error.to_string(),
    })?;
    for (tile, content) in (0..).zip(&executable.tiles) {
        for segment in &content.data {
            let start = offset(tile, segment.address);
            memory[start..][..segment.bytes.len()].copy_from_slice(&segment.bytes);
        }
    }
    Ok(memory)
}

fn free_bytes() -> u64 {
    let mut host = sysinfo::System::new();
    host.refresh_memory();
    let in_container =
        host.cgroup_limits().map(|limit| limit.total_memory.saturating_sub(limit.rss));
    (host.available_memory() + host.free_swap()).min(in_container.unwrap_or(u64::MAX))
}

/// What a tile costs the host once it has written all its variables.
fn own_bytes(tile: &TileMemory) -> u64 {
    let (mut bytes, mut end) = (0, 0);
    // Temporaries overlap.
    for placement in &tile.placements {
        let last = placement.address + placement.bytes;
        bytes += u64::from(last.saturating_sub(placement.address.max(end)));
        end = end.max(last);
    }
    let registers_and_stacks = tile.image.map_or(0, |_| size_of::<Tile>() as u64 + page());
    bytes.next_multiple_of(page()) + registers_and_stacks
}

/// The groups of tiles, by the images that their tiles hold.
struct Groups<'a> {
    executable: &'a Executable,
    alike: FxHashMap<Vec<Option<u32>>, Vec<usize>>,
}

impl<'a> Groups<'a> {
    fn of(executable: &'a Executable, own: &Range<usize>) -> Self {
        let mut alike: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (group, tiles) in executable.tiles.chunks(group_tiles()).enumerate() {
            let numbered = (group * group_tiles()..).zip(tiles);
            let images =
                numbered.map(|(number, tile)| tile.image.filter(|_| own.contains(&number)));
            alike.entry(images.collect()).or_default().push(group);
        }
        Groups { executable, alike }
    }

    /// What a group with `images` holds at first, and at which offsets.
    fn pieces(&self, images: &[Option<u32>]) -> Vec<(usize, &'a [u8])> {
        let images = (0..).zip(images).filter_map(|(tile, index)| Some((tile, (*index)? as usize)));
        let pieces = images.flat_map(|(tile, index)| {
            let Image { code, data, data_address, .. } = &self.executable.images[index];
            [(offset(tile, BASE), &code[..]), (offset(tile, *data_address), &data[..])]
        });
        pieces.filter(|(_, bytes)| !bytes.is_empty()).collect()
    }

    fn template_bytes(&self) -> u64 {
        let pieces = self.alike.keys().flat_map(|images| self.pieces(images));
        pieces.map(|(_, bytes)| (bytes.len() as u64).next_multiple_of(page())).sum()
    }

    fn map(&self) -> io::Result<MmapMut> {
        let bytes = self.executable.tiles.len().div_ceil(group_tiles()) * group_bytes();
        let mut memory = MmapOptions::new().len(bytes).no_reserve_swap().map_anon()?;
        for (images, groups) in &self.alike {
            let pieces = self.pieces(images);
            let places =
                groups.iter().map(|group| group * group_bytes()..(group + 1) * group_bytes());
            if groups.len() > 1 && !pieces.is_empty() {
                let template = template(&pieces)?;
                places.into_iter().try_for_each(|place| overlay(&mut memory[place], &template))?;
                continue;
            }
            for place in places {
                for &(offset, bytes) in &pieces {
                    memory[place.start + offset..][..bytes.len()].copy_from_slice(bytes);
                }
            }
        }
        // With huge pages, touching a byte on each tile would commit them all. A kernel that has none
        // refuses the advice, which is as good.
        memory.advise(Advice::NoHugePage).ok();
        Ok(memory)
    }
}

fn template(pieces: &[(usize, &[u8])]) -> io::Result<File> {
    let file = File::from(memfd_create("tremula tiles", MemfdFlags::CLOEXEC)?);
    file.set_len(group_bytes() as u64)?;
    pieces.iter().try_for_each(|(offset, bytes)| file.write_all_at(bytes, *offset as u64))?;
    Ok(file)
}

/// Makes `pages` a copy of `template` that takes room only where it is written.
fn overlay(pages: &mut [u8], template: &File) -> io::Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: this replaces whole pages, which we hold exclusively, with as many that are just as
    // readable and writable. The template is as long, and nothing changes it afterwards.
    unsafe { mmap(pages.as_mut_ptr().cast(), pages.len(), access, flags, template, 0) }?;
    Ok(())
}
