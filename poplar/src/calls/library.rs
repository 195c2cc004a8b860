//! What the built-in stand-ins for PopLibs call. Poplar's own headers use none of it.

use tremula::graph::{ensure, error};
use tremula::ops::mapping::{self, Linear, Split};
use tremula::ops::{
    Distribution, Gather, Loss, LossTensors, NonLinearity, Ops, Order, Padding, Reduction, Update,
    Window,
};
use tremula::{Number, Tensor};

use super::expression::Terms;
use super::graph::Graph;
use super::site::Site;
use super::tensor::{NewView, View, Views};
use crate::boundary::{Sink, Slice, answer, attempt};
use crate::steps::Steps;
use crate::types::{Interval, Listed, Owner, Status, Type, Values};

const ELEMENT_WISE: Option<Owner> = Some(Owner::ElementWise);
const SLICE: Option<Owner> = Some(Owner::Slice);

fn tensor(view: Option<&View>) -> Option<&Tensor> {
    view.map(|view| &view.tensor)
}

/// Leaves the codelets of the most used operations in the compiler's cache.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_compile_common_codelets() -> Status {
    attempt(tremula::ops::compile_common_codelets)
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_add_public_vertices(graph: &Graph) -> Status {
    graph.attempt(tremula::ops::add_public_vertices)
}

// Mappings and views

/// The mapping of `len` elements over `tiles` tiles, from the tile `offset`.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_linear_mapping(
    len: usize,
    tiles: u32,
    min_per_tile: usize,
    grain: usize,
    offset: u32,
    ascending: bool,
    out: Sink<Listed>,
) -> Status {
    attempt(|| {
        Linear { min_per_tile, grain, offset, ascending }
            .mapping(len, tiles)
            .map(|all| out.mapping(all))
    })
}

/// A list for each part. The source of a piece is the position of the interval that it was cut from.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_split(
    intervals: Slice<Interval>,
    grain: usize,
    parts: usize,
    min_per_part: usize,
    max_per_part: usize,
    max_per_interval: usize,
    out: Sink<Listed>,
) -> Status {
    attempt(|| {
        let split = Split { grain, parts, min_per_part, max_per_part, max_per_interval };
        for (part, pieces) in
            split.apply(&intervals.collect(Interval::range))?.into_iter().enumerate()
        {
            out.extend(pieces.into_iter().map(|(source, range)| Listed::new(part, range, source)));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_innermost_grouping(
    graph: &Graph,
    t: &View,
    out: &mut usize,
) -> Status {
    graph.answer(out, |g| mapping::innermost_grouping(g, &t.tensor))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_broadcast_to(
    t: &View,
    shape: Slice<usize>,
    out: &mut NewView,
) -> Status {
    t.view(out, |t| t.broadcast_to(shape.items()).map_err(|e| error!(Library, "{e}")))
}

/// `t` in the shape to which it and all the `others` are broadcast.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_broadcast_with(t: &View, others: Views, out: &mut NewView) -> Status {
    t.view(out, |t| {
        Ok(Ops::broadcast_together(&[vec![t.clone()], others.tensors()].concat())?.swap_remove(0))
    })
}

/// Pads with the one element of `value`, or else with the edge or its reflection.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_pad(
    t: &View,
    lower: Slice<isize>,
    upper: Slice<isize>,
    value: Option<&View>,
    reflects: bool,
    out: &mut NewView,
) -> Status {
    t.view(out, |t| {
        let (lower, upper) = (lower.items(), upper.items());
        ensure!(
            lower.len() == upper.len(),
            Library,
            "the lower and upper paddings of {t} differ in rank"
        );
        let padding = match value {
            Some(value) => Padding::Value(value.tensor.clone()),
            None if reflects => Padding::Reflect,
            None => Padding::Edge,
        };
        padding.apply(t, &Vec::from_iter(lower.iter().copied().zip(upper.iter().copied())))
    })
}

// Element-wise operations and reductions

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_map(
    site: Site,
    expr: Terms,
    operands: Views,
    out: &mut NewView,
) -> Status {
    site.make(ELEMENT_WISE, out, |ops| ops.map(&expr.expression()?, &operands.tensors()))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_map_into(
    site: Site,
    expr: Terms,
    operands: Views,
    output: &View,
) -> Status {
    site.run(ELEMENT_WISE, |ops| {
        ops.map_into(&expr.expression()?, &operands.tensors(), &output.tensor)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_fill(site: Site, t: &View, value: Values) -> Status {
    site.run(None, |ops| match (t.tensor.element_type(), value.first()) {
        // Zero is the same in every format of quarters.
        (tremula::ElementType::Quarter, Number::Integer(0) | Number::Real(0.0)) => {
            ops.fill(&t.tensor.reinterpret(tremula::ElementType::UnsignedChar)?, 0)
        }
        (_, value) => ops.fill(&t.tensor, value),
    })
}

/// Quarters need their `metadata`.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_cast(
    site: Site,
    t: &View,
    element: Type,
    metadata: Option<&View>,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| match tensor(metadata).filter(|_| element == Type::Quarter) {
        Some(metadata) => ops.cast_to_quarter(&t.tensor, metadata),
        None => ops.cast(&t.tensor, element.element()?),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_cast_into(site: Site, from: &View, to: &View) -> Status {
    site.run(None, |ops| ops.cast_into(&from.tensor, &to.tensor))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_iota(site: Site, t: &View, first: i64) -> Status {
    site.run(None, |ops| ops.iota(&t.tensor, first))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_one_hot(
    site: Site,
    indices: &View,
    output: &View,
    on: Option<&View>,
    off: Option<&View>,
) -> Status {
    site.run(None, |ops| ops.one_hot(&indices.tensor, &output.tensor, tensor(on).zip(tensor(off))))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_scaled_add(
    site: Site,
    a: &View,
    scale_a: Terms,
    b: &View,
    scale_b: Terms,
    scales: Views,
) -> Status {
    site.run(ELEMENT_WISE, |ops| {
        ops.scaled_add(
            &a.tensor,
            scale_a.expression()?,
            &b.tensor,
            scale_b.expression()?,
            &scales.tensors(),
        )
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_reduce(
    site: Site,
    t: &View,
    dims: Slice<usize>,
    reduction: Reduction,
    element: Type,
    out: &mut NewView,
) -> Status {
    site.make(Some(Owner::Reduction), out, |ops| {
        ops.reduce(&t.tensor, dims.items(), reduction, element.element()?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_reduce_into(
    site: Site,
    t: &View,
    dims: Slice<usize>,
    reduction: Reduction,
    scale: Option<&View>,
    update: bool,
    output: &View,
) -> Status {
    site.run(Some(Owner::Reduction), |ops| {
        ops.reduce_into(&t.tensor, dims.items(), reduction, (tensor(scale), update), &output.tensor)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_matmul(
    site: Site,
    a: &View,
    b: &View,
    element: Type,
    out: &mut NewView,
) -> Status {
    site.make(Some(Owner::MatMul), out, |ops| ops.matmul(&a.tensor, &b.tensor, element.element()?))
}

// Slices and sorts

/// The dimensions in which a slice moves, and its size in each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Extent<'a> {
    dims: Slice<'a, usize>,
    sizes: Slice<'a, usize>,
}

impl<'a> Extent<'a> {
    fn window(self) -> Window<'a> {
        Window { dims: self.dims.items(), sizes: self.sizes.items(), wraps: true }
    }
}

/// The shape of `count` slices of `shape`.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_slice_shape(
    shape: Slice<usize>,
    extent: Extent,
    count: usize,
    out: Sink<usize>,
) -> Status {
    attempt(|| extent.window().shape(shape.items(), count).map(|shape| out.put(&shape)))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_sliceable(
    site: Site,
    element: Type,
    shape: Slice<usize>,
    dims: Slice<usize>,
    out: &mut NewView,
) -> Status {
    site.make(SLICE, out, |ops| ops.sliceable(element.element()?, shape.items(), dims.items()))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_slice(
    site: Site,
    t: &View,
    offsets: &View,
    extent: Extent,
    out: &mut NewView,
) -> Status {
    site.make(SLICE, out, |ops| ops.take_windows(&t.tensor, &offsets.tensor, extent.window()))
}

/// With a `scale`, the slices are multiplied by it and added, whatever the `update`.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_update(
    site: Site,
    t: &View,
    slices: &View,
    offsets: &View,
    extent: Extent,
    update: Update,
    scale: Option<&View>,
) -> Status {
    let (t, slices, offsets, window) =
        (&t.tensor, &slices.tensor, &offsets.tensor, extent.window());
    site.run(SLICE, |ops| match scale {
        Some(_) => ops.put_windows(t, slices, offsets, window, tensor(scale)),
        None => ops.update_windows(t, slices, offsets, window, update),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_gather(
    site: Site,
    t: &View,
    indices: &View,
    index_dim: usize,
    start_dims: Slice<usize>,
    sizes: Slice<usize>,
    collapsed_dims: Slice<usize>,
    offset_dims: Slice<usize>,
    out: &mut NewView,
) -> Status {
    let [start_dims, sizes, collapsed_dims, offset_dims] =
        [start_dims, sizes, collapsed_dims, offset_dims].map(Slice::items);
    let how = Gather { index_dim, start_dims, sizes, collapsed_dims, offset_dims };
    site.make(SLICE, out, |ops| ops.gather(&t.tensor, &indices.tensor, how))
}

/// The first `k` keys, then any `values`, or else their positions if they are `numbered`.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_sort(
    site: Site,
    keys: &View,
    values: Option<&View>,
    numbered: bool,
    k: usize,
    order: Order,
    out: Sink<NewView>,
) -> Status {
    attempt(|| {
        let sorted =
            site.build(None, |ops| ops.sort(&keys.tensor, tensor(values), numbered, k, order))?;
        let tensors = [sorted.keys].into_iter().chain(sorted.values.or(sorted.positions));
        tensors
            .map(|tensor| site.view(tensor))
            .try_for_each(|view| view.map(|view| out.put(&[view])))
    })
}

/// The first key of each row in `order`, and its position.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_extreme(
    site: Site,
    keys: &View,
    order: Order,
    positions: &mut NewView,
    out: &mut NewView,
) -> Status {
    answer(out, || {
        let (best, places) = site.build(None, |ops| ops.extreme(&keys.tensor, order))?;
        *positions = site.view(places)?;
        site.view(best)
    })
}

// Loops

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_counted_loop(
    site: Site,
    counter: &View,
    range: Interval,
    step: usize,
    body: Option<&Steps>,
) -> Status {
    site.run(None, |ops| {
        let word =
            |n: usize| u32::try_from(n).map_err(|_| error!(Library, "a loop cannot count to {n}"));
        let range = word(range.range().start)?..word(range.range().end)?;
        ops.counted_loop(&counter.tensor, range, word(step)?, &Steps::program(body))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_counted_loop_to(
    site: Site,
    counter: &View,
    first: i32,
    limit: &View,
    step: i32,
    body: Option<&Steps>,
) -> Status {
    site.run(None, |ops| {
        ops.counted_loop_to(&counter.tensor, first, &limit.tensor, step, &Steps::program(body))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_step_counter(
    site: Site,
    counter: &View,
    limit: &View,
    step: i32,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| ops.step_counter(&counter.tensor, &limit.tensor, step))
}

// Neural networks

/// The mean over `dims`, and that of the squares.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_moments(
    site: Site,
    t: &View,
    dims: Slice<usize>,
    squares: &mut NewView,
    out: &mut NewView,
) -> Status {
    answer(out, || {
        let [mean, of_squares] = site.build(None, |ops| ops.moments(&t.tensor, dims.items()))?;
        *squares = site.view(of_squares)?;
        site.view(mean)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_non_linearity(
    site: Site,
    function: NonLinearity,
    t: &View,
    scale: f64,
    output: Option<&View>,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| ops.non_linearity(function, &t.tensor, scale, tensor(output)))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_non_linearity_gradient(
    site: Site,
    function: NonLinearity,
    activations: &View,
    gradient: &View,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| {
        ops.non_linearity_gradient(function, &activations.tensor, &gradient.tensor)
    })
}

/// There are no `scales`, or that for the deltas and that of the outputs.
#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_loss(
    site: Site,
    kind: Loss,
    outputs: &View,
    labels: &View,
    loss: &View,
    deltas: &View,
    scales: Views,
) -> Status {
    let [outputs, labels, loss, deltas] = [outputs, labels, loss, deltas].map(|view| &view.tensor);
    let scales =
        scales.items().first_chunk().map(|[first, second]| (&first.tensor, &second.tensor));
    site.run(None, |ops| ops.loss(kind, LossTensors { outputs, labels, loss, deltas, scales }))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_count_correct(
    site: Site,
    outputs: &View,
    labels: &View,
    count: &View,
) -> Status {
    site.run(None, |ops| ops.count_correct(&outputs.tensor, &labels.tensor, &count.tensor))
}

// Random numbers

/// With no tensor, the generators continue their sequences.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Seeding<'a> {
    seed: Option<&'a View>,
    modifier: u32,
}

impl<'a> Seeding<'a> {
    fn seed(self) -> Option<tremula::ops::Seed<'a>> {
        tensor(self.seed).map(|seed| (seed, self.modifier))
    }
}

fn draw(
    site: Site,
    seeding: Seeding,
    like: &View,
    element: Type,
    from: Distribution,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| ops.random(from, &like.tensor, element.element()?, seeding.seed()))
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_uniform(
    site: Site,
    seeding: Seeding,
    like: &View,
    element: Type,
    low: f64,
    high: f64,
    logarithmic: bool,
    out: &mut NewView,
) -> Status {
    let from = if logarithmic {
        Distribution::LogUniform { low, high }
    } else {
        Distribution::Uniform { low, high }
    };
    draw(site, seeding, like, element, from, out)
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_bernoulli(
    site: Site,
    seeding: Seeding,
    like: &View,
    element: Type,
    probability: f64,
    out: &mut NewView,
) -> Status {
    draw(site, seeding, like, element, Distribution::Bernoulli(probability), out)
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_normal(
    site: Site,
    seeding: Seeding,
    like: &View,
    element: Type,
    mean: f64,
    deviation: f64,
    bound: f64,
    out: &mut NewView,
) -> Status {
    draw(site, seeding, like, element, Distribution::Normal { mean, deviation, bound }, out)
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_dropout(
    site: Site,
    seeding: Seeding,
    t: &View,
    like: &View,
    keep: f64,
    scale: f64,
    shaped: bool,
    out: &mut NewView,
) -> Status {
    site.make(None, out, |ops| match shaped {
        true => ops.shaped_dropout(&t.tensor, &like.tensor, keep, scale, seeding.seed()),
        false => ops.dropout(&t.tensor, &like.tensor, keep, scale, seeding.seed()),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn tremula_ops_seed_generators(site: Site, seed: &View, modifier: u32) -> Status {
    site.run(None, |ops| ops.seed_generators((&seed.tensor, modifier)))
}
