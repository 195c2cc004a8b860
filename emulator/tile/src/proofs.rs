//! Remembers the phases whose contexts are known not to meet, so that they need no footprints.
//!
//! A proof is a run without a meeting, and its [slice](crate::slice). It holds for every run of the
//! same launches whose memory agrees on that slice, on any tile.

use crate::{Bytes, Phase, Tile, word_at};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash, Hasher};
use tremula_image::Launch;
use tremula_isa::WORKERS;

/// A proof costs about as much as the footprints of so many runs.
const RUNS_TO_A_PROOF: u64 = 64;
const MOST_PROOFS: usize = 32;
const MOST_PHASES: usize = 1 << 14;
/// A phase of more cycles is not worth interpreting.
const LONGEST: u64 = 1 << 24;

struct Proof {
    worker_bases: [u32; WORKERS],
    /// Addresses and values.
    words: Vec<(u32, u32)>,
}

/// What is known of the runs of some launches.
pub struct History {
    code: u64,
    launches: Box<[Launch]>,
    proofs: Vec<Proof>,
    /// The runs that a proof has served.
    hits: u64,
    /// How many more runs with footprints come before the next try, and how many came before the last.
    wait: u64,
    interval: u64,
}

/// By a hash of the code and the launches.
#[derive(Default)]
pub struct Proofs(FxHashMap<u64, History>);

impl Proofs {
    #[inline]
    pub fn of(&mut self, phase: &Phase) -> &mut History {
        let (code, mut hasher) = (phase.code.id, FxBuildHasher.build_hasher());
        code.hash(&mut hasher);
        phase.launches.iter().for_each(|launch| (launch.entry, launch.state).hash(&mut hasher));
        if self.0.len() > MOST_PHASES {
            self.0.clear();
        }
        let new = || {
            let (launches, proofs) = (phase.launches.into(), Vec::new());
            History {
                code,
                launches,
                proofs,
                hits: 0,
                wait: RUNS_TO_A_PROOF,
                interval: RUNS_TO_A_PROOF,
            }
        };
        let history = self.0.entry(hasher.finish()).or_insert_with(new);
        if (history.code, &*history.launches) != (code, phase.launches) {
            *history = new();
        }
        history
    }
}

impl Tile {
    /// Whether a run would begin at the first launch, with the code as it was loaded.
    #[inline]
    fn starts_afresh(&self) -> bool {
        self.pause.is_none() && self.shared.patches.is_empty()
    }
}

impl History {
    #[inline]
    pub fn has_proof(&mut self, tile: &Tile, memory: &Bytes) -> bool {
        let holds = |proof: &Proof| {
            proof.worker_bases == tile.shared.worker_bases
                && proof
                    .words
                    .iter()
                    .all(|&(address, value)| word_at(memory, address) == Some(value))
        };
        let is_proved = tile.starts_afresh() && self.proofs.iter().any(holds);
        self.hits += u64::from(is_proved);
        is_proved
    }

    /// Whether the next run should try for a proof.
    pub fn is_due(&self, tile: &Tile) -> bool {
        self.wait == 0 && self.proofs.len() < MOST_PROOFS && tile.starts_afresh()
    }

    /// Counts a run with footprints, which did not try.
    pub fn count(&mut self, cycles: u64, has_met: bool) {
        self.wait = match has_met || cycles > LONGEST {
            true => self.interval,
            false => self.wait.saturating_sub(1),
        };
    }

    /// Notes what came of a try. Tries grow rarer unless they pay.
    pub fn add(&mut self, worker_bases: [u32; WORKERS], slice: Option<Vec<(u32, u32)>>) {
        let pays = slice.is_some() && self.hits >= RUNS_TO_A_PROOF * self.proofs.len() as u64;
        self.interval = if pays { RUNS_TO_A_PROOF } else { self.interval.saturating_mul(4) };
        self.wait = self.interval;
        self.proofs.extend(slice.map(|words| Proof { worker_bases, words }));
    }
}
