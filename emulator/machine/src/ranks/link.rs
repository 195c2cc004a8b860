//! How ranks reach each other.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Two numbers. A reduction keeps the greatest of the first, and adds up the second.
pub type Tally = [u64; 2];

/// Joins the ranks of a job. Messages between two ranks arrive in order. A failure ends the job, so
/// no method reports one.
pub trait Link: Send + Sync {
    /// That of this process.
    fn rank(&self) -> u32;

    /// How many there are.
    fn ranks(&self) -> u32;

    /// Sends each of `outgoing` to its rank, and appends to `inbox` a message from each of `senders`.
    fn swap(&self, outgoing: &[(u32, &[u8])], senders: &[u32], inbox: &mut Vec<u8>);

    /// Combines `tallies` with those of all other ranks, which must have as many.
    fn reduce(&self, tallies: &mut [Tally]);

    /// Another link, whose messages never mix with these. All ranks must ask for it.
    fn duplicate(&self) -> Box<dyn Link>;
}

/// Adds so many `bytes` to `inbox`, for a link to fill.
pub fn make_room(inbox: &mut Vec<u8>, bytes: usize) -> &mut [u8] {
    let start = inbox.len();
    inbox.resize(start + bytes, 0);
    &mut inbox[start..]
}

/// A link that carries values, and counts what it does.
pub struct Wire {
    link: Box<dyn Link>,
    pub rank: u32,
    pub ranks: u32,
    messages: AtomicU64,
    bytes: AtomicU64,
    reductions: AtomicU64,
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("plain data always serialises")
}

impl Wire {
    pub fn new(link: Box<dyn Link>) -> Wire {
        let (messages, bytes, reductions) = Default::default();
        Wire { rank: link.rank(), ranks: link.ranks(), link, messages, bytes, reductions }
    }

    pub fn duplicate(&self) -> Wire {
        Wire::new(self.link.duplicate())
    }

    /// The messages and bytes that it has sent, and its reductions, since this was last called.
    pub fn take_counts(&self) -> [u64; 3] {
        [&self.messages, &self.bytes, &self.reductions].map(|count| count.swap(0, Relaxed))
    }

    pub fn swap(&self, outgoing: &[(u32, &[u8])], senders: &[u32], inbox: &mut Vec<u8>) {
        self.messages.fetch_add(outgoing.len() as u64, Relaxed);
        self.bytes.fetch_add(outgoing.iter().map(|one| one.1.len() as u64).sum(), Relaxed);
        self.link.swap(outgoing, senders, inbox);
    }

    pub fn reduce(&self, tallies: &mut [Tally]) {
        self.reductions.fetch_add(1, Relaxed);
        self.link.reduce(tallies);
    }

    pub fn send_bytes(&self, to: u32, bytes: &[u8]) {
        self.swap(&[(to, bytes)], &[], &mut Vec::new());
    }

    pub fn receive_bytes(&self, from: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.swap(&[], &[from], &mut bytes);
        bytes
    }

    pub fn send(&self, to: u32, value: &impl Serialize) {
        self.send_bytes(to, &encode(value));
    }

    pub fn receive<T: DeserializeOwned>(&self, from: u32) -> T {
        rmp_serde::from_slice(&self.receive_bytes(from)).expect("all ranks run the same release")
    }

    /// Sends `value` from rank 0 to each of the others.
    pub fn announce(&self, value: &impl Serialize) {
        let bytes = encode(value);
        let outgoing = Vec::from_iter((1..self.ranks).map(|rank| (rank, &bytes[..])));
        self.swap(&outgoing, &[], &mut Vec::new());
    }

    /// On every rank, what `make` gives on rank 0.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, make: impl FnOnce() -> T) -> T {
        if self.rank > 0 {
            return self.receive(0);
        }
        let value = make();
        self.announce(&value);
        value
    }

    /// On rank 0, the value of each rank in order. On the others, nothing.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Vec<T> {
        if self.rank > 0 {
            self.send(0, &own);
            return Vec::new();
        }
        std::iter::once(own).chain((1..self.ranks).map(|rank| self.receive(rank))).collect()
    }
}
