// What the headers of the library operations share. Not for use by programs.
#pragma once

#include <poplar/Graph.hpp>

namespace tremula {

/// A tensor that may be absent.
struct MaybeTensor {
  const poplar::Tensor *tensor;
  void encode(Writer &writer) const { tensor ? writer(*tensor) : writer(Nothing()); }
};

/// A new variable, spread evenly over the tiles.
inline poplar::Tensor spread(poplar::Graph &graph, const poplar::Type &type,
                             const std::vector<std::size_t> &shape,
                             const poplar::DebugContext &name) {
  return graph.addVariable(type, shape, poplar::VariableMappingMethod::LINEAR, name);
}

} // namespace tremula
