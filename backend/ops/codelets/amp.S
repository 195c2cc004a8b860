// tremula::MultiplyPanels. For each panel and round the supervisor loads the unit's weights, and
// the workers stream their share of the rows through it.
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

// The words of the vertex.
#define LEFT 0
#define RIGHT 1
#define SUMS 2
#define ROWS 3
#define ROUNDS 4
#define PANELS 5
#define SHARE 6

// The words of the workers' state, which lies on the supervisor's stack.
#define JOB_LEFT 0
#define JOB_SUMS 1
#define JOB_ROWS 2
#define JOB_SHARE 3
#define JOB_BYTES 16

// A round of the left operand and a row of sums are both this long.
#define ROW_SHIFT 5
#define ROUND_BUNDLES 16

.macro STORE_AND store, aux:vararg
.if \store
  { st64step $a4:5, $mzero, $m2+=, 1; \aux }
.else
  { nop; \aux }
.endif
.endm

// A quarter of a round: two sums in, 64 bits of a row in, two sums out. Sums that go in during
// one round gain the products of the next, and come out in the round after that.
.macro STEP type, feed, multiply, store, wide, low, high
.if \feed
  { ld64step $a2:3, $mzero, $m1+=, 1; fnop }
.endif
.if \multiply
  { ld64step $a0:1, $mzero, $m0+=, 1; fnop }
.endif
.ifc \type, half
  { nop; f16v4sisoamp $a4:5, $a0:1, $a2:3, \wide }
  STORE_AND \store, fnop
.else
  { nop; f32sisoamp $a4:5, $a0, $a2:3, \low }
  STORE_AND \store, f32sisoamp $a6:7, $a1, $a2:3, \high
.endif
.endm

.macro ROUND type, feed, multiply, store
  STEP \type, \feed, \multiply, \store, TAMP_F16V4_E4_P0, TAMP_F32_E4_P0, TAMP_F32_E4_P1
  STEP \type, \feed, \multiply, \store, TAMP_F16V4_E4_P1, TAMP_F32_E4_P2, TAMP_F32_E4_P3
  STEP \type, \feed, \multiply, \store, TAMP_F16V4_E4_P2, TAMP_F32_E4_P4, TAMP_F32_E4_P5
  STEP \type, \feed, \multiply, \store, TAMP_F16V4_E4_P3, TAMP_F32_E4_P6, TAMP_F32_E4_P7
.endm

.macro MULTIPLY_PANELS type, entry
DEF_STACK_USAGE JOB_BYTES \entry
.section .text.\entry, "ax"
.globl \entry
.type \entry, @function
.align 8
.supervisor
\entry:
  add $sp, $sp, -JOB_BYTES
  ld32 $m1, $m0, $mzero, SHARE
  st32 $m1, $sp, $mzero, JOB_SHARE
  ld32 $m1, $m0, $mzero, ROWS
  st32 $m1, $sp, $mzero, JOB_ROWS
  shl $m1, $m1, ROW_SHIFT
  ld32 $m2, $m0, $mzero, RIGHT
  put $CCCSLOAD, $m2
  ld32 $m2, $m0, $mzero, SUMS
  ld32 $m3, $m0, $mzero, PANELS
  add $m3, $m3, -1
  setzi $m6, .Lworker_\type
.Lpanel_\type:
  st32 $m2, $sp, $mzero, JOB_SUMS
  ld32 $m4, $m0, $mzero, LEFT
  ld32 $m5, $m0, $mzero, ROUNDS
  add $m5, $m5, -1
.Lround_\type:
  st32 $m4, $sp, $mzero, JOB_LEFT
.set .Lweight, 0
.rept 32
  ld64putcs .Lweight
.set .Lweight, .Lweight + 1
.endr
  runall $m6, $sp, 0
  add $m4, $m4, $m1
  sync TEXCH_SYNCZONE_LOCAL
  brnzdec $m5, .Lround_\type
  add $m2, $m2, $m1
  brnzdec $m3, .Lpanel_\type
  add $sp, $sp, JOB_BYTES
  br $lr

.worker
.Lworker_\type:
  get $m4, $WSR
  and $m4, $m4, CSR_W_WSR__CTXTID_M1__MASK
  ld32 $m5, $mvertex_base, $mzero, JOB_SHARE
  mul $m4, $m4, $m5
  ld32 $m3, $mvertex_base, $mzero, JOB_ROWS
  sub $m3, $m3, $m4
  min $m3, $m3, $m5
  add $m3, $m3, -1
  brneg $m3, .Ldone_\type
  shl $m4, $m4, ROW_SHIFT
  ld32 $m0, $mvertex_base, $mzero, JOB_LEFT
  add $m0, $m0, $m4
  ld32 $m1, $mvertex_base, $mzero, JOB_SUMS
  add $m1, $m1, $m4
  mov $m2, $m1
  setzi $a0, 1 << CSR_W_FP_CLR__ZAACC__SHIFT
  uput $FP_CLR, $a0
  zero $a0:1
.align 8
  ROUND \type, 1, 0, 0
  ROUND \type, 1, 1, 0
  { rpt $m3, ROUND_BUNDLES - 1; fnop }
  ROUND \type, 1, 1, 1
  ROUND \type, 0, 0, 1
.Ldone_\type:
  exitz $mzero
.size \entry, . - \entry
.endm

MULTIPLY_PANELS float, __runCodelet_tremula__MultiplyPanels___float
MULTIPLY_PANELS half, __runCodelet_tremula__MultiplyPanels___half
