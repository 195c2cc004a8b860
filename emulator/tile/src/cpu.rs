//! One context while it runs, and how instructions reach its registers.

use crate::{Code, Exception, Memory, Shared, Thread, Wait};
use tremula_isa::{Instruction, Kind, MAX_OPERANDS, Op, Traits, memory_map};

/// Why a context is no longer running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Its quantum is spent.
    Yield,
    /// Its next group reaches a contested word, and other contexts must first catch up.
    Wait,
    /// A worker exited, with this status.
    Exit(bool),
    /// The supervisor returned from a vertex.
    Return,
    /// The supervisor issued `run`.
    Run,
    /// The supervisor issued `runall`.
    RunAll,
    /// The supervisor waits for its workers.
    SyncLocal,
    /// It has issued a `sync` that waits for them, and then for something beyond the tile.
    Sync(Wait),
    /// It must wait before it issues its next group.
    Pause(Wait),
    /// The instruction at the context's `pc` did not complete.
    Raise(Exception),
    /// An observer will not let it issue.
    Halt,
}

impl From<Exception> for Stop {
    fn from(exception: Exception) -> Stop {
        Stop::Raise(exception)
    }
}

/// The operands of the last `run` or `runall`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Request {
    pub entry: u32,
    pub state: u32,
    pub stride: u32,
}

/// All that a running context can reach.
pub struct Cpu<'a> {
    /// Its own state.
    pub thread: &'a mut Thread,
    /// The state of its tile.
    pub shared: &'a mut Shared,
    /// The memory of its tile.
    pub memory: Memory<'a>,
    /// The code that was loaded.
    pub code: &'a Code,
    /// The index of the launch that it works for.
    pub launch: usize,
    /// How often the tile has waited for all its workers in this phase.
    pub barriers: u32,
    /// From here on, an access cannot conflict with a fetch.
    pub(crate) data_floor: u32,
    /// The address after the group that is executing.
    pub(crate) next: u32,
    /// Where that group jumps, or zero.
    pub(crate) target: u32,
    pub(crate) request: Request,
}

impl<'a> Cpu<'a> {
    /// `thread`, ready to run.
    pub fn new(
        thread: &'a mut Thread,
        shared: &'a mut Shared,
        memory: Memory<'a>,
        code: &'a Code,
    ) -> Self {
        let data_floor = code.data_floor();
        Cpu {
            thread,
            shared,
            memory,
            code,
            launch: 0,
            barriers: 0,
            data_floor,
            next: 0,
            target: 0,
            request: Request::default(),
        }
    }

    /// The word in operand `index`, be it a register or the immediate.
    #[inline(always)]
    pub(crate) fn word(&self, operands: &Operands, index: usize) -> u32 {
        let register = self.thread.registers[operands.registers[index] as usize % 32];
        if operands.immediate_at as usize == index { operands.immediate } else { register }
    }

    /// The `words` registers of operand `index`, lane 0 lowest, with any broadcast applied.
    #[inline(always)]
    pub(crate) fn vector(&self, operands: &Operands, index: usize, words: usize) -> u128 {
        let first = operands.registers[index] as usize;
        let register = |offset: usize| self.thread.registers[(first + offset) % 32];
        let word = |offset: usize| match operands.broadcast {
            Broadcast::Word if index == 1 => register(0),
            Broadcast::Low if index == 1 => (register(0) & 0xffff) * 0x1_0001,
            Broadcast::High if index == 1 => (register(0) >> 16) * 0x1_0001,
            _ => register(offset),
        };
        (0..words).fold(0, |all, offset| all | u128::from(word(offset)) << (32 * offset))
    }

    #[inline(always)]
    pub(crate) fn set_word(&mut self, operands: &Operands, index: usize, value: u32) {
        self.set_register(operands.registers[index] as usize, value);
    }

    #[inline(always)]
    pub(crate) fn set_vector(
        &mut self,
        operands: &Operands,
        index: usize,
        words: usize,
        value: u128,
    ) {
        for offset in 0..words {
            self.set_register(
                operands.registers[index] as usize + offset,
                (value >> (32 * offset)) as u32,
            );
        }
    }

    #[inline(always)]
    pub(crate) fn set_register(&mut self, register: usize, value: u32) {
        if Thread::keeps(register) {
            self.thread.registers[register % 32] = value;
        }
    }

    /// Checks `target`, as silicon does even for a branch that is not taken.
    #[inline(always)]
    pub(crate) fn jump_if(&mut self, taken: bool, target: u32) -> Result<(), Stop> {
        if !memory_map::is_executable(target) {
            return Err(Exception::InvalidTarget(target).into());
        }
        self.target = if taken { target } else { 0 };
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default)]
enum Broadcast {
    #[default]
    None,
    Word,
    Low,
    High,
}

/// An instruction's operands, ready for use. An exchange instruction reads its own from its word.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Operands {
    pub immediate: u32,
    /// Indices into [`Thread::registers`]. The body size of `rpt`, its second immediate, is here too.
    pub registers: [u8; MAX_OPERANDS],
    immediate_at: u8,
    /// Only the first source is ever broadcast.
    broadcast: Broadcast,
}

impl Operands {
    /// Whether operand `index` keeps what is loaded into it.
    #[inline(always)]
    pub fn keeps(&self, index: usize) -> bool {
        Thread::keeps(self.registers[index].into())
    }
}

impl From<&Instruction> for Operands {
    fn from(instruction: &Instruction) -> Operands {
        let mut operands = Operands { immediate_at: u8::MAX, ..Operands::default() };
        if instruction.form.traits.contains(Traits::EXCHANGE) {
            return operands;
        }
        for (index, (operand, value)) in instruction.operands().enumerate() {
            if operand.kind.registers() > 0 || (instruction.op(), index) == (Op::Rpt, 1) {
                let file = if operand.kind.is_aux() { Thread::AUX } else { 0 };
                operands.registers[index] = file as u8 + value as u8;
            } else {
                (operands.immediate_at, operands.immediate) =
                    (index as u8, instruction.target().unwrap_or(value));
            }
            match operand.kind {
                Kind::AWord => operands.broadcast = Broadcast::Word,
                Kind::ALow => operands.broadcast = Broadcast::Low,
                Kind::AHigh => operands.broadcast = Broadcast::High,
                _ => {}
            }
        }
        operands
    }
}
