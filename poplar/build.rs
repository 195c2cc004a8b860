//! Names the library, so that the other libraries of the SDK can be links to it.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpoplar.so");
}
