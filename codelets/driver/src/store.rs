//! Where the toolchain and compiled code are kept: an SDK tree if there is one, then the user's
//! cache. Entries appear whole or not at all, so processes can share them.

use crate::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

/// The store within an SDK tree.
pub fn in_sdk(prefix: &Path) -> PathBuf {
    prefix.join("lib/tremula")
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .and_then(|value| std::path::absolute(value).ok())
}

fn writable() -> Result<PathBuf, Error> {
    let folder = variable("TREMULA_CACHE").or_else(|| Some(dirs::cache_dir()?.join("tremula")));
    folder.ok_or_else(|| Error::Toolchain("there is no cache folder: set TREMULA_CACHE".to_owned()))
}

/// The places where an entry may be.
pub fn candidates(name: &str) -> impl Iterator<Item = PathBuf> {
    let sdk = variable("TREMULA_SDK").map(|prefix| in_sdk(&prefix));
    sdk.into_iter().chain(writable().ok()).map(move |root| root.join(name))
}

fn parent_of(path: &Path) -> Result<&Path, Error> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(Error::writing(parent))?;
    Ok(parent)
}

/// A folder of the store, which `fill` makes if no process has yet.
pub fn folder(name: &str, fill: impl FnOnce(&Path) -> Result<(), Error>) -> Result<PathBuf, Error> {
    if let Some(found) = candidates(name).find(|path| path.exists()) {
        return Ok(found);
    }
    let path = writable()?.join(name);
    parent_of(&path)?;
    let lock = path.with_added_extension("lock");
    let lock = File::create(&lock).map_err(Error::writing(&lock))?;
    lock.lock().map_err(Error::writing(&path))?;
    create_folder(&path, fill)?;
    Ok(path)
}

/// Fills a folder under another name and then renames it, unless it exists.
pub fn create_folder(
    path: &Path,
    fill: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<(), Error> {
    if !path.exists() {
        let scratch = tempfile::tempdir_in(parent_of(path)?).map_err(Error::writing(path))?;
        let draft = scratch.path().join("draft");
        fs::create_dir(&draft).map_err(Error::writing(path))?;
        fill(&draft)?;
        fs::rename(draft, path).map_err(Error::writing(path))?;
    }
    Ok(())
}

/// Adds or replaces a file.
pub fn put(name: &str, bytes: &[u8]) -> Result<(), Error> {
    let path = writable()?.join(name);
    let mut draft =
        tempfile::NamedTempFile::new_in(parent_of(&path)?).map_err(Error::writing(&path))?;
    draft
        .write_all(bytes)
        .and_then(|()| Ok(draft.persist(&path).map(drop)?))
        .map_err(Error::writing(&path))
}
