//! Why a program cannot be loaded or does not finish.

use crate::HostError;
use std::fmt;
use tremula_image::{Executable, InvalidExecutable, TileWork};
use tremula_isa::{Issue, memory_map};
use tremula_tile::Cause;

/// What the machine reports.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("{0}")]
    Fault(Box<Fault>),
    #[error("the program aborted: {0}")]
    Abort(String),
    #[error("the run passed its limit of {0} cycles")]
    CycleLimit(u64),
    #[error("{0}")]
    Host(HostError),
    #[error(transparent)]
    Invalid(#[from] InvalidExecutable),
    #[error("there is no program {index}: the executable has {programs}")]
    NoSuchProgram { index: usize, programs: usize },
    #[error("{what} has {expected} bytes, and the host's buffer has {found}")]
    BufferSize { what: String, expected: u64, found: u64 },
    #[error("{name} is `{value}`: expected {expected}")]
    BadOption { name: &'static str, value: String, expected: &'static str },
    #[error("the host cannot provide {what}: {reason}")]
    Resources { what: &'static str, reason: String },
}

/// A tile that cannot go on, in the user's names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// The lowest tile on which a fault happened.
    pub tile: u32,
    /// The worker, or `None` for the supervisor.
    pub worker: Option<u32>,
    /// The class of the vertex.
    pub vertex: String,
    /// The name of the compute set.
    pub compute_set: String,
    /// When it happened, counted from the load.
    pub cycle: u64,
    /// The address of the instruction.
    pub pc: u32,
    /// Its text.
    pub instruction: String,
    /// The function that holds it, with the offset.
    pub function: Option<String>,
    /// Its file and line, for code compiled with `-g`.
    pub source: Option<(String, u32)>,
    /// How many other tiles faulted in the same phase.
    pub other_tiles: usize,
}

impl Fault {
    pub(crate) fn describe(
        fault: tremula_tile::Fault,
        executable: &Executable,
        compute_set: &str,
        work: &TileWork,
        memory: &[u8],
    ) -> Fault {
        let tremula_tile::Fault { cause, launch, worker, pc, cycle } = fault;
        let image = executable.tiles[work.tile as usize]
            .image
            .map(|index| &executable.images[index as usize]);
        let word = |address: u32| {
            let bytes =
                memory.get(address.checked_sub(memory_map::BASE)? as usize..)?.first_chunk()?;
            Some(u32::from_le_bytes(*bytes))
        };
        let issue = word(pc).and_then(|first| Issue::decode(first, word(pc + 4)));
        let function = image.and_then(|image| image.function_at(pc)).map(|symbol| {
            let demangled =
                cpp_demangle::Symbol::new(&symbol.name).ok().and_then(|name| name.demangle().ok());
            let name = demangled
                .filter(|_| symbol.name.starts_with("_Z"))
                .unwrap_or_else(|| symbol.name.clone());
            format!("{name}+{:#x}", pc - symbol.address)
        });
        Fault {
            cause,
            tile: work.tile,
            worker,
            vertex: executable.vertex_types[work.launches[launch].vertex_type as usize].clone(),
            compute_set: compute_set.into(),
            cycle,
            pc,
            instruction: issue.map_or("(no instruction)".into(), |issue| issue.to_string()),
            function,
            source: image
                .and_then(|image| image.source_at(pc))
                .map(|(file, line)| (file.into(), line)),
            other_tiles: 0,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { tile, vertex, compute_set, cycle, pc, instruction, .. } = self;
        write!(f, "vertex {vertex} on tile {tile}: ")?;
        match &self.cause {
            Cause::Exception(exception) => match exception.name() {
                Some(name) => write!(f, "{exception} ({name})")?,
                None => write!(f, "{exception}")?,
            },
            Cause::Abort(message) => write!(f, "{message}")?,
            Cause::StackOverflow => write!(f, "stack overflow")?,
            Cause::CycleLimit => write!(f, "still running when the limit on cycles was passed")?,
            Cause::Engine(message) => write!(f, "a bug in Tremula: {message}")?,
        }
        if let Some((file, line)) = &self.source {
            write!(f, "\n  --> {file}:{line}")?;
        }
        let context = self.worker.map_or("supervisor".into(), |worker| format!("worker {worker}"));
        write!(
            f,
            "\n  where  tile {tile}, {context}, compute set \"{compute_set}\", cycle {cycle}"
        )?;
        let function = self.function.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        write!(f, "\n  code   {pc:#x}{function}   {instruction}")?;
        match self.other_tiles {
            0 => Ok(()),
            others => write!(
                f,
                "\n  note   {others} more tile(s) faulted in this compute set; the lowest is shown"
            ),
        }
    }
}
