//! How a value of any type is spread over registers.
//!
//! An integer is a list of words, lowest first, with zeros above its width. A `double` is its 64
//! bits. A `half` fills both halves of its register, so that the unused lane raises no flag of
//! its own. Vectors that the float unit handles are pairs or words; all others go lane by lane.

use super::Lowering;
use crate::error::Fallible;
use crate::ir::{Type, Value, ValueKind};
use crate::mir::{Arg, Class, IntOp, Reg};
use crate::unit::block_label;
use std::ops::Range;

/// Values with more registers than this are refused.
const MAX_VALUE_BYTES: u32 = 4096;

#[derive(Clone, Debug)]
pub struct Val {
    pub ty: Type,
    pub parts: Vec<Arg>,
}

impl Val {
    pub const VOID: Val = Val { ty: Type::Void, parts: Vec::new() };

    pub fn new(ty: &Type, parts: &[Arg]) -> Val {
        Val { ty: ty.clone(), parts: parts.to_vec() }
    }

    pub fn int(word: impl Into<Arg>) -> Val {
        Val::new(&Type::Int(32), &[word.into()])
    }

    pub fn pointer(address: Arg) -> Val {
        Val::new(&Type::Pointer, &[address])
    }

    pub fn truth(truth: Arg) -> Val {
        Val::new(&Type::Int(1), &[truth])
    }

    pub fn bits(&self) -> u32 {
        self.ty.bits()
    }

    /// The first register.
    pub fn word(&self) -> Arg {
        self.parts.first().copied().unwrap_or(Arg::ZERO)
    }

    /// The same registers under another type.
    pub fn retyped(self, ty: &Type) -> Val {
        Val { ty: ty.clone(), parts: self.parts }
    }
}

/// What one register or pair holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    Int(u32),
    Float,
    Float2,
    Half,
    Half2,
    Half4,
}

impl Piece {
    pub fn class(self) -> Class {
        match self {
            Piece::Int(_) => Class::Main,
            Piece::Float | Piece::Half | Piece::Half2 => Class::Aux,
            Piece::Float2 | Piece::Half4 => Class::AuxPair,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Piece::Int(bits) => bits,
            Piece::Half => 16,
            _ => 32 * self.class().width(),
        }
    }

    /// How the mnemonics for it start.
    pub fn prefix(self) -> &'static str {
        match self {
            Piece::Half | Piece::Half2 => "f16v2",
            Piece::Half4 => "f16v4",
            Piece::Float2 => "f32v2",
            _ => "f32",
        }
    }
}

/// The one kind of piece that a float or a vector of them is made of, given `$a` registers.
fn float_piece(ty: &Type) -> Option<Piece> {
    Some(match (ty.lane(), ty.lanes() % 4) {
        (Type::Float, 0 | 2) => Piece::Float2,
        (Type::Float, _) => Piece::Float,
        (Type::Half, 0) => Piece::Half4,
        (Type::Half, 2) => Piece::Half2,
        (Type::Half, _) => Piece::Half,
        _ => return None,
    })
}

pub fn pieces(ty: &Type, soft: bool) -> Vec<Piece> {
    match (float_piece(ty).filter(|_| !soft), ty) {
        (Some(piece), _) => vec![piece; (ty.bits() / piece.bits()) as usize],
        (_, Type::Vector(..) | Type::Array(..) | Type::Record(_)) => {
            ty.members().flat_map(|(_, member)| pieces(member, soft)).collect()
        }
        _ => (0..ty.bits()).step_by(32).map(|low| Piece::Int((ty.bits() - low).min(32))).collect(),
    }
}

impl Lowering<'_> {
    /// The kind of piece of a type that lives in `$a` registers.
    pub fn native(&self, ty: &Type) -> Option<Piece> {
        float_piece(ty).filter(|_| !self.soft)
    }

    pub fn check_size(&self, ty: &Type) -> Fallible<()> {
        match ty.size() {
            ..=MAX_VALUE_BYTES => Ok(()),
            size => Err(format!("a value of {size} bytes is too large to keep in registers")),
        }
    }

    pub fn value(&mut self, value: &Value) -> Fallible<Val> {
        let ty = &value.ty;
        self.check_size(ty)?;
        match &value.kind {
            ValueKind::Local(local) => {
                let known = self.locals[*local].clone().filter(|known| known.ty == *ty);
                known.ok_or_else(|| "a value is used without a definition of its type".to_owned())
            }
            ValueKind::Bits(words) => {
                let words: Vec<Arg> = words.iter().map(|&word| Arg::Imm(word as i32)).collect();
                Ok(self.reinterpret(&Val::new(&Type::Int(ty.bits()), &words), ty))
            }
            ValueKind::Zero | ValueKind::Metadata(_) => Ok(self.zero(ty)),
            ValueKind::Global(name) => Ok(Val::pointer(self.b.symbol(&self.unit.symbol(name)))),
            ValueKind::BlockAddress { function, block } => {
                Ok(Val::pointer(self.b.symbol(&block_label(function, block))))
            }
            ValueKind::Aggregate(members) => {
                let members =
                    members.iter().map(|m| self.value(m)).collect::<Fallible<Vec<_>>>()?;
                Ok(self.gather(ty, &members))
            }
            ValueKind::Bytes(bytes) => Ok(Val {
                ty: ty.clone(),
                parts: bytes.iter().map(|&b| Arg::Imm(b.into())).collect(),
            }),
            ValueKind::Expression(operation) => self.operation(operation),
        }
    }

    pub fn zero(&self, ty: &Type) -> Val {
        let zero = |piece: Piece| match piece.class() {
            Class::Main => Arg::ZERO,
            Class::Aux => Reg::AUX_ZERO.into(),
            _ => Reg::AUX_ZEROS.into(),
        };
        Val { ty: ty.clone(), parts: pieces(ty, self.soft).into_iter().map(zero).collect() }
    }

    /// Which of an aggregate's registers hold a member, and its type.
    pub fn member_parts(&self, ty: &Type, path: &[u32]) -> Fallible<(Range<usize>, Type)> {
        let count = |ty: &Type| pieces(ty, self.soft).len();
        let (mut start, mut ty) = (0, ty);
        for &index in path {
            start += ty.members().take(index as usize).map(|m| count(m.1)).sum::<usize>();
            ty = ty.member(index).ok_or("an aggregate has no such member")?.1;
        }
        Ok((start..start + count(ty), ty.clone()))
    }

    /// The `$a` words of registers and pairs.
    pub fn aux_words(&mut self, parts: &[Arg]) -> Vec<Arg> {
        let words = |&part: &Arg| match part.class() {
            Class::AuxPair => vec![self.b.part(part, 0), self.b.part(part, 1)],
            _ => vec![part],
        };
        parts.iter().flat_map(words).collect()
    }

    pub fn regrouped(&mut self, ty: &Type, piece: Piece, words: Vec<Arg>) -> Val {
        let parts = match piece.class() {
            Class::AuxPair => {
                words.chunks(2).map(|pair| self.b.join(Class::AuxPair, pair)).collect()
            }
            _ => words,
        };
        Val { ty: ty.clone(), parts }
    }

    /// A `half` from one half of an `$a` word.
    pub fn half_of(&mut self, word: Arg, upper: bool) -> Arg {
        self.b.halves((word, upper), (word, upper))
    }

    /// A vector's lanes, or a scalar alone.
    pub fn lanes(&mut self, vector: &Val) -> Vec<Val> {
        let parts = match self.native(&vector.ty) {
            Some(Piece::Float2) => self.aux_words(&vector.parts),
            Some(Piece::Half2 | Piece::Half4) => {
                let words = self.aux_words(&vector.parts);
                words
                    .into_iter()
                    .flat_map(|w| [false, true].map(|up| self.half_of(w, up)))
                    .collect()
            }
            _ => vector.parts.clone(),
        };
        let each = (parts.len() / vector.ty.lanes() as usize).max(1);
        parts.chunks(each).map(|lane| Val::new(vector.ty.lane(), lane)).collect()
    }

    /// A vector from its lanes, or an aggregate from its members.
    pub fn gather(&mut self, ty: &Type, members: &[Val]) -> Val {
        let mut parts: Vec<Arg> = members.iter().flat_map(|m| m.parts.iter().copied()).collect();
        let Some(piece) = self.native(ty) else { return Val { ty: ty.clone(), parts } };
        if matches!(piece, Piece::Half2 | Piece::Half4) {
            parts = parts
                .chunks(2)
                .map(|two| self.b.halves((two[0], false), (two[1], false)))
                .collect();
        }
        self.regrouped(ty, piece, parts)
    }

    /// Applies a scalar operation to scalars, or to each lane of vectors. Scalars among vectors
    /// serve every lane.
    pub fn each_lane(
        &mut self,
        values: &[Val],
        mut operation: impl FnMut(&mut Self, &[Val]) -> Fallible<Val>,
    ) -> Fallible<Val> {
        let Some(shape @ Type::Vector(count, _)) = values.first().map(|first| &first.ty) else {
            return operation(self, values);
        };
        let lanes: Vec<Vec<Val>> = values.iter().map(|value| self.lanes(value)).collect();
        let mut results = Vec::new();
        for index in 0..*count as usize {
            let operands: Vec<Val> =
                lanes.iter().map(|all| all[index % all.len()].clone()).collect();
            results.push(operation(self, &operands)?);
        }
        Ok(self.gather(&shape.with_lane(results[0].ty.clone()), &results))
    }

    pub fn select(&mut self, truth: Arg, then: &Val, otherwise: &Val) -> Val {
        let pairs = then.parts.iter().zip(&otherwise.parts);
        Val {
            ty: then.ty.clone(),
            parts: pairs.map(|(&x, &y)| self.b.select(truth, x, y)).collect(),
        }
    }

    /// The same bits as another scalar or vector type.
    pub fn reinterpret(&mut self, value: &Val, to: &Type) -> Val {
        let whole_words = |ty| self.native(ty).filter(|&piece| piece != Piece::Half);
        if value.ty == *to {
            return value.clone();
        }
        if let (Some(_), Some(piece)) = (whole_words(&value.ty), whole_words(to)) {
            let words = self.aux_words(&value.parts);
            return self.regrouped(to, piece, words);
        }
        let bits = self.bits_of(value);
        match (self.native(to), to) {
            (Some(Piece::Half), Type::Half) => {
                let word = self.b.low_bits(bits.word(), 16);
                let word = self.b.in_aux(word);
                Val::new(to, &[self.half_of(word, false)])
            }
            (None | Some(Piece::Half), Type::Vector(count, lane)) => {
                let extract = |index: u32| {
                    let shifted = self.shift_right_by(&bits, index * lane.bits(), false);
                    let narrow = self.resize(&shifted, lane.bits(), false);
                    self.reinterpret(&narrow, lane)
                };
                let lanes: Vec<Val> = (0..*count).map(extract).collect();
                self.gather(to, &lanes)
            }
            (Some(piece), _) => {
                let words = bits.parts.iter().map(|&word| self.b.in_aux(word)).collect();
                self.regrouped(to, piece, words)
            }
            (None, _) => bits.retyped(to),
        }
    }

    /// A scalar or vector as an integer of its width.
    pub fn bits_of(&mut self, value: &Val) -> Val {
        let integer = Type::Int(value.bits());
        match (self.native(&value.ty), &value.ty) {
            (None | Some(Piece::Half), Type::Vector(_, lane)) => {
                let mut all = self.zero(&integer);
                for (index, item) in (0..).zip(self.lanes(value)) {
                    let bits = self.bits_of(&item);
                    let wide = self.resize(&bits, value.bits(), false);
                    let placed = self.shift_left_by(&wide, index * lane.bits());
                    all = self.bitwise(IntOp::Or, &all, &placed);
                }
                all
            }
            (Some(_), _) => {
                let words = self.aux_words(&value.parts);
                let words = words.into_iter().map(|word| self.b.in_main(word)).collect();
                self.trimmed(value.bits(), words)
            }
            (None, _) => value.clone().retyped(&integer),
        }
    }
}
