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
const WHOLE_FOLDERS: &str = r"^((include|runtime)-[0-9a-f]{16}|sources/[0-9a-f]{32})(\.draft)?$";
const RESULTS: &str = r"^[a-z]+-[0-9a-f]{16}/([0-9a-f]{32}|\.tmp[0-9A-Za-z]{6})$";

fn age(path: &Path) -> Option<Duration> {
    path.symlink_metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// An entry's time of change is that of its last use, to the hour.
pub fn note_use(path: &Path) {
    if age(path).is_some_and(|age| age > HOUR) {
        File::open(path).and_then(|entry| entry.set_modified(SystemTime::now())).ok();
    }
}

pub fn run_if_due(root: &Path) {
    let mark = root.join("tremula-trimmed");
    if age(&mark).is_some_and(|age| age < HOUR) || File::create(&mark).is_err() {
        return;
    }
    let [folder, result] =
        [WHOLE_FOLDERS, RESULTS].map(|form| Regex::new(form).expect("it is valid"));
    let mut results: Vec<(Duration, u64, PathBuf)> = Vec::new();
    for entry in walkdir::WalkDir::new(root).max_depth(2).contents_first(true).into_iter().flatten()
    {
        let (path, size) = (entry.path(), entry.metadata().map_or(0, |file| file.len()));
        let (name, age) = (
            path.strip_prefix(root).unwrap_or(path).to_string_lossy(),
            age(path).unwrap_or_default(),
        );
        if result.is_match(&name) {
            results.push((age, size, path.into()));
        } else if folder.is_match(&name)
            && age > UNUSED
            && !name.contains(crate::BUILD)
            && store::remove_folder(path).is_ok()
        {
            fs::remove_file(path.with_added_extension("lock")).ok();
        }
    }
    results.sort_unstable();
    let mut bytes = 0;
    for (age, size, path) in results {
        bytes += size;
        if age > UNUSED || bytes > MOST_BYTES {
            fs::remove_file(&path).ok();
            // The folder of another build goes with its last file.
            if !path.to_string_lossy().contains(crate::BUILD) {
                fs::remove_dir(path.with_file_name("")).ok();
            }
        }
    }
}
