// Sets `a` to scaleA * a plus or minus scaleB * b.
#pragma once

#include <popops/Expr.hpp>

namespace popops {

namespace detail {
inline void scaledAdd(poplar::Graph &graph, const poplar::Tensor &a, const expr::Expr &scaleA,
                      const poplar::Tensor &b, const expr::Expr &scaleB,
                      const std::vector<poplar::Tensor> &scales, poplar::program::Sequence &prog,
                      const poplar::DebugContext &name, const poplar::OptionFlags &options) {
  tremula::checkOptions("an element-wise operation", options);
  tremula::operation("ops.scaled_add", graph, prog, name, a, scaleA, b, scaleB, scales);
}
} // namespace detail

inline void scaledAddTo(poplar::Graph &graph, const poplar::Tensor &a, float scaleA,
                        const poplar::Tensor &b, float scaleB, poplar::program::Sequence &prog,
                        const poplar::DebugContext &name = {},
                        const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::Const(scaleA), b, expr::Const(scaleB), {}, prog, name, options);
}
inline void scaledAddTo(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &scaleA,
                        const poplar::Tensor &b, const poplar::Tensor &scaleB,
                        poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                        const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::_3, b, expr::_4, {scaleA, scaleB}, prog, name, options);
}
inline void scaledAddTo(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                        float scaleB, poplar::program::Sequence &prog,
                        const poplar::DebugContext &name = {},
                        const poplar::OptionFlags &options = {}) {
  scaledAddTo(graph, a, 1.0f, b, scaleB, prog, name, options);
}
inline void scaledAddTo(poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,
                        const poplar::Tensor &scaleB, poplar::program::Sequence &prog,
                        const poplar::DebugContext &name = {},
                        const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::Const(1.0f), b, expr::_3, {scaleB}, prog, name, options);
}

inline void scaledSubtractFrom(poplar::Graph &graph, const poplar::Tensor &a, float scaleA,
                               const poplar::Tensor &b, float scaleB,
                               poplar::program::Sequence &prog,
                               const poplar::DebugContext &name = {},
                               const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::Const(scaleA), b, expr::Const(-scaleB), {}, prog, name,
                    options);
}
inline void scaledSubtractFrom(poplar::Graph &graph, const poplar::Tensor &a,
                               const poplar::Tensor &scaleA, const poplar::Tensor &b,
                               const poplar::Tensor &scaleB, poplar::program::Sequence &prog,
                               const poplar::DebugContext &name = {},
                               const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::_3, b, -expr::_4, {scaleA, scaleB}, prog, name, options);
}
inline void scaledSubtractFrom(poplar::Graph &graph, const poplar::Tensor &a,
                               const poplar::Tensor &b, float scaleB,
                               poplar::program::Sequence &prog,
                               const poplar::DebugContext &name = {},
                               const poplar::OptionFlags &options = {}) {
  scaledSubtractFrom(graph, a, 1.0f, b, scaleB, prog, name, options);
}
inline void scaledSubtractFrom(poplar::Graph &graph, const poplar::Tensor &a,
                               const poplar::Tensor &b, const poplar::Tensor &scaleB,
                               poplar::program::Sequence &prog,
                               const poplar::DebugContext &name = {},
                               const poplar::OptionFlags &options = {}) {
  detail::scaledAdd(graph, a, expr::Const(1.0f), b, -expr::_3, {scaleB}, prog, name, options);
}

} // namespace popops
