// Collective operations over all replicas, or within groups of them.
#pragma once

#include <popops/ElementWise.hpp>

namespace gcl {

enum class CollectiveOperator { ADD, MEAN, MUL, MIN, MAX, LOGICAL_AND, LOGICAL_OR, SQUARE_ADD };

/// CONSECUTIVE groups are neighbours; ORTHOGONAL ones are spread evenly over all replicas.
enum class CommGroupType { ALL, CONSECUTIVE, ORTHOGONAL };

struct CommGroup {
  CommGroup() {}
  CommGroup(CommGroupType groupType, unsigned groupSize, unsigned replicaStride = 1)
      : type(groupType), replicaGroupSize(groupSize), stride(replicaStride) {}

  CommGroupType type = CommGroupType::ALL;
  unsigned replicaGroupSize = 0, stride = 1;
};

namespace detail {
inline std::pair<unsigned, unsigned> sizeAndStride(const poplar::Graph &graph,
                                                   const CommGroup &group) {
  const unsigned replicas = graph.getReplicationFactor(), size = group.replicaGroupSize;
  if (group.type == CommGroupType::ALL)
    return {replicas, 1};
  return {size, group.type == CommGroupType::ORTHOGONAL && size ? replicas / size : group.stride};
}
} // namespace detail

/// The `data` of each member of the group, along a new outermost dimension.
inline poplar::Tensor allGatherCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                            poplar::program::Sequence &prog, const CommGroup &group,
                                            const poplar::DebugContext &name = {},
                                            const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a collective", options);
  return tremula::operation<poplar::Tensor>("ops.all_gather", graph, prog, name, data,
                                            detail::sizeAndStride(graph, group));
}
inline poplar::Tensor allReduceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                            CollectiveOperator op, poplar::program::Sequence &prog,
                                            const CommGroup &group,
                                            const poplar::DebugContext &name = {},
                                            const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a collective", options);
  const char *const spellings[] = {"Add", "Add", "Mul", "Min", "Max", "And", "Or", "SquareAdd"};
  const auto groups = detail::sizeAndStride(graph, group);
  const poplar::Tensor reduced = tremula::operation<poplar::Tensor>(
      "ops.all_reduce", graph, prog, name, data, spellings[static_cast<int>(op)], groups);
  if (op == CollectiveOperator::MEAN)
    popops::divInPlace(graph, reduced, groups.first, prog, name);
  return reduced;
}
inline void allReduceInPlaceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                         CollectiveOperator op, poplar::program::Sequence &prog,
                                         const CommGroup &group,
                                         const poplar::DebugContext &name = {},
                                         const poplar::OptionFlags &options = {}) {
  const poplar::Tensor reduced = allReduceCrossReplica(graph, data, op, prog, group, name, options);
  prog.add(poplar::program::Copy(reduced, data));
}

// Over all replicas. As templates they lose to the above where braces could mean either.

template <class = void>
poplar::Tensor allGatherCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                     poplar::program::Sequence &prog,
                                     const poplar::DebugContext &name = {},
                                     const poplar::OptionFlags &options = {}) {
  return allGatherCrossReplica(graph, data, prog, CommGroup(), name, options);
}
template <class = void>
poplar::Tensor allReduceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                     CollectiveOperator op, poplar::program::Sequence &prog,
                                     const poplar::DebugContext &name = {},
                                     const poplar::OptionFlags &options = {}) {
  return allReduceCrossReplica(graph, data, op, prog, CommGroup(), name, options);
}
template <class = void>
void allReduceInPlaceCrossReplica(poplar::Graph &graph, const poplar::Tensor &data,
                                  CollectiveOperator op, poplar::program::Sequence &prog,
                                  const poplar::DebugContext &name = {},
                                  const poplar::OptionFlags &options = {}) {
  allReduceInPlaceCrossReplica(graph, data, op, prog, CommGroup(), name, options);
}

} // namespace gcl
