//! Variables on the stack.

use super::{Lowering, Val};
use crate::error::Fallible;
use crate::ir::{Operation, Type, Value};
use crate::mir::IntOp::*;
use crate::mir::{Arg, Class, Op, SlotKind};

/// Variables are near until they fill this much; a byte load reaches 4,095.
const NEAR_BYTES: u32 = 3072;

const STACK_ALIGNMENT: u32 = 8;

impl Lowering<'_> {
    /// Gives slots to the variables of fixed size, smallest first.
    pub fn lay_out_variables(&mut self) {
        let mut variables = Vec::new();
        for instruction in &self.source.blocks[0].instructions {
            if let (Operation::Alloca { ty, count, alignment }, Some(local)) =
                (&instruction.operation, instruction.result)
                && let Some(count) = count.as_ref().map_or(Some(1), Value::constant)
            {
                variables.push((ty.size().saturating_mul(count).min(1 << 24), *alignment, local));
            }
        }
        variables.sort_unstable();
        for (size, alignment, local) in variables {
            self.locals[local] = Some(Val::pointer(self.stack_space(size, alignment)));
        }
    }

    pub fn stack_space(&mut self, size: u32, alignment: u32) -> Arg {
        let size = size + alignment.saturating_sub(STACK_ALIGNMENT);
        let slots = &self.b.function.slots;
        let used: u32 = slots.iter().filter(|s| s.kind == SlotKind::Near).map(|s| s.size + 4).sum();
        let kind = if used + size <= NEAR_BYTES { SlotKind::Near } else { SlotKind::Far };
        let slot = self.b.function.add_slot(
            kind,
            size.next_multiple_of(4),
            alignment.clamp(4, STACK_ALIGNMENT),
        );
        self.aligned(Arg::Slot(slot, 0), alignment)
    }

    /// Rounds up an address that has the stack's alignment.
    fn aligned(&mut self, address: Arg, alignment: u32) -> Arg {
        if alignment <= STACK_ALIGNMENT {
            return address;
        }
        let end = self.b.int(Add, address, (alignment - STACK_ALIGNMENT) as i32);
        self.b.int(And, end, -(alignment as i32))
    }

    pub fn allocate(&mut self, ty: &Type, count: Option<&Value>, alignment: u32) -> Fallible<Val> {
        let count = count.map_or(Ok(Val::int(1)), |count| self.value(count))?;
        let size = self.b.int(Mul, count.word(), ty.size() as i32);
        let size = self.b.int(Add, size, alignment.max(STACK_ALIGNMENT) as i32 - 1);
        let size = self.b.int(And, size, -(STACK_ALIGNMENT as i32));
        let address = self.b.make(Op::Allocate, Class::Main, &[size]);
        Ok(Val::pointer(self.aligned(address, alignment)))
    }
}
