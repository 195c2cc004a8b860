#include <poplar/Vertex.hpp>

using namespace poplar;

template <class T> static unsigned address(const T &x) { return reinterpret_cast<unsigned>(&x); }

// Each field yields one number that depends on its address and, where it has one, on its size.
class Layouts : public Vertex {
public:
  Input<Vector<int>> span;
  Input<Vector<int, VectorLayout::SHORT_SPAN>> shortSpan;
  Input<Vector<int, VectorLayout::SCALED_PTR128, 16>> scaled;
  Input<Vector<int, VectorLayout::ONE_PTR>> pointer;
  Input<Vector<int, VectorLayout::COMPACT_PTR, 8>> compact;
  Vector<Input<int>> scalars;
  Vector<Input<Vector<int, VectorLayout::SHORT_SPAN>>, VectorLayout::SHORT_SPAN> rows;
  Input<VectorList<int, VectorListLayout::DELTANELEMENTS, 8>> list;
  Vector<short> numbers;
  Input<int> given;
  char plain;
  Output<Vector<int>> out;

  void compute() {
    const auto last = [](const auto &v) { return 1000 * v.size() + v[v.size() - 1]; };
    out[0] = last(span);
    out[1] = last(shortSpan);
    out[2] = scaled[1];
    out[3] = pointer[1];
    out[4] = compact[1];
    out[5] = 1000 * scalars.size() + *scalars[2];
    out[6] = 100000 * rows.size() + last(rows[1]);
    out[7] = 100000 * list.size() + last(list[299]);
    out[8] = last(numbers);
    out[9] = *given + plain;
  }
};

// These reach only the lower part of a tile's memory.
class FirstGenerationLayouts : public Vertex {
public:
  Input<Vector<int, VectorLayout::SCALED_PTR32>> words;
  Input<Vector<int, VectorLayout::SCALED_PTR64, 8>> pairs;
  Input<VectorList<int, VectorListLayout::DELTAN>> list;
  Output<Vector<int>> out;

  void compute() {
    out[0] = words[1];
    out[1] = pairs[1];
    out[2] = 100 * list.size() + 10 * list[1].size() + list[1][2];
  }
};

class Places : public Vertex {
public:
  Input<Vector<int, VectorLayout::ONE_PTR, 256>> aligned;
  InOut<Vector<int, VectorLayout::ONE_PTR, 8, true>> interleaved;
  Output<Vector<unsigned>> out;

  void compute() {
    out[0] = address(aligned[0]) % 256;
    out[1] = address(interleaved[0]) >= 0x80000;
    interleaved[1] += aligned[1];
  }
};

class [[poplar::constraint("elem(*a) != elem(*b)", "region(*a) != region(**c)")]] Apart
    : public Vertex {
public:
  Output<Vector<int>> a;
  Input<Vector<int>> b;
  Vector<Input<Vector<int>>> c;
  Output<Vector<unsigned>> out;

  void compute() {
    out[0] = address(a[0]) / 0x4000 != address(b[0]) / 0x4000;
    out[1] = (address(a[0]) >= 0x80000) != (address(c[0][0]) >= 0x80000);
    a[0] = b[0] + c[0][0];
  }
};

// Relies on being connected in place, and on its state lasting.
class Tally : public Vertex {
public:
  Output<Vector<int>> slots;
  unsigned calls;

  void compute() { slots[calls++] += 10; }
};

class SetByte : public Vertex {
public:
  Output<unsigned char> byte;
  unsigned value;

  void compute() { *byte = value; }
};

class Overread : public Vertex {
public:
  Input<Vector<int>> in;
  Output<Vector<int>> out;

  void compute() {
    for (unsigned i = 0; i < out.size(); ++i)
      out[i] = (&in[0])[in.size() + i];
  }
};
