//! One rank's part in one device, from its load to its end.

use super::alarm::Alarm;
use super::job::Usage;
use super::link::Wire;
use super::partition::Partition;
use super::peers::Peers;
use super::protocol::{Event, Failure, Line, Request, Verdict};
use super::relay::{self, Relay};
use super::share::Share;
use crate::{Error, Machine, memory};
use serde_bytes::ByteBuf;
use std::sync::{Arc, Mutex};
use tremula_observe::lock;

/// A link, which serves one device at a time. Devices that are loaded together have one each, so
/// that they can run at once, or one within another's callback.
pub struct Channel {
    pub wire: Arc<Wire>,
    pub alarm: Alarm,
    /// The threads that a machine has unless the program asks for others.
    pub cores: usize,
    pub usage: Arc<Mutex<Usage>>,
}

impl Channel {
    /// On rank 0: serves the `device` at the other end of `line`, until that closes.
    pub fn lead(&self, device: u64, line: &mut Line) {
        self.wire.announce(&Some(device));
        // If the program goes meanwhile, the shares are empty and the load fails.
        let mut share = || line.receive::<ByteBuf>().unwrap_or_default();
        (1..self.wire.ranks).rev().for_each(|rank| self.wire.send_bytes(rank, &share()));
        let (machine, verdict) = self.load(share().into_vec());
        _ = line.send(&verdict);
        if let Some(mut machine) = machine.filter(|_| verdict.is_ok()) {
            while let Ok(request) = line.receive() {
                self.wire.announce(&Some(&request));
                self.perform(&mut machine, device, request, Some(line));
            }
        }
        self.wire.announce(&None::<Request>);
    }

    /// On the other ranks: serves device after device, until [`Channel::close`].
    pub fn follow(&self) {
        while let Some(device) = self.wire.receive(0) {
            let mut machine = self.load(self.wire.receive_bytes(0)).0;
            while let Some(request) = self.wire.receive(0) {
                let machine = machine.as_mut().expect("a failed load gets no requests");
                self.perform(machine, device, request, None);
            }
        }
    }

    pub fn close(&self) {
        self.wire.announce(&None::<u64>);
    }

    /// On rank 0 the verdict is that of all ranks.
    fn load(&self, bytes: Vec<u8>) -> (Option<Machine>, Verdict) {
        lock(&self.usage).bytes_loaded += bytes.len() as u64;
        let (rank, ranks) = (self.wire.rank, self.wire.ranks);
        let load = || {
            let Share { settings, executable, crossings } =
                Share::from_bytes(bytes).map_err(|error| Error::Job(error.to_string()))?;
            let partition = Partition { geometry: executable.geometry, ranks };
            let (wire, own, records) =
                (self.wire.clone(), partition.tiles_of(rank), settings.records);
            let peers = Peers { wire, partition, own, crossings, records };
            Machine::load_part(Arc::new(executable), &settings.options(self.cores), Some(peers))
        };
        let (mut machine, verdict) = match load() {
            Ok(machine) => (Some(machine), Ok(())),
            Err(error @ Error::BadOption(_)) => (None, Err(error.into())),
            Err(error) => (None, Err(Failure::Other(format!("on rank {rank}, {error}")))),
        };
        if let Some(machine) = machine.as_mut().filter(|one| rank == 0 && one.peers().records) {
            machine.start_record();
        }
        (machine, self.wire.gather(verdict).into_iter().collect())
    }

    /// Only rank 0 has a `line`. If that fails, so does the reading of the next request.
    fn perform(
        &self,
        machine: &mut Machine,
        device: u64,
        request: Request,
        line: Option<&mut Line>,
    ) {
        let executable = machine.executable().clone();
        match request {
            Request::Run { program, name, number } => {
                let interrupt = self.alarm.begin((device, number));
                let mut host = Relay { line, streams: &executable.streams, name, interrupt };
                self.wire.take_counts();
                let outcome = machine.run(program, &mut host).map_err(Failure::from);
                lock(&self.usage).add_run(self.wire.take_counts());
                _ = host.line.map(|line| line.send(&Event::Ended(outcome)));
            }
            Request::Read(index) => {
                let regions = &executable.host_tensors[index].regions;
                machine.read_across(regions, |verdict, fill| {
                    let line = line.expect("only rank 0 is called back");
                    _ = line.send(&verdict.map_err(Failure::from));
                    relay::send(line, memory::bytes(regions), fill);
                });
            }
            Request::Write(index) => {
                let regions = &executable.host_tensors[index].regions;
                machine.write_across(regions, |consume| {
                    let line = line.expect("only rank 0 is called back");
                    _ = relay::receive(line, memory::bytes(regions), consume);
                    _ = line.send(&Verdict::Ok(()));
                });
            }
            Request::SetProfiling(on) => machine.set_profiling(on),
            Request::ResetProfile => machine.reset_profile(),
            Request::Profile => {
                _ = line.map(|line| line.send(&(machine.profile(), machine.record())))
            }
        }
    }
}
