// The logarithm of the softmax along the innermost dimension.
#pragma once

#include <tremula/Library.hpp>

namespace popnn {

inline poplar::Tensor logSoftmax(poplar::Graph &graph, const poplar::Tensor &t,
                                 poplar::program::Sequence &prog,
                                 const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.non_linearity", graph, prog, name, "LogSoftmax", t,
                                            1.0, tremula::Nothing());
}
inline void logSoftmaxInPlace(poplar::Graph &graph, const poplar::Tensor &t,
                              poplar::program::Sequence &prog,
                              const poplar::DebugContext &name = {}) {
  tremula::operation<poplar::Tensor>("ops.non_linearity", graph, prog, name, "LogSoftmax", t, 1.0,
                                     t);
}

} // namespace popnn
