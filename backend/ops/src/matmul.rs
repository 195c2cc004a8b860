//! Matrix multiplication on the AMP unit.
//!
//! The product is cut into blocks, one for each tile that takes part. Step by step along the inner
//! dimension, a tile takes parts of both operands, packs them as the unit needs, and adds their product to
//! its float sums, which it then unpacks. Tiles that have the same columns may share the packing of those.
//! If the inner dimension was cut between tiles too, a reduction adds their sums. A product whose sums
//! would not fit is formed in halves.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tremula_graph::ElementType::{self, Float, Half, Quarter};
use tremula_graph::{Result, Tensor, ensure};

use crate::matmul_plan::{Operands, Plan};
use crate::{FloatingPoint, Ops, Reduction, WORKERS, is_real, kernel, pieces};

const PANELS: &str = include_str!("../codelets/panels.cpp");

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

/// So many `panels` of a `depth`, of which each of `packers` holds the next `part`.
fn joined_panels(
    packers: impl Iterator<Item = Result<Tensor>>,
    [depth, part, panels]: [usize; 3],
    operands: Operands,
) -> Result<Tensor> {
    let parts = pieces(depth, part).zip(packers).map(|(piece, packed)| {
        let len = piece.len().next_multiple_of(operands.round()) * operands.units();
        packed?.slice(0..panels * len, 0)?.reshape(&[panels, len])
    });
    Ok(Tensor::concat(&parts.collect::<Result<Vec<_>>>()?, 1)?.flatten())
}

impl Ops<'_, '_> {
    /// For each group, `a` times `b`: shapes `[groups, m, k]` and `[groups, k, n]` give
    /// `[groups, m, n]`. Sums are formed as floats, unless all are halves and the option
    /// `partialsType` asks for those.
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor, element: ElementType) -> Result<Tensor> {
        if a.element_type() == Quarter && b.element_type() == Quarter {
            let (a, b) = (self.cast(a, Float)?, self.cast(b, Float)?);
            return self.matmul(&a, &b, element);
        }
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
        let bytes = (groups * m).saturating_mul(n * element.size() as usize);
        let bytes = bytes.saturating_add(a.unbroadcast().byte_len() + b.unbroadcast().byte_len());
        self.graph.check_can_fit(format_args!("the product of {a} and {b}, with those,"), bytes)?;
        if a.is_empty() || b.is_empty() {
            let product = self.result_like(element, &[groups, m, n], &[], "product")?;
            return self.fill(&product, 0).map(|()| product);
        }
        let transposed = |tensor: &Tensor| tensor.dim_shuffle(&[0, 2, 1]);
        let plan = |left: &Tensor, sizes: [usize; 3]| -> Result<_> {
            let (.., depth_stride) = in_memory_order(&left.at(0)?, 0..sizes[0], 0..k)?;
            let plain = Operands { element_size: input.size() as usize, packs_left: false };
            let packs_left = depth_stride != 1 || !k.is_multiple_of(plain.round());
            let tiles = (self.graph.tiles() as usize / groups).max(1);
            Ok(Plan::best(sizes, Operands { packs_left, ..plain }, tiles))
        };
        // Swapping transposes the result, which makes most later steps dearer.
        let Some(direct) = plan(a, [m, k, n])? else { return self.matmul_in_halves(a, b, element) };
        let Some(swapped) =
            plan(&transposed(b)?, [n, k, m])?.filter(|swapped| 2 * swapped.cycles < direct.cycles)
        else {
            return self.multiply(a, b, element, direct);
        };
        transposed(&self.multiply(&transposed(b)?, &transposed(a)?, element, swapped)?)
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
        let (round, units, layers) =
            (plan.operands.round(), plan.operands.units(), k.div_ceil(plan.depth));
        let in_halves =
            [input, element] == [Half; 2] && self.option("partialsType") == Some("half");
        let sum = if in_halves { Half } else { Float };
        let sent_as_halves = element == Half
            && ["partialsType.interTile", "partialsType.interIPU"]
                .iter()
                .any(|name| self.option(name) == Some("half"));
        let partial = if layers == 1 || sent_as_halves { element } else { sum };
        let pack = kernel::instantiate(self.graph, PANELS, "PackPanels", &[&input])?;
        let unpack = kernel::instantiate(self.graph, PANELS, "UnpackPanels", &[&partial, &units])?;
        let amp = format!("tremula::MultiplyPanels<{input},{sum}>");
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
        let packed_rows = if plan.operands.packs_left { plan.rows } else { 0 };
        let left =
            self.temporary(input, &[blocks.len(), packed_rows * plan.step], "left panels")?;
        let part = (plan.step / round).div_ceil(plan.packers) * round;
        let parts = self.temporary(input, &[blocks.len(), part * plan.columns], "right panels")?;
        // So many blocks lie between two that differ only in their rows.
        let (apart, mut gathered) = (layers * n.div_ceil(plan.columns), FxHashMap::default());
        let sums = self.temporary(Float, &[blocks.len(), plan.rows * plan.columns], "sums")?;
        let product = self.temporary(partial, &[layers, groups, m, n], "product")?;
        // Of the unit's own work, only sums of halves are rounded stochastically.
        let rounding = FloatingPoint { stochastic_rounding: true, ..FloatingPoint::default() };
        let previous = (in_halves && self.is_on("disableSRForAMPVertices"))
            .then(|| self.modify_floating_point(rounding, FloatingPoint::default()))
            .transpose()?;
        let steps = Vec::from_iter(
            pieces(plan.depth.min(k), plan.step)
                .map(|_| [self.stage("pack", &pack, 0), self.stage("multiply", &amp, 0)]),
        );
        let last = self.stage("unpack", &unpack, 0);
        previous.map_or(Ok(()), |previous| self.restore_floating_point(&previous))?;

        let home = self.home(a) as usize;
        for (index, (group, rows, depth, columns)) in blocks.into_iter().enumerate() {
            let tile = ((home + index) % self.graph.tiles() as usize) as u32;
            let (left, right, sums) = (left.at(index)?, parts.at(index)?, sums.at(index)?);
            let turn = if plan.packers > 1 { rows.start / plan.rows } else { 0 };
            let out = product
                .at(depth.start / plan.depth)?
                .at(group)?
                .block(&[rows.clone(), columns.clone()])?;
            [&left, &right, &sums, &out]
                .into_iter()
                .try_for_each(|tensor| self.graph.set_tile(tensor, tile))?;
            let (a, b) = (a.at(group)?, b.at(group)?);
            let (height, width) = (("rows", rows.len()), ("columns", columns.len()));
            let panels = ("panels", columns.len().div_ceil(units));
            for (step, [pack, multiply]) in pieces(depth.len(), plan.step).zip(&steps) {
                let cleared = sums.slice(0..if step.start == 0 { sums.len() } else { 0 }, 0)?;
                let step = depth.start + step.start..depth.start + step.end;
                let packed = rows.start..rows.end.min(rows.start + packed_rows);
                let as_it_lies = a.block(&[rows.clone(), step.clone()])?;
                let left_operand = if packed.is_empty() { &as_it_lies } else { &left };
                let (a, a_row, a_depth) = in_memory_order(&a, packed.clone(), step.clone())?;
                let own = pieces(step.len(), part).nth(turn).unwrap_or_default();
                let own = step.start + own.start..step.start + own.end;
                let (b, b_depth, b_column) = in_memory_order(&b, own.clone(), columns.clone())?;
                let key = (index % apart, step.start);
                if turn == 0 {
                    let packers = (index..).step_by(apart).map(|packer| parts.at(packer));
                    gathered.insert(
                        key,
                        joined_panels(packers, [step.len(), part, panels.1], plan.operands)?,
                    );
                }
                let rounds = ("rounds", step.len().div_ceil(round));
                let tensors =
                    [("left", &left), ("right", &right), ("sums", &cleared), ("a", &a), ("b", &b)];
                let sizes = [
                    ("rows", packed.len()),
                    width,
                    ("depth", step.len()),
                    rounds,
                    panels,
                    ("partDepth", own.len()),
                    ("partRounds", own.len().div_ceil(round)),
                ];
                let strides = [
                    ("aRow", a_row),
                    ("aDepth", a_depth),
                    ("bDepth", b_depth),
                    ("bColumn", b_column),
                ];
                self.vertex(pack, tile, &tensors, &[&sizes[..], &strides].concat())?;
                let tensors = [("left", left_operand), ("right", &gathered[&key]), ("sums", &sums)];
                let sizes = [height, rounds, panels, ("share", rows.len().div_ceil(WORKERS))];
                self.vertex(multiply, tile, &tensors, &sizes)?;
            }
            let share =
                ("share", kernel::share(rows.len(), columns.len() * partial.size() as usize));
            self.vertex(&last, tile, &[("sums", &sums), ("out", &out)], &[height, width, share])?;
        }
        if layers == 1 {
            product.at(0)
        } else {
            self.reduce(&product, &[0], Reduction::Add, element)
        }
    }
}
