// Sets every element of a tensor.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog, T value,
          const poplar::DebugContext &name = {}) {
  tremula::operation("ops.fill", graph, prog, name, t, tremula::Values::of(&value, 1));
}

// Into a compute set of the caller's, with vertices on the given tiles

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t, unsigned tile, poplar::ComputeSet set,
          T value) {
  tremula::call("graph.fill_in_set", graph, set, tile, t, tremula::Values::of(&value, 1));
}
template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t,
          const std::vector<poplar::Interval> &regions, unsigned tile, poplar::ComputeSet set,
          T value) {
  if (!regions.empty())
    fill(graph, poplar::concat(t.flatten().slices(regions)), tile, set, value);
}
template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t,
          const std::vector<std::vector<poplar::Interval>> &mapping, poplar::ComputeSet set,
          T value) {
  for (unsigned tile = 0; tile < mapping.size(); ++tile)
    fill(graph, t, mapping[tile], tile, set, value);
}

} // namespace popops
