//! Joins two streams of words into one of pairs. Compiled code moves a vector a word at a time
//! unless it knows it to be aligned, and has only scalar instructions for some operations.

use super::addresses::{Linear, Term};
use super::graph::{Graph, Node, Operation, Word};

impl Graph {
    pub(super) fn pair_words(&mut self) {
        let mut paired = self.clone();
        while let Some([low, high]) = paired.lowest_pair() {
            paired.join(low, high);
        }
        while let Some([low, high]) = paired.twins() {
            paired.merge(low, high);
        }
        // An operation on one word of a pair would have to gather its column.
        let is_of_pair = |word: &Word| matches!(word, Word::Loaded(stream, _) if paired.addresses.streams[*stream].bytes == 8);
        if !paired.nodes.iter().any(|node| {
            node.words == 1
                && node.operands.iter().any(|words| words.len() == 1 && is_of_pair(&words[0]))
        }) {
            *self = paired;
        }
    }

    fn is_fixed(&self, word: Word) -> bool {
        match word {
            Word::Constant(_) => true,
            Word::Slot(slot) => self.slots[slot] == word,
            Word::Loaded(..) | Word::Result(..) => false,
        }
    }

    /// Two nodes that do the same to the two words of a pair.
    fn twins(&self) -> Option<[usize; 2]> {
        let kernel = |node: &Node| match node.operation {
            Operation::Lanewise(kernel, _) if node.words == 1 && kernel.input == kernel.output => {
                Some(kernel)
            }
            _ => None,
        };
        let are_neighbours = |[low, high]: [Word; 2]| match (low, high) {
            (Word::Loaded(one, 0), Word::Loaded(other, 1))
            | (Word::Result(one, 0), Word::Result(other, 1)) => one == other,
            _ => false,
        };
        let are_twins = |both: &[usize; 2]| {
            let [low, high] = both.map(|index| &self.nodes[index]);
            let operands = [0, 1].map(|index| [low.operands[index][0], high.operands[index][0]]);
            kernel(low)
                .zip(kernel(high))
                .is_some_and(|(one, other)| one.identity() == other.identity())
                && operands.into_iter().any(are_neighbours)
                && operands.iter().all(|pair| {
                    are_neighbours(*pair) || pair.iter().all(|word| self.is_fixed(*word))
                })
        };
        let all = Vec::from_iter(
            (0..self.nodes.len()).filter(|index| kernel(&self.nodes[*index]).is_some()),
        );
        all.iter().flat_map(|low| all.iter().map(|high| [*low, *high])).find(are_twins)
    }

    fn merge(&mut self, low: usize, high: usize) {
        let upper = self.nodes[high].operands.clone();
        self.nodes[low].words = 2;
        self.nodes[low].operands.iter_mut().zip(upper).for_each(|(words, more)| words.extend(more));
        self.nodes.remove(high);
        let renumbered = |node: usize| node - usize::from(node > high);
        self.replace_words(|word| match word {
            Word::Result(node, _) if node == high => Word::Result(renumbered(low), 1),
            Word::Result(node, index) => Word::Result(renumbered(node), index),
            other => other,
        });
    }

    fn replace_words(&mut self, new: impl Fn(Word) -> Word) {
        let operands = self.nodes.iter_mut().flat_map(|node| node.operands.iter_mut().flatten());
        let stored = self.stores.iter_mut().flat_map(|store| &mut store.1);
        for word in operands.chain(stored).chain(&mut *self.slots).chain(&mut self.must_be_clean) {
            *word = new(*word);
        }
    }

    fn lowest_pair(&self) -> Option<[usize; 2]> {
        let streams = &self.addresses.streams;
        let is_half = |index: &usize| {
            let stream = &streams[*index];
            let is_alone = streams.iter().filter(|one| one.bundle == stream.bundle).count() == 1;
            stream.bytes == 4 && stream.stride == Linear::of(Term::One, 8) && is_alone
        };
        let halves = || (0..streams.len()).filter(is_half);
        // Stores keep their order only if no other lies between.
        let turn = |stream: usize| self.stores.iter().position(|store| store.0 == stream);
        let go_together = |&[low, high]: &[usize; 2]| match (turn(low), turn(high)) {
            (Some(one), Some(other)) => one.abs_diff(other) == 1,
            (one, other) => one == other,
        };
        let pairs = halves().flat_map(|low| halves().map(move |high| [low, high]));
        pairs
            .filter(|&[low, high]| self.addresses.follows(low, 4, high))
            .filter(go_together)
            .min_by_key(|&[low, _]| streams[low].start.constant as i32)
    }

    fn join(&mut self, low: usize, high: usize) {
        let streams = &mut self.addresses.streams;
        // To take a store as early and a load as late finds every hazard.
        let bundles = [streams[low].bundle, streams[high].bundle];
        let pick = if streams[low].is_store { usize::min } else { usize::max };
        (streams[low].bytes, streams[low].bundle) = (8, pick(bundles[0], bundles[1]));
        streams.remove(high);

        let renumbered = |stream: usize| stream - usize::from(stream > high);
        if let Some(upper) = self.stores.iter().position(|store| store.0 == high) {
            let upper = self.stores.remove(upper).1;
            let lower = self.stores.iter_mut().find(|store| store.0 == low);
            lower.expect("both are stores").1.extend(upper);
        }
        self.stores.iter_mut().for_each(|store| store.0 = renumbered(store.0));
        self.replace_words(|word| match word {
            Word::Loaded(stream, _) if stream == high => Word::Loaded(renumbered(low), 1),
            Word::Loaded(stream, index) => Word::Loaded(renumbered(stream), index),
            other => other,
        });
    }
}
