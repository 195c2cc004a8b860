//! Keeps the user's cache from growing without end. All of it is best effort: what stays is
//! harmless, and what goes is made again.

use crate::store;
use regex::Regex;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How often a use is noted, and how often the cache is looked through.
const HOUR: Duration = Duration::from_secs(60 * 60);
const UNUSED: Duration = HOUR.saturating_mul(30 * 24);
/// What compiled codelets may take together.
const MOST_BYTES: u64 = 1 << 30;
/// `TREMULA_CACHE` may name a folder that holds other things, which are never touched.
const OUR_FOLDERS: &str = r"^(codelets|include|runtime)-[0-9a-f]{16}(\.draft)?$";

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// An entry's time of change is that of its last use, to the hour.
pub fn note_use(path: &Path) {
    if age(path).is_some_and(|age| age > HOUR) {
        File::open(path).and_then(|entry| entry.set_modified(SystemTime::now())).ok();
    }
}

fn within(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

pub fn run_if_due(root: &Path) {
    let mark = root.join("tremula-trimmed");
    if age(&mark).is_some_and(|age| age < HOUR) || File::create(&mark).is_err() {
        return;
    }
    let ours = Regex::new(OUR_FOLDERS).expect("it is valid");
    let mut results: Vec<(Duration, u64, PathBuf)> = Vec::new();
    for folder in within(root).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        let (name, path) = (folder.file_name().to_string_lossy().into_owned(), folder.path());
        let unused = age(&path).is_some_and(|age| age > UNUSED);
        if !ours.is_match(&name) {
            continue;
        } else if name.starts_with("codelets") {
            let sized = |file: fs::DirEntry| {
                Some((age(&file.path())?, file.metadata().ok()?.len(), file.path()))
            };
            results.extend(within(&path).filter_map(sized));
            // This succeeds only if it is empty.
            unused.then(|| fs::remove_dir(&path));
        } else if unused && !name.contains(crate::BUILD) && store::remove_folder(&path).is_ok() {
            fs::remove_file(path.with_added_extension("lock")).ok();
        }
    }
    results.sort_unstable();
    let mut bytes = 0;
    for (age, size, path) in results {
        bytes += size;
        if age > UNUSED || bytes > MOST_BYTES {
            fs::remove_file(path).ok();
        }
    }
}
