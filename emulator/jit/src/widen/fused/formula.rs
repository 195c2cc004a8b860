//! A loop as expressions on the host's vectors, each of which holds several passes.

use super::encoding::{AVX2_VPBLENDD, AVX512_VPERMI2D, Opcode, Place, VPCMPGTD, VPERMD};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::array::from_fn;

/// The words of the host's widest vectors.
pub const MOST_WORDS: usize = 16;
/// The bytes of its narrowest.
pub const FEWEST_BYTES: usize = 16;

/// `rsi` points at the thread.
pub const THREAD: u8 = 6;
/// On the stack, the index of the last pass in the last vector.
pub const LAST_PASS: Place = (4, 0);

/// A value, and the index of one of its words.
pub type Lane = (usize, usize);
/// Something for each word of a vector, unless that does not matter.
pub type ByWord<T> = [Option<T>; MOST_WORDS];

/// Operands are indices of earlier values. An instruction works on so many `bytes`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    Constant([u32; MOST_WORDS]),
    /// In every lane, a word of memory as it is when the loop starts.
    Word(Place),
    /// From a place that moves on with each vector.
    Load {
        opcode: Opcode,
        bytes: usize,
        place: Place,
    },
    /// That of one of [`Formula::carried`].
    Carried(usize),
    /// The first operand, but in the last vector the second.
    Either([usize; 2]),
    /// The result of an instruction with three operands replaces a copy of the first.
    Apply {
        opcode: Opcode,
        bytes: usize,
        operands: SmallVec<[usize; 3]>,
    },
    /// Where `test` holds of the first two operands, the third, and elsewhere the fourth.
    Choose {
        test: Opcode,
        bytes: usize,
        operands: [usize; 4],
    },
    /// The first word of the first operand, plus this word of the second.
    AddWord([usize; 2], usize),
}

impl Value {
    pub fn operands(&self) -> &[usize] {
        match self {
            Value::Apply { operands, .. } => operands,
            Value::Choose { operands, .. } => operands,
            Value::Either(operands) | Value::AddWord(operands, _) => operands,
            _ => &[],
        }
    }
}

/// A value that each vector leaves for the next.
pub struct Carried {
    pub value: usize,
    pub first: usize,
    pub next: usize,
}

pub struct Store {
    pub value: usize,
    pub place: Place,
    pub bytes: usize,
    /// The words that are stored by any vector but the last, unless that is all of them.
    pub mask: Option<usize>,
    pub last_mask: usize,
}

/// A word that has a value on each pass, at equal distances in a vector.
#[derive(Clone, Copy)]
pub struct Column {
    pub value: usize,
    pub first: usize,
    pub stride: isize,
}

#[derive(Default)]
pub struct Formula {
    /// Those of the host's vectors.
    pub bytes: usize,
    /// How many a vector holds.
    pub passes: usize,
    pub values: Vec<Value>,
    /// Whether each may differ from one vector to the next.
    pub varies: Vec<bool>,
    pub known: FxHashMap<Value, usize>,
    /// The values that may raise flags, and so are needed even if nothing uses them.
    pub effects: Vec<usize>,
    /// Values that must be zero for the formula to hold, with their bytes.
    pub conditions: Vec<(usize, usize)>,
    /// Whether it holds only if no flag is raised.
    pub is_fussy: bool,
    /// Whether the host is to flush its results, and whether any may be denormal.
    pub flushes: bool,
    pub may_underflow: bool,
    pub carried: Vec<Carried>,
    pub stores: Vec<Store>,
    /// Where the last pass leaves its word of each column.
    pub finals: Vec<(Place, Column)>,
    /// For a float and its bytes, the f32 that it was made from. Arithmetic can take that instead.
    pub unsettled: FxHashMap<(usize, usize), usize>,
}

impl Formula {
    pub fn add(&mut self, value: Value) -> usize {
        *self.known.entry(value).or_insert_with_key(|value| {
            let moves = matches!(value, Value::Load { .. } | Value::Carried(_) | Value::Either(_));
            self.varies.push(moves || value.operands().iter().any(|one| self.varies[*one]));
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    pub fn constant(&mut self, bits: u32) -> usize {
        self.add(Value::Constant([bits; _]))
    }

    /// A value that starts as `first`. The caller sets what follows it.
    pub fn carry(&mut self, first: usize) -> (usize, usize) {
        let index = self.carried.len();
        let value = self.add(Value::Carried(index));
        self.carried.push(Carried { value, first, next: value });
        (index, value)
    }

    /// The pass of each word, in a vector that has so many `words` of each.
    pub fn passes_of(&self, words: usize) -> ByWord<usize> {
        from_fn(|index| Some(index / words % self.passes))
    }

    /// `present` in the words whose pass the last vector has, and `absent` in the others.
    pub fn if_present(&mut self, passes: ByWord<usize>, present: usize, absent: usize) -> usize {
        let passes =
            self.add(Value::Constant(passes.map(|pass| pass.unwrap_or(MOST_WORDS) as u32)));
        let operands = [passes, self.add(Value::Word(LAST_PASS)), absent, present];
        self.add(Value::Choose { test: VPCMPGTD, bytes: self.bytes, operands })
    }

    /// A mask of the first of those, or if `inverted` of the second.
    pub fn presence(&mut self, passes: ByWord<usize>, inverted: bool) -> usize {
        let [present, absent] =
            [!inverted, inverted].map(|is_set| self.constant(u32::from(is_set).wrapping_neg()));
        self.if_present(passes, present, absent)
    }

    fn is_uniform(&self, value: usize) -> bool {
        match self.values[value] {
            Value::Constant(words) => words == [words[0]; _],
            ref other => matches!(other, Value::Word(_)),
        }
    }

    fn shuffle(&mut self, opcode: Opcode, indices: ByWord<usize>, from: &[usize]) -> usize {
        let indices = self.add(Value::Constant(indices.map(|index| index.unwrap_or(0) as u32)));
        let operands = [indices].iter().chain(from).copied().collect();
        self.add(Value::Apply { opcode, bytes: self.bytes, operands })
    }

    /// A value that has each of `lanes`, of which there is at least one.
    pub fn gather(&mut self, lanes: ByWord<Lane>) -> usize {
        let mut sources: Vec<(usize, ByWord<usize>)> = Vec::new();
        for (to, (value, from)) in (0..).zip(lanes).filter_map(|(to, lane)| Some((to, lane?))) {
            let index = sources.iter().position(|known| known.0 == value).unwrap_or_else(|| {
                sources.push((value, [None; _]));
                sources.len() - 1
            });
            sources[index].1[to] = Some(if self.is_uniform(value) { to } else { from });
        }
        let all = sources.into_iter().reduce(|one, other| {
            let in_place = from_fn(|to| one.1[to].or(other.1[to]).map(|_| to));
            (self.merge(one, other), in_place)
        });
        self.permute(all.expect("there is a lane"))
    }

    fn permute(&mut self, (value, from): (usize, ByWord<usize>)) -> usize {
        let is_in_place = (0..).zip(from).all(|(to, from)| from.is_none_or(|from| from == to));
        if is_in_place { value } else { self.shuffle(VPERMD, from, &[value]) }
    }

    fn merge(&mut self, one: (usize, ByWord<usize>), other: (usize, ByWord<usize>)) -> usize {
        if self.bytes == 4 * MOST_WORDS {
            let indices = from_fn(|to| one.1[to].or(other.1[to].map(|from| from + MOST_WORDS)));
            return self.shuffle(AVX512_VPERMI2D, indices, &[one.0, other.0]);
        }
        let mask = other.1.iter().rev().fold(0, |all, from| all << 1 | u8::from(from.is_some()));
        let operands = smallvec![self.permute(one), self.permute(other)];
        self.add(Value::Apply { opcode: AVX2_VPBLENDD.with(mask), bytes: self.bytes, operands })
    }

    /// The same for so many `words`, which go round `lanes` as often as it takes.
    pub fn gather_words(&mut self, lanes: &[Lane], words: usize) -> usize {
        self.gather(from_fn(|index| (index < words).then(|| lanes[index % lanes.len()])))
    }

    /// A column of `lanes`, which are one for each pass. They stay where they are if they can.
    pub fn column(&mut self, lanes: &[Lane]) -> Column {
        let (value, first) = lanes[0];
        let stride = lanes.get(1).map_or(0, |second| second.1 as isize - first as isize);
        let is_even = |(pass, lane): (isize, &Lane)| {
            *lane == (value, first.wrapping_add_signed(pass * stride))
        };
        match (0..).zip(lanes).all(is_even) {
            true => Column { value, first, stride },
            false => Column { value: self.gather_words(lanes, lanes.len()), first: 0, stride: 1 },
        }
    }
}
