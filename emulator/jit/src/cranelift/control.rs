//! The flow of control through a region: entry points, branches and calls.

use super::emitter::Emitter;
use super::{Kept, signature};
use crate::abi::{ADDRESS_BITS, Call, Exit};
use crate::bounds::reach;
use crate::dataflow::{self, Registers};
use crate::region::{Edge, Flow, Region, Source};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, JumpTableData, MemFlagsData as MemFlags, Value};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::FunctionBuilder;
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use tremula_isa::memory_map::BASE;
use tremula_isa::{Instruction, Op};

pub struct Walker<'a> {
    pub emitter: Emitter<'a>,
    pub region: &'a Region<'a>,
    pub source: &'a Source<'a>,
    entries: &'a [AtomicU64],
    pub stepwise: bool,
    pub registers: Registers,
    entry_point: Value,
    depth: Value,
    /// For each node that is not just fallen into.
    blocks: Vec<Option<Block>>,
    /// The blocks that load a node's registers from the thread and go to it.
    loaders: BTreeMap<usize, Block>,
    /// Where jumps to registers find their node.
    switch: Option<Block>,
}

impl<'a> Walker<'a> {
    pub fn new(
        mut builder: FunctionBuilder<'a>,
        region: &'a Region<'a>,
        source: &'a Source<'a>,
        entries: &'a [AtomicU64],
        stepwise: bool,
    ) -> Self {
        let start = builder.create_block();
        builder.append_block_params_for_function_params(start);
        builder.switch_to_block(start);
        let [cpu, thread, memory, entry_point, budget, depth] =
            std::array::from_fn(|i| builder.block_params(start)[i]);

        let mut joins = vec![0u32; region.nodes.len()];
        for (index, node) in region.nodes.iter().enumerate() {
            region.successors(index).for_each(|successor| joins[successor] += 1);
            if let Flow::Branch { taken: Edge { node: Some(node), .. }, .. }
            | Flow::Call { next: Edge { node: Some(node), .. }, .. } = node.flow
            {
                joins[node] += 2;
            }
        }
        region
            .entry_points
            .iter()
            .chain(&region.indirect_targets)
            .for_each(|&node| joins[node] += 2);
        let blocks =
            joins.iter().map(|&joins| (joins != 1).then(|| builder.create_block())).collect();

        let mut emitter = Emitter::new(builder, [cpu, thread, memory], source.code.data_floor());
        emitter.builder.def_var(emitter.budget, budget);
        emitter.marks = source.tracks.then(|| {
            let offset = offset_of!(Call, marks) as i32;
            emitter.builder.ins().load(I64, MemFlags::trusted(), cpu, offset)
        });
        let (registers, loaders) = (dataflow::analyse(region), BTreeMap::new());
        Walker {
            emitter,
            region,
            source,
            entries,
            stepwise,
            registers,
            entry_point,
            depth,
            blocks,
            loaders,
            switch: None,
        }
    }

    pub fn emit(mut self, config: TargetFrontendConfig) -> Kept {
        self.emit_entry_points();
        for node in 0..self.blocks.len() {
            if let Some(block) = self.blocks[node] {
                self.emitter.builder.switch_to_block(block);
                (self.emitter.unpaid, self.emitter.windows) = (0, [None; 16]);
                // The loop's own branch back skips any try at widening it.
                self.blocks[node] = self.widen_counted(node).or(Some(block));
                let mut next = Some(node);
                while let Some(node) = next {
                    next = self.emit_node(node);
                }
                self.blocks[node] = Some(block);
            }
        }
        self.emit_switch();
        for (&node, &loader) in &self.loaders {
            self.emitter.builder.switch_to_block(loader);
            self.emitter.load_registers(self.registers.live[node]);
            self.emitter.builder.ins().jump(self.blocks[node].expect("it is jumped to"), &[]);
        }
        self.emitter.emit_ways_out();
        self.emitter.builder.seal_all_blocks();
        self.emitter.builder.finalize(config);
        self.emitter.kept
    }

    fn loader(&mut self, node: usize) -> Block {
        *self.loaders.entry(node).or_insert_with(|| self.emitter.builder.create_block())
    }

    /// Calls use the first entry point, which therefore skips the table.
    fn emit_entry_points(&mut self) {
        let loaders: Vec<Block> =
            self.region.entry_points.iter().map(|&node| self.loader(node)).collect();
        let entry_point = self.emitter.builder.ins().ireduce(I32, self.entry_point);
        let is_first = self.emitter.compare(IntCC::Equal, entry_point, 0);
        self.emitter.divert(is_first, loaders[0]);
        self.jump_by_table(entry_point, loaders[0], &loaders);
    }

    fn jump_by_table(&mut self, index: Value, otherwise: Block, blocks: &[Block]) {
        let builder = &mut self.emitter.builder;
        let calls: Vec<_> = [otherwise]
            .iter()
            .chain(blocks)
            .map(|block| builder.func.dfg.block_call(*block, &[]))
            .collect();
        let table = builder.create_jump_table(JumpTableData::new(calls[0], &calls[1..]));
        builder.ins().br_table(index, table);
    }

    /// Emits one node. Returns the next if that carries on in the same block.
    fn emit_node(&mut self, index: usize) -> Option<usize> {
        let node = &self.region.nodes[index];
        self.emitter.dirty = self.registers.dirty[index];
        self.emitter.begin_group(node.pc);
        let Some(unit) = &node.unit else {
            let fallback = self.emitter.fallback();
            self.emitter.builder.ins().jump(fallback, &[]);
            return None;
        };
        let (region, blocks) = (self.region, &self.blocks);
        let straight = || region.straight_from(index, |next| blocks[next].is_none());
        let (reach, following) = (reach(straight()), straight().nth(1));
        let operand = self.emit_unit(unit, reach, following);
        let (main, operand) = (
            || unit.main.expect("it is a main instruction"),
            || operand.expect("it has an operand"),
        );
        match &node.flow {
            Flow::Interpret => unreachable!("such a node has no unit"),
            Flow::Next(next) => self.go(*next),
            Flow::Jump(edge) => self.land(*edge, edge.pc <= node.pc),
            Flow::Branch { taken, next } => {
                let condition = self.condition(&main(), operand());
                self.aside(condition, |walker| _ = walker.land(*taken, taken.pc <= node.pc));
                self.go(*next)
            }
            Flow::Call { target, next } => self.call(*target, *next),
            Flow::Indirect if !self.region.indirect_targets.is_empty() => {
                self.jump_indirectly(operand())
            }
            Flow::Indirect | Flow::Leave => {
                self.emitter.leave(operand());
                None
            }
            Flow::Repeat { body, next } => self.repeat(index, operand(), body, *next),
        }
    }

    fn condition(&mut self, branch: &Instruction, tested: Value) -> Value {
        let holds = match branch.op() {
            Op::Brz => IntCC::Equal,
            Op::Brneg => IntCC::SignedLessThan,
            Op::Brpos => IntCC::SignedGreaterThanOrEqual,
            _ => IntCC::NotEqual,
        };
        self.emitter.compare(holds, tested, 0)
    }

    /// Emits `path`, which ends its block, for when `condition` holds, and carries on otherwise.
    fn aside(&mut self, condition: Value, path: impl FnOnce(&mut Self)) {
        let builder = &mut self.emitter.builder;
        let (taken, next, unpaid) =
            (builder.create_block(), builder.create_block(), self.emitter.unpaid);
        builder.ins().brif(condition, taken, &[], next, &[]);
        builder.seal_block(taken);
        builder.seal_block(next);
        builder.switch_to_block(taken);
        path(self);
        self.emitter.builder.switch_to_block(next);
        self.emitter.unpaid = unpaid;
    }

    pub fn go(&mut self, edge: Edge) -> Option<usize> {
        let block = match edge.node.map(|node| self.blocks[node]) {
            Some(None) => return edge.node,
            Some(Some(block)) => {
                self.emitter.pay(0);
                block
            }
            None => self.emitter.way_out(edge.pc, Exit::Continue),
        };
        self.emitter.builder.ins().jump(block, &[]);
        None
    }

    /// Charges a jump to `pc`, and yields there if that is allowed and due.
    fn arrive(&mut self, pc: u32, may_yield: bool) {
        self.emitter.unpaid += self.source.landing(pc);
        if may_yield {
            let (budget, zero) = (self.emitter.pay(0), self.emitter.wide_constant(0));
            let spent = self.emitter.builder.ins().icmp(IntCC::SignedLessThanOrEqual, budget, zero);
            let way_out = self.emitter.way_out(pc, Exit::Yield);
            self.emitter.divert(spent, way_out);
        }
    }

    fn land(&mut self, edge: Edge, may_yield: bool) -> Option<usize> {
        self.arrive(edge.pc, may_yield);
        self.go(edge)
    }

    fn call(&mut self, target: u32, next: Edge) -> Option<usize> {
        self.emitter.store_registers(self.emitter.dirty);
        self.emitter.dirty = 0;
        self.arrive(target, true);
        let emitter = &mut self.emitter;
        let slot = emitter.address_of(&self.entries[(target - BASE) as usize / 4]);
        let zero = emitter.wide_constant(0);
        let entry = emitter.builder.ins().atomic_load(I64, MemFlags::trusted(), slot);
        let way_out = emitter.way_out(target, Exit::Continue);
        for needed in [entry, self.depth] {
            let is_missing = emitter.builder.ins().icmp(IntCC::Equal, needed, zero);
            emitter.divert(is_missing, way_out);
        }

        let [shift, mask, one] = [ADDRESS_BITS.into(), (1 << ADDRESS_BITS) - 1, 1]
            .map(|value| emitter.wide_constant(value));
        let builder = &mut emitter.builder;
        let (entry_point, function) =
            (builder.ins().ushr(entry, shift), builder.ins().band(entry, mask));
        let (budget, depth) =
            (builder.use_var(emitter.budget), builder.ins().isub(self.depth, one));
        let callee = builder.import_signature(signature(builder.func.signature.call_conv, 6, 2));
        let arguments = [emitter.cpu, emitter.thread, emitter.memory, entry_point, budget, depth];
        let call = builder.ins().call_indirect(callee, function, &arguments);
        let (status, budget) = (builder.inst_results(call)[0], builder.inst_results(call)[1]);
        builder.def_var(emitter.budget, budget);

        // However the callee left, it left its registers in the thread.
        let status = builder.ins().ireduce(I32, status);
        let Some(node) = next.node else {
            emitter.leave(status);
            return None;
        };
        let strayed = emitter.compare(IntCC::NotEqual, status, next.pc | Exit::Jumped as u32);
        self.aside(strayed, |walker| walker.emitter.leave(status));
        self.arrive(next.pc, true);
        let loader = self.loader(node);
        self.emitter.builder.ins().jump(loader, &[]);
        None
    }

    fn jump_indirectly(&mut self, target: Value) -> Option<usize> {
        let builder = &mut self.emitter.builder;
        let switch = *self.switch.get_or_insert_with(|| {
            let block = builder.create_block();
            builder.append_block_param(block, I32);
            block
        });
        self.emitter.pay(0);
        self.emitter.builder.ins().jump(switch, &[target.into()]);
        None
    }

    fn emit_switch(&mut self) {
        let (Some(switch), region) = (self.switch, self.region) else { return };
        let jumps = (0..region.nodes.len())
            .filter(|&node| matches!(region.nodes[node].flow, Flow::Indirect));
        let dirty = jumps.fold(0, |all, node| {
            all | self.registers.dirty[node] | dataflow::writes(&region.nodes[node])
        });
        let address = |node: &usize| region.nodes[*node].pc;
        let first = region.indirect_targets.first().map_or(0, address);
        let unknown = self.emitter.cold_block();
        let mut table = Vec::new();
        for node in &region.indirect_targets {
            table.resize((address(node) - first) as usize / 4, unknown);
            table.push(self.emitter.builder.create_block());
        }

        self.emitter.builder.switch_to_block(switch);
        let target = self.emitter.builder.block_params(switch)[0];
        let index = self.emitter.scaled_distance(target, first, 4);
        self.jump_by_table(index, unknown, &table);
        (self.emitter.dirty, self.emitter.unpaid) = (dirty, 0);
        self.emitter.builder.switch_to_block(unknown);
        self.emitter.leave(target);
        for node in &region.indirect_targets {
            self.emitter.builder.switch_to_block(table[(address(node) - first) as usize / 4]);
            self.land(Edge { pc: address(node), node: Some(*node) }, true);
        }
    }
}
