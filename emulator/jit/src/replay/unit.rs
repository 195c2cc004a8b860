//! How a recording follows the aux instructions that no widened loop has.

use super::recorder::Recording;
use crate::vector::lanewise::{NARROW, WIDEN};
use crate::widen::graph::{ACCUMULATORS, TAS, Word};
use std::array::from_fn;
use tremula_isa::{Instruction, Op, csr};
use tremula_tile::{Cpu, FloatUnit};

impl Recording {
    pub fn aux(&mut self, cpu: &Cpu, aux: &Instruction) -> Option<()> {
        let (unit, immediate) =
            (&cpu.thread.unit, || aux.values[aux.form.operands.len() - 1] as usize);
        let result = match aux.op() {
            Op::Uput => return self.put(cpu, aux),
            Op::Uget => vec![match csr::AUX + aux.values[1] {
                csr::TAS => self.graph.slots[TAS],
                csr::FP_CTL => Word::Constant(unit.control),
                csr::FP_NFMT => Word::Constant(unit.formats),
                csr::FP_SCL => Word::Constant(unit.scale),
                _ => return None,
            }],
            Op::F16v4gacc => {
                let sums: [Word; 4] = from_fn(|lane| self.sums()[2 * lane]);
                self.graph.narrow(NARROW, &sums)
            }
            Op::F32v2gina | Op::F16v2gina => self.shift_in(aux, immediate()),
            Op::F16v4stacc => {
                let (phase, sums) = (immediate() & 1, self.sums());
                let result = vec![sums[phase], sums[phase + 2]];
                (1..12 - 4 * phase).step_by(2).for_each(|odd| sums[odd] = sums[odd + 3 + phase]);
                result
            }
            Op::F16v4istacc => self.transpose_in(aux, immediate() & 1),
            _ => return self.graph.arithmetic(aux),
        };
        self.graph.write(aux.register(0), result);
        Some(())
    }

    /// The accumulators. No further step of the matrix unit may join those that made them.
    fn sums(&mut self) -> &mut [Word] {
        self.graph.open = [None; 2];
        &mut self.graph.slots[ACCUMULATORS..TAS]
    }

    fn put(&mut self, cpu: &Cpu, uput: &Instruction) -> Option<()> {
        match csr::AUX + uput.values[0] {
            csr::TAS => self.graph.slots[TAS] = self.operand(uput, 1),
            csr::FP_CLR if self.pinned(cpu, uput, 1)? & FloatUnit::CLEAR_ACCUMULATORS != 0 => {
                self.sums().fill(Word::Constant(0))
            }
            csr::FP_CLR | csr::FP_CTL | csr::FP_NFMT | csr::FP_SCL => {
                self.pinned(cpu, uput, 1)?;
                self.graph.open = [None; 2];
            }
            _ => return None,
        }
        Some(())
    }

    fn shift_in(&mut self, gina: &Instruction, immediate: usize) -> Vec<Word> {
        let (fed, are_halves) = (self.graph.read(gina, 1, 1), gina.op() == Op::F16v2gina);
        let fed =
            if are_halves { self.graph.apply(WIDEN, &fed, &fed) } else { self.graph.settled(fed) };
        let chain = &mut self.sums()[(immediate & 1) + 8 * (immediate & 2)..];
        let leaving = vec![chain[0], chain[2]];
        (0..12).step_by(2).for_each(|index| chain[index] = chain[index + 4]);
        (chain[12], chain[14]) = (fed[0], fed[1]);
        if are_halves { self.graph.narrow(NARROW, &leaving) } else { self.graph.settled(leaving) }
    }

    fn transpose_in(&mut self, istacc: &Instruction, phase: usize) -> Vec<Word> {
        let [x, y] = [1, 2].map(|index| self.graph.read(istacc, index, 2));
        let pairs = [Op::Sort4x16lo, Op::Sort4x16hi].map(|op| self.graph.logic(op, &x, &y));
        let sums = self.sums();
        let result = vec![sums[1], sums[3]];
        if phase == 0 {
            (sums[1], sums[3]) = (sums[5], sums[7]);
        }
        (0..4).for_each(|lane| sums[4 * lane + 2 * phase] = pairs[lane % 2][lane / 2]);
        result
    }
}
