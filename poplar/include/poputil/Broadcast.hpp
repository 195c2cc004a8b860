// Broadcasting by NumPy's rules.
#pragma once

#include <tremula/Library.hpp>

namespace poputil {

inline void expandToMatchRanks(poplar::Tensor &a, poplar::Tensor &b) {
  poplar::Tensor &lower = a.rank() < b.rank() ? a : b;
  lower = lower.expand(std::vector<std::size_t>(std::max(a.rank(), b.rank()) - lower.rank(), 0));
}
inline void broadcastToMatch(poplar::Tensor &a, const std::vector<std::size_t> &shape) {
  a = tremula::call<poplar::Tensor>("tensor.broadcast_to", a, shape);
}
inline void broadcastToMatch(poplar::Tensor &a, poplar::Tensor &b, poplar::Tensor &c) {
  const auto matched = tremula::call<std::vector<poplar::Tensor>>(
      "host.broadcast_together", std::vector<poplar::Tensor>{a, b, c});
  std::tie(a, b, c) = std::tie(matched[0], matched[1], matched[2]);
}
inline void broadcastToMatch(poplar::Tensor &a, poplar::Tensor &b) { broadcastToMatch(a, b, b); }
inline bool canBroadcastToMatch(poplar::Tensor a, poplar::Tensor b) {
  try {
    broadcastToMatch(a, b);
    return true;
  } catch (const poplibs_error &) {
    return false;
  }
}

} // namespace poputil
