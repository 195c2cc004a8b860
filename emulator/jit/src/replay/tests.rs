//! Seeded random phases. The expected values are the interpreter's, with the contexts in turn.
//!
//! `TREMULA_FUZZ_SEEDS` sets how many are tried.

use super::{Replays, Tapes};
use crate::widen::tests::{CONTENTS, KINDS, bundles, one_of, start};
use fastrand::Rng;
use tremula_image::{Image, Launch, LaunchKind};
use tremula_isa::memory_map::BASE;
use tremula_isa::{Arch, WORKERS, packed};
use tremula_object::{Linker, StackSizes};
use tremula_tile::{Bytes, Code, FloatUnit, Interpreter, Order, Phase, Tile};

/// What a recording follows besides the instructions of widened loops.
const MAIN: &str = "xnor M, M, M|abs M, M|clz M, M|popc M, M|roll8l M, M, M|shuf8x8hi M, M, M|swap8 M, M\
    |sort8x8lo M, M, M|sub M, R, $m1|and M, R, 0xfff|add $m8, $m8, 8|mov M, $m9|tapack $m8:9, $m4, R, $m11\
    |ld64b16pace $a0:1, $a3, $m8:9+=, $m3, 0|ld64a32pace $a0:1, $a3, $m8:9+=, $m3, 0b0100|cmpeq M, R, $m0\
    |ld32step A, $mzero, $m4+=, $m5|movz R, $m3, $m4|st32 R, $m11, $mzero, 3|ld32 R, $m11, $mzero, 3|nop|nop";
const AUX: &str = "f16v4gacc P|f32v2gina P, P, 0|f32v2gina P, P, 1|f16v2gina A, A, 0|f16v2gina A, A, 3\
    |f16v4stacc P, 0|f16v4stacc P, 1|f16v4istacc P, P, P, 0|f16v4istacc P, P, P, 1|uput 8, A|uget A, 8\
    |uget A, 2|f32v4absacc Q|f16v8absacc Q|f16v4sum P, P|f16v2sum A, A|f16v4maxc A, P|f16v2maxc A, A\
    |f32v2absmax P, P, P|f16v4absmax P, P, P|f32toui32 A, A|f16v4mix P, P, P|f32v2axpy P, P, P|f16v4cmac P, P\
    |f32sisov2amp P, A, P, 0x30|f32sisov2amp P, A, P, 0x31|f16v4hihov4amp P, P, P, 0x31|f16v4add P, P, P";

fn other_body(rng: &mut Rng, _: bool) -> Vec<String> {
    (0..rng.usize(1..7)).map(|_| format!("{}; {}", one_of(rng, MAIN), one_of(rng, AUX))).collect()
}

/// Each worker takes its registers from its own 128 bytes of the state, and the supervisor the weights' address.
/// The code and the stacks lie further on with more `padding`.
fn image(mut rng: Rng, body: &[String], arch: Arch, padding: u32) -> Option<Image> {
    let loads = |file: char, count: usize, first: usize| {
        String::from_iter(
            (0..count).map(|at| format!("ld32 ${file}{at}, $m13, $m11, {}\n", first + at)),
        )
    };
    let clears = ["", "setzi $a0, 8; uput $FP_CLR, $a0", "setzi $a0, 1 << 19; uput $FP_CTL, $a0"]
        [rng.usize(..3)];
    let mut round = || {
        let loaded =
            rng.choose_multiple(0..64, 40).into_iter().map(|at| format!("ld64putcs {at}\n"));
        let mode =
            ["", "get $m3, $FP_ICTL; setzi $m4, 1 << 19; xor $m3, $m3, $m4; put $FP_ICTL, $m3"]
                [rng.usize(..2)];
        format!("{}{mode}\nrunall $m1, $m0, 0; sync 2\n", String::from_iter(loaded))
    };
    let source = format!(
        ".globl v, s; .space {padding}; v: get $m11, $WSR; shl $m11, $m11, 7; {clears}\n{}{}.align 8
        {{ rpt $m10, {}; fnop }}\n{}call $m10, 1f; exitz $m3; 1: st32 $m10, $m12, $m15, 0; br $m10
        .supervisor; s: setzi $m1, v; ld32 $m2, $m0, $m15, 20; put $CCCSLOAD, $m2
        {}get $m2, $CCCSLOAD; put $CCCSLOAD, $m2\n{}br $m10",
        loads('a', 8, 12),
        loads('m', 12, 0),
        body.len() - 1,
        bundles(body),
        round(),
        round(),
    );
    let object = tremula_assembler::assemble(&source, "phase", arch).ok()?;
    let entries = [("v", LaunchKind::Worker), ("s", LaunchKind::Supervisor)];
    Some(Linker::new(&[&object], &[]).unwrap().link(&entries, StackSizes::default()).unwrap())
}

/// The state of six workers, whose pointers keep a distance that may make them meet.
fn states(rng: &mut Rng, arch: Arch) -> [[u32; 32]; WORKERS] {
    let (mut first, pitch) = (start(rng, 20, arch).0.registers, [0, 16, 48, 1024][rng.usize(..4)]);
    first[10] = rng.u32(..24);
    first.copy_within(16..24, 12);
    first[20] = 0x64000;
    std::array::from_fn(|worker| moved(first, |_| pitch * worker as u32))
}

/// `by` says how far each of the pointers has moved.
fn moved(mut state: [u32; 32], by: impl Fn(usize) -> u32) -> [u32; 32] {
    [0, 1, 2, 4, 11, 20].into_iter().for_each(|at| state[at] = state[at].wrapping_add(by(at)));
    let addresses = packed::unpack([state[8], state[9]]);
    [state[8], state[9]] =
        packed::pack(std::array::from_fn(|at| addresses[at].wrapping_add(by(21 + at))));
    state
}

#[test]
fn a_replay_gives_what_the_interpreter_does_wherever_its_data_lies() {
    let seeds: u64 =
        std::env::var("TREMULA_FUZZ_SEEDS").map_or(300, |count| count.parse().unwrap());
    let (mut recorded, mut relocated) = (0, [0; 2]);
    for seed in 0..seeds {
        let (mut rng, arch) = (Rng::with_seed(seed), Arch::ALL[(seed % 2) as usize]);
        let make = KINDS.get(rng.usize(..KINDS.len() + 4)).map_or(other_body as _, |kind| kind.0);
        let images = |body: &[String]| {
            [0, 0x100 << (seed % 7)].map(|padding| image(Rng::with_seed(seed), body, arch, padding))
        };
        let bodies = (0..1000).map(|_| make(&mut rng, seed % 4 < 2));
        let ([first, second], body) =
            bodies.map(|body| (images(&body), body)).find(|both| both.0[0].is_some()).unwrap();
        let (tapes, usual) = (Tapes::default(), states(&mut rng, arch));
        let engines = [first, second].map(|image| {
            (
                Code::new(image.as_ref().unwrap(), arch),
                image.unwrap(),
                Replays { tapes: tapes.clone(), ..Replays::default() },
            )
        });
        let kinds =
            [&[LaunchKind::AllWorkers][..], &[LaunchKind::Supervisor], &[LaunchKind::Worker; 7]]
                [rng.usize(..3)];
        let control =
            rng.u32(..4) << FloatUnit::STOCHASTIC.ilog2() | [rng.u32(..8), 0, 0, 0][rng.usize(..4)];
        let (formats, scale) = (rng.u32(..4), rng.u32(..4));
        for turn in 0..8 {
            // All together, each by itself, or one to where it may fault or meet another.
            let (all, odd, distance) =
                (16 * rng.u32(..64), rng.usize(..24), [4, 8, 16, 0x4000, 0x40000][rng.usize(..5)]);
            let by = |at: usize| match turn % 4 {
                _ if turn == 0 => 0,
                0 | 1 => all,
                2 => all * (at as u32 % 3),
                _ => {
                    u32::from(at == odd)
                        * if turn == 3 { distance } else { u32::wrapping_neg(distance) }
                }
            };
            let (code, image, replays) = &engines[usize::from(turn > 4)];
            let (content, rarity) = &CONTENTS[turn % 4];
            let (mut memory, state) =
                (Box::<Bytes>::try_from(content.clone()).unwrap(), 0x5e000 + by(24));
            let states = usual.map(|one| moved(one, by));
            memory[(state - BASE) as usize..][..size_of_val(&states)]
                .copy_from_slice(bytemuck::bytes_of(&states));
            let mut tile = Tile::new(arch, 0, image);
            for thread in &mut tile.threads[..WORKERS] {
                let (stale, shared) = start(&mut rng, *rarity, arch);
                thread.registers[..12].copy_from_slice(&stale.registers[..12]);
                (thread.unit, tile.shared.weights) =
                    (FloatUnit { control: 0, ..stale.unit }, shared.weights);
            }
            let shared = &mut tile.shared;
            (shared.initial_control, shared.initial_formats, shared.initial_scale) =
                (control, formats, scale);
            let entry = |kind| {
                image.address_of(if kind == LaunchKind::Supervisor { "s" } else { "v" }).unwrap()
            };
            let launches = Vec::from_iter(kinds.iter().map(|&kind| Launch {
                kind,
                entry: entry(kind),
                state,
                vertex_type: 0,
            }));
            let (start, interrupt) = (rng.u64(..100), &false.into());
            let phase = Phase {
                launches: &launches,
                code,
                engine: &Interpreter,
                start,
                limit: 1 << 30,
                interrupt,
                order: Order::Cycle,
            };

            let was_known = super::WORKSPACE.with_borrow_mut(|own| {
                replays
                    .find((&tile, &memory, &phase), own, |_| false)
                    .is_some_and(|found| found.1.is_some())
            });
            let Some(replayed) = replays.rehearse(&tile, &mut memory, &phase) else { continue };
            let outcome = tile.compute(&mut memory, &phase);

            assert_eq!(
                (&replayed.0, &replayed.1),
                (&outcome, &tile),
                "seed {seed}, turn {turn}: {body:#?}"
            );
            assert!(replayed.2 == memory, "seed {seed}, turn {turn}: {body:#?}");
            recorded += u64::from(turn == 0);
            relocated[usize::from(turn > 4)] += u64::from(was_known && turn < 6);
        }
    }
    assert!(
        recorded > seeds / 2 && relocated[0] > seeds && relocated[1] > seeds / 3,
        "{recorded} were recorded, and {relocated:?} relocated"
    );
}
