// Slices and updates at offsets that a tensor holds.
#pragma once

#include <poputil/DebugInfo.hpp>
#include <tremula/Library.hpp>

namespace popops {

/// Every slice is planned when it is added, so a plan holds nothing.
class SlicePlan {};

namespace embedding {
inline SlicePlan plan(const poplar::Graph &, const poplar::Type &, std::size_t /*numEntries*/,
                      std::size_t /*outputSize*/, const std::vector<std::size_t> & /*numLookups*/,
                      const poplar::OptionFlags &options) {
  tremula::checkOptions("a slice", options);
  return {};
}
} // namespace embedding

inline poplar::Tensor createSliceableTensor(poplar::Graph &graph, const poplar::Type &type,
                                            const std::vector<std::size_t> &shape,
                                            const std::vector<std::size_t> & /*dims*/,
                                            const std::vector<std::size_t> & /*sizes*/,
                                            std::size_t /*minGrainSize*/ = 0,
                                            const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, shape, name);
}
inline poplar::Tensor createSliceableTensor(poplar::Graph &graph, const poplar::Type &type,
                                            const std::vector<std::size_t> &shape,
                                            const std::vector<std::size_t> & /*dims*/,
                                            const std::vector<std::size_t> & /*sizes*/,
                                            const SlicePlan &, const poplar::OptionFlags &,
                                            const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, type, shape, name);
}
inline poplar::Tensor
createSliceTensor(poplar::Graph &graph, const poplar::Type &type,
                  const std::vector<std::size_t> &shape, const std::vector<std::size_t> &dims,
                  const std::vector<std::size_t> &sizes, std::size_t numIndices, const SlicePlan &,
                  const poplar::OptionFlags &, const poplar::DebugContext &name = {}) {
  return tremula::spread(
      graph, type,
      tremula::call<std::vector<std::size_t>>("host.window_shape", shape, dims, sizes, numIndices),
      name);
}
inline poplar::Tensor createSliceTensor(poplar::Graph &graph, const poplar::Tensor &t,
                                        const std::vector<std::size_t> &dims,
                                        const std::vector<std::size_t> &sizes,
                                        std::size_t numIndices,
                                        const poplar::DebugContext &name = {}) {
  return createSliceTensor(graph, t.elementType(), t.shape(), dims, sizes, numIndices, {}, {},
                           name);
}
inline poplar::Tensor createIndicesTensor(poplar::Graph &graph,
                                          const std::vector<std::size_t> &dims,
                                          std::size_t numIndices, const SlicePlan &,
                                          const poplar::OptionFlags &,
                                          const poplar::DebugContext &name = {}) {
  return tremula::spread(graph, poplar::UNSIGNED_INT, {numIndices, dims.size()}, name);
}

/// The slice wraps around the end of each dimension.
inline poplar::Tensor
dynamicSlice(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &offset,
             const std::vector<std::size_t> &dims, const std::vector<std::size_t> &sizes,
             poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
             const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a slice", options);
  return tremula::operation<poplar::Tensor>("ops.take_windows", graph, prog, name, t,
                                            offset.flatten().expand({0}), dims, sizes, true)[0];
}
inline void dynamicSliceWithOutput(poplar::Graph &graph, const poplar::Tensor &out,
                                   const poplar::Tensor &t, const poplar::Tensor &offset,
                                   const std::vector<std::size_t> &dims,
                                   const std::vector<std::size_t> &sizes,
                                   poplar::program::Sequence &prog,
                                   const poplar::DebugContext &name = {},
                                   const poplar::OptionFlags &options = {}) {
  const poplar::Tensor slice = dynamicSlice(graph, t, offset, dims, sizes, prog, name, options);
  prog.add(poplar::program::Copy(slice, out));
}
inline void dynamicUpdate(poplar::Graph &graph, const poplar::Tensor &t,
                          const poplar::Tensor &slice, const poplar::Tensor &offset,
                          const std::vector<std::size_t> &dims,
                          const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                          const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a slice", options);
  tremula::operation("ops.put_windows", graph, prog, name, t, slice.expand({0}),
                     offset.flatten().expand({0}), dims, sizes, true, tremula::Nothing());
}

/// What lies outside `t` reads as zero, and is not written.
inline poplar::Tensor
multiSlice(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &offsets,
           const std::vector<std::size_t> &dims, const std::vector<std::size_t> &sizes,
           poplar::program::Sequence &prog, const SlicePlan &, const poplar::OptionFlags &options,
           const poplar::DebugContext &name = {}) {
  tremula::checkOptions("a slice", options);
  return tremula::operation<poplar::Tensor>("ops.take_windows", graph, prog, name, t, offsets, dims,
                                            sizes, false);
}
inline void multiUpdate(poplar::Graph &graph, const poplar::Tensor &t, const poplar::Tensor &slices,
                        const poplar::Tensor &offsets, const std::vector<std::size_t> &dims,
                        const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                        const SlicePlan &, const poplar::OptionFlags &options,
                        const poplar::DebugContext &name = {}) {
  tremula::checkOptions("a slice", options);
  tremula::operation("ops.put_windows", graph, prog, name, t, slices, offsets, dims, sizes, false,
                     tremula::Nothing());
}
inline void multiUpdateAdd(poplar::Graph &graph, const poplar::Tensor &t,
                           const poplar::Tensor &slices, const poplar::Tensor &offsets,
                           const poplar::Tensor &scale, const std::vector<std::size_t> &dims,
                           const std::vector<std::size_t> &sizes, poplar::program::Sequence &prog,
                           const SlicePlan &, const poplar::OptionFlags &options,
                           const poplar::DebugContext &name = {}) {
  tremula::checkOptions("a slice", options);
  tremula::operation("ops.put_windows", graph, prog, name, t, slices, offsets, dims, sizes, false,
                     scale);
}

} // namespace popops
