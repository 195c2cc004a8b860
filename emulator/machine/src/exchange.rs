//! Exchange phases, planned once as copies within the machine's memory.

use crate::fabric::{self, Cost};
use crate::gather::Gathers;
use crate::memory;
use crate::ranks::{Border, Peers};
use rayon::prelude::*;
use std::ops::Range;
use tremula_image::{Exchange, Executable};
use tremula_tile::{STRIDE, prefetch_line};

/// Words move between so many tiles and so many others at a time, whose pages the host's caches hold.
const BLOCK_BYTES: usize = 16 * STRIDE;
/// About how many bytes are worth handing to another thread.
const TASK_BYTES: usize = 1 << 18;
/// What a move costs beyond its bytes, in bytes.
const MOVE_BYTES: usize = 64;
const WORD: usize = 4;
/// The host is asked for the start of a destination so many moves early.
const MOVES_AHEAD: usize = 4;
const BYTES_AHEAD: usize = 1024;

#[derive(Clone, Copy)]
struct Move {
    from: usize,
    to: usize,
    bytes: u32,
    /// Whether `from` counts in the staging buffer.
    staged: bool,
}

/// Moves that one thread makes, in order.
#[derive(Default)]
struct Task {
    moves: Vec<Move>,
    /// Moves of one word, by the starts of the blocks that they leave and enter.
    words: Vec<([usize; 2], Vec<[u32; 2]>)>,
}

pub struct Plan {
    /// The sources that the phase overwrites, which are set aside before anything moves.
    set_aside: Vec<Range<usize>>,
    /// No two write the same byte, and none writes a byte of memory that any reads.
    tasks: Vec<Task>,
    /// The end of the highest range of memory that is read or written.
    reach: usize,
    gathers: Gathers,
    /// What other ranks send, with which the staging buffer begins.
    pub border: Border,
    pub cost: Cost,
}

impl Plan {
    /// For the exchange of that `index`, of which `peers` may have other parts.
    pub fn new(executable: &Executable, index: usize, peers: Option<&Peers>) -> Plan {
        let exchange = &executable.exchanges[index];
        let mut border = peers.map(|all| Border::new(exchange, index, all)).unwrap_or_default();
        let written = Written::by(exchange);
        let (mut set_aside, mut moves, mut staged_bytes) = (Vec::new(), Vec::new(), border.bytes);
        let mut reach = written.end();
        exchange.messages.iter().for_each(|message| {
            message.for_each_run(|run, by| {
                let (source, bytes) = (memory::range(&run), run.bytes);
                let arrival = border.place(&run);
                let is_set_aside = arrival.is_none() && written.touches(&source);
                let from =
                    arrival.unwrap_or(if is_set_aside { staged_bytes } else { source.start });
                let staged = arrival.is_some() || is_set_aside;
                let to = message
                    .destinations
                    .iter()
                    .map(|to| memory::offset(to.tile, to.address.wrapping_add_signed(by)));
                moves.extend(to.map(|to| Move { from, to, bytes, staged }));
                reach = reach.max(source.end);
                if is_set_aside {
                    staged_bytes += source.len();
                    set_aside.push(source);
                }
            })
        });
        let tasks = match written.has_overlaps {
            true => vec![Task { moves, ..Task::default() }],
            false => share_out(moves),
        };
        let (cost, parcels) = match peers.map(|peers| &peers.crossings[index]) {
            Some(crossing) => (crossing.cost.clone(), border.place_parcels(crossing)),
            None => (fabric::exchange(exchange, executable.geometry), Vec::new()),
        };
        Plan { set_aside, tasks, reach, gathers: Gathers::new(exchange, parcels), border, cost }
    }

    /// `exchange` is what it was planned from, and `staging` holds what has crossed the border.
    pub fn run(&self, exchange: &Exchange, memory: &mut [u8], staging: &mut Vec<u8>) {
        assert_eq!(staging.len(), self.border.bytes, "other ranks send what was planned");
        for source in &self.set_aside {
            staging.extend_from_slice(&memory[source.clone()]);
        }
        let gathered = staging.len();
        self.gathers.stage(exchange, &self.border, memory, staging);
        let shared = SharedMemory(memory[..self.reach].as_mut_ptr());
        // SAFETY: `new` made the tasks as `Plan::tasks` and `Plan::reach` say, `staging` has just
        // been filled as it planned, and this function holds the only reference to the memory.
        let run = |task: &Task| unsafe { task.run(&shared, staging) };
        match &self.tasks[..] {
            [only] => run(only),
            tasks => tasks.par_iter().for_each(run),
        }
        self.gathers.deliver(exchange, &staging[gathered..], memory);
    }
}

/// Cuts moves whose order does not matter into tasks.
fn share_out(mut moves: Vec<Move>) -> Vec<Task> {
    let block = |offset: usize| offset - offset % BLOCK_BYTES;
    moves.sort_by_key(|one| (block(one.to), block(one.from)));
    let (mut tasks, mut load) = (vec![Task::default()], 0);
    for one in moves {
        if load >= TASK_BYTES {
            tasks.push(Task::default());
            load = 0;
        }
        load += one.bytes as usize + MOVE_BYTES;
        let task = tasks.last_mut().expect("there is one from the start");
        if one.staged || one.bytes as usize != WORD {
            task.moves.push(one);
            continue;
        }
        let blocks = [block(one.from), block(one.to)];
        let word = [one.from, one.to].map(|offset| (offset % BLOCK_BYTES) as u32);
        match task.words.last_mut() {
            Some((last, words)) if *last == blocks => words.push(word),
            _ => task.words.push((blocks, vec![word])),
        }
    }
    tasks
}

struct SharedMemory(*mut u8);

// SAFETY: it is only an address. `Task::run` says what may be done with it.
unsafe impl Sync for SharedMemory {}

impl Task {
    /// # Safety
    /// Every move must lie within `memory` and `staging`. Meanwhile nothing may write what this
    /// task reads, itself included, and no other thread may touch what it writes.
    unsafe fn run(&self, SharedMemory(memory): &SharedMemory, staging: &[u8]) {
        let copy = |from: *const u8, to: usize, bytes: usize| {
            // SAFETY: both ranges are in bounds and apart, as the caller promises.
            unsafe { from.copy_to_nonoverlapping(memory.add(to), bytes) }
        };
        for (index, &Move { from, to, bytes, staged }) in self.moves.iter().enumerate() {
            if let Some(later) = self.moves.get(index + MOVES_AHEAD) {
                let lines = (0..(later.bytes as usize).min(BYTES_AHEAD)).step_by(64);
                lines.for_each(|offset| prefetch_line(memory.wrapping_add(later.to + offset)));
            }
            let from = if staged { staging.as_ptr() } else { *memory }.wrapping_add(from);
            copy(from, to, bytes as usize);
        }
        for &([from_block, to_block], ref words) in &self.words {
            for &[from, to] in words {
                copy(memory.wrapping_add(from_block + from as usize), to_block + to as usize, WORD);
            }
        }
    }
}

/// Where a phase writes.
struct Written {
    /// The start of each destination in ascending order, with the highest end up to it.
    ranges: Vec<(usize, usize)>,
    has_overlaps: bool,
}

impl Written {
    fn by(exchange: &Exchange) -> Written {
        let mut ranges = Vec::new();
        for message in &exchange.messages {
            message.for_each_run(|run, by| {
                let starts = message
                    .destinations
                    .iter()
                    .map(|to| memory::offset(to.tile, to.address.wrapping_add_signed(by)));
                ranges.extend(starts.map(|start| (start, start + run.bytes as usize)));
            });
        }
        ranges.sort_unstable();
        let (mut highest, mut has_overlaps) = (0, false);
        for (start, end) in &mut ranges {
            has_overlaps |= *start < highest;
            highest = highest.max(*end);
            *end = highest;
        }
        Written { ranges, has_overlaps }
    }

    fn end(&self) -> usize {
        self.ranges.last().map_or(0, |written| written.1)
    }

    fn touches(&self, range: &Range<usize>) -> bool {
        let before_end = self.ranges.partition_point(|written| written.0 < range.end);
        self.ranges[..before_end].last().is_some_and(|written| written.1 > range.start)
    }
}
