//! Loops.
pub fn optimise(_: &mut crate::mir::Function) {}
