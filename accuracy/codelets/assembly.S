// The experiments that were written in assembly. Their fields are in assembly.cpp.
#include "poplar/StackSizeDefs.hpp"
#include "poplar/TileConstants.hpp"

.macro VERTEX name, stack=0
DEF_STACK_USAGE \stack __runCodelet_\name
.section .text.__runCodelet_\name, "ax"
.globl __runCodelet_\name
.type __runCodelet_\name, @function
.align 8
__runCodelet_\name:
.endm

.macro RUN_WORKERS entry, state
  setzi $m1, \entry
  runall $m1, \state, 0
  sync TEXCH_SYNCZONE_LOCAL
.endm

.macro WORKER_NUMBER register
  get \register, $WSR
  and \register, \register, CSR_W_WSR__CTXTID_M1__MASK
.endm

// From the bounds in the fourth field: $m2 = how many items, and $m0 and $m1 = the worker's first
// in the first two fields, whose items are 1 << shift bytes.
.macro SHARE shift
  WORKER_NUMBER $m4
  ld32 $m5, $mvertex_base, $mzero, 3
  ld32 $m3, $m5, $mzero, $m4
  add $m4, $m4, 1
  ld32 $m2, $m5, $mzero, $m4
  sub $m2, $m2, $m3
  shl $m3, $m3, \shift
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  add $m0, $m0, $m3
  add $m1, $m1, $m3
.endm

.macro LOOP count, bundles
.align 8
  { rpt \count, \bundles - 1; fnop }
.endm

.worker
VERTEX Chase
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $m0, $mzero, 0
.rept 999
  ld32 $m1, $m0, $mzero, $m1
.endr
  exitz $mzero

VERTEX Stream
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  LOOP $m1, 1
  { ld128step $a0:3, $mzero, $m0+=, 1; fnop }
  exitz $mzero

// Only the steady state of the product: filling and draining the unit cost the same at every size.
.supervisor
VERTEX Multiply
  ld32 $m1, $m0, $mzero, 2
  put $CCCSLOAD, $m1
.set .Lweight, 0
.rept 32
  ld128putcs .Lweight
.set .Lweight, .Lweight + 2
.endr
  RUN_WORKERS .Lmultiply, $m0
  br $lr
.worker
.Lmultiply:
  SHARE 5
  tapack $m0:1, $m0, $mzero, $m1
  LOOP $m2, 4
.irp phase, TAMP_F16V4_E4_P0, TAMP_F16V4_E4_P1, TAMP_F16V4_E4_P2, TAMP_F16V4_E4_P3
  { ldst64pace $a0:1, $a2:3, $m0:1+=, $mzero, 0; f16v4hihoamp $a2, $a0:1, $azero, \phase }
.endr
  exitz $mzero

// The operands may share a memory element, so each bundle makes one access.
.supervisor
VERTEX ScaledAdd
  RUN_WORKERS .Lscaled_add, $m0
  br $lr
.worker
.Lscaled_add:
  SHARE 3
  ld32 $m3, $mvertex_base, $mzero, 2
  ld32 $a4, $m3, $mzero, 0
  ld64step $a0:1, $mzero, $m1+=, 1
  LOOP $m2, 3
  { ld64 $a2:3, $m0, $mzero, 0; f32v2mul $a0:1, $a4:B, $a0:1 }
  { ld64step $a0:1, $mzero, $m1+=, 1; f32v2add $a2:3, $a2:3, $a0:1 }
  { st64step $a2:3, $mzero, $m0+=, 1; fnop }
  exitz $mzero

// As many instructions of each kind as the measured routine has. Its caller had the arguments in
// registers, which the first four loads stand for.
.supervisor
VERTEX PacedCopy, 16
.irp field, 0, 1, 2, 3
  ld32 $m2, $m0, $mzero, \field
.endr
  add $sp, $sp, -16
.irp field, 0, 1, 2, 3
  st32 $m0, $sp, $mzero, \field
.endr
  RUN_WORKERS .Lcopy, $m0
  add $sp, $sp, 16
  br $lr
.worker
.Lcopy:
  WORKER_NUMBER $m0
  ld32 $m1, $mvertex_base, $mzero, 3
  ld32 $m2, $mvertex_base, $mzero, 2
  mul $m3, $m0, $m2
  min $m4, $m0, $m1
  cmpult $m0, $m0, $m1
  add $m2, $m2, $m0
  add $m3, $m3, $m4
  shl $m3, $m3, 3
  ld32 $m0, $mvertex_base, $mzero, 0
  ld32 $m1, $mvertex_base, $mzero, 1
  add $m0, $m0, $m3
  add $m1, $m1, $m3
  brz $m2, .Lcopied
  add $m2, $m2, -1
  and $m3, $m2, 1
  shr $m2, $m2, 1
  ld64step $a0:1, $mzero, $m0+=, 1
  tapack $m0:1, $m0, $mzero, $m1
  nop
  nop
  LOOP $m2, 2
.rept 2
  { ldst64pace $a0:1, $a0:1, $m0:1+=, $mzero, 0; fnop }
.endr
  brz $m3, .Llast
  ldst64pace $a0:1, $a0:1, $m0:1+=, $mzero, 0
.Llast:
  st64pace $a0:1, $m0:1+=, $mzero, 0
.Lcopied:
  exitz $mzero
