//! Cases as JSON lines, to which calls are added while a program runs.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tremula_graph::error;

use super::{Call, Case, Header};
use crate::Result;

/// What a file of cases calls its format, and the newest version of it.
pub const FORMAT: (&str, u32) = ("tremula-cases", 1);

/// A line after the header. A call names its case by position.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<C, K> {
    Case(C),
    Call(usize, K),
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always serialises") + "\n"
}

/// The text of a file that [`read_journal`] reads.
pub fn to_journal(cases: &[Case]) -> String {
    let lines = cases.iter().map(|case| line(&Line::<_, ()>::Case(case)));
    line(&Header::new(FORMAT)) + &lines.collect::<String>()
}

/// The cases of a capture, or of [`to_journal`].
pub fn read_journal(text: &str) -> Result<Vec<Case>> {
    let damaged = |e: serde_json::Error| error!(Parse, "{e}");
    let mut reader = serde_json::Deserializer::from_str(text);
    Header::deserialize(&mut reader).map_err(damaged)?.check(FORMAT)?;
    let mut cases: Vec<Case> = Vec::new();
    for line in reader.into_iter() {
        match line.map_err(damaged)? {
            Line::Case(case) => cases.push(case),
            Line::Call(index, call) => {
                let case = cases
                    .get_mut(index)
                    .ok_or_else(|| error!(Parse, "a call names no earlier case"))?;
                case.calls.push(call)
            }
        }
    }
    Ok(cases)
}

/// A file that is whole after every line, however the program ends.
pub struct Journal {
    file: File,
    path: PathBuf,
    cases: usize,
    length: u64,
}

impl Journal {
    pub fn create(path: &Path) -> Result<Self> {
        let file =
            File::create(path).map_err(|e| error!(File, "cannot write {}: {e}", path.display()))?;
        let mut journal = Journal { file, path: path.into(), cases: 0, length: 0 };
        journal.append(&Header::new(FORMAT))?;
        Ok(journal)
    }

    /// Adds `case` under a name of its own, and returns its position.
    pub fn add_case(&mut self, case: &Case) -> Result<usize> {
        let stem = self.path.file_stem().unwrap_or_default().display();
        let named = Case { name: format!("{stem}/{}", self.cases + 1), ..case.clone() };
        self.append(&Line::<_, ()>::Case(named))?;
        self.cases += 1;
        Ok(self.cases - 1)
    }

    pub fn add_call(&mut self, case: usize, call: &Call) -> Result<()> {
        self.append(&Line::<(), _>::Call(case, call))
    }

    fn append(&mut self, value: &impl Serialize) -> Result<()> {
        let text = line(value);
        if let Err(e) = self.file.write_all_at(text.as_bytes(), self.length) {
            // Take back the part of the line that did fit.
            let _ = self.file.set_len(self.length);
            return Err(error!(File, "cannot write {}: {e}", self.path.display()));
        }
        self.length += text.len() as u64;
        Ok(())
    }
}
