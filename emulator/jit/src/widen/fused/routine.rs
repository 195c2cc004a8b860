//! A formula as x86 code. Cranelift has neither vectors this wide nor conversions of halves.

use super::formula::{Formula, Held};
use super::streams::{self, FREE_STARTS, STARTS};
use super::vectors::Emitter;
use super::{STEP, VECTOR};
use crate::abi::{offset_of_accumulator, offset_of_register};
use crate::assembler::emit;
use crate::widen::addresses::Addresses;
use crate::widen::graph::ACCUMULATORS;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use tremula_tile::Thread;

/// The code of a [routine](super::Fused::routine), or `None` if the registers do not suffice. It refuses
/// addresses below `floor`, and a thread with any of the bits `modes` in its `$FP_CTL`.
pub fn routine(
    formula: &Formula,
    addresses: &Addresses,
    floor: u32,
    modes: u32,
) -> Option<Vec<u8>> {
    let starts = STARTS.get(..addresses.streams.len())?;
    let saved = starts.get(FREE_STARTS..).unwrap_or_default();
    let attempt = |hoists: bool| {
        let mut emitter = Emitter::new(formula, addresses);
        // A frame of less than a page cannot step over the guard of the stack.
        let frame = Some(emitter.frame()).filter(|frame| *frame < 4096)?;
        let (shift, code) = (emitter.shift(), &mut emitter.code);
        let (refused, done) = (code.new_dynamic_label(), code.new_dynamic_label());
        saved.iter().for_each(|&register| emit!(code; push Rq(register)));
        emit!(code
            ; sub rsp, frame
            ; test DWORD [rsi + offset_of!(Thread, unit.control) as i32], modes as i32; jnz =>refused
            ; cmp rcx, formula.fewest_passes() as i32; jb =>refused
        );
        streams::locate(code, addresses, (floor, &formula.loads), refused)?;
        starts.iter().for_each(|&start| emit!(code; add Rq(start), rdx));
        emit!(code; sub rcx, formula.passes as i32; shl rcx, shift; mov rdx, rcx);
        if hoists {
            emitter.hoist()?;
        }
        emitter.body(refused, done)?;

        let mut code = emitter.code;
        emit!(code; =>done; shr rdx, shift; jz =>refused);
        streams::advance(&mut code, addresses);
        emit!(code; mov eax, edx; leave:; add rsp, frame);
        saved.iter().rev().for_each(|&register| emit!(code; pop Rq(register)));
        emit!(code; vzeroupper; ret; =>refused; xor eax, eax; jmp <leave);
        code.finalize().ok()
    };
    attempt(true).or_else(|| attempt(false))
}

/// Where the thread holds a running sum.
fn offset_of_slot(slot: usize) -> i32 {
    match slot.checked_sub(ACCUMULATORS) {
        Some(index) => offset_of_accumulator(index),
        None => offset_of_register(slot),
    }
}

impl Emitter<'_> {
    /// From passes to the count in `rdx`.
    fn shift(&self) -> i8 {
        (STEP / self.formula.passes).ilog2() as i8
    }

    fn body(&mut self, refused: DynamicLabel, done: DynamicLabel) -> Option<()> {
        let Formula { carried, finals, sums, quick_guard, careful_guard, .. } = self.formula;
        let (values, terms) =
            (|held: &[Held]| Vec::from_iter(held.iter().map(|held| held.value)), self.terms());
        let needed = [values(finals), self.stored(), terms.clone()].concat();
        let guard = self.compute(&[self.formula.final_guard], &needed, true)?[0];
        emit!(self.code; vtestps Ry(guard), Ry(guard); jnz =>refused; xor edx, edx);

        let (waiting, totals) =
            (self.reserve(self.formula.stores.len())?, self.reserve(sums.len())?);
        for (sum, &total) in sums.iter().zip(&totals) {
            emit!(self.code; vmovss Rx(total), [rsi + offset_of_slot(sum.slot)]);
        }
        let first =
            self.tested(*careful_guard, &[values(carried), terms.clone()].concat(), refused)?;
        for &Held { value, offset, register } in carried {
            let at = self.aside(value, false) + offset as i32;
            emit!(self.code; mov eax, [rsp + at]; cmp eax, [rsi + offset_of_register(register)]; jne =>refused);
        }
        let [quick, careful, ended, stopped] = [(); 4].map(|()| self.code.new_dynamic_label());
        self.keep(&waiting, &first, &totals);
        emit!(self.code; cmp rdx, rcx; jae =>ended);
        let stop = if sums.is_empty() { stopped } else { refused };
        for (label, guard, otherwise) in
            [(quick, quick_guard, careful), (careful, careful_guard, stop)]
        {
            emit!(self.code; =>label);
            let results = self.tested(*guard, &terms, otherwise)?;
            self.store(&waiting);
            self.keep(&waiting, &results, &totals);
            emit!(self.code; cmp rdx, rcx; jb =>quick; jmp =>ended);
        }

        emit!(self.code; =>stopped; sub rdx, STEP as i32);
        self.compute(&[], &values(carried), false)?;
        self.give(carried, false, done);

        emit!(self.code; =>ended);
        self.store(&waiting);
        self.finish_sums(&totals, refused)?;
        emit!(self.code; lea rdx, [rcx + STEP as i32]);
        for (value, &to) in self.stored().into_iter().zip(&waiting) {
            let at = self.aside(value, true);
            emit!(self.code; vmovups Ry(to), [rsp + at]);
        }
        self.store(&waiting);
        self.give(finals, true, done);
        Some(())
    }

    /// Adds the terms of one pass of a vector.
    fn add(&mut self, totals: &[u8], pass: usize, is_last: bool) {
        for (sum, &total) in self.formula.sums.iter().zip(totals) {
            for &(value, offset, bytes) in &sum.terms {
                let at = self.aside(value, is_last) + (pass * bytes + offset) as i32;
                emit!(self.code; vaddss Rx(total), Rx(total), [rsp + at]);
            }
        }
    }

    /// Adds the passes that only the last vector has, and gives the thread the totals. An infinity
    /// or a NaN survives a sum, so only those are tested.
    fn finish_sums(&mut self, totals: &[u8], refused: DynamicLabel) -> Option<()> {
        if totals.is_empty() {
            return Some(());
        }
        emit!(self.code; sub rdx, rcx);
        for pass in 0..self.formula.passes {
            let overlapped = (pass << self.shift()) as i32;
            emit!(self.code; cmp edx, overlapped; ja >added);
            self.add(totals, pass, true);
            emit!(self.code; added:);
        }
        let spare = self.reserve(1)?[0];
        for &total in totals {
            emit!(self.code; vsubss Rx(spare), Rx(total), Rx(total); vucomiss Rx(spare), Rx(spare); jp =>refused);
        }
        for (sum, &total) in self.formula.sums.iter().zip(totals) {
            for &slot in sum.copies.iter().chain([&sum.slot]) {
                emit!(self.code; vmovss [rsi + offset_of_slot(slot)], Rx(total));
            }
        }
        Some(())
    }

    /// Emits the stored values, and goes to `otherwise` unless `guard` is clear.
    fn tested(
        &mut self,
        guard: usize,
        spilt: &[usize],
        otherwise: DynamicLabel,
    ) -> Option<Vec<u8>> {
        let mut registers = self.compute(&[self.stored(), vec![guard]].concat(), spilt, false)?;
        let guard = registers.pop()?;
        emit!(self.code; vtestps Ry(guard), Ry(guard); jnz =>otherwise);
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

    /// Moves on to the next vector, with the results of this one summed or waiting to be stored.
    fn keep(&mut self, waiting: &[u8], results: &[u8], totals: &[u8]) {
        (0..self.formula.passes).for_each(|pass| self.add(totals, pass, false));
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
}
