//! Accesses through packed addresses, which wait in the frame while the group is checked.

use super::emit;
use super::emitter::Emitter;
use super::frame::{ADDRESSES, RAX, RCX};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tremula_isa::Instruction;
use tremula_isa::access::Fill;
use tremula_isa::memory_map::{ELEMENT_SIZE, INTERLEAVED_BASE};
use tremula_isa::packed::{self, ADDRESS_MASK, Access};
use tremula_tile::Thread;

const MASK: i32 = ADDRESS_MASK as i32;
/// The bits in which two addresses differ if they are in different memory elements.
const PLAIN_ELEMENT: i32 = -(ELEMENT_SIZE as i32);
const INTERLEAVED_ELEMENT: i32 = (2 * PLAIN_ELEMENT) | 8;

impl Emitter<'_> {
    pub fn check_packed(&mut self, main: &Instruction, accesses: &[Access]) {
        let [low, high] = [0, 1].map(|lane| self.word(main, main.form.operands.len() - 3, lane));
        for (word, slot) in [(low, ADDRESSES[0]), (high, ADDRESSES[1])] {
            self.load(RAX, word);
            emit!(self.code; and eax, MASK; mov [BYTE rsp + slot], eax);
        }
        self.load(RAX, low);
        self.load(RCX, high);
        emit!(self.code
            ; shr eax, 21; shr ecx, 21; shl ecx, 11; or eax, ecx; and eax, MASK
            ; mov [BYTE rsp + ADDRESSES[2]], eax
        );
        let fallback = self.fallback();
        for (position, access) in accesses.iter().enumerate() {
            let floor = if access.interleaved { INTERLEAVED_BASE } else { self.floor(8) };
            emit!(self.code; mov eax, [BYTE rsp + ADDRESSES[access.address]]);
            self.check_span((RAX, 0), floor, access.bytes, access.bytes);
            let is_store = access.address == packed::STORE;
            if is_store || Thread::keeps(main.register(access.operand)) {
                self.mark((RAX, 0), access.bytes, is_store);
            }
            for earlier in &accesses[..position] {
                let interleaved = self.constant([INTERLEAVED_ELEMENT as u32; 4]);
                emit!(self.code
                    ; mov eax, [BYTE rsp + ADDRESSES[access.address]]
                    ; mov ecx, PLAIN_ELEMENT
                    ; cmp eax, INTERLEAVED_BASE as i32; cmovae ecx, [=>interleaved]
                    ; xor eax, [BYTE rsp + ADDRESSES[earlier.address]]
                    ; test eax, ecx; jz =>fallback
                );
            }
        }
    }

    /// Makes `accesses`, which have been checked.
    pub fn packed(&mut self, main: &Instruction, accesses: &[Access]) {
        let index = main.form.operands.len() - 3;
        // The store comes last, and must have what the registers held before the loads.
        for (position, access) in accesses.iter().enumerate().rev() {
            let (slot, first) = (ADDRESSES[access.address], main.register(access.operand));
            emit!(self.code; mov eax, [BYTE rsp + slot]);
            let fill = if access.bytes == 2 { Fill::Repeat } else { Fill::Zeros };
            match access.address {
                packed::STORE => self.store(first, (RAX, 0), access.bytes),
                _ => self.fetch(first + access.word, (RAX, 0), (access.bytes, fill)),
            }
            match main.values[index + 2] >> (2 * position) & 3 {
                0 => emit!(self.code; add eax, access.bytes as i32),
                choice => {
                    self.load(RCX, self.word(main, index + 1, 0));
                    emit!(self.code
                        ; shl ecx, 32 - 10 * choice as i8; sar ecx, 22
                        ; shl ecx, access.bytes.ilog2() as i8; add eax, ecx
                    );
                }
            }
            emit!(self.code; and eax, MASK; mov [BYTE rsp + slot], eax);
        }
        self.pack(main.register(index));
    }

    pub fn tapack(&mut self, main: &Instruction) {
        for (index, slot) in (1..).zip(ADDRESSES) {
            self.load(RAX, self.word(main, index, 0));
            emit!(self.code; and eax, MASK; mov [BYTE rsp + slot], eax);
        }
        self.pack(main.register(0));
    }

    fn pack(&mut self, pair: usize) {
        for (lane, slot) in ADDRESSES[..2].iter().enumerate() {
            emit!(self.code
                ; mov eax, [BYTE rsp + ADDRESSES[2]]; shr eax, 11 * lane as i8; shl eax, 21
                ; or eax, [BYTE rsp + *slot]
            );
            self.write(pair + lane, RAX);
        }
        self.known.flags = None;
    }
}
