//! Asks early for what a pass over the tiles will need. Each tile's registers and memory are on
//! pages of their own, which a short piece of work would wait for.

use crate::compute::Slot;
use tremula_image::{LaunchKind, TileWork};
use tremula_isa::memory_map::BASE;
use tremula_tile::{STRIDE, Tile, prefetch_line};

#[inline(always)]
pub fn whole<T>(value: &T) {
    let start = (&raw const *value).cast::<u8>();
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch_line(start.wrapping_add(offset)));
}

/// Any `address` of the tile that is so many after the first of `memory`.
#[inline(always)]
pub fn address(memory: &[u8], position: usize, address: u32) {
    prefetch_line(
        memory.as_ptr().wrapping_add(position * STRIDE + address.wrapping_sub(BASE) as usize),
    );
}

/// For a tile that is about to start `work`.
#[inline]
pub fn start(work: &TileWork, slot: &Slot, memory: &[u8], position: usize) {
    if let Some(launch) = work.launches.first() {
        address(memory, position, launch.state);
        slot.tile.iter().flat_map(|tile| tile.first_touched()).for_each(prefetch_line);
        if launch.kind != LaunchKind::Worker || work.launches.len() > 1 {
            slot.tile.iter().for_each(|tile| tile.concurrent_state().for_each(prefetch_line));
        }
    }
}

/// For one that has paused.
#[inline]
pub fn state(work: &TileWork, slot: &Slot) {
    prefetch_line(work.launches.as_ptr());
    if let Some(tile) = &slot.tile {
        tile.resumed_state().into_iter().for_each(prefetch_line);
    }
}

/// What that [`state`] points to.
#[inline]
pub fn resumption(tile: &Tile, memory: &[u8], position: usize) {
    tile.resumed_addresses().into_iter().for_each(|one| address(memory, position, one));
}
