//! The marks that accesses leave for a context's footprints.

use super::access::Place;
use super::emit;
use super::emitter::Emitter;
use super::frame::{ARGUMENTS, MARKS, RCX};
use crate::abi::{OFFSET_OF_WEIGHTS_MARK, offset_of_marks};
use crate::callbacks;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tremula_tile::marks::{CLOSED, MARKED};

impl Emitter<'_> {
    /// Marks the access at `place`, which has been checked. It spoils `rcx`.
    pub fn mark(&mut self, (base, offset): Place, bytes: u32, is_store: bool) {
        if self.source.tracks {
            self.add(RCX, base, offset);
            emit!(self.code; shr ecx, 2);
            self.mark_from(0, bytes, is_store);
        }
    }

    /// The same, when `rcx` has how many words the access is above `floor`.
    pub fn mark_from(&mut self, floor: u32, bytes: u32, is_store: bool) {
        let (fallback, done) = (self.fallback(), self.label());
        let (at, marked) = (offset_of_marks(is_store) + (floor / 4) as i32, MARKED as i8);
        let unmarked = self.cold(move |emitter| {
            let (opened, closed) = (emitter.label(), emitter.label());
            emit!(emitter.code; cmp BYTE [rcx + at], CLOSED as i8; je =>closed; =>opened);
            for word in 0..bytes.div_ceil(4) as i32 {
                emit!(emitter.code; mov BYTE [rcx + at + word], marked);
            }
            emit!(emitter.code
                ; jmp =>done
                ; =>closed
                ; add rcx, at; mov [BYTE rsp + ARGUMENTS[0]], rcx
                ; mov QWORD [BYTE rsp + ARGUMENTS[1]], i32::from(is_store)
            );
            emitter.suspend(callbacks::open_mark as _);
            emit!(emitter.code
                ; test ecx, ecx; jnz =>fallback
                ; mov rcx, [BYTE rsp + ARGUMENTS[0]]; sub rcx, at; jmp =>opened
            );
        });
        // A store on every access would hold up the loads of the marks that follow.
        emit!(self.code; add rcx, [BYTE rsp + MARKS]);
        for word in 0..bytes.div_ceil(4) as i32 {
            emit!(self.code; cmp BYTE [rcx + at + word], marked; jne =>unmarked);
        }
        emit!(self.code; =>done);
        self.known.flags = None;
    }

    pub fn mark_weights(&mut self, is_store: bool) {
        let at = OFFSET_OF_WEIGHTS_MARK + i32::from(is_store);
        emit!(self.code; mov rcx, [BYTE rsp + MARKS]; mov BYTE [rcx + at], MARKED as i8);
    }
}
