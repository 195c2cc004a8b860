// Random tensors from the tiles' generators. With a null seed they continue their sequences.
#pragma once

#include <tremula/Library.hpp>

namespace poprand {

inline poplar::Tensor uniform(poplar::Graph &graph, const poplar::Tensor *seed,
                              std::uint32_t seedModifier, const poplar::Tensor &reference,
                              const poplar::Type &type, double minVal, double maxVal,
                              poplar::program::Sequence &prog,
                              const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.uniform", graph, prog, name,
                                            tremula::MaybeTensor{seed}, seedModifier, reference,
                                            type, minVal, maxVal);
}
inline poplar::Tensor bernoulli(poplar::Graph &graph, const poplar::Tensor *seed,
                                std::uint32_t seedModifier, const poplar::Tensor &reference,
                                const poplar::Type &type, double probability,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.bernoulli", graph, prog, name,
                                            tremula::MaybeTensor{seed}, seedModifier, reference,
                                            type, probability);
}
inline poplar::Tensor truncatedNormal(poplar::Graph &graph, const poplar::Tensor *seed,
                                      std::uint32_t seedModifier, const poplar::Tensor &reference,
                                      const poplar::Type &type, double mean, double stdDev,
                                      double alpha, poplar::program::Sequence &prog,
                                      const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.normal", graph, prog, name,
                                            tremula::MaybeTensor{seed}, seedModifier, reference,
                                            type, mean, stdDev, alpha);
}
inline poplar::Tensor normal(poplar::Graph &graph, const poplar::Tensor *seed,
                             std::uint32_t seedModifier, const poplar::Tensor &reference,
                             const poplar::Type &type, double mean, double stdDev,
                             poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {}) {
  return truncatedNormal(graph, seed, seedModifier, reference, type, mean, stdDev,
                         std::numeric_limits<double>::infinity(), prog, name);
}
inline poplar::Tensor dropout(poplar::Graph &graph, const poplar::Tensor *seed,
                              std::uint32_t seedModifier, const poplar::Tensor &input,
                              const poplar::Tensor &reference, double keepProbability, double scale,
                              poplar::program::Sequence &prog,
                              const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.dropout", graph, prog, name,
                                            tremula::MaybeTensor{seed}, seedModifier, input,
                                            reference, keepProbability, scale);
}
inline poplar::Tensor shapedDropout(poplar::Graph &graph, const poplar::Tensor *seed,
                                    std::uint32_t seedModifier, const poplar::Tensor &input,
                                    const poplar::Tensor &reference, double keepProbability,
                                    double scale, poplar::program::Sequence &prog,
                                    const poplar::DebugContext &name = {}) {
  return dropout(graph, seed, seedModifier, input, reference, keepProbability, scale, prog, name);
}
inline void setSeed(poplar::Graph &graph, const poplar::Tensor &seed, std::uint32_t seedModifier,
                    poplar::program::Sequence &prog, const poplar::DebugContext &name = {}) {
  tremula::operation("ops.seed_generators", graph, prog, name, seed, seedModifier);
}

} // namespace poprand
