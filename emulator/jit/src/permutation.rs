//! The instructions that only rearrange their operands.

use tremula_isa::Op;

/// The bits of a lane, and the lanes of the result, numbered through both operands.
pub fn of(op: Op) -> Option<(usize, &'static [usize])> {
    use Op::*;
    Some(match op {
        Roll8r => (8, &[1, 2, 3, 4]),
        Roll8l => (8, &[3, 4, 5, 6]),
        Shuf8x8lo => (8, &[0, 4, 1, 5]),
        Shuf8x8hi => (8, &[2, 6, 3, 7]),
        Sort8x8lo => (8, &[0, 2, 4, 6]),
        Sort8x8hi => (8, &[1, 3, 5, 7]),
        Sort8 => (8, &[0, 2, 1, 3]),
        Swap8 => (8, &[1, 0, 3, 2]),
        Roll16 => (16, &[1, 2]),
        Sort4x16lo => (16, &[0, 2]),
        Sort4x16hi => (16, &[1, 3]),
        Roll32 => (32, &[1, 2]),
        Sort4x32lo => (32, &[0, 2]),
        Sort4x32hi => (32, &[1, 3]),
        _ => return None,
    })
}
