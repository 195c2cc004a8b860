//! Moves the words that the logs so far decide.
//!
//! A window is decided only as far as its sender has run. Nothing moves from the first undecided
//! store on, since what is stored then could be sent on.

use super::receiver::{Piece, Surroundings};
use super::{Device, Network, Outcome, Time};
use crate::{memory, prefetch};
use std::ops::Range;
use tremula_image::{Location, Region};
use tremula_observe::{Arrival, FaultKind, Hazard};
use tremula_tile::Wait;

/// No word is stored later than this after it was sent.
pub const LONGEST_FLIGHT: Time = 256;
/// Past this, a sender's old messages are dropped without waiting for a barrier.
const KEPT_BYTES: usize = 4 << 20;
const MOST_KEPT_BYTES: usize = 64 << 20;

/// Items that a sender reads from its memory.
#[derive(Clone)]
struct Capture {
    tile: u32,
    message: usize,
    items: Range<u32>,
}

/// What one round moves. It is kept for its room.
#[derive(Default)]
pub struct Batch {
    pieces: Vec<Piece>,
    captures: Vec<Capture>,
    /// Whether a tile both sends and receives.
    forwards: bool,
    /// Whether one sends from an address in the same stretch of time as it stores there.
    overtakes: bool,
}

impl Network {
    /// Whether all has moved that a tile which waits for the fabric could notice.
    pub(super) fn is_settled(&self, tile: u32) -> bool {
        let (sender, clock) =
            (&self.wires.senders[tile as usize], self.standings[tile as usize].clock);
        self.receivers[tile as usize].cursor >= clock as Time
            && sender.uncaptured == sender.messages.len()
    }

    /// Moves what it can for those of `paused` that wait for the fabric, which are on one IPU.
    pub(super) fn settle(&mut self, paused: &[u32], device: &mut Device) -> Outcome {
        let waits = |network: &Network, tile: u32| {
            network.standings[tile as usize].wait == Some(Wait::Fabric)
        };
        let undecided = paused.iter().filter(|tile| waits(self, **tile)).filter_map(|&tile| {
            let (standing, first) = (
                &self.standings[tile as usize],
                self.wires.first_undecided(&self.receivers[tile as usize]),
            );
            (first < standing.clock as Time).then(|| first + Time::from(standing.seat.lag()))
        });
        let horizon = undecided.min().unwrap_or(Time::MAX);
        for &tile in paused {
            if waits(self, tile) {
                let standing = &self.standings[tile as usize];
                let mut limit = standing.clock as Time;
                let next_store = || self.wires.next_store(&self.receivers[tile as usize]);
                if horizon < Time::MAX && next_store().is_some_and(|next| next < limit) {
                    limit = limit.min(horizon - Time::from(standing.seat.lag()));
                }
                self.plan(tile, limit)?;
            }
        }
        self.deliver(device);
        paused.iter().try_for_each(|&tile| self.limit_kept_bytes(tile))
    }

    /// Moves all that the tiles of `ipu`, which are all held, store before `cycle`, and ends the phase.
    pub(super) fn catch_up(&mut self, ipu: u32, cycle: Time, device: &mut Device) -> Outcome {
        let tiles = self.tiles_of(ipu);
        let receiving =
            Vec::from_iter(tiles.filter(|tile| self.standings[*tile as usize].receives));
        receiving.iter().try_for_each(|&tile| self.plan(tile, cycle))?;
        self.deliver(device);
        for tile in receiving {
            let receiver = &mut self.receivers[tile as usize];
            receiver.review(&self.wires.senders, &mut self.suspects);
            self.standings[tile as usize].receives = !receiver.is_idle();
            if let Some(state) = &mut device.slots[tile as usize].tile {
                self.wires.brief(receiver, &mut state.shared.port);
            }
        }
        Ok(())
    }

    /// Adds to the batch what `tile` stores and sends before `limit`.
    fn plan(&mut self, tile: u32, limit: Time) -> Outcome {
        let Batch { pieces, captures, forwards, overtakes } = &mut self.batch;
        let (first, geometry) = (pieces.len(), self.geometry);
        let mut around = Surroundings {
            geometry,
            senders: &self.wires.senders,
            pieces,
            suspects: &mut self.suspects,
        };
        self.receivers[tile as usize].advance(limit, &mut around)?;
        if !self.standings[tile as usize].sends {
            return Ok(());
        }
        let (sender, pieces) = (&mut self.wires.senders[tile as usize], &pieces[first..]);
        while let Some(message) = sender.messages.get_mut(sender.uncaptured) {
            let end = (limit - message.cycles().start)
                .clamp(message.captured.into(), message.burst.items.into())
                as u32;
            captures.extend((end > message.captured).then_some(Capture {
                tile,
                message: sender.uncaptured,
                items: message.captured..end,
            }));
            *forwards |= !pieces.is_empty();
            message.captured = end;
            if end < message.burst.items {
                break;
            }
            sender.uncaptured += 1;
        }
        *overtakes |= pieces.iter().any(|piece| {
            let stored = piece.address..piece.address_at(piece.cycles().end);
            sender.during(piece.cycles()).any(|(_, own)| {
                own.burst.address < stored.end && stored.start < own.address_at(own.cycles().end)
            })
        });
        Ok(())
    }

    /// Carries out the batch.
    fn deliver(&mut self, device: &mut Device) {
        let mut batch = std::mem::take(&mut self.batch);
        if batch.overtakes {
            batch.split_into_items();
        }
        if batch.forwards {
            // A word is sent before it is stored, and blocks keep their order on each tile.
            batch.pieces.sort_by_key(|piece| self.moment(piece.to, piece.cycle));
            batch.captures.sort_by_key(|capture| self.moment_of(capture));
        }
        let mut captures = batch.captures.drain(..).peekable();
        for (index, piece) in batch.pieces.iter().enumerate() {
            if let Some(later) = batch.pieces.get(index + 8) {
                prefetch::address(device.memory, later.to as usize, later.address);
            }
            let now = self.moment(piece.to, piece.cycle);
            while let Some(capture) =
                captures.next_if(|next| !batch.forwards || self.moment_of(next) <= now)
            {
                self.capture(capture, device);
            }
            self.store(piece, device);
        }
        batch.pieces.clear();
        captures.for_each(|capture| self.capture(capture, device));
        self.batch = Batch { forwards: false, overtakes: false, ..batch };
    }

    /// Where a `cycle` of `tile` lies in the order of all.
    fn moment(&self, tile: u32, cycle: Time) -> Time {
        cycle + Time::from(self.standings[tile as usize].seat.lag())
    }

    fn moment_of(&self, capture: &Capture) -> Time {
        let message = &self.wires.senders[capture.tile as usize].messages[capture.message];
        self.moment(capture.tile, message.cycles().start + Time::from(capture.items.start))
    }

    fn capture(&mut self, Capture { tile, message, items }: Capture, device: &Device) {
        self.wires.senders[tile as usize].capture(
            message,
            items,
            memory::of_tile(device.memory, tile),
        );
    }

    fn store(&mut self, piece: &Piece, device: &mut Device) {
        let sender = &self.wires.senders[piece.from as usize];
        let words = sender.content(piece.message, piece.items.clone());
        device.store(piece.to, piece.address, words);
        self.bytes += words.len() as u64;
        if let Some(traffic) = &mut device.traffic {
            *traffic.entry((piece.from, piece.to)).or_default() += words.len() as u64;
        }
        if device.observers.follow_arrivals() {
            let message = &sender.messages[piece.message];
            let sent = message.cycles().start + Time::from(piece.items.start);
            device.observers.arrived(&Arrival {
                source: Region {
                    tile: piece.from,
                    address: message.address_at(sent),
                    bytes: words.len() as u32,
                },
                sent: sent as u64,
                destination: Location { tile: piece.to, address: piece.address },
                stored: piece.cycle as u64,
                chosen: piece.chosen,
            });
        }
    }

    /// Keeps a tile that sends without end from filling the host's memory.
    fn limit_kept_bytes(&mut self, tile: u32) -> Outcome {
        if !self.standings[tile as usize].sends
            || self.wires.senders[tile as usize].kept_bytes() < KEPT_BYTES
        {
            return Ok(());
        }
        let needs = self.tiles_of(tile / self.geometry.tiles_per_ipu).filter_map(|other| {
            let standing = &self.standings[other as usize];
            let running = (!standing.is_held()).then_some(standing.clock as Time);
            standing.receives.then(|| self.receivers[other as usize].cursor).or(running)
        });
        let oldest = needs.min().unwrap_or(Time::MAX);
        let sender = &mut self.wires.senders[tile as usize];
        sender.forget_before(oldest - LONGEST_FLIGHT);
        match sender.messages.last().filter(|_| sender.kept_bytes() > MOST_KEPT_BYTES) {
            None => Ok(()),
            Some(last) => {
                let message = format!(
                    "has sent over {} MiB while a tile that waits at a barrier still listens, which is not modelled",
                    MOST_KEPT_BYTES >> 20
                );
                Err(Hazard::new(FaultKind::NotModelled, tile, last.origin, message).into())
            }
        }
    }
}

impl Batch {
    fn split_into_items(&mut self) {
        let captures = self.captures.iter().flat_map(|all| {
            all.items.clone().map(|item| Capture { items: item..item + 1, ..*all })
        });
        self.captures = captures.collect();
        let pieces = self.pieces.iter().flat_map(|all| {
            all.items.clone().zip(all.cycles()).map(|(item, cycle)| Piece {
                items: item..item + 1,
                cycle,
                address: all.address_at(cycle),
                ..*all
            })
        });
        self.pieces = pieces.collect();
    }
}
