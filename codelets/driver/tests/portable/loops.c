// Counts around the limits of `rpt` and of a pipeline, and loops that must not be counted.
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

static unsigned char bytes[140000];
static float line[64];

OPAQUE unsigned sumBytes(unsigned n) {
  unsigned sum = 0;
  for (unsigned i = 0; i < n; ++i)
    sum = sum * 3 + bytes[i];
  return sum;
}

OPAQUE float weigh(unsigned n) {
  float sum = 0;
  for (unsigned i = 0; i < n; ++i)
    sum = sum * 0.5f + bytes[i];
  return sum;
}

// Each element depends on one that an earlier iteration wrote.
OPAQUE void smear(float *x, int distance, int n) {
  for (int i = 0; i < n; ++i)
    x[i + distance] = (x[i] * 0.5f + 1) * 0.75f;
}

OPAQUE void window(float *restrict out, const float *restrict x, int n) {
  for (int i = 0; i < n; ++i)
    out[i] = (x[i] + x[i + 1] * 2 + x[i + 2] - x[i + 3]) * x[i + 4] * 0.125f + 1;
}

OPAQUE unsigned wrap(unsigned from, unsigned limit) {
  unsigned hash = 0;
  for (unsigned i = from; i < limit && hash < 1000000; i += 6)
    hash = hash * 2 + (i & 7) + 1;
  return hash;
}

// Limits that are known, with steps that may skip them.
#define STEPS(name, T, test, step)                                                                 \
  OPAQUE unsigned name(T from) {                                                                   \
    unsigned hash = 0;                                                                             \
    _Pragma("GCC unroll 1") for (T i = from; test; i += step) hash = hash * hash + i + 1;          \
    return hash;                                                                                   \
  }
STEPS(below, unsigned, i < 100, 6)
STEPS(upTo, unsigned, i <= 100, 7)
STEPS(signedBelow, int, i < 100, 6)

int main(void) {
  static const int starts[] = {-1000, -6, -1, 0, 3, 4, 93, 94, 99, 100, 101};
  for (unsigned i = 0; i < sizeof starts / sizeof *starts; ++i)
    printf("%x %x %x\n", below(starts[i]), upTo(starts[i]), signedBelow(starts[i]));
  for (unsigned i = 0; i < sizeof bytes; i += 97)
    bytes[i] = i;
  static const unsigned counts[] = {0, 1, 2, 3, 4, 98, 65535, 65536, 65537, 131070, 131073};
  for (unsigned i = 0; i < sizeof counts / sizeof *counts; ++i)
    printf("%x %d\n", sumBytes(counts[i]), (int)(weigh(counts[i] % 200) * 1000));
  for (int n = 0; n < 7; ++n) {
    smear(line, n % 3, n * 4);
    window(line + 32, line, n);
    printf("%.9g %.9g %.9g\n", line[n], line[n * 4], line[31 + n]);
  }
  printf("%u %u\n", wrap(5, 40), wrap(0xfffffff0, 0xffffffff));
  return 0;
}
