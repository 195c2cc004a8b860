// Element-wise operations. Operands are broadcast by NumPy's rules.
#pragma once

#include <popops/Expr.hpp>
#include <poputil/DebugInfo.hpp>

namespace popops {

inline poplar::Tensor map(poplar::Graph &graph, const expr::Expr &expr,
                          const std::vector<poplar::Tensor> &operands,
                          poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("an element-wise operation", options);
  return tremula::operation<poplar::Tensor>("ops.map", graph, prog, name, expr, operands);
}
inline void mapWithOutput(poplar::Graph &graph, const expr::Expr &expr,
                          const std::vector<poplar::Tensor> &operands, const poplar::Tensor &out,
                          poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  tremula::checkOptions("an element-wise operation", options);
  tremula::operation("ops.map_into", graph, prog, name, expr, operands, out);
}
/// Stores the result in the first operand.
inline void mapInPlace(poplar::Graph &graph, const expr::Expr &expr,
                       const std::vector<poplar::Tensor> &operands, poplar::program::Sequence &prog,
                       const poplar::DebugContext &name = {},
                       const poplar::OptionFlags &options = {}) {
  mapWithOutput(graph, expr, operands, operands.empty() ? poplar::Tensor() : operands[0], prog,
                name, options);
}

inline poplar::Tensor map(poplar::Graph &graph, expr::UnaryOpType op, const poplar::Tensor &a,
                          poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  return map(graph, expr::UnaryOp(op, expr::_1), {a}, prog, name, options);
}
inline void mapInPlace(poplar::Graph &graph, expr::UnaryOpType op, const poplar::Tensor &a,
                       poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                       const poplar::OptionFlags &options = {}) {
  mapInPlace(graph, expr::UnaryOp(op, expr::_1), {a}, prog, name, options);
}
inline poplar::Tensor map(poplar::Graph &graph, expr::BinaryOpType op, const poplar::Tensor &a,
                          const poplar::Tensor &b, poplar::program::Sequence &prog,
                          const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  return map(graph, expr::BinaryOp(op, expr::_1, expr::_2), {a, b}, prog, name, options);
}
inline void mapInPlace(poplar::Graph &graph, expr::BinaryOpType op, const poplar::Tensor &a,
                       const poplar::Tensor &b, poplar::program::Sequence &prog,
                       const poplar::DebugContext &name = {},
                       const poplar::OptionFlags &options = {}) {
  mapInPlace(graph, expr::BinaryOp(op, expr::_1, expr::_2), {a, b}, prog, name, options);
}
inline poplar::Tensor map(poplar::Graph &graph, expr::TernaryOpType op, const poplar::Tensor &a,
                          const poplar::Tensor &b, const poplar::Tensor &c,
                          poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                          const poplar::OptionFlags &options = {}) {
  return map(graph, expr::TernaryOp(op, expr::_1, expr::_2, expr::_3), {a, b, c}, prog, name,
             options);
}
inline void mapInPlace(poplar::Graph &graph, expr::TernaryOpType op, const poplar::Tensor &a,
                       const poplar::Tensor &b, const poplar::Tensor &c,
                       poplar::program::Sequence &prog, const poplar::DebugContext &name = {},
                       const poplar::OptionFlags &options = {}) {
  mapInPlace(graph, expr::TernaryOp(op, expr::_1, expr::_2, expr::_3), {a, b, c}, prog, name,
             options);
}

// Each operator has three functions, such as add, addInPlace and addWithOutput.
#define TREMULA_UNARY(NAME, Class, function)                                                       \
  inline poplar::Tensor function(                                                                  \
      poplar::Graph &graph, const poplar::Tensor &a, poplar::program::Sequence &prog,              \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    return map(graph, expr::Class(expr::_1), {a}, prog, name, options);                            \
  }                                                                                                \
  inline void function##InPlace(                                                                   \
      poplar::Graph &graph, const poplar::Tensor &a, poplar::program::Sequence &prog,              \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    mapInPlace(graph, expr::Class(expr::_1), {a}, prog, name, options);                            \
  }                                                                                                \
  inline void function##WithOutput(poplar::Graph &graph, const poplar::Tensor &a,                  \
                                   const poplar::Tensor &out, poplar::program::Sequence &prog,     \
                                   const poplar::DebugContext &name = {},                          \
                                   const poplar::OptionFlags &options = {}) {                      \
    mapWithOutput(graph, expr::Class(expr::_1), {a}, out, prog, name, options);                    \
  }
TREMULA_UNARY_OPS(TREMULA_UNARY)
#undef TREMULA_UNARY

#define TREMULA_BINARY(NAME, Class, function)                                                      \
  inline poplar::Tensor function(poplar::Graph &graph, const poplar::Tensor &a,                    \
                                 const poplar::Tensor &b, poplar::program::Sequence &prog,         \
                                 const poplar::DebugContext &name = {},                            \
                                 const poplar::OptionFlags &options = {}) {                        \
    return map(graph, expr::Class(expr::_1, expr::_2), {a, b}, prog, name, options);               \
  }                                                                                                \
  inline void function##InPlace(poplar::Graph &graph, const poplar::Tensor &a,                     \
                                const poplar::Tensor &b, poplar::program::Sequence &prog,          \
                                const poplar::DebugContext &name = {},                             \
                                const poplar::OptionFlags &options = {}) {                         \
    mapInPlace(graph, expr::Class(expr::_1, expr::_2), {a, b}, prog, name, options);               \
  }                                                                                                \
  inline void function##WithOutput(                                                                \
      poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,                      \
      const poplar::Tensor &out, poplar::program::Sequence &prog,                                  \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    mapWithOutput(graph, expr::Class(expr::_1, expr::_2), {a, b}, out, prog, name, options);       \
  }                                                                                                \
  template <class T>                                                                               \
  tremula::IfNumber<T, poplar::Tensor> function(                                                   \
      poplar::Graph &graph, const poplar::Tensor &a, T b, poplar::program::Sequence &prog,         \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    return map(graph, expr::Class(expr::_1, expr::Const(b)), {a}, prog, name, options);            \
  }                                                                                                \
  template <class T>                                                                               \
  tremula::IfNumber<T, void> function##InPlace(                                                    \
      poplar::Graph &graph, const poplar::Tensor &a, T b, poplar::program::Sequence &prog,         \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    mapInPlace(graph, expr::Class(expr::_1, expr::Const(b)), {a}, prog, name, options);            \
  }                                                                                                \
  template <class T>                                                                               \
  tremula::IfNumber<T, void> function##WithOutput(                                                 \
      poplar::Graph &graph, const poplar::Tensor &a, T b, const poplar::Tensor &out,               \
      poplar::program::Sequence &prog, const poplar::DebugContext &name = {},                      \
      const poplar::OptionFlags &options = {}) {                                                   \
    mapWithOutput(graph, expr::Class(expr::_1, expr::Const(b)), {a}, out, prog, name, options);    \
  }                                                                                                \
  template <class T>                                                                               \
  tremula::IfNumber<T, poplar::Tensor> function(                                                   \
      poplar::Graph &graph, T a, const poplar::Tensor &b, poplar::program::Sequence &prog,         \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    return map(graph, expr::Class(expr::Const(a), expr::_1), {b}, prog, name, options);            \
  }                                                                                                \
  template <class T>                                                                               \
  tremula::IfNumber<T, void> function##WithOutput(                                                 \
      poplar::Graph &graph, T a, const poplar::Tensor &b, const poplar::Tensor &out,               \
      poplar::program::Sequence &prog, const poplar::DebugContext &name = {},                      \
      const poplar::OptionFlags &options = {}) {                                                   \
    mapWithOutput(graph, expr::Class(expr::Const(a), expr::_1), {b}, out, prog, name, options);    \
  }
TREMULA_BINARY_OPS(TREMULA_BINARY)
#undef TREMULA_BINARY

#define TREMULA_TERNARY(NAME, Class, function)                                                     \
  inline poplar::Tensor function(                                                                  \
      poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,                      \
      const poplar::Tensor &c, poplar::program::Sequence &prog,                                    \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    return map(graph, expr::Class(expr::_1, expr::_2, expr::_3), {a, b, c}, prog, name, options);  \
  }                                                                                                \
  inline void function##InPlace(                                                                   \
      poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,                      \
      const poplar::Tensor &c, poplar::program::Sequence &prog,                                    \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    mapInPlace(graph, expr::Class(expr::_1, expr::_2, expr::_3), {a, b, c}, prog, name, options);  \
  }                                                                                                \
  inline void function##WithOutput(                                                                \
      poplar::Graph &graph, const poplar::Tensor &a, const poplar::Tensor &b,                      \
      const poplar::Tensor &c, const poplar::Tensor &out, poplar::program::Sequence &prog,         \
      const poplar::DebugContext &name = {}, const poplar::OptionFlags &options = {}) {            \
    mapWithOutput(graph, expr::Class(expr::_1, expr::_2, expr::_3), {a, b, c}, out, prog, name,    \
                  options);                                                                        \
  }
TREMULA_TERNARY_OPS(TREMULA_TERNARY)
#undef TREMULA_TERNARY

} // namespace popops
