//! As much of a formula as one codelet holds, and the source of that codelet.

use std::hash::BuildHasher;

use tremula_graph::{ElementType, Number};

use crate::expr::Kind;
use crate::{Op, is_real};

/// Opens a block that gives a worker its `count` elements from `begin` on.
const WHOLE_SHARE: &str =
    "const unsigned begin = worker * share, end = lesser(size, begin + share);
    if (begin < end) {
    const unsigned count = end - begin;";
/// The same for each `row` that it has a part of, from `column` on. A share is `shareRows` and
/// `shareRest` elements more, and the vertex lacks the `skipped` first elements of its first row.
const EACH_ROW: &str = "const unsigned length = width, end = lesser(size, (worker + 1) * share);
    unsigned row = worker * shareRows, column = skipped + worker * shareRest;
    for (unsigned turn = 0; turn <= worker && column >= length; ++turn)
      column -= length, ++row;
    for (unsigned begin = worker * share, count; begin < end; begin += count, ++row, column = 0) {
    count = lesser(end - begin, length - column);";
const ROW_SIZES: &str = "size, share, width, skipped, shareRows, shareRest";

pub struct Term {
    pub kind: Kind,
    pub element: ElementType,
    pub arguments: Vec<usize>,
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
    /// One element for each row of the output.
    Column,
    /// One row, which serves all rows of the output.
    Row,
}

impl Passing {
    pub fn needs_rows(self) -> bool {
        matches!(self, Passing::Column | Passing::Row)
    }

    /// Whether neighbouring results take neighbouring elements of its field.
    fn advances(self) -> bool {
        matches!(self, Passing::Vector | Passing::Row)
    }
}

/// The terms of one codelet. Constants are its fields `c0`, `c1` and so on, so that it serves all
/// their values; operands are `in0`, `in1` and so on.
pub struct Part {
    pub terms: Vec<Term>,
    pub sources: Vec<Source>,
}

impl Part {
    pub fn operand(&mut self, source: Source) -> Kind {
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

    pub fn draws(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.kind, Kind::Draw(_)))
    }

    /// Whether its vertex takes two elements at a time, so that halves move as whole words, or so
    /// that a draw serves both.
    pub fn is_paired(&self, operands: &[(Passing, ElementType)]) -> bool {
        let vectors = operands.iter().filter(|operand| operand.0.advances());
        let mut types = vectors.map(|operand| operand.1).chain([self.result()]);
        types.clone().all(is_real)
            && (self.draws() || types.any(|element| element == ElementType::Half))
    }

    /// The name and the source of its vertex class.
    pub fn class(&self, operands: &[(Passing, ElementType)]) -> (String, String) {
        let output = self.result();
        let in_place = operands.iter().any(|operand| operand.0 == Passing::InPlace);
        let mut fields =
            format!("  {}<{output}> out;\n", if in_place { "Updates" } else { "Writes" });
        let (mut loads, mut starts) = (String::new(), String::new());
        let is_paired = self.is_paired(operands);
        for (n, (passing, element)) in operands.iter().enumerate() {
            let (list, load) = match passing {
                Passing::Vector => (&mut starts, format!("*x{n} = &in{n}[begin]")),
                Passing::Row => (&mut starts, format!("*x{n} = &in{n}[column]")),
                Passing::Column => (&mut starts, format!("x{n} = in{n}[row]")),
                Passing::Scalar => (&mut loads, format!("x{n} = *in{n}")),
                Passing::InPlace => continue,
            };
            *list += &format!("    const {element} {load};\n");
            fields += &match passing {
                Passing::Scalar => format!("  Input<{element}> in{n};\n"),
                _ if is_paired && passing.advances() => {
                    format!("  Input<Words<{element}>> in{n};\n")
                }
                _ => format!("  Reads<{element}> in{n};\n"),
            };
        }
        for (n, (_, element)) in self.constants().enumerate() {
            fields += &format!("  {element} c{n};\n");
            loads += &format!("    const {element} k{n} = c{n};\n");
        }
        let (last, singly) = (self.terms.len() - 1, self.statements(operands, false));
        let (in_fours, first_pair) = match self.of_four_halves(operands) {
            Some(statements) => (
                format!(
                    "for (unsigned i = 0; i < count / 4; ++i) {{\n{statements}      setFour(y, i, v{last});\n    }}\n    "
                ),
                "if (const unsigned i = count / 2 - 1; count & 2)",
            ),
            None => (String::new(), "for (unsigned i = 0; i < count / 2; ++i)"),
        };
        let in_pairs = match is_paired {
            true => format!(
                "{in_fours}{first_pair} {{\n{}      setPair(y, i, v{last});\n    }}\n    \
                 if (const unsigned i = count - 1; count % 2)",
                self.statements(operands, true)
            ),
            false => "for (unsigned i = 0; i < count; ++i)".into(),
        };
        let (sizes, each_run) = match operands.iter().any(|operand| operand.0.needs_rows()) {
            true => (ROW_SIZES, EACH_ROW),
            false => ("size, share", WHOLE_SHARE),
        };
        let body = format!(
            "public:\n{fields}  unsigned {sizes};\n\n  void compute(unsigned worker) {{\n{loads}    \
             {each_run}\n{starts}    {output} *y = &out[begin];\n    \
             {in_pairs} {{\n{singly}      y[i] = v{last};\n    }}\n    }}\n  }}\n"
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

    /// The terms of the four elements `i`, if all are halves for which the tile has such instructions.
    fn of_four_halves(&self, operands: &[(Passing, ElementType)]) -> Option<String> {
        let mut constants = 0..;
        let statement = |(place, Term { kind, element, arguments }): (usize, &Term)| {
            let value = match *kind {
                _ if *element != ElementType::Half => return None,
                Kind::Operand(n) => match operands[n].0 {
                    Passing::Vector | Passing::Row => format!("fourAt(x{n}, i)"),
                    Passing::Scalar | Passing::Column => format!("fourOf(x{n})"),
                    Passing::InPlace => "fourAt(y, i)".into(),
                },
                Kind::Constant(..) => format!("fourOf(k{})", constants.next()?),
                Kind::Cast(_) => format!("v{}", arguments[0]),
                Kind::Apply(op @ (Op::Add | Op::Sub | Op::Mul)) => {
                    let name = |n: usize| format!("v{}", arguments[n]);
                    op.definition().code.replace("$0", &name(0)).replace("$1", &name(1))
                }
                _ => return None,
            };
            Some(format!("      const half4 v{place} = {value};\n"))
        };
        self.terms.iter().enumerate().map(statement).collect()
    }

    /// The terms of element `i`, or of the pair `i`, as `v0`, `v1` and so on.
    fn statements(&self, operands: &[(Passing, ElementType)], is_paired: bool) -> String {
        let (mut statements, mut constants) = (String::new(), 0);
        for (place, Term { kind, element, arguments }) in self.terms.iter().enumerate() {
            let (code, row) = match *kind {
                Kind::Operand(n) => match operands[n].0 {
                    Passing::Vector | Passing::Row => (format!("x{n}[i]"), Some(format!("x{n}"))),
                    Passing::Scalar | Passing::Column => (format!("x{n}"), None),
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
                Kind::Draw(code) => (code[usize::from(is_paired)].into(), None),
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
                (Kind::Draw(_), _) => with(&|n| format!("w{n}"), &|n| format!("v{n}")),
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
