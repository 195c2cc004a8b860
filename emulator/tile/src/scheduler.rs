//! Runs a tile's vertices on its supervisor and workers.
//!
//! Each context keeps its own clock, and the one that is furthest behind runs next, for a
//! quantum. The control program takes the supervisor's place between vertices.

use crate::cpu::Request;
use crate::interpreter::RETURN_ADDRESS;
use crate::{Bytes, Cause, Cpu, Exception, Fault, Memory, Outcome, Phase, Shared, Stop, Thread};
use crate::{host_call, semantics, timing};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tremula_image::{Image, Launch, LaunchKind};
use tremula_isa::{Arch, WORKERS};

const SUPERVISOR: usize = WORKERS;

/// While this is set, every context is stopped at the end of its quantum.
pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// A tile between compute phases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The workers, then the supervisor. An idle worker's clock is the cycle at which it exited.
    pub threads: [Thread; WORKERS + 1],
    /// What they share.
    pub shared: Shared,
    supervisor_base: u32,
    code_changed: bool,
}

impl Tile {
    /// A tile after reset, with the stacks of `image`.
    pub fn new(arch: Arch, tile_id: u32, image: &Image) -> Tile {
        Tile {
            threads: std::array::from_fn(|id| Thread { id: id as u32, ..Thread::default() }),
            shared: Shared { worker_bases: image.worker_bases, ..Shared::new(arch, tile_id) },
            supervisor_base: image.supervisor_base,
            code_changed: false,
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

    /// Runs the vertices of `phase` to their end, or to the first fault.
    pub fn compute(&mut self, memory: &mut Bytes, phase: &Phase) -> Outcome {
        self.shared.active = 0;
        self.shared.consensus = true;
        self.threads[SUPERVISOR].clock = phase.start + timing::PHASE_START;
        let mut run = Run {
            tile: self,
            memory,
            phase,
            owners: [0; _],
            barriers: 0,
            outcome: Outcome::default(),
        };
        run.outcome.fault = (0..phase.launches.len())
            .try_for_each(|index| run.launch(index))
            .and_then(|()| run.sync())
            .err();
        // After a fault some workers are still ahead of the supervisor.
        let Run { tile, outcome: Outcome { printed, failed, fault, .. }, .. } = run;
        let end = match fault {
            None => tile.threads[SUPERVISOR].clock,
            Some(_) => tile.threads.iter().fold(0, |end, thread| thread.clock.max(end)),
        };
        Outcome { end, printed, failed, fault }
    }
}

struct Run<'a> {
    tile: &'a mut Tile,
    memory: &'a mut Bytes,
    phase: &'a Phase<'a>,
    /// The launch that each context is working for.
    owners: [usize; WORKERS + 1],
    barriers: u32,
    outcome: Outcome,
}

type Progress<T = ()> = Result<T, Box<Fault>>;

impl Run<'_> {
    fn clock(&mut self) -> &mut u64 {
        &mut self.tile.threads[SUPERVISOR].clock
    }

    fn launch(&mut self, index: usize) -> Progress {
        let Launch { kind, entry, state, .. } = self.phase.launches[index];
        let request = Request { entry, state, stride: 0 };
        if kind != LaunchKind::Worker && index > 0 {
            self.sync()?;
        }
        self.owners[SUPERVISOR] = index;
        *self.clock() += if kind == LaunchKind::Worker { 0 } else { timing::RUN_ALL };
        match kind {
            LaunchKind::Worker => self.start_one(request, timing::RUN),
            LaunchKind::AllWorkers => self.start_all(request),
            LaunchKind::Supervisor => self.supervise(request),
        }
    }

    #[inline(never)]
    fn supervise(&mut self, vertex: Request) -> Progress {
        let thread = &mut self.tile.threads[SUPERVISOR];
        thread.pc = vertex.entry;
        thread.registers[0] = vertex.state;
        thread.registers[10] = RETURN_ADDRESS;
        thread.registers[11] = self.tile.supervisor_base;
        loop {
            self.catch_up()?;
            let shares_slots = self.wait_for_slot();
            match self.advance(SUPERVISOR, shares_slots)? {
                (Stop::Run, request) => self.start_one(request, 0)?,
                (Stop::RunAll, request) => self.start_all(request)?,
                (Stop::SyncLocal, _) => self.sync()?,
                (Stop::Return, _) if self.tile.shared.active == 0 => return Ok(()),
                (Stop::Return, _) => return self.sync(),
                _ => {}
            }
        }
    }

    /// Runs the workers that are behind the supervisor. The supervisor has no slot while all six
    /// run, so it first waits for one to exit. Returns the lowest worker that is idle by then.
    #[inline(never)]
    fn catch_up(&mut self) -> Progress<usize> {
        loop {
            let Tile { threads, shared, .. } = &*self.tile;
            let is_idle = |worker: &usize| shared.active >> worker & 1 == 0;
            let first_exit = (0..WORKERS).filter(is_idle).map(|worker| threads[worker].clock).min();
            let now = first_exit.unwrap_or(u64::MAX).max(threads[SUPERVISOR].clock);
            match self.slowest().filter(|&worker| threads[worker].clock < now) {
                Some(worker) => _ = self.advance(worker, false)?,
                None => {
                    let idle =
                        (0..WORKERS).filter(is_idle).find(|&worker| threads[worker].clock <= now);
                    *self.clock() = now;
                    return Ok(idle.expect("with none idle, one would have been behind"));
                }
            }
        }
    }

    /// Passes over the cycles whose slots belong to running workers, and says whether any runs.
    fn wait_for_slot(&mut self) -> bool {
        let Tile { threads, shared, .. } = &*self.tile;
        let now = threads[SUPERVISOR].clock;
        let runs = |worker: usize| shared.active >> worker & 1 != 0 || threads[worker].clock > now;
        let shared = (0..WORKERS).any(runs);
        let free =
            (now..now + WORKERS as u64).find(|cycle| !runs((cycle % WORKERS as u64) as usize));
        *self.clock() = free.unwrap_or(now);
        shared
    }

    fn slowest(&self) -> Option<usize> {
        match self.tile.shared.active {
            0 => None,
            1 => Some(0),
            active => (0..WORKERS)
                .filter(|w| active >> w & 1 != 0)
                .min_by_key(|&w| self.tile.threads[w].clock),
        }
    }

    #[inline(always)]
    fn start_one(&mut self, request: Request, cost: u64) -> Progress {
        let Tile { threads, shared, .. } = &*self.tile;
        let first_is_idle = shared.active == 0 && threads[0].clock <= threads[SUPERVISOR].clock;
        let worker = if first_is_idle { 0 } else { self.catch_up()? };
        *self.clock() += cost;
        self.start(worker, request.entry, request.state, 0);
        Ok(())
    }

    fn start_all(&mut self, request: Request) -> Progress {
        let now = *self.clock();
        if self.tile.shared.active != 0
            || self.tile.threads[..WORKERS].iter().any(|w| w.clock > now)
        {
            self.tile.threads[SUPERVISOR].pc -= 4;
            return Err(self.fault(SUPERVISOR, Cause::Exception(Exception::WorkerActive)));
        }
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
        thread.registers[Thread::VERTEX_BASE] = state & 0xf_fffc;
        let unit = &mut thread.unit;
        (unit.status, unit.control) = (0, shared.initial_control);
        (unit.formats, unit.scale) = (shared.initial_formats, shared.initial_scale);
        shared.active |= 1 << worker;
        self.owners[worker] = self.owners[SUPERVISOR];
    }

    /// Waits for every worker.
    #[inline(always)]
    fn sync(&mut self) -> Progress {
        while let Some(worker) = self.slowest() {
            self.advance(worker, false)?;
        }
        *self.clock() = self.outcome.end.max(*self.clock()) + timing::LOCAL_SYNC;
        self.barriers = self.barriers.wrapping_add(1);
        Ok(())
    }

    /// Runs one context for a quantum, or for `one_group`.
    #[inline(always)]
    fn advance(&mut self, context: usize, one_group: bool) -> Progress<(Stop, Request)> {
        let Tile { threads, shared, code_changed, .. } = &mut *self.tile;
        let deadline = threads[context].clock + timing::QUANTUM;
        let memory = Memory { code_changed: *code_changed, ..Memory::new(self.memory) };
        let mut cpu = Cpu::new(&mut threads[context], shared, memory, self.phase.code);
        (cpu.launch, cpu.barriers) = (self.owners[context], self.barriers);
        let engine = self.phase.engine;
        let stop = if one_group { engine.step(&mut cpu) } else { engine.run(&mut cpu, deadline) };
        *code_changed = cpu.memory.code_changed;
        let request = cpu.request;
        match stop {
            // A context that has ended is nowhere, so a limit stops the next one instead.
            Ok(Stop::Exit(success)) => {
                self.exited(context, success);
                Ok((Stop::Exit(success), request))
            }
            _ => Ok((self.stopped(context, stop)?, request)),
        }
    }

    /// Deals with all else that ends a quantum.
    #[inline(never)]
    fn stopped(&mut self, context: usize, stop: Result<Stop, String>) -> Progress<Stop> {
        let thread = &mut self.tile.threads[context];
        let is_late = thread.clock > self.phase.limit;
        let overdue = || match is_late {
            true => Some(Cause::CycleLimit),
            false => INTERRUPTED.load(Relaxed).then_some(Cause::Interrupted),
        };
        let cause = match stop {
            Err(message) => Some(Cause::Engine(message)),
            Ok(Stop::Raise(Exception::Trap(1))) if Some(thread.pc) == self.phase.code.host_call => {
                let (memory, printed) = (Memory::new(self.memory), &mut self.outcome.printed);
                host_call::serve(thread, &memory, printed).err().or_else(overdue)
            }
            Ok(Stop::Raise(exception)) => Some(Cause::Exception(exception)),
            Ok(Stop::Halt) => Some(Cause::Halted),
            Ok(Stop::Yield) => overdue(),
            Ok(stop @ (Stop::Run | Stop::RunAll | Stop::SyncLocal)) => match overdue() {
                None => return Ok(stop),
                cause => cause,
            },
            Ok(stop) => return Ok(stop),
        };
        cause.map_or(Ok(Stop::Yield), |cause| Err(self.fault(context, cause)))
    }

    #[inline(always)]
    fn exited(&mut self, worker: usize, success: bool) {
        self.tile.shared.active &= !(1 << worker);
        self.tile.shared.consensus &= success;
        self.outcome.end = self.outcome.end.max(self.tile.threads[worker].clock);
        // What the workers of a supervisor vertex return is that vertex's own business.
        let owner = self.owners[worker];
        if !success && self.phase.launches[owner].kind != LaunchKind::Supervisor {
            self.outcome.failed = self.outcome.failed.or(Some(owner));
        }
    }

    #[cold]
    fn fault(&self, context: usize, cause: Cause) -> Box<Fault> {
        let Thread { pc, clock, id, .. } = self.tile.threads[context];
        let worker = (context != SUPERVISOR).then_some(id);
        Box::new(Fault { cause, launch: self.owners[context], worker, pc, cycle: clock })
    }
}
