//! The engine that runs a tile under whichever observers want it.

use crate::checks::Checker;
use crate::debugger::{Debugger, Surroundings};
use crate::scene::Scene;
use crate::trace::Trace;
use std::cell::RefCell;
use tremula_jit::{Watched, Watcher};
use tremula_tile::{Bytes, Cause, Cpu, Engine, Outcome, Phase, Stop, Tile, Transfer};

pub struct Party<'a, 'b> {
    pub checker: Option<&'a mut Checker<'b>>,
    pub trace: Option<&'a mut Trace>,
    pub debugger: Option<&'a mut Debugger>,
}

pub struct Attendant<'a, 'b, 'c, 'd> {
    pub scene: Scene<'a>,
    pub party: RefCell<Party<'b, 'c>>,
    pub surroundings: Surroundings<'d>,
    /// Translations that call the checker, unless all is to be interpreted.
    pub jit: Option<&'a Watched>,
    /// Whether contexts alternate after every group.
    pub interleave: bool,
}

impl Attendant<'_, '_, '_, '_> {
    /// Does what [`Tile::compute`] does, and then again for the checker alone if that asks.
    pub fn compute(&self, tile: &mut Tile, memory: &mut Bytes, phase: &Phase) -> Outcome {
        let phase = Phase { engine: self, ..*phase };
        let may_rewind = self.party.borrow().checker.as_ref().is_some_and(|one| one.may_rewind());
        let before = may_rewind.then(|| Box::new(tile.clone()));
        let outcome = tile.compute(memory, &phase);
        let was_stopped = outcome.fault.as_ref().is_some_and(|one| one.cause == Cause::Interrupted);
        let mut party = self.party.borrow_mut();
        let rewinds =
            |_: &_| !was_stopped && party.checker.as_mut().is_some_and(|one| one.rewind(memory));
        let Some(before) = before.filter(rewinds) else { return outcome };
        (*tile, party.trace, party.debugger) = (*before, None, None);
        drop(party);
        tile.compute(memory, &phase)
    }

    fn issue(&self, party: &mut Party, cpu: &mut Cpu) -> Result<Transfer, Stop> {
        let Party { checker, trace, debugger } = party;
        debugger
            .iter_mut()
            .for_each(|debugger| debugger.before(&self.scene, cpu, self.surroundings));
        let mut step = |cpu: &mut Cpu| {
            checker.iter_mut().try_for_each(|checker| checker.follow(cpu))?;
            cpu.step()
        };
        match trace {
            Some(trace) => trace.record(&self.scene, cpu, step),
            None => step(cpu),
        }
    }

    fn attend(
        &self,
        cpu: &mut Cpu,
        run: impl FnOnce(&mut Party, &mut Cpu) -> Result<Stop, String>,
    ) -> Result<Stop, String> {
        let party = &mut *self.party.borrow_mut();
        party.checker.iter_mut().for_each(|checker| checker.switch_to(cpu));
        let stop = run(party, cpu)?;
        if matches!(stop, Stop::Exit(_) | Stop::Return) {
            party.checker.iter_mut().for_each(|checker| checker.leave());
            party.debugger.iter_mut().for_each(|debugger| debugger.leave(&self.scene, cpu));
        }
        Ok(stop)
    }
}

impl Engine for Attendant<'_, '_, '_, '_> {
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        if self.interleave {
            return self.step(cpu);
        }
        self.attend(cpu, |party, cpu| match (self.jit, party) {
            (Some(jit), Party { checker: Some(checker), trace: None, debugger: None }) => {
                checker.run(jit, cpu, deadline)
            }
            (_, party) => Ok(cpu.interpret(deadline, |cpu| self.issue(party, cpu))),
        })
    }

    fn step(&self, cpu: &mut Cpu) -> Result<Stop, String> {
        self.attend(cpu, |party, cpu| Ok(self.issue(party, cpu).err().unwrap_or(Stop::Yield)))
    }
}
