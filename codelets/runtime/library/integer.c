// Division, which a tile lacks, and the 64-bit routines that compiled code calls.
#include "runtime.h"

BEGIN_BOTH_CONTEXTS

// Long division, from the first bit of the quotient that can be set. The bits of the quotient take
// the place of the dividend's. A shorter loop exists, but Graphcore's takes about as long as this.
#define DEFINE_DIVISION(name, bits, leadingZeros)                                                  \
  __IPU_INLINE uint##bits##_t name(uint##bits##_t *rest, uint##bits##_t divisor) {                 \
    if (divisor == 0)                                                                              \
      __abort_with("integer division by zero");                                                    \
    if (*rest < divisor)                                                                           \
      return 0;                                                                                    \
    int steps = leadingZeros(divisor) - leadingZeros(*rest);                                       \
    uint##bits##_t high = *rest >> steps >> 1, low = *rest << (bits - 1 - steps), digit = 0;       \
    _Pragma("nounroll") do {                                                                       \
      high = high << 1 | low >> (bits - 1);                                                        \
      low = low << 1 | digit;                                                                      \
      uint##bits##_t fits = (int##bits##_t)(divisor - high - 1) >> (bits - 1);                     \
      digit = fits & 1;                                                                            \
      high -= divisor & fits;                                                                      \
    }                                                                                              \
    while (steps-- != 0)                                                                           \
      ;                                                                                            \
    *rest = high;                                                                                  \
    return low << 1 | digit;                                                                       \
  }
DEFINE_DIVISION(divide32, 32, __builtin_clz)
DEFINE_DIVISION(divide64, 64, __builtin_clzll)

#define DEFINE_ROUTINES(mode, bits)                                                                \
  __IPU_INLINE uint##bits##_t negateIf##bits(uint##bits##_t x, int negate) {                       \
    return negate ? -x : x;                                                                        \
  }                                                                                                \
  uint##bits##_t __udiv##mode##3(uint##bits##_t x, uint##bits##_t y) {                             \
    return divide##bits(&x, y);                                                                    \
  }                                                                                                \
  uint##bits##_t __umod##mode##3(uint##bits##_t x, uint##bits##_t y) {                             \
    return divide##bits(&x, y), x;                                                                 \
  }                                                                                                \
  int##bits##_t __div##mode##3(int##bits##_t x, int##bits##_t y) {                                 \
    return negateIf##bits(__udiv##mode##3(negateIf##bits(x, x < 0), negateIf##bits(y, y < 0)),     \
                          (x ^ y) < 0);                                                            \
  }                                                                                                \
  int##bits##_t __mod##mode##3(int##bits##_t x, int##bits##_t y) {                                 \
    return negateIf##bits(__umod##mode##3(negateIf##bits(x, x < 0), negateIf##bits(y, y < 0)),     \
                          x < 0);                                                                  \
  }                                                                                                \
  ALIAS(__supervisor_udiv##mode##3, __udiv##mode##3);                                              \
  ALIAS(__supervisor_umod##mode##3, __umod##mode##3);                                              \
  ALIAS(__supervisor_div##mode##3, __div##mode##3);                                                \
  ALIAS(__supervisor_mod##mode##3, __mod##mode##3)
DEFINE_ROUTINES(si, 32);
DEFINE_ROUTINES(di, 64);

// Optimising for speed, the compiler expands these operations in place.
uint64_t __muldi3(uint64_t x, uint64_t y) { return x * y; }
uint64_t __ashldi3(uint64_t x, int distance) { return x << distance; }
uint64_t __lshrdi3(uint64_t x, int distance) { return x >> distance; }
int64_t __ashrdi3(int64_t x, int distance) { return x >> distance; }

END_BOTH_CONTEXTS
