//! Seeded damage to a file of each kind that we read. A reader may refuse it, and must not panic.
//!
//! `TREMULA_FUZZ_SEEDS` sets how many damaged files each reader gets.

use fastrand::Rng;
use tremula_image::Executable;
use tremula_object::{Arch, Archive, Binding, LaunchKind, Linker, Object, StackSizes};

const ARCHIVE: &[u8] = include_bytes!("../data/version-1.gp");
const ASSEMBLY: &str = include_str!("../../../codelets/assembler/tests/data/sample.s");

/// `accepts` says whether the reader took the file.
fn fuzz(sample: &[u8], accepts: impl Fn(&[u8]) -> bool) {
    let seeds = std::env::var("TREMULA_FUZZ_SEEDS").map_or(20_000, |count| count.parse().unwrap());
    let accepted = (0..seeds).filter(|&seed| {
        let (mut rng, mut bytes) = (Rng::with_seed(seed), sample.to_vec());
        for _ in 0..rng.u8(1..4) {
            let (at, from) = (rng.usize(..bytes.len()), rng.usize(..sample.len()));
            match rng.u8(..8) {
                0 => _ = bytes.drain(at + 1..bytes.len().min(at + rng.usize(1..16))),
                1 => _ = bytes.splice(at..at, sample[from..].iter().take(rng.usize(..16)).copied()),
                2 => bytes[at] = [0, 1, 0x7f, 0x80, 0xff][rng.usize(..5)],
                3 => bytes[at] = sample[from],
                _ => bytes[at] ^= 1 << rng.u8(..8),
            }
        }
        accepts(&bytes)
    });
    // Damage that is always or never noticed would test little.
    assert!((seeds / 100..seeds * 99 / 100).contains(&(accepted.count() as u64)));
}

fn exercise(object: &Object) {
    tremula_assembler::disassemble(object);
    object.write();
    let objects = [object];
    let Ok(linker) = Linker::new(&objects, &[]) else { return };
    for symbol in object.symbols.iter().filter(|symbol| symbol.binding != Binding::Local) {
        _ = linker.link(&[(&symbol.name, LaunchKind::Supervisor)], StackSizes::default());
    }
}

#[test]
fn archives() {
    fuzz(ARCHIVE, |bytes| Archive::read(bytes, "").inspect(|archive| _ = archive.write()).is_ok());
}

#[test]
fn objects() {
    let sample = tremula_assembler::assemble(ASSEMBLY, "", Arch::Ipu2).unwrap().write();
    fuzz(&sample, |bytes| Object::read(bytes, "").inspect(exercise).is_ok());
}

#[test]
fn assembly() {
    fuzz(ASSEMBLY.as_bytes(), |bytes| {
        tremula_assembler::assemble(&String::from_utf8_lossy(bytes), "", Arch::Ipu2)
            .inspect(exercise)
            .is_ok()
    });
}

#[test]
fn executables() {
    // The checksum is mended, or it would hide the rest of the reader.
    let (header, body) = include_bytes!("../data/version-1.exe").split_at(12);
    fuzz(&body[32..], |body| {
        Executable::from_bytes(&[header, blake3::hash(body).as_bytes(), body].concat()).is_ok()
    });
    fuzz(include_bytes!("../data/version-1.a"), |bytes| Executable::from_bytes(bytes).is_ok());
}
