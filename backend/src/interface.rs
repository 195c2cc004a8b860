//! What every backend offers.

use bytemuck::Pod;
use tremula_graph::ensure;

use crate::{Cycles, Direction, Geometry, OptionFlags, Result, Streams, Workload};

/// Something that can run workloads.
pub trait Backend {
    /// Compiles `workload` with Poplar's engine `options`.
    fn compile(&self, workload: &Workload, options: &OptionFlags) -> Result<Box<dyn Compiled>>;

    /// Reads what [`Compiled::serialize`] wrote.
    fn deserialize(&self, bytes: &[u8]) -> Result<Box<dyn Compiled>>;
}

/// A workload that is ready to be loaded.
pub trait Compiled: Send + Sync {
    /// Puts it on a device, with every variable at its initial value.
    fn load(&self) -> Result<Box<dyn Session>>;

    /// A form that [`Backend::deserialize`] reads back.
    fn serialize(&self) -> Vec<u8>;

    /// The device that it needs.
    fn device(&self) -> Geometry;

    /// Its FIFOs.
    fn streams(&self) -> Vec<StreamInfo>;

    /// The names of its host functions.
    fn host_functions(&self) -> Vec<String>;

    /// A report on its code and memory, with the options of Poplar's `printProfileSummary`.
    fn summary(&self, options: &OptionFlags) -> Result<String>;
}

/// A loaded workload. Memory lasts from one run to the next.
pub trait Session: Send {
    /// Runs the program at this position, with `streams` at the host's end of its transfers.
    fn run(&mut self, program: usize, streams: &mut Streams) -> Result<Cycles>;

    /// The size in bytes of a host tensor, over all replicas.
    fn tensor_bytes(&self, name: &str, direction: Direction) -> Result<usize>;

    /// Copies a host tensor from the device, replica after replica.
    fn read_bytes(&mut self, name: &str, bytes: &mut [u8]) -> Result<()>;

    /// Copies a host tensor to the device, replica after replica.
    fn write_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<()>;

    /// One row of a remote buffer, to read or to write.
    fn remote_row(&mut self, name: &str, row: u64, replica: u32) -> Result<&mut [u8]>;

    /// Says whether later runs count towards [`Session::summary`]. At first they do.
    fn set_profiling(&mut self, enabled: bool);

    /// Forgets the runs so far.
    fn reset_profile(&mut self);

    /// A report on the runs so far, with the options of Poplar's `printProfileSummary`.
    fn summary(&self, options: &OptionFlags) -> Result<String>;
}

impl dyn Session + '_ {
    /// The elements of a host tensor.
    pub fn read<T: Pod>(&mut self, name: &str) -> Result<Vec<T>> {
        let bytes = self.tensor_bytes(name, Direction::ToHost)?;
        let size = size_of::<T>();
        ensure!(
            size > 0 && bytes.is_multiple_of(size),
            Type,
            "the {bytes} bytes of '{name}' are not elements of {size}"
        );
        let mut values = vec![T::zeroed(); bytes / size];
        self.read_bytes(name, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Sets the elements of a host tensor.
    pub fn write<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<()> {
        self.write_bytes(name, bytemuck::cast_slice(values))
    }
}

/// A FIFO of a compiled workload.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its handle.
    pub name: String,
    /// Which way it flows.
    pub direction: Direction,
    /// The size of one transfer.
    pub bytes: usize,
    /// How many replicas have one of their own; 1 for a broadcast.
    pub replicas: u32,
}
