//! How a matrix product is cut into blocks for the tiles.

use crate::WORKERS;
use crate::reduce::SMALLEST_JOB;

/// The bytes of a row that the unit takes in one round.
const ROUND_BYTES: usize = 32;
/// The stride from one row to the next must fit in ten bits.
const MOST_ROUNDS: usize = 128;
/// What a block may take of its tile. The rest is left to the program.
const BLOCK_BYTES: usize = 112 * 1024;

/// About the cycles of the exchange that tiles need if they pack for each other.
const SHARING_CYCLES: usize = 1500;

/// The operands, as the unit sees them.
#[derive(Clone, Copy)]
pub struct Operands {
    pub element_size: usize,
    /// Whether the left one must be rearranged or padded first. The right one always is.
    pub packs_left: bool,
}

impl Operands {
    /// The elements of a row that the unit takes in one round.
    pub fn round(self) -> usize {
        ROUND_BYTES / self.element_size
    }

    /// The columns of the product that it forms at once.
    pub fn units(self) -> usize {
        4 * self.element_size
    }
}

/// The largest block of each dimension.
#[derive(Clone, Copy)]
pub struct Plan {
    pub operands: Operands,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    /// A tile takes so much of its block's depth at a time.
    pub step: usize,
    /// So many tiles that need the same part of the right operand each pack some of it for all.
    pub packers: usize,
    /// An estimate.
    pub cycles: usize,
}

impl Plan {
    /// The blocks with about the fewest cycles, for one product on at most `tiles` tiles. There are none
    /// if its sums are too many for them.
    pub fn best(sizes: [usize; 3], operands: Operands, tiles: usize) -> Option<Plan> {
        let ([all_rows, depth, columns], round, units) =
            (sizes, operands.round(), operands.units());
        let (all_rounds, all_panels) = (depth.div_ceil(round), columns.div_ceil(units));
        let plan = |tiles: usize, layers: usize, column_parts: usize| {
            // A block with fewer rows than workers leaves some of them idle.
            let rows = all_rows.div_ceil(tiles / layers / column_parts).max(WORKERS).min(all_rows);
            let (rounds, panels) = (all_rounds.div_ceil(layers), all_panels.div_ceil(column_parts));
            let (depth, columns) = (rounds * round, panels * units);
            // Layers hold their sums twice more, on the way to the reduction. What is packed is held
            // as it arrives and as panels.
            let (own, packed) =
                (4 * rows * columns, columns + usize::from(operands.packs_left) * rows);
            let sums = if layers > 1 { 3 * own } else { own };
            let room = (sums <= BLOCK_BYTES / 2).then(|| BLOCK_BYTES - own)?;
            let at_once =
                Some(room / (ROUND_BYTES * (rows + columns + packed))).filter(|&n| n > 0)?;
            let steps = rounds.div_ceil(at_once.min(MOST_ROUNDS));
            // A worker takes a slot for each pair of sums, and two rows more to fill and drain the unit.
            let multiply =
                rounds * panels * (180 + 4 * units + 3 * units * (rows.div_ceil(WORKERS) + 2));
            // A reduction gives no worker less than its smallest job, unless that is all there is.
            let job =
                (rows * columns / WORKERS).max(SMALLEST_JOB.min(layers * all_rows * sizes[2]));
            let reduce = if layers > 1 { 2000 + 30 * job } else { 0 };
            let arriving = rounds * ROUND_BYTES / 4 * (rows + columns);
            let (step, alone) = (rounds.div_ceil(steps), 3 * depth * columns);
            let packers = all_rows.div_ceil(rows).min(step);
            let (packing, packers) =
                (alone, 1).min((alone / packers + SHARING_CYCLES * steps, packers));
            let packing = packing + 3 * depth * (packed - columns);
            let cycles = multiply + 1000 * steps + arriving + packing + 8 * rows * columns + reduce;
            Some(Plan { operands, rows, depth, columns, step: step * round, packers, cycles })
        };
        let on = |tiles: usize| {
            let plans = (1..=all_rounds.min(tiles)).flat_map(|layers| {
                (1..=all_panels.min(tiles / layers))
                    .filter_map(move |parts| plan(tiles, layers, parts))
            });
            plans.min_by_key(|plan| plan.cycles)
        };
        // Each further tile needs copies of the operands, which a small gain is not worth.
        let fastest = on(tiles)?;
        let fewer = (1..).map_while(|halvings| on(tiles >> halvings));
        Some(
            fewer
                .take_while(|plan| plan.cycles <= fastest.cycles * 6 / 5)
                .last()
                .unwrap_or(fastest),
        )
    }
}
