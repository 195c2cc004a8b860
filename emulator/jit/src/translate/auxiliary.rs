//! Aux instructions: inline where that is possible, and otherwise by a call to their semantics.

use super::emitter::{Emitter, members};
use super::signature;
use crate::abi;
use cranelift_codegen::ir::InstBuilder;
use tremula_isa::Instruction;
use tremula_tile::{Group, Thread};

/// Whether `instruction` changes only registers, and calls nothing.
pub fn is_pure(instruction: &Instruction) -> bool {
    let is_bit_operation = !instruction.op().mnemonic().starts_with(['f', 'u']);
    is_bit_operation || super::float::lane_of(instruction).is_some()
}

impl Emitter<'_> {
    pub fn aux(&mut self, instruction: &Instruction, group: &Group) {
        if self.float(instruction) || self.integer(instruction) {
            return;
        }
        assert!(self.doubtful.is_empty(), "a call cannot be taken back");
        self.store_registers(instruction.reads() & self.dirty);
        let helper = self.wide_constant((abi::execute_aux as *const ()).expose_provenance() as i64);
        let group = self.wide_constant(std::ptr::from_ref(group).expose_provenance() as i64);
        let signature =
            self.builder.import_signature(signature(self.builder.func.signature.call_conv, 2, 1));
        let call = self.builder.ins().call_indirect(signature, helper, &[self.cpu, group]);
        self.interpret_if(self.builder.inst_results(call)[0]);
        members(instruction.writes() & Thread::WRITABLE)
            .for_each(|register| self.write_from_thread(register));
    }
}
