//! Runs all the vertices of a tile's phase at once, from a tape of an earlier run.
//!
//! A worker of a network mostly has a few rows or elements, so starting it and keeping it in order with the
//! others take longer than its arithmetic. But its branches and addresses depend only on its vertex's state.
//! So the phase is recorded once, with the contexts in their true order, as a graph with no loop in it.
//!
//! Phases are sorted into *classes*: first by their vertices, and then by where each tape that does not fit
//! differs. A class is recorded once its runs have taken as long as that will.

mod accesses;
mod areas;
mod class;
mod flow;
mod input;
mod listing;
mod moves;
mod numbers;
mod recorder;
mod schedule;
mod simplify;
mod tape;
#[cfg(test)]
mod tests;
mod trie;
mod unit;

use crate::region::likeness;
use class::{Class, Way};
use rustc_hash::{FxBuildHasher, FxHasher};
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use tape::{Tape, Workspace};
use tremula_image::LaunchKind;
use tremula_isa::WORKERS;
use tremula_tile::{Bytes, Outcome, Phase, Port, Tile};
use trie::Trie;

/// Phases are first told apart by so many words at each entry.
const OPENING_WORDS: u32 = 8;
/// How many tapes a phase may be tried against.
const MOST_TRIES: usize = 24;

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

/// The tapes that the engines of several images share.
#[derive(Clone, Default)]
pub struct Tapes(Arc<Trie<Class>>);

/// What an image knows of the phases that have some entries.
struct Site {
    launches: Box<[(LaunchKind, u32)]>,
    /// The key of their first class.
    likeness: u64,
    /// For each tape, by its address, what came of comparing their code.
    verdicts: Trie<OnceLock<Result<(), u64>>>,
}

/// The replays of one image.
#[derive(Default)]
pub struct Replays {
    pub tapes: Tapes,
    sites: Trie<OnceLock<Site>>,
}

impl Replays {
    #[inline]
    fn site(&self, phase: &Phase) -> Option<&Site> {
        let launches = || phase.launches.iter().map(|launch| (launch.kind, launch.entry));
        let mut hasher = FxHasher::default();
        launches().for_each(|launch| launch.hash(&mut hasher));
        let site = self.sites.get(hasher.finish(), || true)?.get_or_init(|| {
            let starts = launches().map(|(kind, entry)| {
                (kind, likeness(phase.code, entry..entry + 4 * OPENING_WORDS))
            });
            let likeness = FxBuildHasher.hash_one((phase.code.arch, Vec::from_iter(starts)));
            Site { launches: launches().collect(), likeness, verdicts: Trie::default() }
        });
        launches().eq(site.launches.iter().copied()).then_some(site)
    }

    /// The class of `phase`, and its tape unless it has yet to be recorded. The search ends early at a class
    /// that is `hopeless`.
    #[inline]
    fn find(
        &self,
        (tile, memory, phase): (&Tile, &Bytes, &Phase),
        workspace: &mut Workspace,
        hopeless: impl Fn(&Class) -> bool,
    ) -> Option<(&Class, Option<&Tape>)> {
        let site = self.site(phase)?;
        let (mut key, mut last) = (site.likeness, None::<&Class>);
        for _ in 0..MOST_TRIES {
            let class = self
                .tapes
                .0
                .get(key, || last.is_none_or(Class::add_successor))
                .filter(|one| !hopeless(one))?;
            let Some(tape) = class.tape()? else {
                return is_at_rest(tile, phase).then_some((class, None));
            };
            let verdict = site
                .verdicts
                .get(std::ptr::from_ref(tape).addr().rotate_right(4) as u64, || true)?;
            let verdict = verdict.get_or_init(|| tape.listing.compare(phase.code, phase.launches));
            match verdict.and_then(|()| tape.fit(tile, memory, phase, workspace)) {
                Ok(()) => {
                    return (is_at_rest(tile, phase) && phase.start + tape.cycles <= phase.limit)
                        .then_some((class, Some(tape)));
                }
                Err(difference) => {
                    (key, last) = (FxBuildHasher.hash_one((key, difference)), Some(class))
                }
            }
        }
        None
    }

    /// Runs `phase`. If `is_eager`, each class is recorded at its second run, and every tape is used.
    #[inline]
    pub fn compute(
        &self,
        tile: &mut Tile,
        memory: &mut Bytes,
        phase: &Phase,
        is_eager: bool,
    ) -> Outcome {
        let turn = class::next_turn();
        let way = |class: &Class| if is_eager { Way::Tape } else { class.way(turn) };
        let outcome = WORKSPACE.with_borrow_mut(|workspace| {
            let hopeless = |class: &Class| !class.has_successors() && way(class) == Way::Contexts;
            let (class, tape) = self.find((tile, memory, phase), workspace, hopeless)?;
            match (tape, way(class)) {
                (Some(tape), Way::Tape) => tape.replay(tile, memory, phase.start, workspace),
                (Some(tape), Way::TimedTape) => class.time(true, phase, || {
                    tape.fit(tile, memory, phase, workspace).ok()?;
                    tape.replay(tile, memory, phase.start, workspace)
                }),
                (Some(_), Way::Contexts) => None,
                (None, _) if class.is_due(is_eager) && class.record(tile, memory, phase) => None,
                _ => class.time(false, phase, || Some(tile.speculate(memory, phase))),
            }
        });
        outcome.unwrap_or_else(|| tile.speculate(memory, phase))
    }

    /// What a replay makes of copies of `tile` and `memory`, if the phase has a tape or can be given one.
    pub fn rehearse(
        &self,
        tile: &Tile,
        memory: &mut Bytes,
        phase: &Phase,
    ) -> Option<(Outcome, Tile, Box<Bytes>)> {
        WORKSPACE.with_borrow_mut(|workspace| {
            if let (class, None) = self.find((tile, memory, phase), workspace, |_| false)? {
                class.record(tile, memory, phase);
            }
            let tape = self.find((tile, memory, phase), workspace, |_| false)?.1?;
            let (mut tile, mut memory) =
                (tile.clone(), Box::<Bytes>::try_from(memory.to_vec()).ok()?);
            Some((tape.replay(&mut tile, &mut memory, phase.start, workspace)?, tile, memory))
        })
    }
}

/// Whether nothing is left over from an earlier phase, and nothing from outside will stop this one.
#[inline]
fn is_at_rest(tile: &Tile, phase: &Phase) -> bool {
    let port = &tile.shared.port;
    tile.pause.is_none()
        && tile.shared.patches.is_empty()
        && (port.attention, port.is_used, port.words_due, port.promises)
            == (Port::QUIET, false, 0, 0)
        && tile.threads[..WORKERS].iter().all(|worker| worker.clock <= phase.start)
        && !phase.interrupt.load(Relaxed)
}
