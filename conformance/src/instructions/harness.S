// One worker loads the state, runs the chosen case and stores the state again. The macro DISPATCH
// and the USES_ switches come before this text, and the cases after it.
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

// The words of the state. After COUNT addresses come as many values.
#define MAIN 0
#define AUX 12
#define RNG 20
#define SCALE_TAS 24
#define STS 25
#define CTL 26
#define NFMT 27
#define SCL 28
#define DBG 29
#define FINISHED 30
#define ACC 31
#define WHICH 63
#define COUNT 64
#define ADDRESSES 65

.macro LOAD register, word
  ld32 \register, $mvertex_base, $mzero, \word
.endm

.macro STORE register, word
  st32 \register, $mvertex_base, $mzero, \word
.endm

.macro SET_CSR csr, word
  LOAD $a0, \word
  uput \csr, $a0
.endm

.macro GET_CSR csr, word
  uget $a0, \csr
  STORE $a0, \word
.endm

// Four steps push eight accumulators in, and those that were there out.
.macro SWAP_ACCUMULATORS choice, first, keep
.irp step, 0, 4, 8, 12
  LOAD $a2, (ACC+\first+\step)
  LOAD $a3, (ACC+\first+\step+2)
  f32v2gina $a0:1, $a2:3, \choice
.if \keep
  STORE $a0, (ACC+\first+\step)
  STORE $a1, (ACC+\first+\step+2)
.endif
.endr
.endm

.macro ACCUMULATORS keep
.if USES_ACC
  SWAP_ACCUMULATORS 0, 0, \keep
  SWAP_ACCUMULATORS 1, 1, \keep
.endif
.if USES_ACC16
  SWAP_ACCUMULATORS 2, 16, \keep
  SWAP_ACCUMULATORS 3, 17, \keep
.endif
.endm

// Copies each value to its address, or back.
.macro MEMORY from, to
  LOAD $m0, COUNT
  add $m1, $mvertex_base, 4 * ADDRESSES
  shl $m4, $m0, 2
  bri 2f
1:
  ld32 $m2, $m1, $mzero, 0
  add $m3, $m1, $m4
  ld32 $m5, \from, $mzero, 0
  st32 $m5, \to, $mzero, 0
  add $m1, $m1, 4
2:
  brnzdec $m0, 1b
.endm

// A case starts at a multiple of 8, with the last register that the jump to it needed.
.macro CASE label
.align 8
\label:
  nop
  LOAD $m11, (MAIN+11)
.endm

DEF_STACK_USAGE 0 __runCodelet_Instruction
.section .text.__runCodelet_Instruction, "ax"
.globl __runCodelet_Instruction
.type __runCodelet_Instruction, @function
.align 8
.supervisor
__runCodelet_Instruction:
.if USES_W
  ld32 $m1, $m0, $mzero, 1
  put $CCCSLOAD, $m1
.set .Lweight, 0
.rept 64
  ld64putcs .Lweight
.set .Lweight, .Lweight + 1
.endr
.endif
  ld32 $m1, $m0, $mzero, 0
  // `run` counts from the base of memory.
  setzi $m2, TMEM_REGION0_BASE_ADDR
  sub $m1, $m1, $m2
  setzi $m2, .Lload
  run $m2, $m1, 0
  sync TEXCH_SYNCZONE_LOCAL
  br $lr

.worker
.Lload:
  MEMORY $m3, $m2
  ACCUMULATORS 0
  setzi $a0, 7
  uput $FP_CLR, $a0
  SET_CSR $PRNG_0_0, (RNG+0)
  SET_CSR $PRNG_0_1, (RNG+1)
  SET_CSR $PRNG_1_0, (RNG+2)
  SET_CSR $PRNG_1_1, (RNG+3)
  SET_CSR $TAS, SCALE_TAS
  SET_CSR $FP_CTL, CTL
.if USES_NFMT
  SET_CSR $FP_NFMT, NFMT
.endif
.if USES_SCL
  SET_CSR $FP_SCL, SCL
.endif
.if USES_DBG
  LOAD $m0, DBG
  put $DBG_DATA, $m0
.endif
  LOAD $m0, WHICH
  DISPATCH
  // Any other number chooses no code at all.
  setzi $m11, .Lnothing
.Lgo:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
  LOAD $a\n, (AUX+\n)
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
  LOAD $m\n, (MAIN+\n)
.endr
  br $m11

CASE .Lnothing
.Lsave:
.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
  STORE $m\n, (MAIN+\n)
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
  STORE $a\n, (AUX+\n)
.endr
  GET_CSR $PRNG_0_0, (RNG+0)
  GET_CSR $PRNG_0_1, (RNG+1)
  GET_CSR $PRNG_1_0, (RNG+2)
  GET_CSR $PRNG_1_1, (RNG+3)
  GET_CSR $TAS, SCALE_TAS
  GET_CSR $FP_STS, STS
  GET_CSR $FP_CTL, CTL
.if USES_NFMT
  GET_CSR $FP_NFMT, NFMT
.endif
.if USES_SCL
  GET_CSR $FP_SCL, SCL
.endif
.if USES_DBG
  get $m0, $DBG_DATA
  STORE $m0, DBG
.endif
  uput $FP_CTL, $azero
  ACCUMULATORS 1
  MEMORY $m2, $m3
  setzi $m0, 1
  STORE $m0, FINISHED
  exitz $mzero

