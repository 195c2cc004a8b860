//! The Colossus instruction table, with its decoder, encoder and disassembler.
