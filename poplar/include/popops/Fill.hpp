// Sets every element of a tensor.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

template <class T>
void fill(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog, T value,
          const poplar::DebugContext &name = {}) {
  tremula::operation("ops.fill", graph, prog, name, t, tremula::Values::of(&value, 1));
}

} // namespace popops
