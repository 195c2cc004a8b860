//! Collective operations between replicas.

use tremula_graph::{Result, Step, Tensor, ensure};

use crate::{Ops, Reduction};

/// Divides the replicas into groups of `size`, whose members lie `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaGroups {
    /// The members of each group.
    pub size: u32,
    /// 1 for neighbours.
    pub stride: u32,
}

impl Ops<'_, '_> {
    /// The `tensor` of each member of this replica's group, along a new outermost dimension.
    pub fn all_gather(&mut self, tensor: &Tensor, groups: ReplicaGroups) -> Result<Tensor> {
        let (replicas, ReplicaGroups { size, stride }) = (self.graph.replicas(), groups);
        ensure!(
            replicas.is_multiple_of(size.saturating_mul(stride)),
            Library,
            "{replicas} replicas do not make groups of {size} that are {stride} apart"
        );
        let mut parts = Vec::new();
        for member in 0..size {
            let part = self.result_like(
                tensor.element_type(),
                &tensor.shape(),
                std::slice::from_ref(tensor),
                "gathered",
            )?;
            let first = |replica: u32| replica - replica / stride % size * stride;
            let pairs = (0..replicas).map(|to| (first(to) + member * stride, to)).collect();
            self.program.push(Step::CrossReplicaCopy {
                from: tensor.clone(),
                to: part.clone(),
                pairs,
            })?;
            parts.push(part.expand(&[0])?);
        }
        Tensor::concat(&parts, 0)
    }

    /// `tensor` reduced over this replica's group, with the same bits on each member.
    pub fn all_reduce(
        &mut self,
        tensor: &Tensor,
        reduction: Reduction,
        groups: ReplicaGroups,
    ) -> Result<Tensor> {
        let gathered = self.all_gather(tensor, groups)?;
        self.reduce(&gathered, &[0], reduction, tensor.element_type())
    }
}
