//! Types, constants and operands.

use super::{Parsed, Parser, unescaped};
use crate::ir::lexer::{self, Token};
use crate::ir::{Name, Passing, Record, Type, Value, ValueKind};
use std::rc::Rc;

const MAX_INTEGER_BITS: u32 = 1 << 14;
const MAX_LANES: u32 = 1 << 10;

/// LLVM marks with a byte 1 the names that must not be decorated.
pub fn global_name(text: &str) -> Name {
    unescaped(text).trim_start_matches('\u{1}').into()
}

fn integer_words(text: &str, bits: u32) -> Option<Vec<u32>> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let mut words = vec![0u32; bits.div_ceil(32) as usize];
    for digit in digits.chars() {
        let mut carry = u64::from(digit.to_digit(10)?);
        for word in &mut words {
            carry += u64::from(*word) * 10;
            *word = carry as u32;
            carry >>= 32;
        }
    }
    let mut carry = true;
    for word in words.iter_mut().filter(|_| text.starts_with('-')) {
        (*word, carry) = (!*word).overflowing_add(u32::from(carry));
    }
    *words.last_mut()? &= u32::MAX >> (bits.wrapping_neg() % 32);
    Some(words)
}

fn float_words(text: &str, ty: &Type) -> Option<Vec<u32>> {
    if let Some(digits) = text.strip_prefix("0xH") {
        let bits = u16::from_str_radix(digits, 16).ok().filter(|_| *ty == Type::Half)?;
        return Some(vec![bits.into()]);
    }
    let bits = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok()?,
        None => text.parse::<f64>().ok()?.to_bits(),
    };
    let value = f64::from_bits(bits);
    Some(match ty {
        Type::Double => vec![bits as u32, (bits >> 32) as u32],
        // A conversion would quieten a signalling NaN.
        Type::Float if value.is_nan() => {
            vec![(bits >> 32) as u32 & 0xff80_0000 | (bits >> 29) as u32 & 0x7f_ffff]
        }
        Type::Float => vec![(value as f32).to_bits()],
        _ => vec![half::f16::from_f32(value as f32).to_bits().into()],
    })
}

fn named_scalar(word: &str) -> Option<Type> {
    Some(match word {
        "void" | "label" | "metadata" | "opaque" => Type::Void,
        "half" => Type::Half,
        "float" => Type::Float,
        "double" => Type::Double,
        "ptr" => Type::Pointer,
        _ => Type::Int(word.strip_prefix('i')?.parse().ok()?),
    })
}

impl<'a> Parser<'a> {
    pub fn at_type(&self) -> bool {
        match self.peek() {
            Token::Word(word) => named_scalar(word).is_some() || matches!(word, "fp128" | "bfloat"),
            _ => true,
        }
    }

    pub fn ty(&mut self) -> Parsed<Type> {
        self.nested(|this| match this.next() {
            Token::Word(word) => match named_scalar(word) {
                Some(Type::Int(0 | MAX_INTEGER_BITS..)) | None => {
                    this.fail(format!("the type `{word}` is not supported"))
                }
                Some(ty) => {
                    // A tile has one address space.
                    if ty == Type::Pointer && this.accept_word("addrspace") {
                        this.skip_group();
                    }
                    Ok(ty)
                }
            },
            Token::Local(name) => this.named_type(name),
            Token::Mark(b'{') => this.record(false),
            Token::Mark(b'<') if this.accept_mark(b'{') => {
                let record = this.record(true)?;
                this.expect_mark(b'>').map(|()| record)
            }
            Token::Mark(b'<') => match this.sequence(b'>')? {
                (count @ 1..=MAX_LANES, lane) if lane.bits() > 0 && *lane.lane() == lane => {
                    Ok(Type::Vector(count, Rc::new(lane)))
                }
                _ => this.fail("a vector must have from 1 to 1,024 scalar lanes"),
            },
            Token::Mark(b'[') => {
                let (count, element) = this.sequence(b']')?;
                match u64::from(count) * u64::from(element.size()) < 1 << 31 {
                    true => Ok(Type::Array(count, Rc::new(element))),
                    false => this.fail("an array is larger than the address space"),
                }
            }
            _ => this.fail("expected a type"),
        })
    }

    fn named_type(&mut self, name: &'a str) -> Parsed<Type> {
        if let Some(ty) = self.types.get(name) {
            return Ok(ty.clone());
        }
        let Some(&definition) = self.type_positions.get(name) else {
            return self.fail(format!("the type `%{name}` is not defined"));
        };
        let here = std::mem::replace(&mut self.position, definition);
        let ty = self.ty()?;
        self.position = here;
        self.types.insert(name, ty.clone());
        Ok(ty)
    }

    fn record(&mut self, packed: bool) -> Parsed<Type> {
        match Record::new(self.list(b'}', Self::ty)?, packed) {
            Some(record) => Ok(Type::Record(Rc::new(record))),
            None => self.fail("a struct is larger than the address space"),
        }
    }

    fn sequence(&mut self, close: u8) -> Parsed<(u32, Type)> {
        let count = self.number()?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect_mark(close)?;
        Ok((count, element))
    }

    pub fn local(&mut self, name: &'a str) -> usize {
        let next = self.locals.len();
        *self.locals.entry(name).or_insert(next)
    }

    pub fn typed_value(&mut self) -> Parsed<Value> {
        let ty = self.ty()?;
        self.value(&ty)
    }

    /// A comma and a typed value.
    pub fn next_value(&mut self) -> Parsed<Value> {
        self.expect_mark(b',')?;
        self.typed_value()
    }

    pub fn value(&mut self, ty: &Type) -> Parsed<Value> {
        let kind = self.nested(|this| match this.next() {
            Token::Local(name) => Ok(ValueKind::Local(this.local(name))),
            Token::Global(name) if *ty == Type::Pointer => Ok(ValueKind::Global(global_name(name))),
            Token::Mark(b'<') if this.accept_mark(b'{') => {
                let members = this.aggregate(ty, b'}')?;
                this.expect_mark(b'>').map(|()| members)
            }
            Token::Mark(b'<') => this.aggregate(ty, b'>'),
            Token::Mark(b'{') => this.aggregate(ty, b'}'),
            Token::Mark(b'[') => this.aggregate(ty, b']'),
            Token::Word(word) => this.constant(word, ty),
            _ => this.fail("expected a value"),
        })?;
        Ok(Value { ty: ty.clone(), kind })
    }

    fn aggregate(&mut self, ty: &Type, close: u8) -> Parsed<ValueKind> {
        let members = self.list(close, Self::typed_value)?;
        if members.is_empty() && ty.size() == 0 {
            return Ok(ValueKind::Zero);
        }
        match !members.is_empty() && members.iter().map(|m| &m.ty).eq(ty.members().map(|m| m.1)) {
            true => Ok(ValueKind::Aggregate(members)),
            false => self.fail("a constant's members do not match its type"),
        }
    }

    fn constant(&mut self, word: &'a str, ty: &Type) -> Parsed<ValueKind> {
        let words = match (word, ty) {
            ("null" | "undef" | "poison" | "zeroinitializer" | "false", _) => {
                return Ok(ValueKind::Zero);
            }
            ("true", Type::Int(1)) => Some(vec![1]),
            ("c", Type::Array(count, element)) if **element == Type::Int(8) => {
                let Token::Text(text) = self.next() else { return self.fail("expected a string") };
                return match lexer::unescape(text) {
                    bytes if bytes.len() == *count as usize => Ok(ValueKind::Bytes(bytes)),
                    _ => self.fail("a string does not match its type"),
                };
            }
            ("blockaddress", Type::Pointer) => return self.block_address(),
            _ if word.starts_with(char::is_alphabetic) => {
                return Ok(ValueKind::Expression(Box::new(self.expression(word)?)));
            }
            (_, Type::Int(bits)) => integer_words(word, *bits),
            (_, Type::Half | Type::Float | Type::Double) => float_words(word, ty),
            _ => None,
        };
        words.map(ValueKind::Bits).map_or_else(|| self.fail(format!("bad constant `{word}`")), Ok)
    }

    fn block_address(&mut self) -> Parsed<ValueKind> {
        match [(); 5].map(|()| self.next()) {
            [_, Token::Global(function), _, Token::Local(block), Token::Mark(b')')] => {
                self.block_addresses.push((global_name(function), block.into()));
                Ok(ValueKind::BlockAddress { function: global_name(function), block: block.into() })
            }
            _ => self.fail("expected a function and a block"),
        }
    }

    /// The attributes of a parameter, an argument or a result.
    pub fn passing(&mut self) -> Parsed<Passing> {
        let mut passing = Passing::default();
        while let Token::Word(word) = self.peek() {
            match word {
                "signext" => passing.sign_extended = true,
                "zeroext" => passing.zero_extended = true,
                "noalias" => passing.restricted = true,
                "align"
                | "byval"
                | "noundef"
                | "nonnull"
                | "nocapture"
                | "readonly"
                | "readnone"
                | "writeonly"
                | "returned"
                | "inreg"
                | "immarg"
                | "nofree"
                | "nest"
                | "sret"
                | "writable"
                | "dead_on_unwind"
                | "allocptr"
                | "allocalign"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "elementtype"
                | "range"
                | "nofpclass"
                | "initializes" => {}
                _ => break,
            }
            self.next();
            match word {
                "align" => passing.alignment = Some(self.alignment()?),
                "byval" | "elementtype" => {
                    self.expect_mark(b'(')?;
                    let ty = Some(self.ty()?);
                    *(if word == "byval" { &mut passing.by_value } else { &mut passing.element }) =
                        ty;
                    self.expect_mark(b')')?;
                }
                _ => self.skip_group(),
            }
        }
        Ok(passing)
    }

    /// Skips flags and calling conventions, and reads the attributes and type of a result.
    pub fn result_type(&mut self) -> Parsed<(Type, Passing)> {
        loop {
            let passing = self.passing()?;
            if self.at_type() {
                return Ok((self.ty()?, passing));
            }
            self.next();
        }
    }
}
