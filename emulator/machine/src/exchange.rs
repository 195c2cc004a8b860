//! Exchange phases, planned once as copies within the machine's memory.

use crate::fabric::{self, Cost};
use crate::memory;
use std::ops::Range;
use tremula_image::{Exchange, Geometry};

#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    bytes: u32,
    /// Whether `from` counts in the staging buffer.
    staged: bool,
}

pub struct Plan {
    /// The sources that the phase overwrites, which are set aside before anything moves.
    set_aside: Vec<Range<usize>>,
    moves: Vec<Move>,
    pub cost: Cost,
}

impl Plan {
    pub fn new(exchange: &Exchange, geometry: Geometry) -> Plan {
        let written = Written::by(exchange);
        let (mut set_aside, mut moves, mut staged_bytes) = (Vec::new(), Vec::new(), 0);
        for message in &exchange.messages {
            let (source, bytes) = (memory::range(&message.source), message.source.bytes);
            let staged = written.touches(&source);
            let from = if staged { staged_bytes } else { source.start };
            let to = message.destinations.iter().map(|to| memory::offset(to.tile, to.address));
            moves.extend(to.map(|to| Move { from, to, bytes, staged }));
            if staged {
                staged_bytes += source.len();
                set_aside.push(source);
            }
        }
        Plan { set_aside, moves, cost: fabric::exchange(exchange, geometry) }
    }

    pub fn run(&self, memory: &mut [u8], staging: &mut Vec<u8>) {
        staging.clear();
        for source in &self.set_aside {
            staging.extend_from_slice(&memory[source.clone()]);
        }
        for &Move { from, to, bytes, staged } in &self.moves {
            // Constant lengths spare the commonest messages a call.
            match (staged, bytes as usize) {
                (false, 1) => memory[to] = memory[from],
                (false, 4) => memory.copy_within(from..from + 4, to),
                (false, bytes) => memory.copy_within(from..from + bytes, to),
                (true, bytes) => memory[to..][..bytes].copy_from_slice(&staging[from..][..bytes]),
            }
        }
    }
}

/// The start of each destination in ascending order, with the highest end up to it.
struct Written(Vec<(usize, usize)>);

impl Written {
    fn by(exchange: &Exchange) -> Written {
        let mut ranges = Vec::new();
        for message in &exchange.messages {
            let starts = message.destinations.iter().map(|to| memory::offset(to.tile, to.address));
            ranges.extend(starts.map(|start| (start, start + message.source.bytes as usize)));
        }
        ranges.sort_unstable();
        let mut highest = 0;
        for (_, end) in &mut ranges {
            highest = highest.max(*end);
            *end = highest;
        }
        Written(ranges)
    }

    fn touches(&self, range: &Range<usize>) -> bool {
        let before_end = &self.0[..self.0.partition_point(|written| written.0 < range.end)];
        before_end.last().is_some_and(|written| written.1 > range.start)
    }
}
