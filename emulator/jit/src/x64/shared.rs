//! The supervisor's instructions that reach what a tile's contexts share.

use super::emit;
use super::emitter::Emitter;
use super::frame::{CALL, RAX};
use crate::abi::Call;
use crate::region::plain_csr;
use dynasmrt::DynasmApi;
use std::mem::offset_of;
use tremula_isa::{Instruction, Op};
use tremula_tile::{Cpu, PlainCsr, Shared};

impl Emitter<'_> {
    /// Puts the address of [`Shared`] in `rcx`.
    fn find_shared(&mut self) {
        emit!(self.code
            ; mov rcx, [BYTE rsp + CALL]
            ; mov rcx, [rcx + offset_of!(Call, cpu) as i32]
            ; mov rcx, [rcx + offset_of!(Cpu, shared) as i32]
        );
    }

    /// Loads the weight registers from `first` on. Only a supervisor does, so there is no aux half
    /// that has had an effect.
    pub fn load_weights(&mut self, first: u32, bytes: u32) {
        let (address, weights) = (offset_of!(Shared, weight_address), offset_of!(Shared, weights));
        let (address, to) = (address as i32, weights as i32 + 8 * first as i32);
        self.find_shared();
        emit!(self.code; mov eax, [rcx + address]);
        self.check_span((RAX, 0), self.floor(bytes), bytes, bytes);
        if self.source.tracks {
            self.mark((RAX, 0), bytes, false);
            self.mark_weights(true);
        }
        self.find_shared();
        for part in (0..bytes as i32).step_by(8) {
            emit!(self.code; vmovq xmm15, QWORD [r15 + rax + part]; vmovq QWORD [rcx + to + part], xmm15);
        }
        emit!(self.code; add eax, bytes as i32; mov [rcx + address], eax);
    }

    /// A `get` or a `put`.
    pub fn plain_csr(&mut self, main: &Instruction) {
        let PlainCsr { offset, bits } = plain_csr(main).expect("no other is translated");
        self.find_shared();
        if main.op() == Op::Get {
            emit!(self.code; mov eax, [rcx + offset as i32]);
            return self.write(main.register(0), RAX);
        }
        self.load(RAX, self.word(main, 1, 0));
        emit!(self.code; and eax, bits as i32; mov [rcx + offset as i32], eax);
        self.known.flags = None;
    }
}
