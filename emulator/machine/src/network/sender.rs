//! What a tile has put on its bus.

use super::Time;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tremula_isa::memory_map::BASE;
use tremula_tile::{Burst, Bytes, Origin};

/// A message: a send, and those that carry it on without a gap.
pub struct Message {
    /// Its first instruction.
    pub origin: Origin,
    pub burst: Burst,
    /// Where its bytes start among all that the tile has sent.
    offset: usize,
    /// How many of its items have been read from memory.
    pub captured: u32,
    taken: [AtomicBool; 2],
}

impl Message {
    /// When its items are sent.
    pub fn cycles(&self) -> Range<Time> {
        self.origin.cycle as Time..self.origin.cycle as Time + Time::from(self.burst.items)
    }

    /// Notes that a receiver takes the items of `cycles`.
    pub fn take(&self, cycles: Range<Time>) {
        let ends = [cycles.start == self.cycles().start, cycles.end == self.cycles().end];
        for (taken, is_end) in self.taken.iter().zip(ends) {
            // The receivers of a multicast would fight over the cache line if each wrote.
            if is_end && !taken.load(Relaxed) {
                taken.store(true, Relaxed);
            }
        }
    }

    /// Whether anyone has taken its first item, and its last.
    pub fn taken_ends(&self) -> [bool; 2] {
        self.taken.each_ref().map(|taken| taken.load(Relaxed))
    }

    pub fn item_bytes(&self) -> u32 {
        Burst::item_bytes(self.burst.control)
    }

    pub fn is_wide(&self) -> bool {
        self.burst.control & Burst::WIDE != 0
    }

    /// Where the item lies that is sent in `cycle`.
    pub fn address_at(&self, cycle: Time) -> u32 {
        self.burst.address + (cycle - self.cycles().start) as u32 * self.item_bytes()
    }
}

#[derive(Default)]
pub struct Sender {
    /// In the order of their cycles.
    pub messages: Vec<Message>,
    /// The first that has items left to capture.
    pub uncaptured: usize,
    /// The first that has not been looked at for packets.
    pub unparsed: usize,
    /// Whether any of them is 64 bits wide.
    pub has_wide: bool,
    /// Their bytes as they were when sent, since the tile may go on before all have taken them.
    bytes: Vec<u8>,
    /// How many bytes have been dropped before those.
    dropped: usize,
}

impl Sender {
    pub fn add(&mut self, origin: Origin, burst: Burst) {
        let offset = self.dropped + self.bytes.len();
        let length = burst.items * Burst::item_bytes(burst.control);
        self.bytes.resize(self.bytes.len() + length as usize, 0);
        self.has_wide |= burst.control & Burst::WIDE != 0;
        let cycle = origin.cycle as Time;
        match self.messages[self.uncaptured..].last_mut() {
            Some(last)
                if burst.continues
                    && (last.cycles().end, last.burst.control) == (cycle, burst.control)
                    && (last.address_at(cycle), last.burst.to_host)
                        == (burst.address, burst.to_host) =>
            {
                last.burst.items += burst.items
            }
            _ => self.messages.push(Message {
                origin,
                burst,
                offset,
                captured: 0,
                taken: Default::default(),
            }),
        }
    }

    /// Takes what has been added last to be `bytes`, with no packet among it. All before was served.
    pub fn fill(&mut self, bytes: &[u8]) {
        let start = self.bytes.len() - bytes.len();
        self.bytes[start..].copy_from_slice(bytes);
        self.messages[self.uncaptured..].iter_mut().for_each(|one| one.captured = one.burst.items);
        (self.uncaptured, self.unparsed) = (self.messages.len(), self.messages.len());
    }

    /// The messages that send anything in `cycles`, with their indices.
    pub fn during(&self, cycles: Range<Time>) -> impl Iterator<Item = (usize, &Message)> {
        let first = self.messages.partition_point(|one| one.cycles().end <= cycles.start);
        (first..)
            .zip(&self.messages[first..])
            .take_while(move |(_, one)| one.cycles().start < cycles.end)
    }

    /// Reads from `memory` the `items` of the message `index`.
    pub fn capture(&mut self, index: usize, items: Range<u32>, memory: &Bytes) {
        let message = &self.messages[index];
        let size = message.item_bytes() as usize;
        let (skipped, length) = (items.start as usize * size, items.len() * size);
        let source = &memory[(message.burst.address - BASE) as usize + skipped..][..length];
        self.bytes[message.offset - self.dropped + skipped..][..length].copy_from_slice(source);
    }

    /// The `items` of the message `index`, which have been captured.
    pub fn content(&self, index: usize, items: Range<u32>) -> &[u8] {
        let message = &self.messages[index];
        let size = message.item_bytes() as usize;
        &self.bytes[message.offset - self.dropped + items.start as usize * size..]
            [..items.len() * size]
    }

    /// The cycle of the first item that has yet to be captured.
    pub fn captured_until(&self) -> Time {
        let next = self.messages.get(self.uncaptured);
        next.map_or(Time::MAX, |next| next.cycles().start + Time::from(next.captured))
    }

    /// Whether nothing is left to capture, or to look at for packets.
    pub fn is_served(&self) -> bool {
        self.unparsed == self.messages.len()
    }

    pub fn kept_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Drops the messages that were over before `cycle`.
    pub fn forget_before(&mut self, cycle: Time) {
        let done = &self.messages[..self.uncaptured.min(self.unparsed)];
        let count = done.partition_point(|one| one.cycles().end <= cycle);
        self.messages.drain(..count);
        (self.uncaptured, self.unparsed) = (self.uncaptured - count, self.unparsed - count);
        let first = self.messages.first().map_or(self.dropped + self.bytes.len(), |one| one.offset);
        self.bytes.drain(..first - self.dropped);
        self.dropped = first;
        self.has_wide &= !self.messages.is_empty();
    }
}
