//! Where the debugger stops.

use super::expression::Expression;
use super::stepping::{after_prologue, group_at, is_statement};
use super::view::Stopped;
use super::watch::Watch;
use crate::symboliser::{demangle, demangled};
use crate::task_info::TaskInfo;
use crate::whole_number;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::path::Path;
use tremula_image::{Executable, Image};
use tremula_isa::{Instruction, Op, WORKERS};
use tremula_tile::word_at;

/// The lowest zone that is a barrier between tiles.
const INTERNAL_ZONE: u32 = 3;
const STACK_POINTER: usize = 11;

pub struct Breakpoint {
    pub place: Place,
    /// As it was typed, and parsed.
    pub condition: Option<(String, Expression)>,
}

pub enum Place {
    Vertex(String),
    Function(String),
    /// With the paths in line tables that the user's file stands for.
    Line(Vec<String>, u32),
    Cycle(u64),
    /// Each `sync` that waits at a barrier.
    Barrier,
    Watch(Watch),
}

/// A name may leave out its result, its scopes, its template arguments and its parameters.
pub fn is_named(full: &str, name: &str) -> bool {
    full.match_indices(name).any(|(start, _)| {
        let (before, after) = (&full[..start], &full[start + name.len()..]);
        let is_outermost = before.matches(['<', '(']).count() == before.matches(['>', ')']).count();
        is_outermost
            && (before.is_empty() || before.ends_with([':', ' ']))
            && (after.is_empty() || after.starts_with(['<', '(']))
    })
}

/// The paths in the line tables of `executable` that `file` is the end of, or another way to.
pub fn files_named(file: &str, executable: &Executable) -> Vec<String> {
    let real = std::fs::canonicalize(file).ok();
    let mut paths = Vec::from_iter(executable.images.iter().flat_map(|image| &image.lines.files));
    paths.sort_unstable();
    paths.dedup();
    let is_meant = |path: &&String| {
        Path::new(path).ends_with(file)
            || real.is_some() && std::fs::canonicalize(path).ok() == real
    };
    paths.into_iter().filter(is_meant).cloned().collect()
}

/// The address and the line of each row of `image` that is in one of `files`.
fn rows<'a>(image: &'a Image, files: &'a [String]) -> impl Iterator<Item = (u32, u32)> {
    let is_wanted =
        |file: u32| image.lines.files.get(file as usize).is_some_and(|path| files.contains(path));
    let rows = image.lines.rows.iter().filter(move |row| row.line > 0 && is_wanted(row.file));
    rows.map(|row| (row.address, row.line))
}

impl Place {
    /// Refuses one that `executable` could never reach.
    pub fn parse(text: &str, executable: &Executable) -> Result<Place, String> {
        let line =
            text.rsplit_once(':').and_then(|(file, line)| Some((file, line.trim().parse().ok()?)));
        let class = text.strip_suffix("::compute").unwrap_or(text);
        if text.is_empty() {
            Err("expected a vertex, a function, FILE:LINE, cycle N or sync".into())
        } else if text == "sync" {
            Ok(Place::Barrier)
        } else if let Some(cycle) = text.strip_prefix("cycle ") {
            whole_number(cycle).map(Place::Cycle).ok_or(format!("`{cycle}` is not a cycle"))
        } else if let Some((file, line)) = line {
            // A line without code stands for the next that has some.
            let files = files_named(file.trim(), executable);
            let lines = executable.images.iter().flat_map(|image| rows(image, &files));
            let next = lines.map(|row| row.1).filter(|other| *other >= line).min();
            Ok(Place::Line(files.clone(), next.ok_or(format!("no code comes from {text}"))?))
        } else if executable.vertex_types.iter().any(|vertex| is_named(vertex, class)) {
            Ok(Place::Vertex(class.into()))
        } else {
            let place = Place::Function(text.into());
            let has_code = executable.images.iter().any(|image| !place.copies(image).is_empty());
            has_code.then_some(place).ok_or(format!("there is no vertex or function `{text}`"))
        }
    }

    /// For each copy of its code, the addresses at which a context may enter that.
    fn copies(&self, image: &Image) -> Vec<Vec<u32>> {
        match self {
            Place::Function(name) => {
                let symbols = image.symbols.iter().filter(|one| one.address < image.code_end());
                let whole = symbols.filter(|symbol| is_named(&demangled(symbol), name));
                let inlined = image.scopes.scopes.iter().filter(|scope| {
                    scope.is_inlined()
                        && scope.function.iter().any(|own| is_named(&demangle(own), name))
                });
                let starts = inlined.map(|scope| {
                    scope.ranges.iter().map(|range| group_at(image, range.start)).collect()
                });
                whole.map(|one| vec![after_prologue(image, one.address)]).chain(starts).collect()
            }
            Place::Line(files, line) => {
                let mut copies: FxHashMap<_, Vec<u32>> = FxHashMap::default();
                for (address, _) in rows(image, files).filter(|row| row.1 == *line) {
                    let call = image.scopes.around(address).find(|scope| scope.is_inlined());
                    let function = image.function_at(address).map(|function| function.address);
                    let start = group_at(image, address).max(after_prologue(image, address));
                    copies.entry((function, call.map(std::ptr::from_ref))).or_default().push(start);
                }
                copies.into_values().collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Breakpoint {
    /// It has no condition if `test` is empty.
    pub fn new(place: Place, test: &str, executable: &Executable) -> Result<Breakpoint, String> {
        Ok(Breakpoint { place, condition: Breakpoint::condition(test, executable)? })
    }

    pub fn condition(
        test: &str,
        executable: &Executable,
    ) -> Result<Option<(String, Expression)>, String> {
        let parse =
            |test: &str| Ok((test.into(), Expression::parse(test, &executable.names.variables)?));
        Some(test.trim()).filter(|test| !test.is_empty()).map(parse).transpose()
    }
}

impl std::fmt::Display for Breakpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.place {
            Place::Vertex(name) => write!(f, "the vertex {name}"),
            Place::Function(name) => write!(f, "the function {name}"),
            Place::Line(files, line) => write!(f, "{}:{line}", files.join(", ")),
            Place::Cycle(cycle) => write!(f, "cycle {cycle}"),
            Place::Barrier => write!(f, "each barrier"),
            Place::Watch(watch) => write!(f, "each change of {}", watch.name),
        }?;
        self.condition.iter().try_for_each(|(text, _)| write!(f, " if {text}"))
    }
}

/// How far a context is into its vertex.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Fresh,
    /// It has yet to reach a statement of `compute`.
    Starting,
    Running,
}

#[derive(Default)]
struct Context {
    progress: Progress,
    /// For each copy of a breakpoint's code and each stack pointer, the last of its addresses that
    /// was passed. A line has many, and only going back to one counts as reaching it again.
    passed: FxHashMap<(u32, usize, u32), u32>,
}

/// Follows the contexts of the running tile, and finds the breakpoints that they reach.
#[derive(Default)]
pub struct Tracker {
    pub may_stop: bool,
    /// Whether a watchpoint is on this tile.
    pub is_watching: bool,
    /// For each address, the numbers of breakpoints and of the copies of their code.
    addresses: FxHashMap<u32, Vec<(u32, usize)>>,
    contexts: [Context; WORKERS + 1],
}

impl Tracker {
    pub fn new(resumes: bool) -> Tracker {
        let mut tracker = Tracker::default();
        if resumes {
            tracker.lose_sight_of(WORKERS as u32);
        }
        tracker
    }

    /// Must be called whenever the breakpoints may have changed.
    pub fn aim(&mut self, breakpoints: &BTreeMap<u32, Breakpoint>, task_info: &TaskInfo) {
        (self.addresses, self.may_stop, self.is_watching) = Default::default();
        for (&number, Breakpoint { place, .. }) in breakpoints {
            for (copy, mut addresses) in place.copies(task_info.image()).into_iter().enumerate() {
                addresses.sort_unstable();
                addresses.dedup();
                addresses
                    .iter()
                    .for_each(|at| self.addresses.entry(*at).or_default().push((number, copy)));
            }
            let mut vertices = (0..task_info.work.launches.len()).map(|at| task_info.vertex(at));
            match place {
                Place::Vertex(name) => self.may_stop |= vertices.any(|own| is_named(own, name)),
                Place::Cycle(_) | Place::Barrier => self.may_stop = true,
                Place::Function(_) | Place::Line(..) => self.may_stop |= !self.addresses.is_empty(),
                Place::Watch(watch) => self.is_watching |= watch.is_on(task_info.work.tile),
            }
        }
    }

    pub fn leave(&mut self, context: u32) {
        self.contexts[context as usize] = Context::default();
    }

    pub fn lose_sight_of(&mut self, context: u32) {
        self.contexts[context as usize] =
            Context { progress: Progress::Running, ..Context::default() };
    }

    /// The numbers of the breakpoints that a context reaches with its next instruction.
    pub fn hits(&mut self, breakpoints: &BTreeMap<u32, Breakpoint>, now: &Stopped) -> Vec<u32> {
        let (image, thread) = (now.task_info.image(), now.thread);
        let (pc, stack) = (thread.pc, thread.registers[STACK_POINTER]);
        let (context, mut hits) = (&mut self.contexts[thread.id as usize], Vec::new());
        let next = || word_at(now.memory, pc).and_then(Instruction::decode);
        if !context.passed.is_empty() && image.function_at(pc).is_some_and(|own| own.address == pc)
        {
            context.passed.retain(|key, _| key.2 >= stack);
        }
        for &(number, copy) in self.addresses.get(&pc).into_iter().flatten() {
            let last = context.passed.insert((number, copy, stack), pc);
            hits.extend(last.is_none_or(|last| pc <= last).then_some(number));
        }
        // A vertex without lines stops at its first instruction, and one without statements at its last.
        let starts = match context.progress {
            Progress::Running => false,
            Progress::Fresh if image.source_at(pc).is_none() => true,
            _ => is_statement(image, pc) || next().is_some_and(|own| own.op().is_exit()),
        };
        if context.progress != Progress::Running {
            context.progress = if starts { Progress::Running } else { Progress::Starting };
        }
        let is_reached = |place: &Place| match place {
            Place::Vertex(name) => starts && is_named(now.task_info.vertex(now.launch), name),
            Place::Cycle(cycle) => *cycle <= thread.clock,
            Place::Barrier => {
                next().is_some_and(|own| own.op() == Op::Sync && own.values[0] >= INTERNAL_ZONE)
            }
            _ => false,
        };
        hits.extend(breakpoints.iter().filter(|one| is_reached(&one.1.place)).map(|one| *one.0));
        hits.retain(|number| breakpoints.contains_key(number));
        hits
    }
}
