//! Instructions and bundles: which forms they can be, and whether they may stand where they do.

use crate::alias;
use crate::assembler::{Assembler, Fixup, Pending};
use crate::cursor::Cursor;
use crate::error::Error;
use crate::expr::Expr;
use crate::operand::{Argument, Written};
use tremula_isa::{Context, Form, Instruction, Issue, Kind, Op, Traits};
use tremula_object::Section;

/// An instruction whose numbers may not be known yet.
pub struct Parsed {
    pub at: Cursor,
    /// Those that its registers allow, the preferred one first. They differ only in immediates.
    pub forms: Vec<&'static Form>,
    pub arguments: Vec<Argument>,
    pub bundled: bool,
}

impl Parsed {
    /// The registers that it writes.
    fn writes(&self) -> u32 {
        let mut values = [0; _];
        for (value, argument) in values.iter_mut().zip(&self.arguments) {
            if let Written::Register(register, _) = argument.written {
                *value = register.number - register.number % register.kind.registers();
            }
        }
        Instruction { form: self.forms[0], values, bundled: false }.writes()
    }

    fn is_fnop(&self) -> bool {
        self.forms[0].op == Op::Setzi && self.writes() == 1 << (16 + 13)
    }
}

impl Assembler {
    pub fn instruction(
        &mut self,
        mnemonic: &str,
        at: Cursor,
        cursor: &mut Cursor,
    ) -> Result<(), Error> {
        let mut arguments = Vec::new();
        cursor.list(|cursor| self.argument(cursor).map(|argument| arguments.push(argument)))?;
        if mnemonic == "ldconst" {
            return self.load_constant(arguments, at);
        }
        let (real, immediate) = alias::resolve(mnemonic, &mut arguments, &at);
        self.issue(real, immediate, arguments, at)
    }

    fn load_constant(&mut self, arguments: Vec<Argument>, at: Cursor) -> Result<(), Error> {
        let [target, Argument { at: value_at, written: Written::Value(expr) }] = &arguments[..]
        else {
            return Err(at.error("expected a register and a constant"));
        };
        if self.bundle.is_some() {
            return Err(at.error("`ldconst` cannot be in a bundle"));
        }
        let value = self.symbols.evaluate(expr).map_err(|message| value_at.error(message))?;
        let value = value
            .constant()
            .ok_or_else(|| value_at.error(self.symbols.why_not_constant(&value)))?;
        if !(i32::MIN.into()..=u32::MAX.into()).contains(&value) {
            return Err(value_at.error(format!("{value} does not fit in 32 bits")));
        }
        let part = |mask: i64| Argument {
            at: at.clone(),
            written: Written::Value(Expr::number(value & mask)),
        };
        self.issue("setzi", None, vec![target.clone(), part(0xf_ffff)], at.clone())?;
        if value & 0xfff0_0000 == 0 {
            return Ok(());
        }
        self.issue("or", None, vec![target.clone(), target.clone(), part(0xfff0_0000)], at.clone())
    }

    fn issue(
        &mut self,
        mnemonic: &str,
        immediate: Option<Kind>,
        arguments: Vec<Argument>,
        at: Cursor,
    ) -> Result<(), Error> {
        let Ok(index) = Op::ALL.binary_search_by_key(&mnemonic, |op| op.mnemonic()) else {
            return Err(at.error(format!("unknown instruction `{mnemonic}`")));
        };
        let all = Op::ALL[index].forms();
        let matched = |form: &Form, exactly: bool| {
            let fits =
                |(operand, argument): &(&tremula_isa::Operand, &Argument)| match argument.written {
                    Written::Register(register, suffix) => {
                        register.fits(operand.kind, exactly) && operand.suffix == suffix
                    }
                    Written::Value(_) => {
                        operand.kind.registers() == 0 && immediate.is_none_or(|k| k == operand.kind)
                    }
                };
            form.operands.iter().zip(&arguments).take_while(fits).count()
        };
        let complete = |form: &Form, exactly: bool| {
            form.operands.len() == arguments.len() && matched(form, exactly) == arguments.len()
        };
        let exactly = all.iter().any(|form| complete(form, true));
        let mut forms: Vec<_> = all.iter().filter(|form| complete(form, exactly)).collect();
        forms.sort_by_key(|form| {
            form.operands.iter().any(|o| matches!(o.kind, Kind::High12 | Kind::Unsigned(16)))
        });
        let Some(first) = forms.first() else {
            let guilty = all
                .iter()
                .map(|form| matched(form, false))
                .max()
                .and_then(|index| arguments.get(index));
            let usage: Vec<_> = all.iter().map(|form| format!("`{}`", form.syntax())).collect();
            return Err(guilty
                .map_or(&at, |argument| &argument.at)
                .error(format!("expected {}", usage.join(" or "))));
        };
        // Graphcore's assembler takes on ipu21 the two instructions that only ipu2 executes.
        if !first.exists_on(self.arch) && first.traits.contains(Traits::IPU21) {
            return Err(at.error(format!("{} does not have this instruction", self.arch)));
        }
        if self.checks.context && !first.runs_in(self.context) {
            return Err(at.error(format!("this cannot run in {} code", self.context)));
        }
        let parsed = Parsed { at, forms, arguments, bundled: self.bundle.is_some() };
        let misaligns = parsed.forms[0].op == Op::Rpt && self.offset().is_multiple_of(8);
        match &mut self.bundle {
            Some((_, halves)) => halves.push(parsed),
            None if misaligns && self.checks.optimise && self.checks.repeats => {
                self.widen(parsed)?
            }
            None => self.place(parsed)?,
        }
        Ok(())
    }

    /// Places `main` in a bundle with `fnop`, which takes no more cycles.
    fn widen(&mut self, main: Parsed) -> Result<(), Error> {
        let (at, mut arguments) = (main.at.clone(), Vec::new());
        self.bundle = Some((at.clone(), vec![Parsed { bundled: true, ..main }]));
        let (fnop, immediate) = alias::resolve("fnop", &mut arguments, &at);
        self.issue(fnop, immediate, arguments, at.clone())?;
        self.close_bundle(&at)
    }

    fn place(&mut self, parsed: Parsed) -> Result<(), Error> {
        let at = parsed.at.clone();
        if !self.offset().is_multiple_of(4) {
            return Err(at.error("an instruction must start on a multiple of 4 bytes"));
        }
        if parsed.forms[0].op == Op::Rpt && self.checks.repeats {
            self.defer(
                Pending::Repeat(Repeat { issue_size: if parsed.bundled { 8 } else { 4 } }),
                0,
                &at,
            )?;
        }
        match parsed.encode(&self.symbols) {
            Ok((word, None)) => self.emit(&word.to_le_bytes(), 1, &at),
            _ => self.defer(Pending::Instruction(parsed), 4, &at),
        }
    }

    pub fn open_bundle(&mut self, at: Cursor) -> Result<(), Error> {
        if self.bundle.is_some() {
            return Err(at.error("bundles do not nest"));
        }
        if self.context == Context::Supervisor && self.checks.context {
            return Err(at.error("supervisor code has no bundles"));
        }
        self.bundle = Some((at, Vec::new()));
        Ok(())
    }

    pub fn close_bundle(&mut self, at: &Cursor) -> Result<(), Error> {
        let (opened, halves) =
            self.bundle.take().ok_or_else(|| at.error("this closes no bundle"))?;
        let Ok([mut main, mut aux]) = <[Parsed; 2]>::try_from(halves) else {
            return Err(opened.error("a bundle holds two instructions"));
        };
        if self.checks.optimise && main.forms[0].is_aux() {
            std::mem::swap(&mut main, &mut aux);
        }
        if let Some(solo) =
            [&main, &aux].iter().find(|half| half.forms[0].traits.contains(Traits::SOLO))
        {
            return Err(solo.at.error("this cannot be in a bundle"));
        }
        if self.checks.bundles {
            if main.forms[0].is_aux() {
                return Err(main.at.error("the first of a bundle must be a main instruction"));
            } else if !aux.forms[0].is_aux() {
                return Err(aux.at.error("the second of a bundle must be an aux instruction"));
            } else if main.writes() & aux.writes() != 0 {
                return Err(aux.at.error("both halves of the bundle write the same register"));
            }
        }
        if self.checks.optimise
            && main.forms[0].op == Op::Rpt
            && aux.is_fnop()
            && self.offset() % 8 == 4
        {
            main.bundled = false;
            return self.place(main);
        }
        self.place(main)?;
        self.place(aux)
    }
}

/// A `rpt` whose body is to be checked.
pub struct Repeat {
    issue_size: u32,
}

impl Repeat {
    pub fn check(&self, section: &mut Section, fixup: &Fixup) -> Result<(), Error> {
        let first = fixup.offset + self.issue_size;
        if !first.is_multiple_of(8) {
            return Err(fixup.at.error("the body of this `rpt` is not aligned to 8 bytes"));
        }
        section.alignment = section.alignment.max(8);
        let bundles = section.word(fixup.offset).map_or(0, |rpt| (rpt & 0xff) + 1);
        let repeatable = |offset: u32| match section
            .word(offset)
            .and_then(|w| Issue::decode(w, section.word(offset + 4)))
        {
            Some(Issue::Bundle(main, aux)) => main.form.is_repeatable() && aux.form.is_repeatable(),
            _ => false,
        };
        if (0..bundles).all(|index| repeatable(first + 8 * index)) {
            return Ok(());
        }
        let message = format!(
            "this `rpt` needs {bundles} bundles after it, with no control or system instruction"
        );
        Err(fixup.at.error(message))
    }
}
