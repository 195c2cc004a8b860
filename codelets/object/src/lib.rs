//! Colossus objects, codelet archives and the linker.
