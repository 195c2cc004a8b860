// Prints the bits of each maths function over its domain. The host prints the result of a wider
// type, rounded.
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __IPU__
#define SINGLE(name) name##f
#define DOUBLE(name) name
#else
#define SINGLE(name) name##l
#define DOUBLE(name) name##l
long double exp10l(long double);
#endif

static uint32_t state = 1;

// Half of the draws are spread evenly, and the others over sizes down to 2^-16 of the range.
static __attribute__((noinline)) float draw(float low, float high) {
  state = state * 1664525 + 1013904223;
  float x = low + (high - low) * (state >> 8) * 0x1p-24f, scaled = x / (1 << (state >> 4 & 15));
  return state & 8 && scaled > low ? scaled : x;
}

static __attribute__((noinline)) void show(const char *name, float single, double wide, int both) {
  printf("%sf %x\n", name,
         (union {
           float value;
           uint32_t bits;
         }){single}
             .bits);
  if (both)
    printf("%s %llx\n", name,
           (union {
             double value;
             uint64_t bits;
           }){wide}
               .bits);
}

#define TEST(name, ...)                                                                            \
  for (int i = 0; i < DRAWS; ++i) {                                                                \
    __VA_ARGS__;                                                                                   \
    show(#name, CALL(SINGLE(name)), i % 4 ? 0 : CALL(DOUBLE(name)), i % 4 == 0);                   \
  }
#define ONE(name, low, high) TEST(name, float x = draw(low, high))
#define TWO(name, low, high) TEST(name, float x = draw(low, high), y = draw(-9, 9))

int main(void) {
#define CALL(function) function(x)
  ONE(sin, -7, 7);
  ONE(sin, -1e30f, 1e30f);
  ONE(cos, -7, 7);
  ONE(cos, -1e5f, 1e5f);
  ONE(tan, -100, 100);
  ONE(asin, -1, 1);
  ONE(acos, -1, 1);
  ONE(atan, -100, 100);
  ONE(sinh, -80, 80);
  ONE(cosh, -80, 80);
  ONE(tanh, -10, 10);
  ONE(asinh, -100, 100);
  ONE(acosh, 1, 100);
  ONE(atanh, -1, 1);
  ONE(exp, -80, 80);
  ONE(exp2, -120, 120);
  ONE(exp10, -30, 30);
  ONE(expm1, -10, 10);
  ONE(log, 0, 1000);
  ONE(log2, 0, 1000);
  ONE(log10, 0, 1000);
  ONE(log1p, -1, 100);
  ONE(logb, 0, 1000);
  ONE(sqrt, 0, 1000);
  ONE(cbrt, -1000, 1000);
  ONE(erf, -4, 4);
  ONE(erfc, -4, 9);
  ONE(lgamma, 0, 100);
  ONE(tgamma, -25, 30);
  ONE(floor, -99, 99);
  ONE(ceil, -99, 99);
  ONE(trunc, -99, 99);
  ONE(round, -99, 99);
  ONE(rint, -99, 99);
  ONE(lround, -99, 99);
#undef CALL
#define CALL(function) function(x, y)
  TWO(pow, 0.1f, 100);
  TWO(atan2, -9, 9);
  TWO(hypot, -99, 99);
  TWO(fmod, -99, 99);
  TWO(remainder, -99, 99);
  TWO(fmax, -9, 9);
  TWO(fmin, -9, 9);
  TWO(fdim, -9, 9);
  TWO(copysign, -9, 9);
  TWO(ldexp, -9, 9);
#undef CALL
#define CALL(function) function(x, y, -x *y)
  TWO(fma, -9, 9);
  return 0;
}
