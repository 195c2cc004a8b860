//! A loop as expressions on the host's vectors, in which nothing is delayed but loads.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    And,
    Or,
    /// A mask of the lanes that are equal or unordered.
    Matches,
    /// A mask of the others.
    Differs,
    Unordered,
}

/// Operands are indices of earlier values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// These bits in every word.
    Constant(u32),
    /// So many bytes from this offset in the registers or else in the scratch, repeated.
    Fixed {
        in_registers: bool,
        offset: usize,
        bytes: usize,
    },
    /// A vector's passes of a stream, so many passes late.
    Load {
        stream: usize,
        lag: usize,
    },
    Root(usize),
    Widen(usize),
    Narrow(usize),
    Binary(Binary, usize, usize),
}

impl Value {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (x, y) = match self {
            Value::Root(x) | Value::Widen(x) | Value::Narrow(x) => (Some(x), None),
            Value::Binary(_, x, y) => (Some(x), Some(y)),
            _ => (None, None),
        };
        x.into_iter().chain(y)
    }
}

/// The word at `offset` in a value, and the register that holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Held {
    pub value: usize,
    pub offset: usize,
    pub register: usize,
}

/// A running sum. On each pass it gains, from each of `terms`, the word at an offset in that pass's
/// part of the value.
pub struct Sum {
    pub slot: usize,
    /// The other slots that end with its value.
    pub copies: Vec<usize>,
    /// The value, the offset, and the bytes of a part.
    pub terms: Vec<(usize, usize, usize)>,
}

#[derive(Default)]
pub struct Formula {
    /// How many passes a vector holds.
    pub passes: usize,
    pub values: Vec<Value>,
    /// Each stream that is stored to, the value, and its bytes.
    pub stores: Vec<(usize, usize, usize)>,
    /// Only a loop that stores nothing has any, as an overflow undoes all of it.
    pub sums: Vec<Sum>,
    /// Each stream that is loaded late, and by how many passes.
    pub loads: Vec<(usize, usize)>,
    /// What registers carry into the passes of a vector.
    pub carried: Vec<Held>,
    /// What they hold after its last pass.
    pub finals: Vec<Held>,
    /// A mask that is clear if all is ordinary, and may be set even then.
    pub quick_guard: usize,
    /// One that is slower, and lets a product of zero pass.
    pub careful_guard: usize,
    /// The same for all that its passes compute, even for later ones.
    pub final_guard: usize,
    /// Zero unless something fixed is read from there.
    pub scratch_bytes: usize,
}

impl Formula {
    pub fn fewest_passes(&self) -> usize {
        2 * self.passes
    }
}
