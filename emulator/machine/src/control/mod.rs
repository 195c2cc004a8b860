//! Walks the control program.

mod ledger;
mod remarks;
mod rendezvous;
mod transfer;

pub use ledger::Ledger;
pub use rendezvous::Mistimed;

use crate::clock::Clock;
use crate::compute::{self, Setting, Summary, Tiles};
use crate::exchange::Plan;
use crate::machine::State;
use crate::network::{Stations, Wires};
use crate::ranks::Peers;
use crate::sample::{self, Replayer};
use crate::{Activity, Cycles, Error, FaultKind, Host, Progress, fabric, memory};
use std::borrow::Borrow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tremula_image::{Executable, Geometry, Region, Step, TileWork};
use tremula_observe::Observers;

pub struct Run<'a> {
    pub executable: &'a Executable,
    pub state: &'a mut State,
    pub host: &'a mut dyn Host,
    /// The nearer of the `deadlines`.
    pub limit: u64,
    pub deadlines: Deadlines,
    pub max_cycles: u64,
    pub interrupt: &'a AtomicBool,
    /// The IPUs that follow the present step together.
    pub zone: Geometry,
    pub observers: &'a Observers,
    pub progress: Option<&'a Progress>,
    /// The compute set that ran last.
    pub last_set: Option<usize>,
    /// Present if other ranks hold other parts of the device.
    pub peers: Option<&'a Peers>,
}

/// A step that touches only the accounts.
#[derive(Clone, Copy)]
enum Mark {
    Jump,
    BeginBlock(u32),
    EndBlock,
}

/// An exchange that has run.
#[derive(Clone, Copy)]
struct Exchanged {
    index: usize,
    /// The latest clock before it.
    arrival: u64,
    /// What its barrier and its transfer have added to the run.
    meeting: Cycles,
    /// When its last tile is done, and when a barrier would have heard from all of them.
    end: u64,
    heard: u64,
}

/// What ends a run that takes too long.
#[derive(Clone, Copy)]
pub struct Deadlines {
    /// The cycle at which `max_cycles` have passed.
    pub end: u64,
    /// For how many cycles the host waits to hear from the device.
    pub host_timeout: Option<u64>,
}

impl Deadlines {
    /// The nearer one, after a meeting with the host at the cycle `now`.
    pub fn next(self, now: u64) -> u64 {
        self.end.min(now.saturating_add(self.host_timeout.unwrap_or(u64::MAX)))
    }
}

impl Run<'_> {
    fn step(&mut self, step: &Step) -> Result<(), Error> {
        match step {
            Step::Sequence(steps) => steps.iter().try_for_each(|step| self.step(step))?,
            Step::Concurrent(steps) => self.concurrent(steps)?,
            Step::Compute(index) => self.compute(*index as usize)?,
            Step::Exchange(index) => self.exchange(*index as usize)?,
            Step::Claim(index) => {
                let claim = &self.executable.claims[*index as usize];
                self.state.tenancy.claim(claim, &mut self.state.memory, self.observers)
            }
            Step::Include(index) => self.step(&self.executable.functions[*index as usize])?,
            Step::Transfer { stream, regions } => self.transfer(*stream, regions)?,
            Step::Print(index) => self.print(*index)?,
            Step::Repeat { count, body } => (0..*count).try_for_each(|_| self.jump_to(body))?,
            Step::While { condition, predicate, expected, body } => loop {
                self.step(condition)?;
                if (self.scalar(predicate)? != 0) != *expected {
                    break;
                }
                self.jump_to(body)?;
            },
            Step::If { predicate, then, otherwise } => {
                let taken = if self.scalar(predicate)? != 0 { then } else { otherwise };
                self.step(taken)?;
            }
            Step::Switch { selector, cases, default } => {
                let value = self.scalar(selector)?;
                self.step(
                    cases.iter().find(|case| case.0 == value).map_or(default, |case| &case.1),
                )?;
            }
            Step::Call(index) => self.jump_to(&self.executable.functions[*index as usize])?,
            Step::Sync { external } => {
                self.meet(Activity::Barrier, fabric::sync(self.zone, *external))?
            }
            Step::BeginBlock(name) if self.state.profiling => self.mark(Mark::BeginBlock(*name)),
            Step::EndBlock if self.state.profiling => self.mark(Mark::EndBlock),
            Step::BeginBlock(_) | Step::EndBlock => {}
            Step::Abort(message) => return self.settle().and(Err(Error::Abort(message.clone()))),
        }
        if self.observers.are_serial() {
            self.report(step);
        }
        let is_interrupted = self.peers.is_none() && self.interrupt.load(Relaxed);
        if self.state.clock.latest > self.limit || is_interrupted {
            return Err(self.stopped());
        }
        if self.peers.is_some() { self.count_step() } else { Ok(()) }
    }

    /// Runs `step`, and leaves no accounts open.
    pub fn program(&mut self, step: &Step) -> Result<(), Error> {
        self.step(step).and_then(|()| self.settle())
    }

    #[inline]
    fn account_mark(&mut self, mark: Mark) {
        let State { clock, profile, .. } = &mut *self.state;
        match mark {
            Mark::Jump => clock.delay_all(self.zone.chip.costs().control),
            Mark::BeginBlock(name) => profile.blocks.begin(name, clock.spent),
            Mark::EndBlock => profile.blocks.end(clock.spent),
        }
    }

    /// Tells the observers of a step that may have changed memory.
    #[cold]
    fn report(&self, step: &Step) {
        let Executable { compute_sets, exchanges, streams, .. } = self.executable;
        let (kind, name) = match *step {
            Step::Compute(index) if compute_sets[index as usize].rearranges => {
                ("the", &compute_sets[index as usize].name)
            }
            Step::Compute(index) => ("the compute set", &compute_sets[index as usize].name),
            Step::Exchange(index) => ("the", &exchanges[index as usize].name),
            Step::Transfer { stream, .. } => ("the stream", &streams[stream as usize].name),
            _ => return,
        };
        let memory = |tile| memory::of_tile(&self.state.memory, tile);
        self.observers.after_step(&memory, || format!("{kind} {name}"));
    }

    #[cold]
    fn stopped(&self) -> Error {
        let (kind, message) = match self.state.clock.latest > self.limit {
            true => (
                FaultKind::CycleLimit,
                format!("the run passed its limit of {} cycles", self.max_cycles),
            ),
            false => (FaultKind::Interrupted, "stopped by Ctrl-C".into()),
        };
        Error::Fault(self.observers.stopped(kind, &message, self.last_set))
    }

    /// Holds every tile at a barrier, and then for `cycles`.
    fn meet(&mut self, activity: Activity, cycles: Cycles) -> Result<(), Error> {
        self.settle()?;
        let arrival = self.state.clock.latest;
        self.gather(None)?;
        self.hold(activity, arrival, cycles);
        Ok(())
    }

    /// Brings every tile to a barrier of the control program, which `exchange` may follow.
    fn gather(&mut self, exchange: Option<usize>) -> Result<(), Error> {
        self.state.clock.gather(self.zone.chip);
        if self.state.loose_ends.is_empty() { Ok(()) } else { self.trip_on_loose_ends(exchange) }
    }

    /// Holds every tile for `cycles`, in a phase that began at `arrival`.
    fn hold(&mut self, activity: Activity, arrival: u64, cycles: Cycles) {
        let state = &mut *self.state;
        let sync = state.clock.latest - arrival + cycles.sync;
        state.clock.meet(cycles);
        if state.profiling
            && let Some(record) = &mut state.record
        {
            record.whole(activity, arrival..state.clock.latest, sync);
        }
    }

    fn jump_to(&mut self, step: &Step) -> Result<(), Error> {
        self.mark(Mark::Jump);
        self.step(step)
    }

    fn concurrent(&mut self, steps: &[Step]) -> Result<(), Error> {
        self.settle()?;
        self.state.clock.end_superstep();
        let (start, mut longest) = (self.state.clock, self.state.clock);
        let (outer, mut blocks) = (self.state.profile.blocks.hold(Some(Vec::new())), None);
        let whole = self.zone;
        self.zone.ipus = (whole.ipus / steps.len().max(1) as u32).max(1);
        for step in steps {
            self.state.clock = start;
            self.program(step)?;
            let own = self.state.profile.blocks.hold(Some(Vec::new()));
            if self.state.clock.latest > longest.latest {
                (longest, blocks) = (self.state.clock, own);
            }
        }
        self.zone = whole;
        self.state.clock = Clock { released: longest.latest, control: start.control, ..longest };
        self.state.clock.end_superstep();
        self.state.profile.blocks.hold(outer);
        self.state.profile.blocks.count(blocks.unwrap_or_default());
        Ok(())
    }

    /// Reads a predicate, which every tile must be told.
    fn scalar(&mut self, region: &Region) -> Result<u64, Error> {
        let use_is = || "decides a branch of the control program".into();
        let is_here = self.peers.is_none_or(|peers| peers.own.contains(&region.tile));
        let is_listed = self.peers.is_none_or(|peers| peers.lists(region));
        let listed = if is_listed { std::slice::from_ref(region) } else { &[] };
        self.examine(listed, |observers| observers.tested(listed, use_is))?;
        let mut bytes = [0; 8];
        if is_here {
            bytes[..region.bytes as usize]
                .copy_from_slice(&self.state.memory[memory::range(region)]);
        }
        let value = u64::from_le_bytes(bytes);
        let value = if self.peers.is_some() { self.reduce(value)? } else { value };
        self.meet(Activity::Barrier, fabric::broadcast(self.zone, region.tile))?;
        Ok(value)
    }

    /// Starts the tiles of `work` on the compute set `index`, or lets them go on with it.
    fn run_tiles(
        &mut self,
        index: usize,
        work: &[impl Borrow<TileWork> + Sync],
        grain: usize,
        network: Option<(Stations, &Wires)>,
    ) -> Summary {
        let (executable, state) = (self.executable, &mut *self.state);
        // The copy vertices are the compiler's, so the observers are only told what they did.
        let rearranges = executable.compute_sets[index].rearranges;
        let is_watched = self.observers.are_watching() && !rearranges;
        let (stations, wires) = network.unzip();
        let setting = Setting {
            executable,
            images: &state.images,
            clock: state.clock,
            limit: self.limit,
            wires,
            interrupt: self.interrupt,
            rearranges,
            observers: is_watched.then_some((self.observers, index)),
        };
        if let Some(progress) = self.progress {
            progress.set(0, state.clock.latest);
            progress.set(1, index as u64);
        }
        if state.profiling {
            let set = &executable.compute_sets[index];
            let runs = |tile| work.binary_search_by_key(&tile, |work| work.borrow().tile).is_ok();
            let here =
                |work: &TileWork| sample::replay(work, &setting, &state.slots, &state.memory);
            let mut choose = |replay: Replayer| {
                state.record.iter_mut().for_each(|all| all.sample((index, set), replay, &runs))
            };
            match self.peers.filter(|peers| peers.records) {
                Some(peers) => peers.sample(set, &here, choose),
                None => choose(&here),
            }
        }
        let work = self.peers.map_or(work, |peers| peers.own_work(work));
        let (slots, memory) = (&mut state.slots, &mut state.memory);
        let tiles = Tiles { first: 0, slots, memory, stations: stations.unwrap_or_default() };
        let grain = if self.observers.are_serial() { usize::MAX } else { grain };
        compute::run(&setting, work, tiles, grain)
    }

    #[inline(never)]
    fn compute(&mut self, index: usize) -> Result<(), Error> {
        let (executable, set) = (self.executable, &self.executable.compute_sets[index]);
        if !set.rearranges {
            self.settle_vertices()?;
        }
        let state = &mut *self.state;
        self.last_set = if set.rearranges { self.last_set } else { Some(index) };
        if state.profiling
            && let Some(record) = &mut state.record
        {
            record.before_compute(index, executable, &state.slots, &state.clock);
        }
        if let Some(peers) = self.peers {
            return self.compute_own(peers, index);
        }
        let before = state.clock.spent.compute;
        let grain = compute::grain(set.tiles.len(), state.compute_sets[index].total_cycles);
        let mut summary = self.run_tiles(index, &set.tiles, grain, None);
        self.state.compute_sets[index].total_cycles = summary.total;
        if summary.uses_ports {
            summary = self.rendezvous(index, summary)?;
        }
        self.account_compute(index, &summary, before);
        if !set.status.is_empty() {
            self.set_status(index, &self.failed_replicas(index, &summary.remarks));
        }
        if summary.remarks.is_empty() { Ok(()) } else { self.pass_on(index, summary.remarks) }
    }

    /// For a run of the compute set `index`, `before` which so many cycles had gone on compute.
    fn account_compute(&mut self, index: usize, summary: &Summary, before: u64) {
        let (set, state) = (&self.executable.compute_sets[index], &mut *self.state);
        state.clock.computed_until(summary.end, summary.heard);
        let added = state.clock.spent.compute - before;
        if set.rearranges {
            state.clock.parts.rearranging += added;
            self.observers.rearranged(set, &|tile| memory::of_tile(&state.memory, tile));
        } else {
            state.clock.ran_vertices(added, summary.end, summary.finishers);
        }
        if state.profiling {
            let own = if set.rearranges { added } else { summary.longest };
            state.profile.compute_sets[index].record(added, own, 0);
            if let Some(record) = &mut state.record {
                let end = |tile: u32| state.clock.ready(state.slots[tile as usize].clock);
                record.worked(Activity::Compute(index as u32), set, |tile| Some(end(tile)));
            }
        }
    }

    #[inline(never)]
    fn exchange(&mut self, index: usize) -> Result<(), Error> {
        let new = || Plan::new(self.executable, index, self.peers);
        let meets = self.state.plans[index].get_or_insert_with(new).cost.meeting.is_some();
        if meets {
            self.settle()?;
        }
        let Clock { latest: arrival, spent: before, .. } = self.state.clock;
        if meets {
            self.gather(Some(index))?;
        }
        let undo = self.undo_of_exchange(index);
        let (exchange, state) = (&self.executable.exchanges[index], &mut *self.state);
        let plan = state.plans[index].as_ref().expect("it has just been made");
        state.staging.clear();
        if let Some(peers) = self.peers {
            let buffers = [&mut state.outbox, &mut state.staging];
            plan.border.cross((peers, index), &state.memory, self.observers, buffers);
        }
        plan.run(exchange, &mut state.memory, &mut state.staging);
        self.observers.exchange(exchange);
        let (cost, clock) = (&plan.cost, &mut state.clock);

        cost.meeting.inspect(|meeting| clock.meet(*meeting));
        let (mut end, mut heard) = (0, 0);
        for &(tile, cycles) in &cost.busy {
            let slot = &mut state.slots[tile as usize];
            let done = clock.ready(slot.clock) + cycles;
            (slot.clock, end) = (done - clock.control, end.max(done));
            heard = heard.max(done + u64::from(slot.round_trip));
        }
        let done = Exchanged { index, arrival, meeting: clock.spent.since(before), end, heard };
        match self.peers {
            Some(peers) => return self.enter_exchange(peers, done, undo),
            None => self.account_exchange(done),
        }
        Ok(())
    }

    fn account_exchange(&mut self, Exchanged { index, arrival, meeting, end, heard }: Exchanged) {
        let state = &mut *self.state;
        let cost = &state.plans[index].as_ref().expect("it has run").cost;
        let (clock, mut added) = (&mut state.clock, meeting);
        let before = clock.spent;
        clock.computed_until(end, heard);
        added += clock.spent.since(before);
        clock.parts.rearranging += added.compute;
        if state.profiling {
            if cost.meeting.is_some() {
                state.profile.exchanges[index].record(added.exchange, added.exchange, cost.bytes);
            }
            if cost.meeting.is_none() || added.compute > 0 {
                let bytes = if cost.meeting.is_none() { cost.bytes } else { 0 };
                state.profile.local_copies[index].record(added.compute, added.compute, bytes);
            }
            if let Some(record) = &mut state.record {
                record.exchange(index, cost, (arrival, added.sync), &state.slots, clock);
            }
        }
    }
}
