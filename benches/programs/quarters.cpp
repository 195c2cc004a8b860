// Casts to and from FP8, and the same loop with an addition of halves.
#include <poplar/Vertex.hpp>

using namespace poplar;

#define LOOP(name, instruction)                                                                    \
  struct name : Vertex {                                                                           \
    Input<Vector<half, VectorLayout::SPAN, 4>> x;                                                  \
    Output<Vector<half, VectorLayout::ONE_PTR, 4>> y;                                              \
    void compute() {                                                                               \
      const half2 *from = reinterpret_cast<const half2 *>(&x[0]);                                  \
      half2 *to = reinterpret_cast<half2 *>(&y[0]);                                                \
      for (unsigned i = 0, pairs = x.size() / 2; i < pairs; ++i)                                   \
        asm(instruction : "=r"(to[i]) : "r"(from[i]));                                             \
    }                                                                                              \
  };

LOOP(Narrow, "f16v2tof8 %0, %1")
LOOP(Widen, "f8v2tof16 %0, %1")
LOOP(Add, "f16v2add %0, %1, %1")
