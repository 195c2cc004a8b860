//! Checks the passes of a widened loop as ranges.

use super::checker::Checker;
use super::follow::TaintOrigin;
use super::group_info::GroupInfo;
use super::rule::Rule;
use super::shadow::{DEFINED, span};
use super::summary::Registers;
use super::sweeps::{self, column, hull, ranges, while_holds};
use std::ops::Range;
use tremula_isa::members;
use tremula_jit::Passes;
use tremula_tile::{Bytes, Cpu};

/// The ordinary translation follows taints through so many passes sooner than any summary does.
const FEW_PASSES: u32 = 8;
/// If they make no calls, it does so through this many sooner than a summary can be written. Such a
/// short loop must first earn credit by running, and loses it when its passes are not all alike.
const SHORT: u32 = 128;
const CREDIT: i32 = 4;
const PENALTY: i32 = 64;

/// What the passes that were last permitted need once they have run.
#[derive(Clone, Copy, Default)]
pub struct Permit {
    meets_taints: bool,
    registers: Registers,
}

impl<'a> Checker<'a> {
    pub(super) fn body(&self, passes: &Passes) -> impl Iterator<Item = &'a GroupInfo> + use<'a> {
        let (groups, Range { start, end }) = (self.setting.groups, passes.body.clone());
        let at = move |pc: u32| groups.at(pc).expect("it has been translated");
        std::iter::successors(Some(at(start)), move |group_info| {
            let next = group_info.first.pc + 4 * group_info.halves().count() as u32;
            (next < end).then(|| at(next))
        })
    }

    /// How many passes there can be before one that needs a closer look, such as for a finding.
    pub(super) fn permit_loop(&mut self, memory: &Bytes, passes: &Passes) -> u32 {
        if !self.setting.checks.have_taints() {
            return self.usual_passes(passes);
        }
        let mut merged = std::mem::take(&mut self.lists.merged);
        sweeps::merge(passes.sweeps, &mut merged);
        let mut whole = Passes { sweeps: &merged, body: passes.body.clone(), ..*passes };
        whole.count = self.usual_passes(&whole);
        (whole.count, self.permit) = self.weigh_taints(&whole);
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
                    while_holds(sweep, count, |start, bytes| !races.may_taint(span(start, bytes)))
                }
            });
        }
        count
    }

    fn weigh_taints(&mut self, passes: &Passes) -> (u32, Permit) {
        let (mut written, mut live, mut steering, mut is_blind) = (0, 0, 0, true);
        for group_info in self.body(passes) {
            live |= group_info.halves().fold(0, |all, half| all | half.reads) & !written;
            for half in group_info.halves() {
                written |= half.writes;
                is_blind &= half.rule.is_blind();
                match half.rule {
                    Rule::Reaches(address) => steering |= address,
                    Rule::Decides => steering |= half.reads,
                    _ => {}
                }
            }
        }
        let is_raced =
            members(live).any(|register| self.taint(register).origin & TaintOrigin::RACED != 0);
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
        let can_follow = is_blind && !is_raced && self.among(steering).is_none();
        let rest = passes.count - plain;
        let mut has_credit = || {
            let credit = self.credits.entry(passes.body.start).or_default();
            *credit = (*credit + 1).min(PENALTY);
            *credit > CREDIT
        };
        let meets_taints =
            can_follow && rest > FEW_PASSES && (passes.calls || rest > SHORT || has_credit());
        let permit = Permit { meets_taints, registers: Registers { live, written } };
        (if meets_taints { passes.count } else { plain }, permit)
    }

    pub(super) fn follow_loop(&mut self, cpu: &mut Cpu, passes: &Passes) {
        let Permit { meets_taints, registers } = self.permit;
        if let Some(shadow) = self.shadow.filter(|_| meets_taints) {
            if !self.follow_tainted(cpu, passes, registers, shadow) {
                self.credits.entry(passes.body.start).and_modify(|credit| *credit -= PENALTY);
            }
            return;
        }
        self.clear(registers.written);
        let Some(shadow) = self.shadow else { return };
        for sweep in self.lists.merged.iter().filter(|sweep| sweep.is_store) {
            ranges(sweep, passes.count).for_each(|words| shadow.fill(words, DEFINED));
        }
    }
}
