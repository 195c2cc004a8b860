//! Tells Cargo that a new embedded file matters too.

fn main() {
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-changed=library");
}
