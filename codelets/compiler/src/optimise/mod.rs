//! Passes over the SSA form. LLVM has done all that needs no knowledge of the tile.

mod addressing;
mod constants;
mod loops;
mod motion;
mod redundancy;

use crate::mir::{Flow, Function, Goal};

pub fn optimise(function: &mut Function) {
    if function.goal != Goal::Debugging {
        motion::add_preheaders(function);
    }
    tidy(function);
    redundancy::fold_into_loads(function);
    if function.goal != Goal::Debugging {
        motion::hoist_invariants(function, &Flow::new(function));
        loops::optimise(function);
        function.remove_unreachable_blocks();
        tidy(function);
    }
    addressing::select(function);
    redundancy::remove_dead_code(function);
    motion::sink_into_branches(function);
    constants::legalise(function);
    redundancy::remove_dead_code(function);
}

fn tidy(function: &mut Function) {
    redundancy::remove_trivial_phis(function);
    redundancy::share_values(function);
    redundancy::remove_dead_code(function);
}
