//! Finds the code that one translation covers, as a graph of issue groups.

use crate::heat::Heat;
use crate::watch::Watching;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::ops::Range;
use tremula_isa::access::LINK_REGISTER;
use tremula_isa::lanes::{Function, Lanes, Operation, Term, permutation};
use tremula_isa::memory_map::is_executable;
use tremula_isa::{Context, Instruction, Issue, Op, Traits, csr};
use tremula_tile::{Code, Group, Patches, PlainCsr, Thread};

/// Translation time grows faster than size, so a region ends here.
const MAX_NODES: usize = 6000;
/// In a function of more bytes, only the branches that have been taken are followed.
const LARGE_FUNCTION: u32 = 2000;

/// The registers that can be other than zero.
pub const READABLE: u32 = Thread::WRITABLE | 1 << Thread::WORKER_BASE | 1 << Thread::VERTEX_BASE;

/// A hash of some `words` of code that leaves out their low bits, where addresses are.
pub fn likeness(code: &Code, words: Range<u32>) -> u64 {
    FxBuildHasher
        .hash_one(Vec::from_iter(words.step_by(4).filter_map(|at| Some(code.word(at)? >> 20))))
}

/// Whether translated code has this main instruction. It has every aux instruction.
fn is_translated(main: &Instruction, source: &Source) -> bool {
    use Op::*;
    match main.op() {
        Get if source.context == Context::Worker => main.values[1] == csr::WSR,
        Get | Put if source.context == Context::Supervisor => {
            source.links && plain_csr(main).is_some()
        }
        Ld64a32 | Ldb16b16 | Ldd16a32 | Ldd16a64 | Ldd16b16 | Ldd16v2a32 => false,
        Ld64putcs => source.links && main.values[0] < 64,
        Ld128putcs => source.links && main.values[0] < 64 && main.values[0].is_multiple_of(2),
        op => !op.is_exit() && !op.forms()[0].traits.intersects(Traits::SYSTEM | Traits::EXCHANGE),
    }
}

/// What a supervisor's `get` or `put` reaches.
pub fn plain_csr(main: &Instruction) -> Option<PlainCsr> {
    PlainCsr::of(main.values[usize::from(main.op() == Op::Get)])
}

/// What `aux` does, if it is f32 arithmetic that every translator has inline.
pub fn inline_arithmetic(aux: &Instruction) -> Option<Lanes> {
    use Operation::*;
    let lanes =
        Lanes::of(aux.op()).filter(|one| one.element == tremula_isa::lanes::Element::Single)?;
    let is_inline = match lanes.operation {
        Function(function) => matches!(
            function,
            self::Function::Root | self::Function::Reciprocal | self::Function::ReciprocalRoot
        ),
        // Hosts have no rounding of ties away from zero.
        Integral => aux.values[2] & 7 != 4,
        Accumulate(term) => term != Term::Magnitude,
        Clamp | Classify | Fraction | Convert(_) | PairMax | PairSum | Normal | RandomMask => false,
        _ => true,
    };
    is_inline.then_some(lanes)
}

/// Whether `aux` only moves or combines bits.
pub fn is_bitwise(aux: &Instruction) -> bool {
    use Op::*;
    matches!(aux.op(), Setzi | And | Andc | Or | Not | And64 | Andc64 | Or64 | Not64)
        || permutation(aux.op()).is_some()
}

/// The word of the first operand that an accumulator gains, and the operand and word that this is
/// multiplied by.
pub type Accumulated = (usize, Option<(usize, usize)>);

/// For each accumulator that `count` f32 lanes of `term` add to.
pub fn accumulated(term: Term, count: usize) -> Vec<Accumulated> {
    match term {
        Term::OuterProduct => (0..4).map(|lane| (lane % 2, Some((1, lane / 2)))).collect(),
        Term::Square => (0..count).map(|lane| (lane, Some((0, lane)))).collect(),
        Term::Product => (0..count).map(|lane| (lane, Some((1, lane)))).collect(),
        _ => (0..count).map(|lane| (lane, None)).collect(),
    }
}

/// The code that regions are cut from.
pub struct Source<'a> {
    pub code: &'a Code,
    pub context: Context,
    pub heat: &'a [Heat],
    /// Where tiles may have other code.
    pub patches: &'a Patches,
    /// Whether to take code that has not run yet.
    pub eager: bool,
    /// Whether translations jump straight to each other, so that none need take in other functions.
    /// Such a translator also has the supervisor's instructions that reach what contexts share.
    pub links: bool,
    pub watching: Option<&'a Watching>,
    /// Whether accesses leave footprints.
    pub tracks: bool,
}

/// One issue group.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub pc: u32,
    pub main: Option<Instruction>,
    pub aux: Option<Instruction>,
    pub group: &'a Group,
}

impl Unit<'_> {
    pub fn reads(&self) -> u32 {
        self.main.iter().chain(&self.aux).fold(0, |all, half| all | half.reads())
    }

    pub fn writes(&self) -> u32 {
        self.main.iter().chain(&self.aux).fold(0, |all, half| all | half.writes())
    }

    pub fn next(&self) -> u32 {
        self.pc + u32::from(self.group.size)
    }
}

impl<'a> Source<'a> {
    /// The group at `pc`, unless it is left to the interpreter.
    pub fn unit(&self, pc: u32) -> Option<Unit<'a>> {
        let group = self.code.group(pc, self.context)?.as_ref().ok()?;
        let [main, aux] = self.code.issue(pc, self.context)?.halves();
        let usable = |main: Instruction| {
            is_translated(&main, self)
                && main.target().is_none_or(|target| self.code.index(target).is_some())
        };
        // What it costs to land in a patch is not known, and a call lands after itself.
        let reached =
            [pc, pc + u32::from(group.size)].into_iter().chain(main.and_then(|m| m.target()));
        let is_intact = reached.into_iter().all(|pc| !self.is_patched(pc));
        (is_intact && main.is_none_or(usable)).then_some(Unit { pc, main, aux, group })
    }

    fn is_patched(&self, pc: u32) -> bool {
        self.patches.affect(pc, self.context)
    }

    /// The body of the `rpt` in `unit`, if all of it can be translated.
    pub fn body(&self, unit: &Unit, rpt: &Instruction) -> Option<Vec<Unit<'a>>> {
        let body = unit.next()..unit.next() + 8 * (rpt.values[1] + 1);
        let repeatable = |unit: &Unit| {
            [unit.main, unit.aux].iter().all(|half| half.is_some_and(|h| h.form.is_repeatable()))
        };
        let units = body.clone().step_by(8).map(|pc| self.unit(pc).filter(repeatable));
        units
            .collect::<Option<_>>()
            .filter(|_| body.start.is_multiple_of(8) && is_executable(body.end))
    }

    /// The group at `pc`, unless it or the loop that it starts is left to the interpreter.
    pub fn translatable(&self, pc: u32) -> Option<Unit<'a>> {
        let rpt = |unit: &Unit| unit.main.filter(|main| main.op() == Op::Rpt);
        self.unit(pc).filter(|unit| rpt(unit).is_none_or(|rpt| self.body(unit, &rpt).is_some()))
    }

    /// What it costs to arrive at `pc` by a jump.
    pub fn landing(&self, pc: u32) -> i64 {
        self.code
            .group(pc, self.context)
            .and_then(|group| group.as_ref().ok())
            .map_or(0, |group| group.landing.into())
    }

    fn heat_at(&self, pc: u32, holds: fn(&Heat) -> bool) -> bool {
        self.code.index(pc).is_some_and(|index| holds(&self.heat[index]))
    }
}

/// Where control goes next: an address, and its node if the region has one.
#[derive(Clone, Copy)]
pub struct Edge {
    pub pc: u32,
    pub node: Option<usize>,
}

pub enum Flow<'a> {
    /// Left to the interpreter.
    Interpret,
    Next(Edge),
    Jump(Edge),
    Branch {
        taken: Edge,
        next: Edge,
    },
    /// A call made on the host's stack.
    Call {
        target: u32,
        next: Edge,
    },
    /// A jump to a register, which may lead to [`Region::indirect_targets`].
    Indirect,
    /// A jump to a register that leaves the function.
    Leave,
    Repeat {
        body: Vec<Unit<'a>>,
        next: Edge,
    },
}

pub struct Node<'a> {
    pub pc: u32,
    /// `None` for what is left to the interpreter.
    pub unit: Option<Unit<'a>>,
    pub flow: Flow<'a>,
}

pub struct Region<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The nodes at which the translation can be entered.
    pub entry_points: Vec<usize>,
    pub indirect_targets: Vec<usize>,
}

struct Search<'a, 'b> {
    source: &'b Source<'a>,
    function: Range<u32>,
    /// The address of each node, and the reverse.
    addresses: Vec<u32>,
    indices: FxHashMap<u32, usize>,
    entry_points: Vec<usize>,
    indirect_targets: Option<Vec<usize>>,
}

impl<'a> Region<'a> {
    /// The region for `function`, with an entry point at `hot`.
    pub fn discover(source: &Source<'a>, function: Range<u32>, hot: u32) -> Region<'a> {
        let wanted = function.clone().step_by(4).filter(|pc| source.heat_at(*pc, Heat::is_wanted));
        let starts = [function.start, hot].into_iter().chain(wanted);
        let (addresses, indices, entry_points, indirect_targets) = Default::default();
        let mut search =
            Search { source, function, addresses, indices, entry_points, indirect_targets };
        starts.for_each(|pc| _ = search.entry_point(pc));
        let mut nodes = Vec::new();
        while let Some(&pc) = search.addresses.get(nodes.len()) {
            let unit = source.translatable(pc);
            let flow = match &unit {
                Some(unit) => search.flow(unit),
                None => search.after_interpreting(pc),
            };
            nodes.push(Node { pc, unit, flow });
        }
        let mut listed = FxHashSet::default();
        search.entry_points.retain(|&node| nodes[node].unit.is_some() && listed.insert(node));
        Region {
            nodes,
            entry_points: search.entry_points,
            indirect_targets: search.indirect_targets.unwrap_or_default(),
        }
    }

    /// The groups that run straight on from `node`, itself first, through nodes that are `passable`.
    pub fn straight_from(
        &self,
        node: usize,
        passable: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = &Unit<'a>> {
        let following = move |&node: &usize| match self.nodes[node].flow {
            Flow::Next(next) | Flow::Branch { next, .. } => {
                next.node.filter(|next| passable(*next))
            }
            _ => None,
        };
        std::iter::successors(Some(node), following)
            .map_while(|node| self.nodes[node].unit.as_ref())
    }

    /// The nodes that `node` passes control to with its registers still in the host's.
    pub fn successors(&self, node: usize) -> impl Iterator<Item = usize> {
        let (edges, indirect) = match self.nodes[node].flow {
            Flow::Next(edge) | Flow::Jump(edge) | Flow::Repeat { next: edge, .. } => {
                ([edge.node, None], &[][..])
            }
            Flow::Branch { taken, next } => ([taken.node, next.node], &[][..]),
            Flow::Indirect => ([None; 2], &self.indirect_targets[..]),
            Flow::Interpret | Flow::Call { .. } | Flow::Leave => ([None; 2], &[][..]),
        };
        edges.into_iter().flatten().chain(indirect.iter().copied())
    }
}

impl<'a> Search<'a, '_> {
    fn edge(&mut self, pc: u32) -> Edge {
        if self.addresses.len() < MAX_NODES && self.source.code.index(pc).is_some() {
            self.indices.entry(pc).or_insert_with(|| {
                self.addresses.push(pc);
                self.addresses.len() - 1
            });
        }
        Edge { pc, node: self.indices.get(&pc).copied() }
    }

    /// An edge to a place at which a context may come back after it has left or yielded.
    fn entry_point(&mut self, pc: u32) -> Edge {
        let edge = self.edge(pc);
        self.entry_points.extend(edge.node);
        edge
    }

    fn after_interpreting(&mut self, pc: u32) -> Flow<'a> {
        let Source { code, context, .. } = self.source;
        let next = match code.issue(pc, *context) {
            Some(Issue::Solo(exit)) if exit.op().is_exit() => None,
            Some(issue @ (Issue::Solo(main) | Issue::Bundle(main, _))) if main.op() == Op::Rpt => {
                Some(pc + issue.size() + 8 * (main.values[1] + 1))
            }
            issue => issue.map(|issue| pc + issue.size()),
        };
        next.inspect(|next| _ = self.entry_point(*next));
        Flow::Interpret
    }

    fn flow(&mut self, unit: &Unit) -> Flow<'a> {
        let Some(main) = unit.main else { return Flow::Next(self.edge(unit.next())) };
        match (main.op(), main.target()) {
            (Op::Call, Some(target)) => Flow::Call { target, next: self.entry_point(unit.next()) },
            (Op::Bri, Some(target)) => Flow::Jump(self.branch(unit.pc, target)),
            (_, Some(target)) => {
                Flow::Branch { taken: self.branch(unit.pc, target), next: self.edge(unit.next()) }
            }
            (Op::Br, _) if main.register(0) == LINK_REGISTER => Flow::Leave,
            (Op::Br, _) => self.indirect(),
            (Op::Rpt, _) => {
                let body = self.source.body(unit, &main).expect("the node is translatable");
                Flow::Repeat { next: self.edge(unit.next() + 8 * body.len() as u32), body }
            }
            _ => Flow::Next(self.edge(unit.next())),
        }
    }

    fn branch(&mut self, from: u32, target: u32) -> Edge {
        let stays_near =
            self.function.len() <= LARGE_FUNCTION as usize && self.function.contains(&target);
        let is_other =
            self.source.links && self.function.len() > 4 && !self.function.contains(&target);
        let is_likely =
            self.source.eager || stays_near || self.source.heat_at(target, Heat::is_seen);
        if is_other || !is_likely {
            Edge { pc: target, node: self.indices.get(&target).copied() }
        } else if target <= from {
            self.entry_point(target)
        } else {
            self.edge(target)
        }
    }

    /// The targets are the places in the function that were jumped to, but for returns from calls.
    fn indirect(&mut self) -> Flow<'a> {
        if self.indirect_targets.is_none() {
            let source = self.source;
            let follows_call = |pc: u32| {
                source
                    .unit(pc - 4)
                    .and_then(|unit| unit.main)
                    .is_some_and(|main| main.op() == Op::Call)
            };
            let targets = self
                .function
                .clone()
                .step_by(4)
                .filter(|pc| source.heat_at(*pc, Heat::is_resumable) && !follows_call(*pc))
                .filter(|pc| !source.is_patched(*pc));
            self.indirect_targets =
                Some(targets.filter_map(|pc| self.entry_point(pc).node).collect());
        }
        Flow::Indirect
    }
}
