//! Seeded random programs whose contexts may meet. The expected outcome, registers and memory are
//! those of the interpreter when contexts alternate after every group.
//!
//! `TREMULA_FUZZ_SEEDS` sets how many are tried.

use fastrand::Rng;
use std::sync::Arc;
use tremula_image::{Image, Launch, LaunchKind};
use tremula_isa::Arch;
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_jit::{Jit, Lockstep};
use tremula_object::{Linker, StackSizes};
use tremula_tile::{Code, Engine, Interpreter, Order, Outcome, Phase, Tile};

/// Each context has so many bytes of its own, one after another. The supervisor's come last.
const OWN: u32 = 0x90000;
const OWN_BYTES: u32 = 0x1000;
/// All read this, and in some programs they write it.
const COMMON: u32 = 0x60000;
const COMMON_BYTES: u32 = 0x4000;

/// `$m0` is the context's number, `$m1` its own memory, and `$m3` and `$a0:1` gather what it loads.
struct Writer {
    rng: Rng,
    /// One block in so many may reach what is not its own.
    rarity: u32,
}

impl Writer {
    fn strays(&mut self) -> bool {
        self.rng.u32(..self.rarity) == 0
    }

    /// Sets `register` to a multiple of 16 with `bytes` above it.
    fn place(&mut self, register: &str, bytes: u32, is_store: bool) -> String {
        let most = (OWN_BYTES - bytes) / 16;
        let offset = 16 * [0, most, self.rng.u32(..=most)][self.rng.usize(..3)];
        match (self.strays(), self.rng.u8(..3)) {
            (true, 0) => format!("add {register}, $m1, {}\n", offset + 16),
            (true, 1) => {
                format!("setzi {register}, {}\n", OWN + OWN_BYTES * self.rng.u32(..7) + offset)
            }
            (true, _) => format!("and {register}, $m3, 48; or {register}, {register}, $m9\n"),
            (false, 0) if !is_store => format!("setzi {register}, {}\n", COMMON + offset),
            (false, _) => format!("add {register}, $m1, {offset}\n"),
        }
    }

    fn delay(&mut self) -> String {
        let most = if self.rng.u8(..24) == 0 { 5000 } else { 12 };
        let (each, all) = (self.rng.u32(..most), self.rng.u32(..most));
        let by = ["mov $m4, $m0", "sub $m4, 6, $m0", "and $m4, $m3, 7"][self.rng.usize(..3)];
        format!("{by}; mul $m4, $m4, {each}; add $m4, $m4, {all}; 1: brnzdec $m4, 1b\n")
    }

    /// What the supervisor can do too.
    fn scalar(&mut self) -> String {
        let gather = "mul $m3, $m3, 31; add $m3, $m3, $m4\n";
        match self.rng.u8(..9) {
            0 | 1 => self.delay(),
            2 | 3 => {
                let load = ["ld32", "ldz16", "lds8"][self.rng.usize(..3)];
                let at = self.rng.u32(..4);
                self.place("$m5", 16, false) + &format!("{load} $m4, $m5, $m15, {at}; {gather}")
            }
            4 | 5 => {
                self.place("$m5", 16, true)
                    + &format!("st32 $m3, $m5, $m15, {}\n", self.rng.u32(..4))
            }
            6 => {
                let count = self.rng.u32(..200);
                self.place("$m5", 800, true)
                    + &format!(
                        "setzi $m6, {count}; 1: ld32 $m4, $m5, $m15, 0; {gather} st32step $m3, $m15, $m5+=, 1; brnzdec $m6, 1b\n"
                    )
            }
            7 if self.strays() => {
                ["put $DBG_DATA, $m3\n".into(), format!("get $m4, $DBG_DATA; {gather}")]
                    [self.rng.usize(..2)]
                .clone()
            }
            _ => {
                let print = "mov $m5, $m0; mov $m6, $m1; st32 $m3, $m1, $m15, 0; setzi $m0, 1; setzi $m2, 4";
                format!(
                    "{print}; mov $m7, $m10; call $m10, __host_call; mov $m10, $m7; mov $m0, $m5\n"
                )
            }
        }
    }

    /// A loop that can be widened, on the context's own memory or on every sixth piece of the common.
    fn sweep(&mut self) -> String {
        let (words, count) = (self.rng.u32(1..3), [3, 20, 70, 250][self.rng.usize(..4)]);
        let (size, step) = (32 * words, self.rng.i32(1..3));
        let (setting, strides) = match self.rng.u8(..3) {
            0 => {
                let pitch = if self.strays() { [5, -6, 67][self.rng.usize(..3)] } else { 6 };
                let start = 0xa0000 + 0x8000 * words + if pitch < 0 { 0x4000 } else { 0 };
                (
                    format!(
                        "setzi $m5, {start}; mul $m4, $m0, {}; add $m5, $m5, $m4; mov $m6, $m5\n",
                        4 * words
                    ),
                    [pitch; 2],
                )
            }
            _ => {
                let bytes = count * 4 * words * step as u32;
                (self.place("$m5", bytes, false) + &self.place("$m6", bytes, true), [step, 1])
            }
        };
        let (value, operation) = match words {
            1 => ("$a2", "f32add $a2, $a2, $a4"),
            _ => ("$a2:3", "f32v2add $a2:3, $a2:3, $a4:5"),
        };
        format!(
            "{setting} f32fromi32 $a4, $a6; .align 8; {{ rpt {count}, 2; fnop }}
            {{ ld{size}step {value}, $m15, $m5+=, {}; fnop }}; {{ nop; {operation} }}
            {{ st{size}step {value}, $m15, $m6+=, {}; fnop }}\n",
            strides[0], strides[1]
        )
    }

    /// Steps of the matrix unit from `$m5` to `$m6`.
    fn products(&mut self) -> String {
        let round = String::from_iter((48..52).map(|step| {
            format!(
                "{{ ld64step $a0:1, $m15, $m5+=, 1; f16v4sisoamp $a2:3, $a0:1, $azeros, {step} }}
                {{ st64step $a2:3, $m15, $m6+=, 1; fnop }}\n"
            )
        }));
        let passes = self.rng.u32(..12);
        format!(".align 8; {round}{{ rpt {passes}, 7; fnop }}\n{round}{round}")
    }

    fn worker_block(&mut self) -> String {
        match self.rng.u8(..16) {
            0..4 => self.sweep(),
            4 => self.place("$m5", 16, false) + "ld64 $a0:1, $m5, $m15, 1\n",
            5 => self.place("$m5", 16, true) + "st64 $a0:1, $m5, $m15, 1\n",
            6 => format!("add $m5, $m1, {}; ld128 $a0:3, $m5, $m15, 0\n", if self.strays() { OWN_BYTES } else { 0 }),
            7 => self.place("$m4", 16, true) + "add $m5, $m4, 8; tapack $m6:7, $m4, $m4, $m5
                ldst64pace $a0:1, $a2:3, $m6:7+=, $m15, 0; setzi $a6, 3\n",
            8 => "f32sisoamp $a2:3, $a4, $a4:5, 48\n".into(),
            9 => self.place("$m5", 16, false) + "ldd16a32 $a0, $m5++, $m9, $m15@\n",
            13 => self.place("$m5", 16, false) + "ld64step $azeros, $m15, $m5+=, 1\n",
            14 => self.place("$m5", 512, false) + &self.place("$m6", 512, true) + &self.products(),
            // Each waits for the worker above it, but not for ever.
            10 if self.strays() => format!(
                "st32 $m0, $m1, $m15, 9; setzi $m6, {}; 1: ld32 $m4, $m1, $m15, {}; sub $m4, $m4, $m0
                cmpeq $m4, $m4, 1; brnz $m4, 2f; brnzdec $m6, 1b; 2: add $m3, $m3, $m6\n",
                [50, 6000][self.rng.usize(..2)], OWN_BYTES / 4 + 9
            ),
            11 if self.strays() => "and $m4, $m3, 7; brnz $m4, 1f; ld32 $m4, $m15, $m15, 0; 1:\n".into(),
            // This changes an immediate in code that lies in another memory element.
            12 if self.strays() => "setzi $m5, patched; ld32 $m4, $m5, $m15, 0; add $m4, $m4, $m0
                st32 $m4, $m5, $m15, 0; call $m10, patched\n".into(),
            _ => self.scalar(),
        }
    }

    fn supervisor_block(&mut self) -> String {
        match self.rng.u8(..12) {
            0..3 => "sync 2; runall $m8, $m15, 0\n".into(),
            3 => "run $m8, $m15, 0\n".into(),
            4 => "sync 2\n".into(),
            5 => "get $m4, 0x72; add $m3, $m3, $m4; get $m4, 1; add $m3, $m3, $m4\n".into(),
            6 if self.strays() => {
                self.place("$m5", 16, false) + "put $CCCSLOAD, $m5; ld64putcs 0\n"
            }
            _ => self.scalar(),
        }
    }

    fn program(&mut self) -> String {
        let start = format!(
            "mul $m1, $m0, {OWN_BYTES}; setzi $m9, {OWN}; add $m1, $m1, $m9; mov $m3, $m0; setzi $m9, {COMMON}"
        );
        let worker: String = (0..self.rng.usize(1..12)).map(|_| self.worker_block()).collect();
        let supervisor: String =
            (0..self.rng.usize(1..10)).map(|_| self.supervisor_block()).collect();
        format!(
            ".globl worker, supervisor, __host_call
            worker: get $m0, $WSR; {start}\n{worker} and $m4, $m3, 15; exitnz $m4
            __host_call: trap 1; br $m10
            .supervisor; supervisor: setzi $m0, 6; setzi $m8, worker; {start}\n{supervisor} br $m10
            .worker; .space 0x8000; patched: add $m3, $m3, 0; br $m10"
        )
    }
}

struct Case {
    image: Image,
    code: Arc<Code>,
    launches: Vec<Launch>,
}

impl Case {
    fn new(source: &str, kinds: &[LaunchKind]) -> Case {
        let object = tremula_assembler::assemble(source, "test", Arch::Ipu2)
            .unwrap_or_else(|error| panic!("{error}"));
        let name = |kind| if kind == LaunchKind::Supervisor { "supervisor" } else { "worker" };
        let entries: Vec<_> = kinds.iter().map(|&kind| (name(kind), kind)).collect();
        let image =
            Linker::new(&[&object], &[]).unwrap().link(&entries, StackSizes::default()).unwrap();
        let launch = |&(name, kind): &(&str, _)| Launch {
            kind,
            entry: image.address_of(name).unwrap(),
            state: COMMON,
            vertex_type: 0,
        };
        let launches = entries.iter().map(launch).collect();
        Case { code: Arc::new(Code::new(&image, Arch::Ipu2)), launches, image }
    }

    /// Calls `action` on a fresh tile, and also returns what became of that.
    fn with<T>(
        &self,
        (engine, order): (&dyn Engine, Order),
        action: impl FnOnce(&mut Tile, &mut tremula_tile::Bytes, &Phase) -> T,
    ) -> (T, Tile, Vec<u8>) {
        let mut memory = vec![0; SIZE as usize];
        memory[..self.image.code.len()].copy_from_slice(&self.image.code);
        for (start, bytes) in [(COMMON, COMMON_BYTES), (OWN, 8 * OWN_BYTES), (0xa8000, 0x10000)] {
            let words = memory[(start - BASE) as usize..][..bytes as usize].as_chunks_mut().0;
            (1u16..)
                .zip(words)
                .for_each(|(number, word)| *word = f32::from(number).sqrt().to_le_bytes());
        }
        let mut tile = Tile::new(Arch::Ipu2, 0, &self.image);
        let phase = Phase {
            interrupt: &false.into(),
            launches: &self.launches,
            code: &self.code,
            engine,
            start: 0,
            limit: 1 << 26,
            order,
        };
        (action(&mut tile, memory.first_chunk_mut().unwrap(), &phase), tile, memory)
    }

    /// After a fault, contexts that ran ahead have left more than they would have.
    fn run(&self, engine: &dyn Engine, order: Order) -> (Outcome, Option<(Tile, Vec<u8>)>) {
        let (outcome, tile, memory) = self.with((engine, order), Tile::compute);
        let state = outcome.fault.is_none().then_some((tile, memory));
        (outcome, state)
    }

    fn engines(&self) -> [(&str, Box<dyn Engine>); 5] {
        let (code, image) = (|| self.code.clone(), &self.image);
        [
            ("the interpreter", Box::new(Interpreter)),
            ("the JIT", Box::new(Jit::new(code(), image))),
            ("the eager JIT", Box::new(Jit::eager(code(), image))),
            ("the portable JIT", Box::new(Jit::eager(code(), image).portable())),
            ("lockstep", Box::new(Lockstep::new(code(), image))),
        ]
    }
}

#[test]
fn speculation_gives_what_the_round_robin_does() {
    use LaunchKind::*;
    let seeds = std::env::var("TREMULA_FUZZ_SEEDS").map_or(400, |count| count.parse().unwrap());
    let (mut mattered, mut apart) = (0, 0);
    for seed in 0..seeds {
        let mut writer =
            Writer { rng: Rng::with_seed(seed), rarity: [2, 6, 30][seed as usize % 3] };
        let kinds: [&[_]; 5] = [
            &[AllWorkers],
            &[Supervisor],
            &[Worker; 2],
            &[Worker; 9],
            &[Worker, Supervisor, AllWorkers, Worker],
        ];
        let source = writer.program();
        let case = Case::new(&source, kinds[seed as usize % 5]);
        let (expected, in_quanta) =
            (case.run(&Interpreter, Order::Cycle), case.run(&Interpreter, Order::Quantum));
        mattered += u64::from(in_quanta != expected);
        let (_, tile, memory) = case.with((&Interpreter, Order::Cycle), |_, _, _| ());
        for (name, engine) in case.engines() {
            let got = case.run(&*engine, Order::Speculative);
            assert_eq!(got.0, expected.0, "seed {seed} on {name}:\n{source}");
            assert!(got == expected, "seed {seed} on {name}:\n{source}");
            let rehearsed = case.with((&*engine, Order::Speculative), Tile::rehearse);
            assert!(
                rehearsed.1 == tile && rehearsed.2 == memory,
                "seed {seed} on {name} left a trace"
            );
            assert!(rehearsed.0 == Order::Cycle || in_quanta == expected, "seed {seed} on {name}");
            apart += u64::from(rehearsed.0 == Order::Quantum);
        }
    }
    // Guards against a generator whose programs all meet, or never do.
    assert!(mattered > seeds / 8 && apart > seeds, "{mattered} mattered, {apart} were apart");
}

#[test]
fn workers_that_take_every_sixth_word_do_not_meet() {
    let source = format!(
        ".globl worker; worker: get $m0, $WSR; setzi $m1, {OWN}; shl $m0, $m0, 2; add $m1, $m1, $m0
        mov $m2, $m1; setzi $m3, {COMMON}; .align 8; {{ rpt 500, 2; fnop }}
        {{ ld32step $a0, $m15, $m3+=, 1; fnop }}; {{ nop; f32mul $a0, $a0, $a0 }}
        {{ st32step $a0, $m15, $m1+=, 6; fnop }}
        setzi $m4, 499; 1: ld32 $m5, $m2, $m15, 0; st32step $m5, $m15, $m2+=, 6; brnzdec $m4, 1b; exitz $m15"
    );
    let case = Case::new(&source, &[LaunchKind::AllWorkers]);
    for (name, engine) in case.engines() {
        assert_eq!(
            case.with((&*engine, Order::Speculative), Tile::rehearse).0,
            Order::Quantum,
            "{name}"
        );
    }
}

#[test]
fn a_load_into_a_zero_register_meets_nothing() {
    let source = format!(
        ".globl worker; worker: get $m0, $WSR; setzi $m1, {OWN}; ld64step $azeros, $m15, $m1+=, $m0
        st32 $m0, $m1, $m15, 0; exitz $m15"
    );
    let case = Case::new(&source, &[LaunchKind::AllWorkers]);
    for (name, engine) in case.engines() {
        let order = case.with((&*engine, Order::Speculative), Tile::rehearse).0;
        assert_eq!(order, Order::Quantum, "{name}");
    }
}

/// Each worker's products replace its own words, and its last loads are of the next worker's first.
/// With the right head start, those come just before or just after their stores.
#[test]
fn a_worker_that_reads_past_its_share_gets_what_is_there_in_that_cycle() {
    let mut mattered = 0;
    for (seed, lag) in (0..4).flat_map(|seed| (0..110).step_by(3).map(move |lag| (seed, lag))) {
        let products = Writer { rng: Rng::with_seed(seed), rarity: 1 }.products();
        let share = 32 * (Rng::with_seed(seed).u32(..12) + 2);
        let source = format!(
            ".globl worker; worker: get $m0, $WSR; mul $m6, $m0, {share}; setzi $m1, {OWN}
            add $m6, $m6, $m1; add $m5, $m6, 16; mul $m4, $m0, {lag}; 1: brnzdec $m4, 1b
            {products} exitz $m15"
        );
        let case = Case::new(&source, &[LaunchKind::AllWorkers]);
        let expected = case.run(&Interpreter, Order::Cycle);
        mattered += u32::from(case.run(&Interpreter, Order::Quantum) != expected);
        let eager = Jit::eager(case.code.clone(), &case.image);
        // The third run is a replay.
        assert!(
            (0..3).all(|_| case.run(&eager, Order::Speculative) == expected),
            "seed {seed}, lag {lag}"
        );
    }
    assert!((10..140).contains(&mattered), "the order mattered {mattered} times");
}

/// Expected from the manual: in each round of six cycles, each worker issues once.
#[test]
fn workers_issue_in_turn() {
    let source = format!(
        ".globl worker; worker: get $m0, $WSR; setzi $m1, {}; shl $m0, $m0, 4; add $m0, $m0, $m1
        st32 $m0, $m1, $m15, 100; ld32 $m2, $m1, $m15, 100; get $m3, $COUNT_L
        st32 $m2, $m0, $m15, 0; st32 $m3, $m0, $m15, 1; exitz $m15",
        OWN
    );
    let case = Case::new(&source, &[LaunchKind::AllWorkers]);
    let (_, _, memory) = case.with((&Interpreter, Order::Cycle), Tile::compute);
    let word =
        |address: u32| tremula_tile::word_at(memory.first_chunk().unwrap(), address).unwrap();
    for worker in 0..6 {
        assert_eq!(word(OWN + 16 * worker), OWN + 16 * 5, "all six stores come before any load");
        assert_eq!(word(OWN + 16 * worker + 4) - word(OWN + 4), worker);
    }
}

/// The worker's first load gives it a pitch. Any but the usual makes neighbours overlap.
#[test]
fn a_proof_holds_only_for_the_words_that_it_rests_on() {
    let ways_to_use_it = [
        "mul $m1, $m0, $m2",
        "st32 $m2, $m12, $m15, 0; ld32 $m3, $m12, $m15, 0; mul $m1, $m0, $m3",
        "st32 $m2, $m12, $m15, 0; ld32 $a0, $m12, $m15, 0; or $a0, $a0, 0; mov $m3, $a0; mul $m1, $m0, $m3",
        "mul $m1, $m0, 64; cmpeq $m3, $m2, 64; brnz $m3, 1f; mul $m1, $m0, 4; 1:",
        "mul $m1, $m0, 64; mul $m4, $m0, 4; sub $m3, $m2, 64; movz $m1, $m3, $m4",
        "zero $m1; .align 8; { rpt $m2, 0; fnop }; { add $m1, $m1, $m0; fnop }",
    ];
    for way in ways_to_use_it {
        let source = format!(
            ".globl worker; worker: get $m0, $WSR; ld32 $m2, $m13, $m15, 0; {way}
            setzi $m5, {OWN}; add $m1, $m1, $m5; setzi $m6, 7
            2: ld32 $m3, $m1, $m15, 0; mul $m3, $m3, 3; add $m3, $m3, $m0; st32step $m3, $m15, $m1+=, 1
            brnzdec $m6, 2b; exitz $m15"
        );
        let case = Case::new(&source, &[LaunchKind::AllWorkers]);
        let jit = Jit::new(case.code.clone(), &case.image);
        let run = |order: Order, pitch: u32| {
            case.with((&jit, order), |tile, memory, phase| {
                memory[(COMMON - BASE) as usize..][..4].copy_from_slice(&pitch.to_le_bytes());
                tile.compute(memory, phase)
            })
        };
        let expected = run(Order::Cycle, 64);
        assert!((0..70).all(|_| run(Order::Speculative, 64) == expected), "{way}");
        assert!(run(Order::Quantum, 4) != run(Order::Cycle, 4), "{way}");
        assert!(run(Order::Speculative, 4) == run(Order::Cycle, 4), "{way}");
    }
}

/// Each program runs often enough to be proved, if it can be, and then on other data.
#[test]
fn proofs_do_not_outlast_the_data_that_steers_a_program() {
    for seed in 0..60 {
        let source = Writer { rng: Rng::with_seed(seed), rarity: 12 }.program();
        let kinds: [&[_]; 3] =
            [&[LaunchKind::AllWorkers], &[LaunchKind::Supervisor], &[LaunchKind::Worker; 7]];
        let case = Case::new(&source, kinds[seed as usize % 3]);
        let jit = Jit::new(case.code.clone(), &case.image);
        case.with((&jit, Order::Speculative), |tile, memory, phase| {
            (0..66).for_each(|_| _ = tile.rehearse(memory, phase))
        });
        for change in 0..8 {
            let [got, expected] = [Order::Speculative, Order::Cycle].map(|order| {
                case.with((&jit, order), |tile, memory, phase| {
                    let own = &mut memory[(OWN - BASE) as usize..][..8 * OWN_BYTES as usize];
                    own.iter_mut().step_by(4).for_each(|byte| *byte ^= 9 * change);
                    tile.compute(memory, phase)
                })
            });
            assert!(
                got.0 == expected.0 && (got.0.fault.is_some() || got == expected),
                "seed {seed}:\n{source}"
            );
        }
    }
}
