//! The checks that need a whole workload.

use crate::{
    ComputeSet, FieldValue, Program, Region, Result, Step, Tensor, Variable, VariableId, VertexId,
    Workload, ensure, error,
};

/// Which compute sets and variables the programs reach.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reached {
    /// One for each compute set.
    pub compute_sets: Vec<bool>,
    /// One for each variable.
    pub variables: Vec<bool>,
}

impl Workload {
    /// Checks that everything the programs reach is mapped and connected, and that no element
    /// has two writers in a compute set.
    pub fn validate(&self) -> Result<Reached> {
        let mut reached = Reached {
            compute_sets: vec![false; self.compute_sets.len()],
            variables: vec![false; self.variables.len()],
        };
        for (index, function) in self.functions().iter().enumerate() {
            self.check_program(function, index, &mut reached)?;
        }
        for program in self.programs() {
            self.check_program(program, self.functions().len(), &mut reached)?;
        }
        for host in &self.host_tensors {
            self.reach(&host.tensor, &mut reached.variables);
        }
        for (set, _) in
            self.compute_sets.iter().zip(&reached.compute_sets).filter(|(_, used)| **used)
        {
            self.check_compute_set(set, &mut reached.variables)?;
        }
        for (variable, _) in
            self.variables.iter().zip(&reached.variables).filter(|(_, used)| **used)
        {
            check_mapped(variable)?;
        }
        Ok(reached)
    }

    /// Visits, perhaps many times, each variable that holds elements or metadata of `tensor`.
    pub fn for_each_variable(&self, tensor: &Tensor, mut visit: impl FnMut(VariableId)) {
        for tensor in self.metadata(tensor).into_iter().chain([tensor]) {
            tensor.unordered().for_each_region(|region| visit(region.variable));
        }
    }

    /// Whether `step`, of a valid workload, moves data between replicas somewhere within it.
    pub fn joins_replicas(&self, step: &Step) -> bool {
        let within =
            |program: &Program| program.steps().iter().any(|step| self.joins_replicas(step));
        match step {
            Step::CrossReplicaCopy { .. } => true,
            Step::Transfer { stream, .. } => stream.broadcast,
            Step::Call(function) => within(&self.functions()[function.index()]),
            _ => step.bodies().into_iter().any(within),
        }
    }

    fn reach(&self, tensor: &Tensor, variables: &mut [bool]) {
        self.for_each_variable(tensor, |variable| variables[variable.index()] = true);
    }

    /// `callable` is the number of functions that the program may call.
    fn check_program(
        &self,
        program: &Program,
        callable: usize,
        reached: &mut Reached,
    ) -> Result<()> {
        for step in program.steps() {
            for tensor in step.tensors() {
                self.check_owns(tensor)?;
                self.reach(tensor, &mut reached.variables);
            }
            let foreign = |name: &str| error!(Stream, "'{name}' belongs to another graph");
            match step {
                &(Step::Execute(id) | Step::ExecuteWithStatus { compute_set: id, .. }) => {
                    self.compute_set(id)?;
                    reached.compute_sets[id.index()] = true;
                }
                Step::Call(id) => ensure!(
                    id.index() < callable,
                    ControlProgram,
                    "a call names no earlier function"
                ),
                Step::Transfer { stream, .. } if !self.streams.contains(stream) => {
                    return Err(foreign(&stream.name));
                }
                Step::Remote { buffer, .. } if !self.remote_buffers.contains(buffer) => {
                    return Err(foreign(&buffer.name));
                }
                Step::CallHost { function, .. } if !self.host_functions.contains(function) => {
                    return Err(foreign(&function.name));
                }
                Step::CrossReplicaCopy { pairs, .. } => self.check_replica_pairs(pairs)?,
                _ => {}
            }
            step.bodies()
                .into_iter()
                .try_for_each(|body| self.check_program(body, callable, reached))?;
        }
        Ok(())
    }

    fn check_replica_pairs(&self, pairs: &[(u32, u32)]) -> Result<()> {
        let replicas = self.replicas();
        for (index, &(from, to)) in pairs.iter().enumerate() {
            ensure!(
                from.max(to) < replicas,
                Replication,
                "cannot copy from replica {from} to {to}: there are {replicas}"
            );
            ensure!(
                pairs[..index].iter().all(|pair| pair.1 != to),
                Replication,
                "replica {to} receives two copies"
            );
        }
        Ok(())
    }

    fn check_compute_set(&self, set: &ComputeSet, variables: &mut [bool]) -> Result<()> {
        let mut writes: Vec<(Region, VertexId, usize)> = Vec::new();
        for &id in &set.vertices {
            let vertex = &self.vertices[id.index()];
            ensure!(
                vertex.tile.is_some(),
                TileMapping,
                "{} is not mapped to a tile",
                self.describe_vertex(id)
            );
            let specs = &self.classes[vertex.class as usize].fields;
            for (field, (spec, value)) in specs.iter().zip(&vertex.fields).enumerate() {
                for row in value.rows() {
                    let connected = spec.access.is_none() || !matches!(row, FieldValue::Unset);
                    ensure!(
                        connected,
                        Connection,
                        "{} is not connected",
                        self.describe_field_at(id, field)
                    );
                    let FieldValue::Tensor(tensor) = row else { continue };
                    self.reach(tensor, variables);
                    if spec.is_written() {
                        tensor.for_each_region(|region| writes.push((region, id, field)));
                    }
                }
            }
        }
        writes.sort_unstable();
        match writes.windows(2).find(|pair| pair[0].0.overlaps(&pair[1].0)) {
            Some([(_, first, first_field), (region, second, second_field)]) => Err(error!(
                WriteConflict,
                "element {} of {} is written by {} and by {}",
                region.start,
                self.variables[region.variable.index()].tensor,
                self.describe_field_at(*first, *first_field),
                self.describe_field_at(*second, *second_field)
            )),
            _ => Ok(()),
        }
    }

    /// Names the field at `position` of a vertex of this workload for a message.
    pub fn describe_field_at(&self, vertex: VertexId, position: usize) -> String {
        let class = &self.classes[self.vertices[vertex.index()].class as usize];
        self.describe_field(vertex.field(&class.metadata.fields[position].name))
    }
}

fn check_mapped(variable: &Variable) -> Result<()> {
    let mut next = 0;
    for (interval, _) in variable.tiles.iter() {
        if interval.start > next {
            break;
        }
        next = interval.end;
    }
    ensure!(
        next == variable.tensor.len(),
        TileMapping,
        "element {next} of {} is not mapped to a tile",
        variable.tensor
    );
    Ok(())
}
