#include "check.h"

asm(R"(
.section .text.triple, "ax", @progbits
.globl triple
triple:
  mul $m0, $m0, 3
  br $lr
)");
extern "C" int triple(int);

// Whatever the compiler keeps in registers must survive this.
__attribute__((noinline)) static void destroyRegisters() {
  asm volatile("setzi $m7, 0; setzi $m8, 0; setzi $m9, 0; setzi $m10, 0; zero $a6:7" ::
                   : "$m7", "$bp", "$fp", "$lr", "$a6:7");
}

static void operands() {
  int x = OPAQUE(20), sum;
  asm("add %0, %1, %2" : "=r"(sum) : "r"(x), "i"(-3));
  SAME(sum, 17);
  asm("setzi %0, 1\n add %0, %0, %1" : "=&r"(sum) : "r"(x));
  SAME(sum, 21);

  half4 h = OPAQUE(half4{1, 2, 3, 4});
  half scale = OPAQUE(half(2));
  asm("{ add %[n], %[n], 1; f16v4mul %[h], %[s]:BL, %[h] }"
      : [h] "+r"(h), [n] "+r"(x)
      : [s] "r"(scale));
  SAME(h, {2, 4, 6, 8});
  SAME(x, 21);

  float4 quad = OPAQUE(float4{1, 2, 3, 4});
  asm("f32v4tof16 %0, %1" : "=r"(h) : "r"(quad));
  SAME(h, {1, 2, 3, 4});

  float2 words[2] = {};
  uint2 pointers = __builtin_ipu_tapack(nullptr, nullptr, words);
  for (int i = 0; i < OPAQUE(2); ++i)
    asm volatile("st64pace %1, %0+=, $mzero, 0"
                 : "+r"(pointers)
                 : "r"(float2{float(i), 7})
                 : "memory");
  SAME(words[1], {1, 7});

  register int pinned asm("$m5") = x;
  register float2 pair asm("$a2:3");
  asm("add $m5, $m5, 1; ld64 $a2:3, %2, $mzero, 0"
      : "+r"(pinned), "=r"(pair)
      : "r"(words)
      : "memory");
  x = pinned, words[1] = pair;
  SAME(x, 22);
  SAME(words[1], {0, 7});
}

// One of the two bodies would be misaligned if the assembler left the text alone.
static int repeated(int n) {
  int sum = 0;
  asm("{ rpt %1, 0; fnop }\n { add %0, %0, 1; fnop }\n nop\n { rpt %1, 0; fnop }\n { add %0, %0, "
      "10; fnop }"
      : "+&r"(sum)
      : "r"(n));
  return sum;
}

// The same for a `rpt` on its own, whose author counted on where another compiler starts the text.
static int repeatedAlone(int n) {
  int sum = 0;
  asm("rpt %1, 0\n { add %0, %0, 1; fnop }\n rpt %1, 0\n { add %0, %0, 10; fnop }"
      : "+&r"(sum)
      : "r"(n));
  return sum;
}

static bool isZero(int x) {
  asm goto("brz %0, %l[zero]" ::"r"(x)::zero);
  return false;
zero:
  return true;
}

static inline int countDown(int n) {
  int steps = 0;
  asm(".Lloop%=: add %0, %0, 1\n brnzdec %1, .Lloop%=" : "+r"(steps), "+r"(n));
  return steps;
}

// A program's own setjmp, as ports of interpreters write it.
extern "C" __attribute__((noinline, returns_twice)) int save(unsigned *state);
asm(R"(
.macro EACH_REGISTER op state
  \op $m7, \state, $mzero, 0
  \op $m8, \state, $mzero, 1
  \op $m9, \state, $mzero, 2
  \op $m10, \state, $mzero, 3
  \op $m11, \state, $mzero, 4
  \op $a6, \state, $mzero, 5
  \op $a7, \state, $mzero, 6
.endm
save:
  EACH_REGISTER st32 $m0
  zero $m0
  br $lr
)");

// The pointer lives across a call, and yet must not be in a register that the assembly loads.
__attribute__((noinline, noreturn)) static void restore(unsigned *state) {
  triple(0);
  asm volatile("EACH_REGISTER ld32 %0; setzi $m0, 1; br $lr" : "+r"(state));
  __builtin_unreachable();
}

static void jumps() {
  static unsigned state[7];
  int a = OPAQUE(1), b = OPAQUE(2), c = OPAQUE(3), d = OPAQUE(4), e = OPAQUE(5), f = OPAQUE(6);
  if (save(state)) {
    assert(a + b * c + d * e + f == 33);
    return;
  }
  int p = a, q = b, r = c, s = d, t = e, u = f;
  while (p < OPAQUE(100))
    p = triple(q), q = triple(r), r = triple(s), s = triple(t), t = triple(u), u = triple(p);
  restore(OPAQUE(&state[0]));
}

int main(int count, char **) {
  float kept = count * 1.5f;
  int tripled = triple(count);
  destroyRegisters();
  assert(kept == 1.5f && tripled == 3 && count == 1);
  assert(isZero(count - 1) && !isZero(count));
  assert(countDown(count) + countDown(4) == 7);
  assert(repeated(count + 2) == 33);
  assert(repeatedAlone(count + 2) == 33);
  operands(), jumps();
}
