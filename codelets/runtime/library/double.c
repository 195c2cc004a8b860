// IEEE 754 `double` in software, rounding to nearest even, and conversions between all the float
// formats. Floats come and go as their bits, so the supervisor can call everything here.
#include "runtime.h"

BEGIN_BOTH_CONTEXTS

typedef uint64_t Bits;

// A format is the width of its fraction and of its exponent.
#define HALF 10, 5
#define FLOAT 23, 8
#define DOUBLE 52, 11

#define SIGN (1ull << 63)
#define INFINITE (0x7ffull << 52)
#define QUIET (1ull << 51)
#define NOT_A_NUMBER (INFINITE | QUIET)

// A finite number that is not zero: `digits` times 2 to the power of `exponent - 62`.
typedef struct {
  Bits digits;
  int exponent;
} Number;

__IPU_INLINE int isNan(Bits x) { return (x & ~SIGN) > INFINITE; }

// Shifts right, and sets the last bit if any that were lost was set.
__IPU_INLINE Bits shiftSticky(Bits x, int distance) {
  if (distance >= 63)
    return x != 0;
  return x >> distance | ((x & ((1ull << distance) - 1)) != 0);
}

// Moves the first digit to bit 62.
__IPU_INLINE Number normalise(Bits digits, int exponent) {
  if (digits >> 62 == 1)
    return (Number){digits, exponent};
  if (digits >> 63)
    return (Number){digits >> 1 | (digits & 1), exponent + 1};
  int distance = __builtin_clzll(digits) - 1;
  return (Number){digits << distance, exponent - distance};
}

// The magnitude must have no sign bit.
__IPU_INLINE Number unpack(Bits magnitude, int fraction, int exponentBits) {
  int field = magnitude >> fraction, bias = (1 << (exponentBits - 1)) - 1;
  Bits digits = (magnitude & ((1ull << fraction) - 1)) << (62 - fraction);
  return field == 0 ? normalise(digits, 1 - bias) : (Number){digits | 1ull << 62, field - bias};
}

// Rounds a normalised number to a magnitude.
__IPU_INLINE Bits pack(Number n, int fraction, int exponentBits) {
  int top = (1 << exponentBits) - 1, field = n.exponent + top / 2, dropped = 62 - fraction;
  if (field >= top)
    return (Bits)top << fraction;
  if (field < 1) {
    n.digits = shiftSticky(n.digits, 1 - field);
    field = 1;
  }
  // The leading digit, and a carry out of the rounding, each add one to the exponent.
  Bits rounded = (n.digits + (1ull << (dropped - 1)) - 1 + (n.digits >> dropped & 1)) >> dropped;
  return ((Bits)(field - 1) << fraction) + rounded;
}

static __attribute__((noinline)) Bits finish(Bits digits, int exponent, uint32_t sign) {
  return (Bits)sign << 63 | pack(normalise(digits, exponent), DOUBLE);
}

Bits __adddf3(Bits x, Bits y) {
  if ((x & ~SIGN) < (y & ~SIGN)) {
    Bits larger = y;
    y = x;
    x = larger;
  }
  if ((x & INFINITE) == INFINITE)
    return isNan(x) ? x | QUIET : (x ^ y) == SIGN ? NOT_A_NUMBER : x;
  if ((y & ~SIGN) == 0)
    return (x & ~SIGN) == 0 ? x & y : x;
  Number a = unpack(x & ~SIGN, DOUBLE), b = unpack(y & ~SIGN, DOUBLE);
  Bits aligned = shiftSticky(b.digits, a.exponent - b.exponent);
  Bits sum = (x ^ y) & SIGN ? a.digits - aligned : a.digits + aligned;
  return sum == 0 ? 0 : finish(sum, a.exponent, x >> 63);
}

Bits __subdf3(Bits x, Bits y) { return __adddf3(x, y ^ SIGN); }

Bits __muldf3(Bits x, Bits y) {
  Bits sign = (x ^ y) & SIGN;
  x &= ~SIGN;
  y &= ~SIGN;
  if (x >= INFINITE || y >= INFINITE)
    return isNan(x) || isNan(y) || x == 0 || y == 0 ? NOT_A_NUMBER : sign | INFINITE;
  if (x == 0 || y == 0)
    return sign;
  Number a = unpack(x, DOUBLE), b = unpack(y, DOUBLE);
  uint32_t a0 = a.digits, a1 = a.digits >> 32, b0 = b.digits, b1 = b.digits >> 32;
  Bits low = (Bits)a0 * b0, middle = (Bits)a1 * b0 + (Bits)a0 * b1 + (low >> 32);
  Bits high = (Bits)a1 * b1 + (middle >> 32);
  return finish(high | ((uint32_t)(low | middle) != 0), a.exponent + b.exponent + 2, sign >> 63);
}

Bits __divdf3(Bits x, Bits y) {
  Bits sign = (x ^ y) & SIGN;
  x &= ~SIGN;
  y &= ~SIGN;
  if (isNan(x) || isNan(y) || (x == y && (x == 0 || x == INFINITE)))
    return NOT_A_NUMBER;
  if (x == INFINITE || y == 0)
    return sign | INFINITE;
  if (x == 0 || y == INFINITE)
    return sign;
  Number a = unpack(x, DOUBLE), b = unpack(y, DOUBLE);
  Bits quotient = 0;
#pragma nounroll
  for (int bit = 0; bit < 57; ++bit) {
    quotient <<= 1;
    int64_t rest = a.digits - b.digits;
    if (rest >= 0) {
      a.digits = rest;
      quotient |= 1;
    }
    a.digits <<= 1;
  }
  return finish(quotient << 6 | (a.digits != 0), a.exponent - b.exponent, sign >> 63);
}

int __unorddf2(Bits x, Bits y) { return isNan(x) || isNan(y); }

__IPU_INLINE int compare(Bits x, Bits y, int unordered) {
  if (isNan(x) || isNan(y))
    return unordered;
  int64_t a = x & SIGN ? SIGN - x : x, b = y & SIGN ? SIGN - y : y;
  return a < b ? -1 : a != b;
}

int __ledf2(Bits x, Bits y) { return compare(x, y, 1); }
int __gedf2(Bits x, Bits y) { return compare(x, y, -1); }
ALIAS(__eqdf2, __ledf2);
ALIAS(__nedf2, __ledf2);
ALIAS(__ltdf2, __ledf2);
ALIAS(__gtdf2, __gedf2);

__IPU_INLINE Bits convert(Bits x, int fraction, int exponentBits, int toFraction,
                          int toExponentBits) {
  Bits sign = x >> (fraction + exponentBits) << (toFraction + toExponentBits);
  Bits magnitude = x & ((1ull << (fraction + exponentBits)) - 1);
  Bits infinite = ((1ull << exponentBits) - 1) << fraction;
  if (magnitude >= infinite)
    return sign | ((1ull << toExponentBits) - 1) << toFraction |
           (Bits)(magnitude > infinite) << (toFraction - 1);
  return magnitude == 0
             ? sign
             : sign | pack(unpack(magnitude, fraction, exponentBits), toFraction, toExponentBits);
}

Bits __bits_extendhfdf2(uint32_t x) { return convert(x & 0xffff, HALF, DOUBLE); }
Bits __bits_extendsfdf2(uint32_t x) { return convert(x, FLOAT, DOUBLE); }
uint32_t __bits_truncdfhf2(Bits x) { return convert(x, DOUBLE, HALF); }
uint32_t __bits_truncdfsf2(Bits x) { return convert(x, DOUBLE, FLOAT); }

Bits __floatundidf(uint64_t x) { return x == 0 ? 0 : finish(x, 62, 0); }
Bits __floatdidf(int64_t x) { return x == 0 ? 0 : finish(x < 0 ? -(uint64_t)x : x, 62, x < 0); }
Bits __floatunsidf(uint32_t x) { return __floatundidf(x); }
Bits __floatsidf(int32_t x) { return __floatdidf(x); }
uint32_t __bits_floatundisf(uint64_t x) { return x == 0 ? 0 : pack(normalise(x, 62), FLOAT); }
uint32_t __bits_floatdisf(int64_t x) {
  return x < 0 ? 1u << 31 | __bits_floatundisf(-(uint64_t)x) : __bits_floatundisf(x);
}

// Rounds towards zero. C leaves what does not fit undefined.
int64_t __fixdfdi(Bits x) {
  int exponent = (int)(x >> 52 & 0x7ff) - 1023;
  Bits whole = exponent < 0 || exponent > 63 ? 0 : (x << 11 | SIGN) >> (63 - exponent);
  return x & SIGN ? -whole : whole;
}
ALIAS(__fixunsdfdi, __fixdfdi);
int32_t __fixdfsi(Bits x) { return __fixdfdi(x); }
ALIAS(__fixunsdfsi, __fixdfsi);

END_BOTH_CONTEXTS

// The usual names, which Graphcore's compiler calls with floats in `$a` registers.
double __extendsfdf2(float x) { return x; }
float __truncdfsf2(double x) { return x; }
double __extendhfdf2(__fp16 x) { return x; }
__fp16 __truncdfhf2(double x) { return x; }
float __floatdisf(int64_t x) { return x; }
float __floatundisf(uint64_t x) { return x; }
int64_t __fixsfdi(float x) { return x; }
uint64_t __fixunssfdi(float x) { return x; }
