//! Turns copies into messages.

use rustc_hash::FxHashMap;
use tremula_image::{Location, Message, Region};

/// The copies of one exchange phase. Those with the same source become one multicast message.
#[derive(Default)]
pub struct Copies {
    messages: Vec<Message>,
    by_source: FxHashMap<Region, usize>,
}

impl Copies {
    /// Copies the bytes of `from` to those of `to`, which must be equally many.
    pub fn add(&mut self, from: &[Region], to: &[Region]) {
        let mut targets = to.iter().copied();
        let mut target = Region { tile: 0, address: 0, bytes: 0 };
        for mut source in from.iter().copied() {
            while source.bytes > 0 {
                if target.bytes == 0 {
                    target = targets.next().expect("both sides of a copy have the same size");
                }
                let bytes = source.bytes.min(target.bytes);
                self.send(
                    Region { bytes, ..source },
                    Location { tile: target.tile, address: target.address },
                );
                for side in [&mut source, &mut target] {
                    (side.address, side.bytes) = (side.address + bytes, side.bytes - bytes);
                }
            }
        }
    }

    fn send(&mut self, source: Region, destination: Location) {
        if (source.tile, source.address) == (destination.tile, destination.address) {
            return;
        }
        let index = *self.by_source.entry(source).or_insert(self.messages.len());
        match self.messages.get_mut(index) {
            Some(message) => message.destinations.push(destination),
            None => self.messages.push(Message { source, destinations: vec![destination] }),
        }
    }

    pub fn into_messages(self) -> Vec<Message> {
        self.messages
    }
}

/// The phases that fill `to` with the one element at `from`. The first sends it to the start of
/// each region, and each later one doubles what is there, so no plan grows with the elements.
pub fn fill(from: Region, to: &[Region]) -> Vec<Vec<Message>> {
    let mut first = Copies::default();
    to.iter().for_each(|&region| first.add(&[from], &[Region { bytes: from.bytes, ..region }]));
    let mut phases = vec![first.into_messages()];
    let mut done = from.bytes;
    while to.iter().any(|region| region.bytes > done) {
        let mut copies = Copies::default();
        for &region in to.iter().filter(|region| region.bytes > done) {
            let source = Region { bytes: done.min(region.bytes - done), ..region };
            copies.add(&[source], &[Region { address: region.address + done, ..source }]);
        }
        phases.push(copies.into_messages());
        done *= 2;
    }
    phases
}
