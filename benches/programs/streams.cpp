// Vertices that stream sums through the matrix unit. The code is in streams.S.
#include <poplar/Vertex.hpp>

using namespace poplar;

#define STREAM(name)                                                                               \
  struct name : SupervisorVertex {                                                                 \
    static const bool isExternalCodelet = true;                                                    \
    Input<Vector<unsigned, VectorLayout::ONE_PTR, 8>> x, weights;                                  \
    InOut<Vector<unsigned, VectorLayout::ONE_PTR, 8>> sums;                                        \
    __attribute__((target("supervisor"))) void compute() {}                                        \
  };

STREAM(ConvolveHalves)
STREAM(MultiplyHalves)
STREAM(MultiplyQuarters)
