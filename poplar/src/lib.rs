//! `libpoplar`: what the headers in `include/` call.
//!
//! The headers hold all the C++: names, overloads, templates and exceptions. They reach this
//! library through two C functions, naming a call and passing its arguments as tagged slots. No
//! C++ type crosses, so one library serves every compiler, language standard and string ABI.

mod backend;
mod boundary;
mod calls;
mod convert;
mod export;
mod library_options;
mod trace;
