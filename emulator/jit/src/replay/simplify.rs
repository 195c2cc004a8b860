//! Finds the nodes of a recording that need no batch of their own.
//!
//! Counts and pointers that are only spilled, or left in a register, were never demanded. Each worker
//! makes its constants for itself. And on f32s the two sets of the matrix unit multiply the same sources.

use super::input::Input;
use super::numbers::Step;
use super::recorder::Recording;
use crate::vector::matrix::SINGLE_TERMS;
use crate::widen::graph::{Node, Operation, Word};
use rustc_hash::FxHashMap;
use tremula_tile::matrix::UNITS;

/// For each node a number, or else the first of the words that stand for its result.
pub struct Simplest(Vec<Word>);

impl Simplest {
    pub fn of(&self, word: Word) -> Word {
        let Word::Result(node, index) = word else { return word };
        match self.0[node] {
            Word::Result(node, first) => Word::Result(node, first + index),
            number => number,
        }
    }
}

/// Gives each node the simplest operands. The numbers must be closed.
pub fn simplify(Recording { graph, numbers, settings, .. }: &mut Recording) -> Simplest {
    let (mut simplest, mut known, mut rounds) =
        (Simplest(Vec::new()), FxHashMap::default(), FxHashMap::default());
    for (index, &setting) in settings.iter().enumerate() {
        let (earlier, [node, ..]) = graph.nodes.split_at_mut(index) else { break };
        node.operands.iter_mut().flatten().for_each(|word| *word = simplest.of(*word));
        let number = |word: Word| match Input::of(word) {
            Ok(Input::Number(number)) => Some(number),
            Ok(Input::Memory(address)) => numbers.find(Step::Load(address)),
            _ => None,
        };
        let own = Word::Result(index, 0);
        let other = match (&node.operation, node.operands.each_ref().map(Vec::as_slice)) {
            (Operation::Lanewise(kernel, _), [&[x], &[y]]) if x == y || kernel.word.is_some() => {
                let both = kernel.word.and_then(|_| Some([number(x)?, number(y)?]));
                Some(match both.and_then(|both| numbers.apply(kernel, both)) {
                    Some(number) => Input::Number(number).into(),
                    None => *known.entry((kernel.identity(), x, y, setting)).or_insert(own),
                })
            }
            (Operation::Matrix(steps, _), [_, sources]) if steps.len() == SINGLE_TERMS => {
                let first = rounds.insert((sources[0], setting), index);
                first.and_then(|first| join(first, &mut earlier[first], node))
            }
            _ => None,
        };
        simplest.0.push(other.unwrap_or(own));
    }
    simplest
}

/// Makes the node `first`, which is at `index`, do the work of the `second` set too, if it can.
fn join(index: usize, first: &mut Node, second: &Node) -> Option<Word> {
    let (Operation::Matrix(steps, _), Operation::Matrix(others, _)) =
        (&first.operation, &second.operation)
    else {
        return None;
    };
    let is_ready = |word: &Word| !matches!(word, Word::Result(node, _) if *node >= index);
    let may_join = steps
        .iter()
        .zip(others)
        .all(|(one, other)| (one.weights + 32, one.word) == (other.weights, other.word))
        && (first.words, &first.operands[1]) == (UNITS, &second.operands[1])
        && second.operands[0].iter().all(is_ready);
    may_join.then(|| {
        first.operands[0].extend(&second.operands[0]);
        first.words += UNITS;
        Word::Result(index, UNITS)
    })
}
