//! Walks the control program.

use crate::clock::Clock;
use crate::compute::{self, Setting, Summary, Tiles};
use crate::exchange::Plan;
use crate::machine::State;
use crate::{Activity, Cycles, Error, FaultKind, Host, Progress, fabric, memory};
use std::sync::atomic::Ordering::Relaxed;
use tremula_image::{Direction, Executable, Geometry, Region, Step, StreamRole};
use tremula_observe::{Observers, print};
use tremula_tile::INTERRUPTED;

pub struct Run<'a> {
    pub executable: &'a Executable,
    pub state: &'a mut State,
    pub host: &'a mut dyn Host,
    /// The cycle at which `max_cycles` have passed.
    pub limit: u64,
    pub max_cycles: u64,
    /// The IPUs that follow the present step together.
    pub zone: Geometry,
    pub observers: &'a Observers,
    pub progress: Option<&'a Progress>,
    /// The compute set that ran last.
    pub last_set: Option<usize>,
}

impl Run<'_> {
    pub fn step(&mut self, step: &Step) -> Result<(), Error> {
        match step {
            Step::Sequence(steps) => steps.iter().try_for_each(|step| self.step(step))?,
            Step::Concurrent(steps) => self.concurrent(steps)?,
            Step::Compute(index) => self.compute(*index as usize)?,
            Step::Exchange(index) => self.exchange(*index as usize),
            Step::Transfer { stream, regions } => self.transfer(*stream, regions)?,
            Step::Print(index) => {
                let tensor = &self.executable.prints[*index as usize];
                let way = || format!("in the print {:?}", tensor.title);
                self.observers.sent(&tensor.regions, way).map_err(Error::Fault)?;
                let mut bytes =
                    vec![0; tensor.regions.iter().map(|region| region.bytes as usize).sum()];
                memory::gather(&self.state.memory, &tensor.regions, &mut bytes);
                self.charge_transfer(
                    Activity::Print(*index),
                    &tensor.regions,
                    Direction::ToHost,
                    StreamRole::Fifo,
                );
                self.host.print(
                    print::text(&tensor.title, tensor.element, &tensor.shape, &bytes).as_bytes(),
                );
            }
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
                self.meet(Activity::Barrier, fabric::sync(self.zone, *external))
            }
            Step::Abort(message) => return Err(Error::Abort(message.clone())),
        }
        if self.state.clock.latest > self.limit {
            let message = format!("the run passed its limit of {} cycles", self.max_cycles);
            Err(Error::Fault(self.observers.stopped(
                FaultKind::CycleLimit,
                &message,
                self.last_set,
            )))
        } else if INTERRUPTED.load(Relaxed) {
            Err(Error::Fault(self.observers.stopped(
                FaultKind::Interrupted,
                "stopped by Ctrl-C",
                self.last_set,
            )))
        } else {
            Ok(())
        }
    }

    /// Holds every tile for `cycles`.
    fn meet(&mut self, activity: Activity, cycles: Cycles) {
        let state = &mut *self.state;
        let arrival = state.clock.latest;
        state.clock.meet(cycles);
        if state.profiling
            && let Some(record) = &mut state.record
        {
            record.whole(activity, arrival, state.clock.latest);
        }
    }

    fn jump_to(&mut self, step: &Step) -> Result<(), Error> {
        self.state.clock.delay_all(self.zone.chip.costs().control);
        self.step(step)
    }

    fn concurrent(&mut self, steps: &[Step]) -> Result<(), Error> {
        let (start, mut longest) = (self.state.clock, self.state.clock);
        let whole = self.zone;
        self.zone.ipus = (whole.ipus / steps.len().max(1) as u32).max(1);
        for step in steps {
            self.state.clock = start;
            self.step(step)?;
            if self.state.clock.latest > longest.latest {
                longest = self.state.clock;
            }
        }
        self.zone = whole;
        self.state.clock = Clock { released: longest.latest, control: start.control, ..longest };
        Ok(())
    }

    /// Reads a predicate, which every tile must be told.
    fn scalar(&mut self, region: &Region) -> Result<u64, Error> {
        let use_is = || "decides a branch of the control program".into();
        self.observers.tested(&[*region], use_is).map_err(Error::Fault)?;
        self.meet(Activity::Barrier, fabric::broadcast(self.zone, region.tile));
        Ok(print::little_endian(&self.state.memory[memory::range(region)]))
    }

    fn compute(&mut self, index: usize) -> Result<(), Error> {
        let (executable, state) = (self.executable, &mut *self.state);
        let (set, history) = (&executable.compute_sets[index], &mut state.compute_sets[index]);
        let observers = self.observers.are_watching().then_some((self.observers, index));
        let setting = Setting {
            executable,
            images: &state.images,
            clock: state.clock,
            limit: self.limit,
            observers,
        };
        self.last_set = Some(index);
        if let Some(progress) = self.progress {
            progress.set(0, state.clock.latest);
            progress.set(1, index as u64);
        }
        if state.profiling
            && let Some(record) = &mut state.record
        {
            record.before_compute(index, &setting, &state.slots, &state.memory);
        }
        let tiles = Tiles { first: 0, slots: &mut state.slots, memory: &mut state.memory };
        let grain = match self.observers.are_serial() {
            true => usize::MAX,
            false => compute::grain(set.tiles.len(), history.total_cycles),
        };
        let summary = compute::run(&setting, &set.tiles, tiles, grain);
        history.total_cycles = summary.total;
        state.clock.computed_until(summary.end);
        if state.profiling {
            state.profile.compute_sets[index].record(summary.longest, 0);
            if let Some(record) = &mut state.record {
                record.after_compute(index, set, &state.slots, &state.clock);
            }
        }
        for place in &set.status {
            let replica = |tile: u32| tile / (executable.geometry.tiles() / executable.replicas);
            let mut failures = summary.remarks.iter().filter(|remark| remark.1.failed.is_some());
            let passed = !failures.any(|(work, ..)| replica(work.tile) == replica(place.tile));
            let value = std::iter::once(u8::from(passed)).chain(std::iter::repeat(0));
            state.memory[memory::range(place)]
                .iter_mut()
                .zip(value)
                .for_each(|(to, byte)| *to = byte);
        }
        self.observers.written(&set.status);
        if summary.remarks.is_empty() { Ok(()) } else { self.pass_on(index, summary) }
    }

    /// Tells the host what tiles printed, which failed and which faulted.
    #[cold]
    fn pass_on(&mut self, index: usize, summary: Summary) -> Result<(), Error> {
        let (executable, state) = (self.executable, &mut *self.state);
        let (set, history) = (&executable.compute_sets[index], &mut state.compute_sets[index]);
        let tile = |tile: u32| state.slots[tile as usize].tile.as_deref().expect("it has run");
        let memory = |tile: u32| memory::of_tile(&state.memory, tile);
        let (mut faults, mut stopped) = (Vec::new(), Vec::new());
        for (work, outcome, finding) in summary.remarks {
            if !outcome.printed.is_empty() {
                self.host.print(&outcome.printed);
            }
            if let Some(launch) =
                outcome.failed.filter(|_| !history.warned && set.status.is_empty())
            {
                history.warned = true;
                let vertex = &executable.vertex_types[work.launches[launch].vertex_type as usize];
                let (tile, name) = (work.tile, &set.name);
                self.host.warn(&format!(
                    "vertex {vertex} on tile {tile} returned false in compute set \"{name}\""
                ));
            }
            if let Some(fault) = outcome.fault {
                let state = (tile(work.tile), memory(work.tile));
                faults.push(finding.map_or_else(
                    || self.observers.explain(index, work, &fault, state),
                    |found| *found,
                ));
                stopped.push((work, fault.launch));
            }
        }
        let Some(fault) = self.observers.conclude(faults) else { return Ok(()) };
        let is_shown = |tile: u32| fault.site.as_ref().is_some_and(|site| site.tile == tile);
        if let Some((work, launch)) = stopped.into_iter().find(|(work, _)| is_shown(work.tile)) {
            self.observers.inspect(&fault, (index, work, launch), tile(work.tile), &memory);
        }
        Err(Error::Fault(fault))
    }

    fn exchange(&mut self, index: usize) {
        let (executable, state) = (self.executable, &mut *self.state);
        let plan = state.plans[index]
            .get_or_insert_with(|| Plan::new(&executable.exchanges[index], executable.geometry));
        plan.run(&mut state.memory, &mut state.staging);
        self.observers.exchange(&executable.exchanges[index]);
        let (cost, clock) = (&plan.cost, &mut state.clock);
        let arrival = clock.latest;
        cost.meeting.inspect(|meeting| clock.meet(*meeting));
        let (mut end, mut longest) = (0, 0);
        for &(tile, cycles) in &cost.busy {
            let own = &mut state.slots[tile as usize].clock;
            let done = clock.ready(*own) + cycles;
            (*own, end, longest) = (done - clock.control, end.max(done), longest.max(cycles));
        }
        clock.computed_until(end);
        if state.profiling {
            let waited = cost.meeting.map_or(0, |meeting| meeting.release);
            state.profile.exchanges[index].record(waited + longest, cost.bytes);
            if let Some(record) = &mut state.record {
                record.exchange(index, cost, arrival, &state.slots, clock);
            }
        }
    }

    fn transfer(&mut self, index: u32, regions: &[Region]) -> Result<(), Error> {
        let (stream, memory) = (&self.executable.streams[index as usize], &mut self.state.memory);
        match stream.direction {
            Direction::ToDevice => self.observers.written(regions),
            Direction::ToHost if stream.role == StreamRole::RemoteIndices => {
                let use_is = || format!("chooses a row of the remote buffer {:?}", stream.name);
                self.observers.tested(regions, use_is).map_err(Error::Fault)?;
            }
            Direction::ToHost => {
                let way = || format!("through the stream {:?}", stream.name);
                self.observers.sent(regions, way).map_err(Error::Fault)?;
            }
        }
        let (expected, mut found) = (stream.bytes(), 0);
        let mut fits = |buffer: &[u8]| {
            found = buffer.len() as u64;
            found == expected
        };
        let served = match stream.direction {
            Direction::ToDevice => self.host.input(index, &mut |buffer| {
                fits(buffer).then(|| memory::scatter(memory, regions, buffer));
            }),
            Direction::ToHost => self.host.output(index, &mut |buffer| {
                fits(buffer).then(|| memory::gather(memory, regions, buffer));
            }),
        };
        served.map_err(Error::Host)?;
        if found != expected {
            return Err(Error::BufferSize {
                what: format!("stream `{}`", stream.name),
                expected,
                found,
            });
        }
        let cycles =
            self.charge_transfer(Activity::Transfer(index), regions, stream.direction, stream.role);
        if self.state.profiling {
            self.state.profile.streams[index as usize].record(cycles, expected);
        }
        Ok(())
    }

    fn charge_transfer(
        &mut self,
        activity: Activity,
        regions: &[Region],
        direction: Direction,
        role: StreamRole,
    ) -> u64 {
        let (geometry, state) = (self.executable.geometry, &mut *self.state);
        // Empty lists have no address of their own.
        let key = if regions.is_empty() { direction as usize } else { regions.as_ptr().addr() };
        let new = || fabric::Transfer::new(regions, direction, role, geometry);
        let transfer = state.transfer_costs.entry(key).or_insert_with(new);
        let cycles = state.batch.add(transfer, state.clock.latest, geometry);
        self.meet(activity, cycles);
        cycles.total()
    }
}
