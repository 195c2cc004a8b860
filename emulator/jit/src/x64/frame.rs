//! Where guest state lives while translated code runs, and the routines that put it there.
//!
//! `rax` and `rcx` are spare, and so are the vector registers from 8 on. `r14` is the budget and
//! `r15` is where address zero would be. `rsp` is the same throughout, and points at the frame.

use super::{Assembler, emit};
use crate::abi::{Call, Exit, offset_of_register};
use crate::float_mode::{DEFAULT, FLUSHING};
use crate::translation::Executable;
use dynasmrt::{DynasmApi, DynasmLabelApi};
use std::mem::offset_of;
use std::sync::LazyLock;
use tremula_tile::Thread;

pub const RAX: u8 = 0;
pub const RCX: u8 = 1;

/// The frame. Its first word takes the return address of a guest call.
pub const TABLE: i8 = 8;
pub const THREAD: i8 = 16;
pub const CALL: i8 = 24;
/// The budget after the `rpt` that is running.
pub const LAST_BUDGET: i8 = 32;
/// The arguments of [`Runtime::suspend`].
pub const ARGUMENTS: [i8; 3] = [40, 48, 56];
/// `$m10`, `$m12` and `$m13`.
const REGISTERS: [i8; 3] = [64, 68, 72];
/// The three packed addresses of the current group.
pub const ADDRESSES: [i8; 3] = [76, 80, 84];
/// What an aux instruction's results held before it.
pub const REPLACED: [i8; 4] = [88, 92, 96, 100];
/// [`Call::marks`]
pub const MARKS: i8 = 104;
/// With the return address and six saved registers, this aligns the stack to 16 bytes.
const BYTES: i8 = 120;

/// An entry's first bytes charge a jump to it, and may yield. What follows does neither.
pub const LANDING_BYTES: usize = 10;

/// Where a word is to be had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Word {
    Host(u8),
    Frame(i8),
    /// The first lane of a vector register. The others hold anything.
    Vector(u8),
    Constant(u32),
}

/// Where guest register `register` lives.
pub fn home(register: usize) -> Word {
    match register {
        0..10 => Word::Host([2, 3, 5, 6, 7, 8, 9, 10, 11, 12][register]),
        10 => Word::Frame(REGISTERS[0]),
        11 => Word::Host(13),
        12 | 13 => Word::Frame(REGISTERS[register - 11]),
        16..24 => Word::Vector((register - Thread::AUX) as u8),
        _ => Word::Constant(0),
    }
}

/// The routines that all translations share.
pub struct Runtime {
    code: Executable,
    offsets: [usize; 4],
}

impl Runtime {
    /// `None` if this host cannot run these translations.
    pub fn of_host() -> Option<&'static Runtime> {
        static RUNTIME: LazyLock<Option<Runtime>> = LazyLock::new(|| {
            let is_able = crate::vector::avx_bytes().is_some()
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("lzcnt");
            is_able.then(Runtime::new)?.ok()
        });
        RUNTIME.as_ref()
    }

    fn new() -> Result<Runtime, Box<dyn std::error::Error>> {
        let mut code = Assembler::new(0);
        enter(&mut code);
        let offsets = [vacant, leave, suspend, suspend_flushing].map(|routine| {
            let offset = code.offset().0;
            routine(&mut code);
            offset
        });
        emit!(code; .align 4; ->default:; .u32 DEFAULT; ->flushing:; .u32 FLUSHING);
        Ok(Runtime { code: Executable::new(&code.finalize()?)?, offsets })
    }

    fn address(&self, routine: usize) -> u64 {
        self.code.address(self.offsets[routine])
    }

    /// A function like Cranelift's, whose last argument is the table of entries, and whose entry point
    /// is an address.
    #[inline]
    pub fn enter(&self) -> u64 {
        self.code.address(0)
    }

    /// The entry of code that has no translation. Like any, it takes the guest's address in `ecx`.
    pub fn vacant(&self) -> u64 {
        self.address(0)
    }

    /// Returns to the engine with the status in `ecx`.
    pub fn leave(&self) -> u64 {
        self.address(1)
    }

    /// Calls the C function in `rcx` with the [`Call`] and [`ARGUMENTS`], while
    /// the thread holds the registers. It keeps `rax`, and returns the result in `rcx`.
    pub fn suspend(&self) -> u64 {
        self.address(2)
    }

    /// The same for machine code, which runs with the host still flushing denormals.
    pub fn suspend_flushing(&self) -> u64 {
        self.address(3)
    }
}

/// Moves `registers` between the thread at `rax` and their homes, with the frame at `rsp + depth`.
/// It spoils `xmm15`.
fn transfer(code: &mut Assembler, registers: u32, depth: i8, to_thread: bool) {
    for register in tremula_isa::members(registers) {
        let at = offset_of_register(register);
        match (home(register), to_thread) {
            (Word::Host(host), true) => emit!(code; mov [rax + at], Rd(host)),
            (Word::Host(host), false) => emit!(code; mov Rd(host), [rax + at]),
            (Word::Vector(host), true) => emit!(code; vmovss [rax + at], Rx(host)),
            (Word::Vector(host), false) => emit!(code; vmovss Rx(host), [rax + at]),
            (Word::Frame(slot), true) => {
                emit!(code; vmovss xmm15, [BYTE rsp + slot + depth]; vmovss [rax + at], xmm15)
            }
            (Word::Frame(slot), false) => {
                emit!(code; vmovss xmm15, [rax + at]; vmovss [BYTE rsp + slot + depth], xmm15)
            }
            (Word::Constant(_), _) => {}
        }
    }
}

fn enter(code: &mut Assembler) {
    emit!(code
        ; push rbx; push rbp; push r12; push r13; push r14; push r15
        ; sub rsp, BYTE BYTES
        ; mov [BYTE rsp + CALL], rdi; mov [BYTE rsp + THREAD], rsi; mov [BYTE rsp + TABLE], r9
        ; mov rax, [rdi + offset_of!(Call, marks) as i32]; mov [BYTE rsp + MARKS], rax
        ; mov rax, rsi; mov r15, rdx; mov r14, r8
    );
    transfer(code, crate::region::READABLE, 0, false);
    emit!(code; jmp rcx);
}

fn vacant(code: &mut Assembler) {
    let start = code.offset().0;
    emit!(code; jmp ->leave);
    code.extend(vec![0xcc; start + LANDING_BYTES - code.offset().0]);
    emit!(code; or ecx, BYTE Exit::Continue as i8);
}

fn leave(code: &mut Assembler) {
    emit!(code; ->leave:; mov rax, [BYTE rsp + THREAD]);
    transfer(code, Thread::WRITABLE, 0, true);
    emit!(code
        ; mov eax, ecx; mov rdx, r14
        ; add rsp, BYTE BYTES
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx
        ; ret
    );
}

fn suspend(code: &mut Assembler) {
    around(code, |code| emit!(code; vldmxcsr [->default]; call rax; vldmxcsr [->flushing]));
}

fn suspend_flushing(code: &mut Assembler) {
    around(code, |code| emit!(code; call rax));
}

fn around(code: &mut Assembler, call: fn(&mut Assembler)) {
    // The return address and `rax` lie below the frame.
    const DEPTH: i8 = 16;
    emit!(code; push rax; mov rax, [BYTE rsp + THREAD + DEPTH]);
    transfer(code, Thread::WRITABLE, DEPTH, true);
    emit!(code
        ; mov rax, rcx
        ; mov rdi, [BYTE rsp + CALL + DEPTH]
        ; mov rsi, [BYTE rsp + ARGUMENTS[0] + DEPTH]
        ; mov rdx, [BYTE rsp + ARGUMENTS[1] + DEPTH]
        ; mov rcx, [BYTE rsp + ARGUMENTS[2] + DEPTH]
    );
    call(code);
    emit!(code; mov rcx, rax; mov rax, [BYTE rsp + THREAD + DEPTH]);
    transfer(code, Thread::WRITABLE, DEPTH, false);
    emit!(code; pop rax; ret);
}
