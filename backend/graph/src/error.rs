//! The one error type of the host side.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

/// What went wrong. Each kind is one of Poplar's exception classes.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::IntoStaticStr,
    strum::EnumString,
    serde::Serialize,
    serde::Deserialize,
)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A control program is malformed, or a program index does not exist.
    ControlProgram,
    /// A file cannot be read or written.
    File,
    /// A field is unconnected, connected twice, or given a tensor of the wrong shape.
    Connection,
    /// Two writers of one element in a compute set or a copy.
    WriteConflict,
    /// A tile is too full.
    Memory,
    /// A graph, stream or function cannot be made as asked.
    ObjectCreation,
    /// A codelet archive or an executable is damaged or foreign.
    ObjectLoad,
    /// A codelet does not compile.
    Compilation,
    /// Replicas are misused.
    Replication,
    /// An index or a slice lies outside its tensor or field.
    Index,
    /// A target has impossible geometry.
    MachineModel,
    /// An option is unknown or has a bad value.
    Option,
    /// A tensor or a vertex is on no tile, or on one that does not exist.
    TileMapping,
    /// A tile's code does not link.
    Link,
    /// A vertex's memory-element constraints cannot be met.
    Constraint,
    /// A size does not fit the layout of its field.
    Overflow,
    /// Text that should be JSON is not.
    Parse,
    /// A stream, host handle or remote buffer is unknown, unconnected or of another size.
    Stream,
    /// A view of a tensor cannot be formed.
    TensorCreation,
    /// Element types differ.
    Type,
    /// A vertex has no field of that name.
    UnknownField,
    /// No codelet defines that vertex.
    UnknownVertex,
    /// The running program faulted or aborted.
    Application,
    /// A device or an engine is in the wrong state for the call.
    Runtime,
    /// A library operation was given arguments that it cannot take.
    Library,
    /// A host callback reported failure.
    Callback,
    /// Tremula does not model what was asked for.
    Unsupported,
    /// No Poplar SDK is in the environment.
    NoSdk,
    /// The machine has no device of the kind and size that is needed.
    NoDevice,
    /// It has such devices, and none can be attached.
    DeviceBusy,
}

/// A kind, and a message that names the cause in the user's terms.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    detail: Option<Arc<dyn Any + Send + Sync>>,
}

impl PartialEq for Error {
    fn eq(&self, other: &Error) -> bool {
        (self.kind, &self.message) == (other.kind, &other.message)
    }
}

impl Eq for Error {}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), detail: None }
    }

    /// An error that is `detail` in words, and keeps it as a value.
    pub fn with_detail(kind: ErrorKind, detail: impl fmt::Display + Any + Send + Sync) -> Self {
        Self { kind, message: detail.to_string(), detail: Some(Arc::new(detail)) }
    }

    /// The value behind the message, such as the emulator's `Fault`, if it is a `T`.
    pub fn detail<T: Any>(&self) -> Option<&T> {
        self.detail.as_ref()?.downcast_ref()
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error, with `context` in front of its message.
    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }
}

/// The result of a call that can be misused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Makes an [`Error`] from the name of an [`ErrorKind`] and a format string.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error!($($error)+));
        }
    }};
}
