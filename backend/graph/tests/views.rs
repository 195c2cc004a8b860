//! Views and mappings against a model that lists every element.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tremula_graph::{
    Aliases, Chip, ElementType, Geometry, IntervalMap, Quarter, QuarterFormat, Tensor, Workload,
};

/// A shape and, in row-major order, the variable and the offset of each element.
#[derive(Clone)]
struct Model {
    shape: Vec<usize>,
    elements: Vec<(u32, usize)>,
}

impl Model {
    fn get(&self, index: &[usize]) -> (u32, usize) {
        self.elements[index.iter().zip(&self.shape).fold(0, |flat, (i, size)| flat * size + i)]
    }

    fn build(shape: Vec<usize>, element: impl Fn(Vec<usize>) -> (u32, usize)) -> Model {
        let index = |flat: usize| {
            (0..shape.len())
                .map(|d| flat / shape[d + 1..].iter().product::<usize>() % shape[d])
                .collect()
        };
        Model {
            elements: (0..shape.iter().product()).map(|flat| element(index(flat))).collect(),
            shape,
        }
    }

    /// Entry `i` of `dim` in the result is entry `source(i)` of this.
    fn remap(&self, dim: usize, size: usize, source: impl Fn(usize) -> usize) -> Model {
        let mut shape = self.shape.clone();
        shape[dim] = size;
        Model::build(shape, |mut index| {
            index[dim] = source(index[dim]);
            self.get(&index)
        })
    }
}

fn elements(tensor: &Tensor) -> Vec<(u32, usize)> {
    tensor
        .regions()
        .iter()
        .flat_map(|region| region.range().map(|offset| (region.variable.0, offset)))
        .collect()
}

fn fresh(workload: &mut Workload, shape: &[usize]) -> (Tensor, Model) {
    let id = workload.variables().len() as u32;
    let tensor = workload.add_variable(ElementType::Int, shape, "").unwrap();
    let elements = (0..tensor.len()).map(|offset| (id, offset)).collect();
    (tensor, Model { shape: shape.to_vec(), elements })
}

/// Applies the view that `choice` selects to both, with `a` and `b` for its parameters.
fn step(
    workload: &mut Workload,
    (t, m): (Tensor, Model),
    [choice, dim, a, b]: [usize; 4],
) -> (Tensor, Model) {
    let (rank, dim) = (m.shape.len(), dim % m.shape.len());
    let (size, times) = (m.shape[dim], 1 + a % 3);
    let (tensor, model) = match choice % 9 {
        0 => {
            let (start, end) = (a % (size + 1) / 2, size - b % (size + 1) / 2);
            (t.slice(start..end, dim), m.remap(dim, end - start, |i| start + i))
        }
        1 => (t.reverse(dim), m.remap(dim, size, |i| size - 1 - i)),
        2 => (t.sub_sample(times, dim), m.remap(dim, size.div_ceil(times), |i| i * times)),
        3 => (t.broadcast(times, dim), m.remap(dim, size * times, |i| i % size)),
        4 => (t.upsample(times, dim), m.remap(dim, size * times, |i| i / times)),
        5 => {
            let (mut order, mut shape): (Vec<usize>, _) = ((0..rank).collect(), m.shape.clone());
            order.swap(dim, a % rank);
            shape.swap(dim, a % rank);
            (
                t.dim_shuffle(&order),
                Model::build(shape, |index| {
                    m.get(&order.iter().map(|&d| index[d]).collect::<Vec<_>>())
                }),
            )
        }
        6 => {
            let len = m.elements.len();
            let divisor = |len: usize, wish: usize| {
                (1..=1 + wish % 6).rfind(|d| len.is_multiple_of(*d)).unwrap()
            };
            let (outer, inner) = (divisor(len, a), divisor(len / divisor(len, a), b));
            let shape = vec![outer, len / outer / inner, inner];
            (t.reshape(&shape), Model { shape, ..m })
        }
        kind => {
            let mut shape = m.shape.clone();
            shape[dim] = b % 4;
            let (other, its) =
                if kind == 7 { fresh(workload, &shape) } else { (t.clone(), m.clone()) };
            shape[dim] = size + its.shape[dim];
            let joined = Model::build(shape, |mut index| match index[dim].checked_sub(size) {
                None => m.get(&index),
                Some(beyond) => {
                    index[dim] = beyond;
                    its.get(&index)
                }
            });
            (Tensor::concat(&[t, other], dim), joined)
        }
    };
    (tensor.unwrap(), model)
}

fn workload() -> Workload {
    Workload::new(Geometry { chip: Chip::Gc200, ipus: 1, tiles_per_ipu: 5 }).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn views_mappings_and_clones_agree_with_the_model(
        shape in prop::collection::vec(1..6usize, 1..4),
        steps in prop::collection::vec(prop::array::uniform4(0..90usize), 0..7),
    ) {
        let mut workload = workload();
        let start = fresh(&mut workload, &shape);
        let (tensor, model) = steps.into_iter().fold(start, |view, choice| step(&mut workload, view, choice));
        prop_assert_eq!(tensor.shape(), model.shape.clone());
        prop_assert_eq!(elements(&tensor), model.elements.clone());

        let distinct: std::collections::BTreeSet<_> = model.elements.iter().copied().collect();
        prop_assert_eq!(tensor.contains_aliases(), distinct.len() < model.elements.len());
        prop_assert_eq!(&elements(&tensor.unordered()).into_iter().collect::<std::collections::BTreeSet<_>>(), &distinct);
        let half = model.elements.len() / 2;
        let (front, back) = (tensor.flatten().slice(0..half, 0)?, tensor.flatten().slice(half..tensor.len(), 0)?);
        prop_assert_eq!(front.intersects(&back), model.elements[..half].iter().any(|e| model.elements[half..].contains(e)));

        let tile_of = |(variable, offset): (u32, usize)| (variable + offset as u32 / 3) % 5;
        let mut graph = workload.graph();
        for (position, &element) in model.elements.iter().enumerate() {
            graph.set_tile(&tensor.flatten().at(position)?, tile_of(element))?;
        }
        let mapping = graph.tile_mapping(&tensor)?;
        for (&tile, intervals) in &mapping {
            prop_assert!(intervals.iter().cloned().flatten().all(|position| tile_of(model.elements[position]) == tile));
        }
        prop_assert_eq!(mapping.values().flatten().map(|interval| interval.len()).sum::<usize>(), tensor.len());
        for (aliases, count) in [(Aliases::Separate, tensor.len()), (Aliases::Preserve, distinct.len())] {
            let clone = graph.clone_tensor(ElementType::Half, &tensor, "", aliases)?;
            prop_assert_eq!(&graph.tile_mapping(&clone)?, &mapping);
            prop_assert_eq!(elements(&clone).into_iter().collect::<std::collections::BTreeSet<_>>().len(), count);
        }
    }

    #[test]
    fn an_interval_map_agrees_with_an_array(writes in prop::collection::vec((0..30usize, 0..10usize, 0..3u32), 0..12)) {
        let (mut map, mut array) = (IntervalMap::default(), [None; 40]);
        for (start, len, value) in writes {
            map.set(start..start + len, value);
            array[start..start + len].fill(Some(value));
        }
        let runs = array.chunk_by(|a, b| a == b).scan(0, |end, run| {
            *end += run.len();
            Some(run[0].map(|value| (*end - run.len()..*end, value)))
        });
        prop_assert_eq!(map.iter().collect::<Vec<_>>(), runs.flatten().collect::<Vec<_>>());
    }
}

#[test]
fn appending_in_a_loop_does_not_overflow_the_stack() {
    let (whole, _) = fresh(&mut workload(), &[30_000]);
    let entry = |i: usize| whole.reverse(0).unwrap().slice(i..i + 1, 0).unwrap();
    let joined =
        (1..30_000).fold(entry(0), |joined, i| Tensor::concat(&[joined, entry(i)], 0).unwrap());
    assert!(elements(&joined).iter().map(|element| element.1).eq((0..30_000).rev()));
}

/// The largest and smallest values are those that the ISA manual gives for the two formats.
#[test]
fn quarters_have_their_documented_range_and_round_to_even() {
    for (format, largest, smallest) in
        [(QuarterFormat::F152, 57344.0, -17), (QuarterFormat::F143, 240.0, -10)]
    {
        let quarter = Quarter::new(format, 0).unwrap();
        assert_eq!((quarter.decode(0x7f), quarter.decode(1)), (largest, 2f64.powi(smallest)));
        assert!((0..=255).all(|code| quarter.encode(quarter.decode(code)) == code));
        assert!(
            (0..127).all(|code| quarter
                .encode(quarter.decode(code).midpoint(quarter.decode(code + 1)))
                == code + code % 2)
        );
        assert_eq!((quarter.encode(-1e9), quarter.encode(-1e-9)), (0xff, 0));
        assert_eq!(Quarter::new(format, -3).unwrap().decode(0x7f), largest / 8.0);
    }
}
