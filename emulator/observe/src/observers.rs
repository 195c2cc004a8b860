//! What the machine tells of a run, and what it is told back.

use crate::checks::{
    Checker, Checks, GroupTable, Setting, Shadow, Suppressions, Uninitialised, Workspace,
};
use crate::debugger::Debugger;
use crate::fault::explain;
use crate::observed_engine::{Attached, ObservedEngine};
use crate::symboliser::Symboliser;
use crate::task_info::TaskInfo;
use crate::trace::Trace;
use crate::{Arrival, BadOption, Definedness, Fault, FaultKind, Hazard, Options, Shadows, lock};
use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use tremula_image::{ComputeSet, Exchange, Executable, Message, Region, TileWork};
use tremula_jit::{Jit, Watched};
use tremula_tile::{Bytes, Outcome, Phase, Tile};

/// The observers of one device.
pub struct Observers {
    symboliser: Symboliser,
    checks: Checks,
    suppressions: Suppressions,
    undefined: Option<Uninitialised>,
    /// For each image, if any check is on.
    checked: Vec<(Arc<GroupTable>, Option<Watched>)>,
    trace: Option<Mutex<Trace>>,
    debugger: Option<Mutex<Debugger>>,
    fault_file: Option<PathBuf>,
}

/// One tile's part in a compute set.
pub struct Task<'a> {
    /// The index of the compute set.
    pub set: usize,
    /// The tile and its vertices.
    pub work: &'a TileWork,
    /// Its registers.
    pub tile: &'a mut Tile,
    /// Its memory.
    pub memory: &'a mut Bytes,
    /// The memory of each other tile. Only asked for if [`Observers::are_serial`].
    pub others: &'a dyn Fn(u32) -> &'a Bytes,
}

/// A context that a fault has stopped.
pub struct Faulted<'a> {
    /// Its tile's share of the compute set.
    pub work: &'a TileWork,
    /// The position of its vertex there.
    pub launch: usize,
    /// `None` for the supervisor.
    pub worker: Option<u32>,
    /// The registers of its tile.
    pub tile: &'a Tile,
}

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

impl Observers {
    /// `translator` makes an engine for the image of an index, unless checks are to interpret.
    pub fn new(
        executable: Arc<Executable>,
        options: &Options,
        translator: impl Fn(usize) -> Option<Jit>,
    ) -> Result<Observers, BadOption> {
        let checks = options.checks;
        if (checks.bounds || checks.stack)
            && executable.names.connections.len() != executable.compute_sets.len()
        {
            return Err(BadOption("the executable does not say where its fields lie, which the checks bounds and stack need: compile it again".into()));
        }
        let images = executable.images.iter().enumerate().filter(|_| checks.follow_tiles());
        let checked = images.map(|(index, image)| {
            let groups = Arc::new(GroupTable::of(image));
            let jit = translator(index).map(|jit| jit.watched(groups.clone().watching(checks)));
            (groups, jit)
        });
        let suppressions = Suppressions::parse(&options.read_suppressions()?).map_err(BadOption)?;
        let trace =
            options.trace.as_ref().map(|trace| Trace::new(trace, executable.geometry.tiles()));
        Ok(Observers {
            checks,
            suppressions,
            undefined: checks.uninit.then(|| Uninitialised::new(&executable)),
            checked: checked.collect(),
            trace: trace.transpose()?.map(Mutex::new),
            debugger: Debugger::new(options)?.map(Mutex::new),
            fault_file: options.fault_file.clone(),
            symboliser: Symboliser::new(executable),
        })
    }

    /// Whether tiles must run through [`Observers::compute`].
    pub fn are_watching(&self) -> bool {
        !self.checked.is_empty() || self.are_serial()
    }

    /// Whether tiles must run one after another, in order.
    pub fn are_serial(&self) -> bool {
        self.trace.is_some() || self.debugger.is_some()
    }

    /// Must be called before each run. `memory` gives that of each tile.
    pub fn start<'a>(&self, memory: &'a dyn Fn(u32) -> &'a Bytes) {
        self.debugger
            .as_ref()
            .map(lock)
            .iter_mut()
            .for_each(|debugger| debugger.start(&self.symboliser, memory));
    }

    /// Must be called after each run.
    pub fn finish(&self) -> Result<(), BadOption> {
        self.trace.as_ref().map(lock).map_or(Ok(()), |mut trace| trace.flush())
    }

    /// Does what [`Tile::compute`] does, and also returns what a check found.
    pub fn compute(&self, task: Task, phase: &Phase) -> (Outcome, Option<Box<Fault>>) {
        let (task_info, tile) =
            (TaskInfo::new(&self.symboliser, task.set, task.work), task.work.tile);
        let image = self.symboliser.executable.tiles[tile as usize].image;
        let Some((groups, jit)) = image.and_then(|image| self.checked.get(image as usize)) else {
            return (self.observe(task_info, task, phase, None, None), None);
        };
        let (suppressions, undefined) = (&self.suppressions, self.undefined.as_ref());
        let setting = Setting { checks: self.checks, suppressions, groups, undefined };
        let resumes = task.tile.pause.is_some();
        let check = |shadow: Option<Shadow>| {
            WORKSPACE.with_borrow_mut(|workspace| {
                let mut checker = Checker::new(task_info, setting, workspace, shadow, resumes);
                (
                    self.observe(task_info, task, phase, Some(&mut checker), jit.as_ref()),
                    checker.finding,
                )
            })
        };
        match undefined {
            Some(all) => all.with_shadow(&self.symboliser, tile, |shadow| check(Some(shadow))),
            None => check(None),
        }
    }

    fn observe(
        &self,
        task_info: TaskInfo,
        Task { work, tile, memory, others, .. }: Task,
        phase: &Phase,
        checker: Option<&mut Checker>,
        jit: Option<&Watched>,
    ) -> Outcome {
        let mut trace =
            self.trace.as_ref().map(lock).filter(|trace| trace.covers(work.tile, phase.start));
        let mut debugger = self.debugger.as_ref().map(lock).and_then(|mut debugger| {
            debugger.enter(&task_info, tile.pause.is_some()).then_some(debugger)
        });
        if checker.is_none() && trace.is_none() && debugger.is_none() {
            return tile.compute(memory, phase);
        }
        let attached =
            Attached { checker, trace: trace.as_deref_mut(), debugger: debugger.as_deref_mut() };
        let (attached, plain) = (RefCell::new(attached), phase.engine);
        ObservedEngine { task_info, attached, other_tiles: others, jit, plain }
            .compute(tile, memory, phase)
    }

    /// Must be told of each exchange.
    #[inline]
    pub fn exchange(&self, exchange: &Exchange) {
        self.undefined.iter().for_each(|undefined| undefined.exchange(&self.symboliser, exchange));
    }

    /// Whether they must be told of each [`Arrival`].
    pub fn follow_arrivals(&self) -> bool {
        self.undefined.is_some() || self.are_serial()
    }

    /// Hears of words that exchange instructions have moved.
    pub fn arrived(&self, arrival: &Arrival) {
        if self.undefined.is_some() {
            let messages = vec![Message {
                source: arrival.source,
                destinations: [arrival.destination].into_iter().collect(),
                strides: None,
            }];
            self.exchange(&Exchange { messages, ..Exchange::default() });
        }
        self.trace.iter().for_each(|trace| lock(trace).arrived(arrival));
        self.debugger.iter().for_each(|debugger| lock(debugger).arrived(arrival));
    }

    /// Hears that a barrier of `zone` has released `tiles` in `cycle`.
    pub fn released(&self, zone: u32, tiles: std::ops::Range<u32>, cycle: u64) {
        self.trace.iter().for_each(|trace| lock(trace).released(zone, tiles.clone(), cycle));
        self.debugger
            .iter()
            .for_each(|debugger| lock(debugger).released(zone, tiles.clone(), cycle));
    }

    /// Describes a `hazard` of the compute set `set`. `state` is that of its tile.
    pub fn explain_hazard(
        &self,
        set: usize,
        hazard: &Hazard,
        state: Option<(&Tile, &Bytes)>,
    ) -> Fault {
        hazard.explain(&self.symboliser, set, state)
    }

    /// Judges `faults` that silicon lets pass, which are in the order of their tiles. They end the
    /// run if the check `exchange` is on, and otherwise make one warning.
    pub fn judge_mistiming(&self, faults: Vec<Fault>) -> Result<Option<String>, Box<Fault>> {
        let faults = faults.into_iter().filter(|fault| !self.suppressions.covers(fault));
        match self.checks.exchange {
            true => self.conclude(faults).map_or(Ok(None), Err),
            false => Ok(Fault::fold(faults).map(|fault| format!("{fault:#}"))),
        }
    }

    /// Must be told of each compute set that rearranges. `memory` gives that of each tile.
    pub fn rearranged<'a>(&self, set: &ComputeSet, memory: &'a dyn Fn(u32) -> &'a Bytes) {
        let Some(undefined) = &self.undefined else { return };
        for work in &set.tiles {
            for launch in &work.launches {
                undefined.copy_vertex(
                    &self.symboliser,
                    (work.tile, memory(work.tile)),
                    launch.state,
                );
            }
        }
    }

    /// What to keep beside the contents of `region` while they are set aside.
    pub fn definedness(&self, region: &Region) -> Definedness {
        self.undefined
            .as_ref()
            .map(|all| all.definedness(&self.symboliser, region))
            .unwrap_or_default()
    }

    /// Must be told when `region` gets back what was `kept` of it, or is made blank.
    pub fn restored(&self, region: &Region, kept: Option<&Definedness>) {
        self.undefined.iter().for_each(|all| all.restore(&self.symboliser, region, kept));
    }

    /// Whether they follow which bytes are defined. Observers of other parts of the device then
    /// need [`Observers::export`] for all that they are sent.
    pub fn follow_definedness(&self) -> bool {
        self.undefined.is_some()
    }

    /// What is known of the bytes of `regions`.
    pub fn export(&self, regions: &[Region]) -> Shadows {
        self.undefined.as_ref().map(|all| all.export(&self.symboliser, regions)).unwrap_or_default()
    }

    /// Learns what other observers know of `regions`, which are on their tiles.
    pub fn import(&self, regions: &[Region], shadows: Shadows) {
        if let Some(undefined) = &self.undefined {
            undefined.import(&self.symboliser, regions, shadows);
        }
    }

    /// Must be told of all that the host or the control program writes.
    #[inline]
    pub fn written(&self, regions: &[Region]) {
        self.undefined.iter().for_each(|undefined| undefined.define(&self.symboliser, regions));
    }

    /// Must be told of all that the host is given, and how.
    pub fn sent(&self, regions: &[Region], way: impl FnOnce() -> String) -> Result<(), Box<Fault>> {
        self.examine(regions, false, || format!("reaches the host {}", way()))
    }

    /// Must be told of each predicate or index that the control program reads, and what it does.
    pub fn tested(
        &self,
        regions: &[Region],
        use_is: impl FnOnce() -> String,
    ) -> Result<(), Box<Fault>> {
        self.examine(regions, true, use_is)
    }

    fn examine(
        &self,
        regions: &[Region],
        copies_count: bool,
        use_is: impl FnOnce() -> String,
    ) -> Result<(), Box<Fault>> {
        let Some(undefined) = &self.undefined else { return Ok(()) };
        let use_is = use_is();
        let mut faults = undefined.examine(&self.symboliser, regions, (&use_is, copies_count));
        self.conclude(faults.find(|fault| !self.suppressions.covers(fault))).map_or(Ok(()), Err)
    }

    /// Describes what ended a tile's part in a compute set.
    pub fn explain(
        &self,
        set: usize,
        work: &TileWork,
        fault: &tremula_tile::Fault,
        state: (&Tile, &Bytes),
    ) -> Fault {
        explain(&TaskInfo::new(&self.symboliser, set, work), fault, state.0, state.1)
    }

    /// The report of a run that was stopped between compute sets, the last being `set`.
    pub fn stopped(&self, kind: FaultKind, message: &str, set: Option<usize>) -> Box<Fault> {
        let name = set.map(|set| &self.symboliser.executable.compute_sets[set].name);
        let last = name.map_or(String::new(), |name| format!(", after compute set {name:?}"));
        let fault = Fault::new(kind, format!("{message} in the control program{last}"), None);
        self.conclude([fault]).expect("there is one")
    }

    /// One report for the faults of a compute set, in the order of their tiles.
    pub fn conclude(&self, faults: impl IntoIterator<Item = Fault>) -> Option<Box<Fault>> {
        let mut fault = Box::new(Fault::fold(faults)?);
        fault.save(self.fault_file.as_deref());
        Some(fault)
    }

    /// Must be told after each step that can change memory, which `writer` names.
    #[inline]
    pub fn after_step<'a>(
        &self,
        memory: &'a dyn Fn(u32) -> &'a Bytes,
        writer: impl FnOnce() -> String,
    ) {
        if let Some(debugger) = &self.debugger {
            lock(debugger).between_phases(&self.symboliser, memory, writer);
        }
    }

    /// Lets the debugger, if there is one, look at the contexts of the compute set `set` that `fault` reports.
    pub fn inspect<'a>(
        &self,
        fault: &Fault,
        set: usize,
        faulted: &[Faulted],
        memory: &'a dyn Fn(u32) -> &'a Bytes,
    ) {
        if let Some(debugger) = &self.debugger {
            let each =
                faulted.iter().map(|one| (TaskInfo::new(&self.symboliser, set, one.work), one));
            lock(debugger).at_fault(fault, &Vec::from_iter(each), &self.symboliser, memory);
        }
    }
}
