//! An expression with a type for each term, and the codelets that evaluate it.
//!
//! Terms lie in a list, each after its arguments, so nothing recurses on the user's depth.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tremula_graph::{ElementType, Number, Result, ensure, error};

use crate::expr::Kind;
use crate::{Expr, Op, is_real};

/// A codelet holds about this many terms. The parts of a long sum or product are then alike, and
/// are compiled once.
const PART_TERMS: usize = 200;

struct Term {
    kind: Kind,
    element: ElementType,
    arguments: Vec<usize>,
}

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

/// Where an operand of a [`Part`] comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Operand(usize),
    Part(usize),
}

/// How a codelet receives an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Vector,
    /// One element for the whole vertex.
    Scalar,
    /// It is the output, read before it is written.
    InPlace,
}

/// The terms of one codelet. Constants are its fields `c0`, `c1` and so on, so that it serves all
/// their values; operands are `in0`, `in1` and so on.
pub struct Part {
    terms: Vec<Term>,
    pub sources: Vec<Source>,
}

impl Part {
    fn operand(&mut self, source: Source) -> Kind {
        Kind::Operand(self.sources.iter().position(|&known| known == source).unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        }))
    }

    pub fn result(&self) -> ElementType {
        self.terms[self.terms.len() - 1].element
    }

    pub fn constants(&self) -> impl Iterator<Item = (Number, ElementType)> {
        self.terms.iter().filter_map(|term| match term.kind {
            Kind::Constant(value, _) => Some((value, term.element)),
            _ => None,
        })
    }

    /// The outermost operator, for names.
    pub fn summary(&self) -> String {
        match self.terms.iter().map(|term| term.kind).rfind(|kind| !matches!(kind, Kind::Cast(_))) {
            Some(Kind::Apply(op)) => format!("{op:?}"),
            Some(Kind::Constant(..)) => "Fill".into(),
            _ => "Map".into(),
        }
    }

    /// Whether its vertex takes two elements at a time, so that halves move as whole words.
    pub fn is_paired(&self, operands: &[(Passing, ElementType)]) -> bool {
        let vectors = operands.iter().filter(|operand| operand.0 == Passing::Vector);
        let mut types = vectors.map(|operand| operand.1).chain([self.result()]);
        types.clone().all(is_real) && types.any(|element| element == ElementType::Half)
    }

    /// The name and the source of its vertex class.
    pub fn class(&self, operands: &[(Passing, ElementType)]) -> (String, String) {
        let output = self.result();
        let in_place = operands.iter().any(|operand| operand.0 == Passing::InPlace);
        let mut fields =
            format!("  {}<{output}> out;\n", if in_place { "Updates" } else { "Writes" });
        let (mut loads, is_paired) = (String::new(), self.is_paired(operands));
        for (n, (passing, element)) in operands.iter().enumerate() {
            let (field, load) = match passing {
                Passing::Vector if is_paired => {
                    (format!("Input<Words<{element}>>"), format!("*x{n} = &in{n}[0]"))
                }
                Passing::Vector => (format!("Reads<{element}>"), format!("*x{n} = &in{n}[0]")),
                Passing::Scalar => (format!("Input<{element}>"), format!("x{n} = *in{n}")),
                Passing::InPlace => continue,
            };
            fields += &format!("  {field} in{n};\n");
            loads += &format!("    const {element} {load};\n");
        }
        for (n, (_, element)) in self.constants().enumerate() {
            fields += &format!("  {element} c{n};\n");
            loads += &format!("    const {element} k{n} = c{n};\n");
        }
        let (last, singly) = (self.terms.len() - 1, self.statements(operands, false));
        let in_pairs = match is_paired {
            true => format!(
                "for (unsigned i = begin / 2; i < end / 2; ++i) {{\n{}      setPair(y, i, v{last});\n    }}\n    \
                 if (const unsigned i = end - 1; begin < end && end % 2)",
                self.statements(operands, true)
            ),
            false => "for (unsigned i = begin; i < end; ++i)".into(),
        };
        let body = format!(
            "public:\n{fields}  unsigned size, share;\n\n  void compute(unsigned worker) {{\n{loads}    \
             {output} *y = &out[0];\n    const unsigned begin = worker * share, end = lesser(size, begin + share);\n    \
             {in_pairs} {{\n{singly}      y[i] = v{last};\n    }}\n  }}\n"
        );
        let name = format!("{}_{:016x}", self.summary(), rustc_hash::FxBuildHasher.hash_one(&body));
        let math = include_str!("../codelets/math.hpp");
        let quarters = if body.contains("unpackMetadata") {
            "#include <poplar/QuarterFloat.hpp>\n"
        } else {
            ""
        };
        let source = format!(
            "{quarters}{math}\nnamespace tremula {{\nclass {name} : public MultiVertex {{\n{body}}};\n}}\n"
        );
        (format!("tremula::{name}"), source)
    }

    /// The terms of element `i`, or of the pair `i`, as `v0`, `v1` and so on.
    fn statements(&self, operands: &[(Passing, ElementType)], is_paired: bool) -> String {
        let (mut statements, mut constants) = (String::new(), 0);
        for (place, Term { kind, element, arguments }) in self.terms.iter().enumerate() {
            let (code, row) = match *kind {
                Kind::Operand(n) => match operands[n].0 {
                    Passing::Vector => (format!("x{n}[i]"), Some(format!("x{n}"))),
                    Passing::Scalar => (format!("x{n}"), None),
                    Passing::InPlace => ("y[i]".into(), Some("y".into())),
                },
                Kind::Constant(..) => {
                    constants += 1;
                    (format!("k{}", constants - 1), None)
                }
                Kind::Cast(_) if is_paired && is_real(*element) => ("$0".into(), None),
                Kind::Cast(_) => (format!("convert<{element}>(#0)"), None),
                Kind::Apply(op) => (op.definition().code.into(), None),
                Kind::Call(code, _) => (code.into(), None),
            };
            let with = |wide: &dyn Fn(usize) -> String, plain: &dyn Fn(usize) -> String| {
                let fill = |code: String, (n, argument): (usize, &usize)| {
                    code.replace(&format!("${n}"), &wide(*argument))
                        .replace(&format!("#{n}"), &plain(*argument))
                };
                arguments.iter().enumerate().fold(code.clone(), fill)
            };
            let lane =
                |lane: usize| with(&|n| format!("w{n}[{lane}]"), &|n| format!("v{n}[{lane}]"));
            let is_same =
                matches!(kind, Kind::Cast(_)) && self.terms[arguments[0]].element == *element;
            let value = match (kind, row) {
                _ if is_same => format!("v{}", arguments[0]),
                _ if !is_paired => format!(
                    "static_cast<{element}>({})",
                    with(&|n| format!("wide(v{n})"), &|n| format!("v{n}"))
                ),
                (_, Some(row)) => format!("pairAt({row}, i)"),
                (Kind::Apply(op), _) if *element == ElementType::Half && op.takes_two_halves() => {
                    let both = |n| format!("v{n}.both");
                    format!("Pair<half>{{{}}}", with(&both, &both))
                }
                _ => format!("pairOf<{element}>({}, {})", lane(0), lane(1)),
            };
            statements += &format!("      const auto v{place} = {value};\n");
            if is_paired {
                statements +=
                    &format!("      [[maybe_unused]] const auto w{place} = widePair(v{place});\n");
            }
        }
        statements
    }
}
