// Collective operations over all replicas.
#pragma once

#include <popops/ElementWise.hpp>

namespace gcl {

enum class CollectiveOperator { ADD, MEAN, MUL, MIN, MAX, LOGICAL_AND, LOGICAL_OR, SQUARE_ADD };

/// Every replica's `data`, along a new outermost dimension.
inline poplar::Tensor allGatherCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                            poplar::program::Sequence &prog,
                                            const poplar::DebugContext &name = {},
                                            const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a collective", options);
  return tremula::operation<poplar::Tensor>("ops.all_gather", graph, prog, name, data);
}
inline poplar::Tensor allReduceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                            CollectiveOperator op, poplar::program::Sequence &prog,
                                            const poplar::DebugContext &name = {},
                                            const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a collective", options);
  const char *const spellings[] = {"Add", "Add", "Mul", "Min", "Max", "And", "Or", "SquareAdd"};
  const poplar::Tensor reduced = tremula::operation<poplar::Tensor>(
      "ops.all_reduce", graph, prog, name, data, spellings[static_cast<int>(op)]);
  if (op == CollectiveOperator::MEAN)
    popops::divInPlace(graph, reduced, graph.getReplicationFactor(), prog, name);
  return reduced;
}
inline void allReduceInPlaceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const poplar::DebugContext &name = {},
                                         const poplar::OptionFlags &options = {}) {
  const poplar::Tensor reduced = allReduceCrossReplica(graph, data, op, prog, name, options);
  prog.add(poplar::program::Copy(reduced, data));
}

} // namespace gcl
