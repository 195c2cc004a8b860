//! Executables made by hand, with vertices in assembly.
//!
//! Expected cycles are added up from the rules in `docs/timing.md`.

mod exchange;
mod patches;

use std::sync::Arc;
use tremula_image::*;
use tremula_machine::{Cycles, Engine, Error, FaultKind, Host, HostError, Machine, Options};
use tremula_object::{Linker, StackSizes};

const DATA: u32 = 0x60000;
const HOST_CALL: &str = ".globl __host_call; __host_call: trap 1; br $m10";

#[derive(Default)]
struct Recorder {
    input: Vec<u8>,
    output: Vec<u8>,
    text: String,
}

impl Host for Recorder {
    fn input(&mut self, _: u32, consume: &mut dyn FnMut(&[u8])) -> Result<(), HostError> {
        consume(&self.input);
        Ok(())
    }

    fn output(&mut self, _: u32, fill: &mut dyn FnMut(&mut [u8])) -> Result<(), HostError> {
        fill(&mut self.output);
        Ok(())
    }

    fn print(&mut self, text: &[u8]) {
        self.text += &String::from_utf8_lossy(text);
    }

    fn warn(&mut self, message: &str) {
        self.text += message;
    }
}

fn region(tile: u32, offset: u32, bytes: u32) -> Region {
    Region { tile, address: DATA + offset, bytes }
}

/// Two IPUs of four tiles. Each tile runs `count` vertices, whose states are words from `DATA` on.
fn executable(kind: LaunchKind, count: u32, source: &str) -> Executable {
    let object = tremula_assembler::assemble(
        &format!(".align 8; .globl v; v: {source}\n{HOST_CALL}"),
        "test",
        Arch::Ipu2,
    );
    let object = object.unwrap_or_else(|error| panic!("{error}"));
    let image =
        Linker::new(&[&object], &[]).unwrap().link(&[("v", kind)], StackSizes::default()).unwrap();
    let launches: Vec<_> = (0..count)
        .map(|i| Launch { kind, entry: 0x4c000, state: DATA + 4 * i, vertex_type: 0 })
        .collect();
    let mut executable = Executable::new(Geometry { chip: Chip::Gc200, ipus: 2, tiles_per_ipu: 4 });
    executable.tiles.iter_mut().for_each(|tile| tile.image = Some(0));
    let tiles = (0..8).map(|tile| TileWork { tile, launches: launches.clone() }).collect();
    executable.images.push(image);
    executable.vertex_types.push("V".into());
    executable.compute_sets.push(ComputeSet {
        rearranges: false,
        name: "set".into(),
        tiles,
        status: vec![],
    });
    executable.programs.push(Step::Compute(0));
    executable
}

fn load(executable: &Executable, options: Options) -> Machine {
    Machine::load(Arc::new(executable.clone()), &options).unwrap()
}

fn words(machine: &Machine, tile: u32, count: u32) -> Vec<u32> {
    let mut bytes = vec![0; 4 * count as usize];
    machine.read(&[region(tile, 0, 4 * count)], &mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

/// The first words of tile 5, the cycles and the text, which no engine or thread count may change.
fn run(executable: &Executable, count: u32) -> (Vec<u32>, Cycles, String) {
    let [first, others @ ..] =
        [(Engine::Interpreter, 1), (Engine::Jit, 1), (Engine::Jit, 3), (Engine::Lockstep, 2)].map(
            |(engine, threads)| {
                let (mut machine, mut host) = (
                    load(executable, Options::default().with_engine(engine).with_threads(threads)),
                    Recorder::default(),
                );
                let cycles = machine.run(0, &mut host).unwrap_or_else(|error| panic!("{error}"));
                (words(&machine, 5, count), cycles, host.text)
            },
        );
    assert!(others.iter().all(|other| *other == first), "{first:?} {others:?}");
    first
}

fn failure(executable: &Executable, options: Options) -> Error {
    load(executable, options).run(0, &mut Recorder::default()).unwrap_err()
}

#[test]
fn a_worker_issues_every_sixth_cycle_however_many_run() {
    let source = "nop; rpt 100, 0; { nop; f32div $a0, $a1, $a1 }; exitz $m15";
    let compute = |kind: LaunchKind, count: u32| run(&executable(kind, count, source), 0).1.compute;
    let (start, vertex, sync) = (6, 6 * (3 + 100 * 3), 7);
    assert_eq!(compute(LaunchKind::Worker, 1), start + 6 + vertex + sync);
    assert_eq!(compute(LaunchKind::Worker, 6), start + 6 * 6 + vertex + sync);
    assert_eq!(compute(LaunchKind::Worker, 7), start + 2 * (6 + vertex) + sync);
    assert_eq!(compute(LaunchKind::AllWorkers, 1), start + 6 + 5 + vertex + sync);
}

#[test]
fn a_seventh_vertex_goes_to_the_worker_that_finishes_first() {
    // Worker 3 counts least, though for longer than a quantum.
    let source = "get $m0, $WSR; st32 $m0, $m13, 0; cmpeq $m1, $m0, 3; mul $m1, $m1, -5000; add $m1, $m1, 30000
        1: brnzdec $m1, 1b; exitz $m15";
    assert_eq!(run(&executable(LaunchKind::Worker, 7, source), 7).0, [0, 1, 2, 3, 4, 5, 3]);
}

#[test]
fn a_worker_that_spins_on_another_is_released() {
    let source =
        "get $m0, $WSR; 1: ld32 $m1, $m13, 0; add $m1, $m1, $m0; cmpeq $m1, $m1, 5; brz $m1, 1b
        sub $m0, 6, $m0; st32 $m0, $m13, 0; exitz $m15";
    assert_eq!(run(&executable(LaunchKind::AllWorkers, 1, source), 1).0, [6]);
}

#[test]
fn workers_that_race_lose_the_updates_that_silicon_does() {
    let racy = executable(
        LaunchKind::AllWorkers,
        1,
        "ld32 $m0, $m13, 0; add $m0, $m0, 1; st32 $m0, $m13, 0; exitz $m15",
    );
    let mut options = Options::default();
    options.interleave = true;
    let mut machine = load(&racy, options);
    machine.run(0, &mut Recorder::default()).unwrap();
    assert_eq!((words(&machine, 5, 1), run(&racy, 1).0), (vec![1], vec![1]));
}

#[test]
fn the_supervisor_has_only_the_slots_that_no_worker_holds() {
    let compute = |workers: usize| {
        let source = format!(
            ".supervisor; setzi $m1, w; .rept {workers}; run $m1, $m0, 0; .endr
            .rept 1200; nop; .endr; get $m1, 96; st32 $m1, $m0, 0; sync 2; br $m10
            .worker; w: setzi $m0, 2000; 1: brnzdec $m0, 1b; exitz $m15"
        );
        run(&executable(LaunchKind::Supervisor, 1, &source), 1).0[0] / 100
    };
    assert_eq!([0, 3, 5].map(compute), [12, 24, 72]);
}

#[test]
fn a_supervisor_starts_workers_and_waits_for_them() {
    let source = ".supervisor; setzi $m1, w; runall $m1, $m0, 1; sync 2
        ld32 $m2, $m0, 5; get $m3, $TILE_ID; st32 $m2, $m0, 6; st32 $m3, $m0, 7; run $m1, $m15, (0x60020 - 0x4c000) / 4; br $m10
        .worker; w: get $m0, $WSR; add $m0, $m0, 10; st32 $m0, $m13, 0; exitz $m15";
    assert_eq!(
        run(&executable(LaunchKind::Supervisor, 1, source), 9).0,
        [10, 11, 12, 13, 14, 15, 15, 2, 10]
    );
    let unsynchronised = executable(
        LaunchKind::Supervisor,
        1,
        &source
            .replace("sync 2", "runall $m1, $m0, 1")
            .replace("w: get $m0, $WSR", "w: get $m0, $WSR; mul $m1, $m0, 99; 1: brnzdec $m1, 1b"),
    );
    let Error::Fault(fault) = failure(&unsynchronised, Options::default()) else { panic!() };
    assert_eq!(fault.message, "instruction that needs idle workers while one is running");
}

#[test]
fn deep_recursion_and_jump_tables_survive_translation() {
    let source = "setzi $m11, 0xe0000; setzi $m0, 20000; call $m10, sum; st32 $m1, $m13, 0; exitz $m15
        .type sum, @function
        sum: and $m2, $m0, 1; setzi $m3, table; ld32 $m2, $m3, $m2; brz $m0, 3f; br $m2
        1: add $m1, $m1, 2
        2: add $m1, $m1, 1; st32step $m10, $m15, $m11+=, -1; add $m0, $m0, -1; call $m10, sum; add $m11, $m11, 4; ld32 $m10, $m11, 0
        3: br $m10; .size sum, . - sum
        .section .rodata; table: .long 1b, 2b; .text";
    assert_eq!(run(&executable(LaunchKind::Worker, 1, source), 1).0, [40_000]);
}

#[test]
fn a_store_into_code_takes_effect() {
    let source = "setzi $m4, 5000; 1: call $m10, f; brnzdec $m4, 1b; bri patch
        f: setzi $m0, 1; br $m10; .zero 0x4000
        patch: setzi $m1, f; ld32 $m2, $m1, 0; add $m2, $m2, 6; st32 $m2, $m1, 0; call $m10, f; st32 $m0, $m13, 0; exitz $m15";
    assert_eq!(run(&executable(LaunchKind::Worker, 1, source), 1).0, [7]);
}

#[test]
fn prints_come_in_the_order_of_tiles_and_false_is_reported_once() {
    let mut executable = executable(
        LaunchKind::Worker,
        1,
        "setzi $m0, 1; mov $m1, $m13; setzi $m2, 1; call $m10, __host_call; exitnz $m15",
    );
    for (tile, letter) in executable.tiles.iter_mut().zip(b'a'..) {
        tile.data.push(Segment { address: DATA, bytes: vec![letter] });
    }
    assert_eq!(
        run(&executable, 0).2,
        "avertex V on tile 0 returned false in compute set \"set\"bcdefgh"
    );
    executable.without_status.push(0);
    assert_eq!(run(&executable, 0).2, "abcdefgh");
}

#[test]
fn a_fault_names_tile_vertex_and_instruction() {
    let source = r#".file 1 "v.cpp"; .loc 1 4; ld32 $m0, $m13, 0; ld32 $m0, $m13, $m0, 0; exitz $m15; .size v, . - v"#;
    let mut executable = executable(LaunchKind::Worker, 1, source);
    for tile in [2, 6] {
        executable.tiles[tile].data.push(Segment { address: DATA, bytes: vec![2] });
    }
    let expected =
        "error[misaligned-access]: vertex V on tile 2: misaligned 4-byte access to 0x60002
    --> v.cpp:4
  where    tile 2, worker 0, compute set \"set\", cycle 18
  code     ld32 $m0, $m13, $m0, 0
           #0 0x4c004 in v at v.cpp:4
  address  0x60002
  silicon  an IPU would stop here too, with a tile exception (INVALID_ADDR)
  tiles    the same on 2 tiles: 2, 6";
    assert_eq!(failure(&executable, Options::default()).to_string(), expected);
}

#[test]
fn a_limit_on_cycles_ends_endless_vertices_and_programs() {
    let mut executable = executable(LaunchKind::Worker, 1, "bri v");
    let options = Options::default().with_max_cycles(1_000_000);
    assert!(
        matches!(failure(&executable, options.clone()), Error::Fault(fault) if fault.kind == FaultKind::CycleLimit)
    );
    executable.programs[0] =
        Step::Repeat { count: u64::MAX, body: Box::new(Step::Sequence(vec![])) };
    let error = failure(&executable, options).to_string();
    assert!(error.contains("passed its limit of 1000000 cycles in the control program"), "{error}");
}

fn exchanging(messages: &[(Region, &[(u32, u32)])]) -> Executable {
    let mut executable = executable(LaunchKind::Worker, 0, "nop");
    for (tile, memory) in (0u8..).zip(&mut executable.tiles) {
        memory
            .data
            .push(Segment { address: DATA, bytes: (0..12).map(|byte| tile << 4 | byte).collect() });
    }
    let location = |&(tile, offset): &(u32, u32)| Location { tile, address: DATA + offset };
    let messages = messages.iter().map(|(source, to)| Message {
        strides: None,
        source: *source,
        destinations: to.iter().map(location).collect(),
    });
    executable.exchanges.push(Exchange {
        name: "x".into(),
        messages: messages.collect(),
        ..Exchange::default()
    });
    executable.programs[0] = Step::Exchange(0);
    executable
}

#[test]
fn an_exchange_reads_memory_as_it_was_before() {
    let swap = exchanging(&[
        (region(5, 0, 4), &[(1, 0), (5, 4)]),
        (region(1, 0, 4), &[(5, 0)]),
        (region(5, 5, 2), &[(5, 9)]),
    ]);
    assert_eq!(run(&swap, 3).0, [0x1312_1110, 0x5352_5150, 0x5b56_5558]);
}

#[test]
fn senders_and_receivers_serialise_and_a_multicast_is_sent_once() {
    let cycles = |messages: &[(Region, &[(u32, u32)])]| run(&exchanging(messages), 0).1;
    let (first, second) = (region(0, 0, 400), region(1, 0, 400));
    let one = cycles(&[(first, &[(2, 0)])]);
    assert_eq!(one, Cycles { compute: 0, sync: 144 + 16 + 26, exchange: 58 + 2 + 100, host: 0 });
    // The route to tile 3 is a cycle longer.
    assert_eq!(cycles(&[(first, &[(2, 0), (3, 0)])]).total(), one.total() + 1);
    assert_eq!(cycles(&[(first, &[(2, 0)]), (second, &[(3, 0)])]), one);
    assert_eq!(cycles(&[(first, &[(2, 0)]), (second, &[(2, 400)])]).exchange, one.exchange + 100);
    assert_eq!(cycles(&[(first, &[(4, 0)])]).sync, 200 + 2 * 120 + one.sync);
    assert_eq!(
        cycles(&[(first, &[(0, 400)])]),
        Cycles { compute: 288 + 6 + 50, ..Cycles::default() }
    );
}

#[test]
fn streams_and_control_flow() {
    let mut executable = executable(
        LaunchKind::Worker,
        1,
        "ld32 $m0, $m13, 0; shr $m0, $m0, 1; st32 $m0, $m13, 0; exitz $m15",
    );
    let stream = |direction: Direction| Stream {
        name: "s".into(),
        direction,
        element: ElementType::Int,
        elements: 2,
        replica: 0,
        role: StreamRole::Fifo,
    };
    executable.streams = vec![stream(Direction::ToDevice), stream(Direction::ToHost)];
    let (predicate, regions) = (region(0, 0, 4), vec![region(0, 0, 4), region(7, 0, 4)]);
    executable.prints.push(Print {
        format: Default::default(),
        metadata: None,
        title: "t".into(),
        element: ElementType::Int,
        shape: vec![2, 1],
        regions: regions.clone(),
    });
    let nothing = || Box::new(Step::Sequence(vec![]));
    executable.programs[0] = Step::Sequence(vec![
        Step::Transfer { stream: 0, regions: regions.clone() },
        Step::While {
            condition: nothing(),
            predicate,
            expected: true,
            body: Box::new(Step::Compute(0)),
        },
        Step::If {
            predicate,
            then: Box::new(Step::Abort("not zero".into())),
            otherwise: nothing(),
        },
        Step::Switch {
            selector: regions[1],
            cases: vec![(25, Step::Print(0))],
            default: nothing(),
        },
        Step::Transfer { stream: 1, regions },
    ]);
    let mut host =
        Recorder { input: vec![5, 0, 0, 0, 200, 0, 0, 0], output: vec![9; 8], text: String::new() };
    load(&executable, Options::default()).run(0, &mut host).unwrap();
    assert_eq!(
        (host.output, host.text.as_str()),
        (vec![0, 0, 0, 0, 25, 0, 0, 0], "t: [\n [ 0]\n [25]\n]\n")
    );
    assert_eq!(
        failure(&executable, Options::default()).to_string(),
        "stream `s` has 8 bytes, and the host's buffer has 0"
    );
}

#[test]
fn an_executable_cannot_reach_outside_its_tiles() {
    for source in [
        region(8, 0, 4),
        region(0, 0x88000, 4),
        region(0, 0, u32::MAX),
        Region { tile: 0, address: 0x4c000, bytes: 4 },
    ] {
        let loaded =
            Machine::load(Arc::new(exchanging(&[(source, &[(1, 0)])])), &Options::default());
        assert!(matches!(loaded, Err(Error::Invalid(_))), "{source:?}");
    }
}

#[test]
fn tiles_that_share_an_image_keep_their_globals_to_themselves() {
    let source = "setzi $m1, count; ld32 $m0, $m1, 0; ld32 $m2, $m13, 0; add $m0, $m0, $m2
        st32 $m0, $m1, 0; st32 $m0, $m13, 1; exitz $m15; .data; count: .long 1000; .text";
    let small = executable(LaunchKind::Worker, 1, source);
    // Three whole groups map one template, and the rest is copied. Groups grow with the host's pages.
    let (ipus, tiles_per_ipu) = (rustix::param::page_size() as u32 / 4096, 3 * 64 + 8);
    let tiles = ipus * tiles_per_ipu;
    let mut large =
        Executable { geometry: Geometry { ipus, tiles_per_ipu, ..small.geometry }, ..small };
    let own = |tile: u32| Segment { address: DATA, bytes: tile.to_le_bytes().into() };
    large.tiles = (0..tiles)
        .map(|tile| TileMemory { image: Some(0), data: vec![own(tile)], ..TileMemory::default() })
        .collect();
    let launches = large.compute_sets[0].tiles[0].launches.clone();
    large.compute_sets[0].tiles =
        (0..tiles).map(|tile| TileWork { tile, launches: launches.clone() }).collect();
    large.programs[0] = Step::Repeat { count: 2, body: Box::new(Step::Compute(0)) };
    let mut machine = load(&large, Options::default());
    machine.run(0, &mut Recorder::default()).unwrap();
    (0..tiles).for_each(|tile| assert_eq!(words(&machine, tile, 2), [tile, 1000 + 2 * tile]));
}

#[test]
fn a_workload_that_the_host_cannot_hold_is_refused() {
    let mut executable = executable(LaunchKind::Worker, 0, "nop");
    executable.variable_names.push("large".into());
    let large = Placement { name: 0, address: DATA, bytes: 512 << 10 };
    executable.tiles.iter_mut().for_each(|tile| tile.placements = vec![large; 2]);
    let load_within = |bytes: u64| {
        let mut options = Options::default();
        options.max_memory = Some(bytes);
        Machine::load(Arc::new(executable.clone()), &options).err().map(|error| error.to_string())
    };
    // Each tile also takes a page of code and one of stacks.
    let needed: u64 = if rustix::param::page_size() < 64 << 10 { 5 } else { 6 };
    let refusal = load_within(4 << 20).unwrap();
    assert!(refusal.contains(&format!("they need {needed} MiB and 4 MiB are available")));
    assert_eq!(load_within(needed << 20), None);
}
