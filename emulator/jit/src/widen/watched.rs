//! Runs as many passes of a widened loop as its watcher permits.

use super::{Loop, WORKSPACE};
use crate::abi::Call;
use crate::watch::{Passes, Sweep};
use smallvec::SmallVec;
use tremula_isa::memory_map::BASE;
use tremula_tile::Cpu;

impl Loop {
    /// Does what [`Loop::run`] does.
    pub fn run_watched(&self, Call { cpu, watcher, notes }: &mut Call, count: u32) -> u32 {
        let (Some(watcher), Some(notes)) = (watcher, notes) else { return self.run(cpu, count) };
        let Some(sweeps) = self.describe(cpu, count) else { return 0 };
        let passes = Passes { body: self.body.clone(), count, calls: self.calls, sweeps: &sweeps };
        let done = match watcher.permit(cpu.memory.bytes, &passes) {
            0 => 0,
            permitted => self.run(cpu, permitted),
        };
        if done > 0 && notes.pc.get() != 0 {
            (cpu.thread.pc, cpu.thread.clock) = notes.last_followed();
            watcher.follow_passes(cpu, &Passes { count: done, ..passes });
        }
        done
    }

    /// `None` if `count` passes cannot be widened.
    fn describe(&self, cpu: &Cpu, count: u32) -> Option<SmallVec<[Sweep; 16]>> {
        WORKSPACE.with_borrow_mut(|(_, spans)| {
            let (registers, floor) = (&cpu.thread.registers, cpu.code.data_floor());
            self.addresses.locate(registers, count, floor, spans).then_some(())?;
            let all = self.addresses.streams.iter().zip(spans).map(|(stream, span)| Sweep {
                pc: self.body.start + 8 * stream.bundle as u32,
                start: BASE + span.sweep.start as u32,
                stride: span.sweep.stride as i32,
                bytes: stream.bytes,
                is_store: stream.is_store,
            });
            Some(all.collect())
        })
    }
}
