// Picks entries of one dimension by index.
#pragma once

#include <popops/DynamicSlice.hpp>

namespace popops {

struct GatherParams {
  GatherParams(std::size_t limit = 65535) : maxElementsPerTile(limit) {}
  std::size_t maxElementsPerTile;
};

inline poplar::Tensor createGatherInput(poplar::Graph &graph, const poplar::Type &type,
                                        const std::vector<std::size_t> &shape, unsigned /*axis*/,
                                        GatherParams = {}, const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, shape, name);
}

/// The dimensions of `indices` take the place of `axis`.
inline poplar::Tensor gather(poplar::Graph &graph, const poplar::Tensor &input,
                             const poplar::Tensor &indices, unsigned axis,
                             poplar::program::Sequence &prog, GatherParams,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}) {
  const poplar::Tensor slices =
      multiSlice(graph, input, indices.flatten().expand({1}), {axis}, {1}, prog, {}, options, name);
  return slices.dimRoll(0, axis).reshapePartial(axis, axis + 2, indices.shape());
}

} // namespace popops
