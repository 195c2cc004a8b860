//! The commands, run as a user runs them, and the files that they read.

mod conform;
mod damaged_files;
mod executables;
mod packages;
mod popc;
mod profile;
#[path = "../support/mod.rs"]
mod support;
