//! Exchange instructions written by hand. Expected cycles follow the rules in `docs/exchange.md`.
//!
//! Tiles 0 to 3 have the physical ids 0, 2, 64 and 66. A word from tile 0 goes east to all of them.
//! Sent in cycle t, it is taken by tile 2 in cycle t - 31, and stored 54 cycles after that.

use crate::{DATA, Recorder, load, region, words};
use tremula_image::*;
use tremula_machine::{Cycles, Engine, Error, Fault, FaultKind, Machine, Options};
use tremula_object::{Linker, StackSizes};

const REST: &str = "sans 0; sync 1";
/// Four words in cycles 100 to 103.
const SEND: &str = "sync 3; delay 99; send 3, (DATA + 0x4000) / 4, 1";

/// On tile 2, `late` cycles after the right one for [`SEND`].
fn receive(late: i32) -> String {
    format!(
        "sync 3; delayxpic {}, 0, 0; delayxpic 3, 0, 0x640; delaypic 49, 0, DATA / 4; delay 8",
        69 + late
    )
}

/// Each tile has the words `100 * tile + 1` and so on at `DATA + 0x4000`, and the rest the last code.
fn device(ipus: u32, tiles_per_ipu: u32, code: &[(u32, &str)], rest: &str) -> Executable {
    let bodies = code.iter().map(|own| own.1).chain([rest]).enumerate();
    let source: String = bodies
        .map(|(index, body)| format!(".align 8; .globl v{index}; v{index}: {body}; br $m10\n"))
        .collect();
    let source = format!(
        ".set DATA, {DATA}; .supervisor\n{source}.worker; spin: setzi $m0, 99; 1: brnzdec $m0, 1b; exitz $m15"
    );
    let object = tremula_assembler::assemble(&source, "test", Arch::Ipu2)
        .unwrap_or_else(|error| panic!("{error}"));
    let image = Linker::new(&[&object], &[])
        .unwrap()
        .link(&[("v0", LaunchKind::Supervisor)], StackSizes::default())
        .unwrap();
    let mut executable = Executable::new(Geometry { chip: Chip::Gc200, ipus, tiles_per_ipu });
    let mut set = ComputeSet { name: "set".into(), ..ComputeSet::default() };
    for (tile, memory) in (0u32..).zip(&mut executable.tiles) {
        let index = code.iter().position(|own| own.0 == tile).unwrap_or(code.len());
        let entry = image.address_of(&format!("v{index}")).unwrap();
        let bytes = (1..9).flat_map(|word| (100 * tile + word).to_le_bytes()).collect();
        *memory = TileMemory {
            image: Some(0),
            data: vec![Segment { address: DATA + 0x4000, bytes }],
            placements: vec![],
        };
        set.tiles.push(TileWork {
            tile,
            launches: vec![Launch {
                kind: LaunchKind::Supervisor,
                entry,
                state: DATA,
                vertex_type: 0,
            }],
        });
    }
    Executable {
        images: vec![image],
        vertex_types: vec!["V".into()],
        compute_sets: vec![set],
        programs: vec![Step::Compute(0)],
        ..executable
    }
}

fn four(code: &[(u32, &str)]) -> Executable {
    device(1, 4, code, REST)
}

/// The machine afterwards, the cycles and the warnings, which no engine or thread count may change.
fn run(executable: &Executable) -> (Machine, Cycles, String) {
    let [first, others @ ..] =
        [(Engine::Interpreter, 1), (Engine::EagerJit, 3), (Engine::Lockstep, 1)].map(
            |(engine, threads)| {
                let (mut machine, mut host) = (
                    load(executable, Options::default().with_engine(engine).with_threads(threads)),
                    Recorder::default(),
                );
                let cycles = machine.run(0, &mut host).unwrap_or_else(|error| panic!("{error}"));
                (machine, cycles, host.text)
            },
        );
    let seen = |all: &(Machine, Cycles, String)| {
        (Vec::from_iter((0..4).map(|tile| words(&all.0, tile, 8))), all.1, all.2.clone())
    };
    others.iter().for_each(|other| assert_eq!(seen(other), seen(&first)));
    first
}

fn fault_with(executable: &Executable, options: Options) -> Box<Fault> {
    match load(executable, options).run(0, &mut Recorder::default()) {
        Err(Error::Fault(fault)) => fault,
        other => panic!("{other:?}"),
    }
}

fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

fn assert_faults(executable: &Executable, kind: FaultKind, parts: &[&str]) {
    let fault = fault_with(executable, Options::default());
    assert_eq!(fault.kind, kind, "{fault}");
    assert_says(&fault.to_string(), parts);
}

/// The values are those of osmarks/ipu-stack's topology, which ran on a C600.
#[test]
fn seats_and_routes_are_the_published_ones() {
    let chip = Chip::C600;
    assert_eq!(
        [1, 2, 46, 100, 1286, 1471].map(|tile| chip.physical_id(tile)),
        [2, 64, 1409, 260, 53, 63]
    );
    let seat = |id| Seat::of_id(chip, id).unwrap();
    let routes =
        [(0, 53), (32, 260), (53, 63), (1024, 0)].map(|(from, to)| seat(from).route_to(seat(to)));
    let (east, west) = (Heading::East, Heading::West);
    assert_eq!(
        routes.map(|route| (route.to_mux, route.heading)),
        [(-23, east), (49, west), (-14, west), (3, east)]
    );
    let mut sum = 0;
    for (from, to) in (0..1472).flat_map(|from| (0..1472).map(move |to| (seat(from), seat(to)))) {
        let to_mux = from.route_to(to).to_mux;
        assert!(to_mux + (to.to_memory() + to.lag()) as i32 > from.lag() as i32);
        sum += to_mux;
    }
    assert_eq!(sum, -21_396_992);
    for chip in [Chip::Mk1, chip] {
        assert!((0..2000).all(|tile| chip.tile_with_id(chip.physical_id(tile)) == tile));
    }
}

/// The cycles are those of code that ran on a C600.
#[test]
fn three_words_cross_a_whole_chip_and_leave_the_pointers_past_them() {
    let send = "setzi $m1, DATA + 0x4000; put $OUTGOING_BASE, $m1; sync 3; delay 134; send 2, 0, 1; get $m1, $OUTGOING_DELTA; st32 $m1, $m0, 0";
    let receive = "put $INCOMING_BASE, $m0; sync 3; delayxpic 112, 0, 0; delayxpic 2, 0, 0x640; delaypic 48, 0, 0; delay 7
        get $m1, $INCOMING_DELTA; st32 $m1, $m0, 3";
    let (machine, cycles, warnings) = run(&device(1, 1472, &[(0, send), (1286, receive)], REST));
    assert_eq!(
        (words(&machine, 1286, 5), words(&machine, 0, 1), &*warnings),
        (vec![1, 2, 3, 12, 0], vec![12], "")
    );
    assert_eq!(cycles.exchange, 173);
}

#[test]
fn a_mistimed_receiver_gets_what_silicon_would_give_it_and_a_report() {
    let outcome = |send: &str, receive: &str| {
        let (machine, _, warnings) = run(&four(&[(0, send), (2, receive)]));
        (words(&machine, 2, 4), warnings)
    };
    assert_eq!(outcome(SEND, &receive(0)), (vec![1, 2, 3, 4], String::new()));
    for (late, expected, part) in [
        (1, [2, 3, 4, 0], "1 cycle too late, and takes 3 of its 4"),
        (-3, [1, 0, 0, 0], "3 cycles too early"),
        (30, [0; 4], "30 cycles too late"),
    ] {
        let (found, warning) = outcome(SEND, &receive(late));
        assert_eq!(found, expected);
        assert_says(
            &warning,
            &[
                "[exchange-timing]",
                "on tile 2",
                part,
                "delayxpic",
                "tile 0 starts to send them",
                "`send 3, ",
            ],
        );
    }
    assert_says(&outcome("sync 3", &receive(0)).1, &["to tile 0, which sends nothing"]);
    assert_says(&outcome(&SEND.replace("4, 1", "4, 2"), &receive(0)).1, &["must go east"]);
    let late_pointer = "put $INCOMING_BASE, $m0; sync 3; delayxpic 69, 0, 0; delayxpic 3, 0, 0x640; delaypic 51, 0, 0; delay 8";
    let (found, warning) = outcome(SEND, late_pointer);
    assert_eq!(found, [3, 4, 0, 0]);
    assert_says(&warning, &["sets its pointer 2 cycles too late"]);
    // A window that is too wide loses nothing, and one within a message may be meant.
    assert_eq!(
        outcome(
            SEND,
            &receive(0).replace(
                "delayxpic 3, 0, 0x640; delaypic 49",
                "delayxpic 23, 0, 0x640; delaypic 29"
            )
        )
        .1,
        ""
    );
    assert_eq!(
        outcome(
            SEND,
            &receive(1).replace(
                "delayxpic 3, 0, 0x640; delaypic 49",
                "delayxpic 1, 0, 0x640; delaypic 51"
            )
        ),
        (vec![2, 3, 0, 0], String::new())
    );

    let mut strict = Options::default();
    strict.observe.checks = "exchange".parse().unwrap();
    assert_eq!(
        fault_with(&four(&[(0, SEND), (2, &receive(1))]), strict).kind,
        FaultKind::ExchangeTiming
    );
}

/// ipu-stack saw this data on a C600. Tile 1's words follow tile 0's without a gap.
#[test]
fn an_early_pointer_catches_the_end_of_the_message_before() {
    let code = |wait: u32, check: &str| {
        let receive = format!(
            "sync 3; delayxpic 69, 0, 0; delayxpic 3, 0, 2; delayxpic 3, 0, 0x640
            delaypic 45, 0, DATA / 4; delaypic {wait}, 0, DATA / 4 + 5; delay 16; {check}"
        );
        four(&[(0, SEND), (1, &SEND.replace("delay 99", "delay 103")), (2, &receive)])
    };
    let outcome = |wait: u32| {
        let (machine, _, warnings) = run(&code(wait, "nop"));
        (words(&machine, 2, 8), warnings)
    };
    let report = ["1 cycle too early for the words from tile 1", "last from tile 0"];
    assert_eq!(outcome(3), (vec![1, 2, 3, 4, 0, 101, 102, 103], String::new()));
    let (found, warning) = outcome(2);
    assert_eq!(found, [1, 2, 3, 0, 0, 4, 101, 102]);
    assert_says(&warning, &report);

    // A receiver that then waits for its last word never reaches the next barrier.
    let (waiting, mut host) = (code(2, "1: ld32 $m1, $m0, 3; brz $m1, 1b"), Recorder::default());
    let result = load(&waiting, Options::default().with_max_cycles(100_000)).run(0, &mut host);
    assert!(result.is_err());
    assert_says(&host.text, &report);
}

#[test]
fn a_receiver_can_poll_for_words_that_are_computed_between_sends() {
    let send = "sync 3; setzi $m1, 99; 1: brnzdec $m1, 1b; send 0, (DATA + 0x4000) / 4, 1
        setzi $m1, 77; setzi $m2, DATA + 0x4000; st32 $m1, $m2, 0; delay 500; send 0, (DATA + 0x4000) / 4, 1";
    let poll = "put $INCOMING_DELTA, $m0; sync 3; put $INCOMING_MUX, $m15; zero $m2
        1: add $m2, $m2, 1; ld32 $m1, $m0, 1; brz $m1, 1b
        setzi $m1, 0x640; put $INCOMING_MUX, $m1; st32 $m2, $m0, 2";
    let (machine, _, warnings) = run(&four(&[(0, send), (2, poll)]));
    let found = words(&machine, 2, 3);
    // The second word is stored after some 1,200 cycles, and a pass takes 13.
    assert!(
        found[..2] == [1, 77] && (80..100).contains(&found[2]) && warnings.is_empty(),
        "{found:?} {warnings}"
    );
}

#[test]
fn a_crowd_hears_every_word_of_a_sender_that_comes_after_it() {
    let send = "setzi $m2, 4; setzi $m3, DATA + 0x4000
        1: sync 3; delay 199; send 0, (DATA + 0x4000) / 4, 3
        ld32 $m1, $m3, 0; add $m1, $m1, 10; st32 $m1, $m3, 0; brnzdec $m2, 1b";
    let receive = format!(
        "setzi $m2, 4; put $INCOMING_BASE, $m0; put $INCOMING_DELTA, $m15
        1: sync 3; delayxpic 0, 0, {}; delayxpic 399, 0, 0x640; delay 119; brnzdec $m2, 1b",
        Chip::Gc200.physical_id(199)
    );
    let (machine, _, warnings) = run(&device(1, 200, &[(199, send)], &receive));
    for tile in 0..199 {
        assert_eq!(words(&machine, tile, 6), [19901, 19911, 19921, 19931, 19941, 0], "{tile}");
    }
    assert_eq!(warnings, "");
}

/// Tile 0 sends two words in each of eight passes, and the others add up the second. In the sixth
/// pass it sends a cycle late, so that they get only the first, and keep the second from the fifth.
#[test]
fn code_that_runs_after_every_barrier_still_notices_a_change() {
    let send = "setzi $m2, 7; setzi $m3, DATA + 0x4000; setzi $m4, 3f; setzi $m5, 4f
        1: cmpeq $m1, $m2, 2; mov $m6, $m4; movz $m6, $m1, $m5; br $m6
        3: sync 3; delay 199; send 1, (DATA + 0x4000) / 4, 3; bri 2f
        4: sync 3; delay 200; send 1, (DATA + 0x4000) / 4, 3
        2: ld32 $m1, $m3, 1; add $m1, $m1, 10; st32 $m1, $m3, 1; brnzdec $m2, 1b";
    let receivers = Vec::from_iter((1..9).map(|tile| {
        let seat = Seat::of_tile(Chip::Gc200, tile);
        let choice = 200 + Seat::default().route_to(seat).to_mux;
        let code = format!(
            "setzi $m2, 7; setzi $m3, 0
            1: sync 3; delayxpic {choice}, 0, 0; delayxpic 1, 0, 0x640; delaypic {}, 0, DATA / 4; delay 8
            ld32 $m1, $m0, 1; add $m3, $m3, $m1; st32 $m3, $m0, 2; brnzdec $m2, 1b",
            seat.to_memory() - 3
        );
        (tile, code)
    }));
    let code = receivers.iter().map(|(tile, code)| (*tile, &**code)).chain([(0, send)]);
    let executable = device(1, 9, &Vec::from_iter(code), REST);
    let (machine, cycles, warnings) = run(&executable);
    let sum = [2, 12, 22, 32, 42, 42, 62, 72].iter().sum();
    (1..9).for_each(|tile| assert_eq!(words(&machine, tile, 3), [1, 72, sum], "{tile}"));
    assert_says(&warnings, &["1 cycle", "too early"]);

    // Under a check, every instruction is run every time.
    let mut options = Options::default();
    options.observe.checks = "races".parse().unwrap();
    let mut checked = load(&executable, options);
    assert_eq!(checked.run(0, &mut Recorder::default()).unwrap(), cycles);
}

#[test]
fn code_that_has_just_arrived_can_run() {
    let send = "sync 3; delay 99; send 1, 0x50000 / 4, 1; br $m10; .skip 0x4000 - 16; setzi $m2, 42; br $m9; .skip 0x4000";
    let receive = "sync 3; delayxpic 69, 0, 0; delayxpic 1, 0, 0x640; delaypic 51, 0, 0x51000 / 4; delay 8; call $m9, 0x51000 / 4; st32 $m2, $m0, 0";
    assert_eq!(words(&run(&four(&[(0, send), (2, receive)])).0, 2, 1), [42]);
}

#[test]
fn conflicts_name_both_tiles_and_both_instructions() {
    let both = |receive: &str| four(&[(0, SEND), (2, receive)]);
    let into_code = receive(0).replace("DATA / 4", "0x4d000 / 4");
    assert_faults(
        &both(&into_code),
        FaultKind::MemoryConflict,
        &["RERR_CLASH_IFETCH", "for 4 cycles", "tile 0 starts that message", "`send 3, "],
    );
    let while_sending = receive(0).replace("delay 8", "send 1, (DATA + 64) / 4, 1; delay 8");
    assert_faults(
        &both(&while_sending),
        FaultKind::MemoryConflict,
        &["RERR_CLASH_INSTR", "for 2 cycles", "tile 2 starts its own", "`send 1, "],
    );
    let no_pointer = receive(0).replace("delaypic 49", "delaypic 52");
    assert_faults(
        &both(&no_pointer),
        FaultKind::ReceiveError,
        &["RERR_ADDR", "sets its pointer 3 cycles too late"],
    );
    let working = receive(0)
        .replace("delay 8", "setzi $m1, spin; runall $m1, $m0, 0; sync 2")
        .replace("delaypic 49", "delaypic 20");
    assert_faults(&both(&working), FaultKind::ReceiveError, &["RERR_WORKERS"]);
    let wide_format = receive(0).replace("delay 8", "delaypic 1, 1, 1; delaypic 8, 1, 0");
    assert_faults(&both(&wide_format), FaultKind::ReceiveError, &["RERR_MODI"]);
    let wide = "sync 3; delay 101; send 3, (DATA + 0x4000) / 8, 5";
    assert_faults(
        &four(&[(0, SEND), (1, wide)]),
        FaultKind::ExchangeConflict,
        &["on tile 0", "overlap for 2 cycles", "tile 1 takes both buses"],
    );
    assert_faults(
        &four(&[(0, wide), (2, &receive(0))]),
        FaultKind::NotModelled,
        &["64-bit items through its own multiplexer"],
    );
}

#[test]
fn a_barrier_that_a_tile_never_reaches_is_reported() {
    let once = "sync 3; delay 50";
    assert_faults(
        &device(1, 4, &[(1, "sync 3; sync 3")], once),
        FaultKind::Deadlock,
        &["on tile 1", "tile 0 never reaches, nor do 2 more", "cycles later", "last takes part"],
    );
    assert_faults(
        &device(1, 4, &[(3, "sync 4")], once),
        FaultKind::Deadlock,
        &["tile 3 waits for something else", "`sync 4`"],
    );
    let mut absent = device(1, 4, &[(0, once)], once);
    absent.compute_sets[0].tiles.remove(2);
    assert_faults(&absent, FaultKind::Deadlock, &["tile 2 has no vertex"]);
    assert_faults(
        &four(&[(0, "setzi $m1, 2; put $INCOMING_DCOUNT, $m1; sync 0")]),
        FaultKind::Deadlock,
        &["2 more words from the host"],
    );
}

#[test]
fn each_zone_waits_for_its_own_tiles() {
    let stamp = |zone: u32| format!("sync {zone}; get $m1, $SCOUNT_L; st32 $m1, $m0, 0");
    let released = |zone: u32, slow_zone: u32| {
        let slow = format!("delay 4999; {}", stamp(slow_zone));
        let machine = run(&device(2, 4, &[(6, &slow)], &stamp(zone))).0;
        [0, 4].map(|tile| words(&machine, tile, 1)[0])
    };
    // The slow tile arrives in cycle 12 + 5000 + 1, a row away from the nearest.
    assert_eq!(released(3, 3), [144 + 16, 5013 + 4 + 16]);
    for (zone, master) in [(4, 12), (6, 6)] {
        assert_eq!(released(zone, master), [5013 + 4 + 456; 2]);
    }
    assert_faults(
        &device(1, 4, &[(0, "sync 15")], "sync 7"),
        FaultKind::NotModelled,
        &["sync with the host"],
    );
    let packet = "setzi $m1, 0x600; put $INCOMING_MUX, $m1; sync 3; send 1, DATA / 4, 3";
    assert_faults(&four(&[(0, packet)]), FaultKind::NotModelled, &["packets to the host"]);
}

#[test]
fn sans_answers_barriers_without_blocking() {
    let count = "sans 0; sans 1; get $m1, $ANS_DCOUNT; delay 299; get $m2, $ANS_DCOUNT; sync 1; get $m3, $ANS_DCOUNT; get $m4, $SCOUNT_L
        st32 $m1, $m0, 0; st32 $m2, $m0, 1; st32 $m3, $m0, 2; st32 $m4, $m0, 3";
    let machine = run(&device(1, 4, &[(1, count)], "sync 3; sync 3; sync 3")).0;
    assert_eq!(words(&machine, 1, 4), [3, 2, 0, 3 * 160 + 1]);
    assert_faults(
        &device(1, 4, &[(1, "sans 0; sync 3")], "sync 3; sync 3"),
        FaultKind::InvalidInstruction,
        &["`sync 1` must come first"],
    );
    run(&device(1, 4, &[(1, "sans 0; delay 200; sync 3")], "sync 3; sync 3"));
}

#[test]
fn what_exchange_code_leaves_behind_stops_a_phase_that_it_would_spoil() {
    let then_copy = |code: &str, from: u32| {
        let mut executable = device(1, 4, &[(2, code)], "nop");
        let destinations = [Location { tile: 3, address: DATA }].into_iter().collect();
        let messages = vec![Message { source: region(from, 0, 4), destinations, strides: None }];
        executable.exchanges.push(Exchange {
            name: "later".into(),
            messages,
            ..Exchange::default()
        });
        Executable {
            programs: vec![Step::Sequence(vec![Step::Compute(0), Step::Exchange(0)])],
            ..executable
        }
    };
    assert_says(
        &run(&then_copy("put $INCOMING_MUX, $m15", 1)).2,
        &["leaves its multiplexer on tile 0"],
    );
    assert_faults(
        &then_copy("put $INCOMING_MUX, $m15", 0),
        FaultKind::ExchangeConflict,
        &["next sends in the exchange \"later\""],
    );
    assert_faults(&then_copy("sans 2", 0), FaultKind::NotModelled, &["yet to answer 3 barriers"]);
}

#[test]
fn endless_exchange_code_stops_at_the_limit() {
    for endless in [
        "1: send 63, DATA / 4, 3; sendoff 2000, 0, 3; bri 1b",
        "1: sync 3; bri 1b",
        "1: sans 500000; sync 1; bri 1b",
    ] {
        let fault = fault_with(
            &device(1, 4, &[(0, endless)], endless),
            Options::default().with_max_cycles(3_000_000),
        );
        assert_eq!(fault.kind, FaultKind::CycleLimit);
    }
}
