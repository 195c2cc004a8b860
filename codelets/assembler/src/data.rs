//! Directives that emit data.

use crate::assembler::{Assembler, Pending};
use crate::cursor::Cursor;
use crate::error::Error;
use crate::expr::float_length;
use crate::symbols::Value;
use tremula_isa::NOP;
use tremula_object::RelocationKind;

const MAX_ALIGNMENT: u64 = 1 << 20;

/// Bytes, and the relocation that completes them.
type Filled = (Vec<u8>, Option<(RelocationKind, Value)>);

impl Assembler {
    pub fn data_directive(
        &mut self,
        word: &str,
        at: &Cursor,
        cursor: &mut Cursor,
    ) -> Result<(), Error> {
        match word {
            ".byte" => self.integers(1, cursor),
            ".short" | ".half" | ".hword" | ".2byte" => self.integers(2, cursor),
            ".long" | ".int" | ".word" | ".4byte" => self.integers(4, cursor),
            ".quad" | ".8byte" => self.integers(8, cursor),
            ".float" | ".single" | ".double" => cursor.list(|cursor| {
                let length = float_length(cursor.rest());
                let text = &cursor.rest()[..length];
                let bytes = match word {
                    ".double" => text.parse().map(|value: f64| value.to_le_bytes().to_vec()),
                    _ => text.parse().map(|value: f32| value.to_le_bytes().to_vec()),
                };
                let bytes = bytes.map_err(|_| cursor.error("expected a floating-point number"))?;
                cursor.skip(length);
                self.emit(&bytes, 1, at)
            }),
            ".ascii" | ".asciz" | ".string" => cursor.list(|cursor| {
                self.emit(&cursor.string()?, 1, at)?;
                self.emit(&[0], (word != ".ascii").into(), at)
            }),
            ".uleb128" | ".sleb128" => cursor.list(|cursor| {
                let (value, mut bytes) = (self.constant(cursor)?, Vec::new());
                let written = match word {
                    ".uleb128" => gimli::leb128::write::unsigned(&mut bytes, value as u64),
                    _ => gimli::leb128::write::signed(&mut bytes, value),
                };
                written.map_err(|error| at.error(error.to_string()))?;
                self.emit(&bytes, 1, at)
            }),
            ".zero" | ".space" | ".skip" => {
                let count = self.count(cursor)?;
                let fill = self.optional(cursor, 0)?;
                self.emit(&[fill as u8], count, at)
            }
            ".fill" => {
                let count = self.count(cursor)?;
                let size = self.optional(cursor, 1)?.clamp(0, 8) as usize;
                let value = self.optional(cursor, 0)?;
                self.emit(&value.to_le_bytes()[..size], count, at)
            }
            ".align" | ".balign" | ".p2align" => {
                let amount = self.count(cursor)?;
                let fill = if cursor.eat(",") { Some(self.constant(cursor)? as u8) } else { None };
                self.align(
                    if word == ".p2align" { 1 << amount.min(63) } else { amount.max(1) },
                    fill,
                    at,
                )
            }
            _ => Err(at.error(format!("unknown directive `{word}`"))),
        }
    }

    /// A constant that is not negative.
    pub fn count(&mut self, cursor: &mut Cursor) -> Result<u64, Error> {
        let at = cursor.clone();
        self.constant(cursor)?.try_into().map_err(|_| at.error("this cannot be negative"))
    }

    fn optional(&mut self, cursor: &mut Cursor, default: i64) -> Result<i64, Error> {
        if cursor.eat(",") { self.constant(cursor) } else { Ok(default) }
    }

    pub fn align(&mut self, alignment: u64, fill: Option<u8>, at: &Cursor) -> Result<(), Error> {
        if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
            return Err(at.error(format!("an alignment is a power of two up to {MAX_ALIGNMENT}")));
        }
        let offset = u64::from(self.offset());
        let padding = offset.next_multiple_of(alignment) - offset;
        let section = self.section();
        section.alignment = section.alignment.max(alignment as u32);
        if section.is_code() && fill.is_none() {
            self.emit(&[0], padding % 4, at)?;
            self.emit(&NOP, padding / 4, at)
        } else {
            self.emit(&[fill.unwrap_or(0)], padding, at)
        }
    }

    fn integers(&mut self, size: usize, cursor: &mut Cursor) -> Result<(), Error> {
        cursor.list(|cursor| {
            let at = cursor.clone();
            let expr = self.expression(cursor)?;
            match self.symbols.evaluate(&expr) {
                Ok(value) if value.symbol.is_none() => {
                    self.emit(&self.data_bytes(value, size, &at)?.0, 1, &at)
                }
                _ => self.defer(Pending::Data { expr, size }, size as u64, &at),
            }
        })
    }

    pub fn data_bytes(&self, value: Value, size: usize, at: &Cursor) -> Result<Filled, Error> {
        let Some(number) = value.constant() else {
            let natural = match size {
                1 => RelocationKind::Bits8,
                2 => RelocationKind::Bits16,
                4 => RelocationKind::Bits32,
                _ => RelocationKind::Bits64,
            };
            return Ok((vec![0; size], Some((value.relocation.unwrap_or(natural), value))));
        };
        if size < 8 && !(-(1 << (8 * size - 1))..1 << (8 * size)).contains(&number) {
            return Err(at.error(format!("{number} does not fit in {} bits", 8 * size)));
        }
        Ok((number.to_le_bytes()[..size].to_vec(), None))
    }
}
