//! A device with a program loaded.

use crate::clock::Clock;
use crate::compute::{Loaded, Slot};
use crate::control::{Deadlines, Ledger, Mistimed, Run};
use crate::exchange::Plan;
use crate::interrupt::{Catcher, INTERRUPTED};
use crate::network::{LooseEnd, Network};
use crate::pool::Pool;
use crate::progress::{Progress, Tactful};
use crate::ranks::Peers;
use crate::tenancy::Tenancy;
use crate::{
    Cycles, Engine, Error, FaultKind, Host, Options, Profile, Record, fabric, load, memory,
};
use memmap2::MmapMut;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use tremula_image::{Executable, Region};
use tremula_jit::Jit;
use tremula_observe::{Fault, Observers};

/// An emulated device with an executable loaded. Its state lasts from one run to the next.
pub struct Machine {
    executable: Arc<Executable>,
    pool: Pool,
    max_cycles: u64,
    observers: Observers,
    progress: Option<Arc<Progress>>,
    /// Present if it holds only a part of the device.
    peers: Option<Peers>,
    state: State,
}

pub(crate) struct State {
    pub memory: MmapMut,
    pub slots: Vec<Slot>,
    pub images: Vec<Loaded>,
    pub clock: Clock,
    pub ledger: Ledger,
    /// Each is made when its exchange first runs.
    pub plans: Vec<Option<Plan>>,
    pub staging: Vec<u8>,
    /// What the last exchange sent to other ranks, kept for its room.
    pub outbox: Vec<u8>,
    pub tenancy: Tenancy,
    /// Made when a tile first runs an exchange instruction.
    pub network: Option<Box<Network>>,
    /// What exchange code has left behind, with its report.
    pub loose_ends: Vec<(LooseEnd, Fault)>,
    pub mistimed: Mistimed,
    /// By where the transfer's regions lie in the executable.
    pub transfer_costs: FxHashMap<usize, fabric::Transfer>,
    pub batch: fabric::Batch,
    pub compute_sets: Vec<History>,
    pub profile: Profile,
    pub profiling: bool,
    /// Present only if it was asked for.
    pub record: Option<Box<Record>>,
}

/// What earlier runs of a compute set have shown.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    pub total_cycles: u64,
    pub warned: bool,
}

impl Machine {
    /// A device just after `executable` was loaded onto it.
    pub fn load(executable: Arc<Executable>, options: &Options) -> Result<Machine, Error> {
        executable.validate()?;
        Machine::load_part(executable, options, None)
    }

    /// The same for an executable that is valid, or is one rank's share of such a one.
    pub(crate) fn load_part(
        executable: Arc<Executable>,
        options: &Options,
        peers: Option<Peers>,
    ) -> Result<Machine, Error> {
        let own = peers.as_ref().map_or(0..executable.geometry.tiles(), |peers| peers.own.clone());
        let pool = Pool::new(options.threads.unwrap_or(0))?;
        let state = State {
            memory: load::memory(&executable, own, options.max_memory)?,
            slots: (0..executable.geometry.tiles())
                .map(|tile| Slot::new(executable.geometry, tile))
                .collect(),
            images: {
                let tapes = tremula_jit::Tapes::default();
                executable
                    .images
                    .iter()
                    .map(|image| Loaded::new(image, &executable, options, &tapes))
                    .collect()
            },
            clock: Clock::default(),
            ledger: Ledger::default(),
            plans: executable.exchanges.iter().map(|_| None).collect(),
            staging: Vec::new(),
            outbox: Vec::new(),
            tenancy: Tenancy::default(),
            network: None,
            loose_ends: Vec::new(),
            mistimed: Mistimed::default(),
            transfer_costs: FxHashMap::default(),
            batch: fabric::Batch::default(),
            compute_sets: vec![History::default(); executable.compute_sets.len()],
            profile: Profile::empty(&executable),
            profiling: true,
            record: None,
        };
        let translator = |index: usize| {
            let (code, image) = (state.images[index].code.clone(), &executable.images[index]);
            match options.engine {
                Engine::Interpreter => None,
                Engine::Jit => Some(Jit::new(code, image)),
                Engine::EagerJit | Engine::Lockstep => Some(Jit::eager(code, image)),
            }
        };
        let observers = Observers::new(executable.clone(), &options.observe, translator)?;
        let names = executable.clone();
        let message = move |[cycle, set]: [u64; 2]| {
            let name = names.compute_sets.get(set as usize).map_or("", |set| &set.name);
            format!("tremula: cycle {cycle}, compute set {name:?}")
        };
        let is_alone = options.observe.debug_script.is_none() && peers.is_none();
        let progress = is_alone.then(|| Progress::on_terminal(message)).flatten();
        let max_cycles = options.max_cycles.unwrap_or(u64::MAX);
        Ok(Machine { executable, pool, max_cycles, observers, progress, peers, state })
    }

    /// What was loaded.
    pub fn executable(&self) -> &Arc<Executable> {
        &self.executable
    }

    /// Runs the program of that index to its end, and returns what that took.
    pub fn run(&mut self, program: usize, host: &mut dyn Host) -> Result<Cycles, Error> {
        self.observers.start(&|tile| memory::of_tile(&self.state.memory, tile));
        let own = host.interrupt();
        let _catcher = own.is_none().then(Catcher::new);
        let interrupt = own.as_deref().unwrap_or(&INTERRUPTED);
        let outcome = match self.progress.clone() {
            Some(progress) => {
                progress.resume();
                let outcome = self.walk(program, &mut Tactful(host, &progress), interrupt);
                progress.pause();
                outcome
            }
            None => self.walk(program, host, interrupt),
        };
        let finished = self.observers.finish();
        outcome.and_then(|cycles| Ok(finished.map(|()| cycles)?))
    }

    fn walk(
        &mut self,
        program: usize,
        host: &mut dyn Host,
        interrupt: &AtomicBool,
    ) -> Result<Cycles, Error> {
        let Machine { executable, pool, max_cycles, observers, progress, peers, state } = self;
        let programs = executable.programs.len();
        let step = executable
            .programs
            .get(program)
            .ok_or(Error::NoSuchProgram { index: program, programs })?;
        let (spent, parts) = Default::default();
        state.clock = Clock { released: state.clock.latest, spent, parts, ..state.clock };
        state.profile.blocks.start_run(program);
        let name = host.run_name();
        state.batch = fabric::Batch::default();
        let end = state.clock.latest.saturating_add(*max_cycles);
        let deadlines = Deadlines { end, host_timeout: executable.startup.host_timeout };
        let limit = deadlines.next(state.clock.latest);
        let mut run = Run {
            executable,
            state,
            host,
            limit,
            deadlines,
            max_cycles: *max_cycles,
            interrupt,
            zone: executable.geometry,
            observers,
            progress: progress.as_deref(),
            last_set: None,
            peers: peers.as_ref(),
        };
        // Entering the pool costs as much as a small phase, so the whole walk happens inside it.
        let outcome = pool.threads()?.install(|| run.program(step)).map_err(|error| match error {
            Error::Fault(fault) if fault.kind == FaultKind::CycleLimit && run.limit < end => {
                Error::HostTimeout(fault)
            }
            other => other,
        });
        state.clock.end_superstep();
        if state.profiling {
            state.profile.add_run(program, name, &state.clock);
        }
        outcome.map(|()| state.clock.spent)
    }

    /// Copies `regions` of tile memory, one after another, into `buffer`.
    pub fn read(&self, regions: &[Region], buffer: &mut [u8]) -> Result<(), Error> {
        self.check(regions, buffer)?;
        self.check_defined(regions).map_err(Error::Fault)?;
        memory::gather(&self.state.memory, regions, buffer);
        Ok(())
    }

    fn check_defined(&self, regions: &[Region]) -> Result<(), Box<Fault>> {
        self.observers.sent(regions, || "as a tensor that it reads".into())
    }

    pub(crate) fn peers(&self) -> &Peers {
        self.peers.as_ref().expect("it is on a rank")
    }

    /// [`Machine::read`] on every rank. On the first, `consume` gets the outcome and takes the bytes.
    pub(crate) fn read_across(
        &self,
        regions: &[Region],
        consume: impl FnOnce(Result<(), Error>, &mut dyn FnMut(&mut [u8])),
    ) {
        let outcome = match self.observers.follow_definedness() {
            true => self.peers().examine(&self.observers, regions, || self.check_defined(regions)),
            false => Ok(()),
        };
        let consume =
            |fill: &mut dyn FnMut(&mut [u8])| consume(outcome.map_err(Error::Fault), fill);
        self.peers().collect(regions, &self.state.memory, consume);
    }

    /// [`Machine::write`] on every rank. On the first, `produce` gives the bytes.
    pub(crate) fn write_across(
        &mut self,
        regions: &[Region],
        produce: impl FnOnce(&mut dyn FnMut(&[u8])),
    ) {
        self.observers.written(regions);
        let peers = self.peers.as_ref().expect("it is on a rank");
        peers.deal(regions, &mut self.state.memory, produce);
    }

    /// The memory of `tile`, from its lowest address.
    pub fn memory_of(&self, tile: u32) -> &[u8] {
        memory::of_tile(&self.state.memory, tile)
    }

    /// Copies `buffer` into `regions` of tile memory, one after another.
    pub fn write(&mut self, regions: &[Region], buffer: &[u8]) -> Result<(), Error> {
        self.check(regions, buffer)?;
        self.observers.written(regions);
        memory::scatter(&mut self.state.memory, regions, buffer);
        Ok(())
    }

    fn check(&self, regions: &[Region], buffer: &[u8]) -> Result<(), Error> {
        let expected = self.executable.check_regions(regions)?;
        Error::check_buffer(|| "the tensor".into(), expected, buffer.len() as u64)
    }

    /// What has run while profiling was on.
    pub fn profile(&self) -> &Profile {
        &self.state.profile
    }

    /// Forgets what has run so far.
    pub fn reset_profile(&mut self) {
        self.state.profile = Profile::empty(&self.executable);
        if self.state.record.is_some() {
            self.start_record();
        }
    }

    /// From now on also notes, while profiling is on, when each tile works and on what. That slows
    /// the run, and changes neither results nor cycles.
    pub fn start_record(&mut self) {
        self.state.record = Some(Box::new(Record::new(&self.executable)));
    }

    /// What has been noted since [`Machine::start_record`].
    pub fn record(&self) -> Option<&Record> {
        self.state.record.as_deref()
    }

    /// Whether later runs count in the profile. At first they do.
    pub fn set_profiling(&mut self, on: bool) {
        self.state.profiling = on;
    }
}
