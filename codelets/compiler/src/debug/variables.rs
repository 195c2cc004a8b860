//! Where the variables of the source are.
//!
//! Optimised code keeps no trace of assignments, only values. So a variable is said to be in a register
//! while that holds one of its values for a later instruction. Where that could show a value that the
//! variable has lost, nothing is said.

use crate::bundle::bundles;
use crate::finish::Finished;
use crate::ir::metadata::Metadata;
use crate::ir::{self, Given};
use crate::mir::{Arg, Function, Inst, Op, Reg};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// The node of a variable, and the location of the call if its function was inlined.
type Key = (u32, Option<u32>);

/// Some variables, by index, each with the register that holds it and what to add to that.
pub type Held = Vec<(usize, (Reg, i32))>;

#[derive(Clone, Copy)]
pub enum Home {
    /// So many bytes into a slot of the frame.
    Slot(u32, i32),
    Constant(i64),
    /// A register that never changes.
    Fixed(Reg),
    /// Various registers hold it, or its address.
    Registers {
        is_address: bool,
    },
}

/// A variable, how much to prefer this of its values, and a register.
type Holding = (usize, usize, Reg);

/// What is known of an instruction from before it had real registers.
struct Operands {
    op: Op,
    /// Positions among its arguments, each with a variable and a preference.
    reads: Vec<(usize, (usize, usize))>,
    /// Likewise among its results, for variables that have only one value.
    writes: Vec<(usize, (usize, usize))>,
}

#[derive(Default)]
pub struct Variables {
    homes: FxHashMap<Key, (usize, Home)>,
    /// For each virtual register, the variables that it is a value of, each with a preference.
    values: FxHashMap<Reg, Vec<(usize, usize)>>,
    /// By variable and preference, for those values that differ from their register.
    addends: FxHashMap<(usize, usize), i32>,
    constant: FxHashSet<usize>,
    /// By [`Inst::origin`].
    operands: Vec<Operands>,
}

impl Variables {
    /// `values` has, for each assignment of `source`, what it has become in `function`, which is still in SSA form.
    pub fn new(
        metadata: &Metadata,
        source: &ir::Function,
        values: &[Option<Arg>],
        function: &Function,
    ) -> Variables {
        let mut all: BTreeMap<Key, Vec<(Given, Option<Arg>)>> = BTreeMap::new();
        for (assignment, value) in source.assignments.iter().zip(values) {
            let call = metadata.node(assignment.at).and_then(|at| at.reference("inlinedAt"));
            let own = all.entry((assignment.variable, call)).or_default();
            own.extend(Some((assignment.given, *value)).filter(|new| own.last() != Some(new)));
        }
        let phis = FxHashSet::from_iter(
            function.blocks.iter().flat_map(|b| &b.phis).map(|phi| phi.result),
        );
        let (mut variables, kept) = (Variables::default(), function.homes());
        let register = |value: Option<Arg>| {
            value?.reg().filter(|reg| reg.is_virtual() && kept[reg.index()].is_some())
        };
        for (index, (key, own)) in all.into_iter().enumerate() {
            let home = match own[..] {
                [(Given::Address(_), Some(Arg::Slot(slot, bytes))), ..] => Home::Slot(slot, bytes),
                [(Given::Constant(bits), _)] => Home::Constant(bits),
                [(Given::Value(_), Some(Arg::Reg(reg)))] if reg.is_constant() => Home::Fixed(reg),
                _ => Home::Registers { is_address: matches!(own[0].0, Given::Address(_)) },
            };
            variables.homes.insert(key, (index, home));
            variables.constant.extend((own.len() == 1).then_some(index));
            let Home::Registers { is_address } = home else { continue };
            // Its first value may outlive it, as the start of a loop does, but a phi of it hardly can.
            let is_offset = |given: &Given| matches!(given, Given::Offset(..));
            let is_followed = own[1..].iter().all(|one| register(one.1).is_some())
                && !own.iter().any(|one| is_offset(&one.0));
            for (order, (given, value)) in own.iter().enumerate().rev() {
                if let Some(reg) = register(*value)
                    && matches!(given, Given::Address(_)) == is_address
                    && (is_followed || phis.contains(&reg))
                    // A counter's second offset is that of the next pass.
                    && !(is_offset(given) && own[..order].iter().any(|one| one.1 == *value))
                {
                    let rank = own.len() - order + if phis.contains(&reg) { 0 } else { own.len() };
                    variables.values.entry(reg).or_default().push((index, rank));
                    if let Given::Offset(_, addend) = *given {
                        variables.addends.insert((index, rank), addend);
                    }
                }
            }
        }
        variables
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.homes.keys().copied()
    }

    pub fn home(&self, key: Key) -> Option<(usize, Home)> {
        self.homes.get(&key).copied()
    }

    /// Follows the values from `original` into `allocated`, whose origins then count in the whole function.
    pub fn follow(&mut self, original: &Function, allocated: &mut Function) {
        if self.values.is_empty() {
            return;
        }
        let of = |(position, reg): (usize, Reg)| {
            self.values.get(&reg).into_iter().flatten().map(move |one| (position, *one))
        };
        for (before, block) in original.blocks.iter().zip(&mut allocated.blocks) {
            for inst in &mut block.insts {
                let Some(own) = inst.origin.and_then(|origin| before.insts.get(origin as usize))
                else {
                    continue;
                };
                // A tied operand has its result's name while it still holds something else.
                let args =
                    own.args.iter().enumerate().filter_map(|(at, arg)| Some((at, arg.reg()?)));
                let reads = args.filter(|arg| !own.results.contains(&arg.1)).flat_map(of).collect();
                let results = own.results.iter().copied().enumerate().flat_map(of);
                let writes = results
                    .filter(|one| own.op != Op::Copy && self.constant.contains(&one.1.0))
                    .collect();
                inst.origin = Some(self.operands.len() as u32);
                self.operands.push(Operands { op: own.op.clone(), reads, writes });
            }
        }
    }

    /// What `inst` reads, and what it writes.
    fn holdings(&self, inst: &Inst) -> [Vec<Holding>; 2] {
        let own = inst.origin.and_then(|origin| self.operands.get(origin as usize));
        let Some(own) = own.filter(|own| own.op == inst.op) else { return Default::default() };
        let read = |&(at, (variable, rank)): &(usize, (usize, usize))| {
            Some((variable, rank, inst.args.get(at)?.reg()?))
        };
        let written = |&(at, (variable, rank)): &(usize, (usize, usize))| {
            Some((variable, rank, *inst.results.get(at)?))
        };
        // The zero of `$m15` has the number of `$a0` in DWARF.
        let has_number = |holding: &Holding| holding.2 != Reg::ZERO;
        [
            own.reads.iter().filter_map(read).filter(has_number).collect(),
            own.writes.iter().filter_map(written).collect(),
        ]
    }

    /// What is live before each instruction of a block, and after the last.
    fn live(&self, insts: &[Inst], end: BTreeSet<Holding>) -> Vec<BTreeSet<Holding>> {
        let mut all = vec![end];
        for inst in insts.iter().rev() {
            let kept =
                all[all.len() - 1].iter().filter(|one| one.2.units() & inst.written_units() == 0);
            let [reads, _] = self.holdings(inst);
            all.push(kept.copied().chain(reads).collect());
        }
        all.reverse();
        all
    }

    /// For each block, what is held before each of its bundles and before its last instruction.
    pub fn held(&self, Finished { function, order, .. }: &Finished) -> Vec<Vec<Held>> {
        if self.values.is_empty() {
            return Vec::new();
        }
        let mut starts = vec![BTreeSet::new(); function.blocks.len()];
        let live = |block: usize, starts: &[BTreeSet<Holding>]| {
            let own = &function.blocks[block];
            self.live(
                &own.insts,
                own.successors.iter().flat_map(|next| &starts[*next]).copied().collect(),
            )
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().rev() {
                let start = live(block, &starts).swap_remove(0);
                changed |= start != starts[block];
                starts[block] = start;
            }
        }
        let of_block = |(block, own): (usize, &crate::mir::Block)| {
            // A variable that has only one value still has it after its last use.
            let (mut lasting, mut before) = (BTreeSet::new(), Vec::new());
            for (inst, live) in own.insts.iter().zip(live(block, &starts)) {
                lasting.extend(live.iter().filter(|one| self.constant.contains(&one.0)));
                let addend = |one: &Holding| *self.addends.get(&(one.0, one.1)).unwrap_or(&0);
                let mut held =
                    Vec::from_iter(live.union(&lasting).map(|one| (one.0, (one.2, addend(one)))));
                held.dedup_by_key(|one| one.0);
                before.push(held);
                lasting.retain(|one| one.2.units() & inst.written_units() == 0);
                let [_, writes] = self.holdings(inst);
                lasting.extend(writes);
            }
            let firsts = bundles(&own.insts, function.goal)
                .into_iter()
                .filter_map(|b| b.main.into_iter().chain(b.aux).min());
            firsts
                .chain(own.insts.len().checked_sub(1))
                .map(|first| std::mem::take(&mut before[first]))
                .collect()
        };
        function.blocks.iter().enumerate().map(of_block).collect()
    }
}
