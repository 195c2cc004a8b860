// Conversions between element types.
#pragma once

#include <popops/ElementWise.hpp>

namespace popops {

inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Type &type, poplar::program::Sequence &prog,
                           const poplar::DebugContext &name = {}) {
  return map(graph, expr::Cast(expr::_1, type), {src}, prog, name);
}
inline void castWithOutput(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Tensor &dst, poplar::program::Sequence &prog,
                           const poplar::DebugContext &name = {}) {
  mapWithOutput(graph, expr::Cast(expr::_1, dst.elementType()), {src.reshape(dst.shape())}, dst,
                prog, name);
}
inline poplar::program::Program cast(poplar::Graph &graph, const poplar::Tensor &src,
                                     const poplar::Tensor &dst,
                                     const poplar::DebugContext &name = {}) {
  poplar::program::Sequence prog;
  castWithOutput(graph, src, dst, prog, name);
  return prog;
}

} // namespace popops
