//! Options as Poplar takes them: names and values that are both strings.

use std::collections::BTreeMap;

use crate::{Result, ensure, error};

/// Options by name.
pub type OptionFlags = BTreeMap<String, String>;

/// The values that an option takes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Values {
    /// `true` or `false`.
    Boolean,
    /// An unsigned integer, in decimal or after `0x`.
    Integer,
    /// A real number.
    Real,
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// Anything.
    Text,
}

/// Refuses an option that is not in `known`, or whose value is not of its kind. Each row of
/// `known` lists names, separated by spaces, that take the same values.
pub fn check(flags: &OptionFlags, known: &[(Values, &str)], owner: &str) -> Result<()> {
    for (name, value) in flags {
        let found =
            known.iter().find(|(_, names)| names.split_whitespace().any(|known| known == name));
        let (values, _) =
            found.ok_or_else(|| error!(Option, "'{name}' is not an option of {owner}"))?;
        let (valid, wanted) = match values {
            Values::Boolean => (value == "true" || value == "false", "true or false".to_owned()),
            Values::Integer => (integer(value).is_some(), "an unsigned integer".to_owned()),
            Values::Real => (value.parse::<f64>().is_ok(), "a number".to_owned()),
            Values::OneOf(words) => {
                (words.contains(&value.as_str()), format!("one of {}", words.join(", ")))
            }
            Values::Text => continue,
        };
        ensure!(valid, Option, "the option '{name}' must be {wanted}, not '{value}'");
    }
    Ok(())
}

/// The value of an [`Values::Integer`] option.
pub fn integer(value: &str) -> Option<u64> {
    match value.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => value.parse().ok(),
    }
}
