//! Integer operations of the main pipeline. None can fail.

use super::auxiliary::RESULTS;
use super::emit;
use super::emitter::{Condition, Emitter, target};
use super::frame::{RAX, RCX, THREAD, Word};
use crate::bounds::Window;
use dynasmrt::DynasmApi;
use std::mem::offset_of;
use tremula_isa::access::LINK_REGISTER;
use tremula_isa::{Instruction, Op};
use tremula_tile::Thread;

const ZERO: Word = Word::Constant(0);

impl Emitter<'_> {
    pub fn integer(&mut self, main: &Instruction) {
        use Op::*;
        let (op, register, last) = (main.op(), main.register(0), main.form.operands.len() - 1);
        let (x, y, to) = (self.word(main, 1, 0), self.word(main, last, 0), target(register));
        if !Thread::keeps(register) {
            return;
        }
        match (op, x, y) {
            (Setzi | Atom, word, _) | (Or | Add, word, ZERO) | (Or | Add, ZERO, word) => {
                return self.copy(register, word);
            }
            (Add, _, Word::Constant(offset)) => {
                let from = self.held(x, RAX);
                self.add(to, from, offset as i32);
                return self.write(register, to);
            }
            (Add, ..) => {
                let (x, y) = (self.held(x, RAX), self.held(y, RCX));
                emit!(self.code; lea Rd(to), [BYTE Rq(x) + Rq(y) + 0]);
                return self.write(register, to);
            }
            (Cmpeq, ..) => return self.compare(register, [x, y], Condition::EQUAL),
            (Cmpne, ..) => return self.compare(register, [x, y], !Condition::EQUAL),
            (Cmpslt, ..) => return self.compare(register, [x, y], Condition::LESS),
            (Cmpult, ..) => return self.compare(register, [x, y], Condition::BELOW),
            _ => self.known.flags = None,
        }
        let result = match op {
            Sub | And | Or | Xor | Mul | Andc | Xnor | Min | Max => self.binary(op, to, [x, y]),
            Shl | Shr | Shrs => self.shift(op, to, [x, y]),
            Movz => {
                self.load(to, self.word(main, 0, 0));
                let tested = self.held(x, RCX);
                emit!(self.code; test Rd(tested), Rd(tested));
                let y = self.held(y, RCX);
                emit!(self.code; cmovnz Rd(to), Rd(y));
                to
            }
            Clz | Popc | Abs | Cms | Bitrev8 => self.unary(op, x),
            Get => {
                let id = offset_of!(Thread, id) as i32;
                emit!(self.code; mov rax, [BYTE rsp + THREAD]; mov Rd(to), [rax + id]);
                to
            }
            _ => {
                // The aux half of the bundle has its results in the registers below this one.
                let result = RESULTS + 4;
                assert!(self.permute(main, result), "`handles` lists only what is translated");
                self.load(to, Word::Vector(result));
                to
            }
        };
        self.write(register, result);
    }

    /// Keeps the flags, and what is known of the value.
    pub fn copy(&mut self, register: usize, word: Word) {
        let is_home = |other: &usize| super::frame::home(*other) == word;
        let window = match word {
            Word::Constant(address) => Window::at(address, self.source.code.data_floor()),
            _ => (0..Thread::AUX).find(is_home).and_then(|from| self.known.windows[from]),
        };
        let from = self.held(word, target(register));
        self.write(register, from);
        if Thread::keeps(register) {
            self.known.windows[register] = window;
        }
        if let (LINK_REGISTER, Word::Constant(link)) = (register, word) {
            self.known.link = Some(link);
        }
    }

    fn compare(&mut self, register: usize, [x, y]: [Word; 2], condition: Condition) {
        let (x, y) = match y {
            Word::Constant(_) => (self.held(x, RAX), y),
            _ => (self.held(x, RAX), Word::Host(self.held(y, RCX))),
        };
        // Clearing the result first saves widening it.
        let is_free = |host: &u8| *host != x && Word::Host(*host) != y;
        let cleared = [target(register), RAX, RCX].into_iter().find(is_free);
        cleared.inspect(|&to| emit!(self.code; xor Rd(to), Rd(to)));
        match y {
            Word::Host(y) => emit!(self.code; cmp Rd(x), Rd(y)),
            Word::Constant(y) => emit!(self.code; cmp Rd(x), y as i32),
            _ => unreachable!("it was just loaded"),
        }
        let to = cleared.unwrap_or(RAX);
        match condition {
            Condition::EQUAL => emit!(self.code; sete Rb(to)),
            Condition::LESS => emit!(self.code; setl Rb(to)),
            Condition::BELOW => emit!(self.code; setb Rb(to)),
            _ => emit!(self.code; setne Rb(to)),
        }
        if cleared.is_none() {
            emit!(self.code; movzx eax, al);
        }
        self.write(register, to);
        self.known.flags = Some((register, condition));
    }

    /// Returns the register that has the result, which is `to` if that can be.
    fn binary(&mut self, op: Op, to: u8, [mut x, mut y]: [Word; 2]) -> u8 {
        if y == Word::Host(to) && !matches!(op, Op::Sub | Op::Andc) {
            (x, y) = (y, x);
        }
        let (op, y) = match (op, y) {
            (Op::Andc, Word::Constant(bits)) => (Op::And, Word::Constant(!bits)),
            other => other,
        };
        if let (Word::Constant(bits), Op::And | Op::Or | Op::Xor | Op::Mul) = (y, op) {
            self.load(to, x);
            match op {
                Op::And => emit!(self.code; and Rd(to), bits as i32),
                Op::Or => emit!(self.code; or Rd(to), bits as i32),
                Op::Xor => emit!(self.code; xor Rd(to), bits as i32),
                _ => emit!(self.code; imul Rd(to), Rd(to), bits as i32),
            }
            return to;
        }
        let y = self.held(y, RCX);
        let to = if y == to && x != Word::Host(to) { RAX } else { to };
        self.load(to, x);
        match op {
            Op::Sub => emit!(self.code; sub Rd(to), Rd(y)),
            Op::And => emit!(self.code; and Rd(to), Rd(y)),
            Op::Or => emit!(self.code; or Rd(to), Rd(y)),
            Op::Xor => emit!(self.code; xor Rd(to), Rd(y)),
            Op::Mul => emit!(self.code; imul Rd(to), Rd(y)),
            Op::Andc => emit!(self.code; mov ecx, Rd(y); not ecx; and Rd(to), ecx),
            Op::Xnor => emit!(self.code; xor Rd(to), Rd(y); not Rd(to)),
            Op::Min => emit!(self.code; cmp Rd(to), Rd(y); cmovg Rd(to), Rd(y)),
            _ => emit!(self.code; cmp Rd(to), Rd(y); cmovl Rd(to), Rd(y)),
        }
        to
    }

    fn shift(&mut self, op: Op, to: u8, [x, y]: [Word; 2]) -> u8 {
        if let Word::Constant(bits) = y {
            self.load(to, x);
            let bits = (bits % 32) as i8;
            match op {
                Op::Shl => emit!(self.code; shl Rd(to), bits),
                Op::Shr => emit!(self.code; shr Rd(to), bits),
                _ => emit!(self.code; sar Rd(to), bits),
            }
            return to;
        }
        let (x, y) = (self.held(x, RAX), self.held(y, RCX));
        match op {
            Op::Shl => emit!(self.code; shlx Rd(to), Rd(x), Rd(y)),
            Op::Shr => emit!(self.code; shrx Rd(to), Rd(x), Rd(y)),
            _ => emit!(self.code; sarx Rd(to), Rd(x), Rd(y)),
        }
        to
    }

    fn unary(&mut self, op: Op, x: Word) -> u8 {
        self.load(RAX, x);
        match op {
            Op::Clz => emit!(self.code; lzcnt eax, eax),
            Op::Popc => emit!(self.code; popcnt eax, eax),
            Op::Abs => emit!(self.code; mov ecx, eax; neg eax; cmovs eax, ecx; and eax, i32::MAX),
            Op::Cms => {
                emit!(self.code; mov ecx, eax; sar ecx, 31; xor eax, ecx; lzcnt eax, eax; dec eax)
            }
            _ => {
                for (bits, low) in [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)] {
                    emit!(self.code
                        ; mov ecx, eax; shr ecx, bits; and ecx, low
                        ; and eax, low; shl eax, bits; or eax, ecx
                    );
                }
            }
        }
        RAX
    }
}
