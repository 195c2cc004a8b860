//! The code that a recorded phase has run, by which its tape serves other images that link the same vertices.

use rustc_hash::{FxBuildHasher, FxHashSet};
use std::hash::BuildHasher;
use tremula_image::{Launch, LaunchKind};
use tremula_isa::memory_map::{BASE, is_executable};
use tremula_isa::{Context, Instruction, Kind, Op};
use tremula_tile::Code;

/// A group, which lies so far from the entry of the launch that it ran for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position {
    pub launch: usize,
    pub offset: u32,
    pub context: Context,
}

/// What a group does, wherever its vertex is linked.
#[derive(PartialEq, Eq, Hash)]
struct Meaning {
    /// Those of each half, with addresses of code counted from the entry.
    halves: [Option<(u32, [u32; 2])>; 2],
    timing: (u8, i8),
}

/// Whether `setzi` gives an address that moves with its vertex. The lowest is also the base of scaled pointers.
pub fn is_of_code(code: &Code, value: u32) -> bool {
    value != BASE && code.index(value).is_some()
}

impl Position {
    fn meaning(self, code: &Code, launches: &[Launch]) -> Option<Meaning> {
        let entry = launches[self.launch].entry;
        let pc = entry.wrapping_add(self.offset);
        let group = code.group(pc, self.context)?.as_ref().ok()?;
        let halves = code.issue(pc, self.context)?.halves();
        halves[0].and_then(|main| main.target()).is_none_or(is_executable).then_some(())?;
        let placeless = |mut half: Instruction| {
            let last = half.form.operands.len().checked_sub(1);
            let moves = |last: &usize| match half.form.operands[*last].kind {
                Kind::Target(_) => true,
                _ => {
                    half.op() == Op::Setzi
                        && !half.form.is_aux()
                        && is_of_code(code, half.values[1])
                }
            };
            let address = last.filter(moves).map(|last| std::mem::take(&mut half.values[last]));
            Some((
                half.encode()?,
                address.map_or([0; 2], |address| [1, address.wrapping_sub(entry)]),
            ))
        };
        Some(Meaning {
            halves: halves.map(|half| half.and_then(placeless)),
            timing: (group.cycles, group.landing),
        })
    }
}

pub struct Listing {
    /// For each launch its kind, the first that has the same entry, and whether that is aligned for a `rpt`.
    launches: Vec<(LaunchKind, usize, u32)>,
    groups: Vec<(Position, Option<Meaning>)>,
}

/// The first of `launches` that has the entry of the one at `index`.
pub fn first_alike(launches: &[Launch], index: usize) -> usize {
    launches.iter().position(|one| one.entry == launches[index].entry).unwrap_or(index)
}

fn shapes(launches: &[Launch]) -> Vec<(LaunchKind, usize, u32)> {
    Vec::from_iter(
        launches
            .iter()
            .enumerate()
            .map(|(index, one)| (one.kind, first_alike(launches, index), one.entry % 8)),
    )
}

impl Listing {
    pub fn new(positions: FxHashSet<Position>, code: &Code, launches: &[Launch]) -> Listing {
        let groups =
            positions.into_iter().map(|position| (position, position.meaning(code, launches)));
        Listing { launches: shapes(launches), groups: groups.collect() }
    }

    pub fn bytes_held(&self) -> usize {
        size_of_val(&self.groups[..])
    }

    /// Whether `launches` run the same in `code`. The error is a hash of the first thing that differs.
    pub fn compare(&self, code: &Code, launches: &[Launch]) -> Result<(), u64> {
        if shapes(launches) != self.launches {
            return Err(FxBuildHasher.hash_one(shapes(launches)));
        }
        self.groups.iter().try_for_each(|(position, recorded)| {
            match position.meaning(code, launches) {
                found if found == *recorded && found.is_some() => Ok(()),
                found => Err(FxBuildHasher.hash_one((position, found))),
            }
        })
    }
}
