//! Recordings: each case as it ran, with its machine code and what it gave, as JSON lines.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tremula::case::{Bytes, Case, Header};
use tremula::graph::{ensure, error};
use tremula::{Description, Result};

use crate::{Ending, Outcome};

const FORMAT: (&str, u32) = ("tremula-recording", 1);

/// A line after the header. Entries name archives by position, so each is held once.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Description(Description),
    Archive(Bytes),
    Entry { digest: String, case: Box<Case>, archives: Option<Vec<usize>>, ending: Ending },
    End {},
}

/// One case of a recording.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The case without its sources. [`Outcome::as_run`] gives it its machine code.
    pub case: Case,
    /// What it gave.
    pub outcome: Outcome,
    /// Of the case as it was given, sources and all.
    digest: String,
}

/// What a backend made of some cases.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recording {
    /// The backend, its device, its SDK and its compiler.
    pub description: Description,
    /// In the order in which they ran.
    pub entries: Vec<Entry>,
    /// Whether the run reached its end.
    pub finished: bool,
    archives: Vec<Bytes>,
}

fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("plain data always serialises") + "\n"
}

fn digest(case: &Case) -> String {
    blake3::hash(line(case).as_bytes()).to_hex()[..32].into()
}

impl Recording {
    /// Reads a file, which may be one that was not finished.
    pub fn read(path: &Path) -> Result<Recording> {
        let text = crate::suite::read_text(path)?;
        Self::parse(&text).map(|parsed| parsed.0).map_err(|e| e.within(path.display()))
    }

    /// Also gives the length of the text without a last line that was cut short.
    fn parse(text: &str) -> Result<(Recording, usize)> {
        let mut headers = serde_json::Deserializer::from_str(text).into_iter::<Header>();
        let header = headers
            .next()
            .and_then(Result::ok)
            .ok_or_else(|| error!(Parse, "it is not a recording"))?;
        header.check(FORMAT)?;
        let start = headers.byte_offset();
        let mut lines = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let Some(Ok(Line::Description(description))) = lines.next() else {
            return Err(error!(Parse, "the recording does not say what made it"));
        };
        let mut recording =
            Recording { description, entries: Vec::new(), finished: false, archives: Vec::new() };
        loop {
            let whole = start + lines.byte_offset();
            match lines.next() {
                None => return Ok((recording, whole)),
                Some(Err(cut)) if cut.is_eof() => return Ok((recording, whole)),
                Some(line) => recording
                    .add(line.map_err(|e| error!(Parse, "the recording is damaged: {e}"))?)?,
            }
        }
    }

    fn add(&mut self, line: Line) -> Result<()> {
        ensure!(!self.finished, Parse, "the recording goes on after its end");
        match line {
            Line::Description(_) => return Err(error!(Parse, "the recording names two backends")),
            Line::Archive(bytes) => self.archives.push(bytes),
            Line::End {} => self.finished = true,
            Line::Entry { digest, mut case, archives, ending } => {
                let missing = || error!(Parse, "the recording lacks an archive of {:?}", case.name);
                let find = |index: usize| self.archives.get(index).cloned().ok_or_else(missing);
                let archives =
                    archives.map(|all| all.into_iter().map(find).collect()).transpose()?;
                // A recording may come from anyone, so nothing in it goes to a compiler.
                case.codelets.clear();
                self.entries.push(Entry {
                    case: *case,
                    outcome: Outcome { archives, ending },
                    digest,
                });
            }
        }
        Ok(())
    }
}

/// Makes a recording in `PATH.partial`, which takes its place when it is finished.
pub struct Recorder {
    file: File,
    path: PathBuf,
    archives: Vec<Bytes>,
    earlier: HashMap<String, Outcome>,
}

impl Recorder {
    /// Starts a recording, or takes up the one that the same backend left unfinished.
    pub fn open(path: &Path, description: &Description) -> Result<Recorder> {
        let partial = path.with_added_extension("partial");
        let unwritable =
            |e: std::io::Error| error!(File, "cannot write {}: {e}", partial.display());
        ensure!(!path.is_dir(), File, "cannot write {}: it is a folder", path.display());
        if !partial.exists() {
            let start = line(&Header::new(FORMAT)) + &line(&Line::Description(description.clone()));
            tremula::save(&partial, start.as_bytes()).map_err(|e| error!(File, "{e}"))?;
        }
        let mut file = OpenOptions::new().append(true).open(&partial).map_err(unwritable)?;
        file.try_lock()
            .map_err(|e| error!(File, "another run is writing {}: {e}", partial.display()))?;
        let text =
            String::from_utf8_lossy(&std::fs::read(&partial).map_err(unwritable)?).into_owned();
        // If only the renaming was left to do, the end comes off again.
        let text = text.strip_suffix(&line(&Line::End {})).unwrap_or(&text);
        let (earlier, length) = Recording::parse(text).map_err(|e| e.within(partial.display()))?;
        ensure!(
            earlier.description == *description,
            File,
            "{} is an unfinished recording from another backend, device or SDK: move it away",
            partial.display()
        );
        file.set_len(length as u64).and_then(|()| file.write_all(b"\n")).map_err(unwritable)?;
        let outcomes = earlier.entries.into_iter().map(|entry| (entry.digest, entry.outcome));
        Ok(Recorder {
            file,
            path: path.into(),
            archives: earlier.archives,
            earlier: outcomes.collect(),
        })
    }

    /// What this very case gave before the run was interrupted.
    pub fn earlier(&self, case: &Case) -> Option<&Outcome> {
        if self.earlier.is_empty() { None } else { self.earlier.get(&digest(case)) }
    }

    /// Adds a case.
    pub fn add(&mut self, case: &Case, outcome: &Outcome) -> Result<()> {
        let mut text = String::new();
        let mut position = |archive: &Bytes| {
            self.archives.iter().position(|known| known == archive).unwrap_or_else(|| {
                text += &line(&Line::Archive(archive.clone()));
                self.archives.push(archive.clone());
                self.archives.len() - 1
            })
        };
        let archives = outcome.archives.as_ref().map(|all| all.iter().map(&mut position).collect());
        let mut bare = Box::new(case.clone());
        bare.codelets.clear();
        text += &line(&Line::Entry {
            digest: digest(case),
            case: bare,
            archives,
            ending: outcome.ending.clone(),
        });
        self.file.write_all(text.as_bytes()).map_err(|e| self.unwritable(e))
    }

    /// Marks the end, and gives the file its name.
    pub fn finish(mut self) -> Result<()> {
        let written =
            self.file.write_all(line(&Line::End {}).as_bytes()).and_then(|()| self.file.sync_all());
        let renamed = written
            .and_then(|()| std::fs::rename(self.path.with_added_extension("partial"), &self.path));
        renamed.map_err(|e| self.unwritable(e))
    }

    fn unwritable(&self, error: std::io::Error) -> tremula::Error {
        error!(File, "cannot write {}: {error}", self.path.display())
    }
}
