//! Follows taints through one group.

use super::checker::Checker;
use super::group_info::{GroupInfo, Half};
use super::rule::Rule;
use super::shadow::Origin;
use tremula_isa::access::{self, Fill, LINK_REGISTER, Reach};
use tremula_isa::members;
use tremula_jit::{Flow, Taint, Watcher, word_index};
use tremula_tile::{Action, Cpu, Stop};

/// Why bits are tainted.
#[derive(Clone, Copy)]
pub enum TaintOrigin {
    Undefined(Origin),
    /// They came from the contested read of this index.
    Raced(usize),
}

impl TaintOrigin {
    /// The bit that tells the two apart.
    pub const RACED: u64 = 1;

    /// For a taint that there is.
    pub fn of(origin: u64) -> TaintOrigin {
        match origin & TaintOrigin::RACED {
            0 => TaintOrigin::Undefined(Origin(origin)),
            _ => TaintOrigin::Raced((origin % Taint::MIXED / Taint::NEXT_WORD) as usize),
        }
    }

    /// The number for [`TaintOrigin::Raced`], which no use changes.
    pub fn raced(index: usize) -> u64 {
        (index as u64 * Taint::NEXT_WORD) | TaintOrigin::RACED
    }
}

/// The taints of what an instruction writes, from its first register on.
pub type Results = [Taint; 4];

impl Checker<'_> {
    #[inline(always)]
    pub(super) fn taint(&self, register: usize) -> Taint {
        let taint = self.notes.taints[register % 32].get();
        if taint.origin == 0 { Taint::default() } else { taint }
    }

    /// The `origin` of the first taint among `registers`.
    #[inline(always)]
    pub(super) fn among(&self, registers: u32) -> Option<u64> {
        members(registers).map(|register| self.taint(register).origin).find(|origin| *origin != 0)
    }

    #[inline(always)]
    pub(super) fn clear(&self, registers: u32) {
        members(registers).for_each(|register| self.notes.taints[register].set(Taint::default()));
    }

    #[inline(always)]
    pub(super) fn set_results(&self, half: &Half, results: Results) {
        for (register, taint) in members(half.writes).zip(results) {
            self.notes.taints[register].set(if taint.bits == 0 { Taint::default() } else { taint });
        }
    }

    pub(super) fn follow_group(
        &mut self,
        cpu: &mut Cpu,
        group_info: &GroupInfo,
    ) -> Result<(), Stop> {
        if let Some((bytes, register)) = group_info.routine {
            let [address, link] = [0, LINK_REGISTER].map(|register| cpu.thread.registers[register]);
            let reach = Reach { address, bytes, register, is_store: true, fill: Fill::Zeros };
            if reach.is_valid() {
                self.follow_store(cpu, reach, link.wrapping_sub(4), group_info.window)?;
            }
        }
        if let Some((top, bytes)) = group_info.frame
            && let top = cpu.thread.registers[top]
            && !self.open_frame(cpu.memory.bytes, cpu.thread.pc, top, bytes)
        {
            self.report_overflow(cpu, top.wrapping_sub(bytes))?;
        }
        let (first, has_taints) = (&group_info.first, self.setting.checks.have_taints());
        let second = group_info.second.as_ref().filter(|_| has_taints);
        let second = second.map(|half| (half, self.results(cpu, half)));
        match first.rule {
            Rule::Reaches(address) => self.follow_accesses(cpu, group_info, address)?,
            _ if !has_taints => {}
            Rule::Decides => {
                if let Some(origin) = self.among(first.reads) {
                    self.judge_use(cpu, TaintOrigin::of(origin), "decides a branch")?;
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

    fn follow_accesses(
        &mut self,
        cpu: &Cpu,
        group_info: &GroupInfo,
        address: u32,
    ) -> Result<(), Stop> {
        let has_taints = self.setting.checks.have_taints();
        if let Some(origin) = self.among(address).filter(|_| has_taints) {
            self.judge_use(cpu, TaintOrigin::of(origin), "forms an address")?;
        }
        let mut reaches = [None; 3];
        let all = access::reaches(&group_info.first.instruction, &cpu.thread.registers);
        reaches.iter_mut().zip(all).for_each(|(place, reach)| *place = Some(reach));
        let counts = !group_info.is_in_routine && reaches.iter().flatten().all(Reach::is_valid);
        let reaches = reaches.iter().flatten().filter(|_| counts);
        for store in reaches.clone().filter(|reach| reach.is_store) {
            self.follow_store(cpu, *store, cpu.thread.pc, group_info.window)?;
        }
        if has_taints {
            self.clear(group_info.first.writes);
            reaches.filter(|reach| !reach.is_store).for_each(|load| self.follow_load(cpu, *load));
        }
        Ok(())
    }

    /// For an instruction that neither branches nor reaches memory.
    #[inline(always)]
    pub(super) fn results(&mut self, cpu: &mut Cpu, half: &Half) -> Results {
        let mut results = Results::default();
        let Some(origin) = self.among(half.reads) else { return results };
        match &half.rule {
            Rule::Flows(flows) => {
                let each = results.iter_mut().zip(flows);
                each.for_each(|(result, (_, flow))| *result = self.flow(cpu, half, *flow));
            }
            Rule::Lanes(pairs) => {
                for (source, part) in pairs {
                    let Taint { origin, bits } = self.taint(source.register);
                    let result =
                        &mut results[part.register - half.writes.trailing_zeros() as usize];
                    if bits & source.mask != 0 {
                        let origin = if result.origin == 0 {
                            self.used(cpu, half, origin)
                        } else {
                            result.origin
                        };
                        *result = Taint { origin, bits: result.bits | part.mask };
                    }
                }
            }
            Rule::Trial(action) => results = self.by_trial(cpu, half, action, origin),
            Rule::Decides | Rule::Reaches(_) => {}
        }
        results
    }

    #[inline(always)]
    fn flow(&mut self, cpu: &Cpu, half: &Half, flow: Flow) -> Taint {
        match flow {
            Flow::Clear => Taint::default(),
            Flow::Computed { sources, .. } => {
                self.among(sources).map_or(Taint::default(), |origin| Taint {
                    origin: self.used(cpu, half, origin),
                    bits: u32::MAX,
                })
            }
            Flow::Flipped(registers) => match registers.map(|register| self.taint(register)) {
                [only, Taint { origin: 0, .. }] | [Taint { origin: 0, .. }, only] => only,
                [one, other] if one.origin == other.origin && one.origin & Taint::MIXED == 0 => {
                    Taint { bits: one.bits ^ other.bits, ..one }
                }
                [one, other] => {
                    Taint { origin: one.origin | Taint::MIXED, bits: one.bits | other.bits }
                }
            },
            Flow::Moved { from, shift, mask } => {
                let Taint { origin, bits } = self.taint(from);
                Taint {
                    origin,
                    bits: if shift < 0 { bits >> -shift } else { bits << shift } & mask,
                }
            }
        }
    }

    fn by_trial(&self, cpu: &mut Cpu, half: &Half, action: &Action, origin: u64) -> Results {
        let (real, mut results) = (cpu.thread.registers, [Taint { origin, bits: 0 }; _]);
        for filling in [0, u32::MAX] {
            for register in members(half.reads) {
                let bits = self.taint(register).bits;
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

    /// `origin`, with `half` as its first use unless it has one.
    #[inline(always)]
    fn used(&mut self, cpu: &Cpu, half: &Half, origin: u64) -> u64 {
        let known = &self.notes.uses[word_index(half.pc)];
        if origin & Taint::UNUSED == 0 {
            return origin;
        } else if known.get() == 0 {
            known.set(self.new_use(cpu, half));
        }
        origin ^ known.get()
    }

    #[cold]
    fn new_use(&mut self, cpu: &Cpu, half: &Half) -> u64 {
        self.lists.uses.push(word_index(half.pc));
        let (task_info, is_aux) = (&self.task_info, half.instruction.form.is_aux());
        let site = || {
            let moment = task_info.moment(cpu.launch, cpu.thread, cpu.memory.bytes);
            if is_aux {
                task_info.aux_site(&moment, cpu.memory.bytes)
            } else {
                task_info.site(&moment, cpu.memory.bytes)
            }
        };
        let all = self.setting.undefined.expect("only that check makes taints that are unused");
        all.use_at((task_info.work.tile, task_info.set, half.pc), site).map_or(0, Origin::use_bits)
    }
}
