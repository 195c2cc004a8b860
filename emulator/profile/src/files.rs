//! Making a profile, and its files.

use crate::{Device, Libraries, Profile, execution, graph, page, trace};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use tremula_image::{Executable, GRAPHCORE_POPLIBS, save};
use tremula_isa::memory_map;
use tremula_machine::{Profile as Totals, Record};

/// The profile itself, within its folder.
pub const JSON_FILE: &str = "profile.json";
/// The trace for Perfetto.
pub const TRACE_FILE: &str = "trace.json";
/// The page.
pub const PAGE_FILE: &str = "profile.html";

const FORMAT: &str = "tremula-profile";
const VERSION: u32 = 1;
const EMULATED: &str = "Cycles are counted by an emulator, and were not measured on an IPU.";
const BUILT_IN: &str =
    "Library operations run Tremula's own codelets, whose cycles and memory are not Graphcore's.";
const GRAPHCORE: &str =
    "Library operations are Graphcore's own PopLibs, with its plans and codelets.";

/// A file that is not a profile that this release can read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot read {}: {reason}", .path.display())]
    Read { path: PathBuf, reason: std::io::Error },
    #[error("{} is not a Tremula profile: {reason}", .path.display())]
    Malformed { path: PathBuf, reason: String },
    #[error("{} has format version {version}, and this release reads up to {VERSION}", .path.display())]
    TooNew { path: PathBuf, version: u32 },
}

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

impl Profile {
    /// What is known of `executable` before it runs.
    pub fn of_executable(executable: &Executable) -> Profile {
        let geometry = executable.geometry;
        let device = Device {
            chip: geometry.chip.name().into(),
            ipus: geometry.ipus,
            tiles_per_ipu: geometry.tiles_per_ipu,
            replicas: executable.replicas,
            clock_hz: geometry.chip.clock_hz(),
            bytes_per_tile: memory_map::SIZE,
        };
        let (poplibs, mut compilers): (Vec<_>, Vec<_>) =
            executable.compilers.iter().cloned().partition(|name| name == GRAPHCORE_POPLIBS);
        if compilers.is_empty() {
            compilers.push("a compiler that the executable does not name".into());
        }
        let (libraries, note) = match poplibs.is_empty() {
            true => (Libraries::BuiltIn, BUILT_IN),
            false => (Libraries::Graphcore, GRAPHCORE),
        };
        let (format, notes) = (FORMAT.into(), vec![EMULATED.into(), note.into()]);
        Profile {
            format,
            version: VERSION,
            device,
            compilers,
            libraries,
            notes,
            graph: graph::build(executable),
            execution: None,
        }
    }

    /// That, and what a machine has noted of its runs.
    pub fn of_runs(executable: &Executable, totals: &Totals, record: Option<&Record>) -> Profile {
        Profile {
            execution: Some(execution::build(executable, totals, record)),
            ..Profile::of_executable(executable)
        }
    }

    /// The content of [`JSON_FILE`].
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("plain data always serialises")
    }

    /// The content of [`PAGE_FILE`].
    pub fn to_html(&self) -> String {
        page::html(&self.to_json())
    }

    /// Writes the three files into `folder`, which is made if need be. Each appears whole.
    pub fn save(&self, folder: &Path) -> std::io::Result<()> {
        let unmade = |e: std::io::Error| {
            std::io::Error::new(
                e.kind(),
                format!("cannot make the folder {}: {e}", folder.display()),
            )
        };
        std::fs::create_dir_all(folder).map_err(unmade)?;
        let json = self.to_json();
        save(folder.join(PAGE_FILE), page::html(&json).as_bytes())?;
        save(folder.join(TRACE_FILE), trace::json(self).as_bytes())?;
        save(folder.join(JSON_FILE), json.as_bytes())
    }

    /// Reads a profile's JSON file, or that within a folder. Programs that were written for
    /// Graphcore's profiler name its file, so where that is absent, ours beside it is read.
    pub fn open(path: &Path) -> Result<Profile, Error> {
        let path = match path {
            _ if path.is_dir() => path.join(JSON_FILE),
            _ if path.ends_with("profile.pop") && !path.exists() => path.with_file_name(JSON_FILE),
            _ => path.into(),
        };
        let bytes =
            std::fs::read(&path).map_err(|reason| Error::Read { path: path.clone(), reason })?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let malformed = |reason: String| Error::Malformed { path: path.clone(), reason };
        match serde_json::from_slice(json).map_err(|e| malformed(e.to_string()))? {
            Header { format, .. } if format != FORMAT => {
                Err(malformed(format!("its format is {format:?}")))
            }
            Header { version, .. } if version > VERSION => Err(Error::TooNew { path, version }),
            _ => serde_json::from_slice(json).map_err(|e| malformed(e.to_string())),
        }
    }
}
