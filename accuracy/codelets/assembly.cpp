// The fields of the vertices in assembly.S.
#include <poplar/Vertex.hpp>

using namespace poplar;

#define WORKER_IN_ASSEMBLY                                                                         \
  static const bool isExternalCodelet = true;                                                      \
  void compute() {}
#define SUPERVISOR_IN_ASSEMBLY                                                                     \
  static const bool isExternalCodelet = true;                                                      \
  __attribute__((target("supervisor"))) void compute() {}

template <class T, unsigned alignment = 4, bool interleaved = false>
using Bare = Vector<T, VectorLayout::ONE_PTR, alignment, interleaved>;

struct Chase : Vertex {
  Input<Bare<unsigned>> list;
  WORKER_IN_ASSEMBLY
};

struct Stream : Vertex {
  Input<Bare<float, 16, true>> block;
  unsigned loads;
  WORKER_IN_ASSEMBLY
};

struct Multiply : SupervisorVertex {
  Input<Bare<half, 8>> input;
  Output<Bare<half, 8, true>> output;
  Input<Bare<half, 16, true>> weights;
  Input<Bare<unsigned>> bounds;
  SUPERVISOR_IN_ASSEMBLY
};

struct ScaledAdd : SupervisorVertex {
  InOut<Bare<float, 8>> sums;
  Input<Bare<float, 8>> terms;
  Input<Bare<float>> scale;
  Input<Bare<unsigned>> bounds;
  SUPERVISOR_IN_ASSEMBLY
};

struct PacedCopy : SupervisorVertex {
  Input<Bare<float, 8>> from;
  Output<Bare<float, 8, true>> to;
  unsigned each, spare;
  SUPERVISOR_IN_ASSEMBLY
};
