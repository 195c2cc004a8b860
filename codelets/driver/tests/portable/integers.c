// Arithmetic of every width, on values that the optimiser cannot see.
#include <stdint.h>
#include <stdio.h>

static volatile uint64_t values[] = {0,
                                     1,
                                     7,
                                     0x80,
                                     0xffff,
                                     0x7fffffff,
                                     0x80000000,
                                     0xfffffff9,
                                     0x100000000,
                                     0x123456789abcdef0,
                                     0x8000000000000001,
                                     ~0ull - 5};
enum { COUNT = sizeof values / sizeof *values };
static uint64_t hash;
static __attribute__((noinline)) void mix(uint64_t value) {
  hash = (hash ^ value ^ value >> 29) * 0x100000001b3;
}

#define BY_CONSTANT(n) mix(x / (T)(n)), mix(x % (T)(n))
#define EXERCISE(name, Type, Unsigned)                                                             \
  static void name(void) {                                                                         \
    typedef Type T;                                                                                \
    for (int i = 0; i < COUNT * COUNT; ++i) {                                                      \
      T x = values[i / COUNT], y = values[i % COUNT], result;                                      \
      int distance = i % (8 * sizeof x);                                                           \
      Unsigned bits = x;                                                                           \
      mix(__builtin_add_overflow(x, y, &result)), mix(result);                                     \
      mix(__builtin_sub_overflow(x, y, &result)), mix(result);                                     \
      mix(__builtin_mul_overflow(x, y, &result)), mix(result);                                     \
      mix(x < y), mix(x <= y), mix(x == y), mix(x > 5), mix(x < y ? x : y),                        \
          mix(x > y ? bits - y : 0u);                                                              \
      mix(x >> distance), mix((uint64_t)bits << distance);                                         \
      mix((Unsigned)((bits + 0u) << distance | bits >> (-distance & (8 * sizeof x - 1))));         \
      if (y != 0 && y != (T) - 1)                                                                  \
        mix(x / y), mix(x % y);                                                                    \
      BY_CONSTANT(3), BY_CONSTANT(7), BY_CONSTANT(8), BY_CONSTANT(10), BY_CONSTANT(-6),            \
          BY_CONSTANT(641);                                                                        \
    }                                                                                              \
    printf(#name " %llx\n", hash);                                                                 \
  }
EXERCISE(signed8, int8_t, uint8_t)
EXERCISE(unsigned8, uint8_t, uint8_t)
EXERCISE(signed16, int16_t, uint16_t)
EXERCISE(unsigned16, uint16_t, uint16_t)
EXERCISE(signed32, int32_t, uint32_t)
EXERCISE(unsigned32, uint32_t, uint32_t)
EXERCISE(signed64, int64_t, uint64_t)
EXERCISE(unsigned64, uint64_t, uint64_t)

int main(void) {
  signed8(), unsigned8(), signed16(), unsigned16(), signed32(), unsigned32(), signed64(),
      unsigned64();
  for (int i = 1; i < COUNT; ++i) {
    uint64_t x = values[i];
    uint32_t word = x >> 32 | x;
    printf("%d %d %d %llx ", __builtin_clzll(x), __builtin_ctzll(x), __builtin_popcountll(x),
           __builtin_bswap64(x));
    printf("%d %d %x %x\n", __builtin_clz(word), __builtin_ctz(word), __builtin_bswap32(word),
           __builtin_bswap16(word));
  }
  return 0;
}
