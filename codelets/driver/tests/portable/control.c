// Switches, computed goto, pointers to functions, recursion, variadic calls and `alloca`.
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

static int calls;
OPAQUE int note(int n) { return calls += n; }

OPAQUE int choose(long long key) {
  switch (key) {
  case -3:
    return note(1);
  case 1ll << 40:
    return 2;
  }
  switch ((int)key) {
  case 1:
  case 2:
  case 3:
    note(3);
  case 4:
    return note(4);
  case 5:
    return 50;
  case 6:
    return -note(6);
  case 8:
    return 80;
  case 9:
    return note(9) * 2;
  case 1000:
    return 7;
  case -70000:
    return 8;
  default:
    return key;
  }
}

OPAQUE int interpret(const unsigned char *code) {
  static const void *const steps[] = {&&add, &&twice, &&stop};
  int value = 1;
  goto *steps[*code++];
add:
  value += *code++;
  goto *steps[*code++];
twice:
  value *= 2;
  goto *steps[*code++];
stop:
  return value;
}

OPAQUE int ackermann(int m, int n) {
  return m == 0 ? n + 1 : ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

struct Pair {
  short a, b;
};

OPAQUE double total(const char *kinds, ...) {
  va_list first, again;
  va_start(first, kinds);
  va_copy(again, first);
  double sum = va_arg(again, int);
  for (; *kinds; ++kinds)
    sum += *kinds == 'i'   ? va_arg(first, int)
           : *kinds == 'l' ? va_arg(first, long long)
           : *kinds == 'd' ? va_arg(first, double)
                           : va_arg(first, struct Pair).b;
  va_end(again);
  va_end(first);
  return sum;
}

OPAQUE double grow(int n) {
  int *kept = alloca(n * sizeof *kept);
  double sum = 0;
  for (int i = 0; i < n; ++i) {
    char scoped[i + 1];
    scoped[i] = kept[i] = i * i;
    sum += total("iii", scoped[i], kept[i / 2], n);
  }
  return sum;
}

int (*volatile indirect)(int, int) = ackermann;

int main(void) {
  static const long long keys[] = {-70000, -3, 0, 1, 3, 4, 5, 6, 7, 8, 9, 10, 1000, 1ll << 40};
  for (unsigned i = 0; i < sizeof keys / sizeof *keys; ++i)
    printf("%d ", choose(keys[i]));
  printf("\n%d %d\n", interpret((const unsigned char[]){0, 5, 1, 1, 0, 200, 2}), indirect(2, 9));
  printf("%.1f %.1f\n", total("ildpi", 1, 1ll << 35, 0.5, (struct Pair){3, 4}, 5), grow(11));
  return 0;
}
