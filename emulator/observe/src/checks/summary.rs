//! Follows taints through the passes of a widened loop.
//!
//! While each access loads words that are tainted in the same way, taints soon settle into taking
//! the same path on every pass. A few passes are followed with tokens for what they load, and the
//! rest are worked out from those. What that gives serves again when the loop next starts alike.

use super::checker::Checker;
use super::loaded::Loaded;
use super::rule::Rule;
use super::shadow::{SOURCE, Shadow};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tremula_isa::members;
use tremula_jit::{Passes, Taint};
use tremula_tile::{Cpu, Thread};

/// Loops that differ in more ways than this are followed anew.
const MOST_SCRIPTS: usize = 256;

/// A taint, and how far its token moves on a pass.
type Moving = (Taint, u64);

/// What a loop does with its tokens.
#[derive(Default)]
struct LoopSummary {
    /// For successive passes, each word that the first of them stores.
    stores: Vec<(Range<u32>, Vec<Moving>)>,
    /// Those that it writes, in the end.
    registers: Vec<Taint>,
}

/// Those of one tile in one phase, by all that they depend on.
#[derive(Default)]
pub struct LoopSummaries {
    known: FxHashMap<Vec<u64>, LoopSummary>,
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
fn steps([first, second, third]: &[Vec<Taint>; 3]) -> Option<Vec<u64>> {
    let step = |((first, second), third): ((&Taint, &Taint), &Taint)| {
        let is_like = |other: &Taint| {
            other.bits == third.bits && (other.origin ^ third.origin) & !SOURCE == 0
        };
        let step = third.origin.checked_sub(second.origin)?;
        (is_like(first) && is_like(second) && first.origin + step == second.origin).then_some(step)
    };
    first.iter().zip(second).zip(third).map(step).collect()
}

impl Checker<'_> {
    /// Returns whether all passes were alike.
    pub(super) fn follow_tainted(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        registers: Registers,
        shadow: Shadow,
    ) -> bool {
        let (mut loaded, mut summaries) =
            (std::mem::take(&mut self.lists.loaded), std::mem::take(&mut self.summaries));
        loaded.gather(shadow, passes, &self.lists.merged);
        let LoopSummaries { known, key } = &mut summaries;
        key.clear();
        key.extend([passes.body.start, passes.count].map(u64::from));
        loaded.describe(key);
        for register in members(registers.live) {
            let taint = loaded.adopt(self.taint(register));
            self.notes.taints[register].set(taint);
            key.extend([taint.origin, taint.bits.into()]);
        }
        let is_even = loaded.alike(0..passes.count) == passes.count;
        let mut fresh = None;
        let summary = match known.get(key).filter(|_| is_even) {
            Some(summary) => summary,
            None => fresh.insert(self.write_script(cpu, passes, &loaded, registers.written)),
        };
        for (range, taints) in &summary.stores {
            loaded.scatter(shadow, passes.sweeps, range.clone(), taints);
        }
        for (register, taint) in members(registers.written).zip(&summary.registers) {
            self.notes.taints[register].set(*taint);
        }
        for register in members(registers.live | registers.written) {
            self.notes.taints[register]
                .update(|taint| Taint { origin: loaded.resolve(taint.origin), ..taint });
        }
        if let Some(summary) = fresh.filter(|_| is_even && known.len() < MOST_SCRIPTS) {
            known.insert(key.clone(), summary);
        }
        (self.lists.loaded, self.summaries) = (loaded, summaries);
        is_even
    }

    fn write_script(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        loaded: &Loaded,
        written: u32,
    ) -> LoopSummary {
        cpu.thread.clock += cycles(cpu, cpu.thread.pc);
        let (mut summary, mut states) = (LoopSummary::default(), <[Vec<Taint>; 3]>::default());
        let (mut run, mut pass) = (0..0, 0);
        while pass < passes.count {
            if pass == run.end {
                run = pass..loaded.alike(pass..passes.count);
            }
            states.rotate_left(1);
            let start = cpu.thread.clock;
            self.follow_pass(cpu, passes, (loaded, pass), &mut states[2]);
            let stored = states[2].len();
            summary
                .stores
                .push((pass..pass + 1, states[2].iter().map(|taint| (*taint, 0)).collect()));
            states[2].extend(members(written).map(|register| self.taint(register)));
            pass += 1;
            if (run.start + 3..run.end).contains(&pass)
                && let Some(steps) = steps(&states)
            {
                let after = |passes: u32| {
                    states[2].iter().zip(&steps).map(move |(taint, step)| {
                        (Taint { origin: taint.origin + u64::from(passes) * step, ..*taint }, *step)
                    })
                };
                summary.stores.push((pass..run.end, after(1).take(stored).collect()));
                for (register, (taint, _)) in
                    members(written).zip(after(run.end - pass).skip(stored))
                {
                    self.notes.taints[register].set(taint);
                }
                cpu.thread.clock += u64::from(run.end - pass) * (cpu.thread.clock - start);
                pass = run.end;
            }
        }
        LoopSummary {
            registers: members(written).map(|register| self.taint(register)).collect(),
            ..summary
        }
    }

    /// Fills `state` with the taint of each word that the pass stores.
    fn follow_pass(
        &mut self,
        cpu: &mut Cpu,
        passes: &Passes,
        (loaded, pass): (&Loaded, u32),
        state: &mut Vec<Taint>,
    ) {
        state.clear();
        let mut columns = loaded.loads.iter();
        for group_info in self.body(passes) {
            cpu.thread.pc = group_info.first.pc;
            let results = [Some(&group_info.first), group_info.second.as_ref()]
                .map(|half| half.map(|half| (half, self.results(cpu, half))));
            let reaches = || group_info.reaches.iter();
            let stored = reaches()
                .filter(|reach| reach.is_store)
                .flat_map(|store| members(store.registers()));
            state.extend(stored.map(|register| self.taint(register)));
            results
                .into_iter()
                .flatten()
                .for_each(|(half, results)| self.set_results(half, results));
            for (load, (start, words)) in
                reaches().filter(|reach| !reach.is_store).zip(&mut columns)
            {
                for register in members(load.registers() & Thread::WRITABLE) {
                    let position = start + pass as usize * words + register - load.register;
                    self.notes.taints[register].set(loaded.token(position));
                }
            }
            cpu.thread.clock += cycles(cpu, group_info.first.pc);
            if matches!(group_info.first.rule, Rule::Decides) {
                cpu.land(passes.body.start);
            }
        }
    }
}

/// What the group at `pc` costs.
fn cycles(cpu: &Cpu, pc: u32) -> u64 {
    let group = cpu.code.group(pc, cpu.thread.context()).and_then(|group| group.as_ref().ok());
    group.map_or(0, |group| group.cycles.into())
}
