//! Matrix products and a training step, on whichever PopLibs is in the environment.

use crate::rig::{self, Outcome, Rig, Side, Target};
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

/// The first so many steps of training are timed apart from the later ones.
const EARLY_STEPS: u32 = 100;

/// A process that does its work once for each line that it reads.
struct Server {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// What it last gave to check its work by.
    check: f64,
}

impl Server {
    fn new(command: &mut Command) -> Outcome<Server> {
        let mut child = command
            .env("TREMULA_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Server { child, replies, check: f64::NAN })
    }

    fn run(&mut self) -> Outcome<Duration> {
        let mut reply = String::new();
        writeln!(self.child.stdin.as_ref().expect("it is piped"))?;
        self.replies.read_line(&mut reply)?;
        let (seconds, check) =
            reply.trim().split_once(' ').ok_or("a benchmark's process has failed")?;
        self.check = check.parse()?;
        Ok(Duration::from_secs_f64(seconds.parse()?))
    }

    fn side(&mut self) -> Side<'_> {
        Box::new(|| self.run().expect("it has run before"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input.
        self.child.wait().ok();
    }
}

/// The program, and the name of the libraries that it has found.
fn build(rig: &Rig) -> Outcome<(PathBuf, String)> {
    let flags = ["-O1", "-lpoplin", "-lpopnn", "-lpopops", "-lpoputil", "-lpoplar"];
    let program = rig.build("g++", "libraries.cpp", &flags)?;
    let name = String::from_utf8(Command::new(&program).output()?.stdout)?;
    Ok((program, name.trim().into()))
}

/// Fails unless translated code and replays give what the interpreter does.
fn run_in_lockstep(program: &Path, arguments: &[&str]) -> Outcome {
    Server::new(Command::new(program).args(arguments).env("TREMULA_ENGINE", "lockstep"))?
        .run()
        .map(drop)
}

pub fn measure_products(rig: &mut Rig) -> Outcome {
    type Multiply = extern "C" fn(
        i32,
        i32,
        i32,
        i32,
        i32,
        i32,
        f32,
        *const f32,
        i32,
        *const f32,
        i32,
        f32,
        *mut f32,
        i32,
    );
    const ROW_MAJOR: i32 = 101;
    const AS_IT_IS: i32 = 111;
    // SAFETY: OpenBLAS may be loaded at any time, and has these functions.
    let library = unsafe { Library::new("libopenblas.so.0") }?;
    // SAFETY: likewise. The name is a constant string.
    let (kernel, set_threads, multiply) = unsafe {
        let kernel = library.get::<extern "C" fn() -> *const c_char>(b"openblas_get_corename")?;
        (
            CStr::from_ptr(kernel()).to_string_lossy(),
            library.get::<extern "C" fn(i32)>(b"openblas_set_num_threads")?,
            library.get::<Multiply>(b"cblas_sgemm")?,
        )
    };
    set_threads(1);
    let (program, libraries) = build(rig)?;
    rig.heading(&format!("matMul of {libraries} over OpenBLAS's sgemm for {kernel}"));
    for element in ["float", "half"] {
        run_in_lockstep(&program, &[element, "256"])?;
        for (n, target) in [(256, 25.0), (1024, 10.0), (2048, 10.0)] {
            let mut ours = Server::new(Command::new(&program).args([element, &n.to_string()]))?;
            let (x, mut product) = (vec![0.25; (n * n) as usize], vec![0.0; (n * n) as usize]);
            let (x, out, first) = (x.as_ptr(), product.as_mut_ptr(), ours.run()?.as_secs_f64());
            let peer = rig::cpu_time(|| {
                multiply(ROW_MAJOR, AS_IT_IS, AS_IT_IS, n, n, n, 1.0, x, n, x, n, 0.0, out, n)
            });
            let work = format!("{n} square, {element}");
            let [later, native] = rig.times(&work, [ours.side(), peer]);
            assert!(ours.check < 0.02, "{work} is off by {}", ours.check);
            rig.row(
                &format!("{work}: {:.0} ms", 1e3 * later),
                later / native,
                Target::AtMost(target),
            );
            rig.row("  its first run", first / native, Target::None);
        }
    }
    Ok(())
}

pub fn measure_training(rig: &mut Rig) -> Outcome {
    let (program, libraries) = build(rig)?;
    let mut peer = Server::new(Command::new("python3").arg(rig::source("convnet.py")))?;
    if peer.run().is_err() {
        rig.heading("A training step was not measured, since python3 cannot run PyTorch");
        return Ok(());
    }
    run_in_lockstep(&program, &["train"])?;
    let mut ours = Server::new(Command::new(&program).arg("train"))?;
    let early = (0..EARLY_STEPS).map(|_| peer.run().and(ours.run())).sum::<Outcome<Duration>>()?
        / EARLY_STEPS;
    let [later, native] = rig.times("training", [ours.side(), peer.side()]);
    assert!(ours.check.min(peer.check) > 0.9, "a network has not learnt its batch");
    rig.heading(&format!("A training step on {libraries} over one in PyTorch"));
    rig.row(&format!("a later step: {:.0} ms", 1e3 * later), later / native, Target::AtMost(10.0));
    rig.row(&format!("the first {EARLY_STEPS} steps"), early.as_secs_f64() / native, Target::None);
    Ok(())
}
