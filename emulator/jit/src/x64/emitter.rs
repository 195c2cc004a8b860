//! The state of translated code: what is known of the registers, the budget, and the ways out.

use super::frame::{self, RAX, Runtime, Word, home};
use super::{Assembler, emit};
use crate::abi::Exit;
use crate::bounds::Window;
use crate::region::Source;
use crate::translation::Kept;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use std::collections::BTreeMap;
use tremula_isa::Instruction;
use tremula_tile::Thread;

/// A condition of the host's flags, by its number in the instructions that test it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Condition(u8);

impl Condition {
    pub const BELOW: Condition = Condition(2);
    pub const EQUAL: Condition = Condition(4);
    pub const SIGN: Condition = Condition(8);
    pub const LESS: Condition = Condition(12);
}

impl std::ops::Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        Condition(self.0 ^ 1)
    }
}

/// What holds at a point of the code.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    /// Cycles spent since the budget was last lowered.
    pub unpaid: i32,
    pub windows: [Option<Window>; Thread::AUX],
    /// A register that is other than zero exactly if the host's flags meet this condition.
    pub flags: Option<(usize, Condition)>,
    /// The value of the link register.
    pub link: Option<u32>,
}

type Cold<'a> = Box<dyn FnOnce(&mut Emitter<'a>) + 'a>;

pub struct Emitter<'a> {
    pub code: Assembler,
    pub source: &'a Source<'a>,
    pub stepwise: bool,
    pub known: Facts,
    /// In the body of a `rpt`: the way out of it, and the cycles of a pass. `r14` then counts passes.
    pub repeating: Option<(DynamicLabel, i32)>,
    /// The address of the current group.
    pub pc: u32,
    fallback: Option<DynamicLabel>,
    /// Rare paths, which go after all others.
    cold: Vec<(DynamicLabel, Cold<'a>)>,
    constants: BTreeMap<Vec<u32>, DynamicLabel>,
    pub kept: Kept,
}

impl<'a> Emitter<'a> {
    pub fn new(source: &'a Source<'a>, stepwise: bool) -> Self {
        let (known, cold, constants, kept) = Default::default();
        let (code, repeating, fallback) = (Assembler::new(0), None, None);
        Emitter { code, source, stepwise, known, repeating, pc: 0, fallback, cold, constants, kept }
    }

    pub fn finish(mut self, runtime: &Runtime) -> (Assembler, Kept) {
        while let Some((label, path)) = self.cold.pop() {
            emit!(self.code; =>label);
            path(&mut self);
        }
        emit!(self.code
            ; ->spent:; or ecx, BYTE Exit::Yield as i8
            ; ->leave:; jmp QWORD [->to_leave]
            ; .align 16
            ; ->to_leave:; .u64 runtime.leave()
            ; ->suspend:; .u64 runtime.suspend()
            ; ->suspend_flushing:; .u64 runtime.suspend_flushing()
        );
        emit!(self.code; .align 16);
        for (words, label) in self.constants {
            emit!(self.code; =>label);
            self.code.extend(bytemuck::cast_slice::<_, u8>(&words));
        }
        (self.code, self.kept)
    }

    pub fn label(&mut self) -> DynamicLabel {
        self.code.new_dynamic_label()
    }

    /// The start of `path`, which is emitted later and must not fall through.
    pub fn cold(&mut self, path: impl FnOnce(&mut Self) + 'a) -> DynamicLabel {
        let label = self.label();
        self.cold.push((label, Box::new(path)));
        label
    }

    /// Where `words` lie, aligned to 16 bytes. They are a multiple of four.
    pub fn constant<const N: usize>(&mut self, words: [u32; N]) -> DynamicLabel {
        *self.constants.entry(words.into()).or_insert_with(|| self.code.new_dynamic_label())
    }

    /// Calls `function` as [`Runtime::suspend`] does.
    pub fn suspend(&mut self, function: *const ()) {
        emit!(self.code; mov rcx, QWORD function.expose_provenance() as i64; call QWORD [->suspend]);
    }

    /// The same, with `first` as the first of the arguments in the frame.
    pub fn suspend_with<T>(&mut self, function: *const (), first: *const T) {
        emit!(self.code
            ; mov rcx, QWORD first.expose_provenance() as i64
            ; mov [BYTE rsp + frame::ARGUMENTS[0]], rcx
        );
        self.suspend(function);
    }

    pub fn begin_group(&mut self, pc: u32) {
        (self.pc, self.fallback) = (pc, None);
    }

    /// The path that leaves the current group to the interpreter.
    pub fn fallback(&mut self) -> DynamicLabel {
        let (status, unpaid, repeating) =
            (self.pc | Exit::Interpret as u32, self.known.unpaid, self.repeating);
        let label = self.fallback.unwrap_or_else(|| {
            self.cold(move |emitter| {
                emit!(emitter.code; mov ecx, status as i32);
                match repeating {
                    Some((way_out, _)) => emit!(emitter.code; mov eax, unpaid; jmp =>way_out),
                    None => emit!(emitter.code; sub r14, unpaid; jmp ->leave),
                }
            })
        });
        *self.fallback.insert(label)
    }

    pub fn jump_if(&mut self, condition: Condition, to: DynamicLabel) {
        match (condition.0 & !1, condition.0 & 1 != 0) {
            (2, false) => emit!(self.code; jb =>to),
            (2, true) => emit!(self.code; jae =>to),
            (4, false) => emit!(self.code; je =>to),
            (4, true) => emit!(self.code; jne =>to),
            (8, false) => emit!(self.code; js =>to),
            (8, true) => emit!(self.code; jns =>to),
            (_, false) => emit!(self.code; jl =>to),
            (_, true) => emit!(self.code; jge =>to),
        }
    }

    /// Takes `cycles` off the budget, and keeps the flags.
    pub fn charge(&mut self, cycles: i32) {
        match i8::try_from(-cycles) {
            Ok(0) => {}
            Ok(less) => emit!(self.code; lea r14, [BYTE r14 + less]),
            Err(_) => emit!(self.code; lea r14, [r14 - cycles]),
        }
    }

    /// Word `lane` of operand `index`, which is not a broadcast.
    pub fn word(&self, instruction: &Instruction, index: usize, lane: usize) -> Word {
        match instruction.form.operands[index].kind.registers() {
            0 => Word::Constant(instruction.values[index]),
            _ => home(instruction.register(index) + lane),
        }
    }

    /// Keeps the flags, as do the next three.
    pub fn load(&mut self, to: u8, word: Word) {
        match word {
            Word::Host(from) if from == to => {}
            Word::Host(from) => emit!(self.code; mov Rd(to), Rd(from)),
            Word::Frame(slot) => emit!(self.code; mov Rd(to), [BYTE rsp + slot]),
            Word::Vector(from) => emit!(self.code; vmovd Rd(to), Rx(from)),
            Word::Constant(bits) => emit!(self.code; mov Rd(to), bits as i32),
        }
    }

    /// The host register that has `word`, which is `spare` unless another does.
    pub fn held(&mut self, word: Word, spare: u8) -> u8 {
        let host = if let Word::Host(host) = word { host } else { spare };
        self.load(host, word);
        host
    }

    /// `to = from + offset`
    pub fn add(&mut self, to: u8, from: u8, offset: i32) {
        match i8::try_from(offset) {
            Ok(0) => self.load(to, Word::Host(from)),
            Ok(near) => emit!(self.code; lea Rd(to), [BYTE Rq(from) + near]),
            Err(_) => emit!(self.code; lea Rd(to), [Rq(from) + offset]),
        }
    }

    /// Gives the `$m` register `register` what the host's `from` holds.
    pub fn write(&mut self, register: usize, from: u8) {
        if !Thread::keeps(register) {
            return;
        }
        match home(register) {
            Word::Host(to) => self.load(to, Word::Host(from)),
            Word::Frame(slot) => emit!(self.code; mov [BYTE rsp + slot], Rd(from)),
            _ => unreachable!("it is a writable main register"),
        }
        self.forget(1 << register);
    }

    pub fn forget(&mut self, registers: u32) {
        let known = &mut self.known;
        tremula_isa::members(registers & 0xffff).for_each(|one| known.windows[one] = None);
        known.flags = known.flags.filter(|flags| registers >> flags.0 & 1 == 0);
        known.link =
            known.link.filter(|_| registers >> tremula_isa::access::LINK_REGISTER & 1 == 0);
    }
}

/// The best host register in which to compute a new value of the `$m` register `register`.
pub fn target(register: usize) -> u8 {
    if let Word::Host(host) = home(register) { host } else { RAX }
}
