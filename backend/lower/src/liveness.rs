//! Finds the variables that can share memory, and when each is live.
//!
//! A variable qualifies if every use of it follows a `WriteUndef` of all of it, in the same
//! sequence or an enclosing one. It then carries nothing into that sequence or out of it. All
//! others keep their memory to themselves, so they persist and read as zero until written.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tremula_graph::{ComputeSetId, FieldValue, Program, Step, Tensor, VariableId, Workload};
use tremula_image::{Liveness, Moment, Temporary};

use crate::compute::Plan;
use crate::memory::{BUFFERS_NAME, EXCHANGE_CODE_NAME, placement_name};

/// For each variable that can share, the steps during which it is live, numbered across all
/// programs with calls expanded.
pub type Lifetimes = FxHashMap<VariableId, RangeInclusive<usize>>;

/// The steps, numbered in the same way, that run compute sets.
pub type Executions = Vec<(usize, ComputeSetId)>;

pub fn lifetimes(workload: &Workload) -> (Lifetimes, Executions) {
    let variables = workload.variables();
    let mut walk = Walk {
        workload,
        now: 0,
        lifetimes: Lifetimes::default(),
        executions: Executions::new(),
        persistent: variables.iter().map(|variable| variable.is_initialised()).collect(),
        opened_at: vec![None; variables.len()],
        used_in_step: Vec::new(),
        variables_of_set: FxHashMap::default(),
    };
    for host in workload.host_tensors() {
        walk.use_tensor(&host.tensor);
    }
    for program in workload.programs() {
        walk.scope(program.steps());
    }
    let Walk { mut lifetimes, persistent, executions, .. } = walk;
    lifetimes.retain(|variable, _| !persistent[variable.index()]);
    (lifetimes, executions)
}

/// The same, as an executable keeps it for reports.
pub fn report(
    workload: &Workload,
    lifetimes: &Lifetimes,
    executions: &Executions,
    plans: &[Plan],
) -> Liveness {
    let moment = |&(_, set): &(usize, ComputeSetId)| Moment {
        name: workload.compute_sets()[set.index()].name.clone(),
        buffer_bytes: plans[set.index()].buffer_bytes * u64::from(workload.replicas()),
    };
    let before = |step: usize| executions.partition_point(|execution| execution.0 < step) as u32;
    let temporary = |(variable, live): (&VariableId, &RangeInclusive<usize>)| Temporary {
        name: placement_name(*variable),
        first: before(*live.start()),
        end: before(live.end() + 1),
    };
    let mut temporaries: Vec<_> = lifetimes.iter().map(temporary).collect();
    temporaries.sort_unstable_by_key(|temporary| temporary.name);
    Liveness {
        moments: executions.iter().map(moment).collect(),
        temporaries,
        buffers: Some(BUFFERS_NAME),
        exchange_code: Some(EXCHANGE_CODE_NAME),
    }
}

struct Walk<'w> {
    workload: &'w Workload,
    now: usize,
    lifetimes: Lifetimes,
    executions: Executions,
    persistent: Vec<bool>,
    /// The depth of the sequence whose `WriteUndef` covers the variable at present.
    opened_at: Vec<Option<usize>>,
    /// For each depth, the variables opened there that its current step uses. They stay live to
    /// the end of that step, which may be a loop.
    used_in_step: Vec<Vec<VariableId>>,
    variables_of_set: FxHashMap<ComputeSetId, Vec<VariableId>>,
}

impl<'w> Walk<'w> {
    fn scope<'s>(&mut self, steps: impl IntoIterator<Item = &'s Step>) {
        let depth = self.used_in_step.len();
        self.used_in_step.push(Vec::new());
        let mut opened = Vec::new();
        for step in steps {
            self.now += 1;
            match step {
                Step::WriteUndef(tensor) => self.open(tensor, depth, &mut opened),
                _ => self.step(step),
            }
            for variable in self.used_in_step[depth].drain(..) {
                self.lifetimes.entry(variable).and_modify(|live| *live = *live.start()..=self.now);
            }
        }
        for variable in opened {
            self.opened_at[variable.index()] = None;
        }
        self.used_in_step.pop();
    }

    fn open(&mut self, tensor: &Tensor, depth: usize, opened: &mut Vec<VariableId>) {
        let mut regions = tensor.unordered().regions();
        regions.sort_unstable();
        for same in regions.chunk_by(|a, b| a.variable == b.variable) {
            let variable = same[0].variable;
            let covered = same
                .iter()
                .fold(0, |end, region| if region.start <= end { end.max(region.end) } else { end });
            let whole = covered == self.workload.variables()[variable.index()].tensor.len();
            if whole && self.opened_at[variable.index()].is_none() {
                self.opened_at[variable.index()] = Some(depth);
                self.lifetimes.entry(variable).or_insert(self.now..=self.now);
                opened.push(variable);
            }
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            &(Step::Execute(set) | Step::ExecuteWithStatus { compute_set: set, .. }) => {
                step.tensors().into_iter().for_each(|tensor| self.use_tensor(tensor));
                self.executions.push((self.now, set));
                let variables =
                    self.variables_of_set.remove(&set).unwrap_or_else(|| self.variables_of(set));
                variables.iter().for_each(|&variable| self.use_variable(variable));
                self.variables_of_set.insert(set, variables);
            }
            Step::Call(function) => self.scope(self.workload.functions()[function.index()].steps()),
            // The test and the body always follow the condition, so they lie in its scope.
            Step::While { condition, predicate, body, .. } => {
                let test = Step::If {
                    predicate: predicate.clone(),
                    then: body.clone(),
                    otherwise: Program::new(),
                };
                self.scope(condition.steps().iter().chain([&test]));
            }
            _ => {
                step.tensors().into_iter().for_each(|tensor| self.use_tensor(tensor));
                step.bodies().into_iter().for_each(|body| self.scope(body.steps()));
            }
        }
    }

    fn variables_of(&self, set: ComputeSetId) -> Vec<VariableId> {
        let vertices = self.workload.compute_sets()[set.index()].vertices.iter();
        let fields = vertices.flat_map(|id| &self.workload.vertices()[id.index()].fields);
        let mut variables = Vec::new();
        for row in fields.flat_map(FieldValue::rows) {
            if let FieldValue::Tensor(tensor) = row {
                self.workload.for_each_variable(tensor, |variable| variables.push(variable));
            }
        }
        variables.sort_unstable();
        variables.dedup();
        variables
    }

    fn use_tensor(&mut self, tensor: &Tensor) {
        let workload: &'w Workload = self.workload;
        workload.for_each_variable(tensor, |variable| self.use_variable(variable));
    }

    fn use_variable(&mut self, variable: VariableId) {
        match self.opened_at[variable.index()] {
            Some(depth) => self.used_in_step[depth].push(variable),
            None => self.persistent[variable.index()] = true,
        }
    }
}
