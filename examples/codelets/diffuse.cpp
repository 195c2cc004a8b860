#include <poplar/Vertex.hpp>

using namespace poplar;

// One step of heat diffusion on a square block, whose neighbours' edges arrive as halos.
class Diffuse : public MultiVertex {
public:
  Input<Vector<float>> block, north, south, west, east;
  Output<Vector<float>> next;

  void compute(unsigned worker) {
    const unsigned side = north.size();
    for (unsigned row = worker; row < side; row += numWorkers()) {
      const float *here = &block[row * side];
      const float *above = row > 0 ? here - side : &north[0];
      const float *below = row + 1 < side ? here + side : &south[0];
      for (unsigned column = 0; column < side; ++column) {
        const float left = column > 0 ? here[column - 1] : west[row];
        const float right = column + 1 < side ? here[column + 1] : east[row];
        const float around = above[column] + below[column] + left + right;
        next[row * side + column] = 0.5f * here[column] + 0.125f * around;
      }
    }
  }
};
