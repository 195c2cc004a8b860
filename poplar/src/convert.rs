//! How Rust values are read from the slots of a call, and written to those of its answer.

use std::ops::Range;
use std::str::FromStr;

use tremula::graph::{Quarter, QuarterFormat, error};
use tremula::ops::{Expr, FloatingPoint, Loss, NonLinearity, Op, Order, Reduction};
use tremula::{
    Chip, ComputeSetId, Direction, ElementType, FieldRef, FunctionId, Geometry, HostFunction,
    Number, OptionFlags, Program, RemoteBuffer, Result, Stream, Tensor, TileMapping, VertexId,
};

use crate::boundary::{Arguments, Callback, HostBuffer, Kind, Reply};

/// What can be an argument.
pub trait Take<'a>: Sized {
    fn take(arguments: &mut Arguments<'a>) -> Result<Self>;
}

/// What can be a result.
pub trait Put {
    fn put(self, reply: &mut Reply);
}

impl<'a> Arguments<'a> {
    pub fn take<T: Take<'a>>(&mut self) -> Result<T> {
        T::take(self)
    }
}

macro_rules! takes {
    ($a:lifetime, $from:ident; $($ty:ty => $value:expr;)*) => {$(
        impl<$a> Take<$a> for $ty {
            fn take($from: &mut Arguments<$a>) -> Result<Self> {
                Ok($value)
            }
        }
    )*};
}

macro_rules! puts {
    ($value:ident, $reply:ident; $($($ty:ty),+ => $put:expr;)*) => {$($(
        impl Put for $ty {
            fn put(self, $reply: &mut Reply) {
                let $value = self;
                $put
            }
        }
    )+)*};
}

/// Host numbers of one type: a class, a size and their bytes.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    class: &'a str,
    size: usize,
    bytes: &'a [u8],
}

impl<'a> Values<'a> {
    pub fn iter(self) -> impl Iterator<Item = Number> + 'a {
        self.bytes.chunks_exact(self.size).map(move |bytes| {
            let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
            let unused = 64 - 8 * self.size as u32;
            match (self.class, self.size) {
                ("real", 4) => f32::from_bits(bits as u32).into(),
                ("real", _) => f64::from_bits(bits).into(),
                ("half", _) => half::f16::from_bits(bits as u16).into(),
                ("bits", _) => Number::Bits(bits),
                ("signed", _) => ((bits << unused) as i64 >> unused).into(),
                _ => bits.into(),
            }
        })
    }
}

const CHIPS: [(Chip, &str); 4] =
    [(Chip::Mk1, "ipu1"), (Chip::Gc200, "ipu2"), (Chip::Bow, "bow"), (Chip::C600, "ipu21")];

fn parse<T: FromStr>(name: &str) -> Result<T> {
    name.parse()
        .map_err(|_| error!(Unsupported, "this libpoplar does not know the operation '{name}'"))
}

takes! { 'a, from;
    u64 => from.word(Kind::Integer)?;
    i64 => from.take::<u64>()? as i64;
    i32 => from.take::<u64>()? as i32;
    usize => from.take::<u64>()? as usize;
    isize => from.take::<u64>()? as isize;
    u32 => from.take::<u64>()?.try_into().unwrap_or(u32::MAX);
    bool => from.take::<u64>()? != 0;
    f64 => f64::from_bits(from.word(Kind::Real)?);
    &'a str => std::str::from_utf8(from.bytes()?).map_err(|e| error!(ObjectCreation, "a name is not UTF-8: {e}"))?;
    String => from.take::<&str>()?.to_owned();
    HostBuffer => from.buffer()?;
    Callback => from.callback()?;
    Values<'a> => Values { class: from.take()?, size: from.take::<usize>()?.clamp(1, 8), bytes: from.bytes()? };
    Number => from.take::<Values>()?.iter().next().unwrap_or(Number::Integer(0));
    Range<usize> => from.take()?..from.take()?;
    OptionFlags => from.take::<Vec<(String, String)>>()?.into_iter().collect();
    TileMapping => (0..).zip(from.take::<Vec<Vec<Range<usize>>>>()?).collect();
    Tensor => from.object::<Tensor>()?.clone();
    &'a Tensor => from.object()?;
    &'a Stream => from.object()?;
    &'a RemoteBuffer => from.object()?;
    &'a HostFunction => from.object()?;
    VertexId => VertexId(from.take()?);
    ComputeSetId => ComputeSetId(from.take()?);
    FunctionId => FunctionId(from.take()?);
    Direction => if from.take()? { Direction::ToHost } else { Direction::ToDevice };
    Order => if from.take()? { Order::Descending } else { Order::Ascending };
    Geometry => Geometry { chip: from.take()?, ipus: from.take()?, tiles_per_ipu: from.take()? };
    Quarter => Quarter::new(if from.take()? { QuarterFormat::F143 } else { QuarterFormat::F152 }, from.take()?)?;
    Op => parse(from.take()?)?;
    Reduction => parse(from.take()?)?;
    NonLinearity => parse(from.take()?)?;
    Loss => parse(from.take()?)?;
    FloatingPoint => FloatingPoint {
        invalid: from.take()?,
        divide_by_zero: from.take()?,
        overflow: from.take()?,
        stochastic_rounding: from.take()?,
        nan_on_overflow: from.take()?,
    };
    ElementType => {
        let name: &str = from.take()?;
        ElementType::ALL.into_iter().find(|element| element.name() == name).ok_or_else(|| error!(Type, "a type was never assigned"))?
    };
    Chip => {
        let name: &str = from.take()?;
        let found = CHIPS.iter().find(|(_, known)| *known == name);
        found.ok_or_else(|| error!(MachineModel, "there is no IPU called '{name}'; try ipu1, ipu2 or ipu21"))?.0
    };
    FieldRef<'a> => {
        let field = from.take::<VertexId>()?.field(from.take()?);
        from.take::<Option<usize>>()?.map_or(field, |index| field.at(index))
    };
    Program => {
        let mut whole = Program::new();
        for _ in 0..from.word(Kind::List)? {
            whole.append(from.object()?);
        }
        whole
    };
    Expr => match from.take()? {
        "operand" => Expr::operand(from.take::<usize>()?.wrapping_sub(1)),
        "constant" => Expr::constant(from.take::<Number>()?, from.take()?),
        "cast" => from.take::<Expr>()?.cast(from.take()?),
        op => Expr::apply(parse(op)?, from.take::<Vec<Expr>>()?),
    };
}

impl<'a, T: Take<'a>> Take<'a> for Vec<T> {
    fn take(from: &mut Arguments<'a>) -> Result<Self> {
        (0..from.word(Kind::List)?).map(|_| from.take()).collect()
    }
}

impl<'a, T: Take<'a>> Take<'a> for Option<T> {
    fn take(from: &mut Arguments<'a>) -> Result<Self> {
        if from.skip_nothing() { Ok(None) } else { from.take().map(Some) }
    }
}

impl<'a, A: Take<'a>, B: Take<'a>> Take<'a> for (A, B) {
    fn take(from: &mut Arguments<'a>) -> Result<Self> {
        Ok((from.take()?, from.take()?))
    }
}

/// Bytes that C++ receives as a string.
pub struct Blob(pub Vec<u8>);

/// A value that C++ receives as a handle.
pub struct Held<T>(pub T);

puts! { value, reply;
    u64 => reply.word(Kind::Integer, value);
    usize => (value as u64).put(reply);
    u32, bool => u64::from(value).put(reply);
    VertexId, ComputeSetId, FunctionId => value.0.put(reply);
    Blob => reply.bytes(value.0);
    &str => reply.bytes(value.into());
    String => reply.bytes(value.into());
    ElementType => value.name().put(reply);
    Chip => CHIPS.iter().find(|(chip, _)| *chip == value).map(|(_, name)| *name).put(reply);
    Geometry => (value.chip, (value.ipus, value.tiles_per_ipu)).put(reply);
    Range<usize> => (value.start, value.end).put(reply);
    OptionFlags, TileMapping => Vec::from_iter(value).put(reply);
    Tensor, Program, Stream, RemoteBuffer, HostFunction => reply.object(value);
}

impl Put for () {
    fn put(self, _: &mut Reply) {}
}

impl<T: 'static> Put for Held<T> {
    fn put(self, reply: &mut Reply) {
        reply.object(self.0);
    }
}

impl<T: Put> Put for Vec<T> {
    fn put(self, reply: &mut Reply) {
        reply.word(Kind::List, self.len() as u64);
        self.into_iter().for_each(|item| item.put(reply));
    }
}

impl<T: Put> Put for Option<T> {
    fn put(self, reply: &mut Reply) {
        match self {
            Some(value) => value.put(reply),
            None => reply.word(Kind::Nothing, 0),
        }
    }
}

impl<A: Put, B: Put> Put for (A, B) {
    fn put(self, reply: &mut Reply) {
        self.0.put(reply);
        self.1.put(reply);
    }
}
