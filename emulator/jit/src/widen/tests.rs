//! Seeded random loops in lockstep, where the interpreter gives the expected values.
//!
//! `TREMULA_FUZZ_SEEDS` sets how many are tried.

use crate::Lockstep;
use fastrand::Rng;
use std::cell::Cell;
use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use tremula_image::{Image, LaunchKind};
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_isa::{Arch, packed};
use tremula_object::{Linker, StackSizes};
use tremula_tile::{Code, Cpu, Engine, FloatUnit, Memory, Shared, Thread};

thread_local! {
    pub static WIDENED: Cell<bool> = const { Cell::new(false) };
}
/// Fused loops set it themselves.
pub static FUSED: AtomicBool = AtomicBool::new(false);

/// `A`, `P` and `Q` stand for any register, pair and quad, `L` and `K` for a register and a pair below `$a4`,
/// `M` for one of `$m6` and `$m7`, and `R` for one of the pointers `$m0` to `$m2`. `$m3` is a stride, and `$m8:9` packed addresses.
const MAIN: &str = "ld64step P, $mzero, R+=, 1|ld64step P, $mzero, R+=, 1|ld64step P, $m5, R+=, $m3\
    |ld64step P, $mzero, R+=, -1|ld128step Q, $mzero, $m4+=, 1|ld32step A, $mzero, R+=, 2\
    |ld32step M, $mzero, R+=, 2|ld64 P, R, $mzero, 1|ld32 A, R, $m5, $m3|st64step P, $mzero, R+=, 1\
    |st64step P, $mzero, R+=, -1|st64step P, $mzero, R+=, $m3|st32step A, $mzero, R+=, 2\
    |stm32step M, R+=, $m5|st64 P, R, $mzero, 0|st32 M, R, $mzero, 1\
    |ldst64pace P, P, $m8:9+=, $m3, 0b0100|ld2x64pace $a0:1, $a4:5, $m8:9+=, $m3, 0b0001\
    |ld2xst64pace Q, P, $m8:9+=, $m3, 0|st64pace P, $m8:9+=, $mzero, 0|add R, R, 8|add M, M, M\
    |shl M, M, M|xor M, M, M|ldb16step A, $mzero, R+=, 1|ldb8 A, R, $mzero, 3|lds16step M, $mzero, R+=, -2\
    |ldz8step M, $mzero, R+=, 1|lds8 M, R, $m5, 1|ldz16 M, R, $mzero, 1|movz M, M, M|cmpslt M, M, M|st32 A, $m11, $mzero, 1\
    |st64 P, $m11, $mzero, 0|ld32 A, $m11, $mzero, 1|ld32 M, $m11, $mzero, 0|ld64 P, $m11, $mzero, 0\
    |mov M, A|nop";

const SINGLES: &str = "f32v2add P, P, P|f32v2add $a6:7, $a6:7, P|f32add A, A, A|f32v2sub P, A:B, P\
    |f32v2mul P, A:B, P|f32mul A, A, A|f32v2max P, P, $azeros|f32min A, A, A|f32v2absadd P, P, P\
    |f32div A, A, A|f32oox A, A|f32sqrt A, A|f32oorx A, A|f32v2cmplt P, P, P|f32cmpne A, A, A\
    |f32v2axpy P, P, P|f32v2mac P, P|f32mac A, A|f32v4acc Q|f32v4sqacc Q|f32v2aop P, P, 0\
    |f32v2tof16 A, P|f32tof16 A, A|f32v4tof16 P, Q|roll32 P, P, P|sort4x32lo P, P, P|mov P, P\
    |andc64 P, P, P|f32fromi32 A, A|setzi A, 0|f32sisoslic P, A, P, 0x31|fnop|fnop\
    |f32exp A, A|f32exp2 A, A|f32ln A, A|f32log2 A, A|f32tanh A, A|f32sigm A, A|f32int A, A, 4|f32toi32 A, A\
    |f32v2clamp P, P, P|f32clamp A, A, P|urand32 A|urand64 P|f32v2grand P|f32v2rmask P, P, A\
    |f32v2sufromui P, P|f32fromui32 A, A";

const HALVES: &str = "f16v4add P, P, P|f16v2sub A, A, A|f16v4mul P, A:BL, P|f16v2mul A, A:BU, A\
    |f16v4max P, P, P|f16v2min A, A, A|f16v4absadd P, P, P|f16v4cmpge P, P, P|f16v2cmpeq A, A, A\
    |f16v4mix P, P, P|f16v4cmac P, P|f16v2cmac A, A|f16v4acc P|f16v8acc Q|f16v8sqacc Q\
    |f16v2tof32 P, A|f16tof32 A, A|roll16 A, A, A|sort4x16hi A, A, A|f16v4hihoslic A, P, A, 0x12\
    |f16v4hihov4slic P, P, P, 0x30|f16v4sisoslic P, P, P, 0x33|fnop|fnop\
    |f16v2exp A, A|f16v2ln A, A|f16v2tanh A, A|f16v2sigm A, A|f16v4clamp P, P, A|f16v2grand A\
    |f16v4rmask P, P, A|f16v4sufromui P, P|f8v2tof16 A, A|f8v4tof16 P, A|f16v2tof8 A, A|f16v8tof8 P, Q\
    |f8v8hihov4slic P, P, P, 0x31|f16v4sihoslic A, P, P, 0x32";

/// With those above, all that a fused loop has a recipe for. Integers come from `$m6` and `$m7`.
#[cfg(target_arch = "x86_64")]
const OTHERS: &str = "f32v2cmpeq P, P, P|f32cmple A, A, A|f32cmpgt A, A, A|f32v2cmpge P, P, P|f32int A, A, 0\
    |f32int A, A, 1|f32int A, A, 2|f32int A, A, 3|f16v2cmplt A, A, A|f16v4cmpne P, P, P|f16v2clamp A, A, A\
    |f16v4min P, P, P|or64 P, P, P|not64 P, P|sort4x16lo A, A, A|sort4x32hi P, P, P";
#[cfg(target_arch = "x86_64")]
const INTEGERS: &str =
    "add|sub|mul|min|max|shl|shr|shrs|and|andc|or|xor|cmpeq|cmpne|cmpslt|cmpult|movz";
/// Parts of the instructions that make a loop run in strips.
#[cfg(target_arch = "x86_64")]
const UNFUSED: &str = "axpy|slic|exp|ln|log2|tanh|sigm|f32int A, A, 4";

const SINGLE_STEPS: &str = "f32sisoamp $a4:5, $a0, $a2:3|f32sisov2amp $a4:5, $a1, $a2:3";
const HALF_STEPS: &str = "f16v4sisoamp $a4:5, $a0:1, $a2:3|f16v4hihoamp $a4, $a0:1, $a2\
    |f16v4hihov4amp $a4:5, $a0:1, $a2:3|f8v8hihov4amp $a4:5, $a0:1, $a2:3|f16v4sihoamp $a4, $a0:1, $a2:3";

pub fn one_of(rng: &mut Rng, patterns: &str) -> String {
    let (pointer, mut text) = (format!("$m{}", rng.u8(..3)), String::new());
    for symbol in rng.choice(Vec::from_iter(patterns.split('|'))).unwrap().chars() {
        text += &match symbol {
            'A' => format!("$a{}", rng.u8(..8)),
            'P' => one_of(rng, "$a0:1|$a2:3|$a4:5|$a6:7"),
            'Q' => one_of(rng, "$a0:3|$a4:7"),
            'L' => format!("$a{}", rng.u8(..4)),
            'K' => one_of(rng, "$a0:1|$a2:3"),
            'M' => format!("$m{}", rng.u8(6..8)),
            'R' => pointer.clone(),
            other => other.to_string(),
        };
    }
    text
}

fn any_body(rng: &mut Rng, halves: bool) -> Vec<String> {
    let (aux, bundles) = (if halves { HALVES } else { SINGLES }, rng.usize(1..6));
    (0..bundles).map(|_| format!("{}; {}", one_of(rng, MAIN), one_of(rng, aux))).collect()
}

/// `pattern` with its result from `$a{result}` on, and its operands from `$a{operands}` on.
fn filled(pattern: &str, [result, operands]: [usize; 2]) -> String {
    let (name, list) = pattern.split_once(' ').unwrap_or((pattern, ""));
    let fill = |(index, operand): (usize, &str)| {
        let first = if index == 0 { result } else { operands + 2 * (index / 2) };
        operand
            .replace('P', &format!("$a{first}:{}", first + 1))
            .replace('Q', "$a0:3")
            .replace('A', &format!("$a{first}"))
    };
    format!("{name} {}", Vec::from_iter(list.split(", ").enumerate().map(fill)).join(", "))
}

/// One or two operations between loads and a store, so that no result feeds back. It may spill.
fn mapping_body(rng: &mut Rng, halves: bool) -> Vec<String> {
    let patterns = Vec::from_iter(if halves { HALVES } else { SINGLES }.split('|'));
    let mut aux = |registers| filled(rng.choice(&patterns).unwrap(), registers);
    let (mut first, mut second) = (aux([4, 0]), aux([6, 2]));
    // The same for each word of a pair.
    if !first.contains(':') && rng.bool() {
        first = first.replace("$a4", "$a6");
        second = first.replace("$a6", "$a7").replace("$a0", "$a1").replace("$a2", "$a3");
    }
    let spill = ["nop", "st64 $a4:5, $m11, $mzero, 0", "st32 $a4, $m11, $mzero, 1"][rng.usize(..3)];
    vec![
        "ld64step $a0:1, $mzero, $m0+=, 1; fnop".into(),
        "ld64step $a2:3, $mzero, $m1+=, 1; fnop".into(),
        format!("nop; {first}"),
        format!("{spill}; {second}"),
        format!("{}; fnop", one_of(rng, "nop|ld32 $a7, $m11, $mzero, 1")),
        "st64step $a6:7, $mzero, $m2+=, 1; fnop".into(),
    ]
}

/// Whole rounds of the matrix unit from any phase, loaded and stored in one of two ways.
fn matrix_body(rng: &mut Rng, halves: bool) -> Vec<String> {
    let instruction = one_of(rng, if halves { HALF_STEPS } else { SINGLE_STEPS });
    let (phases, first) = (if halves { 4 } else { 8 }, rng.u32(..8) * rng.u32(..2));
    let (units, is_packed) = ([0x30, 0x30, 0x10][rng.usize(..3)], rng.bool());
    let steps = (first..first + phases * rng.u32(1..3)).map(|phase| {
        let aux = format!("{instruction}, {}", units + phase % phases);
        match is_packed {
            true => vec![format!("ld2xst64pace $a0:3, $a4:5, $m8:9+=, $m3, 0; {aux}")],
            false => vec![
                "ld64step $a2:3, $mzero, $m1+=, 1; fnop".into(),
                format!("ld64step $a0:1, $mzero, $m0+=, 1; {aux}"),
                "st64step $a4:5, $mzero, $m2+=, 1; fnop".into(),
            ],
        }
    });
    steps.flatten().collect()
}

/// Dense loads and stores around operations that a fused loop has.
fn simple_body(rng: &mut Rng, halves: bool) -> Vec<String> {
    let mut aux = match halves {
        true => {
            "f16v4add P, P, P|f16v4mul P, A:BL, P|f16v4sub P, P, P|f16v4min P, P, P|or64 P, P, P|fnop"
        }
        false => {
            "f32v2add P, P, P|f32v2mul P, P, P|f32v2sub P, A:B, P|f32v2max P, P, P|and64 P, P, P|fnop"
        }
    };
    let mut main = [
        "ld64step P, $mzero, $m0+=, 1",
        "ld64step P, $mzero, $m1+=, 1",
        "st64step P, $mzero, $m2+=, 1",
    ];
    // Single words.
    if !halves && rng.bool() {
        aux = "f32add A, A, A|f32mul A, A, A|f32sub A, A, A|f32div A, A, A|f32min A, A, A|setzi A, 7|mov A, A";
        main = [
            "ld32step A, $mzero, $m0+=, 1",
            "ld32step A, $mzero, $m1+=, 1|ld32step A, $mzero, $m1+=, 5|ld32 A, $m1, $mzero, 2",
            "st32step A, $mzero, $m2+=, 1",
        ];
    }
    if rng.u8(..4) == 0 {
        main[1..].copy_from_slice(&["ldst64pace P, P, $m8:9+=, $m3, 0", "nop"]);
    }
    rng.shuffle(&mut main);
    main.iter().map(|main| format!("{}; {}", one_of(rng, main), one_of(rng, aux))).collect()
}

/// Pairs that are loaded and stored a word at a time, some through registers set on the way.
fn unaligned_body(rng: &mut Rng, _: bool) -> Vec<String> {
    let aux = "f32v2add P, P, P|f32v2mul P, A:B, P|fnop|fnop|fnop|fnop|fnop|fnop";
    let mut mains = Vec::new();
    for (access, pointer) in [("ld32", "$m0"), ("ld32", "$m1"), ("st32", "$m2")] {
        let (first, word) = (2 * rng.u8(..4), rng.i32(0..3));
        let base = match rng.u8(..3) {
            0 => format!("{pointer}, $mzero"),
            1 => {
                mains.push(format!("add $m6, $mzero, {}", -4 * word));
                format!("{pointer}, $m6")
            }
            _ => {
                mains.push(format!("add $m7, {pointer}, $m5"));
                "$m7, $mzero".to_owned()
            }
        };
        let word = rng.u8(..3);
        let mut both = [0, 1].map(|at| format!("{access} $a{}, {base}, {}", first + at, word + at));
        rng.shuffle(&mut both);
        mains.extend(both);
        mains.push(format!("add {pointer}, {pointer}, 8"));
    }
    let turn = rng.usize(..mains.len()) * rng.usize(..2);
    mains.rotate_left(turn);
    mains.iter().map(|main| format!("{main}; {}", one_of(rng, aux))).collect()
}

/// Loads at any constant stride, and a running sum of what is made of them.
fn summing_body(rng: &mut Rng, _: bool) -> Vec<String> {
    let [main, aux, sum] = match rng.bool() {
        true => [
            "ld32step A, $mzero, R+=, 1|ld32step A, $mzero, R+=, 3|ld32 A, $m4, $mzero, 1",
            "f32mul A, A, A|f32sub A, A, A|f32div A, A, A|f32sqrt A, A|or A, $a15, 0x3f800000|fnop",
            "f32add $a7, $a7, A|f32add $a6, A, $a6|f32mac A, A",
        ],
        false => [
            "ld64step P, $mzero, R+=, 1|ld64step P, $mzero, R+=, 2|ld2x64pace $a0:1, $a4:5, $m8:9+=, $m3, 0",
            "f32v2mul P, P, P|f32v2add P, A:B, P|fnop",
            "f32v2add $a6:7, $a6:7, P|f32v2mac P, P|f32add $a7, $a7, A",
        ],
    };
    let mut halves = [aux, aux, sum];
    rng.shuffle(&mut halves);
    let mut body = Vec::from_iter(
        halves.iter().map(|aux| format!("{}; {}", one_of(rng, main), one_of(rng, aux))),
    );
    // The sum may be kept on the stack.
    if rng.u8(..3) == 0 {
        body.insert(0, "ld32 $a7, $m11, $mzero, 0; fnop".into());
        body.push("st32 $a7, $m11, $mzero, 0; fnop".into());
    } else if rng.u8(..3) == 0 {
        body.push("st32 $a7, $m11, $mzero, 1; fnop".into());
    }
    body
}

/// Loads and stores at constant strides of either sign, some of which interleave, around operations
/// on what this pass and earlier ones have loaded.
fn strided_body(rng: &mut Rng, halves: bool) -> Vec<String> {
    let aux = match halves {
        true => {
            "f16v2add $a4, L, L|f16v4mul $a6:7, $a4:5, K|f16v2tof32 $a4:5, L|f32v2tof16 $a6, $a4:5|mov $a5, L|fnop"
        }
        false => {
            "f32add $a4, L, L|f32v2mul $a6:7, $a4:5, K|f32div $a7, $a5, L|f32oorx $a5, L|roll32 $a4:5, K, K|mov $a6, $a4|fnop"
        }
    };
    let mut mains = Vec::new();
    for (accesses, pointer) in [
        (["ld32 L", "ld64 K"], "$m0"),
        (["ld32 L", "ld64 K"], "$m1"),
        (["st32 A", "st64 P"], "$m2"),
    ] {
        let step = [1, 2, 2, 3, 4, 6, 20, -1, -2, -4][rng.usize(..10)];
        let words = if step % 2 == 0 && rng.bool() { 2 } else { 1 };
        let (places, count) = (i32::abs(step) / words, rng.usize(1..4));
        for index in rng.choose_multiple(0..places, count) {
            mains.push(format!("{}, {pointer}, $mzero, {index}", accesses[words as usize - 1]));
        }
        mains.push(format!("add {pointer}, {pointer}, {}", 4 * step));
    }
    let turn = rng.usize(..mains.len());
    mains.rotate_left(turn);
    mains.iter().map(|main| format!("{}; {}", one_of(rng, main), one_of(rng, aux))).collect()
}

/// Extremes and totals of integers, in which the order does not matter.
fn folding_body(rng: &mut Rng, _: bool) -> Vec<String> {
    let floats = "f32max $a6, $a6, $a0|f32v2min $a6:7, $a0:1, $a6:7|f16v2min $a7, $a7, $a1\
        |f16v4max $a6:7, $a6:7, $a0:1|fnop";
    let integer = format!("{} $m7, $m7, $m6", one_of(rng, "add|min|max|and|or|xor"));
    let load = "ld32step $m6, $mzero, $m1+=, 1|lds16step $m6, $mzero, $m1+=, 1|ldz8step $m6, $mzero, $m1+=, 1\
        |lds8step $m6, $mzero, $m1+=, 2|ldz16step $m6, $mzero, $m1+=, -2";
    let mut body = vec![
        "ld64step $a0:1, $mzero, $m0+=, 1; fnop".into(),
        format!("{}; {}", one_of(rng, load), one_of(rng, floats)),
        format!("{integer}; fnop"),
        format!("{}; fnop", one_of(rng, "nop|nop|st32step $m6, $mzero, $m2+=, 1")),
    ];
    rng.shuffle(&mut body);
    body
}

/// The loop as a compiler writes it for a count that may be large: with `brnzdec`, and no padding.
fn counted(bundles: &str) -> String {
    let solo = |line: &str| line.strip_suffix("; fnop }").map(|main| main[1..].to_owned());
    let lines = Vec::from_iter(bundles.lines().map(|line| solo(line).unwrap_or(line.to_owned())));
    format!("again: {}\nbrnzdec $m10, again\n", lines.join("\n"))
}

pub fn bundles(body: &[String]) -> String {
    body.iter().map(|bundle| format!("{{ {bundle} }}\n")).collect()
}

fn image(body: &[String], is_counted: bool, arch: Arch) -> Option<Image> {
    let bundles = bundles(body);
    // Two passes before the loop fill its pipeline.
    let repeated = match is_counted {
        true => counted(&bundles),
        false => format!("{{ rpt $m10, {}; fnop }}\n{bundles}", body.len() - 1),
    };
    // One after it drains it, unless a branch on a stride passes over that.
    let source = format!(
        ".align 8; .globl v; v: {bundles}{bundles}{repeated} brz $m3, end\n{bundles}end: exitz $m15"
    );
    // The assembler refuses bundles whose halves write one register.
    let object = tremula_assembler::assemble(&source, "loop", arch).ok()?;
    let linker = Linker::new(&[&object], &[]).unwrap();
    Some(linker.link(&[("v", LaunchKind::Worker)], StackSizes::default()).unwrap())
}

/// Ordinary both as an f32 and as two halves, but for one word in `rarity`.
fn word(rng: &mut Rng, rarity: u32) -> u32 {
    const SINGLE: [u32; 9] = [
        0x7fc0_7e00,
        0x7f80_0000,
        0x3301_0001,
        1,
        0x80_0000,
        0x3f7f_ffff,
        0x7f7f_ffff,
        0xff80_0000,
        0x7f80_0001,
    ];
    const HALF: [u32; 3] = [0x7bff_fbff, 0x3c00_7c00, 0x7d00_0001];
    match rng.u32(..rarity) {
        0 if rng.bool() => rng.u32(..),
        0 => rng.choice([&SINGLE[..], &HALF].concat()).unwrap(),
        _ if rng.u8(..16) == 0 => rng.u32(..) & 0x8000_0000,
        _ => rng.u32(..) & 0x87ff_8fff | 0x3800_3000,
    }
}

pub fn start(rng: &mut Rng, rarity: u32, arch: Arch) -> (Thread, Shared) {
    let mut thread = Thread { pc: BASE, ..Thread::default() };
    let anywhere = |rng: &mut Rng| 0x88000 + 16 * rng.u32(..0x4000);
    let first = anywhere(rng);
    let near = |rng: &mut Rng| match rng.u8(..3) {
        0 => first + 8 * rng.u32(..8) - 32,
        _ => anywhere(rng),
    };
    let registers = &mut thread.registers;
    registers[..3].copy_from_slice(&[first, near(rng), near(rng)]);
    (registers[3], registers[4], registers[5]) = (rng.u32(..4), anywhere(rng), 8 * rng.u32(..2));
    (registers[6], registers[7]) = (rng.u32(..), rng.u32(..));
    let stored = if rng.bool() { first - 8 * rng.u32(..12) } else { 0x70000 };
    [registers[8], registers[9]] = packed::pack([0x58000, first, stored]);
    if rng.u8(..16) == 0 {
        registers[rng.usize(..3)] =
            [BASE + 0x4000, BASE + SIZE - 8 * rng.u32(..1500)][rng.usize(..2)];
    }
    registers[11] = if rng.u8(..8) == 0 { near(rng) + 4 * rng.u32(..64) } else { 0x54000 };
    registers[10] = [rng.u32(..40), rng.u32(40..100), rng.u32(..1500)][rng.usize(..3)];
    registers[Thread::AUX..][..8].fill_with(|| word(rng, rarity));
    thread.unit.accumulators.fill_with(|| word(rng, rarity));
    thread.unit.tas = word(rng, rarity);
    let modes = [FloatUnit::STOCHASTIC, FloatUnit::NAN_ON_OVERFLOW, rng.u32(..8)];
    thread.unit.control = modes.into_iter().filter(|_| rng.u8(..4) == 0).sum();
    (thread.unit.formats, thread.unit.scale) =
        (rng.u32(..4), [rng.i32(-9..4), rng.i32(..)][rng.usize(..2)] as u32 & 63);
    thread.unit.random = [rng.u64(..), rng.u64(..)];
    let mut shared = Shared::new(arch, 0);
    shared
        .weights
        .fill_with(|| bytemuck::cast([(); 2].map(|()| word(rng, rarity.saturating_mul(20)))));
    (thread, shared)
}

/// A tile's memory, and the rarity of odd words in its registers.
pub static CONTENTS: LazyLock<[(Vec<u8>, u32); 4]> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    [u32::MAX, 3000, 200, 2].map(|rarity| {
        let words = (0..SIZE / 4).flat_map(|_| word(&mut rng, rarity).to_le_bytes());
        (words.collect(), (rarity / 20).max(4))
    })
});

/// Runs `image` twice on each of the contents.
fn run(rng: &mut Rng, image: &Image, (arch, is_portable): (Arch, bool), name: &dyn Debug) {
    let code = Arc::new(Code::new(image, arch));
    let new = if is_portable { Lockstep::portable } else { Lockstep::new };
    let lockstep = new(code.clone(), image);
    for (content, rarity) in CONTENTS.iter().chain(&*CONTENTS) {
        let (mut bytes, (mut thread, mut shared)) = (content.clone(), start(rng, *rarity, arch));
        let memory = Memory::new(bytes.first_chunk_mut().unwrap());
        let mut cpu = Cpu::new(&mut thread, &mut shared, memory, &code);
        // A counted loop yields when its time is up.
        let outcome = lockstep.run(&mut cpu, if rng.bool() { 1 << 30 } else { 9000 });
        assert!(outcome.is_ok(), "{outcome:?} in {name:#?}");
    }
}

pub type Make = fn(&mut Rng, bool) -> Vec<String>;

/// Each kind of body, and the least percentages of them that must be fused and run in strips, by a
/// host that can do only that.
pub const KINDS: [(Make, [u64; 2]); 8] = [
    (matrix_body, [0, 25]),
    (any_body, [6, 10]),
    (mapping_body, [15, 30]),
    (simple_body, [25, 20]),
    (unaligned_body, [12, 8]),
    (summing_body, [25, 20]),
    (strided_body, [60, 40]),
    (folding_body, [25, 0]),
];

fn compare(seeds: std::ops::Range<u64>, can_fuse: bool) {
    let each = (seeds.end - seeds.start).div_ceil(KINDS.len() as u64);
    for (kind, (make, least)) in (0..).zip(KINDS) {
        let [mut fused, mut widened] = [0; 2];
        for seed in seeds.start + kind * each..seeds.start + (kind + 1) * each {
            let (mut rng, halves) = (Rng::with_seed(seed), seed % 2 == 0);
            let mut bodies = (0..1000).map(|_| make(&mut rng, halves));
            let (is_counted, arch) = (seed % 3 == 1, Arch::ALL[(seed / 2 % 2) as usize]);
            let (image, body) =
                bodies.find_map(|body| Some((image(&body, is_counted, arch)?, body))).unwrap();
            run(&mut rng, &image, (arch, seed % 3 == 0), &(seed, body));
            fused += u64::from(FUSED.swap(false, Relaxed));
            widened += u64::from(WIDENED.take());
        }
        let (found, least) = if can_fuse { (fused, least[0]) } else { (widened, least[1]) };
        // A few seeds say little about shares.
        assert!(
            100 * found >= least * each || each < 30,
            "only {found} of kind {kind} were widened"
        );
    }
}

/// Each operation alone, with a second operand that is loaded and one that is fixed.
#[cfg(target_arch = "x86_64")]
fn compare_recipes(seed: u64) {
    let is_fused = |pattern: &&str| !UNFUSED.split('|').any(|part| pattern.contains(part));
    let floats =
        [SINGLES, HALVES, OTHERS].into_iter().flat_map(|all| all.split('|')).filter(is_fused);
    let floats = floats.map(|pattern| {
        let accumulates = ["mac", "acc", "aop"].iter().any(|part| pattern.contains(part));
        let store = if accumulates { "nop" } else { "st64step $a4:5, $mzero, $m2+=, 1" };
        let aux = filled(pattern, if accumulates { [0, 2] } else { [4, 0] });
        ["ld64step $a0:1, $mzero, $m0+=, 1", "ld64step $a2:3, $mzero, $m1+=, 1", "nop", &aux, store]
            .map(String::from)
    });
    let integers = INTEGERS.split('|').map(|name| {
        let (main, store) = (format!("{name} $m6, $m6, $m7"), "st32step $m6, $mzero, $m2+=, 1");
        ["ld32step $m6, $mzero, $m0+=, 1", "ld32step $m7, $mzero, $m1+=, 1", &main, "fnop", store]
            .map(String::from)
    });
    let mut rng = Rng::with_seed(seed);
    for [first, second, main, aux, store] in floats.chain(integers) {
        let [loaded, fixed] = [&second[..], "nop"].map(|second| {
            let body = [
                format!("{first}; fnop"),
                format!("{second}; fnop"),
                format!("{main}; {aux}"),
                format!("{store}; fnop"),
            ];
            let image = image(&body, false, Arch::Ipu21).unwrap_or_else(|| panic!("{body:?}"));
            (0..8).any(|_| {
                run(&mut rng, &image, (Arch::Ipu21, false), &body);
                FUSED.swap(false, Relaxed)
            })
        });
        assert!(fixed && (loaded || aux.contains("clamp")), "{main}; {aux} was not fused");
    }
}

/// A loop that has underflowed runs again with the host flushing, which it does before it rounds.
#[test]
fn a_product_may_round_up_to_the_smallest_normal_number() {
    let body = [
        "ld64step $a0:1, $mzero, $m0+=, 1; fnop",
        "nop; f32v2mul $a4:5, $a0:1, $a2:3",
        "st64step $a4:5, $mzero, $m2+=, 1; fnop",
    ];
    let image = image(&body.map(String::from), false, Arch::Ipu2).unwrap();
    let code = Arc::new(Code::new(&image, Arch::Ipu2));
    let lockstep = Lockstep::new(code.clone(), &image);
    let factors =
        [0x3f7f_ffff_u32, 0xbf7f_ffff, 0x3f7f_fffe, 0x3f80_0000, 0x3f80_0001, 0x3e00_0000, 0];
    let mut words = Vec::from_iter(factors.into_iter().cycle().take(SIZE as usize / 4));
    for _ in 0..3 {
        let (mut thread, mut shared) =
            (Thread { pc: BASE, ..Thread::default() }, Shared::new(Arch::Ipu2, 0));
        [thread.registers[0], thread.registers[2], thread.registers[10]] = [0x60000, 0x70000, 100];
        thread.registers[18..20].fill(f32::MIN_POSITIVE.to_bits());
        let memory = Memory::new(bytemuck::cast_slice_mut(&mut words).first_chunk_mut().unwrap());
        lockstep.run(&mut Cpu::new(&mut thread, &mut shared, memory, &code), 1 << 30).unwrap();
    }
}

#[test]
fn widened_loops_agree_with_the_interpreter_on_every_vector_unit() {
    let seeds: u64 =
        std::env::var("TREMULA_FUZZ_SEEDS").map_or(240, |count| count.parse().unwrap());
    for first in (0..).map(|unit| unit * seeds) {
        #[cfg(target_arch = "x86_64")]
        let can_fuse = crate::vector::avx_bytes()
            .inspect(|_| (0..seeds.div_ceil(1000)).for_each(compare_recipes))
            .is_some();
        #[cfg(not(target_arch = "x86_64"))]
        let can_fuse = false;
        compare(first..first + seeds, can_fuse);
        if !crate::vector::use_lesser_unit() {
            break;
        }
    }
}
