//! The part of a fused loop that checks its addresses beforehand, and moves them on.
//!
//! It asks what [`Addresses::locate`] does, but of constant strides only. `rsi` points at the thread,
//! and `rcx` has the passes.

use super::encoding::Place;
use super::formula::MOST_WORDS;
use crate::abi::offset_of_register;
use crate::assembler::{Assembler, emit};
use crate::widen::addresses::{Addresses, Linear, Stream, Term};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::collections::{BTreeMap, BTreeSet};
use tremula_isa::memory_map::{ELEMENT_SIZE, END, INTERLEAVED_BASE};
use tremula_isa::packed::ADDRESS_MASK;

/// The registers that point at streams. All but the first four are the caller's.
const POINTERS: [u8; 10] = [8, 9, 10, 11, 3, 5, 12, 13, 14, 15];
const FREE_POINTERS: usize = 4;

const MASK: i32 = ADDRESS_MASK as i32;

/// A vector then reaches less far below its first pass than the memory element that lies below any floor.
const MAX_STRIDE: u32 = ELEMENT_SIZE / 2 / MOST_WORDS as u32;

/// How many bytes ahead of a pointer the host is asked to fetch.
const AHEAD: i32 = 1024;

/// A stream that has a constant stride.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Track {
    pub place: Place,
    pub stride: i32,
    pub bytes: i32,
    alignment: i32,
    is_interleaved: bool,
}

/// What a register points at. Streams that keep a short distance share one.
struct Pointer {
    /// An address and its stride, unless it is the scratch.
    memory: Option<[Linear; 2]>,
    stride: i32,
}

#[derive(Default)]
pub struct Tracks {
    /// Those of a vector.
    passes: i32,
    pointers: Vec<Pointer>,
    pub streams: Vec<Track>,
    pub cells: Vec<Track>,
    /// The column of each node that draws.
    pub draws: BTreeMap<usize, Place>,
}

impl Track {
    /// Puts in `rax` the lowest address that it reaches, or else that after the highest.
    fn bound(self, code: &mut Assembler, is_upper: bool) {
        let (start, offset) = (self.place.0, self.place.1 + if is_upper { self.bytes } else { 0 });
        if self.stride != 0 && is_upper == (self.stride > 0) {
            emit!(code; imul rax, rcx, self.stride; lea rax, [rax + Rq(start) + offset - self.stride]);
        } else {
            emit!(code; lea rax, [Rq(start) + offset]);
        }
    }

    /// Goes to `below` if `rax` is at most the lowest address that it reaches.
    fn if_above(self, code: &mut Assembler, below: DynamicLabel) {
        emit!(code; mov [rsp + 8], rax);
        self.bound(code, false);
        emit!(code; cmp [rsp + 8], rax; jle =>below);
    }
}

impl Tracks {
    pub fn new(addresses: &Addresses, passes: usize) -> Option<Tracks> {
        let mut tracks = Tracks { passes: passes as i32, ..Tracks::default() };
        let mut all = |of: &[Stream]| of.iter().map(|one| tracks.track(one)).collect::<Option<_>>();
        (tracks.streams, tracks.cells) = (all(&addresses.streams)?, all(&addresses.cells)?);
        Some(tracks)
    }

    /// The index of the first pointer that `serves`, which is `new` if none does.
    fn pointer(&mut self, serves: impl Fn(&Pointer) -> bool, new: Pointer) -> usize {
        self.pointers.iter().position(serves).unwrap_or_else(|| {
            self.pointers.push(new);
            self.pointers.len() - 1
        })
    }

    /// A stride that is not constant must prove dense.
    fn track(&mut self, stream: &Stream) -> Option<Track> {
        let Stream { start, stride: moves, bytes, alignment, .. } = stream;
        let stride = if moves.terms.is_empty() { moves.constant } else { *bytes } as i32;
        (stride.unsigned_abs() <= MAX_STRIDE && stride % *alignment as i32 == 0).then_some(())?;
        let distance = |pointer: &Pointer| {
            let [first, same] = pointer.memory.as_ref().filter(|_| pointer.stride == stride)?;
            let distance = i16::try_from(start.constant.wrapping_sub(first.constant) as i32).ok();
            distance.filter(|_| first.terms == start.terms && same == moves)
        };
        let new = Pointer { memory: Some([start.clone(), moves.clone()]), stride };
        let index = self.pointer(|pointer| distance(pointer).is_some(), new);
        let place = (*POINTERS.get(index)?, distance(&self.pointers[index])?.into());
        let [bytes, alignment] = [*bytes, *alignment].map(u32::cast_signed);
        Some(Track { place, stride, bytes, alignment, is_interleaved: stream.interleaved })
    }

    /// Adds the column of `node`, which has so many `bytes` for each pass from `offset` in the scratch.
    pub fn add_draw(&mut self, node: usize, offset: usize, bytes: usize) -> Option<()> {
        let new = Pointer { memory: None, stride: bytes as i32 };
        let index = self.pointer(|one| one.memory.is_none() && one.stride == bytes as i32, new);
        self.draws.insert(node, (*POINTERS.get(index)?, offset as i32));
        Some(())
    }

    /// The registers that the caller needs back.
    pub fn saved(&self) -> impl DoubleEndedIterator<Item = u8> {
        POINTERS.into_iter().take(self.pointers.len()).skip(FREE_POINTERS)
    }

    /// Sets the pointers, from the scratch in `rdi` and address zero in `rdx`. Goes to `refused` unless
    /// all streams are valid from `floor` on, and a vector may make its loads before its stores.
    pub fn locate(
        &self,
        code: &mut Assembler,
        addresses: &Addresses,
        floor: u32,
        refused: DynamicLabel,
    ) {
        for (pointer, register) in self.pointers.iter().zip(POINTERS) {
            let Some([start, stride]) = &pointer.memory else { continue };
            if !stride.terms.is_empty() {
                evaluate(code, register, stride);
                emit!(code; cmp Rd(register), pointer.stride; jne =>refused);
            }
            evaluate(code, register, start);
            self.check(code, register, floor, refused);
        }
        for pair in &addresses.together {
            stay_apart(code, pair.map(|stream| self.streams[stream]), refused);
        }
        let (streams, cells) = (&self.streams, &self.cells);
        let hazards = addresses.hazards.iter();
        let hazards = hazards.map(|&(store, other, later)| (streams[store], streams[other], later));
        let with_cells = (0..cells.len()).flat_map(|index| {
            streams.iter().chain(&cells[..index]).map(move |other| (cells[index], *other, 0))
        });
        let mut apart = BTreeSet::new();
        for (store, other, later) in hazards.chain(with_cells) {
            if store.stride == other.stride {
                self.keep_behind(code, [store, other], later as i32, refused);
            } else {
                apart.insert(
                    [store, other]
                        .map(|one| if one.stride == 0 { one } else { self.hull(one.place.0) }),
                );
            }
        }
        for [one, other] in apart {
            let done = code.new_dynamic_label();
            for (low, high) in [(one, other), (other, one)] {
                low.bound(code, true);
                high.if_above(code, done);
            }
            emit!(code; jmp =>refused; =>done);
        }
        for (pointer, register) in self.pointers.iter().zip(POINTERS) {
            match pointer.memory {
                Some(_) => emit!(code; add Rq(register), rdx),
                None => emit!(code; mov Rq(register), rdi),
            }
        }
    }

    fn of_pointer(&self, register: u8) -> impl Iterator<Item = Track> {
        self.streams.iter().chain(&self.cells).copied().filter(move |one| one.place.0 == register)
    }

    /// A track that covers all those of the pointer in `register`.
    fn hull(&self, register: u8) -> Track {
        let cover = |one: Track, other: Track| {
            let low = one.place.1.min(other.place.1);
            let bytes = (one.place.1 + one.bytes).max(other.place.1 + other.bytes) - low;
            let is_interleaved = one.is_interleaved || other.is_interleaved;
            Track { place: (register, low), bytes, is_interleaved, ..one }
        };
        self.of_pointer(register).reduce(cover).expect("it points at one")
    }

    /// Refuses unless the streams of the pointer in `register` are valid, and whole vectors of them end
    /// within memory.
    fn check(&self, code: &mut Assembler, register: u8, floor: u32, refused: DynamicLabel) {
        let hull = self.hull(register);
        let floor = if hull.is_interleaved { INTERLEAVED_BASE } else { floor };
        let beyond = match hull.stride {
            0 => 4,
            stride => stride.max(0) * self.passes + 4 * MOST_WORDS as i32,
        };
        hull.bound(code, false);
        emit!(code; cmp rax, floor as i32; jl =>refused);
        hull.bound(code, true);
        emit!(code; cmp rax, END as i32 - beyond; jg =>refused);
        let alignments =
            self.of_pointer(register).map(|one| (one.place.1 & (one.alignment - 1), one.alignment));
        for (offset, alignment) in BTreeSet::from_iter(alignments) {
            emit!(code; lea eax, [Rq(register) + offset]; test eax, alignment - 1; jnz =>refused);
        }
    }

    /// Refuses if `other` reaches what `store`, which moves with it, did at least `later` passes before in
    /// the same vector.
    fn keep_behind(
        &self,
        code: &mut Assembler,
        both: [Track; 2],
        later: i32,
        refused: DynamicLabel,
    ) {
        let [store, other] = both;
        if later >= self.passes {
            return;
        }
        // They meet if the store is further on than the other by something strictly between these.
        let [first, last] = [later, self.passes - 1].map(|passes| passes * store.stride);
        let (low, high) = (first.min(last) - store.bytes, first.max(last) + other.bytes);
        let ahead = store.place.1 - other.place.1;
        if store.place.0 != other.place.0 {
            emit!(code
                ; lea rax, [Rq(store.place.0) + ahead - low - 1]; sub rax, Rq(other.place.0)
                ; cmp rax, high - low - 1; jb =>refused
            );
        } else if (low + 1..high).contains(&ahead) {
            emit!(code; jmp =>refused);
        }
    }

    /// Moves the pointers on by a vector. A worker's share of a tensor is short and that of the next
    /// follows it, and the next tile mostly has its own at the same address. So the host is told what comes.
    pub fn step(&self, code: &mut Assembler) {
        for (pointer, register) in
            self.pointers.iter().zip(POINTERS).filter(|one| one.0.stride != 0)
        {
            if pointer.memory.is_some() {
                emit!(code
                    ; prefetcht0 [Rq(register) + AHEAD * pointer.stride.signum()]
                    ; prefetcht0 [Rq(register) + tremula_tile::STRIDE as i32]
                );
            }
            emit!(code; add Rq(register), pointer.stride * self.passes);
        }
    }
}

/// Refuses unless two streams are sure never to be in the same memory element.
fn stay_apart(code: &mut Assembler, [one, other]: [Track; 2], refused: DynamicLabel) {
    let (apart, interleaved) = (code.new_dynamic_label(), INTERLEAVED_BASE as i32);
    for (low, high) in [(one, other), (other, one)] {
        low.bound(code, true);
        emit!(code
            ; dec eax; or eax, ELEMENT_SIZE as i32 - 1
            ; cmp eax, interleaved; jb >plain; or eax, ELEMENT_SIZE as i32; plain:; inc eax
        );
        high.if_above(code, apart);
    }
    if (one.stride - other.stride) % 16 == 0 {
        for track in [one, other] {
            track.bound(code, false);
            emit!(code; cmp eax, interleaved; jb =>refused);
        }
        emit!(code
            ; lea eax, [Rq(one.place.0) + one.place.1 - other.place.1]; sub eax, Rd(other.place.0)
            ; and eax, 15; cmp eax, 8; je =>apart
        );
    }
    emit!(code; jmp =>refused; =>apart);
}

/// Moves the thread's registers on by all the passes.
pub fn advance(code: &mut Assembler, addresses: &Addresses) {
    let [moved, old, ..] = POINTERS;
    for &(term, ref stride) in &addresses.strides {
        evaluate(code, moved, stride);
        evaluate(code, old, &Linear::of(term, 1));
        emit!(code; imul Rd(moved), ecx; add Rd(moved), Rd(old));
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
