//! What tiles send while threads serve them, and the wires cannot be changed.

use super::{Network, Outcome};
use tremula_tile::{Burst, Origin};

/// Bursts of 32-bit words, with their tiles and their bytes, that the wires have yet to get.
#[derive(Default)]
pub struct Outbox {
    bursts: Vec<(u32, Origin, Burst)>,
    bytes: Vec<u8>,
}

impl Outbox {
    #[inline]
    pub fn add(&mut self, tile: u32, origin: Origin, burst: Burst, bytes: &[u8]) {
        self.bursts.push((tile, origin, burst));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn append(&mut self, mut other: Outbox) {
        self.bursts.append(&mut other.bursts);
        self.bytes.append(&mut other.bytes);
    }
}

impl Network {
    pub(super) fn post(&mut self, outbox: &Outbox) -> Outcome {
        let mut bytes = &outbox.bytes[..];
        for bursts in outbox.bursts.chunk_by(|a, b| a.0 == b.0) {
            let (tile, mut length) = (bursts[0].0, 0);
            for &(_, origin, burst) in bursts {
                self.wires.senders[tile as usize].add(origin, burst);
                self.check_bus(tile)?;
                length += 4 * burst.items as usize;
            }
            self.wires.senders[tile as usize]
                .fill(bytes.split_off(..length).expect("they were added"));
        }
        Ok(())
    }
}
