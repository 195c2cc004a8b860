//! Checks the passes of a widened loop as ranges.

use super::checker::Checker;
use super::shadow::{DEFINED, span};
use super::sweeps::{self, column, hull, ranges, while_holds};
use tremula_jit::Passes;
use tremula_tile::Bytes;

impl Checker<'_> {
    /// How many passes there can be before one that needs a closer look: for a finding, or to follow a taint.
    pub(super) fn permit_loop(&mut self, memory: &Bytes, passes: &Passes) -> u32 {
        if !self.setting.checks.have_taints() {
            return self.usual_passes(passes);
        }
        let (live, written) = self.registers(passes);
        if self.among(live).is_some() {
            return 0;
        }
        let mut merged = std::mem::take(&mut self.lists.merged);
        sweeps::merge(passes.sweeps, &mut merged);
        let mut whole = Passes { sweeps: &merged, body: passes.body.clone(), ..*passes };
        whole.count = self.usual_passes(&whole);
        whole.count = self.defined_passes(&whole);
        let count = whole.count;
        if count > 0 {
            self.mark_ahead(memory, &whole, passes);
            self.clear(written);
        }
        self.lists.merged = merged;
        count
    }

    /// Passes that are not widened after all will still make their accesses.
    fn mark_ahead(&mut self, memory: &Bytes, merged: &Passes, apart: &Passes) {
        for sweep in merged.sweeps.iter().filter(|sweep| sweep.is_store) {
            let (start, length) = hull(sweep, merged.count);
            self.keep(span(start, length), memory);
            if let Some(shadow) = self.shadow {
                ranges(sweep, merged.count).for_each(|words| shadow.fill(words, DEFINED));
            }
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
                    while_holds(sweep, count, |start, bytes| !races.may_taint(span(start, bytes)))
                }
            });
        }
        count
    }

    /// The registers that a pass reads before it writes them, and those that it writes.
    fn registers(&self, passes: &Passes) -> (u32, u32) {
        let (mut live, mut written, mut pc) = (0, 0, passes.body.start);
        while pc < passes.body.end {
            let group_info = self.setting.groups.at(pc).expect("it has been translated");
            live |= group_info.halves().fold(0, |all, half| all | half.reads) & !written;
            written = group_info.halves().fold(written, |all, half| all | half.writes);
            pc += 4 * group_info.halves().count() as u32;
        }
        (live, written)
    }

    /// How many come before a load of something undefined.
    fn defined_passes(&self, passes: &Passes) -> u32 {
        let Some(shadow) = self.shadow else { return passes.count };
        let are_defined =
            |start, bytes| shadow.is_defined(start) && shadow.are_defined(span(start, bytes));
        let loads = passes.sweeps.iter().filter(|sweep| !sweep.is_store);
        loads.fold(passes.count, |count, sweep| while_holds(sweep, count, are_defined))
    }
}
