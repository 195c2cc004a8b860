//! Follows taints through one load or store.

use super::checker::Checker;
use super::follow::TaintOrigin;
use super::shadow::{DEFINED, bits_of, bytes_of, cell_of, span, taint_of, words};
use tremula_isa::access::{Fill, Reach};
use tremula_isa::memory_map::BASE;
use tremula_jit::{Taint, Watcher};
use tremula_tile::{Cpu, Stop, Thread};

impl Checker<'_> {
    /// The taint of some `bytes` of a word that other workers have a part in.
    #[cold]
    fn contested(&mut self, cpu: &Cpu, word: usize, bytes: u8) -> Option<Taint> {
        let races = self.races.as_ref()?;
        let Some(rival) = races.rival(word).filter(|rival| rival.written & bytes != 0) else {
            return races.spilled(word).filter(|taint| bytes_of(*taint) & bytes != 0);
        };
        let address = BASE + 4 * word as u32 + (rival.written & bytes).trailing_zeros();
        if self.tolerates_races(cpu, address) {
            self.races.as_ref()?.trust(word);
            return None;
        }
        self.reads.push((
            self.task_info.moment(cpu.launch, cpu.thread, cpu.memory.bytes),
            address,
            rival,
        ));
        Some(Taint {
            origin: TaintOrigin::raced(self.reads.len() - 1),
            bits: bits_of(rival.written),
        })
    }

    /// Its registers must have been cleared.
    pub(super) fn follow_load(&mut self, cpu: &Cpu, reach: Reach) {
        let Reach { address, bytes, fill, .. } = reach;
        self.races.iter_mut().for_each(|races| races.mark(span(address, bytes), false));
        for ((word, mask), register) in words(address, bytes).zip(reach.register..) {
            let may_taint =
                self.races.as_ref().is_some_and(|races| races.may_taint(word..word + 1));
            let raced = if may_taint { self.contested(cpu, word, mask) } else { None };
            let cell = self.shadow.map_or(DEFINED, |shadow| shadow.cell(word));
            let Taint { origin, bits } = raced.unwrap_or(taint_of(cell));
            let bits = (bits & bits_of(mask)) >> (8 * (address % 4));
            let bits = match (fill, bytes) {
                (Fill::Zeros, _) => bits,
                (Fill::Repeat, 2) => bits | bits << 16,
                _ => u32::from(bits != 0) * u32::MAX,
            };
            if bits != 0 && Thread::keeps(register) {
                self.notes.taints[register].set(Taint { origin, bits });
            }
        }
    }

    /// The taint of each word that `store` reaches, with a bit for each byte that it does.
    #[inline(always)]
    fn stored(&self, store: Reach) -> impl Iterator<Item = (usize, u8, Taint)> + use<'_> {
        let taints = &self.notes.taints;
        words(store.address, store.bytes).zip(store.register..).map(
            move |((word, mask), register)| {
                let Taint { origin, bits } = taints[register % 32].get();
                let bits = bits << (8 * (store.address % 4)) & bits_of(mask);
                (
                    word,
                    mask,
                    if bits == 0 || origin == 0 {
                        Taint::default()
                    } else {
                        Taint { origin, bits }
                    },
                )
            },
        )
    }

    /// `pc` is the instruction to blame.
    pub(super) fn follow_store(
        &mut self,
        cpu: &Cpu,
        store: Reach,
        pc: u32,
        window: usize,
    ) -> Result<(), Stop> {
        let (memory, reached) = (&*cpu.memory.bytes, span(store.address, store.bytes));
        let mut stored = [(0, 0, Taint::default()); 2];
        if self.setting.checks.have_taints() {
            stored.iter_mut().zip(self.stored(store)).for_each(|(place, word)| *place = word);
        }
        let stored = &stored[..reached.len()];
        let is_raced = |taint: &Taint| taint.origin & TaintOrigin::RACED != 0;
        let is_usual = self.may_store(memory, store.address, store.bytes, window)
            && !self.races.as_ref().is_some_and(|races| races.may_clash(reached.clone()))
            && !stored.iter().any(|word| is_raced(&word.2));
        if !is_usual {
            self.judge_store(cpu, store, stored)?;
            self.keep(reached, memory);
        }
        for &(word, mask, taint) in stored {
            let raced = Some(taint).filter(is_raced);
            if let Some(races) = &mut self.races {
                races.write(word, mask, pc);
                if !is_usual {
                    races.spill(word, raced);
                }
            }
            let cell = if raced.is_some() { DEFINED } else { cell_of(taint) };
            self.shadow.inspect(|shadow| shadow.write(word, mask, cell));
        }
        Ok(())
    }
}
