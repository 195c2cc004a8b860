//! Follows undefined bytes between compute sets: through exchange, and to and from the host.

use super::shadow::{DEFINED, MAX_USES, Origin, Shadow, span, words};
use crate::symboliser::Symboliser;
use crate::task_info::frame;
use crate::{Fault, FaultKind, Related, Site, lock};
use memmap2::MmapMut;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use tremula_image::{CopyJob, Exchange, Executable, Gather, Region, Spread, Stride};
use tremula_isa::WORKERS;
use tremula_isa::memory_map::{BASE, END};
use tremula_jit::{Words, word_index};
use tremula_tile::Bytes;

/// The places that first computed with undefined bytes.
#[derive(Default)]
struct Uses {
    sites: Vec<(Site, Place)>,
    known: FxHashMap<Place, usize>,
}

/// A tile, a compute set and an address.
type Place = (u32, usize, u32);

/// What is known of the bytes of some regions, on its way to another process.
#[derive(Default, Serialize, Deserialize)]
pub struct Shadows {
    /// For each region, the cells of its words, or none if all are defined.
    cells: Vec<Vec<u64>>,
    /// The first uses that those name, by their indices where they came from.
    uses: BTreeMap<usize, (Site, Place)>,
}

/// Which bytes of a region have been written: the cells of its words, or none if all have.
#[derive(Default)]
pub struct Definedness(Vec<u64>);

pub struct Uninitialised {
    /// The cells of each tile, once it has been touched. A mapping is committed as it is used.
    shadows: Vec<Mutex<Option<MmapMut>>>,
    uses: Mutex<Uses>,
    /// The cells that an exchange sends, kept for the next.
    staging: Mutex<Vec<u64>>,
}

/// Only code, globals, vertex state and initial values are defined at first.
fn load(executable: &Executable, shadow: Shadow) {
    let content = &executable.tiles[shadow.tile as usize];
    if let Some(image) = content.image.map(|index| &executable.images[index as usize]) {
        shadow.define(BASE, image.code.len() as u32);
        shadow.define(image.data_address, image.stack(WORKERS).start - image.data_address);
    }
    content
        .data
        .iter()
        .for_each(|segment| shadow.define(segment.address, segment.bytes.len() as u32));
}

/// Gives the bytes from `address` on the state of `source`, whose words have these `cells`.
fn deliver(shadow: Shadow, address: u32, source: &Region, cells: &[u64]) {
    if (address | source.address | source.bytes).is_multiple_of(4) {
        let places = shadow.cells[span(address, source.bytes)].iter();
        return places.zip(cells).for_each(|(place, cell)| place.set(*cell));
    } else if address % 4 == source.address % 4 {
        let words = words(address, source.bytes).zip(cells);
        return words.for_each(|((word, bytes), cell)| shadow.write(word, bytes, *cell));
    }
    for (to, from) in (address..address + source.bytes).zip(source.address % 4..) {
        let cell = cells[from as usize / 4];
        let cell = if cell >> (from % 4) & 1 == 0 { cell & !DEFINED } else { DEFINED };
        shadow.write(word_index(to), 1 << (to % 4), cell);
    }
}

/// The same for a gather, whose source has been staged in `cells` from these `starts`.
fn deliver_gather(
    shadow: Shadow,
    address: u32,
    gather: &Gather,
    (spread, starts): (&Spread, &[Option<usize>]),
    cells: &[u64],
) {
    Stride::for_each_run(&gather.strides, &mut |from, to| {
        let address = address.wrapping_add_signed(to as i32);
        if starts.is_empty() {
            return shadow.define(address, gather.bytes);
        }
        spread.for_each_part(gather.run(from), |index, part, skipped| match starts[index] {
            None => shadow.define(address + skipped, part.bytes),
            Some(start) => {
                let word = word_index(part.address) - word_index(spread.regions[index].address);
                deliver(shadow, address + skipped, &part, &cells[start + word..])
            }
        })
    })
}

impl Uninitialised {
    pub fn new(executable: &Executable) -> Uninitialised {
        let shadows = executable.tiles.iter().map(|_| Mutex::default()).collect();
        Uninitialised { shadows, uses: Mutex::default(), staging: Mutex::default() }
    }

    pub fn with_shadow<T>(
        &self,
        symboliser: &Symboliser,
        tile: u32,
        work: impl FnOnce(Shadow) -> T,
    ) -> T {
        let mut cells = lock(&self.shadows[tile as usize]);
        let is_new = cells.is_none();
        let map =
            || MmapMut::map_anon(size_of::<Words<u64>>()).expect("the host has addresses left");
        let cells: &mut [u64] = bytemuck::cast_slice_mut(cells.get_or_insert_with(map));
        let cells = Cell::from_mut(cells).as_slice_of_cells();
        let shadow = Shadow { tile, cells: cells.try_into().expect("there is one for each word") };
        if is_new {
            load(&symboliser.executable, shadow);
        }
        work(shadow)
    }

    /// The index of the use at a tile, a compute set and an address, unless there are too many.
    pub fn use_at(&self, place: Place, site: impl FnOnce() -> Site) -> Option<usize> {
        let Uses { sites, known } = &mut *lock(&self.uses);
        if !known.contains_key(&place) && sites.len() < MAX_USES {
            known.insert(place, sites.len());
            sites.push((site(), place));
        }
        known.get(&place).copied()
    }

    pub fn define(&self, symboliser: &Symboliser, regions: &[Region]) {
        for region in regions {
            self.with_shadow(symboliser, region.tile, |shadow| {
                shadow.define(region.address, region.bytes)
            });
        }
    }

    /// Adds to `cells` those of the words that `region` touches, unless all are defined.
    fn read(&self, symboliser: &Symboliser, region: &Region, cells: &mut Vec<u64>) -> bool {
        let words = span(region.address, region.bytes);
        self.with_shadow(symboliser, region.tile, |shadow| {
            let is_tainted = !shadow.are_defined(words.clone());
            if is_tainted {
                let start = cells.len();
                cells.resize(start + words.len(), 0);
                shadow.read(words.start, &mut cells[start..]);
            }
            is_tainted
        })
    }

    pub fn exchange(&self, symboliser: &Symboliser, exchange: &Exchange) {
        let cells = &mut *lock(&self.staging);
        cells.clear();
        let mut tainted = Vec::new();
        for message in &exchange.messages {
            message.for_each_run(|source, _| tainted.push(self.read(symboliser, &source, cells)));
        }
        let staged =
            Vec::from_iter(exchange.sources.iter().map(|all| self.stage(symboliser, all, cells)));
        let (mut rest, mut tainted) = (&cells[..], tainted.into_iter());
        for message in &exchange.messages {
            message.for_each_run(|source, by| {
                let words = span(source.address, source.bytes).len();
                let sent =
                    if tainted.next() == Some(true) { rest.split_off(..words) } else { None };
                for to in &message.destinations {
                    let address = to.address.wrapping_add_signed(by);
                    self.with_shadow(symboliser, to.tile, |shadow| match sent {
                        None => shadow.define(address, source.bytes),
                        Some(cells) => deliver(shadow, address, &source, cells),
                    });
                }
            });
        }
        let spreads = exchange.spreads();
        for gather in &exchange.gathers {
            let source = (&spreads[gather.source as usize], &staged[gather.source as usize][..]);
            for to in &gather.destinations {
                self.with_shadow(symboliser, to.tile, |shadow| {
                    deliver_gather(shadow, to.address, gather, source, cells)
                });
            }
        }
    }

    /// Adds the cells of `regions` to `cells`, and gives where those of each start. Those that are
    /// defined have none, and if all are, the list is empty.
    fn stage(
        &self,
        symboliser: &Symboliser,
        regions: &[Region],
        cells: &mut Vec<u64>,
    ) -> Vec<Option<usize>> {
        let read = |region| Some(cells.len()).filter(|_| self.read(symboliser, region, cells));
        let starts = Vec::from_iter(regions.iter().map(read));
        if starts.iter().any(Option::is_some) { starts } else { Vec::new() }
    }

    /// Follows the copy vertex whose state is at `state` in the `memory` of `tile`.
    pub fn copy_vertex(&self, symboliser: &Symboliser, (tile, memory): (u32, &Bytes), state: u32) {
        let table = memory.get(state.wrapping_sub(BASE) as usize..).unwrap_or_default();
        let mut words = table.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        // A codelet may have overwritten the table, and then the vertex has faulted or gone astray.
        let Some((kernel, jobs)) = CopyJob::read_table(&mut words) else { return };
        let mut cells = Vec::new();
        self.with_shadow(symboliser, tile, |shadow| {
            let mut copy = |address: u32, to: u32, bytes: u32| {
                if [address, to]
                    .iter()
                    .all(|start| (BASE..=END.saturating_sub(bytes)).contains(start))
                {
                    let words = span(address, bytes);
                    cells.resize(words.len(), 0);
                    shadow.read(words.start, &mut cells);
                    deliver(shadow, to, &Region { tile, address, bytes }, &cells);
                }
            };
            jobs.iter().for_each(|job| job.for_each_run(kernel, &mut copy));
        });
    }

    pub fn definedness(&self, symboliser: &Symboliser, region: &Region) -> Definedness {
        let mut cells = Vec::new();
        self.read(symboliser, region, &mut cells);
        Definedness(cells)
    }

    pub fn export(&self, symboliser: &Symboliser, regions: &[Region]) -> Shadows {
        let cells = Vec::from_iter(regions.iter().map(|one| self.definedness(symboliser, one).0));
        let (sites, mut uses) = (&lock(&self.uses).sites, BTreeMap::new());
        for index in cells.iter().flatten().filter_map(|cell| Origin(*cell).first_use()) {
            if let Some(site) = sites.get(index) {
                uses.entry(index).or_insert_with(|| site.clone());
            }
        }
        Shadows { cells, uses }
    }

    /// Makes the words of `regions` as they were where `shadows` was exported.
    pub fn import(&self, symboliser: &Symboliser, regions: &[Region], shadows: Shadows) {
        let adopt = |(theirs, (site, place))| (theirs, self.use_at(place, || site));
        let ours = FxHashMap::from_iter(shadows.uses.into_iter().map(adopt));
        for (region, cells) in regions.iter().zip(shadows.cells) {
            self.with_shadow(symboliser, region.tile, |shadow| {
                let words = span(region.address, region.bytes);
                shadow.fill(words.clone(), DEFINED);
                for (place, cell) in shadow.cells[words].iter().zip(cells.into_iter().map(Origin)) {
                    let own = cell.first_use().and_then(|theirs| ours.get(&theirs));
                    place.set(own.map_or(cell, |index| cell.with_first_use(*index)).0);
                }
            });
        }
    }

    /// Without `kept`, nothing has written it.
    pub fn restore(&self, symboliser: &Symboliser, region: &Region, kept: Option<&Definedness>) {
        self.with_shadow(symboliser, region.tile, |shadow| match kept {
            Some(Definedness(cells)) if cells.is_empty() => {
                shadow.define(region.address, region.bytes)
            }
            Some(Definedness(cells)) => deliver(shadow, region.address, region, cells),
            None => shadow.forget(region.address..region.address + region.bytes, None),
        });
    }

    /// The origin of each word of `region` that has an undefined byte in it.
    fn origins(
        &self,
        symboliser: &Symboliser,
        region: &Region,
    ) -> impl Iterator<Item = Origin> + use<> {
        let mut cells = Vec::new();
        self.read(symboliser, region, &mut cells);
        let words = cells.into_iter().zip(words(region.address, region.bytes));
        words
            .filter(|(cell, (_, bytes))| !*cell as u8 & bytes != 0)
            .map(|(cell, _)| Origin(cell & !DEFINED))
    }

    /// A fault for each origin among `regions`, where `use_is` what happens to them. Bytes that
    /// were only ever moved may be padding, and count only if `copies_count`.
    pub fn examine<'a>(
        &'a self,
        symboliser: &'a Symboliser,
        regions: &'a [Region],
        (use_is, copies_count): (&'a str, bool),
    ) -> impl Iterator<Item = Fault> {
        let origins = regions.iter().flat_map(|region| self.origins(symboliser, region));
        let mut seen = rustc_hash::FxHashSet::default();
        let origins = origins.filter(move |origin| copies_count || origin.first_use().is_some());
        origins
            .filter(move |origin| seen.insert(origin.first_use()))
            .map(move |origin| self.fault(symboliser, origin, use_is, None))
    }

    /// `site` is where `use_is` what happens to bytes of `origin`, if that is on a tile.
    pub fn fault(
        &self,
        symboliser: &Symboliser,
        origin: Origin,
        use_is: &str,
        site: Option<(Site, usize)>,
    ) -> Fault {
        let first_use = origin.first_use().map(|index| lock(&self.uses).sites[index].clone());
        let first_use = first_use.map(|(site, (_, set, _))| (site, set));
        let set = first_use.as_ref().or(site.as_ref()).map(|site| site.1);
        let [first_use, site] = [first_use, site].map(|site| Some(site?.0));
        let mut related = Vec::new();
        let (message, site) = match (first_use, site) {
            (Some(first), Some(last))
                if first.source() != last.source() || first.source().is_none() =>
            {
                let frame = last
                    .backtrace
                    .iter()
                    .find(|frame| frame.source.is_some())
                    .or(last.backtrace.first());
                let message =
                    format!("the result {use_is} in vertex {} on tile {}", last.vertex, last.tile);
                related.push(Related { message, frame: frame.cloned() });
                ("computed with uninitialised data".into(), Some(first))
            }
            (Some(first), None) => {
                (format!("computed with uninitialised data, and the result {use_is}"), Some(first))
            }
            (_, last) => (format!("uninitialised data {use_is}"), last),
        };
        let mut fault = Fault::new(FaultKind::UninitialisedUse, message, site);
        let (tile, address, is_frame) = origin.source();
        if let Some(image) = symboliser.image(tile).filter(|_| is_frame) {
            let message =
                format!("it came from a local variable on tile {tile}, in the frame opened at");
            related.push(Related { message, frame: Some(frame(image, address)) });
        } else {
            let is_here = fault.site.as_ref().is_some_and(|site| site.tile == tile);
            (fault.address, fault.variable) =
                (Some(address), symboliser.describe(tile, address, set.filter(|_| is_here)));
            let what = fault.variable.as_deref().unwrap_or("memory that holds no variable");
            let message = format!("it came from {what} on tile {tile}, which nothing had written");
            related.push(Related { message, frame: None });
        }
        Fault { related, ..fault }
    }
}
