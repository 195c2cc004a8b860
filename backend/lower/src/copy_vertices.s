// The vertices that rearrange data within a tile. Each works through the table of jobs that is its
// state, which `CopyJob` describes. They use no stack, since programs keep things on theirs.
//
//   $m0 the table           $m3 passes in a row    $m5, $m6 the steps, in elements
//   $m1, $m2 a row's start  $m4 rows left, less 1  $m7, $m8 the source and the destination

.macro ENTRY name
.section .text.__runCodelet_tremula__\name, "ax", @progbits
.globl __runCodelet_tremula__\name
.type __runCodelet_tremula__\name, @function
.pushsection .stack_sizes.__runCodelet_tremula__\name, "", @progbits
.long __runCodelet_tremula__\name
.uleb128 0
.popsection
.worker
.align 8
__runCodelet_tremula__\name:
  add $m0, $mvertex_base, 4
  setzi $m11, 0xfffff
.endm

// Starts the next job, or ends the vertex. An even number of instructions must lie between this and
// a `rpt`, whose body is then aligned.
.macro JOB name
.Ljob\name:
  ld32step $m1, $mzero, $m0+=, 1
  brz $m1, .Lend\name
  ld32step $m2, $mzero, $m0+=, 1
  shr $m3, $m1, 20
  shr $m4, $m2, 20
  and $m1, $m1, $m11
  and $m2, $m2, $m11
.endm

// Runs the macro `row`, with `arguments`, for each row.
.macro ROWS name row arguments:vararg
ENTRY \name
JOB \name
  setzi $m5, 1
  setzi $m6, 1
  brz $m4, .Lrow\name
  ld32step $m5, $mzero, $m0+=, 1
  ld32step $m6, $mzero, $m0+=, 3
  add $m4, $m4, -1
.Lrow\name:
  mov $m7, $m1
  mov $m8, $m2
  \row \arguments
  brz $m4, .Ljob\name
  add $m9, $m0, -8
  ld32 $m10, $m9, $mzero, 0
  add $m1, $m1, $m10
  ld32 $m10, $m9, $mzero, 1
  add $m2, $m2, $m10
  add $m4, $m4, -1
  bri .Lrow\name
.Lend\name:
  exitz $mzero
.size __runCodelet_tremula__\name, . - __runCodelet_tremula__\name
.endm

// A row that runs the `count` bundles of the macro `body` for each pass, after the macro `first` if
// there is one.
.macro PASSES body count first
  \first
  rpt $m3, \count - 1
  \body
.endm

.macro PAIRS
  { ld64step $a0:1, $mzero, $m7+=, $m5; fnop }
  { st64step $a0:1, $mzero, $m8+=, $m6; fnop }
.endm

.macro WORDS
  { ld32step $a0, $mzero, $m7+=, $m5; fnop }
  { st32step $a0, $mzero, $m8+=, $m6; fnop }
.endm

// A dense row of words. One of 16 or more goes in pairs between its ends, and $m5 counts what is left.
.macro DENSE_WORDS
  mov $m5, $m3
  shr $m9, $m3, 4
  brz $m9, .Lwords
  and $m9, $m8, 4
  brz $m9, .Laligned
  ld32step $a0, $mzero, $m7+=, 1
  st32step $a0, $mzero, $m8+=, 1
  add $m5, $m5, -1
.Laligned:
  shr $m10, $m5, 1
  and $m5, $m5, 1
  and $m9, $m7, 4
  brnz $m9, .Lshifted
  rpt $m10, 1
  { ld64step $a0:1, $mzero, $m7+=, 1; fnop }
  { st64step $a0:1, $mzero, $m8+=, 1; fnop }
  bri .Lwords
// Each pair that is stored takes a word from each of two that are loaded.
.Lshifted:
  ld32step $a4, $mzero, $m7+=, 1
  ld64step $a2:3, $mzero, $m7+=, 1
  { add $m10, $m10, -2; mov $a5, $a2 }
  rpt $m10, 1
  { ld64step $a2:3, $mzero, $m7+=, 1; mov $a0, $a3 }
  { st64step $a4:5, $mzero, $m8+=, 1; sort4x32lo $a4:5, $a0:1, $a2:3 }
  { st64step $a4:5, $mzero, $m8+=, 1; mov $a4, $a3 }
  ld32step $a5, $mzero, $m7+=, 1
  st64step $a4:5, $mzero, $m8+=, 1
.Lwords:
  { rpt $m5, 1; fnop }
  { ld32step $a0, $mzero, $m7+=, 1; fnop }
  { st32step $a0, $mzero, $m8+=, 1; fnop }
.endm

// These fill $a0:1 with the source's element.
.macro ONE_WORD
  ld32 $a0, $m7, $mzero, 0
  mov $a1, $a0
.endm

.macro ONE_HALF
  ldb16 $a0, $m7, $mzero, 0
  mov $a1, $a0
.endm

// The way from one register file to the other is through memory, here the row's first word.
.macro ONE_BYTE
  ldz8 $m9, $m7, $mzero, 0
  shuf8x8lo $m9, $m9, $m9
  sort4x16lo $m9, $m9, $m9
  st32 $m9, $m8, $mzero, 0
  ld32 $a0, $m8, $mzero, 0
  mov $a1, $a0
.endm

.macro SPREAD
  { st64step $a0:1, $mzero, $m8+=, 1; fnop }
.endm

.macro GATHER_HALVES
  { ldz16step $m9, $mzero, $m7+=, $m5; fnop }
  { ldz16step $m10, $mzero, $m7+=, $m5; fnop }
  { sort4x16lo $m9, $m9, $m10; fnop }
  { st32step $m9, $mzero, $m8+=, 1; fnop }
.endm

// $m6 is free, as the destination is dense.
.macro GATHER_BYTES
  { ldz8step $m9, $mzero, $m7+=, $m5; fnop }
  { ldz8step $m10, $mzero, $m7+=, $m5; fnop }
  { shuf8x8lo $m9, $m9, $m10; fnop }
  { ldz8step $m6, $mzero, $m7+=, $m5; fnop }
  { ldz8step $m10, $mzero, $m7+=, $m5; fnop }
  { shuf8x8lo $m10, $m6, $m10; fnop }
  { sort4x16lo $m9, $m9, $m10; fnop }
  { st32step $m9, $mzero, $m8+=, 1; fnop }
.endm

// Flips the bits of the destination's word in which the old element and the new one differ.
.macro MERGE bits
  { ldz\bits\()step $m9, $mzero, $m7+=, $m5; fnop }
  { ldz\bits $m10, $m8, $mzero, 0; fnop }
  { xor $m9, $m9, $m10; fnop }
  { shl $m10, $m8, 3; fnop }
  { shl $m9, $m9, $m10; fnop }
  { andc $m10, $m8, 3; fnop }
  { ld32 $m10, $m10, $mzero, 0; fnop }
  { xor $m9, $m9, $m10; fnop }
  { andc $m10, $m8, 3; fnop }
  { st32 $m9, $m10, $mzero, 0; fnop }
  { ldz\bits\()step $mzero, $mzero, $m8+=, $m6; fnop }
.endm

.macro MERGE_HALF
MERGE 16
.endm

.macro MERGE_BYTE
MERGE 8
.endm

ROWS Copy___8, PASSES, PAIRS, 2
ROWS Copy___4, DENSE_WORDS
ROWS Copy___2, PASSES, MERGE_HALF, 11
ROWS Copy___1, PASSES, MERGE_BYTE, 11
ROWS Transpose___4, PASSES, WORDS, 2
ROWS Transpose___2, PASSES, GATHER_HALVES, 4
ROWS Transpose___1, PASSES, GATHER_BYTES, 8
ROWS Fill___4, PASSES, SPREAD, 1, ONE_WORD
ROWS Fill___2, PASSES, SPREAD, 1, ONE_HALF
ROWS Fill___1, PASSES, SPREAD, 1, ONE_BYTE

// Loads and stores at once, so the two must never be in one memory element, and the steps must fit
// in ten bits each. Those are packed in $m8, and $m9 and $m10 hold the steps of the rows.
ENTRY PacedCopy___8
JOB Paced
  setzi $m5, 1
  setzi $m8, 1 | 1 << 10
  brz $m4, .LstartPaced
  ld32step $m5, $mzero, $m0+=, 1
  ld32step $m6, $mzero, $m0+=, 1
  ld32step $m9, $mzero, $m0+=, 1
  ld32step $m10, $mzero, $m0+=, 1
  and $m8, $m5, 0x3ff
  shl $m6, $m6, 10
  or $m8, $m8, $m6
  add $m4, $m4, -1
.LstartPaced:
  add $m3, $m3, -1
.LrowPaced:
  mov $m7, $m1
  ld64step $a0:1, $mzero, $m7+=, $m5
  tapack $m6:7, $m7, $mzero, $m2
  add $m1, $m1, $m9
  rpt $m3, 0
  { ldst64pace $a0:1, $a0:1, $m6:7+=, $m8, 0b1001; fnop }
  st64pace $a0:1, $m6:7+=, $mzero, 0
  add $m2, $m2, $m10
  brnzdec $m4, .LrowPaced
  bri .LjobPaced
.LendPaced:
  exitz $mzero
.size __runCodelet_tremula__PacedCopy___8, . - __runCodelet_tremula__PacedCopy___8
