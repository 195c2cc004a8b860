//! The reference engine: one group at a time.

use crate::code::Action;
use crate::{Bytes, Cpu, Exception, Group, Outcome, Phase, Port, Stop, Thread, Tile, Wait, fetch};
use tremula_isa::{Context, memory_map};

/// Where a supervisor vertex returns to. It is the last word that can hold code.
pub(crate) const RETURN_ADDRESS: u32 = memory_map::INTERLEAVED_BASE - 4;

/// A way to run tile code. All give the same results and the same cycles.
pub trait Engine {
    /// Runs until the context stops, or reaches a [`Transfer::YieldPoint`] at or after `deadline`.
    /// An error describes a fault of the engine itself.
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String>;

    /// Issues one group, for contexts that alternate.
    fn step(&self, cpu: &mut Cpu) -> Result<Stop, String> {
        Ok(cpu.step().err().unwrap_or(Stop::Yield))
    }

    /// Does what [`Tile::speculate`] does, for a `phase` that has this engine.
    fn compute(&self, tile: &mut Tile, memory: &mut Bytes, phase: &Phase) -> Outcome {
        tile.speculate(memory, phase)
    }
}

/// The engine that defines what is right.
pub struct Interpreter;

impl Engine for Interpreter {
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        Ok(cpu.interpret(deadline, |cpu| cpu.step()))
    }
}

/// How a context came to its next group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// By falling through.
    Next,
    /// From the end of a `rpt` body.
    Repeat,
    /// By a forward branch.
    Forward,
    /// By a backward branch, a call or a jump to a register.
    YieldPoint,
}

impl<'a> Cpu<'a> {
    /// The group at `pc`, if it is still as it was loaded.
    #[inline(always)]
    fn loaded_group(&self, pc: u32) -> Option<&'a Result<Group, Exception>> {
        let context = self.thread.context();
        self.code.group(pc, context).filter(|_| !self.shared.patches.affect(pc, context))
    }

    /// Does what [`Engine::run`] does, with `step` to issue each group.
    #[inline(always)]
    pub fn interpret(
        &mut self,
        deadline: u64,
        mut step: impl FnMut(&mut Self) -> Result<Transfer, Stop>,
    ) -> Stop {
        loop {
            match step(self) {
                Ok(Transfer::YieldPoint) if self.thread.clock >= deadline => return Stop::Yield,
                Ok(_) => {}
                Err(stop) => return stop,
            }
        }
    }

    /// Gives `action` its effects, but for those on the clock and the flow of control.
    pub fn execute_alone(&mut self, action: &Action) -> Result<(), Stop> {
        (action.run)(self, &action.operands)
    }

    /// Issues one group. After an exception the context is as it was.
    #[inline(always)]
    pub fn step(&mut self) -> Result<Transfer, Stop> {
        match self.loaded_group(self.thread.pc) {
            Some(group) => self.retire(group.as_ref().map_err(|raised| *raised)?),
            None => self.step_from_memory(),
        }
    }

    /// Whether translated code may run. It knows neither of new patches nor of the fabric.
    #[inline(always)]
    pub fn may_leave_interpreter(&self) -> bool {
        !self.memory.has_new_patch
            && (self.thread.id != Thread::SUPERVISOR || self.shared.port.attention == Port::QUIET)
    }

    /// Whether [`Cpu::step`] would only pause for the fabric.
    pub fn is_about_to_pause(&self) -> bool {
        self.is_behind_fabric()
            && self.thread.pc != RETURN_ADDRESS
            && self.decode_from_memory().is_ok_and(|group| group.awaits_fabric)
    }

    /// No word may arrive while a worker runs, so then there is nothing to wait for.
    #[inline(always)]
    fn is_behind_fabric(&self) -> bool {
        self.thread.clock >= self.shared.port.attention && self.shared.active == 0
    }

    /// Whether it is a supervisor whose vertex has ended.
    #[inline]
    pub fn is_returning(&self) -> bool {
        (self.thread.pc, self.thread.context()) == (RETURN_ADDRESS, Context::Supervisor)
    }

    #[inline(never)]
    fn step_from_memory(&mut self) -> Result<Transfer, Stop> {
        if self.is_returning() {
            return Err(Stop::Return);
        }
        self.data_floor = memory_map::INTERLEAVED_BASE;
        if let Some(group) = self.common_group() {
            self.note_fetch(group.size.into())?;
            return self.retire(group);
        }
        let group = self.decode_from_memory();
        let size = group.as_ref().map_or(4, |group| group.size);
        self.note_fetch(size.into())?;
        self.retire(&group?)
    }

    #[inline(always)]
    fn common_group(&self) -> Option<&'static Group> {
        (self.thread.id == Thread::SUPERVISOR).then_some(())?;
        fetch::common_group(self.memory.bytes, self.thread.pc, self.code)
    }

    fn decode_from_memory(&self) -> Result<Group, Exception> {
        fetch::group(self.memory.bytes, self.thread.pc, self.code, self.thread.context())
    }

    #[inline(always)]
    fn retire(&mut self, group: &Group) -> Result<Transfer, Stop> {
        let (pc, repeating) = (self.thread.pc, self.thread.repeat.count != 0);
        if repeating && !group.repeatable {
            return Err(Exception::InRepeat.into());
        } else if group.awaits_fabric && self.is_behind_fabric() {
            return Err(Stop::Pause(Wait::Fabric));
        }
        let outcome = self.execute(group);
        if let Err(stop @ (Stop::Raise(_) | Stop::Wait | Stop::Pause(_))) = outcome {
            return Err(stop);
        }
        self.thread.clock += u64::from(group.cycles);
        self.thread.pc = self.next;
        outcome?;
        if self.target != 0 {
            self.land(self.target);
            let yields = group.always_yields || self.target <= pc;
            return Ok(if yields { Transfer::YieldPoint } else { Transfer::Forward });
        }
        if repeating && self.next == self.thread.repeat.end {
            self.thread.repeat.count -= 1;
            if self.thread.repeat.count != 0 {
                self.thread.pc = self.thread.repeat.first;
                return Ok(Transfer::Repeat);
            }
        }
        Ok(Transfer::Next)
    }

    /// Completes a jump to `target`.
    #[inline(always)]
    pub fn land(&mut self, target: u32) {
        self.thread.pc = target;
        let landing = match self.loaded_group(target) {
            Some(group) => group.as_ref().map_or(0, |group| group.landing),
            None => self.landing_from_memory(),
        };
        self.thread.clock += landing as u64;
    }

    #[inline(never)]
    fn landing_from_memory(&self) -> i8 {
        match self.thread.pc {
            RETURN_ADDRESS => crate::timing::SUPERVISOR_JUMP,
            _ => match self.common_group() {
                Some(group) => group.landing,
                None => self.decode_from_memory().map_or(0, |group| group.landing),
            },
        }
    }

    /// Gives `group` its effects, but for those on the clock and the flow of control.
    #[inline(always)]
    fn execute(&mut self, group: &Group) -> Result<(), Stop> {
        (self.next, self.target) = (self.thread.pc + u32::from(group.size), 0);
        match &group.aux {
            None => (group.first.run)(self, &group.first.operands),
            Some(aux) => self.execute_bundle(group, aux),
        }
    }

    /// Gives the aux instruction of `group`, which must have one, its effects, as if it stood alone.
    pub fn execute_aux(&mut self, group: &Group) -> Result<(), Stop> {
        let aux = group.aux.as_ref().unwrap_or(&group.first);
        (aux.run)(self, &aux.operands)
    }

    /// Both halves read the old registers, and neither writes any if one of them raises.
    fn execute_bundle(&mut self, group: &Group, aux: &Action) -> Result<(), Stop> {
        let (before, repeat) = (self.thread.registers, self.thread.repeat);
        (group.first.run)(self, &group.first.operands)?;
        let after_main = self.thread.registers;
        self.thread.registers[Thread::AUX..][..8].copy_from_slice(&before[Thread::AUX..][..8]);
        if let Err(stop) = (aux.run)(self, &aux.operands) {
            self.thread.registers[..Thread::AUX].copy_from_slice(&before[..Thread::AUX]);
            self.thread.repeat = repeat;
            return Err(stop);
        }
        let mut loaded = group.loaded;
        while loaded != 0 {
            let register = Thread::AUX + loaded.trailing_zeros() as usize;
            self.thread.registers[register] = after_main[register];
            loaded &= loaded - 1;
        }
        Ok(())
    }
}
