//! Aux instructions: inline where that is possible, and otherwise by a call to a vector kernel or
//! to their semantics.

use super::emitter::Emitter;
use crate::callbacks;
use crate::region::{inline_arithmetic, is_bitwise};
use crate::vector::lanewise::{self, NOT_ORDINARY};
use crate::vector::matrix::Lone;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData as MemFlags, Value};
use std::mem::offset_of;
use tremula_isa::lanes::{Lanes, Operation};
use tremula_isa::{Instruction, Op};
use tremula_tile::{FloatUnit, Group, Thread};

/// Whether `instruction` changes only registers, and calls nothing.
pub fn is_pure(instruction: &Instruction) -> bool {
    let is_accumulation = |lanes: Lanes| matches!(lanes.operation, Operation::Accumulate(_));
    is_bitwise(instruction)
        || inline_arithmetic(instruction).is_some_and(|one| !is_accumulation(one))
}

impl Emitter<'_> {
    pub fn aux(&mut self, instruction: &Instruction, group: &Group) {
        if self.float(instruction) || self.integer(instruction) {
            return;
        }
        assert!(self.unchecked.is_empty(), "a call cannot be taken back");
        // Only the first operand of an aux instruction is ever written.
        let words = instruction.writes().count_ones() as usize;
        let (exact, done) = (self.builder.create_block(), self.builder.create_block());
        let results: Vec<Value> =
            (0..words).map(|_| self.builder.append_block_param(done, F32)).collect();
        if let Some(both) = self.kernel(instruction, exact) {
            let failed = self.wide_constant(NOT_ORDINARY as i64);
            let has_failed = self.builder.ins().icmp(IntCC::Equal, both, failed);
            self.divert(has_failed, exact);
            let words: Vec<BlockArg> =
                (0..words).map(|word| self.word_of(both, word).into()).collect();
            self.builder.ins().jump(done, &words);
            self.builder.set_cold_block(exact);
        } else {
            self.builder.ins().jump(exact, &[]);
        }

        self.builder.seal_block(exact);
        self.builder.switch_to_block(exact);
        self.store_registers(instruction.reads() & self.dirty);
        self.execute(group);
        let words: Vec<BlockArg> =
            (0..words).map(|word| self.stored(instruction.register(0) + word).into()).collect();
        self.builder.ins().jump(done, &words);

        self.builder.seal_block(done);
        self.builder.switch_to_block(done);
        for (word, result) in results.into_iter().enumerate() {
            self.write(instruction, 0, word, result);
        }
    }

    /// Calls the semantics of the aux instruction of `group`.
    fn execute(&mut self, group: &Group) {
        let group = self.address_of(group);
        let has_raised = self.call(callbacks::execute_aux as _, &[self.cpu, group]);
        self.interpret_if(has_raised);
    }

    /// Calls the kernel of `instruction`, if it has one, or goes to `exact` if that will not do.
    fn kernel(&mut self, instruction: &Instruction, exact: Block) -> Option<Value> {
        let (op, last) = (instruction.op(), instruction.form.operands.len() - 1);
        if let Some(step) = Lone::new(instruction) {
            let [source, fed] = [1, 2].map(|index| self.pair(instruction, index, 0));
            let step = self.keep(step);
            return Some(self.call(callbacks::matrix_step as _, &[self.cpu, step, source, fed]));
        }
        let kernel = lanewise::of(op)?;
        let function = kernel.single?;
        if kernel.rounds {
            let offset = offset_of!(Thread, unit.control) as i32;
            let control = self.builder.ins().load(I32, MemFlags::trusted(), self.thread, offset);
            let is_stochastic = self.mask(control, FloatUnit::STOCHASTIC);
            self.divert(is_stochastic, exact);
        }
        let mut x = self.pair(instruction, 1, 0);
        if op == Op::F16tof32 {
            let low = self.wide_constant(0xffff);
            x = self.builder.ins().band(x, low);
        }
        let y = self.pair(instruction, last, if op == Op::F32v4tof16 { 2 } else { 0 });
        Some(self.call(function as _, &[x, y]))
    }

    /// Two words of operand `index`, from `first` on. An operand of one word gives it twice.
    fn pair(&mut self, instruction: &Instruction, index: usize, first: usize) -> Value {
        let words = instruction.form.operands[index].kind.registers() as usize;
        let [low, high] = [first, first + 1].map(|word| {
            let word = self.operand(instruction, index, word % words, I32);
            self.builder.ins().uextend(I64, word)
        });
        let bits = self.constant(32);
        let high = self.builder.ins().ishl(high, bits);
        self.builder.ins().bor(low, high)
    }

    fn word_of(&mut self, pair: Value, word: usize) -> Value {
        let moved = self.shift(pair, -32 * word as i32);
        let bits = self.builder.ins().ireduce(I32, moved);
        self.cast(F32, bits)
    }
}
