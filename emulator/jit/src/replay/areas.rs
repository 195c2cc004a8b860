//! The memory that a recorded phase reaches, and whether it may lie somewhere else in a replay.

use super::moves::{CLUSTERS, Place};
use super::numbers::{Number, Numbers};
use crate::widen::addresses::stay_apart;
use crate::widen::sweep::{Span, Sweep};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;
use tremula_isa::memory_map::{BASE, END, INTERLEAVED_BASE};

/// All the accesses whose addresses have one base.
#[derive(Clone)]
struct Area {
    extent: Range<u32>,
    /// That of the largest, and at least a word's.
    alignment: u32,
    is_interleaved: bool,
}

/// Areas that overlap, and so must move together.
struct Cluster {
    extent: Range<u32>,
    /// Ascending.
    areas: Vec<(Base, Area)>,
}

/// The number that is zero unless an area has moved.
type Base = Number;

#[derive(Default)]
pub struct Areas {
    by_base: BTreeMap<u32, Area>,
    /// An address in each cache line of the host's that is reached, by that line.
    pub lines: FxHashMap<u32, u32>,
    /// The bases of two accesses of one instruction, and what their distance leaves over 16.
    together: FxHashSet<([u32; 2], u32)>,
}

fn include(hull: &mut Range<u32>, extent: &Range<u32>) {
    *hull = hull.start.min(extent.start)..hull.end.max(extent.end);
}

fn cluster_of(clusters: &[Cluster], address: u32) -> usize {
    clusters.partition_point(|cluster| cluster.extent.end <= address)
}

impl Areas {
    /// Adds an access that is at `address` in this run.
    pub fn reach(&mut self, base: u32, address: u32, bytes: u32, is_interleaved: bool) {
        let (extent, alignment) =
            (address & !3..(address + bytes).next_multiple_of(4), bytes.max(4));
        let new = Area { extent: extent.clone(), alignment, is_interleaved };
        let area = self.by_base.entry(base).or_insert(new);
        include(&mut area.extent, &extent);
        area.alignment = area.alignment.max(alignment);
        area.is_interleaved |= is_interleaved;
        self.lines.insert(address / 64, extent.start);
    }

    /// Notes two accesses that must not meet in a memory element.
    pub fn keep_apart(&mut self, both: [Number; 2], numbers: &Numbers) {
        let distance = numbers.value(both[0]).wrapping_sub(numbers.value(both[1]));
        self.together.insert((both.map(|address| address.step), distance % 16));
    }

    pub fn bases(&self) -> impl Iterator<Item = u32> {
        self.by_base.keys().copied()
    }

    pub fn into_layout(self, numbers: &Numbers) -> Layout {
        let shift = |step: u32| {
            let base = numbers.simplest(Number { step, offset: 0 });
            base.plus(numbers.value(base).wrapping_neg())
        };
        let (mut areas, mut clusters) =
            (Vec::from_iter(self.by_base.clone()), Vec::<Cluster>::new());
        areas.sort_by_key(|area| area.1.extent.start);
        for (base, area) in areas {
            if clusters.last().is_none_or(|last| last.extent.end <= area.extent.start) {
                clusters.push(Cluster { extent: area.extent.clone(), areas: Vec::new() });
            }
            let last = clusters.last_mut().expect("there is one");
            last.extent.end = last.extent.end.max(area.extent.end);
            last.areas.push((shift(base), area));
        }
        let mut together = BTreeMap::new();
        for (bases, rest) in self.together {
            let extents = bases.map(|base| self.by_base[&base].extent.clone());
            let both = extents.each_ref().map(|extent| cluster_of(&clusters, extent.start));
            let hulls = together.entry((both, rest)).or_insert(extents.clone());
            hulls.iter_mut().zip(&extents).for_each(|(hull, extent)| include(hull, extent));
        }
        Layout { clusters, together: together.into_iter().collect() }
    }
}

/// The indices of two clusters that one instruction reaches, and such a distance.
type ClusterPair = ([usize; 2], u32);

pub struct Layout {
    /// Ascending.
    clusters: Vec<Cluster>,
    /// With the parts of them that are reached.
    together: Vec<(ClusterPair, [Range<u32>; 2])>,
}

impl Layout {
    /// That of the word at an `address` which the recorded run has reached.
    pub fn place(&self, address: u32) -> Place {
        let index = cluster_of(&self.clusters, address);
        assert!(self.clusters[index].extent.contains(&address) && address.is_multiple_of(4));
        Place::new(
            CLUSTERS + u16::try_from(index).expect("each has a step"),
            (address - BASE) as usize,
        )
    }

    /// How far each area has moved.
    pub fn shifts(&self) -> impl Iterator<Item = Number> {
        self.clusters.iter().flat_map(|cluster| &cluster.areas).map(|area| area.0)
    }

    /// Fills `shifts` with how far each cluster has moved, given the `results` of the steps.
    /// Returns whether no access faults there, and the same ones meet. Data lies from `floor` on.
    #[inline]
    pub fn locate(&self, results: &[u32], floor: u32, shifts: &mut Vec<isize>) -> bool {
        let shift = |base: Base| base.value(results) as i32 as isize;
        let (mut is_sound, mut has_moved) = (true, false);
        shifts.clear();
        for Cluster { areas, .. } in &self.clusters {
            let moved = shift(areas[0].0);
            for (base, Area { extent, alignment, is_interleaved }) in areas {
                let floor = if *is_interleaved { INTERLEAVED_BASE } else { floor };
                is_sound &= shift(*base) == moved
                    && moved & (*alignment as isize - 1) == 0
                    && extent.start as isize + moved >= floor as isize
                    && extent.end as isize + moved <= END as isize;
            }
            has_moved |= moved != 0;
            shifts.push(moved);
        }
        if !(is_sound && has_moved) {
            return is_sound;
        }
        let span = |extent: &Range<u32>, moved: isize, ahead: u32| {
            let [low, high] = [extent.start, extent.end].map(|at| (at - BASE) as isize + moved);
            Span { sweep: Sweep { start: moved + ahead as isize, stride: 0 }, bytes: 8, low, high }
        };
        let placed =
            self.clusters.iter().zip(&*shifts).map(|(one, moved)| span(&one.extent, *moved, 0));
        let mut placed: SmallVec<[_; 32]> = placed.map(|span| (span.low, span.high)).collect();
        placed.sort_unstable();
        placed.is_sorted_by(|low, high| low.1 <= high.0)
            && self.together.iter().all(|((both, ahead), [one, other])| {
                let moved = [shifts[both[0]], shifts[both[1]]];
                moved == [0; 2]
                    || stay_apart([&span(one, moved[0], *ahead), &span(other, moved[1], 0)])
            })
    }
}
