//! The part of a fused loop that checks its addresses beforehand, and moves them on afterwards.
//!
//! It asks what [`Addresses::locate`] does, but of dense streams only. `rsi` points at the thread.

use crate::widen::addresses::{Addresses, Linear, Term};
use crate::x64::{Assembler, emit, offset_of_register};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tremula_isa::memory_map::{ELEMENT_SIZE, END, INTERLEAVED_BASE};
use tremula_isa::packed::ADDRESS_MASK;

/// The register that holds where each stream starts. All but the first four are the caller's.
pub const STARTS: [u8; 10] = [8, 9, 10, 11, 3, 5, 12, 13, 14, 15];
pub const FREE_STARTS: usize = 4;

const MASK: i32 = ADDRESS_MASK as i32;

/// Puts the start of each stream in [`STARTS`]. Goes to `refused` unless all are dense and valid
/// from `floor` on for `rcx` passes, in any order and with each of `late` loaded so many passes late.
pub fn locate(
    code: &mut Assembler,
    addresses: &Addresses,
    (floor, late): (u32, &[(usize, usize)]),
    refused: DynamicLabel,
) {
    let streams = &addresses.streams;
    for (stream, start) in streams.iter().zip(STARTS) {
        let bytes = stream.bytes as i32;
        if stream.stride != Linear::of(Term::One, stream.bytes) {
            evaluate(code, start, &stream.stride);
            emit!(code; cmp Rd(start), bytes; jne =>refused);
        }
        evaluate(code, start, &stream.start);
        emit!(code
            ; test Rd(start), bytes - 1; jnz =>refused
            ; cmp Rd(start), (if stream.interleaved { INTERLEAVED_BASE } else { floor }) as i32; jb =>refused
            ; imul rax, rcx, bytes; add rax, Rq(start); cmp rax, END as i32; ja =>refused
        );
    }
    let sized = |stream: usize| (STARTS[stream], streams[stream].bytes as i32);
    for pair in &addresses.together {
        stay_apart(code, pair.map(sized), refused);
    }
    for &(store, other, later) in &addresses.hazards {
        avoid(code, [store, other].map(sized), (later as i32, 0), refused);
    }
    for store in (0..streams.len()).filter(|store| streams[*store].is_store) {
        for &(load, lag) in late {
            avoid(code, [store, load].map(sized), (1, lag as i32), refused);
        }
    }
}

/// Refuses if `other`, `lag` passes late, reaches what `store` did at least `later` passes before.
fn avoid(
    code: &mut Assembler,
    [(store, stored), (other, reached)]: [(u8, i32); 2],
    (later, lag): (i32, i32),
    refused: DynamicLabel,
) {
    if stored == reached {
        emit!(code
            ; lea rax, [Rq(store) + (lag - later) * stored]; sub rax, Rq(other)
            ; shr rax, stored.ilog2() as i8; cmp rax, rcx; jb =>refused
        );
    } else {
        emit!(code
            ; imul rax, rcx, reached; add rax, Rq(other); cmp rax, Rq(store); jbe >apart
            ; imul rax, rcx, stored; lea rax, [rax + Rq(store) + lag * reached]
            ; cmp rax, Rq(other); ja =>refused
            ; apart:
        );
    }
}

/// Refuses unless two streams are sure never to be in the same memory element.
fn stay_apart(code: &mut Assembler, [one, other]: [(u8, i32); 2], refused: DynamicLabel) {
    let (apart, interleaved) = (code.new_dynamic_label(), INTERLEAVED_BASE as i32);
    for ((low, bytes), (high, _)) in [(one, other), (other, one)] {
        emit!(code
            ; imul rax, rcx, bytes; lea rax, [rax + Rq(low) - 1]; or eax, ELEMENT_SIZE as i32 - 1
            ; cmp eax, interleaved; jb >plain; or eax, ELEMENT_SIZE as i32; plain:
            ; cmp eax, Rd(high); jb =>apart
        );
    }
    if one.1 == other.1 {
        emit!(code
            ; cmp Rd(one.0), interleaved; jb =>refused; cmp Rd(other.0), interleaved; jb =>refused
            ; mov eax, Rd(one.0); sub eax, Rd(other.0); and eax, 15; cmp eax, 8; je =>apart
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
