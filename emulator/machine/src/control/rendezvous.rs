//! Compute sets whose vertices run exchange instructions: their tiles pause and go on, round
//! after round, as the network lets them.

use super::Run;
use crate::compute::{Remark, Summary};
use crate::network::{Device, LooseEnd, Network, Opening};
use crate::{Activity, Error, Fault, HostWindow, memory};
use std::sync::atomic::Ordering::Relaxed;
use tremula_image::TileWork;
use tremula_observe::{Faulted, Hazard};
use tremula_tile::{Cause, Exception};

/// So many tiles go on as one task. Most run only a few instructions before they pause again.
const LEAST_GRAIN: usize = 8;
const MOST_GRAIN: usize = 96;
/// Between those limits, a round has so many tasks.
const TASKS: usize = 8;
/// A machine warns of mistimed exchange code only so often.
const MOST_WARNINGS: usize = 10;

/// One run of such a compute set.
struct Rendezvous<'a, 'b> {
    run: &'a mut Run<'b>,
    network: &'a mut Network,
    index: usize,
    /// When a tile last paused after an exchange instruction.
    exchanged_until: u64,
}

impl Run<'_> {
    /// Takes the compute set `index` from its `first` round to its end.
    #[inline(never)]
    pub(super) fn rendezvous(&mut self, index: usize, first: Summary) -> Result<Summary, Error> {
        let new = || Box::new(Network::new(self.executable.geometry));
        let mut network = self.state.network.take().unwrap_or_else(new);
        let before = self.state.clock;
        network.begin(before.released);
        let start = first.end - first.longest;
        let mut rendezvous =
            Rendezvous { run: self, network: &mut network, index, exchanged_until: 0 };
        let summary = rendezvous.complete(first).inspect_err(|_| self.forget_pauses())?;
        self.state.network = Some(network);
        let waits = |clock: crate::clock::Clock| clock.spent.total() - clock.spent.compute;
        let longest = (summary.end - start).saturating_sub(waits(self.state.clock) - waits(before));
        Ok(Summary { longest, ..summary })
    }

    /// After a fault, the next run starts its vertices afresh.
    pub(super) fn forget_pauses(&mut self) {
        for tile in self.state.slots.iter_mut().filter_map(|slot| slot.tile.as_mut()) {
            (tile.pause, tile.shared.port) = Default::default();
        }
        self.state.loose_ends.clear();
    }

    /// Fails if what exchange code has left behind would spoil a barrier of the control program, or
    /// the `exchange` that follows it.
    #[cold]
    pub(super) fn trip_on_loose_ends(&mut self, exchange: Option<usize>) -> Result<(), Error> {
        let exchange = exchange.map(|index| &self.executable.exchanges[index]);
        for (end, fault) in &self.state.loose_ends {
            let mut fault = fault.clone();
            if let LooseEnd::Listener(source) = *end {
                let mut sends = false;
                exchange.inspect(|exchange| {
                    exchange.for_each_copy(|from, to| {
                        sends |=
                            from.tile == source && to.filter(|to| to.tile != source).count() > 0
                    })
                });
                let Some(exchange) = exchange.filter(|_| sends) else { continue };
                fault = fault.spoiling(format!(
                    "tile {source} next sends in the exchange {:?}, whose code only Poplar knows",
                    exchange.name
                ));
            }
            return Err(Error::Fault(self.observers.conclude([fault]).expect("there is one")));
        }
        Ok(())
    }
}

impl Rendezvous<'_, '_> {
    fn complete(&mut self, mut round: Summary) -> Result<Summary, Error> {
        let set = &self.run.executable.compute_sets[self.index];
        let all = Vec::from_iter(set.tiles.iter().map(|work| work.tile));
        let (mut whole, mut work) = (Summary::default(), Vec::new());
        let (mut ran, mut ready) = (all.clone(), Vec::new());
        while !ran.is_empty() {
            (whole.end, whole.heard) = (whole.end.max(round.end), whole.heard.max(round.heard));
            whole.finishers += round.finishers;
            if round.remarks.iter().any(|remark| remark.1.fault.is_some()) {
                self.warn_before_fault(&mut round)?;
            }
            whole.remarks.extend(self.pass_on(round.remarks)?);
            if let Some(findings) = round.findings {
                self.on_network(|network, _, _| network.take(*findings))?;
            }
            self.hear(&ran)?;
            let has_opened = self.find_ready(&mut ready)?;
            ran.clear();
            if has_opened {
                ran.extend(ready.extract_if(.., |tile| self.network.leads(*tile)));
            }
            if ran.is_empty() {
                std::mem::swap(&mut ran, &mut ready);
            }
            ran.sort();
            let mut shares = set.tiles.iter();
            work.clear();
            work.extend(ran.iter().filter_map(|tile| shares.find(|share| share.tile == *tile)));
            round = self.resume(&work);
        }
        let loose_ends = self.on_network(|network, device, _| network.finish(&all, device))?;
        self.end_phase(0..self.run.executable.geometry.ipus, 0)?;
        self.keep(loose_ends)?;
        whole.remarks.sort_by_key(|remark| remark.0);
        Ok(whole)
    }

    /// Lets the tiles of `work` go on.
    fn resume(&mut self, work: &[&TileWork]) -> Summary {
        let state = &mut *self.run.state;
        let is_followed =
            self.run.observers.follow_arrivals() || state.profiling && state.record.is_some();
        let serves_alone = self.network.has_seats() && !is_followed;
        let (mut stations, wires) = self.network.stations();
        for share in work.iter().filter(|_| !serves_alone) {
            let slot = &mut state.slots[share.tile as usize];
            let port = &mut slot.paused().shared.port;
            slot.clock = stations.get(share.tile as usize).resume(port) - state.clock.control;
        }
        let grain = (work.len() / TASKS).clamp(LEAST_GRAIN, MOST_GRAIN);
        self.run.run_tiles(self.index, work, grain, serves_alone.then_some((stations, wires)))
    }

    /// Words that went astray may be the cause of a fault, after which the phase never ends.
    #[cold]
    fn warn_before_fault(&mut self, round: &mut Summary) -> Result<(), Error> {
        if let Some(findings) = round.findings.take() {
            self.on_network(|network, _, _| network.take(*findings))?;
        }
        let ipus = 0..self.run.executable.geometry.ipus;
        let hazards = Vec::from_iter(ipus.flat_map(|ipu| self.network.take_mistimings(ipu, false)));
        self.warn(hazards)
    }

    /// Passes on at once what tiles have printed, and any fault. Returns the failures.
    fn pass_on(&mut self, mut remarks: Vec<Remark>) -> Result<Vec<Remark>, Error> {
        if remarks.is_empty() {
            return Ok(remarks);
        } else if self.run.host.window().is_some() {
            let is_end = Cause::Exception(Exception::InvalidTarget(0));
            remarks.iter_mut().for_each(|remark| {
                _ = remark.1.fault.take_if(|fault| fault.cause == is_end && fault.worker.is_none())
            });
        }
        let failure = |(tile, outcome, _): &mut Remark| {
            let failed = Some(outcome.failed.take()?);
            Some((*tile, tremula_tile::Outcome { failed, ..Default::default() }, None))
        };
        let failures = remarks.iter_mut().filter_map(failure).collect();
        self.run.pass_on(self.index, remarks).map(|()| failures)
    }

    fn hear(&mut self, tiles: &[u32]) -> Result<(), Error> {
        let (control, mut until) = (self.run.state.clock.control, self.exchanged_until);
        self.on_network(|network, device, _| {
            tiles.iter().try_for_each(|&tile| {
                network.hear(tile, device.slots[tile as usize].clock + control, device)?;
                until = until.max(network.standings[tile as usize].exchanged_until);
                Ok(())
            })
        })?;
        self.exchanged_until = until;
        Ok(())
    }

    /// Moves words and opens barriers until some tiles are `ready` to go on, or none ever can be.
    /// Returns whether a barrier has let them go.
    fn find_ready(&mut self, ready: &mut Vec<u32>) -> Result<bool, Error> {
        loop {
            let before = ready.len();
            self.on_network(|network, device, window| {
                network.serve(device, window.map(HostWindow::pages), ready)
            })?;
            if !ready.is_empty() {
                self.note_waits(&ready[before..]);
                return Ok(false);
            }
            let openings = self.network.openings();
            if openings.is_empty() {
                return self.on_network(|network, device, _| {
                    network.answer_counts(device, ready);
                    Ok(false)
                });
            }
            openings.iter().try_for_each(|opening| self.open(opening, ready))?;
            if !ready.is_empty() {
                return Ok(true);
            } else if self.run.state.clock.latest > self.run.limit
                || self.run.interrupt.load(Relaxed)
            {
                return Err(self.run.stopped());
            }
        }
    }

    fn open(&mut self, opening: &Opening, ready: &mut Vec<u32>) -> Result<(), Error> {
        self.on_network(|network, device, window| {
            match opening.meets_host() && window.is_none() {
                true => Err(network.refuse_host(opening, device)),
                false => network.end_phase(opening, device),
            }
        })?;
        self.end_phase(opening.ipus.clone(), opening.arrival)?;
        if let Some(window) = self.run.host.window().filter(|_| opening.meets_host()) {
            window.meet().map_err(Error::Host)?;
            self.run.limit = self.run.deadlines.next(opening.release);
        }
        let state = &mut *self.run.state;
        state.clock.spent.sync += state.clock.advance(opening.synchronised);
        state.clock.spent.host += state.clock.advance(opening.release);
        if let Some(record) = state.record.as_mut().filter(|_| state.profiling) {
            let sync = opening.release - opening.arrival;
            record.whole(Activity::Barrier, opening.arrival..opening.release, sync);
        }
        let (first, last) = (opening.ipus.start, opening.ipus.end - 1);
        let tiles = self.network.tiles_of(first).start..self.network.tiles_of(last).end;
        self.run.observers.released(opening.zone, tiles, opening.release);

        let before = ready.len();
        self.on_network(|network, device, _| network.open(opening, device, ready))?;
        self.note_waits(&ready[before..]);
        Ok(())
    }

    /// Accounts for the time of `ipus` since their last barrier, in which they computed until `end`,
    /// and reports their mistimed receivers.
    fn end_phase(&mut self, ipus: std::ops::Range<u32>, end: u64) -> Result<(), Error> {
        let (state, network, index) = (&mut *self.run.state, &mut *self.network, self.index);
        let (exchanged_until, bytes) =
            (std::mem::take(&mut self.exchanged_until), std::mem::take(&mut network.bytes));
        let added = state.clock.advance(exchanged_until);
        state.clock.spent.exchange += added;
        state.clock.spent.host += state.clock.advance(network.host_until);
        state.clock.computed_until(end, 0);
        if state.profiling && exchanged_until > 0 {
            state.profile.own_exchanges[index].record(added, added, bytes);
        }
        if let Some(record) = state.record.as_mut().filter(|_| state.profiling) {
            let (set, standings) = (&self.run.executable.compute_sets[index], &network.standings);
            record.worked(Activity::OwnExchange(index as u32), set, |tile| {
                Some(standings[tile as usize].exchanged_until)
            });
            record.worked(Activity::Compute(index as u32), set, |tile| {
                Some(state.slots[tile as usize].clock + state.clock.control)
            });
        }
        let hazards = Vec::from_iter(ipus.flat_map(|ipu| network.take_mistimings(ipu, true)));
        self.warn(hazards)
    }

    /// Tells the record that `tiles` go on after a wait.
    fn note_waits(&mut self, tiles: &[u32]) {
        let state = &mut *self.run.state;
        if let Some(record) = state.record.as_mut().filter(|_| state.profiling) {
            let set = &self.run.executable.compute_sets[self.index];
            for &tile in tiles {
                let paused = state.slots[tile as usize].clock + state.clock.control;
                record.waited(set, tile, self.network.standings[tile as usize].clock - paused);
            }
        }
    }

    /// Each instruction is reported once.
    fn warn(&mut self, mut hazards: Vec<Hazard>) -> Result<(), Error> {
        let warned = &mut self.run.state.mistimed;
        hazards.retain(|hazard| warned.places.insert((self.index, hazard.tile, hazard.origin.pc)));
        if hazards.is_empty() {
            return Ok(());
        }
        let faults = hazards.iter().map(|hazard| self.explain(hazard)).collect();
        match self.run.observers.judge_mistiming(faults) {
            Err(fault) => {
                self.run.state.mistimed.places.clear();
                Err(self.stop(fault))
            }
            Ok(warning) => {
                let count = &mut self.run.state.mistimed.warnings;
                if let Some(text) = warning.filter(|_| *count < MOST_WARNINGS) {
                    *count += 1;
                    let last = if *count == MOST_WARNINGS {
                        "\n  note     this is the last such warning"
                    } else {
                        ""
                    };
                    self.run.host.warn(&format!("{text}{last}"));
                }
                Ok(())
            }
        }
    }

    /// Warns of multiplexers that stay open, and remembers all that later phases could trip on.
    fn keep(&mut self, loose_ends: Vec<(LooseEnd, Hazard)>) -> Result<(), Error> {
        let explained = loose_ends.iter().map(|(end, hazard)| (*end, self.explain(hazard)));
        self.run.state.loose_ends = explained.collect();
        let open = loose_ends.into_iter().filter(|(end, _)| matches!(end, LooseEnd::Listener(_)));
        self.warn(open.map(|(_, hazard)| hazard).collect())
    }

    /// Runs `work`, and makes a report of what it finds.
    fn on_network<T>(
        &mut self,
        work: impl FnOnce(
            &mut Network,
            &mut Device,
            Option<&mut dyn HostWindow>,
        ) -> Result<T, Box<Hazard>>,
    ) -> Result<T, Error> {
        let Run { executable, state, host, observers, .. } = &mut *self.run;
        let traffic =
            state.record.as_mut().filter(|_| state.profiling).map(|record| &mut record.own_traffic);
        let (memory, slots) = (&mut state.memory[..], &mut state.slots[..]);
        let mut device = Device { executable, memory, slots, observers, traffic };
        work(self.network, &mut device, host.window()).map_err(|hazard| {
            self.stop(self.run.observers.conclude([self.explain(&hazard)]).expect("there is one"))
        })
    }

    fn explain(&self, hazard: &Hazard) -> Fault {
        let state = &*self.run.state;
        let tile = state.slots[hazard.tile as usize].tile.as_deref();
        let own = tile.map(|tile| (tile, memory::of_tile(&state.memory, hazard.tile)));
        self.run.observers.explain_hazard(self.index, hazard, own)
    }

    /// Lets the debugger see the tile of `fault`, which ends the run.
    fn stop(&self, fault: Box<Fault>) -> Error {
        let (state, set) = (&*self.run.state, &self.run.executable.compute_sets[self.index]);
        let work = fault
            .site
            .as_ref()
            .and_then(|site| set.tiles.iter().find(|work| work.tile == site.tile));
        if let Some((work, tile)) =
            work.and_then(|work| Some((work, state.slots[work.tile as usize].tile.as_deref()?)))
        {
            let launch = tile.pause.map_or(0, |pause| pause.launch);
            let worker = fault.site.as_ref().and_then(|site| site.worker);
            let faulted = [Faulted { work, launch, worker, tile }];
            self.run.observers.inspect(&fault, self.index, &faulted, &|tile| {
                memory::of_tile(&state.memory, tile)
            });
        }
        Error::Fault(fault)
    }
}

/// The mistimed exchange code that has been reported.
#[derive(Default)]
pub struct Mistimed {
    /// Compute sets, tiles and addresses.
    places: rustc_hash::FxHashSet<(usize, u32, u32)>,
    warnings: usize,
}
