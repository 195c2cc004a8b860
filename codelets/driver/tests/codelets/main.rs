//! Compiles programs and runs them on an emulated tile.

mod kernels;
mod random;
mod support;
mod vector_programs;
