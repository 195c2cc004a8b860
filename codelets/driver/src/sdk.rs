//! Finds the toolchain, and installs it in an SDK tree.

use crate::clang::Clang;
use crate::library::built;
use crate::{Error, store, wheel};
use std::fs;
use std::path::{Path, PathBuf};

/// Where the driver keeps things. Finding them downloads and writes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Places {
    /// The SDK tree that it runs from, or that `TREMULA_SDK` names.
    pub sdk: Option<PathBuf>,
    /// The user's cache, which need not exist yet.
    pub cache: Option<PathBuf>,
    /// The pinned clang, if one of those holds it.
    pub clang: Option<PathBuf>,
}

impl Places {
    /// Those of this process.
    pub fn find() -> Places {
        let clang = store::candidates(wheel::STORE_NAME).find(|path| path.exists());
        Places { sdk: store::sdk(), cache: store::writable().ok(), clang }
    }
}

/// Puts clang, the tile headers and the built runtime into the SDK tree at `prefix`.
pub fn install(prefix: &Path) -> Result<(), Error> {
    let clang = Clang::get()?;
    for folder in [clang.root, clang.headers, built()?] {
        let target = store::in_sdk(prefix).join(folder.file_name().unwrap_or_default());
        store::create_folder(&target, |into| {
            copy_tree(&folder, into).map_err(Error::writing(&target))
        })?;
    }
    Ok(())
}

fn copy_tree(from: &Path, into: &Path) -> std::io::Result<()> {
    for entry in walkdir::WalkDir::new(from).min_depth(1) {
        let path = entry?.into_path();
        let copy = into.join(path.strip_prefix(from).unwrap_or(&path));
        if path.is_dir() { fs::create_dir(copy) } else { fs::copy(path, copy).map(drop) }?;
    }
    Ok(())
}
