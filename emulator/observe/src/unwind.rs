//! Finds a context's callers. Colossus code carries no unwind tables, so each function is followed
//! from its start to see where it has put the stack pointer and the return address.

use crate::lock;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Mutex;
use tremula_image::Image;
use tremula_isa::access::LINK_REGISTER;
use tremula_isa::memory_map::BASE;
use tremula_isa::{Instruction, Issue, Op, members};
use tremula_tile::{Bytes, Thread, word_at};

const FRAME: usize = 9;
const STACK: usize = 11;
const MAX_FRAMES: usize = 10_000;

/// What is known of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Unknown,
    /// What this register held on entry, plus so much.
    Entry(usize, u32),
}

#[derive(Clone, Copy)]
struct State {
    registers: [Value; 16],
    /// Where the caller's frame pointer and the return address are saved, from the entry's stack pointer.
    saved: [Option<u32>; 2],
}

impl State {
    fn after(mut self, main: &Instruction) -> State {
        let [first, second, third, fourth, _] = main.values.map(|value| value as usize);
        let is_immediate = main.form.operands.last().is_some_and(|last| last.kind.registers() == 0);
        let is_main = main.form.operands.first().is_some_and(|first| !first.kind.is_aux());
        let value = |register: usize| self.registers[register % 16];
        let slot = match (value(second), value(third)) {
            _ if !is_immediate => None,
            (Value::Entry(STACK, offset), _) if third == 15 => Some(offset),
            (_, Value::Entry(STACK, offset)) if second == 15 => Some(offset),
            _ => None,
        };
        let slot = slot.map(|offset| offset.wrapping_add((fourth as u32).wrapping_mul(4)));
        let result = match (main.op(), value(second)) {
            (Op::Add, Value::Entry(register, offset)) if is_immediate => {
                Value::Entry(register, offset.wrapping_add(third as u32))
            }
            (Op::Or, copied) if third == if is_immediate { 0 } else { 15 } => copied,
            (Op::Ld32, _) if slot.is_some() => {
                let kept = self.saved.iter().position(|saved| *saved == slot);
                kept.map_or(Value::Unknown, |index| Value::Entry(FRAME + index, 0))
            }
            _ => Value::Unknown,
        };
        if let (Op::St32, Value::Entry(register @ (FRAME | LINK_REGISTER), 0), true) =
            (main.op(), value(first), is_main)
        {
            self.saved[register - FRAME] = self.saved[register - FRAME].or(slot);
        }
        for register in members(main.writes() & 0xffff) {
            self.registers[register] = if register == first { result } else { Value::Unknown };
        }
        self
    }
}

/// The word at `address` of the code as it was loaded.
pub fn code_word(image: &Image, address: u32) -> Option<u32> {
    let bytes = image.code.get(address.checked_sub(BASE)? as usize..)?;
    Some(u32::from_le_bytes(*bytes.first_chunk()?))
}

/// The state just before `pc`, in the function from `start` to `end`.
fn state_at(image: &Image, (start, end): (u32, u32), pc: u32) -> Option<State> {
    let entry =
        State { registers: std::array::from_fn(|index| Value::Entry(index, 0)), saved: [None; 2] };
    let (mut pending, mut seen, mut at_table) = (vec![(start, entry)], FxHashSet::default(), None);
    while let Some((at, state)) = pending.pop() {
        if at == pc {
            return Some(state);
        } else if !(start..end).contains(&at) || !seen.insert(at) {
            continue;
        }
        let Some(issue) = Issue::decode(code_word(image, at)?, code_word(image, at + 4)) else {
            continue;
        };
        let (Issue::Solo(main) | Issue::Bundle(main, _) | Issue::WithPayload(main, _)) = issue;
        let (op, after) = (main.op(), state.after(&main));
        let is_indirect = op == Op::Br
            && state.registers[main.values[0] as usize] != Value::Entry(LINK_REGISTER, 0);
        if is_indirect {
            at_table = Some(after);
        }
        if !matches!(op, Op::Br | Op::Bri) && !op.is_exit() {
            pending.push((at + issue.size(), after));
        }
        pending.extend(main.target().filter(|_| op != Op::Call).map(|target| (target, after)));
    }
    // What only a jump to a register reaches has the frame that that jump had.
    at_table
}

/// A function that has not returned.
#[derive(Clone, Copy)]
pub struct Call {
    /// Its next instruction, or the call that it has made.
    pub pc: u32,
    frame: Option<u32>,
    stack: Option<u32>,
}

impl Call {
    /// What a register held for it, if that can be known in a caller too.
    pub fn register(&self, index: usize) -> Option<u32> {
        match index {
            FRAME => self.frame,
            STACK => self.stack,
            _ => None,
        }
    }
}

/// For one image.
#[derive(Default)]
pub struct Unwinder {
    /// By address, as far as they have been needed.
    states: Mutex<FxHashMap<u32, Option<State>>>,
}

impl Unwinder {
    /// The function that the context is in, and then each that led to it.
    pub fn calls(&self, image: &Image, thread: &Thread, memory: &Bytes, entry: u32) -> Vec<Call> {
        let mut registers: [Option<u32>; 16] =
            std::array::from_fn(|index| Some(thread.registers[index]));
        let mut calls =
            vec![Call { pc: thread.pc, frame: registers[FRAME], stack: registers[STACK] }];
        let mut caller = |pc: u32| {
            let function =
                image.function_at(pc).map(|function| (function.address, image.end_of(function)));
            let state = match function {
                Some((start, _)) if start == entry => return None,
                Some(range) => {
                    (*lock(&self.states).entry(pc).or_insert_with(|| state_at(image, range, pc)))?
                }
                None => return None,
            };
            let on_entry = |wanted: usize| {
                (0..16).rev().find_map(|index| match state.registers[index] {
                    Value::Entry(register, offset) if register == wanted => {
                        Some(registers[index]?.wrapping_sub(offset))
                    }
                    _ => None,
                })
            };
            let stack = on_entry(STACK);
            let [frame, link] = [FRAME, LINK_REGISTER].map(|register| {
                match (state.saved[register - FRAME], stack) {
                    (Some(offset), Some(stack)) => word_at(memory, stack.wrapping_add(offset)),
                    _ => on_entry(register),
                }
            });
            registers = [None; 16];
            (registers[FRAME], registers[STACK]) = (frame, stack);
            let after = link.filter(|link| image.function_at(link.wrapping_sub(4)).is_some())?;
            let is_bundle = word_at(memory, after - 4).and_then(Instruction::decode)?.bundled;
            Some(Call { pc: after - if is_bundle { 8 } else { 4 }, frame, stack })
        };
        while let Some(call) =
            caller(calls[calls.len() - 1].pc).filter(|_| calls.len() < MAX_FRAMES)
        {
            calls.push(call);
        }
        calls
    }
}
