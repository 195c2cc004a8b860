//! One IPU tile: registers, memory, semantics, timing and the reference interpreter.
