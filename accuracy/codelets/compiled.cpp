// The experiments that were written in C++, and so measure the compiler too.
#include <ipu_builtins.h>
#include <ipu_memory_intrinsics>
#include <poplar/Vertex.hpp>

using namespace poplar;

#define SUPERVISOR __attribute__((target("supervisor")))

template <class T, unsigned alignment = 4> using Bare = Vector<T, VectorLayout::ONE_PTR, alignment>;

struct Stamp : SupervisorVertex {
  Output<Bare<unsigned>> count;

  SUPERVISOR bool compute() {
    count[0] = __builtin_ipu_get_scount_l();
    count[1] = __builtin_ipu_get_scount_u();
    return true;
  }
};

struct WorkerStamp : MultiVertex {
  Output<Bare<unsigned>> count;

  void compute(unsigned worker) {
    if (worker == 0)
      count[0] = __builtin_ipu_get_scount_l();
  }
};

// A tile's share of the integral of 4 / (1 + x * x). The size of a share is `fixed`, unless that is
// 0.
template <unsigned fixed> struct Pi : Vertex {
  Output<float> sum;
  Output<unsigned> cycles;
  unsigned tile, slice;

  void compute() {
    const unsigned terms = fixed ? fixed : slice;
    const float step = 1.0f / (1472.0f * terms);
    const unsigned began = __builtin_ipu_get_scount_l();
    float total = 0;
#pragma nounroll
    for (unsigned j = tile * terms; j != (tile + 1) * terms; ++j) {
      const float x = (j - 0.5f) * step;
      total += 4.0f / (1.0f + x * x);
    }
    *sum = total;
    *cycles = __builtin_ipu_get_scount_l() - began;
  }
};
template struct Pi<0>;
template struct Pi<2917776>;

SUPERVISOR static inline void countToAHundred() {
  for (volatile int pass = 0; pass < 100; pass = pass + 1) {
  }
}

struct Idle : SupervisorVertex {
  SUPERVISOR void compute() { countToAHundred(); }
};

struct IdleRounds : SupervisorVertex {
  InOut<unsigned> rounds;

  SUPERVISOR void compute() {
    for (unsigned round = 0; round < *rounds; ++round)
      countToAHundred();
    ++*rounds;
  }
};

struct Transform : MultiVertex {
  Input<Vector<float>> matrix;
  InOut<Vector<float>> points;

  void compute(unsigned worker) {
    for (unsigned at = 4 * worker; at < points.size(); at += 4 * numWorkers()) {
      const float old[4] = {points[at], points[at + 1], points[at + 2], points[at + 3]};
      for (unsigned row = 0; row < 4; ++row) {
        const float *weights = &matrix[4 * row];
        points[at + row] =
            weights[0] * old[0] + weights[1] * old[1] + weights[2] * old[2] + weights[3] * old[3];
      }
    }
  }
};

struct Reflect : MultiVertex {
  InOut<Bare<float, 8>> row;
  Input<Bare<float, 8>> reflector;
  Input<Bare<float>> scales;
  Input<Bare<unsigned>> bounds;

  void compute(unsigned worker) {
    const unsigned first = bounds[worker], pairs = bounds[worker + 1] - first;
    asm volatile("uput $TAS, %0" : : "r"(-scales[0] * scales[1]));
    float2 *written = reinterpret_cast<float2 *>(&row[0]) + first;
    const float2 *read = written, *along = reinterpret_cast<const float2 *>(&reflector[0]) + first;
    for (unsigned pair = 0; pair < pairs; ++pair) {
      const float2 x = ipu::load_postinc(&read, 1), v = ipu::load_postinc(&along, 1);
      const float2 stale = __builtin_ipu_f32v2axpy(v, x);
      ipu::store_postinc(&written, __builtin_ipu_f32v2axpy(stale, stale), 1);
    }
  }
};

struct Scan : Vertex {
  Input<Bare<float, 8>> block;
  unsigned loads;

  void compute() {
    const float2 *pairs = reinterpret_cast<const float2 *>(&block[0]);
    for (const float2 *end = pairs + loads; pairs < end; pairs += 256) {
#pragma unroll
      for (unsigned at = 0; at < 256; ++at)
        asm volatile("" : : "r"(pairs[at]));
    }
  }
};

// A 3 by 3 blur of pixels of four channels, `lanes` channels at a time.
template <unsigned lanes> struct Blur : Vertex {
  Input<Bare<float, 8>> input;
  Output<Bare<float, 8>> output;
  unsigned height, width;

  template <class T> void sweep() {
    constexpr unsigned pixel = 4 / lanes;
    const T *from = reinterpret_cast<const T *>(&input[0]);
    T *to = reinterpret_cast<T *>(&output[0]);
    for (unsigned y = 0; y < height; ++y)
      for (unsigned x = 0; x < width; ++x)
        for (unsigned channel = 0; channel < pixel; ++channel) {
          const auto at = [&](unsigned down, unsigned across) {
            return from[pixel * ((width + 2) * (y + down) + x + across) + channel];
          };
          const T corners = at(0, 0) + at(0, 2) + at(2, 0) + at(2, 2);
          const T sides = at(1, 2) + at(1, 0) + at(2, 1) + at(0, 1);
          to[pixel * (width * y + x) + channel] =
              0.0625f * corners + 0.25f * at(1, 1) + 0.125f * sides;
        }
  }

  void compute() { lanes == 1 ? sweep<float>() : sweep<float2>(); }
};
template struct Blur<1>;
template struct Blur<2>;
