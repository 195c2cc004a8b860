// What the runtime's files share.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Compiles the functions that follow for workers and the supervisor alike.
#define BEGIN_BOTH_CONTEXTS                                                                        \
  _Pragma("clang attribute push(__attribute__((target(\"both\"))), apply_to = function)")
#define END_BOTH_CONTEXTS _Pragma("clang attribute pop")

#define ALIAS(name, original) __typeof__(original) name __attribute__((alias(#original)))

// The reverse of `__ipu_bits`.
__IPU_INLINE float ofBits(uint32_t bits) {
  union {
    uint32_t bits;
    float value;
  } both = {bits};
  return both.value;
}

enum HostService { HOST_PRINT = 1, HOST_ABORT = 2 };

__IPU_BEGIN_C
void __host_call(enum HostService service, const char *text, size_t length);
__attribute__((noreturn)) void __abort_with(const char *message);
__IPU_END_C
