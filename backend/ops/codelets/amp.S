// tremula::MultiplyPanels. For each panel and round the supervisor loads the unit's weights, and
// the workers stream their share of the rows through it.
//
// A step takes two sums in and gives two out. Those that go in during one round gain the products
// of the next, and come out in the round after that. Halves use 8 units, and a round is 4 steps.
// Floats use both sets of 8, which take turns, and a round is 8 steps.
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
#define JOB_ROW_BYTES 4
#define JOB_STRIDES 5
#define JOB_BYTES 24

#define ROUND_SHIFT 5

// What two bits of a `pace` choose. The second field of $m4 takes the sums to the other set's, and
// that of $m5 takes the left operand to its next row.
#define NEXT 0
#define STAY 1
#define JUMP 2
#define BACK 3
#define BACK_FIELD ((-3 & 0x3ff) << 20)

// The macros below make the bundle of the step `.Lstep`, in a stream that is fed `.Lfed` pairs of
// sums. It loads for the next step, and stores what the step `.Ldelay` before it gave. That keeps
// the sums that it loads and stores in different banks.

// How the sums move on from the pair `index`.
.macro SUMS_STRIDE symbol, index
.if .Lperiod == 4 || (\index) % 8 == 7
  .set \symbol, NEXT
.else
  .set \symbol, JUMP + (\index) % 2
.endif
.endm

.macro WITH_STEP out, wide, single, main:vararg
.if .Lstep < 0 || .Lstep >= .Lfed + 2 * .Lperiod
  { \main; fnop }
.elseif .Lperiod == 4
  { \main; f16v4sisoamp \out, \wide, $a2:3, TAMP_F16V4_E4_P0 + .Lstep % 4 * (TAMP_F16V4_E4_P1 - TAMP_F16V4_E4_P0) }
.else
  { \main; f32sisov2amp \out, \single, $a2:3, TAMP_F32_E4_P0 + .Lstep % 8 * (TAMP_F32_E4_P1 - TAMP_F32_E4_P0) }
.endif
.endm

.macro ACCESSES stored, strides, step:vararg
.if .Lstores && .Lfeeds
  WITH_STEP \step, ld2xst64pace $a0:3, \stored, $m2:3+=, \strides, .Lleft + 4 * .Lsums + 16 * .Lstore
.elseif .Lstores && .Lreads
  WITH_STEP \step, ldst64pace $a0:1, \stored, $m2:3+=, \strides, .Lleft + 4 * .Lstore
.elseif .Lstores
  WITH_STEP \step, st64pace \stored, $m2:3+=, \strides, .Lstore
.elseif .Lfeeds || .Lreads
  WITH_STEP \step, ld2x64pace $a0:1, $a2:3, $m2:3+=, \strides, .Lleft + 4 * .Lsums
.else
  WITH_STEP \step, nop
.endif
.endm

.macro WITH_STRIDES stored, step:vararg
.if .Lleft == JUMP
  ACCESSES \stored, $m5, \step
.else
  ACCESSES \stored, $m4, \step
.endif
.endm

// While the unit fills and drains, it multiplies zeros.
.macro WITH_SOURCE out, first, stored, single
.if .Lstep < .Lperiod || .Lstep >= .Lfed + .Lperiod
  WITH_STRIDES \stored, \out, $azeros, $azero
.else
  WITH_STRIDES \stored, \out, $a0:1, \single
.endif
.if .Lrounds && .Lstep >= 2 * .Lperiod && .Lstep < .Lfed + 2 * .Lperiod
  { nop; f32v2tof16 \first, \out }
  { nop; f16v2tof32 \out, \first }
.endif
.endm

// The bundles up to that of the step `end`.
.macro STEPS_UNTIL end
.rept (\end) - .Lstep
  .set .Lnext, .Lstep + 1
  .set .Lfeeds, .Lnext < .Lfed
  .set .Lreads, .Lnext >= .Lperiod && .Lnext < .Lfed + .Lperiod
  .set .Lstores, .Lstep >= 2 * .Lperiod + .Ldelay
  .if !.Lreads || (.Lperiod == 8 && .Lnext % 2 == 0)
    .set .Lleft, STAY
  .elseif (.Lnext + 1) % .Lperiod
    .set .Lleft, NEXT
  .else
    .set .Lleft, JUMP
  .endif
  SUMS_STRIDE .Lsums, .Lnext
  // What follows the last is another worker's.
  .if .Lnext + 1 >= .Lfed
    .set .Lsums, STAY
  .endif
  SUMS_STRIDE .Lstore, .Lstep + 2 * .Lperiod - .Ldelay
  .if .Lstep & 1 && .Ldelay == 1
    WITH_SOURCE $a6:7, $a6, $a4:5, $a1
  .elseif .Lstep & 1
    WITH_SOURCE $a6:7, $a6, $a6:7, $a1
  .elseif .Ldelay == 1
    WITH_SOURCE $a4:5, $a4, $a6:7, $a0
  .else
    WITH_SOURCE $a4:5, $a4, $a4:5, $a0
  .endif
  .set .Lstep, .Lnext
.endr
.endm

// All that is left for so many `rows`, once the steps that are alike for any number are made.
.macro FINISH rows
  .set .Lfed, \rows * .Lperiod
  STEPS_UNTIL .Lfed + 2 * .Lperiod + .Ldelay
  exitz $mzero
.endm

.macro MULTIPLY_PANELS entry, period, delay, rounds
.set .Lperiod, \period
.set .Ldelay, \delay
.set .Lrounds, \rounds
.set .Lsums_shift, 4 + \period / 4
DEF_STACK_USAGE JOB_BYTES \entry
.section .text.\entry, "ax"
.globl \entry
.type \entry, @function
.align 8
.supervisor
\entry:
  add $sp, $sp, -JOB_BYTES
  ld32 $m1, $m0, $mzero, ROWS
  ld32 $m2, $m0, $mzero, SHARE
  ld32 $m3, $m0, $mzero, ROUNDS
  ld32 $m4, $m0, $mzero, RIGHT
  setzi $m6, .Lworker_\entry
  ldconst $m5, BACK_FIELD - (3 << 10)
  st32 $m1, $sp, $mzero, JOB_ROWS
  st32 $m2, $sp, $mzero, JOB_SHARE
  shl $m2, $m3, 12
  shl $m3, $m3, ROUND_SHIFT
  shl $m1, $m1, .Lsums_shift
  put $CCCSLOAD, $m4
  add $m5, $m5, $m2
  st32 $m3, $sp, $mzero, JOB_ROW_BYTES
  ld32 $m2, $m0, $mzero, SUMS
  ld32 $m3, $m0, $mzero, PANELS
  st32 $m5, $sp, $mzero, JOB_STRIDES
  add $m3, $m3, -1
.Lpanel_\entry:
  ld32 $m4, $m0, $mzero, LEFT
  ld32 $m5, $m0, $mzero, ROUNDS
  st32 $m2, $sp, $mzero, JOB_SUMS
  add $m5, $m5, -1
.Lround_\entry:
  st32 $m4, $sp, $mzero, JOB_LEFT
.set .Lweight, 0
.rept 8 * \period
  ld64putcs .Lweight
.set .Lweight, .Lweight + 1
.endr
  runall $m6, $sp, 0
  add $m4, $m4, 1 << ROUND_SHIFT
  sync TEXCH_SYNCZONE_LOCAL
  brnzdec $m5, .Lround_\entry
  add $m2, $m2, $m1
  brnzdec $m3, .Lpanel_\entry
  add $sp, $sp, JOB_BYTES
  br $lr

.worker
.align 8
.Lworker_\entry:
  get $m4, $WSR
  and $m4, $m4, CSR_W_WSR__CTXTID_M1__MASK
  ld32 $m5, $mvertex_base, $mzero, JOB_SHARE
  mul $m4, $m4, $m5
  ld32 $m6, $mvertex_base, $mzero, JOB_ROWS
  sub $m6, $m6, $m4
  min $m6, $m6, $m5
  add $m6, $m6, -1
  brneg $m6, .Ldone_\entry
  ld32 $m1, $mvertex_base, $mzero, JOB_ROW_BYTES
  { ld32 $m0, $mvertex_base, $mzero, JOB_LEFT; setzi $a0, 1 << CSR_W_FP_CLR__ZAACC__SHIFT }
  { mul $m1, $m1, $m4; uput $FP_CLR, $a0 }
.if \period == 8
  { add $m0, $m0, $m1; uput $TAS, $azero }
.else
  { add $m0, $m0, $m1; fnop }
.endif
  ld32 $m1, $mvertex_base, $mzero, JOB_SUMS
  shl $m4, $m4, .Lsums_shift
  add $m1, $m1, $m4
  tapack $m2:3, $m0, $m1, $m1
  ld32 $m5, $mvertex_base, $mzero, JOB_STRIDES
  ldconst $m4, BACK_FIELD | 4 << 10
.align 8
  .set .Lfed, 3 * \period
  .set .Lstep, -1
  STEPS_UNTIL \period - 2
  brz $m6, .Lone_\entry
  add $m6, $m6, -2
  STEPS_UNTIL 2 * \period - 2
  { brneg $m6, .Ltwo_\entry; fnop }
  STEPS_UNTIL 2 * \period + \delay
  { rpt $m6, (1 + 2 * \rounds) * \period - 1; fnop }
  .set .Lfed, 4 * \period
  STEPS_UNTIL 3 * \period + \delay
  .set .Lstep, 2 * \period + \delay
  FINISH 3
.align 8
.Ltwo_\entry:
  .set .Lstep, 2 * \period - 2
  FINISH 2
.align 8
.Lone_\entry:
  .set .Lstep, \period - 2
  FINISH 1
.Ldone_\entry:
  exitz $mzero
.size \entry, . - \entry
.endm

MULTIPLY_PANELS __runCodelet_tremula__MultiplyPanels___float_float, 8, 1, 0
MULTIPLY_PANELS __runCodelet_tremula__MultiplyPanels___half_float, 4, 2, 0
MULTIPLY_PANELS __runCodelet_tremula__MultiplyPanels___half_half, 4, 2, 1
