// Sweeps over a mesh. A vertex has `height` by `width` cells.
#include <ipudef.h>
#include <poplar/Vertex.hpp>

using namespace poplar;

// A 3 by 3 blur of pixels of four channels, `lanes` channels at a time. The pixels around the block
// come in eight fields of their own, so each of its sides and corners has its own code.
template <class Element, unsigned lanes> struct Blur : Vertex {
  using Channels = Vector<Element, VectorLayout::ONE_PTR, 8>;
  typedef Element Lanes __attribute__((vector_size(lanes * sizeof(Element))));
  using T = std::conditional_t<lanes == 1, Element, Lanes>;
  static constexpr unsigned steps = 4 / lanes, unrolled = lanes == 1 ? 2 : 1;

  Input<Channels> before, aboveLeft, above, aboveRight, left, right, belowLeft, below, belowRight;
  Output<Channels> after;
  unsigned height, width;

  struct Block {
    const T *from;
    T *to;
    unsigned columns;
  };

  // An edge is -1 in the first row or column, 1 in the last, and 0 between them.
  template <int rowEdge, int columnEdge>
  __attribute__((always_inline)) void pixel(Block block, unsigned y, unsigned x) {
#pragma unroll
    for (unsigned step = 0; step < steps; ++step) {
      const auto of = [&](const Input<Channels> &field, unsigned index) {
        return reinterpret_cast<const T *>(&field[0])[steps * index + step];
      };
      const auto at = [&](int down, int across) __attribute__((always_inline)) {
        const bool pastRows = down && down == rowEdge, pastColumns = across && across == columnEdge;
        if (pastRows && pastColumns)
          return down < 0 ? of(across < 0 ? aboveLeft : aboveRight, 0)
                          : of(across < 0 ? belowLeft : belowRight, 0);
        if (pastRows)
          return of(down < 0 ? above : below, x + across);
        if (pastColumns)
          return of(across < 0 ? left : right, y + down);
        return block.from[steps * (block.columns * (y + down) + (x + across)) + step];
      };
      const T west[] = {at(-1, -1), at(0, -1), at(1, -1)};
      const T middle[] = {at(-1, 0), at(0, 0), at(1, 0)};
      const T east[] = {at(-1, 1), at(0, 1), at(1, 1)};
      block.to[steps * (block.columns * y + x) + step] =
          Element(0.0625) * (west[0] + east[0] + west[2] + east[2]) + Element(0.25) * middle[1] +
          Element(0.125) * (east[1] + west[1] + middle[2] + middle[0]);
    }
  }

  template <int rowEdge> __attribute__((always_inline)) void inside(Block block, unsigned y) {
#pragma unroll unrolled
    for (unsigned x = 1; x < block.columns - 1; ++x)
      pixel<rowEdge, 0>(block, y, x);
  }

  template <int rowEdge> __attribute__((always_inline)) void outerRow(Block block, unsigned y) {
    pixel<rowEdge, -1>(block, y, 0);
    inside<rowEdge>(block, y);
    pixel<rowEdge, 1>(block, y, block.columns - 1);
  }

  template <int columnEdge>
  __attribute__((always_inline)) void outerColumn(Block block, unsigned rows, unsigned x) {
#pragma unroll unrolled
    for (unsigned y = 1; y < rows - 1; ++y)
      pixel<0, columnEdge>(block, y, x);
  }

  void compute() {
    const Block block = {reinterpret_cast<const T *>(&before[0]), reinterpret_cast<T *>(&after[0]),
                         width};
    const unsigned rows = height;
    outerRow<-1>(block, 0);
    outerColumn<-1>(block, rows, 0);
    for (unsigned y = 1; y < rows - 1; ++y)
      inside<0>(block, y);
    outerColumn<1>(block, rows, block.columns - 1);
    outerRow<1>(block, rows - 1);
  }
};
template struct Blur<float, 1>;
template struct Blur<float, 2>;
template struct Blur<half, 4>;

// From here on, `before` has a border around the cells.
template <unsigned alignment = 4> using Row = Vector<float, VectorLayout::SPAN, alignment>;

// A step of the heat equation: on aligned pairs, after the cells at the ends of rows that are in
// none.
struct Heat : Vertex {
  Vector<Input<Row<8>>> before;
  Vector<Output<Row<>>> after;
  int height, width;
  float spread = 0.1f;

  void compute() {
    const float kept = 1 - 4 * spread;
    const auto alone = [&](int y, int x) {
      const float around = before[y][x + 1] + before[y + 2][x + 1] + before[y + 1][x];
      after[y][x] = kept * before[y + 1][x + 1] + spread * (around + before[y + 1][x + 2]);
    };
    for (int y = 0; y < height; ++y) {
      alone(y, 0);
      if (width % 2 == 0)
        alone(y, width - 1);
    }
    for (int y = 0; y < height; ++y) {
      const auto pairs = [&](int down) { return (const float2 *)&before[y + down][0]; };
      const float2 *above = pairs(0), *level = pairs(1), *below = pairs(2);
      for (int x = 1, end = (width + 1) / 2; x < end; ++x) {
        const float2 sides = {level[x - 1][1] + level[x][1], level[x][0] + level[x + 1][0]};
        const float2 next = kept * level[x] + spread * (above[x] + sides + below[x]);
        after[y][2 * x - 1] = next[0];
        after[y][2 * x] = next[1];
      }
    }
  }
};

// A step of Aliev and Panfilov's model of heart muscle, in 28 operations for each cell.
struct Heart : Vertex {
  Vector<Input<Row<>>> before;
  Vector<Output<Row<>>> after;
  Vector<InOut<Row<>>> recovery;
  int height, width;
  float diffusion = 5e-5f, spacing = 0.01f, dt = 1e-4f;
  float epsilon = 0.01f, mu1 = 0.07f, mu2 = 0.3f, k = 8, a = 0.1f, b = 0.1f;

  void compute() {
    const float coupling = diffusion / (spacing * spacing);
    for (int y = 0; y < height; ++y)
      for (int x = 0; x < width; ++x) {
        const float &e = before[y + 1][x + 1];
        float &r = recovery[y][x];
        const float curvature = -4 * e + before[y + 2][x + 1] + before[y][x + 1] +
                                before[y + 1][x + 2] + before[y + 1][x];
        after[y][x] = e + dt * (coupling * curvature - k * e * (e - a) * (e - 1) - e * r);
        r += dt * (-epsilon - mu1 * r / (mu2 + e)) * (r + k * e * (e - b - 1));
      }
  }
};
