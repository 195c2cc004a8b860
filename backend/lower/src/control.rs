//! Lowers programs to control steps.
//!
//! Replicas run in step, each phase on all of them at once, until control depends on data. There
//! each replica gets its own copy of the step, unless the step moves data between them: then they
//! must all take the same path, which is checked as it runs.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tremula_graph::{
    ComputeSetId, FunctionId, IntervalMap, Program, Result, Step, Tensor, VariableId, Workload,
    error,
};
use tremula_image::{
    self as image, Executable, Location, Message, Region, Step as Lowered, TileWork,
};

use crate::compute::Plan;
use crate::exchange::{self, Copies};
use crate::host::StreamKey;
use crate::layout::Layout;

/// All replicas, or one.
pub type Replicas = Range<u32>;

/// A copy of one element to more than this many is done by doubling, not by one message each.
const LARGEST_SCATTERED_FILL: usize = 4096;

pub struct Control<'a> {
    pub workload: &'a Workload,
    layout: &'a Layout,
    plans: &'a [Plan],
    pub executable: &'a mut Executable,
    compute_sets: FxHashMap<(ComputeSetId, Vec<Region>, Replicas), Vec<Lowered>>,
    functions: FxHashMap<(FunctionId, Replicas), u32>,
    pub streams: FxHashMap<StreamKey, u32>,
}

impl<'a> Control<'a> {
    pub fn new(
        workload: &'a Workload,
        layout: &'a Layout,
        plans: &'a [Plan],
        executable: &'a mut Executable,
    ) -> Self {
        let (compute_sets, functions, streams) = Default::default();
        Self { workload, layout, plans, executable, compute_sets, functions, streams }
    }

    pub fn lower_programs(mut self) -> Result<()> {
        self.declare_host_interface();
        for program in self.workload.programs() {
            let lowered = self.program(program, &(0..self.workload.replicas()))?;
            self.executable.programs.push(lowered);
        }
        Ok(())
    }

    /// The bytes of `tensor` on one replica.
    pub fn regions(&self, tensor: &Tensor, replica: u32) -> Vec<Region> {
        let shift = self.first_tile(replica);
        self.layout
            .regions(tensor)
            .into_iter()
            .map(|region| Region { tile: region.tile + shift, ..region })
            .collect()
    }

    fn first_tile(&self, replica: u32) -> u32 {
        replica * self.workload.replica_geometry().tiles()
    }

    fn program(&mut self, program: &Program, replicas: &Replicas) -> Result<Lowered> {
        let mut lowered = Vec::new();
        let mut rest = program.steps();
        while let [step, later @ ..] = rest {
            let copies = independent_copies(rest);
            if copies.is_empty() {
                self.step(step, replicas, &mut lowered)?;
                rest = later;
            } else {
                let mut batch = Copies::default();
                copies.iter().for_each(|(from, to)| {
                    batch.add(&self.layout.regions(from), &self.layout.regions(to))
                });
                let others = if copies.len() > 1 {
                    format!(" and {} more", copies.len() - 1)
                } else {
                    String::new()
                };
                let name = format!("copy to '{}'{others}", copies[0].1.name());
                lowered.extend(self.local_exchange(name, &batch.into_messages(), replicas));
                rest = &rest[copies.len()..];
            }
        }
        Ok(Lowered::Sequence(lowered))
    }

    fn step(&mut self, step: &Step, replicas: &Replicas, lowered: &mut Vec<Lowered>) -> Result<()> {
        match step {
            &Step::Execute(set) => lowered.extend(self.compute_set(set, Vec::new(), replicas)),
            Step::ExecuteWithStatus { compute_set, status } => {
                let places = replicas.clone().map(|replica| self.regions(status, replica)[0]);
                lowered.extend(self.compute_set(*compute_set, places.collect(), replicas));
            }
            Step::Copy { from, to } => {
                let value = self.layout.regions(&from.unbroadcast())[0];
                for phase in exchange::fill(value, &self.layout.regions(&to.unordered())) {
                    lowered.extend(self.local_exchange(
                        format!("fill '{}'", to.name()),
                        &phase,
                        replicas,
                    ));
                }
            }
            Step::CrossReplicaCopy { from, to, pairs } => {
                lowered.extend(self.copy_between_replicas(from, to, pairs.iter().copied()));
            }
            Step::Repeat { count, body } => {
                lowered.push(Lowered::Repeat {
                    count: *count,
                    body: Box::new(self.program(body, replicas)?),
                });
            }
            Step::While { .. } | Step::If { .. } | Step::Switch { .. } => {
                if replicas.len() == 1 || self.workload.joins_replicas(step) {
                    lowered.push(self.branch(step, replicas)?);
                } else {
                    let each =
                        replicas.clone().map(|replica| self.branch(step, &(replica..replica + 1)));
                    lowered.push(Lowered::Concurrent(each.collect::<Result<_>>()?));
                }
            }
            &Step::Call(function) => {
                lowered.push(Lowered::Call(self.function(function, replicas)?))
            }
            &Step::Sync { external } => lowered.push(Lowered::Sync { external }),
            Step::Abort(message) => lowered.push(Lowered::Abort(message.clone())),
            Step::WriteUndef(_) => {}
            _ => self.host_step(step, replicas, lowered)?,
        }
        Ok(())
    }

    /// A step that tests a tensor. The first of `replicas` decides, and the others must agree.
    fn branch(&mut self, step: &Step, replicas: &Replicas) -> Result<Lowered> {
        let tested = step.tensors()[0];
        let places: Vec<Region> =
            replicas.clone().map(|replica| self.regions(tested, replica)[0]).collect();
        let mut bodies = step
            .bodies()
            .into_iter()
            .map(|body| self.program(body, replicas))
            .collect::<Result<Vec<_>>>()?;
        let mut last = || Box::new(bodies.pop().expect("a branch has a body for each of its arms"));
        let test = |place: Region, arms: &mut dyn FnMut(usize) -> Lowered| match step {
            Step::Switch { cases, .. } => {
                let mask = u64::MAX >> (64 - 8 * place.bytes);
                let numbered = cases
                    .iter()
                    .enumerate()
                    .map(|(arm, (value, _))| (*value as u64 & mask, arms(arm)));
                Lowered::Switch {
                    selector: place,
                    cases: numbered.collect(),
                    default: Box::new(arms(cases.len())),
                }
            }
            _ => Lowered::If {
                predicate: place,
                then: Box::new(arms(0)),
                otherwise: Box::new(arms(1)),
            },
        };
        let disagreement =
            format!("the replicas disagree on {tested}, which controls a copy between them");
        let verdict = |agree: bool| {
            if agree { Lowered::Sequence(Vec::new()) } else { Lowered::Abort(disagreement.clone()) }
        };
        let agreement = |&other: &Region| {
            test(places[0], &mut |arm| test(other, &mut |its| verdict(its == arm)))
        };
        let mut steps: Vec<Lowered> = places[1..].iter().map(agreement).collect();
        if let &Step::While { expected, .. } = step {
            let body = last();
            steps.insert(0, *last());
            return Ok(Lowered::While {
                condition: Box::new(Lowered::Sequence(steps)),
                predicate: places[0],
                expected,
                body,
            });
        }
        steps.push(test(places[0], &mut |arm| {
            std::mem::replace(&mut bodies[arm], Lowered::Sequence(Vec::new()))
        }));
        Ok(Lowered::Sequence(steps))
    }

    fn function(&mut self, id: FunctionId, replicas: &Replicas) -> Result<u32> {
        if let Some(&index) = self.functions.get(&(id, replicas.clone())) {
            return Ok(index);
        }
        let body = self
            .workload
            .functions()
            .get(id.index())
            .ok_or_else(|| error!(ControlProgram, "no such function"))?;
        let body = self.program(body, replicas)?;
        let index = push(&mut self.executable.functions, body);
        self.functions.insert((id, replicas.clone()), index);
        Ok(index)
    }

    fn compute_set(
        &mut self,
        id: ComputeSetId,
        status: Vec<Region>,
        replicas: &Replicas,
    ) -> Vec<Lowered> {
        let key = (id, status.clone(), replicas.clone());
        if let Some(steps) = self.compute_sets.get(&key) {
            return steps.clone();
        }
        let (plan, name) =
            (&self.plans[id.index()], &self.workload.compute_sets()[id.index()].name);
        let shifts = replicas.clone().map(|replica| self.first_tile(replica));
        let tiles = shifts.flat_map(|shift| {
            plan.work.iter().map(move |work| TileWork { tile: work.tile + shift, ..work.clone() })
        });
        let set = image::ComputeSet { name: name.clone(), tiles: tiles.collect(), status };
        let mut steps =
            Vec::from_iter(self.local_exchange(format!("before '{name}'"), &plan.gather, replicas));
        if !set.tiles.is_empty() || !set.status.is_empty() {
            self.executable.names.connections.push(plan.connections.clone());
            steps.push(Lowered::Compute(push(&mut self.executable.compute_sets, set)));
        }
        steps.extend(self.local_exchange(format!("after '{name}'"), &plan.scatter, replicas));
        self.compute_sets.insert(key, steps.clone());
        steps
    }

    /// For each pair, copies `from` on the first replica to `to` on the second.
    pub fn copy_between_replicas(
        &mut self,
        from: &Tensor,
        to: &Tensor,
        pairs: impl Iterator<Item = (u32, u32)>,
    ) -> Option<Lowered> {
        let mut copies = Copies::default();
        pairs.for_each(|(sender, receiver)| {
            copies.add(&self.regions(from, sender), &self.regions(to, receiver))
        });
        self.exchange(format!("copy to '{}' between replicas", to.name()), copies.into_messages())
    }

    /// The first replica's `messages`, sent within each of `replicas`.
    fn local_exchange(
        &mut self,
        name: String,
        messages: &[Message],
        replicas: &Replicas,
    ) -> Option<Lowered> {
        let shifted = replicas.clone().map(|replica| self.first_tile(replica)).flat_map(|shift| {
            messages.iter().map(move |Message { source, destinations }| Message {
                source: Region { tile: source.tile + shift, ..*source },
                destinations: destinations
                    .iter()
                    .map(|&to| Location { tile: to.tile + shift, ..to })
                    .collect(),
            })
        });
        self.exchange(name, shifted.collect())
    }

    fn exchange(&mut self, name: String, messages: Vec<Message>) -> Option<Lowered> {
        let exchanges = &mut self.executable.exchanges;
        (!messages.is_empty())
            .then(|| Lowered::Exchange(push(exchanges, image::Exchange { name, messages })))
    }
}

/// Appends `item` and returns its index.
pub fn push<T>(list: &mut Vec<T>, item: T) -> u32 {
    list.push(item);
    list.len() as u32 - 1
}

/// The copies at the start of `steps` that can share one exchange: none touches what an earlier
/// one writes. A large fill is left out, as it takes several.
fn independent_copies(steps: &[Step]) -> Vec<(&Tensor, &Tensor)> {
    let mut copies: Vec<(&Tensor, &Tensor)> = Vec::new();
    let mut written: FxHashMap<VariableId, IntervalMap> = FxHashMap::default();
    for step in steps {
        let Step::Copy { from, to } = step else { break };
        if from.len() > LARGEST_SCATTERED_FILL && from.unbroadcast().len() == 1 {
            break;
        }
        if let Some((_, previous)) = copies.last() {
            previous.unordered().for_each_region(|region| {
                written.entry(region.variable).or_default().set(region.range(), 0)
            });
            let mut depends = false;
            for tensor in [from, to] {
                tensor.unordered().for_each_region(|region| {
                    depends |= written
                        .get(&region.variable)
                        .is_some_and(|map| map.within(region.range()).next().is_some());
                });
            }
            if depends {
                break;
            }
        }
        copies.push((from, to));
    }
    copies
}
