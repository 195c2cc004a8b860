//! An engine that is loaded onto a device.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use cxx::UniquePtr;
use tremula::graph::{ensure, error};
use tremula::{
    Cycles, Direction, ElementType, Error, OptionFlags, Result, Session, StreamInfo, Streams,
};

use crate::backend::{Devices, Interface};
use crate::replay::cycles_handle;
use crate::{ffi, flags, typed};

type Serve<'a> = dyn FnMut(usize, &[u8], &mut [u8]) -> Result<()> + Send + 'a;

/// The host during one run, which the SDK may call from any of its threads.
pub struct Host<'a>(Mutex<(&'a mut Serve<'a>, Option<Error>)>);

/// Serves one transfer or call. An error cannot pass through C++, so it waits for the run to end.
pub fn transfer(host: &Host, end: usize, from_device: &[u8], to_device: &mut [u8]) -> bool {
    let (serve, parked) = &mut *host.0.lock().unwrap_or_else(PoisonError::into_inner);
    if parked.is_none() {
        *parked = serve(end, from_device, to_device).err();
    }
    parked.is_none()
}

/// One replica's stream or host function.
struct End {
    name: String,
    replica: u32,
    kind: Kind,
}

enum Kind {
    Stream(Direction),
    /// The bytes of each input and of each output.
    Function(Vec<usize>, Vec<usize>),
}

impl End {
    fn serve(
        &self,
        streams: &mut Streams,
        mut from_device: &[u8],
        to_device: &mut [u8],
    ) -> Result<()> {
        let End { name, replica, kind } = self;
        match kind {
            Kind::Stream(Direction::ToDevice) => {
                streams.read(name, *replica, to_device.len(), &mut |bytes| {
                    to_device.copy_from_slice(bytes)
                })
            }
            Kind::Stream(Direction::ToHost) => {
                streams.write(name, *replica, from_device.len(), &mut |bytes| {
                    bytes.copy_from_slice(from_device)
                })
            }
            Kind::Function(inputs, outputs) => {
                let inputs = inputs
                    .iter()
                    .map(|&size| from_device.split_off(..size).unwrap_or_default().to_vec());
                let mut outputs: Vec<_> = outputs.iter().map(|&size| vec![0; size]).collect();
                streams.call(name, *replica, &inputs.collect::<Vec<_>>(), &mut outputs)?;
                let results = outputs.concat();
                ensure!(
                    results.len() == to_device.len(),
                    Stream,
                    "host function '{name}' resized its outputs"
                );
                to_device.copy_from_slice(&results);
                Ok(())
            }
        }
    }
}

pub struct Loaded {
    runner: UniquePtr<ffi::Runner>,
    interface: Arc<Interface>,
    ends: Vec<End>,
    /// An error of a call that cannot return one, which the next run does.
    delayed: Option<Error>,
}

impl Loaded {
    pub fn new(interface: Arc<Interface>, devices: &Devices) -> Result<Self> {
        let (mut runner, mut ends) = (interface.runner()?, Vec::new());
        typed(runner.pin_mut().load(devices.lock().pin_mut(), &devices.need(interface.device)))?;
        for stream in
            interface.streams.iter().filter(|stream| interface.used.contains(&stream.name))
        {
            let StreamInfo { name, direction, bytes, replicas, .. } =
                StreamInfo::of(stream, interface.replicas);
            for replica in 0..replicas {
                typed(runner.pin_mut().connect_stream(
                    &name,
                    replica,
                    ends.len(),
                    direction == Direction::ToHost,
                    bytes,
                ))?;
                ends.push(End { name: name.clone(), replica, kind: Kind::Stream(direction) });
            }
        }
        for function in
            interface.functions.iter().filter(|function| interface.used.contains(&function.name))
        {
            let sizes = |all: &[(ElementType, usize)]| {
                Vec::from_iter(all.iter().map(|(element, len)| len * element.size() as usize))
            };
            for replica in 0..interface.replicas {
                let (name, inputs, outputs) =
                    (function.name.clone(), sizes(&function.inputs), sizes(&function.outputs));
                typed(runner.pin_mut().connect_function(
                    &name,
                    replica,
                    ends.len(),
                    &inputs,
                    &outputs,
                ))?;
                ends.push(End { name, replica, kind: Kind::Function(inputs, outputs) });
            }
        }
        Ok(Loaded { runner, interface, ends, delayed: None })
    }

    fn shim(&mut self) -> Pin<&mut ffi::Runner> {
        self.runner.pin_mut()
    }

    /// The SDK takes a row by its address alone, so its size must be right.
    fn check_row(&self, name: &str, given: usize) -> Result<()> {
        let size = self.row_bytes(name)?;
        ensure!(
            size == given,
            Stream,
            "a row of '{name}' has {size} bytes, and the host's buffer has {given}"
        );
        Ok(())
    }
}

impl Session for Loaded {
    fn run(&mut self, program: usize, streams: &mut Streams) -> Result<Cycles> {
        self.delayed.take().map_or(Ok(()), Err)?;
        let count = self.interface.programs;
        ensure!(
            program < count,
            ControlProgram,
            "there is no program {program}: the executable has {count}"
        );
        let mut serve =
            |end: usize, from: &[u8], to: &mut [u8]| self.ends[end].serve(streams, from, to);
        let host = Host(Mutex::new((&mut serve, None)));
        let outcome = typed(self.runner.pin_mut().run(program as u32, &host));
        let parked = host.0.into_inner().unwrap_or_else(PoisonError::into_inner).1;
        let printed = self.shim().take_printed();
        if !printed.is_empty() {
            streams.print(printed.as_bytes());
        }
        parked.map_or(outcome, Err)?;

        let mut counts = vec![[0; 8]; self.interface.replicas as usize];
        if self.interface.counts_cycles {
            typed(self.shim().read(&cycles_handle(program), counts.as_flattened_mut()))?;
        }
        let longest = counts.into_iter().map(u64::from_le_bytes).max();
        Ok(Cycles { compute: longest.unwrap_or(0), ..Cycles::default() })
    }

    fn tensor_bytes(&self, name: &str, direction: Direction) -> Result<usize> {
        let found = self
            .interface
            .tensors
            .iter()
            .find(|tensor| (&*tensor.0, tensor.1) == (name, direction));
        found
            .map(|tensor| tensor.2)
            .ok_or_else(|| error!(Stream, "no tensor has the handle '{name}' for that direction"))
    }

    fn read_bytes(&mut self, name: &str, bytes: &mut [u8]) -> Result<()> {
        typed(self.shim().read(name, bytes))
    }

    fn write_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        typed(self.shim().write(name, bytes))
    }

    fn row_bytes(&self, name: &str) -> Result<usize> {
        let found = self.interface.buffers.iter().find(|buffer| buffer.name == name);
        let buffer = found.ok_or_else(|| error!(Stream, "there is no remote buffer '{name}'"))?;
        Ok(buffer.len * buffer.element.size() as usize)
    }

    fn read_row(&mut self, name: &str, row: u64, replica: u32, bytes: &mut [u8]) -> Result<()> {
        self.check_row(name, bytes.len())?;
        typed(self.shim().read_row(name, row, replica, bytes))
    }

    fn write_row(&mut self, name: &str, row: u64, replica: u32, bytes: &[u8]) -> Result<()> {
        self.check_row(name, bytes.len())?;
        typed(self.shim().write_row(name, row, replica, bytes))
    }

    fn set_profiling(&mut self, enabled: bool) {
        self.delayed = typed(self.shim().set_profiling(enabled)).err().or(self.delayed.take());
    }

    fn reset_profile(&mut self) {
        self.delayed = typed(self.shim().reset_profile()).err().or(self.delayed.take());
    }

    fn summary(&self, options: &OptionFlags) -> Result<String> {
        typed(self.runner.summary(&flags(options)))
    }
}
