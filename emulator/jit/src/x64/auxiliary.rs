//! Aux instructions. Each leaves its results in the vector registers from [`RESULTS`] on, so that
//! the main half of its bundle still finds the old ones. None changes `rax`.
//!
//! What is rare, or has met a number that is not ordinary, calls the instruction's semantics.

use super::emit;
use super::emitter::Emitter;
use super::frame::{ARGUMENTS, RCX, REPLACED, THREAD, Word};
use crate::abi::offset_of_accumulator;
use crate::callbacks;
use crate::region::Unit;
use crate::vector::lanewise::NOT_ORDINARY;
use crate::vector::matrix::Lone;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use tremula_isa::{Instruction, Kind, Op, csr, members};
use tremula_tile::{FloatUnit, Group, Thread};

/// The first of four. The four after them are spare.
pub const RESULTS: u8 = 8;
pub const X: u8 = 12;
pub const Y: u8 = 13;

/// The vector register of each result that is kept, with that of the register that gets it.
fn results(aux: &Instruction) -> impl Iterator<Item = (u8, u8)> {
    let kept = members(aux.writes() & Thread::WRITABLE).map(|one| (one - Thread::AUX) as u8);
    (RESULTS..).zip(kept)
}

impl<'a> Emitter<'a> {
    /// Computes the results of `aux`, or leaves `unit` to the interpreter.
    pub fn aux(&mut self, aux: Instruction, unit: &Unit<'a>) {
        if self.logic(&aux) || self.permute(&aux, RESULTS) {
            return;
        }
        self.known.flags = None;
        match (aux.op(), csr::AUX.wrapping_add(aux.values[0])) {
            (Op::Uput, csr::FP_CLR) => return self.clear(&aux),
            (Op::Uput, csr::TAS) => {
                let (bits, tas) =
                    (self.in_vector(self.word(&aux, 1, 0), X), offset_of!(Thread, unit.tas));
                return emit!(self.code; mov rcx, [BYTE rsp + THREAD]; vmovss [rcx + tas as i32], Rx(bits));
            }
            _ => {}
        }
        let (group, fallback, done) = (unit.group, self.fallback(), self.label());
        let exact = self.cold(move |emitter| {
            emitter.execute(&aux, group, fallback);
            emit!(emitter.code; jmp =>done);
        });
        if !(self.float(&aux, exact) || self.half(&aux, exact) || self.matrix(&aux, exact)) {
            self.execute(&aux, group, fallback);
        }
        emit!(self.code; =>done);
    }

    /// A `uput` to `$FP_CLR`, with which most users of the accumulators start.
    fn clear(&mut self, uput: &Instruction) {
        let (bits, status) =
            (self.in_vector(self.word(uput, 1, 0), X), offset_of!(Thread, unit.status) as i32);
        emit!(self.code
            ; vmovd ecx, Rx(bits); test ecx, FloatUnit::CLEAR_ACCUMULATORS as i32
            ; mov rcx, [BYTE rsp + THREAD]
            ; vmovss Rx(Y), [rcx + status]; vandnps Rx(Y), Rx(bits), Rx(Y); vmovss [rcx + status], Rx(Y)
            ; jz >done
            ; vxorps Rx(Y), Rx(Y), Rx(Y)
        );
        for first in (0..32).step_by(4) {
            emit!(self.code; vmovups [rcx + offset_of_accumulator(first)], Rx(Y));
        }
        emit!(self.code; done:);
    }

    /// Emits `aux` if it is a step of the matrix unit. What is not ordinary goes to `exact`.
    fn matrix(&mut self, aux: &Instruction, exact: DynamicLabel) -> bool {
        let Some(step) = Lone::new(aux) else { return false };
        for index in [1, 2] {
            self.pair(aux, index, 0, X);
            emit!(self.code; vmovq QWORD [BYTE rsp + ARGUMENTS[index]], Rx(X));
        }
        let step = self.kept.keep(step);
        self.suspend_with(callbacks::matrix_step as _, step);
        emit!(self.code; cmp rcx, NOT_ORDINARY as i32; je =>exact; vmovq Rx(RESULTS), rcx);
        self.split_result();
        true
    }

    /// Gives the registers the results of `aux`, and keeps the flags.
    pub fn commit(&mut self, aux: &Instruction) {
        results(aux).for_each(|(from, to)| emit!(self.code; vmovaps Rx(to), Rx(from)));
    }

    /// Calls the semantics of the aux instruction of `group`.
    fn execute(&mut self, aux: &Instruction, group: &Group, fallback: DynamicLabel) {
        for ((_, register), slot) in results(aux).zip(REPLACED) {
            emit!(self.code; vmovss [BYTE rsp + slot], Rx(register));
        }
        self.suspend_with(callbacks::execute_aux as _, group);
        for ((result, register), slot) in results(aux).zip(REPLACED) {
            emit!(self.code; vmovaps Rx(result), Rx(register); vmovss Rx(register), [BYTE rsp + slot]);
        }
        emit!(self.code; test ecx, ecx; jnz =>fallback);
    }

    /// The vector register that has `word`, which is `spare` unless another does. Keeps the flags.
    fn in_vector(&mut self, word: Word, spare: u8) -> u8 {
        match word {
            Word::Vector(register) => return register,
            Word::Constant(0) => emit!(self.code; vxorps Rx(spare), Rx(spare), Rx(spare)),
            Word::Constant(bits) => {
                let constant = self.constant([bits; 4]);
                emit!(self.code; vmovaps Rx(spare), [=>constant]);
            }
            _ => {
                let from = self.held(word, RCX);
                emit!(self.code; vmovd Rx(spare), Rd(from));
            }
        }
        spare
    }

    /// The same for word `lane` of operand `index`, be that registers, a broadcast or an immediate.
    pub fn lane(&mut self, aux: &Instruction, index: usize, lane: usize, spare: u8) -> u8 {
        let kind = aux.form.operands[index].kind;
        let is_broadcast = matches!(kind, Kind::AWord | Kind::ALow | Kind::AHigh);
        let word = self.word(aux, index, if is_broadcast { 0 } else { lane });
        let from = self.in_vector(word, spare);
        match kind {
            Kind::ALow => emit!(self.code; vpshuflw Rx(spare), Rx(from), 0),
            Kind::AHigh => emit!(self.code; vpshuflw Rx(spare), Rx(from), 0x55),
            _ => return from,
        }
        spare
    }

    /// Puts two words of operand `index`, from `first` on, in `to`. An operand of one word gives it
    /// twice. It spoils `xmm15`.
    pub fn pair(&mut self, aux: &Instruction, index: usize, first: usize, to: u8) {
        let words = aux.form.operands[index].kind.registers() as usize;
        let low = self.lane(aux, index, first % words, to);
        let high = if words == 1 { low } else { self.lane(aux, index, (first + 1) % words, 15) };
        emit!(self.code; vunpcklps Rx(to), Rx(low), Rx(high));
    }

    /// Makes two results of the two words in the first.
    pub fn split_result(&mut self) {
        emit!(self.code; vmovshdup Rx(RESULTS + 1), Rx(RESULTS));
    }

    fn logic(&mut self, aux: &Instruction) -> bool {
        use Op::*;
        let (op, last) = (aux.op(), aux.form.operands.len().saturating_sub(1));
        if !matches!(op, Setzi | And | Andc | Or | Not | And64 | Andc64 | Or64 | Not64) {
            return false;
        }
        for (lane, (to, _)) in results(aux).enumerate() {
            let (x, y) = match (op, self.word(aux, 1, lane), self.word(aux, last, lane)) {
                (Setzi, word, _)
                | (Or | Or64, word, Word::Constant(0))
                | (Or | Or64, Word::Constant(0), word) => {
                    let from = self.in_vector(word, to);
                    if from != to {
                        emit!(self.code; vmovaps Rx(to), Rx(from));
                    }
                    continue;
                }
                (Not | Not64, x, _) => (Word::Constant(u32::MAX), x),
                (_, x, y) => (x, y),
            };
            let (x, y) = (self.in_vector(x, X), self.in_vector(y, Y));
            match op {
                And | And64 => emit!(self.code; vandps Rx(to), Rx(x), Rx(y)),
                Or | Or64 => emit!(self.code; vorps Rx(to), Rx(x), Rx(y)),
                _ => emit!(self.code; vandnps Rx(to), Rx(y), Rx(x)),
            }
        }
        true
    }

    /// Emits `instruction`, of either pipeline, if it only rearranges its operands.
    pub fn permute(&mut self, instruction: &Instruction, to: u8) -> bool {
        let Some((bits, lanes)) = tremula_isa::lanes::permutation(instruction.op()) else {
            return false;
        };
        if bits == 32 {
            for (to, lane) in (to..).zip(lanes) {
                let from = self.lane(instruction, 1 + lane / 2, lane % 2, to);
                emit!(self.code; vmovaps Rx(to), Rx(from));
            }
            return true;
        }
        let bytes = lanes.iter().flat_map(|lane| lane * bits / 8..(lane + 1) * bits / 8);
        let order = bytes.rev().fold(0, |word, byte| word << 8 | byte as u32);
        let order = self.constant([order; 4]);
        let x = self.lane(instruction, 1, 0, 14);
        let y = self.lane(instruction, instruction.form.operands.len() - 1, 0, 15);
        emit!(self.code; vunpcklps Rx(to), Rx(x), Rx(y); vpshufb Rx(to), Rx(to), [=>order]);
        true
    }
}
