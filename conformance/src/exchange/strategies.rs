//! The proptest strategies.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{Pattern, Phase, Vertex, View};

/// How large patterns get, and what is in them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most elements in one run of a mapping.
    pub run: usize,
    /// Whether there are compute sets, which need the codelet compiler.
    pub vertices: bool,
    /// Whether there may be two IPUs to a replica, and up to four replicas.
    pub many_ipus: bool,
}

impl Default for Limits {
    /// Short runs, no vertices, and up to eight IPUs.
    fn default() -> Self {
        Limits { run: 9, vertices: false, many_ipus: true }
    }
}

impl Limits {
    /// The same, with runs of up to `run` elements.
    pub fn with_runs(self, run: usize) -> Self {
        Limits { run: run.max(1), ..self }
    }

    /// The same, with compute sets.
    pub fn with_vertices(self) -> Self {
        Limits { vertices: true, ..self }
    }

    /// The same, on one IPU.
    pub fn on_one_ipu(self) -> Self {
        Limits { many_ipus: false, ..self }
    }
}

/// The runs of one variable.
pub fn mappings(limits: Limits) -> impl Strategy<Value = Vec<(u32, usize)>> {
    vec((0..16u32, 1..=limits.run), 1..6)
}

/// Views of up to four variables.
pub fn views(limits: Limits) -> impl Strategy<Value = View> {
    let reach = 4 * limits.run;
    (0..4usize).prop_map(View::Variable).prop_recursive(3, 8, 3, move |inner| {
        let boxed = inner.clone().prop_map(Box::new);
        let len = prop_oneof![Just(1), 1..=reach, 1..=reach];
        prop_oneof![
            4 => (boxed.clone(), 0..reach, len).prop_map(|(view, start, len)| View::Slice(view, start, len)),
            1 => boxed.clone().prop_map(View::Reverse),
            1 => (boxed.clone(), 2..4usize).prop_map(|(view, stride)| View::SubSample(view, stride)),
            1 => (boxed, 2..5usize).prop_map(|(view, columns)| View::Transpose(view, columns)),
            3 => vec(inner, 2..4).prop_map(View::Concat),
        ]
    })
}

/// Phases of every kind that `limits` allows.
pub fn phases(limits: Limits) -> impl Strategy<Value = Phase> {
    let view = views(limits).boxed();
    let pair = (view.clone(), view.clone());
    let vertex = (0..16u32, pair.clone(), any::<u8>())
        .prop_map(|(tile, (input, output), salt)| Vertex { tile, input, output, salt });
    let mut kinds = vec![
        (5, pair.clone().prop_map(|(from, to)| Phase::Copy(from, to)).boxed()),
        (1, view.prop_map(Phase::Swap).boxed()),
        (
            1,
            (pair, vec(0..4u32, 1..5))
                .prop_map(|((from, to), senders)| Phase::CrossReplica(from, to, senders))
                .boxed(),
        ),
    ];
    kinds.extend(limits.vertices.then(|| (7, vec(vertex, 1..9).prop_map(Phase::Compute).boxed())));
    proptest::strategy::Union::new_weighted(kinds)
}

/// Whole patterns. Their devices have sizes that real machines have.
pub fn patterns(limits: Limits) -> impl Strategy<Value = Pattern> {
    let sizes = |many: &[u32]| select(if limits.many_ipus { many.to_vec() } else { vec![1] });
    let device = (sizes(&[1, 1, 2]), select(vec![4, 8]), sizes(&[1, 1, 2, 4]));
    (device, select(vec![1, 2, 4, 8]), vec(mappings(limits), 1..5), vec(phases(limits), 1..6))
        .prop_map(|((ipus, tiles, replicas), element_size, variables, phases)| Pattern {
            ipus,
            tiles,
            replicas,
            element_size,
            variables,
            phases,
        })
}
