//! The marks that accesses leave for a context's footprints.

use super::access::Place;
use super::emitter::Emitter;
use crate::abi::{OFFSET_OF_WEIGHTS_MARK, offset_of_marks};
use crate::callbacks;
use cranelift_codegen::ir::types::{I8, I16, I32};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData as MemFlags};
use tremula_tile::marks::MARKED;

impl Emitter<'_> {
    /// Marks the access at `place`, which has been checked.
    pub fn mark(&mut self, (host, offset): Place, bytes: u32, is_store: bool) {
        let Some(marks) = self.marks else { return };
        let [offset, two, first, kind] = [offset, 2, offset_of_marks(is_store), is_store.into()]
            .map(|value| self.wide_constant(value.into()));
        let (closed, opened, fallback) =
            (self.cold_block(), self.builder.create_block(), self.fallback());
        let (builder, flags) = (&mut self.builder, MemFlags::new().with_notrap());
        let base = builder.ins().isub(host, self.memory);
        let address = builder.ins().iadd(base, offset);
        let (word, plane) = (builder.ins().ushr(address, two), builder.ins().iadd(marks, first));
        let mark = builder.ins().iadd(plane, word);
        let is_open = builder.ins().load(I8, flags, mark, 0);
        builder.ins().brif(is_open, opened, &[], closed, &[]);

        builder.seal_block(closed);
        builder.switch_to_block(closed);
        let is_contested = self.call(callbacks::open_mark as _, &[self.cpu, mark, kind]);
        self.builder.ins().brif(is_contested, fallback, &[], opened, &[]);

        self.builder.seal_block(opened);
        self.builder.switch_to_block(opened);
        let kind = [I8, I16, I32][bytes as usize / 8];
        let marked = u32::from_le_bytes([MARKED; 4]) >> (32 - kind.bits());
        let marked = self.builder.ins().iconst(kind, i64::from(marked));
        self.builder.ins().store(flags, marked, mark, 0);
    }

    pub fn mark_weights(&mut self) {
        if let Some(marks) = self.marks {
            let marked = self.builder.ins().iconst(I8, i64::from(MARKED));
            self.builder.ins().store(MemFlags::trusted(), marked, marks, OFFSET_OF_WEIGHTS_MARK);
        }
    }
}
