//! Grows a bundle of like instructions into a tree, through their operands, and prices it.

use super::block::{Block, locals_read};
use super::costs;
use crate::ir::{Cast, FloatArithmetic, Operation, Type, Value};

const MAX_DEPTH: u32 = 12;

/// Instructions that become the lanes of one.
pub struct Bundle {
    pub positions: Vec<usize>,
    /// For each lane, whether its two operands change places.
    pub swapped: Vec<bool>,
}

pub struct Tree<'a> {
    block: &'a Block<'a>,
    pub bundles: Vec<Bundle>,
    /// What the vectors cost, less what the scalars did.
    cost: i32,
    /// How many operands have to be put together from different values.
    gathers: usize,
}

/// The operands that are lanes of a vector, if it is a kind of instruction that is packed.
pub fn lane_operands(operation: &Operation) -> Option<Vec<&Value>> {
    let is_float = |ty: &Type| matches!(ty, Type::Half | Type::Float);
    let (operands, ty) = match operation {
        Operation::Load { ty, .. } => (Vec::new(), ty),
        Operation::Float { op: FloatArithmetic::Rem, .. } => return None,
        Operation::Float { left, right, .. } => (vec![left, right], &left.ty),
        Operation::Cast { cast: Cast::Float, value, to } if is_float(to) => {
            (vec![value], &value.ty)
        }
        Operation::Store { value, .. } | Operation::Negate(value) => (vec![value], &value.ty),
        _ => return None,
    };
    is_float(ty).then_some(operands)
}

impl<'a> Tree<'a> {
    /// The bundle alone, whatever it costs.
    pub fn single(block: &'a Block<'a>, positions: Vec<usize>) -> Tree<'a> {
        let bundle = Bundle { swapped: vec![false; positions.len()], positions };
        Tree { block, bundles: vec![bundle], cost: 0, gathers: 0 }
    }

    /// The tree above some instructions, if it saves anything. `reads` counts each value's readers.
    /// Roots that are `inserted` into a vector save that, and the extraction for it.
    pub fn grow(
        block: &'a Block<'a>,
        roots: &[usize],
        inserted: bool,
        reads: &[u32],
    ) -> Option<Tree<'a>> {
        let cost = if inserted { -2 * roots.len() as i32 } else { 0 };
        let mut tree = Tree { block, bundles: Vec::new(), cost, gathers: 0 };
        tree.pack(roots, 0)?;
        let members = || tree.bundles.iter().flat_map(|bundle| &bundle.positions);
        let inside: Vec<usize> =
            members().flat_map(|&n| locals_read(&block.instructions[n])).collect();
        let is_extracted = |&local: &usize| {
            inside.iter().filter(|&&read| read == local).count() < reads[local] as usize
        };
        let results = members().filter_map(|&n| block.instructions[n].result);
        let cost = tree.cost + results.filter(is_extracted).count() as i32;
        let is_tiny = tree.bundles.len() == 1 && tree.gathers > 0;
        (cost < 0 && !is_tiny).then_some(tree)
    }

    fn operation(&self, position: usize) -> &'a Operation {
        &self.block.instructions[position].operation
    }

    /// Whether two instructions could be neighbouring lanes.
    fn follows(&self, first: usize, second: usize) -> bool {
        match (self.operation(first), self.operation(second)) {
            (Operation::Float { op, left, .. }, Operation::Float { op: other, left: x, .. }) => {
                op == other && left.ty == x.ty
            }
            (Operation::Negate(x), Operation::Negate(y)) => x.ty == y.ty,
            (Operation::Cast { value: x, to, .. }, Operation::Cast { value: y, to: other, .. }) => {
                x.ty == y.ty && to == other
            }
            _ => match (&self.block.reaches[first], &self.block.reaches[second]) {
                (Some(first), Some(second)) => first.precedes(second),
                _ => false,
            },
        }
    }

    /// How well two values do as neighbouring lanes.
    fn likeness(&self, x: &Value, y: &Value) -> u32 {
        match (self.block.position(x), self.block.position(y)) {
            _ if x.local() == y.local() => 1,
            (Some(first), Some(second)) => 2 * u32::from(self.follows(first, second)),
            _ => 0,
        }
    }

    fn pack(&mut self, positions: &[usize], depth: u32) -> Option<()> {
        let lanes = positions.len() as u32;
        let is_new = |(lane, n): (usize, &usize)| {
            !positions[..lane].contains(n) && self.bundles.iter().all(|b| !b.positions.contains(n))
        };
        let fits = depth < MAX_DEPTH
            && positions.iter().enumerate().all(is_new)
            && positions.windows(2).all(|pair| self.follows(pair[0], pair[1]));
        let operands = positions.iter().map(|&n| lane_operands(self.operation(n)));
        let mut operands: Vec<Vec<&Value>> = operands.collect::<Option<_>>().filter(|_| fits)?;
        let first = self.operation(positions[0]);
        let commutes = matches!(
            first,
            Operation::Float { op: FloatArithmetic::Add | FloatArithmetic::Mul, .. }
        );
        let mut swapped = vec![false; positions.len()];
        for lane in (1..positions.len()).filter(|_| commutes) {
            let score =
                |x: usize, y: usize| self.likeness(operands[lane - 1][x], operands[lane][y]);
            swapped[lane] = score(0, 1) + score(1, 0) > score(0, 0) + score(1, 1);
            if swapped[lane] {
                operands[lane].swap(0, 1);
            }
        }
        let cost = |lanes| match &self.block.reaches[positions[0]] {
            Some(reach) => Some(costs::access(&reach.ty, lanes)),
            None => costs::operation(first, lanes),
        };
        self.cost += cost(lanes)? as i32 - (lanes * cost(1)?) as i32;
        self.bundles.push(Bundle { positions: positions.to_vec(), swapped });
        for which in 0..operands[0].len() {
            self.operand(&operands.iter().map(|all| all[which]).collect::<Vec<_>>(), depth + 1);
        }
        Some(())
    }

    fn operand(&mut self, values: &[&Value], depth: u32) {
        let positions: Option<Vec<usize>> = values.iter().map(|v| self.block.position(v)).collect();
        if let Some(positions) = positions {
            let source = |(lane, &n): (u32, &usize)| match self.operation(n) {
                Operation::ExtractElement { vector, index } if index.constant() == Some(lane) => {
                    vector.local()
                }
                _ => None,
            };
            let sources: Vec<_> = (0..).zip(&positions).map(source).collect();
            if sources.iter().all(|source| source.is_some() && *source == sources[0])
                || self.bundles.iter().any(|bundle| bundle.positions == positions)
                || self.pack(&positions, depth).is_some()
            {
                return;
            }
        }
        let variables = values.iter().filter(|value| value.local().is_some()).count() as i32;
        let is_splat = values.iter().all(|value| value.local() == values[0].local());
        self.cost += variables + i32::from(is_splat && variables > 0);
        self.gathers += usize::from(!is_splat);
    }
}
