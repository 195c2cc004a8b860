//! Expressions, with the operators and precedence of the GNU assembler.

use crate::assembler::Assembler;
use crate::cursor::Cursor;
use crate::error::Error;
use crate::symbols::SymbolId;
use half::f16;
use tremula_isa::csr;
use tremula_object::RelocationKind;

const MAX_NESTING: u32 = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Other(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Term {
    Number(i64),
    Symbol(SymbolId),
    Apply(Operator),
    /// A suffix such as `@relative@16@s2`.
    RelocateAs(RelocationKind),
}

/// Terms in postfix order, so that no walk over them recurses.
#[derive(Clone, Debug, Default)]
pub struct Expr(pub Vec<Term>);

impl Expr {
    pub fn number(value: i64) -> Expr {
        Expr(vec![Term::Number(value)])
    }

    pub fn negated(mut self) -> Expr {
        self.0.insert(0, Term::Number(0));
        self.0.push(Term::Apply(Operator::Subtract));
        self
    }
}

/// With their precedence. An operator comes before those that it starts with.
const OPERATORS: &[(&str, u8)] = &[
    ("||", 1),
    ("&&", 2),
    ("<<", 6),
    (">>", 6),
    ("==", 3),
    ("!=", 3),
    ("<>", 3),
    ("<=", 3),
    (">=", 3),
    ("<", 3),
    (">", 3),
    ("+", 4),
    ("-", 4),
    ("|", 5),
    ("^", 5),
    ("&", 5),
    ("*", 6),
    ("/", 6),
    ("%", 6),
];

const MODIFIERS: &[(&str, RelocationKind)] = &[
    ("@relative@16@s2", RelocationKind::RelativeWords16),
    ("@abs18@s2", RelocationKind::Words18),
    ("@abs19@s2", RelocationKind::Words19),
];

impl Operator {
    /// The result for two numbers, unless it divides by zero.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let truth = |holds: bool| -i64::from(holds);
        Some(match self {
            Operator::Add => left.wrapping_add(right),
            Operator::Subtract => left.wrapping_sub(right),
            Operator::Other(spelling) => match spelling {
                "||" => (left != 0 || right != 0).into(),
                "&&" => (left != 0 && right != 0).into(),
                "<<" => left.wrapping_shl(right as u32),
                ">>" => (left as u64).wrapping_shr(right as u32) as i64,
                "==" => truth(left == right),
                "!=" | "<>" => truth(left != right),
                "<=" => truth(left <= right),
                ">=" => truth(left >= right),
                "<" => truth(left < right),
                ">" => truth(left > right),
                "|" => left | right,
                "^" => left ^ right,
                "&" => left & right,
                "*" => left.wrapping_mul(right),
                "/" => left.checked_div(right)?,
                _ => left.checked_rem(right)?,
            },
        })
    }
}

impl Assembler {
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Expr, Error> {
        let mut expr = Expr::default();
        self.binary(cursor, 0, 0, &mut expr.0)?;
        Ok(expr)
    }

    /// An expression whose value must be known here.
    pub fn constant(&mut self, cursor: &mut Cursor) -> Result<i64, Error> {
        let at = cursor.clone();
        let expr = self.expression(cursor)?;
        let value = self.symbols.evaluate(&expr).map_err(|message| at.error(message))?;
        value.constant().ok_or_else(|| at.error(self.symbols.why_not_constant(&value)))
    }

    fn binary(
        &mut self,
        cursor: &mut Cursor,
        above: u8,
        depth: u32,
        out: &mut Vec<Term>,
    ) -> Result<(), Error> {
        self.unary(cursor, depth, out)?;
        while let Some(&(spelling, precedence)) =
            OPERATORS.iter().find(|o| cursor.rest().starts_with(o.0))
            && precedence > above
        {
            cursor.skip(spelling.len());
            self.binary(cursor, precedence, depth + 1, out)?;
            out.push(Term::Apply(match spelling {
                "+" => Operator::Add,
                "-" => Operator::Subtract,
                other => Operator::Other(other),
            }));
        }
        Ok(())
    }

    fn unary(&mut self, cursor: &mut Cursor, depth: u32, out: &mut Vec<Term>) -> Result<(), Error> {
        use {Operator::*, Term::*};
        if depth > MAX_NESTING {
            return Err(cursor.error("this expression nests too deeply"));
        }
        if let Some(bits) = float_literal(cursor) {
            out.push(Number(bits.into()));
        } else if let Some(sign) = ["-", "+", "~", "!"].into_iter().find(|sign| cursor.eat(sign)) {
            self.unary(cursor, depth + 1, out)?;
            out.extend_from_slice(match sign {
                "-" => &[Number(-1), Apply(Other("*"))],
                "~" => &[Number(-1), Apply(Other("^"))],
                "!" => &[Number(0), Apply(Other("==")), Number(1), Apply(Other("&"))],
                _ => &[],
            });
        } else if cursor.eat("(") {
            self.binary(cursor, 0, depth + 1, out)?;
            cursor.expect(")")?;
        } else {
            out.push(self.primary(cursor)?);
        }
        out.extend(
            MODIFIERS.iter().find(|m| cursor.eat(m.0)).map(|modifier| RelocateAs(modifier.1)),
        );
        Ok(())
    }

    fn primary(&mut self, cursor: &mut Cursor) -> Result<Term, Error> {
        let at = cursor.clone();
        if let Some([byte]) = cursor.quoted('\'').as_deref() {
            return Ok(Term::Number((*byte).into()));
        }
        if cursor.eat("$") {
            return self.csr(&cursor.word(), &at);
        }
        let quoted = cursor.rest().starts_with('"');
        let word = cursor.name().map_err(|_| at.error("expected an expression"))?;
        if quoted || !word.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(if word == "." {
                Term::Symbol(self.here())
            } else {
                self.symbols.term(&word)
            });
        }
        if let Some(Ok(number)) = word.strip_suffix(['b', 'f']).map(str::parse) {
            let label = self.symbols.numbered(number, word.ends_with('f'));
            return label
                .map(Term::Symbol)
                .ok_or_else(|| at.error(format!("no label {number} comes before")));
        }
        integer(&word)
            .map(Term::Number)
            .ok_or_else(|| at.error(format!("`{word}` is not a number")))
    }

    fn csr(&self, name: &str, at: &Cursor) -> Result<Term, Error> {
        let known = csr::NAMED
            .iter()
            .find(|csr| csr.name == name && csr.arch.is_none_or(|a| a == self.arch));
        let weight = name.strip_prefix("CWEI_").and_then(|rest| rest.split_once('_'));
        match (known, weight.map(|(unit, word)| (unit.parse::<u8>(), word.parse::<u8>()))) {
            (Some(csr), _)
                if self.checks.context && csr.context.is_some_and(|c| c != self.context) =>
            {
                Err(at.error(format!("the {} has no `${name}`", self.context)))
            }
            (Some(csr), _) => Ok(Term::Number((csr.index % csr::AUX).into())),
            (_, Some((Ok(unit @ 0..16), Ok(word @ 0..4)))) => {
                Ok(Term::Number((4 * unit + word).into()))
            }
            _ => Err(at.error(format!("`${name}` is not a register of {}", self.arch))),
        }
    }
}

fn integer(word: &str) -> Option<i64> {
    let word = word.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match word.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&word[2..], 16),
        [b'0', b'b' | b'B', ..] => (&word[2..], 2),
        [b'0', _, ..] => (word, 8),
        _ => (word, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| value as i64)
}

/// The length of the decimal number, `inf` or `nan` at the start of `text`, with its sign.
pub fn float_length(text: &str) -> usize {
    let mut previous = 'e';
    let ends = |c: char| {
        let signs = matches!(c, '+' | '-') && matches!(previous, 'e' | 'E');
        previous = c;
        !(signs || c.is_ascii_alphanumeric() || matches!(c, '.' | '_'))
    };
    text.find(ends).unwrap_or(text.len())
}

/// The bits of a half such as `-1.5h`, or of a float such as `1.5` or `1.5f`.
fn float_literal(cursor: &mut Cursor) -> Option<u32> {
    let length = float_length(cursor.rest());
    let word = &cursor.rest()[..length];
    let bits = match word.strip_suffix('h') {
        Some(number) => f16::from_f32(number.parse().ok()?).to_bits().into(),
        None if word.contains('.') => {
            word.strip_suffix('f').unwrap_or(word).parse::<f32>().ok()?.to_bits()
        }
        None => return None,
    };
    cursor.skip(length);
    Some(bits)
}
