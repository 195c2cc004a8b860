//! Follows doubts through one group.

use super::checker::Checker;
use super::recipe::{Half, Recipe};
use super::rule::Rule;
use super::shadow::Origin;
use tremula_isa::access::{self, Fill, LINK_REGISTER, Reach};
use tremula_isa::members;
use tremula_jit::{Doubt, Flow, Watcher, word_index};
use tremula_tile::{Action, Cpu, Stop};

/// Why bits are in doubt.
#[derive(Clone, Copy)]
pub enum Why {
    Undefined(Origin),
    /// They came from the contested read of this index.
    Raced(usize),
}

impl Why {
    /// The bit that tells the two apart.
    pub const RACED: u64 = 1;

    /// For a doubt that there is.
    pub fn of(why: u64) -> Why {
        match why & Why::RACED {
            0 => Why::Undefined(Origin(why)),
            _ => Why::Raced((why % Doubt::MIXED / Doubt::NEXT_WORD) as usize),
        }
    }

    /// The number for [`Why::Raced`], which no use changes.
    pub fn raced(index: usize) -> u64 {
        (index as u64 * Doubt::NEXT_WORD) | Why::RACED
    }
}

/// The doubts about what an instruction writes, from its first register on.
pub type Results = [Doubt; 4];

impl Checker<'_> {
    #[inline(always)]
    pub(super) fn doubt(&self, register: usize) -> Doubt {
        let doubt = self.notes.doubts[register % 32].get();
        if doubt.why == 0 { Doubt::default() } else { doubt }
    }

    /// The `why` of the first doubt among `registers`.
    #[inline(always)]
    pub(super) fn among(&self, registers: u32) -> Option<u64> {
        members(registers).map(|register| self.doubt(register).why).find(|why| *why != 0)
    }

    #[inline(always)]
    pub(super) fn clear(&self, registers: u32) {
        members(registers).for_each(|register| self.notes.doubts[register].set(Doubt::default()));
    }

    #[inline(always)]
    pub(super) fn set_results(&self, half: &Half, results: Results) {
        for (register, doubt) in members(half.writes).zip(results) {
            self.notes.doubts[register].set(if doubt.bits == 0 { Doubt::default() } else { doubt });
        }
    }

    pub(super) fn follow_group(&mut self, cpu: &mut Cpu, recipe: &Recipe) -> Result<(), Stop> {
        if let Some((bytes, register)) = recipe.routine {
            let [address, link] = [0, LINK_REGISTER].map(|register| cpu.thread.registers[register]);
            let reach = Reach { address, bytes, register, is_store: true, fill: Fill::Zeros };
            if reach.is_valid() {
                self.follow_store(cpu, reach, link.wrapping_sub(4), recipe.window)?;
            }
        }
        if let Some((top, bytes)) = recipe.frame
            && let top = cpu.thread.registers[top]
            && !self.open_frame(cpu.memory.bytes, cpu.thread.pc, top, bytes)
        {
            self.report_overflow(cpu, top.wrapping_sub(bytes))?;
        }
        let (first, has_doubts) = (&recipe.first, self.setting.checks.have_doubts());
        let second = recipe.second.as_ref().filter(|_| has_doubts);
        let second = second.map(|half| (half, self.results(cpu, half)));
        match first.rule {
            Rule::Reaches(address) => self.follow_accesses(cpu, recipe, address)?,
            _ if !has_doubts => {}
            Rule::Decides => {
                if let Some(why) = self.among(first.reads) {
                    self.judge_use(cpu, Why::of(why), "decides a branch")?;
                }
                self.clear(first.writes);
            }
            _ => {
                let results = self.results(cpu, first);
                self.set_results(first, results);
            }
        }
        second.into_iter().for_each(|(half, results)| self.set_results(half, results));
        Ok(())
    }

    fn follow_accesses(&mut self, cpu: &Cpu, recipe: &Recipe, address: u32) -> Result<(), Stop> {
        let has_doubts = self.setting.checks.have_doubts();
        if let Some(why) = self.among(address).filter(|_| has_doubts) {
            self.judge_use(cpu, Why::of(why), "forms an address")?;
        }
        let mut reaches = [None; 3];
        let all = access::reaches(&recipe.first.instruction, &cpu.thread.registers);
        reaches.iter_mut().zip(all).for_each(|(place, reach)| *place = Some(reach));
        let counts = !recipe.is_in_routine && reaches.iter().flatten().all(Reach::is_valid);
        let reaches = reaches.iter().flatten().filter(|_| counts);
        for store in reaches.clone().filter(|reach| reach.is_store) {
            self.follow_store(cpu, *store, cpu.thread.pc, recipe.window)?;
        }
        if has_doubts {
            self.clear(recipe.first.writes);
            reaches.filter(|reach| !reach.is_store).for_each(|load| self.follow_load(cpu, *load));
        }
        Ok(())
    }

    /// For an instruction that neither branches nor reaches memory.
    #[inline(always)]
    pub(super) fn results(&mut self, cpu: &mut Cpu, half: &Half) -> Results {
        let mut results = Results::default();
        let Some(why) = self.among(half.reads) else { return results };
        match &half.rule {
            Rule::Flows(flows) => {
                let each = results.iter_mut().zip(flows);
                each.for_each(|(result, (_, flow))| *result = self.flow(cpu, half, *flow));
            }
            Rule::Lanes(pairs) => {
                for (source, part) in pairs {
                    let Doubt { why, bits } = self.doubt(source.register);
                    let result =
                        &mut results[part.register - half.writes.trailing_zeros() as usize];
                    if bits & source.mask != 0 {
                        let why =
                            if result.why == 0 { self.used(cpu, half, why) } else { result.why };
                        *result = Doubt { why, bits: result.bits | part.mask };
                    }
                }
            }
            Rule::Trial { action, .. } => results = self.by_trial(cpu, half, action, why),
            Rule::Decides | Rule::Reaches(_) => {}
        }
        results
    }

    #[inline(always)]
    fn flow(&mut self, cpu: &Cpu, half: &Half, flow: Flow) -> Doubt {
        match flow {
            Flow::Clear => Doubt::default(),
            Flow::Computed { sources, .. } => self.among(sources).map_or(Doubt::default(), |why| {
                Doubt { why: self.used(cpu, half, why), bits: u32::MAX }
            }),
            Flow::Flipped(registers) => match registers.map(|register| self.doubt(register)) {
                [only, Doubt { why: 0, .. }] | [Doubt { why: 0, .. }, only] => only,
                [one, other] if one.why == other.why && one.why & Doubt::MIXED == 0 => {
                    Doubt { bits: one.bits ^ other.bits, ..one }
                }
                [one, other] => Doubt { why: one.why | Doubt::MIXED, bits: one.bits | other.bits },
            },
            Flow::Moved { from, shift, mask } => {
                let Doubt { why, bits } = self.doubt(from);
                Doubt { why, bits: if shift < 0 { bits >> -shift } else { bits << shift } & mask }
            }
        }
    }

    fn by_trial(&self, cpu: &mut Cpu, half: &Half, action: &Action, why: u64) -> Results {
        let (real, mut results) = (cpu.thread.registers, [Doubt { why, bits: 0 }; _]);
        for filling in [0, u32::MAX] {
            for register in members(half.reads) {
                let bits = self.doubt(register).bits;
                cpu.thread.registers[register] = real[register] & !bits | filling & bits;
            }
            cpu.execute_alone(action).expect("moving bits raises nothing");
            for (result, register) in results.iter_mut().zip(members(half.writes)) {
                result.bits ^= cpu.thread.registers[register];
            }
        }
        cpu.thread.registers = real;
        results
    }

    /// `why`, with `half` as its first use unless it has one.
    #[inline(always)]
    fn used(&mut self, cpu: &Cpu, half: &Half, why: u64) -> u64 {
        let known = &self.notes.uses[word_index(half.pc)];
        if why & Doubt::UNUSED == 0 {
            return why;
        } else if known.get() == 0 {
            known.set(self.new_use(cpu, half));
        }
        why ^ known.get()
    }

    #[cold]
    fn new_use(&mut self, cpu: &Cpu, half: &Half) -> u64 {
        self.lists.uses.push(word_index(half.pc));
        let (scene, is_aux) = (&self.scene, half.instruction.form.is_aux());
        let site = || {
            let moment = scene.moment(cpu.launch, cpu.thread, cpu.memory.bytes);
            if is_aux {
                scene.aux_site(&moment, cpu.memory.bytes)
            } else {
                scene.site(&moment, cpu.memory.bytes)
            }
        };
        let all = self.setting.undefined.expect("only that check makes doubts that are unused");
        all.use_at((scene.work.tile, scene.set, half.pc), site).map_or(0, Origin::use_bits)
    }
}
