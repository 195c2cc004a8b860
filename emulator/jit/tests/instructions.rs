//! The cases in `data/instructions.txt`, on the interpreter and in lockstep with the JIT.

use half::f16;
use std::collections::BTreeSet;
use std::sync::Arc;
use tremula_image::{Image, LaunchKind};
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_isa::{Arch, Form, Instruction};
use tremula_jit::Lockstep;
use tremula_object::{Linker, StackSizes};
use tremula_tile::{Code, Cpu, Engine, Interpreter, Memory, Repeat, Shared, Thread};

struct Case {
    line: &'static str,
    arch: Arch,
    id: u32,
    image: Image,
    before: &'static str,
    after: &'static str,
}

fn cases() -> impl Iterator<Item = Case> {
    let lines = include_str!("data/instructions.txt").lines();
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let [text, before, after] = line.split('|').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let (arch, text) =
            text.strip_prefix("ipu21 ").map_or((Arch::Ipu2, text), |rest| (Arch::Ipu21, rest));
        let (id, mode, text) = text
            .strip_prefix("supervisor ")
            .map_or((3, "", text), |rest| (Thread::SUPERVISOR, ".supervisor", rest));
        let source = format!("{mode}\n.globl case\ncase: {text}\ntrap 15");
        let object = tremula_assembler::assemble(&source, line, arch)
            .unwrap_or_else(|error| panic!("{error}"));
        let image = Linker::new(&[&object], &[])
            .unwrap()
            .link(&[("case", LaunchKind::Worker)], StackSizes::default())
            .unwrap();
        Case { line, arch, id, image, before, after }
    })
}

#[derive(Clone)]
struct State {
    thread: Thread,
    shared: Shared,
    memory: Vec<u8>,
    stop: String,
}

fn value_bytes(text: &str) -> Vec<u8> {
    let integer = |text: &str| {
        text.strip_prefix("0x").map_or(text.parse::<i64>(), |hex| i64::from_str_radix(hex, 16))
    };
    let (number, suffix) = text.split_at(text.len() - 1);
    // A byte's suffix is also a hexadecimal digit, and no word of the data is that short.
    match (integer(text), suffix) {
        (_, "b") if text.len() <= 5 => vec![integer(number).unwrap() as u8],
        (Ok(word), _) => (word as u32).to_le_bytes().into(),
        _ if text == "nanf" => 0x7fd9_c07e_u32.to_le_bytes().into(),
        _ if text == "nanh" => 0x7ece_u16.to_le_bytes().into(),
        (_, "f") => number.parse::<f32>().unwrap().to_le_bytes().into(),
        (_, "h") => f16::from_f32(number.parse().unwrap()).to_le_bytes().into(),
        _ => (integer(number).unwrap() as u16).to_le_bytes().into(),
    }
}

impl State {
    fn with(mut self, assignments: &str) -> State {
        for (place, values) in
            assignments.split_whitespace().map(|one| one.split_once('=').unwrap())
        {
            if place == "stop" {
                self.stop = values.into();
                continue;
            }
            let mut bytes: Vec<u8> = values.split(',').flat_map(value_bytes).collect();
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            let (name, index) =
                place.split_at(place.find(|c: char| c.is_ascii_digit()).unwrap_or(place.len()));
            let target: &mut [u8] = match (name, index.parse().unwrap_or(0)) {
                ("@", _) => {
                    &mut self.memory
                        [usize::from_str_radix(&index[2..], 16).unwrap() - BASE as usize..]
                }
                ("m", first) => bytemuck::cast_slice_mut(&mut self.thread.registers[first..]),
                ("a", first) => {
                    bytemuck::cast_slice_mut(&mut self.thread.registers[Thread::AUX + first..])
                }
                ("acc", first) => {
                    bytemuck::cast_slice_mut(&mut self.thread.unit.accumulators[first..])
                }
                ("w", first) => bytemuck::cast_slice_mut(&mut self.shared.weights[first..]),
                ("rng", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.random),
                ("tas", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.tas),
                ("sts", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.status),
                ("ctl", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.control),
                ("nfmt", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.formats),
                ("scl", _) => bytemuck::bytes_of_mut(&mut self.thread.unit.scale),
                ("dbg", _) => bytemuck::bytes_of_mut(&mut self.shared.debug_data),
                ("cccsload", _) => bytemuck::bytes_of_mut(&mut self.shared.weight_address),
                _ => panic!("unknown place {place}"),
            };
            target[..bytes.len()].copy_from_slice(&bytes);
        }
        self
    }
}

fn difference(case: &Case, code: &Code, engine: &dyn Engine) -> Option<String> {
    let registers = std::array::from_fn(|index| (Thread::WRITABLE >> index & 1) * 0x5a5a_5a5a);
    let thread = Thread { registers, pc: BASE, id: case.id, ..Thread::default() };
    let blank = State {
        thread,
        shared: Shared::new(case.arch, 9),
        memory: vec![0; SIZE as usize],
        stop: "Trap(15)".into(),
    };
    let mut state = blank.with(case.before);
    let expected = state.clone().with(case.after);
    let memory = Memory::new(state.memory.first_chunk_mut().unwrap());
    let stop =
        engine.run(&mut Cpu::new(&mut state.thread, &mut state.shared, memory, code), 1 << 20);
    let thread = Thread { pc: BASE, clock: 0, repeat: Repeat::default(), ..state.thread };
    let stopped_as_expected =
        stop.as_ref().is_ok_and(|stop| format!("{stop:?}").contains(&expected.stop));
    let same = stopped_as_expected
        && (&thread, &state.shared, &state.memory)
            == (&expected.thread, &expected.shared, &expected.memory);
    (!same).then(|| {
        format!("{}\n  {stop:?}, {:x?}, {:x?}", case.line, &thread.registers[..24], thread.unit)
    })
}

#[test]
fn every_case_holds_on_both_engines() {
    let failures: Vec<_> = cases()
        .filter_map(|case| {
            let code = Arc::new(Code::new(&case.image, case.arch));
            difference(&case, &code, &Interpreter)
                .or_else(|| difference(&case, &code, &Lockstep::new(code.clone(), &case.image)))
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_row_of_the_instruction_table_has_a_case() {
    let mut covered = BTreeSet::new();
    for case in cases() {
        let (_end_marker, words) = case.image.code.as_chunks().0.split_last().unwrap();
        covered.extend(
            words
                .iter()
                .filter_map(|word| Instruction::decode(u32::from_le_bytes(*word)))
                .map(|one| one.form.bits),
        );
    }
    let missing: Vec<_> =
        Form::all().filter(|form| !covered.contains(&form.bits)).map(Form::syntax).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
