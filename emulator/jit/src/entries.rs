//! The places at which translated code can be entered, and the translator that makes them.

use crate::abi::{ADDRESS_BITS, Call, EXITED, Exit, Function, MAX_DEPTH};
use crate::float_mode::call_flushing;
use crate::region::{Region, Source};
use crate::translation::Translation;
#[cfg(target_arch = "x86_64")]
use crate::x64;
use std::sync::atomic::{AtomicU64, Ordering};
use tremula_isa::memory_map::BASE;

#[derive(Clone, Copy)]
pub enum Translator {
    /// For any host, and for code that is watched.
    Cranelift,
    #[cfg(target_arch = "x86_64")]
    X64(&'static x64::Runtime),
}

impl Translator {
    /// The one that makes the fastest code for this host.
    pub fn best() -> Translator {
        #[cfg(target_arch = "x86_64")]
        if let Some(runtime) = x64::Runtime::of_host() {
            return Translator::X64(runtime);
        }
        Translator::Cranelift
    }

    /// Whether its translations jump straight to each other, and are quickly made.
    pub fn links(self) -> bool {
        !matches!(self, Translator::Cranelift)
    }
}

/// Why translated code returned. Unlike a `Stop`, it fits in a register.
#[derive(Clone, Copy)]
pub enum Ending {
    Left(Exit),
    /// The worker has ended, with or without success.
    Exited(bool),
}

/// One for each word of code, for one kind of context.
pub struct Entries {
    translator: Translator,
    table: Box<[AtomicU64]>,
    /// What the table holds where there is no translation.
    vacant: u64,
}

impl Entries {
    pub fn new(translator: Translator, words: usize) -> Entries {
        let vacant = match translator {
            Translator::Cranelift => 0,
            #[cfg(target_arch = "x86_64")]
            Translator::X64(runtime) => runtime.vacant(),
        };
        Entries { translator, table: (0..words).map(|_| AtomicU64::new(vacant)).collect(), vacant }
    }

    /// Translates `region`, and publishes its entry points.
    ///
    /// # Safety
    /// `source` must be the code and context that these are the entries of. It and the result must
    /// live as long as they are entered.
    pub unsafe fn translate(
        &self,
        region: &Region,
        source: &Source,
        stepwise: bool,
    ) -> Result<Translation, String> {
        let translation = match self.translator {
            Translator::Cranelift => {
                crate::cranelift::compile(region, source, &self.table, stepwise)
            }
            #[cfg(target_arch = "x86_64")]
            Translator::X64(runtime) => x64::compile(region, source, runtime, stepwise),
        }
        .map_err(|error| {
            format!("cannot translate: {error}; TREMULA_ENGINE=interpreter needs no translation")
        })?;
        for (&node, &entry) in region.entry_points.iter().zip(&translation.entries) {
            self.table[(region.nodes[node].pc - BASE) as usize / 4].store(entry, Ordering::Release);
        }
        Ok(translation)
    }

    #[inline]
    pub fn is_published(&self, index: usize) -> bool {
        self.table[index].load(Ordering::Relaxed) != self.vacant
    }

    /// Runs translated code from the word `index`, if there is some. Returns why it left.
    #[inline(always)]
    pub fn enter(&self, index: usize, call: &mut Call, deadline: u64) -> Option<Ending> {
        let entry = self.table[index].load(Ordering::Acquire);
        let (function, entry_point, last) = match self.translator {
            _ if entry == self.vacant => return None,
            Translator::Cranelift => {
                (entry % (1 << ADDRESS_BITS), entry >> ADDRESS_BITS, MAX_DEPTH)
            }
            #[cfg(target_arch = "x86_64")]
            Translator::X64(runtime) => {
                let table = self.table.as_ptr().expose_provenance() as u64;
                (runtime.enter(), entry + x64::LANDING_BYTES as u64, table)
            }
        };
        let function = std::ptr::with_exposed_provenance::<u8>(function as usize);
        let budget = deadline.wrapping_sub(call.cpu.thread.clock) as i64;
        let pointer = &raw mut *call;
        // SAFETY: `translate` vouches that this is a live translation, and all have this signature.
        // One touches only the thread, and the tile's bytes at addresses that it has checked to
        // lie between the data floor and the end of memory, whatever the registers hold.
        let left = unsafe {
            let thread = &raw mut *(*pointer).cpu.thread;
            let memory =
                (&raw mut *(*pointer).cpu.memory.bytes).cast::<u8>().wrapping_sub(BASE as usize);
            let function = std::mem::transmute::<*const u8, Function>(function);
            call_flushing(function, (pointer, thread, memory, entry_point, budget, last))
        };
        call.cpu.thread.clock = deadline.wrapping_sub(left.budget as u64);
        call.cpu.thread.pc = (left.status % EXITED) as u32 & !3;
        Some(match left.status % 4 {
            _ if left.status & EXITED != 0 => Ending::Exited(left.status & EXITED << 1 != 0),
            0 => Ending::Left(Exit::Jumped),
            1 => Ending::Left(Exit::Continue),
            2 => Ending::Left(Exit::Yield),
            _ => Ending::Left(Exit::Interpret),
        })
    }
}
