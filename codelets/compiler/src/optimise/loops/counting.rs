//! Works out how often a loop runs, and lets `brnzdec` or `rpt` do the counting.

use super::Counted;
use super::recurrence::{Analysis, Linear, Recurrence};
use crate::mir::{Arg, Builder, Class, Goal, IntOp, Op, Phi, Test};

const TILE_BYTES: u32 = 624 * 1024;
/// `rpt` counts in 16 bits.
const MAX_REPEAT_COUNT: u32 = 0xffff;
/// Even with every operand spilled, such a body fits the 256 bundles that `rpt` allows.
const MAX_REPEAT_BODY: usize = 32;
/// A loop that steps by no more than this and wraps round runs for over 2^20 iterations.
const MAX_STEP: i32 = 1 << 11;

/// Replaces a loop's last test by a branch on its count, for [`count_down`] or [`repeat`] to finish.
pub fn replace_test(b: &mut Builder, analysis: &Analysis) -> Option<Counted> {
    let (shape, latch) = (analysis.shape, analysis.latch);
    let block = &b.function.blocks[latch];
    let (&Op::Branch(test), &[then, otherwise]) = (&block.terminator().op, &block.successors[..])
    else {
        return None;
    };
    let (test, exit) =
        if then == shape.header { (test, otherwise) } else { (test.inverse(), then) };
    if analysis.flow.contains(shape, exit) {
        return None;
    }
    let (value, at) = (block.terminator().args[0], block.terminator().at);
    let leaves = |&block: &usize| {
        b.function.blocks[block].successors.iter().any(|&next| !analysis.flow.contains(shape, next))
    };
    let one_exit = shape.blocks.iter().filter(|block| leaves(block)).count() == 1;
    let addresses = shape
        .blocks
        .iter()
        .filter(|&&block| analysis.always_runs(block))
        .flat_map(|&block| analysis.addresses(b, block));
    let strides =
        addresses.flatten().filter_map(|address| address.step.as_constant()).map(i32::unsigned_abs);
    let bound = strides
        .filter(|stride| (1..TILE_BYTES).contains(stride))
        .max()
        .map(|stride| TILE_BYTES / stride + 1)
        .filter(|_| one_exit);
    let repeats =
        repeats(b, analysis, test, value, bound.is_some() && b.function.goal == Goal::Speed)?;
    (b.block, b.at) = (latch, at);
    b.end(Op::Branch(Test::NonZero), &[repeats], &[shape.header, exit]);
    (b.block, b.at) = (analysis.entry, None);
    Some(Counted { entry: analysis.entry, header: shape.header, latch, exit, repeats, bound })
}

/// How often the test holds before it first fails. Unless the loop is `bounded`, its counter may
/// step over the limit and wrap round, which only steps of one rule out.
fn repeats(
    b: &mut Builder,
    analysis: &Analysis,
    test: Test,
    value: Arg,
    bounded: bool,
) -> Option<Arg> {
    let (op, x, y) = match (test, b.operands(value)) {
        (Test::Negative | Test::NonNegative, _) => (IntOp::Less, value, Arg::ZERO),
        (
            _,
            Some(comparison @ (IntOp::Equal | IntOp::NotEqual | IntOp::Less | IntOp::Below, ..)),
        ) => comparison,
        _ => (IntOp::NotEqual, value, Arg::ZERO),
    };
    let (x, y) = (analysis.recurrence(b, x)?, analysis.recurrence(b, y)?);
    let holds = matches!(test, Test::NonZero | Test::Negative);
    let (low, high) = if holds { (x, y) } else { (y, x) };
    let Recurrence { start: gap, step } = high.clone().plus(&low, -1);
    let closing = step
        .as_constant()
        .filter(|step| (1..=MAX_STEP).contains(&step.saturating_abs()))?
        .wrapping_neg();
    if matches!(op, IntOp::Equal | IntOp::NotEqual) {
        let unequal = holds == (op == IntOp::NotEqual);
        let gap = gap.times(closing.signum());
        let size = closing.unsigned_abs();
        return (unequal && (size == 1 || bounded)).then(|| {
            let gap = gap.compute(b);
            b.divide(gap, size)
        });
    }
    let safe = bounded || (holds && closing == 1 && b.function.goal == Goal::Speed);
    if closing < 0 || !safe || !(low.is_invariant() || high.is_invariant()) {
        return None;
    }
    // The loop goes on while low < high, or else while low <= high.
    let (low, high) = (low.start.compute(b), high.start.compute(b));
    let last = gap.plus(&Linear::of(Arg::Imm(holds.into())), -1).compute(b);
    let quotient = b.divide(last, closing as u32);
    let repeats = b.int(IntOp::Add, quotient, 1);
    Some(if holds {
        let again = b.int(op, low, high);
        b.select(again, repeats, 0)
    } else {
        let done = b.int(op, high, low);
        b.select(done, 0, repeats)
    })
}

/// Ends a loop with `brnzdec`.
pub fn count_down(b: &mut Builder, counted: Counted) {
    let Counted { entry, header, latch, exit, repeats, .. } = counted;
    let result = b.function.register(Class::Main);
    (b.block, b.at) = (latch, b.function.blocks[latch].terminator().at);
    let lowered = b.int(IntOp::Add, result, -1);
    b.end(Op::LoopEnd, &[lowered], &[header, exit]);
    b.function.blocks[header]
        .phis
        .push(Phi { result, inputs: vec![(entry, repeats), (latch, lowered)] });
}

/// Runs a loop of one block under `rpt` if it can, and in several goes if its count may be too large.
pub fn repeat(b: &mut Builder, counted: Counted) {
    let Counted { entry, latch: body, exit, repeats, bound, .. } = counted;
    let bound =
        if let Arg::Imm(repeats @ 0..) = repeats { Some(repeats as u32 + 1) } else { bound };
    let Some(bound) = bound
        .filter(|&bound| bound < 1 << 31 && b.function.blocks[body].insts.len() <= MAX_REPEAT_BODY)
    else {
        return count_down(b, counted);
    };
    (b.block, b.at) = (entry, b.function.blocks[body].terminator().at);
    let mut count = b.int(IntOp::Add, repeats, 1);
    let mut after = exit;
    if bound.min(b.possible_bits(count)) > MAX_REPEAT_COUNT {
        let (again, left) = (b.function.split_edge(entry, body), b.function.register(Class::Main));
        after = b.function.split_edge(body, exit);
        let mut phis = Vec::new();
        for mut phi in std::mem::take(&mut b.function.blocks[body].phis) {
            let result = b.function.register(phi.result.class);
            let inputs = phi
                .inputs
                .iter()
                .map(|&(from, value)| (if from == body { after } else { entry }, value));
            phis.push(Phi { result, inputs: inputs.collect() });
            phi.inputs
                .iter_mut()
                .filter(|input| input.0 == again)
                .for_each(|input| input.1 = result.into());
            b.function.blocks[body].phis.push(phi);
        }
        b.block = again;
        let total = std::mem::replace(&mut count, b.int(IntOp::Min, left, MAX_REPEAT_COUNT as i32));
        let rest = b.int(IntOp::Sub, left, count);
        phis.push(Phi { result: left, inputs: vec![(entry, total), (after, rest)] });
        b.function.blocks[again].phis = phis;
        b.block = after;
        b.end(Op::Branch(Test::NonZero), &[rest], &[again, exit]);
        b.block = again;
    }
    b.end(Op::Repeat, &[count], &[body]);
    b.block = body;
    b.end(Op::RepeatEnd, &[], &[body, after]);
}
