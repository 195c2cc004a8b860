// Compute-bound kernels, built both as codelets and as a host library. Each works on one tile's
// words, which hold random bits at first, and makes from them the data that it needs.

using Word = unsigned;
constexpr int words = 2048;

namespace {

float fraction(Word bits) { return int(bits >> 8) * (1.0f / (1 << 24)); }

Word bitsOf(float value) {
  Word bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

void sorting(const Word *in, Word *out) {
  for (int i = 0; i < words; ++i)
    out[i] = in[i];
  for (int gap = 1023; gap > 0; gap >>= 1)
    for (int i = gap; i < words; ++i) {
      const Word moving = out[i];
      int j = i;
      for (; j >= gap && out[j - gap] > moving; j -= gap)
        out[j] = out[j - gap];
      out[j] = moving;
    }
}

void editDistance(const Word *in, Word *row) {
  constexpr int length = 200;
  for (int j = 0; j <= length; ++j)
    row[j] = j;
  for (int i = 0; i < length; ++i) {
    int diagonal = row[0], left = row[0] = i + 1;
    for (int j = 1; j <= length; ++j) {
      const int above = row[j], replaced = diagonal + ((in[i] ^ in[length + j]) % 4 != 0);
      const int inserted = (above < left ? above : left) + 1;
      row[j] = left = replaced < inserted ? replaced : inserted;
      diagonal = above;
    }
  }
}

void hashing(const Word *in, Word *counts) {
  for (int i = 0; i < words; ++i)
    counts[i] = 0;
  for (Word round = 0; round < 16; ++round)
    for (int i = 0; i < words; ++i) {
      Word hash = in[i] + round;
      hash = (hash ^ hash >> 16) * 0x2c1b3c6d;
      hash = (hash ^ hash >> 13) * 0x297a2d39;
      ++counts[(hash ^ hash >> 16) % words];
    }
}

void bytecode(const Word *in, Word *out) {
  Word a = 1, b = 2, code[64];
  for (int i = 0; i < 64; ++i)
    code[i] = in[i] % 8;
  for (int pass = 0; pass < 400; ++pass)
    for (int pc = 0; pc < 64; ++pc)
      switch (code[pc]) {
      case 0:
        a += b;
        break;
      case 1:
        b ^= a >> 3;
        break;
      case 2:
        a = a * 5 + 1;
        break;
      case 3:
        b = in[a % words];
        break;
      case 4:
        out[b % words] = a;
        break;
      case 5:
        a -= b << 2;
        break;
      case 6:
        b += pass;
        break;
      default:
        ++pc;
      }
  out[0] = a ^ b;
}

void stencil(const Word *in, Word *out) {
  constexpr int side = 32;
  float grids[2][side][side];
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x)
      grids[0][y][x] = grids[1][y][x] = fraction(in[y * side + x]);
  for (int step = 0; step < 30; ++step) {
    auto &from = grids[step % 2], &to = grids[1 - step % 2];
    for (int y = 1; y < side - 1; ++y)
      for (int x = 1; x < side - 1; ++x)
        to[y][x] = 0.5f * from[y][x] +
                   0.125f * (from[y - 1][x] + from[y + 1][x] + from[y][x - 1] + from[y][x + 1]);
  }
  for (int y = 0; y < side; ++y)
    for (int x = 0; x < side; ++x)
      out[y * side + x] = bitsOf(grids[0][y][x]);
}

void nBody(const Word *in, Word *out) {
  constexpr int count = 128;
  float at[count][3];
  for (int i = 0; i < count; ++i)
    for (int axis = 0; axis < 3; ++axis)
      at[i][axis] = fraction(in[3 * i + axis]);
  for (int i = 0; i < count; ++i) {
    float x = 0, y = 0, z = 0;
    for (int j = 0; j < count; ++j) {
      const float dx = at[j][0] - at[i][0], dy = at[j][1] - at[i][1], dz = at[j][2] - at[i][2];
      const float squared = dx * dx + dy * dy + dz * dz + 0.01f;
      const float pull = 1 / (squared * __builtin_sqrtf(squared));
      x += dx * pull, y += dy * pull, z += dz * pull;
    }
    out[i] = bitsOf(x + y + z);
  }
}

void escapeTime(const Word *in, Word *out) {
  for (int i = 0; i < words / 2; ++i) {
    const float re = 2.5f * fraction(in[2 * i]) - 2, im = fraction(in[2 * i + 1]);
    float x = 0, y = 0;
    int steps = 0;
    for (; steps < 40 && x * x + y * y <= 4; ++steps) {
      const float next = x * x - y * y + re;
      y = 2 * x * y + im;
      x = next;
    }
    out[i] = steps;
  }
}

} // namespace

#ifdef __IPU__
#include <poplar/Vertex.hpp>
#define KERNEL(name)                                                                               \
  struct name##Vertex : poplar::Vertex {                                                           \
    poplar::Input<poplar::Vector<Word>> in;                                                        \
    poplar::Output<poplar::Vector<Word>> out;                                                      \
    void compute() { name(&in[0], &out[0]); }                                                      \
  };
#else
#define KERNEL(name)                                                                               \
  extern "C" void name##Native(const Word *in, Word *out) { name(in, out); }
#endif

KERNEL(sorting)
KERNEL(editDistance)
KERNEL(hashing)
KERNEL(bytecode)
KERNEL(stencil)
KERNEL(nBody)
KERNEL(escapeTime)
