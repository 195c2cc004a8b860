//! Loads and stores. Every address is checked here, before any host address is made from it.

use super::emit;
use super::emitter::{Emitter, target};
use super::frame::{RAX, RCX, Word, home};
use crate::bounds::{Reach, Window, relative};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tremula_isa::access::{Fill, Plain};
use tremula_isa::memory_map::{END, INTERLEAVED_BASE};
use tremula_isa::{Instruction, Traits};
use tremula_tile::Thread;

/// An address: what a host register holds, and an offset that is below the data floor. If their
/// sum is valid, it has therefore not wrapped round.
pub type Place = (u8, i32);

/// Emits an instruction with the memory at `$place` as one operand.
macro_rules! at {
    ($code:expr, $place:expr, ($($before:tt)*), $($size:ident)?, ($($after:tt)*)) => {
        match ($place.0, i8::try_from($place.1)) {
            (base, Ok(near)) => {
                emit!($code; $($before)* $($size)? [BYTE r15 + Rq(base) + near] $($after)*)
            }
            (base, _) => emit!($code; $($before)* $($size)? [r15 + Rq(base) + $place.1] $($after)*),
        }
    };
}

impl Emitter<'_> {
    /// The sum of `terms`, each a word and its factor. It may spoil `rax` and `rcx`.
    fn sum(&mut self, terms: impl IntoIterator<Item = (Word, u32)>) -> Place {
        let (mut base, mut offset) = (None, 0u32);
        for (word, factor) in terms {
            if let Word::Constant(value) = word {
                offset = offset.wrapping_add(value.wrapping_mul(factor));
            } else if base.is_none() && factor == 1 {
                base = Some(self.held(word, RAX));
            } else {
                let so_far = base.unwrap_or_else(|| self.held(Word::Constant(0), RAX));
                self.add_scaled(RAX, so_far, word, factor);
                base = Some(RAX);
            }
        }
        let base = base.unwrap_or_else(|| self.held(Word::Constant(0), RAX));
        if offset < self.source.code.data_floor() {
            return (base, offset as i32);
        }
        self.add(RAX, base, offset as i32);
        (RAX, 0)
    }

    /// `to = base + word * factor`, for a factor that is a size. It may spoil `rcx`.
    fn add_scaled(&mut self, to: u8, base: u8, word: Word, factor: u32) {
        if let Word::Constant(value) = word {
            return self.add(to, base, value.wrapping_mul(factor) as i32);
        }
        let index = self.held(word, RCX);
        match factor {
            1 => emit!(self.code; lea Rd(to), [BYTE Rq(base) + Rq(index) + 0]),
            2 => emit!(self.code; lea Rd(to), [BYTE Rq(base) + Rq(index) * 2 + 0]),
            4 => emit!(self.code; lea Rd(to), [BYTE Rq(base) + Rq(index) * 4 + 0]),
            8 => emit!(self.code; lea Rd(to), [BYTE Rq(base) + Rq(index) * 8 + 0]),
            _ => {
                emit!(self.code; imul ecx, Rd(index), factor as i32; lea Rd(to), [Rq(base) + rcx])
            }
        }
    }

    /// The lowest address for an access of `size`.
    pub fn floor(&self, size: u32) -> u32 {
        if size == 16 { INTERLEAVED_BASE } else { self.source.code.data_floor() }
    }

    /// Goes on only if `place` is a multiple of `size` from `floor` on, with `span` bytes above it.
    /// It leaves that multiple in `rcx`.
    pub fn check_span(&mut self, (base, offset): Place, floor: u32, size: u32, span: u32) {
        let fallback = self.fallback();
        self.add(RCX, base, offset - floor as i32);
        if size > 1 {
            emit!(self.code; ror ecx, size.ilog2() as i8);
        }
        emit!(self.code; cmp ecx, ((END - floor - span) / size) as i32; ja =>fallback);
        self.known.flags = None;
    }

    /// Where `access` reaches, once that has been checked. `rax` must then be left alone.
    pub fn check_access(
        &mut self,
        access: &Instruction,
        plain: Plain,
        reach: Option<Reach>,
    ) -> Place {
        let terms = plain.terms().map(|(index, factor)| (self.word(access, index, 0), factor));
        let place = self.sum(terms.collect::<Vec<_>>());
        let (floor, is_store) =
            (self.floor(plain.bytes), access.form.traits.contains(Traits::STORE));
        let is_marked = self.source.tracks && (is_store || Thread::keeps(access.register(0)));
        match (reach, relative(access)) {
            (Some((low, high)), Some((register, offset, size))) => {
                if !self.known.windows[register].is_some_and(|known| known.covers(offset, size)) {
                    let window = Window::around(offset, size, low, high);
                    self.check_span((place.0, low as i32), self.floor(size), size, high - low);
                    self.known.windows[register] = Some(window);
                }
            }
            _ if is_marked && plain.bytes == 4 => {
                self.check_span(place, floor, 4, 4);
                self.mark_from(floor, 4, is_store);
                return place;
            }
            _ => self.check_span(place, floor, plain.bytes, plain.bytes),
        }
        if is_marked {
            self.mark(place, plain.bytes, is_store);
        }
        place
    }

    /// Makes `access`, which has been checked.
    pub fn access(&mut self, access: &Instruction, plain: Plain, place: Place) {
        let (register, stride) = (access.register(0), self.word(access, plain.moving + 1, 0));
        let is_store = access.form.traits.contains(Traits::STORE);
        let replaces_stride = plain.steps && !is_store && home(register) == stride;
        let stride = match stride {
            Word::Host(_) | Word::Frame(_) if replaces_stride => {
                self.load(RCX, stride);
                emit!(self.code; vmovd xmm14, ecx);
                Word::Vector(14)
            }
            _ => stride,
        };
        match is_store {
            true => self.store(register, place, plain.bytes),
            false => self.fetch(register, place, (plain.bytes, plain.fill)),
        }
        if plain.steps {
            let moving = access.register(plain.moving);
            let from = self.held(home(moving), RAX);
            self.add_scaled(target(moving), from, stride, plain.bytes);
            self.write(moving, target(moving));
        }
    }

    /// Stores the registers from `first` on.
    pub fn store(&mut self, first: usize, (base, offset): Place, bytes: u32) {
        for (register, offset) in (first..).zip((offset..offset + bytes as i32).step_by(4)) {
            if let Word::Vector(from) = home(register) {
                at!(self.code, (base, offset), (vmovss), DWORD, (, Rx(from)));
            } else {
                let from = self.held(home(register), RCX);
                at!(self.code, (base, offset), (mov), DWORD, (, Rd(from)));
            }
        }
    }

    /// Loads the registers from `first` on. Only `$a` registers are ever more than one.
    pub fn fetch(&mut self, first: usize, (base, offset): Place, (bytes, fill): (u32, Fill)) {
        for (register, offset) in (first..).zip((offset..offset + bytes as i32).step_by(4)) {
            let (place, to) = ((base, offset), target(register));
            if !Thread::keeps(register) {
                continue;
            } else if let Word::Vector(to) = home(register) {
                match (bytes, fill) {
                    (1, Fill::Repeat) => at!(self.code, place, (vpbroadcastb Rx(to),), BYTE, ()),
                    (2, Fill::Repeat) => at!(self.code, place, (vpbroadcastw Rx(to),), WORD, ()),
                    (4.., _) => at!(self.code, place, (vmovss Rx(to),), DWORD, ()),
                    _ => unreachable!("other small loads are of main registers"),
                }
                continue;
            }
            match (bytes, fill) {
                (1, Fill::Sign) => at!(self.code, place, (movsx Rd(to),), BYTE, ()),
                (2, Fill::Sign) => at!(self.code, place, (movsx Rd(to),), WORD, ()),
                (1, Fill::Zeros) => at!(self.code, place, (movzx Rd(to),), BYTE, ()),
                (2, Fill::Zeros) => at!(self.code, place, (movzx Rd(to),), WORD, ()),
                (4, _) => at!(self.code, place, (mov Rd(to),), DWORD, ()),
                _ => unreachable!("other loads are of aux registers"),
            }
            self.write(register, to);
        }
    }
}
