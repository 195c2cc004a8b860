//! How a case writes numbers, views and source files.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tremula_graph::{ensure, error};

use super::{MAX_BYTES, or_words};
use crate::{Bundle, ElementType, Number, Result, Tensor};

/// Bytes, which a file holds in Base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Bytes).map_err(serde::de::Error::custom)
    }
}

/// A number, which is converted to the type of its place as by a C++ cast.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Scalar {
    Boolean(bool),
    Integer(i64),
    Real(f64),
}

/// The values of some elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "a number, a list of numbers, `from` with `count`, or `base64`")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant describes its fields")]
pub enum Data {
    /// One number.
    One(Scalar),
    /// A list.
    Many(Vec<Scalar>),
    /// `count` consecutive integers, starting `from` the first.
    Ramp { from: i32, count: u32 },
    /// The elements as they lie in memory.
    Bits { base64: Bytes },
}

impl Default for Data {
    fn default() -> Self {
        Data::Many(Vec::new())
    }
}

impl<const N: usize> From<[i64; N]> for Data {
    fn from(values: [i64; N]) -> Self {
        Data::Many(values.map(Scalar::Integer).into())
    }
}

impl Data {
    /// Elements that are given by their bytes.
    pub fn bits(bytes: impl Into<Vec<u8>>) -> Self {
        Data::Bits { base64: Bytes(bytes.into()) }
    }

    /// The bytes of the values as elements of a type.
    pub fn encode(&self, element: ElementType) -> Result<Vec<u8>> {
        let (size, mut bytes) = (element.size() as usize, Vec::new());
        let mut push = |scalar: &Scalar| match *scalar {
            Scalar::Boolean(value) => Number::from(value).encode(element, &mut bytes),
            Scalar::Integer(value) => Number::from(value).encode(element, &mut bytes),
            Scalar::Real(value) => Number::from(value).encode(element, &mut bytes),
        };
        match self {
            Data::One(scalar) => push(scalar)?,
            Data::Many(scalars) => scalars.iter().try_for_each(push)?,
            &Data::Ramp { from, count } => {
                ensure!(
                    count as usize * size <= MAX_BYTES,
                    Overflow,
                    "{count} values are more than {MAX_BYTES} bytes"
                );
                (i64::from(from)..)
                    .take(count as usize)
                    .try_for_each(|n| push(&Scalar::Integer(n)))?
            }
            Data::Bits { base64: Bytes(given) } => {
                ensure!(
                    given.len().is_multiple_of(size),
                    Type,
                    "{} bytes are not elements of {element}",
                    given.len()
                );
                bytes.clone_from(given)
            }
        }
        Ok(bytes)
    }

    pub(super) fn numbers(&self, element: ElementType) -> Result<Vec<Number>> {
        Ok(element.bits(&self.encode(element)?).map(Number::Bits).collect())
    }
}

/// Elements of variables. The text lists parts, separated by spaces: `a` is all of a variable,
/// `a[2]` one element, `a[2:5]` three, and `a[2]*9` a part nine times over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "text such as \"a[0:4] b\", or that as `of` with a `type` or a `shape`")]
#[non_exhaustive]
pub enum View {
    /// A flat tensor of the type of its variables.
    Flat(String),
    /// A tensor of another type or shape.
    Shaped {
        /// The elements.
        of: String,
        /// The type as which their bits are taken.
        #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
        element: Option<ElementType>,
        /// Its shape, if it is not flat.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shape: Option<Vec<usize>>,
    },
}

impl Default for View {
    fn default() -> Self {
        "".into()
    }
}

impl From<&str> for View {
    fn from(text: &str) -> Self {
        View::Flat(text.into())
    }
}

impl View {
    /// `empty` gives a tensor of a type for a view that has no parts.
    pub(super) fn resolve(
        &self,
        variables: &BTreeMap<&str, Tensor>,
        empty: &dyn Fn(ElementType) -> Tensor,
    ) -> Result<Tensor> {
        let (text, element, shape) = match self {
            View::Flat(text) => (text, None, None),
            View::Shaped { of, element, shape } => (of, *element, shape.as_ref()),
        };
        let parts = text.split_whitespace().map(|text| {
            let tensor =
                part(text, variables).map_err(|e| e.within(format_args!("in `{text}`")))?;
            tensor.reinterpret(element.unwrap_or(tensor.element_type()))
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let flat =
            if parts.is_empty() { empty(or_words(element)) } else { Tensor::concat(&parts, 0)? };
        ensure!(
            flat.len() <= 4 * MAX_BYTES,
            Overflow,
            "a view of {} elements is too long",
            flat.len()
        );
        shape.map_or(Ok(flat.clone()), |shape| flat.reshape(shape))
    }
}

fn part(text: &str, variables: &BTreeMap<&str, Tensor>) -> Result<Tensor> {
    let number = |text: &str| {
        text.parse::<u32>()
            .map(|n| n as usize)
            .map_err(|_| error!(Parse, "`{text}` is not a count"))
    };
    let (text, times) = text.split_once('*').unwrap_or((text, "1"));
    let (name, bounds) = match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((name, bounds)) => (name, Some(bounds)),
        None => (text, None),
    };
    let whole =
        variables.get(name).ok_or_else(|| error!(Parse, "there is no variable `{name}`"))?;
    let range = match bounds.map(|bounds| (bounds, bounds.split_once(':'))) {
        None => 0..whole.len(),
        Some((index, None)) => number(index)?..number(index)? + 1,
        Some((_, Some((start, end)))) => number(start)?..number(end)?,
    };
    whole.slice(range, 0)?.broadcast(number(times)?, 0)
}

/// What a file of codelets holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "text, or `base64`")]
pub enum Content {
    /// A source or a header.
    Text(String),
    /// Anything else.
    Binary {
        /// The bytes.
        base64: Bytes,
    },
}

/// Codelets that are compiled together: a [`Bundle`] as a file shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Sources {
    /// Which of the files are compiled; all if none are named.
    pub inputs: Vec<String>,
    /// The flags of `popc`.
    pub flags: Vec<String>,
    /// The files, by relative paths.
    pub files: BTreeMap<String, Content>,
}

impl From<Bundle> for Sources {
    fn from(Bundle { inputs, flags, files }: Bundle) -> Self {
        let content = |bytes: Vec<u8>| match String::from_utf8(bytes) {
            Ok(text) => Content::Text(text),
            Err(error) => Content::Binary { base64: Bytes(error.into_bytes()) },
        };
        Sources {
            inputs,
            flags,
            files: files.into_iter().map(|(name, bytes)| (name, content(bytes))).collect(),
        }
    }
}

impl From<Sources> for Bundle {
    fn from(Sources { inputs, flags, files }: Sources) -> Self {
        let bytes = |content: Content| match content {
            Content::Text(text) => text.into_bytes(),
            Content::Binary { base64 } => base64.0,
        };
        let inputs = if inputs.is_empty() { files.keys().cloned().collect() } else { inputs };
        Bundle {
            inputs,
            flags,
            files: files.into_iter().map(|(name, content)| (name, bytes(content))).collect(),
        }
    }
}
