// These programs check themselves. Expected values are worked out from the Tile Vertex ISA.
#pragma once
#include <assert.h>
#include <ipu_builtins.h>
#include <string.h>

// Hides a value from the optimiser.
#define OPAQUE(...)                                                                                \
  ({                                                                                               \
    volatile __typeof__(__VA_ARGS__) hidden = __VA_ARGS__;                                         \
    hidden;                                                                                        \
  })

#define SAME(actual, ...)                                                                          \
  do {                                                                                             \
    __typeof__(actual) found = actual, wanted = __VA_ARGS__;                                       \
    assert(memcmp(&found, &wanted, sizeof found) == 0);                                            \
  } while (0)
