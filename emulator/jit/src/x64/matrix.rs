//! One step of the matrix unit: inline for f32, and by a call to its kernel for halves.
//!
//! The sums of a set are two host vectors. In a vector that has a word for each unit, those of the
//! first four units are in the even lanes.

use super::auxiliary::{RESULTS, X};
use super::emitter::Emitter;
use super::frame::{ARGUMENTS, CALL, THREAD};
use super::{blend, emit};
use crate::abi::{self, Call};
use crate::vector::lanewise::NOT_ORDINARY;
use crate::vector::matrix::{Lone, Shape};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::array::from_fn;
use std::mem::offset_of;
use tremula_isa::Instruction;
use tremula_tile::matrix::{Route, Step, UNITS};
use tremula_tile::{Cpu, Shared, Thread};

/// The vector register with the two sums that are fed in. Words are numbered through a set's sums,
/// and then through these.
const FED: u8 = 10;
const FIRST_FED: usize = 2 * UNITS;
const SUMS: u8 = 11;

fn lane_of(unit: usize) -> usize {
    2 * (unit % 4) + unit / 4
}

fn offset_of_sum(set: usize, word: usize) -> i32 {
    abi::offset_of_accumulator(2 * UNITS * set + word)
}

impl Emitter<'_> {
    /// Emits `aux` if it is such a step. What is not ordinary goes to `exact`.
    pub fn matrix(&mut self, aux: &Instruction, exact: DynamicLabel) -> bool {
        match Shape::of(aux.op()) {
            None => return false,
            Some(shape) if !shape.halves => self.singles(aux, shape, exact),
            Some(_) => {
                for index in [1, 2] {
                    self.pair(aux, index, 0, X);
                    emit!(self.code; vmovq QWORD [BYTE rsp + ARGUMENTS[index]], Rx(X));
                }
                let step = self.kept.keep(Lone::new(aux).expect("it has a shape"));
                self.suspend_with(abi::matrix_step as _, step);
                emit!(self.code; cmp rcx, NOT_ORDINARY as i32; je =>exact; vmovq Rx(RESULTS), rcx);
            }
        }
        self.split_result();
        true
    }

    fn singles(&mut self, aux: &Instruction, shape: Shape, exact: DynamicLabel) {
        // Other code expects the upper halves of the vector registers to be clear.
        let odd = self.cold(move |emitter| emit!(emitter.code; vzeroupper; jmp =>exact));
        // Until both sets have proved ordinary, their new sums wait in the red zone.
        let waiting = |set: usize, half: usize| -128 + 32 * (2 * set + half) as i32;
        let tas = offset_of!(Thread, unit.tas) as i32;
        self.pair(aux, 2, 0, FED);
        for set in 0..shape.sets {
            let step = shape.step(aux, set);
            let Route { addends, kept, leaving } =
                step.route(&from_fn::<_, FIRST_FED, _>(|word| word), [FIRST_FED, FIRST_FED + 1]);
            if set == 0 {
                let source = self.lane(aux, 1, 0, X);
                emit!(self.code; vpbroadcastd Ry(X), Rx(source));
            } else {
                emit!(self.code; vpbroadcastd Ry(X), DWORD [rcx + tas]);
            }
            self.products(step, odd);
            emit!(self.code; mov rcx, [BYTE rsp + THREAD]);
            self.gather(X, set, from_fn(|lane| addends[lane / 2 + 4 * (lane % 2)]));
            emit!(self.code
                ; vaddps Ry(SUMS), Ry(SUMS), Ry(X)
                ; vsubps ymm14, Ry(SUMS), Ry(SUMS); vptest ymm14, ymm14; jnz =>odd
            );
            for half in 0..2 {
                let is_on = |lane: usize| 4 * half + lane / 2 < step.units;
                let others = from_fn(|lane| match is_on(lane) && lane % 2 == 1 {
                    true => kept[4 * half + lane / 2],
                    false => UNITS * half + lane,
                });
                self.gather(X, set, others);
                let new = (0..UNITS).step_by(2).filter(|lane| is_on(*lane));
                let new = new.fold(0u8, |all, lane| all | 1 << lane);
                blend(&mut self.code, X, SUMS, new);
                emit!(self.code; vmovups [rsp + waiting(set, half)], Ry(X));
                emit!(self.code; vmovshdup Ry(SUMS), Ry(SUMS));
            }
            if shape.sets == 1 || step.word == 0 {
                emit!(self.code
                    ; vmovss Rx(RESULTS), [rcx + offset_of_sum(set, leaving[0])]
                    ; vpinsrd Rx(RESULTS), Rx(RESULTS), DWORD [rcx + offset_of_sum(set, leaving[1])], 1
                );
            }
        }
        // The sums that come in and go out pass unchanged only if they are zeros or normal numbers.
        let negative_zero = self.constant([1 << 31; 4]);
        emit!(self.code
            ; vunpcklpd xmm14, Rx(RESULTS), Rx(FED)
            ; vsubps xmm15, xmm14, xmm14; vaddps Rx(X), xmm14, [=>negative_zero]
            ; vxorps xmm14, xmm14, Rx(X); vorps xmm14, xmm14, xmm15; vptest xmm14, xmm14; jnz =>odd
        );
        for (set, half) in (0..shape.sets).flat_map(|set| [(set, 0), (set, 1)]) {
            emit!(self.code
                ; vmovups ymm14, [rsp + waiting(set, half)]
                ; vmovups [rcx + offset_of_sum(set, UNITS * half)], ymm14
            );
        }
        if shape.sets == 2 {
            let source = self.lane(aux, 1, 0, X);
            emit!(self.code; vmovss [rcx + tas], Rx(source));
        }
        emit!(self.code; vzeroupper);
    }

    /// Puts in [`SUMS`] each unit's weight times [`X`].
    fn products(&mut self, step: Step, odd: DynamicLabel) {
        emit!(self.code
            ; mov rcx, [BYTE rsp + CALL]
            ; mov rcx, [rcx + offset_of!(Call, cpu) as i32]
            ; mov rcx, [rcx + offset_of!(Cpu, shared) as i32]
        );
        for unit in 0..UNITS {
            let weight =
                offset_of!(Shared, weights) + 8 * (step.weights + 4 * unit) + 4 * step.word;
            let to = if unit == 0 { 14 } else { 15 };
            emit!(self.code; vpbroadcastd Ry(to), DWORD [rcx + weight as i32]);
            if unit > 0 {
                blend(&mut self.code, 14, 15, 1 << lane_of(unit));
            }
        }
        // As elsewhere, a product of zero is trusted only if a factor is zero.
        emit!(self.code
            ; vmulps Ry(SUMS), ymm14, Ry(X); vxorps xmm15, xmm15, xmm15
            ; vcmpneqps ymm14, ymm14, ymm15; vcmpneqps Ry(X), Ry(X), ymm15
            ; vcmpeqps ymm15, Ry(SUMS), ymm15; vandps ymm14, ymm14, Ry(X)
            ; vtestps ymm14, ymm15; jnz =>odd
        );
    }

    /// Puts `words` of `set` in `to`, with `rcx` at the thread.
    fn gather(&mut self, to: u8, set: usize, words: [usize; UNITS]) {
        let order = self.constant(words.map(|word| (word % UNITS) as u32));
        let mut is_first = true;
        for source in 0..3 {
            let lanes = || (0..UNITS).filter(|lane| words[*lane] / UNITS == source);
            let mask = lanes().fold(0u8, |all, lane| all | 1 << lane);
            if mask == 0 {
                continue;
            }
            let (into, at) = (if is_first { to } else { 15 }, offset_of_sum(set, UNITS * source));
            if source == 2 {
                emit!(self.code; vmovups ymm14, [=>order]; vpermps Ry(into), ymm14, Ry(FED));
            } else if lanes().all(|lane| words[lane] % UNITS == lane) {
                emit!(self.code; vmovups Ry(into), [rcx + at]);
            } else {
                emit!(self.code; vmovups ymm14, [=>order]; vpermps Ry(into), ymm14, [rcx + at]);
            }
            if !std::mem::take(&mut is_first) {
                blend(&mut self.code, to, 15, mask);
            }
        }
    }
}
