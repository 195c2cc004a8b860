//! Asks early for what a pass over the tiles will need. Each tile's registers and memory are on
//! pages of their own, which a short piece of work would wait for.

use crate::compute::Slot;
use crate::memory::STRIDE;
use tremula_image::{LaunchKind, TileWork};
use tremula_isa::memory_map::BASE;
use tremula_tile::Tile;

#[inline(always)]
#[allow(unused_variables, reason = "only x86 hosts prefetch")]
pub fn line<T>(place: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch of any address is harmless, and every x86-64 host has the instruction.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast())
    }
}

#[inline(always)]
pub fn whole<T>(value: &T) {
    let start = (&raw const *value).cast::<u8>();
    (0..size_of::<T>()).step_by(64).for_each(|offset| line(start.wrapping_add(offset)));
}

/// Any `address` of the tile that is so many after the first of `memory`.
#[inline(always)]
pub fn address(memory: &[u8], position: usize, address: u32) {
    line(memory.as_ptr().wrapping_add(position * STRIDE + address.wrapping_sub(BASE) as usize));
}

/// For a tile that is about to start `work`.
#[inline]
pub fn start(work: &TileWork, slot: &Slot, memory: &[u8], position: usize) {
    if let Some(launch) = work.launches.first() {
        address(memory, position, launch.state);
        slot.tile.iter().flat_map(|tile| tile.first_touched()).for_each(line);
        if launch.kind != LaunchKind::Worker || work.launches.len() > 1 {
            slot.tile.iter().for_each(|tile| tile.concurrent_state().for_each(line));
        }
    }
}

/// For one that has paused.
#[inline]
pub fn state(work: &TileWork, slot: &Slot) {
    line(work.launches.as_ptr());
    if let Some(tile) = &slot.tile {
        tile.resumed_state().into_iter().for_each(line);
    }
}

/// What that [`state`] points to.
#[inline]
pub fn resumption(tile: &Tile, memory: &[u8], position: usize) {
    tile.resumed_addresses().into_iter().for_each(|one| address(memory, position, one));
}
