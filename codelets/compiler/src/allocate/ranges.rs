//! Where each register is live.
//!
//! Instruction n of the function reads at position 2n and writes at 2n + 1.

use crate::mir::{Flow, Function, Inst, Reg, Set, each_unit};

/// From a position up to, and not including, another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
}

pub struct Ranges {
    /// In order, for each virtual register and each single real one.
    pub segments: Vec<Vec<Segment>>,
    /// The virtual registers that are live as each block starts.
    pub live_in: Vec<Set>,
    /// The positions that each block covers.
    pub blocks: Vec<Segment>,
}

/// The entries of `segments` that a register stands for.
fn entries(reg: Reg) -> std::ops::Range<usize> {
    reg.index()..reg.index() + if reg.is_virtual() { 1 } else { reg.class.width() as usize }
}

impl Ranges {
    pub fn new(function: &Function, flow: &Flow) -> Ranges {
        // Real registers carry values only within a block.
        let (live_in, live_out) =
            Set::liveness(function, &flow.order, function.register_count as usize, |inst, live| {
                inst.results.iter().for_each(|result| live.remove(result.index()));
                inst.uses().filter(|reg| reg.is_virtual()).for_each(|reg| live.insert(reg.index()));
            });
        let mut segments = function.per_register(Vec::new());
        let mut blocks = vec![Segment { start: 0, end: 0 }; function.blocks.len()];
        let mut end = 2 * function.insts().count() as u32;
        for &block in flow.order.iter().rev() {
            let insts = &function.blocks[block].insts;
            let start = end - 2 * insts.len() as u32;
            blocks[block] = Segment { start, end };
            // A live register's last segment reaches the block's start until a write is found.
            let mut live = live_out[block].clone();
            live.iter().for_each(|reg| segments[reg].push(Segment { start, end }));
            for (index, inst) in insts.iter().enumerate().rev() {
                let read = start + 2 * index as u32;
                let mut write = |entry: usize, early: bool| {
                    let start = read + u32::from(!early);
                    match segments[entry].last_mut().filter(|_| live.contains(entry)) {
                        Some(open) => open.start = start,
                        None => segments[entry].push(Segment { start, end: read + 2 }),
                    }
                    live.remove(entry);
                };
                let mut written = 0;
                for (number, &result) in inst.results.iter().enumerate() {
                    let early = inst.writes_early(number) && inst.uses().all(|reg| reg != result);
                    entries(result).for_each(|entry| write(entry, early));
                    written |= result.units();
                }
                let early = inst.early_clobbers() & !inst.read_units();
                for unit in each_unit((inst.clobbers() | early) & !written) {
                    write(unit as usize, early >> unit & 1 != 0);
                }
                for entry in inst.uses().flat_map(entries) {
                    if !live.contains(entry) {
                        live.insert(entry);
                        segments[entry].push(Segment { start, end: read + 1 });
                    }
                }
            }
            end = start;
        }
        segments.iter_mut().for_each(|list| list.reverse());
        Ranges { segments, live_in, blocks }
    }

    /// Which of a register's segments holds a position, or comes first after it.
    pub fn segment_at(&self, reg: usize, position: u32) -> usize {
        self.segments[reg].partition_point(|segment| segment.end <= position)
    }

    /// Every instruction with its block and the position at which it reads.
    pub fn positions<'a>(
        &'a self,
        function: &'a Function,
        flow: &'a Flow,
    ) -> impl Iterator<Item = (usize, u32, &'a Inst)> {
        flow.order.iter().flat_map(move |&block| {
            let positions = (self.blocks[block].start..).step_by(2);
            positions
                .zip(&function.blocks[block].insts)
                .map(move |(read, inst)| (block, read, inst))
        })
    }
}
