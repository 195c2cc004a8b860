//! Pairs main and aux instructions into bundles.
//!
//! A worker's results are ready for its next instruction, so the only aim is to fill both
//! pipelines. Both halves of a bundle read the old state, so one may overwrite what the other reads.

use crate::mir::{Inst, Op, Reg};

/// Longer runs are scheduled piece by piece, since finding dependences takes quadratic time.
const WINDOW: usize = 160;

/// What issues together, as positions in the list that was scheduled.
#[derive(Clone, Copy, Default)]
pub struct Bundle {
    pub main: Option<usize>,
    pub aux: Option<usize>,
}

/// Whether nothing may move past it or share its bundle. `rpt` allows none of these.
pub fn is_barrier(inst: &Inst) -> bool {
    match &inst.op {
        Op::Native(native) if !native.pure => {
            !inst.is_aux() || matches!(&*native.mnemonic, "uget" | "uput")
        }
        Op::Select => inst.results[0].class.is_aux(),
        Op::Call { .. } | Op::Assembly(_) | Op::CheckStack | Op::Allocate => true,
        op => op.ends_block(),
    }
}

fn overlap(x: Reg, y: Reg) -> bool {
    x == y || x.units() & y.units() != 0
}

/// Whether two accesses or two instructions with side effects must keep their order.
pub fn ordered(first: &Inst, second: &Inst) -> bool {
    match (&first.op, &second.op) {
        (Op::Native(x), Op::Native(y)) => !x.pure && !y.pure,
        (Op::Load(x), Op::Load(y)) => x.volatile && y.volatile,
        (Op::Load(x) | Op::Store(x), Op::Load(y) | Op::Store(y)) => {
            !x.is_apart(*y) || (x.volatile && y.volatile)
        }
        _ => false,
    }
}

/// How many bundles after the first the second may issue, if it depends on it.
fn distance(first: &Inst, second: &Inst) -> Option<u32> {
    let touches = |&result: &Reg| {
        second.uses().chain(second.results.iter().copied()).any(|reg| overlap(reg, result))
    };
    if first.results.iter().any(touches) || ordered(first, second) {
        return Some(1);
    }
    first.uses().any(|reg| second.results.iter().any(|&result| overlap(reg, result))).then_some(0)
}

/// Schedules instructions, none a barrier.
fn schedule(insts: &[Inst]) -> Vec<Bundle> {
    let before: Vec<Vec<(usize, u32)>> = (0..insts.len())
        .map(|later| {
            (0..later).filter_map(|n| Some((n, distance(&insts[n], &insts[later])?))).collect()
        })
        .collect();

    // Urgency is the length of the longest chain that waits for an instruction.
    let mut urgency = vec![0; insts.len()];
    for later in (0..insts.len()).rev() {
        for &(earlier, distance) in &before[later] {
            urgency[earlier] = urgency[earlier].max(urgency[later] + distance);
        }
    }
    let mut by_urgency: Vec<usize> = (0..insts.len()).collect();
    by_urgency.sort_by_key(|&n| std::cmp::Reverse(urgency[n]));
    // A pipelined loop is already in its best order.
    let (in_order, urgent) =
        (fill(insts, &before, (0..insts.len()).collect()), fill(insts, &before, by_urgency));
    if urgent.len() < in_order.len() { urgent } else { in_order }
}

/// Fills each bundle with the first waiting instructions that are ready.
fn fill(insts: &[Inst], before: &[Vec<(usize, u32)>], mut waiting: Vec<usize>) -> Vec<Bundle> {
    let (mut times, mut bundles) = (vec![None; insts.len()], Vec::new());
    while !waiting.is_empty() {
        let (now, mut bundle) = (bundles.len() as u32, Bundle::default());
        for _ in 0..2 {
            let ready = |&n: &usize| {
                (if insts[n].is_aux() { bundle.aux } else { bundle.main }).is_none()
                    && before[n].iter().all(|&(earlier, distance)| {
                        times[earlier].is_some_and(|time| time + distance <= now)
                    })
            };
            let Some(n) = waiting.iter().position(ready).map(|position| waiting.remove(position))
            else {
                break;
            };
            *(if insts[n].is_aux() { &mut bundle.aux } else { &mut bundle.main }) = Some(n);
            times[n] = Some(now);
        }
        bundles.push(bundle);
    }
    bundles
}

/// The bundles of a block, each barrier alone, without the instruction that ends it.
pub fn bundles(insts: &[Inst]) -> Vec<Bundle> {
    let (mut all, mut start) = (Vec::new(), 0);
    let body = &insts[..insts.len().saturating_sub(1)];
    for run in
        body.chunk_by(|x, y| !is_barrier(x) && !is_barrier(y)).flat_map(|run| run.chunks(WINDOW))
    {
        if run.iter().any(Inst::is_aux) {
            let shift = |n: Option<usize>| n.map(|n| start + n);
            all.extend(
                schedule(run)
                    .into_iter()
                    .map(|b| Bundle { main: shift(b.main), aux: shift(b.aux) }),
            );
        } else {
            all.extend((start..start + run.len()).map(|n| Bundle { main: Some(n), aux: None }));
        }
        start += run.len();
    }
    all
}
