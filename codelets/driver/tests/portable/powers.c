// The special cases of `powf`, and results that are exact.
#include <math.h>
#include <stdio.h>

static volatile float special[] = {0,  -0.0f, 1,     -1,     2,        -2,        4,
                                   -3, 0.25f, 1e30f, -1e30f, INFINITY, -INFINITY, NAN};

int main(void) {
  const int count = sizeof special / sizeof *special;
  for (int i = 0; i < count * count; ++i) {
    float x = special[i / count], y = special[i % count], power = powf(x, y);
    printf("%g %g %.4g\n", x, y, isnan(power) ? NAN : power);
  }
  int inexact = 0;
  for (volatile int base = -300; base <= 300; ++base)
    for (int exponent = 0, exact = 1; exponent < 24 && exact < 1 << 21 && exact > -(1 << 21);
         ++exponent, exact *= base)
      inexact += powf(base, exponent) != exact;
  for (volatile int exponent = -126; exponent < 128; ++exponent)
    inexact += powf(2, exponent) != ldexpf(1, exponent);
  printf("%d\n", inexact);
}
