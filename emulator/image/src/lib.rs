//! Executables: tile images, exchange plans and the control program.
