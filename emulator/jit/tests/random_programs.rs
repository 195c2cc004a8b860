//! Seeded random programs over the whole instruction table, on the interpreter and both translators.
//!
//! `TREMULA_FUZZ_SEEDS` sets how many are tried. `./x arm quick` compares their digest between hosts.

use fastrand::Rng;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use tremula_image::{Image, Symbol};
use tremula_isa::memory_map::{BASE, END, INTERLEAVED_BASE, SIZE};
use tremula_isa::{Arch, Context, Form, Instruction, Issue, Kind, Op, Traits, csr};
use tremula_jit::Lockstep;
use tremula_tile::{Code, Cpu, Engine, Memory, Shared, Stop, Thread};

const WORDS: u32 = 60;
const EDGE_WORDS: &[u32] = &[
    0,
    1,
    2,
    31,
    32,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_ffff,
    0x0000_8000,
    0x3f80_0000,
    0xbf80_0000,
    0x3f7f_ffff,
    0x0080_0000,
    0x8080_0001,
    0x007f_ffff,
    0x8000_0001,
    0x7f7f_ffff,
    0x7f80_0000,
    0xff80_0000,
    0x7f80_0001,
    0x7fc0_0000,
    0x4f00_0000,
    0xcf00_0000,
    0x4f80_0000,
    0x3f00_0000,
    0xbe80_0000,
    0x4020_0000,
    0x7c00_fc00,
    0x7bff_0001,
    0x7d00_7e00,
    0x3c00_bc00,
];

fn data_word(rng: &mut Rng) -> u32 {
    match rng.u8(..8) {
        0..2 => EDGE_WORDS[rng.usize(..EDGE_WORDS.len())],
        2 => rng.u32(..),
        3 => rng.u32(..) & 0xbfff_bfff | 0x3000_3000,
        _ => ((rng.f32() - 0.5) * 16.0).to_bits(),
    }
}

fn address(rng: &mut Rng) -> u32 {
    match rng.u8(..12) {
        0 => [BASE, BASE + 0x4000, INTERLEAVED_BASE, END][rng.usize(..4)] - 16 + rng.u32(..32),
        1 => [BASE + 0x4000, END][rng.usize(..2)] - 32 + 8 * rng.u32(..8),
        _ => rng.u32(0x50000..0xd0000) & !15,
    }
}

/// Registers have roles, so that most accesses are valid: `$m0` to `$m3` hold small numbers,
/// `$m4` to `$m7` addresses, `$m8:9` packed addresses, and `$m10` and `$m11` code addresses.
fn operand(rng: &mut Rng, form: &Form, index: usize) -> u32 {
    let operand = form.operands[index];
    let is_access = form.traits.intersects(Traits::LOAD | Traits::STORE);
    match operand.kind {
        Kind::M if rng.u8(..24) == 0 => rng.u32(..16),
        Kind::M if matches!(form.op, Op::Br | Op::Call) => rng.u32(10..12),
        Kind::M if is_access && index == 1 => rng.u32(4..8),
        Kind::M if is_access && index > 1 && rng.u8(..4) > 0 => 15,
        Kind::M => rng.u32(..4),
        Kind::MPair => 8,
        Kind::Target(_) => BASE + 4 * rng.u32(..WORDS),
        Kind::High12 => rng.u32(..) << 20,
        Kind::Signed(bits) => (rng.i32(..) >> rng.u8(32 - bits..32)) as u32,
        Kind::Unsigned(_) if form.op == Op::Rpt => rng.u32(..4),
        Kind::Unsigned(_) if matches!(form.op, Op::Get | Op::Put) && rng.bool() => {
            [csr::FP_ICTL, csr::CCCSLOAD, csr::INCOMING_BASE, csr::OUTGOING_BASE][rng.usize(..4)]
        }
        Kind::Unsigned(_) if form.traits.contains(Traits::SYSTEM) => rng.u32(..11),
        Kind::Unsigned(bits) => rng.u32(..) >> rng.u8(32 - bits..32),
        kind => {
            (if rng.u8(..8) == 0 { rng.u32(..16) } else { rng.u32(..8) }) / kind.registers()
                * kind.registers()
        }
    }
}

fn instruction(
    rng: &mut Rng,
    context: Context,
    bundled: bool,
    wanted: impl Fn(&Form) -> bool,
) -> Instruction {
    let usable = |form: &&Form| {
        form.runs_in(context) && wanted(form) && !(bundled && form.traits.contains(Traits::SOLO))
    };
    let forms: Vec<_> = Form::all().filter(usable).collect();
    let form = forms[rng.usize(..forms.len())];
    let values = std::array::from_fn(|index| {
        if index < form.operands.len() { operand(rng, form, index) } else { 0 }
    });
    Instruction { form, values, bundled }
}

fn program(rng: &mut Rng, context: Context) -> Vec<u32> {
    let is_inlined = |form: &Form| form.is_aux() && !form.op.mnemonic().starts_with("f16");
    let mut words = Vec::new();
    let bundle = |rng: &mut Rng, repeated: bool| {
        let main = instruction(rng, context, true, |form| {
            !form.is_aux() && (form.is_repeatable() || !repeated)
        });
        let any = rng.bool();
        [
            main,
            instruction(
                rng,
                context,
                true,
                |form| if any { form.is_aux() } else { is_inlined(form) },
            ),
        ]
    };
    while words.len() < WORDS as usize {
        match rng.u8(..if context == Context::Worker { 16 } else { 8 }) {
            0..2 => words.push(instruction(rng, context, false, |form| {
                form.traits.contains(Traits::CONTROL)
            })),
            2..8 => words.push(instruction(rng, context, false, |form| !form.is_aux())),
            8..11 => words.push(instruction(rng, context, false, is_inlined)),
            11 if words.len() % 2 == 1 => {
                let rpt = instruction(rng, context, false, |form| form.op == Op::Rpt);
                words.push(rpt);
                (0..=rpt.values[1]).for_each(|_| words.extend(bundle(rng, true)));
            }
            12 => {
                let chained = |form: &Form| {
                    matches!(
                        form.op,
                        Op::F32add
                            | Op::F32mul
                            | Op::F32v2sub
                            | Op::F32div
                            | Op::F32sqrt
                            | Op::Ld32step
                    )
                };
                (0..5).for_each(|_| words.push(instruction(rng, context, false, chained)));
            }
            _ => words.extend(bundle(rng, false)),
        }
    }
    words.iter().map(|instruction| instruction.encode().unwrap()).collect()
}

fn randomise(rng: &mut Rng, thread: &mut Thread) {
    thread.pc = BASE + 4 * rng.u32(..WORDS);
    thread.repeat.count = 0;
    for register in 0..12 {
        thread.registers[register] = match register {
            0..4 if rng.u8(..4) == 0 => data_word(rng) & 0xffff_00ff,
            0..4 => 8 * rng.u32(..4),
            4..8 => address(rng),
            8..10 => {
                address(rng) & 0x1f_ffff
                    | [rng.u32(..256) << 24, rng.u32(0xa0..0x1c0) << 21][register - 8]
            }
            _ => BASE + 4 * rng.u32(..WORDS),
        };
    }
    if thread.context() == Context::Worker {
        thread.registers[Thread::AUX..][..8].fill_with(|| data_word(rng));
        thread.unit.accumulators.fill_with(|| data_word(rng));
        thread.unit.control = rng.u32(..) & rng.u32(..) & rng.u32(..) & 0x18_0007;
        (thread.unit.status, thread.unit.random) = (0, [rng.u64(..), rng.u64(..)]);
    }
}

#[test]
fn the_engines_agree_on_state_and_cycles() {
    let seeds = std::env::var("TREMULA_FUZZ_SEEDS").map_or(200, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(0);
    let mut bytes: Vec<u8> =
        (0..SIZE / 4).flat_map(|_| data_word(&mut rng).to_le_bytes()).collect();
    let (mut retired, mut yields, mut digest) = (BTreeSet::new(), 0, DefaultHasher::new());
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let (arch, id) =
            (Arch::ALL[seed as usize % 2], if seed % 5 == 0 { Thread::SUPERVISOR } else { 2 });
        let (mut thread, mut shared) = (Thread { id, ..Thread::default() }, Shared::new(arch, 7));
        shared
            .weights
            .fill_with(|| u64::from(data_word(&mut rng)) << 32 | u64::from(data_word(&mut rng)));
        shared.weight_address = INTERLEAVED_BASE;
        let words = program(&mut rng, thread.context());
        let code_bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        // With several functions, translations lead to each other.
        let size = if seed % 3 == 0 { 48 } else { code_bytes.len() as u32 };
        let starts = (BASE..BASE + code_bytes.len() as u32).step_by(size as usize);
        let symbols = starts.map(|address| Symbol { name: "f".into(), address, size }).collect();
        let image = Image { code: code_bytes, symbols, ..Image::default() };
        let code = Arc::new(Code::new(&image, arch));
        let engines = [Lockstep::new, Lockstep::portable].map(|new| new(code.clone(), &image));
        for lockstep in engines.iter().cycle().take(120) {
            randomise(&mut rng, &mut thread);
            bytes[..image.code.len()].copy_from_slice(&image.code);
            let deadline = thread.clock + rng.u64(1..400);
            let mut cpu = Cpu::new(
                &mut thread,
                &mut shared,
                Memory::new(bytes.first_chunk_mut().unwrap()),
                &code,
            );
            let start = cpu.thread.pc;
            let stop = lockstep.run(&mut cpu, deadline).unwrap_or_else(|difference| {
                panic!(
                    "seed {seed}, at {:?}: {difference}",
                    code.issue(cpu.thread.pc, cpu.thread.context()).map(|i| i.to_string())
                )
            });
            digest.write(format!("{stop:?} {:?}", cpu.thread).as_bytes());
            yields += u64::from(stop == Stop::Yield);
            if cpu.thread.pc != start {
                match code.issue(start, cpu.thread.context()) {
                    Some(Issue::Bundle(main, aux)) => retired.extend([main.op(), aux.op()]),
                    Some(Issue::Solo(only)) => _ = retired.insert(only.op()),
                    _ => {}
                }
            }
        }
    }
    digest.write(&bytes);
    println!("digest: {:016x}", digest.finish());
    // Guards against a generator whose programs all stop at once.
    assert!(
        yields > seeds && retired.len() > (Op::ALL.len() * 9 / 10).min(2 * seeds as usize),
        "{yields} yields, {} operations",
        retired.len()
    );
}
