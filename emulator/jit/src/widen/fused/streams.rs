//! The part of a fused loop that checks its addresses beforehand, and moves them on afterwards.
//!
//! It asks what [`Addresses::locate`] does, but of constant strides only. `rsi` points at the thread.

use crate::abi::offset_of_register;
use crate::assembler::{Assembler, emit};
use crate::widen::addresses::{Addresses, Linear, Stream, Term};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tremula_isa::memory_map::{ELEMENT_SIZE, END, INTERLEAVED_BASE};
use tremula_isa::packed::ADDRESS_MASK;

/// The register that holds where each stream starts. All but the first four are the caller's.
pub const STARTS: [u8; 10] = [8, 9, 10, 11, 3, 5, 12, 13, 14, 15];
pub const FREE_STARTS: usize = 4;

const MASK: i32 = ADDRESS_MASK as i32;

/// A late load stays within this times the passes of a vector, which is less than a memory element.
const MAX_STRIDE: u32 = 1024;

impl Stream {
    /// The stride that a fused loop can have for it. One that is not constant must prove dense.
    pub fn fused_stride(&self) -> Option<u32> {
        let stride = if self.stride.terms.is_empty() { self.stride.constant } else { self.bytes };
        let may_skip = !self.is_store && stride <= MAX_STRIDE && stride.is_multiple_of(self.bytes);
        (stride == self.bytes || may_skip).then_some(stride)
    }
}

/// A stream while it is checked.
#[derive(Clone, Copy)]
struct Track {
    /// The register with its start.
    start: u8,
    stride: i32,
    bytes: i32,
    alignment: i32,
}

impl Track {
    /// Puts in `rax` the address after all that it reaches.
    fn end(self, code: &mut Assembler) {
        emit!(code; imul rax, rcx, self.stride; lea rax, [rax + Rq(self.start) + self.bytes - self.stride]);
    }
}

/// Puts the start of each stream in [`STARTS`]. Goes to `refused` unless all are valid
/// from `floor` on for `rcx` passes, in any order and with each of `late` loaded so many passes late.
pub fn locate(
    code: &mut Assembler,
    addresses: &Addresses,
    (floor, late): (u32, &[(usize, usize)]),
    refused: DynamicLabel,
) -> Option<()> {
    let (streams, mut tracks) = (&addresses.streams, Vec::new());
    for (stream, start) in streams.iter().zip(STARTS) {
        let [stride, bytes, alignment] =
            [stream.fused_stride()?, stream.bytes, stream.alignment].map(u32::cast_signed);
        let track = Track { start, stride, bytes, alignment };
        if !stream.stride.terms.is_empty() {
            evaluate(code, start, &stream.stride);
            emit!(code; cmp Rd(start), track.stride; jne =>refused);
        }
        evaluate(code, start, &stream.start);
        let floor = if stream.interleaved { INTERLEAVED_BASE } else { floor };
        track.end(code);
        emit!(code
            ; cmp rax, END as i32; ja =>refused
            ; cmp Rd(start), floor as i32; jb =>refused
            ; test Rd(start), alignment - 1; jnz =>refused
        );
        tracks.push(track);
    }
    for pair in &addresses.together {
        stay_apart(code, pair.map(|stream| tracks[stream]), refused);
    }
    for &(store, other, later) in &addresses.hazards {
        avoid(code, [tracks[store], tracks[other]], (later as i32, 0), refused);
    }
    for store in (0..streams.len()).filter(|store| streams[*store].is_store) {
        for &(load, lag) in late {
            avoid(code, [tracks[store], tracks[load]], (1, lag as i32), refused);
        }
    }
    Some(())
}

/// Refuses if `other`, `lag` passes late, reaches what `store` did at least `later` passes before.
fn avoid(
    code: &mut Assembler,
    [store, other]: [Track; 2],
    (later, lag): (i32, i32),
    refused: DynamicLabel,
) {
    if [other.stride, other.bytes] == [store.bytes; 2] {
        // Streams that are less aligned may overlap by a part, from one pass further on each side.
        let part = store.bytes - store.alignment.min(other.alignment);
        emit!(code
            ; lea rax, [Rq(store.start) + (lag - later) * store.bytes + part]; sub rax, Rq(other.start)
            ; shr rax, store.bytes.ilog2() as i8; cmp rax, rcx
        );
        return if part == 0 { emit!(code; jb =>refused) } else { emit!(code; jbe =>refused) };
    }
    other.end(code);
    emit!(code; cmp rax, Rq(store.start); jbe >apart);
    store.end(code);
    emit!(code; add rax, lag * other.stride; cmp rax, Rq(other.start); ja =>refused; apart:);
}

/// Refuses unless two streams are sure never to be in the same memory element.
fn stay_apart(code: &mut Assembler, [one, other]: [Track; 2], refused: DynamicLabel) {
    let (apart, interleaved) = (code.new_dynamic_label(), INTERLEAVED_BASE as i32);
    for (low, high) in [(one, other), (other, one)] {
        low.end(code);
        emit!(code
            ; dec eax; or eax, ELEMENT_SIZE as i32 - 1
            ; cmp eax, interleaved; jb >plain; or eax, ELEMENT_SIZE as i32; plain:
            ; cmp eax, Rd(high.start); jb =>apart
        );
    }
    if (one.stride - other.stride) % 16 == 0 {
        let [one, other] = [one.start, other.start];
        emit!(code
            ; cmp Rd(one), interleaved; jb =>refused; cmp Rd(other), interleaved; jb =>refused
            ; mov eax, Rd(one); sub eax, Rd(other); and eax, 15; cmp eax, 8; je =>apart
        );
    }
    emit!(code; jmp =>refused; =>apart);
}

/// Moves the thread's registers on by `rdx` passes.
pub fn advance(code: &mut Assembler, addresses: &Addresses) {
    let [moved, old, ..] = STARTS;
    for &(term, ref stride) in &addresses.strides {
        evaluate(code, moved, stride);
        evaluate(code, old, &Linear::of(term, 1));
        emit!(code; imul Rd(moved), edx; add Rd(moved), Rd(old));
        let (pair, which) = match term {
            Term::Register(index) => {
                emit!(code; mov [rsi + offset_of_register(index.into())], Rd(moved));
                continue;
            }
            Term::Packed(pair, which) => (usize::from(pair), usize::from(which)),
            Term::One | Term::Stride(..) => unreachable!("these do not move"),
        };
        let words = [pair, pair + 1].map(offset_of_register);
        emit!(code; and Rd(moved), MASK; and DWORD [rsi + words[1]], i32::MAX);
        if let Some(&word) = words.get(which) {
            emit!(code; and DWORD [rsi + word], !MASK; or [rsi + word], Rd(moved));
            continue;
        }
        for (word, bits) in words.into_iter().zip([0, 11]) {
            emit!(code
                ; mov eax, Rd(moved); shr eax, bits; shl eax, 21
                ; and DWORD [rsi + word], MASK; or [rsi + word], eax
            );
        }
    }
    for (&register, sum) in &addresses.derived {
        evaluate(code, moved, sum);
        emit!(code; mov [rsi + offset_of_register(register.into())], Rd(moved));
    }
}

/// It spoils `rax`.
fn evaluate(code: &mut Assembler, to: u8, linear: &Linear) {
    let at = |register: u8| offset_of_register(register.into());
    emit!(code; mov Rd(to), linear.constant as i32);
    for &(term, factor) in &linear.terms {
        let add = |code: &mut Assembler| emit!(code; imul eax, eax, factor as i32; add Rd(to), eax);
        match term {
            Term::One => unreachable!("it is the constant"),
            Term::Register(index) if factor == 1 => {
                emit!(code; add Rd(to), [rsi + at(index)]);
                continue;
            }
            Term::Register(index) => emit!(code; mov eax, [rsi + at(index)]),
            Term::Packed(pair, which @ 0..2) => {
                emit!(code; mov eax, [rsi + at(pair + which)]; and eax, MASK)
            }
            Term::Packed(pair, _) => {
                emit!(code; mov eax, [rsi + at(pair)]; shr eax, 21);
                add(code);
                emit!(code; mov eax, [rsi + at(pair + 1)]; shr eax, 21; shl eax, 11; and eax, MASK);
            }
            Term::Stride(index, choice) => {
                emit!(code; mov eax, [rsi + at(index)]; shl eax, 32 - 10 * choice as i8; sar eax, 22)
            }
        }
        add(code);
    }
}
