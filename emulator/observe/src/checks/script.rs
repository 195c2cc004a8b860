//! Follows doubts through the passes of a widened loop.
//!
//! While each access loads words that are in doubt in the same way, doubts soon settle into taking
//! the same path on every pass. A few passes are followed with tokens for what they load, and the
//! rest are worked out from those. What that gives serves again when the loop next starts alike.

use super::checker::Checker;
use super::loaded::Loaded;
use super::shadow::{SOURCE, Shadow};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tremula_isa::members;
use tremula_jit::{Doubt, Passes};
use tremula_tile::{Cpu, Thread};

/// Loops that differ in more ways than this are followed anew.
const MOST_SCRIPTS: usize = 256;

/// A doubt, and how far its token moves on a pass.
type Moving = (Doubt, u64);

/// What a loop does with its tokens.
#[derive(Default)]
struct Script {
    /// For successive passes, each word that the first of them stores.
    stores: Vec<(Range<u32>, Vec<Moving>)>,
    /// Those that it writes, in the end.
    registers: Vec<Doubt>,
}

/// Those of one tile in one phase, by all that they depend on.
#[derive(Default)]
pub struct Scripts {
    known: FxHashMap<Vec<u64>, Script>,
    key: Vec<u64>,
}

/// The registers of a loop.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    /// Those that it reads before it writes them.
    pub live: u32,
    pub written: u32,
}

/// How far each token moves on a pass, if three successive states show that it always will.
fn steps([first, second, third]: &[Vec<Doubt>; 3]) -> Option<Vec<u64>> {
    let step = |((first, second), third): ((&Doubt, &Doubt), &Doubt)| {
        let is_like =
            |other: &Doubt| other.bits == third.bits && (other.why ^ third.why) & !SOURCE == 0;
        let step = third.why.checked_sub(second.why)?;
        (is_like(first) && is_like(second) && first.why + step == second.why).then_some(step)
    };
    first.iter().zip(second).zip(third).map(step).collect()
}

impl Checker<'_> {
    /// Returns whether all passes were alike.
    pub(super) fn follow_doubtful(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        registers: Registers,
        shadow: Shadow,
    ) -> bool {
        let (mut loaded, mut scripts) =
            (std::mem::take(&mut self.lists.loaded), std::mem::take(&mut self.scripts));
        loaded.gather(shadow, passes, &self.lists.merged);
        let Scripts { known, key } = &mut scripts;
        key.clear();
        key.extend([passes.body.start, passes.count].map(u64::from));
        loaded.describe(key);
        for register in members(registers.live) {
            let doubt = loaded.adopt(self.doubt(register));
            self.notes.doubts[register].set(doubt);
            key.extend([doubt.why, doubt.bits.into()]);
        }
        let is_even = loaded.alike(0..passes.count) == passes.count;
        let mut fresh = None;
        let script = match known.get(key).filter(|_| is_even) {
            Some(script) => script,
            None => fresh.insert(self.write_script(cpu, passes, &loaded, registers.written)),
        };
        for (range, doubts) in &script.stores {
            loaded.scatter(shadow, passes.sweeps, range.clone(), doubts);
        }
        for (register, doubt) in members(registers.written).zip(&script.registers) {
            self.notes.doubts[register].set(*doubt);
        }
        for register in members(registers.live | registers.written) {
            self.notes.doubts[register]
                .update(|doubt| Doubt { why: loaded.resolve(doubt.why), ..doubt });
        }
        if let Some(script) = fresh.filter(|_| is_even && known.len() < MOST_SCRIPTS) {
            known.insert(key.clone(), script);
        }
        (self.lists.loaded, self.scripts) = (loaded, scripts);
        is_even
    }

    fn write_script(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        loaded: &Loaded,
        written: u32,
    ) -> Script {
        cpu.thread.clock += cycles(cpu, cpu.thread.pc);
        let (mut script, mut states) = (Script::default(), <[Vec<Doubt>; 3]>::default());
        let (mut run, mut pass) = (0..0, 0);
        while pass < passes.count {
            if pass == run.end {
                run = pass..loaded.alike(pass..passes.count);
            }
            states.rotate_left(1);
            let start = cpu.thread.clock;
            self.follow_pass(cpu, passes, (loaded, pass), &mut states[2]);
            let stored = states[2].len();
            script
                .stores
                .push((pass..pass + 1, states[2].iter().map(|doubt| (*doubt, 0)).collect()));
            states[2].extend(members(written).map(|register| self.doubt(register)));
            pass += 1;
            if (run.start + 3..run.end).contains(&pass)
                && let Some(steps) = steps(&states)
            {
                let after = |passes: u32| {
                    states[2].iter().zip(&steps).map(move |(doubt, step)| {
                        (Doubt { why: doubt.why + u64::from(passes) * step, ..*doubt }, *step)
                    })
                };
                script.stores.push((pass..run.end, after(1).take(stored).collect()));
                for (register, (doubt, _)) in
                    members(written).zip(after(run.end - pass).skip(stored))
                {
                    self.notes.doubts[register].set(doubt);
                }
                cpu.thread.clock += u64::from(run.end - pass) * (cpu.thread.clock - start);
                pass = run.end;
            }
        }
        Script {
            registers: members(written).map(|register| self.doubt(register)).collect(),
            ..script
        }
    }

    /// Fills `state` with the doubt about each word that the pass stores.
    fn follow_pass(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        (loaded, pass): (&Loaded, u32),
        state: &mut Vec<Doubt>,
    ) {
        state.clear();
        let mut columns = loaded.loads.iter();
        for recipe in self.body(passes) {
            cpu.thread.pc = recipe.first.pc;
            let results = [Some(&recipe.first), recipe.second.as_ref()]
                .map(|half| half.map(|half| (half, self.results(cpu, half))));
            let reaches = || recipe.reaches.iter();
            let stored = reaches()
                .filter(|reach| reach.is_store)
                .flat_map(|store| members(store.registers()));
            state.extend(stored.map(|register| self.doubt(register)));
            results
                .into_iter()
                .flatten()
                .for_each(|(half, results)| self.set_results(half, results));
            for (load, (start, words)) in
                reaches().filter(|reach| !reach.is_store).zip(&mut columns)
            {
                for register in members(load.registers() & Thread::WRITABLE) {
                    let position = start + pass as usize * words + register - load.register;
                    self.notes.doubts[register].set(loaded.token(position));
                }
            }
            cpu.thread.clock += cycles(cpu, recipe.first.pc);
        }
    }
}

/// What the group at `pc` costs.
fn cycles(cpu: &Cpu, pc: u32) -> u64 {
    let group = cpu.code.group(pc, cpu.thread.context()).and_then(|group| group.as_ref().ok());
    group.map_or(0, |group| group.cycles.into())
}
