//! Scalar codelets, beside the same source built for the host and for qemu.

use crate::rig::{self, EXACT, Outcome, Rig, TILES, Target};
use libloading::Library;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use tremula::ElementType::UnsignedInt;
use tremula::{CodeletSource, Emulator, Engine, Session};

pub const KERNELS: [&str; 7] =
    ["sorting", "editDistance", "hashing", "bytecode", "stencil", "nBody", "escapeTime"];
const WORDS: usize = 2048;
/// The times of slow engines are scaled up from so many tiles.
const FEW_TILES: usize = 46;
const SCALE: f64 = (TILES / FEW_TILES) as f64;

fn load(kernel: &str, emulator: &Emulator, input: &[u32]) -> Outcome<Box<dyn Session>> {
    let mut workload = rig::whole(1)?;
    workload.add_codelets(&[CodeletSource::File(rig::source("kernels.cpp"))], "-O2")?;
    let fields = [("in", UnsignedInt, WORDS), ("out", UnsignedInt, WORDS)];
    let class = format!("{kernel}Vertex");
    let workload = rig::on_each_tile(workload, (&class, 1), input.len() / WORDS, &fields)?;
    let mut session = rig::load(emulator, &workload)?;
    session.write("in", input)?;
    Ok(session)
}

/// The CPU time that `kernel` takes under qemu, as the guest measures it, and what it writes.
fn under_qemu(guest: &Path, kernel: usize, input: &[u32]) -> Outcome<(Duration, Vec<u32>)> {
    let mut command = Command::new("qemu-riscv32");
    let mut child = command.arg(guest).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let request = [&[kernel as u32][..], input].concat();
    child.stdin.take().expect("it is piped").write_all(bytemuck::cast_slice(&request))?;
    let reply = child.wait_with_output()?.stdout;
    let words: Vec<u32> = reply.as_chunks().0.iter().map(|w| u32::from_le_bytes(*w)).collect();
    let (nanoseconds, output) = words.split_first().ok_or("the guest said nothing")?;
    Ok((Duration::from_nanos((*nanoseconds).into()), output.into()))
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

pub fn measure(rig: &mut Rig) -> Outcome {
    let library = rig.library("kernels.cpp", &["-O2", "-fno-tree-vectorize"])?;
    let optimised = rig.library("kernels.cpp", &["-O3", "-march=native"])?;
    let riscv = "--target=riscv32-linux -march=rv32imafd -mabi=ilp32d -mno-relax -O2 -nostdlib -static -fuse-ld=lld";
    let flags: Vec<&str> = riscv.split(' ').chain(EXACT).collect();
    let guest = rig.build("clang++", "kernels_riscv.cpp", &flags)?;
    let input = rig::random_words(TILES * WORDS);
    let few = &input[..FEW_TILES * WORDS];
    let mut rows = Vec::new();
    for (index, kernel) in KERNELS.into_iter().enumerate() {
        let natively = |library: &Library, output: &mut [u32]| {
            // SAFETY: the source defines each kernel with this signature.
            let function = unsafe {
                library.get::<extern "C" fn(*const u32, *mut u32)>(
                    format!("{kernel}Native").as_bytes(),
                )
            };
            let (function, tiles) = (function.expect("it is defined"), input.chunks(WORDS));
            tiles
                .zip(output.chunks_mut(WORDS))
                .for_each(|(from, to)| function(from.as_ptr(), to.as_mut_ptr()));
        };
        let (mut expected, mut vectorised) = (vec![0; input.len()], vec![0; input.len()]);
        let native = rig::cpu_time(|| natively(&library, &mut expected));
        let best = rig::cpu_time(|| natively(&optimised, &mut vectorised));
        let first_run = Box::new(|| {
            let mut session =
                load(kernel, &rig::one_thread(), &input).expect("it has loaded before");
            rig::running(&mut session)()
        });
        let mut from_qemu = Vec::new();
        let qemu = Box::new(|| {
            let time;
            (time, from_qemu) = under_qemu(&guest, index, few).expect("qemu-riscv32 runs");
            time
        });
        let mut jit = load(kernel, &rig::one_thread(), &input)?;
        let mut slow = load(kernel, &rig::one_thread().with_engine(Engine::Interpreter), few)?;
        let times = rig.times(
            kernel,
            [rig::running(&mut jit), native, qemu, rig::running(&mut slow), first_run, best],
        );
        let (translated, interpreted): (Vec<u32>, Vec<u32>) = (jit.read("out")?, slow.read("out")?);
        let [jit, native, qemu, slow, first_run, best] = times;
        assert!(vectorised == expected, "{kernel} differs when vectorised");
        assert!(from_qemu == expected[..few.len()], "{kernel} differs under qemu");
        assert!(translated == expected && interpreted == expected[..few.len()], "{kernel} differs");
        rows.push([first_run / best, jit / native, qemu * SCALE / jit, slow * SCALE / native]);
    }
    let columns = [
        (
            "Scalar codelets: a first run over optimised native code",
            Target::None,
            Target::AtMost(1.5),
        ),
        ("Scalar codelets: the JIT over native", Target::AtMost(4.0), Target::AtMost(2.0)),
        ("Scalar codelets: qemu-riscv32 over the JIT", Target::AtLeast(1.0), Target::None),
        ("Scalar codelets: the interpreter over native", Target::None, Target::None),
    ];
    for (column, (heading, each, mean)) in columns.into_iter().enumerate() {
        rig.heading(heading);
        KERNELS.iter().zip(&rows).for_each(|(kernel, row)| rig.row(kernel, row[column], each));
        rig.row("geometric mean", geometric_mean(rows.iter().map(|row| row[column])), mean);
    }
    Ok(())
}

pub fn measure_threads(rig: &mut Rig) -> Outcome {
    rig.heading("One host thread over two, by the clock");
    let even = rig::random_words(TILES * WORDS);
    // Points inside the set take every step, and those far outside take one.
    let (inside, outside) = ([0xc000_0000, 0], [0, u32::MAX]);
    let uneven = [inside.repeat(64 * WORDS / 2), outside.repeat((TILES - 64) * WORDS / 2)].concat();
    for (load_is, input) in [("even load", even), ("64 adjacent tiles with long work", uneven)] {
        let on =
            |threads: usize| load("escapeTime", &Emulator::default().with_threads(threads), &input);
        let sides =
            [on(1)?, on(2)?].map(|mut session| rig::wall_time(move || rig::run(&mut session)));
        let times = rig.times(load_is, sides);
        rig.row(load_is, times[0] / times[1], Target::AtLeast(1.8));
    }
    Ok(())
}
