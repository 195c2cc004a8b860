//! The checks of one tile in one compute phase.

use super::bounds::Writable;
use super::races::{History, Races};
use super::shadow::{Origin, Shadow, words};
use super::taint::{self, Doubt, Rule, Taint};
use super::{Checks, Routines, Suppressions, Uninitialised};
use crate::scene::Scene;
use crate::{Fault, FaultKind, Site};
use rustc_hash::{FxHashMap, FxHashSet};
use tremula_image::{FieldAccess, LaunchKind};
use tremula_isa::access::{self, Fill, Reach};
use tremula_isa::memory_map::{BASE, END};
use tremula_isa::{Instruction, Issue, Traits, WORKERS, members};
use tremula_jit::Watcher;
use tremula_tile::{Bytes, Cpu, Stop, Thread, Transfer};

pub struct Checker<'a> {
    pub(super) scene: Scene<'a>,
    pub(super) checks: Checks,
    pub(super) suppressions: &'a Suppressions,
    pub(super) routines: &'a Routines,
    pub(super) undefined: Option<(&'a Uninitialised, &'a mut Shadow)>,
    pub races: Option<Races>,
    pub(super) writable: [Writable; WORKERS + 1],
    /// The context that is running.
    pub(super) context: usize,
    taints: [taint::Registers; WORKERS + 1],
    /// A bit for each context that has a doubtful register.
    tainted: u8,
    /// In the second run: each contested read, and the words of stacks that hold what one gave.
    pub(super) reads: Vec<(Site, u32, History)>,
    spilled: FxHashMap<usize, (u32, Doubt)>,
    /// The kinds and addresses of findings that were suppressed.
    pub(super) silenced: FxHashSet<(FaultKind, u32)>,
    pub finding: Option<Fault>,
}

/// A store as the checks see it.
pub struct Store {
    pub address: u32,
    /// Each byte, and any doubt about it.
    pub bytes: Vec<(u8, Option<Doubt>)>,
}

impl<'a> Checker<'a> {
    pub fn new(
        scene: Scene<'a>,
        (checks, suppressions, routines): (Checks, &'a Suppressions, &'a Routines),
        mut undefined: Option<(&'a Uninitialised, &'a mut Shadow)>,
    ) -> Self {
        // The buffer of an `Output` holds whatever the last compute set left there.
        if let Some((_, shadow)) = &mut undefined {
            let fields = scene.atlas.connections(scene.set, scene.work.tile).iter();
            let stale =
                fields.filter(|field| field.is_stale && field.access == Some(FieldAccess::Output));
            stale.for_each(|field| shadow.forget(field.range(), None));
        }
        let launches = &scene.work.launches;
        let is_alone = matches!(launches[..], [only] if only.kind == LaunchKind::Worker);
        Checker {
            scene,
            checks,
            suppressions,
            routines,
            undefined,
            races: (checks.races && !is_alone).then(Races::new),
            writable: Default::default(),
            context: 0,
            taints: [[None; 32]; _],
            tainted: 0,
            reads: Vec::new(),
            spilled: FxHashMap::default(),
            silenced: FxHashSet::default(),
            finding: None,
        }
    }

    /// Prepares for the second run, if the first found a reader and a writer of one word.
    pub fn rewind(&mut self, memory: &mut Bytes) -> bool {
        let races =
            self.races.as_mut().filter(|races| !races.is_replay && !races.contested.is_empty());
        let Some(races) = races else { return false };
        races.rewind(memory, self.undefined.as_mut().map(|undefined| &mut *undefined.1));
        (self.taints, self.tainted, self.finding) = ([[None; 32]; _], 0, None);
        true
    }

    /// Must be called whenever another context starts to run.
    pub fn switch_to(&mut self, cpu: &Cpu) {
        self.context = cpu.thread.id as usize;
        self.writable[self.context].prepare(&self.scene, cpu.launch, self.context);
        self.races.iter_mut().for_each(|races| races.pass(cpu.barriers));
    }

    /// Must be called when the context's vertex ends.
    pub fn leave(&mut self) {
        self.taints[self.context] = [None; 32];
        self.tainted &= !(1 << self.context);
    }

    #[inline(always)]
    fn is_replay(&self) -> bool {
        self.races.as_ref().is_some_and(|races| races.is_replay)
    }

    #[inline(always)]
    fn note_store(&mut self, memory: &Bytes, pc: u32, address: u32, bytes: u32) {
        let shadow = self.undefined.as_mut().map(|undefined| &mut *undefined.1);
        if let Some(races) = &mut self.races {
            races.write((self.context, pc), (address, bytes), memory, shadow.as_deref());
        }
        shadow.into_iter().for_each(|shadow| shadow.define(address, bytes));
    }

    /// The doubt about the byte at `address`, as the running context loads it.
    fn loaded(&mut self, cpu: &Cpu, address: u32) -> Option<Doubt> {
        let (word, byte) = ((address - BASE) as usize / 4, address % 4);
        let rival = self.races.as_ref().and_then(|races| races.rival(self.context, word));
        if let Some(rival) = rival.filter(|rival| rival.written >> byte & 1 != 0) {
            let is_known = |read: &(Site, u32, History)| {
                read.0.backtrace[0].pc == cpu.thread.pc && read.1 / 4 == address / 4
            };
            if !self.reads.last().is_some_and(is_known) {
                self.reads.push((self.site(cpu), address, rival));
            }
            return Some(Doubt::Raced(self.reads.len() - 1));
        }
        let spilled = self.spilled.get(&word).filter(|taint| taint.0 >> (8 * byte) & 0xff != 0);
        spilled
            .map(|taint| taint.1)
            .or_else(|| self.undefined.as_ref()?.1.byte(address).map(Doubt::Undefined))
    }

    fn load_into(&mut self, cpu: &Cpu, reach: Reach, taints: &mut taint::Registers) {
        if self.load(reach.address, reach.bytes) {
            return;
        }
        self.races
            .iter_mut()
            .for_each(|races| races.read(self.context, reach.address, reach.bytes));
        for offset in 0..reach.bytes {
            let Some(doubt) = self.loaded(cpu, reach.address + offset) else { continue };
            let bits = match (reach.fill, reach.bytes) {
                (Fill::Zeros, _) => 0xff << (8 * (offset % 4)),
                (Fill::Repeat, 2) => 0x00ff_00ff << (8 * offset),
                _ => u32::MAX,
            };
            let taint = &mut taints[reach.register + offset as usize / 4];
            *taint = Some((taint::bits(*taint) | bits, doubt));
        }
    }

    fn store_from(&mut self, cpu: &Cpu, reach: Reach) -> Result<(), Stop> {
        let (Reach { address, bytes, register, .. }, taints) = (reach, &self.taints[self.context]);
        let pc = self.blamed_pc(cpu);
        let is_plain = taints[register..][..bytes.div_ceil(4) as usize].iter().all(Option::is_none);
        if is_plain && self.store(cpu.memory.bytes, pc, address, bytes) {
            return Ok(());
        }
        let byte = |offset: usize| {
            let (register, shift) = (register + offset / 4, 8 * (offset % 4));
            let taint =
                self.taints[self.context][register].filter(|taint| taint.0 >> shift & 0xff != 0);
            ((cpu.thread.registers[register] >> shift) as u8, taint.map(|taint| taint.1))
        };
        let store = Store { address, bytes: (0..bytes as usize).map(byte).collect() };
        self.judge_store(cpu, &store)?;
        self.note_store(cpu.memory.bytes, pc, address, bytes);
        words(address, bytes).for_each(|(word, _)| _ = self.spilled.remove(&word));
        for (address, (_, doubt)) in (address..).zip(store.bytes) {
            match (doubt, &mut self.undefined) {
                (Some(Doubt::Undefined(origin)), Some((_, shadow))) => {
                    shadow.set_byte(address, Some(origin))
                }
                (Some(doubt @ Doubt::Raced(_)), _) => {
                    self.spilled.entry((address - BASE) as usize / 4).or_insert((0, doubt)).0 |=
                        0xff << (8 * (address % 4))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// For a store of the runtime's, that is its call.
    fn blamed_pc(&self, cpu: &Cpu) -> u32 {
        if self.routines.hold(cpu.thread.pc) {
            cpu.thread.registers[10].wrapping_sub(4)
        } else {
            cpu.thread.pc
        }
    }

    /// The doubts about what a half of the group writes, or its finding.
    fn follow(
        &mut self,
        cpu: &mut Cpu,
        half: &Instruction,
        after: &mut taint::Registers,
    ) -> Result<(), Stop> {
        let (traits, taints) = (half.form.traits, &self.taints[self.context]);
        let written = members(half.writes() & Thread::WRITABLE);
        written.clone().for_each(|register| after[register] = None);
        if traits.intersects(Traits::LOAD | Traits::STORE) {
            return self.follow_access(cpu, half, after);
        }
        let doubt = if self.is_calm() { None } else { taint::among(taints, half.reads()) };
        let Some(mut doubt) = doubt else { return Ok(()) };
        let rule = Rule::of(half.op());
        let results = match rule {
            Rule::Moves => taint::by_trial(half, taints, cpu),
            Rule::Lanes(lanes) => taint::by_lane(half, taints, lanes),
            Rule::Drops => return Ok(()),
            Rule::Decides => return self.judge_use(cpu, doubt, "decides a branch"),
        };
        if let (Doubt::Undefined(origin), Some((all, _))) = (doubt, &self.undefined)
            && rule != Rule::Moves
        {
            let place = (self.scene.work.tile, self.scene.set, cpu.thread.pc);
            let site = if half.form.is_aux() { Scene::aux_site } else { Scene::site };
            let site = || site(&self.scene, cpu.launch, cpu.thread, cpu.memory.bytes);
            doubt = Doubt::Undefined(all.used(origin, place, site));
        }
        written.for_each(|register| {
            after[register] = Some((results[register], doubt)).filter(|taint| taint.0 != 0)
        });
        Ok(())
    }

    fn follow_access(
        &mut self,
        cpu: &Cpu,
        main: &Instruction,
        after: &mut taint::Registers,
    ) -> Result<(), Stop> {
        let reaches = || access::reaches(main, &cpu.thread.registers);
        let stored =
            reaches().filter(|reach| reach.is_store).fold(0, |all, reach| all | reach.registers());
        if !self.is_calm()
            && let Some(doubt) =
                taint::among(&self.taints[self.context], main.reads() & !stored & 0xffff)
        {
            self.judge_use(cpu, doubt, "forms an address")?;
        }
        if !self.routines.hold(cpu.thread.pc) && reaches().all(|reach| reach.is_valid()) {
            reaches()
                .filter(|reach| !reach.is_store)
                .for_each(|reach| self.load_into(cpu, reach, after));
            reaches()
                .filter(|reach| reach.is_store)
                .try_for_each(|reach| self.store_from(cpu, reach))?;
        }
        Ok(())
    }

    /// Checks the store of a routine that is about to start.
    fn enter_routine(&mut self, cpu: &Cpu) -> Result<(), Stop> {
        let Some((bytes, register)) = self.routines.starting_at(cpu.thread.pc) else {
            return Ok(());
        };
        let reach = Reach {
            address: cpu.thread.registers[0],
            bytes,
            register,
            is_store: true,
            fill: Fill::Zeros,
        };
        if reach.is_valid() { self.store_from(cpu, reach) } else { Ok(()) }
    }

    pub(super) fn site(&self, cpu: &Cpu) -> Site {
        self.scene.site(cpu.launch, cpu.thread, cpu.memory.bytes)
    }
}

impl Watcher for Checker<'_> {
    fn is_calm(&self) -> bool {
        self.tainted >> self.context & 1 == 0
    }

    fn step(&mut self, cpu: &mut Cpu) -> Result<Transfer, Stop> {
        let (pc, word) = (cpu.thread.pc, |address: u32| cpu.memory.word(address));
        let halves = match word(pc).and_then(|first| Issue::decode(first, word(pc + 4))) {
            Some(Issue::Solo(only)) => [Some(only), None],
            Some(Issue::Bundle(main, aux)) => [Some(main), Some(aux)],
            _ => return cpu.step(),
        };
        self.enter_routine(cpu)?;
        if let Some((top, bytes)) = halves[0].as_ref().and_then(access::frame)
            && !self.open_frame(pc, cpu.thread.registers[top], bytes)
        {
            self.report_overflow(cpu, cpu.thread.registers[top].wrapping_sub(bytes))?;
        }
        let mut after: [Taint; 32] = self.taints[self.context];
        halves.iter().flatten().try_for_each(|half| self.follow(cpu, half, &mut after))?;
        let outcome = cpu.step();
        let mut is_tainted = false;
        for register in members(Thread::WRITABLE) {
            self.taints[self.context][register] = after[register];
            is_tainted |= after[register].is_some();
        }
        self.tainted = self.tainted & !(1 << self.context) | u8::from(is_tainted) << self.context;
        outcome
    }

    #[inline]
    fn load(&mut self, address: u32, bytes: u32) -> bool {
        if self.undefined.as_ref().is_some_and(|undefined| !undefined.1.is_defined(address, bytes))
        {
            return false;
        }
        match &mut self.races {
            Some(races) if races.is_replay => words(address, bytes).all(|(word, _)| {
                races.rival(self.context, word).is_none() && !self.spilled.contains_key(&word)
            }),
            Some(races) => {
                races.read(self.context, address, bytes);
                true
            }
            None => true,
        }
    }

    #[inline]
    fn store(&mut self, memory: &Bytes, pc: u32, address: u32, bytes: u32) -> bool {
        let is_allowed = match self.checks.bounds || self.checks.stack {
            true => address <= END && self.writable[self.context].covers(address, bytes),
            false => (BASE..=END - bytes).contains(&address),
        };
        let is_shared = |races: &Races| {
            words(address, bytes)
                .any(|(word, _)| races.history(word).has_other_writer(self.context))
        };
        if !is_allowed
            || self.races.as_ref().is_some_and(is_shared)
            || (self.is_replay() && !self.spilled.is_empty())
        {
            return false;
        }
        self.note_store(memory, pc, address, bytes);
        true
    }

    fn open_frame(&mut self, pc: u32, top: u32, bytes: u32) -> bool {
        let (stack, bottom) = (self.scene.image().stack(self.context), top.saturating_sub(bytes));
        // Assembly that needs no stack may keep anything in its register.
        if !(stack.start..=stack.end).contains(&top) {
            return true;
        } else if bottom < stack.start {
            return !self.checks.stack;
        } else if let Some((_, shadow)) = &mut self.undefined {
            shadow.forget(bottom..top, Some(Origin::frame(shadow.tile, pc)));
        }
        true
    }
}
