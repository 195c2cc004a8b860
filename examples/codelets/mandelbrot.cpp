#include <poplar/Vertex.hpp>

using namespace poplar;

// How soon each point of one row escapes.
class Escape : public MultiVertex {
public:
  Input<float> radius;
  Output<Vector<unsigned>> counts;
  float height;

  void compute(unsigned worker) {
    const float step = 2.0f / counts.size(), ci = height * *radius;
    for (unsigned column = worker; column < counts.size(); column += numWorkers()) {
      const float cr = -0.75f + (column * step - 1.0f) * *radius;
      float re = 0, im = 0;
      unsigned count = 0;
      for (; count < 16 && re * re + im * im < 4.0f; ++count) {
        const float next = re * re - im * im + cr;
        im = 2.0f * re * im + ci;
        re = next;
      }
      counts[column] = count;
    }
  }
};

// Marks the points of a row that differ from the point above or below.
class Outline : public MultiVertex {
public:
  Input<Vector<unsigned>> above, row, below;
  Output<Vector<unsigned>> edges;

  void compute(unsigned worker) {
    for (unsigned at = worker; at < row.size(); at += numWorkers())
      edges[at] = row[at] != above[at] || row[at] != below[at];
  }
};
