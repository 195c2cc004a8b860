// `powf` in floats alone. That of musl computes in `double`, and takes 18 times as many cycles as
// Graphcore's. A long number is the sum of a float of 12 bits and a rest, so that products
// of the first parts are exact.
#include "runtime.h"
#include <math.h>

typedef struct {
  float high, low;
} Long;

__IPU_INLINE float top(float x) { return ofBits(__ipu_bits(x) & ~0xfffu); }

// If `small` is the greater in size after all, this is off by about its last place.
__IPU_INLINE Long sum(float large, float small) {
  float high = top(large + small);
  return (Long){high, (large - high) + small};
}

__IPU_INLINE Long product(Long x, Long y) {
  return sum(x.high * y.high, x.high * y.low + x.low * (y.high + y.low));
}

// With x = m 2^k and s = (m - 1) / (m + 1), ln m is 2/3 s (3 + s^2 + 3/5 s^4 + ...).
__IPU_INLINE Long logarithm(float x) {
  int k = (int32_t)(__ipu_bits(x) - __ipu_bits((float)M_SQRT1_2)) >> 23;
  float m = ofBits(__ipu_bits(x) - ((uint32_t)k << 23)), whole = (m - 1) / (m + 1);
  float divisor = top(m + 1), high = top(whole);
  Long s = {high, ((m - 1) - high * divisor - high * (m - (divisor - 1))) / (m + 1)};
  float z = whole * whole, square = s.high * s.high;
  float tail = 3.0f / 5 + z * (3.0f / 7 + z * (3.0f / 9 + z * (3.0f / 11 + z * (3.0f / 13))));
  float rest = z * z * tail + s.low * (whole + s.high), series = top(3 + square + rest);
  const Long twoThirdsOverLn2 = {0x1.ec6p-1f, 0x1.09dc3ap-13f};
  Long ofM = product(product(s, (Long){series, (3 - series) + square + rest}), twoThirdsOverLn2);
  high = top(k + ofM.high + ofM.low);
  return (Long){high, (k - high) + ofM.high + ofM.low};
}

// 2 to the power of `exact + rest`, which is at most 130 in size.
__IPU_INLINE float exponential(float exact, float rest) {
  float whole = __builtin_rintf(exact + rest), fraction = exact - whole;
  const Long ln2 = {0x1.62ep-1f, 0x1.0bfbe8p-15f};
  Long u = product(sum(fraction, rest), ln2);
  float z = u.high + u.low;
  float tail = 1.0f / 24 + z * (1.0f / 120 + z * (1.0f / 720 + z * (1.0f / 5040 + z / 40320)));
  float small = u.low + z * z * (0.5f + z * (1.0f / 6 + z * tail)), large = 1 + u.high;
  // In two steps, since the power of two may be no float.
  int half = (int)whole >> 1;
  return (large + (((1 - large) + u.high) + small)) * ofBits((uint32_t)(127 + half) << 23) *
         ofBits((uint32_t)(127 + (int)whole - half) << 23);
}

float powf(float x, float y) {
  if (y == 0 || x == 1)
    return 1;
  if (isnan(x) || isnan(y))
    return x + y;
  float size = __builtin_fabsf(x), sign = 1;
  if (signbit(x)) {
    int isWhole = __builtin_floorf(y) == y;
    if (!isWhole && size != 0 && !isinf(size))
      return (x - x) / (x - x);
    sign = isWhole && __builtin_floorf(0.5f * y) != 0.5f * y ? -1 : 1;
  }
  if (size == 1)
    return sign;
  if (size == 0)
    return y < 0 ? sign / size : sign * 0;
  if (isinf(size) || isinf(y))
    return (size > 1) == (y > 0) ? sign * INFINITY : sign * 0;
  Long log = logarithm(size);
  // Beyond this bound, any size but 1 overflows or vanishes.
  y = __builtin_fminf(__builtin_fmaxf(y, -0x1p40f), 0x1p40f);
  float exact = top(y) * log.high, rest = (y - top(y)) * log.high + y * log.low;
  if (__builtin_fabsf(exact + rest) > 130)
    return exact > 0 ? sign * 0x1p100f * 0x1p100f : sign * 0;
  return sign * exponential(exact, rest);
}
