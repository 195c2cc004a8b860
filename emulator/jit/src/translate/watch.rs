//! The calls that translated code makes to a [`Watcher`](crate::Watcher).

use super::emitter::Emitter;
use crate::region::Unit;
use crate::{Watching, abi};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use tremula_isa::access;

const LINK_REGISTER: usize = 10;

/// What the current group asks about.
#[derive(Clone, Copy, Default)]
pub struct Asking {
    pub loads: bool,
    pub stores: bool,
    pc: u32,
}

impl Emitter<'_> {
    fn ask(&mut self, function: *const (), words: &[Value]) -> Value {
        let words = words.iter().map(|word| self.builder.ins().uextend(I64, *word));
        let arguments: Vec<Value> = [self.cpu].into_iter().chain(words).collect();
        self.call(function, &arguments)
    }

    /// Must come before the effects of `unit`.
    pub fn begin_watching(&mut self, watching: &Watching, unit: &Unit) {
        let routine = watching.routines.iter().find(|routine| routine.0.contains(&unit.pc));
        let stores = routine.is_none();
        self.asking = Asking { loads: stores && watching.loads, stores, pc: unit.pc };
        if let Some((_, bytes)) = routine.filter(|routine| routine.0.start == unit.pc) {
            let (link, address) = (self.read(LINK_REGISTER, I32), self.read(0, I32));
            let arguments = [self.add(link, 4u32.wrapping_neg()), address, self.constant(*bytes)];
            let refused = self.ask(abi::watch_store as _, &arguments);
            self.interpret_if(refused);
        }
        if let Some((top, bytes)) =
            unit.main.as_ref().and_then(access::frame).filter(|_| watching.frames)
        {
            let arguments = [self.constant(unit.pc), self.read(top, I32), self.constant(bytes)];
            let refused = self.ask(abi::watch_frame as _, &arguments);
            self.interpret_if(refused);
        }
    }

    /// Asks about an access at a host address and an offset, if that is wanted.
    pub fn watch(&mut self, (host, offset): (Value, i32), bytes: u32, is_store: bool) {
        if !if is_store { self.asking.stores } else { self.asking.loads } {
            return;
        }
        let distance = self.builder.ins().isub(host, self.memory);
        let distance = self.builder.ins().ireduce(I32, distance);
        let arguments = [
            self.constant(self.asking.pc),
            self.add(distance, offset as u32),
            self.constant(bytes),
        ];
        let refused = match is_store {
            true => self.ask(abi::watch_store as _, &arguments),
            false => self.ask(abi::watch_load as _, &arguments[1..]),
        };
        self.interpret_if(refused);
    }
}
