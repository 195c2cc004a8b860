//! Runs compiled code on one tile, and the same source on the host.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tremula_driver::{Arch, Archive, Input, Options};
use tremula_image::{Image, Launch, LaunchKind};
use tremula_isa::memory_map;
use tremula_object::{Linker, StackSizes};
use tremula_tile::{Bytes, Cause, Code, Interpreter, Phase, Tile};

/// Where tests put a vertex's state and data: above any program's globals and stacks.
pub const FREE_MEMORY: u32 = 0xd0000;
const CYCLE_LIMIT: u64 = 6_000_000_000;
/// Enough for recursion, and for the largest frames of random programs.
pub const STACKS: StackSizes = StackSizes { worker: Some(56 * 1024), supervisor: Some(8 * 1024) };

pub fn source(name: &str, text: &str) -> Input {
    Input::Source { name: name.to_owned(), text: text.to_owned() }
}

/// A file or folder beside the tests.
pub fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

pub fn try_compile(inputs: &[Input], flags: &str) -> Result<Archive, String> {
    let options = Options::parse_line(&format!("--target=ipu2 {flags}")).unwrap();
    tremula_driver::compile(inputs, &options).map_err(|error| error.to_string())
}

pub fn compile(inputs: &[Input], flags: &str) -> Archive {
    try_compile(inputs, flags).unwrap_or_else(|error| panic!("{error}"))
}

/// A tile with a program loaded.
pub struct Bench {
    pub image: Image,
    memory: Box<Bytes>,
    tile: Tile,
}

#[derive(Debug)]
pub struct Run {
    pub printed: String,
    pub succeeded: bool,
}

impl Bench {
    pub fn new(
        archive: &Archive,
        entries: &[(&str, LaunchKind)],
        stacks: StackSizes,
    ) -> Result<Bench, String> {
        let (object, runtime) =
            (&archive.targets[0].object, tremula_driver::runtime(Arch::Ipu2).unwrap());
        let image = Linker::new(&[object], &runtime)
            .and_then(|linker| linker.link(entries, stacks))
            .map_err(|error| error.to_string())?;
        let memory = vec![0; memory_map::SIZE as usize].try_into().unwrap();
        let mut bench = Bench {
            tile: Tile::new(Arch::Ipu2, 0, &image).seeded(1),
            memory,
            image: image.clone(),
        };
        bench.write(memory_map::BASE, &image.code);
        bench.write(image.data_address, &image.data);
        Ok(bench)
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        self.memory[(address - memory_map::BASE) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn write_words(&mut self, address: u32, words: &[u32]) {
        self.write(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    }

    pub fn words(&self, address: u32, count: usize) -> Vec<u32> {
        let bytes = &self.memory[(address - memory_map::BASE) as usize..][..4 * count];
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// Runs a vertex whose state is at [`FREE_MEMORY`].
    pub fn run(&mut self, entry: &str, kind: LaunchKind) -> Result<Run, String> {
        let launches = [Launch {
            kind,
            entry: self.image.address_of(entry).unwrap(),
            state: FREE_MEMORY,
            vertex_type: 0,
        }];
        let code = Code::new(&self.image, Arch::Ipu2);
        let start = self.tile.threads.iter().map(|thread| thread.clock).max().unwrap();
        let phase = Phase {
            interrupt: &false.into(),
            launches: &launches,
            code: &code,
            engine: &Interpreter,
            start,
            limit: start + CYCLE_LIMIT,
            order: Default::default(),
        };
        let outcome = self.tile.compute(&mut self.memory, &phase);
        let printed = String::from_utf8_lossy(&outcome.printed).into_owned();
        match outcome.fault {
            None => Ok(Run { printed, succeeded: outcome.failed.is_none() }),
            Some(fault) => Err(match fault.cause {
                Cause::Abort(message) => message,
                cause => format!(
                    "{printed}{cause:?} at {:#x} in {:?}",
                    fault.pc,
                    self.image.function_at(fault.pc)
                ),
            }),
        }
    }
}

/// Runs a program's `main` on a worker.
pub fn run_main(inputs: &[Input], flags: &str) -> Result<Run, String> {
    let entry = source(
        "entry.c",
        "int main(int, char **);\n__attribute__((colossus_vertex)) void entry(void) { main(1, 0); }",
    );
    let archive = Archive::merge([try_compile(inputs, flags)?, compile(&[entry], "")]).unwrap();
    Bench::new(&archive, &[("entry", LaunchKind::Worker)], STACKS)?.run("entry", LaunchKind::Worker)
}

/// If not, as on ARM, 32-bit programs are built for x86 all the same, and run under qemu.
static GCC_IS_X86: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
    let machine = Command::new("gcc").arg("-dumpmachine").output().expect("the tests need gcc");
    machine.stdout.starts_with(b"x86_64")
});

/// What a program prints when the host's compiler builds it with a 32-bit `long` and IEEE floats.
/// Nothing if it runs for longer than `seconds`, or if a sanitizer traps.
pub fn on_host(path: &Path, flags: &str, seconds: f32) -> Option<String> {
    const FLAGS: &str = "-m32 -malign-double -mno-mmx -msse2 -mfpmath=sse -fexcess-precision=16 -ffp-contract=off -w -Wno-psabi -lm";
    const TIMED_OUT: i32 = 124;
    const TRAPPED: i32 = 4;
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    // C++ tests keep to types of fixed width, and so need no 32-bit C++ library.
    let cxx = path.extension().is_some_and(|extension| extension == "cpp");
    let emulated = !cxx && !*GCC_IS_X86;
    let c_compiler = if emulated { "i686-linux-gnu-gcc" } else { "gcc" };
    let mut gcc = Command::new(if cxx { "g++" } else { c_compiler });
    gcc.arg(path)
        .args(if cxx { "-std=c++17 -fsigned-char -ffp-contract=off -w" } else { FLAGS }.split(' '))
        .args(emulated.then_some("-static"))
        .args(flags.split_whitespace())
        .arg("-o")
        .arg(&program);
    let built = gcc.output().expect("the tests need gcc");
    assert!(
        built.status.success(),
        "the tests need g++ and gcc-multilib:\n{}",
        String::from_utf8_lossy(&built.stderr)
    );
    let mut timeout = Command::new("timeout");
    timeout.arg(seconds.to_string()).args(emulated.then_some("qemu-i386"));
    let ran = timeout.arg(program).output().unwrap();
    assert!(
        ran.status.success()
            || ran.status.code() == Some(TIMED_OUT)
            || ran.status.signal() == Some(TRAPPED),
        "{} fails on the host",
        path.display()
    );
    ran.status.success().then(|| String::from_utf8(ran.stdout).unwrap())
}

/// How a program differs from the host's output at each level of optimisation.
pub fn differences(path: &Path, flags: &str, expected: &str) -> Vec<String> {
    let compare = |level: &str| {
        let problem = match run_main(&[Input::File(path.to_owned())], &format!("{level} {flags}")) {
            Ok(run) if run.printed == expected => return None,
            Ok(run) => match run
                .printed
                .lines()
                .zip(expected.lines())
                .enumerate()
                .find(|(_, (ours, theirs))| ours != theirs)
            {
                Some((index, (ours, theirs))) => {
                    format!("line {} is `{ours}`, and on the host `{theirs}`", index + 1)
                }
                None => "the outputs differ in length".to_owned(),
            },
            Err(error) => error,
        };
        Some(format!("{} at {level}: {problem}", path.file_name()?.display()))
    };
    ["-O0", "-O3", "-Os"].into_iter().filter_map(compare).collect()
}
