//! The integers that steer a phase, as a straight program over its launches and its memory.
//!
//! A result that decides a branch or a stride is *pinned*: every replay must find it the same. One that
//! is only the base of addresses may differ, so tiles with their data in other places share a tape.

use crate::vector::lanewise::{self, Kernel, Recipe};
use rustc_hash::FxHashMap;
use tremula_image::Launch;
use tremula_isa::Op;
use tremula_isa::memory_map::{BASE, END};
use tremula_tile::{Bytes, Tile, word_at};

/// The bits of any valid address, and a distance that takes none of those beyond them or below zero.
const ADDRESS: u32 = 0xf_ffff;
const NEAR: u32 = 1 << 16;

/// The result of a step, plus a constant. The first step gives zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Number {
    pub step: u32,
    pub offset: u32,
}

impl Number {
    pub const fn constant(offset: u32) -> Number {
        Number { step: 0, offset }
    }

    pub fn plus(self, amount: u32) -> Number {
        Number { offset: self.offset.wrapping_add(amount), ..self }
    }

    #[inline(always)]
    pub fn value(self, results: &[u32]) -> u32 {
        results[self.step as usize].wrapping_add(self.offset)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(unpredictable_function_pointer_comparisons, reason = "at worst a step is made twice")]
pub enum Step {
    Zero,
    /// The address of the state of this launch.
    State(usize),
    /// That of its entry.
    Entry(usize),
    /// The top of the stack of this context.
    Stack(usize),
    /// A word of memory as the phase finds it.
    Load(Number),
    Apply(fn(u32, u32) -> u32, [Number; 2]),
    /// The same for what takes so many bytes from a word, whose rest may be anything.
    Extract(fn(u32, u32) -> u32, Number, u32),
}

impl Step {
    fn operands(&mut self) -> &mut [Number] {
        match self {
            Step::Zero | Step::State(_) | Step::Entry(_) | Step::Stack(_) => &mut [],
            Step::Load(only) | Step::Extract(_, only, _) => std::slice::from_mut(only),
            Step::Apply(_, both) => both,
        }
    }
}

pub struct Numbers {
    /// Each with whether it is pinned.
    steps: Vec<(Step, bool)>,
    /// Those of the run that was recorded.
    pub results: Vec<u32>,
    known: FxHashMap<Step, u32>,
    is_closed: bool,
}

impl Numbers {
    pub fn new() -> Numbers {
        Numbers {
            steps: vec![(Step::Zero, true)],
            results: vec![0],
            known: FxHashMap::default(),
            is_closed: false,
        }
    }

    pub fn value(&self, number: Number) -> u32 {
        number.value(&self.results)
    }

    /// `number`, as a constant if it is pinned.
    pub fn simplest(&self, number: Number) -> Number {
        if self.steps[number.step as usize].1 {
            Number::constant(self.value(number))
        } else {
            number
        }
    }

    pub fn pin(&mut self, number: Number) -> u32 {
        self.steps[number.step as usize].1 = true;
        self.value(number)
    }

    pub fn find(&self, step: Step) -> Option<Number> {
        self.known.get(&step).map(|&step| self.simplest(Number { step, offset: 0 }))
    }

    pub fn add(&mut self, step: Step, result: u32) -> Number {
        self.find(step).unwrap_or_else(|| {
            self.known.insert(step, self.steps.len() as u32);
            self.steps.push((step, false));
            self.results.push(result);
            Number { step: self.steps.len() as u32 - 1, offset: 0 }
        })
    }

    pub fn integer(&mut self, op: Op, operands: [Number; 2]) -> Number {
        let kernel = lanewise::of(op).expect("integers have kernels");
        self.apply(&kernel, operands).expect("they work on words")
    }

    /// Offsets stay outside the steps where they can, so that all the addresses of a loop have one base.
    pub fn apply(&mut self, kernel: &Kernel, operands: [Number; 2]) -> Option<Number> {
        let (function, [x, y]) = (kernel.word?, operands.map(|number| self.simplest(number)));
        let result = function(self.value(x), self.value(y));
        let is_smaller = |one, other| self.value(one) as i32 <= self.value(other) as i32;
        let op = if let Some(Recipe::Integer(op)) = kernel.recipe { Some(op) } else { None };
        Some(match op {
            _ if (x.step, y.step) == (0, 0) => Number::constant(result),
            Some(Op::Sub | Op::Cmpeq | Op::Cmpne) if x.step == y.step => Number::constant(result),
            Some(Op::Add | Op::Sub) if self.is_closed && y.step != 0 => {
                self.add(Step::Apply(function, [x, y]), result)
            }
            Some(Op::Add) if y.step == 0 || x.step != 0 && is_smaller(y, x) => x.plus(self.pin(y)),
            Some(Op::Add) => y.plus(self.pin(x)),
            Some(Op::Sub) if y.step == 0 || !(BASE..END).contains(&self.value(y)) => {
                x.plus(self.pin(y).wrapping_neg())
            }
            // An address is masked far more often than it has other bits. One test serves all that are near.
            Some(Op::And)
                if y.step == 0
                    && y.offset & ADDRESS == ADDRESS
                    && !self.is_closed
                    && (BASE..END).contains(&self.value(x)) =>
            {
                let below = Number { offset: x.offset / NEAR * NEAR, ..x };
                let fits = self.integer(Op::Cmpult, [below, Number::constant(ADDRESS - NEAR)]);
                self.pin(fits);
                x
            }
            None if let Some(Recipe::Part(bytes, _)) = kernel.recipe => {
                self.add(Step::Extract(function, x, bytes), result)
            }
            Some(Op::Or) if y == Number::constant(0) => x,
            Some(Op::Shl | Op::Mul) if y.step == 0 => {
                let (base, offset) = (Number { offset: 0, ..x }, function(x.offset, y.offset));
                self.add(Step::Apply(function, [base, y]), result.wrapping_sub(offset)).plus(offset)
            }
            _ => self.add(Step::Apply(function, [x, y]), result),
        })
    }

    /// Pins the words of memory that steer the phase and are no part of the `bases` of its addresses. Most
    /// other steps are then constants. Nothing is pinned after this.
    pub fn close(&mut self, bases: impl Iterator<Item = u32>) {
        let mut moves = vec![false; self.steps.len()];
        // How many bytes of each result steer.
        let mut steering = Vec::from_iter(self.steps.iter().map(|step| 4 * u32::from(step.1)));
        bases.for_each(|base| moves[base as usize] = true);
        for (index, (step, is_pinned)) in self.steps.iter_mut().enumerate().rev() {
            let (own, is_base) = (steering[index].min(4), moves[index]);
            let passed_on = match *step {
                Step::Apply(..) => own,
                Step::Entry(_) => 0,
                _ => {
                    *is_pinned |= own == 4 && !is_base;
                    if let Step::Extract(.., bytes) = *step {
                        bytes * u32::from(own == 4)
                    } else {
                        continue;
                    }
                }
            };
            for Number { step, .. } in step.operands() {
                moves[*step as usize] |= is_base;
                steering[*step as usize] += passed_on;
            }
        }
        for index in 0..self.steps.len() {
            self.steps[index].1 |= self.is_constant(self.steps[index].0);
        }
        self.is_closed = true;
    }

    fn is_constant(&self, mut step: Step) -> bool {
        matches!(step, Step::Apply(..) | Step::Extract(..))
            && step.operands().iter().all(|one| self.simplest(*one).step == 0)
    }

    /// The steps that are pinned, with all that those and the `used` ones need.
    pub fn guard(&self, used: impl Iterator<Item = Number>) -> Guard {
        let (mut is_used, mut steps) = (vec![false; self.steps.len()], Vec::new());
        used.for_each(|number| is_used[number.step as usize] = true);
        for (index, &(mut step, is_pinned)) in self.steps.iter().enumerate().skip(1).rev() {
            if (is_pinned || is_used[index]) && !self.is_constant(step) {
                for operand in step.operands() {
                    *operand = self.simplest(*operand);
                    is_used[operand.step as usize] = true;
                }
                steps.push((index as u32, step, is_pinned.then_some(self.results[index])));
            }
        }
        steps.reverse();
        Guard { steps: steps.into(), count: self.steps.len() }
    }
}

/// The steps that a replay must make, each with its index and any result that it must have.
pub struct Guard {
    steps: Box<[(u32, Step, Option<u32>)]>,
    count: usize,
}

impl Guard {
    pub fn bytes_held(&self) -> usize {
        size_of_val(&self.steps[..])
    }

    /// Fills `results`. The error is the first step that is not as pinned, and its result.
    #[inline]
    pub fn evaluate(
        &self,
        (tile, memory): (&Tile, &Bytes),
        launches: &[Launch],
        results: &mut Vec<u32>,
    ) -> Result<(), [u32; 2]> {
        results.resize(results.len().max(self.count), 0);
        for &(index, step, pinned) in &self.steps {
            let result = match step {
                Step::Zero => 0,
                Step::State(launch) => launches[launch].state,
                Step::Entry(launch) => launches[launch].entry,
                Step::Stack(id) => {
                    *tile.shared.worker_bases.get(id).unwrap_or(&tile.supervisor_base)
                }
                Step::Load(address) => word_at(memory, address.value(results)).ok_or([index, 0])?,
                Step::Apply(function, [x, y]) => function(x.value(results), y.value(results)),
                Step::Extract(function, word, _) => function(word.value(results), 0),
            };
            if pinned.is_some_and(|pinned| pinned != result) {
                return Err([index, result]);
            }
            results[index as usize] = result;
        }
        Ok(())
    }
}
