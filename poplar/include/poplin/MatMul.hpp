// Matrix multiplication on the AMP unit. Partial sums are always floats.
#pragma once

#include <popops/ScaledAdd.hpp>

namespace poplin {

/// Planning is quick, so nothing is cached.
class PlanningCache {
public:
  std::size_t size() const { return 0; }
};

namespace matmul {
using poplin::PlanningCache;
}

inline poplar::Tensor matMulGrouped(poplar::Graph &graph, const poplar::Tensor &a,
                                    const poplar::Tensor &b, poplar::program::Sequence &prog,
                                    const poplar::Type &outputType,
                                    const poplar::DebugContext &name = {},
                                    const poplar::OptionFlags &options = {},
                                    PlanningCache * = nullptr) {
  tremula::checkOptions("a matrix multiplication", options);
  return tremula::operation<poplar::Tensor>("ops.matmul", graph, prog, name, a, b, outputType);
}
inline poplar::Tensor matMul(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             poplar::program::Sequence &prog, const poplar::Type &outputType,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return matMulGrouped(graph, a.expand({0}), b.expand({0}), prog, outputType, name, options)[0];
}
inline poplar::Tensor matMul(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return matMul(graph, a, b, prog, a.elementType(), name, options);
}
inline void matMulWithOutput(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                             const poplar::Tensor &out, poplar::program::Sequence &prog,
                             const poplar::DebugContext &name = {},
                             const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  const poplar::Tensor product = matMul(graph, a, b, prog, out.elementType(), name, options);
  prog.add(poplar::program::Copy(product, out));
}

/// Adds `scale`, a float or a tensor, times the product to `c`.
template <class Scale>
void matMulGroupedAcc(poplar::Graph &graph, const poplar::Tensor &c, const Scale &scale,
                      const poplar::Tensor &a, const poplar::Tensor &b,
                      poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                      const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  popops::scaledAddTo(graph, c, matMulGrouped(graph, a, b, prog, c.elementType(), name, options),
                      scale, prog, name);
}
template <class Scale>
void matMulAcc(poplar::Graph &graph, const poplar::Tensor &c, const Scale &scale,
               const poplar::Tensor &a, const poplar::Tensor &b, poplar::program::Sequence &prog,
               const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {},
               PlanningCache * = nullptr) {
  matMulGroupedAcc(graph, c.expand({0}), scale, a.expand({0}), b.expand({0}), prog, name, options);
}

inline poplar::Tensor createMatMulGroupedInputLHS(poplar::Graph &graph, const poplar::Type &type,
                                                  const poplar::Type & /*outputType*/,
                                                  const std::vector<std::size_t> &aShape,
                                                  const std::vector<std::size_t> & /*bShape*/,
                                                  const poplar::DebugContext &name = {},
                                                  const poplar::OptionFlags &options = {},
                                                  PlanningCache * = nullptr) {
  tremula::checkOptions("a matrix multiplication", options);
  return tremula::spread(graph, type, aShape, name);
}
inline poplar::Tensor
createMatMulInputLHS(poplar::Graph &graph, const poplar::Type &type,
                     const poplar::Type & /*outputType*/, const std::vector<std::size_t> &aShape,
                     const std::vector<std::size_t> &bShape, const poplar::DebugContext &name = {},
                     const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return createMatMulGroupedInputLHS(graph, type, type, aShape, bShape, name, options);
}
inline poplar::Tensor createMatMulInputLHS(poplar::Graph &graph, const poplar::Type &type,
                                           const std::vector<std::size_t> &aShape,
                                           const std::vector<std::size_t> &bShape,
                                           const poplar::DebugContext &name = {},
                                           const poplar::OptionFlags &options = {},
                                           PlanningCache * = nullptr) {
  return createMatMulGroupedInputLHS(graph, type, type, aShape, bShape, name, options);
}
inline poplar::Tensor createMatMulGroupedInputRHS(poplar::Graph &graph, const poplar::Type &type,
                                                  const poplar::Type & /*outputType*/,
                                                  const std::vector<std::size_t> & /*aShape*/,
                                                  const std::vector<std::size_t> &bShape,
                                                  const poplar::DebugContext &name = {},
                                                  const poplar::OptionFlags &options = {},
                                                  PlanningCache * = nullptr) {
  tremula::checkOptions("a matrix multiplication", options);
  return tremula::spread(graph, type, bShape, name);
}
inline poplar::Tensor
createMatMulInputRHS(poplar::Graph &graph, const poplar::Type &type,
                     const poplar::Type & /*outputType*/, const std::vector<std::size_t> &aShape,
                     const std::vector<std::size_t> &bShape, const poplar::DebugContext &name = {},
                     const poplar::OptionFlags &options = {}, PlanningCache * = nullptr) {
  return createMatMulGroupedInputRHS(graph, type, type, aShape, bShape, name, options);
}
inline poplar::Tensor createMatMulInputRHS(poplar::Graph &graph, const poplar::Type &type,
                                           const std::vector<std::size_t> &aShape,
                                           const std::vector<std::size_t> &bShape,
                                           const poplar::DebugContext &name = {},
                                           const poplar::OptionFlags &options = {},
                                           PlanningCache * = nullptr) {
  return createMatMulGroupedInputRHS(graph, type, type, aShape, bShape, name, options);
}

} // namespace poplin
