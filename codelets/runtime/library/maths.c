// The maths functions that are instructions or nearly so, and those that musl does not suit.
#include "runtime.h"
#include <math.h>

// The compiler expands each of these builtins in place.
#define BUILTIN(Result, name, Argument)                                                            \
  Result name(Argument x) { return __builtin_##name(x); }
#define BUILTIN_OF_TWO(Type, name)                                                                 \
  Type name(Type x, Type y) { return __builtin_##name(x, y); }
BUILTIN(float, ceilf, float)
BUILTIN(float, exp2f, float)
BUILTIN(float, expf, float)
BUILTIN(float, fabsf, float)
BUILTIN(float, floorf, float)
BUILTIN(float, log2f, float)
BUILTIN(float, logf, float)
BUILTIN(float, nearbyintf, float)
BUILTIN(float, rintf, float)
BUILTIN(float, roundf, float)
BUILTIN(float, sqrtf, float)
BUILTIN(float, truncf, float)
BUILTIN(double, fabs, double)
BUILTIN(long, lrintf, float)
BUILTIN(long, lroundf, float)
BUILTIN(long, lrint, double)
BUILTIN(long, lround, double)
BUILTIN(long long, llrintf, float)
BUILTIN(long long, llroundf, float)
BUILTIN(long long, llrint, double)
BUILTIN(long long, llround, double)
BUILTIN_OF_TWO(float, copysignf)
BUILTIN_OF_TWO(float, fmaxf)
BUILTIN_OF_TWO(float, fminf)
BUILTIN_OF_TWO(double, copysign)

float tanhf(float x) { return __ipu_f32tanh(x); }
double nearbyint(double x) { return rint(x); }
float nanf(const char *payload) { return NAN; }
double nan(const char *payload) { return NAN; }

// musl's call themselves, so that no stack could be sized for them.
double frexp(double x, int *exponent) {
  *exponent = x == 0 || !isfinite(x) ? 0 : ilogb(x) + 1;
  return scalbn(x, -*exponent);
}
float frexpf(float x, int *exponent) {
  uint32_t bits = __ipu_bits(x), field = bits >> 23 & 0xff;
  int isNormal = field != 0 && field != 0xff;
  *exponent = isNormal ? field - 126 : 0;
  return ofBits(isNormal ? (bits & 0x807fffff) | 126 << 23 : bits);
}
int ilogb(double x) {
  union {
    double value;
    uint64_t bits;
  } size = {fabs(x)};
  int field = size.bits >> 52;
  if (x == 0 || field == 0x7ff)
    return isinf(x) ? __INT_MAX__ : FP_ILOGB0;
  return field != 0 ? field - 1023 : -1011 - __builtin_clzll(size.bits);
}

double scalbln(double x, long exponent) { return scalbn(x, exponent); }
float scalblnf(float x, long exponent) { return scalbnf(x, exponent); }
double nexttoward(double x, long double y) { return nextafter(x, y); }
float nexttowardf(float x, long double y) {
  return nextafterf(x, x < y ? INFINITY : x > y ? -INFINITY : y);
}
void sincos(double x, double *sine, double *cosine) { *sine = sin(x), *cosine = cos(x); }
void sincosf(float x, float *sine, float *cosine) { *sine = sinf(x), *cosine = cosf(x); }

// The product is exact in `double`. Rounding the sum to odd makes the second rounding right.
float fmaf(float x, float y, float z) {
  double product = (double)x * y;
  union {
    double value;
    int64_t bits;
  } sum = {product + z};
  double part = sum.value - product, error = (product - (sum.value - part)) + (z - part);
  if ((error < 0 || error > 0) && !(sum.bits & 1))
    sum.bits += (error > 0) == (sum.value > 0) ? 1 : -1;
  return sum.value;
}

// The Taylor coefficients of (asin(s) / s - 1) / s^2 in s^2, highest first.
static const float arcSine[] = {
    46189.0f / 5505024, 12155.0f / 1245184, 6435.0f / 557056, 143.0f / 10240, 231.0f / 13312,
    63.0f / 2816,       35.0f / 1152,       5.0f / 112,       3.0f / 40,      1.0f / 6};

// musl's takes a root in `double`, and seven times the cycles of Graphcore's. Beyond a half,
// asin(x) is pi/2 - 2 asin(sqrt((1 - x) / 2)).
float asinf(float x) {
  float size = __builtin_fabsf(x), square = size < 0.5f ? x * x : (1 - size) * 0.5f, series = 0;
  for (unsigned i = 0; i < sizeof arcSine / sizeof *arcSine; ++i)
    series = (series + arcSine[i]) * square;
  if (size < 0.5f)
    return x + x * series;
  // The square of `high` is exact, which gives what the root lost in rounding.
  float root = __builtin_sqrtf(square), high = __builtin_truncf(root * 4096) / 4096;
  float low = square == 0 ? 0 : (square - high * high) / (root + high);
  const float quarter = (float)M_PI_4, restOfHalf = (float)(M_PI_2 - (float)M_PI_2);
  float small = 2 * (root * series + low) - restOfHalf;
  return __builtin_copysignf(quarter - (small - (quarter - 2 * high)), x);
}

// musl's forms of the next two are not within 2 ulp.
float exp10f(float x) { return exp10(x); }

// The Taylor coefficients of (1 / gamma(1 + t) - 1) / t, highest first.
static const double reciprocalGamma[] = {
    -2.0583260535665066e-14, 5.100370287454476e-13,   -3.696805618642206e-12,
    7.782263439905071e-12,   1.0434267116911005e-10,  -1.18127457048702e-09,
    5.002007644469223e-09,   6.116095104481416e-09,   -2.056338416977607e-07,
    1.133027231981696e-06,   -1.2504934821426706e-06, -2.013485478078824e-05,
    0.0001280502823881162,   -0.00021524167411495098, -0.0011651675918590652,
    0.0072189432466631,      -0.009621971527876973,   -0.04219773455554433,
    0.16653861138229148,     -0.04200263503409524,    -0.6558780715202539,
    0.5772156649015329};

// Steps to gamma(1 + t) with t at most a half, keeping the product of the steps as two doubles.
double tgamma(double x) {
  double whole = rint(x), t = x - whole;
  if (!isfinite(x) || x == 0 || x > 172)
    return x == 0 ? 1 / x : x > 0 ? INFINITY : NAN;
  if (x < 0 && (t == 0 || x < -190))
    return t == 0 ? NAN : fmod(floor(x), 2) == 0 ? 0.0 : -0.0;
  // The scale keeps a long product in range.
  int scale = fabs(x) > 1 ? 400 : 0;
  double high = ldexp(1, -scale), low = 0, series = 0;
  for (int k = whole > 0 ? 1 : whole; k < (whole > 0 ? whole : 1); ++k) {
    double product = high * (t + k);
    low = low * (t + k) + fma(high, t + k, -product);
    high = product;
  }
  for (unsigned i = 0; i < sizeof reciprocalGamma / sizeof *reciprocalGamma; ++i)
    series = series * t + reciprocalGamma[i];
  double reciprocal = 1 + t * series, rest = fma(t, series, 1 - reciprocal);
  if (whole > 0) {
    double quotient = high / reciprocal;
    return ldexp(quotient + (fma(-quotient, reciprocal, high) + low - quotient * rest) / reciprocal,
                 scale);
  }
  double divisor = high * reciprocal;
  return ldexp(1 / (divisor + (fma(high, reciprocal, -divisor) + low * reciprocal + high * rest)),
               -scale);
}
