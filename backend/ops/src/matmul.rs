//! Matrix multiplication on the AMP unit.
//!
//! The product is cut into blocks, one for each tile that takes part. A tile packs its blocks of
//! both operands into the unit's panels, multiplies them, and unpacks its float sums. If the inner
//! dimension was cut too, a reduction adds the tiles' sums. A product whose blocks would not fit
//! their tiles is formed in halves, one after the other, which share that memory.

use std::ops::Range;

use tremula_graph::ElementType::{self, Float};
use tremula_graph::{Result, Tensor, ensure};

use crate::{Ops, Reduction, WORKERS, is_real, kernel, pieces};

const PANELS: &str = include_str!("../codelets/panels.cpp");

/// The columns of the product that the unit forms at once.
const UNITS: usize = 8;

/// The bytes of a row that the unit takes in one round.
const ROUND_BYTES: usize = 32;
/// What a block may take of its tile. The other half is left to the program.
const BLOCK_BYTES: usize = 312 * 1024;

/// The largest block of each dimension.
#[derive(Clone, Copy)]
struct Plan {
    rows: usize,
    depth: usize,
    columns: usize,
    cycles: usize,
}

impl Plan {
    /// The operands of a block as they arrive and as panels, and its sums packed and unpacked.
    fn bytes(self, element_size: usize) -> usize {
        2 * (element_size * self.depth * (self.rows + self.columns) + 4 * self.rows * self.columns)
    }

    /// The blocks with the fewest estimated cycles, for one product on at most `tiles` tiles.
    fn best([rows, depth, columns]: [usize; 3], element_size: usize, tiles: usize) -> Plan {
        let round = ROUND_BYTES / element_size;
        let (all_rounds, all_panels) = (depth.div_ceil(round), columns.div_ceil(UNITS));
        let mut plans = Vec::new();
        for depth_parts in 1..=all_rounds.min(tiles) {
            for column_parts in 1..=all_panels.min(tiles / depth_parts) {
                // A block with fewer rows than workers leaves some of them idle.
                let height =
                    rows.div_ceil(tiles / depth_parts / column_parts).max(WORKERS).min(rows);
                let (rounds, panels) =
                    (all_rounds.div_ceil(depth_parts), all_panels.div_ceil(column_parts));
                let (depth, columns) = (rounds * round, panels * UNITS);
                let multiply = rounds * panels * (150 + 96 * (height.div_ceil(WORKERS) + 2));
                let reduce = if depth_parts > 1 { 2000 + 8 * height * columns } else { 0 };
                let cycles =
                    multiply + 8 * (depth * (height + columns) + height * columns) + reduce;
                plans.push(Plan { rows: height, depth, columns, cycles });
            }
        }
        plans
            .into_iter()
            .min_by_key(|plan| plan.cycles)
            .expect("one block on one tile is always a plan")
    }
}

/// A block of a matrix in the order in which it lies in memory, and its two strides there.
fn in_memory_order(
    matrix: &Tensor,
    rows: Range<usize>,
    columns: Range<usize>,
) -> Result<(Tensor, usize, usize)> {
    let (height, width) = (rows.len(), columns.len());
    let block = matrix.block(&[rows, columns])?;
    let probe = block.block(&[0..height.min(2), 0..width.min(2)])?;
    let by_column = probe.transpose()?.regions().len() < probe.regions().len();
    Ok(if by_column { (block.transpose()?, 1, height) } else { (block, width, 1) })
}

impl Ops<'_, '_> {
    /// For each group, `a` times `b`: shapes `[groups, m, k]` and `[groups, k, n]` give
    /// `[groups, m, n]`. Sums are formed as floats.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor, element: ElementType) -> Result<Tensor> {
        let input = a.element_type();
        ensure!(
            a.rank() == 3 && b.rank() == 3 && a.dim(0)? == b.dim(0)? && a.dim(2)? == b.dim(1)?,
            Library,
            "cannot multiply {a} by {b}: their shapes do not match"
        );
        ensure!(
            is_real(input) && is_real(element) && input == b.element_type(),
            Library,
            "cannot multiply {a} by {b} to give {element}: both must hold halves, or both floats"
        );
        let (groups, m, k, n) = (a.dim(0)?, a.dim(1)?, a.dim(2)?, b.dim(2)?);
        if a.is_empty() || b.is_empty() {
            let product = self.result_like(element, &[groups, m, n], &[], "product")?;
            return self.fill(&product, 0).map(|()| product);
        }
        let plan = |sizes| {
            Plan::best(sizes, input.size() as usize, (self.graph.tiles() as usize / groups).max(1))
        };
        let (direct, swapped) = (plan([m, k, n]), plan([n, k, m]));
        // Swapping transposes the result, which makes most later steps dearer.
        let swaps = 2 * swapped.cycles < direct.cycles;
        let bytes = if swaps { swapped } else { direct }.bytes(input.size() as usize);
        if bytes > BLOCK_BYTES && m.max(n) > UNITS {
            return self.matmul_in_halves(a, b, element);
        }
        if swaps {
            let transposed = |tensor: &Tensor| tensor.dim_shuffle(&[0, 2, 1]);
            return transposed(&self.multiply(
                &transposed(b)?,
                &transposed(a)?,
                element,
                swapped,
            )?);
        }
        self.multiply(a, b, element, direct)
    }

    /// Cuts the longer side of the product.
    fn matmul_in_halves(&mut self, a: &Tensor, b: &Tensor, element: ElementType) -> Result<Tensor> {
        let (dim, len) = if a.dim(1)? >= b.dim(2)? { (1, a.dim(1)?) } else { (2, b.dim(2)?) };
        let halves = pieces(len, len.div_ceil(2)).map(|half| match dim {
            1 => self.matmul(&a.slice(half, 1)?, b, element),
            _ => self.matmul(a, &b.slice(half, 2)?, element),
        });
        Tensor::concat(&halves.collect::<Result<Vec<_>>>()?, dim)
    }

    fn multiply(
        &mut self,
        a: &Tensor,
        b: &Tensor,
        element: ElementType,
        plan: Plan,
    ) -> Result<Tensor> {
        let (input, groups, m, k, n) =
            (a.element_type(), a.dim(0)?, a.dim(1)?, a.dim(2)?, b.dim(2)?);
        let (round, layers) = (ROUND_BYTES / input.size() as usize, k.div_ceil(plan.depth));
        let partial = if layers == 1 { element } else { Float };
        let pack = kernel::instantiate(self.graph, PANELS, "PackPanels", &[&input])?;
        let unpack = kernel::instantiate(self.graph, PANELS, "UnpackPanels", &[&partial])?;
        let amp = format!("tremula::MultiplyPanels<{input}>");
        kernel::load(
            self.graph,
            &amp,
            include_str!("../codelets/amp.cpp"),
            Some(include_str!("../codelets/amp.S")),
        )?;

        let mut blocks = Vec::new();
        for group in 0..groups {
            for rows in pieces(m, plan.rows) {
                for depth in pieces(k, plan.depth) {
                    blocks.extend(
                        pieces(n, plan.columns)
                            .map(|columns| (group, rows.clone(), depth.clone(), columns)),
                    );
                }
            }
        }
        let left = self.temporary(input, &[blocks.len(), plan.rows * plan.depth], "left panels")?;
        let right =
            self.temporary(input, &[blocks.len(), plan.depth * plan.columns], "right panels")?;
        // The unit is fed one row of sums beyond the last.
        let sums =
            self.temporary(Float, &[blocks.len(), plan.rows * plan.columns + UNITS], "sums")?;
        let product = self.temporary(partial, &[layers, groups, m, n], "product")?;
        let stages = [("pack", &pack), ("multiply", &amp), ("unpack", &unpack)]
            .map(|(what, class)| self.stage(what, class, 0));

        let home = self.home(a) as usize;
        for (index, (group, rows, depth, columns)) in blocks.into_iter().enumerate() {
            let tile = ((home + index) % self.graph.tiles() as usize) as u32;
            let (left, right, sums) = (left.at(index)?, right.at(index)?, sums.at(index)?);
            let out = product
                .at(depth.start / plan.depth)?
                .at(group)?
                .block(&[rows.clone(), columns.clone()])?;
            [&left, &right, &sums, &out]
                .into_iter()
                .try_for_each(|tensor| self.graph.set_tile(tensor, tile))?;
            let (a, a_row, a_depth) = in_memory_order(&a.at(group)?, rows.clone(), depth.clone())?;
            let (b, b_depth, b_column) =
                in_memory_order(&b.at(group)?, depth.clone(), columns.clone())?;
            let (height, width) = (("rows", rows.len()), ("columns", columns.len()));
            let (rounds, panels) = (
                ("rounds", depth.len().div_ceil(round)),
                ("panels", columns.len().div_ceil(UNITS)),
            );
            let packed = [("left", &left), ("right", &right), ("sums", &sums)];
            let strides =
                [("aRow", a_row), ("aDepth", a_depth), ("bDepth", b_depth), ("bColumn", b_column)];
            let sizes =
                [&strides[..], &[height, width, ("depth", depth.len()), rounds, panels]].concat();
            self.vertex(
                &stages[0],
                tile,
                &[&packed[..], &[("a", &a), ("b", &b)]].concat(),
                &sizes,
            )?;
            self.vertex(
                &stages[1],
                tile,
                &packed,
                &[height, rounds, panels, ("share", rows.len().div_ceil(WORKERS))],
            )?;
            let share = ("share", kernel::share(rows.len(), partial.size()));
            self.vertex(
                &stages[2],
                tile,
                &[("sums", &sums), ("out", &out)],
                &[height, width, share],
            )?;
        }
        if layers == 1 {
            product.at(0)
        } else {
            self.reduce(&product, &[0], Reduction::Add, element)
        }
    }
}
