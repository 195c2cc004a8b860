//! Follows a phase as the interpreter runs it, with a symbol for each register and word of memory.
//!
//! Data becomes a graph. What steers the phase is *demanded* of that graph, and becomes a number.

use super::areas::Areas;
use super::input::{CONTEXTS, Input, WEIGHT_ADDRESS, WEIGHTS, in_context};
use super::listing::{Position, first_alike, is_of_code};
use super::numbers::{Number, Numbers, Step};
use crate::vector::lanewise;
use crate::widen::graph::{
    Graph, Mode, Node, Operation, QUARTER_MODE, SLOTS, Word, offset_of_slot,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::array::from_fn;
use std::cell::RefCell;
use tremula_image::{Launch, LaunchKind};
use tremula_isa::access::{LINK_REGISTER, STACK_POINTER, plain};
use tremula_isa::{Arch, Instruction, Issue, Op, Traits, WORKERS, csr, members, packed};
use tremula_tile::{Bytes, Cpu, Engine, FloatUnit, Shared, Stop, Thread, word_at};

/// A phase that needs more steps is steered by its data.
const MOST_STEPS: usize = 1 << 14;
/// So is one that demands the end of a longer chain of operations.
pub const MOST_DEPTH: usize = 48;

/// What a node depends on besides its operands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Setting {
    /// For the matrix unit, an index into [`Recording::weight_sets`].
    pub weights: usize,
    pub quarter_mode: u32,
    pub nan_on_overflow: bool,
    /// Whether some flag would trap, so that a replay needs all its numbers to be ordinary.
    pub traps: bool,
}

pub struct Context {
    /// While it issues, these two are in the graph.
    pub slots: Box<[Word; SLOTS]>,
    open: [Option<usize>; 2],
    /// The three addresses that each pair of registers was last given.
    pub packed: [[Word; 3]; 8],
    /// The registers that still hold those. Their slots are worked out only when they are read.
    pub implied: u32,
    /// The state that a `runall` has given it.
    state: Option<Number>,
    is_running: bool,
    /// The first launch with the entry of the last that it has worked for, and the same for its last `rpt`.
    pub launch: Option<usize>,
    pub repeated_for: Option<usize>,
    pub draws: usize,
}

/// A word of memory that the phase stores to.
pub struct Stored {
    pub first: u32,
    pub last: Word,
}

/// The main and the aux instruction of a group, and the registers that it reads and writes.
type Decoded = ([Option<Instruction>; 2], u32, u32);

pub struct Recording {
    pub graph: Graph,
    /// For each node.
    pub settings: Vec<Setting>,
    pub numbers: Numbers,
    pub areas: Areas,
    pub contexts: [Context; CONTEXTS],
    /// By address.
    pub stores: FxHashMap<u32, Stored>,
    pub weights: [Word; 128],
    pub weight_address: Word,
    /// The weights that the matrix unit has used. Unless they have changed since, the last are its own.
    pub weight_sets: Vec<[Word; 128]>,
    has_new_weights: bool,
    /// The context that issues.
    pub id: usize,
    demanded: FxHashMap<Word, Number>,
    decoded: FxHashMap<u32, Decoded>,
    pub positions: FxHashSet<Position>,
    /// The entry of each launch.
    entries: Vec<u32>,
}

/// The interpreter, which halts at what it cannot record. Contexts must alternate after every group.
pub struct Recorder<'a> {
    pub recording: RefCell<Recording>,
    pub launches: &'a [Launch],
}

impl Engine for Recorder<'_> {
    fn run(&self, cpu: &mut Cpu, _: u64) -> Result<Stop, String> {
        self.step(cpu)
    }

    fn step(&self, cpu: &mut Cpu) -> Result<Stop, String> {
        let recording = &mut *self.recording.borrow_mut();
        let stop =
            recording.follow(cpu, self.launches).map(|()| cpu.step().err().unwrap_or(Stop::Yield));
        recording.contexts[recording.id].is_running &=
            !matches!(stop, Some(Stop::Exit(_) | Stop::Return));
        Ok(match stop {
            Some(
                usual @ (Stop::Yield
                | Stop::Exit(_)
                | Stop::Return
                | Stop::Run
                | Stop::RunAll
                | Stop::SyncLocal),
            ) => usual,
            _ => Stop::Halt,
        })
    }
}

/// The pair of registers to which `main` gives packed addresses, as a set.
fn packed_registers(main: &Instruction) -> u32 {
    match packed::accesses(main.op()) {
        Some(_) => 3 << main.register(main.form.operands.len() - 3),
        None if main.op() == Op::Tapack => 3 << main.register(0),
        None => 0,
    }
}

/// Those of the registers that `main` `reads` whose bits it needs, and not just the addresses in them.
fn plainly_read(main: &Instruction, reads: u32) -> u32 {
    packed::accesses(main.op()).map_or(reads, |_| 1 << main.register(main.form.operands.len() - 2))
}

impl Recording {
    pub fn new(arch: Arch, launches: &[Launch]) -> Recording {
        let context = |id: usize| Context {
            slots: Box::new(from_fn(|slot| {
                Input::State(in_context(id, offset_of_slot(slot))).into()
            })),
            open: [None; 2],
            packed: [[Word::Constant(0); 3]; 8],
            implied: 0,
            state: None,
            is_running: false,
            launch: None,
            repeated_for: None,
            draws: 0,
        };
        Recording {
            graph: Graph::new(Mode { is_recorded: true, ..Mode::of(arch) }),
            settings: Vec::new(),
            numbers: Numbers::new(),
            areas: Areas::default(),
            contexts: from_fn(context),
            stores: FxHashMap::default(),
            weights: from_fn(|index| Input::State(WEIGHTS + 4 * index).into()),
            weight_address: Input::State(WEIGHT_ADDRESS).into(),
            weight_sets: Vec::new(),
            has_new_weights: true,
            id: 0,
            demanded: FxHashMap::default(),
            decoded: FxHashMap::default(),
            positions: FxHashSet::default(),
            entries: launches.iter().map(|launch| launch.entry).collect(),
        }
    }

    /// Lets `action` work on the graph as the context `id`.
    pub fn as_context<T>(&mut self, id: usize, action: impl FnOnce(&mut Self) -> T) -> T {
        let swap = |all: &mut Self| {
            std::mem::swap(&mut all.graph.slots, &mut all.contexts[id].slots);
            std::mem::swap(&mut all.graph.open, &mut all.contexts[id].open);
        };
        self.id = id;
        swap(self);
        let result = action(self);
        swap(self);
        result
    }

    /// Follows the group that is about to issue, unless no tape could stand for it.
    fn follow(&mut self, cpu: &Cpu, launches: &[Launch]) -> Option<()> {
        let (thread, unit) = (&*cpu.thread, &cpu.thread.unit);
        (self.numbers.results.len() < MOST_STEPS).then_some(())?;
        let ([main, aux], reads, writes) = *self.decoded.entry(thread.pc).or_insert_with(|| {
            let halves =
                cpu.code.issue(thread.pc, thread.context()).map_or([None; 2], Issue::halves);
            let all = |of: fn(&Instruction) -> u32| {
                halves.iter().flatten().fold(0, |all, one| all | of(one))
            };
            (halves, all(Instruction::reads), all(Instruction::writes))
        });
        (main.or(aux).is_some() || cpu.is_returning()).then_some(())?;
        self.graph.mode.is_stochastic = unit.control & FloatUnit::STOCHASTIC != 0;
        self.as_context(thread.id as usize, |all| {
            if !all.contexts[all.id].is_running {
                all.start(cpu, launches);
            }
            if !cpu.is_returning() {
                let launch = all.contexts[all.id].launch?;
                let offset = thread.pc.wrapping_sub(all.entries[launch]);
                all.positions.insert(Position { launch, offset, context: thread.context() });
            }
            all.graph.slots[QUARTER_MODE] = Word::Constant(unit.quarter_mode());
            all.work_out(main.as_ref().map_or(0, |main| plainly_read(main, reads)));
            main.map_or(Some(()), |main| all.main(cpu, &main))?;
            aux.map_or(Some(()), |aux| all.aux(cpu, &aux))?;
            all.graph.end_bundle();
            all.contexts[all.id].implied &= !writes | main.as_ref().map_or(0, packed_registers);
            all.note_nodes(unit);
            Some(())
        })
    }

    /// Follows what the scheduler has given a context that starts.
    fn start(&mut self, cpu: &Cpu, launches: &[Launch]) {
        let (launch, registers) = (launches[cpu.launch], &cpu.thread.registers);
        let top = if self.id == WORKERS { STACK_POINTER } else { Thread::WORKER_BASE };
        let own = self.numbers.add(Step::State(cpu.launch), launch.state);
        self.graph.slots[top] =
            Input::Number(self.numbers.add(Step::Stack(self.id), registers[top])).into();
        let context = &mut self.contexts[self.id];
        (context.is_running, context.launch) = (true, Some(first_alike(launches, cpu.launch)));
        if self.id == WORKERS {
            self.graph.slots[0] = Input::Number(own).into();
            self.graph.slots[LINK_REGISTER] = Word::Constant(registers[LINK_REGISTER]);
            context.implied &= !(1 | 1 << LINK_REGISTER | 1 << STACK_POINTER);
            return;
        }
        let state = context.state.take().or((launch.kind != LaunchKind::Supervisor).then_some(own));
        let state = state.unwrap_or(Number::constant(registers[Thread::VERTEX_BASE]));
        self.graph.slots[Thread::VERTEX_BASE] =
            self.with(Op::And, Input::Number(state).into(), Thread::VERTEX_BASE_BITS);
    }

    /// An `address` in the code that runs for `launch`.
    pub fn in_code(&mut self, launch: usize, address: u32) -> Number {
        let entry = self.entries[launch];
        self.numbers.add(Step::Entry(launch), entry).plus(address.wrapping_sub(entry))
    }

    /// Pins where in the vertex's code an operand points, or else that it ends the vertex.
    fn pin_target(&mut self, cpu: &Cpu, instruction: &Instruction, index: usize) -> Option<()> {
        let mut target = self.number(cpu, instruction, index)?;
        if cpu.code.index(self.numbers.value(target)).is_some() {
            let launch = self.contexts[self.id].launch?;
            let entry = self.in_code(launch, self.entries[launch]);
            target = self.numbers.integer(Op::Sub, [target, entry]);
        }
        self.numbers.pin(target);
        Some(())
    }

    /// Gives the new nodes their settings, and their random bits.
    pub fn note_nodes(&mut self, unit: &FloatUnit) {
        for node in &mut self.graph.nodes[self.settings.len()..] {
            let mut weights = 0;
            match node.operation {
                Operation::Matrix(..) => {
                    self.weight_sets
                        .extend(std::mem::take(&mut self.has_new_weights).then_some(self.weights));
                    weights = self.weight_sets.len() - 1;
                }
                Operation::Draw(_) => {
                    let first = 4 * self.contexts[self.id].draws;
                    let drawn = |word: usize| Input::Drawn(self.id, first + word).into();
                    node.operands = [0, 2].map(|word| vec![drawn(word), drawn(word + 1)]);
                    self.contexts[self.id].draws += 1;
                }
                Operation::Lanewise(..) => {}
            }
            let nan_on_overflow = unit.control & FloatUnit::NAN_ON_OVERFLOW != 0;
            self.settings.push(Setting {
                weights,
                quarter_mode: unit.quarter_mode(),
                nan_on_overflow,
                traps: unit.control & FloatUnit::TRAPS != 0,
            });
        }
    }

    /// No step of the matrix unit may join one that had other weights.
    pub fn change_weights(&mut self) {
        self.has_new_weights = true;
        self.contexts.iter_mut().for_each(|context| context.open = [None; 2]);
    }

    /// `word` as a number, if it comes from memory by a chain of at most `depth` operations on integers.
    pub fn demand(&mut self, memory: &Bytes, word: Word, depth: usize) -> Option<Number> {
        match Input::of(word) {
            Ok(Input::Number(number)) => Some(number),
            Ok(Input::Memory(address)) => {
                let at = self.numbers.value(address);
                let first =
                    self.stores.get(&at).map_or(word_at(memory, at), |word| Some(word.first))?;
                Some(self.numbers.add(Step::Load(address), first))
            }
            Ok(Input::State(_) | Input::Drawn(..)) => None,
            Err(_) if let Some(number) = self.demanded.get(&word) => Some(*number),
            Err((node, index)) => {
                let Node { operation: Operation::Lanewise(kernel, _), operands, .. } =
                    &self.graph.nodes[node]
                else {
                    return None;
                };
                (kernel.word.is_some() && depth > 0).then_some(())?;
                let (kernel, [x, y]) = (*kernel, operands.each_ref().map(|words| words[index]));
                let operands =
                    [self.demand(memory, x, depth - 1)?, self.demand(memory, y, depth - 1)?];
                let number = self.numbers.apply(&kernel, operands)?;
                self.demanded.insert(word, number);
                Some(number)
            }
        }
    }

    pub fn operand(&self, instruction: &Instruction, index: usize) -> Word {
        match instruction.form.operands[index].kind.registers() {
            0 => Word::Constant(instruction.values[index]),
            _ => self.graph.register(instruction.register(index)),
        }
    }

    /// Demands an operand, whose register then holds the number.
    pub fn number(&mut self, cpu: &Cpu, instruction: &Instruction, index: usize) -> Option<Number> {
        let word = self.operand(instruction, index);
        let number = self.demand(cpu.memory.bytes, word, MOST_DEPTH)?;
        if !matches!(word, Word::Constant(_)) {
            self.graph.slots[instruction.register(index)] = Input::Number(number).into();
        }
        Some(number)
    }

    pub fn pinned(&mut self, cpu: &Cpu, instruction: &Instruction, index: usize) -> Option<u32> {
        self.number(cpu, instruction, index).map(|number| self.numbers.pin(number))
    }

    /// A number if both operands are, and otherwise a node.
    pub fn integer(&mut self, kernel: lanewise::Kernel, [x, y]: [Word; 2]) -> Word {
        if let (Ok(Input::Number(x)), Ok(Input::Number(y))) = (Input::of(x), Input::of(y))
            && let Some(number) = self.numbers.apply(&kernel, [x, y])
        {
            return Input::Number(number).into();
        }
        self.graph.apply(kernel, &[x], &[y])[0]
    }

    fn main(&mut self, cpu: &Cpu, main: &Instruction) -> Option<()> {
        use Op::*;
        let (op, is_worker, launch) =
            (main.op(), self.id < WORKERS, self.contexts[self.id].launch?);
        if let Some(plain) = plain(main) {
            return self.plain(cpu, main, plain);
        } else if let Some(accesses) = packed::accesses(op) {
            return self.paced(cpu, main, accesses);
        }
        let result = match op {
            Tapack => {
                self.pack(main.register(0), [1, 2, 3].map(|index| self.operand(main, index)));
                return Some(());
            }
            Ld64putcs => return self.load_weights(cpu, main.values[0], 8),
            Ld128putcs => return self.load_weights(cpu, main.values[0], 16),
            // Any but a local one ends the recording.
            Bri | Sync => return Some(()),
            Br => return self.pin_target(cpu, main, 0),
            Brz | Brnz | Brneg | Brpos | Exitz | Exitnz | Exitneg | Exitpos => {
                return self.pinned(cpu, main, 0).map(drop);
            }
            Rpt => {
                if self.pinned(cpu, main, 0)? & 0xffff != 0 {
                    self.contexts[self.id].repeated_for = Some(launch);
                }
                return Some(());
            }
            Run => return self.pin_target(cpu, main, 0).and(self.pinned(cpu, main, 1)).map(drop),
            Runall => return self.run_all(cpu, main),
            Put if !is_worker && main.values[0] == csr::CCCSLOAD => {
                self.weight_address =
                    self.with(Op::And, self.operand(main, 1), Shared::WEIGHT_ADDRESS_BITS);
                return Some(());
            }
            Put if !is_worker
                && matches!(main.values[0], csr::FP_ICTL | csr::FP_INFMT | csr::FP_ISCL) =>
            {
                return self.pinned(cpu, main, 1).map(drop);
            }
            Get => match (is_worker, main.values[1]) {
                (true, csr::WSR) => Word::Constant(cpu.thread.id),
                (true, csr::VERTEX_BASE) => self.graph.slots[Thread::VERTEX_BASE],
                (true, csr::WORKER_BASE) => self.graph.slots[Thread::WORKER_BASE],
                (false, csr::CCCSLOAD) => self.weight_address,
                (false, csr::FP_ICTL) => Word::Constant(cpu.shared.initial_control),
                (false, csr::FP_INFMT) => Word::Constant(cpu.shared.initial_formats),
                (false, csr::FP_ISCL) => Word::Constant(cpu.shared.initial_scale),
                _ => return None,
            },
            Brnzdec => Word::Constant(self.pinned(cpu, main, 0)?.wrapping_sub(1)),
            Call => Input::Number(
                self.in_code(launch, cpu.thread.pc + if main.bundled { 8 } else { 4 }),
            )
            .into(),
            Setzi if is_of_code(cpu.code, main.values[1]) => {
                Input::Number(self.in_code(launch, main.values[1])).into()
            }
            Setzi | Atom => self.operand(main, 1),
            Or if self.operand(main, 2) == Word::Constant(0) => self.operand(main, 1),
            Movz => match Input::of(self.operand(main, 1)) {
                Ok(Input::Number(tested)) => {
                    let moves = self.numbers.pin(tested) != 0;
                    self.operand(main, if moves { 2 } else { 0 })
                }
                _ => return self.graph.arithmetic(main),
            },
            _ if main.form.traits.intersects(Traits::LOAD | Traits::STORE) => return None,
            _ => {
                let (kernel, last) = (lanewise::of(op)?, main.form.operands.len() - 1);
                self.integer(kernel, [self.operand(main, 1), self.operand(main, last)])
            }
        };
        self.graph.write(main.register(0), [result]);
        Some(())
    }

    fn run_all(&mut self, cpu: &Cpu, main: &Instruction) -> Option<()> {
        self.pin_target(cpu, main, 0)?;
        let state = self.number(cpu, main, 1)?;
        // It faults unless that is aligned.
        let low_bits = self.numbers.integer(Op::And, [state, Number::constant(3)]);
        self.numbers.pin(low_bits);
        for (worker, context) in (0..).zip(&mut self.contexts[..WORKERS]) {
            context.state = Some(state.plus(4 * main.values[2] * worker));
        }
        Some(())
    }

    /// Gives their slots to those of `registers` that hold packed addresses.
    pub fn work_out(&mut self, registers: u32) {
        for register in members(registers & self.contexts[self.id].implied) {
            self.graph.slots[register] = self.packed_word(register);
        }
    }
}
