//! The files that `autoReport` asks for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, Once, Weak};

use tremula_graph::error;
use tremula_image::Executable;
use tremula_profile::Profile;

use super::device::Device;
use crate::lock::lock;
use crate::{OptionFlags, Result};

/// Writes the profile of `executable` if the engine's `options` ask for one, so that a folder which
/// cannot be written shows before a long run. Returns that folder if they ask for its runs too.
pub fn begin(executable: &Executable, options: &OptionFlags) -> Result<Option<PathBuf>> {
    Ok(of_graph(executable, options)?.filter(|_| is_wanted("Execution", options)))
}

fn is_wanted(part: &str, options: &OptionFlags) -> bool {
    let given = options.get(&format!("autoReport.output{part}Profile"));
    given.or(options.get("autoReport.all")).is_some_and(|value| value == "true")
}

/// Writes the profile of `executable` if `options` ask for one, and returns its folder.
pub fn of_graph(executable: &Executable, options: &OptionFlags) -> Result<Option<PathBuf>> {
    /// How many engines of this process have reported to each folder.
    static ENGINES: Mutex<BTreeMap<PathBuf, u32>> = Mutex::new(BTreeMap::new());
    if !is_wanted("Graph", options) && !is_wanted("Execution", options) {
        return Ok(None);
    }
    let given = options.get("autoReport.directory").filter(|folder| !folder.is_empty());
    let mut folder = std::path::absolute(given.map_or(".", String::as_str))
        .map_err(|e| error!(File, "cannot find autoReport.directory: {e}"))?;
    let number = *lock(&ENGINES).entry(folder.clone()).and_modify(|count| *count += 1).or_insert(1);
    folder.extend((number > 1).then(|| format!("engine-{number}")));
    Profile::of_executable(executable).save(&folder).map_err(|e| error!(File, "{e}"))?;
    Ok(Some(folder))
}

/// A device whose profile is saved when it is dropped or the process exits, whichever is first.
pub struct Reported(Arc<Mutex<Watched>>);

pub struct Watched {
    pub device: Device,
    /// Whether the files are behind the device.
    pub stale: bool,
    folder: Option<PathBuf>,
}

static ALIVE: Mutex<Vec<Weak<Mutex<Watched>>>> = Mutex::new(Vec::new());

unsafe extern "C" {
    /// The C library's, which only keeps the pointer.
    safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
}

/// Programs often call `exit`, which destroys no local engine.
extern "C" fn save_all() {
    for watched in lock(&ALIVE).iter().filter_map(Weak::upgrade) {
        match watched.try_lock() {
            Ok(mut watched) => watched.save(),
            Err(_) => eprintln!(
                "tremula: warning: the program exited during a run, so its profile lacks the runs"
            ),
        }
    }
}

impl Reported {
    pub fn new(device: Device, folder: Option<PathBuf>) -> Reported {
        static REGISTER: Once = Once::new();
        let reports = folder.is_some();

        let watched = Arc::new(Mutex::new(Watched { device, stale: false, folder }));
        if reports {
            REGISTER.call_once(|| _ = atexit(save_all));
            lock(&ALIVE).push(Arc::downgrade(&watched));
        }
        Reported(watched)
    }

    pub fn lock(&self) -> MutexGuard<'_, Watched> {
        lock(&self.0)
    }
}

impl Watched {
    /// There is no caller left to tell of a failure, so it is printed.
    pub fn save(&mut self) {
        let Some(folder) = self.folder.as_ref().filter(|_| std::mem::take(&mut self.stale)) else {
            return;
        };
        let profile = self.device.profile().map_err(std::io::Error::other);
        if let Err(error) = profile.and_then(|profile| profile.save(folder)) {
            eprintln!("tremula: warning: the profile was not saved: {error}");
        }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.save();
    }
}
