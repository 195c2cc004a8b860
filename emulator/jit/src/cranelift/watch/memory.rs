//! The windows, cells and marks of loads and stores. Each index is checked here before its use.

use super::Follower;
use crate::watch_state::{Marking, Taint, WatchState};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use std::mem::offset_of;
use tremula_isa::access::{self, Reach};
use tremula_isa::memory_map::{BASE, SIZE};
use tremula_isa::{Instruction, packed};

impl Follower<'_, '_> {
    /// Each access that `main` is about to make, after its address.
    pub fn reaches(&mut self, main: &Instruction) -> Vec<(Value, Reach)> {
        let emitter = &mut *self.emitter;
        let reaches = access::reaches(main, &[0; 32]);
        if let Some(accesses) = packed::accesses(main.op()) {
            let addresses = emitter.unpack(main, main.form.operands.len() - 3);
            return accesses.iter().map(|access| addresses[access.address]).zip(reaches).collect();
        }
        let address = access::plain(main).map(|plain| emitter.total(main, plain.terms()));
        address.into_iter().zip(reaches).collect()
    }

    pub fn check_window(&mut self, address: Value, bytes: u32, window: usize) {
        let window =
            offset_of!(WatchState, windows) + window % WatchState::WINDOWS * size_of::<[u32; 2]>();
        let [start, length] = [window, window + 4].map(|offset| self.load(I32, self.notes, offset));
        let (bytes, builder) =
            (self.emitter.wide_constant(bytes.into()), &mut self.emitter.builder);
        let offset = builder.ins().isub(address, start);
        let [offset, length] = [offset, length].map(|word| builder.ins().uextend(I64, word));
        let end = builder.ins().iadd(offset, bytes);
        let is_beyond = builder.ins().icmp(IntCC::UnsignedGreaterThan, end, length);
        self.unusual_if(is_beyond);
    }

    /// The index of the first word of an access, all of whose words are in memory.
    fn first_word(&mut self, address: Value, bytes: u32) -> Value {
        let index = self.emitter.scaled_distance(address, BASE, bytes);
        let is_invalid =
            self.emitter.compare(IntCC::UnsignedGreaterThanOrEqual, index, SIZE / bytes);
        self.unusual_if(is_invalid);
        let index = self.emitter.shift(index, bytes.ilog2() as i32 - 2);
        self.emitter.builder.ins().uextend(I64, index)
    }

    /// `base` plus `index` times `size`.
    fn element(&mut self, base: Value, index: Value, size: u64) -> Value {
        let offset = self.emitter.shift(index, size.ilog2() as i32);
        self.emitter.builder.ins().iadd(base, offset)
    }

    pub fn follow_accesses(&mut self, main: &Instruction, pc: u32, window: usize) {
        let pc = self.emitter.constant(pc);
        for (address, reach) in self.reaches(main) {
            if reach.is_store {
                self.check_window(address, reach.bytes, window);
            }
            let first = self.first_word(address, reach.bytes);
            for word in 0..reach.bytes.div_ceil(4) as usize {
                let offset = self.emitter.wide_constant(word as i64);
                let index = self.emitter.builder.ins().iadd(first, offset);
                if self.watching.marks {
                    self.mark(index, reach.is_store.then_some(pc));
                }
                match reach.is_store {
                    true => self.store_cell(index, reach.register + word),
                    false => self.load_cell(index, reach.register + word, reach.bytes >= 4),
                }
            }
        }
    }

    /// `store` is the address of the instruction, unless that loads.
    fn mark(&mut self, index: Value, store: Option<Value>) {
        let marking =
            offset_of!(WatchState, markings) + usize::from(store.is_some()) * size_of::<Marking>();
        let [floor, own, rivals] =
            [offset_of!(Marking, floor), offset_of!(Marking, own), offset_of!(Marking, rivals)]
                .map(|field| self.load(I32, self.notes, marking + field));
        let place = self.element(self.notes, index, 4);
        let (mark, builder) =
            (self.load(I32, place, offset_of!(WatchState, marks)), &mut self.emitter.builder);
        let mark = builder.ins().umax(mark, floor);
        let (mark, has_rival) = (builder.ins().bor(mark, own), builder.ins().band(mark, rivals));
        self.unusual_if(has_rival);
        self.results.push((mark, place, offset_of!(WatchState, marks)));
        self.results.extend(store.map(|pc| (pc, place, offset_of!(WatchState, stores))));
    }

    /// The host address of a cell.
    fn cell(&mut self, index: Value) -> Value {
        let cells = self.load(I64, self.notes, offset_of!(WatchState, cells));
        self.element(cells, index, 8)
    }

    fn load_cell(&mut self, index: Value, register: usize, is_whole: bool) {
        let [none, clean] = [0, Taint::CLEAN].map(|value| self.emitter.wide_constant(value as i64));
        if !self.watching.cells {
            return self.set_taint(register, none, None);
        }
        let place = self.cell(index);
        let cell = self.load(I64, place, 0);
        let is_tainted = self.emitter.builder.ins().bxor(cell, clean);
        if !is_whole {
            self.unusual_if(is_tainted);
            return self.set_taint(register, none, None);
        }
        let blank = self.load(I64, self.notes, offset_of!(WatchState, blank));
        let (blank, builder) =
            (self.element(blank, index, Taint::NEXT_WORD), &mut self.emitter.builder);
        let origin = builder.ins().select(cell, cell, blank);
        let origin = builder.ins().select(is_tainted, origin, none);
        let is_partial = builder.ins().band(origin, clean);
        self.unusual_if(is_partial);
        let all = self.emitter.constant(u32::MAX);
        self.set_taint(register, origin, Some(all));
    }

    fn store_cell(&mut self, index: Value, register: usize) {
        let (origin, bits) = self.taint(register);
        if !self.watching.cells {
            return self.unusual_if(origin);
        }
        let (clean, builder) =
            (self.emitter.wide_constant(Taint::CLEAN as i64), &mut self.emitter.builder);
        let (certain_bits, flags) = (builder.ins().bnot(bits), builder.ins().band(origin, clean));
        let certain_bits = builder.ins().uextend(I64, certain_bits);
        let is_odd = builder.ins().bor(certain_bits, flags);
        let (is_odd, cell) = (
            builder.ins().select(origin, is_odd, origin),
            builder.ins().select(origin, origin, clean),
        );
        self.unusual_if(is_odd);
        let place = self.cell(index);
        self.results.push((cell, place, 0));
    }
}
