//! Collective operations between replicas.

use tremula_graph::{Result, Step, Tensor};

use crate::{Ops, Reduction};

impl Ops<'_, '_> {
    /// Every replica's `tensor`, along a new outermost dimension.
    pub fn all_gather(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let replicas = self.graph.replicas();
        let mut parts = Vec::new();
        for sender in 0..replicas {
            let part = self.result_like(
                tensor.element_type(),
                &tensor.shape(),
                std::slice::from_ref(tensor),
                "gathered",
            )?;
            let pairs = (0..replicas).map(|receiver| (sender, receiver)).collect();
            self.program.push(Step::CrossReplicaCopy {
                from: tensor.clone(),
                to: part.clone(),
                pairs,
            })?;
            parts.push(part.expand(&[0])?);
        }
        Tensor::concat(&parts, 0)
    }

    /// `tensor` reduced over all replicas, with the same bits on each.
    pub fn all_reduce(&mut self, tensor: &Tensor, reduction: Reduction) -> Result<Tensor> {
        let gathered = self.all_gather(tensor)?;
        self.reduce(&gathered, &[0], reduction, tensor.element_type())
    }
}
