//! Single precision on the host's unit, which flushes denormals while translated code runs.
//!
//! An ordinary result is the same on both and raises nothing. All else goes to `exact`.

use super::auxiliary::{RESULTS, X, Y};
use super::emit;
use super::emitter::Emitter;
use super::frame::THREAD;
use crate::abi::offset_of_accumulator;
use crate::region::{Accumulated, accumulated, inline_arithmetic};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use tremula_isa::Instruction;
use tremula_isa::lanes::{Function as F, Lanes, Operation, Relation};
use tremula_tile::{FloatUnit, Thread};

type Work<'a> = (Operation, &'a Instruction);

const SIGN: u32 = 1 << 31;
/// `vptest` with this sets the carry for what is not finite, and the zero flag for a zero.
const EXPONENT: [u32; 4] = [0xff << 23, 0, 0, 0];

impl Emitter<'_> {
    /// Emits `aux` if it is one that has a common case here.
    pub fn float(&mut self, aux: &Instruction, exact: DynamicLabel) -> bool {
        let Some(Lanes { operation, count, .. }) = inline_arithmetic(aux) else { return false };
        if let Operation::Accumulate(term) = operation {
            self.accumulate(aux, &accumulated(term, count), exact);
            return true;
        }
        // The last operand of `f32int` is its rounding mode.
        let last = if operation == Operation::Integral { 1 } else { aux.form.operands.len() - 1 };
        for lane in 0..count {
            let (x, y) = (self.lane(aux, 1, lane, X), self.lane(aux, last, lane, Y));
            self.float_lane((operation, aux), RESULTS + lane as u8, [x, y], exact);
        }
        true
    }

    fn float_lane(&mut self, work: Work, to: u8, [x, y]: [u8; 2], exact: DynamicLabel) {
        use Operation::*;
        let propagates = matches!(
            work.0,
            Add | Subtract | Multiply | Divide | Function(F::Root | F::Reciprocal)
        );
        let done = self.label();
        let odd = if propagates { self.propagation(to, [x, y], [done, exact]) } else { exact };
        self.ordinary_lane(work, to, [x, y], odd);
        emit!(self.code; =>done);
    }

    /// A path for results that raise nothing although they are not ordinary: the NaN that a quiet one
    /// gives, and an infinity from another.
    fn propagation(
        &mut self,
        to: u8,
        [x, y]: [u8; 2],
        [done, exact]: [DynamicLabel; 2],
    ) -> DynamicLabel {
        self.cold(move |emitter| {
            let [quiet, nan, exponent] = [[0x1ff << 22, 0, 0, 0], [FloatUnit::SINGLE_NAN; 4], EXPONENT].map(|words| emitter.constant(words));
            emit!(emitter.code; vucomiss Rx(x), Rx(y); jnp >numbers);
            for operand in [x, y] {
                emit!(emitter.code; vucomiss Rx(operand), Rx(operand); jnp >next; vptest Rx(operand), [=>quiet]; jnc =>exact; next:);
            }
            emit!(emitter.code
                ; vmovaps Rx(to), [=>nan]; jmp =>done
                ; numbers:; vucomiss Rx(to), Rx(to); jp =>exact
                ; vptest Rx(x), [=>exponent]; jc =>done
                ; vptest Rx(y), [=>exponent]; jc =>done
                ; jmp =>exact
            );
        })
    }

    fn ordinary_lane(&mut self, (op, aux): Work, to: u8, [x, y]: [u8; 2], exact: DynamicLabel) {
        use Operation::*;
        let [x, y] = match op {
            AddMagnitudes | MaxMagnitude => {
                let magnitude = self.constant([!SIGN; 4]);
                emit!(self.code; vandps Rx(X), Rx(x), [=>magnitude]; vandps Rx(Y), Rx(y), [=>magnitude]);
                [X, Y]
            }
            _ => [x, y],
        };
        match op {
            Add | AddMagnitudes => {
                emit!(self.code; vaddss Rx(to), Rx(x), Rx(y))
            }
            Subtract => emit!(self.code; vsubss Rx(to), Rx(x), Rx(y)),
            Function(F::Root) => emit!(self.code; vsqrtss Rx(to), Rx(x), Rx(x)),
            Function(F::ReciprocalRoot) => {
                let one = self.constant::<4>(bytemuck::cast([1f64; 2]));
                emit!(self.code
                    ; vcvtss2sd xmm14, Rx(x), Rx(x); vsqrtsd xmm14, xmm14, xmm14
                    ; vmovaps xmm15, [=>one]; vdivsd xmm14, xmm15, xmm14
                    ; vcvtsd2ss Rx(to), xmm14, xmm14
                );
            }
            Integral => {
                self.check_finite(x, exact);
                let direction = [0, 2, 1, 3, 0, 0, 0, 0][aux.values[2] as usize & 7];
                return emit!(self.code; vroundss Rx(to), Rx(x), Rx(x), 8 | direction);
            }
            Multiply => return self.product(to, [x, y], exact),
            Divide => {
                emit!(self.code; vdivss Rx(to), Rx(x), Rx(y));
                return self.check_normal(to, [x, x], exact);
            }
            Function(F::Reciprocal) => {
                let one = self.constant([1f32.to_bits(); 4]);
                emit!(self.code; vmovaps xmm14, [=>one]; vdivss Rx(to), xmm14, Rx(x));
                return self.check_normal(to, [14, 14], exact);
            }
            FromSigned => return emit!(self.code; vcvtdq2ps Rx(to), Rx(x)),
            FromUnsigned => return emit!(self.code; vmovd ecx, Rx(x); vcvtsi2ss Rx(to), Rx(x), rcx),
            ToSigned | ToUnsigned => {
                let kept = if op == ToSigned { i32::MAX } else { -1 };
                return emit!(self.code
                    ; vmovd ecx, Rx(x); and ecx, kept
                    ; cmp ecx, 2_147_483_648f32.to_bits() as i32; jae =>exact
                    ; vcvtps2dq Rx(to), Rx(x)
                );
            }
            _ => return self.ordered(op, to, [x, y], exact),
        }
        self.check_finite(to, exact);
    }

    /// Comparisons and extremes.
    fn ordered(&mut self, op: Operation, to: u8, [x, y]: [u8; 2], exact: DynamicLabel) {
        let go_on = self.label();
        // A comparison with a NaN only raises a flag, unless that traps.
        let invalid = move |emitter: &mut Self| {
            let [control, status] =
                [offset_of!(Thread, unit.control), offset_of!(Thread, unit.status)]
                    .map(|at| at as i32);
            emit!(emitter.code
                ; mov rcx, [BYTE rsp + THREAD]; test DWORD [rcx + control], FloatUnit::INVALID as i32; jnz =>exact
                ; or DWORD [rcx + status], FloatUnit::INVALID as i32; jmp =>go_on
            );
        };
        let unordered =
            if matches!(op, Operation::Compare(_)) { self.cold(invalid) } else { exact };
        emit!(self.code; vucomiss Rx(x), Rx(y); jp =>unordered; =>go_on);
        if !self.relation(op, to, [x, y]) {
            self.extreme(op == Operation::Min, to, [x, y]);
            // Adding a negative zero flushes a denormal and changes nothing else.
            let zero = self.constant([SIGN; 4]);
            emit!(self.code; vaddps Rx(to), Rx(to), [=>zero]);
        }
    }

    /// Emits `op` on every lane, if it is a comparison.
    pub fn relation(&mut self, op: Operation, to: u8, [x, y]: [u8; 2]) -> bool {
        let Operation::Compare(relation) = op else { return false };
        match relation {
            Relation::Equal => emit!(self.code; vcmpeqps Rx(to), Rx(x), Rx(y)),
            Relation::NotEqual => emit!(self.code; vcmpneqps Rx(to), Rx(x), Rx(y)),
            Relation::Less => emit!(self.code; vcmpltps Rx(to), Rx(x), Rx(y)),
            Relation::AtMost => emit!(self.code; vcmpleps Rx(to), Rx(x), Rx(y)),
            Relation::Greater => emit!(self.code; vcmpltps Rx(to), Rx(y), Rx(x)),
            Relation::AtLeast => emit!(self.code; vcmpleps Rx(to), Rx(y), Rx(x)),
        }
        true
    }

    /// Of two zeros the host picks the second, so both orders are merged.
    pub fn extreme(&mut self, smaller: bool, to: u8, [x, y]: [u8; 2]) {
        match smaller {
            true => emit!(self.code
                ; vminps xmm14, Rx(x), Rx(y); vminps Rx(to), Rx(y), Rx(x); vorps Rx(to), Rx(to), xmm14
            ),
            false => emit!(self.code
                ; vmaxps xmm14, Rx(x), Rx(y); vmaxps Rx(to), Rx(y), Rx(x); vandps Rx(to), Rx(to), xmm14
            ),
        }
    }

    fn accumulate(&mut self, aux: &Instruction, terms: &[Accumulated], exact: DynamicLabel) {
        let offset = |lane: usize| offset_of_accumulator(2 * lane);
        emit!(self.code; mov rcx, [BYTE rsp + THREAD]);
        for (to, (lane, &(first, second))) in (RESULTS..).zip(terms.iter().enumerate()) {
            let mut addend = self.lane(aux, 0, first, X);
            if let Some((index, lane)) = second {
                let factor = self.lane(aux, index, lane, Y);
                self.product(to, [addend, factor], exact);
                addend = to;
            }
            emit!(self.code; vaddss Rx(to), Rx(addend), [rcx + offset(lane)]);
            self.check_finite(to, exact);
        }
        for (from, lane) in (RESULTS..).zip(0..terms.len()) {
            emit!(self.code; vmovss [rcx + offset(lane)], Rx(from));
        }
    }

    fn check_finite(&mut self, value: u8, exact: DynamicLabel) {
        let exponent = self.constant(EXPONENT);
        emit!(self.code; vptest Rx(value), [=>exponent]; jc =>exact);
    }

    fn product(&mut self, to: u8, [x, y]: [u8; 2], exact: DynamicLabel) {
        emit!(self.code; vmulss Rx(to), Rx(x), Rx(y));
        self.check_normal(to, [x, y], exact);
    }

    /// The host flushes some results that a tile rounds up to its smallest normal number, so a
    /// zero is trusted only if `x` or `y` is zero too.
    fn check_normal(&mut self, result: u8, [x, y]: [u8; 2], exact: DynamicLabel) {
        let (exponent, trusted) = (self.constant(EXPONENT), self.label());
        let odd = self.cold(move |emitter| {
            emit!(emitter.code
                ; jc =>exact
                ; vptest Rx(x), [=>exponent]; jz =>trusted
                ; vptest Rx(y), [=>exponent]; jz =>trusted
                ; jmp =>exact
            )
        });
        emit!(self.code; vptest Rx(result), [=>exponent]; jbe =>odd; =>trusted);
    }
}
