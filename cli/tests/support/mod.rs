//! What the tests of the commands share.

use std::process::Command;

/// `tremula` with an empty environment, but for what qemu needs if it runs the tests.
pub fn bare_tremula() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tremula"));
    let of_qemu =
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"QEMU_"));
    command.env_clear().envs(of_qemu);
    command
}
