//! Writing all of a file or none of it.

use std::fs::File;
use std::io::{Error, ErrorKind, Result, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use tempfile::{NamedTempFile, TempPath};

/// Replaces the file at `path` with `bytes`, or leaves it as it was. Errors name the path.
pub fn save(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    PendingFile::create(path)?.finish(bytes)
}

/// A file that takes the place of its path only when it is whole. Creating it before a long run
/// shows early whether the path can be written.
#[derive(Debug)]
pub struct PendingFile {
    /// Where its draft goes. None for a device, a pipe or a link, which must stay what it is.
    folder: Option<PathBuf>,
    path: PathBuf,
}

impl PendingFile {
    /// Checks that a file can be made beside `path`, and leaves nothing there.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path.is_dir() {
            return Err(naming(path, ErrorKind::IsADirectory.into()));
        }
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(Self { folder: None, path: path.into() });
        }
        let folder = std::path::absolute(path).map(|path| path.with_file_name(""));
        let folder = folder.and_then(|folder| draft(&folder, &[]).map(|_| folder));
        Ok(Self { folder: Some(folder.map_err(|e| naming(path, e))?), path: path.into() })
    }

    /// Writes `bytes`, and puts the file in its place.
    pub fn finish(self, bytes: &[u8]) -> Result<()> {
        let written = match &self.folder {
            Some(folder) => draft(folder, bytes).and_then(|draft| {
                // A file that is replaced keeps its permissions, as it would if it were overwritten.
                if let Ok(old) = self.path.metadata() {
                    _ = std::fs::set_permissions(&draft, old.permissions());
                }
                Ok(draft.persist(&self.path)?)
            }),
            None => std::fs::write(&self.path, bytes),
        };
        written.map_err(|e| naming(&self.path, e))
    }
}

/// A temporary file of `bytes`, with the usual permissions. Where the file system allows, it has no
/// name until it is whole, so that a process which is killed leaves no part of it behind.
fn draft(folder: &Path, bytes: &[u8]) -> Result<TempPath> {
    let names = tempfile::Builder::new();
    let unnamed = || {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::open(folder, flags, Mode::from(0o666))?);
        file.write_all(bytes)?;
        let own = format!("/proc/self/fd/{}", file.as_raw_fd());
        names.make_in(folder, |name| Ok(linkat(CWD, &own, CWD, name, AtFlags::SYMLINK_FOLLOW)?))
    };
    unnamed().map(NamedTempFile::into_temp_path).or_else(|_| {
        let mut file = names.make_in(folder, |name| File::create_new(name))?;
        file.write_all(bytes).map(|()| file.into_temp_path())
    })
}

fn naming(path: &Path, error: Error) -> Error {
    Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}
