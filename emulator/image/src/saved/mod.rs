//! The file format of executables: a mark, a version, a BLAKE3 checksum, then MessagePack, which
//! from version 2 on is deflated. Each version has types of its own, apart from those in memory.

mod common;
mod compact;
mod convert;
mod tile_archive;
mod v1;
mod v2;

use crate::{Executable, InvalidExecutable, validate::MAX_STEP_DEPTH};
use convert::{Open, Save};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use serde::de::DeserializeOwned;
use std::io::{BufReader, BufWriter, Read};

const MARK: &[u8] = b"TREMULA\0";
const VERSION: u32 = 2;

/// Bytes that are not an executable that this release can run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum FormatError {
    #[error("not a Tremula executable or tile archive")]
    Foreign,
    #[error("the executable has format version {0}, and this release reads up to {VERSION}")]
    TooNew(u32),
    #[error("the executable is truncated or damaged: {0}")]
    Damaged(String),
    #[error(
        "the archive has no member `{}`, so it holds no control program or exchange plans: only archives that Tremula saved can run",
        tile_archive::CONTROL_MEMBER
    )]
    NoControlProgram,
    #[error(transparent)]
    Invalid(#[from] InvalidExecutable),
}

fn damaged(reason: impl ToString) -> FormatError {
    FormatError::Damaged(reason.to_string())
}

impl Executable {
    /// The bytes of a file that [`Executable::from_bytes`] reads in this and every later release.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = Vec::new();
        let mut writer = BufWriter::new(DeflateEncoder::new(&mut body, Compression::new(3)));
        rmp_serde::encode::write(&mut writer, &v2::Executable::save(self))
            .expect("plain data always serialises");
        drop(writer);
        [MARK, &VERSION.to_le_bytes(), blake3::hash(&body).as_bytes(), &body].concat()
    }

    /// Reads and validates what [`Executable::to_bytes`] or [`Executable::to_tile_archive`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Executable, FormatError> {
        let executable = if bytes.starts_with(&object::archive::MAGIC) {
            tile_archive::read(bytes)?
        } else {
            read(bytes)?.0
        };
        executable.validate()?;
        Ok(executable)
    }

    /// Reads what [`Executable::to_bytes`] wrote of a part of a valid executable. A part need not be
    /// valid alone.
    pub fn part_from_bytes(bytes: &[u8]) -> Result<Executable, FormatError> {
        Ok(read(bytes)?.0)
    }
}

/// The executable, and the version of its file.
fn read(bytes: &[u8]) -> Result<(Executable, u32), FormatError> {
    let rest = bytes.strip_prefix(MARK).ok_or(FormatError::Foreign)?;
    let (version, rest) = rest.split_first_chunk().ok_or_else(|| damaged("it has no version"))?;
    let version = u32::from_le_bytes(*version);
    if version > VERSION {
        return Err(FormatError::TooNew(version));
    }
    let (checksum, body) = rest.split_first_chunk().ok_or_else(|| damaged("it has no checksum"))?;
    if blake3::hash(body).as_bytes() != checksum {
        return Err(damaged("its checksum is wrong"));
    }
    let executable = match version {
        0 => return Err(damaged("its version is zero")),
        1 => decode::<v1::Executable>(body)?.open(),
        _ => decode::<v2::Executable>(BufReader::new(DeflateDecoder::new(body)))?.open(),
    };
    Ok((executable, version))
}

fn decode<T: DeserializeOwned>(body: impl Read) -> Result<T, FormatError> {
    let mut reader = rmp_serde::Deserializer::new(body);
    // A step is at most four levels of MessagePack.
    reader.set_max_depth(4 * MAX_STEP_DEPTH + 8);
    T::deserialize(&mut reader).map_err(damaged)
}
