//! LLVM IR to Colossus assembly.
