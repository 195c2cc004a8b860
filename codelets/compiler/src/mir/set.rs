//! Sets of small numbers, and their flow backwards through a function.

use super::{Function, Inst};

/// A set of small numbers.
#[derive(Clone, PartialEq, Eq)]
pub struct Set(Vec<u64>);

impl Set {
    pub fn new(limit: usize) -> Set {
        Set(vec![0; limit.div_ceil(64)])
    }

    pub fn contains(&self, n: usize) -> bool {
        self.0[n / 64] >> (n % 64) & 1 != 0
    }

    pub fn insert(&mut self, n: usize) {
        self.0[n / 64] |= 1 << (n % 64);
    }

    pub fn remove(&mut self, n: usize) {
        self.0[n / 64] &= !(1 << (n % 64));
    }

    pub fn add_all(&mut self, other: &Set) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    pub fn keep_only(&mut self, other: &Set) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }

    /// Solves a liveness problem, given how one instruction changes the set going backwards.
    /// Gives the sets at the start and at the end of each block.
    pub fn liveness(
        function: &Function,
        order: &[usize],
        limit: usize,
        step: impl Fn(&Inst, &mut Set),
    ) -> (Vec<Set>, Vec<Set>) {
        let mut starts = vec![Set::new(limit); function.blocks.len()];
        let mut ends = starts.clone();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().rev() {
                function.blocks[block]
                    .successors
                    .iter()
                    .for_each(|&s| ends[block].add_all(&starts[s]));
                let mut live = ends[block].clone();
                function.blocks[block].insts.iter().rev().for_each(|inst| step(inst, &mut live));
                changed |= live != starts[block];
                starts[block] = live;
            }
        }
        (starts, ends)
    }
}
