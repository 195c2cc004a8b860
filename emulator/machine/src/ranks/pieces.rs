//! Moves the host's data between rank 0 and the ranks that hold it. It goes in pieces, so that no
//! rank ever has a whole buffer.

use super::peers::Peers;
use crate::memory;
use tremula_image::Region;

/// The bytes that are worth a message.
pub const PIECE: usize = 1 << 20;

/// A position among regions.
struct Cursor<'a> {
    regions: &'a [Region],
    done: u32,
}

impl Cursor<'_> {
    /// The next bytes that lie together, up to `most`.
    fn next(&mut self, most: usize) -> Option<Region> {
        while self.regions.first()?.bytes == self.done {
            (self.regions, self.done) = (&self.regions[1..], 0);
        }
        let Region { tile, address, bytes } = self.regions[0];
        let bytes = most.min((bytes - self.done) as usize) as u32;
        self.done += bytes;
        Some(Region { tile, address: address + self.done - bytes, bytes }).filter(|_| most > 0)
    }
}

impl Peers {
    /// Fills `regions` with what `produce` gives, piece after piece. That is called only on rank 0,
    /// and may stop short.
    pub fn deal<T: Default>(
        &self,
        regions: &[Region],
        memory: &mut [u8],
        produce: impl FnOnce(&mut dyn FnMut(&[u8])) -> T,
    ) -> T {
        let (wire, mut cursor) = (&self.wire, Cursor { regions, done: 0 });
        let mut outboxes = vec![Vec::new(); wire.ranks as usize];
        let mut take = |mut piece: &[u8]| {
            while let Some(part) = cursor.next(piece.len()) {
                let bytes = piece.split_off(..part.bytes as usize).expect("no more was asked for");
                let rank = self.partition.rank_of(part.tile);
                let outbox: &mut Vec<u8> = &mut outboxes[rank as usize];
                match rank == wire.rank {
                    true => memory[memory::range(&part)].copy_from_slice(bytes),
                    false => outbox.extend_from_slice(bytes),
                }
                if outbox.len() >= PIECE {
                    wire.send_bytes(rank, &std::mem::take(outbox));
                }
            }
        };
        if wire.rank > 0 {
            let mut due = memory::bytes(regions);
            while due > 0 {
                let piece = wire.receive_bytes(0);
                take(&piece);
                due = if piece.is_empty() { 0 } else { due - piece.len() };
            }
            return T::default();
        }
        let outcome = produce(&mut take);
        let rest = (0..).zip(outboxes.iter().map(Vec::as_slice)).filter(|one| !one.1.is_empty());
        wire.swap(&Vec::from_iter(rest), &[], &mut Vec::new());
        // An empty message tells those who are still waiting that no more will come.
        let unsent = std::iter::from_fn(|| cursor.next(usize::MAX));
        let waiting = unsent.map(|part| self.partition.rank_of(part.tile)).filter(|rank| *rank > 0);
        std::collections::BTreeSet::from_iter(waiting)
            .into_iter()
            .for_each(|rank| wire.send_bytes(rank, &[]));
        outcome
    }

    /// The reverse. `consume` must ask for all the bytes.
    pub fn collect<T: Default>(
        &self,
        regions: &[Region],
        memory: &[u8],
        consume: impl FnOnce(&mut dyn FnMut(&mut [u8])) -> T,
    ) -> T {
        let (wire, mut cursor) = (&self.wire, Cursor { regions, done: 0 });
        let mut inboxes = vec![std::io::Cursor::new(Vec::new()); wire.ranks as usize];
        let mut fill = |mut room: &mut [u8]| {
            while let Some(part) = cursor.next(room.len()) {
                let mut room =
                    room.split_off_mut(..part.bytes as usize).expect("no more was asked for");
                let rank = self.partition.rank_of(part.tile);
                if rank == wire.rank {
                    room.copy_from_slice(&memory[memory::range(&part)]);
                    continue;
                }
                while !room.is_empty() {
                    let inbox = &mut inboxes[rank as usize];
                    match std::io::Read::read(inbox, room).expect("it is in memory") {
                        0 => *inbox = std::io::Cursor::new(wire.receive_bytes(rank)),
                        read => room = &mut room[read..],
                    }
                }
            }
        };
        if wire.rank == 0 {
            return consume(&mut fill);
        }
        in_pieces(memory::bytes(regions), |piece| {
            fill(piece);
            wire.send_bytes(0, piece);
        });
        T::default()
    }
}

/// Calls `visit` with room for each piece of so many `bytes`.
pub fn in_pieces(bytes: usize, mut visit: impl FnMut(&mut [u8])) {
    let mut room = vec![0; bytes.min(PIECE)];
    (0..bytes).step_by(PIECE).for_each(|done| visit(&mut room[..PIECE.min(bytes - done)]));
}
