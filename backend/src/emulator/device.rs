//! Where a loaded executable is: in this process, or on the ranks of an MPI job.

use std::sync::Arc;

use tremula_image::Executable;
use tremula_machine::ranks::Remote;
use tremula_machine::{Cycles, Error, Host, Machine, Options};
use tremula_profile::Profile;

pub enum Device {
    Here(Box<Machine>),
    OnRanks(Remote),
}

impl Device {
    /// If it `records`, its profile is detailed.
    pub fn load(
        executable: Arc<Executable>,
        options: &Options,
        records: bool,
    ) -> Result<Self, Error> {
        if Remote::suits(&executable) {
            return Remote::load(executable, options, records).map(Device::OnRanks);
        }
        let mut machine = Machine::load(executable, options)?;
        if records {
            machine.start_record();
        }
        Ok(Device::Here(Box::new(machine)))
    }

    pub fn run(&mut self, program: usize, host: &mut dyn Host) -> Result<Cycles, Error> {
        match self {
            Device::Here(machine) => machine.run(program, host),
            Device::OnRanks(remote) => remote.run(program, host),
        }
    }

    /// Copies the host tensor of that index into `buffer`.
    pub fn read(&mut self, tensor: usize, buffer: &mut [u8]) -> Result<(), Error> {
        match self {
            Device::Here(machine) => {
                machine.read(&machine.executable().host_tensors[tensor].regions, buffer)
            }
            Device::OnRanks(remote) => remote.read(tensor, buffer),
        }
    }

    pub fn write(&mut self, tensor: usize, buffer: &[u8]) -> Result<(), Error> {
        match self {
            Device::Here(machine) => {
                let executable = machine.executable().clone();
                machine.write(&executable.host_tensors[tensor].regions, buffer)
            }
            Device::OnRanks(remote) => remote.write(tensor, buffer),
        }
    }

    pub fn set_profiling(&mut self, on: bool) {
        match self {
            Device::Here(machine) => machine.set_profiling(on),
            Device::OnRanks(remote) => remote.set_profiling(on),
        }
    }

    pub fn reset_profile(&mut self) {
        match self {
            Device::Here(machine) => machine.reset_profile(),
            Device::OnRanks(remote) => remote.reset_profile(),
        }
    }

    pub fn profile(&mut self) -> Result<Profile, Error> {
        Ok(match self {
            Device::Here(machine) => {
                Profile::of_runs(machine.executable(), machine.profile(), machine.record())
            }
            Device::OnRanks(remote) => {
                let (totals, record) = remote.profile()?;
                Profile::of_runs(remote.executable(), &totals, record.as_ref())
            }
        })
    }
}
