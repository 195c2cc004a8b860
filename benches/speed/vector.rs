//! Vector kernels and the matrix unit, beside the same arithmetic with the host's SIMD.

use crate::rig::{self, Outcome, Rig, Target};
use half::f16;
use libloading::Library;
use tremula::ElementType::{self, Float, Half};
use tremula::{CodeletSource, Session, VertexId, Workload};

const WORDS: usize = 2048;
pub const KERNELS: [(&str, ElementType); 4] =
    [("axpyFloat", Float), ("cubicFloat", Float), ("axpyHalf", Half), ("reluHalf", Half)];
/// A round of the matrix unit takes so many words of a row.
const ROW: usize = 8;
const DEPTH: usize = 4;
const COLUMNS: usize = 32;
/// Those of a tile, for long loops and for 16 a worker.
pub const ROWS: [usize; 2] = [1536, 96];
pub const MATRIX_TILES: usize = 92;

/// Words of numbers between -1 and 1.
pub fn numbers(element: ElementType, words: usize) -> Vec<u32> {
    let number = |bits: u32| f32::from(bits as i16) / 32768.0;
    let half = |bits: u32| u32::from(f16::from_f32(number(bits)).to_bits());
    let word = |bits: u32| match element {
        Half => half(bits) | half(bits >> 16) << 16,
        _ => number(bits).to_bits(),
    };
    rig::random_words(words).into_iter().map(word).collect()
}

/// Checks one run of each side from zeros in `field`, and then times them.
pub fn compare(
    rig: &mut Rig,
    (work, target): (&str, Target),
    (mut session, field): (Box<dyn Session>, &str),
    natively: impl Fn(&mut [u32]),
) -> Outcome {
    rig::run(&mut session);
    let results: Vec<u32> = session.read(field)?;
    let mut expected = vec![0; results.len()];
    natively(&mut expected);
    assert!(results == expected && results.iter().any(|word| *word != 0), "{work} differs");
    let peer = rig::cpu_time(|| natively(&mut expected));
    let [ours, native] = rig.times(work, [rig::running(&mut session), peer]);
    rig.row(work, ours / native, target);
    Ok(())
}

fn kernel(rig: &mut Rig, library: &Library, (name, element): (&str, ElementType)) -> Outcome {
    let mut workload = rig::whole(1)?;
    workload.add_codelets(&[CodeletSource::File(rig::source("vectors.cpp"))], "-O2")?;
    let fields = [("x", element, WORDS), ("y", element, WORDS)];
    let workload = rig::on_each_tile(workload, (name, 1), rig::TILES, &fields)?;
    let (mut session, x) =
        (rig::load(&rig::one_thread(), &workload)?, numbers(element, rig::TILES * WORDS));
    session.write("x", &x)?;
    // SAFETY: the source defines each kernel with this signature.
    let function = unsafe { library.get::<extern "C" fn(*const u32, *mut u32)>(name.as_bytes()) }?;
    compare(rig, (name, Target::AtMost(3.0)), (session, "y"), |y| {
        x.chunks(WORDS)
            .zip(y.chunks_mut(WORDS))
            .for_each(|(x, y)| function(x.as_ptr(), y.as_mut_ptr()))
    })
}

/// The words on a tile of both operands, and of the sums.
pub fn matrix_words(rows: usize) -> [usize; 3] {
    [DEPTH * rows * ROW, COLUMNS * DEPTH * ROW, COLUMNS * rows]
}

fn panels(element: ElementType) -> usize {
    COLUMNS / if element == Half { 8 } else { 16 }
}

/// The library's own vertex, which `matMul` uses.
pub fn matrix_workload(element: ElementType, rows: usize, words: [usize; 3]) -> Outcome<Workload> {
    let mut workload = rig::whole(1)?;
    let text =
        |name: &str, text: &str| CodeletSource::Text { name: name.into(), text: text.into() };
    let class = concat!(
        include_str!("../../backend/ops/codelets/prelude.hpp"),
        include_str!("../../backend/ops/codelets/amp.cpp")
    );
    let code = include_str!("../../backend/ops/codelets/amp.S");
    workload.add_codelets(&[text("amp.cpp", class), text("amp.S", code)], "-O2")?;
    let fields =
        [("left", element, words[0]), ("right", element, words[1]), ("sums", Float, words[2])];
    let class = format!("tremula::MultiplyPanels<{element},float>");
    let mut workload = rig::on_each_tile(workload, (&class, 1), MATRIX_TILES, &fields)?;
    let sizes =
        [("rows", rows), ("rounds", DEPTH), ("panels", panels(element)), ("share", rows / 6)];
    for vertex in (0..MATRIX_TILES as u32).map(VertexId) {
        for (name, size) in sizes {
            workload.graph().set_field(vertex.field(name), [size as u32])?;
        }
    }
    Ok(workload)
}

fn matrix(
    rig: &mut Rig,
    library: &Library,
    element: ElementType,
    (rows, target): (usize, Target),
) -> Outcome {
    let words = matrix_words(rows);
    let mut session = rig::load(&rig::one_thread(), &matrix_workload(element, rows, words)?)?;
    let [left, right] = [0, 1].map(|side| numbers(element, MATRIX_TILES * words[side]));
    session.write("left", &left)?;
    session.write("right", &right)?;
    type Multiply = extern "C" fn(*const u32, *const u32, *mut u32, u32, u32, u32);
    let name = if element == Half { "multiplyHalf" } else { "multiplyFloat" };
    // SAFETY: the source defines both with this signature.
    let function = unsafe { library.get::<Multiply>(name.as_bytes()) }?;
    let work = format!("AMP, {element}, {rows} rows on a tile");
    compare(rig, (&work, target), (session, "sums"), |sums| {
        let operands = left.chunks(words[0]).zip(right.chunks(words[1]));
        for ((left, right), sums) in operands.zip(sums.chunks_mut(words[2])) {
            let (left, right, sums) = (left.as_ptr(), right.as_ptr(), sums.as_mut_ptr());
            function(left, right, sums, rows as u32, DEPTH as u32, panels(element) as u32);
        }
    })
}

pub fn measure(rig: &mut Rig) -> Outcome {
    let library = rig.library("vectors_native.cpp", &["-O2", "-mavx2", "-mf16c"])?;
    rig.heading("Vector kernels over the same arithmetic with AVX2");
    KERNELS.into_iter().try_for_each(|one| kernel(rig, &library, one))?;
    for size in ROWS.into_iter().zip([3.0, 5.0].map(Target::AtMost)) {
        [Float, Half].into_iter().try_for_each(|element| matrix(rig, &library, element, size))?;
    }
    crate::streams::convolution(rig, &library)
}
