//! A formula as x86 code. Cranelift has neither vectors this wide nor conversions of halves.

#![allow(clippy::useless_conversion, reason = "dynasm converts every register number")]

use super::expression::{Binary, Formula, Value};
use super::{MAX_STREAMS, Probed, VECTOR};
use crate::translation::Executable;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};

/// The register that holds where each stream starts. All but the first four are the caller's.
const STARTS: [u8; MAX_STREAMS] = [8, 9, 10, 11, 3, 5, 12, 13, 14, 15];
const FREE_STARTS: usize = 4;
/// `rdx` counts in these, so that it indexes halves, and doubled, words.
const STEP: usize = VECTOR / 2;

type Starts = [*mut u8; MAX_STREAMS];
/// Takes the streams, the scratch, an index, and a limit or where to put what is probed.
type Routine = unsafe extern "sysv64" fn(*const Starts, *const u8, usize, usize) -> usize;

pub struct Routines {
    code: Executable,
    /// The offset of the loop. The probe comes first.
    run: usize,
}

impl Routines {
    /// `None` if the registers do not suffice.
    pub fn new(formula: &Formula) -> Option<Routines> {
        let mut assembler = VecAssembler::new(0);
        Emitter::enter(&mut assembler, formula, formula.careful_doubt)?.probe()?;
        let run = assembler.offset().0;
        Emitter::enter(&mut assembler, formula, formula.quick_doubt)?.run()?;
        Some(Routines { code: Executable::new(&assembler.finalize().ok()?).ok()?, run })
    }

    /// # Safety
    /// As for the routine at `offset`.
    unsafe fn call(
        &self,
        offset: usize,
        starts: &Starts,
        scratch: &[u8],
        last: [usize; 2],
    ) -> usize {
        // SAFETY: `new` put a routine of this signature there.
        unsafe {
            let routine = std::mem::transmute::<usize, Routine>(self.code.address(offset) as usize);
            routine(starts, scratch.as_ptr(), last[0], last[1])
        }
    }

    /// Computes the vector of that index without storing it, and says whether it is ordinary.
    ///
    /// # Safety
    /// All that the formula loads for that vector must be readable, and the scratch of its size.
    pub unsafe fn probe(
        &self,
        starts: &Starts,
        scratch: &[u8],
        index: usize,
        to: &mut Probed,
    ) -> bool {
        // SAFETY: as the caller promises. It writes only `to`.
        unsafe {
            self.call(0, starts, scratch, [index * STEP, to.as_mut_ptr().expose_provenance()]) == 0
        }
    }

    /// Stores each of `vectors` once the next has proved ordinary, and returns how many it stored.
    ///
    /// # Safety
    /// As for [`Routines::probe`] with each of them, of which there must be at least two. Their
    /// stores must be allowed too.
    pub unsafe fn run(&self, starts: &Starts, scratch: &[u8], vectors: usize) -> usize {
        // SAFETY: as the caller promises.
        unsafe { self.call(self.run, starts, scratch, [0, vectors * STEP]) / STEP - 1 }
    }
}

struct Emitter<'a> {
    code: &'a mut VecAssembler<X64Relocation>,
    formula: &'a Formula,
    streams: usize,
    /// The register of each value that is the same for every vector.
    fixed: Vec<Option<u8>>,
    /// A bit for each register that is not spoken for.
    free: u16,
}

fn take(free: &mut u16) -> Option<u8> {
    let register = Some(free.trailing_zeros() as u8).filter(|_| *free != 0)?;
    *free &= *free - 1;
    Some(register)
}

impl<'a> Emitter<'a> {
    /// Starts a routine, and computes what is fixed.
    fn enter(
        code: &'a mut VecAssembler<X64Relocation>,
        formula: &'a Formula,
        doubt: usize,
    ) -> Option<Self> {
        let loaded = formula.values.iter().filter_map(|value| match value {
            Value::Load { stream, .. } => Some(*stream),
            _ => None,
        });
        let streams = loaded.chain(formula.stores.iter().map(|store| store.0)).max()? + 1;
        for (stream, &register) in STARTS[..streams].iter().enumerate() {
            if stream >= FREE_STARTS {
                dynasm!(code; .arch x64; push Rq(register));
            }
            dynasm!(code; .arch x64; mov Rq(register), [rdi + 8 * stream as i32]);
        }
        let fixed = vec![None; formula.values.len()];
        let mut emitter = Emitter { code, formula, streams, fixed, free: u16::MAX };
        let mut varies = Vec::new();
        for value in &formula.values {
            let loads = matches!(value, Value::Load { .. });
            varies.push(loads || value.operands().any(|operand| varies[operand]));
        }
        let roots =
            [emitter.stored(), formula.probed.clone(), vec![doubt, formula.careful_doubt]].concat();
        let users = emitter.needed(&roots).into_iter().filter(|value| varies[*value]);
        let used = users.flat_map(|value| formula.values[value].operands());
        let wanted: Vec<usize> = used.chain(roots).filter(|value| !varies[*value]).collect();
        for (value, register) in wanted.iter().zip(emitter.compute(&wanted)?) {
            emitter.fixed[*value] = Some(register);
            emitter.free &= !(1 << register);
        }
        Some(emitter)
    }

    fn leave(self) {
        for &register in STARTS[..self.streams].iter().skip(FREE_STARTS).rev() {
            dynasm!(self.code; .arch x64; pop Rq(register));
        }
        dynasm!(self.code; .arch x64; vzeroupper; ret);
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

    /// Emits `roots`, and returns their registers, which stay free for the next call.
    fn compute(&mut self, roots: &[usize]) -> Option<Vec<u8>> {
        let (order, values) = (self.needed(roots), &self.formula.values);
        let (mut registers, mut free) = (self.fixed.clone(), self.free);
        for (position, &index) in order.iter().enumerate() {
            for operand in values[index].operands().filter(|one| self.fixed[*one].is_none()) {
                let mut later =
                    order[position + 1..].iter().flat_map(|user| values[*user].operands());
                if !roots.contains(&operand) && !later.any(|other| other == operand) {
                    free |= 1 << registers[operand]?;
                }
            }
            let to = take(&mut free)?;
            self.value(values[index], to, |operand| registers[operand].expect("it comes earlier"));
            registers[index] = Some(to);
        }
        roots.iter().map(|root| registers[*root]).collect()
    }

    fn value(&mut self, value: Value, to: u8, register: impl Fn(usize) -> u8) {
        macro_rules! emit {
            ($($tokens:tt)*) => { dynasm!(self.code; .arch x64; $($tokens)*) };
        }
        // dynasm 4 misencodes `vcmpps`, and `vbroadcastss` from memory, so neither is used.
        match value {
            Value::Constant(bits) => {
                emit!(mov eax, bits as i32; vmovd Rx(to), eax; vpbroadcastd Ry(to), Rx(to))
            }
            Value::Fixed { offset, bytes: 4 } => {
                emit!(vpbroadcastd Ry(to), DWORD [rsi + offset as i32])
            }
            Value::Fixed { offset, bytes: 8 } => {
                emit!(vbroadcastsd Ry(to), QWORD [rsi + offset as i32])
            }
            Value::Fixed { offset, .. } => {
                emit!(vbroadcastf128 Ry(to), OWORD [rsi + offset as i32])
            }
            Value::Load { stream, back, bytes: VECTOR } => {
                emit!(vmovups Ry(to), [Rq(STARTS[stream]) + rdx * 2 - back as i32])
            }
            Value::Load { stream, back, .. } => {
                emit!(vmovups Rx(to), [Rq(STARTS[stream]) + rdx - back as i32])
            }
            Value::Widen(from) => emit!(vcvtph2ps Ry(to), Rx(register(from))),
            Value::Narrow(from) => emit!(vcvtps2ph Rx(to), Ry(register(from)), 0),
            Value::Binary(operation, x, y) => {
                let (x, y) = (register(x), register(y));
                match operation {
                    Binary::Add => emit!(vaddps Ry(to), Ry(x), Ry(y)),
                    Binary::Subtract => emit!(vsubps Ry(to), Ry(x), Ry(y)),
                    Binary::Multiply => emit!(vmulps Ry(to), Ry(x), Ry(y)),
                    Binary::Min => emit!(vminps Ry(to), Ry(x), Ry(y)),
                    Binary::Max => emit!(vmaxps Ry(to), Ry(x), Ry(y)),
                    Binary::And => emit!(vandps Ry(to), Ry(x), Ry(y)),
                    Binary::Or => emit!(vorps Ry(to), Ry(x), Ry(y)),
                    Binary::Matches => emit!(vcmpeq_uqps Ry(to), Ry(x), Ry(y)),
                    Binary::Differs => emit!(vcmpneq_oqps Ry(to), Ry(x), Ry(y)),
                    Binary::Unordered => emit!(vcmpunordps Ry(to), Ry(x), Ry(y)),
                }
            }
        }
    }

    fn probe(mut self) -> Option<()> {
        let roots = [&[self.formula.careful_doubt][..], &self.formula.probed].concat();
        let registers = self.compute(&roots)?;
        for (offset, &register) in (0..).step_by(VECTOR).zip(&registers[1..]) {
            dynasm!(self.code; .arch x64; vmovups [rcx + offset], Ry(register));
        }
        dynasm!(self.code; .arch x64; xor eax, eax; vtestps Ry(registers[0]), Ry(registers[0]); setnz al);
        self.leave();
        Some(())
    }

    fn run(mut self) -> Option<()> {
        let stores = self.formula.stores.iter();
        let waiting = stores.map(|_| take(&mut self.free)).collect::<Option<Vec<u8>>>()?;
        let [quick, careful, done] = [(); 3].map(|()| self.code.new_dynamic_label());
        let first = self.compute(&self.stored())?;
        self.keep(&waiting, &first);
        dynasm!(self.code; .arch x64; .align 32);
        let Formula { quick_doubt, careful_doubt, .. } = *self.formula;
        for (label, doubt, otherwise) in
            [(quick, quick_doubt, careful), (careful, careful_doubt, done)]
        {
            dynasm!(self.code; .arch x64; =>label);
            let registers = self.compute(&[vec![doubt], self.stored()].concat())?;
            dynasm!(self.code; .arch x64; vtestps Ry(registers[0]), Ry(registers[0]); jnz =>otherwise);
            for (&(stream, _, bytes), &from) in self.formula.stores.iter().zip(&waiting) {
                let (start, back) = (STARTS[stream], bytes as i32);
                match bytes {
                    VECTOR => {
                        dynasm!(self.code; .arch x64; vmovups [Rq(start) + rdx * 2 - back], Ry(from))
                    }
                    _ => dynasm!(self.code; .arch x64; vmovups [Rq(start) + rdx - back], Rx(from)),
                }
            }
            self.keep(&waiting, &registers[1..]);
            dynasm!(self.code; .arch x64; cmp rdx, rcx; jb =>quick; jmp =>done);
        }
        dynasm!(self.code; .arch x64; =>done; mov rax, rdx);
        self.leave();
        Some(())
    }

    /// Moves on to the next vector, with the results of this one waiting to be stored.
    fn keep(&mut self, waiting: &[u8], results: &[u8]) {
        for (&to, &from) in waiting.iter().zip(results) {
            dynasm!(self.code; .arch x64; vmovaps Ry(to), Ry(from));
        }
        dynasm!(self.code; .arch x64; add rdx, STEP as i32);
    }
}
