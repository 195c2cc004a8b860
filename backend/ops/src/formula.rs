//! An expression with a type for each term.
//!
//! Terms lie in a list, each after its arguments, so nothing recurses on the user's depth.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tremula_graph::{ElementType, Number, Result, ensure, error};

use crate::expr::Kind;
use crate::part::{Part, Source, Term};
use crate::{Expr, Op, is_real};

/// A codelet holds about this many terms. The parts of a long sum or product are then alike, and
/// are compiled once.
const PART_TERMS: usize = 200;

/// The last term is the result.
pub struct Formula(Vec<Term>);

/// Each distinct node of `expr`, after its arguments and with their positions.
fn flatten(expr: &Expr) -> Vec<(Kind, Vec<usize>)> {
    let (mut nodes, mut positions) = (Vec::new(), FxHashMap::default());
    let mut pending = vec![(expr, false)];
    while let Some((expr @ Expr(node), visited)) = pending.pop() {
        if positions.contains_key(&Arc::as_ptr(node)) {
            continue;
        }
        if visited {
            let arguments = node.arguments.iter().map(|inner| positions[&Arc::as_ptr(&inner.0)]);
            nodes.push((node.kind, arguments.collect()));
            positions.insert(Arc::as_ptr(node), nodes.len() - 1);
        } else {
            pending.push((expr, true));
            pending.extend(node.arguments.iter().rev().map(|inner| (inner, false)));
        }
    }
    nodes
}

/// The arguments that share the operator's type: all but the condition of a select.
fn values(op: Op, arguments: &[usize]) -> &[usize] {
    if op == Op::Select { &arguments[..2] } else { arguments }
}

/// The type of a node. It is not `fixed` if constants alone make it, and then its use may choose.
#[derive(Clone, Copy)]
struct Typing {
    element: ElementType,
    fixed: bool,
}

impl Typing {
    fn of(
        kind: Kind,
        arguments: &[usize],
        known: &[Typing],
        operands: &[ElementType],
    ) -> Result<Self> {
        let fixed = |element| Typing { element, fixed: true };
        Ok(match kind {
            Kind::Operand(position) => fixed(*operands.get(position).ok_or_else(|| {
                let (ordinal, count) = (position.wrapping_add(1), operands.len());
                error!(Library, "the expression uses operand {ordinal} of {count}")
            })?),
            Kind::Constant(_, element) => Typing { element, fixed: false },
            Kind::Cast(element) | Kind::Call(_, element) => fixed(element),
            Kind::Draw(_) => fixed(ElementType::Float),
            Kind::Apply(op) => {
                let (definition, given) = (op.definition(), arguments.len());
                let arity = definition.arity;
                ensure!(given == arity, Library, "{op:?} takes {arity} operands, not {given}");
                if definition.tests {
                    fixed(ElementType::Bool)
                } else {
                    Self::common(values(op, arguments), known)
                }
            }
        })
    }

    fn common(arguments: &[usize], known: &[Typing]) -> Self {
        let mut typings = arguments.iter().map(|&argument| known[argument]);
        typings.find(|typing| typing.fixed).unwrap_or(known[arguments[0]])
    }

    fn or(self, wanted: ElementType) -> ElementType {
        if self.fixed { self.element } else { wanted }
    }
}

/// The type that a node of type `element` asks of each argument.
fn wishes(
    kind: Kind,
    element: ElementType,
    arguments: &[usize],
    known: &[Typing],
) -> Vec<ElementType> {
    match kind {
        Kind::Apply(Op::Select) => vec![element, element, ElementType::Bool],
        Kind::Apply(op) if op.definition().tests => {
            vec![Typing::common(arguments, known).element; arguments.len()]
        }
        Kind::Apply(_) => vec![element; arguments.len()],
        _ => arguments.iter().map(|&argument| known[argument].element).collect(),
    }
}

impl Formula {
    /// `hint` is the type of the result if the expression leaves it open. If it `simplifies`,
    /// operators with certain constants are replaced as PopLibs' `map` replaces them.
    pub fn new(
        expr: &Expr,
        operands: &[ElementType],
        hint: Option<ElementType>,
        simplifies: bool,
    ) -> Result<Self> {
        let nodes = flatten(expr);
        let mut known = Vec::new();
        for (kind, arguments) in &nodes {
            known.push(Typing::of(*kind, arguments, &known, operands)?);
        }
        // Constants that are shared may be needed in several types.
        let root = known[nodes.len() - 1];
        let mut needs = vec![Vec::new(); nodes.len()];
        needs[nodes.len() - 1].push(root.or(hint.unwrap_or(root.element)));
        for (position, (kind, arguments)) in nodes.iter().enumerate().rev() {
            for element in needs[position].clone() {
                for (&argument, wish) in
                    arguments.iter().zip(wishes(*kind, element, arguments, &known))
                {
                    let need = known[argument].or(wish);
                    if !needs[argument].contains(&need) {
                        needs[argument].push(need);
                    }
                }
            }
        }
        let (mut formula, mut terms) = (Self(Vec::new()), FxHashMap::default());
        for (position, (kind, arguments)) in nodes.iter().enumerate() {
            for &element in &needs[position] {
                let wishes = wishes(*kind, element, arguments, &known);
                let term = |(&node, &wish): (&usize, _)| terms[&(node, known[node].or(wish))];
                let arguments = arguments.iter().zip(&wishes).map(term).collect();
                let term = Term { kind: *kind, element, arguments };
                formula.check(&term, &wishes)?;
                terms.insert((position, element), formula.0.len());
                let simpler = simplifies.then(|| formula.simpler(&term)).flatten();
                formula.0.push(simpler.unwrap_or(term));
            }
        }
        Ok(formula)
    }

    fn check(&self, term: &Term, wishes: &[ElementType]) -> Result<()> {
        ensure!(
            term.element != ElementType::Quarter,
            Unsupported,
            "element-wise operations do not take quarters: cast them first"
        );
        let Kind::Apply(op) = term.kind else { return Ok(()) };
        for (ordinal, (&argument, &wanted)) in (1..).zip(term.arguments.iter().zip(wishes)) {
            let element = self.0[argument].element;
            ensure!(
                element == wanted,
                Library,
                "operand {ordinal} of {op:?} is {element}, where {wanted} is needed"
            );
        }
        let common = wishes[0];
        ensure!(
            op.definition().domain.holds(common),
            Library,
            "{op:?} does not take operands of type {common}"
        );
        Ok(())
    }

    /// These differ from what they replace at zeros and infinities.
    fn simpler(&self, term: &Term) -> Option<Term> {
        let (Kind::Apply(op), &[left, right]) = (term.kind, &term.arguments[..]) else {
            return None;
        };
        let constant = |position: usize| match self.0[position].kind {
            Kind::Constant(Number::Real(value), _) => Some(value),
            Kind::Constant(Number::Integer(value), _) => Some(value as f64),
            _ => None,
        };
        let same = Kind::Cast(term.element);
        let (kind, argument) = match (op, constant(left), constant(right)) {
            _ if !is_real(term.element) => return None,
            (Op::Pow, _, Some(0.5)) => (Kind::Apply(Op::Sqrt), left),
            (Op::Pow, _, Some(-0.5)) => (Kind::Apply(Op::Rsqrt), left),
            (Op::Pow, _, Some(-1.0)) => (Kind::Apply(Op::Inv), left),
            (Op::Pow, _, Some(2.0)) => (Kind::Apply(Op::Square), left),
            (Op::Add | Op::Sub, _, Some(0.0)) | (Op::Mul | Op::Divide | Op::Pow, _, Some(1.0)) => {
                (same, left)
            }
            (Op::Add, Some(0.0), None) | (Op::Mul, Some(1.0), None) => (same, right),
            _ => return None,
        };
        Some(Term { kind, element: term.element, arguments: vec![argument] })
    }

    pub fn result(&self) -> ElementType {
        self.0[self.0.len() - 1].element
    }

    /// Pieces of a bounded size, each after those that it uses. The last gives the result.
    pub fn parts(&self) -> Vec<Part> {
        let (mut parts, mut stored) = (Vec::new(), FxHashMap::default());
        let mut weights = Vec::new();
        for (position, term) in self.0.iter().enumerate() {
            let mut weight = 1 + term.arguments.iter().map(|&inner| weights[inner]).sum::<usize>();
            if weight >= PART_TERMS || position + 1 == self.0.len() {
                let mut part = Part { terms: Vec::new(), sources: Vec::new() };
                self.gather(position, &stored, &mut FxHashMap::default(), &mut part);
                stored.insert(position, parts.len());
                parts.push(part);
                weight = 1;
            }
            weights.push(weight);
        }
        parts
    }

    /// Adds a term to `part`, and returns its place there. The depth is below [`PART_TERMS`].
    fn gather(
        &self,
        position: usize,
        stored: &FxHashMap<usize, usize>,
        places: &mut FxHashMap<usize, usize>,
        part: &mut Part,
    ) -> usize {
        if let Some(&place) = places.get(&position) {
            return place;
        }
        let Term { kind, element, ref arguments } = self.0[position];
        let (kind, arguments) = match (stored.get(&position), kind) {
            (Some(&earlier), _) => (part.operand(Source::Part(earlier)), Vec::new()),
            (_, Kind::Operand(n)) => (part.operand(Source::Operand(n)), Vec::new()),
            _ => (kind, arguments.iter().map(|&n| self.gather(n, stored, places, part)).collect()),
        };
        part.terms.push(Term { kind, element, arguments });
        places.insert(position, part.terms.len() - 1);
        part.terms.len() - 1
    }
}
