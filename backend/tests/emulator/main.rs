//! Workloads that are lowered and run. Every expected value is computed on the host.

mod bugs;
mod copies;
mod elementwise;
mod fields;
mod library;
mod memory;
mod neural;
mod profile;
mod rig;
mod timing;
