//! Opening what the commands take, and saving what they make.

use anyhow::{Context, Result, anyhow, bail};
use std::path::Path;
use tremula_image::{Executable, FormatError};
use tremula_object::{Arch, Archive, Codelets, Object};

pub enum Content {
    /// An archive, or a lone object as if it were one.
    Codelets(Archive),
    Executable(Box<Executable>),
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn open(path: &Path) -> Result<Content> {
    let (bytes, name) = (read(path)?, path.display().to_string());
    Ok(match Executable::from_bytes(&bytes) {
        Err(FormatError::Foreign) if bytes.starts_with(b"\x7fELF") => {
            let object = Object::read(&bytes, &name)?;
            Content::Codelets(Archive { targets: vec![Codelets { vertices: Vec::new(), object }] })
        }
        Err(FormatError::Foreign) => Content::Codelets(Archive::read(&bytes, &name)?),
        executable => Content::Executable(Box::new(executable.context(name)?)),
    })
}

/// Opens a file of which `--target` or `--tile` may choose a part, and refuses the one that cannot.
pub fn open_part(path: &Path, target: Option<Arch>, tile: Option<u32>) -> Result<Content> {
    let name = path.display();
    match open(path)? {
        Content::Codelets(_) if tile.is_some() => {
            bail!("--tile is for executables, and {name} holds codelets")
        }
        Content::Executable(_) if target.is_some() => {
            bail!("--target is for codelets, and {name} is an executable")
        }
        content => Ok(content),
    }
}

pub fn choose<'a>(archive: &'a Archive, target: Option<Arch>, path: &Path) -> Result<&'a Codelets> {
    let wanted = target.map_or("ipu2 or ipu21", Arch::name);
    let found = target.map_or(archive.targets.first(), |arch| archive.target(arch));
    found.ok_or_else(|| anyhow!("{} has no code for {wanted}", path.display()))
}
