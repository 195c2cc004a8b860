//! Moves values between register files, groups and halves, undoing earlier moves where it can.

use super::Builder;
use crate::mir::{Arg, Class, Op, Reg};

impl Builder<'_> {
    /// `and`, `andc` or `or` on `$a` registers or pairs.
    pub fn bits(&mut self, mnemonic: &str, x: Arg, y: Arg) -> Arg {
        let zero = |value: Arg| value.reg().is_some_and(Reg::is_constant);
        match (mnemonic, x.class()) {
            ("or", _) if zero(x) => y,
            _ if zero(x) || (mnemonic != "and" && zero(y)) => x,
            (_, Class::Aux) => self.make(Op::native(mnemonic), Class::Aux, &[x, y]),
            (_, class) => self.make(Op::native(&format!("{mnemonic}64")), class, &[x, y]),
        }
    }

    pub fn in_register(&mut self, value: Arg) -> Arg {
        match value {
            Arg::Reg(_) => value,
            Arg::ZERO => Reg::ZERO.into(),
            _ => self.make(Op::Copy, Class::Main, &[value]),
        }
    }

    /// A pure instruction of the tile whose operands are all `$m` registers.
    pub fn main_native(&mut self, mnemonic: &str, args: &[Arg]) -> Arg {
        let args: Vec<Arg> = args.iter().map(|&arg| self.in_register(arg)).collect();
        self.make(Op::native(mnemonic), Class::Main, &args)
    }

    pub fn in_main(&mut self, word: Arg) -> Arg {
        match self.definition(word) {
            _ if word.class() == Class::Main => word,
            _ if word.reg().is_some_and(Reg::is_constant) => Arg::ZERO,
            Some((Op::ToAux | Op::Copy, args)) if args[0].class() == Class::Main => args[0],
            _ => self.make(Op::ToMain, Class::Main, &[word]),
        }
    }

    pub fn in_aux(&mut self, word: Arg) -> Arg {
        match (word, self.definition(word)) {
            _ if word.class() == Class::Aux => word,
            (Arg::ZERO, _) => Reg::AUX_ZERO.into(),
            (Arg::Imm(_), _) => self.make(Op::Copy, Class::Aux, &[word]),
            (_, Some((Op::ToMain, args))) => args[0],
            _ => self.make(Op::ToAux, Class::Aux, &[word]),
        }
    }

    /// A group of registers from pieces of equal width.
    pub fn join(&mut self, class: Class, pieces: &[Arg]) -> Arg {
        let whole = |n: usize| match self.definition(pieces[n]) {
            Some((Op::Part(offset), args)) if offset == n as u32 * pieces[0].class().width() => {
                Some(args[0]).filter(|whole| whole.class() == class)
            }
            _ => None,
        };
        match whole(0) {
            _ if pieces == [Reg::AUX_ZERO.into(); 2] => Reg::AUX_ZEROS.into(),
            Some(first) if whole(1) == Some(first) => first,
            _ => self.make(Op::Join, class, pieces),
        }
    }

    /// One register of a pair.
    pub fn part(&mut self, pair: Arg, index: u32) -> Arg {
        match self.definition(pair) {
            _ if pair == Reg::AUX_ZEROS.into() => Reg::AUX_ZERO.into(),
            Some((Op::Join, pieces)) => pieces[index as usize],
            _ => self.make(Op::Part(index), pair.class().single(), &[pair]),
        }
    }

    /// Where a half of an `$a` word first came from.
    fn half_source(&self, (word, upper): (Arg, bool)) -> (Arg, bool) {
        match self.definition(word) {
            Some((Op::Halves(first, second), args)) => {
                if upper {
                    (args[1], second)
                } else {
                    (args[0], first)
                }
            }
            _ => (word, upper),
        }
    }

    /// An `$a` word from two halves, each a word and whether to take its upper half.
    pub fn halves(&mut self, low: (Arg, bool), high: (Arg, bool)) -> Arg {
        let (low, high) = (self.half_source(low), self.half_source(high));
        let constant = |(word, upper): (Arg, bool)| match self.definition(word) {
            _ if word == Reg::AUX_ZERO.into() => Some(0),
            Some((Op::Copy, args)) => match args[0] {
                Arg::Imm(bits) => Some(if upper { bits >> 16 } else { bits } & 0xffff),
                _ => None,
            },
            _ => None,
        };
        match (constant(low), constant(high)) {
            (Some(low), Some(high)) => self.in_aux(Arg::Imm(low | high << 16)),
            _ if low.0 == high.0 && !low.1 && high.1 => low.0,
            _ => self.make(Op::Halves(low.1, high.1), Class::Aux, &[low.0, high.0]),
        }
    }
}
