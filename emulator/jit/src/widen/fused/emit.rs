//! A formula as x86 code. Cranelift has neither vectors this wide nor conversions of halves.

use super::VECTOR;
use super::expression::{Binary, Formula, Held, Value};
use super::streams::{self, FREE_STARTS, STARTS};
use crate::widen::addresses::Addresses;
use crate::x64::{Assembler, emit, offset_of_register};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::collections::BTreeSet;
use std::mem::offset_of;
use tremula_tile::Thread;

const RSI: u8 = 6;
const RDI: u8 = 7;
/// `rdx` counts vectors in these, so that it indexes halves, and doubled, words.
const STEP: usize = VECTOR / 2;

/// The code of a [`Routine`](super::Routine), or `None` if the registers do not suffice. It refuses
/// addresses below `floor`, and a thread with any of the bits `modes` in its `$FP_CTL`.
pub fn routine(
    formula: &Formula,
    addresses: &Addresses,
    floor: u32,
    modes: u32,
) -> Option<Vec<u8>> {
    let held = formula.carried.iter().chain(&formula.finals).map(|held| held.value);
    let spilt = BTreeSet::from_iter(held.chain(formula.stores.iter().map(|store| store.1)));
    // A frame of less than a page cannot step over the guard of the stack.
    let frame = Some((2 * VECTOR * spilt.len()) as i32).filter(|frame| *frame < 4096)?;
    let starts = STARTS.get(..addresses.streams.len())?;
    let saved = starts.get(FREE_STARTS..).unwrap_or_default();
    let shift = (STEP / formula.passes).ilog2() as i8;

    let mut code = Assembler::new(0);
    let (refused, done) = (code.new_dynamic_label(), code.new_dynamic_label());
    saved.iter().for_each(|&register| emit!(code; push Rq(register)));
    emit!(code
        ; sub rsp, frame
        ; test DWORD [rsi + offset_of!(Thread, unit.control) as i32], modes as i32; jnz =>refused
        ; cmp rcx, formula.fewest_passes() as i32; jb =>refused
    );
    streams::locate(&mut code, addresses, (floor, &formula.loads), refused);
    starts.iter().for_each(|&start| emit!(code; add Rq(start), rdx));
    emit!(code; sub rcx, formula.passes as i32; shl rcx, shift);

    let (fixed, spilt) = (vec![None; formula.values.len()], Vec::from_iter(spilt));
    let mut emitter = Emitter { code, formula, fixed, free: u16::MAX, spilt };
    emitter.hoist()?;
    emitter.body(refused, done)?;

    let mut code = emitter.code;
    emit!(code; =>done; shr rdx, shift; jz =>refused);
    streams::advance(&mut code, addresses);
    emit!(code; mov eax, edx; leave:; add rsp, frame);
    saved.iter().rev().for_each(|&register| emit!(code; pop Rq(register)));
    emit!(code; vzeroupper; ret; =>refused; xor eax, eax; jmp <leave);
    code.finalize().ok()
}

/// `rsi` points at the thread, `rdi` at the scratch, and `rsp` at the values that are set aside.
/// `rcx` is where the last vector starts.
struct Emitter<'a> {
    code: Assembler,
    formula: &'a Formula,
    /// The register of each value that is the same for every vector.
    fixed: Vec<Option<u8>>,
    /// A bit for each register that is not spoken for.
    free: u16,
    /// The values that are ever set aside, ascending.
    spilt: Vec<usize>,
}

fn take(free: &mut u16) -> Option<u8> {
    let register = Some(free.trailing_zeros() as u8).filter(|_| *free != 0)?;
    *free &= *free - 1;
    Some(register)
}

impl Emitter<'_> {
    /// Computes what is the same for every vector.
    fn hoist(&mut self) -> Option<()> {
        let formula = self.formula;
        let mut varies = Vec::new();
        for value in &formula.values {
            let loads = matches!(value, Value::Load { .. });
            varies.push(loads || value.operands().any(|operand| varies[operand]));
        }
        let roots = [self.stored(), vec![formula.quick_doubt, formula.careful_doubt]].concat();
        let users = self.needed(&roots).into_iter().filter(|value| varies[*value]);
        let used = users.flat_map(|value| formula.values[value].operands());
        let wanted: Vec<usize> = used.chain(roots).filter(|value| !varies[*value]).collect();
        for (value, register) in wanted.iter().zip(self.compute(&wanted, &[], false)?) {
            self.fixed[*value] = Some(register);
            self.free &= !(1 << register);
        }
        Some(())
    }

    fn body(&mut self, refused: DynamicLabel, done: DynamicLabel) -> Option<()> {
        let Formula { carried, finals, quick_doubt, careful_doubt, final_doubt, .. } = self.formula;
        let values = |held: &[Held]| Vec::from_iter(held.iter().map(|held| held.value));
        emit!(self.code; mov rdx, rcx);
        let doubt =
            self.compute(&[*final_doubt], &[values(finals), self.stored()].concat(), true)?[0];
        emit!(self.code; vtestps Ry(doubt), Ry(doubt); jnz =>refused; xor edx, edx);

        let stores = self.formula.stores.iter();
        let waiting = stores.map(|_| take(&mut self.free)).collect::<Option<Vec<u8>>>()?;
        let first = self.tested(*careful_doubt, &values(carried), refused)?;
        for &Held { value, offset, register } in carried {
            let at = self.aside(value, false) + offset as i32;
            emit!(self.code
                ; mov eax, [rsp + at]
                ; cmp eax, [rsi + offset_of_register(register)]; jne =>refused
            );
        }
        let [quick, careful, ended, stopped] = [(); 4].map(|()| self.code.new_dynamic_label());
        self.keep(&waiting, &first);
        emit!(self.code; cmp rdx, rcx; jae =>ended);
        for (label, doubt, otherwise) in
            [(quick, quick_doubt, careful), (careful, careful_doubt, stopped)]
        {
            emit!(self.code; =>label);
            let results = self.tested(*doubt, &[], otherwise)?;
            self.store(&waiting);
            self.keep(&waiting, &results);
            emit!(self.code; cmp rdx, rcx; jb =>quick; jmp =>ended);
        }

        emit!(self.code; =>ended);
        self.store(&waiting);
        emit!(self.code; lea rdx, [rcx + STEP as i32]);
        for (value, &to) in self.stored().into_iter().zip(&waiting) {
            let at = self.aside(value, true);
            emit!(self.code; vmovups Ry(to), [rsp + at]);
        }
        self.store(&waiting);
        self.give(finals, true, done);

        emit!(self.code; =>stopped; sub rdx, STEP as i32);
        self.compute(&[], &values(carried), false)?;
        self.give(carried, false, done);
        Some(())
    }

    /// Emits the stored values, and goes to `otherwise` unless `doubt` is clear.
    fn tested(
        &mut self,
        doubt: usize,
        spilt: &[usize],
        otherwise: DynamicLabel,
    ) -> Option<Vec<u8>> {
        let mut registers = self.compute(&[self.stored(), vec![doubt]].concat(), spilt, false)?;
        let doubt = registers.pop()?;
        emit!(self.code; vtestps Ry(doubt), Ry(doubt); jnz =>otherwise);
        Some(registers)
    }

    /// Stores the vector before the present one.
    fn store(&mut self, waiting: &[u8]) {
        for (&(stream, _, bytes), &from) in self.formula.stores.iter().zip(waiting) {
            let (start, back) = (STARTS[stream], bytes as i32);
            match bytes {
                VECTOR => emit!(self.code; vmovups [Rq(start) + rdx * 2 - back], Ry(from)),
                _ => emit!(self.code; vmovups [Rq(start) + rdx - back], Rx(from)),
            }
        }
    }

    /// Moves on to the next vector, with the results of this one waiting to be stored.
    fn keep(&mut self, waiting: &[u8], results: &[u8]) {
        for (&to, &from) in waiting.iter().zip(results) {
            emit!(self.code; vmovaps Ry(to), Ry(from));
        }
        emit!(self.code; add rdx, BYTE STEP as i8);
    }

    /// Sets the registers from values that were set aside, and ends the loop where it has come to.
    fn give(&mut self, words: &[Held], is_last: bool, done: DynamicLabel) {
        for &Held { value, offset, register } in words {
            let at = self.aside(value, is_last) + offset as i32;
            emit!(self.code
                ; mov eax, [rsp + at]
                ; mov [rsi + offset_of_register(register)], eax
            );
        }
        emit!(self.code; jmp =>done);
    }

    /// Where a value is set aside, for the last vector or for another.
    fn aside(&self, value: usize, is_last: bool) -> i32 {
        let index = self.spilt.binary_search(&value).expect("it is listed");
        ((2 * index + usize::from(is_last)) * VECTOR) as i32
    }

    fn stored(&self) -> Vec<usize> {
        self.formula.stores.iter().map(|store| store.1).collect()
    }

    /// The values that `roots` need and that are not fixed, in order.
    fn needed(&self, roots: &[usize]) -> Vec<usize> {
        let mut is_needed = vec![false; self.fixed.len()];
        roots.iter().for_each(|root| is_needed[*root] = true);
        for (index, value) in self.formula.values.iter().enumerate().rev() {
            is_needed[index] &= self.fixed[index].is_none();
            if is_needed[index] {
                value.operands().for_each(|operand| is_needed[operand] = true);
            }
        }
        (0..is_needed.len()).filter(|index| is_needed[*index]).collect()
    }

    /// Emits `roots`, and returns their registers, which stay free for the next call. It also emits
    /// `spilt`, and sets those aside.
    fn compute(&mut self, roots: &[usize], spilt: &[usize], is_last: bool) -> Option<Vec<u8>> {
        let (order, values) = (self.needed(&[roots, spilt].concat()), &self.formula.values);
        let (mut registers, mut free) = (self.fixed.clone(), self.free);
        for (&value, from) in spilt.iter().filter_map(|value| Some((value, self.fixed[*value]?))) {
            let at = self.aside(value, is_last);
            emit!(self.code; vmovups [rsp + at], Ry(from));
        }
        for (position, &index) in order.iter().enumerate() {
            let is_spent = |value: &usize| {
                let mut later =
                    order[position + 1..].iter().flat_map(|user| values[*user].operands());
                !roots.contains(value) && !later.any(|other| other == *value)
            };
            for operand in values[index].operands().filter(is_spent) {
                free |= (1 << registers[operand]?) & self.free;
            }
            let to = take(&mut free)?;
            self.value(values[index], to, |operand| registers[operand].expect("it comes earlier"));
            registers[index] = Some(to);
            if spilt.contains(&index) {
                let at = self.aside(index, is_last);
                emit!(self.code; vmovups [rsp + at], Ry(to));
            }
            free |= u16::from(is_spent(&index)) << to;
        }
        roots.iter().map(|root| registers[*root]).collect()
    }

    fn value(&mut self, value: Value, to: u8, register: impl Fn(usize) -> u8) {
        match value {
            Value::Constant(0) => emit!(self.code; vxorps Rx(to), Rx(to), Rx(to)),
            Value::Constant(bits) => {
                emit!(self.code; mov eax, bits as i32; vmovd Rx(to), eax; vpbroadcastd Ry(to), Rx(to))
            }
            Value::Fixed { in_registers, offset, bytes } => {
                let (base, offset) = match in_registers {
                    true => (RSI, offset_of_register(offset / 4)),
                    false => (RDI, offset as i32),
                };
                match bytes {
                    4 => emit!(self.code; vpbroadcastd Ry(to), DWORD [Rq(base) + offset]),
                    8 => emit!(self.code; vbroadcastsd Ry(to), QWORD [Rq(base) + offset]),
                    _ => emit!(self.code; vbroadcastf128 Ry(to), OWORD [Rq(base) + offset]),
                }
            }
            Value::Load { stream, back, bytes: VECTOR } => {
                emit!(self.code; vmovups Ry(to), [Rq(STARTS[stream]) + rdx * 2 - back as i32])
            }
            Value::Load { stream, back, .. } => {
                emit!(self.code; vmovups Rx(to), [Rq(STARTS[stream]) + rdx - back as i32])
            }
            Value::Widen(from) => emit!(self.code; vcvtph2ps Ry(to), Rx(register(from))),
            Value::Narrow(from) => emit!(self.code; vcvtps2ph Rx(to), Ry(register(from)), 0),
            Value::Binary(operation, x, y) => {
                let (x, y) = (register(x), register(y));
                match operation {
                    Binary::Add => emit!(self.code; vaddps Ry(to), Ry(x), Ry(y)),
                    Binary::Subtract => emit!(self.code; vsubps Ry(to), Ry(x), Ry(y)),
                    Binary::Multiply => emit!(self.code; vmulps Ry(to), Ry(x), Ry(y)),
                    Binary::Min => emit!(self.code; vminps Ry(to), Ry(x), Ry(y)),
                    Binary::Max => emit!(self.code; vmaxps Ry(to), Ry(x), Ry(y)),
                    Binary::And => emit!(self.code; vandps Ry(to), Ry(x), Ry(y)),
                    Binary::Or => emit!(self.code; vorps Ry(to), Ry(x), Ry(y)),
                    Binary::Matches => emit!(self.code; vcmpeq_uqps Ry(to), Ry(x), Ry(y)),
                    Binary::Differs => emit!(self.code; vcmpneq_oqps Ry(to), Ry(x), Ry(y)),
                    Binary::Unordered => emit!(self.code; vcmpunordps Ry(to), Ry(x), Ry(y)),
                }
            }
        }
    }
}
