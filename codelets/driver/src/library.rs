//! Builds the tile runtime.

use crate::clang::{self, Clang, Language};
use crate::translate::Source;
use crate::{Arch, BUILD, Error, Input, Options, sealed, store};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use tremula_object::Object;
use tremula_runtime::{LIBRARY, MUSL_MATHS};

const FILE: &str = "objects";

/// The library that every tile program is linked with. It is built on first use.
pub fn runtime(arch: Arch) -> Result<Arc<[Object]>, Error> {
    static LOADED: Mutex<Vec<Arc<[Object]>>> = Mutex::new(Vec::new());
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = loaded.iter().find(|objects| objects[0].arch == arch) {
        return Ok(known.clone());
    }
    let folder = built()?;
    let damaged = || {
        Error::Toolchain(format!(
            "{} is damaged: delete it to have it built again",
            folder.display()
        ))
    };
    // A power cut can leave a file without its content.
    let object = sealed::unseal(&folder.join(FILE)).or_else(|| {
        store::remove_folder(&folder).ok();
        sealed::unseal(&built().ok()?.join(FILE))
    });
    // It uses no instruction that only one architecture has.
    let objects: Arc<[Object]> = Arc::new([Object { arch, ..object.ok_or_else(damaged)? }]);
    loaded.push(objects.clone());
    Ok(objects)
}

/// The folder of the store that holds it.
pub fn built() -> Result<PathBuf, Error> {
    store::folder(&format!("runtime-{BUILD}"), |into| {
        let sources = tempfile::tempdir_in(into).map_err(Error::writing(into))?;
        LIBRARY.extract(sources.path()).map_err(Error::writing(into))?;
        let (clang, sources) = (Clang::get()?, sources.path());
        // Not rayon: a thread of its pool that waits here could pick up a task that needs our lock.
        let (own, musl) = std::thread::scope(|scope| {
            let musl = scope.spawn(|| compile_musl(&clang, sources));
            (
                compile_own(sources),
                musl.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let object = Object::merge(Arch::Ipu2, own?.into_iter().chain(musl?))?;
        fs::write(into.join(FILE), sealed::seal(&object)?).map_err(Error::writing(into))
    })
}

fn compile_own(sources: &Path) -> Result<Vec<Object>, Error> {
    let units = LIBRARY
        .files()
        .filter(|file| file.path().extension().is_some_and(|extension| extension != "h"));
    let mut objects = Vec::new();
    for path in units.map(|unit| unit.path()) {
        let size =
            if path.starts_with("print.c") || path.starts_with("cxx.cpp") { "-Os" } else { "-O2" };
        let options = Options::parse(&[size, "--target=ipu2", "-fno-builtin"])?;
        let archive = Source::new(&Input::File(sources.join(path)))?.compile(&options)?.0.product;
        objects.extend(archive.targets.into_iter().map(|target| target.object));
    }
    Ok(objects)
}

fn compile_musl(clang: &Clang, sources: &Path) -> Result<Vec<Object>, Error> {
    let musl = clang.root.join("lib/libc/musl/src");
    let mut objects = Vec::new();
    for name in MUSL_MATHS.split_whitespace() {
        let mut command = clang.command_with_headers(Language::C, Arch::Ipu2);
        command
            .args(["-Os", "-w", "-S", "-emit-llvm", "-include", "features.h", "-I"])
            .arg(sources.join("musl"));
        command.arg("-I").arg(musl.join("internal")).arg(musl.join(format!("math/{name}.c")));
        let failure = |error: &dyn std::error::Error| Error::Compile(format!("{name}.c: {error}"));
        let output = tremula_compiler::compile(&clang::run(&mut command, b"")?.text())
            .map_err(|e| failure(&e))?;
        objects.push(
            tremula_assembler::assemble(&output.assembly, name, Arch::Ipu2)
                .map_err(|e| failure(&e))?,
        );
    }
    Ok(objects)
}
