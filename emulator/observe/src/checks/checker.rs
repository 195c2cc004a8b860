//! The checks of one tile in one compute phase.

use super::bounds::Writable;
use super::races::{Races, Rival};
use super::shadow::{Origin, Shadow, span};
use super::undo::Undo;
use super::{Checks, GroupTable, Suppressions, Uninitialised};
use crate::task_info::{Moment, TaskInfo};
use crate::{Fault, FaultKind};
use rustc_hash::FxHashSet;
use std::cell::Cell;
use std::ops::Range;
use tremula_image::{FieldAccess, LaunchKind};
use tremula_isa::WORKERS;
use tremula_isa::memory_map::{BASE, END};
use tremula_jit::{Marking, Passes, Sweep, Taint, WatchState, Watched, Watcher};
use tremula_tile::{Bytes, Cpu, Stop};

/// What a host thread keeps from one tile to the next, to save making it again.
pub struct Workspace {
    notes: Box<WatchState>,
    /// See [`Races`].
    floor: u32,
    lists: Lists,
}

pub struct Lists {
    /// For each context.
    writable: [Writable; WORKERS + 1],
    undo: Undo,
    /// Which of the notes' uses are set.
    pub uses: Vec<usize>,
    /// The sweeps of the loop that was last permitted.
    pub merged: Vec<Sweep>,
}

impl Default for Workspace {
    fn default() -> Workspace {
        let (writable, uses, merged) = Default::default();
        let lists = Lists { writable, undo: Undo::new(), uses, merged };
        Workspace { notes: WatchState::new(), floor: 0, lists }
    }
}

/// What is the same for all the tiles of an image.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub checks: Checks,
    pub suppressions: &'a Suppressions,
    pub groups: &'a GroupTable,
    pub undefined: Option<&'a Uninitialised>,
}

pub struct Checker<'a> {
    pub(super) task_info: TaskInfo<'a>,
    pub(super) setting: Setting<'a>,
    pub(super) notes: &'a WatchState,
    pub(super) lists: &'a mut Lists,
    pub(super) shadow: Option<Shadow<'a>>,
    pub(super) races: Option<Races<'a>>,
    /// The launch and the context that the notes are about.
    running: Option<(usize, usize)>,
    /// The taints of each other context that is in the middle of a vertex, if it has any.
    parked: [Option<Box<[Taint; 32]>>; WORKERS + 1],
    /// In the second run: each contested read, with its address.
    pub(super) reads: Vec<(Moment, u32, Rival)>,
    /// For each field that such a read has reached, its launch, and whether its races are suppressed.
    pub(super) raced_fields: Vec<(Range<u32>, usize, bool)>,
    /// The kinds and addresses of findings that were suppressed.
    pub(super) silenced: FxHashSet<(FaultKind, u32)>,
    pub finding: Option<Box<Fault>>,
}

impl<'a> Checker<'a> {
    pub fn new(
        task_info: TaskInfo<'a>,
        setting: Setting<'a>,
        Workspace { notes, floor, lists }: &'a mut Workspace,
        shadow: Option<Shadow<'a>>,
        resumes: bool,
    ) -> Self {
        // The buffer of an `Output` holds whatever the last compute set left there.
        if let Some(shadow) = shadow.filter(|_| !resumes) {
            let fields = task_info.all_connections.iter();
            let stale =
                fields.filter(|field| field.is_stale && field.access == Some(FieldAccess::Output));
            stale.for_each(|field| shadow.forget(field.range(), None));
        }
        lists.writable.iter_mut().for_each(Writable::forget);
        lists.undo.clear();
        lists.uses.drain(..).for_each(|word| notes.uses[word].set(0));
        notes.markings.iter().for_each(|marking| marking.set(Marking::default()));
        notes.blank.set(Origin::memory(task_info.work.tile, BASE).0);
        let launches = &task_info.work.launches;
        let is_alone = matches!(launches[..], [only] if only.kind == LaunchKind::Worker);
        Checker {
            task_info,
            setting,
            notes,
            lists,
            shadow,
            races: (setting.checks.races && !is_alone).then(|| Races::new(notes, floor)),
            running: None,
            parked: Default::default(),
            reads: Vec::new(),
            raced_fields: Vec::new(),
            silenced: FxHashSet::default(),
            finding: None,
        }
    }

    /// Whether the phase may have to be run again.
    pub fn may_rewind(&self) -> bool {
        self.races.as_ref().is_some_and(|races| !races.is_replay)
    }

    /// Prepares for the second run, if the first found a reader and a writer of one word.
    pub fn rewind(&mut self, memory: &mut Bytes) -> bool {
        let is_needed = self.races.as_mut().is_some_and(Races::replay);
        if is_needed {
            self.lists.undo.restore(memory, self.shadow);
            (self.running, self.parked, self.finding) = Default::default();
        }
        is_needed
    }

    /// Must be called whenever a context starts to run.
    pub fn switch_to(&mut self, cpu: &Cpu) {
        let (context, taints) = (cpu.thread.id as usize, &self.notes.taints);
        self.races.iter_mut().for_each(|races| races.switch_to(context, cpu.barriers));
        let before = self.running.replace((cpu.launch, context));
        if before == self.running {
            return;
        }
        self.notes.windows.iter().for_each(|window| window.set([0; 2]));
        if self.setting.checks.have_taints() {
            if let Some((_, before)) = before
                && taints.iter().any(|taint| taint.get().origin != 0)
            {
                self.parked[before] = Some(Box::new(taints.each_ref().map(Cell::get)));
            }
            let own = self.parked[context].take();
            taints
                .iter()
                .zip(own.as_deref().unwrap_or(&[Taint { origin: 0, bits: 0 }; _]))
                .for_each(|(taint, own)| taint.set(*own));
        }
    }

    /// Must be called when the context's vertex ends.
    pub fn leave(&mut self) {
        self.running = None;
    }

    /// Runs the context on translations that were made for its checks.
    pub fn run(&mut self, engine: &Watched, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        let shared = (self.notes, self.shadow.map(|shadow| shadow.cells));
        engine.run(cpu, deadline, self, shared)
    }

    fn running(&self) -> (usize, usize) {
        self.running.expect("a context has been switched to")
    }

    /// The stack of the running context.
    pub(super) fn stack(&self) -> Range<u32> {
        self.task_info.image().stack(self.running().1)
    }

    /// The longest range that holds the `bytes` from `address`, if the context may store to them.
    #[inline]
    pub(super) fn writable(&mut self, address: u32, bytes: u32) -> Option<Range<u32>> {
        let (running, checks) = (self.running(), self.setting.checks);
        let range = match checks.bounds || checks.stack {
            true => self.lists.writable[running.1].around(&self.task_info, running, address)?,
            false => BASE..END,
        };
        (range.contains(&address) && bytes <= range.end - address).then_some(range)
    }

    /// Lets the context store to `range` for the rest of its vertex.
    pub(super) fn allow(&mut self, range: Range<u32>) {
        self.lists.writable[self.running().1].allow([range]);
    }

    /// Must come before `words` change.
    #[inline]
    pub(super) fn keep(&mut self, words: Range<usize>, memory: &Bytes) {
        if self.may_rewind() {
            self.lists.undo.keep(words, memory, self.shadow);
        }
    }
}

impl Watcher for Checker<'_> {
    fn follow(&mut self, cpu: &mut Cpu) -> Result<(), Stop> {
        let (pc, groups) = (cpu.thread.pc, self.setting.groups);
        match groups.at(pc) {
            _ if self.finding.is_some() => Err(Stop::Halt),
            Some(group_info) if !cpu.shared.patches.affect(pc, cpu.thread.context()) => {
                self.follow_group(cpu, group_info)
            }
            _ => match groups.decode(pc, |address| cpu.memory.word(address)) {
                Some(group_info) => self.follow_group(cpu, &group_info),
                None => Ok(()),
            },
        }
    }

    #[inline]
    fn may_store(&mut self, memory: &Bytes, address: u32, bytes: u32, window: usize) -> bool {
        let [start, length] = self.notes.windows[window].get();
        if u64::from(address.wrapping_sub(start)) + u64::from(bytes) <= length.into() {
            return true;
        }
        let Some(mut range) = self.writable(address, bytes) else { return false };
        if self.may_rewind() {
            self.keep(span(address, bytes), memory);
            let kept = self.lists.undo.kept_around(address);
            range = range.start.max(kept.start)..range.end.min(kept.end);
        }
        self.notes.windows[window].set([range.start, range.end - range.start]);
        true
    }

    fn open_frame(&mut self, memory: &Bytes, pc: u32, top: u32, bytes: u32) -> bool {
        let (stack, bottom) = (self.stack(), top.saturating_sub(bytes));
        // Assembly that needs no stack may keep anything in its register.
        if !(stack.start..=stack.end).contains(&top) {
            return true;
        } else if bottom < stack.start {
            return !self.setting.checks.stack;
        } else if let Some(shadow) = self.shadow {
            self.keep(span(bottom, bytes), memory);
            shadow.forget(bottom..top, Some(Origin::frame(shadow.tile, pc)));
        }
        true
    }

    fn permit(&mut self, memory: &Bytes, passes: &Passes) -> u32 {
        self.permit_loop(memory, passes)
    }
}
