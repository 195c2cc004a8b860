//! The instructions of the matrix unit that `matMul` does not use, with 16 rows for each worker.

use crate::rig::{self, Outcome, Rig, Target};
use crate::vector::{MATRIX_TILES, compare, numbers};
use libloading::Library;
use tremula::ElementType::{Half, UnsignedInt};
use tremula::{Chip, CodeletSource, Emulator, Engine, Geometry, Session, Workload};

const ROWS: usize = 96;
const ROUNDS: usize = 16;
/// The words that a stream reads beyond its last row.
const BEYOND: usize = 16;

/// The words of `x`, `weights` and `sums` on a tile, with so many for each row and each round.
fn words([row, round]: [usize; 2]) -> [usize; 3] {
    [ROWS * row + BEYOND, ROUNDS * round, ROWS * row]
}

/// Small halves. None of their bytes is a large quarter or a NaN.
fn operand(words: usize) -> Vec<u32> {
    numbers(Half, MATRIX_TILES * words)
        .into_iter()
        .map(|word| word & 0xbfbf_bfbf | 0x1_0001)
        .collect()
}

fn load(emulator: &Emulator, class: &str, words: [usize; 3]) -> Outcome<Box<dyn Session>> {
    let mut workload = Workload::new(Geometry::whole(Chip::C600, 1))?;
    let sources = ["streams.cpp", "streams.S"].map(|name| CodeletSource::File(rig::source(name)));
    workload.add_codelets(&sources, "-O2")?;
    let fields =
        [0, 1, 2].map(|index| (["x", "weights", "sums"][index], UnsignedInt, words[index]));
    let workload = rig::on_each_tile(workload, (class, 1), MATRIX_TILES, &fields)?;
    let mut session = rig::load(emulator, &workload)?;
    fields[..2].iter().try_for_each(|(name, _, words)| session.write(name, &operand(*words)))?;
    Ok(session)
}

pub fn convolution(rig: &mut Rig, library: &Library) -> Outcome {
    let words = words([2, 64]);
    let (session, [x, weights, _]) =
        (load(&rig::one_thread(), "ConvolveHalves", words)?, words.map(operand));
    type Convolve = extern "C" fn(*const u32, *const u32, *mut u32, u32, u32);
    // SAFETY: the source defines it with this signature.
    let function = unsafe { library.get::<Convolve>(b"convolveHalf") }?;
    compare(
        rig,
        ("SLIC, half, 96 rows on a tile", Target::AtMost(5.0)),
        (session, "sums"),
        |sums| {
            let operands = x.chunks(words[0]).zip(weights.chunks(words[1]));
            for ((x, weights), sums) in operands.zip(sums.chunks_mut(words[2])) {
                function(
                    x.as_ptr(),
                    weights.as_ptr(),
                    sums.as_mut_ptr(),
                    ROWS as u32,
                    ROUNDS as u32,
                );
            }
        },
    )
}

pub fn quarters(rig: &mut Rig) -> Outcome {
    let run = |emulator: &Emulator, class: &str| -> Outcome<_> {
        let mut session = load(emulator, class, words([8, 128]))?;
        rig::run(&mut session);
        Ok((session.read::<u32>("sums")?, session))
    };
    let (sums, mut session) = run(&rig::one_thread(), "MultiplyQuarters")?;
    let interpreter = Emulator::default().with_engine(Engine::Interpreter);
    assert!(sums == run(&interpreter, "MultiplyQuarters")?.0, "the engines differ");
    let (work, mut plain) = ("AMP on FP8", run(&rig::one_thread(), "MultiplyHalves")?.1);
    let [ours, usual] = rig.times(work, [rig::running(&mut session), rig::running(&mut plain)]);
    rig.row(work, ours / usual, Target::AtMost(3.0));
    Ok(())
}
