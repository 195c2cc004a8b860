//! Barriers between tiles, and the waits that never end.

use super::delivery::LONGEST_FLIGHT;
use super::{Device, Network, Outcome, Standing, Time};
use crate::{fabric, memory};
use std::ops::Range;
use tremula_image::Seat;
use tremula_observe::{FaultKind, Hazard};
use tremula_tile::{Origin, Port, Wait, word_at};

/// The zone of one IPU. The odd zones above it take in the host.
const INTERNAL: u32 = 3;

/// A barrier that has heard from every tile.
pub struct Opening {
    pub ipus: Range<u32>,
    pub zone: u32,
    /// When the last tile that waits at it arrived.
    pub arrival: u64,
    /// When it would open if it were not for the host.
    pub synchronised: u64,
    /// When it does.
    pub release: u64,
}

impl Opening {
    pub fn meets_host(&self) -> bool {
        self.zone > INTERNAL && self.zone % 2 == 1
    }
}

/// What the tiles of one IPU ask for.
#[derive(Clone, Copy)]
struct Request {
    /// `None` if `sans` answers for all of them.
    zone: Option<u32>,
    arrival: u64,
    heard: u64,
}

impl Standing {
    pub(super) fn count_promises(&self, port: &mut Port) {
        let open: u32 = self.promises.iter().map(|promise| promise.1).sum();
        // The network answers no further barrier once one lies in this tile's future.
        (port.promises, port.knows_promises) =
            (open + u32::from(self.last_answer > self.clock), true);
    }
}

impl Network {
    fn request(&self, ipu: u32) -> Option<Request> {
        let (chip, released) = (self.geometry.chip, self.ipus[ipu as usize].released);
        let heard = released + u64::from(Seat::furthest(chip).round_trip(chip));
        let mut request = Request { zone: None, arrival: released, heard };
        let tiles = self.tiles_of(ipu);
        for standing in &self.standings[tiles.start as usize..tiles.end as usize] {
            let cycle = match (standing.promises.front(), standing.wait) {
                (Some((sans, _)), _) => sans.cycle + 1,
                (None, Some(Wait::Barrier(zone))) if *request.zone.get_or_insert(zone) == zone => {
                    standing.clock
                }
                _ => return None,
            };
            request.arrival = request.arrival.max(cycle);
            request.heard = request.heard.max(cycle + u64::from(standing.round_trip));
        }
        Some(request)
    }

    /// The barriers that can open now.
    pub fn openings(&self) -> Vec<Opening> {
        let (geometry, chip) = (self.geometry, self.geometry.chip);
        let requests = Vec::from_iter((0..geometry.ipus).map(|ipu| self.request(ipu)));
        let opening = |ipus, zone, Request { arrival, heard, .. }| {
            let synchronised = heard + fabric::sync(geometry, zone > INTERNAL).sync;
            let opening = Opening { ipus, zone, arrival, synchronised, release: synchronised };
            let wait =
                if opening.meets_host() { chip.cycles_in(chip.costs().host_wait_ns) } else { 0 };
            Opening { release: synchronised + wait, ..opening }
        };
        let internal = |zone: Option<u32>| {
            let asking = (0..)
                .zip(&requests)
                .filter_map(|(ipu, request)| Some((ipu, request.filter(|one| one.zone == zone)?)));
            Vec::from_iter(asking.map(|(ipu, request)| opening(ipu..ipu + 1, INTERNAL, request)))
        };
        let external = || {
            let join = |all: Option<Request>, next: &Option<Request>| {
                let (all, next) = (all?, (*next)?);
                let zone = all.zone.or(next.zone);
                let (arrival, heard) = (all.arrival.max(next.arrival), all.heard.max(next.heard));
                next.zone.is_none_or(|own| Some(own) == zone).then_some(Request {
                    zone,
                    arrival,
                    heard,
                })
            };
            let all = requests.iter().fold(requests[0], join)?;
            Some(vec![opening(0..geometry.ipus, all.zone?, all)])
        };
        // An IPU that only answers takes part in whichever barrier the others ask for.
        Some(internal(Some(INTERNAL)))
            .filter(|all| !all.is_empty())
            .or_else(external)
            .unwrap_or_else(|| internal(None))
    }

    /// Moves what is still on its way when a barrier opens.
    pub fn end_phase(&mut self, opening: &Opening, device: &mut Device) -> Outcome {
        opening.ipus.clone().try_for_each(|ipu| self.catch_up(ipu, opening.release as Time, device))
    }

    /// The report of a barrier with a host that takes no part in any.
    pub fn refuse_host(&self, opening: &Opening, device: &Device) -> Box<Hazard> {
        let waits = |standing: &Standing| standing.wait == Some(Wait::Barrier(opening.zone));
        let tile = self.standings.iter().position(waits).expect("a tile has named the zone") as u32;
        let message = "a sync with the host is not modelled in a vertex, since how Poplar's runtime answers it is not published";
        Hazard::new(FaultKind::NotModelled, tile, self.waiting_at(tile, device), message.into())
            .into()
    }

    /// Opens a barrier, and adds to `ready` the tiles that it lets go on.
    pub fn open(
        &mut self,
        opening: &Opening,
        device: &mut Device,
        ready: &mut Vec<u32>,
    ) -> Outcome {
        let release = opening.release;
        for ipu in opening.ipus.clone() {
            self.ipus[ipu as usize].released = release;
            self.ipus[ipu as usize].host.end_phase();
            for tile in self.tiles_of(ipu) {
                let standing = &mut self.standings[tile as usize];
                if standing.sends {
                    let sender = &mut self.wires.senders[tile as usize];
                    sender.forget_before(release as Time - LONGEST_FLIGHT);
                    standing.sends = !sender.messages.is_empty();
                }
                if let Some((sans, left)) = standing.promises.front_mut() {
                    let sans = *sans;
                    (*left, standing.last_answer) = (*left - 1, release);
                    standing.promises.pop_front_if(|promise| promise.1 == 0);
                    match standing.wait {
                        Some(Wait::Promises) if standing.promises.is_empty() => {}
                        Some(Wait::Barrier(_)) if release > standing.clock => {
                            return Err(self.early_sync(tile, sans, device));
                        }
                        _ => continue,
                    }
                }
                (standing.clock, standing.is_released) = (standing.clock.max(release), true);
                self.wires.logged_until[tile as usize] = standing.clock as Time;
                ready.push(tile);
            }
        }
        Ok(())
    }

    /// The instruction at which `tile` waits.
    fn waiting_at(&self, tile: u32, device: &Device) -> Origin {
        let origin = self.standings[tile as usize].origin;
        Origin {
            word: word_at(memory::of_tile(device.memory, tile), origin.pc).unwrap_or(0),
            ..origin
        }
    }

    fn early_sync(&self, tile: u32, sans: Origin, device: &Device) -> Box<Hazard> {
        let standing = &self.standings[tile as usize];
        let message = format!(
            "asks for a barrier {} cycles before one opens that sans answers: `sync 1` must come first",
            standing.last_answer - standing.clock
        );
        let hazard = Hazard::new(
            FaultKind::InvalidInstruction,
            tile,
            self.waiting_at(tile, device),
            message,
        );
        Hazard {
            exception: Some("INVALID_INSTR"),
            ..hazard.with(tile, "promises that answer", Some(sans))
        }
        .into()
    }

    /// Fails if any tile still waits, although none can go on. `working` have vertices, and ascend.
    pub(super) fn check_for_deadlock(&self, working: &[u32], device: &mut Device) -> Outcome {
        let wait = |tile: u32| self.standings[tile as usize].wait;
        let rank = |tile: &u32| match wait(*tile) {
            Some(Wait::Host) => 0,
            Some(Wait::Barrier(_)) => 1,
            _ => 2,
        };
        let Some(tile) =
            working.iter().copied().filter(|tile| wait(*tile).is_some()).min_by_key(rank)
        else {
            return Ok(());
        };
        let origin = self.waiting_at(tile, device);
        let hazard = |message| Hazard::new(FaultKind::Deadlock, tile, origin, message);
        if wait(tile) == Some(Wait::Host) {
            let due = device.tile(tile).shared.port.words_due;
            let reason =
                self.ipus[(tile / self.geometry.tiles_per_ipu) as usize].host.why_silent(tile);
            return Err(
                hazard(format!("waits for {due} more words from the host, {reason}")).into()
            );
        }
        let zone = match wait(tile) {
            Some(Wait::Barrier(zone)) => Some(zone),
            _ => None,
        };
        let tiles = match zone {
            Some(INTERNAL) | None => self.tiles_of(tile / self.geometry.tiles_per_ipu),
            Some(_) => 0..self.geometry.tiles(),
        };
        let is_missing = |other: &u32| {
            self.standings[*other as usize].promises.is_empty()
                && (zone.is_none() || wait(*other) != zone.map(Wait::Barrier))
        };
        let missing = Vec::from_iter(tiles.filter(is_missing));
        let Some(&other) = missing.first() else {
            return Err(Hazard::new(
                FaultKind::Internal,
                tile,
                origin,
                "a bug in Tremula: it waits for no reason".into(),
            )
            .into());
        };
        let more = match missing.len() {
            1 => String::new(),
            count => format!(", nor do {} more tiles", count - 1),
        };
        let hazard = hazard(format!("waits at a barrier that tile {other} never reaches{more}"));
        let clock = self.standings[other as usize].clock;
        Err(match (wait(other), working.binary_search(&other)) {
            (Some(_), _) => {
                hazard.with(other, "waits for something else", Some(self.waiting_at(other, device)))
            }
            (None, Err(_)) => hazard.with(
                other,
                "has no vertex in this compute set: every tile must issue `sync` or `sans`",
                None,
            ),
            (None, Ok(_)) => {
                let when = if clock < origin.cycle { "earlier" } else { "later" };
                let hazard = hazard.with(
                    other,
                    format!(
                        "ends its vertices in cycle {clock}, {} cycles {when}",
                        clock.abs_diff(origin.cycle)
                    ),
                    None,
                );
                match self.standings[other as usize].last_sync {
                    Some(last) => hazard.with(
                        other,
                        "last takes part in a barrier",
                        Some(Origin {
                            word: word_at(memory::of_tile(device.memory, other), last.pc)
                                .unwrap_or(0),
                            ..last
                        }),
                    ),
                    None => hazard,
                }
            }
        }
        .into())
    }
}
