//! Checks the passes of a widened loop as ranges, and follows doubts through them.
//!
//! While each access loads words that are in doubt in the same way, doubts soon settle into taking
//! the same path on every pass. A few passes are followed with tokens for what they load, and the
//! rest are worked out from those.

use super::checker::Checker;
use super::follow::Why;
use super::recipe::Recipe;
use super::rule::Rule;
use super::shadow::{DEFINED, SOURCE, Shadow, cell_of, doubt_of, span};
use std::ops::Range;
use tremula_isa::{access, members};
use tremula_jit::{Doubt, Passes, Sweep, word_index};
use tremula_tile::{Bytes, Cpu, Thread};

/// Marks a `why` whose source is a position among the cells that the loop loads.
const TOKEN: u64 = 2;
/// So many passes at the end, such as those that read ahead, are not worth following as a loop.
const FEW_PASSES: u32 = 8;

/// What the passes that were last permitted need once they have run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permit {
    /// They meet no doubt.
    Plain,
    Doubtful,
}

/// The address that `sweep` reaches on `pass`.
#[inline(always)]
fn address(sweep: &Sweep, pass: u32) -> u32 {
    sweep.start.wrapping_add_signed(sweep.stride.wrapping_mul(pass as i32))
}

/// The words that it reaches on `passes`, in order, as few ranges.
#[inline(always)]
fn ranges(sweep: &Sweep, passes: Range<u32>) -> impl Iterator<Item = Range<usize>> {
    let (count, words) = (passes.len(), sweep.bytes as usize / 4);
    let (count, words) =
        if sweep.stride == sweep.bytes as i32 { (1, count * words) } else { (count, words) };
    let (first, step) = (word_index(address(sweep, passes.start)), sweep.stride as isize / 4);
    (0..count as isize)
        .map(move |index| first.wrapping_add_signed(index * step))
        .map(move |start| start..start + words)
}

/// The first address and the length of the least range that holds all of `count` passes.
fn hull(sweep: &Sweep, count: u32) -> (u32, u32) {
    let last = address(sweep, count.saturating_sub(1));
    (sweep.start.min(last), sweep.start.abs_diff(last) + sweep.bytes)
}

/// How many of `count` passes come before the first at whose address and size `holds` fails.
#[inline(always)]
fn while_holds(sweep: &Sweep, count: u32, mut holds: impl FnMut(u32, u32) -> bool) -> u32 {
    let (start, length) = hull(sweep, count);
    if length <= 8 * sweep.bytes * count && holds(start, length) {
        return count;
    }
    (0..count).find(|pass| !holds(address(sweep, *pass), sweep.bytes)).unwrap_or(count)
}

/// The cells of all that a loop loads, by access and then by pass.
struct Loaded {
    cells: Vec<u64>,
    /// Where each load's cells begin, and how many there are to a pass.
    columns: Vec<(usize, usize)>,
}

impl Loaded {
    fn gather(mut cells: Vec<u64>, shadow: Shadow, passes: &Passes) -> Loaded {
        cells.clear();
        let column = |sweep: &Sweep| {
            let start = cells.len();
            ranges(sweep, 0..passes.count).for_each(|words| cells.extend(shadow.read(words)));
            (start, sweep.bytes as usize / 4)
        };
        let columns = passes.sweeps.iter().filter(|sweep| !sweep.is_store).map(column).collect();
        Loaded { cells, columns }
    }

    /// The end of those `passes` whose cells differ from the first's only in their sources.
    fn alike(&self, passes: Range<u32>) -> u32 {
        const CHUNK: usize = 64;
        self.columns.iter().fold(passes.end, |end, &(start, words)| {
            let cells = &self.cells[start..][passes.start as usize * words..end as usize * words];
            let change = |(one, next): (&u64, &u64)| (one ^ next) & !SOURCE;
            let pairs = |from: usize| cells[from..].iter().zip(&cells[from + words..]);
            let mut chunks = (0..cells.len() - words).step_by(CHUNK);
            let first = chunks.find(|from| {
                pairs(*from).take(CHUNK).map(change).fold(0, |all, one| all | one) != 0
            });
            let first =
                first.and_then(|from| Some(from + pairs(from).position(|pair| change(pair) != 0)?));
            first.map_or(end, |first| passes.start + 1 + (first / words) as u32)
        })
    }

    fn token(&self, position: usize) -> Doubt {
        match doubt_of(self.cells[position]) {
            Doubt { bits: 0, .. } => Doubt::default(),
            Doubt { why, bits } => {
                Doubt { why: why & !SOURCE | (position as u64 * Doubt::NEXT_WORD) | TOKEN, bits }
            }
        }
    }

    /// `why`, with the source that it stands for if it is a token.
    #[inline(always)]
    fn resolve(&self, why: u64) -> u64 {
        match why & TOKEN {
            0 => why,
            _ => {
                why & !(SOURCE | TOKEN)
                    | self.cells[((why & SOURCE) / Doubt::NEXT_WORD) as usize] & SOURCE
            }
        }
    }

    /// Gives the stores of `passes` their cells. `doubts` has that of each word that is stored on the
    /// first of them, and how far its token moves on each next.
    fn scatter(
        &self,
        shadow: Shadow,
        sweeps: &[Sweep],
        passes: Range<u32>,
        mut doubts: impl Iterator<Item = (Doubt, u64)>,
    ) {
        for sweep in sweeps.iter().filter(|sweep| sweep.is_store) {
            for (word, (doubt, step)) in (0..sweep.bytes as usize / 4).zip(&mut doubts) {
                let first = word_index(address(sweep, passes.start)) + word;
                let places = (0..passes.len() as isize).map(|pass| {
                    &shadow.cells[first.wrapping_add_signed(pass * (sweep.stride / 4) as isize)]
                });
                let cell = cell_of(Doubt { why: self.resolve(doubt.why), ..doubt });
                if step == 0 {
                    places.for_each(|place| place.set(cell));
                    continue;
                }
                let [position, step] =
                    [doubt.why & SOURCE, step].map(|why| (why / Doubt::NEXT_WORD) as usize);
                for (pass, place) in places.enumerate() {
                    place.set(cell & !SOURCE | self.cells[position + pass * step] & SOURCE);
                }
            }
        }
    }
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
        if self.setting.checks.have_doubts() {
            (count, self.permit) =
                self.weigh_doubts(&Passes { count, body: passes.body.clone(), ..*passes });
        }
        // Passes that are not widened after all will still make these accesses.
        for sweep in passes.sweeps.iter().filter(|_| count > 0) {
            if sweep.is_store {
                let (start, length) = hull(sweep, count);
                self.keep(span(start, length), memory);
            }
            match (&mut self.races, sweep.is_store) {
                (Some(races), true) => {
                    ranges(sweep, 0..count).for_each(|words| races.write(words, sweep.pc))
                }
                (Some(races), false) => ranges(sweep, 0..count).for_each(|words| races.read(words)),
                (None, _) => {}
            }
        }
        count
    }

    fn weigh_doubts(&self, passes: &Passes) -> (u32, Permit) {
        let (mut written, mut live, mut addresses, mut is_blind) = (0, 0, 0, true);
        for recipe in self.body(passes) {
            live |= recipe.halves().fold(0, |all, half| all | half.reads) & !written;
            for half in recipe.halves() {
                written |= half.writes;
                match half.rule {
                    Rule::Reaches(address) => addresses |= address,
                    Rule::Trial { is_blind: own, .. } => is_blind &= own,
                    _ => {}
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
        match can_follow && passes.count - plain > FEW_PASSES {
            true => (passes.count, Permit::Doubtful),
            false => (plain, Permit::Plain),
        }
    }

    pub(super) fn follow_loop(&mut self, cpu: &mut Cpu, passes: &Passes) {
        if let (Permit::Doubtful, Some(shadow)) = (self.permit, self.shadow) {
            let loaded = Loaded::gather(std::mem::take(&mut self.lists.loaded), shadow, passes);
            self.follow_doubtful(cpu, passes, &loaded, shadow);
            self.lists.loaded = loaded.cells;
            return;
        }
        let halves = self.body(passes).flat_map(Recipe::halves);
        self.clear(halves.fold(0, |all, half| all | half.writes));
        let Some(shadow) = self.shadow else { return };
        for sweep in passes.sweeps.iter().filter(|sweep| sweep.is_store) {
            ranges(sweep, 0..passes.count).for_each(|words| shadow.fill(words, DEFINED));
        }
    }

    fn follow_doubtful(&mut self, cpu: &mut Cpu, passes: &Passes, loaded: &Loaded, shadow: Shadow) {
        cpu.thread.clock += cycles(cpu, cpu.thread.pc);
        let (mut states, mut pass) = (<[Vec<Doubt>; 3]>::default(), 0);
        let mut run = 0..0;
        while pass < passes.count {
            if pass == run.end {
                run = pass..loaded.alike(pass..passes.count);
            }
            states.rotate_left(1);
            let start = cpu.thread.clock;
            self.follow_pass(cpu, passes, (loaded, pass), &mut states[2]);
            loaded.scatter(
                shadow,
                passes.sweeps,
                pass..pass + 1,
                states[2].iter().map(|doubt| (*doubt, 0)),
            );
            pass += 1;
            if (run.start + 3..run.end).contains(&pass)
                && let Some(steps) = steps(&states)
            {
                let after = |passes: u32| {
                    states[2].iter().zip(&steps).map(move |(doubt, step)| {
                        (Doubt { why: doubt.why + u64::from(passes) * step, ..*doubt }, *step)
                    })
                };
                loaded.scatter(shadow, passes.sweeps, pass..run.end, after(1));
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
        let mut columns = loaded.columns.iter();
        for recipe in self.body(passes) {
            cpu.thread.pc = recipe.first.pc;
            let results = [Some(&recipe.first), recipe.second.as_ref()]
                .map(|half| half.map(|half| (half, self.results(cpu, half))));
            let reaches = || access::reaches(&recipe.first.instruction, &[0; 32]);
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
