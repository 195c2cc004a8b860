//! Labels, conditionals, macros and repetition: what decides which statements there are.

use crate::arguments::{Parameter, argument, bind, substitute};
use crate::assembler::Assembler;
use crate::cursor::Cursor;
use crate::error::Error;
use crate::source::{self, Line};
use rustc_hash::FxHashMap;
use std::rc::Rc;

const MAX_DEPTH: usize = 100;
/// Bytes of text that macros and repetitions may produce in all.
const MAX_EXPANSION: usize = 64 << 20;
/// What a statement or an expansion costs beyond its text, so that empty ones count too.
const OVERHEAD: usize = 64;

struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<Cursor>,
}

/// The statements of the file or of one expansion.
struct Frame {
    statements: std::vec::IntoIter<Cursor>,
    conditions_outside: usize,
}

struct Condition {
    opened_at: Cursor,
    active: bool,
    /// Whether no later branch may be taken.
    settled: bool,
}

pub struct Expander {
    frames: Vec<Frame>,
    conditions: Vec<Condition>,
    macros: FxHashMap<String, Rc<Macro>>,
    invocations: usize,
    expanded: usize,
}

impl Expander {
    pub fn new(statements: Vec<Cursor>) -> Expander {
        let frames = vec![Frame { statements: statements.into_iter(), conditions_outside: 0 }];
        Expander {
            frames,
            conditions: Vec::new(),
            macros: FxHashMap::default(),
            invocations: 0,
            expanded: 0,
        }
    }

    /// The next instruction, brace or directive that is the assembler's to handle.
    pub fn next_statement(&mut self, assembler: &mut Assembler) -> Result<Option<Cursor>, Error> {
        while let Some(frame) = self.frames.last_mut() {
            let Some(mut statement) = frame.statements.next() else {
                self.frames.pop();
                continue;
            };
            let active = self.conditions.last().is_none_or(|condition| condition.active);
            while let Some((label, at)) = take_label(&mut statement) {
                if active {
                    assembler.label(&label, &at)?;
                }
            }
            let mut arguments = statement.clone();
            let word = arguments.word();
            if self.conditional(&word, &statement, &mut arguments, assembler, active)? || !active {
                continue;
            }
            if !statement.is_done()
                && !self.expansion(&word, &statement, &mut arguments, assembler)?
            {
                return Ok(Some(statement));
            }
        }
        self.conditions
            .last()
            .map_or(Ok(None), |open| Err(open.opened_at.error("this has no `.endif`")))
    }

    fn conditional(
        &mut self,
        word: &str,
        at: &Cursor,
        arguments: &mut Cursor,
        assembler: &mut Assembler,
        active: bool,
    ) -> Result<bool, Error> {
        if word.starts_with(".if") {
            let holds = active && test(word, at, arguments, assembler)?;
            self.conditions.push(Condition {
                opened_at: at.clone(),
                active: holds,
                settled: holds || !active,
            });
        } else if matches!(word, ".else" | ".elseif" | ".endif") {
            let mut open = self.conditions.pop().ok_or_else(|| at.error("this has no `.if`"))?;
            if word != ".endif" {
                open.active =
                    !open.settled && (word == ".else" || test(".if", at, arguments, assembler)?);
                open.settled |= open.active;
                self.conditions.push(open);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn expansion(
        &mut self,
        word: &str,
        at: &Cursor,
        arguments: &mut Cursor,
        assembler: &mut Assembler,
    ) -> Result<bool, Error> {
        match word {
            ".macro" => self.define(at, arguments)?,
            ".purgem" => _ = self.macros.remove(&arguments.name()?),
            ".exitm" if self.frames.len() > 1 => {
                let outside = self.frames.pop().map_or(0, |frame| frame.conditions_outside);
                self.conditions.truncate(outside);
            }
            ".rept" => {
                let count = assembler.constant(arguments)?;
                let body = self.body(at, &[".rept", ".irp", ".irpc"], &[".endr"])?;
                self.push(at, &body, (0..count).map(|_| Vec::new()))?;
            }
            ".irp" | ".irpc" => {
                let name = arguments.name()?;
                arguments.eat(",");
                let mut values = Vec::new();
                while !arguments.is_done() {
                    values.push(argument(arguments));
                }
                if word == ".irpc" {
                    values = values.concat().chars().map(String::from).collect();
                }
                let body = self.body(at, &[".rept", ".irp", ".irpc"], &[".endr"])?;
                self.push(at, &body, values.into_iter().map(|value| vec![(name.as_str(), value)]))?;
            }
            _ => {
                let Some(found) = self.macros.get(word).cloned() else { return Ok(false) };
                let bindings = bind(&found.parameters, arguments)?;
                self.push(at, &found.body, [bindings].into_iter())?;
                self.invocations += 1;
            }
        }
        Ok(true)
    }

    fn define(&mut self, at: &Cursor, cursor: &mut Cursor) -> Result<(), Error> {
        let name = cursor.name()?;
        cursor.eat(",");
        let mut parameters = Vec::new();
        while !cursor.is_done() {
            let name = cursor.name()?;
            let qualifier = if cursor.eat(":") { cursor.word() } else { String::new() };
            let default = if cursor.eat("=") { argument(cursor) } else { String::new() };
            cursor.eat(",");
            let (required, takes_rest) = (qualifier == "req", qualifier == "vararg");
            parameters.push(Parameter { name, default, required, takes_rest });
        }
        let body = self.body(at, &[".macro"], &[".endm", ".endmacro"])?;
        match self.macros.insert(name.clone(), Rc::new(Macro { parameters, body })) {
            Some(_) => Err(at.error(format!("the macro `{name}` is already defined"))),
            None => Ok(()),
        }
    }

    /// The statements up to the one that closes `at`.
    fn body(&mut self, at: &Cursor, opens: &[&str], closes: &[&str]) -> Result<Vec<Cursor>, Error> {
        let (mut body, mut depth) = (Vec::new(), 0);
        for statement in self.frames.last_mut().into_iter().flat_map(|frame| &mut frame.statements)
        {
            if closes.contains(&statement.peek_word()) {
                if depth == 0 {
                    return Ok(body);
                }
                depth -= 1;
            }
            depth += usize::from(opens.contains(&statement.peek_word()));
            body.push(statement);
        }
        Err(at.error(format!("this has no `{}`", closes[0])))
    }

    /// Makes `body` the next statements, once for each set of values.
    fn push<'a>(
        &mut self,
        at: &Cursor,
        body: &[Cursor],
        rounds: impl Iterator<Item = Vec<(&'a str, String)>>,
    ) -> Result<(), Error> {
        if self.frames.len() > MAX_DEPTH {
            return Err(at.error(format!("macros nest more than {MAX_DEPTH} deep")));
        }
        let too_much =
            || at.error(format!("macros expand to more than {} MiB", MAX_EXPANSION >> 20));
        let mut statements = Vec::new();
        for bindings in rounds {
            self.expanded += OVERHEAD;
            for statement in body {
                let room = MAX_EXPANSION.checked_sub(self.expanded).ok_or_else(too_much)?;
                let text = substitute(statement.rest(), &bindings, self.invocations, room);
                let text = text.ok_or_else(too_much)?;
                self.expanded += text.len() + statement.rest().len() + OVERHEAD;
                let (file, number) = (statement.line.file.clone(), statement.line.number);
                source::split(
                    Line { file, number, text, invoked_at: Some(at.line.clone()) },
                    &mut statements,
                );
            }
            if self.expanded > MAX_EXPANSION {
                return Err(too_much());
            }
        }
        let conditions_outside = self.conditions.len();
        self.frames.push(Frame { statements: statements.into_iter(), conditions_outside });
        Ok(())
    }
}

fn take_label(statement: &mut Cursor) -> Option<(String, Cursor)> {
    let mut after = statement.clone();
    let name = after.name().ok().filter(|_| after.eat(":"))?;
    Some((name, std::mem::replace(statement, after)))
}

fn test(
    word: &str,
    at: &Cursor,
    cursor: &mut Cursor,
    assembler: &mut Assembler,
) -> Result<bool, Error> {
    let holds = match word {
        ".ifdef" | ".ifndef" => assembler.symbols.is_defined(&cursor.name()?) == (word == ".ifdef"),
        ".ifb" | ".ifnb" => return Ok(cursor.is_done() == (word == ".ifb")),
        ".ifc" | ".ifnc" => {
            let (left, right) =
                cursor.rest().split_once(',').ok_or_else(|| cursor.error("expected `,`"))?;
            return Ok((left.trim() == right.trim()) == (word == ".ifc"));
        }
        ".ifeqs" | ".ifnes" => {
            let left = cursor.string()?;
            cursor.expect(",")?;
            (left == cursor.string()?) == (word == ".ifeqs")
        }
        ".if" | ".ifne" => assembler.constant(cursor)? != 0,
        ".ifeq" => assembler.constant(cursor)? == 0,
        ".ifgt" => assembler.constant(cursor)? > 0,
        ".ifge" => assembler.constant(cursor)? >= 0,
        ".iflt" => assembler.constant(cursor)? < 0,
        ".ifle" => assembler.constant(cursor)? <= 0,
        _ => return Err(at.error(format!("unknown directive `{word}`"))),
    };
    cursor.expect_end().map(|()| holds)
}
