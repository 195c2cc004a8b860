//! Chooses between translated code and the interpreter, and decides what to translate.

use crate::abi::{Call, Exit};
use crate::commons::Commons;
use crate::entries::{Ending, Entries, Translator};
use crate::heat::Heat;
use crate::region::{Region, Source, likeness};
use crate::replay::{Replays, Tapes};
use crate::translation::Translation;
use crate::watch::Watching;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use tremula_image::Image;
use tremula_isa::Context;
use tremula_isa::memory_map::{BASE, END};
use tremula_tile::{Bytes, Code, Cpu, Engine, Outcome, Patches, Phase, Stop, Tile, Transfer};

/// Arrivals at an address, over all tiles, after which translating has paid for itself.
const HOT: u32 = 3000;
/// The same for a translator that links.
const WARM: u32 = 300;
/// The same again, if another image has had to translate the same code.
const FAMILIAR: u32 = 12;
/// Tiles that keep patching new places are interpreted after so many sets of translations.
const MOST_GENERATIONS: u32 = 64;

/// The places that have been hot in any image, by their [`Jit::likeness`].
static HOT_PLACES: Commons<u64, ()> = Commons::new();

/// When and how code is translated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    WhenHot,
    AtOnce,
    /// At once, and so that it stops before the first group at or after the deadline.
    Stepwise,
}

/// For one kind of context, with or without footprints, by word of code.
struct Tables {
    /// Whether its translations leave footprints.
    tracks: bool,
    entries: Entries,
    heat: Box<[Heat]>,
}

#[derive(Default)]
struct Translations {
    /// How often each function has been translated, and whether it is being translated now.
    functions: FxHashMap<(u32, Context, bool), (u32, bool)>,
    /// Replaced translations stay too, since another thread may be in them.
    mapped: Vec<Translation>,
    /// What this image has added to [`HOT_PLACES`].
    hot_places: Vec<Arc<()>>,
}

/// The engine that translates the hot code of one image.
pub struct Jit {
    code: Arc<Code>,
    /// Ascending.
    functions: Vec<Range<u32>>,
    policy: Policy,
    translator: Translator,
    watching: Option<Arc<Watching>>,
    /// What it leaves to the interpreter, since some tile has overwritten it.
    patches: Patches,
    /// The engine for tiles with further patches, and how many came before this one.
    successor: (OnceLock<Box<Jit>>, u32),
    tables: [[OnceLock<Tables>; 2]; 2],
    translations: Mutex<Translations>,
    replays: Replays,
}

impl Jit {
    /// An engine for `code`, which is that of `image`.
    pub fn new(code: Arc<Code>, image: &Image) -> Jit {
        Jit::with_policy(code, image, Policy::WhenHot)
    }

    /// The same, but it translates code when it is first reached.
    pub fn eager(code: Arc<Code>, image: &Image) -> Jit {
        Jit::with_policy(code, image, Policy::AtOnce)
    }

    /// A new engine, made to translate as it would on a host of any kind.
    pub fn portable(self) -> Jit {
        Jit { translator: Translator::Cranelift, ..self }
    }

    /// A new engine, made to share `tapes` with those of other images.
    pub fn sharing(mut self, tapes: &Tapes) -> Jit {
        self.replays.tapes = tapes.clone();
        self
    }

    pub(crate) fn watching(self, watching: Watching) -> Jit {
        Jit { watching: Some(Arc::new(watching)), ..self.portable() }
    }

    pub(crate) fn with_policy(code: Arc<Code>, image: &Image, policy: Policy) -> Jit {
        let sized = image
            .symbols
            .iter()
            .filter(|symbol| symbol.size > 0 && code.index(symbol.address).is_some());
        let functions = sized
            .map(|symbol| {
                symbol.address..symbol.address.saturating_add(symbol.size).min(code.end())
            })
            .collect();
        Jit::of_functions(code, functions, policy)
    }

    fn of_functions(code: Arc<Code>, functions: Vec<Range<u32>>, policy: Policy) -> Jit {
        Jit {
            code,
            functions,
            policy,
            translator: Translator::best(),
            watching: None,
            patches: Patches::default(),
            successor: Default::default(),
            tables: Default::default(),
            translations: Mutex::default(),
            replays: Replays::default(),
        }
    }

    /// The first engine from this one on whose translations avoid all of `patches`.
    #[cold]
    fn avoiding(&self, patches: &Patches) -> &Jit {
        let mut jit = self;
        while !jit.patches.cover(patches) {
            jit = jit.successor.0.get_or_init(|| {
                let (mut all, generation) = (jit.patches.clone(), jit.successor.1 + 1);
                all.include(patches);
                if generation == MOST_GENERATIONS {
                    all.add(0..END);
                }
                Box::new(Jit {
                    translator: jit.translator,
                    watching: jit.watching.clone(),
                    patches: all,
                    successor: (OnceLock::new(), generation),
                    ..Jit::of_functions(jit.code.clone(), jit.functions.clone(), jit.policy)
                })
            });
        }
        jit
    }

    fn tables(&self, context: Context, tracks: bool) -> &Tables {
        self.tables[context as usize][usize::from(tracks)].get_or_init(|| {
            let words = || (BASE..self.code.end()).step_by(4);
            Tables {
                tracks,
                entries: Entries::new(self.translator, words().count()),
                heat: words().map(|_| Heat::default()).collect(),
            }
        })
    }

    #[inline]
    fn is_system(&self, pc: u32, context: Context) -> bool {
        matches!(self.code.group(pc, context), Some(Ok(group)) if group.is_system)
    }

    /// Counts an arrival at `pc`, unless there is a translation for it.
    #[inline]
    fn arrive(
        &self,
        tables: &Tables,
        pc: u32,
        context: Context,
        resumable: bool,
    ) -> Result<(), String> {
        let Some(index) = self.code.index(pc).filter(|index| !tables.entries.is_published(*index))
        else {
            return Ok(());
        };
        let Some(count) = tables.heat[index].arrive(resumable) else { return Ok(()) };
        let (times, rest) = match self.translator.links() {
            true => (count / WARM, count % WARM),
            false => (count / HOT, count % HOT),
        };
        let is_due = match self.policy {
            Policy::WhenHot => rest == 0 || count == FAMILIAR && self.is_hot_elsewhere(pc, context),
            _ => count == 1,
        };
        if is_due { self.translate(tables, index, context, times) } else { Ok(()) }
    }

    #[cold]
    fn is_hot_elsewhere(&self, pc: u32, context: Context) -> bool {
        self.translator.links() && HOT_PLACES.get(&self.likeness(pc, context)).is_some()
    }

    /// This only decides when code is translated, so it may take one place for another.
    fn likeness(&self, pc: u32, context: Context) -> u64 {
        likeness(&self.code, pc..self.function_at(pc).end.min(pc + 256)) ^ context as u64
    }

    /// The function around `pc`, or else that word alone.
    fn function_at(&self, pc: u32) -> Range<u32> {
        let before =
            &self.functions[..self.functions.partition_point(|function| function.start <= pc)];
        before.last().filter(|function| function.contains(&pc)).cloned().unwrap_or(pc..pc + 4)
    }

    fn source<'a>(&'a self, tables: &'a Tables, context: Context) -> Source<'a> {
        Source {
            code: &self.code,
            context,
            heat: &tables.heat,
            watching: self.watching.as_deref(),
            patches: &self.patches,
            tracks: tables.tracks,
            links: self.translator.links(),
            eager: self.policy != Policy::WhenHot,
        }
    }

    /// Translates the function around the word `index`, which has been hot `times` over.
    #[cold]
    fn translate(
        &self,
        tables: &Tables,
        index: usize,
        context: Context,
        times: u32,
    ) -> Result<(), String> {
        let pc = BASE + 4 * index as u32;
        let source = self.source(tables, context);
        if source.translatable(pc).is_none() {
            tables.heat[index].give_up();
            return Ok(());
        }
        let function = self.function_at(pc);
        let lock = || self.translations.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        match lock().functions.entry((function.start, context, tables.tracks)).or_default() {
            // Each time round, more is asked of a function that keeps finding new paths.
            (done, busy) if !source.eager && (*busy || times < *done * *done) => return Ok(()),
            (done, busy) => (*done, *busy) = (*done + 1, true),
        }
        if !source.eager {
            tables.heat[index].cool();
        }
        let region = Region::discover(&source, function.clone(), pc);
        // SAFETY: the tables are those of this code and context, and `self` keeps all three.
        let mapped =
            unsafe { tables.entries.translate(&region, &source, self.policy == Policy::Stepwise) }?;
        let mut translations = lock();
        translations.mapped.push(mapped);
        translations.hot_places.push(HOT_PLACES.get_or_make(self.likeness(pc, context), || ()));
        translations.functions.entry((function.start, context, tables.tracks)).or_default().1 =
            false;
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn run_call(&self, call: &mut Call, deadline: u64) -> Result<Stop, String> {
        if !std::ptr::eq(call.cpu.code, &*self.code) {
            return Err("the engine was made for other code".into());
        }
        let patches = &call.cpu.shared.patches;
        let jit = if patches.is_empty() { self } else { self.avoiding(patches) };
        let tables = jit.tables(call.cpu.thread.context(), !call.marks.is_null());
        let start = call.cpu.thread.pc;
        match jit.enter(tables, call, deadline) {
            Some(Ending::Exited(success)) => Ok(Stop::Exit(success)),
            left => jit.go_on(tables, call, deadline, start, left),
        }
    }

    #[inline(always)]
    fn enter(&self, tables: &Tables, call: &mut Call, deadline: u64) -> Option<Ending> {
        let may_enter = call.cpu.thread.repeat.count == 0 && call.cpu.may_leave_interpreter();
        let index = self.code.index(call.cpu.thread.pc).filter(|_| may_enter)?;
        tables.entries.enter(index, call, deadline)
    }

    /// The rest of a quantum that began at `arrived_at`, after translated code has `left` or there was none.
    #[inline(never)]
    fn go_on(
        &self,
        tables: &Tables,
        call: &mut Call,
        deadline: u64,
        mut arrived_at: u32,
        mut left: Option<Ending>,
    ) -> Result<Stop, String> {
        let context = call.cpu.thread.context();
        if left.is_none() {
            self.arrive(tables, arrived_at, context, false)?;
        }
        loop {
            let left = left.take().or_else(|| self.enter(tables, call, deadline));
            let issued = call.cpu.thread.pc;
            let transfer = match left {
                Some(Ending::Exited(success)) => return Ok(Stop::Exit(success)),
                Some(Ending::Left(Exit::Yield)) => return Ok(Stop::Yield),
                Some(Ending::Left(Exit::Continue)) => Transfer::Forward,
                Some(Ending::Left(Exit::Jumped)) => {
                    call.cpu.land(issued);
                    Transfer::YieldPoint
                }
                _ if self.policy == Policy::Stepwise && call.cpu.thread.clock >= deadline => {
                    return Ok(Stop::Yield);
                }
                _ => match call.step() {
                    Ok(transfer) => transfer,
                    Err(stop) => return Ok(stop),
                },
            };
            match transfer {
                // No translation starts at a system instruction, so its heat goes to what follows.
                Transfer::Next if self.is_system(issued, context) => {
                    arrived_at = call.cpu.thread.pc
                }
                Transfer::Next => continue,
                // The passes of a `rpt` count for the entry point that led to it.
                Transfer::Repeat => {}
                Transfer::YieldPoint if call.cpu.thread.clock >= deadline => {
                    return Ok(Stop::Yield);
                }
                Transfer::YieldPoint | Transfer::Forward => arrived_at = call.cpu.thread.pc,
            }
            self.arrive(tables, arrived_at, context, transfer == Transfer::YieldPoint)?;
        }
    }
}

impl Engine for Jit {
    fn run(&self, cpu: &mut Cpu, deadline: u64) -> Result<Stop, String> {
        self.run_call(&mut Call::new(cpu), deadline)
    }

    fn compute(&self, tile: &mut Tile, memory: &mut Bytes, phase: &Phase) -> Outcome {
        self.replays.compute(tile, memory, phase, self.policy != Policy::WhenHot)
    }
}
