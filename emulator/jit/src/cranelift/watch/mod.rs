//! A group's [`Probe`] as host code.

mod memory;
mod registers;

use super::emitter::Emitter;
use crate::abi::Call;
use crate::callbacks;
use crate::region::Unit;
use crate::watch::{MemoryEffect, Probe, Watching};
use crate::watch_state::WatchState;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData as MemFlags, Type, Value};
use std::mem::offset_of;
use tremula_tile::Thread;

/// Emits the usual case of one group, which changes nothing until it has proved to be that.
struct Follower<'a, 'b> {
    emitter: &'a mut Emitter<'b>,
    watching: &'a Watching,
    notes: Value,
    /// Where the other cases go, if there are any.
    unusual: Option<Block>,
    /// What is stored in the end: a value, a host address and an offset.
    results: Vec<(Value, Value, usize)>,
}

impl Emitter<'_> {
    fn notes(&mut self) -> Value {
        let flags = MemFlags::trusted().with_readonly().with_can_move();
        self.builder.ins().load(I64, flags, self.cpu, offset_of!(Call, notes) as i32)
    }

    /// Notes that the group at `pc`, before which so many cycles are unpaid, has been followed.
    pub fn note_followed(&mut self, pc: u32, unpaid: i64) {
        let (budget, unpaid) = (self.builder.use_var(self.budget), self.wide_constant(unpaid));
        let (notes, pc, left) =
            (self.notes(), self.constant(pc), self.builder.ins().isub(budget, unpaid));
        for (value, offset) in
            [(pc, offset_of!(WatchState, pc)), (left, offset_of!(WatchState, left))]
        {
            self.builder.ins().store(MemFlags::trusted(), value, notes, offset as i32);
        }
    }

    /// Must come before the effects of `unit`.
    pub fn begin_watching(&mut self, watching: &Watching, unit: &Unit) {
        let probe = (watching.probe)(unit.pc);
        let notes = self.notes();
        let mut follower =
            Follower { emitter: self, watching, notes, unusual: None, results: Vec::new() };
        match probe.effect {
            _ if watching.has_taints() => {
                follower.follow(&probe, unit);
                self.count_as_followed();
            }
            Some(ask) => follower.check(ask, unit),
            None => {}
        }
    }

    /// Must come after them. The watcher may then look at any register before any group.
    pub fn end_watching(&mut self, watching: &Watching, unit: &Unit) {
        if watching.has_taints() {
            self.store_registers(unit.writes() & Thread::WRITABLE);
        }
    }
}

impl Follower<'_, '_> {
    fn load(&mut self, wanted: Type, base: Value, offset: usize) -> Value {
        self.emitter.builder.ins().load(wanted, MemFlags::trusted(), base, offset as i32)
    }

    fn store(&mut self, (value, base, offset): (Value, Value, usize)) {
        self.emitter.builder.ins().store(MemFlags::trusted(), value, base, offset as i32);
    }

    fn unusual_if(&mut self, condition: Value) {
        let unusual = *self.unusual.get_or_insert_with(|| self.emitter.cold_block());
        self.emitter.divert(condition, unusual);
    }

    /// Calls one of the watcher's methods, which gives zero if it agrees.
    fn ask(&mut self, function: *const (), words: &[Value]) -> Value {
        let (cpu, builder) = (self.emitter.cpu, &mut self.emitter.builder);
        let words = words.iter().map(|word| builder.ins().uextend(I64, *word));
        let arguments: Vec<Value> = [cpu].into_iter().chain(words).collect();
        self.emitter.call(function, &arguments)
    }

    /// Ends the usual case. The others leave the group to the interpreter unless `ask` gives zero.
    fn otherwise(&mut self, ask: impl FnOnce(&mut Self) -> Value) {
        let Some(unusual) = self.unusual.take() else { return };
        let builder = &mut self.emitter.builder;
        let done = builder.create_block();
        builder.ins().jump(done, &[]);
        builder.seal_block(unusual);
        builder.switch_to_block(unusual);
        let (refused, fallback) = (ask(self), self.emitter.fallback());
        let builder = &mut self.emitter.builder;
        builder.ins().brif(refused, fallback, &[], done, &[]);
        builder.seal_block(done);
        builder.switch_to_block(done);
    }

    fn ask_about_frame(&mut self, pc: u32, top: usize, bytes: u32) -> Value {
        let emitter = &mut self.emitter;
        let words = [emitter.constant(pc), emitter.read(top, I32), emitter.constant(bytes)];
        self.ask(callbacks::watch_frame as _, &words)
    }

    fn leave_to_watcher(&mut self, pc: u32) -> Value {
        self.emitter.note_followed(pc, self.emitter.unpaid);
        self.ask(callbacks::watch_group as _, &[])
    }

    fn follow(&mut self, probe: &Probe, unit: &Unit) {
        if let Some(MemoryEffect::Routine(..)) = probe.effect {
            let has_stopped = self.leave_to_watcher(unit.pc);
            return self.emitter.interpret_if(has_stopped);
        }
        self.follow_registers(probe);
        match (probe.effect, &unit.main) {
            (Some(MemoryEffect::Accesses(window)), Some(main)) => {
                self.follow_accesses(main, unit.pc, window)
            }
            (Some(MemoryEffect::Frame(top, bytes)), _) => {
                let refused = self.ask_about_frame(unit.pc, top, bytes);
                self.unusual_if(refused);
            }
            _ => {}
        }
        std::mem::take(&mut self.results).into_iter().for_each(|result| self.store(result));
        self.otherwise(|follower| follower.leave_to_watcher(unit.pc));
    }

    /// All that is done where there are no taints.
    fn check(&mut self, ask: MemoryEffect, unit: &Unit) {
        let (address, bytes, window) = match ask {
            MemoryEffect::Frame(top, bytes) => {
                let refused = self.ask_about_frame(unit.pc, top, bytes);
                return self.emitter.interpret_if(refused);
            }
            MemoryEffect::Routine(bytes, window) => (self.emitter.read(0, I32), bytes, window),
            MemoryEffect::Accesses(window) => {
                let reaches = unit.main.iter().flat_map(|main| self.reaches(main));
                let Some((address, reach)) = { reaches }.find(|one| one.1.is_store) else { return };
                (address, reach.bytes, window)
            }
        };
        self.check_window(address, bytes, window);
        self.otherwise(|follower| {
            let [bytes, window] =
                [bytes, window as u32].map(|word| follower.emitter.constant(word));
            follower.ask(callbacks::watch_store as _, &[address, bytes, window])
        });
    }
}
