//! An emulator for Graphcore's IPU.
