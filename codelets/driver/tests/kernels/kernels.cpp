// Ten small kernels, each with a twin in by_hand.S. All take two inputs, an output and a count of
// at least four, and the arrays do not overlap.
#include <ipu_builtins.h>

#define KERNEL(name, X, Y, Out)                                                                    \
  extern "C" __attribute__((noinline)) void name(const X *__restrict x, const Y *__restrict y,     \
                                                 Out *__restrict out, unsigned n)

KERNEL(axpy, float2, float, float2) {
  float a = *y;
  for (unsigned i = 0; i < n; ++i)
    out[i] += a * x[i];
}

KERNEL(dot, float, float, float) {
  float sum = 0;
  for (unsigned i = 0; i < n; ++i)
    sum += x[i] * y[i];
  *out = sum;
}

KERNEL(stencil, float, float, float) {
  float weight = *y;
  for (unsigned i = 0; i < n; ++i)
    out[i] = (x[i] + x[i + 1] + x[i + 2]) * weight;
}

KERNEL(histogram, unsigned char, void, unsigned) {
  for (unsigned i = 0; i < n; ++i)
    ++out[x[i]];
}

KERNEL(add_halves, half4, half4, half4) {
  for (unsigned i = 0; i < n; ++i)
    out[i] = x[i] + y[i];
}

KERNEL(scaled_relu, float2, float, float2) {
  float scale = *y;
  for (unsigned i = 0; i < n; ++i)
    out[i] = __builtin_ipu_max(out[i] * scale, float2{0, 0});
}

KERNEL(narrow, float2, void, half2) {
  for (unsigned i = 0; i < n; ++i)
    out[i] = __builtin_convertvector(x[i], half2);
}

KERNEL(gather, float, unsigned char, float) {
  for (unsigned i = 0; i < n; ++i)
    out[i] = x[y[i]];
}

KERNEL(prefix_sum, unsigned, void, unsigned) {
  unsigned sum = 0;
  for (unsigned i = 0; i < n; ++i)
    out[i] = sum += x[i];
}

KERNEL(quadratic, float2, float, float2) {
  float a = y[0], b = y[1], c = y[2];
  for (unsigned i = 0; i < n; ++i)
    out[i] = (a * x[i] + b) * x[i] + c;
}
