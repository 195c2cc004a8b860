//! The places where a new file would be read instead of a header that a compilation used.

use crate::Options;
use crate::bundle::FOLDER_FLAGS;
use regex::bytes::Regex;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A header's name in an `#include` or a `__has_include`, after its opening mark.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)(?:\#\s*include|__has_include)(?:_next)?\s*\(?\s*(["<])([^">\n]+)"#)
        .expect("it is valid")
});

/// Every place that clang could have looked in for what the user's files name, and every place on
/// the user's search path for what it read. `own` are the names of the compiler's headers that it
/// read, and `files` the user's. A source in memory is `text`.
pub fn of(
    text: Option<&[u8]>,
    files: &[PathBuf],
    own: &BTreeSet<PathBuf>,
    options: &Options,
) -> BTreeSet<PathBuf> {
    let folders = search_path(&options.clang);
    let (mut names, mut places) = (own.clone(), BTreeSet::new());
    let mut scan = |text: &[u8], folder: &Path| {
        for (_, [mark, name]) in MENTION.captures_iter(text).map(|found| found.extract()) {
            let name = Path::new(OsStr::from_bytes(name));
            places.extend((mark == b"\"").then(|| folder.join(name)));
            names.insert(name.into());
        }
    };
    text.inspect(|text| scan(text, Path::new("")));
    for file in files {
        scan(&std::fs::read(file).unwrap_or_default(), file.parent().unwrap_or(file));
    }
    // A macro can name a header too.
    let found_on_path = files
        .iter()
        .flat_map(|file| folders.iter().filter_map(|folder| file.strip_prefix(folder).ok()));
    names.extend(found_on_path.map(PathBuf::from));
    places.extend(folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
    places
}

fn search_path(flags: &[String]) -> Vec<&Path> {
    let (mut folders, mut flags) = (Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        match FOLDER_FLAGS.iter().find_map(|start| flag.strip_prefix(start)) {
            Some("") => folders.extend(flags.next().map(Path::new)),
            joined => folders.extend(joined.map(Path::new)),
        }
    }
    folders
}
