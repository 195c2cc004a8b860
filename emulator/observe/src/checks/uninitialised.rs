//! Follows undefined bytes between compute sets: through exchange, and to and from the host.

use super::shadow::{MAX_USES, Origin, Shadow};
use crate::atlas::Atlas;
use crate::scene::frame;
use crate::{Fault, FaultKind, Related, Site};
use rustc_hash::FxHashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use tremula_image::{Exchange, Executable, Region};
use tremula_isa::WORKERS;
use tremula_isa::memory_map::BASE;

/// The places that first computed with undefined bytes.
#[derive(Default)]
struct Uses {
    /// Each with its compute set.
    sites: Vec<(Site, usize)>,
    /// By tile, compute set and address.
    known: FxHashMap<(u32, usize, u32), usize>,
}

pub struct Uninitialised {
    shadows: Vec<Mutex<Option<Shadow>>>,
    uses: Mutex<Uses>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only code, globals, vertex state and initial values are defined at first.
fn at_load(executable: &Executable, tile: u32) -> Shadow {
    let (mut shadow, content) = (Shadow::new(tile), &executable.tiles[tile as usize]);
    if let Some(image) = content.image.map(|index| &executable.images[index as usize]) {
        shadow.define(BASE, image.code.len() as u32);
        shadow.define(image.data_address, image.stack(WORKERS).start - image.data_address);
    }
    content
        .data
        .iter()
        .for_each(|segment| shadow.define(segment.address, segment.bytes.len() as u32));
    shadow
}

impl Uninitialised {
    pub fn new(executable: &Executable) -> Uninitialised {
        let shadows = executable.tiles.iter().map(|_| Mutex::default()).collect();
        Uninitialised { shadows, uses: Mutex::default() }
    }

    pub fn with_shadow<T>(
        &self,
        atlas: &Atlas,
        tile: u32,
        work: impl FnOnce(&mut Shadow) -> T,
    ) -> T {
        work(
            lock(&self.shadows[tile as usize])
                .get_or_insert_with(|| at_load(&atlas.executable, tile)),
        )
    }

    /// `origin`, with the instruction at `place` as its first use unless it has one.
    pub fn used(
        &self,
        origin: Origin,
        place: (u32, usize, u32),
        site: impl FnOnce() -> Site,
    ) -> Origin {
        if origin.first_use().is_some() {
            return origin;
        }
        let Uses { sites, known } = &mut *lock(&self.uses);
        if !known.contains_key(&place) && sites.len() < MAX_USES {
            known.insert(place, sites.len());
            sites.push((site(), place.1));
        }
        known.get(&place).map_or(origin, |index| origin.used_at(*index))
    }

    pub fn define(&self, atlas: &Atlas, regions: &[Region]) {
        for region in regions {
            self.with_shadow(atlas, region.tile, |shadow| {
                shadow.define(region.address, region.bytes)
            });
        }
    }

    /// The state of each byte of `region`, unless all are defined.
    fn bytes(
        &self,
        atlas: &Atlas,
        &Region { tile, address, bytes }: &Region,
    ) -> Option<Vec<Option<Origin>>> {
        self.with_shadow(atlas, tile, |shadow| {
            let each = (address..address + bytes).map(|address| shadow.byte(address));
            (!shadow.is_defined(address, bytes)).then(|| each.collect())
        })
    }

    pub fn exchange(&self, atlas: &Atlas, exchange: &Exchange) {
        let messages = || exchange.messages.iter();
        let sent: Vec<_> = messages().map(|message| self.bytes(atlas, &message.source)).collect();
        for (message, sent) in messages().zip(&sent) {
            for to in &message.destinations {
                self.with_shadow(atlas, to.tile, |shadow| match sent {
                    None => shadow.define(to.address, message.source.bytes),
                    Some(bytes) => {
                        (to.address..).zip(bytes).for_each(|(at, byte)| shadow.set_byte(at, *byte))
                    }
                });
            }
        }
    }

    /// A fault for each origin among `regions`, where `use_is` what happens to them. Bytes that
    /// were only ever moved may be padding, and count only if `copies_count`.
    pub fn examine<'a>(
        &'a self,
        atlas: &'a Atlas,
        regions: &'a [Region],
        (use_is, copies_count): (&'a str, bool),
    ) -> impl Iterator<Item = Fault> {
        let origins =
            regions.iter().flat_map(|region| self.bytes(atlas, region)).flatten().flatten();
        let mut seen = rustc_hash::FxHashSet::default();
        let origins = origins.filter(move |origin| copies_count || origin.first_use().is_some());
        origins
            .filter(move |origin| seen.insert(origin.first_use()))
            .map(move |origin| self.fault(atlas, origin, use_is, None))
    }

    /// `site` is where `use_is` what happens to bytes of `origin`, if that is on a tile.
    pub fn fault(
        &self,
        atlas: &Atlas,
        origin: Origin,
        use_is: &str,
        site: Option<(Site, usize)>,
    ) -> Fault {
        let first_use = origin.first_use().map(|index| lock(&self.uses).sites[index].clone());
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
        if let Some(image) = atlas.image(tile).filter(|_| is_frame) {
            let message =
                format!("it came from a local variable on tile {tile}, in the frame opened at");
            related.push(Related { message, frame: Some(frame(image, address)) });
        } else {
            let is_here = fault.site.as_ref().is_some_and(|site| site.tile == tile);
            (fault.address, fault.variable) =
                (Some(address), atlas.describe(tile, address, set.filter(|_| is_here)));
            let what = fault.variable.as_deref().unwrap_or("memory that holds no variable");
            let message = format!("it came from {what} on tile {tile}, which nothing had written");
            related.push(Related { message, frame: None });
        }
        Fault { related, ..fault }
    }
}
