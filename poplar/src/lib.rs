//! The drop-in C++ libraries.
