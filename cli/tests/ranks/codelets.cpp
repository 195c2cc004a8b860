#include <poplar/Vertex.hpp>
#include <print.h>

using namespace poplar;

// Takes the longer, the greater `rounds` is.
struct Mix : Vertex {
  Input<Vector<unsigned>> source;
  Output<Vector<unsigned>> to;
  unsigned rounds;
  void compute() {
    for (unsigned i = 0; i < to.size(); ++i) {
      unsigned value = source[i];
      for (unsigned round = 0; round < rounds; ++round)
        value = value * 3 + (value >> 7) + 1;
      to[i] = value;
    }
  }
};

struct CountDown : Vertex {
  InOut<unsigned> left;
  void compute() { *left -= 1; }
};

struct Speak : Vertex {
  Input<unsigned> word;
  bool compute() {
    printf("said %u\n", *word);
    return *word % 4 != 3;
  }
};

struct Store : Vertex {
  Input<unsigned> at;
  InOut<Vector<unsigned>> data;
  void compute() { data[*at] += 1; }
};

// Never ends while `flag` is set.
struct Spin : Vertex {
  Input<unsigned> flag;
  void compute() {
    while (*reinterpret_cast<const volatile unsigned *>(&*flag))
      ;
  }
};

struct Meet : SupervisorVertex {
  __attribute__((target("supervisor"))) void compute() { asm volatile("sync 3"); }
};
