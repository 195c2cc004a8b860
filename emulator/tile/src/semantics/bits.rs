//! Integer and bit operations.

use super::{Cpu, Operands, Outcome};

#[inline(always)]
pub fn unary(cpu: &mut Cpu, o: &Operands, operation: impl Fn(u32) -> u32) -> Outcome {
    cpu.set_word(o, 0, operation(cpu.word(o, 1)));
    Ok(())
}

#[inline(always)]
pub fn binary(cpu: &mut Cpu, o: &Operands, operation: impl Fn(u32, u32) -> u32) -> Outcome {
    cpu.set_word(o, 0, operation(cpu.word(o, 1), cpu.word(o, 2)));
    Ok(())
}

#[inline(always)]
pub fn pairs(cpu: &mut Cpu, o: &Operands, operation: impl Fn(u128, u128) -> u128) -> Outcome {
    cpu.set_vector(o, 0, 2, operation(cpu.vector(o, 1, 2), cpu.vector(o, 2, 2)));
    Ok(())
}

pub fn move_if_not_zero(cpu: &mut Cpu, o: &Operands) -> Outcome {
    if cpu.word(o, 1) != 0 {
        cpu.set_word(o, 0, cpu.word(o, 2));
    }
    Ok(())
}

/// Takes `lanes` of `bits` each, numbering those of the first source and then of the second.
#[inline(always)]
pub fn permute(cpu: &mut Cpu, o: &Operands, (bits, lanes): (usize, &[usize])) -> Outcome {
    let words = lanes.len() * bits / 32;
    let both = cpu.vector(o, 1, words) | cpu.vector(o, 2, words) << (32 * words);
    let take =
        |result: u128, lane: &usize| result << bits | both >> (lane * bits) & ((1 << bits) - 1);
    cpu.set_vector(o, 0, words, lanes.iter().rev().fold(0, take));
    Ok(())
}
