//! One tile's part of the network, which the thread that runs the tile can work on alone.
//!
//! Most pauses are of tiles that only receive, from senders that have already run. Such a tile gets
//! its words at once and goes on, while its state is still in the host's caches.

use super::mistiming::Suspect;
use super::outbox::Outbox;
use super::receiver::{Piece, Receiver, Surroundings};
use super::routine::{Point, Routine, Routines};
use super::{Time, Wires};
use crate::prefetch;
use std::collections::VecDeque;
use tremula_image::{Geometry, Seat};
use tremula_isa::memory_map::BASE;
use tremula_observe::Hazard;
use tremula_tile::{Bytes, Event, Origin, Port, Setting, Thread, Tile, Wait};

/// What every barrier needs to know of a tile.
#[derive(Default)]
pub struct Standing {
    /// `None` unless it is in the middle of a vertex.
    pub wait: Option<Wait>,
    /// It has logged all that it does before this cycle.
    pub clock: u64,
    /// When it last paused after an exchange instruction.
    pub exchanged_until: u64,
    /// The instruction at which it waits, without its word.
    pub(super) origin: Origin,
    /// The same for its last `sync` beyond the tile in this compute set.
    pub(super) last_sync: Option<Origin>,
    pub(super) seat: Seat,
    pub(super) round_trip: u32,
    /// Each `sans`, with the barriers that it has yet to answer.
    pub(super) promises: VecDeque<(Origin, u32)>,
    /// When the barrier opened that `sans` last answered.
    pub(super) last_answer: u64,
    /// Whether its receiver and its sender have anything in them.
    pub(super) receives: bool,
    pub(super) sends: bool,
    /// Whether a barrier has let it go, and its port has yet to be told.
    pub(super) is_released: bool,
    /// Whether its log has been taken since it last ran.
    pub(super) is_heard: bool,
}

impl Standing {
    /// Whether it can log nothing more until a barrier has opened.
    pub(super) fn is_held(&self) -> bool {
        match self.wait {
            _ if self.is_released => false,
            None | Some(Wait::Barrier(_)) => true,
            Some(Wait::Promises) => !self.promises.is_empty(),
            Some(Wait::Fabric | Wait::Host | Wait::Count) => false,
        }
    }
}

/// What a thread has found while it served tiles alone.
#[derive(Default)]
pub struct Findings {
    /// What they have stored.
    pub(super) bytes: u64,
    pub(super) suspects: Vec<Suspect>,
    pub(super) hazard: Option<Box<Hazard>>,
    /// For each tile that could not go on, the one that it waits for.
    pub(super) awaited: Vec<u32>,
    pub(super) outbox: Outbox,
    /// Kept for its room.
    pieces: Vec<Piece>,
}

impl Findings {
    /// Adds those of higher tiles.
    pub fn append(&mut self, other: Findings) {
        self.bytes += other.bytes;
        self.suspects.extend(other.suspects);
        self.hazard = self.hazard.take().or(other.hazard);
        self.awaited.extend(other.awaited);
        self.outbox.append(other.outbox);
    }
}

/// The stations of consecutive tiles.
#[derive(Default)]
pub struct Stations<'a> {
    pub(super) standings: &'a mut [Standing],
    pub(super) receivers: &'a mut [Receiver],
    pub(super) routines: &'a mut [Routines],
}

impl<'a> Stations<'a> {
    /// Where there are none, so are there in both parts.
    pub fn split_at(self, count: usize) -> (Stations<'a>, Stations<'a>) {
        let count = count.min(self.standings.len());
        let (standings, receivers) =
            (self.standings.split_at_mut(count), self.receivers.split_at_mut(count));
        let routines = self.routines.split_at_mut(count);
        (
            Stations { standings: standings.0, receivers: receivers.0, routines: routines.0 },
            Stations { standings: standings.1, receivers: receivers.1, routines: routines.1 },
        )
    }

    #[inline]
    pub fn prefetch(&self, position: usize) {
        prefetch::whole(&self.standings[position]);
        prefetch::whole(&self.routines[position]);
    }

    /// What `tile` will need, once the rest has been [prefetched](Stations::prefetch).
    #[inline]
    pub fn prefetch_for(&self, position: usize, tile: &Tile) {
        match self.routines[position].at(tile.threads[Thread::SUPERVISOR as usize].pc) {
            Some(routine) => prefetch::whole(routine),
            None => prefetch::whole(&self.receivers[position]),
        }
    }

    #[inline]
    pub fn get(&mut self, position: usize) -> Station<'_> {
        let (standing, receiver) = (&mut self.standings[position], &mut self.receivers[position]);
        Station { standing, receiver, routines: &mut self.routines[position] }
    }
}

pub struct Station<'a> {
    pub(super) standing: &'a mut Standing,
    pub(super) receiver: &'a mut Receiver,
    pub(super) routines: &'a mut Routines,
}

/// Whether `event` concerns the network of no other tile.
fn is_private(event: &Event) -> bool {
    !matches!(event, Event::Send(_) | Event::Set(Setting::PairMux(_)))
}

/// Copies `words` into a tile whose code ends at `code_end`, and which they may replace.
#[inline]
pub(super) fn store<'a>(
    memory: &mut [u8],
    (address, words): (u32, &[u8]),
    code_end: u32,
    tile: impl FnOnce() -> &'a mut Tile,
) {
    memory[(address - BASE) as usize..][..words.len()].copy_from_slice(words);
    if address < code_end {
        tile().shared.patches.add(address..code_end.min(address + words.len() as u32));
    }
}

fn point(tile: &Tile, clock: u64) -> Point {
    let pc = tile.threads[Thread::SUPERVISOR as usize].pc;
    Point { pc, clock, registers: tile.shared.port.registers }
}

impl Station<'_> {
    /// The cycle from which its tile goes on.
    pub fn clock(&self) -> u64 {
        self.standing.clock
    }

    /// Tells `port` of a barrier that has opened. Returns the cycle from which its tile goes on.
    pub fn resume(&mut self, port: &mut Port) -> u64 {
        let standing = &mut *self.standing;
        if std::mem::take(&mut standing.is_released) {
            port.promises = 0;
            if standing.receives || port.listens() {
                port.engage(Origin { cycle: standing.clock, ..standing.origin }, standing.clock);
            }
        }
        standing.clock
    }

    /// Where `tile` is, if a barrier has just let it go with nothing on its way to it or from it.
    #[inline]
    pub fn release(&mut self, wires: &Wires, (id, tile): (u32, &mut Tile)) -> Option<Point> {
        let was_released = self.standing.is_released;
        let (clock, port) = (self.resume(&mut tile.shared.port), &tile.shared.port);
        let is_quiet = port.attention == Port::QUIET
            && port.events.is_empty()
            && (!self.standing.sends || wires.senders[id as usize].is_served());
        (was_released && is_quiet).then(|| point(tile, clock))
    }

    /// Takes `tile` past the routine at `start`, if it has run that before and all goes as it did then.
    #[inline]
    pub fn repeat(
        &mut self,
        (wires, limit): (&Wires, u64),
        (id, tile, memory, code_end): (u32, &mut Tile, &mut Bytes, u32),
        start: &Point,
        findings: &mut Findings,
    ) -> Option<()> {
        let routine = self.routines.at(start.pc).filter(|one| one.starts_at(start, memory))?;
        let end = Some(start.clock + u64::from(routine.cycles)).filter(|end| *end <= limit)?;
        routine.receive(start.clock, wires, |address, words| {
            store(memory, (address, words), code_end, || tile);
            findings.bytes += words.len() as u64;
        })?;
        routine.send(
            (id, memory),
            (start.clock, self.standing.origin.launch),
            &mut findings.outbox,
        );
        tile.threads[Thread::SUPERVISOR as usize].pc += routine.bytes();
        (tile.shared.port.registers, tile.shared.port.is_used) = (routine.registers[1], true);
        (self.standing.clock, self.standing.exchanged_until) = (end, end);
        self.standing.sends |= routine.sends();
        Some(())
    }

    /// Notes where `tile` has paused or ended, in the cycle `clock`.
    pub(super) fn note_pause(&mut self, tile: &Tile, clock: u64) {
        let (wait, pc) =
            (tile.pause.map(|pause| pause.wait), tile.threads[Thread::SUPERVISOR as usize].pc);
        let launch = tile.pause.map_or(0, |pause| pause.launch as u32);
        // A `sync` has been issued. The instruction of any other pause has not.
        let (pc, cycle) = match wait {
            Some(Wait::Fabric | Wait::Count) | None => (pc, clock),
            Some(_) => (pc - 4, clock - 1),
        };
        let (standing, origin) = (&mut *self.standing, Origin { cycle, pc, word: 0, launch });
        (standing.wait, standing.clock, standing.origin) = (wait, clock, origin);
        if matches!(wait, Some(Wait::Barrier(_) | Wait::Promises)) {
            standing.last_sync = Some(origin);
        }
    }

    /// Takes the part of `event` that concerns this tile's receiver and its standing.
    #[inline]
    pub(super) fn log(&mut self, geometry: Geometry, origin: Origin, event: Event) {
        let Station { standing, receiver, .. } = self;
        match event {
            Event::Promise(barriers) => return standing.promises.push_back((origin, barriers)),
            Event::Send(_) => (standing.sends, standing.exchanged_until) = (true, standing.clock),
            Event::Set(setting) => {
                standing.receives = true;
                if matches!(setting, Setting::Mux(_) | Setting::PairMux(_) | Setting::Format(_)) {
                    standing.exchanged_until = standing.clock;
                }
                receiver.schedule(geometry, receiver.tile, origin, setting);
            }
        }
        receiver.note_fetch(origin);
    }

    /// Must follow the last event of a log.
    pub(super) fn end_log(&mut self) {
        if self.standing.wait == Some(Wait::Fabric) {
            self.receiver.note_fetch(self.standing.origin);
        }
    }

    /// Ends a wait for the fabric, once all has moved that the tile could notice.
    pub(super) fn let_go(&mut self, wires: &Wires, port: &mut Port) {
        wires.brief(self.receiver, port);
        self.receiver.forget_fetches();
        self.standing.receives = !self.receiver.is_idle();
    }

    /// Takes the log of `tile`, which has run until `clock`, and brings it its words, as far as that
    /// needs no other tile. Returns whether it can go on. It may have run a routine from `start`.
    pub fn serve_alone(
        &mut self,
        wires: &Wires,
        (tile, memory, code_end): (&mut Tile, &mut Bytes, u32),
        (start, clock): (Option<Point>, u64),
        findings: &mut Findings,
    ) -> bool {
        self.standing.is_heard = tile.shared.port.events.iter().all(|(_, event)| is_private(event));
        if !self.standing.is_heard {
            if let Some(start) = start {
                let points = [&start, &point(tile, clock)];
                let routine = Routine::sending(points, memory, &tile.shared.port.events);
                routine.into_iter().for_each(|routine| self.routines.keep(start.pc, routine));
            }
            return false;
        }
        self.note_pause(tile, clock);
        for (origin, event) in tile.shared.port.events.drain(..) {
            self.log(wires.geometry, origin, event);
        }
        self.end_log();
        let Wires { geometry, senders, .. } = wires;
        if self.standing.wait != Some(Wait::Fabric)
            || self.standing.sends && !senders[self.receiver.tile as usize].is_served()
            || self.receiver.depends_on_partner()
        {
            return false;
        } else if let Some(sender) = wires.awaited(self.receiver, clock as Time) {
            findings.awaited.push(sender);
            return false;
        }
        let Findings { pieces, suspects, bytes, hazard, .. } = findings;
        pieces.clear();
        let earlier_suspects = suspects.len();
        let mut around = Surroundings { geometry: *geometry, senders, pieces, suspects };
        if let Err(found) = self.receiver.advance(clock as Time, &mut around) {
            hazard.get_or_insert(found);
            return false;
        }
        for piece in &*pieces {
            let words = senders[piece.from as usize].content(piece.message, piece.items.clone());
            store(memory, (piece.address, words), code_end, || tile);
            *bytes += words.len() as u64;
        }
        self.let_go(wires, &mut tile.shared.port);
        let was_full = self.receiver.is_idle() && suspects.len() == earlier_suspects;
        if let Some(start) = start.filter(|_| was_full) {
            let points = [&start, &point(tile, clock)];
            let routine = Routine::receiving(points, memory, pieces, (wires, self.receiver.seat));
            routine.into_iter().for_each(|routine| self.routines.keep(start.pc, routine));
        }
        true
    }
}
