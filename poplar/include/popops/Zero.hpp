// Zeroes a tensor.
#pragma once

#include <popops/Fill.hpp>

namespace popops {

inline void zero(poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog,
                 const poplar::DebugContext &name = {}) {
  fill(graph, t, prog, 0, name);
}

} // namespace popops
