// Vector kernels as codelets. Each goes over one tile's 8 KiB of `x` and of `y` several times, so
// that the data is in the host's cache. vectors_native.cpp has the same arithmetic for the host.
#include <ipu_builtins.h>
#include <poplar/Vertex.hpp>

constexpr unsigned vectors = 1024, rounds = 15;

#define KERNEL(name, Element, Vector_, statement)                                                  \
  static __attribute__((noinline)) void name##Round(const Vector_ *__restrict x,                   \
                                                    Vector_ *__restrict y, Element a) {            \
    for (unsigned i = 0; i < vectors; ++i)                                                         \
      statement;                                                                                   \
  }                                                                                                \
  struct name : poplar::Vertex {                                                                   \
    poplar::Input<poplar::Vector<Element, poplar::VectorLayout::ONE_PTR, 8>> x;                    \
    poplar::InOut<poplar::Vector<Element, poplar::VectorLayout::ONE_PTR, 8>> y;                    \
    void compute() {                                                                               \
      for (unsigned round = 0; round < rounds; ++round)                                            \
        name##Round(reinterpret_cast<const Vector_ *>(&x[0]), reinterpret_cast<Vector_ *>(&y[0]),  \
                    round % 2 ? -x[0] : x[0]);                                                     \
    }                                                                                              \
  };

KERNEL(axpyFloat, float, float2, y[i] += a * x[i])
KERNEL(axpyHalf, half, half4, y[i] += a * x[i])
KERNEL(cubicFloat, float, float2, y[i] = ((a * x[i] + a) * x[i] + a) * x[i] + a)
KERNEL(reluHalf, half, half4, y[i] = __builtin_ipu_max(a * x[i] + a, half4{0, 0, 0, 0}))
