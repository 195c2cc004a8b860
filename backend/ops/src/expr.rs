//! Element-wise expressions.

use std::fmt;
use std::sync::Arc;

use tremula_graph::{ElementType, Number};

use crate::Op;

/// A formula that is applied to each element of some tensors. Clones share their terms.
#[derive(Clone)]
pub struct Expr(pub(crate) Arc<Node>);

pub(crate) struct Node {
    pub kind: Kind,
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Operand(usize),
    Constant(Number, ElementType),
    Cast(ElementType),
    Apply(Op),
    /// C++ of the given type, over arguments that keep their own types.
    Call(&'static str, ElementType),
    /// C++ for a random float, and for a pair of them from one draw.
    Draw([&'static str; 2]),
}

impl Expr {
    /// The element of the operand at this position, counted from zero.
    pub fn operand(position: usize) -> Self {
        Self::new(Kind::Operand(position), [])
    }

    /// A number. It takes the type of the tensors that it is combined with, and otherwise `element`.
    pub fn constant(value: impl Into<Number>, element: ElementType) -> Self {
        Self::new(Kind::Constant(value.into(), element), [])
    }

    /// `op` applied to `arguments`, which must be as many as it takes.
    pub fn apply(op: Op, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::new(Kind::Apply(op), arguments)
    }

    /// This, converted as by a C++ cast, but that reals saturate on their way to a byte.
    pub fn cast(self, element: ElementType) -> Self {
        Self::new(Kind::Cast(element), [self])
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
        Self::new(Kind::Call(code, element), arguments)
    }

    pub(crate) fn draw(code: [&'static str; 2], arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self::new(Kind::Draw(code), arguments)
    }

    /// Whether it is the product of the first operand and the second.
    pub(crate) fn is_plain_product(&self) -> bool {
        let is = |expr: &Expr, wanted| matches!(expr.0.kind, Kind::Operand(n) if n == wanted);
        matches!((self.0.kind, &self.0.arguments[..]), (Kind::Apply(Op::Mul), [a, b]) if is(a, 0) && is(b, 1))
    }

    fn new(kind: Kind, arguments: impl IntoIterator<Item = Expr>) -> Self {
        Self(Arc::new(Node { kind, arguments: arguments.into_iter().collect() }))
    }
}

/// Only the outermost term, as there may be any number below it.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Expr").field(&self.0.kind).finish_non_exhaustive()
    }
}

/// In a loop, so that a long chain of terms does not overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        while let Some(Expr(argument)) = self.arguments.pop() {
            if let Some(mut last_use) = Arc::into_inner(argument) {
                self.arguments.append(&mut last_use.arguments);
            }
        }
    }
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
