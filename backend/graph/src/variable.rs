//! Variables and constants.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::tensor::{Identity, element_count};
use crate::{ElementType, IntervalMap, Number, Result, Tensor, VariableId, Workload, ensure};

/// Storage for the elements of tensors.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Variable {
    /// All of it, in the shape with which it was added.
    pub tensor: Tensor,
    /// The tile of each element.
    pub tiles: IntervalMap,
    /// What it holds before any program runs.
    pub contents: Contents,
    /// For a quarter variable, the one byte that gives its format and scale.
    pub metadata: Option<Box<Tensor>>,
}

/// The initial value of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// Zero, overwritten in turn by each run of bytes, from the element given with it.
    Runs(Vec<(usize, Vec<u8>)>),
    /// The index of the replica.
    ReplicaIndex,
}

impl Variable {
    /// Whether programs may not write it.
    pub fn is_constant(&self) -> bool {
        self.tensor.identity().constant
    }

    /// Whether it was given an initial value.
    pub fn is_initialised(&self) -> bool {
        !matches!(&self.contents, Contents::Runs(runs) if runs.is_empty())
    }
}

impl Workload {
    /// Adds a variable, which reads as zero until it is written. It is on no tile yet.
    pub fn add_variable(
        &mut self,
        element: ElementType,
        shape: &[usize],
        name: &str,
    ) -> Result<Tensor> {
        self.push_variable(element, shape, name, None)
    }

    /// Adds a constant, with one value for each element or one value for them all.
    pub fn add_constant(
        &mut self,
        element: ElementType,
        shape: &[usize],
        values: impl IntoIterator<Item = impl Into<Number>>,
        name: &str,
    ) -> Result<Tensor> {
        let bytes = Number::encode_all(values, element)?;
        let (given, wanted) = (bytes.len() / element.size() as usize, element_count(shape)?);
        ensure!(
            given == wanted || given == 1,
            TensorCreation,
            "constant '{name}' has shape {shape:?} and was given {given} values"
        );
        let stored = if given == wanted { shape } else { &[] };
        self.push_variable(element, stored, name, Some(Contents::Runs(vec![(0, bytes)])))?
            .broadcast_to(shape)
    }

    /// Adds a scalar constant that holds the index of each replica.
    pub fn add_replica_index(&mut self, name: &str) -> Result<Tensor> {
        self.push_variable(ElementType::UnsignedInt, &[], name, Some(Contents::ReplicaIndex))
    }

    /// Sets what `tensor` holds at load: one value for each element, or one for them all.
    pub fn set_initial_value(
        &mut self,
        tensor: &Tensor,
        values: impl IntoIterator<Item = impl Into<Number>>,
    ) -> Result<()> {
        self.check_owns(tensor)?;
        ensure!(
            !tensor.contains_constant(),
            Type,
            "cannot set the initial value of the constant {tensor}"
        );
        let size = tensor.element_type().size() as usize;
        let mut bytes = Number::encode_all(values, tensor.element_type())?;
        if bytes.len() == size {
            bytes = bytes.repeat(tensor.len());
        }
        ensure!(
            bytes.len() == tensor.byte_len(),
            Index,
            "{tensor} was given {} initial values",
            bytes.len() / size
        );
        let mut rest = &bytes[..];
        tensor.for_each_region(|region| {
            let run;
            (run, rest) = rest.split_at(region.range().len() * size);
            if let Contents::Runs(runs) = &mut self.variables[region.variable.index()].contents {
                runs.push((region.start, run.to_vec()));
            }
        });
        Ok(())
    }

    /// Gives the quarter variable under `tensor` the byte that holds its format and scale.
    pub fn set_metadata(&mut self, tensor: &Tensor, metadata: &Tensor) -> Result<()> {
        self.check_owns(tensor)?;
        self.check_owns(metadata)?;
        ensure!(tensor.element_type() == ElementType::Quarter, Type, "{tensor} takes no metadata");
        ensure!(
            metadata.byte_len() == 1,
            Type,
            "{metadata} is not the one byte of a quarter's metadata"
        );
        self.variables[tensor.identity().id.index()].metadata = Some(Box::new(metadata.clone()));
        Ok(())
    }

    /// The metadata of the first variable under `tensor`, if it has any.
    pub fn metadata(&self, tensor: &Tensor) -> Option<&Tensor> {
        self.variables.get(tensor.identity().id.index())?.metadata.as_deref()
    }

    fn push_variable(
        &mut self,
        element: ElementType,
        shape: &[usize],
        name: &str,
        constant: Option<Contents>,
    ) -> Result<Tensor> {
        element_count(shape)?;
        let id = VariableId(self.variables.len() as u32);
        let name = if name.is_empty() { format!("unnamed#{}", id.0) } else { name.to_owned() };
        let identity = Identity { id, name, constant: constant.is_some(), workload: self.identity };
        let tensor = Tensor::whole(Arc::new(identity), element, shape);
        let contents = constant.unwrap_or(Contents::Runs(Vec::new()));
        self.variables.push(Variable {
            tensor: tensor.clone(),
            tiles: IntervalMap::default(),
            contents,
            metadata: None,
        });
        Ok(tensor)
    }
}
