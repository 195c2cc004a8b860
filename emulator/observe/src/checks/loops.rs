//! Checks the passes of a widened loop as ranges, and follows doubts through them.
//!
//! While each access loads words that are in doubt in the same way, doubts soon settle into taking
//! the same path on every pass. A few passes are followed with tokens for what they load, and the
//! rest are worked out from those.

use super::checker::Checker;
use super::follow::Why;
use super::loaded::Loaded;
use super::recipe::Recipe;
use super::rule::Rule;
use super::shadow::{DEFINED, SOURCE, Shadow, span};
use super::sweeps::{self, column, hull, ranges, while_holds};
use tremula_isa::members;
use tremula_jit::{Doubt, Passes};
use tremula_tile::{Bytes, Cpu, Thread};

/// Doubts are followed sooner in the ordinary translation through up to so many passes, or through
/// so many that make calls.
const FEW_PASSES: [u32; 2] = [128, 8];

/// What the passes that were last permitted need once they have run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    /// They meet no doubt.
    Plain,
    Doubtful,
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

impl<'a> Checker<'a> {
    fn body(&self, passes: &Passes) -> impl Iterator<Item = &'a Recipe> + use<'a> {
        let recipes = self.setting.recipes;
        passes.body.clone().step_by(8).map(|pc| recipes.at(pc).expect("it has been translated"))
    }

    /// How many passes there can be before one that needs a closer look, such as for a finding.
    pub(super) fn permit_loop(&mut self, memory: &Bytes, passes: &Passes) -> u32 {
        let mut merged = std::mem::take(&mut self.lists.merged);
        sweeps::merge(passes.sweeps, &mut merged);
        let mut whole = Passes { sweeps: &merged, body: passes.body.clone(), ..*passes };
        whole.count = self.usual_passes(&whole);
        if self.setting.checks.have_doubts() {
            (whole.count, self.permit) = self.weigh_doubts(&whole);
        }
        let count = whole.count;
        if count > 0 {
            self.mark_ahead(memory, &whole, passes);
        }
        self.lists.merged = merged;
        count
    }

    /// Passes that are not widened after all will still make their accesses.
    fn mark_ahead(&mut self, memory: &Bytes, merged: &Passes, apart: &Passes) {
        for sweep in merged.sweeps.iter().filter(|sweep| sweep.is_store) {
            let (start, length) = hull(sweep, merged.count);
            self.keep(span(start, length), memory);
        }
        let Some(races) = &mut self.races else { return };
        for sweep in apart.sweeps.iter().filter(|sweep| sweep.is_store) {
            let stores = &self.notes.stores;
            if sweep.stride == sweep.bytes as i32 {
                ranges(sweep, merged.count)
                    .for_each(|words| stores[words].iter().for_each(|store| store.set(sweep.pc)));
                continue;
            }
            for word in 0..sweep.bytes as usize / 4 {
                column(sweep, word, 0..merged.count).for_each(|word| stores[word].set(sweep.pc));
            }
        }
        for sweep in merged.sweeps {
            ranges(sweep, merged.count).for_each(|words| races.mark(words, sweep.is_store));
        }
    }

    /// How many come before a store that is not allowed, or a word that other workers have a part in.
    fn usual_passes(&mut self, passes: &Passes) -> u32 {
        let stores = || passes.sweeps.iter().filter(|sweep| sweep.is_store);
        let mut count = stores().fold(passes.count, |count, sweep| {
            let (start, length) = hull(sweep, count);
            match self.writable(start, length) {
                Some(_) => count,
                None => {
                    while_holds(sweep, count, |start, bytes| self.writable(start, bytes).is_some())
                }
            }
        });
        if let Some(races) = &self.races {
            count = passes.sweeps.iter().fold(count, |count, sweep| match sweep.is_store {
                true => {
                    while_holds(sweep, count, |start, bytes| !races.may_clash(span(start, bytes)))
                }
                false => {
                    while_holds(sweep, count, |start, bytes| !races.may_doubt(span(start, bytes)))
                }
            });
        }
        count
    }

    fn weigh_doubts(&self, passes: &Passes) -> (u32, Permit) {
        let (mut written, mut live, mut addresses, mut is_blind) = (0, 0, 0, true);
        for recipe in self.body(passes) {
            live |= recipe.halves().fold(0, |all, half| all | half.reads) & !written;
            for half in recipe.halves() {
                written |= half.writes;
                is_blind &= half.rule.is_blind();
                if let Rule::Reaches(address) = half.rule {
                    addresses |= address;
                }
            }
        }
        let is_raced = members(live).any(|register| self.doubt(register).why & Why::RACED != 0);
        let loads = passes.sweeps.iter().filter(|sweep| !sweep.is_store);
        let plain = match (self.among(live), self.shadow) {
            (Some(_), _) => 0,
            (None, None) => passes.count,
            (None, Some(shadow)) => loads.fold(passes.count, |count, sweep| {
                let are_defined = |start, bytes| {
                    shadow.is_defined(start) && shadow.are_defined(span(start, bytes))
                };
                while_holds(sweep, count, are_defined)
            }),
        };
        let can_follow = is_blind && !is_raced && self.among(addresses).is_none();
        match can_follow && passes.count - plain > FEW_PASSES[usize::from(passes.calls)] {
            true => (passes.count, Permit::Doubtful),
            false => (plain, Permit::Plain),
        }
    }

    pub(super) fn follow_loop(&mut self, cpu: &mut Cpu, passes: &Passes) {
        if let (Permit::Doubtful, Some(shadow)) = (self.permit, self.shadow) {
            let mut loaded = std::mem::take(&mut self.lists.loaded);
            loaded.gather(shadow, passes, &self.lists.merged);
            self.follow_doubtful(cpu, passes, &loaded, shadow);
            self.lists.loaded = loaded;
            return;
        }
        let halves = self.body(passes).flat_map(Recipe::halves);
        self.clear(halves.fold(0, |all, half| all | half.writes));
        let Some(shadow) = self.shadow else { return };
        for sweep in self.lists.merged.iter().filter(|sweep| sweep.is_store) {
            ranges(sweep, passes.count).for_each(|words| shadow.fill(words, DEFINED));
        }
    }

    fn follow_doubtful(&mut self, cpu: &mut Cpu, passes: &Passes, loaded: &Loaded, shadow: Shadow) {
        cpu.thread.clock += cycles(cpu, cpu.thread.pc);
        let (mut states, mut pass) = (<[Vec<Doubt>; 3]>::default(), 0);
        let (mut run, mut moving) = (0..0, Vec::new());
        while pass < passes.count {
            if pass == run.end {
                run = pass..loaded.alike(pass..passes.count);
            }
            states.rotate_left(1);
            let start = cpu.thread.clock;
            self.follow_pass(cpu, passes, (loaded, pass), &mut states[2]);
            moving.clear();
            moving.extend(states[2].iter().map(|doubt| (*doubt, 0)));
            loaded.scatter(shadow, passes.sweeps, pass..pass + 1, &moving);
            pass += 1;
            if (run.start + 3..run.end).contains(&pass)
                && let Some(steps) = steps(&states)
            {
                let after = |passes: u32| {
                    states[2].iter().zip(&steps).map(move |(doubt, step)| {
                        (Doubt { why: doubt.why + u64::from(passes) * step, ..*doubt }, *step)
                    })
                };
                moving.clear();
                moving.extend(after(1));
                loaded.scatter(shadow, passes.sweeps, pass..run.end, &moving);
                let registers = after(run.end - pass)
                    .skip(steps.len() - Thread::WRITABLE.count_ones() as usize);
                for (register, (doubt, _)) in members(Thread::WRITABLE).zip(registers) {
                    self.notes.doubts[register].set(doubt);
                }
                cpu.thread.clock += u64::from(run.end - pass) * (cpu.thread.clock - start);
                pass = run.end;
            }
        }
        for doubt in &self.notes.doubts {
            doubt.update(|doubt| Doubt { why: loaded.resolve(doubt.why), ..doubt });
        }
    }

    /// Fills `state` with the doubt about each word that the pass stores, and then each register.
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
        state.extend(members(Thread::WRITABLE).map(|register| self.doubt(register)));
    }
}

/// What the group at `pc` costs.
fn cycles(cpu: &Cpu, pc: u32) -> u64 {
    let group = cpu.code.group(pc, cpu.thread.context()).and_then(|group| group.as_ref().ok());
    group.map_or(0, |group| group.cycles.into())
}
