//! Executables: tile images, exchange plans and the control program.
//!
//! An [`Executable`] is plain data, and is all that the machine needs. Tiles are numbered across
//! the whole device, IPU after IPU, and addresses are those of the real memory map.

mod chip;
mod costs;
mod element;
pub mod elf;
mod executable;
mod format;
mod image;
mod liveness;
mod names;
mod program;
mod save;
mod tile_archive;
mod validate;

pub use chip::{Chip, Geometry};
pub use costs::Costs;
pub use element::ElementType;
pub use executable::{Executable, Placement, Segment, TileMemory};
pub use format::FormatError;
pub use image::{Image, SourceLine, SourceLines, Symbol};
pub use liveness::{Liveness, Moment, Temporary};
pub use names::{Connection, FieldAccess, Names, ScalarField, Variable};
pub use program::{
    ComputeSet, Direction, Exchange, HostTensor, Launch, LaunchKind, Location, Message, Print,
    Region, RemoteBuffer, Step, Stream, StreamRole, TileWork,
};
pub use save::{PendingFile, save};
pub use tremula_isa::Arch;
pub use validate::InvalidExecutable;
