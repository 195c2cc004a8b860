//! What went wrong, as data.

mod explain;
mod fold;
mod hazard;
mod render;

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;
use std::path::Path;

pub use explain::{explain, instruction_at, instruction_text};
pub use fold::source_lines;
pub use hazard::{Hazard, Party};
pub use render::write_backtrace;

/// The version of the JSON form.
const VERSION: u32 = 1;

/// The kinds of [`Fault`].
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside tile memory, or outside the part of it that the instruction needs.
    InvalidAddress,
    /// An access to an address that is not a multiple of its size.
    MisalignedAccess,
    /// Two accesses, or an access and a fetch, in one memory element at once.
    MemoryConflict,
    /// A jump to where no code can be.
    InvalidJump,
    /// An instruction that does not exist, or not where it stands.
    InvalidInstruction,
    /// An operand that its instruction cannot take.
    InvalidOperand,
    /// A floating-point flag that was set to trap.
    FloatingPoint,
    /// The `trap` instruction.
    Trap,
    /// `abort`, or a failed `assert`.
    Abort,
    /// A frame that does not fit on its stack.
    StackOverflow,
    /// A store outside the vertex's writable fields, state, stack and globals.
    OutOfBoundsStore,
    /// A store to an `Input`.
    WriteToInput,
    /// A decision, an address or a result that depends on memory that nothing wrote.
    UninitialisedUse,
    /// Two workers that reach the same bytes, one of them writing, with no barrier between.
    Race,
    /// Two workers that write different bytes of one word, each rewriting all of it.
    LostStore,
    /// A receiver that listens when its sender is silent, and so misses words.
    ExchangeTiming,
    /// Two transfers that need the same bus, or the same tile's memory port, at once.
    ExchangeConflict,
    /// A word that reaches a tile which cannot take it.
    ReceiveError,
    /// A wait for something that never comes.
    Deadlock,
    /// The run passed its limit of cycles.
    CycleLimit,
    /// The user pressed Ctrl-C.
    Interrupted,
    /// Something that silicon does and the emulator does not.
    NotModelled,
    /// A bug in the emulator.
    Internal,
}

/// Why a run cannot go on, in the user's names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The same in words.
    pub message: String,
    /// The manual's name for the exception that silicon raises, if it raises one.
    pub exception: Option<String>,
    /// Where it happened, unless that was in the control program.
    pub site: Option<Site>,
    /// The source there, for code that has lines.
    pub excerpt: Option<Excerpt>,
    /// The address that was reached for.
    pub address: Option<u32>,
    /// What lies there, such as `bias[592]`.
    pub variable: Option<String>,
    /// Other places that have a part in it.
    pub related: Vec<Related>,
    /// What an IPU would have done.
    pub on_silicon: String,
    /// All the tiles that faulted in this way, ascending. The site is on the first.
    pub tiles: Vec<RangeInclusive<u32>>,
    /// Different faults of other tiles in the same compute set.
    pub others: Vec<Fault>,
}

/// An instruction as a context was about to issue it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Site {
    /// Counted across all IPUs.
    pub tile: u32,
    /// `None` for the supervisor.
    pub worker: Option<u32>,
    /// The class of the vertex.
    pub vertex: String,
    /// The name of the compute set.
    pub compute_set: String,
    /// Counted from the load.
    pub cycle: u64,
    /// Its text.
    pub instruction: String,
    /// Its own frame, and then those of its callers.
    pub backtrace: Vec<Frame>,
}

/// A place in tile code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The address of the instruction.
    pub pc: u32,
    /// The function that holds it.
    pub function: Option<String>,
    /// Its file and line, for code that has them.
    pub source: Option<(String, u32)>,
    /// Whether the function was inlined into that of the next frame, which has the same `pc`.
    #[serde(default)]
    pub inlined: bool,
}

/// Something else that has a part in a fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Related {
    /// What it is.
    pub message: String,
    /// Its code, if it is code.
    pub frame: Option<Frame>,
}

/// Lines of a source file, ending with the guilty one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// The number of the last.
    pub line: u32,
    /// Their text.
    pub lines: Vec<String>,
}

impl Site {
    /// The innermost file and line that are known.
    pub fn source(&self) -> Option<(&str, u32)> {
        let (file, line) = self.backtrace.iter().find_map(|frame| frame.source.as_ref())?;
        Some((file, *line))
    }
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: String, site: Option<Site>) -> Fault {
        Fault {
            kind,
            message,
            exception: None,
            tiles: site.iter().map(|site| site.tile..=site.tile).collect(),
            site,
            excerpt: None,
            address: None,
            variable: None,
            related: Vec::new(),
            on_silicon: kind.on_silicon().into(),
            others: Vec::new(),
        }
    }

    /// The same, once it has met the `later` phase, of which nobody can say what it would deliver.
    pub fn spoiling(mut self, later: String) -> Fault {
        self.related.push(Related { message: later, frame: None });
        let kind = FaultKind::ExchangeConflict;
        Fault { kind, on_silicon: kind.on_silicon().into(), ..self }
    }

    /// Writes it to `file`, if there is one. If that fails, it says so itself.
    pub fn save(&mut self, file: Option<&Path>) {
        let saved = file.map(|path| tremula_image::save(path, self.to_json().as_bytes()));
        if let Some(Err(error)) = saved {
            self.related.push(Related { message: error.to_string(), frame: None });
        }
    }

    /// The form that `docs/formats.md` describes.
    pub fn to_json(&self) -> String {
        let whole =
            serde_json::json!({ "format": "tremula-fault", "version": VERSION, "fault": self });
        format!("{whole:#}\n")
    }
}

impl FaultKind {
    /// Every kind.
    pub const ALL: &[FaultKind] = <FaultKind as strum::VariantArray>::VARIANTS;

    fn on_silicon(self) -> &'static str {
        use FaultKind::*;
        match self {
            InvalidAddress | MisalignedAccess | MemoryConflict | InvalidJump
            | InvalidInstruction | InvalidOperand | FloatingPoint | Trap | Abort | ReceiveError => {
                "an IPU would stop here too, with a tile exception"
            }
            StackOverflow => {
                "an IPU would stop only where the compiler checks the stack, and otherwise overwrite what lies below it"
            }
            OutOfBoundsStore => {
                "the address is in tile memory, so an IPU would overwrite what lies there and go on"
            }
            WriteToInput => {
                "an IPU would go on, having changed either the tensor or only a copy of it"
            }
            UninitialisedUse => "an IPU would go on with whatever that memory last held",
            Race => "an IPU would go on, with a result that depends on which worker comes first",
            LostStore => {
                "an IPU would go on, and lose one of the stores if they came close enough together"
            }
            ExchangeTiming => {
                "an IPU would go on in silence, with the same words in the same places"
            }
            ExchangeConflict => "what an IPU would deliver is not published",
            Deadlock => "an IPU would hang, with no message",
            CycleLimit | Interrupted | NotModelled | Internal => "an IPU would go on",
        }
    }
}
