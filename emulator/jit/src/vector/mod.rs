//! A tile's arithmetic on the host's vector unit.
//!
//! Kernels are plain Rust, compiled once for each kind of unit. They flush denormals
//! themselves, or refuse what might give one. Each says whether all that it met was ordinary: only then are its results the
//! tile's, with no flag raised. Otherwise many have a [`repair`], which makes them so.

pub mod column;
mod element;
mod functions;
pub mod lanewise;
pub mod matrix;
mod quarters;
pub mod random;
pub mod repair;
mod unit;

#[cfg(test)]
pub use unit::use_lesser_unit;
pub use unit::vectorised;
#[cfg(target_arch = "x86_64")]
pub use {element::Short, element::Word, unit::avx_bytes};
