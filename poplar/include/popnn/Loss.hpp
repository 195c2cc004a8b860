// Losses, accuracy and arg-max, for a matrix with a row for each sample.
#pragma once

#include <poputil/DebugInfo.hpp>
#include <tremula/Library.hpp>

namespace popnn {

enum LossType { SUM_SQUARED_LOSS, CROSS_ENTROPY_LOSS };

namespace detail {
template <class Scales>
poplar::program::Program loss(poplar::Graph &graph, const poplar::Tensor &outputs,
                              const poplar::Tensor &expected, const poplar::Tensor &loss,
                              const poplar::Tensor &deltas, const Scales &scales, LossType type,
                              const poplar::DebugContext &name) {
  poplar::program::Sequence prog;
  tremula::operation("ops.loss", graph, prog, name,
                     type == SUM_SQUARED_LOSS ? "SumSquared" : "CrossEntropy", outputs, expected,
                     loss, deltas, scales);
  return prog;
}

inline std::pair<poplar::Tensor, poplar::Tensor> best(poplar::Graph &graph,
                                                      const poplar::Tensor &input, bool largest,
                                                      poplar::program::Sequence &prog,
                                                      const poplar::DebugContext &name) {
  if (input.rank() != 2)
    throw poputil::poplibs_error("an arg-max or arg-min needs a matrix, not the shape " +
                                 input.shapeToString());
  const auto found = tremula::operation<std::pair<poplar::Tensor, poplar::Tensor>>(
      "ops.top_k", graph, prog, name, input, 1, largest);
  return {found.first.flatten(), found.second.flatten()};
}
} // namespace detail

/// Adds the number of right answers to `numCorrect`.
inline poplar::program::Program calcAccuracy(poplar::Graph &graph, const poplar::Tensor &outputs,
                                             const poplar::Tensor &expected,
                                             const poplar::Tensor &numCorrect,
                                             const poplar::DebugContext &name = {}) {
  poplar::program::Sequence prog;
  tremula::operation("ops.count_correct", graph, prog, name, outputs, expected, numCorrect);
  return prog;
}

inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas, LossType type,
                                         const poplar::DebugContext &name = {}) {
  return detail::loss(graph, outputs, expected, loss, deltas, tremula::Nothing(), type, name);
}
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas,
                                         const poplar::Tensor &deltasScale,
                                         const poplar::Tensor &outputScaling, LossType type,
                                         const poplar::DebugContext &name = {}) {
  return detail::loss(graph, outputs, expected, loss, deltas,
                      std::make_pair(deltasScale, outputScaling), type, name);
}
inline poplar::program::Program calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs,
                                         const poplar::Tensor &expected, const poplar::Tensor &loss,
                                         const poplar::Tensor &deltas,
                                         const poplar::Tensor &numCorrect, LossType type,
                                         const poplar::DebugContext &name = {}) {
  return poplar::program::Sequence{calcLoss(graph, outputs, expected, loss, deltas, type, name),
                                   calcAccuracy(graph, outputs, expected, numCorrect, name)};
}
inline poplar::program::Program
calcLoss(poplar::Graph &graph, const poplar::Tensor &outputs, const poplar::Tensor &expected,
         const poplar::Tensor &loss, const poplar::Tensor &deltas,
         const poplar::Tensor &deltasScale, const poplar::Tensor &outputScaling,
         const poplar::Tensor &numCorrect, LossType type, const poplar::DebugContext &name = {}) {
  return poplar::program::Sequence{
      calcLoss(graph, outputs, expected, loss, deltas, deltasScale, outputScaling, type, name),
      calcAccuracy(graph, outputs, expected, numCorrect, name)};
}

inline std::pair<poplar::Tensor, poplar::Tensor>
maxAndArgMax(poplar::Graph &graph, const poplar::Tensor &input, poplar::program::Sequence &prog,
             const poplar::DebugContext &name = {}) {
  return detail::best(graph, input, true, prog, name);
}
inline std::pair<poplar::Tensor, poplar::Tensor>
minAndArgMin(poplar::Graph &graph, const poplar::Tensor &input, poplar::program::Sequence &prog,
             const poplar::DebugContext &name = {}) {
  return detail::best(graph, input, false, prog, name);
}
inline poplar::Tensor argMax(poplar::Graph &graph, const poplar::Tensor &input,
                             poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {}) {
  return maxAndArgMax(graph, input, prog, name).second;
}
inline poplar::Tensor argMin(poplar::Graph &graph, const poplar::Tensor &input,
                             poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {}) {
  return minAndArgMin(graph, input, prog, name).second;
}

} // namespace popnn
