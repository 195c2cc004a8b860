//! A formula as x86 code. Cranelift has neither vectors this wide nor conversions of halves.

use super::formula::{Column, Formula, LAST_PASS};
use super::registers::Emitter;
use super::streams::Tracks;
use crate::assembler::emit;
use crate::float_mode::{FLUSHING, FLUSHING_OPERANDS};
use crate::widen::addresses::Addresses;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use std::sync::atomic::AtomicBool;
use tremula_tile::{FloatUnit, Thread};

/// A frame of less than a page cannot step over the guard of the stack.
const FRAME: i32 = 3968;
/// The values that are set aside start at the last cache line up to this offset.
const FIRST_ASIDE: i32 = 128;
/// The word of the frame through which the host's mode and flags pass.
const MODE: i32 = 4;

/// The host's flag for an underflow.
const UNDERFLOW: i32 = 0x10;

/// How a loop chooses between its two routines. The one that flushes has more to do for each product, but
/// Intel's processors take fifty times as long to make a denormal.
#[derive(Clone, Copy)]
pub struct Choice {
    /// Whether its last run underflowed. It lives as long as the routines.
    pub hint: *const AtomicBool,
    /// The address of the routine that flushes, unless this is it or there is none.
    pub flushing: Option<u64>,
}

/// The code of a [routine](super::Fused::routine) and where it starts, or `None` if the registers do not
/// suffice. It refuses addresses below `floor`, and a thread with any of the bits `modes` in its `$FP_CTL`.
pub fn routine(
    formula: &Formula,
    (addresses, tracks): (&Addresses, &Tracks),
    floor: u32,
    modes: u32,
    choice: Choice,
) -> Option<(Vec<u8>, usize)> {
    let (mut emitter, passes) = (Emitter::new(formula), formula.passes as i32);
    let code = &mut emitter.encoder.code;
    let (start, refused) = (code.offset().0, code.new_dynamic_label());
    let hint = choice.hint.expose_provenance() as i64;
    if let Some(flushing) = choice.flushing {
        emit!(code
            ; mov rax, QWORD hint; cmp BYTE [rax], 0; je >usual
            ; mov rax, QWORD flushing as i64; jmp rax; usual:
        );
    }
    let mode = if formula.flushes { FLUSHING } else { FLUSHING_OPERANDS };
    tracks.saved().for_each(|register| emit!(code; push Rq(register)));
    emit!(code
        ; sub rsp, FRAME
        ; test DWORD [rsi + offset_of!(Thread, unit.control) as i32], modes as i32; jnz =>refused
        ; mov DWORD [rsp + MODE], mode as i32; vldmxcsr [rsp + MODE]
    );
    tracks.locate(code, addresses, floor, refused);
    emit!(code
        ; lea rdi, [rsp + FIRST_ASIDE]; and rdi, -64
        ; lea edx, [rcx - 1]; mov eax, edx; shr edx, passes.ilog2() as i8
        ; and eax, passes - 1; mov [rsp + LAST_PASS.1], eax
    );
    emitter.all_but_the_last(tracks, refused)?;
    emitter.last(refused);
    (emitter.most_aside as i32 <= FRAME - FIRST_ASIDE).then_some(())?;

    let mut code = emitter.encoder.code;
    if formula.flushes || choice.flushing.is_some() {
        emit!(code
            ; test DWORD [rsp + MODE], UNDERFLOW; setnz dl
            ; mov rax, QWORD hint; cmp [rax], dl; je >same; mov [rax], dl; same:
        );
    }
    super::streams::advance(&mut code, addresses);
    #[cfg(test)]
    emit!(code; mov rax, QWORD crate::widen::tests::FUSED.as_ptr() as i64; mov BYTE [rax], 1);
    emit!(code
        ; mov eax, ecx
        ; leave:; mov DWORD [rsp + MODE], FLUSHING as i32; vldmxcsr [rsp + MODE]; add rsp, FRAME
    );
    tracks.saved().rev().for_each(|register| emit!(code; pop Rq(register)));
    emit!(code; vzeroupper; ret; =>refused; xor eax, eax; jmp <leave);
    Some((code.finalize().ok()?, start))
}

impl Emitter<'_> {
    /// The flags that each vector raises anew.
    fn varying_effects(&self) -> Vec<usize> {
        self.formula.effects.iter().copied().filter(|value| self.formula.varies[*value]).collect()
    }

    /// Emits what is the same for every vector, and then a loop over `edx` of them.
    fn all_but_the_last(&mut self, tracks: &Tracks, refused: DynamicLabel) -> Option<()> {
        let Formula { effects, conditions, carried, stores, varies, .. } = self.formula;
        let stored = stores.iter().flat_map(|store| [Some(store.value), store.mask]).flatten();
        let kept = Vec::from_iter(stored.chain(carried.iter().map(|one| one.next)));
        let varying = self.varying_effects();
        let invariants = self.invariants(&[&kept[..], &varying].concat());

        let fixed = Vec::from_iter(effects.iter().copied().filter(|value| !varies[*value]));
        let firsts = carried.iter().map(|one| one.first).chain(conditions.iter().map(|one| one.0));
        self.compute(&fixed, &Vec::from_iter(firsts.chain(invariants.iter().copied())));
        for &(condition, bytes) in conditions {
            self.test(condition, bytes);
            emit!(self.encoder.code; jnz =>refused);
        }
        self.pin(&invariants)?;

        emit!(self.encoder.code; test edx, edx; jz >last; again:);
        self.optionally(|emitter| {
            emitter.compute(&varying, &kept);
            stores.iter().for_each(|store| emitter.store(store));
            emitter.carry();
        });
        tracks.step(&mut self.encoder.code);
        emit!(self.encoder.code; dec edx; jnz <again; last:);
        Some(())
    }

    /// Emits the last vector, and gives the thread its flags and what its last pass leaves.
    fn last(&mut self, refused: DynamicLabel) {
        let Formula { stores, finals, is_fussy, .. } = self.formula;
        let stored = stores.iter().flat_map(|store| [store.value, store.last_mask]);
        let kept = Vec::from_iter(stored.chain(finals.iter().map(|one| one.1.value)));
        self.is_last = true;
        self.compute(&self.varying_effects(), &kept);
        stores.iter().for_each(|store| self.store(store));
        let places = Vec::from_iter(finals.iter().map(|one| self.on_stack(one.1.value)));

        // The host has a flag for denormals between the first two of a tile's.
        let code = &mut self.encoder.code;
        emit!(code
            ; vstmxcsr [rsp + MODE]; mov eax, [rsp + MODE]; mov edx, eax
            ; shr edx, 1; and edx, (FloatUnit::DIVIDE_BY_ZERO | FloatUnit::OVERFLOW) as i32
            ; and eax, FloatUnit::INVALID as i32; or eax, edx
        );
        match is_fussy {
            true => emit!(code; jnz =>refused),
            false => emit!(code; or [rsi + offset_of!(Thread, unit.status) as i32], eax),
        }
        emit!(code; mov edx, [rsp + LAST_PASS.1]);
        for (&((to, at), Column { first, stride, .. }), (from, offset)) in finals.iter().zip(places)
        {
            emit!(code
                ; imul rax, rdx, 4 * stride as i32
                ; mov eax, [Rq(from) + rax + offset + 4 * first as i32]; mov [Rq(to) + at], eax
            );
        }
    }
}
