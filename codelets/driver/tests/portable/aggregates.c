// Bit-fields, packed and over-aligned structs, and structs as arguments and results.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

struct __attribute__((packed)) Packed {
  char tag;
  short small;
  int medium;
  long long large;
  float real;
};
struct __attribute__((packed)) Fields {
  unsigned a : 3;
  int b : 21;
  long long c : 45;
  unsigned long long d : 64;
  int e : 3;
};
struct __attribute__((aligned(64))) Aligned {
  char bytes[3];
};
struct Large {
  int words[40];
  char last;
};

struct Packed packed[3] = {{1, -2, 3, -4, 5.5f}};
struct Fields fields = {5, -1000, -123456789012, 0xfedcba9876543210, -2};

OPAQUE struct Packed next(struct Packed p) {
  ++p.tag, p.small *= 300, p.medium -= 70000, p.large *= 1ll << 17, p.real /= 4;
  return p;
}

OPAQUE void stir(struct Fields *f) {
  ++f->a, f->b *= -3, f->c /= 7, f->d ^= f->d >> 9, f->e = f->a;
}

OPAQUE int spoil(struct Large large, int index) {
  large.words[index] = 100;
  return large.words[0] + large.words[39] + large.last;
}

OPAQUE int misalignment(const void *address) { return (uintptr_t)address % 64; }

OPAQUE long long many(char a, long long b, short c, double d, float e, long long f, int g, float h,
                      float i, float j, float k, float l, float m, signed char n) {
  return a + b * c + (long long)(d + e + h * i + j * k - l * m) + f * g + n;
}

int main(void) {
  for (int i = 1; i < 3; ++i) {
    struct Packed *p = &packed[i];
    *p = next(p[-1]);
    stir(&fields);
    printf("%d %d %d %lld %g\n", p->tag, p->small, p->medium, p->large, p->real);
    printf("%u %d %lld %llx %d\n", fields.a, fields.b, (long long)fields.c, fields.d, fields.e);
  }
  struct Large large = {{1, [39] = 2}, 3};
  printf("%d %d %d\n", spoil(large, 0), spoil(large, 39), large.words[0]);
  struct Aligned local[2];
  static struct Aligned global;
  printf("%d %d\n", misalignment(&local[1]), misalignment(&global));
  printf("%lld\n", many(-1, 1ll << 40, -3, 4.5, 5.5f, -(1ll << 33), 7, 8, 9, 10, 11, 12, 13, -14));

  // A frame beyond the reach of an instruction's offset.
  volatile char far[9000];
  for (int i = 0; i < 9000; i += 999)
    far[i] = i;
  printf("%d %d\n", far[999], far[8991]);
  return 0;
}
