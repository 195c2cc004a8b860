# A little of everything that an object can hold.
.file 1 "sample.cpp"
.macro function name
.section .text.\name, "axG", @progbits, \name, comdat
.align 8
.weak \name
.type \name, @function
\name:
.endm

function entry
.supervisor
.loc 1 3 0
    setzi $m1, worker
    run $m1, $mzero, table
    sync 2
    br $lr
.size entry, . - entry

function worker
.worker
.loc 1 9 0
    { rpt 3, (2f - 1f) / 8 - 1 ; fnop }
1:  { ld64step $a0:1, $mzero, $m0+=, 1 ; f32v2add $a2:3, $a0:B, $a2:3 }
2:  setzi $m0, counter
    brnzdec $m1, 1b
    exitz $mzero
.size worker, . - worker

.section .rodata.table
.align 4
table:
    .long 2b, entry + 4
    .short table@relative@16@s2
    .asciz "text"
.comm counter, 12, 4

.section .stack_sizes.worker, "", @progbits
    .long worker
    .uleb128 40
