//! The control program and the phases that it runs.

use crate::ElementType;
use serde::{Deserialize, Serialize};

/// An address on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// Counted across all IPUs.
    pub tile: u32,
    /// In the real memory map.
    pub address: u32,
}

/// A run of bytes on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Region {
    /// Counted across all IPUs.
    pub tile: u32,
    /// The first byte, at any alignment.
    pub address: u32,
    /// The length.
    pub bytes: u32,
}

/// A node of the control program.
///
/// A predicate is a little-endian integer of 1, 2, 4 or 8 bytes, and true unless it is zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Step {
    /// Each step in turn.
    Sequence(Vec<Step>),
    /// The compute set of that index.
    Compute(u32),
    /// The exchange of that index.
    Exchange(u32),
    /// One buffer of a stream, to or from `regions` in order.
    Transfer { stream: u32, regions: Vec<Region> },
    /// The print of that index.
    Print(u32),
    /// `body`, `count` times.
    Repeat { count: u64, body: Box<Step> },
    /// `condition`, then `body` and all again if `predicate` is `expected`.
    While { condition: Box<Step>, predicate: Region, expected: bool, body: Box<Step> },
    /// `then` if `predicate` is true, or else `otherwise`.
    If { predicate: Region, then: Box<Step>, otherwise: Box<Step> },
    /// The first case that equals the zero-extended `selector`, or else `default`.
    Switch { selector: Region, cases: Vec<(u64, Step)>, default: Box<Step> },
    /// The function of that index.
    Call(u32),
    /// A barrier within each IPU or, if `external`, across all of them.
    Sync { external: bool },
    /// Ends the run with an error that carries this message.
    Abort(String),
    /// Steps on separate IPUs that start together, and take as long as the longest.
    Concurrent(Vec<Step>),
}

/// Vertices that run in one compute phase.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComputeSet {
    /// The user's name for it.
    pub name: String,
    /// The tiles that have work, each once, ascending.
    pub tiles: Vec<TileWork>,
    /// Integers that are set to whether all the vertices of their replica returned true.
    #[serde(default)]
    pub status: Vec<Region>,
}

/// One tile's share of a compute set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TileWork {
    /// The tile, which must have an image.
    pub tile: u32,
    /// Started in this order.
    pub launches: Vec<Launch>,
}

/// One vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    /// How it is started.
    pub kind: LaunchKind,
    /// The address of its entry symbol.
    pub entry: u32,
    /// The address of its state, a multiple of 4.
    pub state: u32,
    /// Index into [`Executable::vertex_types`](crate::Executable::vertex_types).
    pub vertex_type: u32,
}

/// The base class of a vertex, which decides how it is started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LaunchKind {
    /// A `Vertex`, on the next free worker.
    Worker,
    /// A `MultiVertex`, on all six workers.
    AllWorkers,
    /// A `SupervisorVertex`, called by the supervisor.
    Supervisor,
}

/// Copies that all read memory as it was before the first of them.
///
/// The machine charges for the words that cross the fabric, and for on-tile copies where a
/// destination is on the source's tile or a message is not whole aligned words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exchange {
    /// What it is for, in the user's names.
    pub name: String,
    /// Where destinations overlap, the later message wins.
    pub messages: Vec<Message>,
}

/// One source and all who receive it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// What is sent.
    pub source: Region,
    /// Where its first byte goes on each receiver.
    pub destinations: Vec<Location>,
}

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// From the host to tiles.
    ToDevice,
    /// From tiles to the host.
    ToHost,
}

/// A FIFO between host and device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stream {
    /// The handle by which the host connects it.
    pub name: String,
    /// Which way it flows.
    pub direction: Direction,
    /// What it carries.
    pub element: ElementType,
    /// Elements in one transfer.
    pub elements: u64,
    /// The replica that it serves. Each has its own stream under the same name.
    pub replica: u32,
    /// What the host does with it.
    pub role: StreamRole,
}

/// What lies at the host's end of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StreamRole {
    /// A buffer or a callback of the user's.
    #[default]
    Fifo,
    /// The same, with one transfer feeding every replica.
    Broadcast,
    /// Chooses the rows of the remote buffer of this name that its next transfer moves.
    RemoteIndices,
    /// The chosen rows of the remote buffer of this name, or its first if none were chosen.
    RemoteRows,
    /// The input or output, at this position, of the host function of this name.
    Argument(u32),
    /// Carries nothing, and calls the host function of this name.
    Call,
}

/// Rows of memory on the host, one set for each replica.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RemoteBuffer {
    /// Its handle.
    pub name: String,
    /// What it holds.
    pub element: ElementType,
    /// Elements in a row.
    pub elements: u64,
    /// How many rows.
    pub rows: u64,
}

impl Stream {
    /// Bytes in one transfer.
    pub fn bytes(&self) -> u64 {
        self.elements.saturating_mul(self.element.size().into())
    }
}

/// A tensor that the host reads or writes by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostTensor {
    /// Its handle.
    pub name: String,
    /// Whether the host writes or reads it.
    pub direction: Direction,
    /// What it holds.
    pub element: ElementType,
    /// Its bytes, in row-major order, replica after replica.
    pub regions: Vec<Region>,
}

/// A tensor to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Print {
    /// Printed first, with a colon, unless empty.
    pub title: String,
    /// What it holds.
    pub element: ElementType,
    /// Its dimensions.
    pub shape: Vec<u64>,
    /// Its bytes, in row-major order.
    pub regions: Vec<Region>,
}
