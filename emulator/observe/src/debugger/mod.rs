//! Stops a tile, and lets the user look at it. It talks on the standard input and error.

mod breakpoint;
mod show;

use crate::Fault;
use crate::atlas::Atlas;
use crate::scene::Scene;
use breakpoint::Breakpoint;
use show::{Stopped, View};
use std::collections::VecDeque;
use std::io::IsTerminal;
use tremula_isa::WORKERS;
use tremula_tile::{Bytes, Cpu, Thread, Tile};

/// The memory of each tile but the one that is running.
pub type Surroundings<'a> = &'a dyn Fn(u32) -> &'a Bytes;

const HELP: &str = "\
tile N | any          stop only on that tile
worker N | any        stop only on that worker
break VERTEX | FUNCTION | FILE:LINE | cycle N
delete                remove all breakpoints
continue, run         go on to a breakpoint or a fault
step, next            go on to the next line, into calls or over them
stepi                 issue one instruction or bundle
finish                go on until this function returns
where, backtrace, registers
print NAME            a field of this vertex, a global, or a tensor such as grid[3]
memory ADDRESS [WORDS]
quit";

/// Where a context that is being stepped stops next.
enum Goal {
    Instruction,
    /// On another line than this, if there is one to leave, and with at most so many frames.
    Line(Option<(String, u32)>, usize),
}

pub struct Debugger {
    script: VecDeque<String>,
    has_started: bool,
    /// Once the input has ended, nothing stops again.
    is_detached: bool,
    tile: Option<u32>,
    worker: Option<u32>,
    breakpoints: Vec<Breakpoint>,
    /// The addresses to stop at on the running tile.
    addresses: Vec<u32>,
    /// With its tile and context.
    goal: Option<(u32, u32, Goal)>,
    /// For each context, whether it has yet to issue its vertex's first group.
    is_fresh: [bool; WORKERS + 1],
}

fn choice(argument: &str, count: u32, what: &str) -> Result<Option<u32>, String> {
    match argument.parse() {
        Ok(number) if number < count => Ok(Some(number)),
        _ if argument == "any" => Ok(None),
        _ => Err(format!("expected `any`, or a {what} from 0 to {}", count - 1)),
    }
}

impl Debugger {
    pub fn new(script: &str) -> Debugger {
        Debugger {
            script: script.lines().map(String::from).collect(),
            has_started: false,
            is_detached: false,
            tile: None,
            worker: None,
            breakpoints: Vec::new(),
            addresses: Vec::new(),
            goal: None,
            is_fresh: [true; _],
        }
    }

    pub fn start(&mut self, atlas: &Atlas, others: Surroundings) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.converse(&View { atlas, others, stopped: None });
        }
    }

    /// Whether it may stop the tile that is about to run.
    pub fn enter(&mut self, scene: &Scene) -> bool {
        self.is_fresh = [true; _];
        self.addresses =
            self.breakpoints.iter().flat_map(|one| one.addresses(scene.image())).collect();
        let is_chosen = self.tile.is_none_or(|tile| tile == scene.work.tile);
        let may_stop =
            !self.addresses.is_empty() || self.breakpoints.iter().any(|one| one.may_stop(scene));
        !self.is_detached && is_chosen && may_stop
    }

    /// Hears that a context's vertex has ended.
    pub fn leave(&mut self, scene: &Scene, cpu: &Cpu) {
        self.is_fresh[cpu.thread.id as usize] = true;
        if self.goal.take_if(|goal| (goal.0, goal.1) == (scene.work.tile, cpu.thread.id)).is_some()
        {
            eprintln!("vertex {} has ended", scene.vertex(cpu.launch));
        }
    }

    pub fn before(&mut self, scene: &Scene, cpu: &Cpu, others: Surroundings) {
        let (thread, launch, memory) = (&*cpu.thread, cpu.launch, &*cpu.memory.bytes);
        let is_fresh = std::mem::take(&mut self.is_fresh[thread.id as usize]);
        let has_arrived = self.goal.as_ref().is_some_and(|(tile, context, goal)| {
            (*tile, *context) == (scene.work.tile, thread.id)
                && match goal {
                    Goal::Instruction => true,
                    Goal::Line(left, frames) => {
                        let here = scene.image().source_at(thread.pc);
                        left.as_ref()
                            .is_none_or(|left| here.is_some_and(|here| here != (&left.0, left.1)))
                            && (*frames == usize::MAX
                                || scene.moment(launch, thread, memory).calls.len() <= *frames)
                    }
                }
        });
        // While one context is stepped, the others pass their breakpoints.
        let is_watched = self.goal.is_none()
            && self.tile.is_none_or(|tile| tile == scene.work.tile)
            && self.worker.is_none_or(|worker| worker == thread.id);
        let vertex = is_fresh.then(|| scene.vertex(launch));
        let is_hit = is_watched
            && (self.addresses.contains(&thread.pc)
                || self.breakpoints.iter_mut().any(|one| one.is_reached(vertex, thread.clock)));
        if (has_arrived || is_hit) && !self.is_detached {
            self.goal = None;
            let stopped = Stopped { scene, launch, thread, memory };
            eprintln!("{}", stopped.position());
            self.converse(&View { atlas: scene.atlas, others, stopped: Some(stopped) });
            self.addresses =
                self.breakpoints.iter().flat_map(|one| one.addresses(scene.image())).collect();
        }
    }

    pub fn at_fault(
        &mut self,
        fault: &Fault,
        (scene, launch): (&Scene, usize),
        tile: &Tile,
        others: Surroundings,
    ) {
        if let Some(site) = fault.site.as_ref().filter(|_| !self.is_detached) {
            eprintln!("{fault}");
            let thread = &tile.threads[site.worker.unwrap_or(Thread::SUPERVISOR) as usize];
            let stopped = Stopped { scene, launch, thread, memory: others(scene.work.tile) };
            self.converse(&View { atlas: scene.atlas, others, stopped: Some(stopped) });
            self.goal = None;
        }
    }

    fn next_line(&mut self) -> Option<String> {
        let mut line = self.script.pop_front();
        let is_typed = line.is_none() && std::io::stdin().is_terminal();
        if is_typed {
            eprint!("(tremula) ");
        }
        line = line.or_else(|| std::io::stdin().lines().next()?.ok());
        let line = line?.trim_start_matches('\u{feff}').trim().to_string();
        if !is_typed && !line.is_empty() && !line.starts_with('#') {
            eprintln!("(tremula) {line}");
        }
        Some(line)
    }

    /// Obeys commands until one of them lets the program go on.
    fn converse(&mut self, view: &View) {
        while let Some(line) = self.next_line() {
            let (command, argument) = line.split_once(char::is_whitespace).unwrap_or((&line, ""));
            match self.obey(view, command, argument.trim()) {
                Ok(None) => return,
                Ok(Some(reply)) if reply.is_empty() => {}
                Ok(Some(reply)) => eprintln!("{}", reply.trim_matches('\n')),
                Err(reason) => eprintln!("error: {reason}"),
            }
        }
        self.is_detached = true;
    }

    /// Returns the reply, or `None` to go on.
    fn obey(
        &mut self,
        view: &View,
        command: &str,
        argument: &str,
    ) -> Result<Option<String>, String> {
        let stopped =
            || view.stopped.as_ref().ok_or("no tile is stopped: set a breakpoint and continue");
        let mut reply = String::new();
        match command {
            "" => {}
            _ if command.starts_with('#') => {}
            "help" | "h" => reply = HELP.into(),
            "quit" | "q" => std::process::exit(0),
            "tile" => self.tile = choice(argument, view.atlas.executable.geometry.tiles(), "tile")?,
            "worker" => self.worker = choice(argument, WORKERS as u32, "worker")?,
            "break" | "b" => {
                self.breakpoints.push(Breakpoint::parse(argument, &view.atlas.executable)?)
            }
            "delete" | "d" => self.breakpoints.clear(),
            "continue" | "c" | "run" | "r" => return Ok(None),
            "stepi" | "si" | "step" | "s" | "next" | "n" | "finish" => {
                let Stopped { scene, launch, thread, memory } = stopped()?;
                let line =
                    scene.image().source_at(thread.pc).map(|(file, line)| (file.into(), line));
                let frames = scene.moment(*launch, thread, memory).calls.len();
                let goal = match command {
                    "stepi" | "si" => Goal::Instruction,
                    "step" | "s" => Goal::Line(line, usize::MAX),
                    "next" | "n" => Goal::Line(line, frames),
                    _ => Goal::Line(None, frames - 1),
                };
                self.goal = Some((scene.work.tile, thread.id, goal));
                return Ok(None);
            }
            "where" => reply = stopped()?.position(),
            "backtrace" | "bt" => reply = stopped()?.backtrace(),
            "registers" => reply = stopped()?.registers(),
            "memory" | "x" => reply = view.memory(argument, self.tile)?,
            "print" | "p" => reply = view.print(argument)?,
            _ => return Err(format!("there is no command `{command}`: try `help`")),
        }
        Ok(Some(reply))
    }
}
