//! A loop as expressions on the host's vectors, in which nothing is delayed but loads.

use super::VECTOR;
use crate::vector::lanewise::{Kernel, Simple};
use crate::widen::addresses::Addresses;
use crate::widen::graph::{ACCUMULATORS, SLOTS};
use crate::widen::plan::{Operand, Origin, Piece, Plan, Task, Work};
use rustc_hash::FxHashMap;

const MAX_VALUES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Min,
    Max,
    And,
    Or,
    /// A mask of the lanes that are equal or unordered.
    Matches,
    /// A mask of the others.
    Differs,
    Unordered,
}

/// Operands are indices of earlier values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Value {
    /// These bits in every word.
    Constant(u32),
    /// So many bytes from this offset in the registers or else in the scratch, repeated.
    Fixed {
        in_registers: bool,
        offset: usize,
        bytes: usize,
    },
    /// Half a vector or a whole one of a stream, from so many bytes back.
    Load {
        stream: usize,
        back: usize,
        bytes: usize,
    },
    Widen(usize),
    Narrow(usize),
    Binary(Binary, usize, usize),
}

impl Value {
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (x, y) = match self {
            Value::Widen(x) | Value::Narrow(x) => (Some(x), None),
            Value::Binary(_, x, y) => (Some(x), Some(y)),
            _ => (None, None),
        };
        x.into_iter().chain(y)
    }
}

/// The word at `offset` in a value, and the register that holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Held {
    pub value: usize,
    pub offset: usize,
    pub register: usize,
}

#[derive(Default)]
pub struct Formula {
    /// How many passes a vector holds.
    pub passes: usize,
    pub values: Vec<Value>,
    /// Each stream that is stored to, the value, and its bytes.
    pub stores: Vec<(usize, usize, usize)>,
    /// Each stream that is loaded late, and by how many passes.
    pub loads: Vec<(usize, usize)>,
    /// What registers carry into the passes of a vector.
    pub carried: Vec<Held>,
    /// What they hold after its last pass.
    pub finals: Vec<Held>,
    /// A mask that is clear if all is ordinary, and may be set even then.
    pub quick_doubt: usize,
    /// One that is slower, and lets a product of zero pass.
    pub careful_doubt: usize,
    /// The same for all that its passes compute, even for later ones.
    pub final_doubt: usize,
    /// Zero unless something fixed is read from there.
    pub scratch_bytes: usize,
}

struct Builder<'a> {
    plan: &'a Plan,
    addresses: &'a Addresses,
    formula: Formula,
    known: FxHashMap<Value, usize>,
    /// The value of each task at each lag.
    results: FxHashMap<(usize, usize), usize>,
    /// Values that must be finite, and have gone into no other that must.
    doubtful: Vec<(usize, Option<usize>)>,
    /// Each f32 product with its factors.
    products: Vec<[usize; 3]>,
}

fn kernel(task: &Task) -> Option<Kernel> {
    if let Work::Lanewise(kernel) = task.work { Some(kernel) } else { None }
}

impl Formula {
    pub fn fewest_passes(&self) -> usize {
        2 * self.passes
    }

    pub fn new(plan: &Plan, addresses: &Addresses) -> Option<Formula> {
        let varying = || (0..).zip(&plan.tasks).filter(|task: &(usize, &Task)| !task.1.is_fixed);
        let (_, first) = varying().next().filter(|_| plan.sums.is_empty())?;
        (plan.clean_slots.is_empty() && plan.clean_words.bytes == 0).then_some(())?;
        let lanes = |task: &Task| Some(task.bytes / kernel(task)?.output);
        let widest = varying().map(|task| lanes(task.1)).max()?.max(lanes(first))?;
        let formula = Formula { passes: 8 / widest, ..Formula::default() };
        let (known, results, doubtful, products) = Default::default();
        let mut builder = Builder { plan, addresses, formula, known, results, doubtful, products };
        for (stream, operand) in &plan.stores {
            (operand.bytes == addresses.streams[*stream].bytes as usize).then_some(())?;
            let store = (*stream, builder.operand(operand, 0)?, builder.size(operand.bytes)?);
            builder.formula.stores.push(store);
        }
        // What is not stored still raises flags.
        for (index, _) in varying().collect::<Vec<_>>().into_iter().rev() {
            if !builder.results.keys().any(|key| key.0 == index) {
                builder.task(index, 0)?;
            }
        }
        (builder.formula.quick_doubt, builder.formula.careful_doubt) = builder.doubt();
        builder.end(varying().map(|task| task.0))?;
        let Formula { carried, finals, .. } = &builder.formula;
        let is_carried = |slot: &usize| carried.iter().any(|held| held.register == *slot);
        let is_register = |held: &Held| held.register < ACCUMULATORS;
        (plan.copied_slots.iter().all(is_carried) && carried.iter().chain(finals).all(is_register))
            .then_some(())?;
        // What is fixed may raise flags even if nothing uses it.
        if plan.tasks.iter().any(|task| task.is_fixed) {
            builder.formula.scratch_bytes = plan.scratch_bytes;
        }
        (builder.formula.values.len() <= MAX_VALUES).then_some(builder.formula)
    }
}

impl Builder<'_> {
    fn value(&mut self, value: Value) -> usize {
        let values = &mut self.formula.values;
        *self.known.entry(value).or_insert_with(|| {
            values.push(value);
            values.len() - 1
        })
    }

    fn binary(&mut self, operation: Binary, x: usize, y: usize) -> usize {
        self.value(Value::Binary(operation, x, y))
    }

    /// What a column of so many bytes a pass takes of a vector.
    fn size(&self, bytes: usize) -> Option<usize> {
        Some(bytes * self.formula.passes).filter(|size| [VECTOR / 2, VECTOR].contains(size))
    }

    /// Adds what the last vector needs. That is computed before any store, and starts so late that
    /// nothing is carried into it.
    fn end(&mut self, tasks: impl Iterator<Item = usize>) -> Option<()> {
        let (loads, carried) = (self.formula.loads.clone(), self.formula.carried.clone());
        for task in tasks {
            self.task(task, 0)?;
        }
        for &(register, ref piece) in &self.plan.finals {
            let (value, offset) = match piece.origin {
                Origin::Scratch(0) => (self.fixed(piece), 0),
                _ => {
                    let (value, start, bytes) = self.column(piece, 0)?;
                    let pass = self.formula.passes.checked_sub(1 + piece.delay)?;
                    (value, pass * bytes + piece.offset - start)
                }
            };
            self.formula.finals.push(Held { value, offset, register });
        }
        let more = self.doubt().1;
        self.formula.final_doubt = self.binary(Binary::Or, self.formula.careful_doubt, more);
        (self.formula.loads, self.formula.carried) = (loads, carried);
        Some(())
    }

    fn fixed(&mut self, &Piece { offset, bytes, .. }: &Piece) -> usize {
        let constant = (offset / 4).checked_sub(SLOTS).and_then(|at| self.plan.constants.get(at));
        if let Some(&bits) = constant.filter(|_| bytes == 4) {
            return self.value(Value::Constant(bits));
        }
        let in_registers = offset + bytes <= 4 * ACCUMULATORS;
        if !in_registers {
            self.formula.scratch_bytes = self.plan.scratch_bytes;
        }
        self.value(Value::Fixed { in_registers, offset, bytes })
    }

    /// The column that `piece` lies in, `lag` passes late, with its offset and its bytes a pass.
    fn column(&mut self, piece: &Piece, lag: usize) -> Option<(usize, usize, usize)> {
        match piece.origin {
            Origin::Stream(stream) => {
                let bytes = self.addresses.streams[stream].bytes as usize;
                if lag > 0 && !self.formula.loads.contains(&(stream, lag)) {
                    self.formula.loads.push((stream, lag));
                }
                let load = Value::Load { stream, back: lag * bytes, bytes: self.size(bytes)? };
                Some((self.value(load), 0, bytes))
            }
            Origin::Scratch(bytes) => {
                let holds =
                    |task: &Task| (task.result..task.result + bytes).contains(&piece.offset);
                let index = self.plan.tasks.iter().position(holds)?;
                Some((self.task(index, lag)?, self.plan.tasks[index].result, bytes))
            }
        }
    }

    /// `operand` as it was `lag` passes before.
    fn operand(&mut self, operand: &Operand, lag: usize) -> Option<usize> {
        let piece = self.size(operand.bytes).map(|_| &operand.pieces[0])?;
        if operand.is_fixed {
            let repeats = operand.pieces.iter().all(|other| other == piece);
            return (repeats && [4, 8, 16].contains(&piece.bytes)).then(|| self.fixed(piece));
        }
        let total = Some(lag + piece.delay).filter(|total| *total <= self.formula.passes)?;
        let (value, start, bytes) = self.column(piece, total)?;
        ((start, bytes, bytes) == (piece.offset, piece.bytes, operand.bytes)).then_some(())?;
        for &(pass, offset, register) in &operand.history {
            let held = Held { value, offset: (pass + lag) * bytes + offset, register };
            if !self.formula.carried.contains(&held) {
                self.formula.carried.push(held);
            }
        }
        Some(value)
    }

    fn task(&mut self, index: usize, lag: usize) -> Option<usize> {
        if let Some(known) = self.results.get(&(index, lag)) {
            return Some(*known);
        }
        let task = &self.plan.tasks[index];
        let Kernel { simple, input, output, .. } = kernel(task)?;
        let x = self.operand(&task.operands.0, lag)?;
        let y = task.operands.1.as_ref().map_or(Some(x), |second| self.operand(second, lag))?;
        let result = match simple? {
            Simple::And => self.binary(Binary::And, x, y),
            Simple::Or => self.binary(Binary::Or, x, y),
            simple => {
                (self.size(task.bytes)? == 8 * output).then_some(())?;
                self.arithmetic(simple, [x, y], [input, output].map(|bytes| bytes == 2))
            }
        };
        self.results.insert((index, lag), result);
        Some(result)
    }

    fn arithmetic(&mut self, simple: Simple, packed: [usize; 2], halves: [bool; 2]) -> usize {
        let [x, y] = packed.map(|one| if halves[0] { self.value(Value::Widen(one)) } else { one });
        let mut both_ways = |pick: Binary, merge: Binary| {
            let sum = self.binary(Binary::Add, x, y);
            self.doubtful.push((sum, None));
            let (one, other) = (self.binary(pick, x, y), self.binary(pick, y, x));
            let picked = self.binary(merge, one, other);
            // Adding a negative zero flushes a denormal and changes nothing else.
            let zero = self.value(Value::Constant(1 << 31));
            if halves[1] { picked } else { self.binary(Binary::Add, picked, zero) }
        };
        let result = match simple {
            Simple::Min => both_ways(Binary::Min, Binary::Or),
            Simple::Max => both_ways(Binary::Max, Binary::And),
            Simple::Add => self.binary(Binary::Add, x, y),
            Simple::Subtract => self.binary(Binary::Subtract, x, y),
            Simple::Multiply => self.binary(Binary::Multiply, x, y),
            _ => x,
        };
        if simple == Simple::Multiply && !halves[0] {
            self.products.push([result, x, y]);
        }
        let stored = if halves[1] { self.value(Value::Narrow(result)) } else { result };
        // An infinity or a NaN survives all of these, so only the ends of chains are tested.
        let operands = if simple == Simple::Convert { &packed[..1] } else { &packed };
        self.doubtful.retain(|known| !known.1.is_some_and(|stored| operands.contains(&stored)));
        if !matches!(simple, Simple::Min | Simple::Max) {
            // This takes what is too large for a half beyond the largest f32.
            let scale = self.value(Value::Constant((f32::MAX / 65500.0).to_bits()));
            let tested =
                if halves[1] { self.binary(Binary::Multiply, result, scale) } else { result };
            self.doubtful.push((tested, Some(stored)));
        }
        stored
    }

    fn fold(&mut self, operation: Binary, values: Vec<usize>) -> Option<usize> {
        values.into_iter().reduce(|x, y| self.binary(operation, x, y))
    }

    /// The quick and the careful doubt of what has been added since the last. The host flushes some
    /// products that a tile rounds up to its smallest normal number.
    fn doubt(&mut self) -> (usize, usize) {
        let zero = self.value(Value::Constant(0));
        let ends = self.doubtful.drain(..).map(|end| end.0).collect();
        let sum = self.fold(Binary::Add, ends).unwrap_or(zero);
        let zero_or_nan = self.binary(Binary::Subtract, sum, sum);
        let mut doubts = vec![self.binary(Binary::Unordered, zero_or_nan, zero_or_nan)];
        let products = std::mem::take(&mut self.products);
        let all = self.fold(Binary::Multiply, products.iter().map(|one| one[0]).collect());
        let quick = all.map_or(doubts[0], |all| self.binary(Binary::Matches, all, zero_or_nan));
        for [product, x, y] in products {
            let tests = [(Binary::Matches, product), (Binary::Differs, x), (Binary::Differs, y)];
            let tests = tests.map(|(test, value)| self.binary(test, value, zero));
            doubts.extend(self.fold(Binary::And, tests.into()));
        }
        (quick, self.fold(Binary::Or, doubts).expect("there is one"))
    }
}
