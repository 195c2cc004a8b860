// A test of a float's bits raises no flag, whatever the optimiser makes of it.
#include "check.h"

constexpr unsigned infinity = 0x7f800000, flags = 7;

static unsigned magnitude(float x) { return __builtin_bit_cast(unsigned, x) & 0x7fffffff; }

__attribute__((noinline)) bool isInfinite(float x) { return magnitude(x) == infinity; }
__attribute__((noinline)) bool isOther(float x) { return magnitude(x) != infinity; }
__attribute__((noinline)) bool isFinite(float x) { return __builtin_isfinite(x); }
__attribute__((noinline)) bool isSpecial(half x) { return !__builtin_isfinite(x); }

int main(int, char **) {
  const float nan = OPAQUE(__builtin_nanf("")), least = OPAQUE(-__builtin_inff());
  const float large = OPAQUE(3e38f);
  const half halfNan = __builtin_bit_cast(half, OPAQUE(static_cast<unsigned short>(0x7e00)));
  __builtin_ipu_uput(flags, 1);
  assert(!isInfinite(nan) && isInfinite(least) && !isInfinite(large));
  assert(isOther(nan) && !isOther(least) && isOther(large));
  assert(!isFinite(nan) && !isFinite(least) && isFinite(large));
  assert(isSpecial(halfNan) && !isSpecial(OPAQUE(half(-2))));
  assert((__builtin_ipu_uget(0) & flags) == 0);
}
