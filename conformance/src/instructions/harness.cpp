// The layout of the vertex in harness.S.
#include <poplar/Vertex.hpp>

using namespace poplar;

class Instruction : public SupervisorVertex {
public:
  static const bool isExternalCodelet = true;

  InOut<Vector<unsigned, VectorLayout::ONE_PTR, 8>> state;
  Input<Vector<unsigned, VectorLayout::ONE_PTR, 8>> weights;
  // So large that it covers the addresses which cases use, wherever it lies.
  InOut<Vector<unsigned, VectorLayout::ONE_PTR>> reserved;

  __attribute__((target("supervisor"))) bool compute() { return true; }
};
