//! What to observe.

use crate::checks::Suppressions;
use crate::{Checks, TraceOptions};
use std::ops::RangeInclusive;
use std::path::PathBuf;

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadOption(pub String);

/// Choices that change neither results nor cycles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// What to look for that silicon lets pass.
    pub checks: Checks,
    /// A file of findings to ignore.
    pub suppressions: Option<PathBuf>,
    /// The text of such a file, for where there is none.
    pub suppression_rules: String,
    /// Where to save a fault as JSON.
    pub fault_file: Option<PathBuf>,
    /// Which instructions to list, and where.
    pub trace: Option<TraceOptions>,
    /// Turns the debugger on, with these commands, one to a line.
    pub debug_script: Option<String>,
    /// Turns it on for the debug adapter that listens here.
    pub debug_socket: Option<PathBuf>,
}

impl Options {
    /// What the `TREMULA_*` variables of the environment ask for.
    pub fn from_env() -> Result<Options, BadOption> {
        let path = |name: &str| std::env::var_os(name).filter(|path| !path.is_empty());
        let ranges = |name: &str| {
            let ranges = variable(name, "numbers or ranges, such as 0,8-15", ranges)?;
            Ok(ranges.unwrap_or(vec![0..=u64::MAX]))
        };
        let (tiles, cycles) = (ranges("TREMULA_TRACE_TILES")?, ranges("TREMULA_TRACE_CYCLES")?);
        let expected = "all, or a list of bounds, uninit, races, stack and exchange";
        Ok(Options {
            checks: variable("TREMULA_CHECK", expected, |text| text.parse().ok())?
                .unwrap_or_default(),
            suppressions: path("TREMULA_SUPPRESS").map(PathBuf::from),
            suppression_rules: String::new(),
            fault_file: path("TREMULA_FAULT_FILE").map(PathBuf::from),
            trace: path("TREMULA_TRACE").map(|file| TraceOptions {
                file: file.into(),
                tiles,
                cycles,
            }),
            debug_script: path("TREMULA_DEBUG").map(|text| text.to_string_lossy().into()),
            debug_socket: path("TREMULA_DEBUG_SOCKET").map(PathBuf::from),
        })
    }

    /// The text of the suppressions, wherever they are.
    pub fn read_suppressions(&self) -> Result<String, BadOption> {
        let given = || Ok(self.suppression_rules.clone());
        self.suppressions.as_deref().map_or_else(given, Suppressions::read)
    }
}

/// Parses a number such as `2500000`, `2_500_000` or `2.5e6`.
pub fn whole_number(text: &str) -> Option<u64> {
    let text = text.trim().replace('_', "");
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..u64::MAX as f64).contains(number);
    let scientific = text.parse().ok().filter(is_whole).filter(|_| text.contains(['e', 'E']));
    text.parse().ok().or(scientific.map(|number| number as u64))
}

/// The lines of a file that someone typed, trimmed and numbered, but for blank ones and comments.
pub(crate) fn typed_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

/// What comes before a comment at the end of `line`.
pub(crate) fn uncommented(line: &str) -> &str {
    let mut marks = line.match_indices('#').map(|mark| &line[..mark.0]);
    marks
        .find(|before| before.is_empty() || before.ends_with(char::is_whitespace))
        .unwrap_or(line)
        .trim_end()
}

/// Parses a list such as `0, 8-15, 1000-`.
fn ranges(text: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let last = if last.trim().is_empty() { u64::MAX } else { whole_number(last)? };
        Some(whole_number(first)?..=last).filter(|range| !range.is_empty())
    };
    text.split(',').map(range).collect()
}

/// The variable `name` of the environment, unless it is blank. `parse` gets it in lower case, and
/// `expected` says what that takes.
pub fn variable<T>(
    name: &str,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, BadOption> {
    let value = std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_string();
    if value.is_empty() {
        return Ok(None);
    }
    parse(&value.to_lowercase())
        .map(Some)
        .ok_or_else(|| BadOption(format!("{name} is `{value}`: expected {expected}")))
}
