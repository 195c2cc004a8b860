// For each of 16 sets of weights, each worker gives `instruction` its `steps` pairs of words of `x` and of
// `sums`. The sums come out `lag` steps later, and it reads so much further in `x`.
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

#define X 0
#define WEIGHTS 1
#define SUMS 2

// Four steps, which are a round of AMP if `phases` is 1.
.macro FOUR instruction, immediate, phases, feeds, stores
.irp step, 0, 1, 2, 3
  { ld64step $a0:1, $mzero, $m0+=, 1; fnop }
.if \feeds
  { ld64step $a2:3, $mzero, $m1+=, 1; fnop }
.else
  { nop; zero $a2:3 }
.endif
  { nop; \instruction $a4:5, $a0:1, $a2:3, \immediate + \phases * \step }
.if \stores
  { st64step $a4:5, $mzero, $m2+=, 1; fnop }
.endif
.endr
.endm

.macro STREAM entry, instruction, immediate, phases, steps, lag, sets
DEF_STACK_USAGE 0 \entry
.section .text.\entry, "ax"
.globl \entry
.type \entry, @function
.align 8
.supervisor
\entry:
  ld32 $m1, $m0, $mzero, WEIGHTS
  setzi $m2, 15
  setzi $m3, .Lworker_\entry
  put $CCCSLOAD, $m1
1:
.set .Lweight, 0
.rept 32 * \sets
  ld64putcs .Lweight
.set .Lweight, .Lweight + 1
.endr
  runall $m3, $m0, 0
  sync TEXCH_SYNCZONE_LOCAL
  brnzdec $m2, 1b
  br $lr

.worker
.Lworker_\entry:
  get $m4, $WSR
  and $m4, $m4, CSR_W_WSR__CTXTID_M1__MASK
  mul $m4, $m4, 8 * \steps
  ld32 $m0, $mvertex_base, $mzero, X
  ld32 $m1, $mvertex_base, $mzero, SUMS
  add $m0, $m0, $m4
  add $m1, $m1, $m4
  mov $m2, $m1
  setzi $a0, 1 << CSR_W_FP_CLR__ZAACC__SHIFT
  uput $FP_CLR, $a0
.align 8
.rept \lag / 4
  FOUR \instruction, \immediate, \phases, 1, 0
.endr
  { rpt (\steps - \lag) / 4, 15; fnop }
  FOUR \instruction, \immediate, \phases, 1, 1
.rept \lag / 4
  FOUR \instruction, \immediate, \phases, 0, 1
.endr
  exitz $mzero
.size \entry, . - \entry
.endm

STREAM __runCodelet_ConvolveHalves, f16v4sisoslic, TSLIC_F16V4_1x4_W0, 0, 16, 4, 1
STREAM __runCodelet_MultiplyHalves, f16v4hihov4amp, TAMP_F16V4_E4_P0, 1, 64, 8, 2
#if __IPU_ARCH_VERSION__ == 21
STREAM __runCodelet_MultiplyQuarters, f8v8hihov4amp, TAMP_F8V8_E4_P0, 1, 64, 8, 2
#endif
