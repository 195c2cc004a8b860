//! Programs of one step.

use tremula::graph::error;
use tremula::{
    ComputeSetId, Direction, FunctionId, HostFunction, Program, RemoteBuffer, Result, Step, Stream,
    Tensor,
};

use crate::boundary::{Arguments, Reply};

fn one(step: Step) -> Result<Program> {
    Program::new().push(step).cloned()
}

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    calls! { name, arguments, reply;
        "program.execute"(set: ComputeSetId) => one(Step::Execute(set))?;
        "program.execute_with_status"(compute_set: ComputeSetId, status: Tensor) => one(Step::ExecuteWithStatus { compute_set, status })?;
        "program.copy"(from: Tensor, to: Tensor) => one(Step::Copy { from, to })?;
        "program.transfer"(stream: &Stream, direction: Direction, tensor: Tensor) => {
            if stream.direction != direction {
                return Err(error!(Stream, "stream '{}' flows the other way than its copy with {tensor}", stream.name));
            }
            one(Step::Transfer { stream: stream.clone(), tensor })?
        };
        "program.remote"(buffer: &RemoteBuffer, direction: Direction, tensor: Tensor, indices: Option<Tensor>) => {
            one(Step::Remote { buffer: buffer.clone(), direction, tensor, indices })?
        };
        "program.cross_replica_copy"(from: Tensor, to: Tensor, pairs: Vec<(u32, u32)>) => one(Step::CrossReplicaCopy { from, to, pairs })?;
        "program.repeat"(count: u64, body: Program) => one(Step::Repeat { count, body })?;
        "program.while"(condition: Program, predicate: Tensor, expected: bool, body: Program) => {
            one(Step::While { condition, predicate, expected, body })?
        };
        "program.if"(predicate: Tensor, then: Program, otherwise: Program) => one(Step::If { predicate, then, otherwise })?;
        "program.switch"(selector: Tensor, cases: Vec<(i64, Program)>, default: Program) => one(Step::Switch { selector, cases, default })?;
        "program.call"(function: FunctionId) => one(Step::Call(function))?;
        "program.call_host"(function: &HostFunction, inputs: Vec<Tensor>, outputs: Vec<Tensor>) => {
            one(Step::CallHost { function: function.clone(), inputs, outputs })?
        };
        "program.sync"(external: bool) => one(Step::Sync { external })?;
        "program.print"(title: String, tensor: Tensor) => one(Step::Print { title, tensor })?;
        "program.abort"(message: String) => one(Step::Abort(message))?;
        "program.write_undef"(tensor: Tensor) => one(Step::WriteUndef(tensor))?;
        "program.compute_sets"(program: Program) => {
            let sets = program.steps().iter().filter(|step| !matches!(step, Step::WriteUndef(_))).map(|step| match step {
                &Step::Execute(set) => Ok(set),
                _ => Err(error!(Library, "this operation needs a copy, so it cannot be added to compute sets alone")),
            });
            sets.collect::<Result<Vec<_>>>()?
        };
    }
}
