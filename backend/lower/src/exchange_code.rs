//! The memory that exchange code takes. The machine runs plans and not that code, but on silicon
//! it competes with variables, so room is kept for it. `docs/timing.md` gives the sources.

use rustc_hash::FxHashSet;
use tremula_image::{Executable, Message, Step};

/// What a tile needs to take part at all: the sync, a delay at each end and the return.
const PHASE_BYTES: u64 = 16;
const SEND_BYTES: u64 = 4;
/// One `send` covers so many bytes, and each further instruction so many.
const FIRST_SEND: u32 = 256;
const FURTHER_SEND: u32 = 16_336;
/// Choosing a source and an address.
const RECEIVE_BYTES: u64 = 8;
/// Shorter pieces between the same two tiles count as one message, since Poplar would gather them
/// on the tile first.
const SHORTEST_ALONE: u32 = 32;

struct Tally {
    bytes: Vec<u64>,
    /// The last phase that each tile took part in.
    joined: Vec<usize>,
    phase: usize,
}

/// The bytes on each tile of the device. Equal exchanges share their code.
pub fn sizes(executable: &Executable) -> Vec<u64> {
    let tiles = executable.geometry.tiles() as usize;
    let mut tally = Tally { bytes: vec![0; tiles], joined: vec![0; tiles], phase: 0 };
    let mut seen = FxHashSet::default();
    for exchange in executable.exchanges.iter().filter(|exchange| seen.insert(&exchange.messages)) {
        tally.exchange(&exchange.messages);
    }
    let mut seen = FxHashSet::default();
    let mut steps: Vec<&Step> = executable.programs.iter().chain(&executable.functions).collect();
    while let Some(step) = steps.pop() {
        match step {
            Step::Transfer { stream, regions } if seen.insert((stream, regions)) => {
                tally.phase += 1;
                for region in regions {
                    if region.bytes >= SHORTEST_ALONE
                        || tally.joined[region.tile as usize] != tally.phase
                    {
                        tally.add(region.tile, RECEIVE_BYTES);
                    }
                }
            }
            Step::Sequence(inner) | Step::Concurrent(inner) => steps.extend(inner),
            Step::Repeat { body, .. } => steps.push(body),
            Step::While { condition: one, body: other, .. }
            | Step::If { then: one, otherwise: other, .. } => steps.extend([&**one, other]),
            Step::Switch { cases, default, .. } => {
                steps.extend(cases.iter().map(|case| &case.1).chain([&**default]))
            }
            _ => {}
        }
    }
    tally.bytes
}

impl Tally {
    fn exchange(&mut self, messages: &[Message]) {
        self.phase += 1;
        let mut gathered = FxHashSet::default();
        for Message { source, destinations } in messages {
            let mut sent = false;
            for to in destinations.iter().filter(|to| to.tile != source.tile) {
                if source.bytes >= SHORTEST_ALONE || gathered.insert((source.tile, to.tile)) {
                    self.add(to.tile, RECEIVE_BYTES);
                    sent = true;
                }
            }
            if sent {
                let further = source.bytes.saturating_sub(FIRST_SEND).div_ceil(FURTHER_SEND);
                self.add(source.tile, SEND_BYTES * u64::from(1 + further));
            }
        }
    }

    fn add(&mut self, tile: u32, bytes: u64) {
        let first = std::mem::replace(&mut self.joined[tile as usize], self.phase) != self.phase;
        self.bytes[tile as usize] += bytes + if first { PHASE_BYTES } else { 0 };
    }
}
