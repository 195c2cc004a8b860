//! Turns a plan into a formula.

use super::VECTOR;
use super::formula::{Binary, Formula, Held, Sum, Value};
use crate::vector::lanewise::{Kernel, Simple};
use crate::widen::addresses::Addresses;
use crate::widen::graph::{ACCUMULATORS, SLOTS};
use crate::widen::plan::{Operand, Origin, Piece, Plan, Task, Work};
use crate::widen::sweep::SUMS;
use rustc_hash::FxHashMap;

const MAX_VALUES: usize = 400;

struct Builder<'a> {
    plan: &'a Plan,
    addresses: &'a Addresses,
    formula: Formula,
    known: FxHashMap<Value, usize>,
    /// The value of each task at each lag.
    results: FxHashMap<(usize, usize), usize>,
    /// Values that must be finite, and have gone into no other that must.
    unchecked: Vec<(usize, Option<usize>)>,
    /// The product of all f32 products and quotients, and a mask of those that may have been flushed.
    products: Option<(usize, usize)>,
}

fn kernel(task: &Task) -> Option<Kernel> {
    if let Work::Lanewise(kernel) = task.work { Some(kernel) } else { None }
}

impl Formula {
    pub fn new(plan: &Plan, addresses: &Addresses) -> Option<Formula> {
        let varying = || (0..).zip(&plan.tasks).filter(|task: &(usize, &Task)| !task.1.is_fixed);
        (plan.draws.is_empty() && plan.clean_slots.is_empty() && plan.clean_words.bytes == 0)
            .then_some(())?;
        (plan.sums.is_empty() || plan.stores.is_empty()).then_some(())?;
        let lanes = varying().map(|(_, task)| Some(task.bytes / kernel(task)?.output));
        let words = || addresses.streams.iter().map(|stream| stream.bytes as usize / 4).max();
        let widest = lanes.max().unwrap_or_else(words)?;
        let formula = Formula { passes: 8 / widest, ..Formula::default() };
        let (known, results, unchecked, products) = Default::default();
        let mut builder = Builder { plan, addresses, formula, known, results, unchecked, products };
        for (stream, operand) in &plan.stores {
            (operand.bytes == addresses.streams[*stream].bytes as usize).then_some(())?;
            let store = (*stream, builder.operand(operand, 0)?, builder.size(operand.bytes)?);
            builder.formula.stores.push(store);
        }
        for batch in &plan.sums {
            let distinct =
                (0..SUMS).filter(|&lane| !batch.slots[..lane].contains(&batch.slots[lane]));
            for lane in distinct {
                let terms = batch.terms.iter().map(|term| builder.part(&term[lane], 0));
                let (slot, terms) = (batch.slots[lane], terms.collect::<Option<_>>()?);
                let copies = plan.copies_of_sums.iter().filter(|copy| copy.1 == slot);
                let sum = Sum { slot, copies: copies.map(|copy| copy.0).collect(), terms };
                builder.formula.sums.push(sum);
            }
        }
        // What is not stored still raises flags.
        for (index, _) in varying().collect::<Vec<_>>().into_iter().rev() {
            if !builder.results.keys().any(|key| key.0 == index) {
                builder.task(index, 0)?;
            }
        }
        (builder.formula.quick_guard, builder.formula.careful_guard) = builder.guard();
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
        let more = self.guard().1;
        self.formula.final_guard = self.binary(Binary::Or, self.formula.careful_guard, more);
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
                let is_whole = self.size(bytes)? == VECTOR;
                (is_whole || self.addresses.streams[stream].fused_stride() == Some(bytes as u32))
                    .then_some(())?;
                Some((self.value(Value::Load { stream, lag }), 0, bytes))
            }
            Origin::Scratch(bytes) => {
                let holds =
                    |task: &Task| (task.result..task.result + bytes).contains(&piece.offset);
                let index = self.plan.tasks.iter().position(holds)?;
                Some((self.task(index, lag)?, self.plan.tasks[index].result, bytes))
            }
        }
    }

    /// The value that holds the first piece of `operand` as it was `lag` passes before, with the
    /// offset of that in a pass's part, and the bytes of a part.
    fn part(&mut self, operand: &Operand, lag: usize) -> Option<(usize, usize, usize)> {
        let piece = &operand.pieces[0];
        if operand.is_fixed {
            let repeats = operand.pieces.iter().all(|other| other == piece);
            return (repeats && [4, 8, 16].contains(&piece.bytes))
                .then(|| (self.fixed(piece), 0, 0));
        }
        let total = Some(lag + piece.delay).filter(|total| *total <= self.formula.passes)?;
        let (value, start, bytes) = self.column(piece, total)?;
        let first = piece.offset - start;
        for &(pass, offset, register) in &operand.history {
            let held = Held { value, offset: (pass + lag) * bytes + first + offset, register };
            if !self.formula.carried.contains(&held) {
                self.formula.carried.push(held);
            }
        }
        (operand.pieces.len() == 1).then_some((value, first, bytes))
    }

    /// The same if it is all of that value.
    fn operand(&mut self, operand: &Operand, lag: usize) -> Option<usize> {
        let (value, _, bytes) = self.size(operand.bytes).and_then(|_| self.part(operand, lag))?;
        (operand.is_fixed || bytes == operand.bytes).then_some(value)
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
            self.unchecked.push((sum, None));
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
            Simple::Divide => self.binary(Binary::Divide, x, y),
            Simple::Root => self.value(Value::Root(x)),
            _ => x,
        };
        match simple {
            Simple::Multiply if !halves[0] => self.guard_zero(result, [x, y]),
            Simple::Divide => self.guard_zero(result, [x, x]),
            _ => {}
        }
        let stored = if halves[1] { self.value(Value::Narrow(result)) } else { result };
        // An infinity or a NaN survives all of these, unless it divides, so only the ends of chains are tested.
        let is_unary = matches!(simple, Simple::Convert | Simple::Divide | Simple::Root);
        let operands = if is_unary { &packed[..1] } else { &packed };
        self.unchecked.retain(|known| !known.1.is_some_and(|stored| operands.contains(&stored)));
        if !matches!(simple, Simple::Min | Simple::Max) {
            // This takes what is too large for a half beyond the largest f32.
            let scale = self.value(Value::Constant((f32::MAX / 65500.0).to_bits()));
            let tested =
                if halves[1] { self.binary(Binary::Multiply, result, scale) } else { result };
            self.unchecked.push((tested, Some(stored)));
        }
        stored
    }

    /// The host flushes some results that a tile rounds up to its smallest normal number, so a zero
    /// is trusted only if one of `factors` is zero too.
    fn guard_zero(&mut self, result: usize, factors: [usize; 2]) {
        let zero = self.value(Value::Constant(0));
        let mut flushed = self.binary(Binary::Matches, result, zero);
        for factor in factors {
            let is_other = self.binary(Binary::Differs, factor, zero);
            flushed = self.binary(Binary::And, flushed, is_other);
        }
        self.products = Some(self.products.map_or((result, flushed), |(all, any)| {
            (self.binary(Binary::Multiply, all, result), self.binary(Binary::Or, any, flushed))
        }));
    }

    /// The quick and the careful guard of what has been added since the last.
    fn guard(&mut self) -> (usize, usize) {
        let ends = std::mem::take(&mut self.unchecked).into_iter().map(|end| end.0);
        let sum = ends.reduce(|x, y| self.binary(Binary::Add, x, y));
        let sum = sum.unwrap_or_else(|| self.value(Value::Constant(0)));
        let zero_or_nan = self.binary(Binary::Subtract, sum, sum);
        let infinite = self.binary(Binary::Unordered, zero_or_nan, zero_or_nan);
        self.products.take().map_or((infinite, infinite), |(all, flushed)| {
            (
                self.binary(Binary::Matches, all, zero_or_nan),
                self.binary(Binary::Or, infinite, flushed),
            )
        })
    }
}
