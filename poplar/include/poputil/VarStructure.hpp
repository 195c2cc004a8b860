// Finds how the elements of a tensor are grouped in memory.
#pragma once

#include <tremula/Library.hpp>

namespace poputil {

/// A dimension, and the size of its groups.
using GroupingInfo = std::pair<unsigned, unsigned>;

inline unsigned detectInnermostGrouping(const poplar::Graph &graph, const poplar::Tensor &t) {
  return tremula::call<unsigned>("graph.innermost_grouping", graph, t);
}

/// From the innermost grouping outwards.
inline std::vector<GroupingInfo> detectDimGroupings(const poplar::Graph &graph,
                                                    const poplar::Tensor &t) {
  std::vector<GroupingInfo> groupings;
  poplar::Tensor grouped = t.expand({t.rank()});
  for (unsigned dim = t.rank(); dim-- > 0;) {
    const unsigned last = t.rank(), known = static_cast<unsigned>(grouped.dim(last));
    const unsigned size =
        detectInnermostGrouping(graph, grouped.dimRoll(dim, last - 1).flatten(last - 1, last + 1));
    if (size > known && size % known == 0) {
      groupings.emplace_back(dim, size / known);
      grouped =
          grouped.reshapePartial(dim, dim + 1, {grouped.dim(dim) * known / size, size / known})
              .dimRoll(dim + 1, last)
              .flatten(last, last + 2);
      dim = last;
    }
  }
  return groupings;
}

} // namespace poputil
