#include <poplar/Vertex.hpp>
#include <print.h>

using namespace poplar;

template <class T> class Scale : public Vertex {
public:
  Input<Vector<T>> in;
  Input<T> factor;
  Output<Vector<T>> out;

  void compute() {
    for (unsigned i = 0; i < in->size(); ++i)
      out[i] = (*in)[i] * *factor;
  }
};
template class Scale<float>;
template class Scale<unsigned>;

// Counts `left` down, and `turns` up.
class CountDown : public Vertex {
public:
  InOut<unsigned> left, turns;

  void compute() {
    *left -= 1;
    *turns += 1;
  }
};

class Peek : public Vertex {
public:
  unsigned address;

  void compute() { printf("%u\n", *reinterpret_cast<volatile unsigned *>(address)); }
};

class Verdict : public Vertex {
public:
  Input<unsigned> passes;

  bool compute() { return *passes; }
};
