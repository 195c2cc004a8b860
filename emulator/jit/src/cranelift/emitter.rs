//! The state of translated code: guest registers, the cycle budget, and the ways out.

use super::{Kept, signature};
use crate::abi::{Exit, offset_of_register};
use crate::bounds::Window;
use crate::float_mode::call_unflushed;
use crate::region::READABLE;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Block, InstBuilder, MemFlagsData as MemFlags, Type, Value};
use cranelift_frontend::{FunctionBuilder, Variable};
use std::collections::BTreeMap;
use std::mem::offset_of;
use tremula_isa::{Instruction, Kind, members};
use tremula_tile::Thread;

/// A write to host memory: its value, base and offset.
pub type Store = (Value, Value, i32);

pub struct Emitter<'a> {
    pub builder: FunctionBuilder<'a>,
    /// The first argument of every call.
    pub cpu: Value,
    pub thread: Value,
    pub memory: Value,
    pub budget: Variable,
    /// The lowest address that translated code touches.
    pub data_floor: u32,
    /// [`Call::marks`](crate::abi::Call::marks), if accesses leave footprints.
    pub marks: Option<Value>,
    pub registers: [Variable; 32],
    /// The exit that stores each set of registers.
    exits: BTreeMap<u32, Block>,
    /// Cold blocks that are still to be filled.
    side_exits: Vec<(Block, SideExit)>,

    /// Cycles spent since the budget was last lowered.
    pub unpaid: i64,
    /// The registers to store on leaving.
    pub dirty: u32,
    /// The passes left, in the body of a `rpt`.
    pub passes: Option<Value>,
    pub windows: [Option<Window>; 16],
    /// Float results that are not known to be finite, and have not gone into another of them.
    pub unchecked: Vec<Value>,
    /// Where the interpreter takes over: the current group, or the first with a unchecked result.
    anchor: SideExit,
    fallback: Option<Block>,
    /// The group's results, which wait until all its checks have passed.
    writes: Vec<(usize, Value)>,
    pub stores: Vec<Store>,
    pub kept: Kept,
}

#[derive(Clone, Default)]
struct SideExit {
    status: u32,
    unpaid: i64,
    dirty: u32,
    passes: Option<Value>,
    /// The values of the dirty registers, if they may have changed since.
    restored: Vec<(usize, Value)>,
    /// Whether a watcher has already followed the group.
    is_followed: bool,
}

fn type_of(register: usize) -> Type {
    if register < Thread::AUX { I32 } else { F32 }
}

impl<'a> Emitter<'a> {
    /// `parameters` are the first three of the function.
    pub fn new(
        mut builder: FunctionBuilder<'a>,
        [cpu, thread, memory]: [Value; 3],
        data_floor: u32,
    ) -> Self {
        let registers = std::array::from_fn(|register| builder.declare_var(type_of(register)));
        let budget = builder.declare_var(I64);
        let (exits, side_exits, writes, stores) = Default::default();
        Emitter {
            builder,
            cpu,
            thread,
            memory,
            budget,
            data_floor,
            marks: None,
            registers,
            exits,
            side_exits,
            unpaid: 0,
            dirty: 0,
            passes: None,
            windows: [None; 16],
            unchecked: Vec::new(),
            anchor: SideExit::default(),
            fallback: None,
            writes,
            stores,
            kept: Kept::default(),
        }
    }

    pub fn constant(&mut self, value: u32) -> Value {
        self.builder.ins().iconst(I32, i64::from(value))
    }

    pub fn wide_constant(&mut self, value: i64) -> Value {
        self.builder.ins().iconst(I64, value)
    }

    /// The address of `value`, which then lives as long as the translation.
    pub fn keep(&mut self, value: impl Send + Sync + 'static) -> Value {
        let address = self.kept.keep(value);
        self.address_of(address)
    }

    pub fn address_of<T>(&mut self, pointer: *const T) -> Value {
        self.wide_constant(pointer.expose_provenance() as i64)
    }

    /// Calls a Rust function with C's convention, of up to four arguments. All have 64 bits.
    pub fn call(&mut self, function: *const (), arguments: &[Value]) -> Value {
        let mut all = [self.wide_constant(0); 5];
        all[..4][..arguments.len()].copy_from_slice(arguments);
        all[4] = self.address_of(function);
        let (gate, convention) =
            (self.address_of(call_unflushed as *const ()), self.builder.func.signature.call_conv);
        let signature = self.builder.import_signature(signature(convention, all.len(), 1));
        let call = self.builder.ins().call_indirect(signature, gate, &all);
        self.builder.inst_results(call)[0]
    }

    /// `value` as `wanted`, bit for bit.
    pub fn cast(&mut self, wanted: Type, value: Value) -> Value {
        if self.builder.func.dfg.value_type(value) == wanted {
            return value;
        }
        self.builder.ins().bitcast(wanted, MemFlags::new(), value)
    }

    /// Cranelift would fold a float constant without flushing denormals, so it never sees one.
    pub fn float_constant(&mut self, bits: u32) -> Value {
        let bits = self.constant(bits);
        self.cast(F32, bits)
    }

    pub fn compare(&mut self, condition: IntCC, value: Value, constant: u32) -> Value {
        let constant = self.constant(constant);
        self.builder.ins().icmp(condition, value, constant)
    }

    pub fn read(&mut self, register: usize, wanted: Type) -> Value {
        let value = match READABLE >> register & 1 {
            0 => self.constant(0),
            _ => self.builder.use_var(self.registers[register]),
        };
        self.cast(wanted, value)
    }

    /// Word `lane` of operand `index`, be that registers, a broadcast or an immediate.
    pub fn operand(
        &mut self,
        instruction: &Instruction,
        index: usize,
        lane: usize,
        wanted: Type,
    ) -> Value {
        let (kind, register) =
            (instruction.form.operands[index].kind, || instruction.register(index));
        let bits = match kind {
            Kind::AWord => return self.read(register(), wanted),
            Kind::ALow | Kind::AHigh => {
                let word = self.read(register(), I32);
                self.permute(&[word], 16, &[usize::from(kind == Kind::AHigh); 2])
            }
            _ if kind.registers() == 0 => self.constant(instruction.values[index]),
            _ => return self.read(register() + lane, wanted),
        };
        self.cast(wanted, bits)
    }

    pub fn word(&mut self, instruction: &Instruction, index: usize) -> Value {
        self.operand(instruction, index, 0, I32)
    }

    /// Makes `value` word `lane` of operand `index` once the group commits.
    pub fn write(&mut self, instruction: &Instruction, index: usize, lane: usize, value: Value) {
        self.writes.push((instruction.register(index) + lane, value));
    }

    /// What the thread holds for `register`.
    pub fn stored(&mut self, register: usize) -> Value {
        let offset = offset_of_register(register);
        self.builder.ins().load(type_of(register), MemFlags::trusted(), self.thread, offset)
    }

    pub fn begin_group(&mut self, pc: u32) {
        if self.unchecked.is_empty() {
            (self.anchor, self.fallback) = (self.side_exit(pc, Exit::Interpret), None);
        }
    }

    /// From here on, a group that is left to the interpreter must not be followed again.
    pub fn count_as_followed(&mut self) {
        (self.anchor.is_followed, self.fallback) = (true, None);
    }

    /// Puts off the check that `value` is finite. Until then the groups can be taken back.
    pub fn defer_check(&mut self, value: Value) {
        if self.anchor.restored.is_empty() {
            let current =
                |register: usize| (register, self.builder.use_var(self.registers[register]));
            self.anchor.restored = members(self.anchor.dirty).map(current).collect();
            self.fallback = None;
        }
        self.unchecked.push(value);
    }

    fn side_exit(&self, pc: u32, exit: Exit) -> SideExit {
        let Emitter { unpaid, dirty, passes, .. } = *self;
        SideExit {
            status: pc | exit as u32,
            unpaid,
            dirty,
            passes,
            restored: Vec::new(),
            is_followed: false,
        }
    }

    pub fn commit(&mut self) {
        for (value, base, offset) in std::mem::take(&mut self.stores) {
            self.builder.ins().store(MemFlags::new().with_notrap(), value, base, offset);
        }
        for (register, value) in std::mem::take(&mut self.writes) {
            if Thread::keeps(register) {
                let value = self.cast(type_of(register), value);
                self.builder.def_var(self.registers[register], value);
                self.dirty |= 1 << register;
                self.windows.get_mut(register).map(Option::take);
            }
        }
    }

    pub fn load_registers(&mut self, set: u32) {
        for register in members(set) {
            let value = self.stored(register);
            self.builder.def_var(self.registers[register], value);
        }
    }

    pub fn store_registers(&mut self, set: u32) {
        for register in members(set) {
            let value = self.builder.use_var(self.registers[register]);
            self.store_field(value, offset_of_register(register) as usize);
        }
    }

    pub fn store_field(&mut self, value: Value, offset: usize) {
        self.builder.ins().store(MemFlags::trusted(), value, self.thread, offset as i32);
    }

    /// Takes the unpaid cycles and `extra` off the budget, and returns what is left.
    pub fn pay(&mut self, extra: i64) -> Value {
        let (budget, owed) =
            (self.builder.use_var(self.budget), std::mem::take(&mut self.unpaid) + extra);
        let owed = self.wide_constant(-owed);
        let left = self.builder.ins().iadd(budget, owed);
        self.builder.def_var(self.budget, left);
        left
    }

    pub fn cold_block(&mut self) -> Block {
        let block = self.builder.create_block();
        self.builder.set_cold_block(block);
        block
    }

    /// A block that leaves at `pc` with the state as it is now.
    pub fn way_out(&mut self, pc: u32, exit: Exit) -> Block {
        let block = self.cold_block();
        self.side_exits.push((block, self.side_exit(pc, exit)));
        block
    }

    /// The block that leaves the current group to the interpreter.
    pub fn fallback(&mut self) -> Block {
        let block = self.fallback.unwrap_or_else(|| {
            let block = self.cold_block();
            self.side_exits.push((block, self.anchor.clone()));
            block
        });
        *self.fallback.insert(block)
    }

    /// Goes to `block` if `condition` holds, and otherwise on.
    pub fn divert(&mut self, condition: Value, block: Block) {
        let next = self.builder.create_block();
        self.builder.ins().brif(condition, block, &[], next, &[]);
        self.builder.seal_block(next);
        self.builder.switch_to_block(next);
    }

    pub fn interpret_if(&mut self, condition: Value) {
        let fallback = self.fallback();
        self.divert(condition, fallback);
    }

    /// Leaves at once with `status`, an address and an [`Exit`].
    pub fn leave(&mut self, status: Value) {
        self.store_registers(self.dirty);
        let (status, budget) = (self.builder.ins().uextend(I64, status), self.pay(0));
        self.builder.ins().return_(&[status, budget]);
    }

    /// Fills the cold blocks. Those that store the same registers share that code.
    pub fn emit_ways_out(&mut self) {
        for (block, SideExit { status, unpaid, dirty, passes, restored, is_followed }) in
            std::mem::take(&mut self.side_exits)
        {
            self.builder.switch_to_block(block);
            for (register, value) in restored {
                self.builder.def_var(self.registers[register], value);
            }
            if is_followed {
                self.note_followed(status & !3, unpaid);
            }
            if let Some(passes) = passes {
                self.store_field(passes, offset_of!(Thread, repeat.count));
            }
            if !self.exits.contains_key(&dirty) {
                let exit = self.cold_block();
                self.builder.append_block_param(exit, I64);
                self.exits.insert(dirty, exit);
            }
            let packed = self.wide_constant(unpaid << 32 | i64::from(status));
            self.builder.ins().jump(self.exits[&dirty], &[packed.into()]);
        }
        for (dirty, exit) in std::mem::take(&mut self.exits) {
            self.builder.switch_to_block(exit);
            let (packed, shift) = (self.builder.block_params(exit)[0], self.wide_constant(32));
            let (unpaid, budget) =
                (self.builder.ins().ushr(packed, shift), self.builder.use_var(self.budget));
            let left = self.builder.ins().isub(budget, unpaid);
            self.builder.def_var(self.budget, left);
            (self.dirty, self.unpaid) = (dirty, 0);
            let status = self.builder.ins().ireduce(I32, packed);
            self.leave(status);
        }
    }
}
