//! Half precision, with F16C: what [`lanewise`] has a kernel of one instruction for.

use super::auxiliary::{RESULTS, X, Y};
use super::emit;
use super::emitter::Emitter;
use super::frame::THREAD;
use crate::vector::{column::ROUNDS_TO_INFINITY, lanewise};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use tremula_isa::lanes::{Lanes, Operation};
use tremula_isa::{Instruction, Op};
use tremula_tile::{FloatUnit, Thread};

impl Emitter<'_> {
    /// Emits `aux` if it is one of these. What is not ordinary goes to `exact`.
    pub fn half(&mut self, aux: &Instruction, exact: DynamicLabel) -> bool {
        let (op, last) = (aux.op(), aux.form.operands.len().saturating_sub(1));
        let kernel = lanewise::of(op).filter(|kernel| kernel.single.is_some());
        let Some((kernel, Lanes { operation, .. })) = kernel.zip(Lanes::of(op)) else {
            return false;
        };
        if kernel.rounds {
            let control = offset_of!(Thread, unit.control) as i32;
            emit!(self.code
                ; mov rcx, [BYTE rsp + THREAD]
                ; test DWORD [rcx + control], FloatUnit::STOCHASTIC as i32; jnz =>exact
            );
        }
        self.pair(aux, 1, 0, X);
        self.pair(aux, last, if op == Op::F32v4tof16 { 2 } else { 0 }, Y);
        if op == Op::F16tof32 {
            emit!(self.code; vpshuflw Rx(X), Rx(X), 0);
        }
        match kernel.input {
            2 => emit!(self.code; vcvtph2ps Rx(X), Rx(X); vcvtph2ps Rx(Y), Rx(Y)),
            _ => emit!(self.code; vunpcklpd Rx(X), Rx(X), Rx(Y)),
        }
        let (to, magnitude) = (RESULTS, self.constant([i32::MAX as u32; 4]));
        match operation {
            Operation::Add => emit!(self.code; vaddps Rx(to), Rx(X), Rx(Y)),
            Operation::Subtract => emit!(self.code; vsubps Rx(to), Rx(X), Rx(Y)),
            Operation::Multiply => emit!(self.code; vmulps Rx(to), Rx(X), Rx(Y)),
            Operation::Convert(_) => emit!(self.code; vmovaps Rx(to), Rx(X)),
            Operation::AddMagnitudes => emit!(self.code
                ; vandps Rx(X), Rx(X), [=>magnitude]; vandps Rx(Y), Rx(Y), [=>magnitude]
                ; vaddps Rx(to), Rx(X), Rx(Y)
            ),
            _ => {
                emit!(self.code; vcmpunordps xmm14, Rx(X), Rx(Y); vtestps xmm14, xmm14; jnz =>exact);
                if self.relation(operation, to, [X, Y]) {
                    emit!(self.code; vpackssdw Rx(to), Rx(to), Rx(to));
                } else {
                    self.extreme(operation == Operation::Min, to, [X, Y]);
                    emit!(self.code; vcvtps2ph Rx(to), Rx(to), 0);
                }
                self.split_result();
                return true;
            }
        }
        // As integers, the magnitudes of infinities and NaNs are larger too.
        let largest = self.constant([ROUNDS_TO_INFINITY.to_bits() - 1; 4]);
        emit!(self.code
            ; vandps xmm14, Rx(to), [=>magnitude]; vpcmpgtd xmm14, xmm14, [=>largest]
            ; vtestps xmm14, xmm14; jnz =>exact
        );
        if kernel.output == 2 {
            emit!(self.code; vcvtps2ph Rx(to), Rx(to), 0);
        }
        self.split_result();
        true
    }
}
