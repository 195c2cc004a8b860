//! The gathers of an exchange. Their sources are first laid out in one piece.

use crate::memory;
use crate::ranks::Border;
use rayon::prelude::*;
use std::ops::Range;
use tremula_image::{Exchange, Gather, Location, Stride};
use tremula_tile::STRIDE;

#[derive(Default)]
pub struct Gathers {
    /// Where each source starts in the staging buffer, counted from where the first does.
    starts: Vec<usize>,
    /// Each destination with the index of its gather, by tile.
    deliveries: Vec<(Location, usize)>,
    /// What other ranks send: where it is in the staging buffer, its source, and its offset there.
    parcels: Vec<(Range<usize>, u32, u64)>,
}

impl Gathers {
    pub fn new(exchange: &Exchange, parcels: Vec<(Range<usize>, u32, u64)>) -> Gathers {
        let sizes = exchange.sources.iter().map(|regions| memory::bytes(regions));
        let gathers = exchange.gathers.iter().enumerate();
        let mut deliveries = Vec::from_iter(
            gathers.flat_map(|(index, one)| one.destinations.iter().map(move |&to| (to, index))),
        );
        deliveries.sort_by_key(|(to, _)| to.tile);
        Gathers {
            starts: sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size))).collect(),
            deliveries,
            parcels,
        }
    }

    /// Appends the sources to `staging`.
    pub fn stage(
        &self,
        exchange: &Exchange,
        border: &Border,
        memory: &[u8],
        staging: &mut Vec<u8>,
    ) {
        let (first, regions) = (staging.len(), || exchange.sources.iter().flatten());
        staging.reserve(regions().map(|region| region.bytes as usize).sum());
        for region in regions() {
            match border.is_foreign(region) {
                true => staging.resize(staging.len() + region.bytes as usize, 0),
                false => staging.extend_from_slice(&memory[memory::range(region)]),
            }
        }
        for (arrived, source, offset) in self.parcels.iter().cloned() {
            staging.copy_within(arrived, first + self.starts[source as usize] + offset as usize);
        }
    }

    /// `staged` starts with what [`Gathers::stage`] appended.
    pub fn deliver(&self, exchange: &Exchange, staged: &[u8], memory: &mut [u8]) {
        let Some((last, _)) = self.deliveries.last() else { return };
        let tiles = memory.par_chunks_mut(STRIDE).take(last.tile as usize + 1).with_min_len(32);
        tiles.enumerate().for_each(|(tile, memory)| {
            let own = &self.deliveries
                [self.deliveries.partition_point(|(to, _)| (to.tile as usize) < tile)..];
            for &(to, index) in own.iter().take_while(|(to, _)| to.tile as usize == tile) {
                let gather = &exchange.gathers[index];
                let source =
                    &staged[self.starts[gather.source as usize] + gather.offset as usize..];
                // Sizes that are known when this is compiled move without a call.
                match gather.bytes {
                    2 => copy(gather, 2, source, memory, to),
                    4 => copy(gather, 4, source, memory, to),
                    8 => copy(gather, 8, source, memory, to),
                    bytes => copy(gather, bytes as usize, source, memory, to),
                }
            }
        });
    }
}

#[inline(always)]
fn copy(gather: &Gather, bytes: usize, source: &[u8], tile: &mut [u8], start: Location) {
    let (inner, outer) =
        gather.strides.split_last().unwrap_or((&Stride { count: 1, from: 0, to: 0 }, &[]));
    let mut rows = Vec::new();
    Stride::for_each_run(outer, &mut |from, to| {
        rows.push((from as usize, memory::offset(0, start.address).wrapping_add(to as usize)))
    });
    for (mut from, mut to) in rows {
        for _ in 0..inner.count {
            tile[to..to + bytes].copy_from_slice(&source[from..from + bytes]);
            (from, to) = (from + inner.from as usize, to.wrapping_add_signed(inner.to as isize));
        }
    }
}
