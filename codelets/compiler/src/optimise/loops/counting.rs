//! Works out how often a loop runs.

use super::Counted;
use super::facts::{Comparison, Facts};
use super::recurrence::{Analysis, Linear, Recurrence};
use crate::mir::{Arg, Builder, IntOp, Op};

const TILE_BYTES: u32 = 624 * 1024;
/// `rpt` counts in 16 bits.
const MAX_REPEAT_COUNT: u32 = 0xffff;
/// A loop that steps by no more than this and wraps round runs for over 2^20 iterations.
const MAX_STEP: i32 = 1 << 11;
/// A counter that rises to a limit below this cannot wrap round.
const SMALL_LIMIT: i32 = 1 << 30;

/// Adds to the loop's entry what computes its count, if it has one way out and that is counted.
pub fn count(b: &mut Builder, analysis: &Analysis) -> Option<Counted> {
    let (shape, latch, blocks) = (analysis.shape, analysis.latch, &b.function.blocks);
    let (&Op::Branch(test), &[then, otherwise]) =
        (&blocks[latch].terminator().op, &blocks[latch].successors[..])
    else {
        return None;
    };
    let (test, exit) =
        if then == shape.header { (test, otherwise) } else { (test.inverse(), then) };
    let leaves = |&&block: &&usize| {
        blocks[block].successors.iter().any(|&next| !analysis.flow.contains(shape, next))
    };
    if !shape.blocks.iter().filter(leaves).eq([&latch]) {
        return None;
    }
    let again = Comparison::of(b, test, blocks[latch].terminator().args[0]);
    let (facts, walks) = (Facts::new(b, analysis), analysis.walks(b));
    let strides = walks.iter().filter_map(|address| address.step.as_constant());
    // Such a loop leaves tile memory long before a counter of 32 bits wraps round.
    let bounded = strides.map(i32::unsigned_abs).any(|stride| (1..TILE_BYTES).contains(&stride));
    let repeats = narrow_repeats(b, analysis, again, &facts)
        .or_else(|| repeats(b, analysis, again, &walks, bounded))?;
    let count = b.int(IntOp::Add, repeats, 1);
    let ends = bounded || [MAX_REPEAT_COUNT, !0].iter().any(|&m| facts.excludes_zero(b, count, m));
    let is_short = b.possible_bits(repeats) < MAX_REPEAT_COUNT
        || (facts.most(b, count) <= MAX_REPEAT_COUNT && ends);
    Some(Counted { entry: analysis.entry, header: shape.header, latch, exit, repeats, is_short })
}

/// The same as [`repeats`], for a counter of fewer than 32 bits that steps by one up to a limit.
fn narrow_repeats(
    b: &mut Builder,
    analysis: &Analysis,
    again: Comparison,
    facts: &Facts,
) -> Option<Arg> {
    let Comparison { op: IntOp::Equal, left, right, holds: false } = again else { return None };
    let (next, limit) = if analysis.varies(left) { (left, right) } else { (right, left) };
    let (IntOp::And, sum, Arg::Imm(mask @ (0xff | 0xffff))) = b.operands(next)? else {
        return None;
    };
    let (IntOp::Add, counter, Arg::Imm(step)) = b.operands(sum)? else { return None };
    let phis = &b.function.blocks[analysis.shape.header].phis;
    let phi = phis.iter().find(|phi| counter == phi.result.into())?;
    let start = phi.input(analysis.entry).filter(|_| phi.input(analysis.latch) == Some(next))?;
    if analysis.varies(limit) || b.possible_bits(limit) > mask as u32 {
        return None;
    }
    let distance = match step & mask {
        1 => b.int(IntOp::Sub, limit, start),
        step if step == mask => b.int(IntOp::Sub, start, limit),
        _ => return None,
    };
    let count = b.int(IntOp::And, distance, mask);
    let repeats = b.int(IntOp::Add, count, -1);
    let whole_turn = !facts.excludes_zero(b, count, mask as u32);
    Some(if whole_turn { b.int(IntOp::And, repeats, mask) } else { repeats })
}

/// How often the test holds before it first fails. Unless the loop is `bounded`, its counter may
/// step over the limit and wrap round, which only steps of one or known limits rule out.
fn repeats(
    b: &mut Builder,
    analysis: &Analysis,
    Comparison { op, left, right, holds }: Comparison,
    walks: &[Recurrence],
    bounded: bool,
) -> Option<Arg> {
    let (x, y) = (analysis.recurrence(b, left)?, analysis.recurrence(b, right)?);
    let (low, high) = if holds { (x, y) } else { (y, x) };
    let Recurrence { start: gap, step } = high.clone().plus(&low, -1);
    let closing = step
        .as_constant()
        .filter(|step| (1..=MAX_STEP).contains(&step.saturating_abs()))?
        .wrapping_neg();
    let size = closing.unsigned_abs();
    if op == IntOp::Equal {
        let lands = |gap: i32| gap.checked_rem(closing) == Some(0) && gap / closing >= 0;
        return (!holds && (size == 1 || bounded || gap.as_constant().is_some_and(lands)))
            .then(|| exact_quotient(b, gap.times(closing.signum()), size));
    }
    // LLVM cannot count an unsigned index whose other steps might carry it past the limit.
    let is_pointer = |one: &Recurrence| walks.iter().any(|walk| walk.distance_to(one).is_some());
    let countable =
        op == IntOp::Less || size.is_power_of_two() || is_pointer(&low) || is_pointer(&high);
    let safe = bounded || (holds && closing == 1);
    let is_small = |limit: i32| (0..SMALL_LIMIT).contains(&limit);
    let has_room = high.is_invariant() && high.start.as_constant().is_some_and(is_small);
    let ends = has_room || (countable && safe && (low.is_invariant() || high.is_invariant()));
    if closing < 0 || !ends {
        return None;
    }
    // The loop goes on while low < high, or else while low <= high.
    let (low, high) = (low.start.compute(b), high.start.compute(b));
    let last = gap.plus(&Linear::of(Arg::Imm(holds.into())), -1).compute(b);
    let quotient = b.divide(last, size);
    let repeats = b.int(IntOp::Add, quotient, 1);
    Some(if holds {
        let again = b.int(op, low, high);
        b.select(again, repeats, 0)
    } else {
        let done = b.int(op, high, low);
        b.select(done, 0, repeats)
    })
}

/// Divides a multiple of `size`. Where LLVM has scaled a count, this finds the count again.
fn exact_quotient(b: &mut Builder, gap: Linear, size: u32) -> Arg {
    let simpler = Some(gap.expanded(b, !0)).filter(|other| other.terms.len() <= gap.terms.len());
    let gap = simpler.unwrap_or(gap);
    let cannot_wrap = |quotient: &Linear| {
        let mut terms = quotient.terms.iter();
        let is_small = |(&term, &n): (&Arg, &i32)| n == 1 && b.possible_bits(term) < 1 << 20;
        size == 1 || (terms.len() == 1 && terms.all(is_small) && quotient.constant == -1)
    };
    match gap.divided(size as i32).filter(cannot_wrap) {
        Some(quotient) => quotient.compute(b),
        None => {
            let gap = gap.compute(b);
            b.divide(gap, size)
        }
    }
}
