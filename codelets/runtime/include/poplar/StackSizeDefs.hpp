// Tells the linker about stack use that it cannot work out. Valid in C, C++ and assembly.
#pragma once

#ifdef __ASSEMBLER__
// clang-format off

// The flags of a section that holds code for workers.
#define FUNCTION_IS_WORKER "0x40000006"

.macro DEF_STACK_SIZE_OWN size name
.pushsection .stack_sizes.\name, "", @progbits
.long \name
.uleb128 \size
.popsection
.endm

// Bit 31 says that the size covers all callees.
.macro DEF_STACK_USAGE size name
DEF_STACK_SIZE_OWN ((\size)|0x80000000) \name
.endm

// clang-format on
#else

#define __IPU_PASTE(a, b) a##b
#define __IPU_STACK_USAGE(size, name, n)                                                           \
  static const unsigned __IPU_PASTE(__stack_usage_, n)                                             \
      __attribute__((used, section("stack_usage." #name))) = (size);

// The function, named by its symbol, uses `size` bytes of stack with all that it calls.
#define DEF_STACK_USAGE(size, name) __IPU_STACK_USAGE(size, name, __COUNTER__)

// The function may call through pointers those in the list, which is one string with commas.
#define DEF_FUNC_CALL_PTRS(name, callees)                                                          \
  __asm__(".pushsection .func_ptrs_def." name ", \"\", @progbits\n.long " name "," callees         \
          "\n.popsection");

#endif
