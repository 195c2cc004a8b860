//! Loops without calls: stepping pointers, hardware counters and software pipelining.

mod counting;
mod modulo;
mod pipeline;
mod pointers;
mod recurrence;
mod window;

use super::redundancy::remove_dead_code;
use crate::ir::Context;
use crate::mir::{Arg, Builder, Flow, Function, Goal, Op};
use crate::schedule::is_barrier;
use recurrence::{Analysis, Recurrence};

/// A loop whose number of iterations is known as it starts, and whose own test is gone.
#[derive(Clone, Copy)]
struct Counted {
    entry: usize,
    header: usize,
    latch: usize,
    exit: usize,
    /// One less than the number of iterations.
    repeats: Arg,
    /// The most iterations that it can run without leaving tile memory, if it walks through it.
    bound: Option<u32>,
}

pub fn optimise(function: &mut Function) {
    let (flow, mut homes) = (Flow::new(function), function.homes());
    let (goal, context) = (function.goal, function.context);
    let mut b = Builder::knowing_all(function, &flow.order);
    let mut counted: Vec<(Counted, Vec<Option<Recurrence>>)> = Vec::new();
    for (index, each) in flow.loops.iter().enumerate().filter(|(_, each)| !each.has_call) {
        let (Some(entry), &[latch]) = (each.entry, &each.latches[..]) else { continue };
        if flow.loops.iter().any(|inner| inner.parent == Some(index)) {
            continue;
        }
        b.block = entry;
        let mut analysis = Analysis::new(&mut b, &flow, each, latch, &homes);
        if goal == Goal::Speed && each.blocks.len() == 1 {
            while window::reload(&mut b, &analysis) {
                homes = b.function.homes();
                analysis = Analysis::new(&mut b, &flow, each, latch, &homes);
            }
            window::keep(&mut b, &analysis);
        }
        let addresses = analysis.addresses(&b, latch);
        let count = counting::replace_test(&mut b, &analysis);
        if goal == Goal::Speed {
            pointers::step(&mut b, &analysis, count.is_some() && each.blocks.len() == 1);
        }
        counted.extend(count.map(|count| (count, addresses)));
    }
    remove_dead_code(b.function);
    // Last first, since pipelining renames the values that later loops read.
    for (count, addresses) in counted.into_iter().rev() {
        let body = &b.function.blocks[count.latch].insts;
        let plain = count.header == count.latch
            && body.iter().all(|inst| !is_barrier(inst) || matches!(inst.op, Op::Branch(_)));
        if plain && goal == Goal::Speed && context == Context::Worker {
            let kernel = pipeline::overlap(&mut b, count, &addresses);
            counting::repeat(&mut b, kernel);
        } else {
            counting::count_down(&mut b, count);
        }
    }
}
