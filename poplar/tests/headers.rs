//! The headers against their page of the manual, and against the calls that the library serves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The text of each file under `folder` of this crate, by its path from there.
fn files(folder: &str) -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let entries = walkdir::WalkDir::new(&root)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file());
    let name = |path: &Path| path.strip_prefix(&root).unwrap().display().to_string();
    entries
        .map(|entry| (name(entry.path()), std::fs::read_to_string(entry.path()).unwrap()))
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}

#[test]
fn the_manual_lists_every_header_and_only_what_they_declare() {
    let headers = files("include");
    let mut listed = BTreeSet::new();
    for row in include_str!("../../docs/poplar-api.md")
        .lines()
        .filter(|line| line.starts_with("| ") && line.contains(".hpp"))
    {
        let cells: Vec<&str> = row.split('|').map(str::trim).collect();
        let declared: BTreeSet<&str> =
            cells[1].split(", ").flat_map(|header| words(&headers[header])).collect();
        for name in cells[2].split('`').skip(1).step_by(2) {
            assert!(declared.contains(name), "{name} is not in {}", cells[1]);
        }
        listed.extend(cells[1].split(", "));
    }
    assert_eq!(
        listed,
        headers
            .keys()
            .map(String::as_str)
            .filter(|header| !header.starts_with("tremula/"))
            .collect()
    );
}

#[test]
fn the_headers_make_exactly_the_calls_that_the_library_serves() {
    let calls = |folders: &[&str]| {
        let text: String = folders.iter().flat_map(|folder| files(folder).into_values()).collect();
        let groups = ["engine.", "executable.", "graph.", "host.", "ops.", "program.", "tensor."];
        let is_call = |quoted: &&str| groups.iter().any(|group| quoted.starts_with(group));
        text.split('"').filter(is_call).map(str::to_owned).collect::<BTreeSet<_>>()
    };
    let (made, served) = (calls(&["include", "sdk"]), calls(&["src/calls"]));
    assert_eq!(made.symmetric_difference(&served).collect::<Vec<_>>(), Vec::<&String>::new());
}
