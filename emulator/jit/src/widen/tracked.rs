//! Runs a widened loop for a context that leaves footprints.

use super::Loop;
use smallvec::SmallVec;
use tremula_isa::memory_map::{BASE, END};
use tremula_tile::{Accesses, Cpu, Memory};

impl Loop {
    /// Does what [`Loop::run`] does, but stops before the first pass that reaches a contested word.
    pub fn run_tracked(&self, cpu: &mut Cpu, mut passes: u32) -> u32 {
        let Memory { bytes: memory, footprints: Some(footprints), .. } = &mut cpu.memory else {
            return self.run(cpu, passes);
        };
        let mut all = SmallVec::<[Accesses; 16]>::new();
        let parts = self.addresses.streams.iter().chain(&self.addresses.cells).flat_map(|stream| {
            (0..stream.bytes).step_by(stream.alignment as usize).map(move |part| (stream, part))
        });
        for (stream, part) in parts {
            let start = stream.start.value(&cpu.thread.registers).wrapping_add(part);
            let (stride, bytes) =
                (stream.stride.value(&cpu.thread.registers) as i32, stream.alignment);
            let last = i64::from(start) + i64::from(stride) * i64::from(passes - 1);
            let is_in_memory = |address: i64| (BASE.into()..END.into()).contains(&address);
            if !is_in_memory(start.into())
                || !is_in_memory(last)
                || !(start | stride as u32).is_multiple_of(bytes)
            {
                return 0;
            }
            let accesses = Accesses { start, stride, bytes, is_store: stream.is_store };
            if bytes < 4 {
                if footprints.has_contested() {
                    return 0;
                }
                // Footprints are of words. Where those are not evenly spaced, all between count.
                let [low, high] =
                    [last.min(start.into()), last.max(start.into())].map(|at| at as u32 / 4);
                let (step, count) =
                    if stride % 4 == 0 { (stride.abs(), passes) } else { (4, high - low + 1) };
                footprints.sweep(
                    memory,
                    Accesses { start: 4 * low, stride: step, bytes: 4, ..accesses },
                    count,
                );
                continue;
            }
            if footprints.has_contested() {
                passes = footprints.uncontested(accesses, passes);
                if passes < self.worth_from {
                    return 0;
                }
            }
            // An unrolled loop has several streams that together are dense.
            let is_before = |one: &&mut Accesses| {
                (one.start + one.bytes, one.stride, one.is_store)
                    == (start, stride, stream.is_store)
            };
            match all.iter_mut().find(is_before) {
                Some(before) => before.bytes += bytes,
                None => all.push(accesses),
            }
        }
        all.iter().for_each(|accesses| footprints.sweep(memory, *accesses, passes));
        if self.uses_weights {
            footprints.use_weights();
        }
        self.run(cpu, passes)
    }
}
