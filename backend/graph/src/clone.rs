//! New variables laid out like existing tensors.

use crate::{ElementType, Region, Result, Tensor, Workload};

/// What a clone does where its original names one element twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliases {
    /// The clone has an element of its own for each.
    Separate,
    /// The clone names one element twice too.
    Preserve,
}

impl Workload {
    /// Adds a variable with the shape and the tile mapping of `like`. No values are copied.
    /// A clone of quarters shares their metadata.
    pub fn clone_tensor(
        &mut self,
        element: ElementType,
        like: &Tensor,
        name: &str,
        aliases: Aliases,
    ) -> Result<Tensor> {
        self.check_owns(like)?;
        if aliases == Aliases::Preserve && like.contains_aliases() {
            return self
                .clone_aliased(element, &like.unbroadcast(), name)?
                .broadcast_to(&like.shape());
        }
        let order = like.memory_order();
        let ordered = like.dim_shuffle(&order)?;
        let clone = self.add_variable(element, &ordered.shape(), name)?;
        self.copy_mapping(&ordered.regions(), &clone);
        self.share_metadata(like, &clone);
        clone.move_dims(&(0..like.rank()).collect::<Vec<_>>(), &order)
    }

    fn clone_aliased(&mut self, element: ElementType, like: &Tensor, name: &str) -> Result<Tensor> {
        let regions = like.regions();
        let mut distinct = regions.clone();
        distinct.sort_unstable();
        distinct.dedup_by(|next, kept| {
            let joins = next.variable == kept.variable && next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        let mut starts = vec![0];
        for region in &distinct {
            starts.push(starts[starts.len() - 1] + region.range().len());
        }
        let clone = self.add_variable(element, &[starts[distinct.len()]], name)?;
        self.copy_mapping(&distinct, &clone);
        self.share_metadata(like, &clone);
        let place = |region: &Region| {
            let holder = distinct
                .partition_point(|d| (d.variable, d.start) <= (region.variable, region.start))
                - 1;
            let start = starts[holder] + region.start - distinct[holder].start;
            start..start + region.range().len()
        };
        clone.slices(&regions.iter().map(place).collect::<Vec<_>>(), 0)?.reshape(&like.shape())
    }

    fn share_metadata(&mut self, like: &Tensor, clone: &Tensor) {
        let metadata = self.metadata(like).filter(|_| clone.element_type() == ElementType::Quarter);
        self.variables[clone.identity().id.index()].metadata = metadata.cloned().map(Box::new);
    }

    /// Maps the whole variable `clone` as `regions` are, one after another.
    fn copy_mapping(&mut self, regions: &[Region], clone: &Tensor) {
        let mut tiles = crate::IntervalMap::default();
        let mut position = 0;
        for region in regions {
            for (part, tile) in self.variables[region.variable.index()].tiles.within(region.range())
            {
                let start = position + part.start - region.start;
                tiles.set(start..start + part.len(), tile);
            }
            position += region.range().len();
        }
        self.variables[clone.identity().id.index()].tiles = tiles;
    }
}
