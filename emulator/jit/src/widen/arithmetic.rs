//! The nodes that each instruction but a load or a store adds to a loop's graph.

use super::graph::{ACCUMULATORS, Graph, Node, Operation, QUARTER_MODE, TAS, Word};
use crate::vector::lanewise::{self, DOT_PAIRS, DOT_SUM, EXACT_PRODUCT, Kernel};
use crate::vector::lanewise::{
    CENTRE, CHANCES, MULTIPLY, NARROW, NOT_ZERO, SETTLE, STOCHASTIC, WIDEN,
};
use crate::vector::matrix::{follows_rounding_mode, most_terms, step_of};
use crate::vector::random::Draw;
use tremula_isa::lanes::{self, Element, Lanes, Shape, Term};
use tremula_isa::{Instruction, Op};
use tremula_tile::Thread;
use tremula_tile::matrix::{Mode, Route, Step, UNITS};

/// Adding it changes nothing.
const NEGATIVE_ZERO: Word = Word::Constant(1 << 31);

impl Graph {
    fn node(&mut self, operation: Operation, operands: [Vec<Word>; 2], words: usize) -> Vec<Word> {
        let node = self.nodes.len();
        self.nodes.push(Node { operation, operands, words });
        (0..words).map(|word| Word::Result(node, word)).collect()
    }

    pub fn apply(&mut self, kernel: Kernel, x: &[Word], y: &[Word]) -> Vec<Word> {
        let words = x.len() * kernel.output / kernel.input;
        self.node(Operation::Lanewise(kernel, false), [x.into(), y.into()], words)
    }

    fn add(&mut self, x: &[Word], y: &[Word]) -> Vec<Word> {
        self.node(Operation::Lanewise(lanewise::ADD, true), [x.into(), y.into()], x.len())
    }

    fn draw(&mut self, draw: Draw) -> Vec<Word> {
        self.node(Operation::Draw(draw), Default::default(), draw.words())
    }

    /// Rounds the f32s `x` to halves, with `nearest` unless rounding is stochastic. One gives its half twice.
    pub fn narrow(&mut self, nearest: Kernel, x: &[Word]) -> Vec<Word> {
        let (kernel, y) = match self.mode.is_stochastic {
            true => {
                (Kernel { repair: nearest.repair, ..STOCHASTIC }, self.draw(Draw::Noise(x.len())))
            }
            false => (nearest, x.into()),
        };
        let copies = if x.len() == 1 { 2 } else { 1 };
        self.apply(kernel, &x.repeat(copies), &y.repeat(copies))
    }

    pub fn logic(&mut self, op: Op, x: &[Word], y: &[Word]) -> Vec<Word> {
        self.apply(lanewise::of(op).expect("logic has kernels"), x, y)
    }

    /// What the f32s `words` are once they have been through the accumulators, which change only denormals and NaNs.
    pub fn settled(&mut self, words: Vec<Word>) -> Vec<Word> {
        let is_settled = |word: &Word| match *word {
            Word::Result(node, _) => self.nodes[node].operation.is_clean(),
            other => other == Word::Constant(0),
        };
        match self.mode.is_recorded {
            true if !words.iter().all(is_settled) => return self.apply(SETTLE, &words, &words),
            true => {}
            false => self.must_be_clean.extend(&words),
        }
        words
    }

    fn magnitudes(&mut self, words: &[Word], element: Element) -> Vec<Word> {
        let signs = if element == Element::Half { 0x8000_8000 } else { 1 << 31 };
        self.logic(Op::Andc, words, &vec![Word::Constant(signs); words.len()])
    }

    fn clamp(&mut self, x: &[Word], range: &[Word]) -> Vec<Word> {
        let [low, high] = match *range {
            [both] => [false, true].map(|is_high| self.repeat_half(both, is_high)),
            _ => [range[0], range[1]],
        };
        let ([order, upper, lower], [low, high]) =
            (lanewise::clamp(range.len() == 1), [low, high].map(|bound| vec![bound; x.len()]));
        self.apply(order, &low, &high);
        let capped = self.apply(upper, x, &high);
        self.apply(lower, &capped, &low)
    }

    pub fn repeat_half(&mut self, word: Word, is_high: bool) -> Word {
        self.logic(if is_high { Op::Sort4x16hi } else { Op::Sort4x16lo }, &[word], &[word])[0]
    }

    pub fn arithmetic(&mut self, instruction: &Instruction) -> Option<()> {
        use Op::*;
        let (op, operands) = (instruction.op(), instruction.form.operands);
        if let Some(shape) = Shape::of(op) {
            return self.matrix(instruction, shape);
        } else if op == Setzi && instruction.writes() & Thread::WRITABLE == 0 {
            return Some(());
        } else if instruction.writes() == 0 {
            return self.accumulate(instruction);
        }
        let words = operands[0].kind.registers() as usize;
        let result = match Lanes::of(op) {
            Some(lanes) => self.lanes(instruction, lanes, words)?,
            None if matches!(op, Urand32 | Urand64) => self.draw(Draw::Bits(words)),
            None => self.other(instruction, words)?,
        };
        self.write(instruction.register(0), result);
        Some(())
    }

    fn sources(&mut self, instruction: &Instruction, words: usize) -> Option<[Vec<Word>; 2]> {
        let last = Some(instruction.form.operands.len() - 1).filter(|last| *last > 0)?;
        let x = self.read(instruction, 1, words);
        let y = self.read(instruction, last, x.len());
        Some([x, y])
    }

    /// The result, of so many `words`, of an instruction that works on `lanes`.
    fn lanes(
        &mut self,
        instruction: &Instruction,
        lanes: Lanes,
        words: usize,
    ) -> Option<Vec<Word>> {
        use {Element::*, lanes::Operation::*};
        let (Lanes { operation, element, count }, kernel) = (lanes, lanewise::of(instruction.op()));
        if operation == Normal {
            let sums = self.draw(Draw::Sums);
            let normal = self.apply(CENTRE, &sums, &sums);
            return Some(match element {
                Single => normal,
                _ => self.apply(Kernel { rounds: false, ..NARROW }, &normal, &normal),
            });
        }
        let [x, y] = self.sources(instruction, words)?;
        let mode = self.slots[QUARTER_MODE];
        Some(match (operation, element) {
            (Add, Single) => self.node(Operation::Lanewise(kernel?, true), [x, y], words),
            (Integral, _) => self.apply(lanewise::integral(instruction.values[2]), &x, &x),
            (MaxMagnitude, _) => {
                let [x, y] = [x, y].map(|words| self.magnitudes(&words, element));
                self.logic(if element == Half { Op::F16v2max } else { Op::F32max }, &x, &y)
            }
            (PairMax, _) => {
                let upper = [*x.get(1).unwrap_or(&Word::Constant(0))];
                let [low, high] =
                    [Op::Sort4x16lo, Op::Sort4x16hi].map(|op| self.logic(op, &x[..1], &upper));
                self.logic(Op::F16v2max, &low, &high)
            }
            (PairSum, _) => {
                let wide = self.apply(WIDEN, &x, &x);
                let [even, odd] =
                    [0, 1].map(|first| Vec::from_iter(wide.iter().copied().skip(first).step_by(2)));
                self.add(&even, &odd)
            }
            (Clamp, _) => self.clamp(&x, &y),
            (RandomMask, _) => {
                let bits = self.draw(Draw::Bits(2));
                let kept = self.apply(CHANCES[usize::from(element == Half)], &bits, &[y[0]; 2]);
                self.logic(Op::And, &x, &kept)
            }
            (Convert(Half), Single) => self.narrow(kernel?, &x),
            (Convert(Single), _) if count == 1 => {
                let both = self.repeat_half(x[0], false);
                self.apply(kernel?, &[both], &[both])[..1].into()
            }
            (Convert(Half), Quarter) => {
                let x = if count == 2 { vec![self.repeat_half(x[0], false)] } else { x };
                self.apply(lanewise::FROM_QUARTER, &x, &[mode])[..words].into()
            }
            (Convert(Quarter), _) => {
                let wide = self.apply(lanewise::of(Op::F16v2tof32)?, &x, &x);
                let (is_stochastic, mut modes) = (self.mode.is_stochastic, vec![mode; count]);
                if is_stochastic {
                    let noise = self.draw(Draw::QuarterNoise(count));
                    modes = self.logic(Op::Or, &noise, &modes);
                }
                self.apply(lanewise::to_quarter(is_stochastic, 4 * words / count), &wide, &modes)
            }
            (_, Half) if self.mode.is_stochastic && kernel?.rounds => {
                let exact = self.apply(lanewise::unrounded(operation)?, &x, &y);
                self.narrow(STOCHASTIC, &exact)
            }
            _ => self.apply(kernel?, &x, &y),
        })
    }

    /// The same for one that is not in the table of lanes.
    fn other(&mut self, instruction: &Instruction, words: usize) -> Option<Vec<Word>> {
        use Op::*;
        let (op, [x, y]) = (instruction.op(), self.sources(instruction, words)?);
        Some(match op {
            Setzi | Atom => x,
            Or | Or64 if y.iter().all(|word| *word == Word::Constant(0)) => x,
            Or => match [x[0], y[0]] {
                [Word::Constant(x), Word::Constant(y)] => vec![Word::Constant(x | y)],
                _ => self.apply(lanewise::of(op)?, &x, &y),
            },
            Movz => {
                let (moves, old) = (self.apply(NOT_ZERO, &x, &x), self.read(instruction, 0, 1));
                let (new, kept) = (self.logic(And, &y, &moves), self.logic(Andc, &old, &moves));
                self.logic(Or, &new, &kept)
            }
            Roll32 => vec![x[1], y[0]],
            Sort4x32lo => vec![x[0], y[0]],
            Sort4x32hi => vec![x[1], y[1]],
            F32v2axpy => {
                let scaled = self.apply(MULTIPLY, &[self.slots[TAS]; 2], &x);
                let sums = self.add(&scaled, &y);
                let old = self.replace_even(&sums);
                self.settled(old)
            }
            F16v4mix => {
                let [first, second] = [(x, false), (y, true)].map(|(halves, is_high)| {
                    let weight = self.repeat_half(self.slots[TAS], is_high);
                    self.apply(EXACT_PRODUCT, &[weight; 2], &halves)
                });
                let sums = self.apply(DOT_SUM, &first, &second);
                let old = self.replace_even(&sums);
                self.narrow(NARROW, &old)
            }
            _ => self.apply(lanewise::of(op)?, &x, &y),
        })
    }

    /// Puts `sums` in the first even accumulators, and returns what those held.
    fn replace_even(&mut self, sums: &[Word]) -> Vec<Word> {
        self.open[0] = None;
        let even = self.slots[ACCUMULATORS..].iter_mut().step_by(2);
        even.zip(sums).map(|(slot, sum)| std::mem::replace(slot, *sum)).collect()
    }

    fn accumulate(&mut self, instruction: &Instruction) -> Option<()> {
        let Lanes { operation: lanes::Operation::Accumulate(term), element, .. } =
            Lanes::of(instruction.op())?
        else {
            return None;
        };
        let second = usize::from(instruction.form.operands.len() > 1);
        let (x, y) = (self.read(instruction, 0, 1), self.read(instruction, second, 1));
        let addends = match (term, element) {
            (Term::Value | Term::Magnitude, Element::Single) => x,
            (Term::Value | Term::Magnitude, _) => self.apply(WIDEN, &x, &x),
            (Term::Product | Term::Square, Element::Single) => self.apply(MULTIPLY, &x, &y),
            (Term::Square, _) => self.apply(EXACT_PRODUCT, &x, &x),
            (Term::OuterProduct, _) => {
                self.apply(MULTIPLY, &[x[0], x[1], x[0], x[1]], &[y[0], y[0], y[1], y[1]])
            }
            (Term::PairOfProducts, _) => self.apply(DOT_PAIRS, &x, &y),
            _ => return None,
        };
        let old = self.replace_even(&addends);
        let [old, addends] = [old, addends].map(|words| match term {
            Term::Magnitude => self.magnitudes(&words, Element::Single),
            _ => words,
        });
        let sums = self.add(&old, &addends);
        self.replace_even(&sums);
        Some(())
    }

    fn matrix(&mut self, instruction: &Instruction, shape: Shape) -> Option<()> {
        let (source, mut fed) = (self.read(instruction, 1, 1), self.read(instruction, 2, 1));
        let are_dots = shape.factors != Element::Single;
        match shape.fed {
            Element::Half => fed = self.apply(WIDEN, &fed, &fed),
            _ => fed = self.settled(fed),
        }
        let mut result = Vec::new();
        for set in 0..shape.sets {
            let (step, first) = (step_of(shape, instruction, set), ACCUMULATORS + 2 * UNITS * set);
            let own = if are_dots { 2 * set } else { 0 };
            let Route { addends, kept, leaving } =
                step.route(&self.slots[first..], [fed[own], fed[own + 1]]);
            let source = if are_dots || set == 0 { &source[..] } else { &self.slots[TAS..=TAS] };
            let even = self.multiply(shape, (set, step), addends, source.into());
            step.finish(&mut self.slots[first..], even.try_into().ok()?, kept);
            if are_dots || shape.sets == 1 || step.word == 0 {
                result.extend(leaving);
            }
        }
        if !are_dots && shape.sets == 2 {
            self.slots[TAS] = source[0];
        }
        match shape.given == Element::Half {
            true if follows_rounding_mode(shape, self.mode.arch) => {
                result = self.narrow(NARROW, &result)
            }
            true => result = self.apply(Kernel { rounds: false, ..NARROW }, &result, &result),
            false => result = self.settled(result),
        }
        self.write(instruction.register(0), result);
        Some(())
    }

    /// `addends` plus the products of one step.
    fn multiply(
        &mut self,
        shape: Shape,
        (set, step): (usize, Step),
        addends: [Word; UNITS],
        source: Vec<Word>,
    ) -> Vec<Word> {
        let open = self.open[set].take();
        let operation = Operation::Matrix(vec![step], shape.factors);
        // Sums that move from unit to unit go through a node for each pair, which keeps the graph
        // free of cycles.
        if matches!(step.mode, Mode::Slic | Mode::HoldEven) || step.units < UNITS {
            let products = self.node(operation, [vec![NEGATIVE_ZERO; UNITS], source], UNITS);
            let pairs = addends.chunks(2).zip(products.chunks(2)).take(step.units / 2);
            let mut sums: Vec<Word> = pairs.flat_map(|(x, y)| self.add(x, y)).collect();
            sums.resize(UNITS, NEGATIVE_ZERO);
            return sums;
        }
        // A recording needs each node to come after those that it uses.
        let is_earlier =
            |word: &Word, node: usize| !matches!(word, Word::Result(own, _) if *own > node);
        let may_join = |node: &usize| {
            !self.mode.is_recorded || source.iter().all(|word| is_earlier(word, *node))
        };
        if let Some(node) = open.filter(|_| step.mode != Mode::First).filter(may_join)
            && let Node { operation: Operation::Matrix(steps, factors), operands, .. } =
                &mut self.nodes[node]
            && *factors == shape.factors
            && steps.len() < most_terms(shape.factors)
        {
            steps.push(step);
            operands[1].extend(source);
            self.open[set] = open;
            return addends.into();
        }
        self.open[set] = Some(self.nodes.len());
        self.node(operation, [addends.into(), source], UNITS)
    }
}
