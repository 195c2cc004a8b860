//! Executables and the engines that run them.

use std::sync::{Arc, Mutex, TryLockError};

use tremula::graph::{ensure, error};
use tremula::{
    Compiled, Direction, Geometry, OptionFlags, Result, Session, Sink, Source, StreamInfo, Streams,
};

use crate::boundary::{Arguments, Callback, HostBuffer, Reply};
use crate::convert::{Blob, Held};

struct Engine {
    compiled: Arc<dyn Compiled>,
    fifos: Vec<StreamInfo>,
    session: Option<Box<dyn Session>>,
    streams: Streams<'static>,
    profiling: bool,
}

pub fn serve_executable(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let compiled: &Arc<dyn Compiled> = arguments.object()?;
    calls! { name, arguments, reply;
        "executable.serialize"() => Blob(compiled.serialize());
        "executable.device"() => compiled.device();
        "executable.new_engine"() => {
            let (compiled, fifos) = (compiled.clone(), compiled.streams());
            Held(Mutex::new(Engine { compiled, fifos, session: None, streams: Streams::new(), profiling: true }))
        };
    }
}

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let mut guard = match arguments.object::<Mutex<Engine>>()?.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => {
            return Err(error!(Runtime, "the engine cannot be used while it is running"));
        }
    };
    let engine = &mut *guard;
    calls! { name, arguments, reply;
        "engine.load"(device: Geometry) => engine.load(device)?;
        "engine.run"(program: usize) => loaded(&mut engine.session)?.run(program, &mut engine.streams)?.total();
        "engine.streams"() => Vec::from_iter(engine.fifos.iter().map(|fifo| (fifo.name.as_str(), fifo.direction == Direction::ToHost)));
        "engine.is_output"(name: &str) => engine.fifo(name)?.direction == Direction::ToHost;
        "engine.connect_buffer"(name: &str, replica: Option<u32>, buffer: HostBuffer) => engine.connect_buffer(name, replica, buffer)?;
        "engine.connect_callback"(name: &str, replica: Option<u32>, callback: Callback) => engine.connect_callback(name, replica, callback)?;
        "engine.connect_function"(name: &str, replica: u32, callback: Callback) => engine.connect_function(name, replica, callback)?;
        "engine.connect_printer"(callback: Callback) => {
            // The engine rethrows whatever a print threw once the run is over.
            engine.streams.print_with(move |text| drop(callback.call(&[text], &mut [])));
        };
        "engine.read_tensor"(name: &str, buffer: HostBuffer) => {
            let session = loaded(&mut engine.session)?;
            let len = buffer.len.unwrap_or(session.tensor_bytes(name, Direction::ToHost)?);
            buffer.write(0, len, |bytes| session.read_bytes(name, bytes))??
        };
        "engine.write_tensor"(name: &str, buffer: HostBuffer) => {
            let session = loaded(&mut engine.session)?;
            let len = buffer.len.unwrap_or(session.tensor_bytes(name, Direction::ToDevice)?);
            buffer.read(0, len, |bytes| session.write_bytes(name, bytes))??
        };
        "engine.read_remote"(name: &str, row: u64, replica: u32, buffer: HostBuffer) => {
            let session = loaded(&mut engine.session)?;
            buffer.write(0, session.row_bytes(name)?, |bytes| session.read_row(name, row, replica, bytes))??
        };
        "engine.write_remote"(name: &str, row: u64, replica: u32, buffer: HostBuffer) => {
            let session = loaded(&mut engine.session)?;
            buffer.read(0, session.row_bytes(name)?, |bytes| session.write_row(name, row, replica, bytes))??
        };
        "engine.set_profiling"(enabled: bool) => {
            engine.profiling = enabled;
            engine.session.iter_mut().for_each(|session| session.set_profiling(enabled));
        };
        "engine.reset_profile"() => engine.session.iter_mut().for_each(|session| session.reset_profile());
        "engine.graph_profile"() => super::profile::nodes(&engine.compiled.profile()?, "execution");
        "engine.execution_profile"() => super::profile::nodes(&loaded(&mut engine.session)?.profile()?, "graph");
        "engine.summary"(options: OptionFlags) => {
            let runs = engine.session.as_ref().map(|session| session.summary(&options)).transpose()?;
            engine.compiled.summary(&options)? + &runs.unwrap_or_default()
        };
    }
}

fn loaded(session: &mut Option<Box<dyn Session>>) -> Result<&mut Box<dyn Session>> {
    session.as_mut().ok_or_else(|| error!(Runtime, "the engine has not been loaded onto a device"))
}

impl Engine {
    fn load(&mut self, device: Geometry) -> Result<()> {
        let needed = self.compiled.device();
        ensure!(
            needed.chip.arch() == device.chip.arch()
                && needed.ipus == device.ipus
                && needed.tiles_per_ipu <= device.tiles_per_ipu,
            Runtime,
            "the executable was compiled for {needed:?}, and the device is {device:?}"
        );
        self.session = None;
        self.session.insert(self.compiled.load()?).set_profiling(self.profiling);
        Ok(())
    }

    fn fifo(&self, name: &str) -> Result<&StreamInfo> {
        self.fifos
            .iter()
            .find(|fifo| fifo.name == name)
            .ok_or_else(|| error!(Stream, "there is no stream '{name}'"))
    }

    /// The stream `name`, and the replicas that a connection is for: the given one, or all.
    fn ends(&self, name: &str, replica: Option<u32>) -> Result<(StreamInfo, std::ops::Range<u32>)> {
        let fifo = self.fifo(name)?.clone();
        let replicas =
            replica.map_or(0..fifo.replicas, |replica| replica..replica.saturating_add(1));
        ensure!(
            replicas.start < fifo.replicas,
            Stream,
            "stream '{name}' has no replica {}",
            replicas.start
        );
        Ok((fifo, replicas))
    }

    fn connect_buffer(
        &mut self,
        name: &str,
        replica: Option<u32>,
        buffer: HostBuffer,
    ) -> Result<()> {
        let (fifo, replicas) = self.ends(name, replica)?;
        let stride = fifo.bytes * replicas.len();
        let len = buffer.len.unwrap_or(stride);
        ensure!(
            len >= stride && len.is_multiple_of(stride),
            Stream,
            "stream '{name}' moves {stride} bytes at a time, which a buffer of {len} does not hold a whole number of times"
        );
        for (position, replica) in replicas.enumerate() {
            let ring = Ring { buffer, offset: position * fifo.bytes, stride, len };
            match fifo.direction {
                Direction::ToDevice => self.streams.source(name, replica, ring),
                Direction::ToHost => self.streams.sink(name, replica, ring),
            };
        }
        Ok(())
    }

    fn connect_callback(
        &mut self,
        name: &str,
        replica: Option<u32>,
        callback: Callback,
    ) -> Result<()> {
        let (fifo, replicas) = self.ends(name, replica)?;
        let transfer = move |bytes: &mut [u8]| callback.call(&[], &mut [bytes]);
        for replica in replicas {
            match fifo.direction {
                Direction::ToDevice => self.streams.input_with(name, replica, transfer),
                Direction::ToHost => self.streams.output_with(name, replica, transfer),
            };
        }
        Ok(())
    }

    fn connect_function(&mut self, name: &str, replica: u32, callback: Callback) -> Result<()> {
        ensure!(
            self.compiled.host_functions().iter().any(|known| known == name),
            Stream,
            "there is no host function '{name}'"
        );
        self.streams.function(name, replica, move |inputs, outputs| {
            let inputs: Vec<&[u8]> = inputs.iter().map(Vec::as_slice).collect();
            callback
                .call(&inputs, &mut outputs.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>())
        });
        Ok(())
    }
}

/// One replica's places in a buffer that holds a transfer for each replica in turn.
struct Ring {
    buffer: HostBuffer,
    offset: usize,
    stride: usize,
    len: usize,
}

impl Ring {
    fn advance(&mut self) -> usize {
        let next = (self.offset + self.stride) % self.len.max(1);
        std::mem::replace(&mut self.offset, next)
    }
}

impl Source for Ring {
    fn next(&mut self, bytes: usize, consume: &mut dyn FnMut(&[u8])) -> Result<()> {
        let offset = self.advance();
        self.buffer.read(offset, bytes, consume)
    }
}

impl Sink for Ring {
    fn next(&mut self, bytes: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        let offset = self.advance();
        self.buffer.write(offset, bytes, fill)
    }
}
