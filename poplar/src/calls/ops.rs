//! Library operations. The graph and a name come first, and the answer ends with the new steps.

use tremula::ops::{
    Distribution, Expr, FloatingPoint, Gather, Loss, LossTensors, NonLinearity, Ops, Order,
    Reduction, ReplicaGroups, Seed, Window,
};
use tremula::{ElementType, Number, Program, Result, Tensor};

use super::graph::GraphHandle;
use crate::boundary::{Arguments, Reply};
use crate::convert::{Put, Take};

type Dims = Vec<usize>;
type Tensors = Vec<Tensor>;

/// A seed that may be absent.
struct Seeding<'a>(Option<Seed<'a>>);

impl<'a> Take<'a> for Seeding<'a> {
    fn take(from: &mut Arguments<'a>) -> Result<Self> {
        let (seed, modifier): (Option<&Tensor>, u32) = from.take()?;
        Ok(Self(seed.map(|seed| (seed, modifier))))
    }
}

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let (handle, label): (&GraphHandle, &str) = (arguments.object()?, arguments.take()?);
    let mut program = Program::new();
    handle.with(|graph| {
        operation(&mut Ops::new(graph, &mut program, label), name, arguments, reply)
    })?;
    program.put(reply);
    Ok(())
}

fn operation(
    ops: &mut Ops,
    name: &str,
    arguments: &mut Arguments,
    reply: &mut Reply,
) -> Result<()> {
    calls! { name, arguments, reply;
        "ops.map"(expr: Expr, operands: Tensors) => ops.map(&expr, &operands)?;
        "ops.map_into"(expr: Expr, operands: Tensors, output: &Tensor) => ops.map_into(&expr, &operands, output)?;
        "ops.fill"(t: &Tensor, value: Number) => ops.fill(t, value)?;
        "ops.cast"(t: &Tensor, element: ElementType) => ops.cast(t, element)?;
        "ops.cast_to_quarter"(t: &Tensor, metadata: &Tensor) => ops.cast_to_quarter(t, metadata)?;
        "ops.cast_into"(from: &Tensor, to: &Tensor) => ops.cast_into(from, to)?;
        "ops.iota"(t: &Tensor, first: i64) => ops.iota(t, first)?;
        "ops.scaled_add"(a: &Tensor, scale_a: Expr, b: &Tensor, scale_b: Expr, scales: Tensors) => {
            ops.scaled_add(a, scale_a, b, scale_b, &scales)?
        };
        "ops.reduce"(t: &Tensor, dims: Dims, reduction: Reduction, element: ElementType) => ops.reduce(t, &dims, reduction, element)?;
        "ops.reduce_into"(t: &Tensor, dims: Dims, reduction: Reduction, how: (Option<&Tensor>, bool), output: &Tensor) => {
            ops.reduce_into(t, &dims, reduction, how, output)?
        };
        "ops.take_windows"(t: &Tensor, offsets: &Tensor, dims: Dims, sizes: Dims, wraps: bool) => {
            ops.take_windows(t, offsets, Window { dims: &dims, sizes: &sizes, wraps })?
        };
        "ops.put_windows"(t: &Tensor, windows: &Tensor, offsets: &Tensor, dims: Dims, sizes: Dims, wraps: bool, scale: Option<&Tensor>) => {
            ops.put_windows(t, windows, offsets, Window { dims: &dims, sizes: &sizes, wraps }, scale)?
        };
        "ops.gather"(t: &Tensor, indices: &Tensor, index_dim: usize, starts: Dims, sizes: Dims, collapsed: Dims, offsets: Dims) => {
            let how = Gather { index_dim, start_dims: &starts, sizes: &sizes, collapsed_dims: &collapsed, offset_dims: &offsets };
            ops.gather(t, indices, how)?
        };
        "ops.one_hot"(indices: &Tensor, output: &Tensor, values: Option<(&Tensor, &Tensor)>) => ops.one_hot(indices, output, values)?;
        "ops.top_k"(keys: &Tensor, k: usize, order: Order) => ops.top_k(keys, k, order)?;
        "ops.permute"(values: &Tensor, positions: &Tensor) => ops.permute(values, positions)?;
        "ops.counted_loop"(counter: &Tensor, begin: u32, end: u32, step: u32, body: Program) => {
            ops.counted_loop(counter, begin..end, step, &body)?
        };
        "ops.counted_loop_to"(counter: &Tensor, first: i32, limit: &Tensor, step: i32, body: Program) => {
            ops.counted_loop_to(counter, first, limit, step, &body)?
        };

        "ops.non_linearity"(function: NonLinearity, t: &Tensor, scale: f64, output: Option<&Tensor>) => {
            ops.non_linearity(function, t, scale, output)?
        };
        "ops.non_linearity_gradient"(function: NonLinearity, activations: &Tensor, gradient: &Tensor) => {
            ops.non_linearity_gradient(function, activations, gradient)?
        };
        "ops.loss"(kind: Loss, outputs: &Tensor, labels: &Tensor, loss: &Tensor, deltas: &Tensor, scales: Option<(&Tensor, &Tensor)>) => {
            ops.loss(kind, LossTensors { outputs, labels, loss, deltas, scales })?
        };
        "ops.count_correct"(outputs: &Tensor, labels: &Tensor, count: &Tensor) => ops.count_correct(outputs, labels, count)?;
        "ops.matmul"(a: &Tensor, b: &Tensor, element: ElementType) => ops.matmul(a, b, element)?;

        "ops.uniform"(seed: Seeding, like: &Tensor, element: ElementType, low: f64, high: f64) => {
            ops.random(Distribution::Uniform { low, high }, like, element, seed.0)?
        };
        "ops.bernoulli"(seed: Seeding, like: &Tensor, element: ElementType, probability: f64) => {
            ops.random(Distribution::Bernoulli(probability), like, element, seed.0)?
        };
        "ops.normal"(seed: Seeding, like: &Tensor, element: ElementType, mean: f64, deviation: f64, bound: f64) => {
            ops.random(Distribution::Normal { mean, deviation, bound }, like, element, seed.0)?
        };
        "ops.dropout"(seed: Seeding, t: &Tensor, like: &Tensor, keep: f64, scale: f64) => ops.dropout(t, like, keep, scale, seed.0)?;
        "ops.seed_generators"(seed: Seed) => ops.seed_generators(seed)?;
        "ops.generator_states"() => ops.generator_states()?;
        "ops.set_generator_states"(states: &Tensor) => ops.set_generator_states(states)?;

        "ops.cycle_stamp"(tile: u32) => ops.cycle_stamp(tile)?;
        "ops.cycle_count"(timed: Program, tile: u32, external: bool) => ops.cycle_count(&timed, tile, external)?;
        "ops.modify_floating_point"(clear: FloatingPoint, set: FloatingPoint) => ops.modify_floating_point(clear, set)?;
        "ops.restore_floating_point"(previous: &Tensor) => ops.restore_floating_point(previous)?;

        "ops.all_gather"(t: &Tensor, size: u32, stride: u32) => ops.all_gather(t, ReplicaGroups { size, stride })?;
        "ops.all_reduce"(t: &Tensor, reduction: Reduction, size: u32, stride: u32) => ops.all_reduce(t, reduction, ReplicaGroups { size, stride })?;
    }
}
