//! Checks before a `rpt` the accesses whose addresses move by a constant on every pass.

use super::emitter::Emitter;
use crate::region::Unit;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, Value};
use tremula_isa::access::shape;
use tremula_isa::memory_map::{END, INTERLEAVED_BASE};
use tremula_isa::{Instruction, Op, members};
use tremula_tile::Thread;

/// How far each `$m` register has moved, or `None` once it has changed in another way.
type Drift = [Option<i64>; Thread::AUX];

/// The register that `main` adds a constant to, and that constant.
fn increment(main: &Instruction) -> Option<(usize, i64)> {
    let ([first, second, third, fourth, _], operands) = (main.values, main.form.operands);
    operands.last().filter(|last| last.kind.registers() == 0)?;
    match shape(main.op()) {
        Some((size, _)) if !operands[2].suffix.is_empty() => {
            Some((third as usize, i64::from(fourth as i32) * i64::from(size)))
        }
        _ => (main.op() == Op::Add && first == second)
            .then_some((first as usize, (third as i32).into())),
    }
}

fn after(mut drift: Drift, unit: &Unit) -> Drift {
    let increment = unit.main.as_ref().and_then(increment);
    for register in
        members(unit.writes() & Thread::WRITABLE).filter(|register| *register < Thread::AUX)
    {
        let step = increment.filter(|increment| increment.0 == register);
        drift[register] = drift[register].zip(step).map(|(moved, step)| moved + step.1);
    }
    drift
}

impl Emitter<'_> {
    /// Leaves the `rpt` to the interpreter unless the first and last address of each such access
    /// are valid, which makes all between valid. Returns which groups of `body` that covers.
    pub fn check_ahead(&mut self, body: &[Unit], count: Value) -> Vec<bool> {
        let per_pass = body.iter().fold([Some(0); _], after);
        let mut drift = [Some(0); _];
        let covers = |unit: &Unit| {
            let covered =
                unit.main.and_then(|main| self.check_sweep(&main, &drift, &per_pass, count));
            drift = after(drift, unit);
            covered.is_some()
        };
        body.iter().map(covers).collect()
    }

    fn check_sweep(
        &mut self,
        access: &Instruction,
        drift: &Drift,
        per_pass: &Drift,
        count: Value,
    ) -> Option<()> {
        let ((size, _), operands) = (shape(access.op())?, access.form.operands);
        let (mut terms, mut offset, mut stride) = (vec![(1, 1), (2, 1)], 0, 0);
        match (operands[2].suffix, operands[3].kind.registers()) {
            ("", 0) => offset = i64::from(access.values[3] * size),
            ("", _) => terms.push((3, size)),
            _ => {}
        }
        for &(index, scale) in &terms {
            let register = access.values[index] as usize;
            offset += drift[register]? * i64::from(scale);
            stride += per_pass[register]? * i64::from(scale);
        }
        if stride % i64::from(size) != 0 {
            return None;
        }

        let mut first = self.constant(offset as u32);
        for (index, scale) in terms {
            let register = self.read(access.values[index] as usize, I32);
            let scaled = self.shift(register, scale.ilog2() as i32);
            first = self.builder.ins().iadd(first, scaled);
        }
        let floor = if size == 16 { INTERLEAVED_BASE } else { self.data_floor };
        let first = self.check_span(first, floor, size, size);
        // In 64 bits nothing wraps round, and what falls below the floor is huge.
        let (first, passes) =
            (self.builder.ins().uextend(I64, first), self.builder.ins().uextend(I64, count));
        let [step, limit] = [stride / i64::from(size), ((END - floor) / size).into()]
            .map(|value| self.wide_constant(value));
        let (travel, before_first) =
            (self.builder.ins().imul(passes, step), self.builder.ins().isub(first, step));
        let last = self.builder.ins().iadd(before_first, travel);
        let is_outside = self.builder.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, last, limit);
        self.interpret_if(is_outside);
        Some(())
    }
}
