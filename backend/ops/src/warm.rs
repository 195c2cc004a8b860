//! Compiles the codelets of the most used operations ahead of time.

use tremula_graph::ElementType::{Bool, Float, Half, Int, UnsignedInt};
use tremula_graph::{Geometry, Program, Result, Workload};

use crate::{Expr, Op, Ops, Reduction, add_public_vertices};

/// Builds each common operation once, which leaves its codelets in the compiler's cache.
pub fn compile_common_codelets() -> Result<()> {
    let mut workload = Workload::new(Geometry::whole(Default::default(), 1))?;
    let (mut graph, mut program) = (workload.graph(), Program::new());
    add_public_vertices(&mut graph)?;
    let mut ops = Ops::new(&mut graph, &mut program, "");
    ops.cycle_stamp(0)?;
    for element in [Float, Half, Int, UnsignedInt, Bool] {
        // Large enough for a reduction to have a first stage and a last.
        let pair = [
            ops.result_like(element, &[1, 32, 32], &[], "x")?,
            ops.result_like(element, &[1, 32, 32], &[], "y")?,
        ];
        ops.fill(&pair[0], 0)?;
        ops.reduce(
            &pair[0],
            &[0, 1, 2],
            if element == Bool { Reduction::And } else { Reduction::Add },
            element,
        )?;
        if element == Bool {
            ops.apply(Op::Not, &pair[..1])?;
            continue;
        }
        let sum = Expr::operand(0) + Expr::operand(1);
        ops.map(&sum, &pair)?;
        ops.map_into(&sum, &pair, &pair[0])?;
        if crate::is_real(element) {
            ops.apply(Op::Mul, &pair)?;
            ops.apply(Op::Sub, &pair)?;
            ops.cast(&pair[0], if element == Float { Half } else { Float })?;
            ops.matmul(&pair[0], &pair[1], element)?;
        }
    }
    Ok(())
}
