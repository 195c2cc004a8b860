//! Non-linearities and losses, mostly composed of element-wise operations and reductions.

use std::slice::from_ref;

use tremula_graph::ElementType::{Float, Half, UnsignedInt};
use tremula_graph::{Result, Tensor, ensure, error};

use crate::{Expr, Op, Ops, Order, Reduction, is_real};

/// A label that marks its row as having no class.
const MASKED_LABEL: usize = u32::MAX as usize;

/// An activation function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum NonLinearity {
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `0.2 x + 0.5`, kept within 0 and 1.
    HardSigmoid,
    /// `max(x, 0)`.
    Relu,
    /// The hyperbolic tangent.
    Tanh,
    /// The Gaussian error linear unit, approximated with a hyperbolic tangent.
    Gelu,
    /// The Gaussian error linear unit, through the error function.
    GeluErf,
    /// `x` times its sigmoid.
    Swish,
    /// Along the innermost dimension, with the largest element subtracted first.
    Softmax,
    /// The same without the subtraction, so that large inputs overflow.
    NaiveSoftmax,
    /// The logarithm of [`NonLinearity::Softmax`].
    LogSoftmax,
}

/// A measure of the distance between a model's outputs and one-hot labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Loss {
    /// Half the sum of squared differences.
    SumSquared,
    /// Minus the logarithm of the output for the right class.
    CrossEntropy,
}

/// What [`Ops::loss`] reads and writes.
#[derive(Clone, Copy, Debug)]
pub struct LossTensors<'a> {
    /// A row for each sample and a column for each class.
    pub outputs: &'a Tensor,
    /// The right class of each sample.
    pub labels: &'a Tensor,
    /// Receives the loss of each sample.
    pub loss: &'a Tensor,
    /// Receives the outputs less the one-hot labels.
    pub deltas: &'a Tensor,
    /// The factor to apply to the deltas, and the one by which the outputs were scaled.
    pub scales: Option<(&'a Tensor, &'a Tensor)>,
}

fn float(position: usize) -> Expr {
    Expr::operand(position).cast(Float)
}

/// Beyond this the tangent of [`NonLinearity::Gelu`] is 1, and its cube could overflow.
fn gelu_input(x: &Expr) -> Expr {
    Expr::apply(Op::Clamp, [x.clone(), (-10.0).into(), 10.0.into()])
}

/// The argument of the hyperbolic tangent in [`NonLinearity::Gelu`].
fn gelu_angle(x: &Expr) -> Expr {
    let x = gelu_input(x);
    (x.clone().then(Op::Square) * 0.044715 + 1.0) * x * std::f64::consts::FRAC_2_PI.sqrt()
}

/// `x` times the standard normal density there.
fn times_density(x: Expr) -> Expr {
    x.clone() * ((x.then(Op::Square) * -0.5).then(Op::Exp) / std::f64::consts::TAU.sqrt())
}

pub fn innermost(tensor: &Tensor) -> Result<usize> {
    let last = tensor.rank().checked_sub(1);
    last.ok_or_else(|| error!(Library, "softmax needs a dimension, which {tensor} lacks"))
}

impl Ops<'_, '_> {
    /// `function` of `input`, times `scale`, in `output` or else in a new variable.
    pub fn non_linearity(
        &mut self,
        function: NonLinearity,
        input: &Tensor,
        scale: f64,
        output: Option<&Tensor>,
    ) -> Result<Tensor> {
        ensure!(
            is_real(input.element_type()),
            Library,
            "{function:?} takes halves or floats, not {input}"
        );
        let is_logarithm = function == NonLinearity::LogSoftmax;
        if (is_logarithm || function == NonLinearity::Softmax)
            && let Some(result) = self.softmax_of_rows(input, is_logarithm, scale, output)?
        {
            return Ok(result);
        }
        let (x, mut operands) = (float(0), vec![input.clone()]);
        let value = match function {
            NonLinearity::Sigmoid => x.then(Op::Sigmoid),
            NonLinearity::HardSigmoid => {
                Expr::apply(Op::Clamp, [x * 0.2 + 0.5, 0.0.into(), 1.0.into()])
            }
            NonLinearity::Relu => x.then(Op::Relu),
            NonLinearity::Tanh => x.then(Op::Tanh),
            NonLinearity::Gelu => (gelu_angle(&x).then(Op::Tanh) + 1.0) * 0.5 * x,
            NonLinearity::GeluErf => x.then(Op::GeluErf),
            NonLinearity::Swish => x.clone() * x.then(Op::Sigmoid),
            NonLinearity::NaiveSoftmax => {
                let powers = self.apply(Op::Exp, &operands)?;
                operands = vec![powers.clone(), self.along_rows(&powers, Reduction::Add)?];
                // For halves, PopLibs rounds both factors.
                x * float(1).then(Op::Inv).cast(input.element_type()).cast(Float)
            }
            NonLinearity::Softmax | NonLinearity::LogSoftmax => {
                operands.push(self.along_rows(input, Reduction::Max)?);
                let shifted = x - float(1);
                let powers = self.map(&shifted.clone().then(Op::Exp), &operands)?;
                let totals = self.along_rows(&powers, Reduction::Add)?;
                if function == NonLinearity::Softmax {
                    operands = vec![powers, totals];
                    float(0) / float(1)
                } else {
                    operands.push(self.apply(Op::Log, &[totals])?);
                    shifted - float(2)
                }
            }
        };
        let value = if scale == 1.0 { value } else { value * scale };
        match output {
            Some(output) => self.evaluate(&value, &operands, output).map(|()| output.clone()),
            None => self.map(&value.cast(input.element_type()), &operands),
        }
    }

    /// The gradient at the input of `function`, from that at its output. `activations` are the
    /// function's outputs for the sigmoid, tanh, ReLU and softmax, and its inputs for the others.
    pub fn non_linearity_gradient(
        &mut self,
        function: NonLinearity,
        activations: &Tensor,
        gradient: &Tensor,
    ) -> Result<Tensor> {
        let (a, one) = (float(0), Expr::from(1.0));
        let slope = match function {
            NonLinearity::Sigmoid => a.clone() * (one - a),
            NonLinearity::HardSigmoid => a.then(Op::Abs).with(Op::Lte, 2.5).select(0.2, 0.0),
            NonLinearity::Relu => a.with(Op::Gt, 0.0).cast(Float),
            NonLinearity::Tanh => one - a.then(Op::Square),
            // As in PopLibs' assembly, the second term is that of the exact function.
            NonLinearity::Gelu => {
                (gelu_angle(&a).then(Op::Tanh) + 1.0) * 0.5 + times_density(gelu_input(&a))
            }
            NonLinearity::GeluErf => {
                ((a.clone() * std::f64::consts::FRAC_1_SQRT_2).then(Op::Erf) + 1.0) * 0.5
                    + times_density(a)
            }
            NonLinearity::Swish => {
                let sigmoid = a.clone().then(Op::Sigmoid);
                sigmoid.clone() * (a * (one - sigmoid) + 1.0)
            }
            NonLinearity::Softmax | NonLinearity::NaiveSoftmax => {
                return self.softmax_gradient(activations, gradient);
            }
            NonLinearity::LogSoftmax => {
                return Err(error!(Library, "{function:?} has no gradient here"));
            }
        };
        self.map(
            &(slope * float(1)).cast(gradient.element_type()),
            &[activations.clone(), gradient.clone()],
        )
    }

    /// Computes each sample's loss and its gradient. For the cross-entropy of several samples, a
    /// label of all ones gives zeros for both. Outputs that are not mapped are spread.
    pub fn loss(&mut self, loss: Loss, tensors: LossTensors) -> Result<()> {
        let LossTensors { outputs, labels, loss: total, deltas, scales } = tensors;
        ensure!(
            outputs.shape() == deltas.shape(),
            Library,
            "the deltas {deltas} do not match {outputs}"
        );
        ensure!(
            scales.is_none() || loss == Loss::CrossEntropy,
            Library,
            "only the cross-entropy can be scaled"
        );
        let element = outputs.element_type();
        let hot = self.result_like(element, &outputs.shape(), from_ref(outputs), "one hot")?;
        self.one_hot(labels, &hot, None)?;
        let mut operands = vec![outputs.clone(), hot, labels.expand(&[1])?];
        let (mut delta, mut log_scale) = (float(0) - float(1), Expr::from(0.0));
        if let Some((for_deltas, of_outputs)) = scales {
            operands.extend([for_deltas.reshape(&[])?, of_outputs.reshape(&[])?]);
            delta = float(3) / float(4) * (float(0) - float(1) * float(4));
            log_scale = float(4).then(Op::Log);
        }
        let mut term = match loss {
            Loss::SumSquared => delta.clone().then(Op::Square) * 0.5,
            Loss::CrossEntropy => {
                // The least positive number of the type keeps the logarithm of zero finite.
                let least = if element == Half { 2f64.powi(-24) } else { f32::MIN_POSITIVE.into() };
                (log_scale - (float(0) + least).then(Op::Log)) * float(1)
            }
        };
        if loss == Loss::CrossEntropy && labels.len() > 1 {
            let counted = Expr::operand(2).cast(UnsignedInt).with(Op::NotEqual, MASKED_LABEL);
            (delta, term) = (counted.clone().select(delta, 0.0), counted.select(term, 0.0));
        }
        let terms = self.map(&term, &operands)?;
        self.reduce_into(&terms, &[1], Reduction::Add, (None, false), total)?;
        self.ensure_mapped(deltas, outputs)?;
        self.evaluate(&delta, &operands, deltas)
    }

    /// Adds to `count` the number of rows of `outputs` whose largest element is at their label.
    pub fn count_correct(
        &mut self,
        outputs: &Tensor,
        labels: &Tensor,
        count: &Tensor,
    ) -> Result<()> {
        let (_, best) = self.extreme(outputs, Order::Descending)?;
        ensure!(
            best.len() == labels.len(),
            Library,
            "{labels} does not have a label for each row of {outputs}"
        );
        let right = Expr::operand(0).with(Op::Equal, Expr::operand(1).cast(UnsignedInt));
        let right =
            self.map(&right.cast(count.element_type()), &[best.flatten(), labels.flatten()])?;
        self.reduce_into(&right, &[0], Reduction::Add, (None, true), count)
    }

    fn softmax_gradient(&mut self, outputs: &Tensor, gradient: &Tensor) -> Result<Tensor> {
        ensure!(
            outputs.shape() == gradient.shape(),
            Library,
            "the gradient {gradient} does not match {outputs}"
        );
        let mut operands = vec![outputs.clone(), gradient.clone()];
        let products = self.map(&(float(0) * float(1)), &operands)?;
        operands.push(self.along_rows(&products, Reduction::Add)?);
        self.map(&(float(0) * (float(1) - float(2))).cast(gradient.element_type()), &operands)
    }

    /// The innermost dimension of `tensor`, reduced to one float.
    fn along_rows(&mut self, tensor: &Tensor, reduction: Reduction) -> Result<Tensor> {
        let last = innermost(tensor)?;
        self.reduce(tensor, &[last], reduction, Float)?.expand(&[last])
    }
}
