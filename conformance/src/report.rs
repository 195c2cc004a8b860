//! The judgements of a run as text, JSON and JUnit.

use std::fmt::Write;

use quick_xml::events::BytesText;
use serde::Serialize;
use tremula::case::Header;
use tremula::{Description, Platform};

use crate::{Judgement, Verdict};

const FORMAT: (&str, u32) = ("tremula-conformance-report", 1);

/// What a run found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    #[serde(flatten)]
    header: Header,
    /// What ran the cases.
    pub backend: Description,
    /// What it was compared with, besides the cases' own expectations.
    pub against: Option<Description>,
    /// One for each case.
    pub cases: Vec<Judgement>,
}

fn introduce(description: &Description) -> String {
    let Description { backend, device, sdk, compiler, .. } = description;
    let platform = match description.platform {
        Platform::Hardware => "hardware",
        Platform::Loopback => "a loopback to Tremula's emulator, not hardware",
        Platform::Model => "the SDK's model, not hardware",
        _ => "Tremula's emulator",
    };
    format!("{backend}, {platform}; device: {device}; SDK: {sdk}; compiler: {compiler}")
}

/// Names and messages come from files and devices, and must not steer a terminal or break XML.
fn plain(text: &str) -> String {
    let is_safe = |c: char| c == '\n' || !(c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'));
    text.chars()
        .map(|c| if is_safe(c) { c.to_string() } else { c.escape_default().to_string() })
        .collect()
}

impl Judgement {
    /// Its reason and its differences, a line each.
    fn grounds(&self) -> String {
        let probe = self.probe.iter().map(|point| format!("open point: {point}"));
        let lines = probe
            .chain(self.reason.clone())
            .chain(self.differences.iter().map(ToString::to_string));
        plain(&lines.collect::<Vec<_>>().join("\n"))
    }
}

impl Report {
    /// A report of no cases yet.
    pub fn new(backend: Description, against: Option<Description>) -> Self {
        Report { header: Header::new(FORMAT), backend, against, cases: Vec::new() }
    }

    /// How many cases have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.verdict == verdict).count()
    }

    /// The backends, each case that failed, why cases were skipped, and the totals.
    pub fn text(&self) -> String {
        let mut text = format!("backend: {}\n", introduce(&self.backend));
        text.extend(
            self.against.iter().map(|against| format!("against: {}\n", introduce(against))),
        );
        let mut skipped = std::collections::BTreeMap::<_, usize>::new();
        for case in &self.cases {
            match case.verdict {
                Verdict::Failed => {
                    _ = writeln!(
                        text,
                        "FAILED {}\n  {}",
                        case.case,
                        case.grounds().replace('\n', "\n  ")
                    )
                }
                Verdict::Skipped => {
                    *skipped.entry(case.reason.as_deref().unwrap_or("")).or_default() += 1
                }
                _ => {}
            }
        }
        text.extend(skipped.iter().map(|(reason, count)| format!("skipped {count}: {reason}\n")));
        let [passed, failed, skipped, probed] =
            [Verdict::Passed, Verdict::Failed, Verdict::Skipped, Verdict::Probed]
                .map(|verdict| self.count(verdict));
        plain(&format!(
            "{text}{passed} passed, {failed} failed, {skipped} skipped, {probed} probed\n"
        ))
    }

    /// Everything, as one JSON object with a `format` and a `version`.
    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("plain data always serialises") + "\n"
    }

    /// A JUnit test suite. A probe that had nothing to be compared with counts as skipped.
    pub fn junit(&self) -> String {
        let mut xml = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
        let name = plain(&introduce(&self.backend));
        let counts = [
            self.cases.len(),
            self.count(Verdict::Failed),
            self.count(Verdict::Skipped) + self.count(Verdict::Probed),
        ];
        let [tests, failures, skipped] = counts.map(|count| count.to_string());
        let attributes =
            [("name", &*name), ("tests", &tests), ("failures", &failures), ("skipped", &skipped)];
        let written = xml
            .create_element("testsuite")
            .with_attributes(attributes)
            .write_inner_content(|xml| {
                for case in &self.cases {
                    let (name, class) = (plain(&case.case), plain(&self.backend.backend));
                    let element = xml
                        .create_element("testcase")
                        .with_attributes([("name", &*name), ("classname", &class)]);
                    let tag = if case.verdict == Verdict::Failed { "failure" } else { "skipped" };
                    match case.verdict {
                        Verdict::Passed => element.write_empty()?,
                        _ => element.write_inner_content(|xml| {
                            xml.create_element(tag)
                                .write_text_content(BytesText::new(&case.grounds()))
                                .map(drop)
                        })?,
                    };
                }
                Ok(())
            });
        written.expect("writing to memory cannot fail");
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{}\n",
            String::from_utf8_lossy(&xml.into_inner())
        )
    }
}
