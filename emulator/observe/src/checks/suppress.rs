//! The findings that the user has asked not to hear of.

use crate::options::{typed_lines, uncommented};
use crate::{BadOption, Fault, FaultKind, Site};
use std::io::Read;
use std::path::Path;
use wildmatch::WildMatch;

const KINDS: &str = "out-of-bounds-store, write-to-input, uninitialised-use, race, lost-store, stack-overflow, \
     exchange-timing or *";
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Subject {
    Vertex,
    Function,
    Source,
    Variable,
}

struct Rule {
    /// `None` for any.
    kind: Option<FaultKind>,
    subject: Subject,
    pattern: WildMatch,
}

#[derive(Default)]
pub struct Suppressions(Vec<Rule>);

impl Suppressions {
    /// The text of a file of rules, which are all valid.
    pub fn read(path: &Path) -> Result<String, BadOption> {
        let refused = |reason: &dyn std::fmt::Display| {
            BadOption(format!("cannot use the suppressions in {}: {reason}", path.display()))
        };
        let mut text = String::new();
        let file = std::fs::File::open(path).map_err(|error| refused(&error))?;
        file.take(LARGEST_FILE + 1).read_to_string(&mut text).map_err(|error| refused(&error))?;
        if text.len() as u64 > LARGEST_FILE {
            return Err(refused(&"the file is over 1 MiB"));
        }
        Suppressions::parse(&text).map(|_| text).map_err(|reason| refused(&reason))
    }

    pub fn parse(text: &str) -> Result<Suppressions, String> {
        let rules = typed_lines(text).map(|(number, line)| {
            Rule::parse(uncommented(line)).map_err(|e| format!("line {number}: {e}"))
        });
        rules.collect::<Result<_, _>>().map(Suppressions)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, fault: &Fault) -> bool {
        self.covering(fault).next().is_some()
    }

    /// Whether it would cover `fault` from any instruction.
    pub fn covers_any_code(&self, fault: &Fault) -> bool {
        self.covering(fault).any(|rule| matches!(rule.subject, Subject::Vertex | Subject::Variable))
    }

    fn covering(&self, fault: &Fault) -> impl Iterator<Item = &Rule> {
        let of_kind = self.0.iter().filter(|rule| rule.kind.is_none_or(|kind| kind == fault.kind));
        of_kind.filter(|rule| rule.covers(fault))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Rule, String> {
        use FaultKind::*;
        let form = "expected a kind, then vertex:, function:, source: or variable: and a pattern";
        let (kind, rest) = line.split_once(char::is_whitespace).ok_or(form)?;
        let (subject, pattern) = rest.split_once(':').ok_or(form)?;
        let kind = match kind.to_lowercase().parse() {
            Ok(
                kind @ (OutOfBoundsStore | WriteToInput | UninitialisedUse | Race | LostStore
                | StackOverflow | ExchangeTiming),
            ) => Some(kind),
            _ if kind == "*" => None,
            _ => return Err(format!("`{kind}` is not one of {KINDS}")),
        };
        let pattern = Some(pattern.trim()).filter(|pattern| !pattern.is_empty()).ok_or(form)?;
        let subject = subject.trim().to_lowercase().parse().map_err(|_| form)?;
        Ok(Rule { kind, subject, pattern: WildMatch::new(pattern) })
    }

    fn covers(&self, fault: &Fault) -> bool {
        let matches = |name: &str| self.pattern.matches(name);
        // A function's parameters and a variable's indices may be left out.
        let or_before =
            |name: &str, mark: char| matches(name) || name.split(mark).next().is_some_and(matches);
        let mut frames = fault.site.iter().flat_map(|site: &Site| &site.backtrace);
        match self.subject {
            Subject::Vertex => fault.site.as_ref().is_some_and(|site| or_before(&site.vertex, '<')),
            Subject::Function => {
                frames.filter_map(|frame| frame.function.as_ref()).any(|name| or_before(name, '('))
            }
            Subject::Source => frames.any(|frame| {
                frame.source.as_ref().is_some_and(|(file, line)| {
                    let name = file.rsplit('/').next().unwrap_or(file);
                    [file, name]
                        .iter()
                        .any(|file| matches(file) || matches(&format!("{file}:{line}")))
                })
            }),
            Subject::Variable => fault.variable.as_ref().is_some_and(|name| or_before(name, '[')),
        }
    }
}
