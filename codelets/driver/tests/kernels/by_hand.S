// The kernels of kernels.cpp, scheduled by hand. They round as the C++ does, and they do not assume
// that the arrays lie in different memory elements, so none makes two accesses at once. Each loop
// has as many bundles as it needs instructions of one pipeline.
//
// $m0 = x, $m1 = y, $m2 = out, $m3 = n. A loop may read one or two elements past an input.
#include <poplar/StackSizeDefs.hpp>

.macro KERNEL name
.section .text.\name\()_by_hand, "ax", @progbits
.globl \name\()_by_hand
.type \name\()_by_hand, @function
DEF_STACK_USAGE 0 \name\()_by_hand
.align 8
\name\()_by_hand:
.endm

.macro LOOP bundles
.align 8
  { rpt $m3, \bundles - 1; fnop }
.endm

KERNEL axpy
  ld32 $a4, $m1, $mzero, 0
  ld64step $a0:1, $mzero, $m0+=, 1
  LOOP 3
  { ld64 $a2:3, $m2, $mzero, 0; f32v2mul $a0:1, $a4:B, $a0:1 }
  { ld64step $a0:1, $mzero, $m0+=, 1; f32v2add $a2:3, $a2:3, $a0:1 }
  { st64step $a2:3, $mzero, $m2+=, 1; fnop }
  br $lr

KERNEL dot
  { ld32step $a0, $mzero, $m0+=, 1; zero $a3 }
  ld32step $a1, $mzero, $m1+=, 1
  LOOP 2
  { ld32step $a0, $mzero, $m0+=, 1; f32mul $a2, $a0, $a1 }
  { ld32step $a1, $mzero, $m1+=, 1; f32add $a3, $a3, $a2 }
  st32 $a3, $m2, $mzero, 0
  br $lr

KERNEL stencil
  ld32 $a4, $m1, $mzero, 0
  ld32step $a0, $mzero, $m0+=, 1
  ld32 $a2, $m0, $mzero, 0
  { ld32 $a1, $m0, $mzero, 1; f32add $a0, $a0, $a2 }
  f32add $a0, $a0, $a1
  LOOP 3
  { ld32step $a2, $mzero, $m0+=, 1; f32mul $a3, $a0, $a4 }
  { ld32 $a1, $m0, $mzero, 1; f32add $a0, $a2, $a1 }
  { st32step $a3, $mzero, $m2+=, 1; f32add $a0, $a0, $a1 }
  br $lr

KERNEL histogram
  LOOP 4
  { ldz8step $m4, $mzero, $m0+=, 1; fnop }
  { ld32 $m5, $m2, $mzero, $m4; fnop }
  { add $m5, $m5, 1; fnop }
  { stm32 $m5, $m2, $m4; fnop }
  br $lr

KERNEL add_halves
  ld64step $a0:1, $mzero, $m0+=, 1
  LOOP 3
  { ld64step $a2:3, $mzero, $m1+=, 1; fnop }
  { ld64step $a0:1, $mzero, $m0+=, 1; f16v4add $a2:3, $a0:1, $a2:3 }
  { st64step $a2:3, $mzero, $m2+=, 1; fnop }
  br $lr

KERNEL scaled_relu
  ld32 $a4, $m1, $mzero, 0
  ld64 $a0:1, $m2, $mzero, 0
  f32v2mul $a0:1, $a4:B, $a0:1
  LOOP 2
  { ld64 $a0:1, $m2, $mzero, 1; f32v2max $a2:3, $a0:1, $azeros }
  { st64step $a2:3, $mzero, $m2+=, 1; f32v2mul $a0:1, $a4:B, $a0:1 }
  br $lr

KERNEL narrow
  ld64step $a0:1, $mzero, $m0+=, 1
  LOOP 2
  { ld64step $a0:1, $mzero, $m0+=, 1; f32v2tof16 $a2, $a0:1 }
  { st32step $a2, $mzero, $m2+=, 1; fnop }
  br $lr

KERNEL gather
  LOOP 3
  { ldz8step $m4, $mzero, $m1+=, 1; fnop }
  { ld32 $a0, $m0, $mzero, $m4; fnop }
  { st32step $a0, $mzero, $m2+=, 1; fnop }
  br $lr

KERNEL prefix_sum
  zero $m5
  LOOP 3
  { ld32step $m4, $mzero, $m0+=, 1; fnop }
  { add $m5, $m5, $m4; fnop }
  { st32step $m5, $mzero, $m2+=, 1; fnop }
  br $lr

// It is called from a vertex's entry point, which has nothing to preserve in $a6.
KERNEL quadratic
  ld32 $a4, $m1, $mzero, 0
  ld32 $a5, $m1, $mzero, 1
  ld32 $a6, $m1, $mzero, 2
  ld64step $a0:1, $mzero, $m0+=, 1
  f32v2mul $a2:3, $a4:B, $a0:1
  LOOP 4
  { nop; f32v2add $a2:3, $a5:B, $a2:3 }
  { ld64step $a0:1, $mzero, $m0+=, 1; f32v2mul $a2:3, $a2:3, $a0:1 }
  { nop; f32v2add $a2:3, $a6:B, $a2:3 }
  { st64step $a2:3, $mzero, $m2+=, 1; f32v2mul $a2:3, $a4:B, $a0:1 }
  br $lr
