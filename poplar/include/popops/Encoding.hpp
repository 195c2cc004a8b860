// One-hot encodings and counting sequences.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

inline void encodeOneHot(poplar::Graph &graph, const poplar::Tensor &indices,
                         const poplar::Tensor &encoded, poplar::program::Sequence &prog,
                         const poplar::DebugContext &name = {}) {
  tremula::operation("ops.one_hot", graph, prog, name, indices, encoded, tremula::Nothing());
}
inline void encodeOneHot(poplar::Graph &graph, const poplar::Tensor &indices,
                         const poplar::Tensor &encoded, poplar::program::Sequence &prog,
                         const poplar::Tensor &on, const poplar::Tensor &off,
                         const poplar::DebugContext &name = {}) {
  tremula::operation("ops.one_hot", graph, prog, name, indices, encoded, on, off);
}
inline void iota(poplar::Graph &graph, const poplar::Tensor &t, std::int64_t first,
                 poplar::program::Sequence &prog, const poplar::DebugContext &name = {}) {
  tremula::operation("ops.iota", graph, prog, name, t, first);
}

} // namespace popops
