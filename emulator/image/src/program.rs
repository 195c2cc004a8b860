//! The control program and the phases that it runs.

use crate::ElementType;
use serde::{Deserialize, Serialize};

/// An address on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Step {
    /// Each step in turn.
    Sequence(Vec<Step>),
    /// The compute set of that index.
    Compute(u32),
    /// The exchange of that index.
    Exchange(u32),
    /// The claim of that index.
    Claim(u32),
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
    /// The same, as if it stood here, so at no cost.
    Include(u32),
    /// A barrier within each IPU or, if `external`, across all of them.
    Sync { external: bool },
    /// Ends the run with an error that carries this message.
    Abort(String),
    /// Steps on separate IPUs that start together, and take as long as the longest.
    Concurrent(Vec<Step>),
    /// Starts the block whose name has that index. It is only for profiles, and takes no cycles.
    BeginBlock(u32),
    /// Ends the latest block.
    EndBlock,
}

impl Step {
    /// The steps that it holds, without those of the functions that it names.
    pub fn children(&self) -> Vec<&Step> {
        match self {
            Step::Sequence(steps) | Step::Concurrent(steps) => steps.iter().collect(),
            Step::Repeat { body, .. } => vec![body],
            Step::While { condition, body, .. } => vec![condition, body],
            Step::If { then, otherwise, .. } => vec![then, otherwise],
            Step::Switch { cases, default, .. } => {
                cases.iter().map(|case| &case.1).chain([&**default]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The same, to be changed.
    pub fn children_mut(&mut self) -> Vec<&mut Step> {
        match self {
            Step::Sequence(steps) | Step::Concurrent(steps) => steps.iter_mut().collect(),
            Step::Repeat { body, .. } => vec![body],
            Step::While { condition: first, body: second, .. }
            | Step::If { then: first, otherwise: second, .. } => vec![first, second],
            Step::Switch { cases, default, .. } => {
                cases.iter_mut().map(|case| &mut case.1).chain([&mut **default]).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Vertices that run in one compute phase.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ComputeSet {
    /// The user's name for it.
    pub name: String,
    /// The tiles that have work, each once, ascending.
    pub tiles: Vec<TileWork>,
    /// Integers that are set to whether all the vertices of their replica returned true.
    pub status: Vec<Region>,
    /// Whether its vertices are the compiler's, each of which works through [`CopyJob`](crate::CopyJob)s.
    pub rearranges: bool,
}

/// One tile's share of a compute set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileWork {
    /// The tile, which must have an image.
    pub tile: u32,
    /// Started in this order.
    pub launches: Vec<Launch>,
}

/// One vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Direction {
    /// From the host to tiles.
    ToDevice,
    /// From tiles to the host.
    ToHost,
}

/// A FIFO between host and device.
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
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
