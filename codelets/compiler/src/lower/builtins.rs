//! The IPU's builtins. The tile headers declare each as a function whose symbol is
//! `colossus.` and a mnemonic, so that its types alone pick the registers.

use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::Call;
use crate::mir::{Arg, Class, IntOp, Op, Reg};

/// The instructions whose last argument is an immediate, with its largest value.
fn immediate_limit(mnemonic: &str) -> Option<i32> {
    match mnemonic {
        "get" | "put" | "uget" | "uput" | "f32v2aop" | "ld64putcs" | "ld128putcs" => Some(0xff),
        "f16v2gina" | "f32v2gina" => Some(0xfff),
        _ => None,
    }
}

impl Lowering<'_> {
    /// Anything after a further dot in the name only tells overloads apart.
    pub fn builtin(&mut self, name: &str, call: &Call) -> Fallible<Val> {
        let mnemonic = name.split('.').next().unwrap_or(name);
        match mnemonic {
            "vertex_base" => return Ok(Val::pointer(Reg::VERTEX_BASE.into())),
            "is_worker_mode" => {
                let is_worker = self.b.int(IntOp::NotEqual, Reg::WORKER_BASE, 0);
                return Ok(Val::int(if self.soft { is_worker } else { 1.into() }));
            }
            _ => {}
        }
        // These move integers too, but only through `$a` registers.
        let in_aux = matches!(mnemonic, "uget" | "uput");
        let mut args = Vec::new();
        let mut values = &call.arguments[..];
        let mut immediate = None;
        if let (Some(limit), Some(((last, _), rest))) =
            (immediate_limit(mnemonic), values.split_last())
        {
            match self.value(last)?.word() {
                Arg::Imm(constant) if (0..=limit).contains(&constant) => {
                    immediate = Some(constant.into())
                }
                _ => {
                    return Err(format!(
                        "the last argument of `{mnemonic}` must be a constant from 0 to {limit}"
                    ));
                }
            }
            values = rest;
        }
        for (value, _) in values {
            let value = self.value(value)?;
            let operand = self.operand(&value)?;
            args.push(if in_aux { self.b.in_aux(operand) } else { self.b.in_register(operand) });
        }
        if let Some(immediate) = immediate {
            args.insert(if mnemonic.ends_with("put") { 0 } else { args.len() }, immediate);
        }
        let pure = call.attributes.pure || self.unit.attributes(call.name().map_or("", |n| n)).pure;
        let op = if pure { Op::native(mnemonic) } else { Op::effect(mnemonic) };
        if call.result.bits() == 0 {
            self.b.push(op, &[], &args);
            return Ok(Val::VOID);
        }
        let class = self.operand_class(&call.result)?;
        let mut result = self.b.make(op, if in_aux { Class::Aux } else { class }, &args);
        if class == Class::Main {
            result = self.b.in_main(result);
        }
        Ok(self.operand_value(result, &call.result))
    }
}
