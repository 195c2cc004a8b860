//! Loops with a counter that their bodies can read.

use std::ops::Range;
use std::slice::from_ref;

use tremula_graph::{Program, Result, Step, Tensor, ensure};

use crate::{Expr, Op, Ops};

impl Ops<'_, '_> {
    /// Runs `body` with the scalar `counter` at every `step`th value of `range`.
    pub fn counted_loop(
        &mut self,
        counter: &Tensor,
        range: Range<u32>,
        step: u32,
        body: &Program,
    ) -> Result<()> {
        ensure!(
            step > 0 && range.start <= range.end,
            Library,
            "a loop cannot count {range:?} in steps of {step}"
        );
        self.fill(counter, range.start)?;
        let turn = self.turn(counter, step.into(), body)?;
        self.program.repeat(range.len().div_ceil(step as usize) as u64, &turn);
        Ok(())
    }

    /// Runs `body` with `counter` going from `first` by `step` until it reaches or passes `limit`.
    pub fn counted_loop_to(
        &mut self,
        counter: &Tensor,
        first: i32,
        limit: &Tensor,
        step: i32,
        body: &Program,
    ) -> Result<()> {
        ensure!(step != 0, Library, "a loop cannot count in steps of zero");
        self.fill(counter, first)?;
        let mut condition = Program::new();
        let short = if step > 0 { Op::Lt } else { Op::Gt };
        let predicate = Ops::new(self.graph, &mut condition, self.name)
            .apply(short, &[counter.clone(), limit.clone()])?;
        let body = self.turn(counter, step.into(), body)?;
        self.program.push(Step::While { condition, predicate, expected: true, body }).map(drop)
    }

    fn turn(&mut self, counter: &Tensor, step: i64, body: &Program) -> Result<Program> {
        let (mut turn, next) =
            (body.clone(), Expr::operand(0) + Expr::constant(step, counter.element_type()));
        Ops::new(self.graph, &mut turn, self.name).map_into(&next, from_ref(counter), counter)?;
        Ok(turn)
    }
}
