// Conversions between element types. Quarters are rounded to nearest, and saturate.
#pragma once

#include <popops/ElementWise.hpp>

namespace popops {

inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Type &type, poplar::program::Sequence &prog,
                           const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.cast", graph, prog, name, src, type);
}
inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Type &type, const poplar::Tensor &metadata,
                           poplar::program::Sequence &prog, const poplar::DebugContext &name = {}) {
  if (!type.requiresMetadata())
    return cast(graph, src, type, prog, name);
  return tremula::operation<poplar::Tensor>("ops.cast_to_quarter", graph, prog, name, src, metadata)
      .withMetadata(metadata);
}
inline void castWithOutput(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Tensor &dst, poplar::program::Sequence &prog,
                           const poplar::DebugContext &name = {}) {
  tremula::operation("ops.cast_into", graph, prog, name, src, dst);
}
inline poplar::program::Program cast(poplar::Graph &graph, const poplar::Tensor &src,
                                     const poplar::Tensor &dst,
                                     const poplar::DebugContext &name = {}) {
  poplar::program::Sequence prog;
  castWithOutput(graph, src, dst, prog, name);
  return prog;
}

// Into a compute set of the caller's

inline void cast(poplar::Graph &graph, const poplar::Tensor &src, const poplar::Tensor &dst,
                 poplar::ComputeSet set) {
  tremula::call("graph.cast_in_set", graph, set, src, dst);
}
inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Type &type, const poplar::Tensor &metadata,
                           poplar::ComputeSet set, const poplar::DebugContext &name = {}) {
  if (type.requiresMetadata() && !metadata.valid())
    throw poputil::poplibs_error("a cast of '" + src.getDebugStr() +
                                 "' to quarters needs their metadata");
  const poplar::Tensor dst = graph.clone(type, metadata, src, name);
  cast(graph, src, dst, set);
  return dst;
}
inline poplar::Tensor cast(poplar::Graph &graph, const poplar::Tensor &src,
                           const poplar::Type &type, poplar::ComputeSet set,
                           const poplar::DebugContext &name = {}) {
  return cast(graph, src, type, poplar::Tensor(), set, name);
}

} // namespace popops
