// Loops with a counter.
#pragma once

#include <tremula/Library.hpp>

namespace popops {

using CountedLoopBodyType = std::function<poplar::program::Program(const poplar::Tensor &)>;

inline poplar::program::Sequence countedLoop(poplar::Graph &graph, std::size_t begin,
                                             std::size_t end, std::size_t step,
                                             const CountedLoopBodyType &body,
                                             const poplar::DebugContext &name = {}) {
  const poplar::Tensor counter =
      tremula::spread(graph, poplar::UNSIGNED_INT, {1}, {name, "counter"});
  poplar::program::Sequence prog;
  tremula::operation("ops.counted_loop", graph, prog, name, counter, begin, end, step,
                     body(counter));
  return prog;
}
inline poplar::program::Sequence countedLoop(poplar::Graph &graph, std::size_t count,
                                             const CountedLoopBodyType &body,
                                             const poplar::DebugContext &name = {}) {
  return countedLoop(graph, 0, count, 1, body, name);
}

inline poplar::program::Sequence countedForLoop(poplar::Graph &graph, const poplar::Tensor &count,
                                                int initialCount, const poplar::Tensor &countLimit,
                                                int countStep, const poplar::program::Program &body,
                                                const poplar::DebugContext &name = {}) {
  poplar::program::Sequence prog;
  tremula::operation("ops.counted_loop_to", graph, prog, name, count, initialCount, countLimit,
                     countStep, body);
  return prog;
}
inline poplar::program::Sequence countedForLoop(poplar::Graph &graph, int initialCount,
                                                const poplar::Tensor &countLimit, int countStep,
                                                const poplar::program::Program &body,
                                                const poplar::DebugContext &name = {}) {
  return countedForLoop(graph, graph.clone(countLimit, {name, "counter"}), initialCount, countLimit,
                        countStep, body, name);
}

} // namespace popops
