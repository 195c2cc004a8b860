//! Runs a tile's vertices on its supervisor and workers.
//!
//! Each context keeps its own clock, and the one that is furthest behind runs next, for a
//! quantum or for one group. It is therefore ahead of none at its first group, and all that must
//! happen in the order of cycles waits for such a moment. The control program takes the
//! supervisor's place between vertices. A supervisor that must wait for other tiles pauses, and
//! the next run goes on from there.

use crate::cpu::Request;
use crate::interpreter::RETURN_ADDRESS;
use crate::{
    Bytes, Cause, Cpu, Exception, Fault, Footprints, Memory, Order, Origin, Outcome, Phase, Shared,
    Stop, Thread, Wait,
};
use crate::{host_call, semantics, timing};
use std::sync::atomic::Ordering::Relaxed;
use tremula_image::{Image, Launch, LaunchKind};
use tremula_isa::{Arch, WORKERS};

const SUPERVISOR: usize = WORKERS;

/// A tile that is not running.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The workers, then the supervisor. An idle worker's clock is the cycle at which it exited.
    pub threads: [Thread; WORKERS + 1],
    /// What they share.
    pub shared: Shared,
    /// The top of the supervisor's stack.
    pub supervisor_base: u32,
    /// Present while its supervisor is in the middle of a vertex.
    pub pause: Option<Pause>,
}

/// Where a tile has paused. No worker runs then, so this and the registers are all that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pause {
    /// What it waits for.
    pub wait: Wait,
    /// The index of the launch.
    pub launch: usize,
    /// The first launch so far that has failed.
    failed: Option<u32>,
    first_slot: u64,
}

impl Tile {
    /// A tile after reset, with the stacks of `image`.
    pub fn new(arch: Arch, tile_id: u32, image: &Image) -> Tile {
        Tile {
            threads: std::array::from_fn(|id| Thread { id: id as u32, ..Thread::default() }),
            shared: Shared { worker_bases: image.worker_bases, ..Shared::new(arch, tile_id) },
            supervisor_base: image.supervisor_base,
            pause: None,
        }
    }

    /// Gives each worker random numbers of its own, as Poplar's loader does. Tiles with different
    /// values of `stream` get unrelated ones.
    pub fn seeded(mut self, stream: u32) -> Tile {
        for (worker, thread) in (0..).zip(&mut self.threads[..WORKERS]) {
            thread.unit.random = semantics::warm_generator(stream * WORKERS as u32 + worker);
        }
        self
    }

    /// Places in all the cache lines that the start and the end of a lone worker touch.
    #[inline]
    pub fn first_touched(&self) -> [*const u32; 8] {
        let (worker, shared) = (&self.threads[0], &self.shared);
        let clock = |thread: &Thread| (&raw const thread.clock).cast();
        [
            &worker.registers[0],
            &worker.registers[Thread::WORKER_BASE],
            &worker.registers[Thread::AUX + 7],
            &worker.unit.status,
            clock(worker),
            clock(&self.threads[SUPERVISOR]),
            &shared.active,
            &shared.worker_bases[0],
        ]
    }

    /// The further ones that a phase of several contexts does.
    #[inline]
    pub fn concurrent_state(&self) -> impl Iterator<Item = *const u32> {
        let own = self.threads.iter().flat_map(|thread| {
            [
                &thread.registers[0],
                &thread.registers[Thread::AUX + 7],
                &thread.pc,
                &thread.unit.control,
            ]
        });
        let port = &self.shared.port;
        own.chain([&port.words_due, &port.registers.mux]).map(std::ptr::from_ref)
    }

    /// The same for a supervisor that goes on after a pause.
    #[inline]
    pub fn resumed_state(&self) -> [*const u32; 8] {
        let (supervisor, port) = (&self.threads[SUPERVISOR], &self.shared.port);
        let line = |index: usize| (&raw const *port).cast::<u32>().wrapping_add(16 * index);
        [
            &supervisor.registers[0],
            &supervisor.registers[15],
            &supervisor.pc,
            (&raw const supervisor.clock).cast(),
            &self.shared.active,
            line(0),
            line(1),
            (&raw const self.pause).cast(),
        ]
    }

    /// The addresses that it is likely to reach first: its code, its stack and what it receives.
    #[inline]
    pub fn resumed_addresses(&self) -> [u32; 4] {
        let Thread { pc, registers, .. } = &self.threads[SUPERVISOR];
        [
            pc.wrapping_sub(4),
            *pc + 20,
            registers[11].wrapping_add(16),
            self.shared.port.registers.incoming_base,
        ]
    }

    /// Runs the vertices of `phase` once.
    pub(crate) fn run(
        &mut self,
        memory: &mut Bytes,
        phase: &Phase,
        tracking: Option<Tracking>,
    ) -> Outcome {
        let pause = self.pause.take();
        self.shared.active = 0;
        self.shared.consensus |= pause.is_none();
        self.threads[SUPERVISOR].clock = phase.start + pause.map_or(timing::PHASE_START, |_| 0);
        let failed = pause.and_then(|pause| Some(pause.failed? as usize));
        let mut run = Run {
            tile: self,
            memory,
            phase,
            tracking,
            first_slot: pause.map_or(phase.start, |pause| pause.first_slot),
            owners: [0; _],
            running: 0,
            failing: 0,
            held: Vec::new(),
            barriers: 0,
            outcome: Outcome { failed, uses_port: pause.is_some(), ..Outcome::default() },
        };
        let fault = run.launch_all(pause.map(|pause| pause.launch)).err();
        let Run { tile, mut outcome, .. } = run;
        outcome.end = fault.as_ref().map_or(tile.threads[SUPERVISOR].clock, |fault| fault.cycle);
        outcome.failed = outcome.failed.filter(|_| fault.is_none() && tile.pause.is_none());
        Outcome { fault, ..outcome }
    }
}

/// What a run that may be taken back keeps.
pub(crate) struct Tracking<'a> {
    pub footprints: &'a mut Footprints,
    /// The cycle at which to look for meetings, since a context may be spinning on a stale word.
    pub next_comparison: u64,
}

struct Run<'a, 'b> {
    tile: &'a mut Tile,
    memory: &'a mut Bytes,
    phase: &'a Phase<'a>,
    tracking: Option<Tracking<'b>>,
    /// The cycle from which the round robin counts.
    first_slot: u64,
    /// The launch that each context is working for.
    owners: [usize; WORKERS + 1],
    /// A bit for each worker that has yet to issue its exit.
    running: u32,
    /// A bit for each that has exited with failure, until the supervisor has come to that cycle.
    failing: u32,
    /// Contexts that stopped ahead of others, and wait for them before that has its effect.
    held: Vec<(usize, Stop)>,
    barriers: u32,
    outcome: Outcome,
}

type Progress<T = ()> = Result<T, Box<Fault>>;

impl Run<'_, '_> {
    fn clock(&mut self) -> &mut u64 {
        &mut self.tile.threads[SUPERVISOR].clock
    }

    /// Runs the launches, or the rest of the one that is `paused` and those after it.
    #[inline(always)]
    fn launch_all(&mut self, paused: Option<usize>) -> Progress {
        if let Some(index) = paused {
            self.owners[SUPERVISOR] = index;
            self.supervise()?;
        }
        for index in paused.map_or(0, |index| index + 1)..self.phase.launches.len() {
            if self.tile.pause.is_none() {
                self.launch(index)?;
            }
        }
        if self.tile.pause.is_none() { self.sync() } else { Ok(()) }
    }

    fn launch(&mut self, index: usize) -> Progress {
        let Launch { kind, entry, state, .. } = self.phase.launches[index];
        let request = Request { entry, state, stride: 0 };
        if kind != LaunchKind::Worker && index > 0 {
            self.sync()?;
        }
        self.owners[SUPERVISOR] = index;
        if self.outcome.uses_port {
            self.note_workers(kind != LaunchKind::Supervisor);
        }
        *self.clock() += if kind == LaunchKind::Worker { 0 } else { timing::RUN_ALL };
        match kind {
            LaunchKind::Worker => self.start_one(request, timing::RUN),
            LaunchKind::AllWorkers => self.start_all(request),
            LaunchKind::Supervisor => {
                let thread = &mut self.tile.threads[SUPERVISOR];
                thread.pc = entry;
                thread.registers[0] = state;
                thread.registers[10] = RETURN_ADDRESS;
                thread.registers[11] = self.tile.supervisor_base;
                self.supervise()
            }
        }
    }

    /// Runs the supervisor until its vertex ends or pauses.
    #[inline(never)]
    fn supervise(&mut self) -> Progress {
        let outcome = self.take_turns();
        self.outcome.uses_port |= self.tile.shared.port.is_used || self.tile.pause.is_some();
        outcome
    }

    #[inline(always)]
    fn take_turns(&mut self) -> Progress {
        loop {
            let shares_slots = self.find_slot()?;
            self.note_workers(shares_slots);
            let turn = self.advance(SUPERVISOR, shares_slots, u64::MAX)?;
            if matches!(turn.0, Stop::Run | Stop::RunAll) {
                self.note_workers(true);
            }
            match turn {
                (Stop::Run, request) => self.start_one(request, 0)?,
                (Stop::RunAll, request) => self.start_all(request)?,
                (Stop::SyncLocal, _) => self.sync()?,
                (Stop::Sync(wait) | Stop::Pause(wait), _) => return self.pause(wait),
                (Stop::Return, _) if !shares_slots => return Ok(()),
                (Stop::Return, _) => return self.sync(),
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn note_workers(&mut self, has_workers: bool) {
        let (thread, launch) = (&self.tile.threads[SUPERVISOR], self.owners[SUPERVISOR] as u32);
        let origin = || Origin { cycle: thread.clock, pc: thread.pc, word: 0, launch };
        self.tile.shared.port.note_workers(has_workers, origin);
    }

    /// Brings the tile to the supervisor's next slot, and says whether any worker runs then.
    #[inline(always)]
    fn find_slot(&mut self) -> Progress<bool> {
        // The workers' clocks lie in cache lines that a supervisor alone need not touch.
        if self.running | self.failing == 0 && self.outcome.end <= *self.clock() {
            self.tile.shared.active = 0;
            return Ok(false);
        }
        self.catch_up()?;
        let shares_slots = self.wait_for_slot();
        if shares_slots {
            self.catch_up()?;
        }
        self.show_exits();
        Ok(shares_slots)
    }

    /// Every `sync` first waits for the workers.
    fn pause(&mut self, wait: Wait) -> Progress {
        if self.tile.shared.active != 0 {
            self.sync()?;
            self.show_exits();
            self.note_workers(false);
        }
        let (launch, failed) = (self.owners[SUPERVISOR], self.outcome.failed);
        let failed = failed.map(|index| index as u32);
        self.tile.pause = Some(Pause { wait, launch, failed, first_slot: self.first_slot });
        Ok(())
    }

    /// Runs the workers that are behind the supervisor. The supervisor has no slot while all six
    /// run, so it first waits for one to exit. Returns the lowest worker that is idle by then.
    #[inline(never)]
    fn catch_up(&mut self) -> Progress<usize> {
        loop {
            let threads = &self.tile.threads;
            let is_idle = |worker: &usize| self.running >> worker & 1 == 0;
            let first_exit = (0..WORKERS).filter(is_idle).map(|worker| threads[worker].clock).min();
            let now = first_exit.unwrap_or(u64::MAX).max(threads[SUPERVISOR].clock);
            match self.slowest().filter(|&worker| threads[worker].clock < now) {
                Some(worker) => _ = self.advance(worker, false, now)?,
                None => {
                    let idle =
                        (0..WORKERS).filter(is_idle).find(|&worker| threads[worker].clock <= now);
                    *self.clock() = now;
                    return Ok(idle.expect("with none idle, one would have been behind"));
                }
            }
        }
    }

    /// A bit for each worker that holds its slots at the supervisor's cycle.
    fn active(&self) -> u32 {
        let threads = &self.tile.threads;
        let is_ahead = |worker: &usize| threads[*worker].clock > threads[SUPERVISOR].clock;
        (0..WORKERS).filter(is_ahead).fold(self.running, |all, worker| all | 1 << worker)
    }

    /// Passes over the cycles whose slots belong to running workers, and says whether any runs.
    fn wait_for_slot(&mut self) -> bool {
        let (now, active) = (*self.clock(), self.active());
        let owner = |cycle: &u64| (cycle - self.first_slot) % WORKERS as u64;
        let free = (now..now + WORKERS as u64).find(|cycle| active >> owner(cycle) & 1 == 0);
        *self.clock() = free.unwrap_or(now);
        active != 0
    }

    /// Lets the supervisor see the exits that have happened by its cycle, and no later ones.
    fn show_exits(&mut self) {
        let active = self.active();
        self.tile.shared.active = active;
        self.tile.shared.consensus &= self.failing & !active == 0;
        self.failing &= active;
    }

    fn slowest(&self) -> Option<usize> {
        match self.running {
            0 => None,
            1 => Some(0),
            running => tremula_isa::members(running).min_by_key(|&w| self.tile.threads[w].clock),
        }
    }

    /// The first cycle at which `context` would be ahead of another. The supervisor issues at `until`.
    fn horizon(&self, context: usize, until: u64) -> u64 {
        let others = tremula_isa::members(self.running & !(1 << context));
        others.map(|worker| self.tile.threads[worker].clock).fold(until, u64::min)
    }

    /// Tells the footprints that all so far comes before all that follows.
    #[inline(always)]
    fn separate(&mut self) {
        if let Some(tracking) = &mut self.tracking {
            tracking.footprints.barrier();
        }
    }

    #[inline(always)]
    fn start_one(&mut self, request: Request, cost: u64) -> Progress {
        let threads = &self.tile.threads;
        let first_is_idle = self.running == 0 && threads[0].clock <= threads[SUPERVISOR].clock;
        let worker = if first_is_idle { 0 } else { self.catch_up()? };
        if self.tracking.is_some() && self.active() == 0 {
            self.separate();
        }
        *self.clock() += cost;
        self.start(worker, request.entry, request.state, 0);
        Ok(())
    }

    fn start_all(&mut self, request: Request) -> Progress {
        if self.active() != 0 {
            self.tile.threads[SUPERVISOR].pc -= 4;
            return Err(self.fault(SUPERVISOR, Cause::Exception(Exception::WorkerActive)));
        }
        self.separate();
        for worker in 0..WORKERS {
            let state = request.state.wrapping_add(request.stride * worker as u32);
            self.start(worker, request.entry, state, worker as u64);
        }
        Ok(())
    }

    fn start(&mut self, worker: usize, entry: u32, state: u32, delay: u64) {
        let now = *self.clock();
        let (thread, shared) = (&mut self.tile.threads[worker], &mut self.tile.shared);
        (thread.pc, thread.clock, thread.repeat.count) = (entry, now + delay, 0);
        thread.registers[Thread::WORKER_BASE] = shared.worker_bases[worker];
        thread.registers[Thread::VERTEX_BASE] = state & Thread::VERTEX_BASE_BITS;
        let unit = &mut thread.unit;
        (unit.status, unit.control) = (0, shared.initial_control);
        (unit.formats, unit.scale) = (shared.initial_formats, shared.initial_scale);
        shared.consensus &= self.failing >> worker & 1 == 0;
        self.failing &= !(1 << worker);
        self.running |= 1 << worker;
        self.owners[worker] = self.owners[SUPERVISOR];
    }

    /// Waits for every worker.
    #[inline(always)]
    fn sync(&mut self) -> Progress {
        while let Some(worker) = self.slowest() {
            self.advance(worker, false, u64::MAX)?;
        }
        self.separate();
        *self.clock() = self.outcome.end.max(*self.clock()) + timing::LOCAL_SYNC;
        self.barriers = self.barriers.wrapping_add(1);
        Ok(())
    }

    /// Runs `context`, which is the furthest behind, for a quantum or for `one_group`. The supervisor
    /// next issues at `until`.
    #[inline(always)]
    fn advance(
        &mut self,
        context: usize,
        one_group: bool,
        until: u64,
    ) -> Progress<(Stop, Request)> {
        if self.tracking.is_some() {
            self.track(context, until)?;
        }
        if let Some(index) = self.held.iter().position(|held| held.0 == context) {
            let stop = self.held.swap_remove(index).1;
            return Ok((self.act_on(context, stop)?, Request::default()));
        }
        let Tile { threads, shared, .. } = &mut *self.tile;
        let deadline = threads[context].clock + timing::QUANTUM;
        let footprints = self.tracking.as_mut().map(|tracking| &mut *tracking.footprints);
        let memory = Memory { footprints, ..Memory::new(self.memory) };
        let mut cpu = Cpu::new(&mut threads[context], shared, memory, self.phase.code);
        (cpu.launch, cpu.barriers) = (self.owners[context], self.barriers);
        let (engine, one_group) =
            (self.phase.engine, one_group || self.phase.order == Order::Cycle);
        let stop = if one_group { engine.step(&mut cpu) } else { engine.run(&mut cpu, deadline) };
        if cpu.memory.has_new_patch && (context != SUPERVISOR || cpu.shared.active != 0) {
            // No fetch of the code as it was loaded has left a footprint.
            cpu.memory
                .footprints
                .iter_mut()
                .for_each(|footprints| footprints.demand_interleaving());
        }
        let request = cpu.request;
        match stop {
            // A context that has ended is nowhere, so a limit stops the next one instead.
            Ok(Stop::Exit(success)) => {
                self.exited(context, success);
                Ok((Stop::Exit(success), request))
            }
            _ => Ok((self.stopped(context, stop, until)?, request)),
        }
    }

    /// Makes the footprints ready for `context`, or gives up a run that must be taken back.
    #[inline(never)]
    fn track(&mut self, context: usize, until: u64) -> Progress {
        let Some(Tracking { footprints, next_comparison }) = &mut self.tracking else {
            return Ok(());
        };
        let now = self.tile.threads[context].clock;
        if now >= *next_comparison {
            *next_comparison = now + (now - self.phase.start);
            footprints.compare();
            if footprints.have_met() {
                return Err(self.fault(context, Cause::Halted));
            }
        }
        footprints.switch_to(context, self.memory);
        if footprints.has_contested() {
            let horizon = self.horizon(context, until).max(now + 1);
            self.tracking.iter_mut().for_each(|tracking| tracking.footprints.horizon = horizon);
        }
        Ok(())
    }

    /// Deals with all else that ends a quantum.
    #[inline(never)]
    fn stopped(
        &mut self,
        context: usize,
        stop: Result<Stop, String>,
        until: u64,
    ) -> Progress<Stop> {
        let stop = stop.map_err(|message| self.fault(context, Cause::Engine(message)))?;
        let clock = self.tile.threads[context].clock;
        let is_event = matches!(stop, Stop::Raise(_))
            || matches!(stop, Stop::Yield | Stop::Wait) && clock > self.phase.limit;
        if is_event && context != SUPERVISOR && clock >= self.horizon(context, until) {
            self.held.push((context, stop));
            return Ok(Stop::Yield);
        }
        self.act_on(context, stop)
    }

    fn act_on(&mut self, context: usize, stop: Stop) -> Progress<Stop> {
        let thread = &mut self.tile.threads[context];
        let (is_late, interrupt) = (thread.clock > self.phase.limit, self.phase.interrupt);
        let overdue = || match is_late {
            true => Some(Cause::CycleLimit),
            false => interrupt.load(Relaxed).then_some(Cause::Interrupted),
        };
        let cause = match stop {
            Stop::Raise(Exception::Trap(1)) if Some(thread.pc) == self.phase.code.host_call => {
                let footprints = self.tracking.as_mut().map(|tracking| &mut *tracking.footprints);
                let mut memory = Memory { footprints, ..Memory::new(self.memory) };
                host_call::serve(thread, &mut memory, &mut self.outcome.printed)
                    .err()
                    .or_else(overdue)
            }
            Stop::Raise(exception) => Some(Cause::Exception(exception)),
            Stop::Halt => Some(Cause::Halted),
            Stop::Yield | Stop::Wait => overdue(),
            Stop::Run | Stop::RunAll | Stop::SyncLocal | Stop::Sync(_) | Stop::Pause(_) => {
                match overdue() {
                    None => return Ok(stop),
                    cause => cause,
                }
            }
            Stop::Exit(_) | Stop::Return => return Ok(stop),
        };
        cause.map_or(Ok(Stop::Yield), |cause| Err(self.fault(context, cause)))
    }

    #[inline(always)]
    fn exited(&mut self, worker: usize, success: bool) {
        self.running &= !(1 << worker);
        // Nothing can read them now, so an engine need not know them.
        self.tile.threads[worker].unit.status = 0;
        self.outcome.end = self.outcome.end.max(self.tile.threads[worker].clock);
        if success {
            return;
        }
        self.failing |= 1 << worker;
        // What the workers of a supervisor vertex return is that vertex's own business.
        let owner = self.owners[worker];
        if self.phase.launches[owner].kind != LaunchKind::Supervisor {
            self.outcome.failed = Some(self.outcome.failed.map_or(owner, |first| first.min(owner)));
        }
    }

    #[cold]
    fn fault(&self, context: usize, cause: Cause) -> Box<Fault> {
        let Thread { pc, clock, id, .. } = self.tile.threads[context];
        let worker = (context != SUPERVISOR).then_some(id);
        Box::new(Fault { cause, launch: self.owners[context], worker, pc, cycle: clock })
    }
}
