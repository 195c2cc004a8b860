//! The format and version with which each of Tremula's text files starts.

use crate::Result;
use serde::{Deserialize, Serialize};
use tremula_graph::ensure;

/// What starts each of Tremula's text files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// What the file holds.
    pub format: String,
    /// The version of that format.
    pub version: u32,
}

impl Header {
    /// The header of a format and version.
    pub fn new((format, version): (&str, u32)) -> Self {
        Header { format: format.into(), version }
    }

    /// Refuses another format, or a newer version.
    pub fn check(&self, (format, newest): (&str, u32)) -> Result<()> {
        let Header { format: found, version } = self;
        ensure!(found == format, Parse, "its format is {found:?}, and not {format:?}");
        ensure!(
            (1..=newest).contains(version),
            Parse,
            "it has version {version}, and this release reads 1 to {newest}"
        );
        Ok(())
    }
}
