//! Runs a whole stretch of matrix steps at once: what fills the unit, its loop, and what drains it.
//!
//! A worker mostly has only a few rows, so its loop is too short to widen alone. Instead the stretch
//! is followed with symbols for data and addresses, and with the actual values of the registers that
//! count and stride. That gives one graph with no loop in it, whose like nodes run as batches. It
//! serves every later run that has the same values in those registers.

mod moves;
mod runs;
mod schedule;
mod walk;

use super::WORKSPACE;
use super::graph::Mode;
use crate::commons::Commons;
use crate::region::Source;
use rustc_hash::FxBuildHasher;
use schedule::Schedule;
use std::hash::{BuildHasher, Hasher};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use tremula_isa::{Arch, members};
use tremula_tile::{Cpu, FloatUnit, Stop};
use walk::{Bases, Guards, Line};

/// The most bytes of code in a stretch.
const MOST_BYTES: u32 = 4096;
/// Room for the different counts and strides that a stretch is run with.
const VARIANTS: usize = 512;
/// How many places a variant may be in.
const PROBES: usize = 8;
/// A variant is made once it has been missed so often.
const PATIENCE: u8 = 12;

/// Images that link the same vertex at different addresses share its stretches.
static STRETCHES: Commons<(Arch, Vec<u32>), Stretch> = Commons::new();

struct Variant {
    guards: Guards,
    /// `None` if the stretch cannot be run at once under those guards.
    schedule: Option<Schedule>,
}

pub struct Stretch {
    arch: Arch,
    /// Ascending.
    lines: Vec<Line>,
    /// The registers that the first variant depends on, which choose the place of each.
    hashed: OnceLock<u32>,
    variants: Box<[OnceLock<Box<Variant>>]>,
    misses: Box<[AtomicU8]>,
}

impl Stretch {
    /// The one that starts at `head`, if one does.
    pub fn at(source: &Source, head: u32) -> Option<Arc<Stretch>> {
        source.starts_stretch(&source.unit(head)?).then_some(())?;
        let (mut lines, mut pc, mut furthest) = (Vec::new(), head, head);
        while pc <= furthest && pc - head < MOST_BYTES {
            let line = Line::at(source, head, pc);
            pc += line.as_ref().map_or(4, |line| line.size);
            let onward = line.iter().flat_map(|line| line.successors());
            furthest = onward.fold(furthest, |all, to| all.max(head.wrapping_add_signed(to)));
            lines.extend(line);
        }
        let arch = source.code.arch;
        Some(STRETCHES.get_or_make((arch, lines.iter().flat_map(Line::identity).collect()), || {
            let variants = (0..VARIANTS).map(|_| OnceLock::new()).collect();
            let misses = (0..VARIANTS).map(|_| AtomicU8::new(0)).collect();
            Stretch { arch, lines, hashed: OnceLock::new(), variants, misses }
        }))
    }

    /// Runs it, or changes nothing and returns false, or first lets other workers go. Unless `is_eager`, it waits to see whether the
    /// context's counts and strides are common.
    pub fn run(&self, cpu: &mut Cpu, deadline: u64, is_eager: bool) -> Result<bool, Stop> {
        let is_stochastic = cpu.thread.unit.control & FloatUnit::STOCHASTIC != 0;
        let variant = self.variant(&cpu.thread.registers, is_stochastic, is_eager);
        let Some((Variant { schedule: Some(schedule), .. }, bases)) = variant else {
            return Ok(false);
        };
        if let Some(footprints) = cpu.memory.footprints.as_mut().filter(|all| all.takes_stamps())
            && !footprints.has_told(|all| schedule.intent(all, &bases, cpu.thread.clock))
        {
            return Err(Stop::Wait);
        }
        let has_run = WORKSPACE
            .with_borrow_mut(|(scratch, _)| schedule.run(cpu, &bases, scratch, deadline).is_some());
        #[cfg(test)]
        super::tests::UNROLLED.set(super::tests::UNROLLED.get() || has_run);
        Ok(has_run)
    }

    fn variant(
        &self,
        registers: &[u32; 32],
        is_stochastic: bool,
        is_eager: bool,
    ) -> Option<(&Variant, Bases)> {
        let mode = Mode { arch: self.arch, is_watched: false, is_stochastic };
        let is_due = |place: usize| {
            let misses = self.misses[place].load(Relaxed);
            self.misses[place].store(misses.saturating_add(1), Relaxed);
            (is_eager || misses >= PATIENCE).then_some(())
        };
        let walk = || walk::follow(&self.lines, registers, mode);
        let hashed = self.hashed.get().or_else(|| {
            is_due(0).map(|()| self.hashed.get_or_init(|| walk().guards().registers()))
        })?;
        let mut hasher = FxBuildHasher.build_hasher();
        members(*hashed).for_each(|register| hasher.write_u32(registers[register]));
        let first = hasher.finish() as usize % VARIANTS;
        let mut places = (first..first + PROBES).map(|place| place % VARIANTS);
        places.find_map(|place| {
            let variant = match self.variants[place].get() {
                Some(variant) => variant,
                None if is_due(place).is_none() => return Some(None),
                None => self.variants[place].get_or_init(|| {
                    let walk = walk();
                    Box::new(Variant { guards: walk.guards(), schedule: Schedule::new(&walk) })
                }),
            };
            variant.guards.check(registers, is_stochastic).map(|bases| Some((&**variant, bases)))
        })?
    }
}
