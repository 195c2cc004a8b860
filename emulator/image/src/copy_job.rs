//! The state of the vertices that rearrange data within a tile.
//!
//! It is a table of words: the number of the kernel, the jobs, and a zero. A job is
//! `source | passes << 20` and `destination | rows << 20`. Zero rows stand for one dense row.
//! Otherwise four words follow: the steps of source and destination in elements, and those from row
//! to row in bytes.

use std::ops::Range;

/// A vertex that copies. The number is the size of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "`name` and the methods below describe each")]
pub enum CopyKernel {
    Copy8,
    PacedCopy8,
    Copy4,
    Copy2,
    Copy1,
    Transpose4,
    Transpose2,
    Transpose1,
    Fill4,
    Fill2,
    Fill1,
}

impl CopyKernel {
    /// In the order of their numbers.
    pub const ALL: [CopyKernel; 11] = {
        use CopyKernel::*;
        [
            Copy8, PacedCopy8, Copy4, Copy2, Copy1, Transpose4, Transpose2, Transpose1, Fill4,
            Fill2, Fill1,
        ]
    };

    /// Its class, its entry symbol, and the bytes of an element.
    fn facts(self) -> (&'static str, &'static str, u32) {
        macro_rules! facts {
            ($class:literal, $bytes:literal) => {
                (
                    concat!("tremula::", $class, "<", $bytes, ">"),
                    concat!("__runCodelet_tremula__", $class, "___", $bytes),
                    $bytes,
                )
            };
        }
        match self {
            CopyKernel::Copy8 => facts!("Copy", 8),
            CopyKernel::PacedCopy8 => facts!("PacedCopy", 8),
            CopyKernel::Copy4 => facts!("Copy", 4),
            CopyKernel::Copy2 => facts!("Copy", 2),
            CopyKernel::Copy1 => facts!("Copy", 1),
            CopyKernel::Transpose4 => facts!("Transpose", 4),
            CopyKernel::Transpose2 => facts!("Transpose", 2),
            CopyKernel::Transpose1 => facts!("Transpose", 1),
            CopyKernel::Fill4 => facts!("Fill", 4),
            CopyKernel::Fill2 => facts!("Fill", 2),
            CopyKernel::Fill1 => facts!("Fill", 1),
        }
    }

    /// What profiles call it.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// The symbol at which it is entered.
    pub fn entry(self) -> &'static str {
        self.facts().1
    }

    /// The size of its elements.
    pub fn element_bytes(self) -> u32 {
        self.facts().2
    }

    /// Whether a pass stores several elements, and rows are dense at the destination.
    pub fn gathers(self) -> bool {
        self.bytes() > self.element_bytes()
    }

    /// Whether it stores an element by reading and writing the word that holds it.
    pub fn rewrites_words(self) -> bool {
        matches!(self, CopyKernel::Copy2 | CopyKernel::Copy1)
    }

    /// The bytes that one pass of its loop moves.
    pub fn bytes(self) -> u32 {
        match self {
            CopyKernel::Transpose2 | CopyKernel::Transpose1 => 4,
            CopyKernel::Fill4 | CopyKernel::Fill2 | CopyKernel::Fill1 => 8,
            _ => self.element_bytes(),
        }
    }
}

/// Rows of evenly spaced elements to copy. Each pair is for the source and then the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyJob {
    /// The first element.
    pub start: [u32; 2],
    /// Of the kernel's loop, for each row.
    pub passes: u32,
    /// The bytes from one pass to the next.
    pub step: [i32; 2],
    /// At least one.
    pub rows: u32,
    /// The bytes from one row to the next.
    pub row_step: [i32; 2],
}

impl CopyJob {
    /// The most passes, and the most rows.
    pub const MOST: u32 = 0xfff;

    /// Whether it is dense on both sides.
    fn is_one_run(&self, kernel: CopyKernel) -> bool {
        self.rows == 1 && self.step == [kernel.bytes() as i32; 2]
    }

    /// The bytes that it takes in a table.
    pub fn bytes(&self, kernel: CopyKernel) -> usize {
        if self.is_one_run(kernel) { 8 } else { 24 }
    }

    /// Only these rows, and these passes of each.
    pub fn part(&self, rows: Range<u32>, passes: Range<u32>) -> CopyJob {
        let skipped = |side: usize| {
            self.row_step[side] * rows.start as i32 + self.step[side] * passes.start as i32
        };
        let start = [0, 1].map(|side| self.start[side].wrapping_add_signed(skipped(side)));
        CopyJob { start, passes: passes.len() as u32, rows: rows.len() as u32, ..*self }
    }

    /// From the start of the lowest pass on one `side` to the end of the highest.
    pub fn extent(&self, kernel: CopyKernel, side: usize) -> Range<u32> {
        let ends = [
            self.step[side] * (self.passes as i32 - 1),
            self.row_step[side] * (self.rows as i32 - 1),
        ];
        let [least, most] = [i32::min, i32::max]
            .map(|pick| self.start[side].wrapping_add_signed(pick(ends[0], 0) + pick(ends[1], 0)));
        least..most + kernel.bytes()
    }

    /// Visits the source, the destination and the length of each run of bytes that it copies.
    pub fn for_each_run(&self, kernel: CopyKernel, mut visit: impl FnMut(u32, u32, u32)) {
        let (size, for_pass) = (kernel.element_bytes(), kernel.bytes() / kernel.element_bytes());
        let steps = self.step.map(|step| step / for_pass as i32);
        let (runs, bytes) = if steps == [size as i32; 2] {
            (1, self.passes * kernel.bytes())
        } else {
            (self.passes * for_pass, size)
        };
        for (row, run) in (0..self.rows).flat_map(|row| (0..runs).map(move |run| (row, run))) {
            let moved = |side: usize| {
                row.wrapping_mul(self.row_step[side] as u32)
                    .wrapping_add(run.wrapping_mul(steps[side] as u32))
            };
            visit(
                self.start[0].wrapping_add(moved(0)),
                self.start[1].wrapping_add(moved(1)),
                bytes,
            );
        }
    }

    /// The state of a vertex of `kernel` that does `jobs`.
    pub fn table(kernel: CopyKernel, jobs: &[CopyJob]) -> Vec<u32> {
        let mut words = vec![kernel as u32];
        for job in jobs {
            let rows = if job.is_one_run(kernel) { 0 } else { job.rows };
            words.extend([job.start[0] | job.passes << 20, job.start[1] | rows << 20]);
            let steps =
                job.step.map(|step| step / kernel.bytes() as i32).into_iter().chain(job.row_step);
            words.extend(steps.map(|step| step as u32).filter(|_| rows > 0));
        }
        words.push(0);
        words
    }

    /// The kernel and the jobs of the table at the start of `words`, if there is one.
    pub fn read_table(words: &mut impl Iterator<Item = u32>) -> Option<(CopyKernel, Vec<CopyJob>)> {
        let (kernel, mut jobs) = (*CopyKernel::ALL.get(words.next()? as usize)?, Vec::new());
        while let Some(first) = Some(words.next()?).filter(|word| *word != 0) {
            let (second, mut steps) = (words.next()?, [1, 1, 0, 0]);
            for step in steps.iter_mut().filter(|_| second >> 20 != 0) {
                *step = words.next()? as i32;
            }
            jobs.push(CopyJob {
                start: [first, second].map(|word| word & 0xf_ffff),
                passes: first >> 20,
                step: [steps[0], steps[1]].map(|step| step.wrapping_mul(kernel.bytes() as i32)),
                rows: (second >> 20).max(1),
                row_step: [steps[2], steps[3]],
            });
        }
        Some((kernel, jobs))
    }
}
