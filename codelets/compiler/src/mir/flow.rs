//! The shape of a function's control flow: order, dominators and loops.

use super::{Function, Op};

pub struct Flow {
    /// The blocks that can run, each before its successors except along back edges.
    pub order: Vec<usize>,
    pub predecessors: Vec<Vec<usize>>,
    /// The immediate dominator. The entry has itself.
    pub dominator: Vec<usize>,
    /// Outer loops come before those inside them.
    pub loops: Vec<Loop>,
    /// The innermost loop around each block.
    pub loop_of: Vec<Option<usize>>,
    position: Vec<usize>,
}

pub struct Loop {
    pub header: usize,
    /// In the order of the flow, with those of inner loops.
    pub blocks: Vec<usize>,
    pub latches: Vec<usize>,
    /// The only block that leads into it, if there is just one.
    pub entry: Option<usize>,
    pub parent: Option<usize>,
    pub depth: u32,
    pub has_call: bool,
}

/// The nodes that node 0 reaches. A node's first successor comes as early as it can.
pub fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut seen = vec![false; successors.len()];
    let (mut order, mut stack) = (Vec::new(), vec![(0, successors[0].iter().rev())]);
    seen[0] = true;
    while let Some((node, rest)) = stack.last_mut() {
        match rest.find(|&&next| !seen[next]) {
            Some(&next) => {
                seen[next] = true;
                stack.push((next, successors[next].iter().rev()));
            }
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Flow {
    pub fn new(function: &Function) -> Flow {
        let count = function.blocks.len();
        let successors: Vec<_> = function.blocks.iter().map(|b| b.successors.clone()).collect();
        let mut flow = Flow {
            order: reverse_postorder(&successors),
            predecessors: vec![Vec::new(); count],
            dominator: vec![0; count],
            loops: Vec::new(),
            loop_of: vec![None; count],
            position: vec![0; count],
        };
        for (position, &block) in flow.order.iter().enumerate() {
            flow.position[block] = position;
            for &successor in &successors[block] {
                if flow.predecessors[successor].last() != Some(&block) {
                    flow.predecessors[successor].push(block);
                }
            }
        }
        flow.find_dominators();
        flow.find_loops(function);
        flow
    }

    /// The iteration of Cooper, Harvey and Kennedy.
    fn find_dominators(&mut self) {
        let mut done = vec![false; self.dominator.len()];
        done[0] = true;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known = self.predecessors[block].iter().copied().filter(|&from| done[from]);
                let dominator = known.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(0);
                changed |= !done[block] || self.dominator[block] != dominator;
                (self.dominator[block], done[block]) = (dominator, true);
            }
        }
    }

    pub fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let later = if self.position[a] > self.position[b] { &mut a } else { &mut b };
            *later = self.dominator[*later];
        }
        a
    }

    pub fn is_before(&self, first: usize, second: usize) -> bool {
        self.position[first] < self.position[second]
    }

    pub fn dominates(&self, above: usize, mut block: usize) -> bool {
        while self.position[block] > self.position[above] {
            block = self.dominator[block];
        }
        block == above
    }

    fn find_loops(&mut self, function: &Function) {
        for &header in &self.order {
            let (latches, entries): (Vec<usize>, Vec<usize>) =
                self.predecessors[header].iter().partition(|&&from| self.dominates(header, from));
            if latches.is_empty() {
                continue;
            }
            let (parent, this) = (self.loop_of[header], Some(self.loops.len()));
            self.loop_of[header] = this;
            let (mut blocks, mut work) = (vec![header], latches.clone());
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut self.loop_of[block], this) != this {
                    blocks.push(block);
                    work.extend(&self.predecessors[block]);
                }
            }
            blocks.sort_by_key(|&block| self.position[block]);
            let has_call =
                blocks.iter().any(|&b| function.blocks[b].insts.iter().any(|i| i.is_call()));
            let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
            let entry = if let [only] = entries[..] { Some(only) } else { None };
            let entry = entry.filter(|&entry| {
                !matches!(
                    function.blocks[entry].terminator().op,
                    Op::IndirectJump | Op::Assembly(_)
                )
            });
            self.loops.push(Loop { header, blocks, latches, entry, parent, depth, has_call });
        }
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        std::iter::successors(self.loop_of[block], |&inner| self.loops[inner].parent)
            .map(|index| &self.loops[index])
    }

    pub fn contains(&self, outer: &Loop, block: usize) -> bool {
        self.loops_around(block).any(|around| around.header == outer.header)
    }

    pub fn depth(&self, block: usize) -> u32 {
        self.loop_of[block].map_or(0, |index| self.loops[index].depth)
    }

    /// A guess at how often a block runs for each call.
    pub fn frequency(&self, block: usize) -> f32 {
        8f32.powi(self.depth(block).min(6) as i32)
    }
}
