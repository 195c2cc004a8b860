//! The process in which `tremula conform` runs the Poplar backend. Only this links the SDK.

use std::process::ExitCode;

use tremula::Emulator;
use tremula_hardware::Poplar;

fn main() -> ExitCode {
    let backend = match std::env::args().nth(1).as_deref() {
        Some("poplar") => Poplar::hardware(),
        Some("poplar-model") => Emulator::chip_from_env().and_then(Poplar::model),
        _ => {
            eprintln!(
                "tremula-poplar: this program is started by `tremula conform --backend poplar`"
            );
            return ExitCode::FAILURE;
        }
    };
    tremula_conformance::serve(backend)
}
