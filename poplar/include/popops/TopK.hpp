// The largest or smallest elements along the innermost dimension. Ties keep their order.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

enum class SortOrder { NONE, ASCENDING, DESCENDING };

struct TopKParams {
  TopKParams(unsigned count, bool wantsLargest, SortOrder order, bool stable = false) noexcept
      : k(count), largest(wantsLargest), sortOrder(order), stableSort(stable) {}

  unsigned k;
  bool largest;
  SortOrder sortOrder;
  bool stableSort;
};

inline poplar::Tensor createTopKInput(poplar::Graph &graph, const poplar::Type &type,
                                      const std::vector<std::size_t> &shape, const TopKParams &,
                                      const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, shape, name);
}

inline std::pair<poplar::Tensor, poplar::Tensor>
topKWithPermutation(poplar::Graph &graph, poplar::program::Sequence &prog, const poplar::Tensor &t,
                    const TopKParams &params, const poplar::DebugContext &name = {}) {
  const auto best = tremula::operation<std::pair<poplar::Tensor, poplar::Tensor>>(
      "ops.top_k", graph, prog, name, t, params.k, params.largest);
  if (params.sortOrder != (params.largest ? SortOrder::ASCENDING : SortOrder::DESCENDING))
    return best;
  const auto resorted = tremula::operation<std::pair<poplar::Tensor, poplar::Tensor>>(
      "ops.top_k", graph, prog, name, best.first, params.k, !params.largest);
  return {resorted.first, tremula::operation<poplar::Tensor>("ops.permute", graph, prog, name,
                                                             best.second, resorted.second)};
}
inline std::pair<poplar::Tensor, poplar::Tensor>
topKKeyValue(poplar::Graph &graph, poplar::program::Sequence &prog, const poplar::Tensor &keys,
             const poplar::Tensor &values, const TopKParams &params,
             const poplar::DebugContext &name = {}) {
  const auto best = topKWithPermutation(graph, prog, keys, params, name);
  return {best.first, tremula::operation<poplar::Tensor>("ops.permute", graph, prog, name, values,
                                                         best.second)};
}
inline poplar::Tensor topK(poplar::Graph &graph, poplar::program::Sequence &prog,
                           const poplar::Tensor &t, const TopKParams &params,
                           const poplar::DebugContext &name = {}) {
  return topKWithPermutation(graph, prog, t, params, name).first;
}

} // namespace popops
