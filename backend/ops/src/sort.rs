//! Sorting, top-k and arg-max.

use tremula_graph::{ElementType, Graph, Result, Tensor, ensure};

use crate::{Expr, Ops, Window, kernel, pieces};

const SOURCE: &str = include_str!("../codelets/sort.cpp");

/// One worker sorts two blocks of this many keys at a time.
const BLOCK: usize = 1024;

/// One worker finds the best of this many keys.
const CONTEST: usize = 256;

/// Which keys come first. Equal keys keep their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest.
    Ascending,
    /// The largest.
    Descending,
}

/// Adds the vertices that PopLibs' `popnn` lets programs instantiate by name.
pub fn add_public_vertices(graph: &mut Graph) -> Result<()> {
    let source = format!("{SOURCE}\n{}", include_str!("../codelets/popnn.cpp"));
    kernel::load(graph, "popnn::ReduceMaxClassSparse<float,unsigned int>", &source, None)
}

impl Ops<'_, '_> {
    /// The first `k` keys in `order` along the innermost dimension, and their positions there.
    pub fn top_k(&mut self, keys: &Tensor, k: usize, order: Order) -> Result<(Tensor, Tensor)> {
        let mut shape = keys.shape();
        let length = shape.pop().filter(|&length| k <= length);
        let length = length
            .ok_or_else(|| tremula_graph::error!(Library, "cannot take the top {k} of {keys}"))?;
        let matrix = keys.reshape(&[shape.iter().product(), length])?;
        let positions = self.result_like(
            ElementType::UnsignedInt,
            &matrix.shape(),
            std::slice::from_ref(&matrix),
            "positions",
        )?;
        self.iota(&positions, 0)?;
        if matrix.dim(0)? > 1 && length > 0 {
            self.evaluate(
                &(Expr::operand(0) % length),
                std::slice::from_ref(&positions),
                &positions,
            )?;
        }
        let (keys, positions) = if k == 1 {
            self.best(matrix, positions, order)?
        } else {
            self.first(&matrix, positions, k, order)?
        };
        shape.push(k);
        Ok((keys.reshape(&shape)?, positions.reshape(&shape)?))
    }

    /// Picks from each innermost row of `values` the elements at that row's `positions`.
    pub fn permute(&mut self, values: &Tensor, positions: &Tensor) -> Result<Tensor> {
        let (outer, inner) = (values.rank().saturating_sub(1), positions.rank().saturating_sub(1));
        ensure!(
            values.shape()[..outer] == positions.shape()[..inner],
            Library,
            "{values} does not match its keys"
        );
        let (length, k) = (values.dim(outer)?, positions.dim(inner)?.max(1));
        let offsets = self.result_like(
            ElementType::UnsignedInt,
            &positions.shape(),
            std::slice::from_ref(positions),
            "offsets",
        )?;
        self.iota(&offsets, 0)?;
        self.evaluate(
            &(Expr::operand(0) / k * length + Expr::operand(1)),
            &[offsets.clone(), positions.clone()],
            &offsets,
        )?;
        let window = Window { dims: &[0], sizes: &[1], wraps: false };
        self.take_windows(&values.flatten(), &offsets.flatten().expand(&[1])?, window)?
            .reshape(&positions.shape())
    }

    /// A knock-out between the keys of each row.
    fn best(
        &mut self,
        mut keys: Tensor,
        mut positions: Tensor,
        order: Order,
    ) -> Result<(Tensor, Tensor)> {
        let element = keys.element_type();
        let class = kernel::instantiate(
            self.graph,
            SOURCE,
            "Best",
            &[&element, &(order == Order::Descending)],
        )?;
        loop {
            let (rows, length) = (keys.dim(0)?, keys.dim(1)?);
            let shape = [rows, length.div_ceil(CONTEST)];
            let (winners, places) = (
                self.temporary(element, &shape, "best")?,
                self.temporary(ElementType::UnsignedInt, &shape, "position")?,
            );
            let mut stage = self.stage("best", &class, self.home(&keys));
            for row in 0..rows {
                for (heat, range) in pieces(length, CONTEST).enumerate() {
                    let (winner, place) = (winners.at(row)?.at(heat)?, places.at(row)?.at(heat)?);
                    let tile = stage.next_worker(self.graph);
                    self.graph.set_tile(&winner, tile)?;
                    self.graph.set_tile(&place, tile)?;
                    let (entrants, numbers) = (
                        keys.at(row)?.slice(range.clone(), 0)?,
                        positions.at(row)?.slice(range, 0)?,
                    );
                    self.vertex(
                        &stage,
                        tile,
                        &[
                            ("keys", &entrants),
                            ("positions", &numbers),
                            ("key", &winner),
                            ("position", &place),
                        ],
                        &[],
                    )?;
                }
            }
            if shape[1] == 1 {
                return Ok((winners, places));
            }
            (keys, positions) = (winners, places);
        }
    }

    /// Drops keys that cannot be among the first `k` while that shortens the rows much, then
    /// sorts what is left by merging neighbouring blocks, odd pairs and even pairs in turn.
    fn first(
        &mut self,
        keys: &Tensor,
        mut positions: Tensor,
        k: usize,
        order: Order,
    ) -> Result<(Tensor, Tensor)> {
        let class = kernel::instantiate(
            self.graph,
            SOURCE,
            "Sort",
            &[&keys.element_type(), &(order == Order::Descending)],
        )?;
        let mut keys = self.duplicate(keys)?;
        while keys.dim(1)? > 2 * BLOCK && k <= BLOCK {
            self.sort_pairs(&class, &keys, &positions, 0)?;
            let leaders: Vec<_> = pieces(keys.dim(1)?, 2 * BLOCK)
                .map(|pair| pair.start..pair.end.min(pair.start + k))
                .collect();
            (keys, positions) = (keys.slices(&leaders, 1)?, positions.slices(&leaders, 1)?);
        }
        let blocks = keys.dim(1)?.div_ceil(BLOCK);
        for round in 0..if blocks <= 2 { 1 } else { blocks } {
            self.sort_pairs(&class, &keys, &positions, round % 2 * BLOCK)?;
        }
        Ok((keys.slice(0..k, 1)?, positions.slice(0..k, 1)?))
    }

    fn sort_pairs(
        &mut self,
        class: &str,
        keys: &Tensor,
        positions: &Tensor,
        skipped: usize,
    ) -> Result<()> {
        let mut stage = self.stage("sort", class, self.home(keys));
        for row in 0..keys.dim(0)? {
            for pair in pieces(keys.dim(1)? - skipped, 2 * BLOCK) {
                let part = |tensor: &Tensor| {
                    tensor.at(row)?.slice(pair.start + skipped..pair.end + skipped, 0)
                };
                let tile = stage.next_worker(self.graph);
                self.vertex(
                    &stage,
                    tile,
                    &[("keys", &part(keys)?), ("positions", &part(positions)?)],
                    &[],
                )?;
            }
        }
        Ok(())
    }
}
