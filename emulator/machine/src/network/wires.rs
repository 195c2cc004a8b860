//! What a receiver can know of its senders: their messages, and how far they have run.

use super::receiver::Receiver;
use super::sender::Sender;
use super::{Time, partner};
use tremula_image::Geometry;
use tremula_tile::Port;

/// The senders of a device. Nothing here changes while tiles run, so all threads can read it.
pub struct Wires {
    pub geometry: Geometry,
    pub senders: Vec<Sender>,
    /// Each tile has logged all that it does before this cycle. `Time::MAX` while it is held.
    pub logged_until: Vec<Time>,
}

impl Wires {
    pub fn new(geometry: Geometry) -> Wires {
        let senders = (0..geometry.tiles()).map(|_| Sender::default()).collect();
        Wires { geometry, senders, logged_until: vec![Time::MAX; geometry.tiles() as usize] }
    }

    /// The first cycle in which `receiver` might store a word that is not known yet, and its sender.
    /// `known_until` gives the cycle from which that holds for the words of a tile.
    #[inline(always)]
    fn first_unknown(&self, receiver: &Receiver, known_until: impl Fn(u32) -> Time) -> (Time, u32) {
        let mut first = (Time::MAX, receiver.tile);
        receiver.for_each_window(|window, cycles| {
            let Some(source) = window.source else { return };
            let cycle = known_until(source).saturating_add(window.flight).max(cycles.start);
            if cycle < cycles.end && known_until(source) < Time::MAX {
                first = first.min((cycle, source));
            }
        });
        if receiver.depends_on_partner()
            && let Some(partner) = partner(self.geometry, receiver.tile)
        {
            let latency = Time::from(receiver.seat.to_memory());
            first = first.min((known_until(partner).saturating_add(latency), partner));
        }
        first
    }

    /// The first cycle in which `receiver` might store a word that its sender has yet to log.
    pub fn first_undecided(&self, receiver: &Receiver) -> Time {
        self.first_unknown(receiver, |tile| self.logged_until[tile as usize]).0
    }

    /// A tile that has yet to send, or to have its memory read for, what `receiver` stores before `cycle`.
    pub fn awaited(&self, receiver: &Receiver, cycle: Time) -> Option<u32> {
        let (first, tile) = self.first_unknown(receiver, |tile| {
            self.logged_until[tile as usize].min(self.senders[tile as usize].captured_until())
        });
        (first < cycle).then_some(tile)
    }

    /// The first cycle in which `receiver` may store another word, unless only a barrier can bring one.
    pub fn next_store(&self, receiver: &Receiver) -> Option<Time> {
        if receiver.is_idle() {
            return None;
        } else if receiver.depends_on_partner() {
            return Some(receiver.cursor);
        }
        let mut first = self.first_undecided(receiver);
        receiver.for_each_window(|window, cycles| {
            let sent = cycles.start - window.flight..cycles.end.saturating_sub(window.flight);
            let next =
                window.source.and_then(|source| self.senders[source as usize].during(sent).next());
            first =
                first.min(next.map_or(Time::MAX, |(_, next)| next.cycles().start + window.flight));
        });
        (first < Time::MAX).then_some(first.max(receiver.cursor))
    }

    /// Tells a port what has become of its pointer, and when it must next wait.
    pub fn brief(&self, receiver: &Receiver, port: &mut Port) {
        if port.attention != Port::QUIET {
            (port.registers.incoming_pointer, port.registers.is_pointer_fresh) = receiver.pointer();
        }
        port.attention = self.next_store(receiver).map_or(Port::QUIET, |cycle| cycle as u64 + 1);
    }
}
