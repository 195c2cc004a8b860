//! Runs as many passes of a widened loop as its watcher permits.

use super::addresses::Stream;
use super::{Loop, WORKSPACE};
use crate::abi::Call;
use crate::watch::{Passes, Sweep};
use std::cell::RefCell;
use tremula_isa::memory_map::{BASE, END};
use tremula_tile::Cpu;

thread_local! {
    static SWEEPS: RefCell<Vec<Sweep>> = const { RefCell::new(Vec::new()) };
}

impl Loop {
    /// Does what [`Loop::run`] does.
    pub fn run_watched(&self, Call { cpu, watcher, .. }: &mut Call, count: u32) -> u32 {
        let Some(watcher) = watcher else { return self.run_tracked(cpu, count) };
        let permitted = SWEEPS.with_borrow_mut(|sweeps| {
            sweeps.clear();
            let list = if self.has_taints { Loop::all } else { Loop::stores };
            let is_valid = list(self, cpu, count, sweeps);
            let passes = Passes { body: self.body.clone(), count, sweeps };
            if is_valid { watcher.permit(cpu.memory.bytes, &passes) } else { 0 }
        });
        if permitted > 0 { self.run(cpu, permitted) } else { 0 }
    }

    fn sweep(&self, stream: &Stream, start: u32, stride: i32) -> Sweep {
        let pc = self.groups[stream.bundle];
        Sweep { pc, start, stride, bytes: stream.bytes, is_store: stream.is_store }
    }

    /// Lists the accesses. Returns whether `count` passes are valid, and load nothing that they store.
    fn all(&self, cpu: &Cpu, count: u32, sweeps: &mut Vec<Sweep>) -> bool {
        WORKSPACE.with_borrow_mut(|(_, spans)| {
            let is_valid =
                self.addresses.locate(&cpu.thread.registers, count, cpu.code.data_floor(), spans);
            let located = self.addresses.streams.iter().zip(spans).filter(|_| is_valid);
            sweeps.extend(located.map(|(stream, span)| {
                self.sweep(stream, BASE + span.sweep.start as u32, span.sweep.stride as i32)
            }));
            is_valid
        })
    }

    /// Lists the stores. Returns whether they stay in tile memory for `count` passes.
    fn stores(&self, cpu: &Cpu, count: u32, sweeps: &mut Vec<Sweep>) -> bool {
        let all = self.addresses.streams.iter().chain(&self.addresses.cells);
        all.filter(|stream| stream.is_store).all(|stream| {
            let [start, stride] =
                [&stream.start, &stream.stride].map(|sum| sum.value(&cpu.thread.registers));
            sweeps.push(self.sweep(stream, start, stride as i32));
            let last = i64::from(start) + i64::from(stride as i32) * (i64::from(count) - 1);
            [start.into(), last].iter().all(|at| (BASE.into()..END.into()).contains(at))
        })
    }
}
