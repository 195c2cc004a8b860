// The routines that code from Graphcore's compiler and hand-written assembly call by name.
#include "check.h"

void __st8(void *, int), __st16(void *, int), __st16f(void *, half), __st16_misaligned(void *, int);
void __st32_align1(void *, int), __st32f_align2(void *, float);
int __supervisor_divsi3(int, int);
long long __fixsfdi(float);

// A program's own definition wins over the runtime's, and over an instruction.
__attribute__((noinline)) size_t strspn(const char *text, const char *set) { return OPAQUE(1234); }
__attribute__((noinline)) float expf(float x) { return OPAQUE(5.0f); }

int main(void) {
  _Alignas(4) unsigned char bytes[20] = {0}, copy[20] = {0};
  __st8(bytes + 1, 0x1ff), __st16(bytes + 2, 0x10201), __st16f(bytes + 4, 1);
  __st16_misaligned(bytes + 7, 0x0403), __st32_align1(bytes + 9, 0x08070605),
      __st32f_align2(bytes + 14, 1.5f);
  assert(memcmp(bytes, "\0\xff\1\2\0\x3c\0\3\4\5\6\7\x08\0\0\0\xc0\x3f\0", 20) == 0);
  for (int start = 0; start < 2; ++start) {
    asm volatile(
        "mov $m0, %0; mov $m1, %1; setzi $m8, 17; call $lr, _Longmemcpy_entry" ::"r"(bytes + start),
        "r"(copy)
        : "$m0", "$m1", "$m2", "$m3", "$m4", "$m8", "$lr", "memory");
    assert(memcmp(copy, bytes + start, 17) == 0 && copy[17] == 0);
  }
  assert(__supervisor_divsi3(-7, 2) == -3 && __fixsfdi(-0x1p40f) == -(1ll << 40));
  assert(strspn(OPAQUE(&"a"[0]), OPAQUE(&"a"[0])) == 1234 && __builtin_expf(OPAQUE(0.0f)) == 5);
  return 0;
}
