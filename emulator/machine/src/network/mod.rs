//! The fabric under exchange instructions: who takes which word, and when barriers open.
//!
//! Nothing on a chip pushes back, so no clock is needed. Tiles log their sends and settings and then
//! pause. The network intersects each receiver's windows with its senders' bursts, and every
//! intersection is one block copy. `docs/exchange.md` gives the rules.

mod barrier;
mod conflicts;
mod delivery;
mod mistiming;
mod outbox;
mod packets;
mod receiver;
mod routine;
mod sender;
mod station;
mod wires;

pub use barrier::Opening;
pub use station::{Findings, Station, Stations};
pub use wires::Wires;

use crate::compute::Slot;
use packets::HostLink;
use receiver::Receiver;
use routine::Routines;
use rustc_hash::FxHashMap;
use station::Standing;
use std::ops::Range;
use tremula_image::{Executable, Geometry, Region, Seat};
use tremula_observe::{FaultKind, Hazard, Observers};
use tremula_tile::{Event, Origin, Port, STRIDE, Setting, Tile, Wait};

/// A tile leads once so many have had to wait for it in one round.
const AUDIENCE: usize = 4;

/// A cycle on one tile's clock. Routes take these below zero.
type Time = i64;

type Outcome<T = ()> = Result<T, Box<Hazard>>;

/// The tiles, as the network reaches them.
pub struct Device<'a> {
    pub executable: &'a Executable,
    pub memory: &'a mut [u8],
    pub slots: &'a mut [Slot],
    pub observers: &'a Observers,
    /// The bytes between each sender and receiver, if they are wanted.
    pub traffic: Option<&'a mut FxHashMap<(u32, u32), u64>>,
}

impl Device<'_> {
    fn tile(&mut self, tile: u32) -> &mut Tile {
        self.slots[tile as usize].paused()
    }

    fn store_from_host(&mut self, tile: u32, address: u32, words: &[u8]) {
        self.store(tile, address, words);
        self.observers.written(&[Region { tile, address, bytes: words.len() as u32 }]);
    }

    fn store(&mut self, tile: u32, address: u32, words: &[u8]) {
        let image = self.executable.tiles[tile as usize].image;
        let code_end = image.map_or(0, |image| self.executable.images[image as usize].code_end());
        let (memory, slot) =
            (&mut self.memory[tile as usize * STRIDE..], &mut self.slots[tile as usize]);
        station::store(memory, (address, words), code_end, || slot.paused());
    }
}

/// What the network keeps for each IPU.
#[derive(Default)]
struct Ipu {
    /// When its last barrier opened.
    released: u64,
    /// Its tiles that wait, but not for a barrier. Ascending once they are all in.
    paused: Vec<u32>,
    host: HostLink,
}

/// What would upset a later phase of the control program.
#[derive(Clone, Copy)]
pub enum LooseEnd {
    /// A `sans` for a barrier that has not come.
    Promise,
    /// A multiplexer that still names this tile.
    Listener(u32),
}

/// The exchange of a whole device.
pub struct Network {
    geometry: Geometry,
    pub standings: Vec<Standing>,
    receivers: Vec<Receiver>,
    routines: Vec<Routines>,
    wires: Wires,
    /// The tiles for which several others have had to wait.
    leaders: Vec<bool>,
    ipus: Vec<Ipu>,
    batch: delivery::Batch,
    suspects: Vec<mistiming::Suspect>,
    /// What receivers have stored since this was last cleared.
    pub bytes: u64,
    /// When the last wait for the host's packets ended.
    pub host_until: u64,
}

/// The tile that shares a 64-bit bus with `tile`.
fn partner(geometry: Geometry, tile: u32) -> Option<u32> {
    let own = tile % geometry.tiles_per_ipu;
    (own ^ 1 < geometry.tiles_per_ipu).then_some(tile - own + (own ^ 1))
}

impl Network {
    pub fn new(geometry: Geometry) -> Network {
        let seat = |tile: u32| Seat::of_tile(geometry.chip, tile % geometry.tiles_per_ipu);
        let (tiles, chip) = (0..geometry.tiles(), geometry.chip);
        let standing = |seat: Seat| Standing {
            seat,
            round_trip: seat.round_trip(chip),
            ..Standing::default()
        };
        Network {
            geometry,
            standings: tiles.clone().map(seat).map(standing).collect(),
            wires: Wires::new(geometry),
            routines: tiles.clone().map(|_| Routines::default()).collect(),
            leaders: vec![false; tiles.len()],
            receivers: tiles.map(|tile| Receiver::new(tile, seat(tile))).collect(),
            ipus: (0..geometry.ipus).map(|_| Ipu::default()).collect(),
            batch: delivery::Batch::default(),
            suspects: Vec::new(),
            bytes: 0,
            host_until: 0,
        }
    }

    pub fn tiles_of(&self, ipu: u32) -> Range<u32> {
        ipu * self.geometry.tiles_per_ipu..(ipu + 1) * self.geometry.tiles_per_ipu
    }

    /// Starts a compute set, before which the last barrier opened in the cycle `released`.
    pub fn begin(&mut self, released: u64) {
        self.ipus.iter_mut().for_each(|ipu| ipu.released = ipu.released.max(released));
    }

    /// What tiles need to go on, and to be served by the threads that run them.
    pub fn stations(&mut self) -> (Stations<'_>, &Wires) {
        let Network { standings, receivers, routines, wires, .. } = self;
        (Stations { standings, receivers, routines }, wires)
    }

    fn station(&mut self, tile: u32) -> (Station<'_>, &Wires) {
        let (standing, receiver) =
            (&mut self.standings[tile as usize], &mut self.receivers[tile as usize]);
        (Station { standing, receiver, routines: &mut self.routines[tile as usize] }, &self.wires)
    }

    /// Takes what threads have found, and learns which tiles had better run before the others.
    pub fn take(&mut self, mut findings: Findings) -> Outcome {
        self.bytes += findings.bytes;
        self.suspects.extend(findings.suspects);
        findings.awaited.sort_unstable();
        for same in findings.awaited.chunk_by(|a, b| a == b).filter(|all| all.len() >= AUDIENCE) {
            self.leaders[same[0] as usize] = true;
        }
        findings.hazard.map_or(Ok(()), Err)?;
        self.post(&findings.outbox)
    }

    /// Whether others can be spared a pause if `tile` runs first after a barrier.
    pub fn leads(&self, tile: u32) -> bool {
        self.leaders[tile as usize]
    }

    /// Takes the log of a tile that has run until `clock`.
    #[inline]
    pub fn hear(&mut self, tile: u32, clock: u64, device: &mut Device) -> Outcome {
        if !std::mem::take(&mut self.standings[tile as usize].is_heard) {
            let state = device.tile(tile);
            self.station(tile).0.note_pause(state, clock);
            for (origin, event) in state.shared.port.events.drain(..) {
                self.log(tile, origin, event)?;
            }
            self.station(tile).0.end_log();
        }
        let standing = &self.standings[tile as usize];
        self.wires.logged_until[tile as usize] = Time::MAX;
        if !standing.is_held() {
            self.wires.logged_until[tile as usize] = standing.clock as Time;
            self.ipus[(tile / self.geometry.tiles_per_ipu) as usize].paused.push(tile);
        }
        Ok(())
    }

    /// Whether the fabric is modelled for IPUs of this size.
    pub fn has_seats(&self) -> bool {
        self.geometry.tiles_per_ipu <= self.geometry.chip.tiles()
    }

    fn log(&mut self, tile: u32, origin: Origin, event: Event) -> Outcome {
        let geometry = self.geometry;
        if !self.has_seats() {
            let message = format!(
                "exchange instructions are not modelled on an IPU of more than {} tiles",
                geometry.chip.tiles()
            );
            return Err(Hazard::new(FaultKind::NotModelled, tile, origin, message).into());
        }
        self.station(tile).0.log(geometry, origin, event);
        match (event, partner(geometry, tile)) {
            (Event::Send(burst), _) => {
                self.wires.senders[tile as usize].add(origin, burst);
                self.check_bus(tile)?;
            }
            (Event::Set(setting @ Setting::PairMux(_)), Some(partner)) => {
                self.standings[partner as usize].receives = true;
                self.receivers[partner as usize].schedule(geometry, tile, origin, setting);
            }
            _ => {}
        }
        Ok(())
    }

    /// Serves the tiles that wait for anything but a barrier, and adds to `ready` those that can go
    /// on. `pages` is the host's memory, if packets can reach it.
    pub fn serve(
        &mut self,
        device: &mut Device,
        mut pages: Option<&mut [u8]>,
        ready: &mut Vec<u32>,
    ) -> Outcome {
        for ipu in 0..self.ipus.len() {
            let mut paused = std::mem::take(&mut self.ipus[ipu].paused);
            if paused.is_empty() {
                self.ipus[ipu].paused = paused;
                continue;
            }
            paused.sort_unstable();
            self.settle(&paused, device)?;
            self.carry_packets(ipu, &paused, device, pages.as_deref_mut())?;
            let mut kept = 0;
            for index in 0..paused.len() {
                let tile = paused[index];
                if self.let_go(ipu, tile, device) {
                    ready.push(tile);
                } else if !self.standings[tile as usize].is_held() {
                    (paused[kept], kept) = (tile, kept + 1);
                }
            }
            paused.truncate(kept);
            self.ipus[ipu].paused = paused;
        }
        Ok(())
    }

    /// Whether a paused tile has what it waits for. If so, it is told.
    fn let_go(&mut self, ipu: usize, tile: u32, device: &mut Device) -> bool {
        let (standing, port) = (&self.standings[tile as usize], &mut device.tile(tile).shared.port);
        let clock = match standing.wait {
            Some(Wait::Fabric) if self.is_settled(tile) => {
                let (mut station, wires) = self.station(tile);
                station.let_go(wires, port);
                return true;
            }
            Some(Wait::Host) if port.words_due == 0 => {
                let answered = self.ipus[ipu].host.answered(tile);
                self.host_until = self.host_until.max(answered);
                standing.clock.max(answered)
            }
            Some(Wait::Promises) => {
                port.promises = 0;
                standing.clock.max(standing.last_answer)
            }
            Some(Wait::Count)
                if standing.promises.is_empty() || standing.last_answer > standing.clock =>
            {
                standing.count_promises(port);
                standing.clock
            }
            _ => return false,
        };
        self.standings[tile as usize].clock = clock;
        true
    }

    /// When nothing else can happen, lets those go on that asked how many promises are open.
    pub fn answer_counts(&mut self, device: &mut Device, ready: &mut Vec<u32>) {
        for ipu in &mut self.ipus {
            let asks = |tile: &mut u32| self.standings[*tile as usize].wait == Some(Wait::Count);
            for tile in ipu.paused.extract_if(.., asks) {
                self.standings[tile as usize].count_promises(&mut device.tile(tile).shared.port);
                ready.push(tile);
            }
        }
    }

    /// Ends a compute set in which no tile can go on. Returns what its `tiles` have left behind.
    pub fn finish(
        &mut self,
        tiles: &[u32],
        device: &mut Device,
    ) -> Outcome<Vec<(LooseEnd, Hazard)>> {
        self.check_for_deadlock(tiles, device)?;
        let mut loose_ends = Vec::new();
        for ipu in 0..self.geometry.ipus {
            self.catch_up(ipu, Time::MAX / 2, device)?;
        }
        for tile in 0..self.geometry.tiles() {
            let (standing, receiver) =
                (&mut self.standings[tile as usize], &mut self.receivers[tile as usize]);
            if let Some(&(origin, _)) = standing.promises.front() {
                let barriers: u32 = standing.promises.iter().map(|promise| promise.1).sum();
                let message = format!(
                    "sans has yet to answer {barriers} barriers, and would answer the control program's"
                );
                loose_ends.push((
                    LooseEnd::Promise,
                    Hazard::new(FaultKind::NotModelled, tile, origin, message),
                ));
            }
            loose_ends.extend(receiver.close(&mut self.suspects));
            (standing.receives, standing.last_sync) = (false, None);
        }
        for &tile in tiles {
            let (port, standing) =
                (&mut device.tile(tile).shared.port, &self.standings[tile as usize]);
            (port.attention, port.is_used) = (Port::QUIET, !standing.promises.is_empty());
            port.promises = standing.promises.iter().map(|promise| promise.1).sum();
        }
        Ok(loose_ends)
    }
}
