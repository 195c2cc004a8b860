// Splits intervals, converts indices and copies tensors.
#pragma once

#include <poputil/DebugInfo.hpp>
#include <tremula/Library.hpp>

namespace poputil {

namespace detail {
using Intervals = std::vector<poplar::Interval>;
/// For each part, its pieces, each with the position of the interval that it was cut from.
using Parts = std::vector<std::vector<std::pair<std::size_t, poplar::Interval>>>;
} // namespace detail

inline std::size_t intervalSequenceNumElements(const std::vector<detail::Intervals> &sequences) {
  std::size_t count = 0;
  for (const auto &sequence : sequences)
    for (const poplar::Interval &interval : sequence)
      count += interval.size();
  return count;
}

inline std::vector<detail::Intervals> splitRegions(const detail::Intervals &regions,
                                                   unsigned grainSize, unsigned maxPartitions,
                                                   unsigned minElementsPerPartition = 0,
                                                   unsigned maxElementsPerPartition = ~0u,
                                                   unsigned maxElementsPerRegion = ~0u) {
  std::vector<detail::Intervals> parts;
  for (const auto &pieces : tremula::call<detail::Parts>(
           "host.split", regions, grainSize, maxPartitions, minElementsPerPartition,
           maxElementsPerPartition, maxElementsPerRegion)) {
    parts.emplace_back();
    for (const auto &piece : pieces)
      parts.back().push_back(piece.second);
  }
  return parts;
}

/// The same for sequences of intervals, each of which counts as one region.
template <class A>
std::vector<std::vector<detail::Intervals>>
splitRegions(const std::vector<detail::Intervals, A> &regions, unsigned grainSize,
             unsigned maxPartitions, unsigned minElementsPerPartition = 0,
             unsigned maxElementsPerPartition = ~0u, unsigned maxElementsPerRegion = ~0u) {
  detail::Intervals lengths;
  for (const auto &sequence : regions)
    lengths.emplace_back(0, intervalSequenceNumElements({sequence}));
  std::vector<std::vector<detail::Intervals>> parts;
  for (const auto &pieces : tremula::call<detail::Parts>(
           "host.split", lengths, grainSize, maxPartitions, minElementsPerPartition,
           maxElementsPerPartition, maxElementsPerRegion)) {
    parts.emplace_back();
    for (const auto &piece : pieces) {
      parts.back().emplace_back();
      std::size_t position = 0;
      for (const poplar::Interval &interval : regions[piece.first]) {
        const std::size_t begin = std::max(position, piece.second.begin()),
                          end = std::min(position + interval.size(), piece.second.end());
        if (begin < end)
          parts.back().back().emplace_back(interval.begin() + begin - position,
                                           interval.begin() + end - position);
        position += interval.size();
      }
    }
  }
  return parts;
}

template <class Regions = detail::Intervals>
std::vector<Regions> splitRegionsBetweenWorkers(const poplar::Target &target,
                                                const Regions &regions, unsigned grainSize,
                                                unsigned minElementsPerPartition = 0,
                                                unsigned maxElementsPerPartition = ~0u,
                                                unsigned maxElementsPerRegion = ~0u) {
  return splitRegions(regions, grainSize, target.getNumWorkerContexts(), minElementsPerPartition,
                      maxElementsPerPartition, maxElementsPerRegion);
}

template <class T> std::vector<T> unflattenIndex(const std::vector<T> &shape, std::size_t index) {
  std::vector<T> indices(shape.size());
  for (std::size_t dim = shape.size(); dim-- > 0; index /= static_cast<std::size_t>(shape[dim]))
    indices[dim] = static_cast<T>(index % static_cast<std::size_t>(shape[dim]));
  return indices;
}

template <class T>
std::size_t flattenIndex(const std::vector<T> &shape, const std::vector<T> &indices) {
  std::size_t index = 0;
  for (std::size_t dim = 0; dim < shape.size(); ++dim)
    index =
        index * static_cast<std::size_t>(shape[dim]) + static_cast<std::size_t>(indices.at(dim));
  return index;
}

inline poplar::Tensor duplicate(
    poplar::Graph &graph, const poplar::Tensor &t, poplar::program::Sequence &prog,
    const poplar::DebugContext &name = {},
    poplar::TensorCloneMethod method = poplar::TensorCloneMethod::PRESERVE_ORDER_UNLESS_ALIASES) {
  const poplar::Tensor copy = graph.clone(t, name, method);
  const bool aliased = copy.containsAliases();
  prog.add(poplar::program::Copy(aliased ? graph.findUnbroadcastTensor(t) : t,
                                 aliased ? graph.findUnbroadcastTensor(copy) : copy));
  return copy;
}

} // namespace poputil
