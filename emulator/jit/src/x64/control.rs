//! The flow of control through a region, whose nodes keep the guest's order.
//!
//! A guest call is a host call whose return address is dropped, and a return is a host return to
//! what the table gives. That is the entry just after the call, so the host predicts it, and yet
//! no guest state is on its stack.

use super::emit;
use super::emitter::{Condition, Emitter, Facts, target};
use super::frame::{LANDING_BYTES, RAX, RCX, TABLE, home};
use crate::abi::{EXITED, Exit};
use crate::bounds::reach;
use crate::region::{Edge, Flow, Region, Source, Unit};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tremula_isa::memory_map::BASE;
use tremula_isa::{Instruction, Issue, Op};

struct Walker<'a, 'b> {
    emitter: &'b mut Emitter<'a>,
    region: &'a Region<'a>,
    labels: Vec<DynamicLabel>,
    /// Where a jump back to each node lands, which is after any try at widening its loop.
    heads: Vec<DynamicLabel>,
    /// What holds on all the ways to each node that have been emitted.
    arrivals: Vec<Option<Facts>>,
}

/// Emits `region`, and returns the offset of each of its entry points.
pub fn walk<'a>(emitter: &mut Emitter<'a>, region: &'a Region<'a>) -> Vec<usize> {
    let labels: Vec<_> = region.nodes.iter().map(|_| emitter.label()).collect();
    let (heads, arrivals) = (labels.clone(), vec![None; region.nodes.len()]);
    let mut walker = Walker { emitter, region, labels, heads, arrivals };
    let mut entries = vec![None; region.nodes.len()];
    region.entry_points.iter().for_each(|&node| entries[node] = Some(0));
    // Nothing is known where code that comes later may arrive.
    let behind = region.nodes.iter().filter_map(|node| match node.flow {
        Flow::Jump(edge) | Flow::Branch { taken: edge, .. } if edge.pc <= node.pc => edge.node,
        _ => None,
    });
    for node in behind.chain(region.entry_points.iter().copied()) {
        walker.arrivals[node] = Some(Facts::default());
    }

    let mut order: Vec<usize> = (0..region.nodes.len()).collect();
    order.sort_unstable_by_key(|&node| region.nodes[node].pc);
    let (mut falling, mut fallen_into) = (None, Vec::new());
    for node in order {
        let Some(known) = walker.arrivals[node] else { continue };
        match falling {
            Some(next) if next == node => fallen_into.extend(entries[node].map(|_| node)),
            _ => {
                falling.inspect(|next| walker.jump(*next));
                entries[node] = entries[node].map(|_| walker.entry_point(node));
            }
        }
        walker.emitter.known = known;
        falling = walker.node(node);
    }
    falling.inspect(|next| walker.jump(*next));
    for node in fallen_into {
        entries[node] = Some(walker.entry_point(node));
        walker.jump(node);
    }
    region.entry_points.iter().map(|&node| entries[node].expect("it was marked")).collect()
}

impl<'a> Walker<'a, '_> {
    /// Starts an entry, and returns its offset.
    fn entry_point(&mut self, node: usize) -> usize {
        let landing = self.emitter.source.landing(self.region.nodes[node].pc) as i8;
        let code = &mut self.emitter.code;
        let start = code.offset().0;
        emit!(code; sub r14, BYTE landing; jle ->spent);
        assert_eq!(code.offset().0 - start, LANDING_BYTES);
        start
    }

    fn jump(&mut self, node: usize) {
        emit!(self.emitter.code; jmp =>self.labels[node]);
    }

    /// Emits one node. Returns the one that it goes on to, if the jump there is still to be made.
    fn node(&mut self, index: usize) -> Option<usize> {
        let node = &self.region.nodes[index];
        emit!(self.emitter.code; =>self.labels[index]);
        if let Some((head, after)) = self.emitter.widen_counted(self.region, index) {
            let known = self.emitter.known;
            self.go(after).inspect(|next| self.jump(*next));
            self.emitter.known = known;
            emit!(self.emitter.code; =>head);
            self.heads[index] = head;
        }
        self.emitter.begin_group(node.pc);
        let Some(unit) = &node.unit else {
            self.leave(node.pc);
            return None;
        };
        match &node.flow {
            Flow::Repeat { body, .. } => self.emitter.repeat(unit, body),
            _ => self.emitter.unit(unit, reach(self.region.straight_from(index, |_| true))),
        }
        let main = || unit.main.expect("it is a main instruction");
        match node.flow {
            Flow::Interpret => unreachable!("such a node has no unit"),
            Flow::Next(next) | Flow::Repeat { next, .. } => return self.go(next),
            Flow::Jump(edge) if edge.pc <= node.pc => self.go_back(edge),
            Flow::Jump(edge) => {
                self.emitter.known.unpaid += self.landing(edge);
                return self.go(edge);
            }
            Flow::Branch { taken, next } => {
                let condition = self.condition(&main());
                match taken.pc <= node.pc {
                    true => self.branch_back(condition, taken),
                    false => self.branch_forward(condition, taken),
                }
                return self.go(next);
            }
            Flow::Call { target, .. } => {
                self.emitter.find_entry(target);
                emit!(self.emitter.code; add rsp, BYTE 8; call rax);
            }
            Flow::Indirect | Flow::Leave => self.jump_indirectly(unit, &main()),
        }
        None
    }

    /// Leaves the group at `pc` to the interpreter, unless it is a worker's exit.
    fn leave(&mut self, pc: u32) {
        let Source { code, context, .. } = self.emitter.source;
        let exit = match (code.issue(pc, *context), code.group(pc, *context)) {
            (Some(Issue::Solo(only)), Some(Ok(group))) if only.op().is_exit() => {
                Some((only, group))
            }
            _ => None,
        };
        let Some((exit, group)) = exit.filter(|_| !self.emitter.stepwise) else {
            let fallback = self.emitter.fallback();
            return emit!(self.emitter.code; jmp =>fallback);
        };
        let (succeeds, status) = (self.condition(&exit), (pc + 4) | EXITED as u32);
        let (failure, emitter) = (self.emitter.label(), &mut *self.emitter);
        emitter.charge(emitter.known.unpaid + i32::from(group.cycles));
        emit!(emitter.code; mov ecx, status as i32);
        emitter.jump_if(!succeeds, failure);
        emit!(emitter.code; or ecx, (EXITED << 1) as i32; =>failure; jmp ->leave);
    }

    fn landing(&self, edge: Edge) -> i32 {
        self.emitter.source.landing(edge.pc) as i32
    }

    fn jump_indirectly(&mut self, unit: &Unit, br: &Instruction) {
        let emitter = &mut *self.emitter;
        emitter.load(RCX, home(br.register(0)));
        emitter.charge(emitter.known.unpaid);
        emit!(emitter.code; shl eax, 3; add rax, [BYTE rsp + TABLE]);
        if br.register(0) == tremula_isa::access::LINK_REGISTER {
            emit!(emitter.code; push QWORD [rax]; ret);
        } else if emitter.known.link == Some(unit.next()) {
            emit!(emitter.code; add rsp, BYTE 8; call QWORD [rax]);
        } else {
            emit!(emitter.code; jmp QWORD [rax]);
        }
    }

    /// When `branch` is taken, or an exit succeeds.
    fn condition(&mut self, branch: &Instruction) -> Condition {
        let (emitter, register) = (&mut *self.emitter, branch.register(0));
        let is_not_zero = match (branch.op(), emitter.known.flags) {
            (Op::Brz | Op::Brnz, Some((known, condition))) if known == register => condition,
            (Op::Brnzdec, _) => {
                emitter.load(target(register), home(register));
                emit!(emitter.code; sub Rd(target(register)), BYTE 1);
                emitter.write(register, target(register));
                emitter.known.flags = None;
                !Condition::BELOW
            }
            _ => {
                let tested = emitter.held(home(register), RAX);
                emit!(emitter.code; test Rd(tested), Rd(tested));
                emitter.known.flags = Some((register, !Condition::EQUAL));
                !Condition::EQUAL
            }
        };
        match branch.op() {
            Op::Brz | Op::Exitz => !is_not_zero,
            Op::Brneg | Op::Exitneg => Condition::SIGN,
            Op::Brpos | Op::Exitpos => !Condition::SIGN,
            _ => is_not_zero,
        }
    }

    /// Makes what is known fit `node`, as if `extra` cycles more had passed. Keeps the flags.
    fn join(&mut self, node: usize, extra: i32) {
        let known = Facts { unpaid: self.emitter.known.unpaid + extra, ..self.emitter.known };
        let arrival = self.arrivals[node].get_or_insert(known);
        let due = known.unpaid - arrival.unpaid;
        for (window, own) in arrival.windows.iter_mut().zip(known.windows) {
            *window = window.zip(own).and_then(|(one, other)| one.shared_with(other));
        }
        arrival.flags = arrival.flags.filter(|_| arrival.flags == known.flags);
        arrival.link = arrival.link.filter(|_| arrival.link == known.link);
        self.emitter.charge(due);
        self.emitter.known.unpaid -= due;
    }

    fn go(&mut self, edge: Edge) -> Option<usize> {
        match edge.node {
            Some(node) => self.join(node, 0),
            None => self.emitter.continue_at(edge.pc),
        }
        edge.node
    }

    fn branch_forward(&mut self, condition: Condition, taken: Edge) {
        let (landing, known) = (self.landing(taken), self.emitter.known);
        let label = match taken.node {
            Some(node) => {
                self.join(node, landing);
                self.labels[node]
            }
            None => self.emitter.cold(move |emitter| {
                emitter.known.unpaid = known.unpaid + landing;
                emitter.continue_at(taken.pc);
            }),
        };
        self.emitter.jump_if(condition, label);
    }

    fn branch_back(&mut self, condition: Condition, taken: Edge) {
        let next = self.emitter.label();
        self.emitter.jump_if(!condition, next);
        self.go_back(taken);
        emit!(self.emitter.code; =>next);
    }

    /// A jump that yields if the budget is spent.
    fn go_back(&mut self, edge: Edge) {
        let Some(node) = edge.node else {
            self.emitter.find_entry(edge.pc);
            return emit!(self.emitter.code; jmp rax);
        };
        emit!(self.emitter.code
            ; sub r14, self.emitter.known.unpaid + self.emitter.source.landing(edge.pc) as i32
            ; jg =>self.heads[node]
            ; mov ecx, (edge.pc | Exit::Yield as u32) as i32; jmp ->leave
        );
    }
}

impl Emitter<'_> {
    /// Pays what is due, and puts `pc`, a word of the code, in `ecx` and its entry in `rax`.
    fn find_entry(&mut self, pc: u32) {
        self.charge(self.known.unpaid);
        emit!(self.code
            ; mov ecx, pc as i32
            ; mov rax, [BYTE rsp + TABLE]; mov rax, [rax + 2 * (pc - BASE) as i32]
        );
    }

    /// Goes on in another translation, with no landing and no yield.
    fn continue_at(&mut self, pc: u32) {
        if self.source.code.index(pc).is_some() {
            self.find_entry(pc);
            emit!(self.code; add rax, BYTE LANDING_BYTES as i8; jmp rax);
        } else {
            self.charge(self.known.unpaid);
            emit!(self.code; mov ecx, (pc | Exit::Continue as u32) as i32; jmp ->leave);
        }
    }
}
