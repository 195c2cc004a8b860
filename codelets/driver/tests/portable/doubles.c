// Software `double` against the host's hardware, bit for bit.
#include <stdint.h>
#include <stdio.h>

typedef union {
  double value;
  uint64_t bits;
} Double;
typedef union {
  float value;
  uint32_t bits;
} Float;

static uint64_t state = 1;
static uint64_t draw(void) {
  return state ^= state << 13, state ^= state >> 7, state ^= state << 17;
}

// Favours the ends of the range, close exponents, and fractions that make ties.
static double interesting(void) {
  static const uint16_t exponents[] = {0,    0,    1,    30,   511,  896,  970,  1022,
                                       1023, 1023, 1024, 1055, 1076, 1150, 2046, 2047};
  uint64_t shape = draw(), fraction = draw() >> 12;
  fraction = shape & 16 ? fraction >> (shape >> 8) % 53 : fraction & ~0ull << (shape >> 8) % 53;
  return (Double){.bits = (shape & 1ull << 63) | (uint64_t)exponents[shape & 15] << 52 | fraction}
      .value;
}

static uint64_t hash;
static void mix(uint64_t bits) { hash = (hash ^ bits ^ bits >> 31) * 0x100000001b3; }
static void mixDouble(double x) { mix(x != x ? 1 : (Double){x}.bits); }

int main(void) {
  for (int i = 1; i <= 3000; ++i) {
    double x = interesting(), y = interesting();
    int64_t whole = (int64_t)draw() >> i % 64;
    mixDouble(x + y), mixDouble(x - y), mixDouble(x * y), mixDouble(x / y), mixDouble(-x);
    mix(x < y), mix(x <= y), mix(x == y), mix(x >= y), mix(x != y), mix(!__builtin_isinf(x)),
        mix(__builtin_isnormal(x));
    mixDouble(whole), mixDouble((uint64_t)whole), mixDouble((int)whole), mixDouble((unsigned)whole);
    mix((Float){whole}.bits), mix((Float){(uint64_t)whole}.bits), mixDouble((float)x);
    if (x > -9e18 && x < 9e18)
      mix((int64_t)x);
    if (i % 100 == 0)
      printf("%llx\n", hash);
  }
  return 0;
}
