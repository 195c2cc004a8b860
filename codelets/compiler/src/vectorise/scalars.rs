//! Packs like operations on floats within a block into vectors.

use super::block::{Block, locals_read};
use super::trees::{Bundle, Tree, lane_operands};
use crate::ir::{Aliasing, Function, Instruction, Module, Operation, Type, Value, ValueKind};
use crate::lower::aliasing;

/// The work grows with the cube of a block's length.
const MAX_BLOCK: usize = 600;

/// Bundles, and the order of the block once each is one instruction.
type Plan = (Vec<Bundle>, Vec<usize>);

/// Joins the aligned loads and stores of neighbours, after whole `trees` if those are wanted.
pub fn pack(module: &mut Module, trees: bool) {
    let mut functions = std::mem::take(&mut module.functions);
    for function in functions.iter_mut().filter(|function| super::has_vectors(function)) {
        let mut aliasing = aliasing::State::new(function);
        for index in 0..function.blocks.len() {
            let instructions = &function.blocks[index].instructions;
            let floats = instructions.iter().filter_map(|each| lane_operands(&each.operation));
            if instructions.len() > MAX_BLOCK || floats.count() < 2 {
                continue;
            }
            loop {
                let block = Block::new(module, function, index, &mut aliasing);
                let grown = trees.then(|| plan_tree(&block, &read_counts(function))).flatten();
                let Some(plan) = grown.or_else(|| plan_pair(&block)) else { break };
                apply(function, index, plan);
            }
        }
    }
    module.functions = functions;
}

fn read_counts(function: &Function) -> Vec<u32> {
    let mut counts = vec![0; function.local_count];
    let instructions = function.blocks.iter().flat_map(|block| &block.instructions);
    instructions.flat_map(locals_read).for_each(|local| counts[local] += 1);
    counts
}

fn schedule(block: &Block, tree: Tree) -> Option<Plan> {
    let positions: Vec<_> = tree.bundles.iter().map(|bundle| bundle.positions.clone()).collect();
    Some((tree.bundles, block.order_with(&positions)?))
}

/// So many accesses to floats, each just above the one before, starting with that at `first`.
fn neighbours(block: &Block, first: usize, count: usize) -> Option<Vec<usize>> {
    lane_operands(&block.instructions[first].operation)?;
    let next = |&last: &usize| {
        let last_reach = block.reaches[last].as_ref()?;
        let follows =
            |&n: &usize| block.reaches[n].as_ref().is_some_and(|r| last_reach.precedes(r));
        (0..block.reaches.len()).filter(follows).min_by_key(|n| n.abs_diff(last))
    };
    let run: Vec<usize> = std::iter::successors(Some(first), next).take(count).collect();
    (run.len() == count).then_some(run)
}

/// What makes the lanes of a vector of at most a pair, if its last lane is inserted at `last`.
fn inserted_lanes(block: &Block, last: usize) -> Option<Vec<usize>> {
    let insertion = |n: usize| match &block.instructions[n].operation {
        Operation::InsertElement { vector, value, index } => Some((vector, value, index)),
        _ => None,
    };
    let ty = &insertion(last)?.0.ty;
    let (mut lanes, mut next) = (Vec::new(), Some(last).filter(|_| ty.bits() <= 64));
    for lane in (0..ty.lanes()).rev() {
        let (vector, value, _) = insertion(next?).filter(|made| made.2.constant() == Some(lane))?;
        lanes.insert(0, block.position(value)?);
        next = block.position(vector);
    }
    matches!(lanes.len(), 2 | 4).then_some(lanes)
}

/// Trees start at neighbouring stores, at the lanes of a vector, or at the terms of a sum or the like.
fn plan_tree(block: &Block, reads: &[u32]) -> Option<Plan> {
    let count = block.instructions.len();
    let stores = [4, 2].into_iter().flat_map(|lanes| {
        let fits = move |&n: &usize| {
            let reach = block.reaches[n].as_ref();
            reach.is_some_and(|reach| reach.stores && lanes * reach.ty.size() as usize <= 8)
        };
        (0..count).filter(fits).filter_map(move |n| neighbours(block, n, lanes))
    });
    let operands = |n: usize| match &block.instructions[n].operation {
        Operation::Float { left, right, .. } => Some([left, right].map(|v| block.position(v))),
        _ => None,
    };
    let terms = (0..count).rev().filter_map(operands).flat_map(|[left, right]| {
        let inner = |n: Option<usize>| n.and_then(operands).unwrap_or_default();
        let ([a, b], [c, d]) = (inner(left), inner(right));
        let pairs = [(left, right), (left, c), (left, d), (a, right), (b, right)];
        pairs.into_iter().filter_map(|(x, y)| Some(vec![x?, y?]))
    });
    let vectors = (0..count).filter_map(|n| Some((inserted_lanes(block, n)?, true)));
    let scalar = |roots| (roots, false);
    (stores.map(scalar).chain(vectors).chain(terms.map(scalar)))
        .find_map(|(roots, inserted)| schedule(block, Tree::grow(block, &roots, inserted, reads)?))
}

/// Two loads that fill a pair of registers, or two stores that need no routine.
fn plan_pair(block: &Block) -> Option<Plan> {
    (0..block.instructions.len()).find_map(|first| {
        let reach = block.reaches[first].as_ref()?;
        let needed = if reach.stores { 2 * reach.ty.size() } else { 8 };
        let pair = (reach.alignment >= needed).then(|| neighbours(block, first, 2))??;
        schedule(block, Tree::single(block, pair))
    })
}

/// Each scalar keeps its name, as a lane of the new vector. Lowering sees through those that are
/// only gathered again.
fn apply(function: &mut Function, index: usize, (bundles, order): Plan) {
    let old = std::mem::take(&mut function.blocks[index].instructions);
    for position in order {
        let new = &mut function.blocks[index].instructions;
        let Some(bundle) = bundles.iter().find(|bundle| bundle.positions[0] == position) else {
            new.push(old[position].clone());
            continue;
        };
        let (first, local) = (&old[position], function.local_count);
        function.local_count += 1;
        let (operation, ty) = widened(&old, bundle);
        // Only the first lane's promises are known, so none are kept but its type's.
        let same_tag = bundle.positions.iter().all(|&n| old[n].aliasing.tag == first.aliasing.tag);
        let aliasing =
            Aliasing { tag: first.aliasing.tag.filter(|_| same_tag), ..Aliasing::default() };
        let result = first.result.map(|_| local);
        new.push(Instruction { result, operation, aliasing, debug: first.debug });
        for (lane, scalar) in (0..).zip(bundle.positions.iter().map(|&n| &old[n])) {
            let vector = Value { ty: ty.clone(), kind: ValueKind::Local(local) };
            let index = Value { ty: Type::Int(32), kind: ValueKind::Bits(vec![lane]) };
            let operation = Operation::ExtractElement { vector, index };
            new.extend(result.map(|_| Instruction { operation, ..scalar.clone() }));
        }
    }
}

/// The operation of a bundle on vectors, and their type.
fn widened(instructions: &[Instruction], bundle: &Bundle) -> (Operation, Type) {
    let vector = |lane: &Type| Type::Vector(bundle.positions.len() as u32, lane.clone().into());
    let gathered = |which: usize| {
        let lane = |(&n, &swapped): (&usize, &bool)| {
            Some(lane_operands(&instructions[n].operation)?[which ^ usize::from(swapped)].clone())
        };
        let lanes: Vec<Value> =
            bundle.positions.iter().zip(&bundle.swapped).flat_map(lane).collect();
        Value { ty: vector(&lanes[0].ty), kind: ValueKind::Aggregate(lanes) }
    };
    let mut operation = instructions[bundle.positions[0]].operation.clone();
    let ty = match &mut operation {
        Operation::Load { ty, .. } => {
            *ty = vector(ty);
            ty.clone()
        }
        Operation::Float { left, right, .. } => {
            (*left, *right) = (gathered(0), gathered(1));
            left.ty.clone()
        }
        Operation::Cast { value, to, .. } => {
            (*value, *to) = (gathered(0), vector(to));
            to.clone()
        }
        Operation::Store { value, .. } | Operation::Negate(value) => {
            *value = gathered(0);
            value.ty.clone()
        }
        _ => Type::Void,
    };
    (operation, ty)
}
