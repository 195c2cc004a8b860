// Tensors for copies to and from remote buffers.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

struct IndicesAndTensor {
  poplar::Tensor indices, tensor;
};

inline poplar::Tensor createHostTransferableTensor(poplar::Graph &graph, const poplar::Type &type,
                                                   const std::vector<std::size_t> &shape,
                                                   bool /*isRead*/,
                                                   const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, shape, name);
}
inline IndicesAndTensor createHostSliceableTensor(poplar::Graph &graph, const poplar::Type &type,
                                                  const std::vector<std::size_t> &shape,
                                                  bool /*isRead*/,
                                                  const poplar::DebugContext &name = {}) {
  const poplar::Tensor tensor = tremula::spread(graph, type, shape, name);
  return {tremula::spread(graph, poplar::UNSIGNED_INT, {tensor.dim(0)}, {name, "indices"}), tensor};
}

} // namespace popops
