//! Runs each quantum on the interpreter and again on translated code, and compares.

use crate::engine::{Jit, Policy};
use crate::replay::{Replays, Tapes};
use std::collections::BTreeMap;
use std::sync::Arc;
use tremula_image::Image;
use tremula_isa::memory_map::BASE;
use tremula_tile::{Bytes, Cause, Code, Cpu, Engine, Fault, Interpreter, Outcome, Overwritten};
use tremula_tile::{Phase, Shared, Stop, Thread, Tile, word_at};

/// The engine that checks the JIT against the interpreter. It translates all code that runs.
pub struct Lockstep {
    checked: Box<dyn Engine + Send + Sync>,
    /// The same, able to stop at any group, for finding the first that differs.
    stepwise: Box<dyn Engine + Send + Sync>,
    replays: Replays,
}

/// A context before a quantum.
struct Start {
    thread: Thread,
    shared: Shared,
}

/// What the interpreter made of it.
struct Expected {
    thread: Thread,
    shared: Shared,
    /// The words that it stored.
    words: BTreeMap<u32, Option<u32>>,
    journal: Vec<Overwritten>,
}

impl Lockstep {
    /// An engine for `code`, which is that of `image`.
    pub fn new(code: Arc<Code>, image: &Image) -> Lockstep {
        Lockstep::of(|policy| Jit::with_policy(code.clone(), image, policy))
    }

    /// The same for [`Jit::portable`].
    pub fn portable(code: Arc<Code>, image: &Image) -> Lockstep {
        Lockstep::of(|policy| Jit::with_policy(code.clone(), image, policy).portable())
    }

    /// The same for [`Jit::sharing`].
    pub fn sharing(mut self, tapes: &Tapes) -> Lockstep {
        self.replays.tapes = tapes.clone();
        self
    }

    fn of(jit: impl Fn(Policy) -> Jit) -> Lockstep {
        Lockstep {
            checked: Box::new(jit(Policy::AtOnce)),
            stepwise: Box::new(jit(Policy::Stepwise)),
            replays: Replays::default(),
        }
    }

    /// Bisects the quantum for the first group after which the engines differ.
    fn locate(&self, cpu: &mut Cpu, start: &Start, end: u64) -> Result<Option<String>, String> {
        let mut probe = |cycle: u64| -> Result<(u32, Option<String>), String> {
            let mut last = cpu.thread.pc;
            let (expected, ()) = start.interpret(cpu, |cpu| {
                while cpu.thread.clock < cycle && {
                    last = cpu.thread.pc;
                    cpu.step().is_ok()
                } {}
            });
            self.stepwise.run(cpu, cycle)?;
            let difference = expected.difference(cpu);
            start.restore(cpu, &expected.journal);
            Ok((last, difference))
        };
        let (mut agrees, mut differs) = (start.thread.clock, end + 1);
        while differs - agrees > 1 {
            let middle = agrees.midpoint(differs);
            *(if probe(middle)?.1.is_some() { &mut differs } else { &mut agrees }) = middle;
        }
        let (pc, difference) = probe(differs)?;
        cpu.thread.pc = pc;
        Ok(difference.map(|difference| {
            format!("the engines first differ at this instruction: {difference}")
        }))
    }
}

impl Engine for Lockstep {
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        let start = Start { thread: cpu.thread.clone(), shared: cpu.shared.clone() };
        let (expected, expected_stop) = start.interpret(cpu, |cpu| Interpreter.run(cpu, deadline));
        let (expected_stop, stop) = (expected_stop?, self.checked.run(cpu, deadline)?);
        let stops_differ =
            (stop != expected_stop).then(|| differs("the reason to stop", expected_stop, stop));
        let Some(difference) = expected.difference(cpu).or(stops_differ) else { return Ok(stop) };
        start.restore(cpu, &expected.journal);
        let located = self.locate(cpu, &start, expected.thread.clock)?;
        Err(located.unwrap_or(format!(
            "the engines differ after the quantum that ends here: {difference}"
        )))
    }

    fn compute(&self, tile: &mut Tile, memory: &mut Bytes, phase: &Phase) -> Outcome {
        let replayed = self.replays.rehearse(tile, memory, phase);
        let outcome = tile.speculate(memory, phase);
        let Some((its_outcome, its_tile, its_memory)) =
            replayed.filter(|_| !outcome.is_cut_short())
        else {
            return outcome;
        };
        let difference = if *its_memory != *memory {
            let words = |address: &u32| [word_at(memory, *address), word_at(&its_memory, *address)];
            let address =
                (BASE..).step_by(4).find(|at| words(at)[0] != words(at)[1]).expect("one differs");
            differs(&format!("the word at {address:#x}"), words(&address)[0], words(&address)[1])
        } else if let Some((ours, theirs)) =
            tile.threads.iter().zip(&its_tile.threads).find(|both| both.0 != both.1)
        {
            differs("a context", ours, theirs)
        } else if (&outcome, &tile.shared) != (&its_outcome, &its_tile.shared) {
            differs("the tile", (&outcome, &tile.shared), (its_outcome, its_tile.shared))
        } else {
            return outcome;
        };
        let cause = Cause::Engine(format!("a replay of the compute set differs: {difference}"));
        let fault = Fault {
            cause,
            launch: 0,
            worker: None,
            pc: phase.launches[0].entry,
            cycle: outcome.end,
        };
        Outcome { fault: Some(Box::new(fault)), ..outcome }
    }
}

impl Start {
    /// Runs `interpret`, notes what it did, and undoes it.
    fn interpret<T>(&self, cpu: &mut Cpu, interpret: impl FnOnce(&mut Cpu) -> T) -> (Expected, T) {
        cpu.memory.journal = Some(Vec::new());
        let outcome = interpret(cpu);
        let journal = cpu.memory.journal.take().unwrap_or_default();
        let words = journal.iter().map(|old| (old.address, cpu.memory.word(old.address))).collect();
        let expected =
            Expected { thread: cpu.thread.clone(), shared: cpu.shared.clone(), words, journal };
        self.restore(cpu, &expected.journal);
        (expected, outcome)
    }

    fn restore(&self, cpu: &mut Cpu, journal: &[Overwritten]) {
        journal.iter().rev().for_each(|old| cpu.memory.set_word(old.address, old.word));
        (*cpu.thread, *cpu.shared) = (self.thread.clone(), self.shared.clone());
        cpu.memory.has_new_patch = false;
    }
}

fn differs(
    what: &str,
    interpreted: impl std::fmt::Debug,
    translated: impl std::fmt::Debug,
) -> String {
    format!(
        "{what} is {interpreted:x?} on the interpreter and {translated:x?} on the JIT (hexadecimal)"
    )
}

impl Expected {
    fn difference(&self, cpu: &Cpu) -> Option<String> {
        let (ours, theirs) = (&self.thread, &*cpu.thread);
        if let Some(index) = (0..ours.registers.len())
            .find(|&index| ours.registers[index] != theirs.registers[index])
        {
            let name = Thread::register_name(index);
            Some(differs(&name, ours.registers[index], theirs.registers[index]))
        } else if let Some((&address, word)) =
            self.words.iter().find(|(address, word)| cpu.memory.word(**address) != **word)
        {
            Some(differs(&format!("the word at {address:#x}"), word, cpu.memory.word(address)))
        } else if (ours.pc, ours.clock) != (theirs.pc, theirs.clock) {
            Some(differs("(pc, cycle)", (ours.pc, ours.clock), (theirs.pc, theirs.clock)))
        } else if ours != theirs {
            Some(differs("the context", ours, theirs))
        } else {
            (self.shared != *cpu.shared).then(|| differs("the tile", &self.shared, &cpu.shared))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tremula_isa::{Arch, memory_map};
    use tremula_tile::Memory;

    /// An interpreter that gets the second instruction of the code wrong.
    struct Faulty {
        stepwise: bool,
    }

    impl Engine for Faulty {
        fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
            while !self.stepwise || cpu.thread.clock < deadline {
                cpu.thread.registers[5] += u32::from(cpu.thread.pc == memory_map::BASE + 4);
                if let Err(stop) = cpu.step() {
                    return Ok(stop);
                }
            }
            Ok(Stop::Yield)
        }
    }

    #[test]
    fn names_the_first_instruction_and_register_that_differ() {
        let (nop, exit) = (0x19e0_0000_u32, 0x43f0_4000);
        let image = Image {
            code: [nop, nop, nop, nop, exit].map(u32::to_le_bytes).concat(),
            ..Image::default()
        };
        let (code, mut bytes) = (Code::new(&image, Arch::Ipu2), vec![0; memory_map::SIZE as usize]);
        let (mut thread, mut shared) =
            (Thread { pc: memory_map::BASE, ..Thread::default() }, Shared::new(Arch::Ipu2, 0));
        let mut cpu = Cpu::new(
            &mut thread,
            &mut shared,
            Memory::new(bytes.first_chunk_mut().unwrap()),
            &code,
        );
        let lockstep = Lockstep {
            checked: Box::new(Faulty { stepwise: false }),
            stepwise: Box::new(Faulty { stepwise: true }),
            replays: Replays::default(),
        };

        let report = lockstep.run(&mut cpu, 1000).unwrap_err();

        assert!(
            report.contains("first differ") && report.contains("$m5 is 0 on the interpreter and 1"),
            "{report}"
        );
        assert_eq!(thread.pc, memory_map::BASE + 4);
    }
}
