//! The backend on which C++ programs run.

use std::sync::{Arc, OnceLock};

use tremula::{Backend, Capture, Emulator, Result};

/// The emulator, behind the process's one capture if `TREMULA_CAPTURE` asks for that.
pub fn from_env() -> Result<Arc<dyn Backend>> {
    static CAPTURE: OnceLock<Result<Arc<Capture<Emulator>>>> = OnceLock::new();
    let emulator = Emulator::from_env()?;
    let Some(path) = std::env::var_os("TREMULA_CAPTURE").filter(|path| !path.is_empty()) else {
        return Ok(Arc::new(emulator));
    };
    let capture = CAPTURE.get_or_init(|| Capture::create(emulator, path).map(Arc::new));
    Ok(capture.clone().map_err(|e| e.within("TREMULA_CAPTURE"))?)
}
