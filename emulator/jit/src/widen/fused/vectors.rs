//! The values of a formula, in the host's vector registers.

use super::formula::{Binary, Formula, Value};
use super::streams::STARTS;
use super::{STEP, VECTOR};
use crate::abi::offset_of_register;
use crate::assembler::{Assembler, blend, emit};
use crate::widen::addresses::Addresses;
use dynasmrt::DynasmApi;
use std::collections::BTreeSet;

const RSI: u8 = 6;
const RDI: u8 = 7;

/// `rsi` points at the thread, `rdi` at the scratch, and `rsp` at the values that are set aside.
/// `rcx` is where the last vector starts.
pub struct Emitter<'a> {
    pub code: Assembler,
    pub formula: &'a Formula,
    addresses: &'a Addresses,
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

impl<'a> Emitter<'a> {
    pub fn new(formula: &'a Formula, addresses: &'a Addresses) -> Self {
        let (code, fixed) = (Assembler::new(0), vec![None; formula.values.len()]);
        let mut emitter =
            Emitter { code, formula, addresses, fixed, free: u16::MAX, spilt: Vec::new() };
        let held = formula.carried.iter().chain(&formula.finals).map(|held| held.value);
        let spilt = BTreeSet::from_iter(held.chain(emitter.stored()).chain(emitter.terms()));
        emitter.spilt = Vec::from_iter(spilt);
        emitter
    }

    /// The bytes that values are set aside in.
    pub fn frame(&self) -> i32 {
        (2 * VECTOR * self.spilt.len()) as i32
    }

    /// So many registers, which are spoken for from now on.
    pub fn reserve(&mut self, count: usize) -> Option<Vec<u8>> {
        (0..count).map(|_| take(&mut self.free)).collect()
    }

    pub fn terms(&self) -> Vec<usize> {
        self.formula.sums.iter().flat_map(|sum| &sum.terms).map(|term| term.0).collect()
    }

    /// Computes what is the same for every vector.
    pub fn hoist(&mut self) -> Option<()> {
        let formula = self.formula;
        let mut varies = Vec::new();
        for value in &formula.values {
            let moves = |stream: usize| self.addresses.streams[stream].fused_stride() != Some(0);
            let loads = matches!(*value, Value::Load { stream, .. } if moves(stream));
            varies.push(loads || value.operands().any(|operand| varies[operand]));
        }
        let roots = [self.stored(), self.terms(), vec![formula.quick_guard, formula.careful_guard]]
            .concat();
        let users = self.needed(&roots).into_iter().filter(|value| varies[*value]);
        let used = users.flat_map(|value| formula.values[value].operands());
        let wanted: Vec<usize> = used.chain(roots).filter(|value| !varies[*value]).collect();
        for (value, register) in wanted.iter().zip(self.compute(&wanted, &[], false)?) {
            self.fixed[*value] = Some(register);
            self.free &= !(1 << register);
        }
        Some(())
    }

    /// Where a value is set aside, for the last vector or for another.
    pub fn aside(&self, value: usize, is_last: bool) -> i32 {
        let index = self.spilt.binary_search(&value).expect("it is listed");
        ((2 * index + usize::from(is_last)) * VECTOR) as i32
    }

    pub fn stored(&self) -> Vec<usize> {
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
    pub fn compute(&mut self, roots: &[usize], spilt: &[usize], is_last: bool) -> Option<Vec<u8>> {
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
            match values[index] {
                Value::Load { stream, lag } => self.load(stream, lag as i32, to, free)?,
                value => {
                    self.value(value, to, |operand| registers[operand].expect("it comes earlier"))
                }
            }
            registers[index] = Some(to);
            if spilt.contains(&index) {
                let at = self.aside(index, is_last);
                emit!(self.code; vmovups [rsp + at], Ry(to));
            }
            free |= u16::from(is_spent(&index)) << to;
        }
        roots.iter().map(|root| registers[*root]).collect()
    }

    /// It may spoil `rax` and one of the registers `free`.
    fn load(&mut self, stream: usize, lag: i32, to: u8, mut free: u16) -> Option<()> {
        let (start, stream, passes) =
            (STARTS[stream], &self.addresses.streams[stream], self.formula.passes);
        let (stride, bytes) = (stream.fused_stride()? as i32, stream.bytes as i32);
        if stride == bytes {
            match bytes as usize * passes {
                VECTOR => emit!(self.code; vmovups Ry(to), [Rq(start) + rdx * 2 - lag * bytes]),
                _ => emit!(self.code; vmovups Rx(to), [Rq(start) + rdx - lag * bytes]),
            }
            return Some(());
        }
        emit!(self.code; imul rax, rdx, stride * passes as i32 / STEP as i32);
        for pass in 0..if stride == 0 { 1 } else { passes as i32 } {
            let (into, at) = (if pass == 0 { to } else { take(&mut free)? }, (pass - lag) * stride);
            match bytes {
                4 => emit!(self.code; vpbroadcastd Ry(into), DWORD [Rq(start) + rax + at]),
                8 => emit!(self.code; vbroadcastsd Ry(into), QWORD [Rq(start) + rax + at]),
                _ => emit!(self.code; vbroadcastf128 Ry(into), OWORD [Rq(start) + rax + at]),
            }
            if pass > 0 {
                blend(&mut self.code, to, into, ((1 << (bytes / 4)) - 1) << (pass * bytes / 4));
                free |= 1 << into;
            }
        }
        Some(())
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
            Value::Load { .. } => unreachable!("`load` emits it"),
            Value::Root(from) => emit!(self.code; vsqrtps Ry(to), Ry(register(from))),
            Value::Widen(from) => emit!(self.code; vcvtph2ps Ry(to), Rx(register(from))),
            Value::Narrow(from) => emit!(self.code; vcvtps2ph Rx(to), Ry(register(from)), 0),
            Value::Binary(operation, x, y) => {
                let (x, y) = (register(x), register(y));
                match operation {
                    Binary::Add => emit!(self.code; vaddps Ry(to), Ry(x), Ry(y)),
                    Binary::Subtract => emit!(self.code; vsubps Ry(to), Ry(x), Ry(y)),
                    Binary::Multiply => emit!(self.code; vmulps Ry(to), Ry(x), Ry(y)),
                    Binary::Divide => emit!(self.code; vdivps Ry(to), Ry(x), Ry(y)),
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
