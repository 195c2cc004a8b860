// Reductions, onto a sequence or into compute sets that the caller executes in order.
#pragma once

#include <popops/OperationDef.hpp>
#include <poputil/DebugInfo.hpp>

namespace popops {

struct ReduceParams {
  ReduceParams(Operation reduction = Operation::ADD, bool updates = false)
      : op(reduction), update(updates), useScale(false) {}
  ReduceParams(Operation reduction, bool updates, const poplar::Tensor &factor)
      : op(reduction), update(updates), useScale(true), scale(factor) {}

  Operation op;
  bool update, useScale;
  poplar::Tensor scale;
};

inline void reduceWithOutput(poplar::Graph &graph, const poplar::Tensor &in,
                             const poplar::Tensor &out, const std::vector<std::size_t> &dims,
                             const ReduceParams &params, poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a reduction", options);
  tremula::operation("ops.reduce_into", graph, prog, name, in, dims, spelling(params.op),
                     tremula::MaybeTensor{params.useScale ? &params.scale : nullptr}, params.update,
                     out);
}
inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in,
                             const poplar::Type &type, const std::vector<std::size_t> &dims,
                             const ReduceParams &params, poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("a reduction", options);
  if (params.update)
    throw poputil::poplibs_error("a reduction that updates needs an output: use reduceWithOutput");
  if (!params.useScale)
    return tremula::operation<poplar::Tensor>("ops.reduce", graph, prog, name, in, dims,
                                              spelling(params.op), type);
  std::vector<std::size_t> shape;
  for (unsigned dim = 0; dim < in.rank(); ++dim)
    if (std::find(dims.begin(), dims.end(), dim) == dims.end())
      shape.push_back(in.dim(dim));
  const poplar::Tensor out = tremula::spread(graph, type, shape, name);
  reduceWithOutput(graph, in, out, dims, params, prog, name);
  return out;
}

namespace detail {
inline void appendComputeSets(const poplar::program::Program &prog,
                              std::vector<poplar::ComputeSet> &sets) {
  const auto added = tremula::call<std::vector<poplar::ComputeSet>>("program.compute_sets", prog);
  sets.insert(sets.end(), added.begin(), added.end());
}
} // namespace detail

inline void reduceWithOutput(poplar::Graph &graph, const poplar::Tensor &in,
                             const poplar::Tensor &out, const std::vector<std::size_t> &dims,
                             const ReduceParams &params, std::vector<poplar::ComputeSet> &sets,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}) {
  poplar::program::Sequence prog;
  reduceWithOutput(graph, in, out, dims, params, prog, name, options);
  detail::appendComputeSets(prog, sets);
}
inline poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in,
                             const poplar::Type &type, const std::vector<std::size_t> &dims,
                             const ReduceParams &params, std::vector<poplar::ComputeSet> &sets,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}) {
  poplar::program::Sequence prog;
  const poplar::Tensor out = reduce(graph, in, type, dims, params, prog, name, options);
  detail::appendComputeSets(prog, sets);
  return out;
}
template <class Steps>
poplar::Tensor reduce(poplar::Graph &graph, const poplar::Tensor &in,
                      const std::vector<std::size_t> &dims, const ReduceParams &params,
                      Steps &steps, const poplar::DebugContext &name = {},
                      const poplar::OptionFlags &options = {}) {
  return reduce(graph, in, in.elementType(), dims, params, steps, name, options);
}

} // namespace popops
