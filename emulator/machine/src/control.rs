//! Walks the control program.

use crate::compute::{self, Setting, Tiles};
use crate::exchange::Plan;
use crate::machine::State;
use crate::{Cycles, Error, Fault, Host, fabric, memory, print};
use tremula_image::{Direction, Executable, Region, Step};
use tremula_isa::memory_map;

pub struct Run<'a> {
    pub executable: &'a Executable,
    pub state: &'a mut State,
    pub host: &'a mut dyn Host,
    /// The cycle at which `max_cycles` have passed.
    pub limit: u64,
    pub max_cycles: u64,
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
                let mut bytes =
                    vec![0; tensor.regions.iter().map(|region| region.bytes as usize).sum()];
                memory::gather(&self.state.memory, &tensor.regions, &mut bytes);
                self.charge_transfer(&tensor.regions);
                self.host.print(print::text(tensor, &bytes).as_bytes());
            }
            Step::Repeat { count, body } => (0..*count).try_for_each(|_| self.jump_to(body))?,
            Step::While { condition, predicate, expected, body } => loop {
                self.step(condition)?;
                if (self.scalar(predicate) != 0) != *expected {
                    break;
                }
                self.jump_to(body)?;
            },
            Step::If { predicate, then, otherwise } => {
                let taken = if self.scalar(predicate) != 0 { then } else { otherwise };
                self.step(taken)?;
            }
            Step::Switch { selector, cases, default } => {
                let value = self.scalar(selector);
                self.step(
                    cases.iter().find(|case| case.0 == value).map_or(default, |case| &case.1),
                )?;
            }
            Step::Call(index) => self.jump_to(&self.executable.functions[*index as usize])?,
            Step::Sync { external } => self.state.clock.together(fabric::sync(*external)),
            Step::Abort(message) => return Err(Error::Abort(message.clone())),
        }
        if self.state.clock.latest > self.limit {
            Err(Error::CycleLimit(self.max_cycles))
        } else {
            Ok(())
        }
    }

    fn jump_to(&mut self, step: &Step) -> Result<(), Error> {
        self.state.clock.together(Cycles { compute: fabric::CONTROL, ..Cycles::default() });
        self.step(step)
    }

    fn concurrent(&mut self, steps: &[Step]) -> Result<(), Error> {
        let (start, mut longest) = (self.state.clock, self.state.clock);
        for step in steps {
            self.state.clock = start;
            self.step(step)?;
            if self.state.clock.latest > longest.latest {
                longest = self.state.clock;
            }
        }
        self.state.clock = longest;
        Ok(())
    }

    /// Reads a predicate, which every tile must be told.
    fn scalar(&mut self, region: &Region) -> u64 {
        self.state.clock.together(fabric::broadcast(self.executable.geometry));
        self.state.memory[memory::range(region)]
            .iter()
            .rev()
            .fold(0, |value, byte| value << 8 | u64::from(*byte))
    }

    fn compute(&mut self, index: usize) -> Result<(), Error> {
        let (executable, state) = (self.executable, &mut *self.state);
        let (set, history) = (&executable.compute_sets[index], &mut state.compute_sets[index]);
        let setting = Setting {
            executable,
            images: &state.images,
            released: state.clock.released,
            limit: self.limit,
        };
        let tiles = Tiles { first: 0, slots: &mut state.slots, memory: &mut state.memory };
        let summary = compute::run(
            &setting,
            &set.tiles,
            tiles,
            compute::grain(set.tiles.len(), history.total_cycles),
        );
        history.total_cycles = summary.total;
        state.clock.computed_until(summary.end);
        if state.profiling {
            state.profile.compute_sets[index].record(summary.longest, 0);
        }
        let mut first_fault: Option<Fault> = None;
        for (work, outcome) in summary.remarks {
            if !outcome.printed.is_empty() {
                self.host.print(&outcome.printed);
            }
            if let Some(launch) = outcome.failed.filter(|_| !history.warned) {
                history.warned = true;
                let vertex = &executable.vertex_types[work.launches[launch].vertex_type as usize];
                let (tile, name) = (work.tile, &set.name);
                self.host.warn(&format!(
                    "vertex {vertex} on tile {tile} returned false in compute set \"{name}\""
                ));
            }
            match (outcome.fault, &mut first_fault) {
                (Some(_), Some(first)) => first.other_tiles += 1,
                (Some(fault), None) => {
                    let whole = Region {
                        tile: work.tile,
                        address: memory_map::BASE,
                        bytes: memory_map::SIZE,
                    };
                    let memory = &state.memory[memory::range(&whole)];
                    first_fault =
                        Some(Fault::describe(*fault, executable, &set.name, work, memory));
                }
                (None, _) => {}
            }
        }
        first_fault.map_or(Ok(()), |fault| Err(Error::Fault(Box::new(fault))))
    }

    fn exchange(&mut self, index: usize) {
        let (executable, state) = (self.executable, &mut *self.state);
        let plan = state.plans[index]
            .get_or_insert_with(|| Plan::new(&executable.exchanges[index], executable.geometry));
        plan.run(&mut state.memory, &mut state.staging);
        let together = plan.cost.together.inspect(|cycles| state.clock.together(*cycles));
        let mut longest_copy = 0;
        for &(tile, cycles) in &plan.cost.copies {
            let clock = &mut state.slots[tile as usize].clock;
            *clock = state.clock.released.max(*clock) + cycles;
            state.clock.computed_until(*clock);
            longest_copy = longest_copy.max(cycles);
        }
        if state.profiling {
            let cycles = together.map_or(0, |cycles| cycles.exchange) + longest_copy;
            state.profile.exchanges[index].record(cycles, plan.cost.bytes);
        }
    }

    fn transfer(&mut self, index: u32, regions: &[Region]) -> Result<(), Error> {
        let (stream, memory) = (&self.executable.streams[index as usize], &mut self.state.memory);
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
        self.charge_transfer(regions);
        Ok(())
    }

    fn charge_transfer(&mut self, regions: &[Region]) {
        let cost = self.state.transfer_costs.entry(regions.as_ptr().addr());
        self.state.clock.together(
            *cost.or_insert_with(|| fabric::host_transfer(regions, self.executable.geometry)),
        );
    }
}
