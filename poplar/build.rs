//! Names the library, so that the other libraries of the SDK can be links to it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpoplar.so");
}
