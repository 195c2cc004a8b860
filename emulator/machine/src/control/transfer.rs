//! The steps that move data to and from the host.

use super::Run;
use crate::ranks::Peers;
use crate::{Activity, Error, Fault, fabric, memory};
use tremula_image::{Direction, Region, StreamRole};
use tremula_observe::{Observers, print};

impl Run<'_> {
    pub(super) fn print(&mut self, index: u32) -> Result<(), Error> {
        self.settle()?;
        let tensor = &self.executable.prints[index as usize];
        let way = || format!("in the print {:?}", tensor.title);
        self.examine(&tensor.regions, |observers| observers.sent(&tensor.regions, way))?;
        let bytes = self.fetch(&tensor.regions);
        let activity = Activity::Print(index);
        let cycles =
            self.charge_transfer(activity, &tensor.regions, Direction::ToHost, StreamRole::Fifo)?;
        if self.state.profiling {
            self.state.profile.prints[index as usize].record(cycles, cycles, bytes.len() as u64);
        }
        let metadata = tensor.metadata.filter(|byte| self.peers.is_none_or(|all| all.lists(byte)));
        let metadata = self.fetch(metadata.as_slice()).pop();
        if self.peers.is_none_or(|peers| peers.wire.rank == 0) {
            let (element, shape) = (tensor.element, &tensor.shape);
            let values = print::Values { element, shape, bytes: &bytes, metadata };
            self.host.print(print::text(&tensor.title, &values, &tensor.format).as_bytes());
        }
        Ok(())
    }

    /// The bytes of `regions`. Of several ranks, only the first gets them.
    fn fetch(&self, regions: &[Region]) -> Vec<u8> {
        let (memory, mut bytes) = (&self.state.memory, vec![0; memory::bytes(regions)]);
        match self.peers {
            Some(peers) => peers.collect(regions, memory, |fill| fill(&mut bytes)),
            None => memory::gather(memory, regions, &mut bytes),
        }
        bytes
    }

    /// Lets the observers `check` that `regions` are defined.
    pub(super) fn examine(
        &mut self,
        regions: &[Region],
        check: impl FnOnce(&Observers) -> Result<(), Box<Fault>>,
    ) -> Result<(), Error> {
        let observers = self.observers;
        match self.peers.filter(|_| observers.follow_definedness()) {
            Some(peers) => {
                let outcome = peers.examine(observers, regions, || check(observers));
                self.agree(outcome.map_err(Error::Fault))
            }
            None => check(observers).map_err(Error::Fault),
        }
    }

    pub(super) fn transfer(&mut self, index: u32, regions: &Vec<Region>) -> Result<(), Error> {
        self.settle()?;
        let stream = &self.executable.streams[index as usize];
        match stream.direction {
            Direction::ToDevice => self.observers.written(regions),
            Direction::ToHost if stream.role == StreamRole::RemoteIndices => {
                let use_is = || format!("chooses a row of the remote buffer {:?}", stream.name);
                self.examine(regions, |observers| observers.tested(regions, use_is))?;
            }
            Direction::ToHost => {
                let way = || format!("through the stream {:?}", stream.name);
                self.examine(regions, |observers| observers.sent(regions, way))?;
            }
        }
        match self.peers {
            Some(peers) => self.serve_across(peers, index, regions)?,
            None => self.serve(index, regions)?,
        }
        let activity = Activity::Transfer(index);
        let cycles = self.charge_transfer(activity, regions, stream.direction, stream.role)?;
        if self.state.profiling {
            self.state.profile.streams[index as usize].record(cycles, cycles, stream.bytes());
        }
        Ok(())
    }

    /// Moves one buffer of the stream `index`.
    fn serve(&mut self, index: u32, regions: &[Region]) -> Result<(), Error> {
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
        Error::check_stream(stream, found)
    }

    /// The same on a rank, whose host has checked the buffer's size and moves it in pieces.
    fn serve_across(&mut self, peers: &Peers, index: u32, regions: &[Region]) -> Result<(), Error> {
        let (host, memory) = (&mut *self.host, &mut self.state.memory);
        let failure = match self.executable.streams[index as usize].direction {
            Direction::ToDevice => {
                peers.deal(regions, memory, |take| host.input(index, take).err())
            }
            Direction::ToHost => {
                peers.collect(regions, memory, |fill| host.output(index, fill).err())
            }
        };
        self.agree(failure.map(Error::Host).map_or(Ok(()), Err))
    }

    /// Returns the cycles that it adds to those of the host.
    #[allow(clippy::ptr_arg, reason = "the place of the list itself tells transfers apart")]
    fn charge_transfer(
        &mut self,
        activity: Activity,
        regions: &Vec<Region>,
        direction: Direction,
        role: StreamRole,
    ) -> Result<u64, Error> {
        let (geometry, state) = (self.executable.geometry, &mut *self.state);
        let key = std::ptr::from_ref(regions).addr();
        let price = || fabric::Transfer::new(regions, direction, role, geometry);
        // Only rank 0 knows all the regions.
        let new = || self.peers.map_or_else(price, |peers| peers.wire.broadcast(price));
        let arrival = state.clock.latest;
        if !state.batch.takes(state.transfer_costs.entry(key).or_insert_with(new), arrival) {
            self.gather(None)?;
        }
        let state = &mut *self.state;
        let cycles = state.batch.add(&state.transfer_costs[&key], state.clock.latest, geometry);
        self.hold(activity, arrival, cycles);
        self.limit = self.deadlines.next(self.state.clock.latest);
        Ok(cycles.host)
    }
}
