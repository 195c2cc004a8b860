// What a network spends its time on, as plain loops over libm. Halves are rounded after each loop.
#include <algorithm>
#include <cmath>
#include <cstdint>

namespace {

constexpr int rowLength = 128;

// The tiles' generator, xoroshiro128aox. An instruction takes two of its steps.
struct Generator {
  uint64_t first = 1, second = 2;
  static uint64_t turn(uint64_t x, int by) { return x << by | x >> (64 - by); }
  uint64_t step() {
    const uint64_t both = first & second, either = first ^ second;
    first = turn(first, 55) ^ either ^ either << 14, second = turn(either, 36);
    return either ^ (turn(both, 1) | turn(both, 2));
  }
  uint32_t draw() {
    const uint64_t bits = step();
    step();
    return bits;
  }
};

template <class T> void softmax(const T *x, T *y, int count) {
  for (; count > 0; count -= rowLength, x += rowLength, y += rowLength) {
    float powers[rowLength], total = 0;
    const float largest = *std::max_element(x, x + rowLength);
    for (int i = 0; i < rowLength; ++i)
      total += powers[i] = expf(x[i] - largest);
    for (int i = 0; i < rowLength; ++i)
      y[i] = powers[i] / total;
  }
}

template <class T> void layerNorm(const T *x, T *y, int count) {
  const T *gains = x, *biases = x + rowLength;
  for (; count > 0; count -= rowLength, x += rowLength, y += rowLength) {
    float sum = 0, squares = 0;
    for (int i = 0; i < rowLength; ++i)
      sum += x[i], squares += float(x[i]) * x[i];
    const float mean = sum / rowLength,
                scale = 1 / sqrtf(squares / rowLength - mean * mean + 1e-5f);
    for (int i = 0; i < rowLength; ++i)
      y[i] = (x[i] - mean) * scale * gains[i] + biases[i];
  }
}

} // namespace

#define LOOP(name, T, formula)                                                                     \
  extern "C" void name(const T *in, T *out, int count) {                                           \
    [[maybe_unused]] Generator generator;                                                          \
    for (int i = 0; i < count; ++i) {                                                              \
      [[maybe_unused]] const float x = in[i];                                                      \
      out[i] = formula;                                                                            \
    }                                                                                              \
  }
#define BOTH(name, formula) LOOP(name##_float, float, formula) LOOP(name##_half, _Float16, formula)

BOTH(exp, expf(x))
BOTH(ln, logf(x))
BOTH(tanh, tanhf(x))
BOTH(sigm, 1 / (1 + expf(-x)))
BOTH(sqrt, sqrtf(x))
BOTH(division, 3 / x)
BOTH(gelu, 0.5f * x * (1 + tanhf(0.7978846f * x * (1 + 0.044715f * x * x))))
BOTH(dropout, (generator.draw() & 0xffff) < 0xc000 ? 2 * x : 0)
BOTH(uniform, (generator.draw() >> 8) * 0x1p-24f)
extern "C" void softmax_float(const float *x, float *y, int count) { softmax(x, y, count); }
extern "C" void softmax_half(const _Float16 *x, _Float16 *y, int count) { softmax(x, y, count); }
extern "C" void layerNorm_float(const float *x, float *y, int count) { layerNorm(x, y, count); }
extern "C" void layerNorm_half(const _Float16 *x, _Float16 *y, int count) {
  layerNorm(x, y, count);
}
