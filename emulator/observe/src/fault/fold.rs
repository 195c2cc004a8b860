//! Makes one report of the faults of many tiles, with the source of the first.

use super::{Excerpt, Fault, FaultKind, Site};
use rustc_hash::FxHashMap;

/// The lines of source that an excerpt has before the guilty one.
const CONTEXT_LINES: usize = 2;
const LARGEST_SOURCE: u64 = 16 << 20;

/// `None` if the file is no longer there.
pub fn source_lines(file: &str) -> Option<Vec<String>> {
    std::fs::metadata(file).ok().filter(|file| file.is_file() && file.len() <= LARGEST_SOURCE)?;
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    Some(
        text.trim_start_matches('\u{feff}')
            .lines()
            .map(|line| line.replace('\t', "    "))
            .collect(),
    )
}

impl Excerpt {
    /// `None` if the file is no longer there, or no longer has the line.
    pub(crate) fn read((file, line): (&str, u32)) -> Option<Excerpt> {
        let wanted = (line as usize).saturating_sub(CONTEXT_LINES + 1)..line as usize;
        Some(Excerpt { line, lines: source_lines(file)?.get(wanted)?.to_vec() })
    }
}

impl Fault {
    /// One report for `faults`, which are in the order of their tiles.
    pub(crate) fn fold(faults: impl IntoIterator<Item = Fault>) -> Option<Fault> {
        let (mut groups, mut known) = (Vec::<Fault>::new(), FxHashMap::default());
        for fault in faults {
            let key = fault.site.as_ref().map(|site| {
                let instruction = (site.backtrace[0].function.clone(), site.instruction.clone());
                (site.vertex.clone(), instruction, site.source().map(|source| source.1))
            });
            let group = *known.entry((fault.kind, key)).or_insert(groups.len());
            let Some(Fault { tiles, .. }) = groups.get_mut(group) else {
                groups.push(fault);
                continue;
            };
            for range in fault.tiles {
                match tiles.last_mut() {
                    Some(last) if last.end() + 1 == *range.start() => {
                        *last = *last.start()..=*range.end()
                    }
                    _ => tiles.push(range),
                }
            }
        }
        // Tiles that were merely stopped come after those that did something wrong.
        groups.sort_by_key(|fault| {
            matches!(fault.kind, FaultKind::CycleLimit | FaultKind::Interrupted)
        });
        let mut groups = groups.into_iter();
        let mut first = groups.next()?;
        first.quote_source();
        Some(Fault { others: groups.collect(), ..first })
    }

    /// Fills in the excerpt, from the files of this process.
    pub fn quote_source(&mut self) {
        self.excerpt = self.site.as_ref().and_then(Site::source).and_then(Excerpt::read);
    }
}
