// Activation functions. Every softmax subtracts the largest element first.
#pragma once

#include <tremula/Library.hpp>

namespace popnn {

enum class NonLinearityType {
  SIGMOID,
  HARD_SIGMOID,
  RELU,
  TANH,
  GELU,
  GELU_ERF,
  SWISH,
  SOFTMAX,
  SOFTMAX_STABLE,
  SOFTMAX_SCALED
};

namespace detail {
inline const char *spelling(NonLinearityType type) {
  const char *const spellings[] = {"Sigmoid", "HardSigmoid", "Relu",    "Tanh",    "Gelu",
                                   "GeluErf", "Swish",       "Softmax", "Softmax", "Softmax"};
  return spellings[static_cast<int>(type)];
}

/// A scaled softmax uses the range of a half for its small results.
inline float scaling(NonLinearityType type) {
  return type == NonLinearityType::SOFTMAX_SCALED ? 62000.0f : 1.0f;
}
} // namespace detail

inline poplar::Tensor nonLinearity(poplar::Graph &graph, NonLinearityType type,
                                   const poplar::Tensor &t, poplar::program::Sequence &prog,
                                   const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.non_linearity", graph, prog, name,
                                            detail::spelling(type), t, detail::scaling(type),
                                            tremula::Nothing());
}
inline void nonLinearityInPlace(poplar::Graph &graph, NonLinearityType type,
                                const poplar::Tensor &t, poplar::program::Sequence &prog,
                                const poplar::DebugContext &name = {}) {
  tremula::operation<poplar::Tensor>("ops.non_linearity", graph, prog, name, detail::spelling(type),
                                     t, detail::scaling(type), t);
}
inline poplar::Tensor nonLinearity(poplar::Graph &graph, NonLinearityType type,
                                   const poplar::Tensor &t, float &scaling,
                                   poplar::program::Sequence &prog,
                                   const poplar::DebugContext &name = {}) {
  scaling = detail::scaling(type);
  return nonLinearity(graph, type, t, prog, name);
}
inline void nonLinearityInPlace(poplar::Graph &graph, NonLinearityType type,
                                const poplar::Tensor &t, float &scaling,
                                poplar::program::Sequence &prog,
                                const poplar::DebugContext &name = {}) {
  scaling = detail::scaling(type);
  nonLinearityInPlace(graph, type, t, prog, name);
}
inline poplar::Tensor nonLinearityInputGradient(poplar::Graph &graph, NonLinearityType type,
                                                const poplar::Tensor &act,
                                                const poplar::Tensor &outGradient,
                                                poplar::program::Sequence &prog,
                                                const poplar::DebugContext &name = {}) {
  return tremula::operation<poplar::Tensor>("ops.non_linearity_gradient", graph, prog, name,
                                            detail::spelling(type), act, outGradient);
}

#define TREMULA_NON_LINEARITY(function, NAME)                                                      \
  inline poplar::Tensor function(poplar::Graph &graph, const poplar::Tensor &t,                    \
                                 poplar::program::Sequence &prog,                                  \
                                 const poplar::DebugContext &name = {}) {                          \
    return nonLinearity(graph, NonLinearityType::NAME, t, prog, name);                             \
  }                                                                                                \
  inline void function##InPlace(poplar::Graph &graph, const poplar::Tensor &t,                     \
                                poplar::program::Sequence &prog,                                   \
                                const poplar::DebugContext &name = {}) {                           \
    nonLinearityInPlace(graph, NonLinearityType::NAME, t, prog, name);                             \
  }
TREMULA_NON_LINEARITY(sigmoid, SIGMOID)
TREMULA_NON_LINEARITY(relu, RELU)
TREMULA_NON_LINEARITY(tanh, TANH)
TREMULA_NON_LINEARITY(gelu, GELU)
TREMULA_NON_LINEARITY(geluErf, GELU_ERF)
TREMULA_NON_LINEARITY(swish, SWISH)
TREMULA_NON_LINEARITY(softmax, SOFTMAX)
TREMULA_NON_LINEARITY(softmaxStable, SOFTMAX_STABLE)
TREMULA_NON_LINEARITY(scaledSoftmaxStable, SOFTMAX_SCALED)
#undef TREMULA_NON_LINEARITY

} // namespace popnn
