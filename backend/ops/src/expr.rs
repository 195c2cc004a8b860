//! Element-wise expressions, and the codelet that evaluates one.

use std::hash::BuildHasher;

use tremula_graph::{ElementType, Number, Result, ensure, error};

use crate::Op;

/// A formula that is applied to each element of some tensors.
#[derive(Clone, Debug)]
pub struct Expr(Node);

#[derive(Clone, Debug)]
enum Node {
    Operand(usize),
    Constant(Number, ElementType),
    Cast(Box<Expr>, ElementType),
    Apply(Op, Vec<Expr>),
    /// C++ of the given type, over arguments that keep their own types.
    Call(&'static str, ElementType, Vec<Expr>),
}

impl Expr {
    /// The element of the operand at this position, counted from zero.
    pub fn operand(position: usize) -> Self {
        Self(Node::Operand(position))
    }

    /// A number. It takes the type of the tensors that it is combined with, and otherwise `element`.
    pub fn constant(value: impl Into<Number>, element: ElementType) -> Self {
        Self(Node::Constant(value.into(), element))
    }

    /// `op` applied to `arguments`, which must be as many as it takes.
    pub fn apply(op: Op, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self(Node::Apply(op, arguments.into_iter().collect()))
    }

    /// This, converted as by a C++ cast.
    pub fn cast(self, element: ElementType) -> Self {
        Self(Node::Cast(Box::new(self), element))
    }

    /// The unary `op` applied to this.
    pub fn then(self, op: Op) -> Self {
        Self::apply(op, [self])
    }

    /// The binary `op` applied to this and `other`.
    pub fn with(self, op: Op, other: impl Into<Expr>) -> Self {
        Self::apply(op, [self, other.into()])
    }

    /// `then` where this is true, and `otherwise` elsewhere.
    pub fn select(self, then: impl Into<Expr>, otherwise: impl Into<Expr>) -> Self {
        Self::apply(Op::Select, [then.into(), otherwise.into(), self])
    }

    pub(crate) fn call(
        code: &'static str,
        element: ElementType,
        arguments: impl IntoIterator<Item = Expr>,
    ) -> Self {
        Self(Node::Call(code, element, arguments.into_iter().collect()))
    }

    /// The type that operands and casts give it; `None` if it is made of constants alone.
    fn fixed_type(&self, operands: &[Operand]) -> Option<ElementType> {
        match &self.0 {
            Node::Operand(position) => operands.get(*position).map(|operand| operand.element),
            Node::Constant(..) => None,
            Node::Cast(_, element) | Node::Call(_, element, _) => Some(*element),
            Node::Apply(op, _) if op.definition().tests => Some(ElementType::Bool),
            Node::Apply(op, arguments) => {
                values(*op, arguments).iter().find_map(|value| value.fixed_type(operands))
            }
        }
    }
}

/// The arguments that share the operator's type: all but the condition of a select.
fn values(op: Op, arguments: &[Expr]) -> &[Expr] {
    if op == Op::Select { &arguments[..arguments.len().min(2)] } else { arguments }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self::constant(value, ElementType::Float)
    }
}

impl From<usize> for Expr {
    fn from(value: usize) -> Self {
        Self::constant(value, ElementType::UnsignedInt)
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $op:ident;)*) => {$(
        impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Expr;

            fn $method(self, other: T) -> Expr {
                self.with(Op::$op, other)
            }
        }
    )*};
}

arithmetic! { Add add Add; Sub sub Sub; Mul mul Mul; Div div Divide; Rem rem Rem; }

/// How the codelet receives an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Vector,
    /// One element for the whole vertex.
    Scalar,
    /// It is the output, read before it is written.
    InPlace,
}

#[derive(Clone, Copy)]
pub(crate) struct Operand {
    pub element: ElementType,
    pub passing: Passing,
}

/// The C++ of an expression. Constants are fields `c0`, `c1` and so on, so that one compiled
/// codelet serves all their values; operands are `in0`, `in1` and so on.
pub(crate) struct Codelet<'o> {
    operands: &'o [Operand],
    statements: Vec<String>,
    pub constants: Vec<(Number, ElementType)>,
    pub result: ElementType,
    /// The outermost operator, for names.
    pub summary: String,
}

impl<'o> Codelet<'o> {
    /// `hint` is the type of the result if the expression leaves it open.
    pub fn new(expr: &Expr, operands: &'o [Operand], hint: Option<ElementType>) -> Result<Self> {
        let summary = match &expr.0 {
            Node::Apply(op, _) => format!("{op:?}"),
            Node::Constant(..) => "Fill".into(),
            Node::Operand(_) | Node::Cast(..) | Node::Call(..) => "Map".into(),
        };
        let mut codelet = Self {
            operands,
            statements: Vec::new(),
            constants: Vec::new(),
            result: ElementType::Bool,
            summary,
        };
        codelet.result = codelet.emit(expr, hint)?.1;
        Ok(codelet)
    }

    /// Appends the statements that compute `expr`, and returns its C++ name and its type.
    fn emit(&mut self, expr: &Expr, hint: Option<ElementType>) -> Result<(String, ElementType)> {
        let (code, element) = match &expr.0 {
            &Node::Operand(position) => {
                let missing = || {
                    error!(
                        Library,
                        "the expression uses operand {} of {}",
                        position + 1,
                        self.operands.len()
                    )
                };
                let operand = self.operands.get(position).ok_or_else(missing)?;
                let code = match operand.passing {
                    Passing::Vector => format!("x{position}[i]"),
                    Passing::Scalar => format!("x{position}"),
                    Passing::InPlace => "y[i]".into(),
                };
                (code, operand.element)
            }
            &Node::Constant(value, element) => {
                self.constants.push((value, hint.unwrap_or(element)));
                (format!("k{}", self.constants.len() - 1), hint.unwrap_or(element))
            }
            Node::Cast(inner, element) => (self.emit(inner, None)?.0, *element),
            Node::Call(code, element, arguments) => {
                let names = arguments.iter().map(|argument| Ok(self.emit(argument, None)?.0));
                (substitute(code, &names.collect::<Result<Vec<_>>>()?), *element)
            }
            Node::Apply(op, arguments) => self.emit_operator(*op, arguments, hint)?,
        };
        ensure!(
            element != ElementType::Quarter,
            Unsupported,
            "element-wise operations do not take quarters: cast them first"
        );
        let name = format!("v{}", self.statements.len());
        self.statements
            .push(format!("      const auto {name} = wide(static_cast<{element}>({code}));\n"));
        Ok((name, element))
    }

    fn emit_operator(
        &mut self,
        op: Op,
        arguments: &[Expr],
        hint: Option<ElementType>,
    ) -> Result<(String, ElementType)> {
        let definition = op.definition();
        ensure!(
            arguments.len() == definition.arity,
            Library,
            "{op:?} takes {} operands, not {}",
            definition.arity,
            arguments.len()
        );
        let shared = values(op, arguments);
        let mut common = shared
            .iter()
            .find_map(|value| value.fixed_type(self.operands))
            .or(hint.filter(|_| !definition.tests));
        let mut names = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let wanted = if position < shared.len() { common } else { Some(ElementType::Bool) };
            let (name, element) = self.emit(argument, wanted)?;
            let wanted = wanted.unwrap_or(element);
            ensure!(
                element == wanted,
                Library,
                "operand {} of {op:?} is {element}, where {wanted} is needed",
                position + 1
            );
            common.get_or_insert(element);
            names.push(name);
        }
        let common = common.expect("every operator has an operand");
        ensure!(
            definition.domain.holds(common),
            Library,
            "{op:?} does not take operands of type {common}"
        );
        Ok((
            substitute(definition.code, &names),
            if definition.tests { ElementType::Bool } else { common },
        ))
    }

    /// The name and the source of a vertex class that stores the result as `output`.
    pub fn class(&self, output: ElementType) -> (String, String) {
        let in_place = self.operands.iter().any(|operand| operand.passing == Passing::InPlace);
        let mut fields =
            format!("  {}<{output}> out;\n", if in_place { "Updates" } else { "Writes" });
        let mut loads = String::new();
        for (n, Operand { element, passing }) in self.operands.iter().enumerate() {
            let (field, load) = match passing {
                Passing::Vector => (format!("Reads<{element}>"), format!("*x{n} = &in{n}[0]")),
                Passing::Scalar => (format!("Input<{element}>"), format!("x{n} = *in{n}")),
                Passing::InPlace => continue,
            };
            fields += &format!("  {field} in{n};\n");
            loads += &format!("    const {element} {load};\n");
        }
        for (n, (_, element)) in self.constants.iter().enumerate() {
            fields += &format!("  {element} c{n};\n");
            loads += &format!("    const {element} k{n} = c{n};\n");
        }
        let (statements, last) = (self.statements.concat(), self.statements.len() - 1);
        let body = format!(
            "public:\n{fields}  unsigned size, share;\n\n  void compute(unsigned worker) {{\n{loads}    \
             {output} *y = &out[0];\n    const unsigned end = lesser(size, (worker + 1) * share);\n    \
             for (unsigned i = worker * share; i < end; ++i) {{\n{statements}      \
             y[i] = static_cast<{output}>(v{last});\n    }}\n  }}\n"
        );
        let name = format!("{}_{:016x}", self.summary, rustc_hash::FxBuildHasher.hash_one(&body));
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
}

fn substitute(code: &str, arguments: &[String]) -> String {
    arguments
        .iter()
        .enumerate()
        .fold(code.to_owned(), |code, (n, argument)| code.replace(&format!("${n}"), argument))
}
