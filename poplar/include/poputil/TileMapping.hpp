// Spreads tensors over tiles.
#pragma once

#include <poputil/DebugInfo.hpp>
#include <tremula/Library.hpp>

namespace poputil {

namespace detail {
/// Ends at the last tile that holds anything.
template <class Sizes>
poplar::Graph::TileToTensorMapping
linear(const poplar::Target &target, const std::vector<std::size_t> &shape,
       const poplar::Type &type, const Sizes &sizes, unsigned offset, bool ascending) {
  const std::size_t count =
      std::accumulate(shape.begin(), shape.end(), std::size_t(1), std::multiplies<std::size_t>());
  const auto sparse = tremula::call<tremula::SparseMapping>(
      "host.linear_mapping", count, target.getNumTiles(), type, sizes, offset, ascending);
  return tremula::dense(sparse, sparse.empty() ? 0 : sparse.back().first + 1);
}
} // namespace detail

inline poplar::Graph::TileToTensorMapping
calcLinearTileMapping(const poplar::Target &target, const std::vector<std::size_t> &shape,
                      unsigned minElementsPerTile, unsigned grainSize, unsigned offset = 0,
                      bool ascendingOrder = true) {
  return detail::linear(target, shape, poplar::FLOAT, std::make_pair(minElementsPerTile, grainSize),
                        offset, ascendingOrder);
}
inline poplar::Graph::TileToTensorMapping
calcLinearTileMapping(const poplar::Graph &graph, const std::vector<std::size_t> &shape,
                      unsigned minElementsPerTile, unsigned grainSize, unsigned offset = 0,
                      bool ascendingOrder = true) {
  return calcLinearTileMapping(graph.getTarget(), shape, minElementsPerTile, grainSize, offset,
                               ascendingOrder);
}
inline poplar::Graph::TileToTensorMapping calcLinearTileMapping(const poplar::Graph &graph,
                                                                const poplar::Tensor &t,
                                                                unsigned offset = 0,
                                                                bool ascendingOrder = true) {
  return detail::linear(graph.getTarget(), t.shape(), t.elementType(), tremula::Nothing(), offset,
                        ascendingOrder);
}

inline void mapTensorLinearlyWithOffset(poplar::Graph &graph, const poplar::Tensor &t,
                                        unsigned minElementsPerTile, unsigned grainSize,
                                        unsigned offset, bool ascendingOrder = true) {
  tremula::call("graph.map_linearly", graph, t, minElementsPerTile, grainSize, offset,
                ascendingOrder);
}
inline void mapTensorLinearlyWithOffset(poplar::Graph &graph, const poplar::Tensor &t,
                                        unsigned offset = 0, bool ascendingOrder = true) {
  tremula::call("graph.map_linearly", graph, t, tremula::Nothing(), offset, ascendingOrder);
}
inline void mapTensorLinearly(poplar::Graph &graph, const poplar::Tensor &t,
                              unsigned minElementsPerTile, unsigned grainSize) {
  mapTensorLinearlyWithOffset(graph, t, minElementsPerTile, grainSize, 0);
}
inline void mapTensorLinearly(poplar::Graph &graph, const poplar::Tensor &t) {
  mapTensorLinearlyWithOffset(graph, t);
}

/// A clone whose elements lie on the same tiles of another IPU.
inline poplar::Tensor cloneToIpu(
    poplar::Graph &graph, const poplar::Tensor &t, unsigned ipu,
    const poplar::DebugContext &name = {},
    poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  const poplar::Tensor clone = graph.clone(t, name, method);
  const auto mapping = graph.getTileMapping(clone);
  const unsigned tilesPerIpu = graph.getTarget().getTilesPerIPU();
  for (unsigned tile = 0; tile < mapping.size(); ++tile)
    for (const poplar::Tensor &part : clone.flatten().slices(mapping[tile]))
      graph.setTileMapping(part, ipu * tilesPerIpu + tile % tilesPerIpu);
  return clone;
}
inline poplar::Tensor copyToIpu(poplar::Graph &graph, const poplar::Tensor &t,
                                poplar::program::Sequence &prog, unsigned ipu,
                                const poplar::DebugContext &name = {}) {
  const poplar::Tensor copy = cloneToIpu(graph, t, ipu, name);
  prog.add(poplar::program::Copy(t, copy));
  return copy;
}

} // namespace poputil
