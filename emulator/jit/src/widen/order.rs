//! Puts the nodes of a loop's graph in order. Those in cycles must be reductions.

use super::graph::{Graph, Operation, SLOTS, Word};
use crate::vector::lanewise::{Kernel, Recipe};
use tremula_isa::{Op, lanes};

/// Through how many registers a value may pass from one pass to a later one.
pub const MAX_DELAY: usize = 4;

/// A slot that on every pass is combined with each of `terms`, and is of no other use.
pub struct Reduction {
    pub slot: usize,
    pub kernel: Kernel,
    pub terms: Vec<Word>,
}

pub struct Order {
    /// Those outside cycles, each after all that it needs.
    pub nodes: Vec<usize>,
    pub reductions: Vec<Reduction>,
}

impl Reduction {
    /// Whether it adds f32s, so that the order of its terms matters.
    pub fn is_sum(&self) -> bool {
        use {Recipe::*, lanes::Operation::Add};
        matches!(self.kernel.recipe, Some(Lanes(Add) | Accumulated(Add))) && self.kernel.input == 4
    }

    fn is_associative(&self) -> bool {
        use lanes::Operation::{Max, Min};
        match self.kernel.recipe {
            Some(Recipe::Integer(op)) => {
                matches!(op, Op::Add | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor)
            }
            other => matches!(other, Some(Recipe::Lanes(Min | Max))),
        }
    }
}

impl Graph {
    /// What `word` is a copy of, and the slots that hold it in the first passes.
    pub fn resolve(&self, mut word: Word) -> Option<(Word, Vec<usize>)> {
        let mut history = Vec::new();
        while let Word::Slot(slot) = word
            && self.slots[slot] != word
        {
            history.push(Some(slot).filter(|_| history.len() < MAX_DELAY)?);
            word = self.slots[slot];
        }
        Some((word, history))
    }

    pub fn order(&self) -> Option<Order> {
        let (mut nodes, mut is_placed) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (index, node) in self.nodes.iter().enumerate() {
                let mut operands = node.operands.iter().flatten();
                if !is_placed[index] && operands.all(|word| self.is_known(*word, &is_placed)) {
                    (is_placed[index], has_grown) = (true, true);
                    nodes.push(index);
                }
            }
        }
        let reductions =
            Vec::from_iter((0..SLOTS).filter_map(|slot| self.reduction(slot, &is_placed)));
        let left =
            self.nodes.iter().zip(&is_placed).filter(|node| !node.1).map(|node| node.0.words);
        let terms = reductions.iter().map(|reduction| reduction.terms.len());
        (left.sum::<usize>() == terms.sum()).then_some(Order { nodes, reductions })
    }

    fn is_known(&self, word: Word, is_placed: &[bool]) -> bool {
        match self.resolve(word) {
            Some((Word::Result(node, _), _)) => is_placed[node],
            other => other.is_some(),
        }
    }

    fn reduction(&self, slot: usize, is_placed: &[bool]) -> Option<Reduction> {
        let (mut word, mut found) = (self.slots[slot], None::<Reduction>);
        while word != Word::Slot(slot) {
            let Word::Result(node, index) = word else { return None };
            let Operation::Lanewise(kernel, _) = self.nodes[node].operation else { return None };
            let reduction = found.get_or_insert(Reduction { slot, kernel, terms: Vec::new() });
            let is_like =
                |other: Kernel| (other.recipe, other.input) == (kernel.recipe, kernel.input);
            let is_sound = reduction.is_sum() || reduction.is_associative();
            (is_sound && is_like(reduction.kernel) && !is_placed[node]).then_some(())?;
            let [x, y] = self.nodes[node].operands.each_ref().map(|words| words[index]);
            let (rest, term) = if self.is_known(y, is_placed) { (x, y) } else { (y, x) };
            reduction.terms.insert(0, term);
            word = rest;
        }
        found
    }
}
