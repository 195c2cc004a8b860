//! Addresses, loads and stores.

use super::value::Piece;
use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::{Type, Value};
use crate::mir::IntOp::*;
use crate::mir::{Access, Arg, Class, Goal, Op, Reg};

/// `__st8` and `__st16` touch only `$m0` to `$m3`.
const NARROW_STORE_CLOBBERS: u32 = 0xf;

/// Somewhere to load or store.
#[derive(Clone, Copy)]
pub struct Place {
    pub address: Arg,
    pub alignment: u32,
    pub access: Access,
}

impl Place {
    pub fn new(address: Arg, alignment: u32) -> Place {
        Place { address, alignment, access: Access::of(4) }
    }
}

impl Lowering<'_> {
    pub fn element_pointer(&mut self, ty: &Type, base: &Value, indices: &[Value]) -> Fallible<Val> {
        if base.ty != Type::Pointer || indices.iter().any(|index| index.ty.lanes() > 1) {
            return Err("vectors of pointers are not supported".to_owned());
        }
        let (mut address, mut offset, mut ty) = (self.value(base)?.word(), 0i32, ty);
        for (level, index) in indices.iter().enumerate() {
            let index = self.value(index)?;
            let index = self.resize(&index, 32, true).word();
            let number = if let Arg::Imm(number) = index { number as u32 } else { 1 };
            let (bytes, member) = ty.step(level, number).ok_or("a type has no such member")?;
            if let Arg::Imm(_) = index {
                offset = offset.wrapping_add(bytes as i32);
            } else {
                let scaled = self.b.int(Mul, index, bytes as i32);
                address = self.b.int(Add, address, scaled);
            }
            ty = member;
        }
        Ok(Val::pointer(self.b.int(Add, address, offset)))
    }

    pub fn beyond(&mut self, place: Place, offset: u32) -> Place {
        let alignment = 1 << (place.alignment | offset).trailing_zeros();
        Place { address: self.b.int(Add, place.address, offset as i32), alignment, ..place }
    }

    /// The accesses that cover an integer of so many bytes: each a place, an offset and a size.
    fn chunks(&mut self, place: Place, bytes: u32) -> Vec<(Place, u32, u32)> {
        let (mut chunks, mut offset) = (Vec::new(), 0);
        while offset < bytes {
            let here = self.beyond(place, offset);
            let size = here.alignment.min(4).min(1 << (bytes - offset).ilog2());
            chunks.push((here, offset, size));
            offset += size;
        }
        chunks
    }

    pub fn load(&mut self, ty: &Type, place: Place) -> Fallible<Val> {
        self.check_size(ty)?;
        let mut parts = Vec::new();
        match (ty, self.native(ty)) {
            (Type::Array(..) | Type::Record(_) | Type::Void, _) => {
                for (offset, member) in ty.members() {
                    let here = self.beyond(place, offset);
                    parts.extend(self.load(member, here)?.parts);
                }
            }
            (_, Some(piece)) if place.alignment * 8 >= piece.bits().min(32) => {
                let size = place.alignment.min(piece.bits() / 8);
                let class = if size == 8 { Class::AuxPair } else { Class::Aux };
                for offset in (0..ty.bits() / 8).step_by(size as usize) {
                    let address = self.beyond(place, offset).address;
                    parts.push(self.b.load(class, Access { size, ..place.access }, address));
                }
                if class != piece.class() {
                    return Ok(self.regrouped(ty, piece, parts));
                }
            }
            _ => {
                parts.resize(ty.bits().div_ceil(32) as usize, Arg::ZERO);
                for (here, offset, size) in self.chunks(place, ty.bits().div_ceil(8)) {
                    let chunk =
                        self.b.load(Class::Main, Access { size, ..place.access }, here.address);
                    let placed = self.b.int(Shl, chunk, offset as i32 % 4 * 8);
                    let word = &mut parts[offset as usize / 4];
                    *word = self.b.int(Or, *word, placed);
                }
                let bits = self.trimmed(ty.bits(), parts);
                return Ok(self.reinterpret(&bits, ty));
            }
        }
        Ok(Val { ty: ty.clone(), parts })
    }

    pub fn store(&mut self, value: &Val, place: Place) -> Fallible<()> {
        match (&value.ty, self.native(&value.ty)) {
            (Type::Array(..) | Type::Record(_) | Type::Void, _) => {
                for (index, (offset, _)) in (0..).zip(value.ty.members()) {
                    let (range, ty) = self.member_parts(&value.ty, &[index])?;
                    let here = self.beyond(place, offset);
                    self.store(&Val::new(&ty, &value.parts[range]), here)?;
                }
            }
            (_, Some(piece)) if piece != Piece::Half && place.alignment >= 4 => {
                let whole = place.alignment * 8 >= piece.bits();
                let parts = if whole { value.parts.clone() } else { self.aux_words(&value.parts) };
                for (index, part) in (0..).zip(parts) {
                    let address = self.beyond(place, index * 4 * part.class().width()).address;
                    self.b.store(place.access, address, part);
                }
            }
            _ => {
                let bits = self.bits_of(value);
                for (here, offset, size) in self.chunks(place, value.bits().div_ceil(8)) {
                    let chunk =
                        self.b.int(Shr, bits.parts[offset as usize / 4], offset as i32 % 4 * 8);
                    match size {
                        4 => self.b.store(place.access, here.address, chunk),
                        _ => self.store_narrow(here, size, chunk),
                    }
                }
            }
        }
        Ok(())
    }

    /// A tile stores only whole words, so this reads, merges and writes one.
    fn store_narrow(&mut self, place: Place, size: u32, value: Arg) {
        let (address, bits) = (place.address, 8 * size);
        let value = self.b.low_bits(value, bits);
        // The rest of the word may belong to another object.
        let word = Access { volatile: place.access.volatile, ..Access::of(4) };
        let position = match address {
            Arg::Slot(_, offset) => Some(offset & 3),
            _ => (place.alignment >= 4).then_some(0),
        };
        let (start, merged) = if let Some(position) = position {
            let start = self.b.int(Sub, address, position);
            let old = self.b.load(Class::Main, word, start);
            (start, self.merge(old, value, size, position))
        } else if self.goal() == Goal::Speed {
            let start = self.b.int(And, address, -4);
            let old = self.b.load(Class::Main, word, start);
            let distance = self.b.int(Shl, address, 3);
            // With masks, and not exclusive ors, checks can see that the old bits are gone.
            let mask = self.b.int(Shl, crate::mir::low_mask(bits) as i32, distance);
            let (kept, value) = (self.b.int(AndNot, old, mask), self.b.truncate(value, bits));
            let placed = self.b.int(Shl, value, distance);
            (start, self.b.int(Or, kept, placed))
        } else {
            let target = self.b.symbol(&format!("__st{bits}"));
            let registers = [Reg::main(0), Reg::main(1)];
            self.b.push(Op::Copy, &registers[..1], &[address]);
            self.b.push(Op::Copy, &registers[1..], &[value]);
            let clobbers = NARROW_STORE_CLOBBERS | Reg::LINK.units();
            let args = [target, registers[0].into(), registers[1].into()];
            return self.b.push(Op::Call { clobbers, returns_twice: false }, &[], &args);
        };
        self.b.store(word, start, merged);
    }

    /// Puts a byte or a half at a known byte of a word.
    fn merge(&mut self, old: Arg, value: Arg, size: u32, position: i32) -> Arg {
        let halves = |this: &mut Self, kept_upper, low, high| {
            this.b.make(Op::Halves(kept_upper, false), Class::Main, &[low, high])
        };
        match (size, position) {
            (2, 2) => halves(self, false, old, value),
            (2, 0) => {
                let swapped = halves(self, true, old, value);
                halves(self, true, swapped, swapped)
            }
            _ => {
                let mask = crate::mir::low_mask(8 * size) as i32;
                let kept = self.b.int(And, old, !(mask << (8 * position)));
                let value = self.b.int(And, value, mask);
                let placed = self.b.int(Shl, value, 8 * position);
                self.b.int(Or, kept, placed)
            }
        }
    }

    pub fn next_argument(&mut self, list: &Value, ty: &Type) -> Fallible<Val> {
        let list = Place::new(self.value(list)?.word(), 4);
        let next = self.load(&Type::Pointer, list)?.word();
        let after = self.b.int(Add, next, ty.size().next_multiple_of(4) as i32);
        self.b.store(list.access, list.address, after);
        self.load(ty, Place::new(next, 4))
    }
}
