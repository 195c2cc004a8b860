//! Adds instructions to a function, simplifying them on the way.

use super::{Access, Arg, Class, Function, Inst, IntOp, Op, Reg, Test};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub struct Builder<'a> {
    pub function: &'a mut Function,
    /// Where instructions go.
    pub block: usize,
    pub at: Option<u32>,
    /// The block and instruction that made each pure value.
    definitions: FxHashMap<Reg, (usize, Inst)>,
    /// For each value, the bits that are not known to be zero.
    possible: FxHashMap<Reg, u32>,
}

/// A mask of so many low bits.
pub fn low_mask(bits: u32) -> u32 {
    u32::MAX.checked_shr(32 - bits).unwrap_or(0)
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, block: usize) -> Self {
        let (definitions, possible) = Default::default();
        Builder { function, block, at: None, definitions, possible }
    }

    /// Learns about the instructions that the function already has.
    pub fn knowing_all(function: &'a mut Function, order: &[usize]) -> Self {
        let mut builder = Builder::new(function, 0);
        for &block in order {
            builder.block = block;
            builder.function.blocks[block].insts.clone().iter().for_each(|i| builder.note(i));
        }
        builder
    }

    fn note(&mut self, inst: &Inst) {
        let Some(&result) = inst.results.first().filter(|result| result.is_virtual()) else {
            return;
        };
        let bits = |n: usize| self.possible_bits(inst.args[n]);
        let up_to = |most: Option<u32>| most.map_or(!0, |most| low_mask(32 - most.leading_zeros()));
        let possible = match (&inst.op, inst.args.get(1)) {
            (Op::Int(IntOp::Equal | IntOp::NotEqual | IntOp::Less | IntOp::Below), _) => 1,
            (Op::Int(IntOp::And), _) => bits(0) & bits(1),
            (Op::Int(IntOp::Or | IntOp::Xor | IntOp::Min | IntOp::Max), _) => bits(0) | bits(1),
            (Op::Int(op @ (IntOp::Shl | IntOp::Shr)), Some(&Arg::Imm(distance))) => {
                op.evaluate(bits(0) as i32, distance) as u32
            }
            (Op::Int(IntOp::Shr), _) => up_to(Some(bits(0))),
            (Op::Int(IntOp::Add), _) => up_to(bits(0).checked_add(bits(1))),
            (Op::Int(IntOp::Mul), _) => up_to(bits(0).checked_mul(bits(1))),
            (Op::Select, _) => bits(1) | bits(2),
            (Op::Load(access), _) if !access.signed && result.class == Class::Main => {
                low_mask(8 * access.size)
            }
            _ => !0,
        };
        self.possible.insert(result, possible);
        if inst.op.is_pure() && inst.uses().all(|reg| reg.is_virtual() || reg.is_constant()) {
            self.definitions.insert(result, (self.block, inst.clone()));
        }
    }

    pub fn push(&mut self, op: Op, results: &[Reg], args: &[Arg]) {
        let inst = Inst::new(op, results, args).located(self.at);
        self.note(&inst);
        self.function.blocks[self.block].append(inst);
    }

    /// Adds an instruction with one new result.
    pub fn make(&mut self, op: Op, class: Class, args: &[Arg]) -> Arg {
        let result = self.function.register(class);
        self.push(op, &[result], args);
        result.into()
    }

    /// Ends the block, or changes how it ends.
    pub fn end(&mut self, op: Op, args: &[Arg], successors: &[usize]) {
        let block = &mut self.function.blocks[self.block];
        block.insts.pop_if(|last| last.op.ends_block());
        block.insts.push(Inst::new(op, &[], args).located(self.at));
        block.successors = successors.to_vec();
    }

    /// The pure instruction that made a value.
    pub fn definition(&self, value: Arg) -> Option<(Op, SmallVec<[Arg; 4]>)> {
        self.definitions.get(&value.reg()?).map(|(_, inst)| (inst.op.clone(), inst.args.clone()))
    }

    pub fn made_here(&self, value: Arg) -> bool {
        value.reg().and_then(|reg| self.definitions.get(&reg)).is_some_and(|d| d.0 == self.block)
    }

    /// The operation and operands of a value that an integer instruction made.
    pub fn operands(&self, value: Arg) -> Option<(IntOp, Arg, Arg)> {
        let (_, inst) = self.definitions.get(&value.reg()?)?;
        if let Op::Int(op) = inst.op { Some((op, inst.args[0], inst.args[1])) } else { None }
    }

    pub fn possible_bits(&self, value: Arg) -> u32 {
        match value {
            Arg::Imm(constant) => constant as u32,
            Arg::Reg(reg) => self.possible.get(&reg).copied().unwrap_or(!0),
            _ => !0,
        }
    }

    /// Records that only so many low bits of a register can be set.
    pub fn assume_width(&mut self, reg: Reg, bits: u32) {
        self.possible.insert(reg, low_mask(bits));
    }

    pub fn symbol(&mut self, name: &str) -> Arg {
        Arg::Symbol(self.function.symbol(name), 0)
    }

    pub fn int(&mut self, op: IntOp, x: impl Into<Arg>, y: impl Into<Arg>) -> Arg {
        let (mut x, mut y) = (x.into(), y.into());
        if op.commutes() && matches!(x, Arg::Imm(_)) {
            (x, y) = (y, x);
        }
        let simpler = match (op, x, y) {
            (_, Arg::Imm(x), Arg::Imm(y)) => Some(op.evaluate(x, y).into()),
            (_, _, Arg::Imm(constant)) => self.with_constant(op, x, constant),
            (IntOp::Shl | IntOp::Shr | IntOp::ShrSigned, Arg::ZERO, _) => Some(Arg::ZERO),
            (IntOp::Below, Arg::ZERO, _) => Some(self.int(IntOp::NotEqual, y, 0)),
            (IntOp::Sub | IntOp::Xor, ..) if x == y => Some(Arg::ZERO),
            (IntOp::And | IntOp::Or, ..) => {
                self.bitwise(op, x, y).or_else(|| self.bitwise(op, y, x))
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.make(Op::Int(op), Class::Main, &[x, y]))
    }

    fn bitwise(&mut self, op: IntOp, x: Arg, y: Arg) -> Option<Arg> {
        match (op, self.operands(y)?) {
            (IntOp::And, (IntOp::Xnor, inverted, Arg::ZERO)) => {
                Some(self.int(IntOp::AndNot, x, inverted))
            }
            (IntOp::Or, (IntOp::Shl, upper, Arg::Imm(16))) if self.possible_bits(x) <= 0xffff => {
                let halves = [self.low_bits(x, 16), self.low_bits(upper, 16)];
                Some(self.make(Op::Halves(false, false), Class::Main, &halves))
            }
            _ => None,
        }
    }

    fn with_constant(&mut self, op: IntOp, x: Arg, constant: i32) -> Option<Arg> {
        use IntOp::*;
        /// Any address plus this much still fits the 20 bits of `setzi`.
        const SYMBOL_REACH: i32 = 0x18000;
        let possible = self.possible_bits(x);
        Some(match (op, x, constant, self.operands(x)) {
            (Add | Or | Xor | Shl | Shr | ShrSigned, _, 0, _) | (NotEqual, _, 0, _)
                if op != NotEqual || possible <= 1 =>
            {
                x
            }
            (Sub, ..) => self.int(Add, x, constant.wrapping_neg()),
            (Add, Arg::Slot(slot, offset), ..) => Arg::Slot(slot, offset.wrapping_add(constant)),
            (Add, Arg::Symbol(symbol, offset), ..)
                if (0..SYMBOL_REACH).contains(&offset.wrapping_add(constant)) =>
            {
                Arg::Symbol(symbol, offset + constant)
            }
            (Add | And | Or | Xor, _, _, Some((inner, y, Arg::Imm(first)))) if inner == op => {
                self.int(op, y, op.evaluate(first, constant))
            }
            (Mul | Below, _, 0, _) => Arg::ZERO,
            (Mul, ..) if constant.count_ones() == 1 => {
                self.int(Shl, x, constant.trailing_zeros() as i32)
            }
            (And, ..) if possible & constant as u32 == 0 => Arg::ZERO,
            (And, ..) if possible & !constant as u32 == 0 => x,
            (Shl | Shr, ..) if op.evaluate(possible as i32, constant) == 0 => Arg::ZERO,
            (Shl | Shr | ShrSigned, ..) if constant & !31 != 0 => self.int(op, x, constant & 31),
            (Shl, _, _, Some((Shl, y, Arg::Imm(first)))) if first + constant < 32 => {
                self.int(Shl, y, first + constant)
            }
            (Shl, _, _, Some((And, y, Arg::Imm(mask)))) if !mask << constant == 0 => {
                self.int(Shl, y, constant)
            }
            (Xor, _, -1, _) => self.int(Xnor, x, 0),
            (Xor, _, 1, _) if possible <= 1 => self.not(x),
            (Equal, _, 0, Some((Equal, y, z))) => self.int(NotEqual, y, z),
            (Equal, _, 0, Some((NotEqual, y, z))) => self.int(Equal, y, z),
            (Below, _, 1, _) => self.int(Equal, x, 0),
            _ => return None,
        })
    }

    /// The opposite of a truth value.
    pub fn not(&mut self, truth: Arg) -> Arg {
        self.int(IntOp::Equal, truth, 0)
    }

    /// Clears all but so many low bits.
    pub fn truncate(&mut self, value: Arg, bits: u32) -> Arg {
        self.int(IntOp::And, value, low_mask(bits) as i32)
    }

    /// The cheapest value with the same low bits.
    pub fn low_bits(&self, value: Arg, bits: u32) -> Arg {
        match self.operands(value) {
            Some((IntOp::And, x, Arg::Imm(mask))) if !mask as u32 & low_mask(bits) == 0 => x,
            _ => value,
        }
    }

    pub fn sign_extend(&mut self, value: Arg, bits: u32) -> Arg {
        match value {
            _ if bits == 32 || self.possible_bits(value) <= low_mask(bits - 1) => value,
            Arg::Imm(constant) => Arg::Imm(constant << (32 - bits) >> (32 - bits)),
            _ if bits == 1 && self.possible_bits(value) == 1 => self.int(IntOp::Sub, 0, value),
            _ => self.make(Op::SignExtend(bits), Class::Main, &[self.low_bits(value, bits)]),
        }
    }

    /// The `$a` register that holds a truth value as all ones or zero.
    fn comparison_mask(&self, truth: Arg) -> Option<(Arg, Arg)> {
        let (IntOp::And, moved, Arg::Imm(1)) = self.operands(truth)? else { return None };
        let (Op::ToMain, mask) = self.definition(moved)? else { return None };
        let (Op::Native(compare), _) = self.definition(mask[0])? else { return None };
        compare.mnemonic.starts_with("f32cmp").then_some((mask[0], moved))
    }

    /// The cheapest test for a value not being zero.
    pub fn test(&mut self, truth: Arg) -> (Test, Arg) {
        let inverse = |(test, value): (Test, Arg)| (test.inverse(), value);
        match self.operands(truth) {
            Some((IntOp::Equal, x, Arg::ZERO)) => inverse(self.test(x)),
            Some((IntOp::NotEqual, x, Arg::ZERO)) => self.test(x),
            Some((IntOp::NotEqual, x, constant @ Arg::Imm(_))) => {
                (Test::Zero, self.int(IntOp::Equal, x, constant))
            }
            Some((IntOp::Less, x, Arg::ZERO)) => (Test::Negative, x),
            _ => (Test::NonZero, self.comparison_mask(truth).map_or(truth, |mask| mask.1)),
        }
    }

    pub fn branch(&mut self, truth: Arg, then: usize, otherwise: usize) {
        match truth {
            Arg::ZERO => self.end(Op::Jump, &[], &[otherwise]),
            _ if then == otherwise || matches!(truth, Arg::Imm(_)) => {
                self.end(Op::Jump, &[], &[then])
            }
            _ => {
                let (test, value) = self.test(truth);
                self.end(Op::Branch(test), &[value], &[then, otherwise]);
            }
        }
    }

    pub fn select(&mut self, truth: Arg, then: impl Into<Arg>, otherwise: impl Into<Arg>) -> Arg {
        let (then, otherwise) = (then.into(), otherwise.into());
        let boolean = |value| self.possible_bits(value) <= 1;
        match (truth, then, otherwise) {
            (Arg::ZERO, ..) => return otherwise,
            _ if then == otherwise || matches!(truth, Arg::Imm(_)) => return then,
            (_, _, Arg::ZERO) if boolean(truth) => {
                return self.int(if boolean(then) { IntOp::And } else { IntOp::Mul }, truth, then);
            }
            (_, Arg::Imm(1), _) if boolean(truth) && boolean(otherwise) => {
                return self.int(IntOp::Or, truth, otherwise);
            }
            _ => {}
        }
        match (self.operands(truth), self.comparison_mask(truth)) {
            (Some((IntOp::Equal, x, Arg::ZERO)), _) => self.select(x, otherwise, then),
            (Some((IntOp::NotEqual, x, Arg::ZERO)), _) => self.select(x, then, otherwise),
            (_, Some((mask, _))) if then.class() == Class::Aux => {
                let taken = self.bits("and", then, mask);
                let kept = self.bits("andc", otherwise, mask);
                self.bits("or", taken, kept)
            }
            (_, mask) => {
                self.make(Op::Select, then.class(), &[mask.map_or(truth, |m| m.1), then, otherwise])
            }
        }
    }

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

    pub fn load(&mut self, class: Class, access: Access, address: Arg) -> Arg {
        self.make(Op::Load(access), class, &[address, Arg::ZERO, Arg::ZERO])
    }

    /// Stores a whole register, from whichever file has the value first.
    pub fn store(&mut self, access: Access, address: Arg, mut value: Arg) {
        if let Some((Op::ToMain | Op::ToAux, source)) = self.definition(value) {
            value = source[0];
        }
        let access = Access { size: 4 * value.class().width(), ..access };
        self.push(Op::Store(access), &[], &[address, Arg::ZERO, Arg::ZERO, value]);
    }

    /// The upper word of the product of two unsigned words.
    pub fn multiply_high(&mut self, x: Arg, y: Arg) -> Arg {
        use IntOp::{Add, Mul, Shr};
        let [(x0, x1), (y0, y1)] = [x, y].map(|v| (self.truncate(v, 16), self.int(Shr, v, 16)));
        let [low, left, right, high] =
            [(x0, y0), (x1, y0), (x0, y1), (x1, y1)].map(|(a, b)| self.int(Mul, a, b));
        let carried = self.int(Shr, low, 16);
        let left = self.int(Add, left, carried);
        let carried = self.truncate(left, 16);
        let right = self.int(Add, right, carried);
        [left, right].into_iter().fold(high, |sum, middle| {
            let carried = self.int(Shr, middle, 16);
            self.int(Add, sum, carried)
        })
    }

    /// Unsigned division by a constant above 0, as Granlund and Montgomery give it.
    pub fn divide(&mut self, x: Arg, divisor: u32) -> Arg {
        use IntOp::{Add, Mul, Shr, Sub};
        let log = 32 - (divisor - 1).leading_zeros();
        if divisor.is_power_of_two() {
            return self.int(Shr, x, log as i32);
        }
        let most = u128::from(self.possible_bits(x));
        let magic = |shift: u32| (1u128 << shift).div_ceil(divisor.into());
        let exact =
            |&shift: &u32| (magic(shift) * u128::from(divisor) - (1 << shift)) * most < 1 << shift;
        let (product, shift) = match (0..32 + log).find(exact) {
            Some(shift) if shift < 32 && magic(shift) * most < 1 << 32 => {
                (self.int(Mul, x, magic(shift) as i32), shift)
            }
            Some(shift) => {
                let shift = shift.max(32);
                (self.multiply_high(x, Arg::Imm(magic(shift) as i32)), shift - 32)
            }
            None => {
                let high = self.multiply_high(x, Arg::Imm(magic(32 + log) as i32));
                let rest = self.int(Sub, x, high);
                let rest = self.int(Shr, rest, 1);
                (self.int(Add, rest, high), log - 1)
            }
        };
        self.int(Shr, product, shift as i32)
    }
}
