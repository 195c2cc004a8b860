//! Inline assembly. An operand's type picks its register file and how many registers it takes.

use super::memory::Place;
use super::value::Piece;
use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::{Call, Type};
use crate::mir::{Arg, Assembly, Class, FIRST_AUX, Fragment, Op, Reg};
use std::rc::Rc;

/// Reads a register in braces. The driver hands clang `rN` for `$mN`, `fN` for `$aN`, and
/// `f<32+N>` for the pair that starts at `$aN`.
fn named_register(constraint: &str) -> Option<Reg> {
    let name = constraint.strip_prefix('{')?.strip_suffix('}')?;
    let (file, number) = name.split_at_checked(1)?;
    match (file, number.parse().ok()?) {
        ("r", number @ 0..16) => Some(Reg::main(number)),
        ("f", number @ 0..16) => Some(Reg::aux(number)),
        ("f", number @ 32..48) => Some(Reg { id: FIRST_AUX + number - 32, class: Class::AuxPair }),
        _ => None,
    }
}

/// Splits a template at its `$` escapes.
fn fragments(mut text: &str, operands: &[Option<Fragment>]) -> Fallible<Vec<Fragment>> {
    let mut fragments = Vec::new();
    while let Some((before, after)) = text.split_once('$') {
        fragments.push(Fragment::Text(before.to_owned()));
        let (escape, rest) = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}'),
            None => {
                after.split_at_checked(after.bytes().take_while(u8::is_ascii_digit).count().max(1))
            }
        }
        .ok_or("inline assembly ends in the middle of an operand")?;
        fragments.push(match escape {
            "$" | "|" => Fragment::Text(escape.to_owned()),
            "(" => Fragment::Text("{".to_owned()),
            ")" => Fragment::Text("}".to_owned()),
            ":uid" => Fragment::UniqueNumber,
            _ => {
                let number = escape.strip_suffix(":l").or(escape.strip_suffix(":c")).unwrap_or(escape);
                let operand = number.parse().ok().and_then(|n: usize| operands.get(n)?.clone());
                operand.ok_or(format!("the operand `%{escape}` of inline assembly is not a register, constant or label"))?
            }
        });
        text = rest;
    }
    fragments.push(Fragment::Text(text.to_owned()));
    Ok(fragments)
}

/// One statement while its constraints are read.
#[derive(Default)]
struct Statement {
    results: Vec<Reg>,
    /// The type of each result, and where to store it if it is not returned.
    destinations: Vec<(Type, Option<Arg>)>,
    args: Vec<Arg>,
    /// Arguments that must first be copied to a named register.
    pinned: Vec<(Reg, Arg)>,
    operands: Vec<Option<Fragment>>,
}

impl Lowering<'_> {
    pub fn operand_class(&self, ty: &Type) -> Fallible<Class> {
        if self.soft && matches!(ty.lane(), Type::Half | Type::Float) {
            return Err("code for the supervisor has no floating-point registers".to_owned());
        }
        Ok(match (self.native(ty).is_some(), ty.bits()) {
            (true, 16 | 32) => Class::Aux,
            (true, 64) => Class::AuxPair,
            (true, 128) => Class::AuxQuad,
            (false, 1..=32) => Class::Main,
            (false, 64) => Class::MainPair,
            _ => return Err(format!("no register holds an operand of {} bytes", ty.size())),
        })
    }

    /// A value as one register or group.
    pub fn operand(&mut self, value: &Val) -> Fallible<Arg> {
        let class = self.operand_class(&value.ty)?;
        let mut parts =
            if class.is_aux() { value.parts.clone() } else { self.bits_of(value).parts };
        if let [only] = parts[..] {
            return Ok(only);
        }
        parts.iter_mut().for_each(|part| *part = self.b.in_register(*part));
        Ok(self.b.join(class, &parts))
    }

    /// The value in one register or group.
    pub fn operand_value(&mut self, operand: Arg, ty: &Type) -> Val {
        let words = match operand.class() {
            Class::AuxQuad => {
                return Val::new(
                    ty,
                    &[0, 2].map(|n| self.b.make(Op::Part(n), Class::AuxPair, &[operand])),
                );
            }
            _ if self.native(ty) == Some(Piece::Half) => {
                return Val::new(ty, &[self.half_of(operand, false)]);
            }
            Class::Aux | Class::AuxPair => return Val::new(ty, &[operand]),
            Class::MainPair => vec![self.b.part(operand, 0), self.b.part(operand, 1)],
            Class::Main => vec![operand],
        };
        let bits = self.trimmed(ty.bits(), words);
        self.reinterpret(&bits, ty)
    }

    /// The register that a constraint names, as wide as the operand, or else a new one.
    fn constrained_register(&mut self, constraint: &str, class: Class) -> Fallible<Reg> {
        match named_register(constraint) {
            Some(reg)
                if reg.class.is_aux() == class.is_aux() && reg.id.is_multiple_of(class.width()) =>
            {
                Ok(Reg { id: reg.id, class })
            }
            None if constraint.contains(['r', 'g', 'X']) && !constraint.starts_with('{') => {
                Ok(self.b.function.register(class))
            }
            _ => Err(format!(
                "the constraint `{constraint}` of inline assembly does not suit its operand"
            )),
        }
    }

    pub fn assembly(&mut self, call: &Call, text: &str, constraints: &str) -> Fallible<Val> {
        let jumps = !call.targets.is_empty();
        let mut assembly = Assembly {
            text: Vec::new(),
            clobbers: 0,
            early: Vec::new(),
            ties: Vec::new(),
            literals: Vec::new(),
            jumps,
            is_last: self.nothing_follows,
        };
        let mut statement = Statement::default();
        let mut arguments = call.arguments.iter().map(|argument| &argument.0);
        let mut returned: Vec<&Type> = match &call.result {
            Type::Record(_) | Type::Void => call.result.members().map(|member| member.1).collect(),
            only => vec![only],
        };
        returned.reverse();
        let mut labels = 1..;
        let mismatch = "the constraints of inline assembly do not match its operands";
        for constraint in constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            let bare = constraint.trim_start_matches(['=', '&', '*', '%', '~']);
            let operand = match constraint.as_bytes()[0] {
                b'~' => {
                    assembly.clobbers |= named_register(bare).map_or(0, Reg::units);
                    continue;
                }
                b'!' => labels.next().map(Fragment::Successor),
                // An operand in memory only tells the optimiser what is touched.
                _ if constraint.contains('*') && bare.contains('m') => arguments.next().and(None),
                b'=' => {
                    let destination = if constraint.contains('*') {
                        let (address, passing) =
                            &call.arguments[call.arguments.len() - arguments.len()];
                        arguments.next();
                        (
                            passing.element.clone().ok_or(mismatch)?,
                            Some(self.value(address)?.word()),
                        )
                    } else {
                        (returned.pop().ok_or(mismatch)?.clone(), None)
                    };
                    let class = self.operand_class(&destination.0)?;
                    statement.results.push(self.constrained_register(bare, class)?);
                    statement.destinations.push(destination);
                    assembly.early.push(constraint.contains('&'));
                    Some(Fragment::Result(statement.results.len() - 1))
                }
                _ => {
                    let value = self.value(arguments.next().ok_or(mismatch)?)?;
                    self.assembly_input(&value, bare, &mut statement, &mut assembly)?;
                    Some(Fragment::Argument(statement.args.len() - 1))
                }
            };
            statement.operands.push(operand);
        }
        assembly.text = fragments(text, &statement.operands)?;
        statement.pinned.iter().for_each(|&(reg, value)| self.b.push(Op::Copy, &[reg], &[value]));
        let op = Op::Assembly(Rc::new(assembly));
        if jumps {
            self.b.end(op, &statement.args, &call.targets);
            let outputs = "`asm goto` with outputs is not supported".to_owned();
            return if statement.results.is_empty() { Ok(Val::VOID) } else { Err(outputs) };
        }
        self.b.push(op, &statement.results, &statement.args);
        self.assembly_outputs(statement, &call.result)
    }

    fn assembly_input(
        &mut self,
        value: &Val,
        constraint: &str,
        statement: &mut Statement,
        assembly: &mut Assembly,
    ) -> Fallible<()> {
        let position = statement.args.len();
        let named = constraint.starts_with('{');
        let constant = matches!(value.parts[..], [Arg::Imm(_) | Arg::Symbol(..)]);
        if constant && !named && constraint.contains(['i', 'n', 's', 'X', 'g']) {
            assembly.literals.push(position);
            statement.args.push(self.full_words(value, value.bits() > 1)[0]);
            return Ok(());
        }
        let mut operand = self.operand(value)?;
        let tied = constraint.parse().ok().and_then(|n: usize| statement.operands.get(n)?.clone());
        let reg = if let Some(Fragment::Result(result)) = tied {
            assembly.ties.push((result, position));
            statement.results[result]
        } else {
            self.constrained_register(constraint, operand.class())?
        };
        if reg.class != operand.class() {
            return Err(
                "operands of inline assembly that share a register differ in type".to_owned()
            );
        }
        if !reg.is_virtual() {
            statement.pinned.push((reg, operand));
            operand = reg.into();
        }
        statement.args.push(operand);
        Ok(())
    }

    fn assembly_outputs(&mut self, statement: Statement, ty: &Type) -> Fallible<Val> {
        let copy = |reg: &Reg| self.b.make(Op::Copy, reg.class, &[(*reg).into()]);
        let copies: Vec<Arg> = statement.results.iter().map(copy).collect();
        let mut parts = Vec::new();
        for (copy, (ty, address)) in copies.into_iter().zip(statement.destinations) {
            let value = self.operand_value(copy, &ty);
            match address {
                Some(address) => self.store(&value, Place::new(address, ty.alignment().min(8)))?,
                None => parts.extend(value.parts),
            }
        }
        Ok(Val { ty: ty.clone(), parts })
    }
}
