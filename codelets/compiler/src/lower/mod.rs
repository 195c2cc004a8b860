//! Turns a function of LLVM IR into tile instructions on virtual registers.

pub mod aliasing;
mod assembly;
mod blocks;
mod builtins;
mod call;
mod control;
mod float;
mod integer;
mod intrinsics;
mod memory;
mod stack;
mod value;
mod vectors;

use crate::error::Fallible;
use crate::ir::{self, Cast, Context, Operation, Type};
use crate::mir::{self, Arg, Builder, Goal, IntOp, UNITS};
use crate::unit::{Instance, Unit};
use rustc_hash::{FxHashMap, FxHashSet};
use value::Val;

struct Lowering<'a> {
    unit: &'a Unit<'a>,
    source: &'a ir::Function,
    instance: &'a Instance<'a>,
    b: Builder<'a>,
    /// Whether the `$a` registers are out of reach, so that floats are integers.
    soft: bool,
    locals: Vec<Option<Val>>,
    aliasing: aliasing::State,
    /// The masks of the vector comparisons that the float unit made, and whether to invert them.
    masks: FxHashMap<Vec<Arg>, (Val, bool)>,
    /// The results of `fabs`.
    magnitudes: FxHashSet<Vec<Arg>>,
    /// The words from which vectors of narrow integers were loaded, by their lanes.
    packed: FxHashMap<Vec<Arg>, Val>,
    /// Where the arguments after the named ones start.
    variable_arguments: Arg,
    /// Whether the current instruction is the last call before an `unreachable`.
    nothing_follows: bool,
}

/// What failed, and the debug location of the instruction at fault.
pub type Failure = (String, Option<u32>);

/// Block n of the IR starts at block n of the result. Beside that is, for each assignment to a
/// variable of the source, its value if that is one register or address.
pub fn lower(
    unit: &Unit,
    instance: &Instance,
) -> Result<(mir::Function, Vec<Option<Arg>>), Failure> {
    let source = instance.function;
    let mut function = mir::Function {
        context: instance.context,
        goal: match source.attributes {
            ir::Attributes { unoptimised: true, .. } => Goal::Debugging,
            ir::Attributes { for_size: true, .. } => Goal::Size,
            _ => Goal::Speed,
        },
        vertex_entry: unit.is_vertex_entry(&source.name),
        blocks: vec![mir::Block::default(); source.blocks.len()],
        slots: Vec::new(),
        symbols: Vec::new(),
        outgoing: 0,
        register_count: UNITS,
        widths: FxHashMap::default(),
    };
    let mut lowering = Lowering {
        unit,
        source,
        instance,
        b: Builder::new(&mut function, 0),
        soft: instance.context != Context::Worker,
        locals: vec![None; source.local_count],
        aliasing: aliasing::State::new(source),
        masks: FxHashMap::default(),
        magnitudes: FxHashSet::default(),
        packed: FxHashMap::default(),
        variable_arguments: Arg::ZERO,
        nothing_follows: false,
    };
    lowering.body().map_err(|message| (message, lowering.b.at))?;
    let value = |assignment: &ir::Assignment| match assignment.given {
        ir::Given::Address(local) | ir::Given::Value(local) | ir::Given::Offset(local, _) => {
            let value = lowering.locals[local].as_ref()?;
            Some(value.word()).filter(|_| value.parts.len() == 1)
        }
        _ => None,
    };
    let assigned = source.assignments.iter().map(value).collect();
    function.remove_unreachable_blocks();
    Ok((function, assigned))
}

impl Lowering<'_> {
    fn goal(&self) -> Goal {
        self.b.function.goal
    }

    fn body(&mut self) -> Fallible<()> {
        self.receive_parameters()?;
        self.lay_out_variables();
        let source = self.source;
        let successors: Vec<_> = source.blocks.iter().map(ir::Block::successors).collect();
        let order = mir::reverse_postorder(&successors);
        self.declare_phis(&order);
        for index in order {
            self.b.block = index;
            let first_new = self.b.function.blocks.len();
            let Some((last, rest)) = source.blocks[index].instructions.split_last() else {
                return Err("a block is empty".to_owned());
            };
            let loops = successors[index].contains(&index);
            self.aliasing.start_block(self.unit.module, &source.blocks[index], loops);
            let doomed = matches!(last.operation, Operation::Unreachable);
            let last_call =
                rest.iter().rposition(|each| matches!(each.operation, Operation::Call(_)));
            for (position, instruction) in rest.iter().enumerate() {
                self.nothing_follows = doomed && last_call == Some(position);
                self.instruction(instruction)?;
            }
            self.b.at = last.debug;
            let inputs = self.phi_inputs(index, &successors[index])?;
            self.terminator(&last.operation)?;
            let pieces = std::iter::once(index).chain(first_new..self.b.function.blocks.len());
            self.connect_phis(pieces, &inputs);
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &ir::Instruction) -> Fallible<()> {
        self.b.at = instruction.debug;
        let result = match &instruction.operation {
            Operation::Phi { .. } => return Ok(()),
            Operation::Alloca { .. }
                if instruction.result.is_some_and(|r| self.locals[r].is_some()) =>
            {
                return Ok(());
            }
            Operation::Load { ty, address, alignment, volatile } => {
                let place = self.place(address, *alignment, *volatile, instruction.aliasing)?;
                self.load(ty, place)?
            }
            Operation::Store { value, address, alignment, volatile } => {
                let place = self.place(address, *alignment, *volatile, instruction.aliasing)?;
                let value = self.value(value)?;
                return self.store(&value, place);
            }
            other => self.operation(other)?,
        };
        if let Some(local) = instruction.result {
            self.locals[local] = Some(result);
        }
        Ok(())
    }

    fn operation(&mut self, operation: &Operation) -> Fallible<Val> {
        match operation {
            Operation::Integer { op, left, right, exact, disjoint } => {
                let values = [self.value(left)?, self.value(right)?];
                // An address is easier to take apart as a sum.
                let sum = *disjoint && left.ty == Type::Int(32) && right.constant().is_some();
                let op = if sum { ir::Arithmetic::Add } else { *op };
                self.each_lane(&values, |this, v| this.arithmetic(op, &v[0], &v[1], *exact))
            }
            Operation::Float { op, left, right } => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.float_arithmetic(*op, left, right)
            }
            Operation::Negate(value) => {
                let value = self.value(value)?;
                self.negate_float(&value)
            }
            Operation::Compare { relation, signed, left, right } => {
                let values = [self.value(left)?, self.value(right)?];
                self.each_lane(&values, |this, v| {
                    Ok(Val::truth(this.compare(*relation, *signed, &v[0], &v[1])))
                })
            }
            Operation::FloatCompare { relation, negated, left, right } => {
                let left = self.value(left)?;
                if let Some(classes) = self.classes_tested(*relation, *negated, &left, right) {
                    return self.each_lane(&[left], |this, v| Ok(this.is_in_class(&v[0], classes)));
                }
                let right = self.value(right)?;
                self.compare_floats(*relation, *negated, left, right)
            }
            Operation::Cast { cast, value, to } => {
                let value = self.value(value)?;
                self.cast(*cast, value, to)
            }
            Operation::Select { condition, then, otherwise } => {
                let v = [self.value(condition)?, self.value(then)?, self.value(otherwise)?];
                match condition.ty {
                    Type::Vector(..) if let Some(blend) = self.blend(&v[0], &v[1], &v[2]) => {
                        Ok(blend)
                    }
                    Type::Vector(..) => {
                        self.each_lane(&v, |this, v| Ok(this.select(v[0].word(), &v[1], &v[2])))
                    }
                    _ => Ok(self.select(v[0].word(), &v[1], &v[2])),
                }
            }
            Operation::Freeze(value) => self.value(value),
            Operation::Alloca { ty, count, alignment } => {
                self.allocate(ty, count.as_ref(), *alignment)
            }
            Operation::ElementPointer { ty, base, indices } => {
                self.element_pointer(ty, base, indices)
            }
            Operation::ExtractValue { aggregate, path } => {
                let aggregate = self.value(aggregate)?;
                let (range, ty) = self.member_parts(&aggregate.ty, path)?;
                Ok(Val::new(&ty, &aggregate.parts[range]))
            }
            Operation::InsertValue { aggregate, value, path } => {
                let (mut aggregate, value) = (self.value(aggregate)?, self.value(value)?);
                let (range, _) = self.member_parts(&aggregate.ty, path)?;
                aggregate.parts.splice(range, value.parts);
                Ok(aggregate)
            }
            Operation::ExtractElement { vector, index } => {
                let (vector, index) = (self.value(vector)?, self.value(index)?.word());
                let lanes = self.lanes(&vector);
                let mut chosen = lanes[0].clone();
                for (number, lane) in (0..).zip(&lanes).skip(1) {
                    let here = self.b.int(IntOp::Equal, index, number);
                    chosen = self.select(here, lane, &chosen);
                }
                Ok(chosen)
            }
            Operation::InsertElement { vector, value, index } => {
                let (vector, value) = (self.value(vector)?, self.value(value)?);
                let index = self.value(index)?.word();
                let mut lanes = self.lanes(&vector);
                for (number, lane) in (0..).zip(&mut lanes) {
                    let here = self.b.int(IntOp::Equal, index, number);
                    *lane = self.select(here, &value, lane);
                }
                Ok(self.gather(&vector.ty, &lanes))
            }
            Operation::Shuffle { left, right, mask } => {
                let (left, right, mask) =
                    (self.value(left)?, self.value(right)?, self.value(mask)?);
                let lanes = [self.lanes(&left), self.lanes(&right)].concat();
                let chosen = mask.parts.iter().map(|index| match index {
                    Arg::Imm(index) => lanes.get(*index as usize).cloned(),
                    _ => None,
                });
                let chosen: Vec<Val> = chosen.collect::<Option<_>>().ok_or("a bad shuffle mask")?;
                Ok(self.gather(&mask.ty.with_lane(left.ty.lane().clone()), &chosen))
            }
            Operation::NextArgument { list, ty } => self.next_argument(list, ty),
            Operation::Call(call) => self.call(call),
            Operation::Atomic => {
                Err("a tile has no atomic operations but loads and stores of a word".to_owned())
            }
            _ => Err("an instruction is out of place".to_owned()),
        }
    }

    fn cast(&mut self, cast: Cast, value: Val, to: &Type) -> Fallible<Val> {
        let lane = to.lane();
        match cast {
            Cast::Bits => Ok(self.reinterpret(&value, to)),
            Cast::Float => self.convert_float(value, to),
            _ => self.each_lane(&[value], |this, v| match cast {
                Cast::FloatToInt { signed } => this.float_to_int(&v[0], lane.bits(), signed),
                Cast::IntToFloat { signed } => this.int_to_float(&v[0], lane, signed),
                _ => Ok(this.resize(&v[0], lane.bits(), cast == Cast::SignExtend).retyped(lane)),
            }),
        }
    }
}
