//! Views and queries. The tensor comes first.

use std::ops::Range;

use tremula::graph::{Region, ensure};
use tremula::{ElementType, Result, Tensor};

use crate::boundary::{Arguments, Reply};

type Ranges = Vec<Range<usize>>;

pub fn serve(name: &str, arguments: &mut Arguments, reply: &mut Reply) -> Result<()> {
    let t: &Tensor = arguments.take()?;
    calls! { name, arguments, reply;
        "tensor.type"() => t.element_type();
        "tensor.shape"() => t.shape();
        "tensor.dim"(dim: usize) => t.dim(dim)?;
        "tensor.len"() => t.len();
        "tensor.name"() => t.name();
        "tensor.describe"() => t.to_string();
        "tensor.equals"(other: &Tensor) => t.shape() == other.shape() && t.regions() == other.regions();
        "tensor.at"(index: usize) => t.at(index)?;
        "tensor.slice"(range: Range<usize>, dim: usize) => t.slice(range, dim)?;
        "tensor.slices"(ranges: Ranges, dim: usize) => t.slices(&ranges, dim)?;
        "tensor.block"(begin: Vec<usize>, end: Vec<usize>) => {
            ensure!(begin.len() == end.len(), Index, "the corners {begin:?} and {end:?} of a slice of {t} differ in rank");
            t.block(&begin.into_iter().zip(end).map(|(begin, end)| begin..end).collect::<Ranges>())?
        };
        "tensor.flatten"() => t.flatten();
        "tensor.flatten_dims"(dims: Range<usize>) => t.flatten_dims(dims)?;
        "tensor.reshape"(shape: Vec<usize>) => t.reshape(&shape)?;
        "tensor.reshape_partial"(dims: Range<usize>, sizes: Vec<usize>) => t.reshape_partial(dims, &sizes)?;
        "tensor.dim_shuffle"(order: Vec<usize>) => t.dim_shuffle(&order)?;
        "tensor.move_dims"(from: Vec<usize>, to: Vec<usize>) => t.move_dims(&from, &to)?;
        "tensor.expand"(dims: Vec<usize>) => t.expand(&dims)?;
        "tensor.squeeze"(dims: Vec<usize>) => t.squeeze(&dims)?;
        "tensor.sub_sample"(stride: usize, dim: usize) => t.sub_sample(stride, dim)?;
        "tensor.upsample"(times: usize, dim: usize) => t.upsample(times, dim)?;
        "tensor.broadcast"(times: usize, dim: usize) => t.broadcast(times, dim)?;
        "tensor.broadcast_to"(shape: Vec<usize>) => t.broadcast_to(&shape).map_err(|e| tremula::graph::error!(Library, "{e}"))?;
        "tensor.unbroadcast"() => t.unbroadcast();
        "tensor.reverse"(dim: usize) => t.reverse(dim)?;
        "tensor.reinterpret"(element: ElementType) => t.reinterpret(element)?;
        "tensor.is_contiguous"() => t.is_contiguous();
        "tensor.contains_aliases"() => t.contains_aliases();
        "tensor.contains_constant"() => t.contains_constant();
        "tensor.intersects"(other: &Tensor) => t.intersects(other);
        "tensor.regions"() => Vec::from_iter(t.regions().into_iter().map(|region| (region.variable.0, region.range())));
        "tensor.sorted_regions"(ranges: Ranges, distinct: bool) => contiguous_runs(t.regions_in_memory_order(&ranges)?, distinct);
    }
}

/// Groups regions that are sorted by place into runs that are contiguous in their variable, and
/// gives each region as an interval of its tensor. With `distinct`, repeated elements are dropped.
fn contiguous_runs(regions: Vec<(Region, usize)>, distinct: bool) -> Vec<Ranges> {
    let regions = if distinct { Region::without_repeats(regions) } else { regions };
    let runs = regions.chunk_by(|(a, _), (b, _)| a.variable == b.variable && a.end == b.start);
    runs.map(|run| run.iter().map(|(region, at)| *at..at + region.range().len()).collect())
        .collect()
}
