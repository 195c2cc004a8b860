//! The ways in which data passes between host and device.

use serde::{Deserialize, Serialize};

use crate::tensor::element_count;
use crate::{Direction, ElementType, Result, Tensor, Workload, ensure};

/// A FIFO between host and device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stream {
    /// The handle by which the host connects it.
    pub name: String,
    /// Which way it flows.
    pub direction: Direction,
    /// What it carries.
    pub element: ElementType,
    /// Elements in one transfer.
    pub len: usize,
    /// Whether one transfer feeds every replica. Otherwise each has a FIFO of its own.
    pub broadcast: bool,
}

/// Rows of memory on the host that programs copy to and from by index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RemoteBuffer {
    /// Its handle.
    pub name: String,
    /// What it holds.
    pub element: ElementType,
    /// Elements in a row.
    pub len: usize,
    /// How many rows.
    pub rows: usize,
}

/// A function on the host that programs call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostFunction {
    /// The handle by which the host connects it.
    pub name: String,
    /// The type and the length of each input.
    pub inputs: Vec<(ElementType, usize)>,
    /// The type and the length of each output.
    pub outputs: Vec<(ElementType, usize)>,
}

/// A tensor that the host reads or writes between runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostTensor {
    /// Its handle.
    pub name: String,
    /// Whether the host writes or reads it.
    pub direction: Direction,
    /// The elements.
    pub tensor: Tensor,
}

impl Workload {
    /// Adds a FIFO, one for each replica, that moves `len` elements at a time.
    pub fn add_stream(
        &mut self,
        name: &str,
        direction: Direction,
        element: ElementType,
        len: usize,
    ) -> Result<Stream> {
        self.push_stream(Stream { name: name.into(), direction, element, len, broadcast: false })
    }

    /// Adds a FIFO from the host, each transfer of which reaches every replica.
    pub fn add_broadcast_stream(
        &mut self,
        name: &str,
        element: ElementType,
        len: usize,
    ) -> Result<Stream> {
        self.push_stream(Stream {
            name: name.into(),
            direction: Direction::ToDevice,
            element,
            len,
            broadcast: true,
        })
    }

    /// Adds a remote buffer of `rows` rows, each of `len` elements.
    pub fn add_remote_buffer(
        &mut self,
        name: &str,
        element: ElementType,
        len: usize,
        rows: usize,
    ) -> Result<RemoteBuffer> {
        self.check_handle_is_free(name)?;
        element_count(&[rows, len])?;
        let buffer = RemoteBuffer { name: name.into(), element, len, rows };
        self.remote_buffers.push(buffer.clone());
        Ok(buffer)
    }

    /// Adds a host function, given the type and the length of each argument.
    pub fn add_host_function(
        &mut self,
        name: &str,
        inputs: &[(ElementType, usize)],
        outputs: &[(ElementType, usize)],
    ) -> Result<HostFunction> {
        self.check_handle_is_free(name)?;
        let function =
            HostFunction { name: name.into(), inputs: inputs.to_vec(), outputs: outputs.to_vec() };
        self.host_functions.push(function.clone());
        Ok(function)
    }

    /// Lets the host read or write `tensor` by `name`. A name may serve both directions.
    pub fn add_host_tensor(
        &mut self,
        name: &str,
        direction: Direction,
        tensor: &Tensor,
    ) -> Result<()> {
        self.check_owns(tensor)?;
        let taken = self
            .host_tensors
            .iter()
            .any(|known| known.name == name && known.direction == direction);
        ensure!(!taken, Stream, "the host handle '{name}' is already in use");
        if direction == Direction::ToDevice {
            crate::program::check_destination(tensor)?;
        }
        self.host_tensors.push(HostTensor { name: name.into(), direction, tensor: tensor.clone() });
        Ok(())
    }

    fn push_stream(&mut self, stream: Stream) -> Result<Stream> {
        self.check_handle_is_free(&stream.name)?;
        element_count(&[stream.len])?;
        self.streams.push(stream.clone());
        Ok(stream)
    }

    fn check_handle_is_free(&self, name: &str) -> Result<()> {
        let taken = self.streams.iter().any(|known| known.name == name)
            || self.remote_buffers.iter().any(|known| known.name == name)
            || self.host_functions.iter().any(|known| known.name == name);
        ensure!(!taken, Stream, "the stream handle '{name}' is already in use");
        Ok(())
    }
}
