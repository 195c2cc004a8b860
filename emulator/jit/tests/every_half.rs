//! Each unary half-precision instruction on all 65,536 inputs.
//!
//! Expected values come from the host's `f64` functions and a search of all codes for the nearest,
//! with the manual's rules for infinities, NaNs and overflow.

use half::f16;
use std::sync::{Arc, LazyLock};
use tremula_image::Image;
use tremula_isa::Arch;
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_jit::Lockstep;
use tremula_tile::{Code, Cpu, Engine, Memory, Shared, Thread};

const NAN: u32 = 0x7ece;
const INVALID: u32 = 1;
const DIVIDE_BY_ZERO: u32 = 2;
const OVERFLOW: u32 = 4;

/// Every magnitude in order, then the one that would follow the largest.
static HALVES: LazyLock<Vec<f64>> = LazyLock::new(|| {
    (0..0x7c00).map(|bits| f16::from_bits(bits).to_f64()).chain([65536.0]).collect()
});

/// The code whose magnitude is nearest, or the even one of two, and the flag for an overflow.
fn nearest(magnitudes: &[f64], value: f64) -> (u32, u32) {
    let above = magnitudes
        .partition_point(|magnitude| *magnitude < value.abs())
        .clamp(1, magnitudes.len() - 1);
    let middle = magnitudes[above - 1].midpoint(magnitudes[above]);
    let code = if value.abs() < middle || (value.abs() == middle && above % 2 == 1) {
        above - 1
    } else {
        above
    };
    if code == magnitudes.len() - 1 { (code as u32 - 1, OVERFLOW) } else { (code as u32, 0) }
}

fn nearest_half(value: f64) -> (u32, u32) {
    let (code, flags) = nearest(&HALVES, value);
    (code | u32::from(value.is_sign_negative()) << 15, flags)
}

fn is_signalling(x: f16) -> bool {
    x.is_nan() && x.to_bits() & 0x200 == 0
}

/// The flags for an input that arithmetic refuses, if it is one.
fn refused(x: f16) -> Option<u32> {
    (!x.is_finite()).then_some(if x.is_infinite() || is_signalling(x) { INVALID } else { 0 })
}

/// Runs `instruction` with the input in every lane of `$a4:7`, and checks `$a0` and the flags.
fn sweep(instruction: &str, formats: u32, expected: impl Fn(f16) -> (u32, u32)) {
    let mut object =
        tremula_assembler::assemble(&format!("{instruction}; exitz $m15"), "sweep", Arch::Ipu21)
            .unwrap();
    let image = Image { code: object.sections.remove(0).data, ..Image::default() };
    let code = Arc::new(Code::new(&image, Arch::Ipu21));
    let (engine, mut shared, mut bytes) =
        (Lockstep::new(code.clone(), &image), Shared::new(Arch::Ipu21, 0), vec![0; SIZE as usize]);
    for bits in 0..=u16::MAX {
        let mut thread = Thread { pc: BASE, ..Thread::default() };
        thread.registers[Thread::AUX + 4..][..4].fill(u32::from(bits) * 0x1_0001);
        thread.unit.formats = formats;
        engine
            .run(
                &mut Cpu::new(
                    &mut thread,
                    &mut shared,
                    Memory::new(bytes.first_chunk_mut().unwrap()),
                    &code,
                ),
                99,
            )
            .unwrap();
        assert_eq!(
            (thread.registers[Thread::AUX], thread.unit.status),
            expected(f16::from_bits(bits)),
            "{instruction} of {bits:#x}"
        );
    }
}

#[test]
fn functions_are_correctly_rounded() {
    let sigmoid = |x: f64| 0.5 + 0.5 * (x / 2.0).tanh();
    let functions = [
        ("exp", f64::exp as fn(f64) -> f64),
        ("exp2", f64::exp2),
        ("ln", f64::ln),
        ("log2", f64::log2),
        ("tanh", f64::tanh),
        ("sigm", sigmoid),
    ];
    for (name, function) in functions {
        sweep(&format!("f16v2{name} $a0, $a4"), 0, |x| {
            let (bits, flags) = match (refused(x), function(x.into())) {
                (Some(flags), _) => (NAN, flags),
                (_, f64::NEG_INFINITY) => (0xfbff, DIVIDE_BY_ZERO),
                (_, y) if y.is_nan() => (NAN, INVALID),
                (_, y) => nearest_half(y),
            };
            (bits * 0x1_0001, flags)
        });
    }
}

#[test]
fn widening_is_exact() {
    for instruction in ["f16tof32 $a0, $a4", "f16v2tof32 $a0:1, $a4"] {
        sweep(instruction, 0, |x| {
            (if x.is_nan() { 0x7fd9_c07e } else { x.to_f32().to_bits() }, is_signalling(x).into())
        });
    }
    for instruction in ["f16v2sum $a0, $a4", "f16v4sum $a0:1, $a4:5"] {
        sweep(instruction, 0, |x| {
            refused(x).map_or(((2.0 * x.to_f32()).to_bits(), 0), |flags| (0x7fd9_c07e, flags))
        });
    }
}

#[test]
fn classes_and_maxima() {
    use std::num::FpCategory::*;
    let class = |x: f16| match x.classify() {
        Nan => 2 - u32::from(is_signalling(x)),
        other => {
            3 + 2 * [Infinite, Zero, Subnormal, Normal]
                .iter()
                .position(|one| *one == other)
                .unwrap() as u32
                + u32::from(x.is_sign_positive())
        }
    };
    sweep("f16v2class $a0, $a4", 0, |x| (class(x) * 0x101, 0));
    sweep("f16v4class $a0, $a4:5", 0, |x| (class(x) * 0x101_0101, 0));
    for (instruction, copies) in [("f16v2maxc $a0, $a4", 1), ("f16v4maxc $a0, $a4:5", 0x1_0001)] {
        sweep(instruction, 0, |x| {
            (copies * if x.is_nan() { NAN } else { x.to_bits().into() }, is_signalling(x).into())
        });
    }
}

#[test]
fn centred_fractions() {
    for instruction in ["f16v2sufromui $a0, $a4", "f16v4sufromui $a0:1, $a4:5"] {
        sweep(instruction, 0, |x| {
            (
                nearest_half((2.0 * f64::from(x.to_bits()) + 1.0 - 65536.0) / 131072.0).0
                    * 0x1_0001,
                0,
            )
        });
    }
}

#[test]
fn narrowing_to_both_8_bit_formats() {
    for (formats, steps, bias) in [(0, 4, 16), (2, 8, 8)] {
        let magnitude = |code: i32| match (code / steps, f64::from(code % steps) / f64::from(steps))
        {
            (0, fraction) => fraction * 2f64.powi(1 - bias),
            (exponent, fraction) => (1.0 + fraction) * 2f64.powi(exponent - bias),
        };
        let magnitudes: Vec<_> = (0..=128).map(magnitude).collect();
        for instruction in ["f16v2tof8 $a0, $a4", "f16v8tof8 $a0:1, $a4:7"] {
            sweep(instruction, formats, |x| {
                let (code, flags) = refused(x)
                    .map_or_else(|| nearest(&magnitudes, x.into()), |flags| (0x80, flags));
                ((code | u32::from(code != 0 && x.is_sign_negative()) << 7) * 0x101_0101, flags)
            });
        }
    }
}
